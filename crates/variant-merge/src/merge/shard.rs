//! A sorted input, read a run of records at a time by whichever thread is free.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use feedline_io::wire::read_str;
use feedline_io::{Border, BufferPool, Pooled};

use crate::message::RawKey;
use crate::source::{Record, RecordOrigin, ShardFile};
use crate::{Contigs, Error, ErrorKind, Regions, Result, quoted};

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

/// Where the order of contigs comes from.
#[derive(Clone, Debug)]
pub(crate) enum ContigOrder {
    Given(Contigs),
    /// The inputs' headers, which their records need not follow.
    Assumed(Contigs),
    /// The records of an input that is read alone.
    AsFound,
}

struct RecordEnd {
    key: SortKey,
    payload_end: usize,
    place: Border,
}

/// Consecutive records of one shard, checked and in order. Never empty.
pub(crate) struct ShardRun {
    origin: RecordOrigin,
    /// Whether the payloads are lines of a VCF, and not `Variant` records.
    pub(crate) has_lines: bool,
    payloads: Pooled<u8>,
    records: Pooled<RecordEnd>,
}

/// The memory of the runs of all shards. The allocator would give it back and touch it anew.
#[derive(Clone, Default)]
pub(super) struct RunBuffers {
    payloads: Arc<BufferPool<u8>>,
    records: Arc<BufferPool<RecordEnd>>,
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
        self.origin.locate(self.records[index].place, error)
    }
}

pub(crate) struct Shard(Mutex<Reading>);

struct Reading {
    /// Absent after the end or a fault.
    source: Option<ShardFile>,
    contigs: Contigs,
    contig_order: ContigOrder,
    order: Order,
    /// The records that do not overlap them are passed over.
    regions: Option<Arc<Regions>>,
    run_bytes: usize,
    buffers: RunBuffers,
    last_key: SortKey,
    last_run_length: usize,
    ahead: Option<ShardRun>,
    /// Follows the run that is ahead.
    fault: Option<Error>,
}

impl Shard {
    pub(super) fn new(
        source: ShardFile,
        contig_order: &ContigOrder,
        order: Order,
        regions: Option<&Arc<Regions>>,
        run_bytes: usize,
        buffers: &RunBuffers,
    ) -> Self {
        let is_vcf = source.origin.form.is_lines();
        Self(Mutex::new(Reading {
            order: if is_vcf { Order::ByStart } else { order },
            source: Some(source),
            contigs: match contig_order {
                ContigOrder::Given(contigs) | ContigOrder::Assumed(contigs) => contigs.clone(),
                ContigOrder::AsFound => Contigs::default(),
            },
            contig_order: contig_order.clone(),
            regions: regions.cloned(),
            run_bytes,
            buffers: buffers.clone(),
            last_key: SortKey { contig: 0, start: i64::MIN, end: i64::MIN },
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
            has_lines: source.header().is_some(),
            payloads: self.buffers.payloads.empty(),
            records: self.buffers.records.empty(),
        };
        run.payloads.reserve_exact(self.run_bytes + self.run_bytes / 16);
        run.records.reserve_exact(self.last_run_length + self.last_run_length / 8);
        match self.fill(&mut source, &mut run) {
            Ok(has_more) => self.source = has_more.then_some(source),
            Err(error) => self.fault = Some(error),
        }
        self.last_run_length = run.len();
        self.ahead = (run.len() > 0).then_some(run);
    }

    /// False at the end of the input.
    fn fill(&mut self, source: &mut ShardFile, run: &mut ShardRun) -> Result<bool> {
        while run.payloads.len() < self.run_bytes {
            let Some(record) = source.read()? else { return Ok(false) };
            if !record.is_in(self.regions.as_deref()) {
                continue;
            }
            let Record { bytes, key, place } = record;
            let key = self.next_key(key).map_err(|error| run.origin.locate(place, error))?;
            run.payloads.extend_from_slice(bytes);
            run.records.push(RecordEnd { key, payload_end: run.payloads.len(), place });
        }
        Ok(true)
    }

    #[inline]
    fn next_key(&mut self, RawKey { contig, start, end }: RawKey<'_>) -> Result<SortKey> {
        let last = self.last_key;
        let contig =
            self.contigs.find(contig, last.contig).map_or_else(|| self.new_contig(contig), Ok)?;
        let key = SortKey { contig, start, end };
        if key < last
            && (self.order == Order::ByStartAndEnd || SortKey { end: last.end, ..key } < last)
        {
            return Err(self.unsorted(key));
        }
        self.last_key = key;
        Ok(key)
    }

    #[cold]
    fn new_contig(&mut self, name: &[u8]) -> Result<usize> {
        if matches!(self.contig_order, ContigOrder::AsFound) {
            return self.contigs.push(read_str(name)?, None).map(|()| self.contigs.len() - 1);
        }
        let unknown = self.contigs.unknown(name);
        Err(unknown.hint().into_iter().fold(self.contig_fault(unknown.message()), Error::with_hint))
    }

    fn contig_fault(&self, message: &str) -> Error {
        let is_assumed = matches!(self.contig_order, ContigOrder::Assumed(_));
        Error::new(
            if is_assumed { ErrorKind::SchemaChanged } else { ErrorKind::Malformed },
            message,
        )
    }

    #[cold]
    fn unsorted(&self, key: SortKey) -> Error {
        let [this, last] = [key, self.last_key].map(|SortKey { contig, start, end }| {
            format!("{} {}-{end}", quoted(self.contigs.name(contig)), start.saturating_add(1))
        });
        let message = format!("the records are not sorted: {this} follows {last}");
        if key.contig == self.last_key.contig || matches!(self.contig_order, ContigOrder::AsFound) {
            return crate::malformed(message)
                .with_hint("each input must be sorted by contig and position");
        }
        self.contig_fault(&message)
            .with_hint("contigs must come in the order of the header or reference")
    }
}
