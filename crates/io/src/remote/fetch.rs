//! Fetching ranges that are known before they are read.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::file::keep;
use super::piece::Piece;
use super::{EDGE, MOST_REQUESTS, RemoteFile, window};
use crate::{Context, Input, InputSet, Result, Span};

/// Ranges are joined over gaps up to this size, and over any that add a sixteenth to the bytes.
const FREE_GAP: u64 = 1 << 10;
const MOST_JOBS_AHEAD: usize = 256;

type Wanted = Vec<(Arc<RemoteFile>, Range<u64>)>;

/// Ranges of remote files that are in memory or on their way.
///
/// While it lives, any read of those inputs within the ranges needs no further request. It holds
/// nothing for a local file.
#[derive(Clone, Default)]
#[must_use = "dropping it frees the bytes"]
pub struct Fetch {
    pieces: Vec<Arc<Piece>>,
    process: u32,
}

impl Fetch {
    /// Starts a fetch for each job. The ranges of all are joined, and come in the jobs' order.
    fn start_all(jobs: &[Wanted]) -> Vec<Self> {
        let mut files = HashMap::new();
        for (file, range) in jobs.iter().flatten() {
            files.entry(Arc::as_ptr(file)).or_insert((file, Vec::new())).1.push(range.clone());
        }
        let _planned: Vec<_> = (files.into_values())
            .flat_map(|(file, ranges)| joined(ranges).into_iter().map(|range| file.cover(range)))
            .collect();
        let start = |wanted: &Wanted| {
            let mut pieces: Vec<_> =
                wanted.iter().flat_map(|(file, range)| file.cover(range.clone())).collect();
            pieces.dedup_by(|a, b| Arc::ptr_eq(a, b));
            pieces.iter().for_each(Piece::request);
            Self { pieces, process: std::process::id() }
        };
        jobs.iter().map(start).collect()
    }

    /// Waits until all has come, so that no read has to. The context can cancel that.
    pub fn wait(&self, context: &Context) -> Result<()> {
        let is_inherited = self.process != std::process::id();
        let mut pieces = self.pieces.iter().filter(|_| !is_inherited);
        pieces.try_for_each(|piece| piece.wait(Some(context)).map(drop))
    }

    /// Leaves the bytes among the recent ones, for a sample or a footer that will be read again.
    pub fn keep(&self) {
        self.pieces.iter().for_each(keep);
    }
}

impl fmt::Debug for Fetch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.pieces.iter().map(|piece| &piece.range)).finish()
    }
}

fn joined(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    let (mut runs, mut spare) = (Vec::<Range<u64>>::new(), 0);
    for range in ranges {
        spare += (range.end - range.start) / 16;
        match runs.last_mut() {
            Some(run) if range.start.saturating_sub(run.end) <= spare.clamp(FREE_GAP, 1 << 20) => {
                spare = spare.saturating_sub(range.start.saturating_sub(run.end));
                run.end = run.end.max(range.end);
            }
            _ => runs.push(range),
        }
    }
    runs
}

/// Those of the ranges that are remote, cut to their files and to `most` bytes in all.
fn remote_part(ranges: impl IntoIterator<Item = (Input, Range<u64>)>, mut most: u64) -> Wanted {
    let cut = |(input, range): (Input, Range<u64>)| {
        let bytes = range.end.min(input.size()?).saturating_sub(range.start).min(most);
        let file = input.remote().filter(|_| bytes > 0)?;
        most -= bytes;
        Some((Arc::clone(file), range.start..range.start + bytes))
    };
    ranges.into_iter().filter_map(cut).collect()
}

