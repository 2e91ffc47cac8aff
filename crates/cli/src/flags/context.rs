//! Threads, memory and limits.

use std::path::PathBuf;

use feedline::Context;
use feedline::io::Limit;

use super::Given;
use super::values::size;

/// What any job may use.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Everywhere", about = None, long_about = None)]
pub struct ContextFlags {
    /// Threads to use [default: all cores]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<usize>,

    /// Do not wait for outputs to reach the disk
    #[arg(long, global = true)]
    no_sync: bool,

    /// What a sort or a shuffle may hold before it spills to disk [default: 1G]
    #[arg(long, global = true, value_name = "SIZE", value_parser = size)]
    memory: Option<u64>,

    /// Where to spill [default: the system's temporary folder]
    #[arg(long, global = true, value_name = "FOLDER", hide_short_help = true)]
    temp_dir: Option<PathBuf>,

    /// The most bytes in one record [default: 1G]
    #[arg(long, global = true, value_name = "SIZE", value_parser = size, hide_short_help = true)]
    max_record_size: Option<u64>,

    /// The most bytes in one line of text [default: 256M]
    #[arg(long, global = true, value_name = "SIZE", value_parser = size, hide_short_help = true)]
    max_line_length: Option<u64>,

    /// The most levels of nesting in JSON or a Parquet schema [default: 100]
    #[arg(long, global = true, value_name = "N", value_parser = size, hide_short_help = true)]
    max_nesting: Option<u64>,

    /// The most columns in a table, or in a sparse row that is made dense [default: 16M]
    #[arg(long, global = true, value_name = "N", value_parser = size, hide_short_help = true)]
    max_columns: Option<u64>,

    /// The most cells that sparse data may fill when it is made dense [default: 16G]
    #[arg(long, global = true, value_name = "N", value_parser = size, hide_short_help = true)]
    max_cells: Option<u64>,

    /// The most bytes that one compressed block may inflate to [default: 1G]
    #[arg(long, global = true, value_name = "SIZE", value_parser = size, hide_short_help = true)]
    max_block_size: Option<u64>,
}

impl ContextFlags {
    /// The context that the flags ask for.
    pub fn context(self) -> Context {
        let limits = [
            (Limit::RecordSize, self.max_record_size),
            (Limit::LineLength, self.max_line_length),
            (Limit::Nesting, self.max_nesting),
            (Limit::Columns, self.max_columns),
            (Limit::Cells, self.max_cells),
            (Limit::BlockSize, self.max_block_size),
        ];
        let context = Context::new()
            .with_sync(!self.no_sync)
            .given(self.threads, Context::with_threads)
            .given(self.memory, Context::with_memory)
            .given(self.temp_dir, Context::with_temp_dir);
        limits.into_iter().fold(context, |context, (limit, most)| {
            context.given(most, |context, most| context.with_limit(limit, most))
        })
    }
}
