//! Marking off the rows of each slice in a column chunk.
//!
//! Only the levels say where a row ends, so they are read in order, by one thread at a time. That is
//! quick, since they come in runs. The values are only stepped over, and each slice decodes its own.
//! A thread that has to wait inflates the pages that come next.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};

use feedline_columns::{Buffer, Validity};
use feedline_io::{Error, Result};

use super::file::{Leaf, OpenFile};
use super::header::encoding::DELTA_BYTE_ARRAY;
use super::pages::{Chunk, Cursor, Dictionary, Page, Position, damaged, plain_strings, take};
use crate::parquet::fault::malformed;

/// The rows of one slice in one leaf.
pub(super) struct Piece {
    pub(super) shape: Shape,
    /// Where their values start in each page, and how many are there.
    pub(super) spans: Vec<(Arc<Page>, Cursor, usize)>,
    pub(super) dictionary: Option<Arc<Dictionary>>,
}

/// What the levels of some rows say.
pub(super) struct Shape {
    /// The rows, and then the items at each depth of lists.
    pub(super) counts: Vec<usize>,
    /// For each depth of lists, where each list starts.
    starts: Vec<Vec<i64>>,
    /// For each of the leaf's `nullables`, a bit for each item that is null, up to the last.
    nulls: Vec<Vec<u64>>,
}

impl Shape {
    fn new(leaf: &Leaf) -> Self {
        let depth = leaf.lists.len();
        let (starts, nulls) = (vec![Vec::new(); depth], vec![Vec::new(); leaf.nullables.len()]);
        Self { counts: vec![0; depth + 1], starts, nulls }
    }

    /// Takes levels until `rows` rows are whole or the page ends, and counts the values among them.
    fn extend(
        &mut self,
        leaf: &Leaf,
        page: &[u8],
        at: &mut Position,
        rows: usize,
    ) -> Option<usize> {
        let (mut values, is_flat) = (0, leaf.lists.is_empty() && leaf.nullables.len() == 1);
        while at.levels_left > 0 {
            let (repetition, mut count) = at.repetition.peek(page)?;
            count = count.min(at.levels_left);
            if repetition == 0 {
                count = count.min(rows - self.counts[0]);
            }
            if count == 0 {
                break;
            }
            // Scattered nulls in a flat column are its bitmap already.
            if is_flat && let Some((bits, most)) = at.definition.peek_bits(page) {
                count = count.min(most);
                let nulls = !bits & ((1 << count) - 1);
                mark(&mut self.nulls[0], self.counts[0], nulls);
                self.counts[0] += count;
                values += count - nulls.count_ones() as usize;
            } else {
                let (definition, most) = at.definition.peek(page)?;
                count = count.min(most);
                self.add(leaf, repetition as usize, definition, count)?;
                values += if definition == leaf.defined { count } else { 0 };
            }
            at.repetition.advance(count);
            at.definition.advance(count);
            at.levels_left -= count;
        }
        Some(values)
    }

    /// Each of `count` levels starts an item at the depth `first`, and in each list below that.
    #[inline]
    fn add(&mut self, leaf: &Leaf, first: usize, definition: u32, count: usize) -> Option<()> {
        // An item can only follow another in its list.
        if first > 0 {
            let start = *self.starts.get(first - 1)?.last()?;
            (definition >= leaf.lists[first - 1] && start < self.counts[first] as i64)
                .then_some(())?;
        }
        let last = leaf.lists.iter().take_while(|&&with_item| definition >= with_item).count();
        if definition != leaf.defined {
            (definition < leaf.defined).then_some(())?;
            for (&(depth, defined), nulls) in leaf.nullables.iter().zip(&mut self.nulls) {
                if (first..=last).contains(&depth) && definition < defined {
                    mark_all(nulls, self.counts[depth]..self.counts[depth] + count);
                }
            }
        }
        for depth in first..=last {
            if let Some(starts) = self.starts.get_mut(depth) {
                let (start, step) = (self.counts[depth + 1] as i64, i64::from(depth < last));
                starts.extend((0..count as i64).map(|list| start + list * step));
            }
            self.counts[depth] += count;
        }
        Some(())
    }

    /// Whether two leaves agree on the lists that both are in.
    pub(super) fn agrees(&self, other: &Self, depth: usize) -> bool {
        self.counts[depth] == other.counts[depth] && self.starts[..depth] == other.starts[..depth]
    }

    /// The offsets of the lists at a depth. They are given once.
    pub(super) fn take_offsets(&mut self, depth: usize) -> Buffer<i64> {
        let mut offsets = std::mem::take(&mut self.starts[depth]);
        offsets.push(self.counts[depth + 1] as i64);
        offsets.into()
    }

