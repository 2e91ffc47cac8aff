//! From cells to compact rows: a code for each level, and the scaled numbers.

use std::sync::Once;

use feedline_columns::{Batch, Column, Convention, DataType, Field, Layout, Schema, Source};
use feedline_io::{Context, Error, ErrorKind, Result};

use super::cells::{Cells, Coded};
use super::model::Label;
use super::roles::Roles;
use super::{EncodeOptions, Encoder, Levels, Missing};
use crate::counts::in_source;
use crate::kept::{Kept, LABEL_FILLER};
use crate::{Counts, MissingLabel};

/// An encoder bound to the columns of one source.
pub(crate) struct Compactor {
    encoder: Encoder,
    roles: Roles,
    row_size: usize,
    options: EncodeOptions,
    has_labels: bool,
    /// The first is named, since it is often a known one in another spelling.
    unseen_class: Once,
    context: Context,
}

impl Compactor {
    pub(crate) fn new(
        encoder: &Encoder,
        source: &dyn Source,
        options: &EncodeOptions,
        context: &Context,
    ) -> Result<Self> {
        let (model, located) = (encoder.model(), |error| in_source(error, source));
        let roles = Roles::for_encoding(source.schema(), model).map_err(located)?;
        check_conventions(encoder, source, options).map_err(located)?;
        // A table that is to be scored has no labels, unless NaN is asked for in their place.
        let has_labels = roles.label.is_some()
            || model.label.is_some() && options.missing_label == Some(MissingLabel::Keep);
        check_absent(encoder, source.schema(), options, context).map_err(located)?;
        Ok(Self {
            encoder: encoder.clone(),
            roles,
            row_size: model.compact_size(),
            options: options.clone(),
            has_labels,
            unseen_class: Once::new(),
            context: context.clone(),
        })
    }

    /// The column of compact rows, which follows the labels and weights.
    pub(crate) fn field(&self) -> Field {
        Field::new("compact", DataType::U8, Layout::Dense(vec![self.row_size]))
    }

    pub(crate) fn has_labels(&self) -> bool {
        self.has_labels
    }

    pub(crate) fn compact(&self, batch: &Batch, context: &Context) -> Result<Kept> {
        self.compact_cells(Cells::read(batch, &self.roles, context)?)
    }

    pub(crate) fn compact_cells(&self, mut cells: Cells) -> Result<Kept> {
        if let Some(error) = cells.changes.first.take().filter(|_| !self.options.lossy) {
            return Err(error.with_hint(
                "scale the column or make it categorical when fitting, or accept that with \
                 `lossy=true`",
            ));
        }
        self.compact_rows(&cells).map_err(|mut error| match error.take_record() {
            Some(row) => cells.origin.locate(row as usize, error),
            None => error,
        })
    }

    /// An error's record is the row.
    fn compact_rows(&self, cells: &Cells) -> Result<Kept> {
        let model = self.encoder.model();
        let mut counts = Counts { changed_values: cells.changes.count, ..Counts::default() };
        let (categorical, numeric) = (model.categorical.len(), model.scales().count());
        let mut rows = vec![0; cells.rows * self.row_size];
        match model.code_size() {
            1 => self.put_codes::<1>(cells, &mut rows, &mut counts)?,
            2 => self.put_codes::<2>(cells, &mut rows, &mut counts)?,
            _ => self.put_codes::<4>(cells, &mut rows, &mut counts)?,
        }
        self.put_numbers(cells, &mut rows, &mut counts)?;
        let labels = Column::scalars(self.labels(cells, numeric, &mut counts)?);
        let skips = model.missing == Missing::Skip && counts.missing_values > 0;
        let incomplete = skips.then(|| cells.incomplete(categorical, numeric));
        let (weights, incomplete) = (cells.weights.as_deref(), incomplete.as_deref());
        let missing_label = self.options.missing_label.unwrap_or_default();
        let mut kept = Kept::choose(labels, weights, incomplete, missing_label, counts)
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
        let found = Vec::from_iter(coded.levels().map(|level| known.index_of_value(level)));
        let Some(first) = found.iter().position(Option::is_none) else { return Ok(found) };
        let unknown = || {
            let level = String::from_utf8_lossy(coded.levels().nth(first).unwrap_or_default());
            let message = format!("the encoder has no level {level:?}");
            Error::new(ErrorKind::Value, message).in_column(column)
        };
        if self.options.refuse_unseen {
            return Err(unknown().at_record(coded.first_row(first + 1)));
        }
        if self.encoder.label() == Some(column) {
            self.unseen_class.call_once(|| self.context.note(unknown().to_string()));
        }
        let frequencies = coded.frequencies().into_iter().skip(1).zip(&found);
        *unseen += frequencies.filter(|(_, code)| code.is_none()).map(|(n, _)| n).sum::<u64>();
        Ok(found)
    }

