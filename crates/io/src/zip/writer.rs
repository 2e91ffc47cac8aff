//! Writing a ZIP archive from start to end.
//!
//! The `zip` crate would deflate a member on one thread, and on a pipe put its sizes after it.

use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};

use flate2::Crc;

use super::{Directory, MemberSizes};
use crate::{CHUNK_BYTES, Compression, Context, Output, ReadAt, Result};

/// Writes the bytes of a member. It may be asked more than once.
pub type Content<'a> = &'a dyn Fn(&mut dyn Write) -> Result<()>;

/// Writes an archive whose members can each be made more than once.
#[derive(Debug)]
pub struct ZipWriter<'a> {
    output: Output,
    deflate: bool,
    context: &'a Context,
    directory: Directory,
}

impl<'a> ZipWriter<'a> {
    /// Starts an archive.
    pub fn new(output: Output, deflate: bool, context: &'a Context) -> Self {
        Self { output, deflate, context, directory: Directory::default() }
    }

    /// Adds a member. Its sizes and CRC are found first and put before it, so that an output need
    /// not seek, and a reader need not either.
    pub fn add(&mut self, name: &str, content: Content) -> Result<()> {
        if self.deflate {
            return self.add_deflated(name, content);
        }
        let mut measure = Measure { inner: io::sink(), size: 0, crc: Some(Crc::new()) };
        content(&mut measure)?;
        let crc = measure.crc.unwrap_or_default().sum();
        let sizes = MemberSizes { crc, inflated: measure.size, stored: measure.size };
        self.output.write_all(&self.directory.add(name, false, sizes)?)?;
        content(&mut self.output)
    }

    /// A gzip member is the same deflate stream and CRC, and [`Output`] makes one on all threads.
    fn add_deflated(&mut self, name: &str, content: Content) -> Result<()> {
        const GZIP_HEADER: u64 = 10;
        const GZIP_TRAILER: u64 = 8;
        let mut file = crate::temp_file(self.context)?;
        let gzip = Output::from_writer("a temporary file", file.try_clone()?, self.context);
        let mut measure =
            Measure { inner: gzip.compressed(Compression::Gzip, None)?, size: 0, crc: None };
        content(&mut measure)?;
        measure.inner.finish()?;
        let (trailer, mut crc) = (file.size()? - GZIP_TRAILER, [0; 4]);
        file.read_exact_at(&mut crc, trailer)?;
        let (crc, stored) = (u32::from_le_bytes(crc), trailer - GZIP_HEADER);
        let sizes = MemberSizes { crc, inflated: measure.size, stored };
        self.output.write_all(&self.directory.add(name, true, sizes)?)?;
        file.seek(SeekFrom::Start(GZIP_HEADER))?;
        let mut stream = BufReader::with_capacity(CHUNK_BYTES, file.take(stored));
        Ok(io::copy(&mut stream, &mut self.output).map(drop)?)
    }

    /// Ends the archive.
    pub fn finish(mut self) -> Result<Output> {
        self.output.write_all(&self.directory.finish())?;
        Ok(self.output)
    }
}

struct Measure<W> {
    inner: W,
    size: u64,
    crc: Option<Crc>,
}

impl<W: Write> Write for Measure<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write_all(bytes)?;
        self.size += bytes.len() as u64;
        self.crc.iter_mut().for_each(|crc| crc.update(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
