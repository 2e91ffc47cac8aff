//! How a matrix is read.

use std::ops::Range;

use crate::{Duplicates, MatrixFormat, Metadata};
use feedline_columns::shared_options::{COLUMNS, DECIMAL_COMMA, DUPLICATES, SALVAGE};

/// How the rows of a matrix are held in a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Storage {
    /// Every value.
    Dense,
    /// The non-zeros.
    Sparse,
}

feedline_io::named!(Storage, "storage", Dense => "dense", Sparse => "sparse");

feedline_io::options! {
    /// The options of a [`MatrixSource`](crate::MatrixSource).
    pub struct MatrixReadOptions {
        /// The format of a file that does not show its own. Without this or a `.mtd`, it is ijv.
        format: Option<MatrixFormat>,
        /// The shape of the stored matrix, in place of the one in a .mtd.
        shape: Option<(u64, u64)> => rare("ROWSxCOLUMNS"),
        /// What the `.mtd` says, in place of any that lies beside the inputs: for inputs that have no
        /// path, and for a task that opens one part of many.
        metadata: Option<Metadata>,
        /// The layout of batches. By default they are dense if 40% of the cells are non-zero.
        storage: Option<Storage>,
        /// What a cell that is stored twice means. By default Matrix Market's are added, and any other
        /// is an error.
        duplicates: Option<Duplicates> => DUPLICATES,
        /// Reads only these rows. The range is cut to the matrix, and other blocks are not decoded.
        row_range: Option<Range<u64>>,
        /// Reads only these columns of the matrix, as [`row_range`](Self::row_range) does for rows.
        column_range: Option<Range<u64>>,
        /// Chooses among the columns of the schema, as for any source. The only one is `features`.
        columns: Option<Vec<String>> => COLUMNS,
        /// Verifies Hadoop's .NAME.crc files where they exist, as is the default.
        checksums: bool = true => rare("").when_off("Ignores Hadoop's .NAME.crc files."),
        /// Reads `1,234` in text as a decimal even if no other number among the first shows that.
        decimal_comma: Option<bool> => DECIMAL_COMMA,
        /// Drops damaged records and lines, with a note for each, so that their cells read as zeros.
        salvage: bool => SALVAGE,
    }
}
