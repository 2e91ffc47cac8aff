//! An opened matrix, and its rows as batches.

use std::ops::Range;
use std::sync::Arc;

use feedline_columns::{
    Batch, Column, Cut, DataType, Extent, Field, Layout, Scan, Schema, Source, Task,
};
use feedline_io::{Border, Limit, Span, Split};

use super::arrays::take_rows;
use super::chain_lazily;
use super::member::{StackedMatrix, stack};
use super::stored::{self, StoredMatrix};
use crate::band::{BAND_BYTES, Band, overlap};
use crate::{
    BlockGrid, Context, InputSet, MatrixFormat, MatrixReadOptions, Metadata, Result, Results,
    Storage, flat_map_ok, usage,
};

/// A scan of more rows than [`Limit::Cells`] still gives so many, for a look at the start.
const GLIMPSE_ROWS: u64 = 1 << 24;

/// A matrix in any [`MatrixFormat`], to be read whole, by rows, or as it is stored.
///
/// As a [`Source`] it has one column of doubles, `features`. Files that share a `.mtd`, or have
/// none, are parts of one matrix; several matrices are stacked, and must be equally wide. A pipe is
/// first copied to a temporary file.
#[derive(Debug)]
pub struct MatrixSource {
    pub(super) members: Arc<[Arc<StackedMatrix>]>,
    inputs: InputSet,
    schema: Schema,
    shape: (u64, u64),
    storage: Storage,
    /// For random access, which is given none.
    context: Context,
    fingerprint: Option<u64>,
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
        let matrices = groups.iter().map(|files| StoredMatrix::open(files, options, context));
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
        Ok(Self {
            // The shape may come from a `.mtd`, which is no input.
            fingerprint: inputs.fingerprint(&(options, shape)),
            members: members.into(),
            inputs,
            schema,
            shape,
            storage,
            context: context.clone(),
        })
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

    /// Bands that cover these rows in order. A fault in the whole comes after the last.
    pub(crate) fn bands(
        &self,
        rows: Range<u64>,
        context: &Context,
    ) -> Results<'static, Band<'static>> {
        let is_all = rows == (0..self.shape.0);
        let has_rows =
            |member: &&Arc<StackedMatrix>| !overlap(&rows, &member.region.result_rows()).is_empty();
        let members = self.members.iter().filter(|member| is_all || has_rows(member));
        let context = context.clone();
        chain_lazily(members.cloned().collect(), move |member| member.bands(&rows, &context))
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
        let spans = Vec::from_iter(split.spans(1)?.into_iter().map(rows));
        let total = spans.iter().fold(0u64, |sum, rows| sum.saturating_add(rows.end - rows.start));
        let spans = Vec::from_iter(spans.into_iter().map(|rows| self.bands(rows, context)));
        let (schema, storage) = (self.schema.clone(), self.storage);
        let most_rows = match storage {
            Storage::Dense => Band::most_dense_rows(self.shape.1),
            Storage::Sparse => MOST_ROWS,
        };
        let pieces = flat_map_ok(spans.into_iter().flatten(), move |band| band.pieces(most_rows));
        let (members, context, mut given) = (self.members.clone(), context.clone(), 0);
        Ok(Scan::new(pieces.map(move |band| {
            let (band, schema, members) = (band?, schema.clone(), members.clone());
            if given >= GLIMPSE_ROWS.min(context.limit(Limit::Cells)) {
                // No bytes back empty rows, so a few could stand for years of work.
                let checked = context.check_limit(Limit::Cells, total);
                checked.map_err(|error| error.in_file(&members[0].stored.name))?;
            }
            given += band.rows.end - band.rows.start;
            Ok(Task::new(band.size().max(BAND_BYTES), move || {
                let column = match storage {
                    Storage::Dense => band.to_dense_column()?,
                    Storage::Sparse => band.to_sparse_column()?,
                };
                let first_row = band.rows.start;
                batch_of(column, schema, members, move |row| first_row + row as u64)
            }))
        })))
    }

    fn inputs(&self) -> Option<&InputSet> {
        Some(&self.inputs)
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        Ok(self.fingerprint)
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
            Span::new(0, start, Some(row(split + 1)))
        };
        Ok((0..count).map(|split| vec![span(split)].into()).collect())
    }

    fn extents(&self, _: &Context) -> Result<Vec<Extent>> {
        let (count, columns) = self.shape;
        let size = match self.storage {
            Storage::Dense => count.saturating_mul(columns).saturating_mul(8),
            Storage::Sparse => self.inputs.size().unwrap_or(0),
        };
        // Whole block rows, so that no block is decoded twice.
        let cut = self.grid().map_or(Cut::Never, |grid| Cut::Rows {
            count,
            stride: 1,
            multiple: grid.block_size().0.into(),
        });
        Ok(vec![Extent::of_rows(0, 0, count, size).with_cut(cut)])
    }

    fn known_rows(&self) -> Option<u64> {
        Some(self.shape.0)
    }

    /// There is random access to a dense matrix whose blocks are all dense and uncompressed.
    fn take_rows(&self, rows: &[u64]) -> Option<Result<Batch>> {
        let ([member], Storage::Dense) = (&self.members[..], self.storage) else { return None };
        member.stored.header.filter(|header| header.codec.is_none())?;
        let index = match member.index(&self.context) {
            Ok(index) => index.filter(|index| index.is_all_dense)?,
            Err(error) => return Some(Err(error)),
        };
        let rows = rows.to_vec();
        Some(take_rows(&index, &member.region, &rows, &self.context).and_then(|array| {
            batch_of(array.into(), self.schema.clone(), self.members.clone(), move |row| rows[row])
        }))
    }

    fn read_all(&self, context: &Context) -> Result<Batch> {
        let column = match self.storage {
            Storage::Dense => self.read_dense(context)?.into(),
            Storage::Sparse => {
                let (offsets, indices, values) =
                    self.read_sparse::<i64>(context)?.into_raw_storage();
                Column::sparse(values, indices, offsets, &[self.shape.1 as usize])?
            }
        };
        batch_of(column, self.schema.clone(), self.members.clone(), |row| row as u64)
    }

    fn count_rows(&self, context: &Context) -> Result<u64> {
        self.bands(0..self.shape.0, context).try_for_each(|band| band.map(drop))?;
        Ok(self.shape.0)
    }
}

/// `row_of` gives the source's row for each of the batch's.
fn batch_of(
    column: Column,
    schema: Schema,
    members: Arc<[Arc<StackedMatrix>]>,
    row_of: impl Fn(usize) -> u64 + Send + Sync + 'static,
) -> Result<Batch> {
    let rows = column.rows();
    Ok(Batch::new(schema, vec![column], rows)?.with_origin(move |row, error| {
        let row = row_of(row);
        let after = members.partition_point(|member| member.region.first_row <= row);
        let StackedMatrix { stored, region, .. } = &*members[after - 1];
        error.in_file(&stored.name).at_record(row - region.first_row + region.rows.start)
    }))
}
