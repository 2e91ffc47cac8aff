//! Reading only the blocks that may hold the records of some regions.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read};
use std::ops::Range;

use feedline_io::{CHUNK_BYTES, Decompressor, Stream, Window};

use super::{TBI_DEPTH, WINDOW_BITS, bins_above};
use crate::bcf::BcfReader;
use crate::bgzf::{self, EndChecked, MOST_STORED, StoredBlocks};
use crate::source::{Bytes, Form};
use crate::{Context, Error, Input, Regions, Result, malformed};

const STALE: &str = "if the file has changed since it was indexed, run `feedline index`";

/// A bin: no record before its first offset reaches it, and its own lie in these chunks.
type Bin = (u64, Vec<Range<u64>>);

#[derive(Default)]
struct ContigBins {
    bins: BTreeMap<u64, Bin>,
    /// In a `.tbi`, the first offset of each window.
    windows: Vec<u64>,
}

/// A file with its index.
pub(crate) struct IndexedFile {
    input: Input,
    form: Form,
    window_bits: u32,
    depth: u32,
    contigs: BTreeMap<String, ContigBins>,
    /// The virtual offsets of all records.
    records: Range<u64>,
}

impl IndexedFile {
    /// None if it has no index.
    pub(crate) fn open(input: &Input, context: &Context) -> Result<Option<Self>> {
        let mut index = None;
        for suffix in [".csi", ".tbi"] {
            if index.is_none() {
                index = input.companion(|file| file.with_suffix(suffix))?;
            }
        }
        let Some(index) = index else { return Ok(None) };
        let (form, contigs) = (Form::of(input)?.of_lines(), BTreeMap::new());
        let (window_bits, depth) = (WINDOW_BITS, TBI_DEPTH);
        let mut file =
            Self { input: input.clone(), form, window_bits, depth, contigs, records: 0..0 };
        let mut numbers =
            Numbers(Window::new(Decompressor::new(EndChecked::new(index.preview()?))));
        let read = file.read_index(&mut numbers, context).and_then(|()| file.check_end(context));
        read.map_err(|error| error.in_file(index.name()).with_hint(STALE))?;
        Ok(Some(file))
    }

    fn read_index(&mut self, index: &mut Numbers<impl Read>, context: &Context) -> Result<()> {
        let (is_csi, count, names) = match &index.array()? {
            b"TBI\x01" => (false, index.word()?, index.names()?),
            b"CSI\x01" => {
                (self.window_bits, self.depth) = (index.word()?, index.word()?);
                let length = index.word()? as usize;
                let columns = index.take(length)?.to_vec();
                let names = if length == 0 {
                    Vec::new()
                } else {
                    Numbers(Window::new(&columns[..])).names()?
                };
                (true, index.word()?, names)
            }
            _ => return Err(malformed("it is neither a .tbi nor a .csi")),
        };
        if self.depth > 10 || self.window_bits > 32 {
            return Err(malformed("its bins are too large"));
        }
        let dictionary = if self.form == Form::Bcf {
            let stored = EndChecked::new(Box::new(self.input.preview()?) as Bytes);
            let opened = BcfReader::new(stored, CHUNK_BYTES, context);
            Some(opened.map_err(|error| error.in_file(self.input.name()))?.0.dictionary().clone())
        } else {
            None
        };
        for number in 0..count {
            let contig = index.contig(is_csi, bins_above(self.depth + 1))?;
            if contig.bins.is_empty() {
                continue;
            }
            let name = match &dictionary {
                Some(dictionary) => dictionary.contigs.name(number as i32)?,
                None => {
                    names.get(number as usize).ok_or_else(|| malformed("a contig has no name"))?
                }
            };
            self.contigs.insert(name.into(), contig);
        }
        let chunks =
            || self.contigs.values().flat_map(|contig| contig.bins.values()).flat_map(|bin| &bin.1);
        let (start, end) =
            (chunks().map(|chunk| chunk.start).min(), chunks().map(|chunk| chunk.end).max());
        self.records = start.unwrap_or(0)..end.unwrap_or(0);
        Ok(())
    }

    /// The last record of the index must be the last of the file.
    fn check_end(&self, context: &Context) -> Result<()> {
        let mut after = Vec::new();
        if !self.records.is_empty() {
            let rest =
                read_chunks(&self.input, Some(self.records.end..u64::MAX), &context.for_new_job());
            rest.take(MOST_STORED as u64).read_to_end(&mut after)?;
        }
        let is_beyond = self.input.size().is_some_and(|size| self.records.end >> 16 > size);
        if is_beyond || !after.trim_ascii().is_empty() {
            return Err(malformed("the index is not that of the file"));
        }
        Ok(())
    }

    pub(crate) fn form(&self) -> Form {
        self.form
    }

    /// What errors call the part that is read, since they count its lines.
    pub(crate) fn name(&self) -> String {
        format!("{} (the part around the regions)", self.input.name())
    }

    /// Those that have records.
    pub(crate) fn contigs(&self) -> impl Iterator<Item = &str> {
        self.contigs.keys().map(String::as_str)
    }

