//! The predictions of all shards, read side by side and sorted by site.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use bytemuck::{Pod, Zeroable};
use feedline_io::records::RecordChunk;
use feedline_io::{Location, Pipeline, Stream};
use feedline_ops::sort::{ExternalSort, Sortable};
use feedline_tfrecord::{Framing, Reader};

use crate::bgzf::EndChecked;
use crate::message::{PredictionLists, RawKey};
use crate::regions::RegionIndex;
use crate::source::without_salvage;
use crate::{
    CallVariantsOutput, Context, Contigs, Error, ErrorKind, Input, InputSet, Result, malformed,
    quoted,
};

/// A sort key is the contig's place above these bits, which hold the start.
const START_BITS: u32 = 39;
const MOST_CONTIGS: usize = 1 << (63 - START_BITS);
const HEAD: usize = size_of::<PredictionHead>();

/// What is sorted is a head, and then the encoded variant.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct PredictionHead {
    key: u64,
    length: u32,
    pub(super) shard: u32,
    pub(super) record: u64,
    pub(super) end: i64,
    /// The ALTs that it is for. The second is -1 if there is only one.
    pub(super) alleles: [i32; 2],
    pub(super) probabilities: [f64; 3],
}

#[derive(Clone, Copy)]
pub(super) struct Prediction<'a> {
    pub(super) head: PredictionHead,
    pub(super) variant: &'a [u8],
}

impl Prediction<'_> {
    pub(super) fn contig(&self) -> usize {
        (self.head.key >> START_BITS) as usize
    }

    pub(super) fn covers_same_bases(&self, other: &Self) -> bool {
        (self.head.key, self.head.end) == (other.head.key, other.head.end)
    }
}

/// A byte of predictions that are being sorted.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct SortedByte(u8);

impl Sortable for SortedByte {
    #[inline]
    fn key(items: &[Self]) -> u64 {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&items[..8]))
    }

    #[inline]
    fn length(items: &[Self]) -> usize {
        HEAD + bytemuck::pod_read_unaligned::<u32>(bytemuck::cast_slice(&items[8..12])) as usize
    }

    fn sort(items: &mut Vec<Self>, spare: &mut Vec<Self>, _: Range<u64>) {
        spare.clear();
        spare.reserve(items.len());
        in_order(items).iter().for_each(|prediction| put(spare, prediction));
        std::mem::swap(items, spare);
    }
}

fn put(items: &mut Vec<SortedByte>, prediction: &Prediction<'_>) {
    items.extend_from_slice(bytemuck::cast_slice(bytemuck::bytes_of(&prediction.head)));
    items.extend_from_slice(bytemuck::cast_slice(prediction.variant));
}

/// By contig, start and end, and then as in the shards, whichever thread read them first.
pub(super) fn in_order(items: &[SortedByte]) -> Vec<Prediction<'_>> {
    let (mut rest, mut all): (&[u8], _) = (bytemuck::cast_slice(items), Vec::new());
    while let Some((head, after)) = rest.split_at_checked(HEAD) {
        let head: PredictionHead = bytemuck::pod_read_unaligned(head);
        let variant;
        (variant, rest) = after.split_at(head.length as usize);
        all.push(Prediction { head, variant });
    }
    // A stable sort makes use of the runs that are in order already.
    all.sort_by_key(|Prediction { head, .. }| (head.key, head.end, head.shard, head.record));
    all
}

/// The files that a name stands for. `X.tfrecord.gz` may also stand for `X@N.tfrecord.gz`.
pub(super) fn find_shards(name: &Location) -> Result<InputSet> {
    const SUFFIX: &str = ".tfrecord.gz";
    let absence = match InputSet::resolve(name) {
        Err(error) if error.kind() == ErrorKind::NotFound => error,
        found => return found,
    };
    let file_name = name.file_name().to_string_lossy();
    let Some(base) = file_name.strip_suffix(SUFFIX) else { return Err(absence) };
    let count_of = |file: &Location| {
        let numbers = file.file_name().to_str()?.strip_prefix(base)?.strip_suffix(SUFFIX)?;
        let (index, count) = numbers.strip_prefix('-')?.split_once("-of-")?;
        index.parse::<u64>().and(count.parse::<u64>()).ok()
    };
    let mut counts = Vec::from_iter(name.folder().list().iter().flatten().filter_map(count_of));
    counts.sort_unstable();
    counts.dedup();
    match counts[..] {
        [] => Err(absence),
        [count] => InputSet::resolve(name.sibling(format!("{base}@{count}{SUFFIX}"))),
        [one, other, ..] => {
            let message = format!("there are shards of a set of {one}, and of a set of {other}");
            let hint = format!("name one set, such as {base}@{one}{SUFFIX}");
            Err(Error::new(ErrorKind::Usage, message).in_file(name).with_hint(hint))
        }
    }
}

