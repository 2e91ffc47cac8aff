//! The one error type of all feedline crates.

use std::{fmt, io};

use crate::options::Spelling;

/// The result of any feedline operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for a program to match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system, or the caller's reader or writer, failed.
    Io,
    /// A file or a shard is missing.
    NotFound,
    /// The data ends too early.
    Truncated,
    /// A checksum does not match.
    Checksum,
    /// The data breaks the rules of its format.
    Malformed,
    /// A column is missing, or has the wrong type or shape.
    Schema,
    /// Later data does not fit a schema that was inferred from the start of the input.
    SchemaChanged,
    /// A value cannot be carried over unchanged.
    Value,
    /// Something is larger than a [`Limit`](crate::Limit), or than its format allows.
    Limit,
    /// A format, version or feature that this build does not handle.
    Unsupported,
    /// The arguments or options make no sense.
    Usage,
    /// The [`Context`](crate::Context) was cancelled.
    Cancelled,
    /// A worker thread panicked.
    Internal,
}

/// Where an error lies. Each part is present when it is known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// The name of the input or output.
    pub file: Option<String>,
    /// The record or row in that file, counted from 0.
    pub record: Option<u64>,
    /// The line of a text file, counted from 1.
    pub line: Option<u64>,
    /// Where the record starts, in uncompressed bytes.
    pub offset: Option<u64>,
    /// The column, feature or field.
    pub column: Option<String>,
}

/// An error that says what happened, where, and what to try.
///
/// The methods that add a position keep one that is already there, so each layer adds what it
/// knows and the innermost wins.
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
    position: Position,
    io: Option<io::Error>,
}

impl Error {
    /// An error with no position yet. The message says what was expected and what was found.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let position = Position::default();
        Self(Box::new(Details { kind, message: message.into(), hint: None, position, io: None }))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The description alone, without position or hint.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to try.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// Where it went wrong.
    pub fn position(&self) -> &Position {
        &self.0.position
    }

    /// The I/O error behind this one.
    pub fn io_error(&self) -> Option<&io::Error> {
        self.0.io.as_ref()
    }

    /// Names the file.
    pub fn in_file(mut self, name: impl fmt::Display) -> Self {
        self.0.position.file.get_or_insert_with(|| name.to_string());
        self
    }

    /// Gives the record, counted from 0.
    pub fn at_record(mut self, record: u64) -> Self {
        self.0.position.record.get_or_insert(record);
        self
    }

    /// Removes the record, for a caller that can turn a row of a batch into a place in a file.
    #[doc(hidden)]
    pub fn take_record(&mut self) -> Option<u64> {
        self.0.position.record.take()
    }

    /// Gives the line, counted from 1.
    pub fn at_line(mut self, line: u64) -> Self {
        self.0.position.line.get_or_insert(line);
        self
    }

    /// Gives the byte offset.
    pub fn at_offset(mut self, offset: u64) -> Self {
        self.0.position.offset.get_or_insert(offset);
        self
    }

    /// Names the column.
    pub fn in_column(mut self, name: impl fmt::Display) -> Self {
        self.0.position.column.get_or_insert_with(|| name.to_string());
        self
    }

    /// Says what to try, unless the error already does.
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint.get_or_insert_with(|| hint.into());
        self
    }

    /// Rewrites the options that it names as this kind of caller would type them.
    pub fn spelt(mut self, spelling: Spelling) -> Self {
        self.0.message = spelling.apply(&self.0.message);
        self.0.hint = self.0.hint.map(|hint| spelling.apply(&hint));
        self
    }

    /// Hints at the `known` name closest to the one `given`, or lists the first few.
    pub fn suggest<'a>(self, given: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        const LISTED: usize = 16;
        let known: Vec<&str> = known.into_iter().collect();
        let given = given.to_lowercase();
        let distance = |name: &str| strsim::osa_distance(&given, &name.to_lowercase());
        let closest = known.iter().map(|name| (distance(name), name)).min_by_key(|pair| pair.0);
        match closest {
            None => self,
            Some((edits, name)) if edits <= given.chars().count().div_ceil(4) => {
                self.with_hint(format!("did you mean {name:?}?"))
            }
            Some(_) => {
                let names: Vec<_> = known.iter().take(LISTED).map(|n| format!("{n:?}")).collect();
                let more = if known.len() > LISTED { ", ..." } else { "" };
                self.with_hint(format!("choose from {}{more}", names.join(", ")))
            }
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Position { file, record, line, offset, column } = self.position();
        if let Some(file) = file {
            write!(f, "{file}: ")?;
        }
        let parts = [
            record.map(|record| format!("record {record}")),
            line.map(|line| format!("line {line}")),
            offset.map(|offset| format!("offset {offset}")),
            column.as_ref().map(|column| format!("column {column:?}")),
        ];
        let place = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        if !place.is_empty() {
            write!(f, "{place}: ")?;
        }
        f.write_str(self.message())?;
        self.hint().map_or(Ok(()), |hint| write!(f, "; {hint}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    /// Unwraps a feedline error that travelled through `Read` or `Write`.
    #[cold]
    fn from(error: io::Error) -> Self {
        error.downcast::<Self>().unwrap_or_else(|error| {
            let kind = match error.kind() {
                io::ErrorKind::NotFound => ErrorKind::NotFound,
                io::ErrorKind::UnexpectedEof => ErrorKind::Truncated,
                _ => ErrorKind::Io,
            };
            let mut wrapped = Self::new(kind, error.to_string());
            wrapped.0.io = Some(error);
            wrapped
        })
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::Truncated => io::ErrorKind::UnexpectedEof,
            ErrorKind::Checksum | ErrorKind::Malformed => io::ErrorKind::InvalidData,
            _ => error.io_error().map_or(io::ErrorKind::Other, io::Error::kind),
        };
        Self::new(kind, error)
    }
}
