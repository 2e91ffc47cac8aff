//! What a format must do to join the table, and each format's few lines that do it.

#[cfg(feature = "csv")]
pub(crate) mod csv;
mod framed;
#[cfg(feature = "jsonl")]
pub(crate) mod jsonl;
#[cfg(feature = "libsvm")]
pub(crate) mod libsvm;
#[cfg(feature = "sparse-matrix")]
pub(crate) mod matrix;
#[cfg(feature = "numpy")]
pub(crate) mod numpy;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
mod payloads;
#[cfg(feature = "recordio")]
pub(crate) mod recordio;
#[cfg(feature = "sparse-matrix")]
pub(crate) mod text_matrix;
#[cfg(feature = "tfrecord")]
pub(crate) mod tfrecord;
#[cfg(feature = "variant-merge")]
pub(crate) mod vcf;

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use feedline_columns::{Schema, Sink, Source};
use feedline_io::{Error, ErrorKind, Result};

use crate::inspect::Extra;
use crate::{Content, DataFiles, Target};

/// A format's read options, with the settings that all formats have.
macro_rules! with_common {
    ($own:expr, $data:expr) => {{
        let common = $data.options();
        let own = $own.inference(common.inference).salvage(common.salvage);
        common.columns.iter().fold(own, |own, names| own.columns(names))
    }};
}
use with_common;

/// What the first bytes of a file say about a format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Evidence {
    None,
    /// Text that other text formats could have begun with, so that a name counts for more.
    Plausible,
    Signature,
}

impl Evidence {
    pub(crate) fn when(self, holds: bool) -> Self {
        if holds { self } else { Self::None }
    }
}

/// A format. The first three methods are all that it needs.
pub(crate) trait Handler: Sync {
    fn evidence(&self, head: &[u8]) -> Evidence;

    /// The rows. It may leave out the columns that the options do not ask for.
    fn source(&self, data: &DataFiles) -> Result<Arc<dyn Source>>;

    fn sink(&self, target: &mut Target, schema: &Schema) -> Result<Box<dyn Sink>>;

    fn is_text(&self) -> bool {
        false
    }

    fn is_matrix(&self) -> bool {
        false
    }

    /// Whether columns are written as one vector, whose type can be chosen.
    fn joins_features(&self) -> bool {
        self.is_matrix()
    }

    /// Whether damage can be skipped.
    fn salvages(&self) -> bool {
        false
    }

    /// What the payloads are, for a format of framed records.
    fn content(&self, _data: &DataFiles) -> Option<Content> {
        None
    }

    fn count(&self, data: &DataFiles) -> Result<u64> {
        // Only a matrix has rows that are not lines.
        if self.is_text() && !self.is_matrix() {
            return self.verify(data);
        }
        data.read(|source| {
            source.known_rows().map_or_else(|| source.count_rows(data.context()), Ok)
        })
    }

    fn verify(&self, data: &DataFiles) -> Result<u64> {
        data.read(|source| source.count_rows(data.context()))
    }

    /// For a matrix, the fault of each bad part.
    fn faults_of_parts(&self, _data: &DataFiles) -> Vec<Error> {
        Vec::new()
    }

    fn cat(&self, data: &DataFiles, limit: u64, out: &mut dyn Write) -> Result<()> {
        crate::cat::rows(data, limit, out)
    }

    /// Writes the index of one file, and gives its path.
    fn index(&self, data: &DataFiles) -> Result<PathBuf> {
        let message = format!("{} has no index: RecordIO and TFRecord have", data.format());
        Err(Error::new(ErrorKind::Unsupported, message).in_file(data.inputs()[0].name()))
    }

    fn describe(&self, _data: &DataFiles, _exact: bool) -> Result<Extra> {
        Ok(Extra::default())
    }

    /// Converts without batches, if the format knows a way to this target.
    fn convert_directly(&self, _data: &DataFiles, _target: &mut Target) -> Option<Result<u64>> {
        None
    }
}