/// The sample of the first record, with the shards in the order of their names.
pub(super) fn first_sample(shards: &[Input], context: &Context) -> Result<Option<String>> {
    let mut by_name = Vec::from_iter(shards);
    by_name.sort_by_key(|shard| shard.name());
    for shard in by_name {
        let mut reader = open(shard, shard.preview()?, context);
        let Some(payload) = reader.read().map_err(without_salvage)? else { continue };
        let sample = CallVariantsOutput::decode(payload).and_then(|first| {
            let sample = first.variant.calls.into_iter().next().map(|call| call.call_set_name);
            sample.filter(|name| !name.is_empty()).ok_or_else(|| malformed("it names no sample"))
        });
        return sample.map(Some).map_err(|error| error.in_file(shard.name()).at_record(0));
    }
    Ok(None)
}

fn open(shard: &Input, stored: Stream, context: &Context) -> Reader<EndChecked> {
    Reader::new(EndChecked::new(stored)).with_name(shard.name()).with_context(context)
}

/// A shard that any thread may read on from. It is open only between its start and its end.
struct SharedShard<'a> {
    input: &'a Input,
    reader: Mutex<Option<Reader<EndChecked>>>,
    has_ended: AtomicBool,
}

impl SharedShard<'_> {
    fn read_chunk(&self, context: &Context) -> Result<Option<RecordChunk<Framing>>> {
        let mut slot = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        if self.has_ended.load(Relaxed) {
            return Ok(None);
        }
        let chunk = slot
            .take()
            .map_or_else(|| self.start(context), Ok)
            .and_then(|reader| slot.insert(reader).read_chunk().map_err(without_salvage));
        if !matches!(chunk, Ok(Some(_))) {
            *slot = None;
            self.has_ended.store(true, Relaxed);
        }
        chunk
    }

    fn start(&self, context: &Context) -> Result<Reader<EndChecked>> {
        Ok(open(self.input, self.input.open(context)?, context))
    }
}

/// Sorts the predictions that start in the regions, within half of the memory budget.
pub(super) fn sort(
    shards: &[Input],
    contigs: &Contigs,
    regions: Option<&RegionIndex>,
    context: &Context,
) -> Result<ExternalSort<SortedByte>> {
    if contigs.len() > MOST_CONTIGS {
        let message = format!("the reference has more than {MOST_CONTIGS} contigs");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    let shards = Vec::from_iter(shards.iter().map(|input| SharedShard {
        input,
        reader: Mutex::default(),
        has_ended: false.into(),
    }));
    // Inflating is serial within a shard, so the jobs go round as many as there are threads.
    let (mut waiting, mut active) = (0..shards.len(), std::collections::VecDeque::new());
    let jobs = std::iter::from_fn(|| {
        active.retain(|&shard: &usize| !shards[shard].has_ended.load(Relaxed));
        active.extend(waiting.by_ref().take(context.threads() - active.len()));
        let shard = active.pop_front()?;
        active.push_back(shard);
        Some(Ok(shard))
    });
    let mut sort = ExternalSort::new(context.memory() / 2);
    sort.expect(usize::MAX);
    let buffers = sort.buffers().clone();
    let sorted_chunk = |shard: usize| {
        let mut items = buffers.empty();
        if let Some(chunk) = shards[shard].read_chunk(context)? {
            pack(&chunk, shard, contigs, regions, &mut items)?;
            SortedByte::sort(&mut items, &mut buffers.spare(), 0..0);
        }
        Ok(items)
    };
    Pipeline::new(jobs, context).run(sorted_chunk, |items| sort.push(&items, context))?;
    Ok(sort)
}

fn pack(
    chunk: &RecordChunk<Framing>,
    shard: usize,
    contigs: &Contigs,
    regions: Option<&RegionIndex>,
    items: &mut Vec<SortedByte>,
) -> Result<()> {
    let (mut lists, mut contig) = (PredictionLists::default(), 0);
    let mut records = chunk.locator().border(0).record..;
    chunk.for_each(|payload| {
        let record = records.next().unwrap_or_default();
        let (variant, _) = lists.decode(payload)?;
        let RawKey { contig: name, start, end } = RawKey::parse(variant)?;
        contig = contigs.require(name, contig)?;
        if !(0..1 << START_BITS).contains(&start) {
            return Err(malformed(format!("{start} is no start on {}", quoted(name))));
        }
        if regions.is_some_and(|regions| !regions.contains(contig, start)) {
            return Ok(());
        }
        let alleles = match lists.indices[..] {
            [only] if only >= 0 => [only, -1],
            [first, second] if first >= 0 && second >= 0 => [first, second],
            _ => return Err(malformed("a prediction is for one or two ALTs, counted from 0")),
        };
        let probabilities = lists.probabilities[..].try_into().map_err(|_| {
            malformed(format!("expected 3 probabilities, found {}", lists.probabilities.len()))
        })?;
        let length = u32::try_from(variant.len())
            .map_err(|_| Error::new(ErrorKind::Limit, "the variant has more than 4 GiB"))?;
        let (key, shard) = ((contig as u64) << START_BITS | start as u64, shard as u32);
        let head = PredictionHead { key, length, shard, record, end, alleles, probabilities };
        put(items, &Prediction { head, variant });
        Ok(())
    })
}
