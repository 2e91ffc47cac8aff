//! Aggregates of any source, as a source.

use std::sync::Arc;

use feedline_columns::{
    Batch, Column, DataType, FeatureMap, FeatureOptions, Field, Layout, Scan, Schema, Source, Task,
};
use feedline_io::Split;

use super::{Aggregate, BandScanner, Cumulative};
use crate::band::Band;
use crate::memory::dense_cells;
use crate::write::width_of;
use crate::{Context, InputSet, Result, Results, flat_map_ok, usage};

/// The aggregate of another source, which any sink can write. See [`Cumulative::of_source`].
pub struct CumulativeSource<'a> {
    inner: &'a dyn Source,
    mapping: Arc<ColumnMapping>,
}

struct ColumnMapping {
    cumulative: Cumulative,
    features: FeatureMap,
    schema: Schema,
    /// For each column of the result, the input's column that is kept there.
    kept: Vec<Option<usize>>,
}

impl Cumulative {
    /// The aggregate of a source's columns, laid side by side as in a matrix.
    ///
    /// Each column keeps its name and shape, and becomes dense doubles; a null counts as NaN.
    /// `sumprod` gives one column, named as the first.
    pub fn of_source<'a>(&self, source: &'a dyn Source) -> Result<CumulativeSource<'a>> {
        let input = source.schema();
        let kept: Vec<usize> =
            self.kept.iter().map(|name| input.find(name)).collect::<Result<_>>()?;
        if self.is_sumprod_of_rows() && !kept.is_empty() {
            return Err(usage("sumprod along rows joins two rows, so no column can be kept"));
        }
        let options = self.kept.iter().fold(FeatureOptions::new(), FeatureOptions::without);
        let features = FeatureMap::new(input, &options.data_type(DataType::F64))?;
        let is_joined = self.aggregate == Aggregate::SumProduct && !self.along_rows;
        if is_joined {
            self.aggregate
                .result_width(features.layout().width().unwrap_or(2) as u64, "columns")?;
        }
        let first = (0..input.len()).find(|index| !kept.contains(index));
        let column = |(index, field): (usize, &Field)| {
            let layout = match &field.layout {
                _ if kept.contains(&index) => return Some((field.clone(), Some(index))),
                _ if is_joined && Some(index) != first => return None,
                layout if is_joined && *layout != Layout::SCALAR => Layout::Dense(vec![1]),
                Layout::Sparse(shape) => Layout::Dense(shape.clone()),
                layout => layout.clone(),
            };
            Some((Field::new(&field.name, DataType::F64, layout), None))
        };
        let (fields, kept): (Vec<Field>, _) = input.iter().enumerate().filter_map(column).unzip();
        let mapping = ColumnMapping {
            cumulative: self.clone(),
            features,
            schema: Schema::new(fields)?,
            kept,
        };
        Ok(CumulativeSource { inner: source, mapping: Arc::new(mapping) })
    }
}

impl ColumnMapping {
    /// Deals the columns of a result back to the fields that they came from.
    fn batch_of(&self, input: &Batch, result: &Band) -> Result<Batch> {
        let (values, rows, width) =
            (result.to_values()?, result.height() as usize, result.width as usize);
        let mut start = 0;
        let column = |(field, kept): (&Field, &Option<usize>)| match (kept, &field.layout) {
            (Some(index), _) => Ok(input.columns()[*index].clone()),
            (None, Layout::Dense(shape)) => {
                let own = start..start + shape.iter().product::<usize>();
                start = own.end;
                if own.len() == width {
                    return Column::dense(values.clone(), rows, shape);
                }
                let picked = values.chunks_exact(width).flat_map(|row| &row[own.clone()]);
                Column::dense(picked.copied().collect::<Vec<f64>>(), rows, shape)
            }
            (None, _) => Column::ragged(
                values.clone(),
                Vec::from_iter((0..=rows).map(|row| (row * width) as i64)),
            ),
        };
        let columns = self.schema.iter().zip(&self.kept).map(column).collect::<Result<_>>()?;
        if rows == input.rows() {
            input.with_columns(self.schema.clone(), columns)
        } else {
            Batch::new(self.schema.clone(), columns, rows)
        }
    }
}

/// One pass: the serial part, which carries the running values from batch to batch.
struct CumulativePass {
    mapping: Arc<ColumnMapping>,
    batches: Results<'static, Batch>,
    scanner: Option<BandScanner>,
    width: Option<u64>,
    rows: u64,
    context: Context,
}

impl CumulativePass {
    fn next_task(&mut self) -> Result<Option<Task>> {
        let ColumnMapping { cumulative, features, .. } = &*self.mapping;
        let Some(batch) = self.batches.next().transpose()? else {
            features.report(&self.context);
            if cumulative.is_sumprod_of_rows() {
                cumulative.aggregate.result_width(std::mem::replace(&mut self.rows, 2), "rows")?;
            }
            return Ok(None);
        };
        let column = features.features(&batch)?;
        let width = width_of(&batch, &column, &mut self.width)?;
        let scanner = self
            .scanner
            .take()
            .map_or_else(|| BandScanner::new(cumulative, None, width, &self.context), Ok)?;
        let band = Band::from_column(&column.canonical()?, self.rows, width);
        self.rows = band.rows.end;
        if !band.is_dense() {
            dense_cells(self.rows, width, &self.context)?;
        }
        let (result, mapping) = (self.scanner.insert(scanner).scan(&band)?, self.mapping.clone());
        Ok(Some(Task::new(result.size(), move || mapping.batch_of(&batch, &result))))
    }
}

impl Source for CumulativeSource<'_> {
    fn schema(&self) -> &Schema {
        &self.mapping.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        if split.spans(1)?.is_empty() {
            return Ok(Scan::new(std::iter::empty()));
        }
        let width = self.mapping.features.layout().width();
        if let (Layout::Sparse(_), Some(rows)) =
            (self.mapping.features.layout(), self.inner.known_rows())
        {
            dense_cells(rows, width.unwrap_or(0) as u64, context)?;
        }
        // Sparse batches are cut so that they stay small once they are dense.
        let step = Band::most_dense_rows(width.unwrap_or(1) as u64) as usize;
        let batches = flat_map_ok(self.inner.batches(context)?, move |batch| {
            let starts = (0..batch.rows()).step_by(step);
            starts.map(move |at| batch.slice(at..batch.rows().min(at + step)))
        });
        let mut pass = CumulativePass {
            mapping: self.mapping.clone(),
            batches: Box::new(batches),
            scanner: None,
            width: width.map(|width| width as u64),
            rows: 0,
            context: context.clone(),
        };
        Ok(Scan::new(std::iter::from_fn(move || pass.next_task().transpose())))
    }

    fn inputs(&self) -> Option<&InputSet> {
        self.inner.inputs()
    }

    /// Each row depends on those before it, so the first split has them all.
    fn splits(&self, count: usize, _: &Context) -> Result<Vec<Split>> {
        Ok((0..count).map(|at| if at == 0 { Split::ALL } else { Vec::new().into() }).collect())
    }

    fn known_rows(&self) -> Option<u64> {
        if self.mapping.cumulative.is_sumprod_of_rows() { Some(1) } else { self.inner.known_rows() }
    }
}

impl std::fmt::Debug for CumulativeSource<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("CumulativeSource").field(&self.mapping.cumulative).finish()
    }
}
