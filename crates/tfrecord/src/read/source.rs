//! Files of Examples as a source of batches.

use std::sync::Arc;

use feedline_columns::shared_options::{COLUMNS, INFERENCE, SALVAGE};
use feedline_columns::{
    Batch, Cut, Extent, FEW_ROWS, Inference, MANY_COLUMNS, Scan, Schema, Source, Task,
};
use feedline_io::records::NumberedRecords;
use feedline_io::{Context, Error, ErrorKind, InputSet, Result, Split};

use super::infer;
use super::parser::{ExampleDecoder, relocate};
use super::plan::ReadPlan;
use super::present::PresentDecoder;
use crate::{Framing, IndexedReader, ParseSpec, RecordSet, SequenceExample};

/// Tiny records under a wide schema grow a lot, so a batch has no more rows than fill this.
const BATCH_BYTES: usize = 2 << 20;
/// Each key of a batch costs about as much as filling this, so very many keys get larger batches.
const KEY_BYTES: usize = 8 << 10;
const MOST_BATCH_BYTES: usize = 128 << 20;

feedline_io::options! {
    /// How to read Examples. Without a [`spec`](Self::spec) or a [`schema`](Self::schema), the schema
    /// is inferred.
    pub struct ExampleReadOptions {
        /// Parses by a spec, with TensorFlow's rules.
        spec: Option<ParseSpec>,
        /// States the schema, such as one that another process inferred. Other keys are ignored, and
        /// values are cast to the types of their columns if that changes none.
        schema: Option<Schema>,
        /// Decodes only these columns of the inferred or stated schema, in this order.
        columns: Option<Vec<String>> => COLUMNS,
        /// How much is read to infer the schema.
        inference: Inference => INFERENCE,
        /// Skips damaged frames and invalid messages, with a note for each stretch, instead of failing.
        salvage: bool => SALVAGE,
        /// Refuses a message of which a row would lose something, such as an unknown field or the
        /// first of two values under one key. Otherwise protobuf's rules settle those.
        exact: bool,
        /// Gives the source its length and random access, through the index beside each input, or one
        /// built in memory where there is none. The inputs must be uncompressed files.
        random_access: bool,
    }
}

impl ExampleReadOptions {
    fn check(&self, inputs: &InputSet) -> Result<()> {
        let is_inferred = self.spec.is_none() && self.schema.is_none();
        let fault = if self.spec.is_some() && (self.schema.is_some() || self.columns.is_some()) {
            "a spec names its own columns, so it goes with neither a schema nor columns"
        } else if self.random_access && self.salvage {
            "salvage skips records, so it does not go with random access"
        } else if is_inferred && self.inference == Inference::All && inputs.size().is_none() {
            "a schema cannot be inferred from all of a pipe; save it to a file first"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Usage, fault))
    }
}

/// TFRecord files of Examples or SequenceExamples, decoded straight into columns.
///
/// Inference makes a column of every key: a scalar or a dense vector if all its lists have one
/// length, else a list; and a list of lists of every feature list. Bytes are text if all are UTF-8.
/// A row is null where its record lacks the key or the feature has no kind. Columns keep the order
/// of the keys if the records agree on one, and go by name otherwise.
///
/// ```
/// use feedline_tfrecord::{Context, ExampleReadOptions, ExampleSource, InputSet, Source};
///
/// let inputs = InputSet::resolve("tests/vectors/sharded/clicks.tfrecord@3.gz")?;
/// let context = Context::new();
/// let source = ExampleSource::open(inputs, &ExampleReadOptions::new(), &context)?;
/// for batch in source.batches(&context)? {
///     println!("{:?}", batch?.column("label")?.values());
/// }
/// # Ok::<(), feedline_tfrecord::Error>(())
/// ```
#[derive(Debug)]
pub struct ExampleSource {
    records: RecordSet,
    decoder: Arc<ExampleDecoder>,
    numbered: Option<NumberedRecords<Framing>>,
    context: Context,
    fingerprint: Option<u64>,
}

