//! Batches of any schema as a matrix.

use std::sync::Arc;

use feedline_columns::{
    Batch, Column, DataType, FeatureMap, FeatureOptions, Field, Layout, Scan, Schema, Sink,
};

use feedline_io::Location;

use super::MatrixWriter;
use crate::band::Band;
use crate::{Context, Error, ErrorKind, MatrixWriteOptions, Metadata, Result};

/// Writes batches as a matrix of doubles, with its `.mtd`.
///
/// The columns are laid side by side by [`FeatureMap`]'s rule, and a label that the options name
/// goes last. Lists must all be equally long.
#[derive(Debug)]
pub struct MatrixSink {
    rows_of: Arc<RowMap>,
    writer: MatrixWriter<'static>,
    /// Unknown until the first list is seen.
    width: Option<u64>,
    rows: u64,
}

/// From the columns of a batch to the one that holds the matrix's rows.
#[derive(Debug)]
struct RowMap {
    features: FeatureMap,
    /// Joins the features and the label.
    labelled: Option<(Schema, FeatureMap)>,
}

impl RowMap {
    fn new(schema: &Schema, options: &FeatureOptions) -> Result<Self> {
        let features = FeatureMap::new(schema, &options.clone().data_type(DataType::F64))?;
        let labelled = features.label_index().map(|label| {
            let Field { name, layout, .. } = &schema[label];
            let vector =
                Field::new(format!("all but {name}"), DataType::F64, features.layout().clone());
            let pair = Schema::new([vector, Field::new(name, DataType::F64, layout.clone())])?;
            FeatureMap::new(&pair, &FeatureOptions::new()).map(|map| (pair, map))
        });
        Ok(Self { labelled: labelled.transpose()?, features })
    }

    fn width(&self) -> Option<u64> {
        let last = self.labelled.as_ref().map_or(&self.features, |(_, map)| map);
        last.layout().width().map(|width| width as u64)
    }

    fn apply(&self, batch: Batch) -> Result<(Batch, Column)> {
        let mut column = self.features.features(&batch)?;
        let label = self.features.label(&batch, DataType::F64)?;
        if let Some(((pair, map), label)) = self.labelled.as_ref().zip(label) {
            column = map.features(&batch.with_columns(pair.clone(), vec![column, label])?)?;
        }
        Ok((batch, column.canonical()?))
    }
}

impl MatrixSink {
    /// Starts the matrix at `path`, or on standard output for `-`.
    pub fn new(
        path: impl Into<Location>,
        schema: &Schema,
        options: &MatrixWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let rows_of = Arc::new(RowMap::new(schema, &options.features)?);
        let width = rows_of.width();
        let writer = MatrixWriter::create(&path.into(), width.unwrap_or(0), options, context)?;
        Ok(Self { rows_of, writer, width, rows: 0 })
    }

    /// Completes the matrix, makes it appear, and gives what its `.mtd` says.
    pub fn finish(self) -> Result<Metadata> {
        let context = self.writer.context.clone();
        self.writer.finish().inspect(|_| self.rows_of.features.report(&context))
    }

    fn write_rows(
        &mut self,
        batches: impl Iterator<Item = Result<(Batch, Column)>> + Send,
    ) -> Result<()> {
        let Self { writer, width, rows, .. } = self;
        let filled =
            batches.filter(|mapped| !matches!(mapped, Ok((batch, _)) if batch.rows() == 0));
        let bands = filled.map(|mapped| {
            let (batch, column) = mapped?;
            let band = Band::from_column(&column, *rows, width_of(&batch, &column, width)?);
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
            Err(batch.locate(row, error.with_hint("the rows of a matrix are equally long")))
        }
    }
}

impl Sink for MatrixSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.write_rows([self.rows_of.apply(batch.clone())].into_iter())
    }

    fn write_all(&mut self, scan: Scan, context: &Context) -> Result<u64> {
        let (before, rows_of) = (self.rows, self.rows_of.clone());
        self.write_rows(scan.pipeline(context).spawn(move |task| rows_of.apply(task.run()?)))?;
        Ok(self.rows - before)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        MatrixSink::finish(*self).map(drop)
    }
}
