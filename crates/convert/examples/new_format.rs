//! Adds a format from outside feedline: points, each of two little-endian floats.
//!
//! `cargo run --example new_format -- table.csv out.xy.gz` converts in either direction, and shows
//! what was written.

use std::io::Read;
use std::sync::Arc;

use feedline_convert::columns::{
    DataType, FeatureMap, FeatureOptions, Field, Layout, RowEncoder, RowSink, Scan, Task,
};
use feedline_convert::io::{Decompressor, EncodedRows, Split};
use feedline_convert::{
    Batch, Column, Context, DataFiles, Error, ErrorKind, Format, FormatName, Formats, Input,
    InputSet, InspectOptions, ReadOptions, Result, Schema, Sink, Source, Target, WriteOptions,
};

struct Points;

impl Format for Points {
    fn name(&self) -> FormatName {
        FormatName::new("points", &["xy"])
    }

    fn source(&self, data: &DataFiles) -> Result<Arc<dyn Source>> {
        let fields = ["x", "y"].map(|name| Field::new(name, DataType::F32, Layout::SCALAR));
        Ok(Arc::new(PointSource { inputs: data.inputs().clone(), schema: Schema::new(fields)? }))
    }

    fn sink(&self, target: &mut Target, schema: &Schema) -> Result<Box<dyn Sink>> {
        if !schema.iter().map(|field| (&*field.name, &field.layout)).eq(COLUMNS) {
            return Err(Error::new(ErrorKind::Schema, "points have just the columns x and y"));
        }
        Ok(Box::new(RowSink::new(Points, target.writer()?, target.context())))
    }
}

const COLUMNS: [(&str, &Layout); 2] = [("x", &Layout::SCALAR), ("y", &Layout::SCALAR)];

struct PointSource {
    inputs: InputSet,
    schema: Schema,
}

impl Source for PointSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn inputs(&self) -> Option<&InputSet> {
        Some(&self.inputs)
    }

    /// Each file is a task, which any thread may run. A format with large files would cut them up.
    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let (inputs, context) = (self.inputs.clone(), context.clone());
        Ok(Scan::new(split.spans(inputs.len())?.into_iter().map(move |span| {
            let (input, context) = (inputs[span.input].clone(), context.clone());
            Ok(Task::new(input.size().unwrap_or(0) as usize, move || decode(&input, &context)))
        })))
    }
}

fn decode(input: &Input, context: &Context) -> Result<Batch> {
    let mut bytes = Vec::new();
    Decompressor::new(input.open(context)?).read_to_end(&mut bytes)?;
    if !bytes.len().is_multiple_of(8) {
        return Err(Error::new(ErrorKind::Truncated, "a point is cut").in_file(input.name()));
    }
    let floats = bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes);
    let column = |first| Column::scalars(Vec::from_iter(floats.clone().skip(first).step_by(2)));
    Batch::from_columns([("x", column(0)), ("y", column(1))])
}

impl RowEncoder for Points {
    fn encode(&self, batch: &Batch, out: &mut EncodedRows) -> Result<()> {
        let points =
            FeatureMap::new(batch.schema(), &FeatureOptions::new().data_type(DataType::F32))?;
        points.features(batch)?.as_slice::<f32>()?.chunks(2).try_for_each(|point| {
            out.push(|out| {
                out.extend(point.iter().flat_map(|value| value.to_le_bytes()));
                Ok(())
            })
        })
    }
}

pub(crate) fn open(name: &str, context: &Context) -> Result<DataFiles> {
    DataFiles::open([name], &ReadOptions::new().formats(Formats::new().with(Points)), context)
}

pub(crate) fn convert(from: &str, to: &str, context: &Context) -> Result<u64> {
    let options = WriteOptions::new().formats(Formats::new().with(Points));
    open(from, context)?.convert(Target::new(to, &options, context)?)
}

fn main() -> Result<()> {
    let [_, from, to] = &Vec::from_iter(std::env::args())[..] else {
        return Err(Error::new(ErrorKind::Usage, "expected an input and an output"));
    };
    let context = Context::new();
    convert(from, to, &context)?;
    print!("{}", open(to, &context)?.inspect(&InspectOptions::new())?);
    Ok(())
}
