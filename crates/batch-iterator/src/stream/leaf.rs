//! A table within a plan, and how its runs are made ready for a window.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use feedline_columns::{Batch, BatchBuilder};
use feedline_io::{Context, Error, ErrorKind, Result};
use feedline_ops::random;

use super::blocks::{Blocks, Hand, Sizes, Stride};
use super::finish::{Finisher, Form};
use super::lane::{BAD, Place, Run};
use super::loader::{self, Wanted};
use super::plan::{BYTES_AHEAD, Shared};
use super::runs::{RawRun, Runs};
use super::split::Part;
use super::table::Table;
use super::{Placement, no_rows, usage};
use crate::document::malformed;
use crate::permutation::{mix, shuffle};

/// A table, with all that is done to its rows before they leave its window.
pub(super) struct Leaf {
    pub(super) table: Arc<Table>,
    pub(super) parts: Vec<Part>,
    /// There is none if it is not shuffled.
    pub(super) seed: Option<u64>,
    pub(super) sizes: Sizes,
    pub(super) blocks: Blocks,
    pub(super) finisher: Finisher,
    pub(super) shared: Arc<Shared>,
    /// The jobs that a lane has under way, and the memory that its source may count on.
    pub(super) depth: usize,
    pub(super) lane_memory: u64,
    /// What a lane's source may keep between runs.
    pub(super) most_kept: u64,
    /// In words: how the rows are read, how they are shuffled, and all that follows.
    pub(super) recipe: [String; 3],
    pub(super) has_rows: AtomicBool,
    pub(super) stand_in: OnceLock<Batch>,
}

impl Leaf {
    /// A table's rows as they are, in blocks of these sizes.
    pub(super) fn for_counting(table: &Arc<Table>, sizes: Sizes, context: &Context) -> Arc<Self> {
        let shared = Shared::new(1, 1, false, &Arc::default(), context);
        Arc::new(Self {
            table: Arc::clone(table),
            parts: Vec::new(),
            seed: None,
            sizes,
            blocks: Blocks::new(table, sizes.block),
            finisher: Finisher::new(Vec::new(), &Form::records(false, false).into(), &shared),
            shared,
            depth: 1,
            lane_memory: BYTES_AHEAD,
            most_kept: u64::MAX,
            recipe: Default::default(),
            has_rows: AtomicBool::new(false),
            stand_in: OnceLock::new(),
        })
    }

    pub(super) fn hand(&self, epoch: u64, lane: u64) -> Hand {
        Hand::new(self.blocks.count(), self.seed, epoch, lane, self.shared.lanes)
    }

    pub(super) fn key(&self, wanted: &Wanted, run: u64) -> u64 {
        let parts = [wanted.from.epoch, wanted.block.number, run, wanted.rows.first];
        parts.into_iter().fold(mix(self.seed.unwrap_or(0)), random)
    }

    /// The `run`-th run of a block, ready for the window.
    pub(super) fn finish(self: &Arc<Self>, raw: RawRun, wanted: &Wanted, run: u64) -> Result<Run> {
        let key = self.key(wanted, run);
        let rows = self.finisher.change(self.joined(raw.batches)?, key)?;
        let mut good = 0..rows.rows() as u32;
        let rows = if good.is_empty() && !raw.bad.is_empty() { self.stand_in()? } else { rows };
        let mut run = self.finisher.hold(rows, Place { run, ..wanted.from }, key)?;
        if !raw.bad.is_empty() {
            run.order.clear();
            for bad in raw.bad {
                run.order.extend(good.by_ref().take(bad.start.saturating_sub(run.order.len())));
                run.order.extend(bad.map(|_| BAD));
            }
            run.order.extend(good);
        }
        if self.seed.is_some() {
            shuffle(&mut run.order, mix(!key));
        }
        Ok(run)
    }

    /// The table's first good row, for a run that has only bad ones.
    fn stand_in(self: &Arc<Self>) -> Result<Batch> {
        if let Some(row) = self.stand_in.get() {
            return Ok(row.clone());
        }
        for number in 0..self.blocks.count() {
            for raw in Runs::open(self, self.blocks.get(&self.table, number), Stride::ALL, false)? {
                let rows = self.finisher.change(self.joined(raw?.batches)?, 0)?;
                if rows.rows() > 0 {
                    return Ok(self.stand_in.get_or_init(|| rows.take(&[0])).clone());
                }
            }
        }
        let error = malformed("every row is bad, so none can stand in for the others");
        Err(crate::counts::in_source(error, &*self.table.source))
    }

    /// The number of rows that [`finish`](Self::finish) would give.
    pub(super) fn count(&self, raw: RawRun, wanted: &Wanted, run: u64) -> Result<u64> {
        if !self.finisher.has(Placement::Filter) && !self.finisher.has(Placement::Free) {
            return Ok(raw.rows as u64);
        }
        let rows = self.finisher.change(self.joined(raw.batches)?, self.key(wanted, run))?;
        Ok((rows.rows() + raw.bad.iter().map(|bad| bad.len()).sum::<usize>()) as u64)
    }

    fn joined(&self, mut batches: Vec<Batch>) -> Result<Batch> {
        let schema = self.table.source.schema();
        if batches.len() < 2 {
            return batches.pop().map_or_else(|| no_rows(schema), Ok);
        }
        let (mut builder, mut origins) = (BatchBuilder::new(schema), Vec::new());
        for batch in batches {
            origins.push((builder.rows(), super::finish::origin_of(&batch)?));
            builder.push(&batch)?;
        }
        Ok(builder.finish()?.with_origin(move |row, error| {
            let (first, origin) = &origins[origins.partition_point(|(first, _)| *first <= row) - 1];
            origin.locate(row - first, error)
        }))
    }

    /// Fails unless there is a row, for which a lane without end would otherwise look for ever.
    pub(super) fn require_rows(self: &Arc<Self>, epoch: u64) -> Result<()> {
        if self.has_rows.load(Relaxed) {
            return Ok(());
        }
        let outcome = loader::count_blocks(self, epoch, |rows| {
            self.has_rows.fetch_or(rows > 0, Relaxed);
            if rows > 0 { Err(Error::new(ErrorKind::Cancelled, "one is enough")) } else { Ok(()) }
        });
        if self.has_rows.load(Relaxed) { Ok(()) } else { outcome.and(Err(self.emptiness())) }
    }

    pub(super) fn emptiness(&self) -> Error {
        let error = usage(format!("{} has no rows", self.recipe[0]));
        crate::counts::in_source(error, &*self.table.source)
    }
}
