//! Rows that go from a format to the same format as they are stored, not by way of their values.

use std::fmt;
use std::sync::Arc;

use feedline_columns::{Schema, Sink, Source};
use feedline_io::Result;

use crate::Target;

/// What a conversion asks of [`Format::verbatim`](crate::Format::verbatim). Names are as the user
/// wrote them, for the columns that are stored in the files.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VerbatimRequest {
    /// The columns whose values are needed beside each row, to filter or to partition by.
    pub decoded: Vec<String>,
    /// The columns that each row keeps, in this order, unless it keeps all.
    pub columns: Option<Vec<String>>,
    /// The columns that each row loses.
    pub exclude: Vec<String>,
    /// Old names and new ones.
    pub rename: Vec<(String, String)>,
    /// Whether the sink will be given further columns to add to each row, such as those that
    /// folders name.
    pub adds_columns: bool,
}

impl VerbatimRequest {
    /// Whether each row stays just as it is.
    pub fn keeps_rows_whole(&self) -> bool {
        self.columns.is_none()
            && self.exclude.is_empty()
            && self.rename.is_empty()
            && !self.adds_columns
    }
}

type OpenSink = dyn Fn(&mut Target, &Schema) -> Result<Box<dyn Sink>> + Send + Sync;

/// Stored rows as a table, so that they are filtered, shuffled and sharded as any rows are, and the
/// way to write them back.
#[derive(Clone)]
pub struct Verbatim {
    pub(crate) source: Arc<dyn Source>,
    pub(crate) sink: Arc<OpenSink>,
}

impl Verbatim {
    /// The first column of `source` holds each row as bytes, with its columns chosen and renamed,
    /// under a name that no file's column has. The [decoded](VerbatimRequest::decoded) ones follow.
    ///
    /// `sink` is called for each output, in place of [`Format::sink`](crate::Format::sink). Its
    /// schema has that first column, and then any that are to be
    /// [added](VerbatimRequest::adds_columns).
    pub fn new(
        source: Arc<dyn Source>,
        sink: impl Fn(&mut Target, &Schema) -> Result<Box<dyn Sink>> + Send + Sync + 'static,
    ) -> Self {
        Self { source, sink: Arc::new(sink) }
    }
}

impl fmt::Debug for Verbatim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Verbatim").field(self.source.schema()).finish()
    }
}
