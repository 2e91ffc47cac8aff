//! An opened matrix.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use feedline_columns::{Batch, DataType, Field, Layout, Scan, Schema, Source, Task};
use feedline_io::{Border, Limit, Span, Split};

use super::chain_lazily;
use super::index::Index;
use super::records::for_each_block;
use super::region::{Region, overlap};
use super::sort::Sorted;
use super::stored::{self, Stored};
use crate::band::{BAND_BYTES, Band};
use crate::cell::Tally;
use crate::{
    Block, BlockGrid, BlockIndex, Cell, Context, Duplicates, Error, ErrorKind, InputSet, Items,
    MatrixFormat, MatrixReadOptions, Metadata, Result, Storage, usage,
};

/// A matrix in any [`MatrixFormat`], to be read whole, by rows, or as it is stored.
///
/// As a [`Source`] it has one column of doubles, `features`. Files that share a `.mtd`, or have
/// none, are parts of one matrix; several matrices are stacked, and must be equally wide. A pipe is
/// first copied to a temporary file.
#[derive(Debug)]
pub struct MatrixSource {
    pub(super) members: Vec<Arc<Member>>,
    inputs: InputSet,
    schema: Schema,
    shape: (u64, u64),
    storage: Storage,
}

/// One of the stacked matrices.
pub(super) struct Member {
    pub stored: Arc<Stored>,
    pub region: Region,
    /// Kept between scans, unless there are several members to share the memory budget.
    order: Option<Mutex<Option<Order>>>,
}

/// What finds the rows of a matrix.
#[derive(Clone)]
pub(super) enum Order {
    Blocks(Arc<Index>),
    Cells(Arc<Sorted>),
}

impl MatrixSource {
    /// Reads the `.mtd` and the first header. With no shape declared, it also reads all the data.
    pub fn open(
        inputs: impl Into<InputSet>,
        options: &MatrixReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let inputs = inputs.into();
        let groups = stored::group(&inputs)?;
        let matrices = groups.iter().map(|files| Stored::open(files, options, context));
        let members = stack(matrices.collect::<Result<_>>()?, options)?;
        let last = members.last().ok_or_else(|| usage("there is no input"))?;
        let shape = (last.region.result_rows().end, last.region.width());
        let is_dense = members.iter().all(|member| member.stored.is_dense);
        if options.storage == Some(Storage::Dense) {
            context.check_limit(Limit::Columns, shape.1)?;
            crate::memory::dense_cells(shape.0, shape.1, context)?;
        }
        let storage =
            options.storage.unwrap_or(if is_dense { Storage::Dense } else { Storage::Sparse });
        let layout = match storage {
            Storage::Dense => Layout::Dense(vec![shape.1 as usize]),
            Storage::Sparse => Layout::Sparse(vec![shape.1 as usize]),
        };
        let schema = Schema::new([Field::new("features", DataType::F64, layout)])?;
        options.columns.iter().flatten().try_for_each(|name| schema.find(name).map(drop))?;
        Ok(Self { members, inputs, schema, shape, storage })
    }

    /// The rows and columns that are read.
    pub fn shape(&self) -> (u64, u64) {
        self.shape
    }

    /// Whether batches are dense or sparse, which also suits a whole array.
    pub fn storage(&self) -> Storage {
        self.storage
    }

    /// The format of the first matrix.
    pub fn format(&self) -> MatrixFormat {
        self.members[0].stored.format
    }

    /// The `.mtd` of the first matrix.
    pub fn metadata(&self) -> Option<&Metadata> {
        self.members[0].stored.metadata.as_ref()
    }

    /// How the first matrix is cut into blocks, if it is.
    pub fn grid(&self) -> Option<BlockGrid> {
        self.members[0].stored.grid()
    }

    /// Exactly `count` shares of the stored bytes, for [`blocks`](Self::blocks) and
    /// [`cells`](Self::cells). They differ from [`Source::splits`], which are rows.
    pub fn stored_splits(&self, count: usize, context: &Context) -> Result<Vec<Split>> {
        let stored = &self.only_member()?.stored;
        let parts = stored.parts.iter().map(|part| part.input.clone()).collect();
        Split::plan(&parts, count, |part, cuts| stored.find_borders(part, cuts, context))
    }

