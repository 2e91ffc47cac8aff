//! Whether a row holds names or data, to judge by the rows below it.

use std::collections::HashSet;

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
        match self.signs_of_labels(at, words > 0) {
            3.. => Verdict::Labels,
            _ if words >= numbers && words > figures => Verdict::Names,
            2 => Verdict::Doubtful,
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

    /// Whether all the data of a column below a row are numbers or missing.
    pub(super) fn has_only_numbers(&self, at: usize, column: usize) -> bool {
        let has_number = |row: &usize| self.looks(*row).iter().any(|look| look.number().is_some());
        let mut looks = self.rows_below(at).filter(has_number).map(|row| self.look(row, column));
        self.columns[column] == Holding::Numbers
            && looks.all(|look| look.is_blank() || look.number().is_some())
    }

    /// Whether a cell is a figure with the pattern of digits, letters and signs of one below it.
    fn is_alike(&self, at: usize, column: usize) -> bool {
        let pattern = |row: usize| {
            let class = |&byte: &u8| match byte {
                b'0'..=b'9' => b'0',
                _ if byte.is_ascii_alphabetic() => b'a',
                _ => byte,
            };
            let mut classes = Vec::from_iter(self.content(row, column).iter().map(class));
            classes.dedup();
            classes
        };
        self.look(at, column) == Look::Figure && {
            let own = pattern(at);
            self.body.contains(&at) && at > 0 || self.rows_below(at).any(|row| pattern(row) == own)
        }
    }

    /// Of a row that has no number, and no word above any.
    fn verdict_on_words(&self, at: usize) -> Verdict {
        let columns = 0..self.columns.len();
        let words = self.looks(at).iter().filter(|look| !look.is_blank()).count();
        let recurring = Vec::from_iter(columns.clone().filter(|&column| self.recurs(at, column)));
        let is_data = words == 0
            || columns.len() > 1 && recurring.len() * 2 > columns.len()
            || recurring.iter().any(|&column| {
                self.columns[column] == Holding::Numbers || self.repeats_itself(at, column, 2)
            });
        // pandas and R leave the first column without a name.
        let lacks_name = |column| match self.look(at, column) {
            Look::Empty => column > 0,
            look => look == Look::Mark,
        };
        let lacks_names = self.columns_of(Holding::Numbers).any(lacks_name);
        let has_mark = self.looks(at).contains(&Look::Mark);
        let has_copy = (at + 1..self.rows.len()).any(|row| self.line(row) == self.line(at));
        if is_data || lacks_names && (words == 1 || has_mark) {
            Verdict::Data
        } else if lacks_names || has_copy && columns.len() > 1 {
            Verdict::Doubtful
        } else {
            Verdict::Words
        }
    }

    /// Whether the cells of a column below a row occur so many times, on average.
    pub(super) fn repeats_itself(&self, at: usize, column: usize, times: usize) -> bool {
        let cells = self.rows_below(at).map(|row| self.content(row, column));
        let distinct = cells.clone().collect::<HashSet<_>>().len();
        distinct > 0 && cells.count() >= times * distinct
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
        let mostly = |test: fn(f64, f64) -> bool| {
            pairs().filter(|&(label, value)| test(label, value)).count() * 2 > pairs().count()
        };

        let has_words = self.looks(at).contains(&Look::Word);
        let is_corner = self.look(at, 0) == Look::Empty
            && rows.iter().all(|&row| self.look(row, 0) != Look::Empty || self.filled(row) == 0);
        let are_years = labels.iter().all(|&it| is_year(it));
        let counts_from =
            |start: f64| (0..).zip(&labels).all(|(n, &it)| it == start + f64::from(n));
        let is_series = labels.len() > 1 && (is_ordered(&labels) || are_years);
        let is_named = are_years && (has_words || is_corner) || is_corner && counts_from(0.0);
        let recurring = cells.iter().filter(|&&(column, _)| self.recurs(at, column)).count();
        let is_typical = recurring * 2 > cells.len() && labels.len() < 5 && !is_corner;
        if labels.is_empty() || !is_series && !is_named || is_typical {
            return 0;
        }
        if pairs().next().is_none() {
            return if is_named && is_series && !rows.is_empty() { 3 } else { 0 };
        }

        let is_unlike_rows = |test: fn(&[f64]) -> bool| {
            let numbers = |&row: &usize| {
                Vec::from_iter(cells.iter().filter_map(|&(it, _)| self.look(row, it).number()))
            };
            let alike = rows.iter().map(numbers).filter(|it| it.len() == labels.len() && test(it));
            test(&labels) && alike.count() * 2 <= rows.len()
        };
        let has_even_steps = labels.len() > 2 && is_unlike_rows(has_even_steps);
        let is_long_series = labels.len() >= 10 && is_unlike_rows(is_ordered);
        // Small examples of data often start with 1, 2, 3.
        let is_plain_count = counts_from(1.0) && labels.len() < 5;
        let are_only_whole =
            labels.iter().all(|it| it.fract() == 0.0) && mostly(|_, value| value.fract() != 0.0);
        let signs = [
            has_word_above_numbers || is_corner,
            (has_word_above_numbers || is_corner) && (counts_from(0.0) || counts_from(1.0)),
            counts_from(0.0) || are_years,
            has_even_steps && !is_plain_count,
            has_even_steps && (labels.len() >= 5 || are_years),
            is_long_series,
            is_long_series,
            are_years && mostly(|_, value| !is_year(value)),
            are_years && mostly(|_, value| !(1000.0..3000.0).contains(&value)),
            are_only_whole,
            are_only_whole && has_words && labels.len() > 2,
            pairs().all(|(label, value)| label >= 100.0 && !(0.5..2.0).contains(&(value / label)))
                && !are_years,
            pairs().all(|(label, value)| label >= 100.0 && value.abs() * 50.0 < label),
        ];
        signs.into_iter().filter(|&sign| sign).count()
    }
}

fn is_year(number: f64) -> bool {
    number.fract() == 0.0 && (1900.0..=2100.0).contains(&number)
}

/// Whether each number is above the one before it, or each below.
fn is_ordered(numbers: &[f64]) -> bool {
    numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b)
}

fn has_even_steps(numbers: &[f64]) -> bool {
    let step = numbers[1] - numbers[0];
    numbers.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() < step.abs() / 50.0)
}
