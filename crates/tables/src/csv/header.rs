//! Where the table starts, and which rows are its header.

use std::collections::HashSet;
use std::ops::Range;

use feedline_io::{Error, ErrorKind, Result};

use super::cell::shown;
use super::dialect::{CELLS_JUDGED, is_prose};
use super::names::{are_from_systemds, is_marked, names_in};
use super::sample::{Holding, Look, Sample, is_unit};
use super::verdict::Verdict;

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

impl Top {
    pub(super) fn header_at(at: usize) -> Self {
        Self { header: at..at + 1, is_plain: false, is_short: false }
    }

    pub(super) fn data_at(at: usize) -> Self {
        Self { header: at..at, is_plain: false, is_short: false }
    }
}

/// Finds the header in the first rows of a file.
pub(super) struct HeaderSearch<'a> {
    pub(super) sample: &'a Sample<'a>,
    /// Whether there is one, if that is known.
    pub(super) has_header: Option<bool>,
    pub(super) may_have_titles: bool,
    /// Whether a row that might be either is data, as in a later part of a table.
    pub(super) expects_data: bool,
    pub(super) lines_above: u64,
}

impl HeaderSearch<'_> {
    pub(super) fn find(&self) -> Result<Top> {
        let sample = self.sample;
        if self.may_have_titles
            && self.has_header != Some(false)
            && let Some(at) = self.fullest_names()?
        {
            return Ok(Top {
                is_plain: sample.verdict(at) == Verdict::Names,
                ..Top::header_at(at)
            });
        }
        let at = if self.may_have_titles { self.end_of_titles() } else { 0 };
        if self.is_one_name_short(at) {
            return Ok(Top { is_short: true, ..Top::header_at(at) });
        }
        match (self.has_header, sample.verdict(at)) {
            (Some(false), _) | (None, Verdict::Data) => Ok(Top::data_at(at)),
            (_, Verdict::Names) => Ok(Top { is_plain: true, ..Top::header_at(at) }),
            (None, Verdict::Words | Verdict::Doubtful) if self.expects_data => Ok(Top::data_at(at)),
            (None, Verdict::Doubtful) => Err(self
                .doubt(at, "may be the header or a row of data")
                .with_hint("say which with `header=true` or `header=false`")),
            (_, Verdict::Words) if self.may_have_titles && self.has_group_names(at) => {
                Ok(Top::header_at(at + 1))
            }
            _ => Ok(Top::header_at(at)),
        }
    }

    fn doubt(&self, at: usize, doubt: &str) -> Error {
        let line = self.lines_above + u64::from(self.sample.rows[at].line) + 1;
        let message = format!("{} {doubt}", shown(self.sample.line(at)));
        Error::new(ErrorKind::Schema, message).at_line(line)
    }

    /// Of the rows of names above the data, the one with the most different names. The first wins a
    /// tie, unless an empty line lies between them. A comment counts only if there is no other.
    fn fullest_names(&self) -> Result<Option<usize>> {
        let sample = self.sample;
        let judged = sample.extent.min(CELLS_JUDGED);
        let (mut best, mut comment) = (None::<(usize, usize)>, None);
        // The most names since the last empty line, and whether a label and its value were passed.
        let (mut most_above, mut passed_pair) = (0, false);
        for at in 0..sample.rows.len() {
            if sample.stands_apart(at) {
                most_above = 0;
            }
            if !sample.fits(at) || sample.filled(at) == 0 {
                continue;
            }
            let (verdict, names) = (sample.verdict(at), self.count_names(at));
            let are_names = matches!(verdict, Verdict::Names | Verdict::Labels);
            if is_marked(sample.line(at)) {
                comment = Some(at).filter(|_| are_names).or(comment);
                continue;
            }
            let most = best.map_or(0, |(_, most)| most);
            // A title may have as many commas as the table has.
            let follows_title = sample.misplaced(at).count() > 1
                && at > 0
                && !passed_pair
                && (!sample.fits(at - 1)
                    || is_prose(sample.grid, sample.rows[at - 1])
                        && !is_prose(sample.grid, sample.rows[at]));
            if are_names && (names > most_above || follows_title) && names >= most {
                if !passed_pair
                    || sample.misplaced(at).count() > 1
                    || verdict == Verdict::Labels && names > 2
                {
                    (best, passed_pair) = (Some((at, names)), false);
                } else if sample.stands_apart(at) {
                    let lines = self.lines_above + u64::from(sample.rows[at].line);
                    return Err(self.doubt(at, "may be the header or a row of data").with_hint(format!(
                        "if it is the header, add `skip_lines={lines}`, and otherwise `skip_lines=0`"
                    )));
                }
            } else if !are_names && sample.filled(at) > 1 {
                let is_pair = sample.filled(at) == 2 && sample.look(at, 0) == Look::Word;
                let is_complete = most >= judged || most > 2 && most * 2 > judged;
                if is_complete && verdict == Verdict::Data || !is_pair && !sample.is_sparse(at) {
                    break;
                }
                passed_pair |= verdict == Verdict::Data;
            }
            most_above = most_above.max(names);
        }
        // A lone cell with an empty line below it is a title, even of a table that has no header.
        let is_title = |&at: &usize| {
            let next = (at + 1..sample.rows.len()).find(|&next| sample.filled(next) > 0);
            sample.is_lone(at) && next.is_some_and(|next| sample.stands_apart(next))
                || next.is_some_and(|next| {
                    sample.is_sparse(at)
                        && matches!(sample.verdict(next), Verdict::Words | Verdict::Doubtful)
                        && !sample.is_sparse(next)
                })
        };
        Ok(best.map(|(at, _)| at).filter(|at| !is_title(at)).or(comment))
    }

    /// The different names in a row. The first column, which often holds those of rows, needs none.
    fn count_names(&self, at: usize) -> usize {
        let names = (0..self.sample.looks(at).len()).map(|it| (it, self.sample.content(at, it)));
        let names = names.filter(|(column, name)| *column == 0 || !name.is_empty());
        names.map(|(_, name)| name).collect::<HashSet<_>>().len()
    }

    /// The first row that is no title or comment, where no row of names shows it. Data can have
    /// gaps or be damaged, so a title must stand apart or else be one cell above a header.
    fn end_of_titles(&self) -> usize {
        let (sample, last) = (self.sample, self.sample.rows.len() - 1);
        let is_comment = |at: usize| {
            let line = sample.line(at);
            let is_data = sample.rows[at].len() == sample.width
                && (!is_prose(sample.grid, sample.rows[at])
                    || is_prose(sample.grid, sample.rows[last]))
                && sample.verdict(at) != Verdict::Names;
            line.starts_with(b"#")
                && !is_data
                && (is_marked(line) || sample.cells(at) < sample.extent)
        };
        let may_be_title = |at: usize| {
            let is_text = sample.look(at, 0) == Look::Word;
            let has_gaps = sample.is_sparse(at) && self.has_header != Some(false);
            is_text && (!sample.fits(at) || has_gaps && sample.filled(at) * 2 <= sample.extent)
        };
        let is_noise = |at: usize| is_comment(at) || sample.filled(at) == 0 && sample.width > 1;
        let table = (0..last).find(|&at| !is_noise(at) && !may_be_title(at)).unwrap_or(last);
        let apart = (1..=table).rfind(|&at| sample.stands_apart(at) && sample.fits(table));
        let start = (apart.unwrap_or(0)..table).find(|&at| !is_noise(at)).unwrap_or(table);
        let is_above_header = self.has_header != Some(false)
            && sample.fits(table)
            && matches!(sample.verdict(table), Verdict::Words | Verdict::Doubtful)
            && !is_prose(sample.grid, sample.rows[table]);
        let is_title = |at: usize| {
            is_noise(at) || sample.is_lone(at) && (sample.width > 2 || sample.cells(at) == 1)
        };
        if is_above_header && (start..table).all(is_title) {
            table
        } else if table > start
            && (start..table - 1).all(is_title)
            && self.is_one_name_short(table - 1)
        {
            table - 1
        } else {
            start
        }
    }

    /// Whether a row names all columns but one, as R does where rows have names of their own.
    fn is_one_name_short(&self, at: usize) -> bool {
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
        let has_names =
            sample.looks(at).iter().all(|look| matches!(look, Look::Word | Look::Figure))
                || sample.columns[0] == Holding::Words
                    && sample
                        .looks(at)
                        .is_sorted_by(|a, b| a.number().is_some() && a.number() < b.number());
        // With commas, each row may instead have one too many, within a sentence or a number.
        let ends_in_number = |row: usize| {
            let is_digits = |it| sample.content(row, it).iter().all(u8::is_ascii_digit);
            let digits = (1..sample.extent).rev().take(3).take_while(|&it| is_digits(it));
            digits.count() == 2
        };
        let is_clear = grid.syntax.delimiter != b','
            || row.len() > 1
                && rows().count() > 1
                && sample.columns[1..].last() == Some(&Holding::Numbers)
                && !rows().all(ends_in_number);
        row_names.len() == rows().count() && (is_quoted || has_names && is_clear && row.len() > 1)
    }

    /// Whether a row of words names groups of columns, and the next the columns. A spreadsheet
    /// leaves the cells after a group's name empty, but so is the cell of a column with no name: one
    /// gap is believed only if the rows below repeat their words, unlike the next.
    fn has_group_names(&self, at: usize) -> bool {
        let (sample, next) = (self.sample, at + 1);
        if next + 1 >= sample.rows.len() || sample.filled(next) < sample.columns.len() {
            return false;
        }
        let is_empty = |look: &&Look| **look == Look::Empty;
        let mut columns = 0..sample.columns.len();
        let is_believed =
            match sample.looks(at).iter().skip_while(is_empty).filter(is_empty).count() {
                0 => false,
                1 => columns.clone().any(|column| sample.repeats_itself(next, column, 3)),
                _ => true,
            };
        is_believed
            && sample.verdict(next) == Verdict::Words
            && !columns.any(|it| sample.recurs(next, it))
    }

    /// Where the header ends that starts at a row: after any rows of units and further names.
    pub(super) fn end_of_header(&self, first: usize) -> Result<usize> {
        let sample = self.sample;
        let words = |at: usize| {
            let is_pure = move |&it: &usize| {
                sample.columns[it] == Holding::Figures || sample.has_only_numbers(at, it)
            };
            let is_word = move |&it: &usize| {
                sample.look(at, it) == Look::Word || sample.look(at, 0) == Look::Empty
            };
            sample
                .misplaced(at)
                .filter(is_pure)
                .filter(is_word)
                .map(move |it| sample.content(at, it))
        };
        let distinct = |at: usize| words(at).collect::<HashSet<_>>().len();
        let texts = || sample.columns_of(Holding::Words);
        let has_text = |at: usize| texts().any(|column| sample.look(at, column) == Look::Word);
        let lacks_text = |at: usize| texts().next().is_some() && !has_text(at);
        // Numbers only complete a header that has gaps or repeats. Data can start with 0, 1 too.
        let lacks_names = self.count_names(first) < sample.extent.min(CELLS_JUDGED);
        let has_labels = |at: usize| {
            lacks_names
                && sample.verdict(at) == Verdict::Labels
                && sample.look(at, 0) == Look::Empty
        };
        let is_rule = |at: usize| {
            let line = sample.line(at);
            line.starts_with(b"---") && line.iter().all(|byte| b"-+ \t,;|".contains(byte))
        };
        let may_be_header = |&at: &usize| {
            let has_words =
                || sample.verdict(at) == Verdict::Names && distinct(at) > usize::from(has_text(at));
            is_rule(at) || sample.fits(at) && (has_words() || has_labels(at))
        };
        let end = (first + 1..sample.rows.len()).find(|at| !may_be_header(at)).unwrap_or(first + 1);
        let data_lacks_text =
            || sample.rows_below(end - 1).any(|row| sample.filled(row) > 0 && lacks_text(row));
        let is_clear = |at: usize| {
            is_rule(at)
                || has_labels(at)
                || sample.is_lone(at) && (at > first + 1 || sample.look(first, 0) == Look::Empty)
                || words(at).any(is_unit)
                || distinct(at) > 2
                    && end + 1 < sample.rows.len()
                    && words(at).any(|word| word.contains(&b' '))
                || lacks_text(at) && !data_lacks_text()
        };
        if (first + 1..end).any(is_clear) {
            return Ok(end);
        }
        let Some(at) = (first + 1..end).find(|&at| distinct(at) > 1 && end + 1 < sample.rows.len())
        else {
            return Ok(first + 1);
        };
        let (rows, lines) = (end - first, self.lines_above + u64::from(sample.rows[end - 1].line));
        Err(self.doubt(at, "has words where the rows below have numbers").with_hint(format!(
            "add `header_rows={rows}` if the names are above it, `skip_lines={lines}` if those are titles, or `header_rows=1` if it is data"
        )))
    }

    /// Refuses a second table below the one whose rows start at `data`.
    pub(super) fn check_one_table(&self, header: usize, data: usize) -> Result<()> {
        let sample = self.sample;
        let numbers = sample.columns_of(Holding::Numbers);
        let starts_table = |&at: &usize| {
            sample.stands_apart(at)
                && !sample.line(at).starts_with(b"#")
                && sample.line(at) != sample.line(header)
                && !sample.is_sparse(at)
                && sample.verdict(at) == Verdict::Names
                && numbers.clone().all(|column| sample.look(at, column) == Look::Word)
                && sample.verdict(at + 1) == Verdict::Data
        };
        match (data + 1..sample.rows.len() - 1).find(starts_table) {
            Some(at) => {
                Err(self.doubt(at, "looks like the header of another table").with_hint(format!(
                    "to read that one, add `skip_lines={}`; for the first, give `skip_footer=`",
                    self.lines_above + u64::from(sample.rows[at].line)
                )))
            }
            None => Ok(()),
        }
    }
}
