//! Temporary copies of files whose server gives no ranges, no size or no version.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::hash::Hasher;
use std::io::Write;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use feedline_core::lock;
use reqwest::Response;

use super::fault::Fault;
use super::retry::Attempts;
use super::runtime::wait_unless_cancelled;
use crate::Version;
use crate::per_process::PerProcess;

/// For a file of any size in one request.
pub(super) const WHOLE_DEADLINE: Duration = Duration::from_secs(24 * 3600);
const SILENCE: Duration = Duration::from_secs(60);
/// The copies that a process keeps. An older one is made again if it is needed.
const MOST_COPIES: usize = 64;
const OWN_TAG: &str = "content ";

type Copy = (Version, Arc<File>);
type Slot = Mutex<Option<Copy>>;

#[derive(Default)]
pub(super) struct Copies(Mutex<HashMap<String, Arc<Slot>>>);

impl Copies {
    /// Whether a version was named by the bytes of a copy, and not by the server.
    pub(super) fn has_named(version: &Version) -> bool {
        version.tag().starts_with(OWN_TAG)
    }

    /// A copy of the version that was `listed`, or else a new one. `open` asks for the whole file,
    /// and gives its version if the server's word is to be taken.
    pub(super) fn get<F>(
        &self,
        key: &str,
        listed: Option<&Version>,
        open: impl Fn() -> F,
    ) -> Result<Copy, Fault>
    where
        F: Future<Output = Result<(Response, Option<Version>), Fault>>,
    {
        let slot = Arc::clone(lock(&self.0).entry(key.into()).or_default());
        let mut held = lock(&slot);
        if let Some(copy) = held.as_ref().filter(|(version, _)| Some(version) == listed) {
            return Ok(copy.clone());
        }
        let attempt = || async {
            let (response, version) = unless_silent(open()).await?;
            save(response, version).await
        };
        let copy = wait_unless_cancelled(Attempts::within(WHOLE_DEADLINE).run(attempt))?;
        if listed.is_some_and(|listed| *listed != copy.0) {
            return Err(Fault::Changed);
        }
        *held = Some(copy.clone());
        drop(held);
        free_the_oldest_but(&slot);
        Ok(copy)
    }
}

fn free_the_oldest_but(newest: &Arc<Slot>) {
    static MADE: PerProcess<Mutex<VecDeque<Weak<Slot>>>> = PerProcess::new();
    let mut made = lock(MADE.get());
    made.push_back(Arc::downgrade(newest));
    if made.len() > MOST_COPIES
        && let Some(oldest) = made.pop_front().and_then(|slot| slot.upgrade())
        && let Ok(mut copy) = oldest.try_lock()
    {
        *copy = None;
    }
}

async fn unless_silent<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let silent =
        |_| Fault::Broken(format!("the server has sent nothing for {} s", SILENCE.as_secs()));
    tokio::time::timeout(SILENCE, work).await.map_err(silent)?
}

async fn save(mut response: Response, version: Option<Version>) -> Result<Copy, Fault> {
    if !["content-length", "transfer-encoding"]
        .iter()
        .any(|it| response.headers().contains_key(*it))
    {
        let message = "the server does not tell the file's size, so a cut would go unseen; \
            download the file first";
        return Err(Fault::Final(message.into()));
    }
    let (mut file, mut size, mut digest) = (tempfile::tempfile()?, 0, fnv::FnvHasher::default());
    while let Some(bytes) = unless_silent(async { Ok(response.chunk().await?) }).await? {
        file.write_all(&bytes)?;
        size += bytes.len() as u64;
        digest.write(if version.is_none() { &bytes } else { &[] });
    }
    let own = || Version::new(size, &format!("{OWN_TAG}{:016x}", digest.finish()));
    Ok((version.unwrap_or_else(own), Arc::new(file)))
}
