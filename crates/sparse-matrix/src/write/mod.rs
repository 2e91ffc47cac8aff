//! Writing: from bands of rows to any format.

mod arrays;
mod dense;
mod encode;
mod jobs;
mod options;
mod part;
mod sink;
mod slice;
mod sparse;
mod target;
mod tiles;

use feedline_io::{Location, Pipeline};

pub use arrays::{write_dense, write_sparse};
pub use options::MatrixWriteOptions;
pub use part::PartWriter;
pub use sink::MatrixSink;
pub(crate) use sink::width_of;

use self::encode::{Piece, PieceEncoder};
use self::jobs::JobPlanner;
use self::slice::{BlockSlice, UndecidedBlock};
use self::target::MatrixTarget;
use crate::band::Band;
use crate::{Context, MatrixSource, Metadata, Result, flat_map_ok};

/// Writes one matrix as another, in any format, generation, codec and block size, and gives what
/// its `.mtd` says.
///
/// No batch is made, so a huge shape with few cells costs only what the cells cost.
pub fn write_matrix(
    source: &MatrixSource,
    path: impl Into<Location>,
    options: &MatrixWriteOptions,
    context: &Context,
) -> Result<Metadata> {
    let (rows, columns) = source.shape();
    let mut writer = MatrixWriter::create(&path.into(), columns, options, context)?;
    if !writer.write_tiles(source, |_, _| {})? {
        writer.write(source.bands(0..rows, context), false)?;
    }
    writer.finish()
}

fn write_bands<'a>(
    bands: impl Iterator<Item = Result<Band<'a>>> + Send,
    width: u64,
    path: &Location,
    options: &MatrixWriteOptions,
    context: &Context,
) -> Result<Metadata> {
    let mut writer = MatrixWriter::create(path, width, options, context)?;
    writer.write(bands, false)?;
    writer.finish()
}

/// Takes the rows of a matrix in order, without knowing how many will come.
#[derive(Debug)]
pub(crate) struct MatrixWriter<'a> {
    planner: JobPlanner<'a>,
    encoder: PieceEncoder,
    target: MatrixTarget,
    failed: bool,
    options: MatrixWriteOptions,
    context: Context,
}

impl<'a> MatrixWriter<'a> {
    pub(crate) fn create(
        path: &Location,
        width: u64,
        options: &MatrixWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let options = &options.for_name(path.path());
        let encoder = PieceEncoder::new(options)?;
        Ok(Self {
            planner: JobPlanner::new(width, options),
            target: MatrixTarget::create(path, encoder.file_header(), options, context)?,
            encoder,
            failed: false,
            options: options.clone(),
            context: context.clone(),
        })
    }

    /// Takes the next rows. Unless they are the last, some may wait.
    pub(crate) fn write(
        &mut self,
        mut bands: impl Iterator<Item = Result<Band<'a>>> + Send,
        are_last: bool,
    ) -> Result<()> {
        if std::mem::replace(&mut self.failed, true) {
            return Err(crate::Error::new(crate::ErrorKind::Io, "an earlier write failed"));
        }
        let Self { planner, encoder, target, context, .. } = self;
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
        let pieces = flat_map_ok(jobs, |job| encoder.pieces(job, BlockSlice::looks_dense));
        let mut unsettled = UndecidedBlock::default();
        Pipeline::new(pieces, context).weigh(Piece::weight).run(
            |piece| encoder.encode(&piece).map(|encoded| (piece, encoded)),
            |result| unsettled.write(result, encoder, target),
        )?;
        self.failed = false;
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Metadata> {
        self.write(std::iter::empty(), true)?;
        if self.target.nonzeros == 0 {
            self.target.write(&self.encoder.no_cells(self.planner.shape())?)?;
        }
        let metadata = self.options.to_metadata(self.planner.shape(), self.target.nonzeros);
        self.target.finish(&metadata)?;
        if self.planner.omits_empty_blocks() && self.options.empty_blocks.is_none() {
            self.context.note(
                "empty blocks far outnumber the cells and were left out; SystemDS's cumulative \
                 aggregates on Spark need them (see `empty_blocks=`)",
            );
        }
        Ok(metadata)
    }
}
