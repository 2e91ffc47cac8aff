//! Memory as a store.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Cursor, Seek, Write};
use std::sync::{Arc, Mutex};

use feedline_core::lock;

use super::{Draft, Entry, Store, Version, hidden_name};
use crate::{Location, ReadAt};

type Files = BTreeMap<String, (Version, Arc<Vec<u8>>)>;

/// Files in memory, under keys as in a bucket. Clones share them.
///
/// ```
/// use std::io::Write;
/// use feedline_io::{Context, InputSet, MemoryStore, Output};
///
/// let store = MemoryStore::new();
/// let mut output = Output::create(store.at("logs/monday.txt"), &Context::new())?;
/// output.write_all(b"hello")?;
/// output.finish()?;
/// assert_eq!(InputSet::resolve(store.at("logs/*.txt"))?.size(), Some(5));
/// # Ok::<(), feedline_io::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Files>>);

impl MemoryStore {
    /// A store with no files.
    pub fn new() -> Self {
        Self::default()
    }

    /// A key in this store, to give where a path would go.
    pub fn at(&self, key: &str) -> Location {
        Location::new(Arc::new(self.clone()), key)
    }

    /// Adds or replaces a file.
    pub fn insert(&self, key: &str, bytes: impl Into<Vec<u8>>) {
        let bytes = bytes.into();
        let version = Version::new(bytes.len() as u64, &hidden_name());
        lock(&self.0).insert(key.into(), (version, Arc::new(bytes)));
    }

    /// A copy of every file, by its key.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        lock(&self.0).iter().map(|(key, (_, bytes))| (key.clone(), bytes.to_vec())).collect()
    }
}

impl Store for MemoryStore {
    fn name(&self, key: &OsStr) -> String {
        format!("memory:{}", key.display())
    }

    fn find(&self, key: &OsStr) -> io::Result<Option<Entry>> {
        let (files, key) = (lock(&self.0), key.to_string_lossy());
        let folder =
            if key.is_empty() || key.ends_with('/') { key.to_string() } else { format!("{key}/") };
        let is_folder =
            files.range(folder.clone()..).next().is_some_and(|(key, _)| key.starts_with(&folder));
        let file = || files.get(&*key).map(|(version, _)| Entry::File(version.clone()));
        Ok(if is_folder { Some(Entry::Folder) } else { file() })
    }

    fn list(&self, folder: &OsStr) -> io::Result<Vec<(OsString, Option<Entry>)>> {
        let (files, folder) = (lock(&self.0), folder.to_string_lossy());
        let entries = files.range(folder.to_string()..).map_while(|(key, (version, _))| {
            let rest = key.strip_prefix(&*folder)?;
            Some(match rest.split_once('/') {
                Some((name, _)) => (name.into(), Some(Entry::Folder)),
                None => (rest.into(), Some(Entry::File(version.clone()))),
            })
        });
        Ok(BTreeMap::from_iter(entries).into_iter().collect())
    }

    fn open(&self, key: &OsStr, version: &Version) -> io::Result<Arc<dyn ReadAt>> {
        match lock(&self.0).get(&*key.to_string_lossy()) {
            Some((present, bytes)) if present == version => Ok(bytes.clone()),
            _ => Err(Version::changed()),
        }
    }

    fn create(&self, _: &OsStr, _: bool) -> io::Result<Box<dyn Draft>> {
        Ok(Box::new(MemoryDraft { store: self.clone(), bytes: Cursor::default() }))
    }

    fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        let mut files = lock(&self.0);
        let file = files.remove(&*from.to_string_lossy()).ok_or(io::ErrorKind::NotFound)?;
        files.insert(to.to_string_lossy().into(), file);
        Ok(())
    }

    fn remove(&self, key: &OsStr) -> io::Result<()> {
        lock(&self.0).remove(&*key.to_string_lossy());
        Ok(())
    }

    fn is_remote(&self) -> bool {
        false
    }
}

impl std::fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(lock(&self.0).keys()).finish()
    }
}

struct MemoryDraft {
    store: MemoryStore,
    bytes: Cursor<Vec<u8>>,
}

impl Write for MemoryDraft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Draft for MemoryDraft {
    fn commit(self: Box<Self>, key: &OsStr) -> io::Result<()> {
        self.store.insert(&key.to_string_lossy(), self.bytes.into_inner());
        Ok(())
    }

    fn as_seekable(&mut self) -> Option<&mut dyn Seek> {
        Some(&mut self.bytes)
    }
}
