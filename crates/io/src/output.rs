//! One output, which appears whole or not at all.

use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, SeekFrom, Write};

use crate::compress::Compressor;
use crate::process_owned::ProcessOwned;
use crate::store::hidden_name;
use crate::{
    Compression, Context, Draft, Entry, Error, ErrorKind, Location, Publication, Result, Staged,
};

/// A file being written, or a pipe, a device or the caller's writer.
///
/// A file is written beside its target and appears on [`finish`](Self::finish); dropping it leaves
/// an earlier file untouched, so an output may also be an input. Writes are buffered. After a
/// failed write, `finish` fails too. A forked child can neither write, finish nor discard it.
///
/// A file that is replaced keeps its permissions, and its owner where that is allowed. One that is
/// read-only is refused.
pub struct Output {
    name: String,
    destination: BufWriter<ProcessOwned<Destination>>,
    compressor: Option<Compressor>,
    context: Context,
    can_patch: bool,
    failed: bool,
}

enum Destination {
    File(NewFile),
    Direct(Box<dyn Write + Send>),
}

/// A draft, and where it was started.
pub(crate) struct NewFile {
    pub(crate) draft: Box<dyn Draft>,
    pub(crate) location: Location,
    /// Where it will appear, unless it is renamed.
    pub(crate) target: Location,
    pub(crate) stays_private: bool,
}

impl Output {
    /// Starts a file, through any symbolic link. `-` is standard output.
    pub fn create(path: impl Into<Location>, context: &Context) -> Result<Self> {
        Self::start(&path.into(), false, context)
    }

    /// As [`create`](Self::create), for a file that only its owner may read, such as a cache.
    pub fn create_private(path: impl Into<Location>, context: &Context) -> Result<Self> {
        Self::start(&path.into(), true, context)
    }

    fn start(location: &Location, stays_private: bool, context: &Context) -> Result<Self> {
        if let Some(path) = location.local_path().filter(|_| Self::is_direct(location)) {
            if location.key() == "-" {
                return Ok(Self::from_writer("standard output", io::stdout(), context));
            }
            let file = location.attempt(|_, _| File::options().append(true).open(path))?;
            return Ok(Self::from_writer(&location.to_string(), file, context));
        }
        let (target, old) = (location.behind_links(), location.probe()?);
        if old == Some(Entry::Folder) || location.key().as_encoded_bytes().ends_with(b"/") {
            let error = Error::from(io::Error::from(io::ErrorKind::IsADirectory));
            return Err(error.in_file(location).with_hint("name a file in it"));
        }
        let started = location.attempt(|store, _| {
            store.check_writable(target.key())?;
            start_draft(&target, stays_private || old.is_some())
        });
        let file = NewFile { draft: started?, location: target.clone(), target, stays_private };
        Ok(Self::new(location.to_string(), Destination::File(file), context))
    }

    /// Starts a file of a set, whatever is at `location` now, to be [renamed](Staged::rename). If
    /// the set `replaces` files, it is private until it takes their permissions.
    pub fn in_set(location: &Location, replaces: bool, context: &Context) -> Result<Self> {
        // An upload is bound to its key, which must not be one that readers know.
        let is_remote = location.store().is_remote();
        let start = if is_remote { location.sibling(hidden_name()) } else { location.clone() };
        Self::start_member(start, location, replaces, context)
    }

    /// As [`in_set`](Self::in_set), for a file that will keep this name. A bucket then need not copy it.
    pub fn named_in_set(location: &Location, replaces: bool, context: &Context) -> Result<Self> {
        Self::start_member(location.clone(), location, replaces, context)
    }

    fn start_member(
        location: Location,
        target: &Location,
        replaces: bool,
        context: &Context,
    ) -> Result<Self> {
        let draft = target.attempt(|_, _| start_draft(&location, replaces))?;
        let file = NewFile { draft, location, target: target.clone(), stays_private: false };
        Ok(Self::new(target.to_string(), Destination::File(file), context))
    }

    /// Writes straight to the caller's writer, which `finish` flushes and drops.
    pub fn from_writer(name: &str, writer: impl Write + Send + 'static, context: &Context) -> Self {
        Self::new(name.into(), Destination::Direct(Box::new(writer)), context)
    }

    fn new(name: String, mut destination: Destination, context: &Context) -> Self {
        let can_patch = destination.draft().and_then(Draft::as_seekable).is_some();
        if let Some(draft) = destination.draft() {
            draft.set_memory(context.memory());
        }
        let destination = BufWriter::with_capacity(32 << 10, ProcessOwned::new(destination));
        let context = context.clone();
        Self { name, destination, compressor: None, context, can_patch, failed: false }
    }

