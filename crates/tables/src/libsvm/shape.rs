//! What the lines hold, which must be known before the first batch.

use feedline_columns::{DataType, Field, Inference, Layout, Schema};
use feedline_io::text::TextChunk;
use feedline_io::{Context, Error, ErrorKind, InputSet, Pipeline, Result, Split};

use super::line::Line;
use super::{IndexBase, LibsvmReadOptions};
use crate::text::lines;

/// The columns of the inputs, and how to read an index.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub(super) base: IndexBase,
    /// The number of features, without the label that a matrix has among them.
    pub(super) width: usize,
    pub(super) seen: LibsvmSurvey,
    /// Whether `seen` covers all lines.
    pub(super) is_complete: bool,
}

/// What some lines were seen to have.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LibsvmSurvey {
    pub(super) rows: u64,
    pub(super) most_labels: usize,
    pub(super) has_weights: bool,
    pub(super) has_qids: bool,
    /// Whether some line cannot be read as features alone, with rising indexes.
    shows_labels: bool,
    has_index_zero: bool,
    greatest_index: Option<u64>,
}

impl LibsvmSurvey {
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
            let is_first_index = |label: f64| {
                let is_index = label >= 0.0 && label.fract() == 0.0;
                is_index && indexes.is_none_or(|(least, _)| label < least as f64)
            };
            let may_be_feature = start.weight.is_some()
                && start.qid.is_none()
                && matches!(labels[..], [label] if is_first_index(label));
            all.add(Self {
                rows: 1,
                most_labels: labels.len(),
                has_weights: start.weight.is_some(),
                has_qids: start.qid.is_some(),
                shows_labels: !labels.is_empty() && !may_be_feature,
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
        self.shows_labels |= other.shows_labels;
        self.has_index_zero |= other.has_index_zero;
        self.greatest_index = self.greatest_index.max(other.greatest_index);
    }

    fn of_all(inputs: &InputSet, options: &LibsvmReadOptions, context: &Context) -> Result<Self> {
        context.begin_pass(inputs.size());
        let chunks =
            lines::chunks(inputs, &Split::ALL, options.skip_lines, lines::last_end, context)?;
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
            for chunk in lines::preview(input, options.skip_lines, context)? {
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
            LibsvmSurvey::of_all(inputs, options, context)?
        } else {
            LibsvmSurvey::of_start(inputs, options, context)?
        };
        if seen.has_weights && !seen.shows_labels && !options.weighted {
            let message = "each line starts with a pair that may be label:weight or a feature";
            return Err(Error::new(ErrorKind::Schema, message)
                .in_file(inputs[0].name())
                .with_hint("say which with `weighted=true` or `unlabelled=true`"));
        }
        if seen.rows == 0 && !options.unlabelled {
            seen.most_labels = 1;
        }
        let note = |note: &str| {
            inputs.first().map(|first| context.note(format!("{}: {note}", first.name())))
        };
        let base = base.unwrap_or_else(|| {
            let (base, why) = if seen.has_index_zero {
                (IndexBase::Zero, "zero-based, since index 0 occurs")
            } else {
                (IndexBase::One, "one-based, since index 0 does not occur")
            };
            note(&format!("indexes are read as {why}; see `index_base=`"));
            base
        });
        let width = match options.width {
            Some(width) => width.saturating_sub(usize::from(options.matrix)),
            None => seen.greatest_index.map_or(0, |index| (index + 1 - base as u64) as usize),
        };
        Ok(Self { base, width, seen, is_complete })
    }

    pub(super) fn schema(&self, is_matrix: bool) -> Result<Schema> {
        let LibsvmSurvey { most_labels, has_weights, has_qids, .. } = self.seen;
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
