//! The options that several formats obey. A format's [set](mod@feedline_io::options) names those that
//! it does.

use feedline_io::options::{Declaration, Kind, rare, usual};

/// Which columns are read.
pub const COLUMNS: Declaration = usual("A,B").with_help("Reads only these columns, in this order.");

/// An [`Inference`](crate::Inference).
pub const INFERENCE: Declaration =
    rare("HOW").with_help("How much to read for the schema. Only a pipe ever needs all.");

/// Whether damage is skipped.
pub const SALVAGE: Declaration =
    usual("").with_help("Skips damage and says what was dropped, instead of failing.");

/// The texts that mean a missing value.
pub const NA: Declaration =
    usual("TEXT").named("na").of_kind(Kind::Texts).with_help("A spelling of a missing value.");

/// The stated types of columns.
pub const COLUMN_TYPE: Declaration =
    usual("COLUMN=TYPE").with_help("A column's type, such as zip=text or x=float32.");

/// Whether a comma within a number is its decimal mark.
pub const DECIMAL_COMMA: Declaration =
    rare("").with_help("Numbers are written as 1.234,5.").when_off("The decimal mark is a point.");

/// How many lines stand above the data.
pub const SKIP_LINES: Declaration =
    rare("N").with_help("The lines of each input that stand above the data.");

/// A [`Duplicates`](crate::Duplicates).
pub const DUPLICATES: Declaration = rare("RULE").with_help(
    "What a cell that is stored twice means. By default Matrix Market's are added, and others refused.",
);

/// Whether a value may change to fit its new type.
pub const LOSSY: Declaration = usual("")
    .with_help("Takes the nearest value, and counts it, where one does not fit its new type.");

/// The type of a vector of features.
pub const DTYPE: Declaration = usual("TYPE")
    .named("dtype")
    .with_help("The type of a vector of features, such as float32, float64 or int32.");
