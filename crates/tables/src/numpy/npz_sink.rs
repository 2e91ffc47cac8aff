//! Writing `.npz` files.

use feedline_columns::{
    Batch, FeatureMap, FeatureOptions, Field, Flattening, Layout, Scan, Schema, Sink,
};
use feedline_io::zip::ZipWriter;
use feedline_io::{Context, Error, ErrorKind, Output, Result, ShardWriter};

use super::npy_sink::ragged_among;
use super::npz_column::{MATRIX_ARRAYS, PendingColumn, STREAMS};
use super::shards::{FileFormat, Shards, check_schema};
use super::spill::Spill;
use super::{FEATURES, is_numpy_time};

feedline_io::options! {
    /// How to write `.npz` files.
    pub struct NpzWriteOptions {
        /// Lays the columns side by side as `features`, beside any `label`, instead of giving each an
        /// array of its own.
        features: Option<FeatureOptions>,
        /// Compresses each array, as `numpy.savez_compressed` does.
        deflate: bool,
        /// Writes missing text and bytes as empty strings, which is otherwise an error.
        lossy: bool,
    }
}

/// Writes an array for each column. One may be sparse, and is then what `scipy.sparse.load_npz`
/// gives.
///
/// A null becomes NaT, or else NaN, for which integers become `float64`. Whole columns are
/// needed first, so all but a small output waits in a temporary file.
#[derive(Debug)]
pub struct NpzSink {
    mapping: Mapping,
    writer: Writer,
}

/// From a batch to the columns that are written.
#[derive(Debug)]
struct Mapping {
    given: Schema,
    flattening: Flattening,
    written: Schema,
    map: Option<FeatureMap>,
}

#[derive(Debug)]
struct Writer {
    format: NpzFormat,
    shards: Shards<NpzFile>,
    /// How many nulls each column had.
    nulls: Vec<u64>,
    lossy: bool,
}

impl NpzSink {
    /// Starts writing batches of `schema`. A ragged column and a second sparse one are refused.
    pub fn new(
        writer: ShardWriter,
        schema: &Schema,
        options: &NpzWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let mapping = Mapping::new(schema, options.features.as_ref(), context)?;
        let written = mapping.written.clone();
        if written.iter().any(|field| matches!(field.layout, Layout::Ragged(_))) {
            return Err(ragged_among(mapping.flattening.schema()));
        }
        check_matrix(&written, context)?;
        let nulls = vec![0; written.len()];
        let format =
            NpzFormat { schema: written, deflate: options.deflate, context: context.clone() };
        Ok(Self {
            mapping,
            writer: Writer { format, shards: Shards::new(writer), nulls, lossy: options.lossy },
        })
    }

    /// Completes the output and makes it appear.
    pub fn finish(self) -> Result<()> {
        let Writer { format, shards, nulls, .. } = self.writer;
        shards.finish(&format)?;
        self.mapping.map.iter().for_each(|map| map.report(&format.context));
        for (field, count) in format.schema.iter().zip(nulls).filter(|(_, count)| *count > 0) {
            let form = match field.data_type {
                float if float.is_float() => "NaN",
                number if number.is_numeric() => "NaN, in float64",
                _ => "empty strings",
            };
            format.context.note(format!(
                "column {:?}: missing values written as {form}: {count}",
                field.name
            ));
        }
        Ok(())
    }
}

/// Checks that any sparse column can be the archive's one matrix.
fn check_matrix(schema: &Schema, context: &Context) -> Result<()> {
    let is_sparse = |field: &&Field| matches!(field.layout, Layout::Sparse(_));
    let Some(matrix) = schema.iter().find(is_sparse) else { return Ok(()) };
    for field in schema.iter() {
        let fault = match (is_sparse(&field), field == matrix) {
            (_, true) if field.data_type.is_numeric() && field.layout.width().is_some() => continue,
            (_, true) => format!("SciPy has no matrix of {}", field.describe()),
            (true, _) => {
                format!("an .npz holds one sparse matrix, and {:?} is another", matrix.name)
            }
            _ if field.name == FEATURES || MATRIX_ARRAYS.contains(&&*field.name) => {
                format!("the sparse matrix {:?} needs this name", matrix.name)
            }
            _ => continue,
        };
        return Err(Error::new(ErrorKind::Schema, fault)
            .in_column(&field.name)
            .with_hint("leave it out with `columns=`, or join the features by naming a `label=`"));
    }
    if matrix.name != FEATURES {
        context.note(format!(
            "column {:?}: a SciPy matrix has no name, and is read as {FEATURES:?}",
            matrix.name
        ));
    }
    if matches!(&matrix.layout, Layout::Sparse(shape) if shape.len() != 1) {
        context
            .note(format!("column {:?}: each sparse array is flattened to one row", matrix.name));
    }
    Ok(())
}

