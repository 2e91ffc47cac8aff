//! `convert` and `cumulative`.

use std::path::{Path, PathBuf};

use feedline::convert::{DataFiles, ReadOptions, Target, WriteOptions};
use feedline::io::{Location, Output, ShardSpec};
use feedline::sparse_matrix::{self, Aggregate};
use feedline::{Context, Error, ErrorKind, Result};

use super::counted;
use crate::flags::{Flags, INPUT, OUTPUT};
use crate::terminal::Terminal;

/// Convert any format to any other
#[derive(Debug, clap::Args)]
#[command(override_usage = "feedline convert [OPTIONS] <INPUT>... <OUTPUT>")]
#[command(after_help = "Examples:
  feedline convert table.csv train.pbr --label y
  feedline convert 'train@16.tfrecord.gz' train.parquet --columns age,clicks,y
  feedline convert train.tfrecord 'train@8.tfrecord.gz' --shuffle --seed 1
  feedline convert clicks/ recent.tfrecord --where \"day >= '2026-01-05'\" --exclude id
  feedline convert clicks.csv clicks --to parquet --partition-by day
  feedline convert old_cells X --to binary-block
  feedline convert train.pbr - --to csv --limit 10")]
pub(crate) struct Convert {
    /// The inputs and then the output: files, name@N sets of shards, or - for standard input and
    /// output. An input may also be a folder or a glob
    // One list, since clap lets no flag stand between a list and an argument after it.
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten, next_help_heading = INPUT)]
    read: Flags<ReadOptions>,

    #[command(flatten, next_help_heading = OUTPUT)]
    write: Flags<WriteOptions>,
}

impl Convert {
    pub(super) fn run(self, context: &Context, terminal: &Terminal) -> Result<()> {
        let Self { paths, read: Flags(mut read), write: Flags(mut write) } = self;
        read.share_seed(&mut write);
        let Some((output, inputs @ [_, ..])) = paths.split_last() else {
            return Err(Error::new(ErrorKind::Usage, "convert needs an input and an output"));
        };
        let force = write.is_set("force");
        let place = Location::from(output);
        if inputs.len() > 1 && !force && place.probe()?.is_some() && !Output::is_direct(output) {
            let message = "the last of several arguments exists, so it may be an input";
            return Err(Error::new(ErrorKind::Usage, message)
                .in_file(place)
                .with_hint("name an output, or add --force to replace this file"));
        }
        let target = Target::new(output, &write, context)?;
        let data = DataFiles::open(inputs, &read, context)?;
        write_and_report(target, output, terminal, |target| data.convert(target))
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

    #[command(flatten)]
    scan: Flags<sparse_matrix::Cumulative>,

    #[command(flatten, next_help_heading = INPUT)]
    read: Flags<ReadOptions>,

    #[command(flatten, next_help_heading = OUTPUT)]
    write: Flags<WriteOptions>,
}

impl Cumulative {
    pub(super) fn run(self, context: &Context, terminal: &Terminal) -> Result<()> {
        let (Flags(mut read), Flags(mut write)) = (self.read, self.write);
        read.share_seed(&mut write);
        let data = DataFiles::open([self.input], &read, context)?;
        let options = write.fallback_format(data.format());
        let scan = self.scan.0.aggregate(self.aggregate);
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
        terminal.say(&format!(
            "wrote {} to {shards}{}",
            counted(rows, "row"),
            Location::from(name)
        ));
    }
    Ok(())
}
