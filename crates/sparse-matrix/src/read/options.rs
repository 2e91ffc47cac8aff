//! How a matrix is read.

use std::ops::Range;

use crate::{Duplicates, MatrixFormat, Metadata};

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

/// The options of a [`MatrixSource`](crate::MatrixSource).
#[derive(Clone, Debug)]
#[must_use]
pub struct MatrixReadOptions {
    pub(super) format: Option<MatrixFormat>,
    pub(super) shape: Option<(u64, u64)>,
    pub(super) metadata: Option<Metadata>,
    pub(super) storage: Option<Storage>,
    pub(super) duplicates: Duplicates,
    pub(super) row_range: Option<Range<u64>>,
    pub(super) column_range: Option<Range<u64>>,
    pub(super) columns: Option<Vec<String>>,
    pub(super) checksums: bool,
    pub(super) decimal_comma: bool,
    pub(super) salvage: bool,
}

impl MatrixReadOptions {
    /// The whole matrix, with every check.
    pub fn new() -> Self {
        Self {
            format: None,
            shape: None,
            metadata: None,
            storage: None,
            duplicates: Duplicates::default(),
            row_range: None,
            column_range: None,
            columns: None,
            checksums: true,
            decimal_comma: false,
            salvage: false,
        }
    }

    /// The format of a file that does not show its own. Without this or a `.mtd`, it is ijv.
    pub fn format(mut self, format: MatrixFormat) -> Self {
        self.format = Some(format);
        self
    }

    /// The shape of the stored matrix, in place of the one in a `.mtd`.
    pub fn shape(mut self, rows: u64, columns: u64) -> Self {
        self.shape = Some((rows, columns));
        self
    }

    /// What the `.mtd` says, in place of any that lies beside the inputs: for inputs that have no
    /// path, and for a task that opens one part of many.
    pub fn metadata(mut self, metadata: Metadata) -> Self {
        self.metadata = Some(metadata);
        self
    }

    /// The layout of batches. By default they are dense if 40% of the cells are non-zero.
    pub fn storage(mut self, storage: Storage) -> Self {
        self.storage = Some(storage);
        self
    }

    /// What a cell that is stored twice means.
    pub fn duplicates(mut self, duplicates: Duplicates) -> Self {
        self.duplicates = duplicates;
        self
    }

    /// Reads only these rows. The range is cut to the matrix, and other blocks are not decoded.
    pub fn row_range(mut self, rows: Range<u64>) -> Self {
        self.row_range = Some(rows);
        self
    }

    /// Reads only these columns of the matrix, as [`row_range`](Self::row_range) does for rows.
    pub fn column_range(mut self, columns: Range<u64>) -> Self {
        self.column_range = Some(columns);
        self
    }

    /// Chooses among the columns of the schema, as for any source. The only one is `features`.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Whether Hadoop's `.NAME.crc` files are verified where they exist. By default they are.
    pub fn checksums(mut self, checksums: bool) -> Self {
        self.checksums = checksums;
        self
    }

    /// Reads `1,234` in text as a decimal even if no other number among the first shows that.
    pub fn decimal_comma(mut self, decimal_comma: bool) -> Self {
        self.decimal_comma = decimal_comma;
        self
    }

    /// Drops damaged records and lines, with a note for each, so that their cells read as zeros.
    pub fn salvage(mut self, salvage: bool) -> Self {
        self.salvage = salvage;
        self
    }
}

impl Default for MatrixReadOptions {
    fn default() -> Self {
        Self::new()
    }
}