impl Mapping {
    fn new(schema: &Schema, features: Option<&FeatureOptions>, context: &Context) -> Result<Self> {
        let keeps = |data_type| features.is_none() && is_numpy_time(data_type);
        let (given, flattening) = (schema.clone(), Flattening::new(schema, keeps, context)?);
        let schema = &flattening.schema().clone();
        let Some(map) = features.map(|options| FeatureMap::new(schema, options)).transpose()?
        else {
            return Ok(Self { given, flattening, written: schema.clone(), map: None });
        };
        let label = map.label_index().map(|index| &schema[index]);
        let label = label.map(|label| Field::new("label", label.data_type, label.layout.clone()));
        let features = Field::new(FEATURES, map.data_type(), map.layout().clone());
        let written = Schema::new([features].into_iter().chain(label))?;
        Ok(Self { given, flattening, written, map: Some(map) })
    }

    fn columns(&self, batch: Batch) -> Result<Batch> {
        check_schema(&self.given, &batch)?;
        let batch = self.flattening.apply(&batch)?;
        let Some(map) = &self.map else { return Ok(batch) };
        let mut columns = vec![map.features(&batch)?];
        if let Some(label) = self.written.get(1) {
            columns.extend(map.label(&batch, label.data_type)?);
        }
        batch.with_columns(self.written.clone(), columns)
    }
}

impl Writer {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let row_size = batch.size().div_ceil(batch.rows().max(1));
        self.shards.deal(&self.format, batch.rows(), row_size, |file, rows| {
            let run = batch.slice(rows);
            file.rows += run.rows() as u64;
            for (index, (pending, column)) in file.columns.iter_mut().zip(run.columns()).enumerate()
            {
                let is_time = is_numpy_time(column.data_type());
                if let Some(row) = column.first_null()
                    && !(self.lossy || is_time || column.data_type().is_numeric())
                {
                    let error = Error::new(ErrorKind::Value, "NumPy has no missing string")
                        .with_hint("accept empty ones with `lossy=true`, or write Parquet");
                    return Err(run.locate_in_column(index, error.at_record(row as u64)));
                }
                let changed = column.validity().filter(|_| !is_time);
                self.nulls[index] += changed.map_or(0, |valid| valid.null_count() as u64);
                pending
                    .push(column, &mut file.spill)
                    .map_err(|error| run.locate_in_column(index, error))?;
            }
            Ok(())
        })
    }
}

impl Sink for NpzSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.writer.write(&self.mapping.columns(batch.clone())?)
    }

    fn write_all(&mut self, scan: Scan, context: &Context) -> Result<u64> {
        let (Self { mapping, writer }, mut count) = (self, 0);
        scan.pipeline(context).run(
            |task| mapping.columns(task.run()?),
            |batch| {
                count += batch.rows() as u64;
                writer.write(&batch)
            },
        )?;
        Ok(count)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        NpzSink::finish(*self)
    }
}

#[derive(Debug)]
struct NpzFormat {
    schema: Schema,
    deflate: bool,
    context: Context,
}

#[derive(Debug)]
struct NpzFile {
    output: Output,
    rows: u64,
    columns: Vec<PendingColumn>,
    spill: Spill,
}

impl FileFormat for NpzFormat {
    type File = NpzFile;

    fn start(&self, output: Output) -> Result<NpzFile> {
        let columns =
            self.schema.iter().enumerate().map(|(at, field)| PendingColumn::new(field, at));
        let spill = Spill::new(STREAMS * self.schema.len(), &self.context);
        Ok(NpzFile { output, rows: 0, columns: columns.collect(), spill })
    }

    fn overhead(&self) -> usize {
        /// The three headers of an array with a short name, or the end of the archive.
        const EACH: usize = 320;
        EACH * (self.schema.len() + 1)
    }

    fn end(&self, file: NpzFile) -> Result<Output> {
        let mut zip = ZipWriter::new(file.output, self.deflate, &self.context);
        for (column, field) in file.columns.iter().zip(self.schema.iter()) {
            let written = column.write(file.rows, &file.spill, &mut zip, &self.context);
            written.map_err(|error| error.in_column(&field.name))?;
        }
        zip.finish()
    }
}
