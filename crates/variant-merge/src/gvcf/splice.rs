//! Cutting reference blocks around calls. Only keys are looked at.

use std::sync::Arc;

use crate::merge::batch::{MergeSteps, MergedRecords};
use crate::merge::merger::{Merger, ShardCursor};
use crate::merge::shard::{Shard, SortKey};
use crate::message::block_allele;
use crate::regions::RegionIndex;
use crate::{Context, Error, ErrorKind, Result, malformed};

/// A batch keeps its runs alive, so it is handed on after so many bytes of input even if it has
/// few records: as where regions leave most records out.
const MOST_BYTES_PASSED: usize = 2 << 20;

/// How a record enters the gVCF.
#[derive(Clone, Copy)]
pub(super) enum SplicedPart {
    Call,
    /// All of a block, or a piece of it.
    Block(SortKey),
}

pub(crate) struct SpliceTask {
    pub(super) lines: Lines,
    pub(super) calls_read: u64,
    pub(super) blocks_read: u64,
}

pub(super) enum Lines {
    Vcf(MergedRecords),
    Gvcf(MergedRecords<SplicedPart>),
}

/// The calls or the blocks, without those that start outside the regions.
struct Side {
    merger: Merger,
    /// The key of the current record. A block's start moves on as it is cut.
    key: Option<SortKey>,
    records_read: u64,
    bytes_read: usize,
}

impl Side {
    fn new(merger: Merger, regions: Option<&RegionIndex>) -> Result<Self> {
        let mut side = Self { merger, key: None, records_read: 0, bytes_read: 0 };
        side.peek_in_regions(regions)?;
        Ok(side)
    }

    #[inline]
    fn advance(&mut self, regions: Option<&RegionIndex>) -> Result<()> {
        self.merger.advance()?;
        self.peek_in_regions(regions)
    }