    /// The uncompressed header, and then in file order all records that overlap the regions, among
    /// some that do not.
    pub(crate) fn read(&self, regions: &Regions, context: &Context) -> Bytes {
        let header_end = if self.records.is_empty() { u64::MAX } else { self.records.start };
        let mut chunks = Vec::from([Range { start: 0, end: header_end }]);
        for (name, ranges) in regions.iter() {
            if let Some(contig) = self.contigs.get(name) {
                ranges.iter().for_each(|bases| self.find(contig, bases, &mut chunks));
            }
        }
        chunks.sort_unstable_by_key(|chunk| chunk.start);
        // A block is inflated whole, and so only once.
        chunks.dedup_by(|next, kept| {
            let touches = next.start >> 16 <= kept.end >> 16;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        read_chunks(&self.input, chunks, context)
    }

    fn find(&self, contig: &ContigBins, bases: &Range<i64>, chunks: &mut Vec<Range<u64>>) {
        let window =
            |base: i64| (base.max(0) as u64 >> self.window_bits).min((1 << (3 * self.depth)) - 1);
        let (first, last) =
            (window(bases.start), window(bases.end.saturating_sub(1).max(bases.start)));
        let bin =
            |level: u32, window: u64| bins_above(level) + (window >> (3 * (self.depth - level)));
        let mut around_first =
            (0..=self.depth).rev().filter_map(|level| contig.bins.get(&bin(level, first)));
        let least =
            contig.windows.get(first as usize).copied().or_else(|| Some(around_first.next()?.0));
        for level in 0..=self.depth {
            let found =
                contig.bins.range(bin(level, first)..=bin(level, last)).flat_map(|(_, bin)| &bin.1);
            chunks.extend(found.filter(|chunk| chunk.end > least.unwrap_or(0)).cloned());
        }
    }
}

/// The text of a BGZF file between some pairs of virtual offsets.
pub(crate) fn read_chunks(
    input: &Input,
    chunks: impl IntoIterator<Item = Range<u64>>,
    context: &Context,
) -> Bytes {
    let (input, context, chunks) = (input.clone(), context.clone(), chunks.into_iter().collect());
    Box::new(ChunkReader { input, context, chunks, blocks: None, text: io::Cursor::default() })
}

/// The uncompressed bytes of an index.
struct Numbers<R>(Window<R>);

impl<R: Read> Numbers<R> {
    fn take(&mut self, size: usize) -> Result<&[u8]> {
        if self.0.fill(size)? {
            Ok(self.0.consume(size))
        } else {
            Err(malformed("the index is cut"))
        }
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N).map(|bytes| std::array::from_fn(|place| bytes[place]))
    }

    fn word(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn long(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// Passes over how to read a line, and gives the contigs.
    fn names(&mut self) -> Result<Vec<String>> {
        self.take(6 * 4)?;
        let length = self.word()? as usize;
        Ok(self
            .take(length)?
            .split(|&byte| byte == 0)
            .map(|name| String::from_utf8_lossy(name).into())
            .collect())
    }

    /// A bin from `end` on holds counts, not chunks.
    fn contig(&mut self, is_csi: bool, end: u64) -> Result<ContigBins> {
        let mut contig = ContigBins::default();
        for _ in 0..self.word()? {
            let (number, first) = (self.word()?.into(), if is_csi { self.long()? } else { 0 });
            let chunks = (0..self.word()?)
                .map(|_| Ok(self.long()?..self.long()?))
                .collect::<Result<Vec<_>>>()?;
            if number < end {
                contig.bins.insert(number, (first, chunks));
            }
        }
        if !is_csi {
            contig.windows = (0..self.word()?).map(|_| self.long()).collect::<Result<_>>()?;
        }
        Ok(contig)
    }
}

struct ChunkReader {
    input: Input,
    context: Context,
    chunks: VecDeque<Range<u64>>,
    /// The rest of the first chunk, once it is open.
    blocks: Option<StoredBlocks<Stream>>,
    text: io::Cursor<Vec<u8>>,
}

impl ChunkReader {
    /// False at the end.
    fn next_block(&mut self) -> Result<bool> {
        let Some(Range { start, end }) = self.chunks.front().cloned() else { return Ok(false) };
        let blocks = match &mut self.blocks {
            Some(blocks) => blocks,
            None => {
                let stored = self
                    .input
                    .open_range(start >> 16..(end >> 16) + MOST_STORED as u64, &self.context)?;
                self.blocks.insert(StoredBlocks::new(stored, start >> 16))
            }
        };
        let is_wanted = blocks.offset() << 16 < end;
        let Some((offset, block)) = is_wanted.then(|| blocks.next()).flatten().transpose()? else {
            if is_wanted && end != u64::MAX {
                return Err(malformed("the file ends before its index does"));
            }
            self.blocks = None;
            self.chunks.pop_front();
            return Ok(true);
        };
        let mut text = bgzf::inflate(&block)?;
        let within = |place: u64| (place >> 16 == offset).then_some(place as usize & 0xffff);
        let wanted = within(start).unwrap_or(0)..within(end).unwrap_or(text.len());
        if text.get(wanted.clone()).is_none() {
            return Err(malformed("the index points beyond the end of a block"));
        }
        text.truncate(wanted.end);
        self.text = io::Cursor::new(text);
        self.text.set_position(wanted.start as u64);
        Ok(true)
    }
}

impl Read for ChunkReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.text.read(buffer)?;
            if count > 0
                || buffer.is_empty()
                || !self.next_block().map_err(|e: Error| e.with_hint(STALE))?
            {
                return Ok(count);
            }
        }
    }
}
