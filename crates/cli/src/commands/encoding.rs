//! `fit` and `encode`.

use std::path::PathBuf;

use feedline::batch_iterator::{EncodeOptions, Encoder, FitOptions};
use feedline::convert::{DataFiles, ReadOptions, Target, WriteOptions};
use feedline::io::{Location, Overwrite};
use feedline::{Context, Input, Result};

use super::convert::write_and_report;
use super::counted;
use crate::flags::{Flags, INPUT, OUTPUT};
use crate::terminal::Terminal;

/// Learn a table's levels and statistics, and save them as an encoder
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  feedline fit train.csv --output encoder.json --label y --ignore id --categorical zip
  feedline fit clicks/ --output encoder.json --label click --hash user,ad --buckets 100000")]
pub(crate) struct Fit {
    /// The training table, in any format
    table: PathBuf,

    /// Where to save the encoder
    #[arg(long, short, value_name = "ENCODER.json")]
    output: PathBuf,

    /// Let the encoder replace the table
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    options: Flags<(FitOptions, ReadOptions)>,
}

impl Fit {
    pub(super) fn run(self, context: &Context, terminal: &Terminal) -> Result<()> {
        let (fit, read) = self.options.0;
        let data = DataFiles::open([self.table], &read, context)?;
        Overwrite::of_file(&(&self.output).into(), self.force)
            .check(data.inputs(), || Ok(false))?;
        let encoder = data.fit(&fit)?;
        encoder.save(&self.output, context)?;
        let features = counted(encoder.width() as u64, "feature");
        terminal
            .say(&format!("wrote an encoder of {features} to {}", Location::from(&self.output)));
        Ok(())
    }
}

/// Write a table's kept rows, encoded, in any format
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  feedline encode test.csv test.pbr --encoder encoder.json
  feedline encode train.csv train.libsvm --encoder encoder.json --form sparse")]
pub(crate) struct Encode {
    /// A table that has the encoder's columns
    table: PathBuf,

    /// A file, a name@N set of shards, or - for standard output
    output: PathBuf,

    /// What `fit` saved
    #[arg(long, value_name = "ENCODER.json")]
    encoder: PathBuf,

    #[command(flatten, next_help_heading = INPUT)]
    read: Flags<ReadOptions>,

    #[command(flatten, next_help_heading = OUTPUT)]
    write: Flags<(WriteOptions, EncodeOptions)>,
}

impl Encode {
    pub(super) fn run(self, context: &Context, terminal: &Terminal) -> Result<()> {
        let (Flags(mut read), Flags((mut write, encode))) = (self.read, self.write);
        read.share_seed(&mut write);
        let target = Target::new(&self.output, &write, context)?;
        let encoder = Encoder::load(&self.encoder, context)?;
        if Location::from(&self.encoder).is_file()? {
            target.check_inputs(&[Input::from_path(&self.encoder)?], || Ok(false))?;
        }
        let data = DataFiles::open([self.table], &read, context)?;
        write_and_report(target, &self.output, terminal, |target| {
            data.encode(&encoder, &encode, target)
        })
    }
}
