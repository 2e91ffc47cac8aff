//! Reading a block as runs of a bounded size.

use std::ops::Range;
use std::sync::Arc;

use feedline_columns::{Batch, Kept};
use feedline_io::Result;

use super::blocks::{Block, ROW_OVERHEAD, Stride};
use super::leaf::Leaf;
use super::pieces::{Piece, Pieces};

/// Neighbouring rows, as they were read.
#[derive(Default)]
pub(super) struct RawRun {
    pub(super) batches: Vec<Batch>,
    /// The places of the bad rows, among the good and the bad.
    pub(super) bad: Vec<Range<usize>>,
    pub(super) rows: usize,
    size: u64,
}

/// The runs of a block, of which there is at least one.
///
/// Where they end depends on the rows alone, and not on the batches in which a source gives those.
pub(super) struct Runs {
    leaf: Arc<Leaf>,
    extent: usize,
    stride: Stride,
    pieces: Pieces,
    /// The rows that the splits have let through.
    passed: u64,
    /// What did not fit the last run.
    rest: Option<Piece>,
    has_given: bool,
}

impl Runs {
    /// Uses the context's threads only if `is_parallel`.
    pub(super) fn open(
        leaf: &Arc<Leaf>,
        block: Block,
        stride: Stride,
        is_parallel: bool,
    ) -> Result<Self> {
        let (pieces, leaf) = (Pieces::open(leaf, block, is_parallel)?, Arc::clone(leaf));
        let extent = block.extent;
        Ok(Self { leaf, extent, stride, pieces, passed: 0, rest: None, has_given: false })
    }

    /// What the source keeps in memory until the next run.
    pub(super) fn kept(&self) -> Option<&dyn Kept> {
        self.pieces.kept.as_deref()
    }

    /// The next piece, with only the rows that are this lane's and on this side of the splits.
    fn next_piece(&mut self) -> Result<Option<Piece>> {
        if self.rest.is_some() {
            return Ok(self.rest.take());
        }
        loop {
            let record = self.pieces.next_record();
            let Some(mut piece) = self.pieces.next_piece()? else { return Ok(None) };
            if let Piece::Rows(batch) = piece {
                let (input, parts) = (self.leaf.table.input(self.extent), self.leaf.parts.iter());
                piece = Piece::Rows(parts.fold(batch, |rows, it| it.of_file(rows, input, record)));
            }
            let Stride { first, step } = self.stride;
            let own = (first + step - self.passed % step) % step..piece.rows();
            self.passed += own.end;
            if own.is_empty() {
                continue;
            }
            let own = (own.start as usize..own.end as usize).step_by(step as usize);
            return Ok(Some(match piece {
                _ if step == 1 => piece,
                Piece::Rows(batch) => Piece::Rows(batch.take(&Vec::from_iter(own))),
                Piece::Bad(_) => Piece::Bad(own.len() as u64),
            }));
        }
    }

    fn next_run(&mut self) -> Result<Option<RawRun>> {
        let (mut run, most) = (RawRun::default(), self.leaf.sizes.run);
        while run.size < most {
            let room = most - run.size;
            let (rows, size) = match self.next_piece()? {
                None => break,
                Some(Piece::Bad(count)) => {
                    let rows = count.min(room.div_ceil(ROW_OVERHEAD));
                    self.rest = (rows < count).then(|| Piece::Bad(count - rows));
                    run.bad.push(run.rows..run.rows + rows as usize);
                    (rows as usize, rows * ROW_OVERHEAD)
                }
                Some(Piece::Rows(mut batch)) => {
                    let (rows, size) = rows_to_fill(&batch, room);
                    if rows < batch.rows() {
                        self.rest = Some(Piece::Rows(batch.slice(rows..batch.rows())));
                        batch = batch.slice(0..rows);
                    }
                    run.batches.push(batch);
                    (rows, size)
                }
            };
            (run.rows, run.size) = (run.rows + rows, run.size + size);
        }
        let is_first = !std::mem::replace(&mut self.has_given, true);
        Ok((is_first || run.rows > 0).then_some(run))
    }
}

impl Iterator for Runs {
    type Item = Result<RawRun>;

    fn next(&mut self) -> Option<Self::Item> {
        let clock = Arc::clone(&self.leaf.shared.clock);
        let _timer = clock.time("read");
        self.next_run().transpose()
    }
}

/// The fewest first rows that take `room` bytes or more, or else all; and at least what they take.
fn rows_to_fill(batch: &Batch, room: u64) -> (usize, u64) {
    let fixed = batch.slice(0..0).size();
    let size = |rows: &Batch| (rows.size() - fixed) as u64 + rows.rows() as u64 * ROW_OVERHEAD;
    if size(batch) < room {
        return (batch.rows(), size(batch));
    }
    let (mut too_few, mut enough, mut taken) = (0, batch.rows(), 0);
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        match taken + size(&batch.slice(too_few..middle)) {
            sum if sum < room => (too_few, taken) = (middle, sum),
            _ => enough = middle,
        }
    }
    (enough, room)
}
