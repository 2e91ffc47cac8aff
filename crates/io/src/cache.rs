//! A local folder that keeps fetched bytes.
//!
//! Each entry is a file: its key, its bytes, and a checksum of both. Readers take no lock. A writer
//! holds the lock of the ledger, which counts the folder's bytes before they are written. So a kill
//! leaves a count that is too high, which the next eviction corrects, and one draft at most, which
//! the next writer replaces.

use std::fs::{self, File};
use std::hash::Hasher;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use crate::{Error, ReadAt, Result};

/// Only what lies in this folder is ever deleted, whatever else the user keeps beside it.
const OWN_FOLDER: &str = "feedline-cache-1";
/// The ranges that start in one such stretch of a file share a folder, which a read lists.
const SEGMENT: u64 = 64 << 20;
/// What a file takes on disk at least.
const BLOCK: u64 = 4 << 10;

/// A folder that keeps what was fetched from remote stores, by each file's version.
///
/// Any number of processes may share it, and be killed at any time. When it is full, what was used
/// longest ago goes first. An entry that is damaged, or cannot be written, is only fetched again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache {
    folder: Arc<Path>,
    most_bytes: u64,
}

impl Cache {
    /// The size of a cache, unless one is asked for.
    pub const USUAL_BYTES: u64 = 10 << 30;

    /// Opens or makes a cache in `folder`, for its owner alone, that stays within `most_bytes`.
    pub fn open(folder: impl AsRef<Path>, most_bytes: u64) -> Result<Self> {
        let open = || -> io::Result<Self> {
            fs::create_dir_all(&folder)?;
            let own = folder.as_ref().canonicalize()?.join(OWN_FOLDER);
            let mut builder = fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            builder.recursive(true).create(&own)?;
            let cache = Self { folder: own.into(), most_bytes };
            cache.with_room(0, || Ok(())).map(|()| cache.clone())
        };
        open().map_err(|error| Error::from(error).in_file(folder.as_ref().display()))
    }

