//! Where each block lies, so that blocks in any order over any parts can be read by rows.

use std::io::{BufWriter, Write};
use std::sync::Arc;

use feedline_io::{Pipeline, ReadAt, Span};

use super::records::{check_block, for_each_block};
use super::region::Region;
use super::stored::StoredMatrix;
use crate::block::{BlockBody, BlockHead};
use crate::sequence::{ByteCursor, Frame, RECORD_LEAD, RecordPlace, SequenceHeader};
use crate::{BlockGrid, BlockIndex, BlockKind, Codec, Context, Error, Result, malformed};

/// A stored block.
#[derive(Clone, Copy, Debug)]
pub(super) struct BlockEntry {
    pub index: BlockIndex,
    pub part: usize,
    /// That of its record, for errors.
    pub place: RecordPlace,
    pub store: BlockLocation,
    /// Where the value lies in its store.
    pub offset: u64,
    pub size: u32,
    /// Unknown while the value is compressed.
    pub kind: Option<BlockKind>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum BlockLocation {
    Part(Option<Codec>),
    Unpacked,
}

/// The blocks that have non-zeros in a region, in row-major order.
pub(super) struct StoredBlocks {
    pub stored: Arc<StoredMatrix>,
    pub grid: BlockGrid,
    pub entries: Vec<BlockEntry>,
    /// Whether any row can be read without decoding others.
    pub is_all_dense: bool,
    /// Blocks copied out of compressed batches, or salvaged, in a temporary file.
    pub unpacked: Option<Arc<dyn ReadAt>>,
}

impl StoredBlocks {
    pub(super) fn build(
        stored: &Arc<StoredMatrix>,
        grid: BlockGrid,
        region: &Region,
        context: &Context,
    ) -> Result<Self> {
        let mut index = Self {
            stored: stored.clone(),
            grid,
            entries: Vec::new(),
            is_all_dense: false,
            unpacked: None,
        };
        let (mut packed, mut most_nonzeros) = (Vec::new(), 0u64);
        let parts = stored.parts.iter().enumerate().map(Ok);
        Pipeline::new(parts, context).run(
            |(number, part)| match stored.header_of(part, context)? {
                Some(header) if header.is_batched() || stored.options.salvage => Ok((number, None)),
                Some(header) => Ok((number, Some(walk(stored, number, header, &grid, context)?))),
                None => Ok((number, Some((Vec::new(), 0)))),
            },
            |(number, walked)| {
                let (entries, most) = walked.unwrap_or_else(|| {
                    packed.push(Span::whole(number));
                    (Vec::new(), u64::MAX)
                });
                index.entries.extend(entries);
                most_nonzeros = most_nonzeros.saturating_add(most);
                Ok(())
            },
        )?;
        if !packed.is_empty() {
            index.unpack(packed, region, context)?;
        }
        index.entries.sort_by_key(|entry| entry.index);
        index.check_complete(most_nonzeros, context)?;
        let is_wanted = |entry: &BlockEntry| region.touches(&grid, entry.index);
        index.entries.retain(|entry| entry.kind != Some(BlockKind::Empty) && is_wanted(entry));
        index.is_all_dense = index.entries.iter().all(|entry| entry.kind == Some(BlockKind::Dense));
        Ok(index)
    }

    /// Inflates each batch once. Read in place, shuffled blocks would inflate it once each.
    fn unpack(&mut self, parts: Vec<Span>, region: &Region, context: &Context) -> Result<()> {
        let spill_failed = |error: std::io::Error| Error::from(error).in_file("a temporary file");
        let (grid, salvage) = (self.grid, self.stored.options.salvage);
        let (mut file, mut written) = (BufWriter::new(feedline_io::temp_file(context)?), 0);
        let (region, worker) = (region.clone(), context.clone());
        self.stored.record_chunks(parts, context).run(
            move |(part, chunk)| {
                let (mut entries, mut values, mut cells) = (Vec::new(), Vec::new(), Vec::new());
                for_each_block(&chunk, &grid, &worker, |index, block, place| {
                    let is_empty = block.head.kind == BlockKind::Empty;
                    if matches!(block.body, BlockBody::Sparse(_)) && (salvage || is_empty) {
                        cells.clear();
                        block.append_cells((0, 0), &mut cells)?;
                    }
                    let (offset, size) = (values.len() as u64, block.bytes.len() as u32);
                    let (store, kind) = (BlockLocation::Unpacked, Some(block.head.kind));
                    entries.push(BlockEntry { index, part, place, store, offset, size, kind });
                    if region.touches(&grid, index) {
                        values.extend_from_slice(block.bytes);
                    }
                    Ok(())
                })?;
                Ok((entries, values))
            },
            |(entries, values)| {
                let moved =
                    |entry: BlockEntry| BlockEntry { offset: entry.offset + written, ..entry };
                self.entries.extend(entries.into_iter().map(moved));
                written += values.len() as u64;
                file.write_all(&values).map_err(spill_failed)
            },
        )?;
        self.unpacked =
            Some(Arc::new(file.into_inner().map_err(|e| spill_failed(e.into_error()))?));
        Ok(())
    }

