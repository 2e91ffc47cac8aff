//! Writing: from bands of rows to any format.

mod arrays;
mod encode;
mod jobs;
mod options;
mod part;
mod sink;
mod target;

use std::path::Path;

use feedline_io::Pipeline;

pub use arrays::{write_dense, write_sparse};
pub use options::MatrixWriteOptions;
pub use part::PartWriter;
pub use sink::MatrixSink;
pub(crate) use sink::width_of;

use self::encode::Encoder;
use self::jobs::{Job, Planner};
use self::target::Target;
use crate::band::Band;
use crate::{Context, MatrixSource, Metadata, Result};

/// Writes one matrix as another, in any format, generation, codec and block size, and gives what
/// its `.mtd` says.
///
/// No batch is made, so a huge shape with few cells costs only what the cells cost.
pub fn write_matrix(
    source: &MatrixSource,
    path: impl AsRef<Path>,
    options: &MatrixWriteOptions,
    context: &Context,
) -> Result<Metadata> {
    let (rows, columns) = source.shape();
    write_bands(source.bands(0..rows, context), columns, path.as_ref(), options, context)
}

pub(crate) fn write_bands<'a>(
    bands: impl Iterator<Item = Result<Band<'a>>> + Send,
    width: u64,
    path: &Path,
    options: &MatrixWriteOptions,
    context: &Context,
) -> Result<Metadata> {
    let mut writer = Writer::create(path, width, options, context)?;
    writer.write(bands, false)?;
    writer.finish()
}

/// Takes the rows of a matrix in order, without knowing how many will come.
#[derive(Debug)]
struct Writer<'a> {
    planner: Planner<'a>,
    encoder: Encoder,
    target: Target,
    nonzeros: u64,
    failed: bool,
    options: MatrixWriteOptions,
    context: Context,
}

impl<'a> Writer<'a> {
    fn create(
        path: &Path,
        width: u64,
        options: &MatrixWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let encoder = Encoder::new(options)?;
        Ok(Self {
            planner: Planner::new(width, options),
            target: Target::create(path, encoder.file_header(), options, context)?,
            encoder,
            nonzeros: 0,
            failed: false,
            options: options.clone(),
            context: context.clone(),
        })
    }

    /// Takes the next rows. Unless they are the last, some may wait.
    fn write(
        &mut self,
        mut bands: impl Iterator<Item = Result<Band<'a>>> + Send,
        are_last: bool,
    ) -> Result<()> {
        if std::mem::replace(&mut self.failed, true) {
            return Err(crate::Error::new(crate::ErrorKind::Io, "an earlier write failed"));
        }
        let Self { planner, encoder, target, nonzeros, context, .. } = self;
        let jobs = std::iter::from_fn(|| {
            loop {
                if let Some(job) = planner.next_job(false) {
                    return Some(Ok(job));
                }
                match bands.next() {
                    Some(Ok(band)) => planner.push(band),
                    Some(Err(error)) => return Some(Err(error)),
                    None => return planner.next_job(are_last).map(Ok),
                }
            }
        });
        Pipeline::new(jobs, context).weigh(Job::weight).run(
            |job| Ok((job.part, encoder.encode(&job)?)),
            |(part, (bytes, count))| {
                *nonzeros += count;
                target.write(part, &bytes)
            },
        )?;
        self.failed = false;
        Ok(())
    }

    fn finish(mut self) -> Result<Metadata> {
        self.write(std::iter::empty(), true)?;
        if self.nonzeros == 0 {
            self.target.write_to_last(&self.encoder.no_cells(self.planner.shape())?)?;
        }
        let metadata = self.options.to_metadata(self.planner.shape(), self.nonzeros);
        self.target.finish(&metadata)?;
        if self.planner.omits_empty_blocks() && self.options.empty_blocks.is_none() {
            self.context.note(
                "empty blocks far outnumber the cells and were left out; SystemDS's cumulative \
                 aggregates on Spark need them (see --empty-blocks)",
            );
        }
        Ok(metadata)
    }
}
