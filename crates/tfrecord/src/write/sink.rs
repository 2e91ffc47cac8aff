//! A sink that writes each row as a message.

use feedline_columns::shared_options::LOSSY;
use feedline_columns::{Batch, RowSink, Scan, Schema, Sink};
use feedline_io::{Context, Result, ShardWriter};

use super::encoder::ExampleEncoder;
use crate::MessageKind;

feedline_io::options! {
    /// How to write rows as Examples.
    pub struct ExampleWriteOptions {
        /// Writes this message, whatever the columns are. An Example cannot hold a list of lists.
        message: Option<MessageKind>,
        /// Writes these columns as the feature lists of SequenceExamples. Lists of lists always are.
        ///
        /// Each value of a list is a step, as is each index of the first dimension of a dense array.
        feature_lists: Vec<String> => rare("A,B"),
        /// Takes the nearest value, and counts it, where int64 or float32 cannot hold a number.
        lossy: bool => LOSSY,
    }
}

/// Writes each row as an Example or a SequenceExample, with its keys in the order of the columns.
///
/// Integers and booleans become int64, floats become float32, and strings become bytes. An array is
/// flattened, a list of lists becomes a feature list, and a null leaves its key out. A sparse
/// column `x` becomes `x/indices` (row-major), `x/values` and `x/shape`, which TensorFlow reads
/// with `SparseFeature("x/indices", "x/values", dtype, size)`.
///
/// ```
/// use feedline_tfrecord::{Batch, Column, Context, ExampleSink, ExampleWriteOptions, Output};
/// use feedline_tfrecord::{ShardWriter, Sink};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("train.tfrecord");
/// let batch = Batch::from_columns([("label", Column::scalars(vec![0i64, 1]))])?;
/// let context = Context::new();
/// let writer = ShardWriter::single(Output::create(path, &context)?, &context);
/// let mut sink = ExampleSink::new(writer, batch.schema(), &ExampleWriteOptions::new(), &context)?;
/// sink.write(&batch)?;
/// sink.finish()?;
/// # Ok::<(), feedline_tfrecord::Error>(())
/// ```
#[derive(Debug)]
pub struct ExampleSink(RowSink<ExampleEncoder>);

impl ExampleSink {
    /// A sink for batches of `schema`. It refuses lists that are nested more than two deep.
    pub fn new(
        writer: ShardWriter,
        schema: &Schema,
        options: &ExampleWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let encoder = |flat: &Schema| ExampleEncoder::new(flat, options, context);
        RowSink::flat(schema, |_| false, encoder, writer, context).map(Self)
    }

    /// Completes the output and makes it appear.
    pub fn finish(self) -> Result<()> {
        self.0.finish()
    }
}

impl Sink for ExampleSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.0.write(batch)
    }

    fn write_all(&mut self, scan: Scan, context: &Context) -> Result<u64> {
        self.0.write_all(scan, context)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        ExampleSink::finish(*self)
    }
}
