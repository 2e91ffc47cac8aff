//! Writing `.npy` files.

use std::io::Write;

use feedline_columns::{
    Batch, Column, DataType, FeatureMap, FeatureOptions, Field, Layout, Scan, Schema, Sink,
};
use feedline_io::{CHUNK_BYTES, Context, Error, ErrorKind, Limit, Output, Result, ShardWriter};

use super::shards::{FileFormat, Shards, check_schema};
use super::spill::{Spill, put_counted, take_counted};
use super::time::{counts_of, is_numpy_time};
use super::{FEATURES, header, item};

feedline_io::options! {
    /// How to write `.npy` files.
    pub struct NpyWriteOptions {
        /// Which columns are written, and in what type. A label that is named comes first.
        features: FeatureOptions,
    }
}

/// Writes the columns, laid side by side by a [`FeatureMap`], as one array in row-major order.
/// A lone column may also hold [times](is_numpy_time).
///
/// Sparse rows wait until all are known to be within [`Limit::Cells`], and are then made dense a
/// few at a time.
#[derive(Debug)]
pub struct NpySink {
    mapping: Mapping,
    writer: Writer,
}

/// From a batch to the rows of the array.
#[derive(Debug)]
struct Mapping {
    schema: Schema,
    map: FeatureMap,
    /// The label and the features as two columns, and how they are joined.
    with_label: Option<(Schema, FeatureMap)>,
}

#[derive(Debug)]
struct Writer {
    format: NpyFormat,
    shards: Shards<NpyFile>,
    /// The offsets, indices and values of each sparse batch, and their rows in all.
    sparse: Spill,
    sparse_rows: u64,
}

impl NpySink {
    /// Starts writing batches of `schema`. Text and ragged columns are refused.
    pub fn new(
        writer: ShardWriter,
        schema: &Schema,
        options: &NpyWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let mapping = Mapping::new(schema, &options.features, context)?;
        let map = mapping.with_label.as_ref().map_or(&mapping.map, |(_, joined)| joined);
        let shape = match map.layout() {
            _ if matches!(&schema[..], [only] if only.layout == Layout::SCALAR) => Vec::new(),
            Layout::Dense(shape) | Layout::Sparse(shape) => shape.clone(),
            Layout::Ragged(_) => return Err(ragged_among(schema)),
        };
        if let Layout::Sparse(_) = map.layout() {
            context.check_limit(Limit::Columns, shape.iter().product::<usize>() as u64)?;
        }
        let mut format = NpyFormat {
            data_type: lone_times(schema).map_or(map.data_type(), |only| only.data_type),
            shape,
            header_size: 0,
            context: context.clone(),
        };
        format.header_size = format.header(0)?.len();
        let (shards, sparse) = (Shards::new(writer), Spill::new(1, context));
        Ok(Self { mapping, writer: Writer { format, shards, sparse, sparse_rows: 0 } })
    }

    /// Completes the output and makes it appear.
    pub fn finish(self) -> Result<()> {
        let context = self.writer.format.context.clone();
        self.writer.finish()?;
        self.mapping.map.report(&context);
        Ok(())
    }
}

/// The refusal of the first ragged column.
pub(super) fn ragged_among(schema: &Schema) -> Error {
    let error =
        Error::new(ErrorKind::Schema, "an array needs rows of one length, but these differ")
            .with_hint("leave it out with `columns=`, or write JSON Lines or Parquet");
    let ragged = schema.iter().filter(|field| matches!(field.layout, Layout::Ragged(_)));
    ragged.fold(error, |error, field| error.in_column(&field.name))
}

/// The only column, if it holds times.
fn lone_times(schema: &Schema) -> Option<&Field> {
    schema.first().filter(|only| schema.len() == 1 && is_numpy_time(only.data_type))
}

impl Mapping {
    fn new(schema: &Schema, options: &FeatureOptions, context: &Context) -> Result<Self> {
        if let Some(only) = lone_times(schema) {
            let counts = Schema::new([Field::new(&only.name, DataType::I64, only.layout.clone())])?;
            let map = FeatureMap::new(&counts, &FeatureOptions::new())?;
            return Ok(Self { schema: schema.clone(), map, with_label: None });
        }
        let map = FeatureMap::new(schema, options)?;
        let Some(label) = map.label_index().map(|index| &schema[index]) else {
            return Ok(Self { schema: schema.clone(), map, with_label: None });
        };
        if [&label.layout, map.layout()].iter().any(|layout| matches!(layout, Layout::Ragged(_))) {
            return Err(ragged_among(schema));
        }
        let data_type = match map.data_type() {
            float if float.is_float() => float,
            other => other.common(label.data_type).unwrap_or(DataType::F64),
        };
        let pair = Schema::new([
            Field::new("label", data_type, label.layout.clone()),
            Field::new(FEATURES, map.data_type(), map.layout().clone()),
        ])?;
        let joined = FeatureMap::new(&pair, &FeatureOptions::new().data_type(data_type))?;
        if schema.len() > 1 {
            context.note(format!(
                "an .npy holds one array, so {:?} starts each of its rows",
                label.name
            ));
        }
        Ok(Self { schema: schema.clone(), map, with_label: Some((pair, joined)) })
    }

