//! What a merge writes, and where its order comes from.

use std::path::Path;

use crate::shared_options::{FORCE, REGIONS, SAMPLE, SOME_SHARDS};
use feedline_io::{Location, Output};

use crate::source::has_suffix;
use crate::{Contigs, Error, ErrorKind, Header, Regions, Result, VcfWriteOptions};

/// What [`merge`](crate::merge()) writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OutputFormat {
    /// VCF text. With gzip it is BGZF, and indexed.
    Vcf,
    /// BCF, as BGZF and indexed unless another compression is asked for.
    Bcf,
    /// A line of JSON for each record.
    Jsonl,
    /// The records, byte for byte.
    TfRecord,
}

impl OutputFormat {
    /// Any name that tells no format is a TFRecord, unless it is that of a table.
    pub(super) fn for_output(file: &Location) -> Result<Self> {
        let tables = ["parquet", "pq", "csv", "tsv", "npy", "npz"];
        if tables.iter().any(|suffix| has_suffix(file.path(), suffix)) {
            return Err(Error::new(ErrorKind::Usage, "this function writes no tables")
                .in_file(file)
                .with_hint("`merge_variants` of feedline-convert does"));
        }
        Ok(Self::of(file.path()).unwrap_or(Self::TfRecord))
    }

    /// The format that a name tells.
    #[doc(hidden)]
    pub fn of(path: &Path) -> Option<Self> {
        let is_any = |suffixes: &[&str]| suffixes.iter().any(|suffix| has_suffix(path, suffix));
        if is_any(&["jsonl", "ndjson", "json"]) {
            Some(Self::Jsonl)
        } else if is_any(&["bcf"]) {
            Some(Self::Bcf)
        } else if is_any(&["vcf", "gvcf"]) || Output::is_direct(path) && path.extension().is_none()
        {
            Some(Self::Vcf)
        } else {
            is_any(&["tfrecord", "tfrecords"]).then_some(Self::TfRecord)
        }
    }
}

feedline_io::named!(OutputFormat, "format of variants",
    Vcf => "vcf",
    Bcf => "bcf",
    Jsonl => "jsonl",
    TfRecord => "tfrecord",
);

feedline_io::options! {
    /// The options of [`merge`](crate::merge()).
    ///
    /// The order of contigs is that of the header, if it lists any; else of [`contigs`](Self::contigs)
    /// or the [`reference`](Self::reference). VCFs need none of them.
    pub struct MergeOptions {
        /// The header. The default is that of the VCFs among the shards, merged, else DeepVariant's.
        header: Option<Header>,
        /// The order of contigs.
        contigs: Option<Contigs>,
        reference: Option<Location>,
        /// Names the sample of DeepVariant's header when there is no record to name it.
        sample: Option<String> => SAMPLE,
        /// The format. By default it goes by the name, and is VCF for a pipe.
        format: Option<OutputFormat> => usual("FORMAT").named("to"),
        /// Keeps the variants that overlap these regions.
        regions: Option<Regions> => REGIONS,
        /// Lets an output replace an input.
        force: bool => FORCE,
        /// Reads the shards that are named, even if others of their set are missing.
        some_shards: bool => SOME_SHARDS,
        ..write: VcfWriteOptions,
    }
}

impl MergeOptions {
    /// Takes the order of contigs from a FASTA file or a `.fai`.
    pub fn reference(self, file: impl Into<Location>) -> Self {
        Self { reference: Some(file.into()), ..self }
    }

    /// Sets the compression of the output, and how a VCF is written.
    pub fn write(self, write: VcfWriteOptions) -> Self {
        Self { write, ..self }
    }
}
