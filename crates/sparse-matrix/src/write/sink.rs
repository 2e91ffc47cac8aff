//! Batches of any schema as a matrix.

use std::path::Path;

use feedline_columns::{
    Batch, Column, DataType, FeatureMap, FeatureOptions, Field, Layout, Scan, Schema, Sink,
};

use super::Writer;
use crate::band::Band;
use crate::{Context, Error, ErrorKind, MatrixWriteOptions, Metadata, Result};

/// Writes batches as a matrix of doubles, with its `.mtd`.
///
/// The columns are laid side by side by [`FeatureMap`]'s rule, and a label that the options name
/// goes last. Lists must all be equally long.
#[derive(Debug)]
pub struct MatrixSink {
    features: FeatureMap,
    /// Joins the features and the label.
    labelled: Option<(Schema, FeatureMap)>,
    writer: Writer<'static>,
    /// Unknown until the first list is seen.
    width: Option<u64>,
    rows: u64,
}

impl MatrixSink {
    /// Starts the matrix at `path`, or on standard output for `-`.
    pub fn new(
        path: impl AsRef<Path>,
        schema: &Schema,
        options: &MatrixWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let features = FeatureMap::new(schema, &options.features.clone().data_type(DataType::F64))?;
        let labelled = features.label_index().map(|label| {
            let Field { name, layout, .. } = &schema[label];
            let vector =
                Field::new(format!("all but {name}"), DataType::F64, features.layout().clone());
            let pair = Schema::new([vector, Field::new(name, DataType::F64, layout.clone())])?;
            FeatureMap::new(&pair, &FeatureOptions::new()).map(|map| (pair, map))
        });
        let labelled = labelled.transpose()?;
        let layout = labelled.as_ref().map_or(&features, |(_, map)| map).layout();
        let width = layout.width().map(|width| width as u64);
        let writer = Writer::create(path.as_ref(), width.unwrap_or(0), options, context)?;
        Ok(Self { features, labelled, writer, width, rows: 0 })
    }

    /// Completes the matrix, makes it appear, and gives what its `.mtd` says.
    pub fn finish(self) -> Result<Metadata> {
        let context = self.writer.context.clone();
        self.writer.finish().inspect(|_| self.features.report(&context))
    }

    fn write_batches(&mut self, batches: impl Iterator<Item = Result<Batch>> + Send) -> Result<()> {
        let Self { features, labelled, writer, width, rows } = self;
        let has_rows = |batch: &Result<Batch>| !batch.as_ref().is_ok_and(|batch| batch.rows() == 0);
        let bands = batches.filter(has_rows).map(|batch| {
            let batch = batch?;
            let mut column = features.features(&batch)?;
            if let Some(((pair, map), label)) =
                labelled.as_ref().zip(features.label(&batch, DataType::F64)?)
            {
                column = map.features(&batch.with_columns(pair.clone(), vec![column, label])?)?;
            }
            let band = Band::from_column(&column, *rows, width_of(&batch, &column, width)?)?;
            *rows = band.rows.end;
            Ok(band)
        });
        writer.write(bands, false)
    }
}

/// The width of a column with rows: that of its layout, or of the first list ever seen.
pub(crate) fn width_of(batch: &Batch, column: &Column, known: &mut Option<u64>) -> Result<u64> {
    let length = |row| column.row_range(row).len() as u64;
    let width = *known.get_or_insert_with(|| length(0));
    let is_ragged = matches!(column.layout(), Layout::Ragged(_));
    match is_ragged.then(|| (0..column.rows()).find(|&row| length(row) != width)).flatten() {
        None => Ok(width),
        Some(row) => {
            let message =
                format!("expected {width} values as in the first row, found {}", length(row));
            let error = Error::new(ErrorKind::Schema, message);
            Err(batch.error_at(row, error.with_hint("the rows of a matrix are equally long")))
        }
    }
}

impl Sink for MatrixSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.write_batches([Ok(batch.clone())].into_iter())
    }

    fn write_all(&mut self, scan: Scan, context: &Context) -> Result<u64> {
        let before = self.rows;
        self.write_batches(scan.batches(context))?;
        Ok(self.rows - before)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        MatrixSink::finish(*self).map(drop)
    }
}