    fn rows(&self, batch: &Batch) -> Result<Column> {
        check_schema(&self.schema, batch)?;
        if lone_times(&self.schema).is_some() {
            return counts_of(&batch.columns()[0]);
        }
        let mut rows = self.map.features(batch)?;
        if let Some((pair, joined)) = &self.with_label {
            let label = self.map.label(batch, joined.data_type())?;
            rows = joined.features(
                &batch.with_columns(pair.clone(), label.into_iter().chain([rows]).collect())?,
            )?;
        }
        rows.canonical()
            .map_err(|mut error| batch.locate(error.take_record().unwrap_or(0) as usize, error))
    }
}

impl Writer {
    fn write(&mut self, rows: &Column) -> Result<()> {
        let Some(indices) = rows.indices() else {
            return self.format.write(rows, &mut self.shards);
        };
        self.sparse_rows += rows.rows() as u64;
        self.check_cells()?;
        self.sparse.push(0, |piece| {
            put_counted(piece, bytemuck::cast_slice(&rows.offsets()[0]));
            put_counted(piece, bytemuck::cast_slice(indices));
            put_counted(piece, item::bytes_of(rows.values()));
        })
    }

    fn check_cells(&self) -> Result<()> {
        let cells = self.sparse_rows.saturating_mul(self.format.width() as u64);
        self.format.context.check_limit(Limit::Cells, cells)
    }

    fn finish(mut self) -> Result<()> {
        self.check_cells()?;
        let format = &self.format;
        let step = (CHUNK_BYTES / format.row_size().max(1)).max(1);
        let integers = |bytes: &[u8]| {
            Vec::from_iter(bytes.as_chunks().0.iter().map(|n| i64::from_ne_bytes(*n)))
        };
        self.sparse.read(0, |mut piece| {
            while let [Some(offsets), Some(indices), Some(values)] =
                [(); 3].map(|()| take_counted(&mut piece))
            {
                let values = item::values_of(format.data_type, values)?;
                let rows =
                    Column::sparse(values, integers(indices), integers(offsets), &format.shape)?;
                for first in (0..rows.rows()).step_by(step) {
                    let few = rows.slice(first..rows.rows().min(first + step));
                    format.write(&few.to_dense(&format.context)?, &mut self.shards)?;
                }
            }
            Ok(())
        })?;
        self.shards.finish(format)
    }
}

impl Sink for NpySink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.writer.write(&self.mapping.rows(batch)?)
    }

    fn write_all(&mut self, scan: Scan, context: &Context) -> Result<u64> {
        let (Self { mapping, writer }, mut count) = (self, 0);
        scan.pipeline(context).run(
            |task| mapping.rows(&task.run()?),
            |rows| {
                count += rows.rows() as u64;
                writer.write(&rows)
            },
        )?;
        Ok(count)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        NpySink::finish(*self)
    }
}

#[derive(Debug)]
struct NpyFormat {
    data_type: DataType,
    shape: Vec<usize>,
    header_size: usize,
    context: Context,
}

#[derive(Debug)]
struct NpyFile {
    output: Output,
    rows: u64,
    /// Where the rows wait, if the header cannot be filled in afterwards.
    spill: Option<Spill>,
}

impl NpyFormat {
    fn header(&self, rows: u64) -> Result<Vec<u8>> {
        header::encode(&item::name_of_type(self.data_type), Some(rows), &self.shape)
    }

    fn width(&self) -> usize {
        self.shape.iter().product()
    }

    fn row_size(&self) -> usize {
        self.width().saturating_mul(item::size_of_type(self.data_type.storage()))
    }

    fn write(&self, dense: &Column, shards: &mut Shards<NpyFile>) -> Result<()> {
        let (bytes, size) = (item::bytes_of(dense.values()), self.row_size());
        shards.deal(self, dense.rows(), size, |file, rows| {
            file.rows += rows.len() as u64;
            let bytes = &bytes[rows.start * size..rows.end * size];
            match &mut file.spill {
                Some(spill) => {
                    bytes.chunks(CHUNK_BYTES).try_for_each(|chunk| spill.extend(0, chunk))
                }
                None => Ok(file.output.write_all(bytes)?),
            }
        })
    }
}

impl FileFormat for NpyFormat {
    type File = NpyFile;

    fn start(&self, mut output: Output) -> Result<NpyFile> {
        let can_patch = output.can_patch() || output.hold_start();
        let spill = (!can_patch).then(|| Spill::new(1, &self.context));
        if spill.is_none() {
            output.write_all(&self.header(0)?)?;
        }
        Ok(NpyFile { output, rows: 0, spill })
    }

    fn overhead(&self) -> usize {
        self.header_size
    }

    fn end(&self, NpyFile { mut output, rows, spill }: NpyFile) -> Result<Output> {
        let header = self.header(rows)?;
        match spill {
            None => output.patch(0, &header)?,
            Some(spill) => {
                output.write_all(&header)?;
                spill.copy(0, &mut output)?;
            }
        }
        Ok(output)
    }
}
