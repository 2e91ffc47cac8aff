//! From values and cells to the bytes of a block. Each function gives the number of non-zeros.

use feedline_io::vectorised;

use super::has_long_count;
use crate::{BlockKind, Cell};

/// Appends a block given as runs of whole rows.
pub(crate) fn encode_dense<'a>(
    shape: (u64, u64),
    runs: impl Iterator<Item = &'a [f64]> + Clone,
    out: &mut Vec<u8>,
) -> u64 {
    // Most such blocks stay dense, so the values are counted while they are written.
    let start = out.len();
    put_head(shape, BlockKind::Dense, out);
    let nonzeros = runs.clone().map(|run| put_values(run, out)).sum();
    if BlockKind::choose(shape.0, shape.1, nonzeros) == BlockKind::Dense {
        return nonzeros;
    }
    out.truncate(start);
    let mut cells = Vec::with_capacity(nonzeros as usize);
    for (row, values) in (0..).zip(runs.flat_map(|run| run.chunks(shape.1.max(1) as usize))) {
        let entries = (0..).zip(values).filter(|(_, value)| **value != 0.0);
        cells.extend(entries.map(|(column, &value)| Cell { row, column, value }));
    }
    encode_sparse(shape, (0, 0), &cells, out)
}

/// Appends the block at `origin`, given as its non-zeros in row-major order.
pub(crate) fn encode_sparse(
    shape: (u64, u64),
    origin: (u64, u64),
    cells: &[Cell],
    out: &mut Vec<u8>,
) -> u64 {
    let ((rows, columns), count) = (shape, cells.len());
    let kind = BlockKind::choose(rows, columns, count as u64);
    put_head(shape, kind, out);
    let row = |cell: &Cell| (cell.row - origin.0) as usize;
    let column = |cell: &Cell| (cell.column - origin.1) as usize;
    match kind {
        BlockKind::Empty => {}
        BlockKind::UltraSparse => {
            out.extend(int(count));
            for cell in cells {
                out.extend(int(row(cell)));
                if columns > 1 {
                    out.extend(int(column(cell)));
                }
                out.extend(cell.value.to_be_bytes());
            }
        }
        BlockKind::Sparse => {
            if has_long_count(shape) {
                out.extend((count as u64).to_be_bytes())
            } else {
                out.extend(int(count))
            }
            // Each entry's place follows from its row and rank, so short rows cost no branches.
            let body = grow(out, 4 * rows as usize + 12 * count);
            let (mut last_row, mut row_start) = (0, 0);
            for (rank, cell) in cells.iter().enumerate() {
                row_start = if row(cell) == last_row { row_start } else { rank };
                last_row = row(cell);
                body[4 * last_row + 12 * row_start..][..4]
                    .copy_from_slice(&int(rank + 1 - row_start));
                let entry = &mut body[4 * (last_row + 1) + 12 * rank..][..12];
                entry[..4].copy_from_slice(&int(column(cell)));
                entry[4..].copy_from_slice(&cell.value.to_be_bytes());
            }
        }
        BlockKind::Dense | BlockKind::Dedup => {
            let values = grow(out, 8 * (rows * columns) as usize).as_chunks_mut().0;
            for cell in cells {
                values[row(cell) * columns as usize + column(cell)] = cell.value.to_be_bytes();
            }
        }
    }
    count as u64
}

pub(crate) fn put_head((rows, columns): (u64, u64), kind: BlockKind, out: &mut Vec<u8>) {
    out.extend(int(rows as usize));
    out.extend(int(columns as usize));
    out.push(kind as u8);
}

/// Appends values as a dense block stores them.
#[inline]
pub(crate) fn put_values(values: &[f64], out: &mut Vec<u8>) -> u64 {
    // So few at a time that their zeros are still in the nearest cache.
    const STEP: usize = 2048;
    vectorised(
        #[inline(always)]
        || {
            let mut nonzeros = 0;
            for values in values.chunks(STEP) {
                let places = grow(out, size_of_val(values)).as_chunks_mut().0;
                for (place, value) in places.iter_mut().zip(values) {
                    *place = value.to_be_bytes();
                    nonzeros += u64::from(*value != 0.0);
                }
            }
            nonzeros
        },
    )
}

pub(crate) fn count_nonzeros(values: &[f64]) -> u64 {
    values.iter().map(|&value| u64::from(value != 0.0)).sum()
}

#[inline]
fn int(number: usize) -> [u8; 4] {
    (number as i32).to_be_bytes()
}

/// Appends zeros, and lends them.
#[inline]
fn grow(out: &mut Vec<u8>, count: usize) -> &mut [u8] {
    let start = out.len();
    out.resize(start + count, 0);
    &mut out[start..]
}
