//! Reading a block as runs of a bounded size.

use std::sync::Arc;

use feedline_columns::{Batch, Scan, Task};
use feedline_io::{Context, Result, Span};

use super::BadRows;
use super::blocks::{Block, ROW_OVERHEAD, Stride};
use super::plan::Leaf;
use super::table::{is_damage, unnumbered};

/// Neighbouring rows, as they were read.
#[derive(Default)]
pub(super) struct RawRun {
    pub(super) batches: Vec<Batch>,
    /// The places of the bad rows, among the good and the bad.
    pub(super) bad: Vec<usize>,
    pub(super) rows: usize,
    size: u64,
}

/// Some rows of a block, or `None` for one bad row.
type Piece = Option<Batch>;

enum Pieces {
    /// Decoded ahead on other threads.
    Ahead(Box<dyn Iterator<Item = Result<Batch>> + Send>),
    Tasks(Scan),
    /// A task for each row, after a larger one has failed.
    Singly(Scan),
}

/// The runs of a block, of which there is at least one.
///
/// Where they end depends on the rows alone, and not on the batches in which a source gives those.
pub(super) struct Runs {
    leaf: Arc<Leaf>,
    block: Block,
    stride: Stride,
    pieces: Pieces,
    context: Context,
    /// The rows that the source has given, and those that the splits have let through.
    read: u64,
    passed: u64,
    /// What did not fit the last run.
    rest: Option<Batch>,
    has_given: bool,
}

impl Runs {
    /// Uses the context's threads only if `is_parallel`.
    pub(super) fn open(
        leaf: &Arc<Leaf>,
        mut block: Block,
        stride: Stride,
        is_parallel: bool,
    ) -> Result<Self> {
        let context = if is_parallel { &leaf.shared.loading } else { &leaf.shared.inline };
        let bytes = leaf.sizes.run.clamp(16 << 10, 2 << 20) as usize;
        let context = context.clone().with_memory(leaf.lane_memory).with_chunk_bytes(bytes);
        let mut spans = vec![block.span];
        if block.span.is_rough && !leaf.table.can_cut(block.extent, &context)? {
            spans = Vec::from_iter(
                (block.span.start.offset == 0).then(|| Span::whole(block.span.input)),
            );
            block.span = Span::whole(block.span.input);
        }
        let scan = leaf.table.source.scan(&spans.into(), &context)?;
        let pieces = if is_parallel && leaf.table.options.bad_rows == BadRows::Error {
            Pieces::Ahead(Box::new(scan.pipeline(&context).depth(leaf.depth).spawn(Task::run)))
        } else {
            Pieces::Tasks(scan)
        };
        let leaf = Arc::clone(leaf);
        Ok(Self {
            leaf,
            block,
            stride,
            pieces,
            context,
            read: 0,
            passed: 0,
            rest: None,
            has_given: false,
        })
    }

    fn read_piece(&mut self) -> Result<Option<Piece>> {
        let table = &self.leaf.table;
        let masks = table.options.bad_rows == BadRows::Mask && table.has_records(self.block.extent);
        // What is read again singly up to here has been given already.
        let mut repeated = 0;
        loop {
            let (task, is_single) = match &mut self.pieces {
                Pieces::Ahead(batches) => return Ok(batches.next().transpose()?.map(Some)),
                Pieces::Tasks(scan) => (scan.next(), false),
                Pieces::Singly(scan) => (scan.next(), true),
            };
            let Some(task) = task.transpose()? else { return Ok(None) };
            match task.run() {
                Ok(batch) if repeated > 0 => repeated -= repeated.min(batch.rows() as u64),
                Ok(batch) => return Ok(Some(Some(batch))),
                Err(error) if !masks || !is_damage(&error) => return Err(error),
                Err(error) if is_single => {
                    self.context.note(format!("masked a bad row: {}", unnumbered(error)));
                    return Ok(Some(None));
                }
                Err(_) => {
                    let context = self.context.clone().with_chunk_bytes(1);
                    let scan = table.source.scan(&vec![self.block.span].into(), &context)?;
                    (self.pieces, repeated) = (Pieces::Singly(scan), self.read);
                }
            }
        }
    }

    /// The next piece, with only the rows that are this lane's and on this side of the splits.
    fn next_piece(&mut self) -> Result<Option<Piece>> {
        loop {
            let Some(mut piece) = self.read_piece()? else { return Ok(None) };
            let rows = |piece: &Piece| piece.as_ref().map_or(1, |batch| batch.rows() as u64);
            let first = self.block.span.start.record + self.read;
            self.read += rows(&piece);
            let file = self.leaf.table.file_name(self.block.extent);
            for part in &self.leaf.parts {
                piece = piece.map(|batch| part.of_file(batch, file, first));
            }
            let Stride { first, step } = self.stride;
            let own = (first + step - self.passed % step) % step..rows(&piece);
            self.passed += own.end;
            if step > 1 {
                let own =
                    Vec::from_iter(own.clone().step_by(step as usize).map(|row| row as usize));
                piece = piece.map(|batch| batch.take(&own));
            }
            if !own.is_empty() {
                return Ok(Some(piece));
            }
        }
    }

    fn next_run(&mut self) -> Result<Option<RawRun>> {
        let (mut run, most) = (RawRun::default(), self.leaf.sizes.run);
        while run.size < most {
            let piece = match self.rest.take() {
                Some(rest) => Some(Some(rest)),
                None => self.next_piece()?,
            };
            match piece {
                None => break,
                Some(None) => {
                    run.bad.push(run.rows);
                    (run.rows, run.size) = (run.rows + 1, run.size + ROW_OVERHEAD);
                }
                Some(Some(mut batch)) => {
                    let (rows, size) = rows_to_fill(&batch, most - run.size);
                    if rows < batch.rows() {
                        self.rest = Some(batch.slice(rows..batch.rows()));
                        batch = batch.slice(0..rows);
                    }
                    (run.rows, run.size) = (run.rows + rows, run.size + size);
                    run.batches.push(batch);
                }
            }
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
