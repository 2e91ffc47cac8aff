//! Where batches go.

use feedline_io::{Context, EncodedRows, Result, ShardWriter};

use crate::{Batch, DataType, Flattening, Scan, Schema, Task};

/// Takes batches of one schema, and makes an output of them on [`finish`](Self::finish). Dropping
/// it discards the output.
pub trait Sink: Send {
    /// Writes a batch.
    fn write(&mut self, batch: &Batch) -> Result<()>;

    /// Writes all of a scan on the context's threads, and gives the number of rows.
    fn write_all(&mut self, scan: Scan, context: &Context) -> Result<u64> {
        let mut rows = 0;
        scan.pipeline(context).run(Task::run, |batch| {
            rows += batch.rows() as u64;
            self.write(&batch)
        })?;
        Ok(rows)
    }

    /// Completes the output and makes it appear.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// A format that stores a header and then each row by itself, so that any thread can encode any
/// batch.
pub trait RowEncoder: Send + Sync {
    /// The bytes that start each file.
    fn header(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Appends each row of `batch`, which has the schema that the encoder was made for.
    fn encode(&self, batch: &Batch, out: &mut EncodedRows) -> Result<()>;

    /// Notes what was changed on the way, once all rows are written.
    fn report(&self, _context: &Context) {}
}

/// The [`Sink`] of any [`RowEncoder`]. A batch is encoded by the thread that decoded it.
#[derive(Debug)]
pub struct RowSink<E> {
    encoder: E,
    flattening: Option<Flattening>,
    writer: ShardWriter,
    context: Context,
}

impl<E: RowEncoder> RowSink<E> {
    /// Sends what `encoder` makes to `writer`.
    pub fn new(encoder: E, writer: ShardWriter, context: &Context) -> Self {
        let writer = writer.with_header(encoder.header());
        Self { writer, encoder, flattening: None, context: context.clone() }
    }

    /// The same for batches of any `schema`, with an encoder that is made for their
    /// [flat form](Flattening::new).
    pub fn flat(
        schema: &Schema,
        keeps: impl Fn(DataType) -> bool,
        encoder: impl FnOnce(&Schema) -> Result<E>,
        writer: ShardWriter,
        context: &Context,
    ) -> Result<Self> {
        let flattening = Flattening::new(schema, keeps, context)?;
        let sink = Self::new(encoder(flattening.schema())?, writer, context);
        Ok(Self { flattening: Some(flattening), ..sink })
    }

    /// Completes the output and makes it appear.
    pub fn finish(self) -> Result<()> {
        self.writer.finish()?;
        self.encoder.report(&self.context);
        Ok(())
    }
}

fn encode(
    encoder: &impl RowEncoder,
    flattening: Option<&Flattening>,
    batch: &Batch,
) -> Result<EncodedRows> {
    let flat =
        flattening.filter(|all| all.changes(batch)).map(|all| all.apply(batch)).transpose()?;
    let mut rows = EncodedRows::new();
    encoder.encode(flat.as_ref().unwrap_or(batch), &mut rows).map(|()| rows)
}

impl<E: RowEncoder> Sink for RowSink<E> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.writer.write(&encode(&self.encoder, self.flattening.as_ref(), batch)?)
    }

    fn write_all(&mut self, scan: Scan, context: &Context) -> Result<u64> {
        let Self { encoder, flattening, writer, .. } = self;
        let (encoder, flattening, mut count) = (&*encoder, flattening.as_ref(), 0);
        scan.pipeline(context).run(
            |task| encode(encoder, flattening, &task.run()?),
            |rows| {
                count += rows.len() as u64;
                writer.write(&rows)
            },
        )?;
        Ok(count)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        RowSink::finish(*self)
    }
}
