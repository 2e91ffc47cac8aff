//! A block of many runs, which can only be read in order: a compressed file, or a large row group.
//!
//! Where such a block is much of the data, other lanes cannot make up for its order, so its runs are
//! shuffled too. The first window comes as it is read, so that the stream starts at once. From then
//! on reading goes ahead of need, the runs wait on disk, and each next one is drawn from those.
//!
//! A rank has many such blocks open. Where their sources would keep too much memory, as the pages and
//! dictionaries of wide Parquet do, each reads a burst of runs to disk and then lets go. That changes
//! no order.

use std::collections::VecDeque;
use std::sync::Arc;

use feedline_columns::Kept;
use feedline_io::{Fetch, Result};
use feedline_ops::random;

use super::blocks::Sizes;
use super::lane::Place;
use super::leaf::Leaf;
use super::loader::Wanted;
use super::runs::{RawRun, Runs};
use super::spill::{Spill, SpilledRun};

/// The runs that are read for each that is given, until the room on disk is full.
const READS_PER_RUN: usize = 16;
/// Among more blocks of its size than this, the lanes mix about as well without the disk.
const FEW_BLOCKS: u64 = 24;
/// A burst is up to so many times what its source must read again for the next.
const BURST_PER_KEPT: u64 = 4;

pub(super) struct LongBlock {
    leaf: Arc<Leaf>,
    wanted: Wanted,
    /// Until all have been read.
    reading: Option<(Runs, Fetch)>,
    /// The number of the next run, in the order in which they are given.
    next: u64,
    is_shuffled: bool,
    spill: Option<Spill>,
    waiting: Vec<SpilledRun>,
    /// What is left of the last burst. An error keeps its place among the runs.
    burst: VecDeque<Result<SpilledRun>>,
}

impl LongBlock {
    pub(super) fn open(leaf: &Arc<Leaf>, wanted: Wanted, fetch: Fetch) -> Result<Self> {
        let runs = Runs::open(leaf, wanted.block, wanted.rows, leaf.shared.has_spare_threads)?;
        Ok(Self {
            leaf: Arc::clone(leaf),
            wanted,
            reading: Some((runs, fetch)),
            next: 0,
            is_shuffled: leaf.sizes.spilled > 1 && wanted.block.size > leaf.table.size / FEW_BLOCKS,
            spill: None,
            waiting: Vec::new(),
            burst: VecDeque::new(),
        })
    }

    pub(super) fn next_run(&mut self) -> Result<Option<(Wanted, RawRun)>> {
        let next = self.next_wanted()?;
        if next.is_some() && self.burst.is_empty() {
            self.read_burst();
        }
        Ok(next)
    }

    /// The runs before the first that is wanted are read again, since only that finds it.
    fn next_wanted(&mut self) -> Result<Option<(Wanted, RawRun)>> {
        loop {
            let from = Place { run: self.next, ..self.wanted.from };
            let (wanted, is_wanted) =
                (Wanted { from, ..self.wanted }, from.run >= self.wanted.from.run);
            self.next += 1;
            if !self.is_shuffled || from.run < self.leaf.sizes.window as u64 {
                match self.read()? {
                    Some(_) if !is_wanted => continue,
                    raw => return Ok(raw.map(|raw| (wanted, raw))),
                }
            }
            self.read_ahead()?;
            let Some(spill) = self.spill.as_mut().filter(|_| !self.waiting.is_empty()) else {
                return Ok(None);
            };
            let drawn = random(!self.leaf.key(&wanted, from.run), 0) % self.waiting.len() as u64;
            let run = self.waiting.swap_remove(drawn as usize);
            if is_wanted {
                return Ok(Some((wanted, spill.take(run)?)));
            }
            spill.discard(run);
        }
    }

    /// The next run in the file's order.
    fn read(&mut self) -> Result<Option<RawRun>> {
        match self.burst.pop_front().transpose()? {
            Some(run) => self.spill()?.take(run).map(Some),
            None => self.read_from_source(),
        }
    }

    fn read_from_source(&mut self) -> Result<Option<RawRun>> {
        let raw = self.reading.as_mut().and_then(|(runs, _)| runs.next()).transpose();
        self.reading.take_if(|_| !matches!(raw, Ok(Some(_))));
        raw
    }

    fn read_to_disk(&mut self) -> Result<Option<SpilledRun>> {
        let Some(raw) = self.read_from_source()? else { return Ok(None) };
        let clock = Arc::clone(&self.leaf.shared.clock);
        let _timer = clock.time("spill");
        self.spill()?.put(raw).map(Some)
    }

    fn read_ahead(&mut self) -> Result<()> {
        for _ in 0..READS_PER_RUN.min(self.leaf.sizes.spilled - self.waiting.len()) {
            let run = self.burst.pop_front().or_else(|| self.read_to_disk().transpose());
            let Some(run) = run else { break };
            self.waiting.push(run?);
        }
        Ok(())
    }

    fn read_burst(&mut self) {
        let kept = self.kept().map_or(0, Kept::bytes);
        let Sizes { window, run, spilled, .. } = self.leaf.sizes;
        let longest = (BURST_PER_KEPT * kept / run).min(spilled as u64 / 2);
        if kept <= self.leaf.most_kept || longest < 2 {
            return;
        }
        // Bursts start short, for the first batch, and differ, so that lanes do not all stall at once.
        let length = longest.min(2 * (self.next - self.wanted.from.run + window as u64));
        let length = length - random(self.leaf.key(&self.wanted, self.next), 1) % (length / 2);
        for _ in 0..length {
            let run = self.read_to_disk().transpose();
            self.burst.extend(run);
        }
        self.kept().inspect(|kept| kept.release());
    }

    fn kept(&self) -> Option<&dyn Kept> {
        self.reading.as_ref()?.0.kept()
    }

    fn spill(&mut self) -> Result<&mut Spill> {
        Ok(match &mut self.spill {
            Some(spill) => spill,
            none => none.insert(Spill::new(&self.leaf)?),
        })
    }
}