    /// The blocks of a [stored split](Self::stored_splits), or of [`Split::ALL`], in the order
    /// stored. With a range of rows or columns, those that touch it, whole.
    ///
    /// Each block is checked by itself. Only reading by rows, or [`verify`](crate::verify), finds a
    /// block that is repeated or lost.
    pub fn blocks(
        &self,
        split: &Split,
        context: &Context,
    ) -> Result<impl Iterator<Item = Result<(BlockIndex, Block)>> + Send + use<>> {
        let Member { stored, region, .. } = &**self.only_member()?;
        let no_blocks = || usage(format!("{} has no blocks", stored.format)).in_file(&stored.name);
        let (grid, region, worker) =
            (stored.grid().ok_or_else(no_blocks)?, region.clone(), context.clone());
        let is_whole = region.is_whole(stored.shape);
        let chunks = stored.record_chunks(split.spans(stored.parts.len())?, context);
        Ok(flatten(chunks.spawn(move |(_, chunk)| {
            let mut blocks = Vec::new();
            for_each_block(&chunk, &grid, &worker, |index, block, _| {
                if is_whole || region.touches(&grid, index) {
                    blocks.push((index, Block::decode(block, &mut Tally::default())?));
                }
                Ok(())
            })?;
            Ok(blocks)
        })))
    }

    /// The non-zeros of a [stored split](Self::stored_splits), or of [`Split::ALL`], in any format
    /// and in the order stored. Repeated cells are not merged, and their number is not checked.
    pub fn cells(
        &self,
        split: &Split,
        context: &Context,
    ) -> Result<impl Iterator<Item = Result<Cell>> + Send + use<>> {
        let (member, worker) = (self.only_member()?.clone(), context.clone());
        let spans = split.spans(member.stored.parts.len())?;
        Ok(flatten(Stored::cell_chunks(member.stored.clone(), spans, context).spawn(
            move |chunk| {
                let mut cells = Vec::new();
                member.stored.read_cells(&chunk, &mut cells, &worker)?;
                member.region.crop(&mut cells);
                Ok(cells)
            },
        )))
    }

    fn only_member(&self) -> Result<&Arc<Member>> {
        match &self.members[..] {
            [only] => Ok(only),
            members => Err(usage(format!("expected one matrix, found {}", members.len()))),
        }
    }

    /// Bands that cover these rows in order. A fault in the whole comes after the last.
    pub(crate) fn bands(
        &self,
        rows: Range<u64>,
        context: &Context,
    ) -> Items<'static, Band<'static>> {
        let is_all = rows == (0..self.shape.0);
        let has_rows =
            |member: &&Arc<Member>| !overlap(&rows, &member.region.result_rows()).is_empty();
        let members = self.members.iter().filter(|member| is_all || has_rows(member));
        let context = context.clone();
        chain_lazily(members.cloned().collect(), move |member| member.bands(&rows, &context))
    }
}

/// Lays the matrices below one another, and gives each its share of the wanted rows and columns.
fn stack(matrices: Vec<Stored>, options: &MatrixReadOptions) -> Result<Vec<Arc<Member>>> {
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
    let member = |stored: Stored| {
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
        Ok(Arc::new(Member {
            stored: Arc::new(stored),
            region,
            order: is_alone.then(Mutex::default),
        }))
    };
    matrices.into_iter().map(member).collect()
}

fn flatten<T>(groups: impl Iterator<Item = Result<Vec<T>>>) -> impl Iterator<Item = Result<T>> {
    groups.flat_map(|group| {
        let (items, error) =
            group.map_or_else(|error| (Vec::new(), Some(error)), |all| (all, None));
        items.into_iter().map(Ok).chain(error.map(Err))
    })
}

