//! The categorical columns of one batch, as codes.

use std::io::Write;

use feedline_columns::{Column, Element, with_element};

use super::dictionary::{Dictionary, Shortcuts, StringList};

/// The room that the levels of a batch get at first.
const USUAL_LEVELS: usize = 50;

/// A categorical column of one batch. Each level is looked up once, however many rows have it.
#[derive(Default)]
pub(super) struct Coded {
    /// The texts that mean a missing value, and then the levels.
    strings: StringList,
    na_values: usize,
    /// 0 for a missing value, and from 1 up for the levels in the order of their first rows.
    pub(super) codes: Vec<u32>,
    /// For lists, where the codes of each row end. Otherwise a row has one.
    ends: Option<Vec<usize>>,
}

impl Coded {
    /// A column that the table lacks.
    pub(super) fn missing(rows: usize) -> Self {
        Self { codes: vec![0; rows], ..Self::default() }
    }

    /// The values of each row as a list. One that is null has a missing value.
    pub(super) fn read_lists(column: &Column, na_values: &[String]) -> Self {
        // What lies under a null row is no level.
        let rows = Vec::from_iter((0..column.rows()).filter(|&row| column.is_valid(row)));
        let lists = if rows.len() < column.rows() { column.take(&rows) } else { column.clone() };
        let mut items = Column::scalars(lists.values().clone());
        let last_level = lists.layout().depth().checked_sub(1);
        if let Some(validity) = last_level.and_then(|level| lists.item_validity(level)) {
            items = items.with_validity(validity.clone());
        }
        let items = Self::read(&items, na_values);
        let (mut codes, mut ends, mut list) = (Vec::new(), Vec::new(), 0);
        for row in 0..column.rows() {
            if column.is_valid(row) {
                codes.extend_from_slice(&items.codes[lists.row_range(list)]);
                list += 1;
            } else {
                codes.push(0);
            }
            ends.push(codes.len());
        }
        Self { codes, ends: Some(ends), ..items }
    }

    pub(super) fn read(column: &Column, na_values: &[String]) -> Self {
        let mut dictionary = Dictionary::with_capacity(column.rows().min(USUAL_LEVELS), 0);
        for text in na_values {
            dictionary.intern(text.as_bytes());
        }
        let na_values = dictionary.len();
        let mut codes = with_element!(column.data_type(), T => {
            intern_numbers::<T>(column, &mut dictionary)
        }, _ => intern_strings(column, &mut dictionary));
        codes.iter_mut().for_each(|code| *code = code.saturating_sub(na_values as u32));
        Self { strings: dictionary.into_strings(), na_values, codes, ends: None }
    }

    /// The levels, from code 1 up.
    pub(super) fn levels(&self) -> impl Iterator<Item = &[u8]> {
        (self.na_values..self.strings.len()).map(|number| self.strings.get(number))
    }

    /// How many rows have each code.
    pub(super) fn frequencies(&self) -> Vec<u64> {
        let mut frequencies = vec![0; 1 + self.strings.len() - self.na_values];
        self.codes.iter().for_each(|&code| frequencies[code as usize] += 1);
        frequencies
    }

    pub(super) fn first_row(&self, code: usize) -> u64 {
        let first = self.codes.iter().position(|&other| other as usize == code).unwrap_or(0);
        self.ends.as_ref().map_or(first, |ends| ends.partition_point(|&end| end <= first)) as u64
    }

    pub(super) fn codes_of(&self, row: usize) -> &[u32] {
        let Some(ends) = &self.ends else { return &self.codes[row..=row] };
        &self.codes[row.checked_sub(1).map_or(0, |before| ends[before])..ends[row]]
    }

    pub(super) fn size(&self) -> usize {
        let ends = self.ends.as_deref().map_or(0, size_of_val);
        size_of::<Self>() + self.strings.size() + size_of_val(&*self.codes) + ends
    }
}

/// One more than the number of each row's level, and 0 for a null.
#[inline(never)]
fn intern_strings(column: &Column, dictionary: &mut Dictionary) -> Vec<u32> {
    let mut codes = vec![0; column.rows()];
    let Some(strings) = column.values().as_strings() else { return codes };
    let (validity, bytes, mut shortcuts) =
        (column.validity(), &**strings.bytes(), Shortcuts::new(codes.len()));
    for (row, (code, ends)) in codes.iter_mut().zip(strings.offsets().windows(2)).enumerate() {
        if validity.is_none_or(|validity| validity.is_valid(row)) {
            *code = shortcuts.intern(bytes, ends[0] as usize..ends[1] as usize, dictionary) + 1;
        }
    }
    codes
}

/// A number's level is its shortest text, so that it is the same level in a table of any format.
fn intern_numbers<T: Element>(column: &Column, dictionary: &mut Dictionary) -> Vec<u32> {
    let (values, mut text) = (column.values().as_slice::<T>().unwrap_or_default(), Vec::new());
    let coded = |(row, value): (usize, &T)| {
        text.clear();
        let _ = write!(text, "{value}"); // A vector takes every write.
        match &text[..] {
            _ if !column.is_valid(row) => 0,
            b"NaN" => 0,
            b"-0" => dictionary.intern(b"0") + 1,
            level => dictionary.intern(level) + 1,
        }
    };
    values.iter().enumerate().map(coded).collect()
}