    fn put_numbers(&self, cells: &Cells, rows: &mut [u8], counts: &mut Counts) -> Result<()> {
        let (model, mut scaled) = (self.encoder.model(), Vec::new());
        let starts = (model.code_size() * model.categorical.len()..).step_by(size_of::<f32>());
        let scales =
            model.numeric.iter().flat_map(|it| it.scales.iter().map(|scale| (&it.name, scale)));
        for ((at, (name, &scale)), start) in scales.enumerate().zip(starts) {
            let values = cells.numbers(at);
            scaled.clear();
            scaled.extend(
                values.iter().map(|&x| scale.apply(if x.is_nan() { scale.fill } else { x })),
            );
            counts.missing_values += values.iter().filter(|value| value.is_nan()).count() as u64;
            self.check_infinite(values, &scaled, counts).map_err(|e| e.in_column(name))?;
            self.put(rows, start, scaled.iter().map(|number| number.to_le_bytes()));
        }
        Ok(())
    }

    /// An infinite number stays so, but a finite one must not become so.
    fn check_infinite(&self, values: &[f64], scaled: &[f32], counts: &mut Counts) -> Result<()> {
        let infinite = scaled.iter().filter(|number| number.is_infinite()).count() as u64;
        counts.infinite_values += infinite;
        let overflows = |&row: &usize| scaled[row].is_infinite() && values[row].is_finite();
        if infinite > 0
            && !self.options.lossy
            && let Some(row) = (0..values.len()).find(overflows)
        {
            let message = format!("{:?} would become infinite as float32", values[row]);
            let error = Error::new(ErrorKind::Value, message).at_record(row as u64);
            return Err(error.with_hint("correct it, or accept that with `lossy=true`"));
        }
        Ok(())
    }

    fn labels(&self, cells: &Cells, numeric: usize, counts: &mut Counts) -> Result<Vec<f32>> {
        let model = self.encoder.model();
        match model.label.as_ref().filter(|_| self.has_labels) {
            None => Ok(vec![LABEL_FILLER; cells.rows]),
            Some(Label::Numeric { name, scale }) => {
                // Every NaN is made the same one, as processors differ in which they pass on.
                let scaled = |&y: &f64| if y.is_nan() { f32::NAN } else { scale.apply(y) };
                let values = cells.numbers(numeric);
                let labels: Vec<f32> = values.iter().map(scaled).collect();
                self.check_infinite(values, &labels, counts).map_err(|e| e.in_column(name))?;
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

/// A source that guessed otherwise than the training table was read would give other values.
fn check_conventions(
    encoder: &Encoder,
    source: &dyn Source,
    options: &EncodeOptions,
) -> Result<()> {
    for found in source.conventions().into_iter().filter(|found| !found.is_stated) {
        let (option, guess) = (found.option, &found.value);
        let fitted = encoder.model().conventions.get(option).filter(|it| *it != guess);
        let Some(fitted) = fitted else { continue };
        let (message, hint) = match option {
            Convention::CELLS => {
                let one_more = guess.parse().map(|cells: usize| (cells + 1).to_string());
                let lacks_only_label =
                    one_more.as_ref() == Ok(fitted) && encoder.label() == Some(fitted);
                if lacks_only_label || options.allow_absent {
                    continue;
                }
                (
                    format!(
                        "the table has {guess} columns without names, but the encoder's had {fitted}"
                    ),
                    "give it the same columns, or match them by position with `allow_absent=true`",
                )
            }
            Convention::DELIMITER => (
                format!(
                    "the encoder's table had decimal commas between {fitted:?}, but this one has {guess:?} between its cells"
                ),
                "add `decimal_comma=false` if it has decimal points, and otherwise state `delimiter=`",
            ),
            _ => (
                format!(
                    "the table suggests `{option}={guess}`, but the encoder's was read with `{option}={fitted}`"
                ),
                "state the right one",
            ),
        };
        return Err(Error::new(ErrorKind::Schema, message).with_hint(hint));
    }
    Ok(())
}

/// Refuses a table that lacks a column whose values would have to be made up.
fn check_absent(
    encoder: &Encoder,
    schema: &Schema,
    options: &EncodeOptions,
    context: &Context,
) -> Result<()> {
    let has_labels = encoder.label().is_some_and(|name| schema.index_of(name).is_some());
    for name in encoder.columns().filter(|name| schema.index_of(name).is_none()) {
        let (is_needed, outcome) = if encoder.label() == Some(name) {
            // A table that is to be scored has none, but `Y` for `y` is a label that was renamed.
            let is_alike = |field: &Field| field.name.trim().eq_ignore_ascii_case(name);
            (schema.iter().any(is_alike), "there are no labels")
        } else if encoder.model().weights.as_deref() == Some(name) {
            // Scoring needs no weights, and LIBSVM leaves them out when all are 1.
            let is_vector = name == "weight" && schema.index_of("features").is_some();
            (options.keep_weights && has_labels && !is_vector, "every weight is 1")
        } else {
            (true, "all its values are missing")
        };
        if is_needed && !options.allow_absent {
            let message = format!("there is no column {name:?}, which the encoder was fitted with");
            let hint = format!("rename or add it; with `allow_absent=true`, {outcome}");
            return Err(Error::new(ErrorKind::Schema, message).with_hint(hint));
        }
        context.note(format!("there is no column {name:?}, so {outcome}"));
    }
    Ok(())
}