    /// Which items at a depth have at least this definition level, unless all do.
    pub(super) fn validity(&self, leaf: &Leaf, depth: usize, defined: u32) -> Option<Validity> {
        let index = leaf.nullables.iter().position(|&nullable| nullable == (depth, defined))?;
        let nulls = Some(&self.nulls[index]).filter(|nulls| !nulls.is_empty())?;
        let mut bits = Vec::from_iter(nulls.iter().flat_map(|word| (!word).to_le_bytes()));
        bits.resize(self.counts[depth].div_ceil(8), u8::MAX);
        Some(Validity::from_bits(&bits, self.counts[depth]))
    }
}

#[inline]
fn mark(words: &mut Vec<u64>, at: usize, bits: u64) {
    if bits != 0 {
        let (index, shifted) = (at / 64, u128::from(bits) << (at % 64));
        words.resize(words.len().max(index + 2), 0);
        words[index] |= shifted as u64;
        words[index + 1] |= (shifted >> 64) as u64;
    }
}

fn mark_all(words: &mut Vec<u64>, items: Range<usize>) {
    for at in items.clone().step_by(64) {
        mark(words, at, u64::MAX >> (64 - (items.end - at).min(64)));
    }
}

/// A chunk that the tasks of all slices share.
pub(super) struct Cutter {
    pub(super) chunk: Chunk,
    progress: Mutex<Progress>,
    /// The first page that has not been started.
    next_page: AtomicUsize,
    pages: Vec<Mutex<Ahead>>,
}

#[derive(Default)]
struct Progress {
    next_slice: u64,
    page: Option<(Arc<Page>, Position)>,
    /// Where to go on in the last page that was started, if that has been released.
    released_at: Option<Position>,
    dictionary: Option<Arc<Dictionary>>,
    /// What follows the last sound page.
    damage: Option<Error>,
    has_failed: bool,
    /// Slices that a later task had to mark off on the way to its own.
    unclaimed: Vec<(u64, Result<Piece>)>,
}

enum Ahead {
    Unread,
    Read(Box<Result<Page>>),
    Taken,
}

/// How a row group is divided.
#[derive(Clone, Copy)]
pub(super) struct Slicing {
    pub(super) rows: u64,
    pub(super) slice_rows: u64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

impl Cutter {
    /// The dictionary is read when it is needed, unless it is given.
    pub(super) fn new(
        chunk: Chunk,
        dictionary: Option<Arc<Dictionary>>,
        damage: Option<Error>,
    ) -> Self {
        let pages = chunk.places.iter().map(|_| Mutex::new(Ahead::Unread)).collect();
        let progress = Mutex::new(Progress { dictionary, damage, ..Progress::default() });
        Self { chunk, progress, next_page: 0.into(), pages }
    }

    /// As [`claim`](Self::claim), unless another thread is at the chunk.
    pub(super) fn try_claim(
        &self,
        file: &OpenFile,
        slicing: Slicing,
        slice: u64,
    ) -> Option<Result<Piece>> {
        Some(self.cut_up_to(file, slicing, slice, &mut *try_lock(&self.progress)?))
    }

    /// The piece of a slice. Tasks may ask in any order, and none waits for another to start.
    pub(super) fn claim(&self, file: &OpenFile, slicing: Slicing, slice: u64) -> Result<Piece> {
        while self.read_ahead(file) {
            if let Some(piece) = self.try_claim(file, slicing, slice) {
                return piece;
            }
        }
        self.cut_up_to(file, slicing, slice, &mut lock(&self.progress))
    }

    /// Frees the page and the dictionary. The next slice reads them again.
    pub(super) fn release(&self) {
        let at = &mut *lock(&self.progress);
        if let Some((_, position)) = at.page.take() {
            at.released_at = Some(position);
        }
        at.dictionary = None;
    }

    fn reread(&self, file: &OpenFile, at: &mut Progress) -> Result<()> {
        let Some(position) = at.released_at.take() else { return Ok(()) };
        let place = &self.chunk.places[self.next_page.load(Relaxed) - 1];
        if place.header.has_indices() {
            at.dictionary = self.chunk.read_dictionary(file)?;
        }
        at.page = Some((Arc::new(self.chunk.read_page(file, place)?), position));
        Ok(())
    }

    /// Inflates one of the next pages, if one is left that memory allows.
    fn read_ahead(&self, file: &OpenFile) -> bool {
        let mut room = file.context.memory() / 16;
        let pages = self.chunk.places.iter().zip(&self.pages).skip(self.next_page.load(Relaxed));
        for (place, page) in pages.take(file.context.threads()) {
            // Shared prefixes can make a page any size.
            let is_known = place.header.encoding != DELTA_BYTE_ARRAY;
            let Some(rest) = room.checked_sub(place.header.bytes()).filter(|_| is_known) else {
                break;
            };
            room = rest;
            if let Some(mut page) = try_lock(page).filter(|page| matches!(**page, Ahead::Unread)) {
                *page = Ahead::Read(Box::new(self.chunk.read_page(file, place)));
                return true;
            }
        }
        false
    }

