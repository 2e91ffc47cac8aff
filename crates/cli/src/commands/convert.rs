//! `convert` and `cumulative`.

use std::path::{Path, PathBuf};

use feedline::convert::{DataFiles, Target};
use feedline::io::{Output, ShardSpec};
use feedline::sparse_matrix::{self, Aggregate};
use feedline::{Context, Error, ErrorKind, Result};

use super::counted;
use crate::flags::{ReadFlags, WriteFlags};
use crate::terminal::Terminal;

/// Convert any format to any other
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  feedline convert table.csv train.pbr --label y
  feedline convert 'train@16.tfrecord.gz' train.parquet --columns age,clicks,y
  feedline convert train.tfrecord 'train@8.tfrecord.gz' --shuffle --seed 1
  feedline convert old_cells X --to binary-block
  feedline convert train.pbr - --to csv --limit 10")]
pub(crate) struct Convert {
    /// Files, folders, globs, name@N sets of shards, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// A file, a name@N set of shards, or - for standard output
    output: PathBuf,

    /// Replace an existing output even when there are several inputs
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    read: ReadFlags,

    #[command(flatten)]
    write: WriteFlags,
}

impl Convert {
    pub(super) fn run(self, context: &Context, terminal: &Terminal) -> Result<()> {
        let Self { inputs, output, force, read, write } = self;
        if inputs.len() > 1 && !force && output.exists() && !Output::is_direct(&output) {
            let message = "the last of several arguments exists, so it may be an input";
            return Err(Error::new(ErrorKind::Usage, message)
                .in_file(output.display())
                .with_hint("name an output, or add --force to replace this file"));
        }
        let target = Target::new(&output, &write.options(), context)?;
        let data = DataFiles::open(inputs, &read.options(), context)?;
        write_and_report(target, &output, terminal, |target| data.convert(target))
    }
}

/// Compute cumulative aggregates down each column of a matrix
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  feedline cumulative sum X Y
  feedline cumulative max prices.mtx highs.npy --along-rows")]
pub(crate) struct Cumulative {
    /// sum, prod, min, max or sumprod
    aggregate: Aggregate,

    /// A matrix, or any table of numbers
    input: PathBuf,

    /// The result, in the input's format unless its name or --to says otherwise
    output: PathBuf,

    /// Go along each row instead
    #[arg(long)]
    along_rows: bool,

    #[command(flatten)]
    read: ReadFlags,

    #[command(flatten)]
    write: WriteFlags,
}

impl Cumulative {
    pub(super) fn run(self, context: &Context, terminal: &Terminal) -> Result<()> {
        let data = DataFiles::open([self.input], &self.read.options(), context)?;
        let options = self.write.options().fallback_format(data.format());
        let scan = sparse_matrix::Cumulative::new(self.aggregate).along_rows(self.along_rows);
        let target = Target::new(&self.output, &options, context)?;
        write_and_report(target, &self.output, terminal, |target| data.cumulative(&scan, target))
    }
}

pub(super) fn write_and_report(
    target: Target,
    name: &Path,
    terminal: &Terminal,
    write: impl FnOnce(Target) -> Result<u64>,
) -> Result<()> {
    let names_no_file = target.is_sharded() && ShardSpec::parse(name).is_none();
    let (rows, shards) = (write(target)?, if names_no_file { "the shards of " } else { "" });
    if !Output::is_direct(name) {
        terminal.say(&format!("wrote {} to {shards}{}", counted(rows, "row"), name.display()));
    }
    Ok(())
}
