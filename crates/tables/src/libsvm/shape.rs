//! What the lines hold, which must be known before the first batch.

use feedline_columns::{DataType, Field, Inference, Layout, Schema};
use feedline_io::text::{TextChunk, TextReader};
use feedline_io::{Context, InputSet, Pipeline, Result, Split};

use super::line::Line;
use super::{IndexBase, LibsvmReadOptions};
use crate::text::lines;

/// The columns of the inputs, and how to read an index.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub(super) base: IndexBase,
    /// The number of features, without the label that a matrix has among them.
    pub(super) width: usize,
    pub(super) seen: Survey,
    /// Whether `seen` covers all lines.
    pub(super) is_complete: bool,
}

/// What some lines were seen to have.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Survey {
    pub(super) rows: u64,
    pub(super) most_labels: usize,
    pub(super) has_weights: bool,
    pub(super) has_qids: bool,
    has_index_zero: bool,
    greatest_index: Option<u64>,
}

impl Survey {
    /// Faults are left for reading to find, in their place among the rows.
    fn of(chunk: &TextChunk, options: &LibsvmReadOptions) -> Self {
        let (mut all, mut labels) = (Self::default(), Vec::new());
        for text in chunk.lines() {
            let Some(mut line) = Line::of(chunk, text) else {
                continue;
            };
            labels.clear();
            let start = line.start(options.unlabelled, &mut labels);
            let is_dropped = options.salvage && line.clone().entries(|_, _| {}).is_err();
            let (Ok(start), false) = (start, is_dropped) else {
                all.rows += 1;
                continue;
            };
            let indexes = line.index_range();
            all.add(Self {
                rows: 1,
                most_labels: labels.len(),
                has_weights: start.weight.is_some(),
                has_qids: start.qid.is_some(),
                has_index_zero: indexes.is_some_and(|(least, _)| least == 0),
                greatest_index: indexes.map(|(_, greatest)| greatest),
            });
        }
        all
    }

    fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.most_labels = self.most_labels.max(other.most_labels);
        self.has_weights |= other.has_weights;
        self.has_qids |= other.has_qids;
        self.has_index_zero |= other.has_index_zero;
        self.greatest_index = self.greatest_index.max(other.greatest_index);
    }

    fn of_all(inputs: &InputSet, options: &LibsvmReadOptions, context: &Context) -> Result<Self> {
        context.begin_pass(inputs.size());
        let chunks = lines::chunks(inputs, &Split::ALL, lines::last_end, context)?;
        let mut all = Self::default();
        Pipeline::new(chunks, context).weigh(TextChunk::size).run(
            |chunk| Ok(Self::of(&chunk, options)),
            |seen| {
                all.add(seen);
                Ok(())
            },
        )?;
        Ok(all)
    }

    /// The first chunk that has a row.
    fn of_start(inputs: &InputSet, options: &LibsvmReadOptions, context: &Context) -> Result<Self> {
        for input in inputs.iter() {
            for chunk in TextReader::new(input.preview()?, input.name(), context)? {
                let seen = Self::of(&chunk?, options);
                if seen.rows > 0 {
                    return Ok(seen);
                }
            }
        }
        Ok(Self::default())
    }
}

impl Shape {
    /// Reads as much as the options leave open. A pipe that must be read twice is spooled.
    pub(super) fn find(
        inputs: &mut InputSet,
        options: &LibsvmReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let is_pipe = inputs.size().is_none();
        let base = options.index_base.or((is_pipe || options.matrix).then_some(IndexBase::One));
        let is_complete =
            base.is_none() || options.width.is_none() || options.inference != Inference::Sample;
        let mut seen = if is_complete {
            *inputs = inputs.spooled(context)?;
            Survey::of_all(inputs, options, context)?
        } else {
            Survey::of_start(inputs, options, context)?
        };
        if seen.rows == 0 && !options.unlabelled {
            seen.most_labels = 1;
        }
        let note = |note: &str| {
            inputs.first().map(|first| context.note(format!("{}: {note}", first.name())))
        };
        let base = base.unwrap_or_else(|| {
            let (base, why) = match seen.has_index_zero {
                true => (IndexBase::Zero, "zero-based, since index 0 occurs"),
                false => (IndexBase::One, "one-based, since index 0 does not occur"),
            };
            note(&format!("indexes are read as {why}; see --index-base"));
            base
        });
        if seen.has_weights {
            note("lines start with label:weight; if they have no label, use --unlabelled");
        }
        let width = match options.width {
            Some(width) => width.saturating_sub(usize::from(options.matrix)),
            None => seen.greatest_index.map_or(0, |index| (index + 1 - base as u64) as usize),
        };
        Ok(Self { base, width, seen, is_complete })
    }

    pub(super) fn schema(&self, is_matrix: bool) -> Result<Schema> {
        let Survey { most_labels, has_weights, has_qids, .. } = self.seen;
        let features = Layout::Sparse(vec![self.width + usize::from(is_matrix)]);
        let label = if most_labels > 1 { Layout::Ragged(1) } else { Layout::SCALAR };
        let fields = [
            Some(Field::new("features", DataType::F64, features)),
            (most_labels > 0 && !is_matrix).then(|| Field::new("label", DataType::F64, label)),
            has_weights.then(|| Field::new("weight", DataType::F64, Layout::SCALAR)),
            has_qids.then(|| Field::new("qid", DataType::I64, Layout::SCALAR)),
        ];
        Schema::new(fields.into_iter().flatten())
    }
}
