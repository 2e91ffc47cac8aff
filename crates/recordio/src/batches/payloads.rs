//! What the sources share: sampling, scanning and random access, whatever the payloads mean.

use std::sync::Arc;

use feedline_columns::{Batch, Column, Inference, Layout, Scan, Schema, Task};
use feedline_io::records::{NumberedRecords, PayloadCheck, RecordChunk};
use feedline_io::{Context, Error, ErrorKind, InputSet, Pipeline, Result, Split};

use super::RecordReadOptions;
use super::run::Run;
use crate::{Framing, RecordSet};

const SAMPLED_INPUTS: usize = 8;
const SAMPLED_RECORDS: usize = 1000;
const SAMPLED_BYTES: usize = 256 << 10;

/// A null takes the room of a value, which no bytes of the input back. This bounds it for a batch.
const MOST_CELLS: usize = 1 << 19;

/// What a pass over the payloads learns about their columns.
pub(super) trait Profile: Default + Send {
    /// The profile of a run, up to its first fault.
    fn of(run: &Run, context: &Context) -> (Self, Result<()>);

    fn merge(&mut self, later: Self, context: &Context) -> Result<()>;
}

/// Turns payloads into the columns of one schema.
pub(super) trait Decoder: Send + Sync + 'static {
    fn schema(&self) -> &Schema;

    fn columns(&self, run: &Run, context: &Context) -> Result<Vec<Column>>;

    fn batch(&self, run: &Run, context: &Context) -> Result<Batch> {
        let batch = Batch::new(self.schema().clone(), self.columns(run, context)?, run.rows())?;
        Ok(batch.with_origin(run.origin()))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Payloads {
    pub(super) set: RecordSet,
    pub(super) fingerprint: Option<u64>,
    numbered: Option<NumberedRecords<Framing>>,
    pub(super) context: Context,
}

impl Payloads {
    pub(super) fn open(
        inputs: InputSet,
        options: &RecordReadOptions,
        check: PayloadCheck,
        context: &Context,
    ) -> Result<Self> {
        let framing = Framing::new().multipart(options.multipart);
        let set = RecordSet::new(inputs).with_framing(framing);
        let set = if options.salvage { set.with_salvage(check) } else { set };
        // An `.idx` is not trusted for this: it may list only some records, or be out of date.
        let numbered = options.random_access.then(|| set.numbered(context)).transpose()?;
        Ok(Self {
            fingerprint: set.inputs().fingerprint(options),
            set,
            numbered,
            context: context.clone(),
        })
    }

    pub(super) fn profile<P: Profile>(&self, inference: Inference) -> Result<P> {
        let (mut profile, context) = (P::default(), &self.context);
        if inference == Inference::Sample {
            for chunk in self.set.sample(SAMPLED_INPUTS, SAMPLED_RECORDS, SAMPLED_BYTES, context) {
                match P::of(&Run::Scanned(chunk), context) {
                    (_, Err(error)) if error.kind() == ErrorKind::Limit => return Err(error),
                    // Reading will report damage in its place, after the sound rows.
                    (part, _) => profile.merge(part, context)?,
                }
            }
            return Ok(profile);
        }
        if let Some(pipe) = self.set.inputs().iter().find(|input| input.size().is_none()) {
            let error = Error::new(ErrorKind::Usage, "a pipe cannot be read twice for its schema");
            return Err(error.in_file(pipe.name()).with_hint("save it to a file first"));
        }
        Pipeline::new(self.set.chunks(&Split::ALL, context)?, context)
            .weigh(RecordChunk::size)
            .run(
                |chunk| {
                    let (part, result) = P::of(&Run::Scanned(chunk), context);
                    result.map(|()| part)
                },
                |part| profile.merge(part, context),
            )?;
        Ok(profile)
    }

    pub(super) fn scan(
        &self,
        decoder: &Arc<impl Decoder>,
        split: &Split,
        context: &Context,
    ) -> Result<Scan> {
        let cells = decoder.schema().iter().map(|field| match field.layout {
            Layout::Dense(_) => field.layout.width().unwrap_or(usize::MAX).max(1),
            _ => 1,
        });
        let most_rows = MOST_CELLS / cells.fold(1, usize::saturating_add);
        let chunks = self.set.clone().with_chunk_records(most_rows).chunks(split, context)?;
        let (decoder, context) = (Arc::clone(decoder), context.clone());
        Ok(Scan::new(chunks.map(move |chunk| {
            let (run, decoder, context) =
                (Run::Scanned(chunk?), Arc::clone(&decoder), context.clone());
            Ok(Task::new(run.size(), move || decoder.batch(&run, &context)))
        })))
    }

    pub(super) fn known_rows(&self) -> Option<u64> {
        self.numbered.as_ref().map(NumberedRecords::count)
    }

    pub(super) fn take_rows(&self, decoder: &impl Decoder, rows: &[u64]) -> Option<Result<Batch>> {
        let numbered = self.numbered.as_ref()?;
        let (whole, numbers) = (numbered.clone(), rows.to_vec());
        let origin = Arc::new(move |row: usize, error| whole.locate(numbers[row], error));
        let run = numbered.take(rows).map(|taken| Run::Taken(taken, origin));
        Some(run.and_then(|run| decoder.batch(&run, &self.context)))
    }
}

/// The indexes of the columns that the options choose.
pub(super) fn chosen(schema: &Schema, options: &RecordReadOptions) -> Result<Vec<usize>> {
    match &options.columns {
        Some(names) => names.iter().map(|name| schema.find(name)).collect(),
        None => Ok((0..schema.len()).collect()),
    }
}

/// Implements `Source` for a struct of `payloads` and a `decoder`.
macro_rules! impl_source {
    ($source:ty) => {
        impl $source {
            /// A row for each payload. The record of an error is its index.
            #[doc(hidden)]
            pub fn decode<'a>(&self, payloads: impl Iterator<Item = &'a [u8]>) -> Result<Batch> {
                let origin = Arc::new(|row, error: feedline_io::Error| error.at_record(row as u64));
                let run = super::run::Run::Taken(payloads.map(Vec::from).collect(), origin);
                self.decoder.batch(&run, &self.payloads.context)
            }
        }

        impl Source for $source {
            fn schema(&self) -> &Schema {
                self.decoder.schema()
            }

            fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
                self.payloads.scan(&self.decoder, split, context)
            }

            fn inputs(&self) -> Option<&InputSet> {
                Some(self.payloads.set.inputs())
            }

            fn fingerprint(&self) -> Result<Option<u64>> {
                Ok(self.payloads.fingerprint)
            }

            fn splits(&self, count: usize, context: &Context) -> Result<Vec<Split>> {
                self.payloads.set.splits(count, context)
            }

            fn extents(&self, _: &Context) -> Result<Vec<feedline_columns::Extent>> {
                let cut = feedline_columns::Cut::Bytes($crate::RecordSet::can_cut);
                Ok(feedline_columns::Extent::of_inputs(self.payloads.set.inputs(), cut))
            }

            fn known_rows(&self) -> Option<u64> {
                self.payloads.known_rows()
            }

            fn take_rows(&self, rows: &[u64]) -> Option<Result<Batch>> {
                self.payloads.take_rows(&*self.decoder, rows)
            }
        }
    };
}
pub(super) use impl_source;
