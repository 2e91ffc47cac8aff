//! From cells to compact rows: a code for each level, and the scaled numbers.

use std::sync::Once;

use feedline_columns::{Batch, Column, DataType, Field, Layout, Source};
use feedline_io::{Context, Error, ErrorKind, Result};

use super::cells::{Cells, Coded};
use super::model::Label;
use super::roles::Roles;
use super::{EncodeOptions, Encoder, Levels, Missing};
use crate::counts::in_source;
use crate::kept::{Kept, NO_LABEL};
use crate::{Counts, MissingLabel};

/// An encoder bound to the columns of one source.
pub(crate) struct Compactor {
    encoder: Encoder,
    roles: Roles,
    row_size: usize,
    refuse_unseen: bool,
    missing_label: MissingLabel,
    /// The first is named, since it is often a known one in another spelling.
    unseen_class: Once,
    context: Context,
}

impl Compactor {
    pub(crate) fn new(
        encoder: &Encoder,
        source: &dyn Source,
        options: &EncodeOptions,
        missing_label: MissingLabel,
        context: &Context,
    ) -> Result<Self> {
        let (model, schema) = (encoder.model(), source.schema());
        let roles = Roles::for_encoding(schema, model).map_err(|error| in_source(error, source))?;
        let is_absent = |name: &&str| schema.index_of(name).is_none();
        for name in model.feature_columns().chain(encoder.label()).filter(is_absent) {
            context.note(format!("there is no column {name:?}, so all its values are missing"));
        }
        if let Some(name) = model.weights.as_deref().filter(is_absent) {
            context.note(format!("there is no column {name:?}, so every weight is 1"));
        }
        let (row_size, refuse_unseen) = (model.compact_size(), options.refuse_unseen);
        Ok(Self {
            encoder: encoder.clone(),
            roles,
            row_size,
            refuse_unseen,
            missing_label,
            unseen_class: Once::new(),
            context: context.clone(),
        })
    }

    /// The column of compact rows, which follows the labels and weights.
    pub(crate) fn field(&self) -> Field {
        Field::new("compact", DataType::U8, Layout::Dense(vec![self.row_size]))
    }

    pub(crate) fn compact(&self, batch: &Batch, context: &Context) -> Result<Kept> {
        let cells = Cells::read(batch, &self.roles, context)?;
        self.compact_cells(&cells).map_err(|mut error| match error.take_record() {
            Some(row) => batch.locate(row as usize, error),
            None => error,
        })
    }

    /// An error's record is the row.
    pub(crate) fn compact_cells(&self, cells: &Cells) -> Result<Kept> {
        let (model, mut counts) = (self.encoder.model(), Counts::default());
        let (categorical, numeric) = (model.categorical.len(), model.scales().count());
        let mut rows = vec![0; cells.rows * self.row_size];
        match model.code_size() {
            1 => self.put_codes::<1>(cells, &mut rows, &mut counts)?,
            2 => self.put_codes::<2>(cells, &mut rows, &mut counts)?,
            _ => self.put_codes::<4>(cells, &mut rows, &mut counts)?,
        }
        self.put_numbers(cells, &mut rows, &mut counts);
        let labels = Column::scalars(self.labels(cells, numeric, &mut counts)?);
        let skips = model.missing == Missing::Skip && counts.missing_values > 0;
        let incomplete = skips.then(|| cells.incomplete(categorical, numeric));
        let (weights, incomplete) = (cells.weights.as_deref(), incomplete.as_deref());
        let mut kept = Kept::choose(labels, weights, incomplete, self.missing_label, counts)
            .map_err(|error| error.in_column(self.encoder.label().unwrap_or_default()))?;
        kept.push(Column::dense(rows, cells.rows, &[self.row_size])?);
        Ok(kept)
    }

    /// Writes one value into each row, so many bytes from its start.
    #[inline]
    fn put<const N: usize>(
        &self,
        rows: &mut [u8],
        at: usize,
        values: impl Iterator<Item = [u8; N]>,
    ) {
        for (row, value) in rows.chunks_exact_mut(self.row_size.max(1)).zip(values) {
            row[at..at + N].copy_from_slice(&value);
        }
    }

