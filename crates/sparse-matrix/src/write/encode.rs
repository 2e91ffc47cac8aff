//! From a job to the bytes of its format.

use feedline_io::reserve_large;

use super::jobs::Job;
use crate::band::{Band, View};
use crate::block::{encode_dense, encode_sparse};
use crate::memory::{Pool, Pooled};
use crate::sequence::{Header, RecordEncoder};
use crate::{BlockGrid, BlockIndex, Cell, MatrixFormat, MatrixWriteOptions, Result, cell, text};

#[derive(Debug)]
pub(super) struct Encoder {
    format: MatrixFormat,
    /// Absent for text.
    pub header: Option<Header>,
    block_size: Option<(u32, u32)>,
    bytes: Pool<u8>,
    cells: Pool<Cell>,
}

impl Encoder {
    pub(super) fn new(options: &MatrixWriteOptions) -> Result<Self> {
        let (format, header, block_size) = (options.format, options.header()?, options.blocks());
        Ok(Self { format, header, block_size, bytes: Pool::default(), cells: Pool::default() })
    }

    /// What starts each file, apart from Matrix Market's preamble, which needs the counts.
    pub(super) fn file_header(&self) -> Vec<u8> {
        self.header.map(Header::to_bytes).unwrap_or_default()
    }

    /// The bytes of a job, and its number of non-zeros.
    pub(super) fn encode(&self, job: &Job) -> Result<(Pooled<u8>, u64)> {
        let mut out = self.bytes.empty();
        let (Some(header), Some(size)) = (self.header, self.block_size) else {
            let cells = self.cells_of(job);
            self.put_cells(&cells, &mut out)?;
            return Ok((out, cells.len() as u64));
        };
        // A job ends at a border of blocks or with the matrix, so its edge blocks are the right size.
        let grid = BlockGrid::new((job.rows.end, job.width), size)?;
        let is_dense = !job.bands.is_empty() && job.bands.iter().all(Band::is_dense);
        if is_dense && header.codec.is_none() {
            // Growing a block's buffer by doubling would touch it in small pages, several times.
            reserve_large(&mut out, job.bytes + job.bytes / 8)?;
        }
        let mut records = RecordEncoder::new(header, &mut out);
        let nonzeros = match is_dense {
            true => put_dense_blocks(job, &grid, &mut records)?,
            false => self.put_sparse_blocks(job, &grid, &mut records)?,
        };
        records.finish()?;
        Ok((out, nonzeros))
    }

    fn cells_of(&self, job: &Job) -> Pooled<Cell> {
        let mut cells = self.cells.empty();
        for band in job.bands.iter() {
            match band.view() {
                View::Sparse(all) => cells.extend_from_slice(all),
                View::Dense(_) => band.for_each_cell(|cell| cells.push(cell)),
            }
        }
        cells
    }

    /// Appends cells in a format that has no blocks.
    pub(super) fn put_cells(&self, cells: &[Cell], out: &mut Vec<u8>) -> Result<()> {
        let Some(header) = self.header else {
            cells.iter().for_each(|&cell| text::put_cell(out, cell));
            return Ok(());
        };
        let mut records = RecordEncoder::new(header, out);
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

    fn put_sparse_blocks(
        &self,
        job: &Job,
        grid: &BlockGrid,
        records: &mut RecordEncoder,
    ) -> Result<u64> {
        let (mut cells, mut spare) = (self.cells_of(job), self.cells.spare());
        let (height, width) = grid.block_size();
        let (height, width) = (Divisor::new(height), Divisor::new(width));
        let index_of = |cell: &Cell| BlockIndex {
            row: height.divide(cell.row),
            column: width.divide(cell.column),
        };
        let block_rows = height.divide(job.rows.start)..grid.blocks().0;
        cell::sort_by(&mut cells, &mut spare, 0..grid.blocks().1, |cell| width.divide(cell.column));
        cell::sort_by(&mut cells, &mut spare, block_rows, |cell| height.divide(cell.row));
        let mut put = |index: BlockIndex, cells: &[Cell]| {
            let (shape, origin) = (grid.shape_of(index), grid.origin_of(index));
            records.push(index.key(), |out| encode_sparse(shape, origin, cells, out))
        };
        let (mut rest, mut all) = (&cells[..], indexes(job, grid));
        loop {
            let next = if job.has_empty_blocks { all.next() } else { rest.first().map(index_of) };
            let Some(index) = next else { return Ok(cells.len() as u64) };
            let own;
            (own, rest) = rest.split_at(rest.partition_point(|cell| index_of(cell) <= index));
            put(index, own)?;
        }
    }
}

/// The blocks of a job in row-major order.
fn indexes(job: &Job, grid: &BlockGrid) -> impl Iterator<Item = BlockIndex> + use<> {
    let (first, columns) =
        (job.rows.start / u64::from(grid.block_size().0), job.block_columns.clone());
    (first..grid.blocks().0)
        .flat_map(move |row| columns.clone().map(move |column| BlockIndex { row, column }))
}

fn put_dense_blocks(job: &Job, grid: &BlockGrid, records: &mut RecordEncoder) -> Result<u64> {
    let width = job.width.max(1) as usize;
    let rows_of = |band| match Band::view(band) {
        View::Dense(values) => values.chunks_exact(width),
        View::Sparse(_) => [].chunks_exact(width),
    };
    let all: Vec<&[f64]> = job.bands.iter().flat_map(rows_of).collect();
    let mut nonzeros = 0;
    for index in indexes(job, grid) {
        let (rows, columns) = (grid.rows_of(index.row), grid.columns_of(index.column));
        let rows =
            all.get((rows.start - job.rows.start) as usize..(rows.end - job.rows.start) as usize);
        let rows = rows
            .unwrap_or_default()
            .iter()
            .map(|row| &row[columns.start as usize..columns.end as usize]);
        if job.has_empty_blocks || rows.clone().flatten().any(|&value| value != 0.0) {
            nonzeros +=
                records.push(index.key(), |out| encode_dense(grid.shape_of(index), rows, out))?;
        }
    }
    Ok(nonzeros)
}

/// Divides by a block's side. For the usual 32-bit indexes that takes a multiplication.
#[derive(Clone, Copy)]
struct Divisor {
    side: u64,
    /// 2^64 / side, rounded up.
    inverse: u128,
}

impl Divisor {
    fn new(side: u32) -> Self {
        Self { side: side.into(), inverse: (1u128 << 64).div_ceil(side.into()) }
    }

    #[inline]
    fn divide(self, index: u64) -> u64 {
        match u32::try_from(index) {
            Ok(small) => ((u128::from(small) * self.inverse) >> 64) as u64,
            Err(_) => index / self.side,
        }
    }
}
