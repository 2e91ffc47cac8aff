//! From a job to the bytes of its format.

use std::ops::Range;

use feedline_columns::Buffer;
use feedline_io::{Pooled, reserve_large};

use super::jobs::WriteJob;
use super::slice::BlockSlice;
use super::{dense, sparse};
use crate::band::Band;
use crate::memory::SharedPool;
use crate::sequence::{SequenceEncoder, SequenceHeader};
use crate::{Cell, MatrixFormat, MatrixWriteOptions, Result, text};

/// What one thread encodes at a time.
#[derive(Clone)]
pub(super) enum Piece<'a> {
    Job(WriteJob<'a>),
    Slice(BlockSlice<'a>),
}

impl Piece<'_> {
    pub(super) fn weight(&self) -> usize {
        match self {
            // Less than its size, so that several of the usual 8 MB blocks can be compressed at once.
            Self::Job(job) => job.bytes / 2,
            Self::Slice(slice) => slice.size(),
        }
    }

    /// Its rows and columns.
    pub(super) fn tile(&self) -> (Range<u64>, Range<u64>) {
        match self {
            Self::Job(job) => (job.rows.clone(), job.columns.clone()),
            Self::Slice(slice) => (slice.rows.clone(), slice.job.columns.clone()),
        }
    }

    /// The piece with the values of its tile as its only band.
    pub(super) fn with_values(&self, values: impl Into<Buffer<f64>>) -> Self {
        let (mut piece, (rows, columns)) = (self.clone(), self.tile());
        let (Self::Job(job) | Self::Slice(BlockSlice { job, .. })) = &mut piece;
        job.first_column = columns.start;
        job.bands = [Band::dense(rows, columns.end - columns.start, values)].into();
        piece
    }
}

/// The bytes of a piece.
pub(super) struct EncodedPiece {
    pub bytes: Pooled<u8>,
    pub nonzeros: u64,
    /// If they start a job: its part, and the size of all its bytes.
    pub starts: Option<(u64, usize)>,
}

#[derive(Debug)]
pub(super) struct PieceEncoder {
    format: MatrixFormat,
    /// Absent for text.
    pub header: Option<SequenceHeader>,
    block_size: Option<(u32, u32)>,
    bytes: SharedPool<u8>,
    cells: SharedPool<Cell>,
}

impl PieceEncoder {
    pub(super) fn new(options: &MatrixWriteOptions) -> Result<Self> {
        let (format, header, block_size) = (options.format, options.header()?, options.blocks());
        Ok(Self {
            format,
            header,
            block_size,
            bytes: SharedPool::default(),
            cells: SharedPool::default(),
        })
    }

    /// What starts each file, apart from Matrix Market's preamble, which needs the counts.
    pub(super) fn file_header(&self) -> Vec<u8> {
        self.header.map(SequenceHeader::to_bytes).unwrap_or_default()
    }

    /// A job whole, or in slices if it can be and `is_sliced` agrees.
    pub(super) fn pieces<'a>(
        &self,
        job: WriteJob<'a>,
        is_sliced: fn(&BlockSlice<'a>) -> bool,
    ) -> impl Iterator<Item = Piece<'a>> + use<'a> {
        let blocks = self.header.zip(self.block_size.and_then(|size| job.grid(size).ok()));
        let mut rest =
            blocks.and_then(|(header, grid)| BlockSlice::of(&job, header, grid)).filter(is_sliced);
        let whole = rest.is_none().then_some(Piece::Job(job));
        let slices = std::iter::from_fn(move || rest.as_mut()?.split_off_front());
        whole.into_iter().chain(slices.map(Piece::Slice))
    }

    pub(super) fn encode(&self, piece: &Piece) -> Result<EncodedPiece> {
        let mut bytes = self.bytes.empty();
        let (job, (nonzeros, size)) = match piece {
            Piece::Job(job) => (job, (self.put_job(job, &mut bytes)?, Some(bytes.len()))),
            Piece::Slice(slice) => (&slice.job, slice.encode(&mut bytes)?),
        };
        Ok(EncodedPiece { bytes, nonzeros, starts: size.map(|size| (job.part, size)) })
    }

    /// Appends the bytes of a job, and gives its number of non-zeros.
    fn put_job(&self, job: &WriteJob, out: &mut Vec<u8>) -> Result<u64> {
        let (Some(header), Some(size)) = (self.header, self.block_size) else {
            let mut cells = self.cells.spare();
            job.copy_cells(&job.rows, &mut cells);
            return self.put_cells(&cells, out).map(|()| cells.len() as u64);
        };
        if job.is_dense() && header.codec.is_none() {
            // Growing a block's buffer by doubling would touch it in small pages, several times.
            reserve_large(out, job.bytes + job.bytes / 8)?;
        }
        let (grid, mut records) = (job.grid(size)?, SequenceEncoder::new(header, out));
        let nonzeros = if job.is_dense() {
            dense::put_blocks(job, &grid, &mut records)?
        } else {
            sparse::put_blocks(job, &grid, &self.cells, &mut records)?
        };
        records.finish().map(|()| nonzeros)
    }

    /// Appends cells in a format that has no blocks.
    pub(super) fn put_cells(&self, cells: &[Cell], out: &mut Vec<u8>) -> Result<()> {
        let Some(header) = self.header else {
            cells.iter().for_each(|&cell| text::put_cell(out, cell));
            return Ok(());
        };
        let mut records = SequenceEncoder::new(header, out);
        for cell in cells {
            let key = (cell.row as i64 + 1, cell.column as i64 + 1);
            records.push(key, |out| out.extend(cell.value.to_be_bytes()))?;
        }
        records.finish()
    }

    /// The one record of a matrix of zeros, since the originals refuse an empty file.
    pub(super) fn no_cells(&self, (rows, columns): (u64, u64)) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        match self.format {
            MatrixFormat::Ijv if rows.min(columns) == 0 => out.extend(b"0 0 0\n"),
            // SystemDS has `0 0 0` here too, but SystemML fails on that.
            MatrixFormat::Ijv | MatrixFormat::BinaryCell if rows.min(columns) > 0 => {
                self.put_cells(&[Cell::default()], &mut out)?;
            }
            _ => {}
        }
        Ok(out)
    }
}