    /// What was [put](Self::put) under a key, if it is still there.
    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        read_entry(&self.folder_of(key).join("value"), key)
    }

    /// Keeps some bytes, if it can. The key must name the version of all that they follow from.
    pub fn put(&self, key: &str, bytes: &[u8]) {
        let _ = self.write_entry(&self.folder_of(key).join("value"), key, bytes);
    }

    /// Fills `buffer` from `offset` of the `file` with this key, calling `fetch` once at most for
    /// what is not here. Gives the number of bytes that were.
    pub(crate) fn read_through(
        &self,
        file: &str,
        buffer: &mut [u8],
        offset: u64,
        fetch: impl FnOnce(&mut [u8], u64) -> io::Result<()>,
    ) -> io::Result<usize> {
        let (mut missing, wanted) = (offset..offset + buffer.len() as u64, buffer.len());
        let mut held = self.ranges_near(file, &missing);
        let has_an_end = |held: &Range<u64>, missing: &Range<u64>| {
            !missing.is_empty()
                && (held.contains(&missing.start) || held.contains(&(missing.end - 1)))
        };
        let place =
            |range: &Range<u64>, base| (range.start - base) as usize..(range.end - base) as usize;
        while let Some(index) = held.iter().position(|range| has_an_end(range, &missing)) {
            let range = held.swap_remove(index);
            let (path, key) = self.entry_of(file, &range);
            let Some(bytes) = read_entry(&path, &key) else { continue };
            let shared = range.start.max(missing.start)..range.end.min(missing.end);
            buffer[place(&shared, offset)].copy_from_slice(&bytes[place(&shared, range.start)]);
            if shared.start == missing.start {
                missing.start = shared.end;
            } else {
                missing.end = shared.start;
            }
        }
        let rest = &mut buffer[place(&missing, offset)];
        if !rest.is_empty() {
            fetch(rest, missing.start)?;
            let (path, key) = self.entry_of(file, &missing);
            let _ = self.write_entry(&path, &key, rest);
        }
        Ok(wanted - rest.len())
    }

    /// The ranges of a file that may overlap this one. None is as long as a segment.
    fn ranges_near(&self, file: &str, range: &Range<u64>) -> Vec<Range<u64>> {
        let segments = (range.start / SEGMENT).saturating_sub(1)..=range.end / SEGMENT;
        let folders = segments.map(|segment| self.folder_of(&format!("{file} {segment}")));
        let parse = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let (start, end) = name.to_str()?.split_once('-')?;
            Some(start.parse().ok()?..end.parse().ok()?)
        };
        folders.flat_map(|folder| entries(&folder)).filter_map(parse).collect()
    }

    fn entry_of(&self, file: &str, range: &Range<u64>) -> (PathBuf, String) {
        let name = format!("{}-{}", range.start, range.end);
        let folder = self.folder_of(&format!("{file} {}", range.start / SEGMENT));
        (folder.join(&name), format!("{file} {name}"))
    }

    fn folder_of(&self, key: &str) -> PathBuf {
        let mut digest = fnv::FnvHasher::default();
        digest.write(key.as_bytes());
        self.folder.join(format!("{:016x}", digest.finish()))
    }

    fn write_entry(&self, path: &Path, key: &str, bytes: &[u8]) -> io::Result<()> {
        let sum = checksum(key, bytes);
        self.with_room(charge((bytes.len() + key.len() + sum.len()) as u64), || {
            let draft = self.folder.join("draft");
            let mut file = File::create(&draft)?;
            [bytes, key.as_bytes(), &sum].iter().try_for_each(|part| file.write_all(part))?;
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::rename(draft, path)
        })
    }

    /// Makes room for so many bytes, and calls `write` while no other process can.
    fn with_room(&self, bytes: u64, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        if bytes > self.most_bytes {
            return Ok(());
        }
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(false);
        let mut ledger = &options.open(self.folder.join("ledger"))?;
        ledger.lock()?;
        let mut count = [0; 8];
        let counted = ledger.read_exact_at(&mut count, 0).map(|()| u64::from_le_bytes(count));
        let used = match counted {
            Ok(used) if used <= self.most_bytes - bytes => used,
            // Evicting a tenth more keeps the scans rare.
            _ => self.evict_down_to((self.most_bytes - self.most_bytes / 10).saturating_sub(bytes)),
        };
        let written = (ledger.rewind())
            .and_then(|()| ledger.write_all(&(used + bytes).to_le_bytes()))
            .and_then(|()| write());
        // Closing would leave the lock to a child that was forked meanwhile.
        ledger.unlock().and(written)
    }

    /// Gives the bytes that are left.
    fn evict_down_to(&self, most: u64) -> u64 {
        let describe = |entry: fs::DirEntry| {
            let found = entry.metadata().ok()?;
            Some((found.modified().ok()?, charge(found.len()), entry.path()))
        };
        let folders = entries(&self.folder).filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
        let mut files: Vec<_> =
            folders.flat_map(|folder| entries(&folder.path())).filter_map(describe).collect();
        files.sort_unstable();
        let mut used: u64 = files.iter().map(|(_, bytes, _)| bytes).sum();
        for (_, bytes, path) in files {
            if used > most && fs::remove_file(&path).is_ok() {
                used -= bytes;
                let _ = path.parent().map(fs::remove_dir);
            }
        }
        used
    }
}

/// What an entry takes on disk, with its share of a folder.
fn charge(bytes: u64) -> u64 {
    bytes.next_multiple_of(BLOCK) + BLOCK
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

fn checksum(key: &str, bytes: &[u8]) -> [u8; 4] {
    let mut sum = flate2::Crc::new();
    sum.update(bytes);
    sum.update(key.as_bytes());
    sum.sum().to_le_bytes()
}

fn read_entry(path: &Path, key: &str) -> Option<Vec<u8>> {
    let (mut file, mut stored) = (File::open(path).ok()?, Vec::new());
    file.read_to_end(&mut stored).ok()?;
    let (rest, sum) = stored.split_last_chunk::<4>()?;
    let bytes = rest.strip_suffix(key.as_bytes()).filter(|bytes| checksum(key, bytes) == *sum)?;
    stored.truncate(bytes.len());
    let _ = file.set_modified(SystemTime::now());
    Some(stored)
}
