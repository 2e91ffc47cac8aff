//! From cells to compact rows: a code for each level, and the scaled numbers.

use std::sync::Once;

use feedline_columns::{Batch, Column, DataType, Field, Layout, Source};
use feedline_io::{Context, Error, ErrorKind, Result};

use super::cells::{Cells, entries_of};
use super::coded::Coded;
use super::fitness::{check_absent, check_conventions};
use super::model::{Categorical, Label, Numeric};
use super::roles::Roles;
use super::{EncodeOptions, Encoder, Levels, Missing, entries, hashing};
use crate::counts::in_source;
use crate::kept::{self, Kept, LABEL_FILLER};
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
        options.check_label_dtype()?;
        let roles = Roles::for_encoding(source.schema(), model).map_err(located)?;
        check_conventions(encoder, source, options).map_err(located)?;
        // A table that is to be scored has no labels, unless NaN is asked for in their place.
        let has_labels = roles.label.is_some()
            || model.label.is_some() && options.missing_label == Some(MissingLabel::Keep);
        check_absent(encoder, &roles.inputs.schema, options, context).map_err(located)?;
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
        let varies = self.encoder.model().has_entries();
        let layout = if varies { Layout::Ragged(1) } else { Layout::Dense(vec![self.row_size]) };
        Field::new("compact", DataType::U8, layout)
    }

    /// The column of labels.
    pub(crate) fn label_field(&self) -> Field {
        let data_type = self.options.label_dtype.filter(|_| self.has_labels);
        Field::new("label", data_type.unwrap_or(DataType::F32), Layout::SCALAR)
    }

    pub(crate) fn has_labels(&self) -> bool {
        self.has_labels
    }

    pub(crate) fn compact(&self, batch: &Batch, context: &Context) -> Result<Kept> {
        self.compact_cells(Cells::read(batch, &self.roles, context)?)
    }

    pub(crate) fn compact_cells(&self, mut cells: Cells) -> Result<Kept> {
        if self.options.label_dtype.is_none() {
            cells.changes.count += cells.label_changes.count;
            cells.changes.first = cells.changes.first.take().or(cells.label_changes.first.take());
        }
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
        let compact = if model.has_entries() {
            self.with_entries(cells, &rows, &mut counts)?
        } else {
            Column::dense(rows, cells.rows, &[self.row_size])?
        };
        let labels = Column::scalars(self.labels(cells, numeric, &mut counts)?);
        let typed = self.typed_labels(cells, &labels, &mut counts);
        let skips = model.missing == Missing::Skip && counts.missing_values > 0;
        let incomplete = skips.then(|| cells.incomplete(categorical, numeric));
        let (weights, incomplete) = (cells.weights.as_deref(), incomplete.as_deref());
        let missing_label = self.options.missing_label.unwrap_or_default();
        let in_label = |error: Error| error.in_column(self.encoder.label().unwrap_or_default());
        let mut kept =
            Kept::choose(labels, weights, incomplete, missing_label, counts).map_err(in_label)?;
        typed.map_err(in_label)?.into_iter().for_each(|labels| kept.replace_labels(labels));
        kept.push(compact);
        Ok(kept)
    }

    /// The rows of a fixed size, each with its [entries] behind it.
    fn with_entries(&self, cells: &Cells, fixed: &[u8], counts: &mut Counts) -> Result<Column> {
        let model = self.encoder.model();
        let tables =
            model.lists.iter().zip(&cells.lists).map(|(it, coded)| self.codes(it, coded, counts));
        let tables = tables.collect::<Result<Vec<_>>>()?;
        let (mut bytes, mut offsets) = (Vec::new(), vec![0]);
        for row in 0..cells.rows {
            bytes.extend_from_slice(&fixed[row * self.row_size..][..self.row_size]);
            let mut put = |word: u32| bytes.extend_from_slice(&word.to_le_bytes());
            for (coded, table) in cells.lists.iter().zip(&tables) {
                put(coded.codes_of(row).len() as u32);
                coded.codes_of(row).iter().for_each(|&code| put(table[code as usize] as u32));
            }
            for (vectors, Numeric { name, scales }) in cells.vectors.iter().zip(&model.vectors) {
                if !vectors.is_valid(row) {
                    counts.missing_values += scales.len() as u64;
                    put(entries::MISSING);
                    continue;
                }
                put(entries_of(vectors, row).len() as u32);
                for (index, value) in entries_of(vectors, row) {
                    let scale = scales[index];
                    let scaled = scale.apply(if value.is_nan() { scale.fill } else { value });
                    counts.missing_values += u64::from(value.is_nan());
                    self.check_infinite(&[value], &[scaled], counts).map_err(|mut error| {
                        error.take_record();
                        error.at_record(row as u64).in_column(name)
                    })?;
                    put(index as u32);
                    put(scaled.to_bits());
                }
            }
            offsets.push(bytes.len() as i64);
        }
        Column::ragged(bytes, offsets)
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
            let coded = &cells.categorical[at];
            let table: Vec<[u8; N]> =
                self.codes(column, coded, counts)?.into_iter().map(narrow).collect();
            self.put(rows, at * N, coded.codes.iter().map(|&code| table[code as usize]));
        }
        Ok(())
    }

    /// The encoder's code for each code of a batch.
    fn codes(
        &self,
        column: &Categorical,
        coded: &Coded,
        counts: &mut Counts,
    ) -> Result<Vec<usize>> {
        let (model, known, none) = (self.encoder.model(), &column.levels, column.count());
        let mode = column.mode.as_ref().filter(|_| model.missing == Missing::MeanMode);
        let missing = mode.and_then(|mode| known.index_of(mode)).unwrap_or(none);
        let unseen = if model.missing_bucket { none } else { missing };
        counts.missing_values += coded.codes.iter().filter(|&&code| code == 0).count() as u64;
        let mut codes = vec![missing];
        if let Some(buckets) = column.buckets {
            codes.extend(coded.levels().map(|level| hashing::bucket(level, buckets)));
        } else {
            let found = self.look_up(coded, known, &column.name, &mut counts.unseen_levels)?;
            codes.extend(found.into_iter().map(|code| code.unwrap_or(unseen)));
        }
        Ok(codes)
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

    /// The labels in the type that is asked for, if one is. `singles` are the same as `f32`.
    fn typed_labels(
        &self,
        cells: &Cells,
        singles: &Column,
        counts: &mut Counts,
    ) -> Result<Option<Column>> {
        let Some(data_type) = self.options.label_dtype.filter(|_| self.has_labels) else {
            return Ok(None);
        };
        let model = self.encoder.model();
        let Some(Label::Numeric { scale, .. }) = &model.label else {
            return kept::cast_labels(singles, data_type, self.options.lossy, counts).map(Some);
        };
        let values = cells.numbers(model.scales().count());
        // Such an integer may have been rounded on its way here.
        let is_unsure = |value: &f64| value.is_finite() && value.abs() >= 2f64.powi(53);
        if let Some(row) = values.iter().position(is_unsure).filter(|_| !data_type.is_float()) {
            let error = Error::new(ErrorKind::Value, "an integer label must be below 2^53");
            return Err(error.at_record(row as u64).with_hint("fit with it in `categorical=`"));
        }
        let scaled = values.iter().map(|value| (value - scale.subtract) * scale.multiply);
        let labels = Column::scalars(Vec::from_iter(scaled));
        kept::cast_labels(&labels, data_type, self.options.lossy, counts).map(Some)
    }
}