    fn put_codes<const N: usize>(
        &self,
        cells: &Cells,
        rows: &mut [u8],
        counts: &mut Counts,
    ) -> Result<()> {
        let model = self.encoder.model();
        let narrow = |code: usize| std::array::from_fn(|at| code.to_le_bytes()[at]);
        for (at, column) in model.categorical.iter().enumerate() {
            let (coded, known) = (&cells.categorical[at], &column.levels);
            let none = known.len();
            let mode = column.mode.as_ref().filter(|_| model.missing == Missing::MeanMode);
            let missing = mode.and_then(|mode| known.index_of(mode)).unwrap_or(none);
            let unseen = if model.missing_bucket { none } else { missing };
            let found = self.look_up(coded, known, &column.name, &mut counts.unseen_levels)?;
            let found = found.into_iter().map(|code| code.unwrap_or(unseen));
            let table: Vec<[u8; N]> = [missing].into_iter().chain(found).map(narrow).collect();
            counts.missing_values += coded.codes.iter().filter(|&&code| code == 0).count() as u64;
            self.put(rows, at * N, coded.codes.iter().map(|&code| table[code as usize]));
        }
        Ok(())
    }

    /// The encoder's code for each level of a batch, and a count of the rows that have none.
    fn look_up(
        &self,
        coded: &Coded,
        known: &Levels,
        column: &str,
        unseen: &mut u64,
    ) -> Result<Vec<Option<usize>>> {
        let found = coded.find_in(known);
        let Some(first) = found.iter().position(Option::is_none) else { return Ok(found) };
        let unknown = || {
            let level = String::from_utf8_lossy(coded.levels().nth(first).unwrap_or_default());
            let message = format!("the encoder has no level {level:?}");
            Error::new(ErrorKind::Value, message).in_column(column)
        };
        if self.refuse_unseen {
            return Err(unknown().at_record(coded.first_row(first + 1)));
        }
        if self.encoder.label() == Some(column) {
            self.unseen_class.call_once(|| self.context.note(unknown().to_string()));
        }
        let frequencies = coded.frequencies().into_iter().skip(1).zip(&found);
        *unseen += frequencies.filter(|(_, code)| code.is_none()).map(|(n, _)| n).sum::<u64>();
        Ok(found)
    }

    fn put_numbers(&self, cells: &Cells, rows: &mut [u8], counts: &mut Counts) {
        let (model, mut scaled) = (self.encoder.model(), Vec::new());
        let starts = (model.code_size() * model.categorical.len()..).step_by(size_of::<f32>());
        for ((at, &scale), start) in model.scales().enumerate().zip(starts) {
            let values = cells.numbers(at);
            scaled.clear();
            scaled.extend(
                values.iter().map(|&x| scale.apply(if x.is_nan() { scale.fill } else { x })),
            );
            counts.missing_values += values.iter().filter(|value| value.is_nan()).count() as u64;
            counts.infinite_values += count_infinite(&scaled);
            self.put(rows, start, scaled.iter().map(|number| number.to_le_bytes()));
        }
    }

    fn labels(&self, cells: &Cells, numeric: usize, counts: &mut Counts) -> Result<Vec<f32>> {
        let model = self.encoder.model();
        match &model.label {
            None => Ok(vec![NO_LABEL; cells.rows]),
            Some(Label::Numeric { scale, .. }) => {
                // Every NaN is made the same one, as processors differ in which they pass on.
                let scaled = |&y: &f64| if y.is_nan() { f32::NAN } else { scale.apply(y) };
                let labels: Vec<f32> = cells.numbers(numeric).iter().map(scaled).collect();
                counts.infinite_values += count_infinite(&labels);
                Ok(labels)
            }
            Some(Label::Categorical { name, classes }) => {
                let coded = &cells.categorical[model.categorical.len()];
                let found = self.look_up(coded, classes, name, &mut counts.unseen_labels)?;
                let found = found.iter().map(|code| code.unwrap_or(classes.len()) as f32);
                let table: Vec<f32> = [f32::NAN].into_iter().chain(found).collect();
                Ok(coded.codes.iter().map(|&code| table[code as usize]).collect())
            }
        }
    }
}

fn count_infinite(numbers: &[f32]) -> u64 {
    numbers.iter().filter(|number| number.is_infinite()).count() as u64
}
