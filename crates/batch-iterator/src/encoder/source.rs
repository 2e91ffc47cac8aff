//! An encoded table as a source.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use feedline_columns::{
    Batch, Column, DataType, Extent, FeatureMap, Field, Layout, Scan, Schema, Source, Split, Task,
};
use feedline_io::{CHUNK_BYTES, Context, InputSet, Ordered, Result};

use super::{Compactor, EncodeOptions, Encoder, Expander, Form, GROWTH};
use crate::Counts;
use crate::permutation::mix;

/// The kept rows of a source, encoded, for any sink.
///
/// Its columns are `label` and `features`; then `levels` and those of lists under
/// [`Form::Indexes`], and `weight` if asked for. There is no `label` if the encoder or the
/// table has none. A scan of the whole source ends by noting its
/// [`Counts`], or with an error if no row was kept.
#[derive(Clone)]
pub struct EncodedSource(Arc<Shared>);

struct Shared {
    source: Arc<dyn Source>,
    encoder: Encoder,
    options: EncodeOptions,
    compactor: Compactor,
    expander: Expander,
    /// The column of query ids in the source, if they are passed on.
    qid: Option<usize>,
    schema: Schema,
    counts: Mutex<Counts>,
}

impl EncodedSource {
    /// Finds the encoder's columns in `source` by name.
    pub fn new(
        source: Arc<dyn Source>,
        encoder: &Encoder,
        options: &EncodeOptions,
        context: &Context,
    ) -> Result<Self> {
        let compactor = Compactor::new(encoder, &*source, options, context)?;
        let expander = Expander::new(encoder, options.form, context)?;
        let (features, levels) = expander.fields();
        let weight = Field::new("weight", DataType::F32, Layout::SCALAR);
        let label = compactor.has_labels().then(|| compactor.label_field());
        let fields =
            label.into_iter().chain([features]).chain(levels).chain(expander.list_fields());
        let qid = FeatureMap::row_attribute(source.schema(), "qid").filter(|_| options.keep_qid);
        let fields = fields.chain(options.keep_weights.then_some(weight));
        let schema = Schema::new(fields.chain(qid.map(|at| source.schema()[at].clone())))?;
        let (encoder, options, counts) = (encoder.clone(), options.clone(), Mutex::default());
        Ok(Self(Arc::new(Shared {
            source,
            encoder,
            options,
            compactor,
            expander,
            qid,
            schema,
            counts,
        })))
    }

    /// A name for each element of the column `features`, as for the header of a CSV file.
    pub fn feature_names(&self) -> Vec<String> {
        match self.0.options.form {
            Form::Indexes => self.0.encoder.number_names(),
            _ => self.0.encoder.feature_names(),
        }
    }

    /// The kept rows of a batch of the source, as their labels, weights, compact rows and query ids.
    pub(crate) fn compact(&self, batch: &Batch, context: &Context) -> Result<(Batch, Counts)> {
        let kept = self.0.compactor.compact(batch, context)?;
        let qid = self.0.qid.map(|at| batch.columns()[at].take(&kept.rows));
        let columns = kept.columns.into_iter().chain(qid);
        let compact =
            Batch::from_columns(["label", "weight", "compact", "qid"].into_iter().zip(columns))?;
        let (rows, whole) = (kept.rows, batch.with_columns(Schema::default(), Vec::new())?);
        let origin = move |row: usize, error| match rows.get(row) {
            Some(&row) => whole.locate(row, error),
            None => error,
        };
        Ok((compact.with_origin(origin), kept.counts))
    }

    /// Any rows that [`compact`](Self::compact) gave, in the source's columns.
    pub(crate) fn expand(&self, compact: &Batch) -> Result<Batch> {
        let (shared, part) = (&*self.0, |at: usize| -> Column { compact.columns()[at].clone() });
        let rows = Expander::rows_of(&compact.columns()[2])?;
        let (features, levels) = shared.expander.expand(&rows)?;
        let levels = levels.into_iter().chain(shared.expander.lists(&rows)?);
        let weights = shared.options.keep_weights.then(|| part(1));
        let labels = shared.compactor.has_labels().then(|| part(0));
        let columns = labels.into_iter().chain([features]).chain(levels).chain(weights);
        compact.with_columns(
            shared.schema.clone(),
            columns.chain(shared.qid.map(|_| part(3))).collect(),
        )
    }

    /// The counts of the last scan that reached its end.
    pub fn counts(&self) -> Counts {
        *self.0.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Source for EncodedSource {
    fn schema(&self) -> &Schema {
        &self.0.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let (source, for_workers) = (self.clone(), context.clone());
        let pipeline = self.0.source.scan(split, context)?.pipeline(context);
        let compact = pipeline
            .weigh(|task| task.size().saturating_mul(GROWTH))
            .spawn(move |task| source.compact(&task.run()?, &for_workers));
        Ok(Scan::new(Pieces {
            source: self.clone(),
            compact: Some(compact),
            current: None,
            counts: Counts::default(),
            report_to: (*split == Split::ALL).then(|| context.clone()),
        }))
    }

    fn inputs(&self) -> Option<&InputSet> {
        self.0.source.inputs()
    }

    fn splits(&self, count: usize, context: &Context) -> Result<Vec<Split>> {
        self.0.source.splits(count, context)
    }

    fn extents(&self, context: &Context) -> Result<Vec<Extent>> {
        Ok(self.0.source.extents(context)?.into_iter().map(Extent::uncounted).collect())
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        let encoding = format!("{} {:?}", self.0.encoder.checksum(), self.0.options);
        Ok(self
            .0
            .source
            .fingerprint()?
            .map(|data| mix(data) ^ u64::from(crc32c::crc32c(encoding.as_bytes()))))
    }
}

impl fmt::Debug for EncodedSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EncodedSource").field(&self.0.schema).finish()
    }
}

/// Cuts compact batches into tasks of a bounded size: one-hot rows can be thousands of times
/// larger than the rows that they came from.
struct Pieces {
    source: EncodedSource,
    compact: Option<Ordered<(Batch, Counts)>>,
    /// A compact batch, and how many of its rows were given out.
    current: Option<(Batch, usize)>,
    counts: Counts,
    report_to: Option<Context>,
}

impl Pieces {
    fn next_piece(&mut self) -> Option<Task> {
        let (whole, done) = self.current.as_mut()?;
        let row_size = self.source.0.expander.row_size().max(1);
        let rows = *done..whole.rows().min(*done + (CHUNK_BYTES / row_size).max(1));
        *done = rows.end;
        let (source, whole) = (self.source.clone(), whole.clone());
        (!rows.is_empty())
            .then(|| Task::new(rows.len() * row_size, move || source.expand(&whole.slice(rows))))
    }

    fn finish(&mut self) -> Result<()> {
        self.compact = None;
        *self.source.0.counts.lock().unwrap_or_else(PoisonError::into_inner) = self.counts;
        let Some(context) = &self.report_to else { return Ok(()) };
        self.counts.require_rows(&*self.source.0.source)?;
        self.counts.report(context);
        Ok(())
    }
}

impl Iterator for Pieces {
    type Item = Result<Task>;

    fn next(&mut self) -> Option<Result<Task>> {
        loop {
            if let Some(task) = self.next_piece() {
                return Some(Ok(task));
            }
            match self.compact.as_mut()?.next() {
                Some(Ok((compact, counts))) => {
                    self.counts.add(counts);
                    self.current = Some((compact, 0));
                }
                Some(Err(error)) => {
                    self.compact = None;
                    return Some(Err(error));
                }
                None => return self.finish().err().map(Err),
            }
        }
    }
}
