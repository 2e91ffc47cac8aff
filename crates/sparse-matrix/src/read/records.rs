//! The cells or blocks of a matrix in the order stored, as jobs for any thread.

use feedline_io::text::TextChunk;
use feedline_io::{Border, Input, Pipeline, Span};

use super::chain_lazily;
use super::stored::StoredMatrix;
use crate::block::StoredBlock;
use crate::cell::Tally;
use crate::sequence::{
    RecordKey, RecordPlace, SequenceChunk, SequenceChunks, SequenceHeader, find_sync,
};
use crate::text::{EntryParser, TextChunks};
use crate::{BlockGrid, BlockIndex, BlockKind, Cell, Context, Result, Results, malformed};

/// Stored cells that have not been decoded.
pub(super) enum CellChunk {
    Binary(SequenceChunk),
    Text { lines: TextChunk, entries_before: u64 },
}

impl CellChunk {
    fn size(&self) -> usize {
        match self {
            Self::Binary(records) => records.size(),
            Self::Text { lines, .. } => lines.size(),
        }
    }
}

impl StoredMatrix {
    /// The records of some spans of a binary matrix, each chunk with the number of its part.
    pub(super) fn record_chunks(
        self: &std::sync::Arc<Self>,
        spans: Vec<Span>,
        context: &Context,
    ) -> Pipeline<'static, (usize, SequenceChunk)> {
        let (stored, opener) = (self.clone(), context.clone());
        let chunks = chain_lazily(spans, move |span| {
            let chunks = stored.records_in(span, &opener)?;
            Ok(Box::new(chunks.map(move |chunk| Ok((span.input, chunk?)))))
        });
        Pipeline::new(chunks, context).weigh(|(_, chunk)| chunk.size())
    }

    pub(super) fn records_in(
        &self,
        span: Span,
        context: &Context,
    ) -> Result<Results<'static, SequenceChunk>> {
        let part = &self.parts[span.input];
        Ok(match self.header_of(part, context)? {
            Some(header) => {
                Box::new(SequenceChunks::new(part, header, span, self.options.salvage, context)?)
            }
            None => Box::new(std::iter::empty()),
        })
    }

    /// The jobs for [`read_cells`](Self::read_cells). `stored` is a reference of any kind.
    pub(super) fn cell_chunks<'a>(
        stored: impl std::ops::Deref<Target = Self> + Clone + Send + 'a,
        spans: Vec<Span>,
        context: &Context,
    ) -> Pipeline<'a, CellChunk> {
        let (opener, parser) = (context.clone(), stored.parser());
        let chunks = chain_lazily(spans, move |span| -> Result<Results<CellChunk>> {
            if stored.format.is_binary() {
                return Ok(Box::new(
                    stored.records_in(span, &opener)?.map(|c| c.map(CellChunk::Binary)),
                ));
            }
            // Only the first part of a Matrix Market folder has the banner.
            let input = stored.parts[span.input].checked()?;
            let chunks = TextChunks::open(&input, span, crate::MatrixFormat::Ijv, &opener)?;
            Ok(Box::new(
                chunks.map(|lines| Ok(CellChunk::Text { lines: lines?, entries_before: 0 })),
            ))
        });
        let mut entries = 0;
        let numbered = chunks.map(move |mut chunk| {
            if let Ok(CellChunk::Text { lines, entries_before }) = &mut chunk {
                *entries_before = entries;
                entries += parser.count_array_entries(lines);
            }
            chunk
        });
        Pipeline::new(numbered, context).weigh(CellChunk::size)
    }

    fn parser(&self) -> EntryParser {
        let (decimal_comma, salvage) =
            (self.options.decimal_comma == Some(true), self.options.salvage);
        EntryParser { banner: self.banner, shape: self.shape, decimal_comma, salvage }
    }

    /// Appends the non-zeros of a chunk, in any format.
    pub(super) fn read_cells(
        &self,
        chunk: &CellChunk,
        out: &mut Vec<Cell>,
        context: &Context,
    ) -> Result<Tally> {
        let mut tally = Tally::default();
        match (chunk, self.grid()) {
            (CellChunk::Text { lines, entries_before }, _) => {
                tally = self.parser().parse(lines, *entries_before, out, context)?;
            }
            (CellChunk::Binary(records), Some(grid)) => {
                for_each_block(records, &grid, context, |index, block, _| {
                    tally += block.append_cells(grid.origin_of(index), out)?;
                    Ok(())
                })?;
            }
            (CellChunk::Binary(records), None) => {
                let shape = self.shape;
                records.for_each(context, |(row, column), value, _| {
                    let value = value.try_into().map_err(|_| not_a_double(value))?;
                    let cell = Cell::stored(row, column, f64::from_be_bytes(value), shape)?;
                    if tally.count(&cell) {
                        out.push(cell);
                    }
                    Ok(())
                })?;
            }
        }
        Ok(tally)
    }

    /// For [`Split::plan`](feedline_io::Split::plan): a border near each of these offsets.
    pub(super) fn find_borders(
        &self,
        part: &Input,
        cuts: &[u64],
        context: &Context,
    ) -> Result<Vec<Border>> {
        if self.banner.is_some_and(|banner| banner.is_array) {
            return Ok(Vec::new());
        }
        if !self.format.is_binary() {
            let mut reader =
                TextChunks::open(part, Span::whole(0), crate::MatrixFormat::Ijv, context)?.reader;
            return reader
                .find_borders(cuts, |text| memchr::memrchr(b'\n', text).map(|end| end + 1));
        }
        let (header, mut borders) = (SequenceHeader::read(part)?, Vec::<Border>::new());
        for &cut in cuts {
            let reached =
                borders.last().map(|border| border.offset).filter(|&offset| offset >= cut);
            let found = match reached {
                Some(offset) => Some(offset),
                None => find_sync(part, &header, cut..u64::MAX)?,
            };
            let Some(offset) = found else { break };
            borders.push(Border { offset, record: 0 });
        }
        Ok(borders)
    }
}

#[cold]
fn not_a_double(value: &[u8]) -> crate::Error {
    malformed(format!("expected 8 bytes for the value of a cell, found {}", value.len()))
}

/// Visits the blocks of a chunk, each checked against its place in the grid.
pub(super) fn for_each_block(
    chunk: &SequenceChunk,
    grid: &BlockGrid,
    context: &Context,
    mut visit: impl FnMut(BlockIndex, &StoredBlock, RecordPlace) -> Result<()>,
) -> Result<()> {
    chunk.for_each(context, |key, value, place| {
        let block = StoredBlock::parse(value, context)?;
        visit(check_block(grid, key, block.head)?, &block, place)
    })
}

/// The index of a stored block, if it belongs where its key says.
pub(super) fn check_block(
    grid: &BlockGrid,
    key: RecordKey,
    head: crate::block::BlockHead,
) -> Result<BlockIndex> {
    let (index, (rows, columns)) = (BlockIndex::from_key(key)?, grid.shape());
    // SystemDS gives the one block of a matrix without cells at least one row and column.
    if head.kind == BlockKind::Empty && rows.min(columns) == 0 {
        return Ok(index);
    }
    grid.check(index, head.shape).map(|()| index).map_err(|error| {
        error.with_hint(
            "check the sizes in the .mtd: when SystemDS copies a matrix, it declares its own block \
             size whatever the file has",
        )
    })
}
