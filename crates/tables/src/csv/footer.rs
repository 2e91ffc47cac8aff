//! Notes, totals and units below a table.

use super::cell::Cell;
use super::dialect::ROWS_JUDGED;
use super::file::CsvFile;
use super::grid::{Grid, Row};
use super::sample::{Holding, Look, Sample, is_unit};

/// Which of the last rows of a file is the first that looks like no data, and what it looks like.
/// `rows` has no blank ones, but may have some of the wrong length.
pub(super) fn find(grid: &Grid<'_>, rows: &[Row], file: &CsvFile) -> Option<(usize, &'static str)> {
    let skipped = rows.len().saturating_sub(ROWS_JUDGED);
    let width = rows.iter().map(|row| row.len()).find(|&cells| cells >= file.names.len())?;
    let sample = Sample::new(grid, &rows[skipped..], width, file.spelling.missing());
    let tail = Tail { sample: &sample, all: rows, skipped, file };
    let last_data = (0..sample.rows.len()).rfind(|&at| !tail.may_be_footer(at))?;
    (last_data + 1..sample.rows.len())
        .find_map(|at| Some((skipped + at, tail.what(at, last_data)?)))
}

struct Tail<'a> {
    /// The last of `all`, after so many others.
    sample: &'a Sample<'a>,
    all: &'a [Row],
    skipped: usize,
    file: &'a CsvFile,
}

impl Tail<'_> {
    fn may_be_footer(&self, at: usize) -> bool {
        let sample = self.sample;
        let lacks_numbers = sample.columns.contains(&Holding::Numbers)
            && sample.looks(at).iter().all(|look| look.number().is_none());
        self.is_misfit(at)
            || sample.is_lone(at)
            || lacks_numbers
            || self.is_remark(at)
            || self.is_summary(at)
    }

    /// What a row below the last sure row of data is, unless it too may well be data.
    fn what(&self, at: usize, last_data: usize) -> Option<&'static str> {
        let sample = self.sample;
        let words = |text: &[u8]| text.split(|&byte| byte == b' ').count();
        let is_unlike_column = || match sample.columns[0] {
            Holding::Numbers | Holding::Figures => {
                sample.look(at, 0) == Look::Word
                    && (0..=last_data).all(|row| sample.look(row, 0) != Look::Word)
            }
            _ => {
                let most = (0..=last_data).map(|row| words(sample.content(row, 0))).max();
                words(sample.content(at, 0)) > (most.unwrap_or(0) * 3).max(4)
            }
        };
        let is_set_off = || {
            sample.follows_gap(at)
                && sample.is_sparse(at)
                && sample.look(at, 0) == Look::Word
                && !(1..=last_data).any(|it| sample.follows_gap(it))
        };
        let has_units = || {
            let cells = sample.columns_of(Holding::Numbers).map(|it| sample.content(at, it));
            let has_text =
                sample.columns_of(Holding::Words).any(|it| sample.look(at, it) == Look::Word);
            let is_word = |column: &usize| sample.look(at, *column) == Look::Word;
            let count = sample.columns_of(Holding::Numbers).filter(is_word).count();
            count > usize::from(has_text)
                && cells.clone().filter(|cell| is_unit(cell)).count() * 2 > count
        };
        if self.is_summary(at) {
            Some("a row of totals")
        } else if self.is_misfit(at)
            || self.is_remark(at)
            || is_set_off()
            || sample.is_lone(at) && is_unlike_column()
        {
            Some("a note")
        } else {
            has_units().then_some("a row of units")
        }
    }

    fn is_misfit(&self, at: usize) -> bool {
        !self.file.fits(self.sample.grid, self.sample.rows[at])
    }

    /// Whether a row is mostly empty, and starts as notes do.
    fn is_remark(&self, at: usize) -> bool {
        const STARTS: [&str; 9] = [
            "source",
            "note",
            "footnote",
            "quelle",
            "stand",
            "last updated",
            "data from",
            "exported",
            "generated",
        ];
        const SIGNS: [&str; 8] = ["___", "---", "===", "©", "(c)", "copyright ", "* ", "1) "];
        let sample = self.sample;
        let is_short = sample.is_sparse(at) || sample.columns == [Holding::Numbers];
        is_short && {
            let text = String::from_utf8_lossy(sample.content(at, 0)).to_lowercase();
            let label = text.split_once(':').map(|(label, _)| label);
            SIGNS.iter().any(|sign| text.starts_with(sign))
                || text.ends_with(':')
                || label.is_some_and(|label| STARTS.iter().any(|start| label.starts_with(start)))
        }
    }

    /// Whether a row sums up those above it. Its label or its numbers alone could be data.
    fn is_summary(&self, at: usize) -> bool {
        const LABELS: [&str; 10] = [
            "total",
            "totals",
            "grand total",
            "sum",
            "mean",
            "average",
            "insgesamt",
            "gesamt",
            "summe",
            "totale",
        ];
        let (sample, grid) = (self.sample, self.sample.grid);
        if sample.look(at, 0).number().is_some() || self.skipped + at == 0 {
            return false;
        }
        let above = &self.all[..self.skipped + at];
        let column = sample.looks(at).iter().position(|look| !look.is_blank()).unwrap_or(0);
        let label = sample.content(at, column);
        let is_label = |word: &&str| {
            word.as_bytes().eq_ignore_ascii_case(label.strip_suffix(b":").unwrap_or(label))
        };
        let value = |row: Row, column| {
            let text = grid.content(row, column);
            self.file.spelling.read(text).value().or_else(|| Cell::in_any_spelling(text).value())
        };
        let mut totals = (0..sample.columns.len()).filter_map(|column| {
            let total = value(sample.rows[at], column)?;
            Some((total, Vec::from_iter(above.iter().filter_map(|&row| value(row, column)))))
        });
        let is_near = |total: f64, sum: f64, share: f64| (total - sum).abs() <= total.abs() * share;
        if LABELS.iter().any(is_label) {
            let is_category = above.iter().any(|&row| grid.content(row, column) == label);
            return !is_category
                && (sample.columns[column] != Holding::Words
                    || totals.any(|(total, values)| {
                        let sum: f64 = values.iter().sum();
                        values.iter().all(|&value| value <= total)
                            || is_near(total, sum, 0.01)
                            || is_near(total, sum / values.len() as f64, 0.01)
                    }));
        }
        // Without a label, a sum must be too long to come about by chance.
        let first_word = label.split(|&byte| byte == b' ').next().unwrap_or(label);
        let least = if [&b"total"[..], b"all"].iter().any(|it| it.eq_ignore_ascii_case(first_word))
        {
            0
        } else {
            1
        };
        let mut proofs = 0;
        let is_sum = |(total, values): (f64, Vec<f64>)| {
            proofs += usize::from(values.iter().filter(|&&value| value != 0.0).count() > least + 1);
            is_near(total, values.iter().sum(), 1e-9)
        };
        totals.all(is_sum) && proofs > least
    }
}
