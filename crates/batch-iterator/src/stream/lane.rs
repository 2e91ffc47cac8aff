//! A lane: one of the sequences of rows that steps take from in turn.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use feedline_columns::{Batch, Column};
use feedline_io::Result;
use feedline_ops::PackedRows;
use serde::{Deserialize, Serialize};

/// Stands for a bad row among the numbers of a run's rows.
pub(super) const BAD: u32 = u32::MAX;

/// The weight of each stream of each mix, by its name after those of the mixes around it.
pub(super) type Weights = BTreeMap<String, u64>;

/// Rows that are ready to be given out.
pub(super) struct Run {
    pub(super) place: Place,
    /// What its rows' random keys follow from.
    pub(super) key: u64,
    pub(super) held: Held,
    /// The rows without their columns, to name one in an error, if a later stage may need to.
    pub(super) origin: Option<Batch>,
    /// The longest list of each row, if rows of like length go together.
    pub(super) lengths: Vec<u32>,
    /// The rows' numbers, in the order in which they leave.
    pub(super) order: Vec<u32>,
}

pub(super) enum Held {
    /// A record costs one read from memory, however many columns it has.
    Records(PackedRows),
    /// Lists that are to be packed.
    Documents(Column),
}

/// Where a run is in its lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Place {
    pub(super) epoch: u64,
    /// Counted among the lane's blocks in that epoch.
    pub(super) block: u64,
    /// Counted within the block.
    pub(super) run: u64,
}

/// Rows that a lane has put in order, to give them out one after another.
#[derive(Default)]
pub(super) struct Round {
    pub(super) runs: Vec<Arc<Run>>,
    /// Each row's run, and its number there.
    pub(super) rows: Vec<(u32, u32)>,
    /// Where rows go out in groups, those: each then counts as one item. Otherwise a row is one.
    pub(super) groups: Option<Vec<Range<usize>>>,
}

impl Round {
    pub(super) fn items(&self) -> usize {
        self.groups.as_ref().map_or(self.rows.len(), Vec::len)
    }
}

/// Some items of a round.
#[derive(Clone)]
pub(super) struct Items {
    pub(super) round: Arc<Round>,
    pub(super) range: Range<usize>,
}

impl Items {
    /// Up to `most` items of a round, from `first` on, if any are left.
    pub(super) fn of(round: &Arc<Round>, first: usize, most: u64) -> Option<Self> {
        let count = ((round.items() - first) as u64).min(most) as usize;
        (count > 0).then(|| Self { round: Arc::clone(round), range: first..first + count })
    }

    /// Each row's run, and its number there.
    pub(super) fn rows(&self) -> impl Iterator<Item = (&Arc<Run>, u32)> {
        let Round { runs, rows, groups } = &*self.round;
        let ranges = match groups {
            Some(groups) => &groups[self.range.clone()],
            None => std::slice::from_ref(&self.range),
        };
        let rows = ranges.iter().flat_map(move |range| &rows[range.clone()]);
        rows.map(move |&(run, row)| (&runs[run as usize], row))
    }
}

/// Where a lane is. It is all that is needed to go on from there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Position {
    Window {
        /// The window's first run.
        from: Place,
        /// The rows that have been given, of that run and all after it.
        given: u64,
        /// The rows in the window, if it has been read.
        holds: Option<u64>,
    },
    Mix {
        weights: Weights,
        given: u64,
        /// The stream whose row comes next, if part of that has been packed.
        next: Option<String>,
        streams: BTreeMap<String, Position>,
    },
    Regrouped {
        /// Where the rows that were regrouped last begin.
        from: Box<Position>,
        /// The tokens of the first that had been packed before.
        tokens: u64,
        /// The items that have been given of what they became.
        given: u64,
    },
}

pub(super) trait Lane: Send {
    /// The next items, at least one and at most `most`, or `None` at the end. They stay the next.
    fn peek(&mut self, most: u64) -> Result<Option<Items>>;

    /// Passes some of the items that were just peeked at.
    fn advance(&mut self, items: usize);

    fn position(&self) -> Position;

    /// Reads what the next items need, and changes no position.
    fn warm(&mut self) -> Result<()> {
        self.peek(1).map(drop)
    }

    /// Mixes by these weights from now on.
    fn reweigh(&mut self, weights: &Weights);

    /// Hands the next `count` items to `visit`, and gives their number, which is less at the end.
    fn take(&mut self, count: u64, visit: &mut dyn FnMut(Items)) -> Result<u64> {
        let mut taken = 0;
        while taken < count
            && let Some(items) = self.peek(count - taken)?
        {
            taken += items.range.len() as u64;
            self.advance(items.range.len());
            visit(items);
        }
        Ok(taken)
    }
}
