//! The built-in formats.

#[cfg(feature = "arrayrecord")]
pub(crate) mod arrayrecord;
#[cfg(feature = "arrow-ipc")]
pub(crate) mod arrow;
#[cfg(feature = "containers")]
pub(crate) mod containers;
#[cfg(feature = "csv")]
pub(crate) mod csv;
mod framed;
#[cfg(feature = "recordio")]
mod image_records;
#[cfg(feature = "jsonl")]
pub(crate) mod jsonl;
#[cfg(feature = "libsvm")]
pub(crate) mod libsvm;
#[cfg(feature = "lines")]
pub(crate) mod lines;
#[cfg(feature = "sparse-matrix")]
pub(crate) mod matrix;
#[cfg(feature = "numpy")]
pub(crate) mod numpy;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
mod payloads;
#[cfg(feature = "recordio")]
mod record_keys;
#[cfg(feature = "recordio")]
pub(crate) mod recordio;
#[cfg(feature = "sparse-matrix")]
mod text_matrix;
#[cfg(feature = "tfrecord")]
pub(crate) mod tfrecord;
#[cfg(feature = "variant-merge")]
pub(crate) mod vcf;

/// The messages that payloads can be decoded as, in the order in which they are tried.
pub(crate) const CODECS: &[&[crate::content::PayloadCodec]] = &[
    #[cfg(feature = "recordio")]
    recordio::CODECS,
    #[cfg(feature = "variant-merge")]
    vcf::CODECS,
    #[cfg(feature = "tfrecord")]
    tfrecord::CODECS,
];
