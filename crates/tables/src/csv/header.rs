//! Which rows are the header, and where the data starts.

use std::collections::HashSet;
use std::ops::Range;

use feedline_io::{Error, ErrorKind, Result};

use super::cell::shown;
use super::names::{are_from_systemds, names_in};
use super::sample::{Holding, Look, MANY_ROWS, Sample, is_unit};
use super::verdict::Verdict;

/// So many different words above numbers are no marks for missing values.
const MANY_NAMES: usize = 5;

/// What the start of a file is made of. The rows before the header are titles.
#[derive(Debug)]
pub(super) struct Top {
    /// The rows of the header, the first of which has the names. Data starts where it ends.
    pub(super) header: Range<usize>,
    /// Whether words above numbers show it, so that it needs no note.
    pub(super) is_plain: bool,
    /// Whether the header is one name short.
    pub(super) is_short: bool,
}

/// Finds the header in the first rows of a file.
pub(super) struct HeaderSearch<'a> {
    pub(super) sample: &'a Sample<'a>,
    /// Whether there is one, if that is known.
    pub(super) has_header: Option<bool>,
    pub(super) may_have_titles: bool,
    /// Whether a row that might be either is data, as in a later part of a table.
    pub(super) expects_data: bool,
    /// Whether the file could as well be one column, whose values hold what looks like a delimiter.
    pub(super) may_be_one_column: bool,
    pub(super) lines_above: u64,
}

