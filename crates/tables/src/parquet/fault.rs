//! The parquet crate's errors and panics, as ours.

use std::panic::{AssertUnwindSafe, catch_unwind};

use feedline_io::{Error, ErrorKind, Result};
use parquet::errors::ParquetError;

pub(super) fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Malformed, message)
}

/// Whether salvage may skip what gave this error.
pub(super) fn is_damage(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Checksum | ErrorKind::Malformed | ErrorKind::Truncated)
}

/// Runs a decoder of the parquet crate, which can panic on damaged data.
pub(super) fn guarded<T>(decode: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(result) => result.map_err(read_error),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            Err(malformed(format!("the data cannot be decoded: {text}")))
        }
    }
}

fn read_error(error: ParquetError) -> Error {
    match error {
        ParquetError::NYI(message) => Error::new(ErrorKind::Unsupported, message),
        ParquetError::General(message)
        | ParquetError::EOF(message)
        | ParquetError::ArrowError(message) => malformed(message),
        other => malformed(other.to_string()),
    }
}

/// The parquet crate writes only to memory here, so what fails is a limit of the format.
pub(super) fn write_error(error: ParquetError) -> Error {
    Error::new(ErrorKind::Limit, format!("the rows cannot be stored as Parquet: {error}"))
}
