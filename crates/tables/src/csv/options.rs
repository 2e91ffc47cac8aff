//! What a caller may say about reading and writing.

use feedline_columns::shared_options::{
    COLUMN_TYPE, COLUMNS, DECIMAL_COMMA, INFERENCE, NA, SALVAGE, SKIP_LINES,
};
use feedline_columns::{DataType, Inference};
use feedline_io::{Error, ErrorKind, Result};

use super::cell::Marks;

feedline_io::options! {
    /// How to read CSV. What is not set is found from the start of the input.
    pub struct CsvReadOptions {
        /// Decodes only these columns, in this order.
        columns: Option<Vec<String>> => COLUMNS,
        /// Sets a column's type. As text, its cells are kept as they are spelt. As a number, a cell
        /// that the type cannot hold is an error.
        column_type: Vec<(String, DataType)> => COLUMN_TYPE,
        /// How much is read to find the columns and their types.
        inference: Inference => INFERENCE,
        /// The spellings that mean a missing value in any column, beside the empty cell.
        na_values: Vec<String> => NA,
        /// The ASCII character between cells, `tab`, or `space` for any run of spaces and tabs.
        delimiter: Option<u8> => usual("CHAR"),
        /// The character that encloses cells, such as " or '.
        quote: Option<u8> => rare("CHAR"),
        /// The character before a quote within a quoted cell, such as the backslash that Spark writes.
        escape: Option<u8> => rare("CHAR"),
        /// The first row holds names.
        header: Option<bool> => usual("")
            .when_off("The first row is data, and the columns are called 1, 2 and so on."),
        /// The rows that the header takes. The first has the names, and the others, such as units,
        /// are skipped.
        header_rows: Option<u64> => rare("N"),
        /// Whether numbers are written as `1.234,5` rather than `1234.5`.
        decimal_comma: Option<bool> => DECIMAL_COMMA,
        /// Numbers are written as 1,234.5.
        thousands: bool => rare(""),
        /// The lines of each input that stand above the table.
        skip_lines: Option<u64> => SKIP_LINES,
        /// The lines of each input that stand below the table, such as totals and notes.
        skip_footer: Option<u64> => rare("N"),
        /// Spaces around unquoted text are padding. By default they are if most cells have them.
        trim: Option<bool> => rare("").when_off("Spaces around text are part of it."),
        /// A quotation mark is an ordinary character.
        literal_quotes: bool => rare(""),
        /// A row of bare delimiters is a row of missing values, so that later rows keep their places.
        ///
        /// Blank lines, and such rows at the end of an input, are still skipped.
        keep_empty_rows: bool => rare(""),
        /// An apostrophe before a formula is part of the text, and no guard to be taken off.
        keep_formula_guards: bool => rare(""),
        /// Reads a matrix, as a CSV with a `.mtd` is: one dense `float64` column called `features`, in
        /// which an empty cell is 0, NaN is a value, and a row of empty cells is kept.
        matrix: bool,
        /// The number of columns of a matrix, if that is known. Its header may then be too short.
        matrix_width: Option<usize>,
        /// Drops rows that have a broken quote or the wrong number of cells, with a note for each,
        /// instead of failing.
        salvage: bool => SALVAGE,
    }
}

impl CsvReadOptions {
    /// Refuses what cannot be obeyed.
    pub(super) fn check(&self) -> Result<()> {
        self.delimiter.map_or(Ok(()), check_delimiter)?;
        let is_unusable = |byte: u8| {
            !byte.is_ascii_punctuation() || b".+-,;".contains(&byte) || self.delimiter == Some(byte)
        };
        let fault = if self.quote.is_some_and(is_unusable) {
            "`quote=` must be a sign such as ', and not the delimiter"
        } else if self.escape.is_some_and(is_unusable) {
            "`escape=` must be a sign such as \\, and not the delimiter"
        } else if self.literal_quotes && self.quote.is_some() {
            "`quote=` does not go with `literal_quotes=true`"
        } else if self.thousands && self.decimal_comma == Some(true) {
            "`thousands=true` does not go with `decimal_comma=true`"
        } else if self
            .header_rows
            .zip(self.header)
            .is_some_and(|(rows, header)| (rows > 0) != header)
        {
            "`header_rows=` contradicts `header=`"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Usage, fault))
    }

    /// Whether there is a header, if the caller has said.
    pub(super) fn stated_header(&self) -> Option<bool> {
        self.header.or(self.header_rows.map(|rows| rows > 0))
    }

    /// The marks within numbers, if the caller has said.
    pub(super) fn stated_marks(&self) -> Option<Marks> {
        match (self.decimal_comma, self.thousands) {
            (Some(true), _) => Some(Marks::CommaAndDots),
            (Some(false), _) | (None, true) => Some(Marks::Thousands),
            (None, false) => None,
        }
    }
}

feedline_io::options! {
    /// How to write CSV.
    pub struct CsvWriteOptions {
        /// The ASCII character between cells, or `tab`. By default it follows from a file's name, or
        /// is a comma.
        delimiter: Option<u8> => rare("CHAR").named("output_delimiter"),
        /// Starts each file with the names. By default only a matrix has none.
        header: Option<bool> => rare("").named("output_header").when_off("Leaves the names out."),
        /// Puts ' before text and names that a spreadsheet would run as a formula, as is the default.
        guard_formulas: bool = true => rare("")
            .when_off("Writes text as it is, even if a spreadsheet would run it as a formula."),
        /// Writes this column first, where SageMaker's algorithms look for the label.
        label: Option<String>,
        element_names: Vec<(String, Vec<String>)>,
    }
}

impl CsvWriteOptions {
    /// Sets the delimiter, unless it was set before.
    #[doc(hidden)]
    pub fn or_delimiter(mut self, delimiter: u8) -> Self {
        self.delimiter.get_or_insert(delimiter);
        self
    }

    /// Sets whether there is a header, unless that was set before.
    #[doc(hidden)]
    pub fn or_header(mut self, header: bool) -> Self {
        self.header.get_or_insert(header);
        self
    }

    /// The delimiter that will be written, and whether a header will be.
    #[doc(hidden)]
    pub fn delimiter_and_header(&self) -> (u8, bool) {
        (self.delimiter.unwrap_or(b','), self.header.unwrap_or(true))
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

/// Refuses a delimiter that could be part of a number, a quote or a line end.
pub(super) fn check_delimiter(delimiter: u8) -> Result<()> {
    if delimiter.is_ascii()
        && !delimiter.is_ascii_alphanumeric()
        && !b"\"\r\n.+-\0".contains(&delimiter)
    {
        return Ok(());
    }
    let message = format!("'{}' cannot be the delimiter", delimiter.escape_ascii());
    Err(Error::new(ErrorKind::Usage, message).with_hint("give `delimiter=` a sign such as ; or |"))
}
