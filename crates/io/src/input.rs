//! One input, whatever holds its bytes.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use feedline_core::lock;

use crate::location::Listing;
use crate::per_process::PerProcess;
use crate::remote::{Origin, ReadAhead, RemoteFile};
use crate::traffic::{Meter, Metered};
use crate::{
    Cache, Compression, Context, Entry, Error, ErrorKind, ListedFolder, Location, ReadAt, Result,
    Traffic, Version, marker,
};

/// A file, a pipe or the caller's reader, with a name for messages. Cheap to clone.
///
/// A file is opened only while it is read, so a set may hold more inputs than a process may have
/// open. A pipe can be [opened](Self::open) once, after any number of [previews](Self::preview).
///
/// A file's [version](Self::version) is fixed here. Reading any other is an error.
#[derive(Clone)]
pub struct Input {
    name: Arc<str>,
    bytes: Bytes,
    dependency: Option<Arc<Input>>,
}

#[derive(Clone)]
enum Bytes {
    Stored { file: Arc<StoredFile>, held: Option<Arc<dyn ReadAt>> },
    Positional { bytes: Arc<dyn ReadAt>, size: u64 },
    Pipe(Arc<Mutex<Option<Pipe>>>),
}

struct StoredFile {
    location: Location,
    version: Version,
    /// That of its folder, if it was found there.
    listing: Option<Arc<Listing>>,
    found_folders: usize,
    /// The folder that it only stands for.
    folder: Option<Box<ListedFolder>>,
    meter: Arc<Meter>,
    /// One that it is read through instead of its store's.
    cache: Option<Cache>,
    /// The budget of the job that last opened it, if any has.
    memory: AtomicU64,
    /// A set may have a million files, of which a rank reads few.
    reading: OnceLock<Box<Reading>>,
}

/// What only a file that is read needs.
struct Reading {
    /// The companions that a remote store was asked for in vain.
    absent: PerProcess<Mutex<Vec<Location>>>,
    remote: Option<Arc<RemoteFile>>,
}

impl StoredFile {
    fn new(location: Location, version: Version, listing: Option<Arc<Listing>>) -> Self {
        Self {
            location,
            version,
            listing,
            found_folders: 0,
            folder: None,
            meter: Arc::default(),
            cache: None,
            memory: u64::MAX.into(),
            reading: OnceLock::new(),
        }
    }

    fn reading(&self) -> &Reading {
        let origin = || Origin {
            location: self.location.clone(),
            version: self.version.clone(),
            cache: self.cache.clone().or_else(|| self.location.store().cache()),
            meter: Arc::clone(&self.meter),
            memory: self.memory.load(Relaxed).into(),
        };
        self.reading.get_or_init(|| {
            let remote =
                self.location.store().is_remote().then(|| RemoteFile::new(origin()).into());
            Box::new(Reading { absent: PerProcess::new(), remote })
        })
    }

    fn through(&self, cache: &Cache) -> Self {
        Self {
            found_folders: self.found_folders,
            folder: self.folder.clone(),
            meter: Arc::clone(&self.meter),
            cache: Some(cache.clone()),
            memory: self.memory.load(Relaxed).into(),
            ..Self::new(self.location.clone(), self.version.clone(), self.listing.clone())
        }
    }
}

struct Pipe {
    previewed: Vec<u8>,
    rest: Box<dyn Read + Send>,
}

impl Input {
    /// A file, or a named pipe or device. It must exist.
    pub fn from_path(path: impl Into<Location>) -> Result<Self> {
        let location = path.into();
        Self::from_entry(&location, location.find()?, None)
    }

    /// A file that was listed earlier, perhaps by another process. The store is not asked again.
    pub fn from_version(location: impl Into<Location>, version: Version) -> Self {
        Self::stored(StoredFile::new(location.into(), version, None))
    }

    /// An input with no bytes that stands for a folder, until a format opens that.
    #[doc(hidden)]
    pub fn standing_for(folder: ListedFolder, tag: &str) -> Self {
        let file = StoredFile::new(folder.location().clone(), Version::new(0, tag), None);
        Self::stored(StoredFile { folder: Some(folder.into()), ..file })
    }

    /// Its location as a folder, with the listings of the one that it [stands for](Self::standing_for).
    #[doc(hidden)]
    pub fn as_folder(&self) -> Option<ListedFolder> {
        let file = self.file()?;
        Some(file.folder.as_deref().cloned().unwrap_or_else(|| ListedFolder::new(&file.location)))
    }

