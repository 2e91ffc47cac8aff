//! Making finished files appear.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::context::lock;
use crate::{Context, Error, Result};

/// The temporary files of this process. The lock is held while a set is published.
static UNFINISHED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Deletes the temporary file of every unfinished output, and blocks all further output.
///
/// For a process that is about to exit on a signal. It first waits for a set being published.
pub fn discard_unfinished_outputs() {
    let unfinished = lock(&UNFINISHED);
    for path in unfinished.iter() {
        let _ = fs::remove_file(path);
    }
    std::mem::forget(unfinished);
}

/// A hidden file beside its target, deleted when dropped. No input set takes it for data.
#[derive(Debug)]
pub(crate) struct Draft {
    path: Option<PathBuf>,
    target: PathBuf,
    process: u32,
}

impl Draft {
    pub(crate) fn create(target: PathBuf) -> io::Result<(File, Self)> {
        let mut unfinished = lock(&UNFINISHED);
        // Opened here, and not by `tempfile`, so that the mode follows the umask.
        let (file, path) = tempfile::Builder::new()
            .prefix(".feedline-")
            .suffix(".tmp")
            .make_in(folder_of(&target), |path| File::create_new(path))?
            .keep()?;
        unfinished.insert(path.clone());
        Ok((file, Self { path: Some(path), target, process: std::process::id() }))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // After a fork the file is still the parent's.
        if let Some(path) = self.path.take().filter(|_| self.process == std::process::id()) {
            let _ = fs::remove_file(&path);
            lock(&UNFINISHED).remove(&path);
        }
    }
}

/// An [`Output`](crate::Output) that is complete and closed, but not yet visible. Dropping it
/// discards it.
#[derive(Debug)]
#[must_use = "add it to a `Publication`, or it is discarded"]
pub struct Staged(pub(crate) Option<Draft>);

impl Staged {
    /// Changes the name under which the file will appear, within its folder.
    pub fn rename(mut self, target: impl Into<PathBuf>) -> Self {
        if let Some(draft) = &mut self.0 {
            draft.target = target.into();
        }
        self
    }
}

/// Files that appear together, such as shards, or data with its index.
///
/// Stale files, and the old versions of all files but the first, are removed before any new one
/// appears. So a kill can leave the set incomplete, but never a mixture of old and new, and the
/// first file is always the old one or the new one. Hadoop's `.NAME.crc` of each file is removed.
#[derive(Debug)]
#[must_use = "nothing appears before `publish`"]
pub struct Publication {
    drafts: Vec<Draft>,
    stale: Vec<PathBuf>,
    sync: bool,
}

impl Publication {
    /// An empty set.
    pub fn new(context: &Context) -> Self {
        Self { drafts: Vec::new(), stale: Vec::new(), sync: context.syncs() }
    }

    /// Adds a file. Files appear in the order in which they were added.
    pub fn add(&mut self, file: Staged) {
        self.drafts.extend(file.0);
    }

    /// Adds a file that the new set makes stale, or a folder that will be empty by its turn. It
    /// need not exist.
    pub fn remove(&mut self, path: impl Into<PathBuf>) {
        self.stale.push(path.into());
    }

    pub(crate) fn append(&mut self, mut other: Self) {
        self.drafts.append(&mut other.drafts);
        self.stale.append(&mut other.stale);
    }

    /// Makes the files appear.
    pub fn publish(mut self) -> Result<()> {
        let Some(first) = self.drafts.first() else { return Ok(()) };
        let folder = File::open(folder_of(&first.target)).ok();
        if let Some(folder) = &folder {
            // Keeps two runs from interleaving their renames, where the file system has locks.
            let _ = folder.lock();
        }
        let mut unfinished = lock(&UNFINISHED);
        let targets = || self.drafts.iter().map(|draft| &draft.target);
        for path in self.stale.iter().chain(targets().skip(1)) {
            remove(path)?;
        }
        for path in self.stale.iter().chain(targets()) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            remove(&path.with_file_name(format!(".{name}.crc")))?;
        }
        for draft in &mut self.drafts {
            let Some(path) = &draft.path else { continue };
            fs::rename(path, &draft.target)
                .map_err(|error| Error::from(error).in_file(draft.target.display()))?;
            unfinished.remove(path);
            draft.path = None;
        }
        if let Some(folder) = folder.filter(|_| self.sync) {
            // The data is on disk already, and some file systems cannot sync a folder.
            let _ = folder.sync_all();
        }
        Ok(())
    }
}

fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
    .map_err(|error| Error::from(error).in_file(path.display()))
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