    /// Finds repeated blocks, and the losses that show before any block is decoded.
    fn check_complete(&mut self, most_nonzeros: u64, context: &Context) -> Result<()> {
        let stored = &self.stored;
        for pair in self.entries.windows(2).filter(|pair| pair[0].index == pair[1].index) {
            let (name, offset) = (stored.parts[pair[0].part].name(), pair[0].place.offset);
            let index = pair[0].index;
            let message =
                format!("block {index} is stored twice, first in {name} at offset {offset}");
            let error = self.locate(&pair[1], malformed(message));
            super::drop_or_fail(error, "the record", stored.options.salvage, context)?;
        }
        self.entries.dedup_by_key(|entry| entry.index);
        let (rows, columns) = self.grid.blocks();
        let absent = rows.saturating_mul(columns).saturating_sub(self.entries.len() as u64);
        match stored.declared {
            Some(declared) if most_nonzeros < declared => {
                return stored.miscounted(most_nonzeros, "at most ", context);
            }
            None if absent > 0 => context.note(format!(
                "{}: {absent} absent blocks are read as zeros; with no nnz in a .mtd, they may have \
                 been lost",
                stored.name
            )),
            _ => {}
        }
        Ok(())
    }

    #[cold]
    pub(super) fn locate(&self, entry: &BlockEntry, error: Error) -> Error {
        entry.place.locate(error, self.stored.parts[entry.part].name())
    }
}

/// Hops from record to record of one part. Also gives the most non-zeros that it can hold.
fn walk(
    stored: &StoredMatrix,
    part: usize,
    header: SequenceHeader,
    grid: &BlockGrid,
    context: &Context,
) -> Result<(Vec<BlockEntry>, u64)> {
    let (name, end) = (stored.parts[part].name(), stored.parts[part].size());
    let file = stored.parts[part].checked()?.open_unchecked()?;
    let mut peeker = RecordStartReader { file, end, start: 0, bytes: Vec::new() };
    let (mut entries, mut most_nonzeros) = (Vec::new(), 0u64);
    let mut place = RecordPlace { offset: header.size, record: Some(0) };
    while place.offset < end {
        let mut step = || {
            context.check_cancelled()?;
            let bytes = peeker.peek(place.offset)?;
            let (size, records) = match header.frame(bytes)? {
                Frame::Known { size, records } => (size, records),
                Frame::Needs(size) => (size, 0),
            };
            place.check_room(size, end, context)?;
            if records > 0 {
                let size = size - RECORD_LEAD as u64;
                let lead = &bytes[8..bytes.len().min(RECORD_LEAD + size as usize)];
                let (index, kind, most) = read_lead(lead, size, header, grid)?;
                let (store, offset) = (
                    BlockLocation::Part(header.codec.map(|c| c.0)),
                    place.offset + RECORD_LEAD as u64,
                );
                entries.push(BlockEntry {
                    index,
                    part,
                    place,
                    store,
                    offset,
                    size: size as u32,
                    kind,
                });
                most_nonzeros = most_nonzeros.saturating_add(most);
            }
            Ok(place.after(size, records))
        };
        place = match step() {
            Ok(next) => next,
            Err(error) => return peeker.check_unchanged(name).and(Err(place.locate(error, name))),
        };
    }
    peeker.check_unchanged(name)?;
    Ok((entries, most_nonzeros))
}

/// A block's index, kind and most non-zeros, from its key and the start of its `size` bytes.
fn read_lead(
    lead: &[u8],
    size: u64,
    header: SequenceHeader,
    grid: &BlockGrid,
) -> Result<(BlockIndex, Option<BlockKind>, u64)> {
    let mut cursor = ByteCursor::new(lead, "the block");
    let key = cursor.key()?;
    if header.codec.is_some() {
        let index = BlockIndex::from_key(key)?;
        let (rows, columns) = grid.check_index(index).map(|()| grid.shape_of(index))?;
        return Ok((index, None, rows * columns));
    }
    let head = BlockHead::read(&mut cursor)?;
    let index = check_block(grid, key, head)?;
    match head.kind {
        BlockKind::Dense => head.check_dense_size(size)?,
        BlockKind::Empty => cursor.finish()?,
        _ => {}
    }
    // Each value takes 8 bytes or more, unless it is shared.
    let backed = if head.kind == BlockKind::Dedup { u64::MAX } else { size / 8 };
    Ok((index, Some(head.kind), head.read_count(&mut cursor)?.min(backed)))
}

/// Reads the starts of records: little between large ones, and much at once among small ones.
struct RecordStartReader {
    file: Arc<dyn ReadAt>,
    end: u64,
    start: u64,
    bytes: Vec<u8>,
}

impl RecordStartReader {
    /// Enough for a record's lead, a block's head and its count.
    const WANTED: u64 = 64;

    fn check_unchanged(&self, name: &str) -> Result<()> {
        self.file.check_unchanged().map_err(|error| Error::from(error).in_file(name))
    }

    fn peek(&mut self, offset: u64) -> Result<&[u8]> {
        let (held_end, left) = (self.start + self.bytes.len() as u64, self.end - offset);
        if offset + Self::WANTED.min(left) > held_end {
            let is_near = offset < held_end + 1024;
            let size = if is_near { (2 * self.bytes.len() as u64).min(64 << 10) } else { 0 };
            self.bytes.resize(size.max(2 * Self::WANTED).min(left) as usize, 0);
            self.file.read_exact_at(&mut self.bytes, offset)?;
            self.start = offset;
        }
        Ok(&self.bytes[(offset - self.start) as usize..])
    }
}
