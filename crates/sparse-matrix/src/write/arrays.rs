//! Writing a whole array.

use feedline_io::Location;

use super::write_bands;
use crate::band::{BAND_BYTES, Band, drop_zeros, push_row};
use crate::memory::SharedPool;
use crate::ndarray::{ArrayView2, Axis};
use crate::sprs::{CsMatViewI, SpIndex};
use crate::{Context, MatrixWriteOptions, Metadata, Result};

/// Writes an array in any memory order, and gives what its `.mtd` says.
pub fn write_dense(
    array: ArrayView2<f64>,
    path: impl Into<Location>,
    options: &MatrixWriteOptions,
    context: &Context,
) -> Result<Metadata> {
    let (path, (rows, width)) = (&path.into(), (array.nrows() as u64, array.ncols() as u64));
    if let Some(values) = array.to_slice() {
        let band = Band::borrowed(0..rows, width, values);
        return write_bands([Ok(band)].into_iter(), width, path, options, context);
    }
    // At least a cache line of each column at a time.
    let height = (BAND_BYTES / 8 / array.ncols().max(1)).max(8);
    let bands =
        (0..).step_by(height).zip(array.axis_chunks_iter(Axis(0), height)).map(|(row, rows)| {
            let values: Vec<f64> = rows.iter().copied().collect();
            Ok(Band::dense(row..row + rows.nrows() as u64, width, values))
        });
    write_bands(bands, width, path, options, context)
}

/// Writes a sparse matrix, and gives what its `.mtd` says. One stored by columns is first copied.
pub fn write_sparse<I: SpIndex, P: SpIndex>(
    matrix: CsMatViewI<f64, I, P>,
    path: impl Into<Location>,
    options: &MatrixWriteOptions,
    context: &Context,
) -> Result<Metadata> {
    if matrix.is_csc() {
        return write_sparse(matrix.to_csr().view(), path, options, context);
    }
    let (offsets, indices, values) = (matrix.proper_indptr(), matrix.indices(), matrix.data());
    let (width, pool, mut row) = (matrix.cols() as u64, SharedPool::default(), 0);
    let bands = std::iter::from_fn(|| {
        let (first, mut cells) = (row, pool.empty());
        while row < matrix.rows() && size_of_val(&cells[..]) < BAND_BYTES {
            let entries = offsets[row].index()..offsets[row + 1].index();
            let columns = indices[entries.clone()].iter().map(|column| column.index() as u64);
            push_row(&mut cells, row as u64, columns, &values[entries]);
            row += 1;
        }
        drop_zeros(&mut cells, &values[offsets[first].index()..offsets[row].index()]);
        (row > first).then(|| Ok(Band::sparse(first as u64..row as u64, width, cells)))
    });
    write_bands(bands, width, &path.into(), options, context)
}
