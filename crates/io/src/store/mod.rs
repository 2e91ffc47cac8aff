//! Where files are kept.

#[cfg(feature = "object-stores")]
pub(crate) mod cloud;
mod local;
mod local_draft;
mod memory;
mod unfinished;

use std::any::Any;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

pub(crate) use local::LocalStore;
pub use memory::MemoryStore;
pub use unfinished::discard_unfinished_outputs;

use crate::{Cache, Error, ErrorKind, ReadAt, Result};

type Names = Vec<(OsString, Option<Entry>)>;

/// A place that keeps files under keys: the local file system, [a bucket](crate::Location::from_url),
/// [memory](MemoryStore), or your own.
///
/// Give a [`Location`](crate::Location) in it to anything that takes a path. Folders, globs, shards,
/// companions and the safe replacement of a set are built on the seven required methods.
///
/// A key is passed on as it was given, and only `/` means anything in it. The key of a folder is
/// empty or ends in `/`. One new file is written without [`list`](Self::list),
/// [`rename`](Self::rename) or [`remove`](Self::remove).
pub trait Store: fmt::Debug + Send + Sync {
    /// What messages call a key, such as its URL. It must show no credential.
    fn name(&self, key: &OsStr) -> String;

    /// What is at a key, if anything. A key that others continue with `/` is a folder.
    fn find(&self, key: &OsStr) -> io::Result<Option<Entry>>;

    /// The names directly in a folder, in any order, each with its entry if that comes for free.
    fn list(&self, folder: &OsStr) -> io::Result<Vec<(OsString, Option<Entry>)>>;

    /// Opens one version of a file. If another takes its place, this or a read must
    /// [fail](Version::changed), or else [`ReadAt::check_unchanged`].
    fn open(&self, key: &OsStr, version: &Version) -> io::Result<Arc<dyn ReadAt>>;

    /// Starts a file that is meant for `key`. One that [is private](Draft::inherit) is for its owner
    /// alone.
    fn create(&self, key: &OsStr, is_private: bool) -> io::Result<Box<dyn Draft>>;

    /// Moves a file over any other, and makes its folder if need be. It need not be atomic, but
    /// `from` must stay until `to` is whole.
    fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()>;

    /// Removes a file or an empty folder. It is no error if there is none.
    fn remove(&self, key: &OsStr) -> io::Result<()>;

    /// Whether a request is slow enough to read ahead, and to make many at once. By default it is,
    /// unless keys have a [local path](Self::local_path).
    fn is_remote(&self) -> bool {
        self.local_path(OsStr::new("")).is_none()
    }

    /// Whether there are only keys: a folder is no more than their common start, and any file can
    /// be [copied](Self::copy) over another in one step. The old files of a set then go last.
    fn is_bucket(&self) -> bool {
        false
    }

    /// As [`rename`](Self::rename), but `from` stays. Only a [bucket](Self::is_bucket) needs it.
    fn copy(&self, _from: &OsStr, _to: &OsStr) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The cache that reads go through, if the store was set up with one.
    fn cache(&self) -> Option<Cache> {
        None
    }

    /// As [`find`](Self::find), but it may overlook a folder that is only the start of other keys,
    /// which saves a bucket a listing.
    fn find_exact(&self, key: &OsStr) -> io::Result<Option<Entry>> {
        self.find(key)
    }

    /// As [`list`](Self::list), but it may give up on a folder of more than `most` names.
    fn list_if_small(&self, folder: &OsStr, _most: usize) -> io::Result<Option<Names>> {
        self.list(folder).map(Some)
    }

    /// Whether what [`Draft::hide`] left at a key has yet to be [moved](Self::rename).
    fn is_waiting(&self, hidden: &OsStr) -> io::Result<bool> {
        Ok(self.find_exact(hidden)?.is_some())
    }

    /// Fails if there is a file at `key` that is marked as not to be replaced.
    fn check_writable(&self, _key: &OsStr) -> io::Result<()> {
        Ok(())
    }

    /// Keeps other writers from publishing in a folder until the result is dropped.
    fn lock(&self, _folder: &OsStr) -> Box<dyn Any> {
        Box::new(())
    }

