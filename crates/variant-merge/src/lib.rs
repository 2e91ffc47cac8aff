//! DeepVariant's `postprocess_variants`; VCF and BCF merged, indexed and read as tables.
//!
//! ```
//! use feedline_variant_merge::{Context, Header, Input, InputSet, MergeOptions, merge};
//!
//! # let folder = tempfile::tempdir()?;
//! # let output = folder.path().join("merged.vcf.gz");
//! # std::env::set_current_dir("tests/vectors/merge/contig-order")?;
//! let context = Context::new();
//! let header = Header::read(&Input::from_path("header.vcf")?, &context)?;
//! let shards = InputSet::resolve("v.tfrecord@4.gz")?;
//! let counts = merge(shards, &output, &MergeOptions::new().header(header), &context)?;
//! assert_eq!(counts.shards, 4);
//! assert!(output.with_extension("gz.tbi").exists());
//! # Ok::<(), feedline_variant_merge::Error>(())
//! ```
//!
//! | Need | Start at |
//! |---|---|
//! | DeepVariant's predictions to a VCF and a gVCF | [`postprocess()`] |
//! | Sorted shards to one VCF, BCF, TFRecord or JSON Lines file | [`merge()`] |
//! | Calls and reference blocks to a VCF and a gVCF | [`gvcf()`] |
//! | The merged records, one at a time | [`MergeReader`] |
//! | Variants as a table | [`VariantSource`] |
//! | One record | [`Variant`], [`VariantView`], [`CallVariantsOutput`] |
//! | The same as prost's message (feature `prost`) | `proto` |
//! | VCF text | [`VcfReader`], [`VcfWriter`], [`Header`] |
//! | The index of a file that has none | [`index()`] |
//! | What a file holds | [`VariantSummary`], [`sniff`], [`sniff_vcf`], [`sniff_bcf`], [`Variant::sniff`] |

mod bcf;
mod bgzf;
mod contigs;
mod gvcf;
mod index;
mod merge;
mod message;
mod names;
mod overwrite;
mod postprocess;
#[cfg(feature = "prost")]
pub mod proto;
mod reference;
mod regions;
mod shared_options;
mod short;
mod source;
mod summary;
mod table;
mod vcf;

pub use contigs::Contigs;
pub use feedline_columns as columns;
pub use feedline_io::{
    self as io, Compression, Context, Error, ErrorKind, Input, InputSet, Limit, Output, Result,
};
pub use gvcf::{GvcfCounts, GvcfOptions, gvcf};
pub use index::index;
pub use merge::{MergeCounts, MergeOptions, MergeReader, OutputFormat, merge};
pub use message::{CallVariantsOutput, Info, Value, Variant, VariantCall, VariantView};
pub use postprocess::{
    CandidateColumn, MultiallelicMode, PostprocessOptions, Release, postprocess,
};
pub use regions::Regions;
pub use source::{sniff, sniff_bcf, sniff_vcf};
pub use summary::VariantSummary;
pub use table::{VariantReadOptions, VariantSource};
pub use vcf::{Header, VcfReader, VcfWriteOptions, VcfWriter};
#[doc(hidden)]
pub use {merge::merge_to_temporary, table::LineSink};

#[cold]
fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Malformed, message)
}

/// Text from a file as a message shows it: in quotes, escaped, and cut if it is long.
fn quoted(text: impl AsRef<[u8]>) -> String {
    const LONGEST: usize = 80;
    let text = text.as_ref();
    let shown = String::from_utf8_lossy(&text[..text.len().min(LONGEST)]);
    format!("{shown:?}{}", if text.len() > LONGEST { "..." } else { "" })
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
