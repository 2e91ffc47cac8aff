//! What the values of a column look like, in constant memory.

use std::collections::HashMap;

use feedline_columns::{Column, DataType, Element, Field, Layout, Strings, with_element};
use feedline_io::Result;

use super::facts::{Bins, ColumnFacts, Range, ValueCount};
use super::histogram::Histogram;

/// Longer strings are content, not levels.
const LONGEST_LEVEL: usize = 200;

pub(super) struct ColumnProfile {
    field: Field,
    present: u64,
    /// The number of values in a ragged or sparse row.
    lengths: RunningRange,
    /// The values that are finite, or the lengths of the strings.
    values: RunningRange,
    histogram: Histogram,
    not_finite: u64,
    /// The count of each value of a scalar column, until there are too many.
    levels: Option<HashMap<Vec<u8>, u64>>,
    most_levels: usize,
}

#[derive(Default)]
struct RunningRange {
    count: u64,
    sum: f64,
    bounds: Option<(f64, f64)>,
}

impl RunningRange {
    fn add(&mut self, value: f64) {
        self.count += 1;
        self.sum += value;
        let (least, most) = self.bounds.unwrap_or((value, value));
        self.bounds = Some((least.min(value), most.max(value)));
    }

    fn range(&self) -> Option<Range> {
        self.bounds.map(|(min, max)| Range { min, mean: self.sum / self.count as f64, max })
    }
}

impl ColumnProfile {
    pub(super) fn new(field: &Field, most_levels: usize) -> Self {
        let is_single = field.layout.width() == Some(1) && matches!(field.layout, Layout::Dense(_));
        Self {
            field: field.clone(),
            present: 0,
            lengths: RunningRange::default(),
            values: RunningRange::default(),
            histogram: Histogram::new(!field.data_type.is_float()),
            not_finite: 0,
            levels: is_single.then(HashMap::new),
            most_levels,
        }
    }

    pub(super) fn add(&mut self, column: &Column) -> Result<()> {
        let column = match column.validity() {
            None => column.clone(),
            Some(_) => {
                column.take(&Vec::from_iter((0..column.rows()).filter(|&r| column.is_valid(r))))
            }
        };
        self.present += column.rows() as u64;
        if let Some(offsets) = column.offsets().first() {
            offsets.windows(2).for_each(|ends| self.lengths.add((ends[1] - ends[0]) as f64));
        }
        with_element!(column.data_type(), T => {
            self.add_levels(column.as_slice::<T>()?);
            self.add_numbers(column.cast_lossy(DataType::F64)?.0.as_slice()?);
        }, _ => column.values().as_strings().into_iter().for_each(|all| self.add_strings(all)));
        Ok(())
    }

    fn add_numbers(&mut self, numbers: &[f64]) {
        let finite = numbers.iter().copied().filter(|number| number.is_finite());
        let before = self.values.count;
        finite.clone().for_each(|number| self.values.add(number));
        self.not_finite += numbers.len() as u64 - (self.values.count - before);
        if let Some((least, most)) = self.values.bounds {
            self.histogram.add(finite, least, most);
        }
    }

    fn add_levels<T: Element>(&mut self, numbers: &[T]) {
        for number in numbers {
            if self.levels.is_none() {
                return;
            }
            self.add_level(format!("{number:?}").as_bytes());
        }
    }

    fn add_strings(&mut self, strings: &Strings) {
        for string in strings.iter() {
            self.values.add(string.len() as f64);
            self.add_level(string);
        }
    }

    fn add_level(&mut self, level: &[u8]) {
        let Some(levels) = &mut self.levels else { return };
        if let Some(count) = levels.get_mut(level) {
            *count += 1;
        } else if levels.len() < self.most_levels
            && level.len() <= LONGEST_LEVEL
            && str::from_utf8(level).is_ok()
        {
            levels.insert(level.into(), 1);
        } else {
            self.levels = None;
        }
    }

    /// The facts, with up to `most_listed` of the commonest values.
    pub(super) fn finish(self, most_listed: usize) -> ColumnFacts {
        let is_numeric = self.field.data_type.is_numeric();
        let (start, width, counts) = self.histogram.bins();
        let mut common: Vec<ValueCount> = (self.levels.iter().flatten())
            .map(|(level, &count)| ValueCount {
                value: String::from_utf8_lossy(level).into(),
                count,
            })
            .collect();
        common.sort_by(|a, b| b.count.cmp(&a.count).then_with(|| a.value.cmp(&b.value)));
        common.truncate(most_listed);
        ColumnFacts {
            kind: self.field.describe(),
            name: self.field.name,
            present: self.present,
            lengths: self.lengths.range(),
            values: self.values.range().filter(|_| is_numeric),
            string_bytes: self.values.range().filter(|_| !is_numeric),
            not_finite: self.not_finite,
            histogram: (!counts.is_empty()).then(|| Bins { start, width, counts: counts.into() }),
            distinct: self.levels.map(|levels| levels.len()),
            common,
        }
    }
}
