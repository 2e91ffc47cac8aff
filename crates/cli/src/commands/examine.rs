//! The commands that read files and change none: `inspect`, `count`, `verify`, `cat` and `index`.

use std::io::{BufWriter, IsTerminal, stdout};
use std::path::PathBuf;

use feedline::convert::{DataFiles, InspectOptions, ReadOptions, Verdict, verify};
use feedline::io::options::Spelling;
use feedline::{Context, Error, ErrorKind, Result};

use super::{counted, print};
use crate::flags::{Flags, INPUT};
use crate::terminal::Terminal;

#[derive(Debug, clap::Args)]
struct Inputs {
    /// Files, folders, globs, name@N sets of shards, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    names: Vec<PathBuf>,

    #[command(flatten, next_help_heading = INPUT)]
    read: Flags<ReadOptions>,
}

impl Inputs {
    fn open(self, context: &Context) -> Result<DataFiles> {
        DataFiles::open(self.names, &self.read.0, context)
    }
}

/// Describe the format, shards, columns and values
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  feedline inspect 'train@16.tfrecord.gz'
  feedline inspect table.csv --label y --exact --json")]
pub(crate) struct Inspect {
    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    options: Flags<InspectOptions>,

    #[command(flatten)]
    inputs: Inputs,
}

impl Inspect {
    pub(super) fn run(self, context: &Context, terminal: &Terminal) -> Result<()> {
        let found = self.inputs.open(context)?.inspect(&self.options.0)?;
        let text = if self.json {
            found.to_json() + "\n"
        } else {
            Spelling::Flag.apply(&found.to_string())
        };
        terminal.beside_progress(|| print(text.as_bytes()))
    }
}

/// Print the number of records or rows
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  feedline count train/ 'extra-*.pbr'")]
pub(crate) struct Count {
    #[command(flatten)]
    inputs: Inputs,
}

impl Count {
    pub(super) fn run(self, context: &Context, terminal: &Terminal) -> Result<()> {
        let count = self.inputs.open(context)?.count_rows()?;
        terminal.beside_progress(|| print(format!("{count}\n").as_bytes()))
    }
}

/// Read and check everything, and name each bad file
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  feedline verify 'train@16.tfrecord.gz' labels.csv")]
pub(crate) struct Verify {
    #[command(flatten)]
    inputs: Inputs,
}

impl Verify {
    pub(super) fn run(self, context: &Context, terminal: &Terminal) -> Result<()> {
        let (mut files, mut bad, mut records) = (0, 0, 0);
        verify(self.inputs.names, &self.inputs.read.0, context, |Verdict { outcome, .. }| {
            files += 1;
            match outcome {
                Ok(count) => records += count,
                Err(error) => {
                    bad += 1;
                    terminal.error(error);
                }
            }
        })?;
        let files = counted(files, "file");
        if bad > 0 {
            return Err(Error::new(ErrorKind::Malformed, format!("{bad} of {files} failed")));
        }
        terminal.say(&format!("ok: {} in {files}", counted(records, "record")));
        Ok(())
    }
}

/// Print one line of JSON for each record or row
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  feedline cat train.pbr --limit 3
  feedline cat calls.tfrecord.gz --as variant")]
pub(crate) struct Cat {
    /// Print only the first records
    #[arg(long, value_name = "N")]
    limit: Option<u64>,

    #[command(flatten)]
    inputs: Inputs,
}

impl Cat {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let (data, out) = (self.inputs.open(context)?, BufWriter::with_capacity(1 << 16, stdout()));
        if stdout().is_terminal() {
            data.cat_shortened(self.limit, out)
        } else {
            data.cat(self.limit, out)
        }
    }
}

/// Write the usual .idx beside a RecordIO or TFRecord file
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  feedline index train.rec        # writes train.idx
  feedline index train.tfrecord   # writes train.tfrecord.idx
  feedline index clicks/          # also stores the counts that a stream needs")]
pub(crate) struct Index {
    /// Number the records anew, even if an index gives them other keys
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    inputs: Inputs,
}

impl Index {
    pub(super) fn run(self, context: &Context, terminal: &Terminal) -> Result<()> {
        for path in self.inputs.open(context)?.index(self.force)? {
            terminal.say(&format!("the index is {path}"));
        }
        Ok(())
    }
}
