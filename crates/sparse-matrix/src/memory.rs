//! Whole arrays, and buffers that are reused because fresh memory is slow to touch.

use std::sync::Arc;

use feedline_io::{BufferPool, Limit, Pooled};

use crate::{Context, Error, ErrorKind, Result};

/// The number of cells in a shape, if the limits let it be made dense.
pub(crate) fn dense_cells(rows: u64, columns: u64, context: &Context) -> Result<usize> {
    let cells = rows.saturating_mul(columns);
    // Even rows without columns take time.
    context.check_limit(Limit::Cells, cells.max(rows).max(columns))?;
    usize::try_from(cells).map_err(|_| no_memory(cells))
}

/// Zeros that cost nothing until they are touched, so that many threads can share that cost.
pub(crate) fn zeros(count: usize) -> Result<Vec<f64>> {
    let zeros = bytemuck::try_zeroed_vec(count).map_err(|()| no_memory(count as u64))?;
    feedline_io::prefer_huge_pages(&zeros);
    Ok(zeros)
}

fn no_memory(cells: u64) -> Error {
    Error::new(ErrorKind::Limit, format!("there is no memory for {cells} dense cells"))
}

/// The spare buffers of one job.
pub(crate) type SharedPool<T> = Arc<BufferPool<T>>;

/// A buffer of zeros. A large one is not touched, since a false count may have asked for it.
pub(crate) fn pooled_zeros(buffers: &SharedPool<f64>, count: usize) -> Result<Pooled<f64>> {
    const LARGE: usize = 4 << 20;
    let mut buffer = buffers.empty();
    if count < LARGE {
        buffer.resize(count, 0.0);
    } else {
        *buffer = zeros(count)?;
    }
    Ok(buffer)
}