    #[inline]
    fn peek_in_regions(&mut self, regions: Option<&RegionIndex>) -> Result<()> {
        self.key = None;
        while let Some(record @ ShardCursor { run, index }) = self.merger.peek() {
            let key @ SortKey { start, end, .. } = record.key();
            if start < 0 || end < start {
                let error = malformed(format!("start {start} and end {end} are no range of bases"));
                return Err(run.locate(*index, error));
            }
            self.records_read += 1;
            self.bytes_read += run.payload(*index).len();
            if starts_within(regions, key) {
                self.key = Some(key);
                break;
            }
            self.merger.advance()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn push_onto<T>(&self, batch: &mut MergedRecords<T>, how: T) {
        if let Some(record) = self.merger.peek() {
            batch.push(record, how);
        }
    }
}

#[inline]
fn starts_within(regions: Option<&RegionIndex>, key: SortKey) -> bool {
    regions.is_none_or(|regions| regions.contains(key.contig, key.start))
}

/// If there is a first record, the any-allele that makes it a block.
fn first_block_allele(merger: &Merger) -> Option<Option<&[u8]>> {
    merger.peek().and_then(|ShardCursor { run, index }| {
        block_allele(run.payload(*index), run.has_lines).ok()
    })
}

pub(crate) struct Splicer {
    /// The any-allele as the blocks spell it.
    pub(super) any_allele: &'static [u8],
    /// Whether calls go to a gVCF too.
    pub(super) has_gvcf: bool,
    calls: Side,
    blocks: Side,
    regions: Option<RegionIndex>,
    vcf: MergedRecords,
    gvcf: MergedRecords<SplicedPart>,
    /// The bytes read when the VCF's and the gVCF's batch were started.
    started: [usize; 2],
    /// Told if two blocks overlap, and then forgotten.
    listener: Option<Context>,
}

impl Splicer {
    pub(crate) fn new(
        calls: Merger,
        blocks: Merger,
        regions: Option<RegionIndex>,
        context: &Context,
    ) -> Result<Self> {
        if matches!(
            (first_block_allele(&calls), first_block_allele(&blocks)),
            (Some(Some(_)), Some(None))
        ) {
            let message = "the calls start with a reference block, and the blocks with a call";
            let error = Error::new(ErrorKind::Usage, message);
            return Err(error.with_hint("swap `calls=` and `blocks=`"));
        }
        let is_non_ref = matches!(first_block_allele(&blocks), Some(Some(b"<NON_REF>")));
        Ok(Self {
            any_allele: if is_non_ref { b"<NON_REF>" } else { b"<*>" },
            has_gvcf: true,
            calls: Side::new(calls, regions.as_ref())?,
            blocks: Side::new(blocks, regions.as_ref())?,
            regions,
            vcf: MergedRecords::default(),
            gvcf: MergedRecords::default(),
            started: [0; 2],
            listener: Some(context.clone()),
        })
    }

    /// False when both sides have ended.
    #[inline]
    fn step(&mut self) -> Result<bool> {
        let precedes =
            |one: SortKey, other: SortKey| (one.contig, one.end) <= (other.contig, other.start);
        match (self.calls.key, self.blocks.key) {
            (Some(call), block) if block.is_none_or(|block| precedes(call, block)) => {
                self.calls.push_onto(&mut self.vcf, ());
                if self.has_gvcf {
                    self.calls.push_onto(&mut self.gvcf, SplicedPart::Call);
                }
                self.calls.advance(self.regions.as_ref())?;
            }
            (Some(call), Some(block)) if !precedes(block, call) => self.cut(block, call)?,
            (_, Some(block)) => {
                self.blocks.push_onto(&mut self.gvcf, SplicedPart::Block(block));
                self.next_block(block)?;
            }
            (_, None) => return Ok(false),
        }
        Ok(true)
    }

    /// Writes what lies before the call, and keeps what lies after it as the current block.
    fn cut(&mut self, block: SortKey, call: SortKey) -> Result<()> {
        if block.start < call.start {
            self.blocks.push_onto(
                &mut self.gvcf,
                SplicedPart::Block(SortKey { end: call.start, ..block }),
            );
        }
        let remainder = SortKey { start: call.end, ..block };
        if block.end > call.end && starts_within(self.regions.as_ref(), remainder) {
            self.blocks.key = Some(remainder);
            return Ok(());
        }
        self.next_block(block)
    }

    #[inline]
    fn next_block(&mut self, last: SortKey) -> Result<()> {
        self.blocks.advance(self.regions.as_ref())?;
        if self.blocks.key.is_some_and(|next| next.contig == last.contig && next.start < last.end)
            && let (Some(context), Some(record)) = (self.listener.take(), self.blocks.merger.peek())
        {
            let overlap = malformed("the block overlaps the one before it")
                .with_hint("check that no shard is given twice");
            context.note(record.run.locate(record.index, overlap).to_string());
        }
        Ok(())
    }

    /// The VCF holds on to calls alone, and the gVCF to both.
    #[inline]
    fn bytes_read(&self) -> [usize; 2] {
        [self.calls.bytes_read, self.calls.bytes_read + self.blocks.bytes_read]
    }

    fn take_vcf(&mut self) -> Option<Lines> {
        self.started[0] = self.bytes_read()[0];
        self.vcf.take().map(Lines::Vcf)
    }

    fn take_gvcf(&mut self) -> Option<Lines> {
        self.started[1] = self.bytes_read()[1];
        self.gvcf.take().map(Lines::Gvcf)
    }

    fn next_lines(&mut self) -> Result<Option<Lines>> {
        loop {
            let is_old =
                |file: usize| self.bytes_read()[file] - self.started[file] > MOST_BYTES_PASSED;
            let lines = if self.gvcf.is_full() || is_old(1) {
                self.take_gvcf()
            } else if self.vcf.is_full() || is_old(0) {
                self.take_vcf()
            } else if self.step()? {
                None
            } else {
                return Ok(self.take_gvcf().or_else(|| self.take_vcf()));
            };
            if lines.is_some() {
                return Ok(lines);
            }
        }
    }
}

impl MergeSteps for Splicer {
    type Task = SpliceTask;

    fn next_task(&mut self) -> Result<Option<SpliceTask>> {
        let lines = self.next_lines()?;
        let calls_read = std::mem::take(&mut self.calls.records_read);
        let blocks_read = std::mem::take(&mut self.blocks.records_read);
        // Records outside the regions are counted even when no line follows them.
        let lines =
            lines.or((calls_read + blocks_read > 0).then(|| Lines::Vcf(MergedRecords::default())));
        Ok(lines.map(|lines| SpliceTask { lines, calls_read, blocks_read }))
    }

    fn shard_to_read(&mut self) -> Option<Arc<Shard>> {
        self.blocks.merger.shard_to_read().or_else(|| self.calls.merger.shard_to_read())
    }

    fn weigh(task: &SpliceTask) -> usize {
        match &task.lines {
            Lines::Vcf(batch) => batch.bytes(),
            Lines::Gvcf(batch) => batch.bytes(),
        }
    }
}
