//! Batches as Records.

use std::borrow::Cow;

use feedline_columns::{
    Batch, Column, DataType, FeatureMap, RowEncoder, RowSink, Scan, Schema, Sink, Validity,
};
use feedline_io::records::Framing as _;
use feedline_io::{Context, EncodedRows, Error, ErrorKind, Result, ShardWriter};

use super::RecordWriteOptions;
use super::entry::{EntryColumn, EntryEncoder};
use super::plan::{EntryOrigin, PlannedEntry, plan};
use crate::Framing;

/// Writes each row as a SageMaker Record, in the bytes that the Python SDK and the Spark writer give.
///
/// The columns become one vector and a label by the rule of [`FeatureMap`], both under the key
/// `values`. Sparse rows stay sparse, in their stored order.
///
/// ```
/// use feedline_recordio::columns::ndarray::array;
/// use feedline_recordio::{Batch, Column, Context, Output, RecordSink, RecordWriteOptions};
/// use feedline_recordio::{ShardWriter, Sink};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("train.pbr");
/// let features = Column::from(array![[1.0, 2.0], [3.0, 4.0]]);
/// let batch = Batch::from_columns([("x", features), ("label", Column::scalars(vec![0, 1]))])?;
/// let context = Context::new();
/// let writer = ShardWriter::single(Output::create(&path, &context)?, &context);
/// let mut sink = RecordSink::new(writer, batch.schema(), &RecordWriteOptions::new(), &context)?;
/// sink.write(&batch)?;
/// sink.finish()?;
/// # Ok::<(), feedline_io::Error>(())
/// ```
#[derive(Debug)]
pub struct RecordSink(RowSink<RecordEncoder>);

impl RecordSink {
    /// A sink for batches of `schema`. A column that has no place in a Record is an error.
    pub fn new(
        writer: ShardWriter,
        schema: &Schema,
        options: &RecordWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let encoder = |flat: &Schema| RecordEncoder::new(flat, options);
        RowSink::flat(schema, |_| false, encoder, writer, context).map(Self)
    }

    /// Completes the output and makes it appear.
    pub fn finish(self) -> Result<()> {
        self.0.finish()
    }
}

impl Sink for RecordSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.0.write(batch)
    }

    fn write_all(&mut self, scan: Scan, context: &Context) -> Result<u64> {
        self.0.write_all(scan, context)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.finish()
    }
}

#[derive(Debug)]
struct RecordEncoder {
    schema: Schema,
    map: FeatureMap,
    entries: Vec<PlannedEntry>,
}

impl RecordEncoder {
    fn new(schema: &Schema, options: &RecordWriteOptions) -> Result<Self> {
        let (map, entries) = plan(schema, options)?;
        Ok(Self { schema: schema.clone(), map, entries })
    }

    /// The batch without the nulls that only leave an entry out, which the map would fill or refuse.
    fn for_map<'a>(&self, batch: &'a Batch) -> Result<Cow<'a, Batch>> {
        let mapped =
            self.entries.iter().filter(|entry| !matches!(entry.origin, EntryOrigin::Extra(_)));
        let has_nulls = |index: &usize| batch.columns()[*index].validity().is_some();
        let mut columns = Cow::from(batch.columns());
        for index in mapped.filter_map(|entry| entry.column).filter(has_nulls) {
            let all_valid = Validity::from_nulls(batch.rows(), []);
            columns.to_mut()[index] = columns[index].clone().with_validity(all_valid);
        }
        // The list of a wide table's columns can outweigh their values.
        let Cow::Owned(columns) = columns else { return Ok(Cow::Borrowed(batch)) };
        batch.with_columns(self.schema.clone(), columns).map(Cow::Owned)
    }

    fn cells(&self, entry: &PlannedEntry, batch: &Batch, for_map: &Batch) -> Result<EntryColumn> {
        let cast = |index: usize, to| {
            batch.columns()[index].cast(to).map_err(|e| batch.locate_in_column(index, e))
        };
        let values = match (entry.origin, entry.column) {
            (EntryOrigin::Extra(data_type), Some(index)) => Some(cast(index, data_type)?),
            (EntryOrigin::Label(data_type), _) => self.map.label(for_map, data_type)?,
            _ => None,
        };
        let values = values.map_or_else(|| self.map.features(for_map), Ok)?;
        let companion_type =
            if values.data_type().is_numeric() { DataType::I64 } else { DataType::Text };
        let companion = entry.companion.map(|index| cast(index, companion_type)).transpose()?;
        let presence = entry.column.map(|index| &batch.columns()[index]).and_then(Column::validity);
        Ok(EntryColumn { values, presence: presence.cloned(), companion })
    }
}

impl RowEncoder for RecordEncoder {
    fn encode(&self, batch: &Batch, out: &mut EncodedRows) -> Result<()> {
        if *batch.schema() != self.schema {
            let message = format!("expected {:?}, found {:?}", self.schema, batch.schema());
            return Err(Error::new(ErrorKind::Schema, message));
        }
        let for_map = self.for_map(batch)?;
        let cells = self.entries.iter().map(|entry| self.cells(entry, batch, &for_map));
        let cells = cells.collect::<Result<Vec<_>>>()?;
        let encoders = self.entries.iter().zip(&cells).map(|(entry, cells)| {
            let encoder = EntryEncoder::new(&entry.place, cells);
            encoder.map_err(|error| batch.locate_in_column(entry.companion.unwrap_or(0), error))
        });
        let encoders = encoders.collect::<Result<Vec<_>>>()?;
        for row in 0..batch.rows() {
            let record = |out: &mut Vec<u8>| encoders.iter().for_each(|entry| entry.put(row, out));
            out.push(|out| Framing::new().encode(out, record)).map_err(|e| batch.locate(row, e))?;
        }
        Ok(())
    }

    fn report(&self, context: &Context) {
        self.map.report(context);
    }
}
