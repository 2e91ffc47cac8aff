//! A sorted input, read a run of records at a time by whichever thread is free.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::message::RawKey;
use crate::source::{RecordOrigin, ShardFile};
use crate::{Contigs, Error, Result, malformed, quoted};

/// What records are ordered by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SortKey {
    pub(crate) contig: usize,
    pub(crate) start: i64,
    pub(crate) end: i64,
}

/// How far the order of an input is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    /// As VCF has it: records with one start may come in any order.
    ByStart,
    ByStartAndEnd,
}

struct RecordEnd {
    key: SortKey,
    payload_end: usize,
    place: u64,
}

/// Consecutive records of one shard, checked and in order. Never empty.
pub(crate) struct ShardRun {
    origin: RecordOrigin,
    first_record: u64,
    payloads: Vec<u8>,
    records: Vec<RecordEnd>,
}

impl ShardRun {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.records.len()
    }

    #[inline]
    pub(crate) fn key(&self, index: usize) -> SortKey {
        self.records[index].key
    }

    #[inline]
    pub(crate) fn payload(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.records[before].payload_end);
        &self.payloads[start..self.records[index].payload_end]
    }

    #[cold]
    pub(crate) fn locate(&self, index: usize, error: Error) -> Error {
        self.origin.locate(self.first_record + index as u64, self.records[index].place, error)
    }
}

pub(crate) struct Shard(Mutex<Reading>);

struct Reading {
    /// Absent after the end or a fault.
    source: Option<ShardFile>,
    contigs: Contigs,
    order: Order,
    run_bytes: usize,
    last_key: SortKey,
    records_read: u64,
    last_run_length: usize,
    ahead: Option<ShardRun>,
    /// Follows the run that is ahead.
    fault: Option<Error>,
}

impl Shard {
    pub(super) fn new(
        source: ShardFile,
        contigs: &Contigs,
        order: Order,
        run_bytes: usize,
    ) -> Self {
        Self(Mutex::new(Reading {
            order: if source.origin.is_text { Order::ByStart } else { order },
            source: Some(source),
            contigs: contigs.clone(),
            run_bytes,
            last_key: SortKey { contig: 0, start: i64::MIN, end: i64::MIN },
            records_read: 0,
            last_run_length: 0,
            ahead: None,
            fault: None,
        }))
    }

    /// Makes the next run ready, unless it is.
    pub(super) fn read_ahead(&self) {
        self.lock().read_ahead();
    }

    /// The next run, which is read now if no thread has got to it yet.
    pub(super) fn take(&self) -> Result<Option<ShardRun>> {
        let mut reading = self.lock();
        reading.read_ahead();
        match reading.ahead.take() {
            Some(run) => Ok(Some(run)),
            None => reading.fault.take().map_or(Ok(None), Err),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Reading> {
        // The pipeline reports a panic before any result that comes after it.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reading {
    fn read_ahead(&mut self) {
        let Some(mut source) = self.source.take_if(|_| self.ahead.is_none()) else { return };
        let mut run = ShardRun {
            origin: source.origin.clone(),
            first_record: self.records_read,
            payloads: Vec::with_capacity(self.run_bytes + self.run_bytes / 16),
            records: Vec::with_capacity(self.last_run_length + self.last_run_length / 8),
        };
        match self.fill(&mut source, &mut run) {
            Ok(has_more) => self.source = has_more.then_some(source),
            Err(error) => self.fault = Some(error),
        }
        self.records_read += run.len() as u64;
        self.last_run_length = run.len();
        self.ahead = (run.len() > 0).then_some(run);
    }

    /// False at the end of the input.
    fn fill(&mut self, source: &mut ShardFile, run: &mut ShardRun) -> Result<bool> {
        while run.payloads.len() < self.run_bytes {
            let Some((payload, place)) = source.records.read()? else { return Ok(false) };
            let record = run.first_record + run.len() as u64;
            let key = self.next_key(payload).map_err(|e| run.origin.locate(record, place, e))?;
            run.payloads.extend_from_slice(payload);
            run.records.push(RecordEnd { key, payload_end: run.payloads.len(), place });
        }
        Ok(true)
    }

    #[inline]
    fn next_key(&mut self, payload: &[u8]) -> Result<SortKey> {
        let (RawKey { contig, start, end }, last) = (RawKey::parse(payload)?, self.last_key);
        let key = SortKey { contig: self.contigs.require(contig, last.contig)?, start, end };
        if key < last
            && (self.order == Order::ByStartAndEnd || SortKey { end: last.end, ..key } < last)
        {
            return Err(self.unsorted(key));
        }
        self.last_key = key;
        Ok(key)
    }

    #[cold]
    fn unsorted(&self, key: SortKey) -> Error {
        let [this, last] = [key, self.last_key].map(|SortKey { contig, start, end }| {
            format!("{} {}-{end}", quoted(self.contigs.name(contig)), start.saturating_add(1))
        });
        let hint = if key.contig == self.last_key.contig {
            "each input must be sorted by contig, start and end"
        } else {
            "contigs must come in the order of the header or reference"
        };
        malformed(format!("the records are not sorted: {this} follows {last}")).with_hint(hint)
    }
}
