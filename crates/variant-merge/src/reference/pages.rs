//! Random access to text that is plain or BGZF, a page of up to 64 KiB at a time.

use std::collections::VecDeque;
use std::io::{self, BufReader};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use feedline_io::{CHUNK_BYTES, Compression, Decompressor, ReadAt};

use crate::bgzf::{self, END_BLOCK, HEADER, MOST_STORED};
use crate::{Context, Error, Input, Result, malformed};

/// Threads work on neighbouring stretches, which share the pages at their borders.
const PAGES_KEPT: usize = 32;

#[derive(Default)]
pub(super) struct Page {
    start: u64,
    text: Vec<u8>,
}

impl Page {
    #[inline]
    pub(super) fn get(&self, offset: u64) -> Option<u8> {
        self.text.get(usize::try_from(offset.checked_sub(self.start)?).ok()?).copied()
    }
}

/// A page that the first thread to ask for it will load. It is empty if that failed.
type Slot = Arc<OnceLock<Option<Arc<Page>>>>;

pub(super) struct Pages {
    stored: Arc<dyn ReadAt>,
    size: u64,
    /// The stored and the text offset of each block, if the file is BGZF.
    blocks: Option<Vec<(u64, u64)>>,
    recent: Mutex<VecDeque<(u64, Slot)>>,
}

impl Pages {
    /// `input` must not be a pipe. `gzi` saves a walk over the blocks of BGZF.
    pub(super) fn open(input: &Input, gzi: Option<Input>, context: &Context) -> Result<Self> {
        let head = input.head(HEADER)?;
        let is_bgzf = bgzf::block_size(&head).is_some();
        let stored: Arc<dyn ReadAt> = match Compression::detect(&head) {
            compression if is_bgzf || compression == Compression::None => input.open_at()?,
            _ => {
                let name = input.name();
                context.note(format!("{name}: not BGZF, so it is inflated into a temporary file"));
                let mut file = feedline_io::temp_file(context)?;
                let text = Decompressor::new(input.open(context)?);
                io::copy(&mut BufReader::with_capacity(CHUNK_BYTES, text), &mut file)?;
                Arc::new(file)
            }
        };
        let mut pages =
            Self { size: stored.size()?, stored, blocks: None, recent: Mutex::default() };
        if is_bgzf {
            if pages.read(pages.size.saturating_sub(END_BLOCK.len() as u64), MOST_STORED)?
                != END_BLOCK
            {
                return Err(bgzf::missing_end());
            }
            pages.blocks = Some(gzi.map_or_else(|| pages.walk(context), |gzi| read_gzi(&gzi))?);
        }
        Ok(pages)
    }

    /// Up to `count` stored bytes.
    fn read(&self, offset: u64, count: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.size.saturating_sub(offset).min(count as u64) as usize];
        self.stored.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    fn walk(&self, context: &Context) -> Result<Vec<(u64, u64)>> {
        let (mut blocks, mut stored, mut text) = (Vec::new(), 0, 0);
        while stored < self.size {
            context.check_cancelled()?;
            blocks.push((stored, text));
            let damaged =
                || malformed(format!("no whole BGZF block starts at stored byte {stored}"));
            let size = bgzf::block_size(&self.read(stored, HEADER)?).ok_or_else(damaged)?;
            let length = self.read(stored + size as u64 - 4, 4)?;
            text += u64::from(u32::from_le_bytes(*length.first_chunk().ok_or_else(damaged)?));
            stored += size as u64;
        }
        Ok(blocks)
    }

    /// The page that holds an offset of the text, or the last page if the text is shorter.
    pub(super) fn page(&self, offset: u64) -> Result<Arc<Page>> {
        let number = match &self.blocks {
            Some(blocks) => blocks.partition_point(|&(_, start)| start <= offset) as u64 - 1,
            None => offset / MOST_STORED as u64,
        };
        let slot = self.slot(number);
        match slot.get_or_init(|| self.load(number).ok()) {
            Some(page) => Ok(Arc::clone(page)),
            None => self.load(number),
        }
    }

    fn slot(&self, number: u64) -> Slot {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, slot)) = recent.iter().find(|(known, _)| *known == number) {
            return Arc::clone(slot);
        }
        let slot = Slot::default();
        recent.truncate(PAGES_KEPT - 1);
        recent.push_front((number, Arc::clone(&slot)));
        slot
    }

    fn load(&self, number: u64) -> Result<Arc<Page>> {
        let Some(blocks) = &self.blocks else {
            let start = number * MOST_STORED as u64;
            return Ok(Arc::new(Page { start, text: self.read(start, MOST_STORED)? }));
        };
        let ((stored, start), next) = (blocks[number as usize], blocks.get(number as usize + 1));
        let size = next.map_or(u64::MAX, |next| next.0 - stored).min(MOST_STORED as u64);
        let damaged = |error: Error| {
            let message = format!("{} at stored byte {stored}", error.message());
            Error::new(error.kind(), message).with_hint("if the file is sound, remove its .gzi")
        };
        let text = bgzf::inflate(&self.read(stored, size as usize)?).map_err(damaged)?;
        if next.is_some_and(|next| next.1 - start != text.len() as u64) {
            return Err(damaged(malformed("a BGZF block has another length than its index says")));
        }
        Ok(Arc::new(Page { start, text }))
    }
}

/// A count, then the offsets of each block but the first.
fn read_gzi(gzi: &Input) -> Result<Vec<(u64, u64)>> {
    let bytes = gzi.head(usize::MAX)?;
    let (words, rest) = bytes.as_chunks();
    let mut words = words.iter().map(|word| u64::from_le_bytes(*word));
    let is_whole = words.next().and_then(|count| count.checked_mul(2)) == Some(words.len() as u64);
    let pairs = std::iter::from_fn(|| words.next().zip(words.next()));
    let blocks: Vec<_> = [(0, 0)].into_iter().chain(pairs).collect();
    if !is_whole || !rest.is_empty() || !blocks.is_sorted_by(|a, b| a.0 < b.0 && a.1 <= b.1) {
        return Err(malformed("the index of blocks is cut or damaged")
            .in_file(gzi.name())
            .with_hint("remove it: it is not needed"));
    }
    Ok(blocks)
}
