//! A task's part of `format("tfrecord")`.

use std::io;
use std::iter::zip;

use arrow_array::{Array, RecordBatch};
use feedline::columns::arrow_60::{FromArrow, SchemaFinder};
use feedline::columns::{Batch, Column, Field, Schema, Sink, Validity};
use feedline::convert::{FormatName, Target, WriteOptions};
use feedline::io::{Limit, Output, ShardWriter};
use feedline::recordio::SparkFeatures;
use feedline::tfrecord::{ExampleSink, ExampleWriteOptions};
use feedline::{Context, Result};
use pyo3::prelude::*;

use super::bridge::{NewFile, Rows, after_rows};
use super::linalg::{Linalg, for_each_entry, is_linalg, shape};
use crate::arrow::failure;
use crate::errors::Fallible;
use crate::job::Slot;

/// Sparse vectors grow as they are filled in, so only about so many values are held at a time.
const MOST_DENSE_VALUES: u64 = 1 << 20;

#[derive(FromPyObject)]
struct Encoding {
    content: String,
    compression: String,
    sparse_vectors: bool,
    lossy: bool,
}

#[pyclass(frozen, module = "feedline.spark._native")]
pub(super) struct ExamplePart(Slot<Part>);

#[pymethods]
impl ExamplePart {
    #[new]
    fn new(file: NewFile, columns: Rows, encoding: Encoding) -> Fallible<Self> {
        let (output, context) = file.create()?;
        Ok(Self(Slot::new(Part::new(output, &columns.0, &encoding, context)?)))
    }

    /// Fails as a task would on these columns, so that no job is started for nothing.
    #[staticmethod]
    fn check(columns: Rows, encoding: Encoding) -> Fallible<()> {
        let context = Context::new();
        let output = Output::from_writer("tfrecord", io::sink(), &context);
        Ok(Part::new(output, &columns.0, &encoding, context).map(drop)?)
    }

    fn write(&self, py: Python<'_>, rows: Rows) -> Fallible<()> {
        let mut part = self.0.take()?;
        py.detach(|| part.write(&rows.0))?;
        self.0.put(part);
        Ok(())
    }

    /// Completes the file, and gives the notes.
    fn finish(&self, py: Python<'_>) -> Fallible<Vec<String>> {
        let part = self.0.take()?;
        py.detach(|| part.sink.finish())?;
        Ok(part.columns.context.take_notes())
    }
}

struct Part {
    columns: Columns,
    sink: Box<dyn Sink>,
    rows: u64,
}

impl Part {
    fn new(
        output: Output,
        empty: &RecordBatch,
        encoding: &Encoding,
        context: Context,
    ) -> Result<Self> {
        let columns = Columns::new(empty, encoding, &context)?;
        let compression = encoding.compression.parse()?;
        let sink: Box<dyn Sink> = if encoding.content == "raw" {
            let options = WriteOptions::new().format(FormatName::TFRECORD).compression(compression);
            Target::from_output(output, &options, &context)?.into_sink(&columns.schema)?
        } else {
            let writer = ShardWriter::single(output, &context).compressed(compression, None);
            let options = ExampleWriteOptions::new().message(encoding.content.parse()?);
            let options = options.lossy(encoding.lossy);
            Box::new(ExampleSink::new(writer, &columns.schema, &options, &context)?)
        };
        Ok(Self { columns, sink, rows: 0 })
    }

    fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        let step = self.columns.rows_at_a_time(rows)?;
        for start in (0..rows.num_rows()).step_by(step) {
            let some = rows.slice(start, step.min(rows.num_rows() - start));
            let written = self.columns.convert(&some).and_then(|batch| self.sink.write(&batch));
            written.map_err(|error| after_rows(self.rows, error))?;
            self.rows += some.num_rows() as u64;
        }
        Ok(())
    }
}

/// Turns a task's batches into those of one schema, whatever their rows are like.
struct Columns {
    /// For each of Spark's columns, a converter unless it holds vectors or matrices.
    converters: Vec<Option<FromArrow>>,
    schema: Schema,
    sparse_vectors: bool,
    context: Context,
}

