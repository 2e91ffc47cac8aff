//! The blocks of a job whose bands are all dense.

use std::ops::Range;

use super::jobs::WriteJob;
use crate::band::BandView;
use crate::block::{count_nonzeros, encode_dense};
use crate::sequence::SequenceEncoder;
use crate::{BlockGrid, Result};

/// Encodes the blocks of a job whole, and gives their non-zeros.
pub(super) fn put_blocks(
    job: &WriteJob,
    grid: &BlockGrid,
    records: &mut SequenceEncoder,
) -> Result<u64> {
    let mut nonzeros = 0;
    for index in job.indexes(grid) {
        let runs = runs(job, grid.rows_of(index.row), grid.columns_of(index.column));
        if job.has_empty_blocks || runs.clone().any(|run| count_nonzeros(run) > 0) {
            nonzeros +=
                records.push(index.key(), |out| encode_dense(grid.shape_of(index), runs, out))?;
        }
    }
    Ok(nonzeros)
}

/// The values in some rows and columns of a job, in runs of one or more of those rows.
pub(super) fn runs<'j>(
    job: &'j WriteJob,
    rows: Range<u64>,
    columns: Range<u64>,
) -> impl Iterator<Item = &'j [f64]> + Clone {
    let (left, length) = ((columns.start - job.first_column) as usize, columns.count());
    job.bands_with(&rows).iter().flat_map(move |band| {
        let width = band.width as usize;
        let at = |row: u64| (row.clamp(band.rows.start, band.rows.end) - band.rows.start) as usize;
        let values = match band.view() {
            BandView::Dense(values) => &values[at(rows.start) * width..at(rows.end) * width],
            BandView::Sparse(_) => &[],
        };
        let (step, length) =
            if length == width { (values.len(), values.len()) } else { (width, length) };
        values.chunks_exact(step.max(1)).map(move |run| &run[left..][..length])
    })
}
