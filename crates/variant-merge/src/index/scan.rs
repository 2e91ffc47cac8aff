//! Indexing a file that is there already.

use std::collections::VecDeque;
use std::ops::Range;

use feedline_io::{Border, CHUNK_BYTES, Location, Pipeline, Publication};

use super::{IndexBuilder, IndexedLines};
use crate::bcf::{self, BcfReader, Dictionary};
use crate::bgzf::{self, EndChecked, StoredBlocks};
use crate::source::{Bytes, Form, RecordOrigin};
use crate::vcf::VcfLine;
use crate::{Context, Error, ErrorKind, Header, Input, Limit, Result};

/// Indexes a bgzipped VCF or a BCF, and gives the place of the index, which replaces any other.
///
/// It is a `.tbi`, or a `.csi` for a BCF and where a contig is too long for a `.tbi`. The records
/// of each contig must be together, and sorted by position.
pub fn index(input: &Input, context: &Context) -> Result<Location> {
    let refusal = |message| Error::new(ErrorKind::Usage, message).in_file(input.name());
    let path = input.location().ok_or_else(|| refusal("only a file has an index"))?;
    if bgzf::block_size(&input.head(bgzf::HEADER)?).is_none() {
        return Err(refusal("only a file that is compressed as BGZF has an index")
            .with_hint("`feedline convert` writes one, with its index, to a .vcf.gz or a .bcf"));
    }
    let origin = RecordOrigin { file: input.name().into(), form: Form::of(input)?.of_lines() };
    let (header, dictionary, header_bytes) = if origin.form == Form::Bcf {
        let stored = EndChecked::new(Box::new(input.preview()?) as Bytes);
        let (reader, header) =
            BcfReader::new(stored, CHUNK_BYTES, context).map_err(|e| e.in_file(input.name()))?;
        (header, Some(reader.dictionary().clone()), reader.offset())
    } else {
        (Header::read(input, context)?, None, 0)
    };
    let mut builder = IndexBuilder::new(header.contigs(), dictionary.clone());
    let mut records = RecordCutter {
        dictionary: dictionary.as_deref(),
        start: header_bytes,
        ..Default::default()
    };
    let mut index_records = |records: &mut RecordCutter<'_>, is_last| {
        let cut = records
            .cut(is_last)
            .and_then(|()| context.check_limit(Limit::RecordSize, records.text.len() as u64));
        cut.map_err(|error| origin.locate(Border { offset: 0, record: records.count }, error))?;
        records.spans.drain(..).try_for_each(|span| builder.push(span))
    };
    context.begin_pass(input.size());
    let blocks = StoredBlocks::new(EndChecked::new(input.open(context)?), 0);
    let outcome = Pipeline::new(blocks, context).run(
        |(offset, block)| Ok((offset..offset + block.len() as u64, bgzf::inflate(&block)?)),
        |(stored, text)| {
            records.add(stored, &text);
            index_records(&mut records, false)
        },
    );
    outcome
        .and_then(|()| index_records(&mut records, true))
        .map_err(|e| e.in_file(input.name()))?;
    let mut publication = Publication::new(context);
    let place = builder.stage(path, &mut publication, context)?;
    publication.publish().map(|()| place)
}

/// Finds the records in the text of successive blocks.
#[derive(Default)]
struct RecordCutter<'a> {
    /// That of a BCF.
    dictionary: Option<&'a Dictionary>,
    /// The text from the next record on, which starts at `start` and ends at `end`.
    text: Vec<u8>,
    start: u64,
    end: u64,
    /// How much of it is known to have no line end.
    searched: usize,
    /// The blocks that hold it, and the end of the last: the offset of each in the text and the file.
    blocks: VecDeque<(u64, u64)>,
    count: u64,
    spans: Vec<IndexedLines>,
}

impl RecordCutter<'_> {
    fn add(&mut self, stored: Range<u64>, text: &[u8]) {
        if text.is_empty() {
            return;
        }
        self.blocks.pop_back();
        self.blocks.extend([(self.end, stored.start), (self.end + text.len() as u64, stored.end)]);
        let skipped = self.start.saturating_sub(self.end).min(text.len() as u64);
        self.text.extend_from_slice(&text[skipped as usize..]);
        self.end += text.len() as u64;
    }

    /// Offsets are asked for in order.
    fn virtual_offset(blocks: &mut VecDeque<(u64, u64)>, offset: u64) -> u64 {
        while blocks.get(1).is_some_and(|&(start, _)| start <= offset) {
            blocks.pop_front();
        }
        blocks.front().map_or(0, |&(start, stored)| stored << 16 | (offset - start))
    }

    fn cut(&mut self, is_last: bool) -> Result<()> {
        let mut rest = &self.text[..];
        while !rest.is_empty() {
            let size = if self.dictionary.is_some() {
                bcf::record_size(rest).filter(|&size| size <= rest.len())
            } else {
                let searched = std::mem::take(&mut self.searched);
                let end = memchr::memchr(b'\n', &rest[searched..]).map(|end| searched + end + 1);
                end.or(is_last.then_some(rest.len()))
            };
            let Some(record) = size.and_then(|size| rest.split_off(..size)) else { break };
            let offsets = [self.start, self.start + record.len() as u64];
            let [start, end] = offsets.map(|offset| Self::virtual_offset(&mut self.blocks, offset));
            if let Some(dictionary) = self.dictionary {
                let (contig, bases) = bcf::record_place(record)?;
                IndexedLines::add(
                    &mut self.spans,
                    dictionary.contigs.name(contig)?.as_bytes(),
                    bases,
                    start..end,
                );
            } else if !matches!(record.trim_ascii(), [] | [b'#', ..] | [0xef, 0xbb, 0xbf, b'#', ..])
            {
                let line = VcfLine::split(record.trim_ascii());
                IndexedLines::add(&mut self.spans, line.contig, line.bases()?, start..end);
            }
            (self.start, self.count) = (offsets[1], self.count + 1);
        }
        if is_last && !rest.is_empty() {
            return Err(Error::new(ErrorKind::Truncated, "the file ends inside a record"));
        }
        self.searched = rest.len();
        self.text.drain(..self.text.len() - self.searched);
        Ok(())
    }
}