    pub(crate) fn from_entry(
        location: &Location,
        entry: Option<Entry>,
        listing: Option<Arc<Listing>>,
    ) -> Result<Self> {
        marker::refuse_arriving(location)?;
        let failed = |error: io::Error| Error::from(error).in_file(location);
        match (entry, location.local_path()) {
            (Some(Entry::File(version)), _) => {
                Ok(Self::stored(StoredFile::new(location.clone(), version, listing)))
            }
            (Some(Entry::Folder), _) => Err(failed(io::ErrorKind::IsADirectory.into())),
            (Some(Entry::Pipe), Some(path)) => {
                Ok(Self::from_reader(&location.to_string(), File::open(path).map_err(failed)?))
            }
            (_, path) => {
                let cause = path.and_then(|path| path.metadata().err());
                let absent = || io::Error::new(io::ErrorKind::NotFound, "No such file");
                Err(marker::explain_absence(failed(cause.unwrap_or_else(absent)), location))
            }
        }
    }

    fn stored(file: StoredFile) -> Self {
        let name = file.location.to_string().into();
        Self { name, bytes: Bytes::Stored { file: Arc::new(file), held: None }, dependency: None }
    }

    /// Standard input.
    pub fn stdin() -> Self {
        Self::from_reader("standard input", io::stdin())
    }

    /// The caller's stream, treated as a pipe.
    pub fn from_reader(name: &str, reader: impl Read + Send + 'static) -> Self {
        let pipe = Pipe { previewed: Vec::new(), rest: Box::new(reader) };
        Self {
            name: name.into(),
            bytes: Bytes::Pipe(Arc::new(Mutex::new(Some(pipe)))),
            dependency: None,
        }
    }

    /// The caller's positional reader, treated as a file. A `Vec<u8>` is one.
    pub fn from_read_at(name: &str, bytes: impl ReadAt + 'static) -> Result<Self> {
        let size = bytes.size().map_err(|error| Error::from(error).in_file(name))?;
        Ok(Self {
            name: name.into(),
            bytes: Bytes::Positional { bytes: Arc::new(bytes), size },
            dependency: None,
        })
    }

    /// The same input, whose rows also change with another file: its archive, or its index.
    #[doc(hidden)]
    #[must_use]
    pub fn depending_on(self, other: &Self) -> Self {
        Self { dependency: Some(Arc::new(other.clone())), ..self }
    }

    /// That other file.
    #[doc(hidden)]
    pub fn dependency(&self) -> Option<&Self> {
        self.dependency.as_deref()
    }

    /// The name that errors give.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where it is, if it is a file in a store.
    pub fn location(&self) -> Option<&Location> {
        self.file().map(|file| &file.location)
    }

    /// The state in which it was listed, if it is a file in a store. For a local file that is its
    /// size, its inode, and the times of the last change to each.
    pub fn version(&self) -> Option<&Version> {
        self.file().map(|file| &file.version)
    }

    /// What it was found in, which all that one folder, glob or spec found there share.
    pub(crate) fn listing(&self) -> Option<&Arc<Listing>> {
        self.file()?.listing.as_ref()
    }

    /// How many of the folders that it lies in were found by a search, and not named by the caller.
    #[doc(hidden)]
    pub fn found_folders(&self) -> usize {
        self.file().map_or(0, |file| file.found_folders)
    }

    /// For a search, before it hands the input on.
    #[doc(hidden)]
    pub fn set_found_folders(&mut self, count: usize) {
        if let Bytes::Stored { file, .. } = &mut self.bytes
            && let Some(file) = Arc::get_mut(file)
        {
            file.found_folders = count;
        }
    }

    /// Whether it is a file that the operating system reads, so that small reads are cheap.
    pub fn is_local(&self) -> bool {
        self.location().is_some_and(|location| location.store().is_local())
    }

    /// The file that goes with this one at the place that `locate` derives, if one is there. The
    /// listing that gave this input answers for its whole folder.
    pub fn companion(&self, locate: impl FnOnce(&Location) -> Location) -> Result<Option<Self>> {
        let Some(file) = self.file() else { return Ok(None) };
        let location = locate(&file.location);
        let listing = file.listing.as_ref().filter(|_| location.folder() == file.location.folder());
        let remembered =
            (listing.is_none() && self.is_remote()).then(|| file.reading().absent.get());
        if remembered.is_some_and(|absent| lock(absent).contains(&location)) {
            return Ok(None);
        }
        let entry = location.probe_in(listing.map(Arc::as_ref))?;
        remembered
            .filter(|_| entry.is_none())
            .inspect(|absent| lock(absent).push(location.clone()));
        let Some(Entry::File(version)) = entry else { return Ok(None) };
        if location.store().is_bucket() {
            marker::refuse_mismatch(&file.location, &location, file.listing.as_deref())?;
        }
        Ok(Some(Self::stored(StoredFile::new(location, version, listing.cloned()))))
    }