/// Gives each job with a [`Fetch`] of the ranges that it will read, and fetches for later jobs meanwhile.
///
/// It is ahead by an eighth of the memory budget. Of a job that wants over half of the budget, the
/// rest is fetched as it is read. With local inputs it does not look ahead at all.
pub fn fetch_ahead<T, J, R>(
    jobs: J,
    mut ranges: R,
    context: &Context,
) -> impl Iterator<Item = (T, Fetch)> + use<T, J, R>
where
    J: IntoIterator<Item = T>,
    R: FnMut(&T) -> Vec<(Input, Range<u64>)>,
{
    let (window, most) = (2 * window(context), context.memory() / 2);
    let (mut jobs, mut ahead) = (jobs.into_iter().fuse(), VecDeque::new());
    let (mut bytes_ahead, mut is_remote) = (0, false);
    std::iter::from_fn(move || {
        // Jobs are taken many at a time, so that the ranges of small ones can be joined.
        if bytes_ahead <= window - window / 4 && ahead.len() <= MOST_JOBS_AHEAD / 2 {
            let (mut taken, mut wanted) = (Vec::new(), Vec::new());
            for job in jobs.by_ref() {
                let own = remote_part(ranges(&job), most);
                let bytes: u64 = own.iter().map(|(_, range)| range.end - range.start).sum();
                (bytes_ahead, is_remote) = (bytes_ahead + bytes, is_remote || bytes > 0);
                taken.push((job, bytes));
                wanted.push(own);
                let is_full = bytes_ahead >= window || ahead.len() + taken.len() >= MOST_JOBS_AHEAD;
                if is_full || !is_remote {
                    break;
                }
            }
            ahead.extend(taken.into_iter().zip(Fetch::start_all(&wanted)));
        }
        let ((job, bytes), fetch) = ahead.pop_front()?;
        bytes_ahead -= bytes;
        Some((job, fetch))
    })
}

impl Input {
    /// Starts to fetch ranges of a remote file, with neighbours joined, and returns at once.
    pub fn fetch(&self, ranges: impl IntoIterator<Item = Range<u64>>) -> Fetch {
        let wanted = remote_part(ranges.into_iter().map(|range| (self.clone(), range)), u64::MAX);
        Fetch::start_all(&[wanted]).pop().unwrap_or_default()
    }

    /// What a look at the end of a remote file fetches, as a job's ranges for [`fetch_ahead`].
    pub fn tail_ranges(&self) -> Vec<(Self, Range<u64>)> {
        Vec::from_iter(self.remote().map(|file| (self.clone(), file.tail())))
    }
}

impl InputSet {
    /// Keeps what is fetched for reads that take no context within this one's budget.
    #[doc(hidden)]
    pub fn follow_budget(&self, context: &Context) {
        self.iter().for_each(|input| input.set_memory(context.memory()));
    }

    /// Starts to fetch the ends of the first inputs, and returns at once.
    #[doc(hidden)]
    pub fn start_tails(&self, context: &Context) {
        let most = (window(context) / 4 / EDGE).min(MOST_REQUESTS as u64) as usize;
        for (input, tail) in self.iter().take(most).flat_map(Input::tail_ranges) {
            input.fetch([tail]).keep();
        }
    }

    /// The same spans of bytes. While one is read, the start of the next ones is fetched.
    pub fn spans_ahead(
        &self,
        spans: Vec<Span>,
        context: &Context,
    ) -> impl Iterator<Item = Span> + Send + use<> {
        let (inputs, lead) = (self.clone(), window(context) / 4);
        let start_of = move |span: &Span| {
            let (start, end) = (span.start.offset, span.end.unwrap_or(u64::MAX));
            let range = start..end.min(start.saturating_add(lead));
            Vec::from_iter(inputs.get(span.input).map(|input| (input.clone(), range)))
        };
        fetch_ahead(spans, start_of, context).scan(Fetch::default(), |current, (span, fetch)| {
            *current = fetch;
            Some(span)
        })
    }

    /// The inputs, for a look at the start of each. Those of the next ones are fetched meanwhile.
    pub fn heads_ahead<'a>(
        &'a self,
        context: &Context,
    ) -> impl Iterator<Item = &'a Input> + Send + use<'a> {
        self.edges_ahead(RemoteFile::head, context)
    }

    /// As [`heads_ahead`](Self::heads_ahead), for a look at the end of each.
    pub fn tails_ahead<'a>(
        &'a self,
        context: &Context,
    ) -> impl Iterator<Item = &'a Input> + Send + use<'a> {
        self.edges_ahead(RemoteFile::tail, context)
    }

    fn edges_ahead<'a>(
        &'a self,
        edge: fn(&RemoteFile) -> Range<u64>,
        context: &Context,
    ) -> impl Iterator<Item = &'a Input> + Send + use<'a> {
        self.follow_budget(context);
        let edge_of = move |input: &&Input| {
            Vec::from_iter(input.remote().map(|file| (Input::clone(input), edge(file))))
        };
        fetch_ahead(self.iter(), edge_of, context).map(|(input, fetch)| {
            fetch.keep();
            input
        })
    }
}
