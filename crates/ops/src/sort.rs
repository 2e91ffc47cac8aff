//! A stable sort of any number of items, on disk if they exceed a budget.
//!
//! Chunks arrive sorted, which makes runs. Any range of keys is then one stretch of each run, so
//! threads can gather and sort different ranges at once. When the budget is full, the runs in memory
//! are merged in that way into one run on disk.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use feedline_io::{
    BufferPool, Context, Error, Ordered, Pipeline, Pooled, ReadAt, Result, reserve_large,
};

use crate::radix;

/// The least that a band aims to hold.
const BAND_BYTES: usize = 512 << 10;
/// A segment in memory, where the budget bounds their number and a search of items misses the cache.
const SEGMENT_BYTES: usize = 768;
/// Bands are cut at every so many segments in memory.
const SEGMENTS_PER_CUT: usize = 4;

/// What items are made of. An item is one of these, or several that tell their own length.
pub trait Sortable: Pod + Default + Send + Sync {
    /// The key of the first item, which must be below `u64::MAX`.
    fn key(items: &[Self]) -> u64;

    /// The length of the first item.
    #[inline]
    fn length(_items: &[Self]) -> usize {
        1
    }

    /// Sorts items whose keys lie in `keys`. Those with equal keys keep their order.
    fn sort(items: &mut Vec<Self>, spare: &mut Vec<Self>, keys: Range<u64>) {
        radix::sort_by_key(items, spare, keys, |item| Self::key(std::slice::from_ref(item)));
    }
}

/// The length of the leading items whose keys are below `key`.
#[inline]
fn length_below<T: Sortable>(items: &[T], key: u64) -> usize {
    let mut length = 0;
    while length < items.len() && T::key(&items[length..]) < key {
        length += T::length(&items[length..]);
    }
    length
}

/// Some whole items of a run.
#[derive(Debug)]
struct Segment {
    first_key: u64,
    last_key: u64,
    start: usize,
}

/// Items in order of their keys. Positions count from the start of all in memory, or of the file.
#[derive(Debug)]
struct SortedRun {
    segments: Vec<Segment>,
    /// What a segment has at least, unless a chunk ends there.
    segment_length: usize,
    end: usize,
}

impl SortedRun {
    fn new<T>(start: usize, segment_bytes: usize) -> Self {
        Self { segments: Vec::new(), segment_length: segment_bytes / size_of::<T>(), end: start }
    }

    fn extend<T: Sortable>(&mut self, mut items: &[T]) {
        while !items.is_empty() {
            let (mut last, mut length) = (0, T::length(items));
            while length < self.segment_length.min(items.len()) {
                (last, length) = (length, length + T::length(&items[length..]));
            }
            let (first_key, last_key) = (T::key(items), T::key(&items[last..]));
            self.segments.push(Segment { first_key, last_key, start: self.end });
            self.end += length;
            items = &items[length..];
        }
    }

    fn start_of(&self, segment: usize) -> usize {
        self.segments.get(segment).map_or(self.end, |segment| segment.start)
    }

    /// Where the segments lie that may hold these keys, and where the last of them starts.
    fn around(&self, keys: &Range<u64>) -> Option<(Range<usize>, usize)> {
        let first = self.segments.partition_point(|segment| segment.last_key < keys.start);
        let end = self.segments.partition_point(|segment| segment.first_key < keys.end);
        (first < end).then(|| (self.start_of(first)..self.start_of(end), self.start_of(end - 1)))
    }

    /// The first key and the length of each group of so many segments.
    fn samples(&self, group: usize) -> impl Iterator<Item = (u64, usize)> {
        let firsts = self.segments.iter().enumerate().step_by(group);
        firsts.map(move |(at, first)| (first.first_key, self.start_of(at + group) - first.start))
    }
}

/// The items of a stretch that have these keys. Its last segment starts at `last`.
fn trimmed<'a, T: Sortable>(stretch: &'a [T], last: usize, keys: &Range<u64>) -> &'a [T] {
    &stretch[length_below(stretch, keys.start)..last + length_below(&stretch[last..], keys.end)]
}

