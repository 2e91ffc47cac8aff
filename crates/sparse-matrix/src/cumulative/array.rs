//! Aggregates of an array in memory, on all threads.

use feedline_io::Pipeline;

use super::kernel::{ColumnScan, scan_rows};
use super::{Aggregate, Cumulative};
use crate::block::array_of;
use crate::memory::zeros;
use crate::ndarray::{Array2, ArrayView2, Axis};
use crate::{Context, Result};

const HUGE_PAGE_VALUES: usize = 1 << 18;
/// The values in a job: several huge pages, so that threads seldom first touch the same one.
const JOB_VALUES: usize = 4 * HUGE_PAGE_VALUES;
/// The fewest columns that are worth a thread.
const LEAST_COLUMNS: usize = 128;

impl Cumulative {
    /// The aggregate of an array in any memory order.
    pub fn of_array(&self, array: ArrayView2<f64>, context: &Context) -> Result<Array2<f64>> {
        let aggregate = self.aggregate;
        if self.is_sumprod_of_rows() {
            aggregate.result_width(array.nrows() as u64, "rows")?;
        }
        // The columns of a column-major array are the rows of its transpose.
        let is_by_columns = !array.is_standard_layout() && array.t().is_standard_layout();
        if self.is_sumprod_of_rows() || is_by_columns && aggregate != Aggregate::SumProduct {
            let turned = self.clone().along_rows(!self.along_rows);
            return Ok(turned.of_array(array.t(), context)?.reversed_axes());
        }
        let (rows, width) = array.dim();
        let result_width = aggregate.result_width(width as u64, "columns")? as usize;
        let input = array.as_standard_layout();
        let input = input.as_slice().unwrap_or_default();
        let mut output = zeros(rows * result_width)?;
        let threads =
            context.threads().min(width / LEAST_COLUMNS).min(input.len() / (JOB_VALUES / 8));
        if self.along_rows {
            let size = JOB_VALUES.next_multiple_of(width.max(1));
            let jobs = input.chunks(size).zip(output.chunks_mut(size));
            on_all_threads(jobs, context, |(rows, out)| scan_rows(aggregate, width, rows, out))?;
        } else if threads > 1 {
            return down_in_strips(
                aggregate,
                input,
                array_of((rows as u64, width as u64), output)?,
                threads,
                context,
            );
        } else {
            context.check_cancelled()?;
            ColumnScan::new(aggregate, result_width).scan(input, &mut output);
        }
        array_of((rows as u64, result_width as u64), output)
    }
}

/// Each thread takes some columns, since cutting the rows would change the rounding.
fn down_in_strips(
    aggregate: Aggregate,
    input: &[f64],
    mut output: Array2<f64>,
    threads: usize,
    context: &Context,
) -> Result<Array2<f64>> {
    let width = output.ncols();
    let step = width.div_ceil(threads).next_multiple_of(8);
    let page_rows = (HUGE_PAGE_VALUES / width).max(1);
    let round_rows = page_rows * width.div_ceil(step);
    let strips = output.axis_chunks_iter_mut(Axis(1), step).enumerate();
    on_all_threads(strips, context, |(turn, mut strip)| {
        let columns = turn * step..turn * step + strip.ncols();
        let mut scan = ColumnScan::new(aggregate, columns.len());
        for (at, row) in input.chunks_exact(width).enumerate() {
            // The threads take turns to touch a page just ahead, so that one of them has it
            // cleared and all find it in the cache.
            if at % round_rows == turn * page_rows
                && let Some(ahead) = strip.get_mut((at + round_rows, 0))
            {
                *ahead = 1.0;
            }
            let out = strip.row_mut(at).into_slice().unwrap_or_default();
            scan.scan(&row[columns.clone()], out);
        }
    })?;
    Ok(output)
}

fn on_all_threads<T>(
    jobs: impl Iterator<Item = T> + Send,
    context: &Context,
    work: impl Fn(T) + Send + Sync,
) -> Result<()> {
    let work = |job| {
        work(job);
        Ok(())
    };
    Pipeline::new(jobs.map(Ok), context).run(work, Ok)
}