    fn file(&self) -> Option<&StoredFile> {
        if let Bytes::Stored { file, .. } = &self.bytes { Some(file) } else { None }
    }

    pub(crate) fn remote(&self) -> Option<&Arc<RemoteFile>> {
        self.file().filter(|_| self.is_remote())?.reading().remote.as_ref()
    }

    pub(crate) fn set_memory(&self, bytes: u64) {
        let Some(file) = self.file() else { return };
        file.memory.store(bytes, Relaxed);
        file.reading.get().iter().flat_map(|it| &it.remote).for_each(|it| it.set_memory(bytes));
    }

    /// Whether it is a file in a [remote](crate::Store::is_remote) store.
    pub fn is_remote(&self) -> bool {
        self.location().is_some_and(|location| location.store().is_remote())
    }

    /// The same file. If it is remote, what is fetched of it is kept in a cache, and read from there.
    #[must_use]
    pub fn with_cache(&self, cache: &Cache) -> Self {
        let mut input = self.clone();
        if let Bytes::Stored { file, held } = &mut input.bytes
            && self.is_remote()
        {
            (*file, *held) = (Arc::new(file.through(cache)), None);
        }
        input
    }

    /// What has been read of this file and its clones. Nothing is counted for a pipe or a reader.
    pub fn traffic(&self) -> Traffic {
        self.file().map(|file| file.meter.read()).unwrap_or_default()
    }

    /// The stored size. Only a pipe has none.
    pub fn size(&self) -> Option<u64> {
        match &self.bytes {
            Bytes::Stored { file, .. } => Some(file.version.size()),
            Bytes::Positional { size, .. } => Some(*size),
            Bytes::Pipe(_) => None,
        }
    }

    /// Reads all the stored bytes.
    pub fn open(&self, context: &Context) -> Result<Stream> {
        let Bytes::Pipe(pipe) = &self.bytes else {
            return self.open_range(0..u64::MAX, context);
        };
        let Pipe { previewed, rest } = lock(pipe).take().ok_or_else(|| self.not_a_file())?;
        Ok(self.stream(io::Cursor::new(previewed).chain(rest), Some(context)))
    }

    /// Reads a range of the stored bytes, cut to the size. Not for pipes.
    pub fn open_range(&self, range: Range<u64>, context: &Context) -> Result<Stream> {
        // A download or a job that failed leaves this, and no compressor does.
        if self.file().is_some_and(|file| {
            file.version.size() == 0
                && Compression::from_name(file.location.path()) != Compression::None
        }) {
            return Ok(self.stream(CutToNothing, Some(context)));
        }
        Ok(self.stream(self.range_reader(range, Some(context))?, Some(context)))
    }

    /// Reads from the start without using the input up or counting as progress.
    ///
    /// What is read from a pipe stays in memory until it is opened.
    pub fn preview(&self) -> Result<Stream> {
        Ok(match &self.bytes {
            Bytes::Pipe(pipe) => self.stream(Preview { pipe: Arc::clone(pipe), at: 0 }, None),
            _ => self.stream(self.range_reader(0..u64::MAX, None)?, None),
        })
    }

