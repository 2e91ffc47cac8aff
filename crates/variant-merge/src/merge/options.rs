//! What a merge writes, and where its order comes from.

use std::path::{Path, PathBuf};

use feedline_io::{Compression, Output};

use crate::source::has_suffix;
use crate::{Contigs, Header, VcfWriteOptions};

/// What [`merge`](crate::merge()) writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OutputFormat {
    /// VCF text. With gzip it is BGZF, and indexed.
    Vcf,
    /// A line of JSON for each record.
    Jsonl,
    /// The records, byte for byte.
    TfRecord,
}

impl OutputFormat {
    pub(super) fn of(path: &Path) -> Self {
        let is_any = |suffixes: &[&str]| suffixes.iter().any(|suffix| has_suffix(path, suffix));
        if is_any(&["jsonl", "ndjson", "json"]) {
            Self::Jsonl
        } else if is_any(&["vcf", "gvcf"]) || Output::is_direct(path) && path.extension().is_none()
        {
            Self::Vcf
        } else {
            Self::TfRecord
        }
    }
}

feedline_io::named!(OutputFormat, "format of variants",
    Vcf => "vcf",
    Jsonl => "jsonl",
    TfRecord => "tfrecord",
);

/// The options of [`merge`](crate::merge()).
///
/// The order of contigs is that of the header, if it lists any; else of [`contigs`](Self::contigs)
/// or the [`reference`](Self::reference).
#[derive(Clone, Debug, Default)]
pub struct MergeOptions {
    pub(super) header: Option<Header>,
    pub(super) contigs: Option<Contigs>,
    pub(super) reference: Option<PathBuf>,
    pub(super) sample: Option<String>,
    pub(super) format: Option<OutputFormat>,
    pub(super) write: VcfWriteOptions,
}

impl MergeOptions {
    /// Format and compression by the output's name, and QUAL as it is.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the header. The default is that of the first VCF among the shards, else DeepVariant's.
    #[must_use]
    pub fn header(mut self, header: Header) -> Self {
        self.header = Some(header);
        self
    }

    /// Sets the order of contigs.
    #[must_use]
    pub fn contigs(mut self, contigs: Contigs) -> Self {
        self.contigs = Some(contigs);
        self
    }

    /// Takes the order of contigs from a FASTA file or a `.fai`.
    #[must_use]
    pub fn reference(mut self, path: impl Into<PathBuf>) -> Self {
        self.reference = Some(path.into());
        self
    }

    /// Names the sample of DeepVariant's header when there is no record to name it.
    #[must_use]
    pub fn sample(mut self, name: impl Into<String>) -> Self {
        self.sample = Some(name.into());
        self
    }

    /// Sets the format. The default is VCF for `.vcf` and for a pipe, JSON Lines for `.jsonl`, and
    /// else a TFRecord.
    #[must_use]
    pub fn format(mut self, format: OutputFormat) -> Self {
        self.format = Some(format);
        self
    }

    /// Rounds QUAL in a VCF to one decimal, as DeepVariant does.
    #[must_use]
    pub fn round_qual(mut self, round: bool) -> Self {
        self.write.round_qual = round;
        self
    }

    /// Sets whether a `.vcf.gz` gets an index, as it does by default.
    #[must_use]
    pub fn index(mut self, index: bool) -> Self {
        self.write.index = index;
        self
    }

    /// Sets the compression, whatever the name says.
    #[must_use]
    pub fn compression(mut self, compression: Compression) -> Self {
        self.write.compression = Some(compression);
        self
    }

    /// Sets the level of compression.
    #[must_use]
    pub fn level(mut self, level: u32) -> Self {
        self.write.level = Some(level);
        self
    }
}