    fn cut_up_to(
        &self,
        file: &OpenFile,
        slicing: Slicing,
        slice: u64,
        at: &mut Progress,
    ) -> Result<Piece> {
        while at.next_slice <= slice && (!at.has_failed || self.can_seek(slicing)) {
            let (next, first) = (at.next_slice, at.next_slice * slicing.slice_rows);
            let left = slicing.rows - first;
            let is_last = left <= slicing.slice_rows;
            let sought = if at.has_failed { self.seek(file, first, at) } else { Ok(()) };
            let rows = left.min(slicing.slice_rows) as usize;
            let piece = sought.and_then(|()| self.cut(file, rows, is_last, at));
            let piece = piece.and_then(|piece| {
                piece.ok_or_else(|| {
                    let message = format!(
                        "the pages do not hold the {} rows of their row group",
                        slicing.rows
                    );
                    malformed(message).in_column(self.chunk.leaf.stored.path().string())
                })
            });
            (at.next_slice, at.has_failed) = (next + 1, piece.is_err());
            if is_last {
                (at.page, at.dictionary) = (None, None);
            }
            if next == slice {
                return piece;
            }
            at.unclaimed.push((next, piece));
        }
        match at.unclaimed.iter().rposition(|(unclaimed, _)| *unclaimed == slice) {
            Some(index) => at.unclaimed.swap_remove(index).1,
            None => Err(malformed("the rows follow a damaged page")),
        }
    }

    /// Whether the headers tell the rows of each page, so that a damaged one can be passed.
    fn can_seek(&self, slicing: Slicing) -> bool {
        let counts = self.chunk.places.iter().map(|place| u64::from(place.header.count));
        self.chunk.leaf.lists.is_empty() && counts.sum::<u64>() == slicing.rows
    }

    /// Goes to a row by the headers.
    fn seek(&self, file: &OpenFile, mut row: u64, at: &mut Progress) -> Result<()> {
        let mut page = 0;
        while let Some(rest) = row.checked_sub(self.chunk.places[page].header.count.into()) {
            (page, row) = (page + 1, rest);
        }
        self.next_page.store(page, Relaxed);
        (at.page, at.released_at) = (None, None);
        self.cut(file, row as usize, false, at).map(drop)
    }

    /// The next rows, unless the pages have too few, or too many for the last slice.
    fn cut(
        &self,
        file: &OpenFile,
        rows: usize,
        is_last: bool,
        at: &mut Progress,
    ) -> Result<Option<Piece>> {
        let leaf = &*self.chunk.leaf;
        let (mut shape, mut spans) = (Shape::new(leaf), Vec::with_capacity(1));
        self.reread(file, at)?;
        // A writer whose dictionary is full goes on without it.
        if let Some((_, Position { values: Cursor::Plain(_), .. })) = at.page {
            at.dictionary = None;
        }
        loop {
            if let Some((page, position)) = &mut at.page {
                let fault = || self.chunk.locate(page.offset, damaged());
                let count = shape.extend(leaf, &page.bytes, position, rows).ok_or_else(fault)?;
                if count > 0 {
                    spans.push((Arc::clone(page), position.values.clone(), count));
                }
                if position.levels_left > 0 {
                    skip(leaf, &page.bytes, &mut position.values, count).ok_or_else(fault)?;
                    break;
                }
            }
            // Only a list can go on in the next page.
            if leaf.lists.is_empty() && shape.counts[0] == rows && !is_last {
                at.page = None;
                break;
            }
            if !self.turn_page(file, at)? {
                break;
            }
        }
        let is_whole = shape.counts[0] == rows && !(is_last && at.page.is_some());
        Ok(is_whole.then(|| Piece { shape, spans, dictionary: at.dictionary.clone() }))
    }

    fn turn_page(&self, file: &OpenFile, at: &mut Progress) -> Result<bool> {
        at.page = None;
        let index = self.next_page.load(Relaxed);
        let Some(place) = self.chunk.places.get(index) else {
            return at.damage.take().map_or(Ok(false), Err);
        };
        self.next_page.store(index + 1, Relaxed);
        let ahead = std::mem::replace(&mut *lock(&self.pages[index]), Ahead::Taken);
        if at.dictionary.is_none() && (index == 0 || place.header.has_indices()) {
            at.dictionary = self.chunk.read_dictionary(file)?;
        }
        let page = match ahead {
            Ahead::Read(page) => (*page)?,
            _ => self.chunk.read_page(file, place)?,
        };
        let dictionary = self.chunk.dictionary.filter(|_| index == 0);
        let stored =
            dictionary.iter().chain([place]).map(|read| u64::from(read.header.stored_size));
        file.context.advance(stored.sum());
        let start = page.start.clone();
        at.page = Some((Arc::new(page), start));
        Ok(true)
    }
}

fn skip(leaf: &Leaf, page: &[u8], values: &mut Cursor, count: usize) -> Option<()> {
    match (values, leaf.width) {
        (Cursor::Indices(runs), _) => runs.skip(page, count),
        (Cursor::Plain(rest), Some(width)) => take(rest, count.checked_mul(width)?).map(drop),
        (Cursor::Plain(rest), None) => plain_strings(page, rest, count, drop),
    }
}
