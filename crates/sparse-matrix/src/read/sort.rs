//! Puts cells that come in any order into rows, on disk if they exceed the memory budget.

use std::sync::Arc;

use feedline_ops::sort::{ExternalSort, Sortable};

use super::region::Region;
use super::stored::StoredMatrix;
use crate::band::Band;
use crate::cell::{self, Tally};
use crate::{Cell, Context, Duplicates, Result, Results};

/// The cells of a region, with their places in the result. Equal cells are in the order stored.
#[derive(Clone)]
pub(super) struct SortedCells(Arc<ExternalSort<Cell>>);

impl SortedCells {
    pub(super) fn build(stored: &StoredMatrix, region: &Region, context: &Context) -> Result<Self> {
        let (mut sort, mut found) = (ExternalSort::new(context.memory()), Tally::default());
        sort.expect((stored.size() / 8) as usize);
        let buffers = Arc::clone(sort.buffers());
        // Each chunk becomes a run, and each band must find its stretch of every run.
        let chunk_bytes = (context.memory() / 256).min(4 * context.chunk_bytes() as u64) as usize;
        let reading = context.clone().with_chunk_bytes(chunk_bytes.max(context.chunk_bytes()));
        StoredMatrix::cell_chunks(stored, stored.all_parts(), &reading).run(
            |chunk| {
                let mut cells = buffers.empty();
                let tally = stored.read_cells(&chunk, &mut cells, context)?;
                if !region.is_whole(stored.shape) || region.first_row > 0 {
                    region.crop(&mut cells);
                }
                Cell::sort(&mut cells, &mut buffers.spare(), region.result_rows());
                Ok((cells, tally))
            },
            |(cells, tally)| {
                found += tally;
                sort.push(&cells, context)
            },
        )?;
        stored.check_tally(found, context)?;
        Ok(Self(Arc::new(sort)))
    }

    /// The rows of a region, sorted ahead on the context's threads. The tally is of repeats alone.
    pub(super) fn bands(
        self,
        stored: Arc<StoredMatrix>,
        region: Region,
        context: &Context,
    ) -> Results<'static, (Band<'static>, Tally)> {
        Box::new(self.0.map_bands(region.result_rows(), context, move |rows, mut cells, spare| {
            cell::sort(&mut cells, spare, rows.clone(), region.width());
            let as_stored = |cell: Cell| Cell {
                row: cell.row - region.first_row + region.rows.start,
                column: cell.column + region.columns.start,
                ..cell
            };
            let repeats =
                cell::merge_repeats(&mut cells, stored.duplicates()).map_err(|repeated| {
                    cell::stored_twice(as_stored(repeated))
                        .in_file(&stored.name)
                        .with_hint(Duplicates::HINT)
                })?;
            Ok((Band::sparse(rows, region.width(), cells), Tally { repeats, ..Tally::default() }))
        }))
    }
}
