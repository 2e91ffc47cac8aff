//! The decimal mark of a file, settled by the columns that can be read in only one way.

use feedline_io::{Error, ErrorKind, Result};

use super::cell::{Cell, Marks, Spelling, shown};
use super::grid::{Grid, Row};

/// What the numbers of each column have shown so far.
pub(super) struct MarkSurvey<'a> {
    columns: Vec<Forms>,
    missing: &'a Spelling,
}

/// The forms of numbers in a column.
#[derive(Clone, Default)]
struct Forms {
    has_words: bool,
    /// Such as `1.5` or `1,234.5`.
    needs_point: bool,
    /// Such as `1,5` or `1.234,5`.
    needs_comma: bool,
    /// Such as `1.234.567`, which may be no number at all.
    has_many_dots: bool,
    /// Whether dots surely stand between thousands, or commas do.
    groups_by_dots: bool,
    groups_by_commas: bool,
    /// Whether there is a whole number with no mark.
    has_small: bool,
    /// The first such as `1.250`, and the first such as `1,250`.
    either_dot: Option<Box<[u8]>>,
    either_comma: Option<Box<[u8]>>,
}

impl Forms {
    fn see(&mut self, text: &[u8]) {
        if text.iter().all(u8::is_ascii_digit) {
            self.has_small = true;
            return;
        }
        let count = |mark| memchr::memchr_iter(mark, text).count();
        let (dots, commas) = (count(b'.'), count(b','));
        let with_point = Marks::Thousands.read(text);
        if dots + commas == 0 && with_point != Cell::Text
            || matches!(with_point, Cell::MissingWord(_))
        {
            self.has_small |= with_point.is_number();
            return;
        }
        match (with_point.is_number(), Marks::CommaAndDots.read(text).is_number()) {
            (false, false) => self.has_words = true,
            (true, true) if dots > 0 => drop(self.either_dot.get_or_insert_with(|| text.into())),
            (true, true) => drop(self.either_comma.get_or_insert_with(|| text.into())),
            (true, false) => {
                self.needs_point = true;
                self.groups_by_commas |= commas > 0;
            }
            (false, true) if commas == 0 => self.has_many_dots |= dots > 0,
            (false, true) => {
                self.needs_comma = true;
                self.groups_by_dots |= dots > 0;
            }
        }
    }

    /// Versions and addresses have many dots too, but as many in every cell.
    fn has_decimal_comma(&self) -> bool {
        self.needs_comma || self.has_many_dots && (self.has_small || self.either_dot.is_some())
    }

    fn has_thousands_dots(&self) -> bool {
        self.has_decimal_comma()
            && (self.groups_by_dots || self.has_many_dots || self.either_dot.is_some())
    }

    fn is_numeric(&self) -> bool {
        !self.has_words && !(self.needs_point && (self.needs_comma || self.has_many_dots))
    }

    fn is_open(&self) -> bool {
        !self.needs_point && !self.has_decimal_comma()
    }
}

/// The marks of a file's numbers.
#[derive(Clone, Copy, Debug)]
pub(super) struct FoundMarks {
    pub(super) marks: Marks,
    /// Whether some number shows them. Otherwise they are only the default.
    pub(super) is_shown: bool,
    pub(super) note: Option<&'static str>,
}

impl<'a> MarkSurvey<'a> {
    pub(super) fn new(width: usize, missing: &'a Spelling) -> Self {
        Self { columns: vec![Forms::default(); width], missing }
    }

    pub(super) fn see(&mut self, grid: &Grid<'_>, rows: impl Iterator<Item = Row>) {
        for row in rows {
            for (column, forms) in self.columns.iter_mut().enumerate() {
                // After a plain fraction, a column can only show commas between thousands.
                let is_telling = |text: &&[u8]| {
                    if forms.needs_point { text.contains(&b',') } else { !text.is_empty() }
                };
                let text = (!forms.has_words).then(|| grid.content(row, column)).filter(is_telling);
                if let Some(text) = text.filter(|text| !self.missing.is_missing(text)) {
                    forms.see(text);
                }
            }
        }
    }

    fn numeric(&self) -> impl Iterator<Item = &Forms> {
        self.columns.iter().filter(|forms| forms.is_numeric())
    }

    /// Whether more rows could not change the value of any number.
    pub(super) fn is_settled(&self) -> bool {
        self.numeric().any(|forms| forms.needs_point || forms.has_thousands_dots())
    }

    /// `earlier` has the marks of an earlier input with the same delimiter. `is_read` says whether
    /// a column is to be read as numbers.
    pub(super) fn settle(
        &self,
        delimiter: u8,
        earlier: Option<Marks>,
        is_read: impl Fn(usize) -> bool,
    ) -> Result<FoundMarks> {
        let points = self.numeric().filter(|forms| forms.needs_point).count();
        let commas = self.numeric().filter(|forms| forms.has_decimal_comma()).count();
        let open = |cell: fn(&Forms) -> Option<&[u8]>| {
            let is_open =
                |&(at, it): &(usize, &Forms)| it.is_numeric() && it.is_open() && is_read(at);
            self.columns.iter().enumerate().filter(is_open).find_map(|(_, forms)| cell(forms))
        };
        let either_dot = open(|forms| forms.either_dot.as_deref());
        let either_comma = open(|forms| forms.either_comma.as_deref());
        let earlier_mark = earlier.filter(|_| points + commas == 0).map(Marks::point);
        // Between commas, "1,2" may as well be a list. Semicolons are the delimiter of those who
        // write decimal commas, so they settle 1,234.
        let has_commas = delimiter != b','
            && (commas > points
                || earlier_mark == Some(b',')
                || points == 0 && delimiter == b';' && either_comma.is_some());
        let groups_by_dots = points == 0 && self.numeric().any(Forms::has_thousands_dots);
        let doubtful = match has_commas {
            false => either_comma
                .filter(|_| delimiter == b';' && !self.numeric().any(|it| it.groups_by_commas)),
            _ if earlier_mark == Some(b'.') || points > 0 => either_dot.or(either_comma),
            _ => either_dot.filter(|_| !groups_by_dots),
        };
        if let Some(cell) = doubtful {
            let message = format!(
                "the mark in {} may be a decimal mark or stand between thousands, and other numbers do not settle which",
                shown(cell)
            );
            return Err(Error::new(ErrorKind::Schema, message)
                .with_hint("say which with `decimal_comma=true` or `decimal_comma=false`"));
        }
        let has_points = points > 0 || earlier_mark == Some(b'.');
        let (marks, note) = if has_commas {
            let marks = if groups_by_dots { Marks::CommaAndDots } else { Marks::Comma };
            (marks, Some("decimal commas; see `decimal_comma=true`"))
        } else if has_points && commas == 0 {
            let has_groups =
                self.numeric().any(|it| it.groups_by_commas || it.either_comma.is_some());
            (Marks::Thousands, has_groups.then_some("commas between thousands"))
        } else {
            (Marks::Plain, None)
        };
        Ok(FoundMarks { marks, is_shown: has_commas || has_points, note })
    }
}
