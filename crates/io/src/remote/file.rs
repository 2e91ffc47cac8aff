//! The pieces of one file.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::{Range, RangeInclusive};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use feedline_core::lock;

use super::piece::{Origin, Piece};
use super::{EDGE, PIECE, PLANNED_PIECE};
use crate::ReadAt;
use crate::per_process::PerProcess;

/// A file up to this size is fetched whole by any read.
const SMALL_FILE: u64 = 256 << 10;
/// What a read in the middle of a file fetches at least.
const LEAST_PIECE: u64 = 16 << 10;
/// How much more a read fetches than the piece at whose end it starts.
const GROWTH: u64 = 32;
/// What each list of recent pieces holds: a 32nd of the budget, within these bounds.
const RECENT_BYTES: RangeInclusive<u64> = 1 << 20..=32 << 20;

/// Pieces that nobody planned to read, for a second look. The first list has the heads and
/// footers, which larger pieces must not push out.
static RECENT: PerProcess<Mutex<[Recent; 2]>> = PerProcess::new();

#[derive(Default)]
struct Recent {
    pieces: VecDeque<Arc<Piece>>,
    bytes: u64,
}

fn charge(piece: &Piece) -> u64 {
    piece.size().max(LEAST_PIECE)
}

fn recent_bytes(origin: &Origin) -> u64 {
    (origin.memory.load(Relaxed) / 32).clamp(*RECENT_BYTES.start(), *RECENT_BYTES.end())
}

pub(super) fn keep(piece: &Arc<Piece>) {
    let mut lists = lock(RECENT.get());
    let recent = &mut lists[usize::from(piece.size() > SMALL_FILE)];
    recent.pieces.push_back(Arc::clone(piece));
    recent.bytes += charge(piece);
    while recent.bytes > recent_bytes(&piece.origin)
        && recent.pieces.len() > 1
        && let Some(oldest) = recent.pieces.pop_front()
    {
        recent.bytes -= charge(&oldest);
    }
}

/// One version of a file in a remote store. As a [`ReadAt`] it guesses how much to fetch.
pub(crate) struct RemoteFile {
    origin: Arc<Origin>,
    pieces: PerProcess<Mutex<Pieces>>,
}

/// No two that are alive overlap.
#[derive(Default)]
struct Pieces {
    by_start: BTreeMap<u64, Weak<Piece>>,
    sweep_at: usize,
}

impl Pieces {
    fn holding(&self, offset: u64) -> Option<Arc<Piece>> {
        let (_, piece) = self.by_start.range(..=offset).next_back()?;
        piece.upgrade().filter(|piece| piece.range.contains(&offset))
    }

    /// The piece that holds the start of a range. A new one ends with the range, or at another.
    fn first_of(&mut self, mut range: Range<u64>, origin: &Arc<Origin>) -> Arc<Piece> {
        if let Some(piece) = self.holding(range.start) {
            return piece;
        }
        while let Some((&start, other)) = self.by_start.range(range.clone()).next() {
            if other.strong_count() > 0 {
                range.end = start;
            } else {
                self.by_start.remove(&start);
            }
        }
        if self.by_start.len() > self.sweep_at {
            self.by_start.retain(|_, piece| piece.strong_count() > 0);
            self.sweep_at = 2 * self.by_start.len();
        }
        let piece = Piece::new(origin, range);
        self.by_start.insert(piece.range.start, Arc::downgrade(&piece));
        piece
    }
}

impl RemoteFile {
    pub(crate) fn new(origin: Origin) -> Self {
        Self { origin: Arc::new(origin), pieces: PerProcess::new() }
    }

    /// The budget of the job that last opened it, if any has, for reads that come with no context.
    pub(super) fn memory(&self) -> u64 {
        self.origin.memory.load(Relaxed)
    }

    pub(crate) fn set_memory(&self, bytes: u64) {
        self.origin.memory.store(bytes, Relaxed);
    }

    /// What a look at the start fetches.
    pub(super) fn head(&self) -> Range<u64> {
        let size = self.origin.version.size();
        0..if size <= SMALL_FILE { size } else { EDGE }
    }

    /// What a look at the end fetches.
    pub(super) fn tail(&self) -> Range<u64> {
        let size = self.origin.version.size();
        size - self.head().end..size
    }

    /// The piece at the start of a range that is not empty. One that is new has an equal share of
    /// the range, of `most` bytes at most, and is not yet requested.
    pub(super) fn first_piece(&self, range: Range<u64>, most: u64) -> Arc<Piece> {
        let bytes = range.end - range.start;
        let end = range.start + bytes.div_ceil(bytes.div_ceil(most));
        lock(self.pieces.get()).first_of(range.start..end, &self.origin)
    }

    /// The pieces that hold a range, cut to the size.
    pub(super) fn cover(&self, range: Range<u64>) -> Vec<Arc<Piece>> {
        let end = range.end.min(self.origin.version.size());
        let at = |start: u64| (start < end).then(|| self.first_piece(start..end, PLANNED_PIECE));
        std::iter::successors(at(range.start), |piece| at(piece.range.end)).collect()
    }

    /// What to fetch for a read that no piece serves.
    fn guess(&self, offset: u64, count: u64) -> Range<u64> {
        let before = offset.checked_sub(1).and_then(|last| lock(self.pieces.get()).holding(last));
        let most = recent_bytes(&self.origin) / 2;
        let least = match before {
            None if offset >= self.tail().start => return self.tail(),
            Some(before) => (before.size() * GROWTH).clamp(LEAST_PIECE, PIECE),
            // Readers ask for a whole buffer even where they want only a header.
            None if offset < self.head().end => return self.head(),
            None => LEAST_PIECE,
        };
        offset..offset + count.max(least).min(most)
    }

    /// The piece that holds an offset within the file.
    pub(super) fn piece_at(&self, offset: u64, count: usize) -> Arc<Piece> {
        if let Some(piece) = lock(self.pieces.get()).holding(offset) {
            return piece;
        }
        let mut pieces = self.cover(self.guess(offset, count as u64));
        pieces.iter().for_each(keep);
        let wanted = pieces.remove(pieces.partition_point(|piece| piece.range.end <= offset));
        pieces.iter().for_each(Piece::request);
        wanted
    }
}

impl ReadAt for RemoteFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if buffer.is_empty() || offset >= self.origin.version.size() {
            return Ok(0);
        }
        self.piece_at(offset, buffer.len()).read(buffer, offset, None)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.origin.version.size())
    }
}

impl Drop for RemoteFile {
    fn drop(&mut self) {
        let pieces = lock(self.pieces.get());
        if pieces.by_start.values().all(|piece| piece.strong_count() == 0) {
            return;
        }
        let is_own = |piece: &Arc<Piece>| {
            let own = pieces.by_start.get(&piece.range.start);
            own.is_some_and(|own| own.as_ptr() == Arc::as_ptr(piece))
        };
        for recent in lock(RECENT.get()).iter_mut() {
            recent.pieces.retain(|piece| !is_own(piece));
            recent.bytes = recent.pieces.iter().map(|piece| charge(piece)).sum();
        }
    }
}
