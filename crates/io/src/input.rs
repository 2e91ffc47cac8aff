//! One input, whatever holds its bytes.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use feedline_core::lock;

use crate::{Context, Error, ErrorKind, ReadAt, Result};

/// A file, a pipe or the caller's reader, with a name for messages. Cheap to clone.
///
/// A file is opened only while it is read, so a set may hold more inputs than a process may have
/// open. A pipe can be [opened](Self::open) once, after any number of [previews](Self::preview).
#[derive(Clone)]
pub struct Input {
    name: Arc<str>,
    store: Store,
}

#[derive(Clone)]
enum Store {
    File { path: Arc<PathBuf>, size: u64, modified: Option<SystemTime> },
    Positional { bytes: Arc<dyn ReadAt>, size: u64, path: Option<Arc<PathBuf>> },
    Pipe(Arc<Mutex<Option<Pipe>>>),
}

struct Pipe {
    previewed: Vec<u8>,
    rest: Box<dyn Read + Send>,
}

impl Input {
    /// A file, or a named pipe or device. It must exist.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let failed = |error: io::Error| Error::from(error).in_file(&name);
        let metadata = path.metadata().map_err(failed)?;
        if metadata.is_dir() {
            return Err(failed(io::ErrorKind::IsADirectory.into()));
        }
        if !metadata.is_file() {
            return Ok(Self::from_reader(&name, File::open(path).map_err(failed)?));
        }
        let (size, modified) = (metadata.len(), metadata.modified().ok());
        let store = Store::File { path: Arc::new(path.into()), size, modified };
        Ok(Self { name: name.into(), store })
    }

    /// Standard input.
    pub fn stdin() -> Self {
        Self::from_reader("standard input", io::stdin())
    }

    /// The caller's stream, treated as a pipe.
    pub fn from_reader(name: &str, reader: impl Read + Send + 'static) -> Self {
        let pipe = Pipe { previewed: Vec::new(), rest: Box::new(reader) };
        Self { name: name.into(), store: Store::Pipe(Arc::new(Mutex::new(Some(pipe)))) }
    }

    /// The caller's positional reader, treated as a file. A `Vec<u8>` is one.
    pub fn from_read_at(name: &str, bytes: impl ReadAt + 'static) -> Result<Self> {
        let size = bytes.size().map_err(|error| Error::from(error).in_file(name))?;
        let store = Store::Positional { bytes: Arc::new(bytes), size, path: None };
        Ok(Self { name: name.into(), store })
    }

    /// Gives a positional reader a [path](Self::path), beside which the files that go with it are
    /// looked for. A remote matrix then needs only its `.mtd` on disk.
    #[doc(hidden)]
    #[must_use]
    pub fn standing_at(mut self, place: PathBuf) -> Self {
        if let Store::Positional { path, .. } = &mut self.store {
            *path = Some(Arc::new(place));
        }
        self
    }

    /// The name that errors give.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The path, if this is a regular file.
    pub fn path(&self) -> Option<&Path> {
        match &self.store {
            Store::File { path, .. } | Store::Positional { path: Some(path), .. } => Some(path),
            _ => None,
        }
    }

    /// The stored size. Only a pipe has none.
    pub fn size(&self) -> Option<u64> {
        match self.store {
            Store::File { size, .. } | Store::Positional { size, .. } => Some(size),
            Store::Pipe(_) => None,
        }
    }

    /// When a file was last changed.
    pub fn modified(&self) -> Option<SystemTime> {
        match self.store {
            Store::File { modified, .. } => modified,
            _ => None,
        }
    }

    /// Reads all the stored bytes. A file that shrinks meanwhile gives an error.
    pub fn open(&self, context: &Context) -> Result<Stream> {
        let Store::Pipe(pipe) = &self.store else {
            return self.open_range(0..u64::MAX, context);
        };
        let Pipe { previewed, rest } = lock(pipe).take().ok_or_else(|| self.not_a_file())?;
        Ok(self.stream(io::Cursor::new(previewed).chain(rest), Some(context)))
    }

    /// Reads a range of the stored bytes, cut to the size. Not for pipes.
    pub fn open_range(&self, range: Range<u64>, context: &Context) -> Result<Stream> {
        Ok(self.stream(self.range_reader(range)?, Some(context)))
    }

    /// Reads from the start without using the input up or counting as progress.
    ///
    /// What is read from a pipe stays in memory until it is opened.
    pub fn preview(&self) -> Result<Stream> {
        Ok(match &self.store {
            Store::Pipe(pipe) => self.stream(Preview { pipe: Arc::clone(pipe), at: 0 }, None),
            _ => self.stream(self.range_reader(0..u64::MAX)?, None),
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
        match &self.store {
            Store::File { path, .. } => match File::open(&**path) {
                Ok(file) => Ok(Arc::new(file)),
                Err(error) => Err(Error::from(error).in_file(&self.name)),
            },
            Store::Positional { bytes, .. } => Ok(Arc::clone(bytes)),
            Store::Pipe(_) => Err(self.not_a_file()),
        }
    }

    /// This input, with its file kept open: all reads are then of one file, whatever its name becomes.
    pub(crate) fn held_open(&self) -> Result<Self> {
        let Store::File { path, size, .. } = &self.store else { return Ok(self.clone()) };
        let (bytes, path) = (self.open_at()?, Some(Arc::clone(path)));
        let store = Store::Positional { bytes, size: *size, path };
        Ok(Self { name: Arc::clone(&self.name), store })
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

    fn range_reader(&self, range: Range<u64>) -> Result<RangeReader> {
        let end = range.end.min(self.size().unwrap_or(0));
        Ok(RangeReader { bytes: self.open_at()?, range: range.start..end })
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
