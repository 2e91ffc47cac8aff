//! From the bytes of a block to values and cells.

use std::borrow::Cow;

use feedline_io::Limit;

use super::has_long_count;
use crate::cell::Tally;
use crate::sequence::Cursor;
use crate::simd::vectorised;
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
    pub body: Body<'a>,
    /// All of it, as stored.
    pub bytes: &'a [u8],
}

pub(crate) enum Body<'a> {
    /// Exactly the block's values, row-major and big-endian.
    Dense(Cow<'a, [u8]>),
    /// What follows the head, unchecked.
    Sparse(&'a [u8]),
}

impl<'a> StoredBlock<'a> {
    pub(crate) fn parse(bytes: &'a [u8], context: &Context) -> Result<Self> {
        let mut cursor = Cursor::new(bytes, "the block");
        let head = BlockHead::read(&mut cursor)?;
        let body = match head.kind {
            BlockKind::Dense => {
                head.check_dense_size(bytes.len() as u64)?;
                Body::Dense(cursor.rest.into())
            }
            BlockKind::Dedup => Body::Dense(expand_dedup(cursor, head.shape, context)?.into()),
            _ => Body::Sparse(cursor.rest),
        };
        Ok(Self { head, body, bytes })
    }

    /// Appends the non-zeros in row-major order, moved to `origin`, or on an error nothing.
    pub(crate) fn append_cells(&self, origin: (u64, u64), out: &mut Vec<Cell>) -> Result<Tally> {
        let start = out.len();
        let values = match &self.body {
            Body::Dense(values) => values.as_chunks().0,
            Body::Sparse(body) => {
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

    pub(crate) fn read(cursor: &mut Cursor) -> Result<Self> {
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
    pub(crate) fn read_count(&self, body: &mut Cursor) -> Result<u64> {
        match self.kind {
            BlockKind::Empty => Ok(0),
            BlockKind::Sparse if has_long_count(self.shape) => body.long_count(),
            BlockKind::Sparse | BlockKind::UltraSparse => body.count(),
            BlockKind::Dense | BlockKind::Dedup => Ok(self.shape.0 * self.shape.1),
        }
    }

    /// Appends the non-zeros of a sparse body in row-major order, moved to `origin`.
    fn read_cells(&self, body: &[u8], origin: (u64, u64), out: &mut Vec<Cell>) -> Result<Tally> {
        let start = out.len();
        self.read_entries(Cursor::new(body, "the block"), out)?;
        let stored = (out.len() - start) as u64;
        let (mut is_sound, mut least_place) = (true, 0);
        for cell in &mut out[start..] {
            let place = cell.row << 32 | cell.column;
            let is_inside = (cell.row < self.shape.0) & (cell.column < self.shape.1);
            is_sound &= is_inside & (place >= least_place) & (cell.value != 0.0);
            least_place = place.wrapping_add(1);
            (cell.row, cell.column) = (cell.row + origin.0, cell.column + origin.1);
        }
        if !is_sound {
            let cells = out.split_off(start);
            out.extend(self.tidy(cells, origin)?);
        }
        let nonzeros = (out.len() - start) as u64;
        Ok(Tally { nonzeros, zeros: stored - nonzeros, ..Tally::default() })
    }

    fn read_entries(&self, mut body: Cursor, out: &mut Vec<Cell>) -> Result<()> {
        let (declared, start) = (self.read_count(&mut body)?, out.len());
        out.reserve(declared.min(body.rest.len() as u64 / 12) as usize);
        if self.kind == BlockKind::Sparse {
            for row in 0..self.shape.0 {
                let count = body.count()?;
                let entries = body.take(12 * count)?.as_chunks::<12>().0.iter();
                out.extend(entries.map(|at| Cell { row, column: index(at), value: value(at) }));
            }
        } else if self.shape.1 == 1 {
            let entries = body.take(12 * declared)?.as_chunks::<12>().0.iter();
            out.extend(entries.map(|at| Cell { row: index(at), column: 0, value: value(at) }));
        } else {
            let entries = body.take(16 * declared)?.as_chunks::<16>().0.iter();
            let cell =
                |at: &[u8]| Cell { row: index(at), column: index(&at[4..]), value: value(at) };
            out.extend(entries.map(|at| cell(at)));
        }
        match (out.len() - start) as u64 {
            found if found == declared => body.finish(),
            found => {
                Err(malformed(format!("the block declares {declared} entries but has {found}")))
            }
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
    mut body: Cursor,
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
