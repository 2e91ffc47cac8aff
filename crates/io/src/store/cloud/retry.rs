//! Trying again after throttling, a broken connection or a stall.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};

use super::fault::Fault;

const MOST_FAILURES: u32 = 10;
/// A server that has never answered is more likely misnamed than busy.
const MOST_FAILURES_TO_CONNECT: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A request that takes so many times as long as the usual one is a straggler.
const STRAGGLER: u32 = 4;
const LEAST_DEADLINE: Duration = Duration::from_secs(2);

/// How long requests have lately taken: microseconds for an answer, and as much for each MiB.
#[derive(Default)]
pub(super) struct Pace(AtomicU64);

impl Pace {
    fn usual(&self, bytes: usize) -> Option<Duration> {
        let each = self.0.load(Relaxed);
        (each > 0).then(|| Duration::from_micros(each * units(bytes)))
    }

    fn record(&self, bytes: usize, time: Duration) {
        let (old, new) = (self.0.load(Relaxed), time.as_micros() as u64 / units(bytes) + 1);
        self.0.store(if old == 0 { new } else { (7 * old + new) / 8 + 1 }, Relaxed);
    }
}

fn units(bytes: usize) -> u64 {
    1 + (bytes as u64 >> 20)
}

/// The attempts at one request. Each has a deadline, which doubles whenever it is missed.
pub(super) struct Attempts<'a> {
    pace: Option<(&'a Pace, usize)>,
    deadline: Duration,
    most_stalls: u32,
    stalls: u32,
    failures: u32,
}

impl<'a> Attempts<'a> {
    /// For a request of so many bytes that does no harm if it is repeated as soon as it lags.
    pub(super) fn paced(pace: &'a Pace, bytes: usize) -> Self {
        let usual = pace.usual(bytes).unwrap_or_default();
        let deadline = LEAST_DEADLINE.max(usual * STRAGGLER);
        Self { pace: Some((pace, bytes)), most_stalls: 5, ..Self::within(deadline) }
    }

    /// As [`paced`](Self::paced), for bytes that are sent anew by each attempt, perhaps on a slow line.
    pub(super) fn paced_upload(pace: &'a Pace, bytes: usize) -> Self {
        let paced = Self { most_stalls: 7, ..Self::paced(pace, bytes) };
        Self { deadline: paced.deadline * if pace.usual(bytes).is_some() { 2 } else { 8 }, ..paced }
    }

    pub(super) fn within(deadline: Duration) -> Self {
        Self { pace: None, deadline, most_stalls: 2, stalls: 0, failures: 0 }
    }

    pub(super) async fn run<T, F>(mut self, attempt: impl Fn() -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        loop {
            if let Some(done) = self.make(attempt()).await? {
                return Ok(done);
            }
        }
    }

    /// Makes one attempt, and gives nothing if there is to be another.
    async fn make<T>(
        &mut self,
        attempt: impl Future<Output = Result<T, Fault>>,
    ) -> Result<Option<T>, Fault> {
        let start = Instant::now();
        let Ok(outcome) = tokio::time::timeout(self.deadline, attempt).await else {
            self.stalls += 1;
            if self.stalls >= self.most_stalls {
                let seconds = self.deadline.as_secs();
                return Err(Fault::Final(format!("the server has not answered in {seconds} s")));
            }
            self.deadline = self.deadline.saturating_mul(2);
            return Ok(None);
        };
        let fault = match outcome {
            Ok(done) => {
                self.pace.inspect(|(pace, bytes)| pace.record(*bytes, start.elapsed()));
                return Ok(Some(done));
            }
            Err(fault) => fault,
        };
        let is_known = self.pace.is_some_and(|(pace, _)| pace.usual(0).is_some());
        let is_stranger = matches!(fault, Fault::Unreachable(_)) && !is_known;
        self.failures += 1;
        let most = if is_stranger { MOST_FAILURES_TO_CONNECT } else { MOST_FAILURES };
        if !fault.may_pass() || self.failures >= most {
            return Err(fault);
        }
        // Requests that were throttled together must not come back together.
        let share = 0.5 + (RandomState::new().hash_one(start) % 512) as f64 / 1024.0;
        let pause = LONGEST_PAUSE.min(FIRST_PAUSE * (1 << self.failures));
        tokio::time::sleep(pause.mul_f64(share)).await;
        Ok(None)
    }
}

/// Fills `buffer` from `offset`. After a cut or a stall it goes on from the byte that was reached.
pub(super) async fn download<F, S>(
    pace: &Pace,
    buffer: &mut [u8],
    offset: u64,
    open: impl Fn(Range<u64>) -> F,
) -> Result<(), Fault>
where
    F: Future<Output = Result<S, Fault>>,
    S: Stream<Item = Result<Bytes, Fault>>,
{
    let (mut attempts, mut filled) = (Attempts::paced(pace, buffer.len()), 0);
    while filled < buffer.len() {
        let before = filled;
        let attempt = async {
            let mut body = pin!(open(offset + filled as u64..offset + buffer.len() as u64).await?);
            while let Some(bytes) = body.try_next().await? {
                let room = buffer.get_mut(filled..filled + bytes.len());
                let too_many = || Fault::Final("the server sends more than was asked for".into());
                room.ok_or_else(too_many)?.copy_from_slice(&bytes);
                filled += bytes.len();
            }
            let cut = || Fault::Broken("the server's answer was cut short".into());
            (filled == buffer.len()).then_some(()).ok_or_else(cut)
        };
        attempts.make(attempt).await?;
        if filled > before {
            (attempts.stalls, attempts.failures) = (0, 0);
        }
    }
    Ok(())
}
