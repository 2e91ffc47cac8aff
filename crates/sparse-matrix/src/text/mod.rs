//! ijv and Matrix Market: a preamble, then lines of numbers.

mod entries;
mod fields;
mod preamble;

use feedline_io::text::{put_f64, put_u64};

pub(crate) use entries::EntryParser;
pub(crate) use fields::whole_number;
pub(crate) use preamble::{Banner, Symmetry, TextChunks, has_banner};

use crate::Cell;

/// Appends the line of a cell.
#[inline]
pub(crate) fn put_cell(out: &mut Vec<u8>, cell: Cell) {
    put_u64(out, cell.row + 1);
    out.push(b' ');
    put_u64(out, cell.column + 1);
    out.push(b' ');
    put_f64(out, cell.value);
    out.push(b'\n');
}

/// What precedes the cells in the Matrix Market files that we write.
pub(crate) fn market_preamble((rows, columns): (u64, u64), nonzeros: u64) -> String {
    format!("%%MatrixMarket matrix coordinate real general\n{rows} {columns} {nonzeros}\n")
}
