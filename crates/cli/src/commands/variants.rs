//! `variants merge` and `variants gvcf`.

use std::path::PathBuf;

use feedline::io::{Compression, Input, InputSet};
use feedline::variant_merge::{
    GvcfOptions, Header, MergeOptions, OutputFormat, Regions, gvcf, merge,
};
use feedline::{Context, Result};

use super::counted;
use crate::flags::Given;
use crate::terminal::Terminal;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Variants {
    Merge(Merge),
    Gvcf(Gvcf),
}

impl Variants {
    pub(super) fn run(self, context: &Context, terminal: &Terminal) -> Result<()> {
        let summary = match self {
            Self::Merge(command) => command.run(context),
            Self::Gvcf(command) => command.run(context),
        };
        summary.map(|summary| terminal.say(&summary))
    }
}

#[derive(Debug, clap::Args)]
struct VcfFlags {
    /// A VCF whose header is written [default: that of a VCF input, else DeepVariant's]
    #[arg(long, value_name = "VCF")]
    header: Option<PathBuf>,

    /// The sample of DeepVariant's header, when no record names it
    #[arg(long, value_name = "NAME")]
    sample: Option<String>,

    /// The level of compression
    #[arg(long, value_name = "N")]
    level: Option<u32>,

    /// Write no .tbi or .csi beside a .vcf.gz
    #[arg(long)]
    no_index: bool,
}

impl VcfFlags {
    fn header(&self, context: &Context) -> Result<Option<Header>> {
        self.header.as_ref().map(|path| Header::read(&Input::from_path(path)?, context)).transpose()
    }
}

/// Merge sorted shards into one VCF, JSON Lines or TFRecord file
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  feedline variants merge 'calls.tfrecord@64.gz' --reference ref.fa --output calls.vcf.gz")]
pub(crate) struct Merge {
    /// TFRecord or VCF files, folders, globs or name@N sets
    #[arg(required = true)]
    shards: Vec<PathBuf>,

    /// A .vcf, .vcf.gz, .jsonl or TFRecord file, or - for standard output
    #[arg(long, short, value_name = "OUT")]
    output: PathBuf,

    /// A FASTA file or its .fai, for the order of contigs
    #[arg(long, value_name = "FASTA")]
    reference: Option<PathBuf>,

    /// Round QUAL to one decimal, as DeepVariant does
    #[arg(long)]
    round_qual: bool,

    /// vcf, jsonl or tfrecord [default: from the name]
    #[arg(long, value_name = "FORMAT")]
    to: Option<OutputFormat>,

    /// none, gzip, zlib or zstd [default: from the name]
    #[arg(long, value_name = "NAME")]
    compression: Option<Compression>,

    #[command(flatten)]
    vcf: VcfFlags,
}

impl Merge {
    fn run(self, context: &Context) -> Result<String> {
        let options = MergeOptions::new()
            .given(self.vcf.header(context)?, MergeOptions::header)
            .given(self.reference, MergeOptions::reference)
            .given(self.vcf.sample, MergeOptions::sample)
            .given(self.to, MergeOptions::format)
            .given(self.compression, MergeOptions::compression)
            .given(self.vcf.level, MergeOptions::level)
            .round_qual(self.round_qual)
            .index(!self.vcf.no_index);
        let counts = merge(InputSet::resolve_all(self.shards)?, self.output, &options, context)?;
        let (records, shards) = (counted(counts.records, "record"), counts.shards as u64);
        Ok(format!("merged {records} of {}", counted(shards, "shard")))
    }
}

/// Write calls as a VCF, and with the reference blocks around them as a gVCF
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  feedline variants gvcf --calls calls.tfrecord.gz --blocks 'gvcf.tfrecord@64.gz' \\
      --reference ref.fa --vcf out.vcf.gz --gvcf out.g.vcf.gz")]
pub(crate) struct Gvcf {
    /// The calls, as a TFRecord or a VCF
    #[arg(long, value_name = "FILE")]
    calls: PathBuf,

    /// The shards of reference blocks
    #[arg(long, required = true, num_args = 1.., value_name = "SHARDS")]
    blocks: Vec<PathBuf>,

    /// The reference, plain or bgzipped
    #[arg(long, value_name = "FASTA")]
    reference: PathBuf,

    /// Where the calls go
    #[arg(long, value_name = "OUT")]
    vcf: PathBuf,

    /// Where the calls and the blocks go
    #[arg(long, value_name = "OUT")]
    gvcf: PathBuf,

    /// Keep in the VCF only the calls that PASS
    #[arg(long)]
    pass_only: bool,

    /// Filter germline calls, as DeepSomatic does
    #[arg(long)]
    somatic: bool,

    /// Keep only what starts in these regions
    #[arg(long, value_name = "BED")]
    regions: Option<PathBuf>,

    #[command(flatten)]
    flags: VcfFlags,
}

impl Gvcf {
    fn run(self, context: &Context) -> Result<String> {
        let regions = self.regions.map(|path| Regions::read(&Input::from_path(path)?, context));
        let options = GvcfOptions::new()
            .given(self.flags.header(context)?, GvcfOptions::header)
            .given(self.flags.sample, GvcfOptions::sample)
            .given(self.flags.level, GvcfOptions::level)
            .given(regions.transpose()?, GvcfOptions::regions)
            .pass_only(self.pass_only)
            .somatic(self.somatic)
            .index(!self.flags.no_index);
        let (calls, blocks) = (InputSet::resolve(self.calls)?, InputSet::resolve_all(self.blocks)?);
        let counts = gvcf(calls, blocks, self.reference, self.vcf, self.gvcf, &options, context)?;
        let in_vcf = counted(counts.vcf_records, "record");
        Ok(format!("wrote {in_vcf} to the VCF and {} to the gVCF", counts.gvcf_records))
    }
}