impl Member {
    pub(super) fn order(&self, context: &Context) -> Result<Order> {
        let mut kept =
            self.order.as_ref().map(|kept| kept.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(Some(order)) = kept.as_deref() {
            return Ok(order.clone());
        }
        let order = match self.stored.grid() {
            Some(grid) => {
                Order::Blocks(Index::build(&self.stored, grid, &self.region, context)?.into())
            }
            None => Order::Cells(Sorted::build(&self.stored, &self.region, context)?.into()),
        };
        kept.iter_mut().for_each(|kept| **kept = Some(order.clone()));
        Ok(order)
    }

    pub(super) fn bands(
        &self,
        rows: &Range<u64>,
        context: &Context,
    ) -> Result<Items<'static, Band<'static>>> {
        let (stored, region) = (self.stored.clone(), self.region.with_result_rows(rows));
        // Cells were counted while they were sorted.
        let is_counted = region.is_whole(stored.shape) && stored.block_size.is_some();
        let mut bands = Some(match self.order(context)? {
            Order::Blocks(index) => index.bands(region, context),
            Order::Cells(sorted) => sorted.bands(stored.clone(), region, context),
        });
        let (mut found, context) = (Tally::default(), context.clone());
        Ok(Box::new(std::iter::from_fn(move || match bands.as_mut()?.next() {
            Some(Ok((band, tally))) => {
                found += tally;
                Some(Ok(band))
            }
            Some(Err(error)) => bands.take().and(Some(Err(error))),
            None => {
                bands = None;
                note_repeats(&stored, found.repeats, &context);
                is_counted.then(|| stored.check_tally(found, &context))?.err().map(Err)
            }
        })))
    }
}

fn note_repeats(stored: &Stored, repeats: u64, context: &Context) {
    if repeats > 0 && stored.options.duplicates == Duplicates::Last {
        let name = &stored.name;
        context
            .note(format!("{name}: cells replaced by a later value: {repeats} (see --duplicates)"));
    }
}

impl fmt::Debug for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Member").field(&self.stored.name).field(&self.region).finish()
    }
}

/// The offsets of its splits are rows.
impl Source for MatrixSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        const MOST_ROWS: u64 = BAND_BYTES as u64 / 8;
        let rows = |span: Span| {
            overlap(&(span.start.offset..span.end.unwrap_or(u64::MAX)), &(0..self.shape.0))
        };
        let spans: Vec<_> =
            split.spans(1)?.into_iter().map(|span| self.bands(rows(span), context)).collect();
        let (schema, storage) = (self.schema.clone(), self.storage);
        let pieces = spans.into_iter().flatten().flat_map(move |band| {
            crate::items_or_error(band.map(|band| -> Items<Band> {
                match storage {
                    Storage::Dense => Box::new(band.dense_pieces().map(Ok)),
                    Storage::Sparse => Box::new(band.pieces(MOST_ROWS).map(Ok)),
                }
            }))
        });
        let members: Arc<[Arc<Member>]> = self.members.clone().into();
        Ok(Scan::new(pieces.map(move |band| {
            let (band, schema, members) = (band?, schema.clone(), members.clone());
            Ok(Task::new(band.size().max(BAND_BYTES), move || {
                batch_of(&band, storage, schema, members)
            }))
        })))
    }

    fn inputs(&self) -> Option<&InputSet> {
        Some(&self.inputs)
    }

    fn splits(&self, count: usize, _: &Context) -> Result<Vec<Split>> {
        if count == 0 {
            return Err(usage("the number of splits must be at least 1"));
        }
        // Whole block rows where there are enough, so that no block is decoded twice.
        let rows = self.shape.0;
        let side = self.grid().map(|grid| u64::from(grid.block_size().0));
        let unit = side.filter(|side| rows / side >= count as u64).unwrap_or(1);
        let row = |split: usize| {
            let units = u128::from(rows.div_ceil(unit)) * split as u128 / count as u128;
            rows.min(units as u64 * unit)
        };
        let span = |split| {
            let start = Border { offset: row(split), record: row(split) };
            Span { input: 0, start, end: Some(row(split + 1)) }
        };
        Ok((0..count).map(|split| vec![span(split)].into()).collect())
    }

    fn known_rows(&self) -> Option<u64> {
        Some(self.shape.0)
    }

    fn count_rows(&self, context: &Context) -> Result<u64> {
        self.bands(0..self.shape.0, context).try_for_each(|band| band.map(drop))?;
        Ok(self.shape.0)
    }
}

fn batch_of(
    band: &Band,
    storage: Storage,
    schema: Schema,
    members: Arc<[Arc<Member>]>,
) -> Result<Batch> {
    let column = match storage {
        Storage::Dense => band.to_dense_column()?,
        Storage::Sparse => band.to_sparse_column()?,
    };
    let first_row = band.rows.start;
    Ok(Batch::new(schema, vec![column], band.height() as usize)?.with_origin(move |row, error| {
        let row = first_row + row as u64;
        let after = members.partition_point(|member| member.region.first_row <= row);
        let Member { stored, region, .. } = &*members[after - 1];
        error.in_file(&stored.name).at_record(row - region.first_row + region.rows.start)
    }))
}