impl Columns {
    fn new(empty: &RecordBatch, encoding: &Encoding, context: &Context) -> Result<Self> {
        let (mut converters, mut fields) = (Vec::new(), Vec::new());
        for (index, field) in empty.schema_ref().fields().iter().enumerate() {
            if is_linalg(field.data_type()) {
                let none = vectors(empty.column(index), encoding.sparse_vectors, context)?;
                fields.extend(none.into_iter().map(|(suffix, column)| {
                    let name = format!("{}{suffix}", field.name());
                    Field::new(name, column.data_type(), column.layout().clone())
                }));
                converters.push(None);
                continue;
            }
            // Having seen no row, it leaves each list open to any length.
            let mut finder = SchemaFinder::new(context);
            let alone = empty.schema_ref().project(&[index]).map_err(failure)?;
            finder.add_schema(&alone);
            let schema = finder.schema()?;
            converters.push(Some(FromArrow::new(&alone, &schema, context)?));
            fields.extend(schema.iter().cloned());
        }
        if encoding.content == "raw" {
            fields.iter_mut().for_each(|field| field.name = "payload".into());
        }
        let (schema, sparse_vectors) = (Schema::new(fields)?, encoding.sparse_vectors);
        Ok(Self { converters, schema, sparse_vectors, context: context.clone() })
    }

    fn rows_at_a_time(&self, rows: &RecordBatch) -> Result<usize> {
        let mut width = 0u64;
        for (column, converter) in zip(rows.columns(), &self.converters) {
            if converter.is_none() && !self.sparse_vectors {
                let cells = Linalg::new(column)?;
                let sizes = (0..column.len()).filter_map(|row| size(cells.get(row)?).ok());
                width = width.saturating_add(sizes.max().unwrap_or(0));
            }
        }
        Ok((MOST_DENSE_VALUES / width.max(1)).max(1) as usize)
    }

    fn convert(&self, rows: &RecordBatch) -> Result<Batch> {
        let mut columns = Vec::with_capacity(self.schema.len());
        for (index, converter) in self.converters.iter().enumerate() {
            if let Some(converter) = converter {
                let alone = rows.project(&[index]).map_err(failure)?;
                columns.extend(converter.convert(&alone)?.into_columns());
                continue;
            }
            let lists = vectors(rows.column(index), self.sparse_vectors, &self.context)
                .map_err(|error| error.in_column(rows.schema_ref().field(index).name()))?;
            columns.extend(lists.into_iter().map(|(_, column)| column));
        }
        Batch::new(self.schema.clone(), columns, rows.num_rows())
    }
}

fn size(cell: SparkFeatures<'_>) -> Result<u64> {
    Ok(shape(cell)?.iter().product())
}

/// Vectors or matrices as lists, each with the suffix of its key: all their values row by row, or
/// the three lists that a sparse column is stored as.
fn vectors(
    column: &dyn Array,
    as_sparse: bool,
    context: &Context,
) -> Result<Vec<(&'static str, Column)>> {
    let (cells, rows) = (Linalg::new(column)?, column.len());
    let (mut values, mut indices, mut sizes) = (Vec::new(), Vec::new(), Vec::new());
    let (mut ends, mut size_ends) = (vec![0], vec![0]);
    for row in 0..rows {
        let mut append = |cell| {
            if as_sparse {
                sizes.extend(shape(cell)?.into_iter().map(|size| size as i64));
                return for_each_entry(cell, |index, value| {
                    indices.push(index as i64);
                    values.push(value);
                });
            }
            let (start, size) = (values.len(), size(cell)?);
            context.check_limit(Limit::Columns, size)?;
            values.resize(start + size as usize, 0.0);
            for_each_entry(cell, |index, value| values[start + index as usize] = value)
        };
        cells.get(row).map_or(Ok(()), &mut append).map_err(|error| error.at_record(row as u64))?;
        ends.push(values.len() as i64);
        size_ends.push(sizes.len() as i64);
    }
    let lists = match as_sparse {
        false => vec![("", Column::ragged(values, ends)?)],
        true => vec![
            ("/indices", Column::ragged(indices, ends.clone())?),
            ("/values", Column::ragged(values, ends)?),
            ("/shape", Column::ragged(sizes, size_ends)?),
        ],
    };
    let nulls = Validity::from_nulls(rows, (0..rows).filter(|&row| column.is_null(row)));
    Ok(Vec::from_iter(
        lists.into_iter().map(|(key, list)| (key, list.with_validity(nulls.clone()))),
    ))
}
