//! What a caller may say about reading and writing.

use feedline_columns::{DataType, Inference};
use feedline_io::{Error, ErrorKind, Result};

use super::cell::Marks;

/// How to read CSV. What is not set is found from the start of the input.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct CsvReadOptions {
    pub(super) columns: Option<Vec<String>>,
    pub(super) column_types: Vec<(String, DataType)>,
    pub(super) inference: Inference,
    pub(super) missing: Vec<String>,
    pub(super) delimiter: Option<u8>,
    pub(super) header: Option<bool>,
    pub(super) decimal_comma: Option<bool>,
    pub(super) thousands: bool,
    pub(super) skip_lines: Option<u64>,
    pub(super) trim: Option<bool>,
    pub(super) literal_quotes: bool,
    pub(super) keep_empty_rows: bool,
    pub(super) matrix: bool,
    pub(super) salvage: bool,
}

impl CsvReadOptions {
    /// All columns, with everything found from the data.
    pub fn new() -> Self {
        Self::default()
    }

    /// Decodes only these columns, in this order.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Sets a column's type. As text, its cells are kept as they are spelt. As a number, a cell
    /// that the type cannot hold is an error.
    pub fn column_type(mut self, name: impl Into<String>, data_type: DataType) -> Self {
        self.column_types.push((name.into(), data_type));
        self
    }

    /// Sets how much is read to find the columns and their types.
    pub fn inference(mut self, inference: Inference) -> Self {
        self.inference = inference;
        self
    }

    /// Sets the spellings that mean a missing value in any column, beside the empty cell.
    pub fn na_values(mut self, spellings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.missing = spellings.into_iter().map(Into::into).collect();
        self
    }

    /// Sets the ASCII character between cells.
    pub fn delimiter(mut self, delimiter: u8) -> Self {
        self.delimiter = Some(delimiter);
        self
    }

    /// Says whether the first row holds names. Without them, columns are called `1`, `2` and so on.
    pub fn header(mut self, header: bool) -> Self {
        self.header = Some(header);
        self
    }

    /// Says whether numbers are written as `1.234,5` rather than `1234.5`.
    pub fn decimal_comma(mut self, decimal_comma: bool) -> Self {
        self.decimal_comma = Some(decimal_comma);
        self
    }

    /// Says that commas within numbers stand between thousands, as in `1,234`.
    pub fn thousands(mut self, thousands: bool) -> Self {
        self.thousands = thousands;
        self
    }

    /// Says that the table starts after exactly so many lines of each input.
    pub fn skip_lines(mut self, lines: u64) -> Self {
        self.skip_lines = Some(lines);
        self
    }

    /// Says whether spaces around unquoted text are padding. By default they are if most cells
    /// have them.
    pub fn trim(mut self, trim: bool) -> Self {
        self.trim = Some(trim);
        self
    }

    /// Reads `"` as an ordinary character, as some tab-separated files need.
    pub fn literal_quotes(mut self, literal_quotes: bool) -> Self {
        self.literal_quotes = literal_quotes;
        self
    }

    /// Reads a row of empty cells as missing values instead of skipping it, so that the rows after
    /// it keep their numbers. Blank lines, and such rows at the end of an input, are still skipped.
    pub fn keep_empty_rows(mut self, keep: bool) -> Self {
        self.keep_empty_rows = keep;
        self
    }

    /// Reads a matrix, as a CSV with a `.mtd` is: one dense `float64` column called `features`, in
    /// which an empty cell is 0, NaN is a value, and a row of empty cells is kept.
    pub fn matrix(mut self, matrix: bool) -> Self {
        self.matrix = matrix;
        self
    }

    /// Drops rows that have the wrong number of cells, with a note for each, instead of failing.
    pub fn salvage(mut self, salvage: bool) -> Self {
        self.salvage = salvage;
        self
    }

    /// The marks within numbers, if the caller has said.
    pub(super) fn marks(&self) -> Option<Marks> {
        match (self.decimal_comma, self.thousands) {
            (Some(true), _) => Some(Marks::DecimalComma),
            (_, true) => Some(Marks::Thousands),
            (Some(false), false) => Some(Marks::Plain),
            (None, false) => None,
        }
    }
}

/// How to write CSV.
#[derive(Clone, Debug)]
#[must_use]
pub struct CsvWriteOptions {
    pub(super) delimiter: u8,
    pub(super) header: bool,
    pub(super) guard_formulas: bool,
    pub(super) element_names: Vec<(String, Vec<String>)>,
}

impl CsvWriteOptions {
    /// Commas, a header, and text as it is.
    pub fn new() -> Self {
        Self { delimiter: b',', header: true, guard_formulas: false, element_names: Vec::new() }
    }

    /// Sets the ASCII character between cells.
    pub fn delimiter(mut self, delimiter: u8) -> Self {
        self.delimiter = delimiter;
        self
    }

    /// Sets whether each file starts with the names.
    pub fn header(mut self, header: bool) -> Self {
        self.header = header;
        self
    }

    /// Puts `'` before text and names that a spreadsheet would run as a formula.
    pub fn guard_formulas(mut self, guard_formulas: bool) -> Self {
        self.guard_formulas = guard_formulas;
        self
    }

    /// Names the elements of a vector column, which are otherwise `column_0`, `column_1` and so on.
    pub fn element_names(
        mut self,
        column: impl Into<String>,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.element_names.push((column.into(), names.into_iter().map(Into::into).collect()));
        self
    }
}

impl Default for CsvWriteOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// Refuses a delimiter that could be part of a number, a quote or a line end.
pub(super) fn check_delimiter(delimiter: u8) -> Result<()> {
    if delimiter.is_ascii()
        && !delimiter.is_ascii_alphanumeric()
        && !b"\"\r\n.+-\0".contains(&delimiter)
    {
        return Ok(());
    }
    let message = format!("'{}' cannot be the delimiter", delimiter.escape_ascii());
    Err(Error::new(ErrorKind::Usage, message).with_hint("give --delimiter a sign such as ; or |"))
}
