//! Reading from a store where each request is slow.
//!
//! A remote file is read in pieces, one request each. A piece stays in memory while anything holds
//! it: a reader that is ahead of itself, a [`Fetch`], or the list of recent pieces. Any read of the
//! file is served by a piece that is there or on its way, so nothing is fetched twice, and the
//! formats read remote files with the same code as local ones.

mod fetch;
mod file;
mod piece;
mod read_ahead;

pub use fetch::{Fetch, fetch_ahead};
pub(crate) use file::RemoteFile;
pub(crate) use piece::Origin;
pub(crate) use read_ahead::ReadAhead;

use crate::{Context, Pipeline, Result, interrupt};

/// The most bytes that are guessed at. They take about as long to come as a request to be answered.
const PIECE: u64 = 4 << 20;
/// The most bytes in one request, where all are known to be wanted.
const PLANNED_PIECE: u64 = 8 << 20;
/// What a look at the start or the end of a file fetches.
const EDGE: u64 = 64 << 10;
/// The requests that a process makes at once.
const MOST_REQUESTS: usize = 64;

/// How many bytes may be fetched before they are needed.
fn window(context: &Context) -> u64 {
    (context.memory() / 16).clamp(EDGE, PIECE * MOST_REQUESTS as u64)
}

/// Makes a request for each item, many at once if they are remote, and stops at the first error.
pub(crate) fn request_each<T: Send, U: Send>(
    is_remote: bool,
    items: impl IntoIterator<Item = T, IntoIter: Send>,
    request: impl Fn(T) -> Result<U> + Send + Sync,
) -> Result<Vec<U>> {
    let items = items.into_iter();
    if !is_remote || items.size_hint().1.is_some_and(|count| count < 2) {
        return items.map(request).collect();
    }
    let (waiters, mut answers) = (Context::new().with_threads(MOST_REQUESTS / 2), Vec::new());
    let job = interrupt::current();
    let request = |item| interrupt::on_behalf_of(job.as_ref(), || request(item));
    let outcome = Pipeline::new(items.map(Ok), &waiters).run(request, |answer| {
        answers.push(answer);
        Ok(())
    });
    #[cfg(feature = "rayon")]
    waiters.release_threads();
    outcome.map(|()| answers)
}

/// Does `work`, and meanwhile asks about a few items whose answers can be done without.
pub(crate) fn alongside<T, I: Send, U: Send>(
    work: impl FnOnce() -> T,
    items: Vec<I>,
    ask: impl Fn(I) -> U + Sync,
) -> (T, Vec<U>) {
    let (job, ask) = (&interrupt::current(), &ask);
    std::thread::scope(|scope| {
        let start = |item| {
            let asking = move || interrupt::on_behalf_of(job.as_ref(), || ask(item));
            std::thread::Builder::new().spawn_scoped(scope, asking).ok()
        };
        let asking = Vec::from_iter(items.into_iter().filter_map(start));
        (work(), asking.into_iter().filter_map(|thread| thread.join().ok()).collect())
    })
}
