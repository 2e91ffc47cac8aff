//! From the bytes of a block to values and cells.

use std::borrow::Cow;

use feedline_io::{Limit, vectorised};

use super::has_long_count;
use crate::cell::Tally;
use crate::sequence::ByteCursor;
use crate::{BlockKind, Cell, Context, Result, malformed};

/// What starts every block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockHead {
    pub shape: (u64, u64),
    pub kind: BlockKind,
}

/// A block whose body has not been decoded.
pub(crate) struct StoredBlock<'a> {
    pub head: BlockHead,
    pub body: BlockBody<'a>,
    /// All of it, as stored.
    pub bytes: &'a [u8],
}

pub(crate) enum BlockBody<'a> {
    /// Exactly the block's values, row-major and big-endian.
    Dense(Cow<'a, [u8]>),
    /// What follows the head, unchecked.
    Sparse(&'a [u8]),
}

impl<'a> StoredBlock<'a> {
    pub(crate) fn parse(bytes: &'a [u8], context: &Context) -> Result<Self> {
        let mut cursor = ByteCursor::new(bytes, "the block");
        let head = BlockHead::read(&mut cursor)?;
        let body = match head.kind {
            BlockKind::Dense => {
                head.check_dense_size(bytes.len() as u64)?;
                BlockBody::Dense(cursor.rest.into())
            }
            BlockKind::Dedup => BlockBody::Dense(expand_dedup(cursor, head.shape, context)?.into()),
            _ => BlockBody::Sparse(cursor.rest),
        };
        Ok(Self { head, body, bytes })
    }

    /// Appends the non-zeros in row-major order, moved to `origin`, or on an error nothing.
    pub(crate) fn append_cells(&self, origin: (u64, u64), out: &mut Vec<Cell>) -> Result<Tally> {
        let start = out.len();
        let values = match &self.body {
            BlockBody::Dense(values) => values.as_chunks().0,
            BlockBody::Sparse(body) => {
                return self
                    .head
                    .read_cells(body, origin, out)
                    .inspect_err(|_| out.truncate(start));
            }
        };
        for (row, values) in (origin.0..).zip(values.chunks(self.head.shape.1.max(1) as usize)) {
            let cell = |(column, bytes): (u64, &[u8; 8])| Cell { row, column, value: value(bytes) };
            out.extend((origin.1..).zip(values).map(cell).filter(|cell| cell.value != 0.0));
        }
        Ok(Tally { nonzeros: (out.len() - start) as u64, ..Tally::default() })
    }
}

impl BlockHead {
    pub(crate) const SIZE: u64 = 9;

    pub(crate) fn read(cursor: &mut ByteCursor) -> Result<Self> {
        let shape = (cursor.count()?, cursor.count()?);
        let kind = match cursor.array()? {
            [0] => BlockKind::Empty,
            [1] => BlockKind::UltraSparse,
            [2] => BlockKind::Sparse,
            [3] => BlockKind::Dense,
            [4] => BlockKind::Dedup,
            [kind] => {
                return Err(malformed(format!("expected a kind of block up to 4, found {kind}")));
            }
        };
        Ok(Self { shape, kind })
    }

    pub(crate) fn check_dense_size(&self, size: u64) -> Result<()> {
        let (rows, columns) = self.shape;
        let expected = u128::from(rows * columns) * 8 + u128::from(Self::SIZE);
        if u128::from(size) == expected {
            return Ok(());
        }
        Err(malformed(format!(
            "expected {expected} bytes for a dense block of {rows} x {columns}, found {size}"
        )))
    }

    /// The number of entries that starts the body, or of all cells if the block is dense.
    pub(crate) fn read_count(&self, body: &mut ByteCursor) -> Result<u64> {
        match self.kind {
            BlockKind::Empty => Ok(0),
            BlockKind::Sparse if has_long_count(self.shape) => body.long_count(),
            BlockKind::Sparse | BlockKind::UltraSparse => body.count(),
            BlockKind::Dense | BlockKind::Dedup => Ok(self.shape.0 * self.shape.1),
        }
    }

    /// Appends the non-zeros of a sparse body in row-major order, moved to `origin`.
    fn read_cells(&self, body: &[u8], origin: (u64, u64), out: &mut Vec<Cell>) -> Result<Tally> {
        let (mut body, start) = (ByteCursor::new(body, "the block"), out.len());
        let (declared, placer) = (self.read_count(&mut body)?, CellPlacer::new(self.shape, origin));
        let is_sound = if self.kind == BlockKind::Sparse {
            let entries = body.rest;
            self.mark_rows(&mut body, declared, out)?;
            placer.fill_marked(entries, &mut out[start..])
        } else if self.shape.1 == 1 {
            placer.append::<12>(body.take(12 * declared)?, out)
        } else {
            placer.append::<16>(body.take(16 * declared)?, out)
        };
        body.finish()?;
        if !is_sound {
            let cells = out.split_off(start);
            out.extend(self.tidy(cells, origin)?);
        }
        let nonzeros = (out.len() - start) as u64;
        Ok(Tally { nonzeros, zeros: declared - nonzeros, ..Tally::default() })
    }

    /// Hops over the rows of a sparse body, and appends a cell for each entry. Only the first cell
    /// of each row gets that row, and the rest stays 0, so that short rows cost no branches.
    fn mark_rows(&self, body: &mut ByteCursor, declared: u64, out: &mut Vec<Cell>) -> Result<()> {
        let (start, mut rest, mut found) = (out.len(), *body, 0);
        out.resize(start + declared.min(rest.rest.len() as u64 / 12) as usize, Cell::default());
        let cells = &mut out[start..];
        for row in 0..self.shape.0 {
            let count = rest.count()?;
            rest.take(12 * count)?;
            if let Some(first) = cells.get_mut(found as usize) {
                first.row = row;
            }
            found += count;
        }
        *body = rest;
        if found == declared {
            Ok(())
        } else {
            Err(malformed(format!("the block declares {declared} entries but has {found}")))
        }
    }

    /// Sorts cells and drops zeros, which the original also reads, and refuses all other faults.
    #[cold]
    fn tidy(&self, mut cells: Vec<Cell>, origin: (u64, u64)) -> Result<Vec<Cell>> {
        let (rows, columns) = self.shape;
        let within = |cell: &Cell| (cell.row - origin.0 + 1, cell.column - origin.1 + 1);
        if let Some(at) = cells.iter().map(within).find(|at| at.0 > rows || at.1 > columns) {
            return Err(malformed(format!(
                "entry {at:?} is outside its block of {rows} x {columns}"
            )));
        }
        cells.retain(|cell| cell.value != 0.0);
        cells.sort_by_key(Cell::place);
        match cells.windows(2).find(|pair| pair[0].place() == pair[1].place()) {
            Some(pair) => {
                Err(malformed(format!("the block has entry {:?} twice", within(&pair[0]))))
            }
            None => Ok(cells),
        }
    }
}

/// Turns entries into cells, and finds whether all are non-zeros, in order and inside their block.
struct CellPlacer {
    shape: (u64, u64),
    origin: (u64, u64),
    least_place: u64,
    is_sound: bool,
}

impl CellPlacer {
    fn new(shape: (u64, u64), origin: (u64, u64)) -> Self {
        Self { shape, origin, least_place: 0, is_sound: true }
    }

    #[inline(always)]
    fn cell(&mut self, row: u64, column: u64, value: f64) -> Cell {
        let (place, is_inside) =
            (row << 32 | column, (row < self.shape.0) & (column < self.shape.1));
        self.is_sound &= is_inside & (place >= self.least_place) & (value != 0.0);
        self.least_place = place.wrapping_add(1);
        Cell { row: row + self.origin.0, column: column + self.origin.1, value }
    }

    /// Appends ultra-sparse entries of `SIZE` bytes. Those of 12 have no column.
    #[inline(never)] // Alone, the loop has registers for all its state.
    fn append<const SIZE: usize>(mut self, entries: &[u8], out: &mut Vec<Cell>) -> bool {
        let (start, entries) = (out.len(), entries.as_chunks::<SIZE>().0);
        out.resize(start + entries.len(), Cell::default());
        for (cell, at) in out[start..].iter_mut().zip(entries) {
            *cell = self.cell(index(at), if SIZE == 12 { 0 } else { index(&at[4..]) }, value(at));
        }
        self.is_sound
    }

    /// Completes the cells that [`BlockHead::mark_rows`] made of these rows.
    #[inline(never)]
    fn fill_marked(mut self, rows: &[u8], cells: &mut [Cell]) -> bool {
        let mut row = 0;
        for (rank, cell) in cells.iter_mut().enumerate() {
            row = cell.row.max(row);
            let at = &rows[4 * (row as usize + 1) + 12 * rank..][..12];
            *cell = self.cell(row, index(at), value(at));
        }
        self.is_sound
    }
}

/// The index that starts an entry. A negative one comes out too large for any block.
#[inline]
fn index(entry: &[u8]) -> u64 {
    entry.first_chunk().map_or(0, |bytes| u32::from_be_bytes(*bytes).into())
}

/// The value that ends an entry.
#[inline]
fn value(entry: &[u8]) -> f64 {
    entry.last_chunk().map_or(0.0, |bytes| f64::from_be_bytes(*bytes))
}

/// The dense body that a deduplicated one stands for.
fn expand_dedup(
    mut body: ByteCursor,
    (rows, columns): (u64, u64),
    context: &Context,
) -> Result<Vec<u8>> {
    context.check_limit(Limit::BlockSize, (rows * columns).saturating_mul(8))?;
    // SystemDS 3.2 has whole rows as pieces and starts with the first id, which is 0.
    let is_old = body.rest.first_chunk().is_none_or(|first| *first == [0; 4]);
    let (per_row, width) = if is_old { (1, columns) } else { (body.count()?, body.count()?) };
    if per_row * width != columns {
        return Err(malformed(format!("{per_row} pieces of {width} are not a row of {columns}")));
    }
    let ids = body.take((rows * per_row).saturating_mul(4))?.as_chunks::<4>().0;
    let distinct = ids.iter().map(|id| index(id) + 1).max().unwrap_or(0);
    let pieces = body.take((distinct * width).saturating_mul(8))?;
    body.finish()?;
    let size = 8 * width as usize;
    let mut values = Vec::new();
    feedline_io::reserve_large(&mut values, ids.len() * size)?;
    for id in ids {
        values.extend_from_slice(&pieces[index(id) as usize * size..][..size]);
    }
    Ok(values)
}

/// Decodes big-endian values, and counts the non-zeros.
#[inline]
pub(crate) fn read_values(bytes: &[u8], out: &mut [f64]) -> u64 {
    vectorised(
        #[inline(always)]
        || {
            let mut nonzeros = 0;
            for (value, bytes) in out.iter_mut().zip(bytes.as_chunks().0) {
                *value = f64::from_be_bytes(*bytes);
                nonzeros += u64::from(*value != 0.0);
            }
            nonzeros
        },
    )
}
