//! The rows of a block as its source gives them, with damage masked if that is asked for.

use std::sync::Arc;

use feedline_columns::{Batch, Cut, Kept, Scan, Task};
use feedline_io::{CHUNK_BYTES, Context, Error, Ordered, Result, Span};

use super::BadRows;
use super::blocks::Block;
use super::leaf::Leaf;
use super::table::{is_damage, position_of, unnumbered};

/// All files that are open share a sixteenth of this for reading ahead, so it is not divided by the
/// lanes again.
const STREAMED_MEMORY: u64 = 512 << 20;

pub(super) enum Piece {
    Rows(Batch),
    /// So many bad rows.
    Bad(u64),
}

impl Piece {
    pub(super) fn rows(&self) -> u64 {
        match self {
            Self::Rows(batch) => batch.rows() as u64,
            Self::Bad(count) => *count,
        }
    }
}

enum Reading {
    /// Decoded ahead on other threads.
    Ahead(Ordered<Batch>),
    Tasks(Scan),
    /// A task for each record, after a larger one has failed.
    Singly(Scan),
}

pub(super) struct Pieces {
    leaf: Arc<Leaf>,
    block: Block,
    reading: Reading,
    context: Context,
    /// The rows that have been given, good or bad.
    given: u64,
    /// The rows that follow the damage that was given last.
    sound: Option<Batch>,
    /// What the source keeps after the last task.
    pub(super) kept: Option<Arc<dyn Kept>>,
}

impl Pieces {
    /// Uses the context's threads only if `is_parallel`.
    pub(super) fn open(leaf: &Arc<Leaf>, mut block: Block, is_parallel: bool) -> Result<Self> {
        let context = if is_parallel { &leaf.shared.loading } else { &leaf.shared.inline };
        // Each lane keeps such a file open, and with it a chunk. Any other block is best one chunk.
        let is_streamed =
            block.span.is_whole() && matches!(leaf.table.cut(block.extent), Cut::Never);
        let (memory, chunk) = if is_streamed {
            (STREAMED_MEMORY, CHUNK_BYTES as u64)
        } else {
            (leaf.lane_memory, block.size.saturating_add(block.size / 16))
        };
        let chunk = chunk.min(leaf.sizes.run).clamp(16 << 10, 2 << 20) as usize;
        let context = context.clone().with_memory(memory).with_chunk_bytes(chunk);
        let mut spans = vec![block.span];
        if block.span.is_rough && !leaf.table.can_cut(block.extent, &context)? {
            let whole = Span::whole(block.span.input);
            spans = Vec::from_iter((block.span.start.offset == 0).then_some(whole));
            block.span = whole;
        }
        let scan = leaf.table.source.scan(&spans.into(), &context)?;
        let reading = if is_parallel && leaf.table.options.bad_rows == BadRows::Error {
            Reading::Ahead(scan.pipeline(&context).depth(leaf.depth).spawn(Task::run))
        } else {
            Reading::Tasks(scan)
        };
        let leaf = Arc::clone(leaf);
        Ok(Self { leaf, block, reading, context, given: 0, sound: None, kept: None })
    }

    /// The number of the next row in its file, if no row was left out.
    pub(super) fn next_record(&self) -> u64 {
        self.block.span.start.record + self.given
    }

    pub(super) fn next_piece(&mut self) -> Result<Option<Piece>> {
        let table = &self.leaf.table;
        let masks = table.options.bad_rows == BadRows::Mask;
        let piece = if masks && table.has_records(self.block.extent) {
            self.masking_records()?
        } else if masks && self.block.span.end.is_some() {
            self.masking_stretches()?
        } else {
            self.next_batch()?.transpose()?.map(Piece::Rows)
        };
        self.given += piece.as_ref().map_or(0, Piece::rows);
        Ok(piece)
    }

    /// After the outer error nothing more can be read. The inner one is of these rows alone.
    fn next_batch(&mut self) -> Result<Option<Result<Batch>>> {
        match &mut self.reading {
            Reading::Ahead(batches) => Ok(batches.next().transpose()?.map(Ok)),
            Reading::Tasks(scan) | Reading::Singly(scan) => {
                let task = scan.next().transpose()?;
                self.kept = task.as_ref().and_then(Task::kept);
                Ok(task.map(Task::run))
            }
        }
    }

    /// Records and lines are decoded each by itself, so damage takes only its own.
    fn masking_records(&mut self) -> Result<Option<Piece>> {
        while let Some(outcome) = self.next_batch()? {
            match outcome {
                Ok(batch) => return Ok(Some(Piece::Rows(batch))),
                Err(error) if !is_damage(&error) => return Err(error),
                Err(error) if matches!(self.reading, Reading::Singly(_)) => {
                    return Ok(Some(self.masked(1, error)));
                }
                Err(_) => self.read_singly()?,
            }
        }
        Ok(None)
    }

    /// Starts again with the smallest tasks that the source has, and passes the rows that were given.
    fn read_singly(&mut self) -> Result<()> {
        let (split, context) =
            (vec![self.block.span].into(), self.context.clone().with_chunk_bytes(1));
        self.reading = Reading::Singly(self.leaf.table.source.scan(&split, &context)?);
        let mut passed = 0;
        while passed < self.given
            && let Some(batch) = self.next_batch()?
        {
            passed += batch?.rows() as u64;
        }
        Ok(())
    }

    /// The rows of a page or a record batch are decoded together, so damage takes all up to the next
    /// sound ones.
    fn masking_stretches(&mut self) -> Result<Option<Piece>> {
        let has_smaller_tasks = matches!(self.leaf.table.cut(self.block.extent), Cut::Rows { .. });
        let mut damage = None;
        while self.sound.is_none() {
            let is_first_try = matches!(self.reading, Reading::Tasks(_));
            let outcome = self.next_batch().unwrap_or_else(|error| {
                self.reading = Reading::Tasks(Scan::new(std::iter::empty()));
                Some(Err(error))
            });
            match outcome {
                None => break,
                Some(Ok(batch)) => self.sound = Some(batch).filter(|batch| batch.rows() > 0),
                Some(Err(error)) if !is_damage(&error) => return Err(error),
                Some(Err(_)) if has_smaller_tasks && is_first_try => self.read_singly()?,
                Some(Err(error)) => damage = damage.or(Some(error)),
            }
        }
        let Some(error) = damage else { return Ok(self.sound.take().map(Piece::Rows)) };
        let Some(rows) = self.block.rows else {
            let note = format!("masked a damaged stretch as one row: {}", unnumbered(error));
            self.context.note(note);
            return Ok(Some(Piece::Bad(1)));
        };
        let next = self.sound.as_ref().and_then(|batch| position_of(batch, 0).record);
        let lost = next.unwrap_or(u64::MAX).saturating_sub(self.next_record());
        Ok(Some(self.masked(lost.min(rows.saturating_sub(self.given)), error)))
    }

    fn masked(&self, count: u64, error: Error) -> Piece {
        let rows = if count == 1 { "a bad row".into() } else { format!("{count} bad rows") };
        self.context.note(format!("masked {rows}: {}", unnumbered(error)));
        Piece::Bad(count)
    }
}
