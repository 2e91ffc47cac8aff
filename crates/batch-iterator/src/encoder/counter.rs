//! Counting the levels of a column, and putting levels and columns in H2O's order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use feedline_columns::Field;
use feedline_io::{Error, ErrorKind, Result};

use super::Levels;
use super::calendar::type_of_texts;
use super::cells::{not_a_number, parse_number};
use super::coded::Coded;
use super::dictionary::Dictionary;
use super::model::Categorical;

/// Words that a reader takes for a missing number, so that they are not why a column is text.
const USUAL_GAPS: [&str; 5] = ["", "na", "n/a", "null", "none"];

/// The levels of one column so far.
pub(super) struct LevelCounter {
    /// The column's place in the schema.
    pub(super) column: usize,
    /// The user has said that it is categorical.
    is_declared: bool,
    /// If it is hashed, no level is counted.
    buckets: Option<u32>,
    levels: Dictionary,
    frequencies: Vec<u64>,
    /// What to report if the column turns out to be numbers with a few words among them.
    first_word: Option<Error>,
}

impl LevelCounter {
    pub(super) fn new(column: usize, is_declared: bool, buckets: Option<u32>) -> Self {
        let (levels, frequencies) = Default::default();
        Self { column, is_declared, buckets, levels, frequencies, first_word: None }
    }

    pub(super) fn size(&self) -> usize {
        self.levels.size() + size_of_val(&*self.frequencies)
    }

    /// `locate` adds the place of a row to an error.
    pub(super) fn add(
        &mut self,
        coded: &Coded,
        frequencies: &[u64],
        locate: impl Fn(usize, Error) -> Error,
    ) -> Result<()> {
        for (code, level) in (1..).zip(coded.levels()).take_while(|_| self.buckets.is_none()) {
            let number = self.levels.intern(level) as usize;
            if number == self.frequencies.len() {
                let here = |error| locate(coded.first_row(code) as usize, error);
                if str::from_utf8(level).is_err() {
                    let error = Error::new(ErrorKind::Value, "a level is not UTF-8 text");
                    return Err(here(
                        error.with_hint("name the column in `hash=`, or in `ignore=`"),
                    ));
                } else if number >= i32::MAX as usize {
                    return Err(here(Error::new(ErrorKind::Limit, "there are 2^31 levels")));
                } else if !self.is_declared && self.first_word.is_none() && is_word(level) {
                    self.first_word = Some(here(not_a_number(level)));
                }
                self.frequencies.push(0);
            }
            self.frequencies[number] += frequencies[code];
        }
        Ok(())
    }

    /// The levels that are frequent enough, in order.
    pub(super) fn finish(mut self, field: &Field, most: usize, least: u64) -> Result<Categorical> {
        self.refuse_stray_words()?;
        // The counts and the table go as soon as they can, so that the ordered copy has their room.
        let (texts, frequencies) = (self.levels.into_strings(), self.frequencies);
        let text = |number: u32| texts.get(number as usize);
        let frequency = |number: u32| frequencies[number as usize];
        let mut order = Vec::from_iter((0..texts.len() as u32).filter(|&n| frequency(n) >= least));
        if field.data_type.stand_in().is_numeric() {
            order.sort_by_cached_key(|&number| by_value(text(number)));
        } else {
            order.sort_unstable_by_key(|&number| text(number));
        }
        let rank = |order: &[u32], place: usize| (Reverse(frequency(order[place])), place);
        if order.len() > most {
            let mut places = Vec::from_iter(0..order.len());
            places.select_nth_unstable_by_key(most, |&place| rank(&order, place));
            places[..most].sort_unstable();
            order = places[..most].iter().map(|&place| order[place]).collect();
        }
        let mode = (0..order.len()).min_by_key(|&place| rank(&order, place));
        drop(frequencies);
        let bytes = order.iter().map(|&number| text(number).len()).sum();
        let mut levels = Dictionary::with_capacity(order.len(), bytes);
        for number in order {
            levels.intern(text(number));
        }
        let levels = Levels::new(levels);
        let mode = mode.map(|place| levels[place].to_owned());
        Ok(Categorical { name: field.name.clone(), levels, mode, buckets: self.buckets })
    }

    /// Times that begin only after the first rows, or that are in lists, must not become levels.
    pub(super) fn refuse_times(&self) -> Result<()> {
        let levels = (0..self.levels.len()).map(|at| self.levels.get(at));
        if self.is_declared || type_of_texts(levels).is_none() {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Value, format!("{} times would be levels", self.levels.len()))
            .with_hint("name the column in `calendar=`, `categorical=` or `ignore=`"))
    }

    /// One typing error must not turn a column of numbers into thousands of levels.
    fn refuse_stray_words(&mut self) -> Result<()> {
        let Some(error) = self.first_word.take() else { return Ok(()) };
        let rows_where = |test: fn(&[u8]) -> bool| -> u64 {
            let levels = (0..self.levels.len()).filter(|&at| test(self.levels.get(at)));
            levels.map(|at| self.frequencies[at]).sum()
        };
        let hint = "most of the column is numbers: correct the cell, name it with `na=`, or name \
                    the column with `categorical=`";
        if rows_where(|level| parse_number(level).is_some()) > rows_where(is_word) {
            return Err(error.with_hint(hint));
        }
        Ok(())
    }
}

fn is_word(level: &[u8]) -> bool {
    let is_gap = USUAL_GAPS.iter().any(|gap| gap.as_bytes().eq_ignore_ascii_case(level));
    !is_gap && parse_number(level).is_none()
}

/// A key that sorts the text of numbers by value: as floats, and where those tie as integers.
fn by_value(level: &[u8]) -> (i64, i128, bool) {
    let bits = parse_number(level).unwrap_or(0.0).to_bits() as i64;
    let whole = str::from_utf8(level).ok().and_then(|text| text.parse().ok());
    (if bits < 0 { bits ^ i64::MAX } else { bits }, whole.unwrap_or(0), level == b"true")
}

/// The order of columns with these numbers of levels: most first, with ties as H2O leaves them.
///
/// H2O runs an exchange sort, which is quadratic and not stable. It comes to the same as adding
/// each column behind its equals, while each group with fewer levels sends its first to its back.
pub(super) fn column_order(levels: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut groups = BTreeMap::<usize, VecDeque<usize>>::new();
    for (column, count) in levels.enumerate() {
        groups.range_mut(..count).for_each(|(_, group)| group.rotate_left(1));
        groups.entry(count).or_default().push_back(column);
    }
    groups.into_values().rev().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_of_columns_is_that_of_the_exchange_sort() {
        for digits in 0..4usize.pow(7) {
            let counts: Vec<usize> = (0..7).map(|place| digits >> (2 * place) & 3).collect();
            let mut order = Vec::from_iter(0..7);
            for (i, j) in (0..7).flat_map(|i| (i + 1..7).map(move |j| (i, j))) {
                if counts[order[i]] < counts[order[j]] {
                    order.swap(i, j);
                }
            }
            assert_eq!(column_order(counts.into_iter()), order);
        }
    }
}
