//! Shards of payloads, decoded into columns.

use std::sync::Arc;

use feedline_columns::{Batch, Extent, Inference, Scan, Schema, Source};
use feedline_io::records::Framing as _;
use feedline_io::{Context, ErrorKind, Input, InputSet, Result, Span};
use feedline_tfrecord::{ExampleReadOptions, ExampleSource, Framing};

use crate::cells::{payloads, relocate};
use crate::shards::{Shards, first_sound};

const SAMPLED_SHARDS: usize = 4;

/// The rows of other shards in other columns.
struct Decoded<F> {
    payloads: Arc<dyn Shards>,
    schema: Schema,
    decode: F,
}

/// Decodes each batch of payloads. The record of an error from `decode` is a row of that batch.
pub(crate) fn decoded(
    payloads: Arc<dyn Shards>,
    schema: Schema,
    decode: impl Fn(&Batch) -> Result<Batch> + Send + Sync + 'static,
) -> Arc<dyn Shards> {
    Arc::new(Decoded { payloads, schema, decode })
}

impl<F: Fn(&Batch) -> Result<Batch>> Decoded<F> {
    fn decode(&self, payloads: &Batch) -> Result<Batch> {
        let rows = (self.decode)(payloads);
        let rows =
            rows.map_err(|error| relocate(error, |row, error| payloads.locate(row, error)))?;
        payloads.with_columns(self.schema.clone(), rows.into_columns())
    }
}

impl<F: Fn(&Batch) -> Result<Batch> + Send + Sync + 'static> Shards for Decoded<F> {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn inputs(&self) -> &InputSet {
        self.payloads.inputs()
    }

    fn rows(&self, shard: usize) -> Result<u64> {
        self.payloads.rows(shard)
    }

    fn all_rows(&self) -> Result<Vec<u64>> {
        self.payloads.all_rows()
    }

    fn extent(&self, shard: usize, rows: u64) -> Extent {
        self.payloads.extent(shard, rows)
    }

    fn scan(self: Arc<Self>, span: Span, context: &Context) -> Result<Scan> {
        let payloads = Arc::clone(&self.payloads).scan(span, context)?;
        Ok(payloads.map_batches(move |batch| self.decode(&batch)))
    }

    fn take(&self, shard: usize, rows: &[u64], context: &Context) -> Result<Batch> {
        self.decode(&self.payloads.take(shard, rows, context)?)
    }
}

/// Some payloads as a TFRecord file in memory, from which a schema is inferred.
struct Sample<'a> {
    frames: Vec<u8>,
    name: &'a str,
    context: &'a Context,
}

impl Sample<'_> {
    fn add(&mut self, batch: &Batch) -> Result<()> {
        payloads(batch)?.iter().try_for_each(|payload| {
            Framing::default().encode(&mut self.frames, |out| out.extend_from_slice(payload))
        })
    }

    fn open(&self, options: &ExampleReadOptions) -> Result<ExampleSource> {
        let input = Input::from_read_at(self.name, self.frames.clone())?;
        ExampleSource::open(input, &options.clone().inference(Inference::All), self.context)
    }
}

/// Decodes payloads as Examples, by the schema that the first of them suggest, or that all need.
pub(crate) fn inferred(
    shards: Arc<dyn Shards>,
    options: &ExampleReadOptions,
    inference: Inference,
    context: &Context,
) -> Result<Arc<dyn Shards>> {
    let inputs = shards.inputs().clone();
    let mut sample =
        Sample { frames: Vec::new(), name: inputs.first().map_or("", Input::name), context };
    for shard in (0..shards.count()).step_by(shards.count().div_ceil(SAMPLED_SHARDS).max(1)) {
        let scan = |context: &Context| Arc::clone(&shards).scan(Span::whole(shard), context);
        first_sound(scan, context).iter().try_for_each(|batch| sample.add(batch))?;
    }
    let mut examples = sample.open(options);
    let is_sampled = inference == Inference::Sample && examples.is_ok();
    // A batch that does not fit joins the sample. That can only widen the schema.
    for shard in (0..shards.count()).filter(|_| !is_sampled) {
        for batch in Arc::clone(&shards).scan(Span::whole(shard), context)?.batches(context) {
            let batch = batch?;
            let decode = |examples: &ExampleSource| examples.decode(payloads(&batch)?.iter());
            if !examples.as_ref().is_ok_and(|examples| decode(examples).is_ok()) {
                let before = sample.frames.len();
                sample.add(&batch)?;
                match sample.open(options) {
                    // It lacks a chosen column still, which may come later.
                    Err(_) if examples.is_err() => sample.frames.truncate(before),
                    wider => examples = Ok(wider?),
                }
            }
        }
    }
    let examples = examples?;
    Ok(decoded(shards, examples.schema().clone(), move |batch| {
        examples.decode(payloads(batch)?.iter()).map_err(|error| {
            if !is_sampled || error.kind() != ErrorKind::Schema {
                return error;
            }
            let (changed, place) = (crate::schema_changed(error.message()), error.position());
            place
                .column
                .iter()
                .fold(changed.at_record(place.record.unwrap_or(0)), |e, c| e.in_column(c))
        })
    }))
}
