//! One output, which appears whole or not at all.

use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::compress::Compressor;
use crate::publish::Draft;
use crate::{Compression, Context, Error, ErrorKind, Publication, Result, Staged};

/// A file being written, or a pipe, a device or the caller's writer.
///
/// A file is written beside its target and appears on [`finish`](Self::finish); dropping it leaves
/// an earlier file untouched, so an output may also be an input. Writes are buffered. After a
/// failed write, `finish` fails too.
pub struct Output {
    name: String,
    destination: BufWriter<Destination>,
    compressor: Option<Compressor>,
    context: Context,
    failed: bool,
}

enum Destination {
    File(File, Draft),
    Direct(Box<dyn Write + Send>),
}

impl Output {
    /// Starts a file, through any symbolic link. `-` is standard output.
    pub fn create(path: impl AsRef<Path>, context: &Context) -> Result<Self> {
        let path = path.as_ref();
        if path == Path::new("-") {
            return Ok(Self::from_writer("standard output", io::stdout(), context));
        }
        if Self::is_direct(path) {
            let name = path.display().to_string();
            let file = File::options().append(true).open(path);
            let file = file.map_err(|error| Error::from(error).in_file(&name))?;
            return Ok(Self::from_writer(&name, file, context));
        }
        if path.is_dir() {
            return Err(Error::from(io::Error::from(io::ErrorKind::IsADirectory))
                .in_file(path.display())
                .with_hint("name a file in it"));
        }
        Self::replacing(path, context)
    }

    /// Starts a file whatever is at `path` now. A folder there must be
    /// [removed](Publication::remove), part by part, by the publication that the file joins.
    pub fn replacing(path: impl AsRef<Path>, context: &Context) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let failed = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => Error::from(error).with_hint("make its folder first"),
            _ => Error::from(error),
        };
        let (file, draft) = Draft::create(behind_links(path.as_ref()))
            .map_err(|error| failed(error).in_file(&name))?;
        Ok(Self::new(name, Destination::File(file, draft), context))
    }

    /// Writes straight to the caller's writer, which `finish` flushes and drops.
    pub fn from_writer(name: &str, writer: impl Write + Send + 'static, context: &Context) -> Self {
        Self::new(name.into(), Destination::Direct(Box::new(writer)), context)
    }

    fn new(name: String, destination: Destination, context: &Context) -> Self {
        let destination = BufWriter::with_capacity(32 << 10, destination);
        Self { name, destination, compressor: None, context: context.clone(), failed: false }
    }

    /// Whether `path` is a pipe or a device, where what was written cannot be taken back.
    pub fn is_direct(path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        let is_special = path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
        // These name an open descriptor, even when that leads to a regular file.
        let descriptors = ["-", "/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
        is_special || descriptors.iter().any(|prefix| path.starts_with(prefix))
    }

    /// Compresses what is written from now on. Deflate uses all threads.
    ///
    /// A level is 0 to 9 for gzip and zlib, and up to 22 for zstd; `None` is the usual one.
    pub fn compressed(mut self, compression: Compression, level: Option<u32>) -> Result<Self> {
        self.compressor = Compressor::new(compression, level)?;
        Ok(self)
    }

    /// The name that errors give.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether [`patch`](Self::patch) works: on a file that is not compressed.
    pub fn can_patch(&self) -> bool {
        self.compressor.is_none() && matches!(self.destination.get_ref(), Destination::File(..))
    }

    /// Overwrites bytes already written, such as a header that holds a count.
    pub fn patch(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.attempt(|output| {
            output.destination.flush()?;
            let (Destination::File(file, _), None) =
                (output.destination.get_mut(), &output.compressor)
            else {
                return Err(Error::new(ErrorKind::Usage, "only a plain file can be patched"));
            };
            file.seek(SeekFrom::Start(offset))?;
            file.write_all(bytes)?;
            Ok(file.seek(SeekFrom::End(0)).map(drop)?)
        })
    }

    /// Says that at least so many bytes will follow. A file that has its room is faster to write.
    #[doc(hidden)]
    pub fn reserve(&mut self, bytes: u64) {
        let buffered = self.destination.buffer().len() as u64;
        if let (Destination::File(file, _), None) = (self.destination.get_mut(), &self.compressor) {
            // The writes will report a full disk, and not every file system can do this.
            let _ = allocate(file, buffered + bytes);
        }
    }

    /// Completes, syncs and closes the output, for a [`Publication`] of several files.
    pub fn stage(mut self) -> Result<Staged> {
        self.attempt(|output| {
            if let Some(compressor) = output.compressor.take() {
                compressor.finish(&mut output.destination, &output.context)?;
            }
            output.destination.flush()?;
            match output.destination.get_ref() {
                Destination::File(file, _) if output.context.syncs() => Ok(file.sync_all()?),
                _ => Ok(()),
            }
        })?;
        Ok(Staged(match self.destination.into_parts().0 {
            Destination::File(_, draft) => Some(draft),
            Destination::Direct(_) => None,
        }))
    }

    /// Completes the output and makes it appear.
    pub fn finish(self) -> Result<()> {
        let mut publication = Publication::new(&self.context);
        publication.add(self.stage()?);
        publication.publish()
    }

    fn attempt(&mut self, action: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let result = match self.failed {
            true => Err(Error::new(ErrorKind::Io, "an earlier write failed")),
            false => self.context.check_cancelled().and_then(|()| action(self)),
        };
        self.failed = result.is_err();
        result.map_err(|error| error.in_file(&self.name))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|Self { destination, compressor, context, .. }| match compressor {
            Some(compressor) => compressor.write(bytes, destination, context),
            None => Ok(destination.write_all(bytes)?),
        })?;
        Ok(bytes.len())
    }

    /// Passes on buffered bytes, but none that wait to be compressed.
    fn flush(&mut self) -> io::Result<()> {
        Ok(self.attempt(|output| Ok(output.destination.flush()?))?)
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::File(file, _) => file.write(bytes),
            Self::Direct(writer) => writer.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::File(..) => Ok(()),
            Self::Direct(writer) => writer.flush(),
        }
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Output").field(&self.name).finish()
    }
}

/// Gives the next bytes of a file their place on the disk, and leaves its length as it is.
#[cfg(target_os = "linux")]
fn allocate(file: &mut File, bytes: u64) -> io::Result<()> {
    let offset = file.stream_position()?;
    Ok(rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, offset, bytes)?)
}

#[cfg(not(target_os = "linux"))]
fn allocate(_: &mut File, _: u64) -> io::Result<()> {
    Ok(())
}

/// Where a chain of links leads, even if nothing is there yet.
fn behind_links(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), follow);
    chain.take(MOST_LINKS).last().unwrap_or_default()
}
