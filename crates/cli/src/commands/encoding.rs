//! `fit` and `encode`.

use std::path::PathBuf;

use feedline::batch_iterator::{EncodeOptions, Encoder, FitOptions, Form, Missing, Transform};
use feedline::convert::{DataFiles, Target};
use feedline::{Context, Result};

use super::convert::write_and_report;
use super::counted;
use crate::flags::{Given, ReadFlags, WriteFlags};
use crate::terminal::Terminal;

/// Learn a table's levels and statistics, and save them as an encoder
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  feedline fit train.csv --output encoder.json --label y --ignore id --categorical zip")]
pub(crate) struct Fit {
    /// The training table, in any format
    table: PathBuf,

    /// Where to save the encoder
    #[arg(long, short, value_name = "ENCODER.json")]
    output: PathBuf,

    /// The label
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,

    /// The weights, which are numbers from 0 up
    #[arg(long, value_name = "COLUMN")]
    weights: Option<String>,

    /// Columns that are no features
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    ignore: Vec<String>,

    /// Columns that are categorical although they hold numbers
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    categorical: Vec<String>,

    /// none, standardize, normalize, demean or descale [default: standardize]
    #[arg(long, value_name = "T")]
    transform: Option<Transform>,

    /// The same for a numeric label [default: none]
    #[arg(long, value_name = "T")]
    label_transform: Option<Transform>,

    /// What becomes of a missing feature: mean, mean-mode or skip [default: mean]
    #[arg(long, value_name = "RULE")]
    missing: Option<Missing>,

    /// Give the first level of each column no slot
    #[arg(long)]
    drop_first_level: bool,

    /// Give missing and unseen levels no slot
    #[arg(long)]
    no_missing_bucket: bool,

    /// Scale by the weighted mean and deviation
    #[arg(long)]
    weighted_stats: bool,

    /// Keep only so many of each column's most frequent levels
    #[arg(long, value_name = "N")]
    max_levels: Option<usize>,

    /// Keep only the levels that occur in so many rows
    #[arg(long, value_name = "N")]
    min_frequency: Option<u64>,

    #[command(flatten)]
    read: ReadFlags,
}

impl Fit {
    pub(super) fn run(self, context: &Context, terminal: &Terminal) -> Result<()> {
        let options = FitOptions::new()
            .given(self.label, FitOptions::label)
            .given(self.weights, FitOptions::weights)
            .given(self.transform, FitOptions::transform)
            .given(self.label_transform, FitOptions::label_transform)
            .given(self.missing, FitOptions::missing)
            .given(self.max_levels, FitOptions::max_levels)
            .given(self.min_frequency, FitOptions::min_frequency)
            .ignore(self.ignore)
            .categorical(self.categorical)
            .drop_first_level(self.drop_first_level)
            .missing_bucket(!self.no_missing_bucket)
            .weighted_stats(self.weighted_stats);
        let encoder =
            DataFiles::open([self.table], &self.read.options(), context)?.fit(&options)?;
        encoder.save(&self.output, context)?;
        let features = counted(encoder.width() as u64, "feature");
        terminal.say(&format!("wrote an encoder of {features} to {}", self.output.display()));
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

    /// dense or sparse one-hot rows, or the levels' indexes beside the numbers [default: dense]
    #[arg(long, value_name = "dense|sparse|indexes")]
    form: Option<Form>,

    /// Fail on a level that the encoder does not have
    #[arg(long)]
    refuse_unseen: bool,

    /// Add the weights as a last column
    #[arg(long)]
    keep_weights: bool,

    #[command(flatten)]
    read: ReadFlags,

    #[command(flatten)]
    write: WriteFlags,
}

impl Encode {
    pub(super) fn run(self, context: &Context, terminal: &Terminal) -> Result<()> {
        let options = EncodeOptions::new()
            .given(self.form, EncodeOptions::form)
            .refuse_unseen(self.refuse_unseen)
            .keep_weights(self.keep_weights);
        let target = Target::new(&self.output, &self.write.options(), context)?;
        let encoder = Encoder::load(self.encoder, context)?;
        let data = DataFiles::open([self.table], &self.read.options(), context)?;
        write_and_report(target, &self.output, terminal, |target| {
            data.encode(&encoder, &options, target)
        })
    }
}