impl ExampleSource {
    /// Opens the inputs, which may be compressed or pipes, and settles the schema.
    pub fn open(
        inputs: impl Into<InputSet>,
        options: &ExampleReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let mut records = RecordSet::new(inputs);
        options.check(records.inputs())?;
        if options.salvage {
            records = records.with_salvage(SequenceExample::check);
        }
        let columns = options.columns.as_deref();
        let mut decoder = match (&options.spec, &options.schema) {
            (Some(spec), _) => ExampleDecoder::stated(ReadPlan::for_spec(spec)?),
            (_, Some(schema)) => ExampleDecoder::stated(ReadPlan::for_schema(
                schema,
                &infer::choose(schema, columns)?,
            )?),
            _ => infer::decoder(&records, options.inference, columns, context)?,
        };
        decoder.is_exact = options.exact;
        let row_size = decoder.plan.least_row_size().max(1);
        let batch_bytes =
            (decoder.plan.keys.len() * KEY_BYTES).clamp(BATCH_BYTES, MOST_BATCH_BYTES);
        let numbered = options.random_access.then(|| number(records.inputs(), context));
        Ok(Self {
            fingerprint: records.inputs().fingerprint(options),
            records: records.with_chunk_records(batch_bytes / row_size),
            decoder: Arc::new(decoder),
            numbered: numbered.transpose()?,
            context: context.clone(),
        })
    }

    /// Decodes payloads from elsewhere by this source's schema. The record of an error is an index.
    #[doc(hidden)]
    pub fn decode<'a>(&self, payloads: impl Iterator<Item = &'a [u8]>) -> Result<Batch> {
        self.decoder.decode_payloads(payloads, &self.context)
    }

    fn take(&self, numbered: &NumberedRecords<Framing>, rows: &[u64]) -> Result<Batch> {
        let payloads = numbered.take(rows)?;
        let (numbered, rows) = (numbered.clone(), rows.to_vec());
        let origin = move |at: usize, error| match rows.get(at) {
            Some(&row) => numbered.locate(row, error),
            None => error,
        };
        match self.decoder.decode_payloads(payloads.iter(), &self.context) {
            Ok(batch) => Ok(batch.with_origin(origin)),
            Err(error) => Err(relocate(error, origin)),
        }
    }
}

fn number(inputs: &InputSet, context: &Context) -> Result<NumberedRecords<Framing>> {
    NumberedRecords::new(inputs, Framing, context, |input, starts| {
        let reader = IndexedReader::from_input(input, context)?;
        let frames = (0..reader.len()).filter_map(|record| reader.index().get(record));
        starts.extend(frames.map(|frame| frame.start));
        Ok(())
    })
}

impl Source for ExampleSource {
    fn schema(&self) -> &Schema {
        &self.decoder.plan.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let (decoder, chunks) = (Arc::clone(&self.decoder), self.records.chunks(split, context)?);
        let (context, row_size) = (context.clone(), decoder.plan.least_row_size());
        Ok(Scan::new(chunks.map(move |chunk| {
            let (chunk, decoder, context) = (chunk?, Arc::clone(&decoder), context.clone());
            let size = chunk.size().max(chunk.len().saturating_mul(row_size) / 2);
            Ok(Task::new(chunk.size(), move || decoder.decode(&chunk, &context)).making(size))
        })))
    }

    fn scan_present(&self, context: &Context) -> Result<Scan> {
        if self.schema().len() <= MANY_COLUMNS || !self.decoder.is_closed {
            return self.scan(&Split::ALL, context);
        }
        let chunks =
            self.records.clone().with_chunk_records(FEW_ROWS).chunks(&Split::ALL, context)?;
        let (decoder, context) =
            (Arc::new(PresentDecoder::new(self.decoder.clone())), context.clone());
        Ok(Scan::new(chunks.map(move |chunk| {
            let (chunk, decoder, context) = (chunk?, Arc::clone(&decoder), context.clone());
            Ok(Task::new(chunk.size(), move || decoder.decode(&chunk, &context)))
        })))
    }

    fn inputs(&self) -> Option<&InputSet> {
        Some(self.records.inputs())
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        Ok(self.fingerprint)
    }

    fn splits(&self, count: usize, context: &Context) -> Result<Vec<Split>> {
        self.records.splits(count, context)
    }

    fn extents(&self, _: &Context) -> Result<Vec<Extent>> {
        Ok(Extent::of_inputs(self.records.inputs(), Cut::Bytes(RecordSet::can_cut)))
    }

    fn known_rows(&self) -> Option<u64> {
        self.numbered.as_ref().map(NumberedRecords::count)
    }

    fn take_rows(&self, rows: &[u64]) -> Option<Result<Batch>> {
        self.numbered.as_ref().map(|numbered| self.take(numbered, rows))
    }
}
