//! The local file system as a store.

use std::any::Any;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind as Kind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::local_draft::LocalDraft;
use super::unfinished::Publishing;
use super::{Draft, Entry, Store, Version};
use crate::{Error, ReadAt};

/// Keys are paths.
#[derive(Debug)]
pub(crate) struct LocalStore {
    /// Relative keys start here, wherever the process goes later.
    working_folder: Option<PathBuf>,
}

impl LocalStore {
    pub(crate) fn new() -> Self {
        Self { working_folder: std::env::current_dir().ok() }
    }

    /// A path stays relative if it can, since the folders above may be closed to this user.
    pub(super) fn path(&self, key: &OsStr) -> PathBuf {
        let path = Path::new(if key.is_empty() { OsStr::new(".") } else { key });
        match &self.working_folder {
            Some(start)
                if path.is_relative() && Self::new().working_folder != self.working_folder =>
            {
                start.join(path)
            }
            _ => path.into(),
        }
    }
}

impl Store for LocalStore {
    fn name(&self, key: &OsStr) -> String {
        if key.is_empty() { ".".into() } else { key.display().to_string() }
    }

    fn find(&self, key: &OsStr) -> io::Result<Option<Entry>> {
        Ok(unless_absent(self.path(key).metadata())?.map(|found| match found.file_type() {
            kind if kind.is_file() => Entry::File(version_of(&found)),
            kind if kind.is_dir() => Entry::Folder,
            _ => Entry::Pipe,
        }))
    }

    fn list(&self, folder: &OsStr) -> io::Result<Vec<(OsString, Option<Entry>)>> {
        self.path(folder).read_dir()?.map(|entry| Ok((entry?.file_name(), None))).collect()
    }

    fn open(&self, key: &OsStr, version: &Version) -> io::Result<Arc<dyn ReadAt>> {
        let file = File::open(self.path(key))?;
        let opened = file.metadata()?;
        let found = version_of(&opened);
        if found != *version && self.portable(&found) != *version {
            return Err(Version::changed());
        }
        Ok(Arc::new(OpenFile { file, opened }))
    }

    fn create(&self, key: &OsStr, is_private: bool) -> io::Result<Box<dyn Draft>> {
        let store = Self { working_folder: self.working_folder.clone() };
        Ok(Box::new(LocalDraft::create(store, key, is_private)?))
    }

    fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        let to = self.path(to);
        to.parent().filter(|folder| !folder.is_dir()).map(fs::create_dir_all).transpose()?;
        fs::rename(self.path(from), to)
    }

    fn remove(&self, key: &OsStr) -> io::Result<()> {
        let path = self.path(key);
        match unless_absent(path.symlink_metadata())? {
            Some(found) if found.is_dir() => fs::remove_dir(path),
            Some(_) => fs::remove_file(path),
            None => Ok(()),
        }
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn check_writable(&self, key: &OsStr) -> io::Result<()> {
        let path = self.path(key);
        let Some(found) = unless_absent(path.symlink_metadata())?.filter(Metadata::is_file) else {
            return Ok(());
        };
        if found.permissions().readonly() || is_denied(&path) {
            let error =
                io::Error::new(Kind::PermissionDenied, "Permission denied: it is read-only");
            return Err(Error::from(error).with_hint("remove it, or make it writable").into());
        }
        Ok(())
    }

    fn lock(&self, folder: &OsStr) -> Box<dyn Any> {
        // Not every file system has locks.
        let locked = File::open(self.path(folder)).ok().filter(|folder| folder.lock().is_ok());
        Box::new((locked.map(FolderLock), Publishing::start()))
    }

    fn sync(&self, folder: &OsStr) -> io::Result<()> {
        // Some systems cannot open a folder, and some cannot sync one.
        File::open(self.path(folder)).and_then(|folder| folder.sync_all()).or_else(|error| {
            match error.kind() {
                Kind::InvalidInput | Kind::PermissionDenied | Kind::Unsupported => Ok(()),
                _ => Err(error),
            }
        })
    }

    fn portable(&self, version: &Version) -> Version {
        // A tag starts with the time of the last write.
        Version::new(version.size(), version.tag().split(':').next().unwrap_or_default())
    }

    fn is_local(&self) -> bool {
        true
    }

    fn local_path(&self, key: &OsStr) -> Option<PathBuf> {
        Some(self.path(key))
    }
}

struct FolderLock(File);

impl Drop for FolderLock {
    fn drop(&mut self) {
        // Closing would leave the lock to a child that was forked meanwhile.
        let _ = self.0.unlock();
    }
}

struct OpenFile {
    file: File,
    opened: Metadata,
}

impl ReadAt for OpenFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.file.read_at(buffer, offset)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.opened.len())
    }

    fn check_unchanged(&self) -> io::Result<()> {
        let (then, now) = (&self.opened, self.file.metadata()?);
        let is_same = (then.len(), then.modified().ok()) == (now.len(), now.modified().ok());
        if is_same && !is_touched(then, &now) { Ok(()) } else { Err(Version::changed()) }
    }
}

/// Whether a file may have been written and its time set back. One that only lost its name is whole.
#[cfg(unix)]
fn is_touched(then: &Metadata, now: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;

    (then.ctime(), then.ctime_nsec()) != (now.ctime(), now.ctime_nsec())
        && then.nlink() == now.nlink()
}

#[cfg(not(unix))]
fn is_touched(_: &Metadata, _: &Metadata) -> bool {
    false
}

/// It leaves out the device, whose number differs between machines that share the file.
#[cfg(unix)]
fn version_of(file: &Metadata) -> Version {
    use std::os::unix::fs::MetadataExt;

    let (written, touched) = (file.mtime_nsec(), file.ctime_nsec());
    let tag = format!("{}.{written:09}:{}.{touched:09}:{}", file.mtime(), file.ctime(), file.ino());
    Version::new(file.len(), &tag)
}

#[cfg(not(unix))]
fn version_of(file: &Metadata) -> Version {
    let since_epoch = |time: io::Result<std::time::SystemTime>| {
        time.ok()?.duration_since(std::time::UNIX_EPOCH).ok()
    };
    Version::new(
        file.len(),
        &format!("{:?}:{:?}", since_epoch(file.modified()), since_epoch(file.created())),
    )
}

#[cfg(unix)]
fn is_denied(path: &Path) -> bool {
    use rustix::fs::{Access, AtFlags, CWD, accessat};

    accessat(CWD, path, Access::WRITE_OK, AtFlags::EACCESS) == Err(rustix::io::Errno::ACCESS)
}

#[cfg(not(unix))]
fn is_denied(_: &Path) -> bool {
    false
}

pub(super) fn unless_absent(found: io::Result<Metadata>) -> io::Result<Option<Metadata>> {
    found.map(Some).or_else(|error| match error.kind() {
        Kind::NotFound | Kind::NotADirectory | Kind::InvalidFilename => Ok(None),
        _ => Err(error),
    })
}
