//! The one table of formats.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use feedline_io::options::{Kind, Value, only_text};
use feedline_io::{Error, ErrorKind, Input, Result};

use crate::format_name::format_suffix;
use crate::{Format, FormatName, formats};

/// Each line gives a constant of [`FormatName`] with its suffixes, a feature and the format.
macro_rules! built_in {
    ($($(#[$doc:meta])* $constant:ident $name:literal $suffixes:tt $feature:literal $format:expr;)*) => {
        impl FormatName {
            $($(#[$doc])* pub const $constant: Self = Self::new($name, &$suffixes);)*

            /// Every built-in format, whether or not its feature is on.
            pub const ALL: &[Self] = &[$(Self::$constant),*];
        }

        impl Value for FormatName {
            const KIND: Kind = Kind::Choice(&[$($name),*]);

            fn from_texts(texts: &[String], _: Kind) -> Result<Self> {
                only_text(texts)?.parse()
            }

            fn to_texts(&self) -> Vec<String> {
                vec![self.to_string()]
            }
        }

        /// The feature of each of [`FormatName::ALL`].
        const FEATURES: &[&str] = &[$($feature),*];

        static BUILT_IN: LazyLock<Formats> =
            LazyLock::new(|| Formats(Arc::new([$(#[cfg(feature = $feature)] Arc::new($format)),*])));
    };
}

built_in! {
    /// dmlc RecordIO with any payloads, as mxnet writes it.
    RECORDIO "recordio" ["rec", "recordio"] "recordio" formats::recordio::MXNET;
    /// RecordIO that holds SageMaker's protobuf Records.
    SAGEMAKER "sagemaker" ["pbr", "pr", "protobuf"] "recordio" formats::recordio::SAGEMAKER;
    /// TFRecord.
    TFRECORD "tfrecord" ["tfrecord", "tfrecords", "tfrec", "tfr"] "tfrecord" formats::tfrecord::TfRecord;
    /// The binary block matrix of SystemML and SystemDS.
    BINARY_BLOCK "binary-block" ["bin", "block", "binary-block"] "sparse-matrix" formats::matrix::BLOCK;
    /// The binary cell matrix of SystemML.
    BINARY_CELL "binary-cell" ["cell", "binary-cell"] "sparse-matrix" formats::matrix::CELL;
    /// Matrix Market.
    MTX "mtx" ["mtx", "mm"] "sparse-matrix" formats::matrix::MARKET;
    /// Lines of row, column and value.
    IJV "ijv" ["ijv"] "sparse-matrix" formats::matrix::IJV;
    /// Delimited text.
    CSV "csv" ["csv", "tsv", "tab", "psv"] "csv" formats::csv::Csv;
    /// LIBSVM and SVMlight.
    LIBSVM "libsvm" ["libsvm", "svm", "svmlight"] "libsvm" formats::libsvm::Libsvm;
    /// JSON Lines.
    JSONL "jsonl" ["jsonl", "ndjson", "json"] "jsonl" formats::jsonl::Jsonl;
    /// Lines of plain text.
    LINES "lines" ["lines"] "lines" formats::lines::Lines;
    /// One NumPy array.
    NPY "npy" ["npy"] "numpy" formats::numpy::Npy;
    /// Named NumPy arrays, or a SciPy sparse matrix.
    NPZ "npz" ["npz"] "numpy" formats::numpy::Npz;
    /// Apache Parquet.
    PARQUET "parquet" ["parquet", "pq", "parq"] "parquet" formats::parquet::Parquet;
    /// An Arrow IPC file, which is also Feather.
    ARROW "arrow" ["arrow", "feather", "ipc"] "arrow-ipc" formats::arrow::FILE;
    /// An Arrow IPC stream.
    ARROW_STREAM "arrow-stream" ["arrows"] "arrow-ipc" formats::arrow::STREAM;
    /// VCF.
    VCF "vcf" ["vcf", "gvcf"] "variant-merge" formats::vcf::VCF;
    /// BCF, the binary form of VCF.
    BCF "bcf" ["bcf"] "variant-merge" formats::vcf::BCF;
    /// WebDataset's tar files.
    WEBDATASET "webdataset" ["tar", "tgz"] "webdataset" formats::containers::WebDataset;
    /// ArrayRecord.
    ARRAYRECORD "arrayrecord" ["array_record", "arrayrecord", "array-record"] "arrayrecord" formats::arrayrecord::ArrayRecord;
    /// A folder of TensorFlow Datasets.
    TFDS "tfds" [] "tfds" crate::folders::Folders::new(formats::containers::TFDS);
    /// A folder of MosaicML Streaming.
    MDS "mds" ["mds"] "mds" crate::folders::Folders::new(formats::containers::MDS);
    /// A folder that Hugging Face's `save_to_disk` wrote.
    HF "hf" [] "hf" crate::folders::Folders::new(formats::containers::HF);
    /// Megatron's `.bin` of tokens, with its `.idx`.
    MEGATRON "megatron" [] "megatron" formats::containers::Megatron;
    /// A folder of pictures by class, or an im2rec list of them.
    FILES "files" ["lst"] "files" crate::folders::Folders::new(formats::containers::FILES);
}

/// The formats that files may have, for [`ReadOptions::formats`](crate::ReadOptions::formats) and
/// [`WriteOptions::formats`](crate::WriteOptions::formats). Cheap to clone.
#[derive(Clone, Debug)]
#[must_use]
pub struct Formats(Arc<[Arc<dyn Format>]>);

impl Formats {
    /// The built-in formats.
    pub fn new() -> Self {
        BUILT_IN.clone()
    }

    /// Adds a format. It goes before those that have the same suffix or as much evidence.
    pub fn with(self, format: impl Format + 'static) -> Self {
        let format: Arc<dyn Format> = Arc::new(format);
        Self([format].into_iter().chain(self.0.iter().cloned()).collect())
    }

    /// The format that a file's name suggests, in any letter case and apart from a suffix of
    /// compression or a shard number: `train.tfrecord-00001-of-00016.gz` is a TFRecord.
    pub fn for_path(&self, path: impl AsRef<Path>) -> Option<FormatName> {
        let suffix = format_suffix(path.as_ref())?;
        // A format that this build lacks must not be read as another.
        self.names().chain(FormatName::ALL.iter().copied()).find(|name| name.has_suffix(&suffix))
    }

    /// The format that a file beside `input` declares it to have.
    pub(crate) fn declared_for(&self, input: &Input) -> Option<FormatName> {
        self.iter().find_map(|format| format.declared_for(input))
    }

    pub(crate) fn get(&self, name: FormatName) -> Result<&Arc<dyn Format>> {
        self.iter().find(|format| format.name().name() == name.name()).ok_or_else(|| {
            let hint = match FormatName::ALL.iter().position(|known| *known == name) {
                Some(at) => format!("enable the `{}` feature", FEATURES[at]),
                None => "add it to the options' `formats`".into(),
            };
            Error::new(ErrorKind::Unsupported, format!("this build has no {name}")).with_hint(hint)
        })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<dyn Format>> {
        self.0.iter()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = FormatName> {
        self.iter().map(|format| format.name())
    }
}

impl Default for Formats {
    fn default() -> Self {
        Self::new()
    }
}
