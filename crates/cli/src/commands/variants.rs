//! `variants merge` and `variants gvcf`.

use std::path::PathBuf;

use feedline::convert::merge_variants;
use feedline::io::{Input, InputSet};
use feedline::variant_merge::{GvcfOptions, Header, MergeOptions, Regions, gvcf};
use feedline::{Context, Result};

use super::counted;
use super::postprocess::Postprocess;
use crate::flags::Flags;
use crate::terminal::Terminal;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Variants {
    Postprocess(Box<Postprocess>),
    Merge(Merge),
    Gvcf(Gvcf),
}

impl Variants {
    pub(super) fn run(self, context: &Context, terminal: &Terminal) -> Result<()> {
        let summary = match self {
            Self::Postprocess(command) => command.run(context),
            Self::Merge(command) => command.run(context),
            Self::Gvcf(command) => command.run(context),
        };
        summary.map(|summary| terminal.say(&summary))
    }
}

#[derive(Debug, clap::Args)]
struct HeaderFlag {
    /// A VCF whose header is written [default: that of the VCF inputs, else DeepVariant's]
    #[arg(long, value_name = "VCF")]
    header: Option<PathBuf>,
}

impl HeaderFlag {
    fn read(&self, context: &Context) -> Result<Option<Header>> {
        self.header.as_ref().map(|path| Header::read(&Input::from_path(path)?, context)).transpose()
    }
}

/// Merge sorted shards into one VCF, BCF, TFRecord, JSON Lines file or table
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  feedline variants merge 'calls.tfrecord@64.gz' --reference ref.fa --output calls.vcf.gz")]
pub(crate) struct Merge {
    /// TFRecord, VCF or BCF files, folders, globs or name@N sets
    #[arg(required = true)]
    shards: Vec<PathBuf>,

    /// A .vcf, .vcf.gz, .bcf, .jsonl, .parquet or TFRecord file, or - for standard output
    #[arg(long, short, value_name = "OUT")]
    output: PathBuf,

    /// A FASTA file or its .fai, for the order of contigs
    #[arg(long, value_name = "FASTA")]
    reference: Option<PathBuf>,

    #[command(flatten)]
    options: Flags<MergeOptions>,

    #[command(flatten)]
    header: HeaderFlag,
}

impl Merge {
    fn run(self, context: &Context) -> Result<String> {
        let options =
            self.header.read(context)?.into_iter().fold(self.options.0, MergeOptions::header);
        let options = self.reference.into_iter().fold(options, MergeOptions::reference);
        let shards = InputSet::resolve_all(self.shards)?;
        let read = counted(shards.len() as u64, "shard");
        let records = merge_variants(shards, self.output, &options, context)?;
        Ok(format!("merged {} of {read}", counted(records, "record")))
    }
}

/// Write calls as a VCF, and with the reference blocks around them as a gVCF
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  feedline variants gvcf --calls calls.tfrecord.gz --blocks 'gvcf.tfrecord@64.gz' \\
      --reference ref.fa --vcf out.vcf.gz --gvcf out.g.vcf.gz")]
pub(crate) struct Gvcf {
    /// The calls, as a TFRecord, a VCF or a BCF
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

    /// Keep only what starts in these regions: chr1, chr1:100-200 or a BED file; may be repeated
    #[arg(long, value_name = "REGIONS")]
    regions: Option<Vec<String>>,

    #[command(flatten)]
    options: Flags<GvcfOptions>,

    #[command(flatten)]
    header: HeaderFlag,
}

impl Gvcf {
    fn run(self, context: &Context) -> Result<String> {
        let options =
            self.header.read(context)?.into_iter().fold(self.options.0, GvcfOptions::header);
        let options =
            self.regions.map(Regions::named).into_iter().fold(options, GvcfOptions::regions);
        let (calls, blocks) = (InputSet::resolve(self.calls)?, InputSet::resolve_all(self.blocks)?);
        let counts = gvcf(calls, blocks, self.reference, self.vcf, self.gvcf, &options, context)?;
        let in_vcf = counted(counts.vcf_records, "record");
        Ok(format!("wrote {in_vcf} to the VCF and {} to the gVCF", counts.gvcf_records))
    }
}
