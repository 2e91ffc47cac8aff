//! The one table of formats.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use feedline_io::{Compression, Error, ErrorKind, Result};

use crate::formats::{self, Handler};

/// Makes the enum and its table from one list: the variant, its name, its usual suffixes, and the
/// feature and value of its handler.
macro_rules! formats {
    ($($(#[$doc:meta])* $variant:ident $name:literal $suffixes:tt $feature:literal $handler:expr;)*) => {
        /// A file format. Its text form is the name that `--from` and `--to` take.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Format {
            $($(#[$doc])* $variant,)*
        }

        impl Format {
            /// Every format, whether or not its feature is on.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        const TABLE: &[Entry] = &[$(Entry {
            name: $name,
            suffixes: &$suffixes,
            feature: $feature,
            #[cfg(feature = $feature)]
            handler: Some(&$handler),
            #[cfg(not(feature = $feature))]
            handler: None,
        }),*];
    };
}

formats! {
    /// dmlc RecordIO with any payloads, as mxnet writes it.
    RecordIo "recordio" ["rec", "recordio"] "recordio" formats::recordio::MXNET;
    /// RecordIO that holds SageMaker's protobuf Records.
    SageMaker "sagemaker" ["pbr", "pr", "protobuf"] "recordio" formats::recordio::SAGEMAKER;
    /// TFRecord.
    TfRecord "tfrecord" ["tfrecord", "tfrecords", "tfrec", "tfr"] "tfrecord" formats::tfrecord::TfRecord;
    /// The binary block matrix of SystemML and SystemDS.
    BinaryBlock "binary-block" ["bin", "block", "binary-block"] "sparse-matrix" formats::matrix::BLOCK;
    /// The binary cell matrix of SystemML.
    BinaryCell "binary-cell" ["cell", "binary-cell"] "sparse-matrix" formats::matrix::CELL;
    /// Matrix Market.
    Mtx "mtx" ["mtx", "mm"] "sparse-matrix" formats::matrix::MARKET;
    /// Lines of row, column and value.
    Ijv "ijv" ["ijv"] "sparse-matrix" formats::matrix::IJV;
    /// Delimited text.
    Csv "csv" ["csv", "tsv", "tab", "psv"] "csv" formats::csv::Csv;
    /// LIBSVM and SVMlight.
    Libsvm "libsvm" ["libsvm", "svm", "svmlight"] "libsvm" formats::libsvm::Libsvm;
    /// JSON Lines.
    Jsonl "jsonl" ["jsonl", "ndjson", "json"] "jsonl" formats::jsonl::Jsonl;
    /// One NumPy array.
    Npy "npy" ["npy"] "numpy" formats::numpy::Npy;
    /// Named NumPy arrays, or a SciPy sparse matrix.
    Npz "npz" ["npz"] "numpy" formats::numpy::Npz;
    /// Apache Parquet.
    Parquet "parquet" ["parquet", "pq", "parq"] "parquet" formats::parquet::Parquet;
    /// VCF, which is counted, checked, printed and inspected, but is no table.
    Vcf "vcf" ["vcf", "gvcf"] "variant-merge" formats::vcf::Vcf;
}

struct Entry {
    name: &'static str,
    suffixes: &'static [&'static str],
    feature: &'static str,
    handler: Option<&'static dyn Handler>,
}

impl Format {
    /// The name, such as `binary-block`.
    pub fn name(self) -> &'static str {
        TABLE[self as usize].name
    }

    /// The format that a file's name suggests, in any letter case and apart from a suffix of
    /// compression or a shard number: `train.tfrecord-00001-of-00016.gz` is a TFRecord.
    pub fn from_name(path: impl AsRef<Path>) -> Option<Self> {
        let suffix = format_suffix(path.as_ref())?;
        Self::ALL
            .iter()
            .copied()
            .find(|&format| TABLE[format as usize].suffixes.contains(&&*suffix))
    }

    pub(crate) fn handler(self) -> Result<&'static dyn Handler> {
        let Entry { handler, feature, .. } = &TABLE[self as usize];
        handler.ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, format!("this build has no {self}"))
                .with_hint(format!("enable the `{feature}` feature"))
        })
    }

    /// The parts of a matrix are one whole, which cannot be read file by file.
    pub(crate) fn is_matrix(self) -> bool {
        self.handler().is_ok_and(Handler::is_matrix)
    }
}

/// The suffix that names the format, in lower case.
pub(crate) fn format_suffix(path: &Path) -> Option<String> {
    let is_compressed = Compression::from_name(path) != Compression::None;
    let name = if is_compressed { Path::new(path.file_stem()?) } else { path };
    let suffix = name.extension()?.to_str()?;
    let is_shard_mark = |(at, mark): &(usize, &str)| {
        suffix[at + mark.len()..].starts_with(|next: char| next.is_ascii_digit())
    };
    let end = suffix.match_indices(['@', '-']).find(is_shard_mark).map_or(suffix.len(), |m| m.0);
    Some(suffix[..end].to_lowercase())
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let mut all = Self::ALL.iter().copied();
        all.find(|format| format.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            Error::new(ErrorKind::Usage, format!("unknown format {name:?}"))
                .suggest(name, Self::ALL.iter().map(|format| format.name()))
        })
    }
}
