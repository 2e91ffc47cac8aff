//! Whether a row holds names or data, to judge by the rows below it.

use std::collections::{HashMap, HashSet};

use super::sample::{Holding, Look, Sample};

/// What a row is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// Words above numbers.
    Names,
    /// Numbers that are labels, such as years.
    Labels,
    /// It could be either.
    Doubtful,
    /// Words above words, or above nothing.
    Words,
    Data,
}

impl Sample<'_> {
    pub(super) fn verdict(&self, at: usize) -> Verdict {
        let numbers = self.looks(at).iter().filter_map(|look| look.number()).count();
        let figures = self.columns_of(Holding::Figures).filter(|&it| self.is_alike(at, it)).count();
        if numbers + figures == 0 {
            return match self.misplaced(at).next() {
                Some(_) => Verdict::Names,
                None => self.verdict_on_words(at),
            };
        }
        // One stray word in a row of numbers does not make it a header.
        let words = self.misplaced(at).filter(|&column| self.has_only_numbers(at, column)).count();
        let has_level =
            || numbers > 0 && self.columns_of(Holding::Words).any(|it| self.recurs(at, it));
        // Above the times or numbers that the rows start with, it leaves doubt.
        let has_digits = |row: usize| self.look(row, 0).has_digits();
        let names_key = self.look(at, 0) == Look::Word
            && self.misplaced(at).next() == Some(0)
            && self.rows_below(at).all(has_digits)
            && self.rows_below(at).count() > 3;
        match self.signs_of_labels(at, words > 0 || names_key) {
            3.. => Verdict::Labels,
            _ if words >= numbers && words > figures && !has_level() => Verdict::Names,
            signs if signs == 2 || names_key || self.may_be_ids(at) => Verdict::Doubtful,
            _ => Verdict::Data,
        }
    }

    /// The columns in which a row has a word above numbers or dates, and the word does not recur.
    pub(super) fn misplaced(&self, at: usize) -> impl Iterator<Item = usize> {
        let is_unlike = move |column: usize| match (self.columns[column], self.look(at, column)) {
            (Holding::Numbers, look) => matches!(look, Look::Word | Look::Figure),
            (Holding::Figures, Look::Word) => {
                !self.content(at, column).iter().any(u8::is_ascii_digit)
                    || self.body.iter().all(|&row| self.look(row, column) != Look::Word)
                        && self.body.iter().any(|&row| self.look(row, column).number().is_some())
            }
            _ => false,
        };
        (0..self.columns.len()).filter(move |&column| is_unlike(column) && !self.recurs(at, column))
    }

    /// How many different words those are.
    pub(super) fn count_names(&self, at: usize) -> usize {
        self.misplaced(at).map(|column| self.content(at, column)).collect::<HashSet<_>>().len()
    }

    /// Whether all the data of a column below a row are numbers or missing.
    pub(super) fn has_only_numbers(&self, at: usize, column: usize) -> bool {
        let data = self.rows_below(at).filter(|&row| self.has_number(row));
        let mut looks = data.map(|row| self.look(row, column));
        self.columns[column] == Holding::Numbers
            && looks.all(|look| look.is_blank() || look.number().is_some())
    }

    /// Whether a cell is a figure with the pattern of one below it.
    fn is_alike(&self, at: usize, column: usize) -> bool {
        self.look(at, column) == Look::Figure && {
            let own = pattern(self.content(at, column));
            self.body.contains(&at) && at > 0
                || self.rows_below(at).any(|row| pattern(self.content(row, column)) == own)
        }
    }

    /// Of a row that has no number, and no word above any.
    fn verdict_on_words(&self, at: usize) -> Verdict {
        let columns = 0..self.columns.len();
        let words = self.looks(at).iter().filter(|look| !look.is_blank()).count();
        let recurring = Vec::from_iter(columns.clone().filter(|&column| self.recurs(at, column)));
        // pandas and R leave the first column without a name.
        let lacks_name = |column| match self.look(at, column) {
            Look::Empty => column > 0,
            look => look == Look::Mark,
        };
        let lacks_names = self.columns_of(Holding::Numbers).any(lacks_name);
        if words == 0
            || at + 1 < self.rows.len() && self.line(at + 1) == self.line(at)
            || columns.len() > 1 && recurring.len() * 2 > columns.len()
            || recurring.iter().any(|&column| self.columns[column] == Holding::Numbers)
            || lacks_names && (words == 1 || self.looks(at).contains(&Look::Mark))
        {
            return Verdict::Data;
        }
        let all_below = |column: usize, test: &dyn Fn(&[u8]) -> bool| {
            self.rows_below(at).count() > 3
                && self.rows_below(at).all(|row| test(self.content(row, column)))
        };
        if recurring.iter().any(|&column| self.repeats_itself(at, column)) {
            // A column may be named after one of its levels, as `spam` is.
            let is_name = |column: usize| {
                let cell = self.content(at, column);
                is_plain_word(cell) && all_below(column, &|other| !is_plain_word(other))
            };
            return if columns.clone().any(is_name) { Verdict::Doubtful } else { Verdict::Data };
        }
        let is_code = |column: usize| {
            let own = pattern(self.content(at, column));
            own.contains(&b'0') && all_below(column, &|other| pattern(other) == own)
        };
        let is_sentence = |column: usize| {
            let cell = self.content(at, column);
            matches!(cell.last(), Some(b'.' | b'?' | b'!'))
                || cell.split(|&it| it == b' ').count() > 4
        };
        let is_doubtful = lacks_names
            || self.has_copy(at) && columns.len() > 1
            || columns.clone().all(|column| is_code(column) || is_sentence(column));
        if is_doubtful { Verdict::Doubtful } else { Verdict::Words }
    }

    /// How often each cell of a column occurs below a row.
    fn counts(&self, at: usize, column: usize) -> Vec<usize> {
        let mut counts = HashMap::new();
        self.rows_below(at)
            .for_each(|row| *counts.entry(self.content(row, column)).or_insert(0) += 1);
        counts.into_values().collect()
    }

    /// Whether they occur twice on average.
    fn repeats_itself(&self, at: usize, column: usize) -> bool {
        let counts = self.counts(at, column);
        counts.iter().sum::<usize>() >= 2 * counts.len().max(1)
    }

    /// Whether nearly all of them occur again, so that one which does not is likely their name.
    pub(super) fn has_categories(&self, at: usize, column: usize) -> bool {
        let counts = self.counts(at, column);
        let (all, single) =
            (counts.iter().sum::<usize>(), counts.iter().filter(|&&it| it == 1).count());
        let is_filled = self.rows_below(at).any(|row| !self.look(row, column).is_blank());
        is_filled && all > 2 && single * 20 < all
    }

    /// Whether a row may name its columns by ids in no order: it starts with a word that does not
    /// recur, and goes on with whole numbers that are each unlike all below them.
    fn may_be_ids(&self, at: usize) -> bool {
        let rows = Vec::from_iter(self.rows_below(at));
        let is_unlike_column = |column: usize| {
            let Some(id) = self.look(at, column).number() else { return false };
            let below = || rows.iter().filter_map(|&row| self.look(row, column).number());
            let is_outside = below().all(|it| it < id / 2.0) || below().all(|it| it > id * 2.0);
            id.fract() == 0.0 && id > 0.0 && (is_outside || below().all(|it| it.fract() != 0.0))
        };
        self.columns.len() > 2
            && rows.len() > 3
            && self.look(at, 0) == Look::Word
            && !self.recurs(at, 0)
            && (1..self.columns.len()).all(is_unlike_column)
    }

    /// How strongly the numbers of a row look like labels: years, wavelengths, or the 0, 1, 2 that
    /// pandas gives an array. Each sign is rare in a row of data, and three are taken as proof.
    fn signs_of_labels(&self, at: usize, has_word_above_numbers: bool) -> usize {
        let in_row = |(column, look): (usize, &Look)| Some((column, look.number()?));
        let cells = Vec::from_iter(self.looks(at).iter().enumerate().filter_map(in_row));
        let labels = Vec::from_iter(cells.iter().map(|&(_, number)| number));
        let rows = Vec::from_iter(self.rows_below(at));
        let below = |column| rows.iter().filter_map(move |&row| self.look(row, column).number());
        let pairs =
            || cells.iter().flat_map(|&(it, label)| below(it).map(move |value| (label, value)));
        let mostly = |test: fn(f64) -> bool| {
            pairs().filter(|&(_, value)| test(value)).count() * 2 > pairs().count()
        };

        let has_words = self.looks(at).contains(&Look::Word);
        let is_corner = self.look(at, 0) == Look::Empty
            && rows.iter().all(|&row| self.look(row, 0) != Look::Empty || self.filled(row) == 0);
        let are_years = labels.iter().all(|&it| is_year(it));
        let counts_from = |start: u32| {
            (start..)
                .zip(&cells)
                .all(|(n, &(it, _))| self.content(at, it) == n.to_string().as_bytes())
        };
        let are_positions =
            counts_from(0) && labels.len() + usize::from(is_corner) == self.looks(at).len();
        let is_series = labels.len() > 1 && (is_ordered(&labels) || are_years);
        let is_named = are_years && (has_words || is_corner) || are_positions;
        let recurring = cells.iter().filter(|&&(column, _)| self.recurs(at, column)).count();
        let is_typical = (recurring * 2 > cells.len() || are_positions && self.has_copy(at))
            && labels.len() < 5
            && !is_corner;
        if labels.is_empty() || rows.is_empty() || !is_series && !is_named || is_typical {
            return 0;
        }
        let is_above_words = cells.iter().any(|&(it, _)| {
            below(it).next().is_none() && rows.iter().any(|&row| !self.look(row, it).is_blank())
        });
        if are_positions && is_above_words {
            return 3;
        }
        if pairs().next().is_none() {
            return if is_series && (is_named || labels.len() >= 5) { 3 } else { 0 };
        }

        let is_unlike_rows = |test: fn(&[f64]) -> bool| {
            let numbers = |&row: &usize| {
                Vec::from_iter(cells.iter().filter_map(|&(it, _)| self.look(row, it).number()))
            };
            let alike = rows.iter().map(numbers).filter(|it| it.len() == labels.len() && test(it));
            test(&labels) && alike.count() * 2 <= rows.len()
        };
        let has_name = has_word_above_numbers || is_corner;
        // Small examples of data often start with 1, 2, 3.
        let is_plain_count = counts_from(1) && labels.len() < 5;
        let has_even_steps = labels.len() > 2 && !is_plain_count && is_unlike_rows(has_even_steps);
        let is_long_series = labels.len() >= 10 && is_unlike_rows(is_ordered);
        let is_far = |factor: f64| {
            pairs().all(|(label, value)| {
                label >= 100.0 && !(1.0 / factor..factor).contains(&(value / label))
            })
        };
        let are_only_whole =
            labels.iter().all(|it| it.fract() == 0.0) && mostly(|value| value.fract() != 0.0);
        let signs = [
            has_name,
            has_name && (counts_from(0) || counts_from(1)),
            counts_from(0) || are_years,
            has_even_steps,
            has_even_steps && (labels.len() >= 5 || are_years),
            is_long_series,
            is_long_series,
            are_only_whole,
            are_only_whole && has_words && labels.len() > 2,
            are_years && mostly(|value| !is_year(value)),
            if are_years {
                mostly(|value| !(1000.0..3000.0).contains(&value))
            } else {
                is_far(2.0)
            },
            is_far(50.0),
        ];
        let signs = signs.into_iter().filter(|&sign| sign).count();
        // An index or a time also starts at 0, but then rises.
        let rises = || [0.0].into_iter().chain(below(0)).is_sorted();
        if are_positions && recurring == 0 && !rises() {
            signs.max(2)
        } else if labels.len() == 1 && !is_corner && (signs == 3 || are_positions) {
            // One number proves less than a series does.
            signs - 1
        } else {
            signs
        }
    }
}

/// The order of digits, letters and signs in a cell.
fn pattern(cell: &[u8]) -> Vec<u8> {
    let class = |&byte: &u8| match byte {
        b'0'..=b'9' => b'0',
        _ if byte.is_ascii_alphabetic() => b'a',
        _ => byte,
    };
    let mut classes = Vec::from_iter(cell.iter().map(class));
    classes.dedup();
    classes
}

/// Whether a cell is spelt as programs name their columns.
fn is_plain_word(cell: &[u8]) -> bool {
    !cell.is_empty() && cell.iter().all(|&byte| byte.is_ascii_lowercase() || byte == b'_')
}

fn is_year(number: f64) -> bool {
    number.fract() == 0.0 && (1800.0..=2100.0).contains(&number)
}

/// Whether each number is above the one before it, or each below.
fn is_ordered(numbers: &[f64]) -> bool {
    numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b)
}

fn has_even_steps(numbers: &[f64]) -> bool {
    let step = numbers[1] - numbers[0];
    numbers.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() < step.abs() / 50.0)
}
