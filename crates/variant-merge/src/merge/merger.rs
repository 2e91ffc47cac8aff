//! The k-way merge of runs. It compares keys and moves no bytes.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use feedline_io::Pipeline;

use super::shard::{ContigOrder, Order, RunBuffers, Shard, ShardRun, SortKey};
use crate::source::{ShardFile, buffer_share};
use crate::{Context, Regions, Result, Variant};

/// A record of a run.
#[derive(Clone)]
pub(crate) struct ShardCursor {
    pub(crate) run: Arc<ShardRun>,
    pub(crate) index: usize,
}

impl ShardCursor {
    #[inline]
    pub(crate) fn key(&self) -> SortKey {
        self.run.key(self.index)
    }
}

/// The records of sorted shards, in order. Of equal keys, the lower shard's comes first.
pub(crate) struct Merger {
    shards: Vec<Arc<Shard>>,
    /// The shard that has the next record. It is kept out of the heap, since it mostly has the one
    /// after that too.
    leader: Option<(usize, ShardCursor)>,
    others: BinaryHeap<Reverse<(SortKey, usize)>>,
    parked: Vec<Option<ShardCursor>>,
    /// Shards whose next run has not been asked for.
    to_read: VecDeque<usize>,
}

impl Merger {
    /// Reads the first run of each source. Only the records that overlap the `regions` count.
    pub(crate) fn new(
        sources: Vec<ShardFile>,
        contigs: &ContigOrder,
        order: Order,
        regions: Option<&Arc<Regions>>,
        context: &Context,
    ) -> Result<Self> {
        let (run_bytes, buffers) = (buffer_share(sources.len()), RunBuffers::default());
        let shard =
            |source| Arc::new(Shard::new(source, contigs, order, regions, run_bytes, &buffers));
        let shards: Vec<_> = sources.into_iter().map(shard).collect();
        let (mut others, mut parked) = (BinaryHeap::new(), Vec::new());
        Pipeline::new(shards.iter().map(Ok), context).run(
            |shard| shard.take(),
            |run| {
                others.extend(run.as_ref().map(|run| Reverse((run.key(0), parked.len()))));
                parked.push(run.map(|run| ShardCursor { run: Arc::new(run), index: 0 }));
                Ok(())
            },
        )?;
        let to_read = (0..shards.len()).collect();
        let mut merger = Self { shards, leader: None, others, parked, to_read };
        merger.choose_leader();
        Ok(merger)
    }

    /// The next record.
    #[inline]
    pub(crate) fn peek(&self) -> Option<&ShardCursor> {
        self.leader.as_ref().map(|(_, cursor)| cursor)
    }

    /// Passes over the next record. After an error there is none.
    #[inline]
    pub(crate) fn advance(&mut self) -> Result<()> {
        let Some((shard, cursor)) = &mut self.leader else { return Ok(()) };
        cursor.index += 1;
        let still_leads = cursor.index < cursor.run.len()
            && self.others.peek().is_none_or(|Reverse(other)| (cursor.key(), *shard) < *other);
        if still_leads { Ok(()) } else { self.change_leader() }
    }

    fn change_leader(&mut self) -> Result<()> {
        let Some((shard, cursor)) = self.leader.take() else { return Ok(()) };
        let cursor = if cursor.index < cursor.run.len() {
            Some(cursor)
        } else {
            self.to_read.push_back(shard);
            self.shards[shard].take()?.map(|run| ShardCursor { run: Arc::new(run), index: 0 })
        };
        self.others.extend(cursor.as_ref().map(|cursor| Reverse((cursor.key(), shard))));
        self.parked[shard] = cursor;
        self.choose_leader();
        Ok(())
    }

    fn choose_leader(&mut self) {
        let least = self.others.pop();
        self.leader =
            least.and_then(|Reverse((_, shard))| Some((shard, self.parked[shard].take()?)));
    }

    /// A shard whose next run another thread could read meanwhile.
    pub(crate) fn shard_to_read(&mut self) -> Option<Arc<Shard>> {
        self.to_read.pop_front().map(|shard| Arc::clone(&self.shards[shard]))
    }

    /// The samples of the next record, if there is one and it is a `Variant`.
    pub(crate) fn samples(&self) -> Result<Option<Vec<String>>> {
        let next = self.peek().filter(|next| !next.run.has_lines);
        let Some(ShardCursor { run, index }) = next else { return Ok(None) };
        let variant = Variant::decode(run.payload(*index)).map_err(|e| run.locate(*index, e))?;
        Ok(Some(variant.calls.into_iter().map(|call| call.call_set_name).collect()))
    }
}