    /// The first `count` stored bytes, or all if there are fewer.
    pub fn head(&self, count: usize) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        self.preview()?.take(count as u64).read_to_end(&mut head)?;
        Ok(head)
    }

    /// Opens the input for random access. Not for pipes.
    pub fn open_at(&self) -> Result<Arc<dyn ReadAt>> {
        Ok(Arc::new(PinnedVersion { bytes: self.open_unchecked()?, name: Arc::clone(&self.name) }))
    }

    /// As [`open_at`](Self::open_at), for many small reads. The caller must
    /// [check](ReadAt::check_unchanged) before it hands on what they gave.
    pub fn open_unchecked(&self) -> Result<Arc<dyn ReadAt>> {
        match &self.bytes {
            Bytes::Stored { held: Some(bytes), .. } | Bytes::Positional { bytes, .. } => {
                Ok(Arc::clone(bytes))
            }
            Bytes::Stored { file, .. } => {
                if let Some(remote) = self.remote() {
                    return Ok(remote.clone());
                }
                let bytes = file.location.attempt(|store, key| store.open(key, &file.version))?;
                Ok(Arc::new(Metered { bytes, meter: Arc::clone(&file.meter) }))
            }
            Bytes::Pipe(_) => Err(self.not_a_file()),
        }
    }

    /// This input, with its file kept open: all reads are then of one file, whatever its name becomes.
    pub(crate) fn held_open(&self) -> Result<Self> {
        let mut input = self.clone();
        if let Bytes::Stored { held, .. } = &mut input.bytes {
            *held = Some(self.open_unchecked()?);
        }
        Ok(input)
    }

    /// This input if it is not a pipe; otherwise a copy of it in a temporary file.
    pub fn spooled(&self, context: &Context) -> Result<Self> {
        if self.size().is_some() {
            return Ok(self.clone());
        }
        let mut file = crate::temp_file(context)?;
        let mut stream = io::BufReader::with_capacity(crate::CHUNK_BYTES, self.open(context)?);
        io::copy(&mut stream, &mut file).map_err(|e| Error::from(e).in_file("a temporary file"))?;
        Self::from_read_at(&self.name, file)
    }

    fn range_reader(
        &self,
        range: Range<u64>,
        context: Option<&Context>,
    ) -> Result<Box<dyn Read + Send>> {
        let range = range.start..range.end.min(self.size().unwrap_or(0));
        Ok(match self.remote() {
            Some(file) => Box::new(ReadAhead::new(Arc::clone(file), range, context)),
            None => Box::new(RangeReader { bytes: self.open_at()?, range }),
        })
    }

    fn stream(&self, inner: impl Read + Send + 'static, context: Option<&Context>) -> Stream {
        Stream { inner: Box::new(inner), name: Arc::clone(&self.name), context: context.cloned() }
    }

    fn not_a_file(&self) -> Error {
        pipe_used_up().in_file(&self.name)
    }
}

fn pipe_used_up() -> Error {
    Error::new(ErrorKind::Usage, "a pipe can be read only once, from its start")
        .with_hint("save it to a file first")
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("name", &self.name).field("size", &self.size()).finish()
    }
}

/// The stored bytes of an opened [`Input`]. Reading counts as progress and notices cancellation.
pub struct Stream {
    inner: Box<dyn Read + Send>,
    name: Arc<str>,
    context: Option<Context>,
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.context.as_ref().map_or(Ok(()), Context::check_cancelled)?;
        let count = self.inner.read(buffer).map_err(|e| Error::from(e).in_file(&self.name))?;
        if let Some(context) = &self.context {
            context.advance(count as u64);
        }
        Ok(count)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stream").field(&self.name).finish()
    }
}

/// Checks after each read that the file is still the one that was listed.
struct PinnedVersion {
    bytes: Arc<dyn ReadAt>,
    name: Arc<str>,
}

impl ReadAt for PinnedVersion {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let count = self.bytes.read_at(buffer, offset)?;
        self.bytes.check_unchanged().map_err(|error| Error::from(error).in_file(&self.name))?;
        Ok(count)
    }

    fn size(&self) -> io::Result<u64> {
        self.bytes.size()
    }
}

/// It fails when it is read, as any cut stream does, so that salvage can go on.
struct CutToNothing;

impl Read for CutToNothing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        let message = "the file has no bytes, but even an empty compressed stream has some";
        Err(Error::new(ErrorKind::Truncated, message).into())
    }
}

struct RangeReader {
    bytes: Arc<dyn ReadAt>,
    range: Range<u64>,
}

impl Read for RangeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Range { start, end } = self.range;
        let wanted = end.saturating_sub(start).min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let count = self.bytes.read_at(&mut buffer[..wanted], start)?;
        if count == 0 {
            let message = format!("the file shrank to under {end} bytes while it was being read");
            return Err(Error::new(ErrorKind::Truncated, message).into());
        }
        self.range.start += count as u64;
        Ok(count)
    }
}

struct Preview {
    pipe: Arc<Mutex<Option<Pipe>>>,
    at: usize,
}

impl Read for Preview {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut pipe = lock(&self.pipe);
        let Pipe { previewed, rest } = pipe.as_mut().ok_or_else(pipe_used_up)?;
        let mut count = (&previewed[self.at..]).read(buffer)?;
        if count == 0 {
            count = rest.read(buffer)?;
            previewed.extend_from_slice(&buffer[..count]);
        }
        self.at += count;
        Ok(count)
    }
}