/// Takes sorted chunks, and gives any range of keys, any number of times.
#[derive(Debug)]
pub struct ExternalSort<T> {
    /// The earlier runs.
    on_disk: Vec<SortedRun>,
    file: Option<File>,
    /// The later ones.
    in_memory: Vec<SortedRun>,
    items: Vec<T>,
    budget: usize,
    /// The least range that holds all keys.
    keys: Option<Range<u64>>,
    buffers: Arc<BufferPool<T>>,
}

impl<T: Sortable> ExternalSort<T> {
    /// A sort that holds up to `budget` bytes of items in memory.
    pub fn new(budget: u64) -> Self {
        let budget = usize::try_from(budget).unwrap_or(usize::MAX).max(32 << 10);
        let (on_disk, in_memory, items, buffers) = Default::default();
        Self { on_disk, file: None, in_memory, items, budget, keys: None, buffers }
    }

    /// Takes address space for so many items, if there is any. Growing would cost copies.
    pub fn expect(&mut self, items: usize) {
        let _ = reserve_large(&mut self.items, items.min(self.budget / size_of::<T>()));
    }

    /// The spare buffers, for those who make chunks or sort bands.
    pub fn buffers(&self) -> &Arc<BufferPool<T>> {
        &self.buffers
    }

    /// Adds a chunk that is sorted.
    pub fn push(&mut self, chunk: &[T], context: &Context) -> Result<()> {
        if chunk.is_empty() {
            return Ok(());
        }
        if size_of_val(&*self.items) + size_of_val(chunk) > self.budget && !self.items.is_empty() {
            self.spill(context)?;
        }
        let first_key = T::key(chunk);
        let goes_on =
            |run: &mut SortedRun| run.segments.last().is_some_and(|s| s.last_key <= first_key);
        let run = self.in_memory.pop_if(goes_on);
        let mut run = run.unwrap_or_else(|| SortedRun::new::<T>(self.items.len(), SEGMENT_BYTES));
        run.extend(chunk);
        let end = run.segments.last().map_or(0, |segment| segment.last_key + 1);
        let keys = self.keys.get_or_insert(first_key..end);
        *keys = keys.start.min(first_key)..keys.end.max(end);
        self.in_memory.push(run);
        reserve_large(&mut self.items, chunk.len())?;
        self.items.extend_from_slice(chunk);
        Ok(())
    }

    fn spill(&mut self, context: &Context) -> Result<()> {
        let mut file = self.file.take().map_or_else(|| feedline_io::temp_file(context), Ok)?;
        // A run costs memory for the list of its segments, and for a few of them in each band.
        // This size keeps the sum least.
        let segment_bytes = (2 * self.budget.isqrt()).max(SEGMENT_BYTES * SEGMENTS_PER_CUT);
        let mut run =
            SortedRun::new::<T>(self.on_disk.last().map_or(0, |last| last.end), segment_bytes);
        self.jobs(&[], self.keys.clone().unwrap_or_default(), context).run(
            |(keys, _)| {
                let mut band = self.buffers.empty();
                self.gather_from_memory(&keys, &mut band);
                T::sort(&mut band, &mut self.buffers.spare(), keys);
                Ok(band)
            },
            |band| {
                run.extend(&band);
                file.write_all(bytemuck::cast_slice(&band)).map_err(spill_failed)
            },
        )?;
        self.file = Some(file);
        self.on_disk.push(run);
        self.in_memory.clear();
        self.items.clear();
        Ok(())
    }

