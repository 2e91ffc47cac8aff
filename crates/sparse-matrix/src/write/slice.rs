//! Large dense blocks, encoded and written a few rows at a time.

use std::ops::Range;

use super::dense::runs;
use super::encode::{EncodedPiece, Piece, PieceEncoder};
use super::jobs::WriteJob;
use super::target::MatrixTarget;
use crate::block::{BlockHead, count_nonzeros, put_head, put_values, read_values};
use crate::memory::zeros;
use crate::sequence::{RECORD_LEAD, SequenceHeader, frame_large_record};
use crate::{BlockGrid, BlockIndex, BlockKind, Result};

/// Smaller slices make the kernel's writes dearer, and larger ones leave the cache.
const SLICE_BYTES: usize = 1 << 20;

/// Some rows of a large dense block that is stored uncompressed.
///
/// Its bytes reach the file while they are still in the cache, which a whole block's would not.
#[derive(Clone, Debug)]
pub(super) struct BlockSlice<'a> {
    pub job: WriteJob<'a>,
    header: SequenceHeader,
    grid: BlockGrid,
    index: BlockIndex,
    pub rows: Range<u64>,
}

impl<'a> BlockSlice<'a> {
    /// All rows of a job, if it is one large block with no codec.
    pub(super) fn of(job: &WriteJob<'a>, header: SequenceHeader, grid: BlockGrid) -> Option<Self> {
        let mut indexes = job.indexes(&grid);
        let (Some(index), None) = (indexes.next(), indexes.next()) else { return None };
        let whole = Self { job: job.clone(), header, grid, index, rows: job.rows.clone() };
        (header.codec.is_none() && whole.size() >= SLICE_BYTES).then_some(whole)
    }

    /// Whether its bands are dense, and the start of its block makes it likely to be stored so.
    pub(super) fn looks_dense(&self) -> bool {
        const SAMPLE: usize = 4096;
        let (mut values, mut nonzeros) = (0, 0);
        for run in self.runs().flat_map(|run| run.chunks(SAMPLE)) {
            (values, nonzeros) = (values + run.len(), nonzeros + count_nonzeros(run));
            if values >= SAMPLE {
                break;
            }
        }
        self.job.is_dense() && BlockKind::choose(1, values as u64, nonzeros) == BlockKind::Dense
    }

    fn is_first(&self) -> bool {
        self.rows.start == self.job.rows.start
    }

    fn is_last(&self) -> bool {
        self.rows.end == self.job.rows.end
    }

    fn runs(&self) -> impl Iterator<Item = &[f64]> {
        runs(&self.job, self.rows.clone(), self.job.columns.clone())
    }

    /// The bytes of its values.
    pub(super) fn size(&self) -> usize {
        self.size_of(&self.rows)
    }

    fn size_of(&self, rows: &Range<u64>) -> usize {
        (rows.end - rows.start).saturating_mul(8 * self.grid.shape_of(self.index).1) as usize
    }

    /// Removes the first rows and gives them.
    pub(super) fn split_off_front(&mut self) -> Option<Self> {
        let height = SLICE_BYTES.div_ceil(self.size_of(&(0..1))) as u64;
        let rows = self.rows.start..self.rows.end.min(self.rows.start + height);
        self.rows.start = rows.end;
        (!rows.is_empty()).then(|| Self { rows, ..self.clone() })
    }

    /// Appends its share of the record. Gives its non-zeros and, if it is the first, the size of
    /// all shares.
    pub(super) fn encode(&self, out: &mut Vec<u8>) -> Result<(u64, Option<usize>)> {
        let value_size = BlockHead::SIZE as usize + self.size_of(&self.job.rows);
        let (before, after) = frame_large_record(self.header, self.index.key(), value_size)?;
        out.reserve(before.len() + BlockHead::SIZE as usize + self.size() + after.len());
        if self.is_first() {
            out.extend(before);
            put_head(self.grid.shape_of(self.index), BlockKind::Dense, out);
        }
        let nonzeros = self.runs().map(|run| put_values(run, out)).sum();
        if self.is_last() {
            out.extend(after);
        }
        Ok((nonzeros, self.is_first().then_some(before.len() + value_size + after.len())))
    }
}

/// The slices of a block, encoded as dense, until enough non-zeros show that it is.
#[derive(Default)]
pub(super) struct UndecidedBlock {
    slices: Vec<EncodedPiece>,
    nonzeros: u64,
}

impl UndecidedBlock {
    /// Takes the next piece, and writes what is now settled.
    pub(super) fn write(
        &mut self,
        (piece, encoded): (Piece, EncodedPiece),
        encoder: &PieceEncoder,
        target: &mut MatrixTarget,
    ) -> Result<()> {
        let Piece::Slice(slice) = piece else { return target.put(&encoded) };
        self.nonzeros = encoded.nonzeros + if slice.is_first() { 0 } else { self.nonzeros };
        self.slices.push(encoded);
        let (rows, columns) = slice.grid.shape_of(slice.index);
        if BlockKind::choose(rows, columns, self.nonzeros) == BlockKind::Dense {
            self.slices.drain(..).try_for_each(|encoded| target.put(&encoded))
        } else if slice.is_last() {
            let values = self.take_values((rows * columns) as usize)?;
            target.put(&encoder.encode(&Piece::Job(slice.job).with_values(values))?)
        } else {
            Ok(())
        }
    }

    /// The values of the whole block, back from its bytes.
    fn take_values(&mut self, count: usize) -> Result<Vec<f64>> {
        let mut values = zeros(count)?;
        let (mut lead, mut filled) = (RECORD_LEAD + BlockHead::SIZE as usize, 0);
        for slice in self.slices.drain(..) {
            let bytes = &slice.bytes[std::mem::take(&mut lead)..];
            read_values(bytes, &mut values[filled..]);
            filled += bytes.len() / 8;
        }
        Ok(values)
    }
}
