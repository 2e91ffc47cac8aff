//! Records as a source of batches.

use std::sync::Arc;

use feedline_columns::{Batch, Inference, Scan, Schema, Source};
use feedline_io::{Context, InputSet, Result, Split};

use super::RecordReadOptions;
use super::decode::RecordDecoder;
use super::infer::{Planned, RecordProfile};
use super::names::Place;
use super::payloads::{Decoder, Payloads, chosen, impl_source};
use crate::Record;

/// SageMaker Records as batches, decoded straight from the wire.
///
/// | In the Record | Column |
/// |---|---|
/// | `features["values"]`, `label["values"]` | `features`, `label` |
/// | Any other key `K` | `features.K`, `label.K` |
/// | `uid`, `metadata`, `configuration` | Text, under those names |
/// | The content type of the bytes in column `C` | `content_type.C` |
/// | The shapes in column `C`, if they differ and some are matrices | `shape.C` |
///
/// Dense tensors of one shape give a dense column, which is scalar if that is one value (except
/// for `features`); of several shapes, a ragged one. If any is sparse, so is the column. Tensors
/// of several types give `float64`, and bytes give lists of bytes. What a Record lacks is null.
///
/// ```no_run
/// use feedline_recordio::{Context, InputSet, RecordReadOptions, RecordSource, Source};
///
/// let (inputs, context) = (InputSet::resolve("train.pbr")?, Context::new());
/// let all = RecordSource::open(inputs, &RecordReadOptions::new(), &context)?.read_all(&context)?;
/// let features = all.column("features")?.as_matrix::<f32>()?;
/// let labels = all.column("label")?.as_slice::<f32>()?;
/// # Ok::<(), feedline_recordio::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RecordSource {
    payloads: Payloads,
    decoder: Arc<RecordDecoder>,
}

impl RecordSource {
    /// Opens the inputs and finds their schema.
    pub fn open(
        inputs: impl Into<InputSet>,
        options: &RecordReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let payloads = Payloads::open(inputs.into(), options, Record::check, context)?;
        let mut columns = payloads.profile::<RecordProfile>(options.inference)?.columns();
        let can_look_further =
            options.inference == Inference::Sample && payloads.set.inputs().size().is_some();
        if can_look_further && may_come_later(&schema_of(&columns)?, options) {
            columns = payloads.profile::<RecordProfile>(Inference::All)?.columns();
        }
        let chosen = chosen(&schema_of(&columns)?, options)?;
        let decoder = RecordDecoder::new(&columns, &chosen, options)?;
        Ok(Self { payloads, decoder: Arc::new(decoder) })
    }
}

fn schema_of(columns: &[Planned]) -> Result<Schema> {
    Schema::new(columns.iter().map(|column| column.field.clone()))
}

/// Whether a chosen column is missing from the sample, but has a name that a Record could give.
fn may_come_later(schema: &Schema, options: &RecordReadOptions) -> bool {
    let mut names = options.columns.iter().flatten();
    names.any(|name| schema.find(name).is_err() && Place::of_name(name).is_some())
}

impl_source!(RecordSource);