    /// Whether `path` is a pipe or a device, where what was written cannot be taken back.
    pub fn is_direct(path: impl Into<Location>) -> bool {
        // These name an open descriptor, even when that leads to a regular file.
        let descriptors = ["-", "/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
        let location = path.into();
        location.local_path().is_some()
            && (descriptors.iter().any(|prefix| location.path().starts_with(prefix))
                || matches!(location.find(), Ok(Some(Entry::Pipe))))
    }

    /// Compresses what is written from now on. Deflate uses all threads.
    ///
    /// A level is 0 to 9, but from 1 for bzip2 and up to 22 for zstd; `None` is the usual one.
    pub fn compressed(mut self, compression: Compression, level: Option<u32>) -> Result<Self> {
        self.compressor = Compressor::new(compression, level, &self.name)?;
        Ok(self)
    }

    /// The name that errors give.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether [`patch`](Self::patch) works: on a file that is not compressed, if its store can.
    pub fn can_patch(&self) -> bool {
        self.compressor.is_none() && self.can_patch
    }

    /// Holds back the start of a file that [cannot be patched](Self::can_patch), and says whether its
    /// store does that, as a bucket does. Call it before any write. The first MiB can then be
    /// [patched](Self::patch), and bytes [put before it](Self::prepend).
    pub fn hold_start(&mut self) -> bool {
        self.held_start().is_ok_and(|start| start.is_some())
    }

    fn held_start(&mut self) -> Result<Option<&mut Vec<u8>>> {
        self.destination.flush()?;
        let is_plain = self.compressor.is_none();
        let draft = self.destination.get_mut().get()?.draft().filter(|_| is_plain);
        Ok(draft.and_then(Draft::held_start))
    }

    /// Overwrites bytes already written, such as a header that holds a count.
    pub fn patch(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.attempt(|output| {
            let start = output.held_start()?.and_then(|start| start.get_mut(offset as usize..));
            if let Some(place) = start.and_then(|rest| rest.get_mut(..bytes.len())) {
                place.copy_from_slice(bytes);
                return Ok(());
            }
            output.seek(SeekFrom::Start(offset))?;
            output.destination.write_all(bytes)?;
            output.seek(SeekFrom::End(0))
        })
    }

    /// Puts a header before all that was written, if the start is [held](Self::hold_start).
    pub fn prepend(&mut self, header: &[u8]) -> Result<()> {
        self.attempt(|output| {
            let refusal = || Error::new(ErrorKind::Usage, "the start of the file was not held");
            output.held_start()?.ok_or_else(refusal)?.splice(..0, header.iter().copied());
            Ok(())
        })
    }

    fn seek(&mut self, to: SeekFrom) -> Result<()> {
        self.destination.flush()?;
        let draft = self.destination.get_mut().get()?.draft().filter(|_| self.compressor.is_none());
        let refusal = || Error::new(ErrorKind::Usage, "only a plain file can be patched");
        Ok(draft.and_then(Draft::as_seekable).ok_or_else(refusal)?.seek(to).map(drop)?)
    }

    /// Completes, syncs and closes the output, for a [`Publication`] of several files.
    pub fn stage(mut self) -> Result<Staged> {
        self.attempt(|output| {
            if let Some(compressor) = output.compressor.take() {
                compressor.finish(&mut output.destination, &output.context)?;
            }
            output.destination.flush()?;
            let draft = output.destination.get_mut().get()?.draft();
            Ok(draft.map_or(Ok(()), |draft| draft.close(output.context.syncs()))?)
        })?;
        Ok(Staged::written(match self.destination.into_parts().0.into_inner()? {
            Destination::File(file) => Some(file),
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
        let result = if self.failed {
            Err(Error::new(ErrorKind::Io, "an earlier write failed"))
        } else {
            self.context.check_cancelled().and_then(|()| action(self))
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

impl Destination {
    fn draft(&mut self) -> Option<&mut (dyn Draft + 'static)> {
        if let Self::File(file) = self { Some(&mut *file.draft) } else { None }
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::File(file) => &mut file.draft,
            Self::Direct(writer) => writer,
        }
    }
}

impl Write for ProcessOwned<Destination> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.get()?.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.get()?.writer().flush()
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Output").field(&self.name).finish()
    }
}

fn start_draft(location: &Location, is_private: bool) -> io::Result<Box<dyn Draft>> {
    location.store().create(location.key(), is_private).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Error::from(error).with_hint("make its folder first").into(),
        _ => error,
    })
}
