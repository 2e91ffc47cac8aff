//! Spark's rows as batches for Examples.

use std::iter::zip;

use feedline_columns::arrow_60::arrow_array::{Array, RecordBatch};
use feedline_columns::arrow_60::arrow_schema::{FieldRef, Schema as ArrowSchema};
use feedline_columns::arrow_60::{
    FromArrow, SchemaFinder, SparkColumn, after_rows, holds_decimals,
};
use feedline_columns::{DataType, Field, Flattening, Layout, SparkFeatures, Validity};

use crate::{Batch, Column, Context, Error, ErrorKind, Limit, Result, Schema, Sink, keys};

/// Sparse vectors grow as they are filled in, so only about so many values are held at a time.
const MOST_DENSE_VALUES: u64 = 1 << 20;

/// How Spark's vectors and matrices are stored in an Example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum SparkVectors {
    /// One list of all the values, row by row.
    #[default]
    Dense,
    /// The three lists of a sparse column.
    Sparse,
}

feedline_io::named!(SparkVectors, "form of vectors", Dense => "dense", Sparse => "sparse");

/// Turns Spark's rows into batches of one schema, whatever their lists and vectors are like.
///
/// Decimals become floats, as in spark-tfrecord.
#[derive(Debug)]
pub struct SparkRows {
    /// For each of Spark's columns, a converter unless it holds vectors or matrices.
    converters: Vec<Option<(FromArrow, Flattening)>>,
    schema: Schema,
    vectors: SparkVectors,
    lossy: bool,
    rows: u64,
    context: Context,
}

impl SparkRows {
    /// A converter for rows of this schema. `lossy` lets a decimal's whole part change.
    pub fn new(
        columns: &ArrowSchema,
        vectors: SparkVectors,
        lossy: bool,
        context: &Context,
    ) -> Result<Self> {
        let (mut converters, mut fields) = (Vec::new(), Vec::new());
        for column in columns.fields() {
            if SparkColumn::accepts(column.data_type()) {
                fields.extend(vector_fields(column.name(), vectors));
                converters.push(None);
                continue;
            }
            // Having seen no row, it leaves each list open to any length.
            let (mut finder, alone) =
                (SchemaFinder::new(context), ArrowSchema::new([column.clone()]));
            finder.add_schema(&alone);
            let schema = finder.schema()?;
            let flattening = Flattening::new(&schema, |_| false, context)?;
            let floats = holds_decimals(column.data_type()).then_some(DataType::F32);
            fields.extend(flattening.schema().iter().map(|field| {
                Field::new(&field.name, floats.unwrap_or(field.data_type), field.layout.clone())
            }));
            converters.push(Some((FromArrow::new(&alone, &schema, context)?, flattening)));
        }
        let (schema, context) = (Schema::new(fields)?, context.clone());
        Ok(Self { converters, schema, vectors, lossy, rows: 0, context })
    }

    /// The schema that the sink must have.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Writes some rows. The record of an error counts all rows so far.
    pub fn write(&mut self, sink: &mut dyn Sink, rows: &RecordBatch) -> Result<()> {
        let step = self.rows_at_a_time(rows);
        for start in (0..rows.num_rows()).step_by(step) {
            let some = rows.slice(start, step.min(rows.num_rows() - start));
            let written = self.convert(&some).and_then(|batch| sink.write(&batch));
            written.map_err(|error| after_rows(self.rows, error))?;
            self.rows += some.num_rows() as u64;
        }
        Ok(())
    }

    fn rows_at_a_time(&self, rows: &RecordBatch) -> usize {
        let dense = rows.columns().iter().filter(|_| self.vectors == SparkVectors::Dense);
        let vectors = dense.filter_map(|column| SparkColumn::new(column).ok());
        let widths = vectors.filter_map(|vectors| vectors.iter().flatten().map(size).max());
        (MOST_DENSE_VALUES / widths.fold(1, u64::saturating_add)).max(1) as usize
    }

    fn convert(&self, rows: &RecordBatch) -> Result<Batch> {
        let mut columns = Vec::with_capacity(self.schema.len());
        for (index, field) in rows.schema_ref().fields().iter().enumerate() {
            let converted = self.columns_of(rows, index, field);
            columns.extend(converted.map_err(|error| error.in_column(field.name()))?);
        }
        Batch::new(self.schema.clone(), columns, rows.num_rows())
    }

    fn columns_of(
        &self,
        rows: &RecordBatch,
        index: usize,
        field: &FieldRef,
    ) -> Result<Vec<Column>> {
        let Some(Some((converter, flattening))) = self.converters.get(index) else {
            return self.lists(rows.column(index));
        };
        let alone = rows.project(&[index]);
        let alone = alone.map_err(|error| Error::new(ErrorKind::Schema, error.to_string()))?;
        let columns = flattening.apply(&converter.convert(&alone)?)?.into_columns();
        if !holds_decimals(field.data_type()) {
            return Ok(columns);
        }
        let (floats, changed) =
            (columns[0].cast_counting(DataType::F32, self.lossy)).map_err(|error| {
                error.with_hint("cast it to a long, or accept that with `lossy=true`")
            })?;
        if changed > 0 {
            self.context
                .note(format!("column {:?}: decimals changed to fit float32", field.name()));
        }
        Ok(vec![floats])
    }

    /// The columns of [`vector_fields`].
    fn lists(&self, array: &dyn Array) -> Result<Vec<Column>> {
        let (mut values, mut indices, mut sizes) = (Vec::new(), Vec::new(), Vec::new());
        let (mut ends, mut size_ends) = (vec![0], vec![0]);
        for (row, vector) in zip(0.., SparkColumn::new(array)?.iter()) {
            match (vector, self.vectors) {
                (None, _) => Ok(()),
                (Some(vector), SparkVectors::Dense) => {
                    let fits = self.context.check_limit(Limit::Columns, size(vector));
                    fits.and_then(|()| vector.push_dense(&mut values, |value| value))
                }
                (Some(vector), SparkVectors::Sparse) => {
                    sizes.extend(vector.shape());
                    values.extend_from_slice(vector.values());
                    vector.push_indices(&mut indices)
                }
            }
            .map_err(|error| error.at_record(row))?;
            ends.push(values.len() as i64);
            size_ends.push(sizes.len() as i64);
        }
        let values = Column::ragged(values, ends.clone())?;
        let lists = match self.vectors {
            SparkVectors::Dense => vec![values],
            SparkVectors::Sparse => {
                vec![Column::ragged(indices, ends)?, values, Column::ragged(sizes, size_ends)?]
            }
        };
        let nulls = Validity::from_iter((0..array.len()).map(|row| array.is_valid(row)));
        Ok(lists.into_iter().map(|lists| lists.with_validity(nulls.clone())).collect())
    }
}

fn vector_fields(name: &str, vectors: SparkVectors) -> Vec<Field> {
    let list = |(name, data_type)| Field::new(name, data_type, Layout::Ragged(1));
    let sparse_types = [DataType::I64, DataType::F64, DataType::I64];
    match vectors {
        SparkVectors::Dense => vec![list((name.into(), DataType::F64))],
        SparkVectors::Sparse => zip(keys::of_sparse(name), sparse_types).map(list).collect(),
    }
}

/// The number of elements. A negative size is refused when the elements are read.
fn size(vector: SparkFeatures<'_>) -> u64 {
    vector.shape().map(|size| size.max(0) as u64).product()
}
