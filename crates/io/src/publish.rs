//! Making finished files appear.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use feedline_core::lock;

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
    /// Changes the name under which the file will appear: in its folder, or in one within that,
    /// which is made if need be.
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
#[must_use = "nothing appears before `publish`"]
pub struct Publication {
    drafts: Vec<Draft>,
    stale: Vec<FindStale>,
    sync: bool,
}

type FindStale = Box<dyn FnOnce() -> Result<Vec<PathBuf>> + Send + Sync>;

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
        let path = path.into();
        self.remove_found(move || Ok(vec![path]));
    }

    /// As [`remove`](Self::remove), for files that are listed once no other run can add to them.
    #[doc(hidden)]
    pub fn remove_found(
        &mut self,
        find: impl FnOnce() -> Result<Vec<PathBuf>> + Send + Sync + 'static,
    ) {
        self.stale.push(Box::new(find));
    }

    pub(crate) fn append(&mut self, mut other: Self) {
        self.drafts.append(&mut other.drafts);
        self.stale.append(&mut other.stale);
    }

    /// Makes the files appear. If only the sync of their folder fails, they are all there.
    pub fn publish(mut self) -> Result<()> {
        let Some(first) = self.drafts.first().and_then(|draft| draft.path.as_ref()) else {
            return Ok(());
        };
        // Keeps two runs from interleaving their renames, where the file system has locks.
        let _turn = File::open(folder_of(first)).inspect(|folder| _ = folder.lock());
        let found = self.stale.drain(..).map(|find| find());
        let stale = found.collect::<Result<Vec<_>>>()?.concat();
        let mut unfinished = lock(&UNFINISHED);
        let targets = || self.drafts.iter().map(|draft| &draft.target);
        for path in stale.iter().chain(targets().skip(1)) {
            remove(path)?;
        }
        for path in stale.iter().chain(targets()) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            remove(&path.with_file_name(format!(".{name}.crc")))?;
        }
        let mut folders = BTreeSet::new();
        for Draft { path: draft, target, .. } in &mut self.drafts {
            let Some(path) = draft else { continue };
            let failed = |error| Error::from(error).in_file(target.display());
            folders.insert(folder_of(path).to_owned());
            if folders.insert(std::path::absolute(folder_of(target)).map_err(failed)?) {
                fs::create_dir_all(folder_of(target)).map_err(failed)?;
            }
            fs::rename(&path, &target).map_err(failed)?;
            unfinished.remove(path);
            *draft = None;
        }
        folders.iter().filter(|_| self.sync).try_for_each(|folder| sync_folder(folder))
    }
}

impl fmt::Debug for Publication {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Publication").field("drafts", &self.drafts).finish_non_exhaustive()
    }
}

fn sync_folder(path: &Path) -> Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};

    // Some systems cannot open a folder, and some cannot sync one.
    match File::open(path).and_then(|folder| folder.sync_all()) {
        Err(error) if !matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => {
            Err(Error::from(error)
                .in_file(path.display())
                .with_hint("the output is whole, but may not outlast a crash of the machine"))
        }
        _ => Ok(()),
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
