//! How inputs are read.

use feedline::columns::{DataType, Inference};
use feedline::convert::{Content, FormatName, ReadOptions};
use feedline::recordio::Multipart;
use feedline::sparse_matrix::{Duplicates, MatrixReadOptions};
use feedline::tables::csv::CsvReadOptions;
use feedline::tables::libsvm::{IndexBase, LibsvmReadOptions};

use super::values::{OneOf, column_type, delimiter, shape};
use super::{Given, either};

const TEXT: &str = "Text input (each is found from the data by default)";
const MATRIX: &str = "Matrix input";

/// How inputs are read.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Input", about = None, long_about = None)]
pub struct ReadFlags {
    /// The format [default: from the content, a .mtd or the name]
    #[arg(long, value_name = "FORMAT", value_parser = OneOf(FormatName::ALL, FormatName::name))]
    from: Option<FormatName>,

    /// What the payloads of RecordIO or TFRecord are [default: from the first ones]
    #[arg(long = "as", value_name = "KIND", value_parser = OneOf(Content::ALL, Content::name))]
    content: Option<Content>,

    /// Read only these columns, in this order
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Option<Vec<String>>,

    /// Skip damage and say what was dropped, instead of failing
    #[arg(long)]
    salvage: bool,

    /// How much to read for the schema: sample, or all. Only a pipe ever needs `all`
    #[arg(long, value_name = "HOW", hide_short_help = true)]
    inference: Option<Inference>,

    /// What lies between the parts of a RecordIO record: auto, escaped or chunked
    #[arg(long, value_name = "MEANING", hide_short_help = true)]
    multipart: Option<Multipart>,

    /// A spelling of a missing value; may be repeated
    #[arg(long, value_name = "TEXT", allow_negative_numbers = true, help_heading = TEXT)]
    na: Vec<String>,

    /// A column's type, such as zip=text or x=float32; may be repeated
    #[arg(long, value_name = "COLUMN=TYPE", value_parser = column_type, help_heading = TEXT)]
    column_type: Vec<(String, DataType)>,

    /// The character between cells, or `tab`
    #[arg(long, value_name = "CHAR", value_parser = delimiter, help_heading = TEXT)]
    delimiter: Option<u8>,

    /// The first row holds names
    #[arg(long, conflicts_with = "no_header", help_heading = TEXT)]
    header: bool,

    /// The first row is data, and the columns are called 1, 2 and so on
    #[arg(long, help_heading = TEXT)]
    no_header: bool,

    /// Lines to skip before the table
    #[arg(long, value_name = "N", help_heading = TEXT, hide_short_help = true)]
    skip_lines: Option<u64>,

    /// Numbers are written as 1.234,5
    #[arg(long, help_heading = TEXT, hide_short_help = true)]
    decimal_comma: bool,

    /// Numbers are written as 1,234.5
    #[arg(long, conflicts_with = "decimal_comma", help_heading = TEXT, hide_short_help = true)]
    thousands: bool,

    /// Spaces around text are padding
    #[arg(long, conflicts_with = "no_trim", help_heading = TEXT, hide_short_help = true)]
    trim: bool,

    /// Spaces around text are part of it
    #[arg(long, help_heading = TEXT, hide_short_help = true)]
    no_trim: bool,

    /// A quotation mark is an ordinary character
    #[arg(long, help_heading = TEXT, hide_short_help = true)]
    literal_quotes: bool,

    /// A row of bare delimiters is a row of missing values, so that later rows keep their places
    #[arg(long, help_heading = TEXT, hide_short_help = true)]
    keep_empty_rows: bool,

    /// The index of LIBSVM's first feature
    #[arg(long, value_name = "0|1", help_heading = TEXT)]
    index_base: Option<IndexBase>,

    /// The number of LIBSVM's features
    #[arg(long, value_name = "N", help_heading = TEXT, hide_short_help = true)]
    width: Option<usize>,

    /// The lines of LIBSVM have no label
    #[arg(long, help_heading = TEXT, hide_short_help = true)]
    unlabelled: bool,

    /// The shape of a matrix that has no .mtd
    #[arg(long, value_name = "ROWSxCOLUMNS", value_parser = shape, help_heading = MATRIX, hide_short_help = true)]
    shape: Option<(u64, u64)>,

    /// What a cell that is stored twice means: last, sum or error [default: last]
    #[arg(long, value_name = "RULE", help_heading = MATRIX, hide_short_help = true)]
    duplicates: Option<Duplicates>,

    /// Ignore Hadoop's .NAME.crc files
    #[arg(long, help_heading = MATRIX, hide_short_help = true)]
    no_checksums: bool,
}

impl ReadFlags {
    /// The options that the flags ask for.
    pub fn options(self) -> ReadOptions {
        let csv = CsvReadOptions::new()
            .given(self.delimiter, CsvReadOptions::delimiter)
            .given(either(self.header, self.no_header), CsvReadOptions::header)
            .given(self.skip_lines, CsvReadOptions::skip_lines)
            .given(self.decimal_comma.then_some(true), CsvReadOptions::decimal_comma)
            .given(self.thousands.then_some(true), CsvReadOptions::thousands)
            .given(either(self.trim, self.no_trim), CsvReadOptions::trim)
            .literal_quotes(self.literal_quotes)
            .keep_empty_rows(self.keep_empty_rows);
        let libsvm = LibsvmReadOptions::new()
            .given(self.index_base, LibsvmReadOptions::index_base)
            .given(self.width, LibsvmReadOptions::width)
            .unlabelled(self.unlabelled);
        let matrix = MatrixReadOptions::new()
            .given(self.shape, |options, (rows, columns)| options.shape(rows, columns))
            .checksums(!self.no_checksums)
            .decimal_comma(self.decimal_comma)
            .given(self.duplicates, MatrixReadOptions::duplicates);
        let options = ReadOptions::new()
            .given(self.from, ReadOptions::format)
            .given(self.content, ReadOptions::content)
            .given(self.columns, ReadOptions::columns)
            .given(self.inference, ReadOptions::inference)
            .given(self.multipart, ReadOptions::multipart)
            .salvage(self.salvage)
            .na_values(self.na)
            .csv(csv)
            .libsvm(libsvm)
            .matrix(matrix);
        let types = self.column_type.into_iter();
        types.fold(options, |options, (name, data_type)| options.column_type(name, data_type))
    }
}
