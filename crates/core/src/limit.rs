//! Bounds on what an input may ask for.

use crate::{Error, ErrorKind};

/// A bound that turns a hostile or damaged input into a quick error.
///
/// Raise one with [`Context::with_limit`](crate::Context::with_limit).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// Bytes in one record: 1 GiB.
    RecordSize,
    /// Bytes in one line or row of text: 256 MiB.
    LineLength,
    /// Levels of nesting in JSON and in a Parquet schema: 100. Protobuf's 100 cannot be changed.
    Nesting,
    /// Named columns in a table, and values in a sparse row that is made dense: 2^24.
    Columns,
    /// Cells that a declared shape may fill in when sparse data is made dense: 2^34.
    Cells,
    /// Bytes that one compressed block may inflate to: 1 GiB.
    BlockSize,
    /// Pixels in one picture: 2^27.
    Pixels,
}

impl Limit {
    #[cold]
    pub(crate) fn exceeded(self, found: u64, most: u64) -> Error {
        let (what, option) = self.unit_and_option();
        Error::new(ErrorKind::Limit, format!("{found} {what}, but the limit is {most}"))
            .with_hint(format!("if that is right, raise `{option}=`"))
    }
}
