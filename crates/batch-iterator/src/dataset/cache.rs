//! A named file of rows, which later runs and other ranks share.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use feedline_io::{Context, Error, ErrorKind, Output, Result};

use super::file::{MAGIC, RowFile, RowFileWriter, Summary};
use super::store::RowStore;

const LOCK_POLL: Duration = Duration::from_millis(20);

pub(super) struct Cache<'a> {
    pub(super) path: &'a Path,
    /// What the file must have been made from, if the source can say what it holds.
    pub(super) key: Option<u64>,
    pub(super) record_size: Option<usize>,
    pub(super) budget: u64,
    pub(super) context: &'a Context,
}

impl Cache<'_> {
    /// Opens the file if it is current, and otherwise has `fill` write it.
    ///
    /// The file appears by a rename, so it is never seen half-written. The lock only saves ranks
    /// from all doing the same work.
    pub(super) fn open_or_build(
        &self,
        fill: impl FnOnce(&mut RowFileWriter) -> Result<Summary>,
    ) -> Result<(RowStore, Summary)> {
        self.refuse_other_files().map_err(|error| error.in_file(self.path.display()))?;
        if let Some(Ok(found)) = self.key.map(|key| self.open(key)) {
            return Ok(found);
        }
        let _lock = Lock::acquire(self.path, self.context)?;
        let reason = match self.key.map(|key| self.open(key)) {
            Some(Ok(found)) => return Ok(found),
            Some(Err(error)) => error.message().to_owned(),
            None => "the source has no version, so it may have changed".into(),
        };
        self.context.check_cancelled()?;
        if self.path.exists() {
            self.context
                .note(format!("{}: building the cache again: {reason}", self.path.display()));
        }
        let output = Output::create_private(self.path, self.context)?;
        let mut writer = RowFileWriter::new(output, self.record_size, self.context)?;
        let summary = fill(&mut writer)?;
        let key = self.key.unwrap_or(summary.digest);
        writer.finish(&Summary { key, ..summary })?;
        self.open(key)
    }

    fn open(&self, key: u64) -> Result<(RowStore, Summary)> {
        let name = self.path.display().to_string();
        let file = File::open(self.path).map_err(|error| Error::from(error).in_file(&name))?;
        let file = RowFile::open(&name, file)?;
        let summary = *file.summary();
        if (summary.key, file.record_size()) != (key, self.record_size) {
            let error = Error::new(ErrorKind::Usage, "it was made from other data or options");
            return Err(error.in_file(name).with_hint("give each dataset a cache of its own"));
        }
        Ok((RowStore::load(file, self.budget, self.context)?, summary))
    }

    /// A mistyped path must not cost the user a file.
    fn refuse_other_files(&self) -> Result<()> {
        let mut head = Vec::new();
        if !Output::is_direct(self.path) && !self.path.is_dir() {
            match File::open(self.path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
                file => file?.take(MAGIC.len() as u64).read_to_end(&mut head)?,
            };
            if MAGIC.starts_with(&head) {
                return Ok(());
            }
        }
        Err(Error::new(ErrorKind::Usage, "this is not a cache file, so it is not replaced")
            .at_offset(0)
            .with_hint("delete it, or name another file"))
    }
}

/// A hidden file beside the cache, locked by whoever builds that. A killed holder lets go.
struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    fn acquire(cache: &Path, context: &Context) -> Result<Self> {
        let name = cache.file_name().unwrap_or_default().to_string_lossy();
        let path = cache.with_file_name(format!(".{name}.lock"));
        let file = File::options().append(true).create(true).open(&path);
        let file = file.map_err(|error| Error::from(error).in_file(cache.display()))?;
        // On a file system without locks, each rank builds the file and the last one's stays.
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            context.check_cancelled()?;
            std::thread::sleep(LOCK_POLL);
        }
        Ok(Self { path, _file: file })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