impl HeaderSearch<'_> {
    /// The first row of the header, if there is one.
    pub(super) fn find(&self) -> Result<Top> {
        let at = if self.may_have_titles { self.end_of_titles()? } else { 0 };
        let (verdict, is_short) = (self.sample.verdict(at), self.is_one_name_short(at));
        let has_header = match (self.has_header, verdict) {
            (Some(stated), _) => stated,
            _ if is_short => true,
            (_, Verdict::Names | Verdict::Labels) => true,
            (_, Verdict::Data) => false,
            _ if self.expects_data => false,
            (_, Verdict::Words) => true,
            (_, Verdict::Doubtful) => {
                let error = self.doubt(at, "may be the header or a row of data");
                return Err(error.with_hint("say which with `header=true` or `header=false`"));
            }
        };
        let is_plain = verdict == Verdict::Names && !is_short;
        Ok(Top { header: at..at + usize::from(has_header), is_plain, is_short })
    }

    pub(super) fn doubt(&self, at: usize, doubt: &str) -> Error {
        let message = format!("{} {doubt}", shown(self.sample.line(at)));
        Error::new(ErrorKind::Schema, message).at_line(self.lines_before(at) + 1)
    }

    pub(super) fn lines_before(&self, at: usize) -> u64 {
        self.lines_above + u64::from(self.sample.rows[at].line)
    }

    /// Whether a row names all columns but one, as R does where rows have names of their own.
    pub(super) fn is_one_name_short(&self, at: usize) -> bool {
        let sample = self.sample;
        let rows = || sample.rows_below(at).filter(|&row| sample.filled(row) > 0);
        if sample.cells(at) + 1 != sample.extent || rows().next() != Some(at + 1) {
            return false;
        }
        let (grid, row) = (sample.grid, sample.rows[at]);
        if let Some(has_header) = self.has_header {
            return has_header;
        }
        if are_from_systemds(&names_in(grid, row, true)) {
            return true;
        }
        let row_names: HashSet<_> = rows().map(|row| sample.content(row, 0)).collect();
        let is_quoted = grid.cells(row).all(|raw| grid.syntax.between_quotes(raw).is_some());
        let looks = sample.looks(at);
        let has_names = looks.iter().all(|look| matches!(look, Look::Word | Look::Figure))
            || sample.columns[0] == Holding::Words
                && looks.is_sorted_by(|a, b| a.number().is_some() && a.number() < b.number());
        // With commas, each row may instead have one too many, within a sentence or a number.
        let ends_in_number = |row: usize| {
            let is_digits = |it| sample.content(row, it).iter().all(u8::is_ascii_digit);
            let digits = (1..sample.extent).rev().take(3).take_while(|&it| is_digits(it));
            digits.count() == 2
        };
        let is_clear = grid.syntax.delimiter != b','
            || rows().count() > 1
                && sample.columns[1..].last() == Some(&Holding::Numbers)
                && !rows().all(ends_in_number);
        row_names.len() == rows().count() && (is_quoted || has_names && is_clear && row.len() > 1)
    }

    /// Where the header ends that starts at a row: after any rows of units and further names.
    pub(super) fn end_of_header(&self, first: usize) -> Result<usize> {
        let (mut end, mut doubted) = (first + 1, None);
        for at in first + 1..self.sample.rows.len() {
            match self.belongs_to_header(at, first..end) {
                Belonging::Surely => (end, doubted) = (at + 1, None),
                Belonging::Perhaps => doubted = Some((doubted.map_or(at, |(it, _)| it), at)),
                Belonging::IfLaterRowsDo => {}
                Belonging::No => break,
            }
        }
        // A single row below says too little about the columns.
        let Some((at, last)) = doubted.filter(|(_, last)| last + 2 < self.sample.rows.len()) else {
            return Ok(end);
        };
        Err(self.doubt(at, "may be a second header or a row of data").with_hint(format!(
            "add `header_rows={}` if it is a header, `skip_lines={}` if titles are above it, or `header_rows={}` if it is data",
            last + 1 - first,
            self.lines_before(last),
            end - first
        )))
    }

    /// Whether a row goes with the `header` rows above it.
    fn belongs_to_header(&self, at: usize, header: Range<usize>) -> Belonging {
        let (sample, first) = (self.sample, header.start);
        if is_underline(sample.line(at)) || self.declares_columns(at, header.len() > 1) {
            return Belonging::Surely;
        }
        let verdict = sample.verdict(at);
        if !sample.fits(at) || sample.filled(at) == 0 {
            return Belonging::No;
        }
        if self.has_only_dashes(at) {
            return Belonging::Perhaps;
        }
        let columns = 0..sample.columns.len();
        let is_named = |column: usize| sample.look(first, column) != Look::Empty;
        let data = || sample.rows_below(at).filter(|&row| sample.has_number(row));
        let lacks_key = |row: usize| {
            let mut keys = sample.columns_of(Holding::Words).chain([0]);
            keys.all(|column| sample.look(row, column).is_blank())
        };
        let has_no_key = lacks_key(at) && !data().any(lacks_key);
        match verdict {
            // Years under a name that spans them.
            Verdict::Labels if sample.has_spanning_names(first) => {
                let is_sure = has_no_key || !is_named(0);
                return if is_sure { Belonging::Surely } else { Belonging::Perhaps };
            }
            Verdict::Names => {}
            _ if sample.has_number(at) || !sample.is_sparse(at) => return Belonging::No,
            _ => {
                // A table that is spread out may name the columns of its row labels in a row below.
                let fills_gaps = columns
                    .clone()
                    .all(|column| is_named(column) == (sample.look(at, column) == Look::Empty));
                let is_only_one = sample.rows_below(at).all(|row| sample.has_number(row));
                return match (fills_gaps && at > first + 1, is_only_one) {
                    (true, true) => Belonging::Surely,
                    (true, false) => Belonging::Perhaps,
                    _ if at == first + 1 && self.names_periods(first) => Belonging::Perhaps,
                    _ => Belonging::No,
                };
            }
        }
        let has_text = sample.has_text(at);
        let lacks_text = !has_text && sample.columns.contains(&Holding::Words);
        // `12 kg` or `1.5 p` in a row that has its key is a value.
        let is_word = |&column: &usize| {
            (sample.look(at, column) == Look::Word || has_no_key || lacks_text)
                && (sample.columns[column] == Holding::Figures
                    || sample.has_only_numbers(at, column))
        };
        let words = sample.misplaced(at).filter(is_word).map(|column| sample.content(at, column));
        let words: HashSet<_> = words.collect();
        let units = words.iter().filter(|word| is_unit(word)).count();
        // Beside a key, `m` and `l` may as well be sizes.
        let clear_units = words
            .iter()
            .filter(|word| {
                is_unit(word) && !matches!(word, [letter] if letter.is_ascii_alphabetic())
            })
            .count();
        let completes_names =
            words.len() > 1 && (at > first + 1 || sample.has_spanning_names(first));
        if words.len() >= MANY_NAMES
            || if has_text { units > 1 && clear_units > 0 } else { units > 0 }
                && units * 2 >= words.len()
            || has_no_key && (completes_names || !is_named(0) || data().count() >= MANY_ROWS)
            || sample.is_lone(at) && (at > first + 1 || !is_named(0)) && !words.is_empty()
            || header.len() > 1 && !has_text && !words.is_empty() && sample.count_names(at) > 1
        {
            Belonging::Surely
        } else if words.len() > 1 || units > 0 || has_no_key && !words.is_empty() {
            Belonging::Perhaps
        } else {
            Belonging::IfLaterRowsDo
        }
    }

    /// Whether a row mostly names types or roles: above numbers, or else under another such row.
    fn declares_columns(&self, at: usize, follows_another: bool) -> bool {
        let sample = self.sample;
        let declares =
            |&it: &usize| is_declaration(sample.content(at, it)) && !sample.recurs(at, it);
        let declared = Vec::from_iter((0..sample.columns.len()).filter(declares));
        let is_above_numbers = declared.iter().any(|&it| sample.has_only_numbers(at, it));
        declared.len() * 2 > sample.filled(at)
            && !sample.has_number(at)
            && (declared.len() > 1 && is_above_numbers || follows_another && !sample.has_copy(at))
    }

    /// Whether a row may say that no column has a unit, since no row below has a dash for a value.
    fn has_only_dashes(&self, at: usize) -> bool {
        let (sample, columns) = (self.sample, 0..self.sample.columns.len());
        let is_dash = |row, column| matches!(sample.content(row, column), b"-" | b"(-)" | b"[-]");
        columns.clone().all(|it| is_dash(at, it) || sample.look(at, it) == Look::Empty)
            && !sample.has_copy(at)
            && !sample.rows_below(at).any(|row| columns.clone().any(|it| is_dash(row, it)))
    }

    /// Whether the first cell of a row says what the others are, and not what stands below it.
    fn names_periods(&self, at: usize) -> bool {
        let name = self.sample.content(at, 0).to_ascii_lowercase();
        self.sample.columns[0] == Holding::Words
            && [&b"time"[..], b"year", b"period"].iter().any(|word| name.starts_with(word))
            && self.sample.looks(at)[1..].iter().all(|look| *look != Look::Word)
    }

    /// Refuses a second header among the rows from the end of the first.
    pub(super) fn check_one_table(&self, header: Range<usize>) -> Result<()> {
        let sample = self.sample;
        let starts_table = |&at: &usize| {
            sample.columns_of(Holding::Numbers).all(|column| sample.look(at, column) == Look::Word)
                && !sample.line(at).starts_with(b"#")
                && sample.line(at) != sample.line(header.start)
                && !sample.is_sparse(at)
                && (sample.stands_apart(at) || sample.count_names(at) > 2)
                && sample.verdict(at) == Verdict::Names
                && sample.verdict(at + 1) == Verdict::Data
        };
        let Some(at) = (header.end + 1..sample.rows.len() - 1).find(starts_table) else {
            return Ok(());
        };
        Err(self.doubt(at, "looks like the header of another table").with_hint(format!(
            "to read that one, add `skip_lines={}`; for the first, give `skip_footer=`; `skip_footer=0` reads all as data",
            self.lines_before(at)
        )))
    }
}

/// Whether a row below the names is part of the header.
enum Belonging {
    Surely,
    Perhaps,
    /// Alone, it is a row of data with a stray word.
    IfLaterRowsDo,
    No,
}

/// Whether a cell is a column's type or role, as Orange and the exports of databases state them.
fn is_declaration(cell: &[u8]) -> bool {
    const WORDS: &str = "c d s t continuous discrete string time class meta ignore weight m i int \
        integer long float double real numeric number decimal bool boolean text date datetime \
        timestamp int32 int64 float32 float64 object category nominal";
    WORDS.split(' ').any(|word| word.as_bytes().eq_ignore_ascii_case(cell))
}

/// Whether a line is the dashes of a database's console, or the column formats of an RDB file.
fn is_underline(line: &[u8]) -> bool {
    let is_format = |cell: &[u8]| match cell {
        [width @ .., b's' | b'd' | b'n'] => {
            !width.is_empty() && width.iter().all(u8::is_ascii_digit)
        }
        _ => false,
    };
    line.starts_with(b"---") && line.iter().all(|byte| b"-+ \t,;|".contains(byte))
        || line.contains(&b'\t') && line.split(|&byte| byte == b'\t').all(is_format)
}