    /// Cuts `keys` into ranges that hold about equally much, each with its bytes.
    fn jobs<'a>(
        &self,
        on_disk: &[SortedRun],
        keys: Range<u64>,
        context: &Context,
    ) -> Pipeline<'a, (Range<u64>, usize)> {
        // A band must be large enough that finding its stretch of each run is worth it.
        let for_memory = self.in_memory.len() * SEGMENT_BYTES / size_of::<T>();
        let for_disk: usize = on_disk.iter().map(|run| run.segment_length).sum();
        let wanted = (2 * (for_memory + for_disk)).max(BAND_BYTES / size_of::<T>());

        let mut samples = Vec::from_iter(on_disk.iter().flat_map(|run| run.samples(1)));
        samples.extend(self.in_memory.iter().flat_map(|run| run.samples(SEGMENTS_PER_CUT)));
        samples.retain(|(key, _)| keys.contains(key));
        samples.sort_unstable_by_key(|&(key, _)| key);
        let (mut bands, mut start, mut length) = (Vec::new(), keys.start, 0);
        for (key, more) in samples {
            if length >= wanted && key > start {
                bands.push((start..key, length * size_of::<T>()));
                (start, length) = (key, 0);
            }
            length += more;
        }
        bands.extend((start < keys.end).then(|| (start..keys.end, length * size_of::<T>())));
        Pipeline::new(bands.into_iter().map(Ok), context).weigh(|&(_, bytes)| bytes)
    }

    fn gather_from_memory(&self, keys: &Range<u64>, band: &mut Vec<T>) {
        for (place, last) in self.in_memory.iter().filter_map(|run| run.around(keys)) {
            band.extend_from_slice(trimmed(&self.items[place.clone()], last - place.start, keys));
        }
    }

    fn gather(&self, keys: &Range<u64>) -> Result<Pooled<T>> {
        let mut band = self.buffers.empty();
        if let Some(file) = &self.file {
            let mut stretch = self.buffers.spare();
            for (place, last) in self.on_disk.iter().filter_map(|run| run.around(keys)) {
                stretch.resize(place.len(), T::default());
                let offset = place.start as u64 * size_of::<T>() as u64;
                let bytes = bytemuck::cast_slice_mut(&mut stretch);
                file.read_exact_at(bytes, offset).map_err(spill_failed)?;
                band.extend_from_slice(trimmed(&stretch, last - place.start, keys));
            }
        }
        self.gather_from_memory(keys, &mut band);
        Ok(band)
    }

    /// Cuts `keys` into bands, and has the context's threads `finish` each one. It gets the band's
    /// keys, its items, unsorted but with equal keys in the order pushed, and a spare buffer.
    pub fn map_bands<U: Send + 'static>(
        self: Arc<Self>,
        keys: Range<u64>,
        context: &Context,
        finish: impl Fn(Range<u64>, Pooled<T>, &mut Vec<T>) -> Result<U> + Send + Sync + 'static,
    ) -> Ordered<U> {
        self.jobs(&self.on_disk, keys, context).spawn(move |(keys, _)| {
            let band = self.gather(&keys)?;
            finish(keys, band, &mut self.buffers.spare())
        })
    }

    /// The items with these keys, sorted, in bands. The items of one key are in one band.
    pub fn bands(self: Arc<Self>, keys: Range<u64>, context: &Context) -> Ordered<Pooled<T>> {
        self.map_bands(keys, context, |keys, mut band, spare| {
            T::sort(&mut band, spare, keys);
            Ok(band)
        })
    }

    /// A length that the items of some one key have at least. It is near the greatest, if that is
    /// large, and so lets a caller refuse them before they are gathered.
    pub fn longest_key_length(&self) -> usize {
        let runs = self.on_disk.iter().chain(&self.in_memory);
        let all = runs.flat_map(|run| run.segments.iter().zip(run.samples(1)));
        let mut of_one_key = Vec::from_iter(
            all.filter(|(segment, _)| segment.first_key == segment.last_key).map(|(_, s)| s),
        );
        of_one_key.sort_unstable();
        let same_keys = of_one_key.chunk_by(|a, b| a.0 == b.0);
        same_keys.map(|same| same.iter().map(|(_, length)| length).sum()).max().unwrap_or(0)
    }
}

fn spill_failed(error: std::io::Error) -> Error {
    let hint = "raise `memory=`, or choose another folder with `temp_dir=`";
    Error::from(error).in_file("a temporary file").with_hint(hint)
}