    /// Makes the changes to a folder outlast a crash of the machine.
    fn sync(&self, _folder: &OsStr) -> io::Result<()> {
        Ok(())
    }

    /// A version in a form that also [opens](Self::open) the file on other machines, which may see
    /// it through a mount of their own, or hold a copy with the same time.
    fn portable(&self, version: &Version) -> Version {
        version.clone()
    }

    /// The path by which the operating system knows a key, for links, pipes and devices.
    fn local_path(&self, _key: &OsStr) -> Option<PathBuf> {
        None
    }

    /// Whether its keys have a [`local_path`](Self::local_path).
    #[doc(hidden)]
    fn is_local(&self) -> bool {
        self.local_path(OsStr::new("")).is_some()
    }
}

/// A file that is being written and cannot be seen. Dropping it discards it.
pub trait Draft: Write + Send {
    /// Makes the file appear whole at `key`, or not at all. The key is the one for which it was
    /// created, or a hidden one in the same folder.
    fn commit(self: Box<Self>, key: &OsStr) -> io::Result<()>;

    /// Stores the file whole but unseen, until it is [moved](Store::rename) into place, perhaps by
    /// another process. Gives the hidden key to move it from, which need not be the one proposed.
    fn hide(self: Box<Self>, proposed: &OsStr) -> io::Result<OsString> {
        self.commit(proposed).map(|()| proposed.into())
    }

    /// Says that all is written, and whether it must outlast a crash of the machine. A set may have
    /// a million closed drafts.
    fn close(&mut self, _sync: bool) -> io::Result<()> {
        Ok(())
    }

    /// Waits until a closed draft has all its bytes in the store, and gives any failure on the way.
    fn settle(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Takes the permissions and the owner of a file that it replaces. Such a draft starts private.
    fn inherit(&mut self, _old: &OsStr) -> io::Result<()> {
        Ok(())
    }

    /// The draft as bytes that can be overwritten, if it allows that.
    fn as_seekable(&mut self) -> Option<&mut dyn io::Seek> {
        None
    }

    /// For a draft that cannot seek: its first bytes, or some MiB of them, to be changed or added
    /// to. They are held back until it is closed, if this is called before anything is written.
    fn held_start(&mut self) -> Option<&mut Vec<u8>> {
        None
    }

    /// Gives the job's memory budget, of which all drafts together should take a small share.
    fn set_memory(&mut self, _bytes: u64) {}
}

/// What a [`Store`] has at a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A file, or an object.
    File(Version),
    /// A folder, or the common start of other keys.
    Folder,
    /// A named pipe or a device, at the key's [local path](Store::local_path).
    Pipe,
}

/// One state of a file. It travels as text, through `to_string` and `parse`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    size: u64,
    tag: Arc<str>,
}

impl Version {
    /// A file of `size` bytes. The `tag` changes whenever they do, as an ETag does.
    pub fn new(size: u64, tag: &str) -> Self {
        Self { size, tag: tag.into() }
    }

    /// The number of stored bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// What tells this version from others of its size.
    pub fn tag(&self) -> &str {
        &self.tag
    }

    /// The error for a file that no longer has the version that was listed.
    pub fn changed() -> io::Error {
        Error::new(ErrorKind::Io, "the file has changed since it was listed")
            .with_hint("start again once nothing writes to it")
            .into()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.size, self.tag)
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = text.split_once(':').and_then(|(size, tag)| Some((size.parse().ok()?, tag)));
        let invalid = || Error::new(ErrorKind::Usage, format!("{text:?} is not a file's version"));
        parsed.map(|(size, tag)| Self::new(size, tag)).ok_or_else(invalid)
    }
}

const HIDDEN_PREFIX: &str = ".feedline-";

pub(crate) fn is_hidden(key: &OsStr) -> bool {
    let name = std::path::Path::new(key).file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(HIDDEN_PREFIX.as_bytes())
}

/// A name that no other file has, and that no input set takes for data.
pub(crate) fn hidden_name() -> String {
    // A forked child has its parent's random state.
    let random = RandomState::new().hash_one(std::process::id());
    format!("{HIDDEN_PREFIX}{random:016x}.tmp")
}
