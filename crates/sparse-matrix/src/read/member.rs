//! One of the matrices that a source stacks, and the way to its rows.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::csr::{CsrRows, CsrRowsBuilder};
use super::index::StoredBlocks;
use super::region::Region;
use super::sort::SortedCells;
use super::stored::StoredMatrix;
use crate::band::{Band, overlap};
use crate::cell::Tally;
use crate::sprs::SpIndex;
use crate::{
    BlockGrid, Context, Duplicates, Error, ErrorKind, MatrixReadOptions, Result, Results, usage,
};

/// One of the stacked matrices.
pub(super) struct StackedMatrix {
    pub stored: Arc<StoredMatrix>,
    pub region: Region,
    /// Kept between scans, unless there are several members to share the memory budget.
    order: Option<Mutex<Option<RowFinder>>>,
}

/// What finds the rows of a matrix.
#[derive(Clone)]
pub(super) enum RowFinder {
    Blocks(Arc<StoredBlocks>),
    Cells(SortedCells),
}

/// Lays the matrices below one another, and gives each its share of the wanted rows and columns.
pub(super) fn stack(
    matrices: Vec<StoredMatrix>,
    options: &MatrixReadOptions,
) -> Result<Vec<Arc<StackedMatrix>>> {
    let wanted = |range: &Option<Range<u64>>| match range.clone().unwrap_or(0..u64::MAX) {
        range if range.start > range.end => {
            Err(usage(format!("the range {range:?} runs backwards")))
        }
        range => Ok(range),
    };
    let (rows, columns) = (wanted(&options.row_range)?, wanted(&options.column_range)?);
    let (is_alone, width) =
        (matrices.len() == 1, matrices.first().map_or(0, |first| first.shape.1));
    let (mut rows_above, mut first_row) = (0u64, 0u64);
    let member = |stored: StoredMatrix| {
        if stored.shape.1 != width {
            let message = format!("expected {width} columns as before, found {}", stored.shape.1);
            return Err(Error::new(ErrorKind::Schema, message).in_file(&stored.name));
        }
        let own = rows.start.saturating_sub(rows_above)..rows.end.saturating_sub(rows_above);
        let whole = Region::whole(stored.shape);
        let (rows, columns) = (overlap(&own, &whole.rows), overlap(&columns, &whole.columns));
        let region = Region { rows, columns, first_row };
        rows_above = BlockGrid::new((rows_above + stored.shape.0, width), (1, 1))?.shape().0;
        first_row = region.result_rows().end;
        Ok(Arc::new(StackedMatrix {
            stored: Arc::new(stored),
            region,
            order: is_alone.then(Mutex::default),
        }))
    };
    matrices.into_iter().map(member).collect()
}

impl StackedMatrix {
    pub(super) fn order(&self, context: &Context) -> Result<RowFinder> {
        let mut kept =
            self.order.as_ref().map(|kept| kept.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(Some(order)) = kept.as_deref() {
            return Ok(order.clone());
        }
        let order = match self.stored.grid() {
            Some(grid) => RowFinder::Blocks(
                StoredBlocks::build(&self.stored, grid, &self.region, context)?.into(),
            ),
            None => RowFinder::Cells(SortedCells::build(&self.stored, &self.region, context)?),
        };
        kept.iter_mut().for_each(|kept| **kept = Some(order.clone()));
        Ok(order)
    }

    /// Where the blocks lie, if the format has any.
    pub(super) fn index(&self, context: &Context) -> Result<Option<Arc<StoredBlocks>>> {
        Ok(match self.stored.block_size.map(|_| self.order(context)).transpose()? {
            Some(RowFinder::Blocks(index)) => Some(index),
            _ => None,
        })
    }

    pub(super) fn bands(
        &self,
        rows: &Range<u64>,
        context: &Context,
    ) -> Result<Results<'static, Band<'static>>> {
        let region = self.region.with_result_rows(rows);
        let is_whole = region.is_whole(self.stored.shape);
        Ok(match self.order(context)? {
            RowFinder::Blocks(index) => self.tallied(
                index.decode(region, context, StoredBlocks::read_band),
                is_whole,
                context,
            ),
            // Cells were counted while they were sorted.
            RowFinder::Cells(sorted) => {
                self.tallied(sorted.bands(self.stored.clone(), region, context), false, context)
            }
        })
    }

    /// All rows, compressed.
    pub(super) fn sparse_rows<I: SpIndex + 'static>(
        &self,
        compressor: CsrRowsBuilder<I>,
        context: &Context,
    ) -> Result<Results<'static, CsrRows<I>>> {
        let Some(index) = self.index(context)? else {
            let compress =
                move |band: Band| compressor.compress(band.rows.clone(), &band.to_cells());
            let bands = self.bands(&self.region.result_rows(), context)?;
            return Ok(Box::new(bands.map(move |band| compress(band?))));
        };
        let rows =
            index.decode(self.region.clone(), context, move |index, strip, buffers, context| {
                let (cells, tally) = index.read_cells(strip, buffers, context)?;
                Ok((compressor.compress(strip.region.result_rows(), &cells)?, tally))
            });
        Ok(self.tallied(rows, self.region.is_whole(self.stored.shape), context))
    }

    /// Holds what was found in the region against what was declared, if the region is everything.
    pub(super) fn check_tally(&self, found: Tally, context: &Context) -> Result<()> {
        if self.region.is_whole(self.stored.shape) {
            self.stored.check_tally(found, context)
        } else {
            Ok(())
        }
    }

    /// The items, and then any fault in their total if they are all of the matrix.
    pub(super) fn tallied<T: 'static>(
        &self,
        items: impl Iterator<Item = Result<(T, Tally)>> + Send + 'static,
        are_all: bool,
        context: &Context,
    ) -> Results<'static, T> {
        let (stored, context) = (self.stored.clone(), context.clone());
        let (mut items, mut found) = (Some(items), Tally::default());
        Box::new(std::iter::from_fn(move || match items.as_mut()?.next() {
            Some(Ok((item, tally))) => {
                found += tally;
                Some(Ok(item))
            }
            Some(Err(error)) => items.take().and(Some(Err(error))),
            None => {
                items = None;
                note_repeats(&stored, found.repeats, &context);
                are_all.then(|| stored.check_tally(found, &context))?.err().map(Err)
            }
        }))
    }
}

fn note_repeats(stored: &StoredMatrix, repeats: u64, context: &Context) {
    if repeats > 0 {
        let fate = if stored.duplicates() == Duplicates::Sum { "added" } else { "replaced" };
        context
            .note(format!("{}: repeated cells {fate}: {repeats}; see `duplicates=`", stored.name));
    }
}

impl fmt::Debug for StackedMatrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Member").field(&self.stored.name).field(&self.region).finish()
    }
}
