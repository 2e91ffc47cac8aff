//! Rows as records.

use feedline_columns::{Batch, Scan, Sink};
use feedline_io::{Context, EncodedRows, Output, Result, ShardWriter};

use super::chunk::{ChunkEncoder, plain_size, write_chunk};
use super::index::{Footer, write_signature};
use crate::Codec;
use crate::cells::payloads;
use crate::outputs::{Dealer, FileState, refuse_nulls};

feedline_io::options! {
    /// How an [`ArrayRecordSink`] writes.
    pub struct ArrayRecordWriteOptions {
        /// The compression of each record: zstd, which is the default, Brotli, Snappy or none.
        codec: Codec = Codec::Zstd,
        /// Its level.
        level: Option<u32>,
    }
}

/// Hands each row's payload to a function.
type Serialize = dyn Fn(&Batch, &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> + Send + Sync;

/// Writes each row as a record in a chunk of its own, which is what Grain asks for.
pub struct ArrayRecordSink {
    dealer: Dealer<RecordFile>,
    serialize: Box<Serialize>,
    /// Notes what was changed on the way.
    report: Box<dyn FnOnce() + Send>,
}

impl ArrayRecordSink {
    /// A sink for batches of one column of bytes.
    pub fn new(writer: ShardWriter, options: &ArrayRecordWriteOptions) -> Result<Self> {
        let compression = (options.codec, options.codec.level(options.level)?);
        ChunkEncoder::new(compression.0, compression.1)?;
        Ok(Self {
            dealer: Dealer::new(
                writer,
                RecordFile { compression, at: 0, footer: Footer::default() },
            ),
            serialize: Box::new(|batch, record| {
                refuse_nulls("ArrayRecord", batch)?;
                payloads(batch)?.iter().try_for_each(record)
            }),
            report: Box::new(|| ()),
        })
    }

    /// Takes batches of `schema` instead, and writes each row as an Example.
    #[cfg(feature = "examples")]
    pub fn examples(
        self,
        schema: &feedline_columns::Schema,
        options: &feedline_tfrecord::ExampleWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        use feedline_columns::RowEncoder;
        use feedline_io::records::Framing;

        let encoder = feedline_tfrecord::ExampleEncoder::new(schema, options, context)?;
        let encoder = std::sync::Arc::new(encoder);
        let (reporter, context) = (std::sync::Arc::clone(&encoder), context.clone());
        let serialize: Box<Serialize> = Box::new(move |batch, record| {
            let (mut frames, mut scratch) = (EncodedRows::new(), Vec::new());
            encoder.encode(batch, &mut frames)?;
            (0..frames.len()).try_for_each(|row| {
                record(
                    feedline_tfrecord::Framing::default().payload(frames.row(row), &mut scratch)?,
                )
            })
        });
        Ok(Self { serialize, report: Box::new(move || reporter.report(&context)), ..self })
    }
}

fn encode(
    serialize: &Serialize,
    (codec, level): (Codec, u32),
    batch: &Batch,
) -> Result<EncodedRows> {
    let (mut encoder, mut chunks) = (ChunkEncoder::new(codec, level)?, EncodedRows::new());
    serialize(batch, &mut |record| {
        chunks.push(|out| encoder.encode([record.len()].into_iter(), record, out))
    })?;
    Ok(chunks)
}

impl Sink for ArrayRecordSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.dealer.write(&encode(&*self.serialize, self.dealer.state.compression, batch)?)
    }

    fn write_all(&mut self, scan: Scan, context: &Context) -> Result<u64> {
        let (serialize, compression, mut rows) =
            (&*self.serialize, self.dealer.state.compression, 0);
        scan.pipeline(context).run(
            |task| encode(serialize, compression, &task.run()?),
            |chunks| {
                rows += chunks.len() as u64;
                self.dealer.write(&chunks)
            },
        )?;
        Ok(rows)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.dealer.end()?.0.finish()?;
        (self.report)();
        Ok(())
    }
}

impl std::fmt::Debug for ArrayRecordSink {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ArrayRecordSink").finish_non_exhaustive()
    }
}

struct RecordFile {
    compression: (Codec, u32),
    at: u64,
    footer: Footer,
}

impl FileState for RecordFile {
    fn begin(&mut self, output: &mut Output) -> Result<()> {
        self.at = 0;
        write_signature(&mut self.at, output)
    }

    fn write(&mut self, _: usize, chunk: &[u8], output: &mut Output) -> Result<()> {
        self.footer.push(self.at, plain_size(chunk));
        write_chunk(chunk, &mut self.at, output)
    }

    fn end(&mut self, output: &mut Output) -> Result<()> {
        std::mem::take(&mut self.footer).write(self.compression, &mut self.at, output)
    }
}
