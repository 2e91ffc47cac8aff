//! Writing a ZIP archive from start to end, with 64-bit sizes and no date.
//!
//! The `zip` crate would deflate a member on one thread, and on a pipe put its sizes after it.

use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};

use feedline_io::{CHUNK_BYTES, Compression, Context, Error, ErrorKind, Output, ReadAt, Result};

use super::zip_reader::{END, LOCAL};

const CENTRAL: &[u8] = b"PK\x01\x02";
const END_64: &[u8] = b"PK\x06\x06";
const LOCATOR_64: &[u8] = b"PK\x06\x07";
/// The extra field that holds 64-bit sizes.
const EXTRA_64: u64 = 1;
/// A 32-bit field with this value is in that extra field.
const IN_EXTRA: u64 = 0xffff_ffff;
const STORED: u64 = 0;
const DEFLATED: u64 = 8;
/// The first version with 64-bit sizes.
const VERSION: u64 = 45;
const UTF8_NAMES: u64 = 1 << 11;
/// 1 January 1980, the first that ZIP has, as NumPy writes it too.
const DATE: u64 = 1 << 5 | 1;

/// Writes the bytes of a member. It may be asked more than once.
pub(super) type Content<'a> = &'a dyn Fn(&mut dyn Write) -> Result<()>;

pub(super) struct ZipWriter<'a> {
    output: Output,
    deflate: bool,
    context: &'a Context,
    offset: u64,
    directory: Vec<u8>,
    members: u64,
}

/// Appends little-endian numbers, each given with its width in bytes.
fn put(out: &mut Vec<u8>, numbers: &[(usize, u64)]) {
    numbers
        .iter()
        .for_each(|(width, number)| out.extend_from_slice(&number.to_le_bytes()[..*width]));
}

impl<'a> ZipWriter<'a> {
    pub(super) fn new(output: Output, deflate: bool, context: &'a Context) -> Self {
        Self { output, deflate, context, offset: 0, directory: Vec::new(), members: 0 }
    }

    /// Adds a member. Its sizes and CRC are found first and put before it, so that an output need
    /// not seek, and a reader need not either.
    pub(super) fn add(&mut self, name: &str, content: Content) -> Result<()> {
        if self.deflate {
            return self.add_deflated(name, content);
        }
        let mut measure =
            Measure { inner: io::sink(), size: 0, crc: Some(crc32fast::Hasher::new()) };
        content(&mut measure)?;
        let crc = measure.crc.unwrap_or_default().finalize();
        self.start_member(name, STORED, crc, measure.size, measure.size)?;
        content(&mut self.output)
    }

    /// A gzip member is the same deflate stream and CRC, and [`Output`] makes one on all threads.
    fn add_deflated(&mut self, name: &str, content: Content) -> Result<()> {
        const GZIP_HEADER: u64 = 10;
        const GZIP_TRAILER: u64 = 8;
        let mut file = feedline_io::temp_file(self.context)?;
        let gzip = Output::from_writer("a temporary file", file.try_clone()?, self.context);
        let mut measure =
            Measure { inner: gzip.compressed(Compression::Gzip, None)?, size: 0, crc: None };
        content(&mut measure)?;
        measure.inner.finish()?;
        let (trailer, mut crc) = (file.size()? - GZIP_TRAILER, [0; 4]);
        file.read_exact_at(&mut crc, trailer)?;
        self.start_member(
            name,
            DEFLATED,
            u32::from_le_bytes(crc),
            measure.size,
            trailer - GZIP_HEADER,
        )?;
        file.seek(SeekFrom::Start(GZIP_HEADER))?;
        let mut stream = BufReader::with_capacity(CHUNK_BYTES, file.take(trailer - GZIP_HEADER));
        Ok(io::copy(&mut stream, &mut self.output).map(drop)?)
    }

    fn start_member(
        &mut self,
        name: &str,
        method: u64,
        crc: u32,
        size: u64,
        stored: u64,
    ) -> Result<()> {
        let too_long = |_| Error::new(ErrorKind::Limit, "a name is too long for a ZIP archive");
        let length = u16::try_from(name.len()).map_err(too_long)?.into();
        let mut shared = Vec::new();
        put(&mut shared, &[(2, VERSION), (2, UTF8_NAMES), (2, method), (2, 0), (2, DATE)]);
        put(&mut shared, &[(4, crc.into()), (4, IN_EXTRA), (4, IN_EXTRA), (2, length)]);

        let mut local = [LOCAL, &shared].concat();
        put(&mut local, &[(2, 20)]);
        local.extend_from_slice(name.as_bytes());
        put(&mut local, &[(2, EXTRA_64), (2, 16), (8, size), (8, stored)]);

        let entry = &mut self.directory;
        entry.extend_from_slice(CENTRAL);
        put(entry, &[(2, VERSION)]);
        entry.extend_from_slice(&shared);
        // The extra field's length; no comment, disk number or attributes; the offset.
        put(entry, &[(2, 28), (2, 0), (2, 0), (2, 0), (4, 0), (4, IN_EXTRA)]);
        entry.extend_from_slice(name.as_bytes());
        put(entry, &[(2, EXTRA_64), (2, 24), (8, size), (8, stored), (8, self.offset)]);

        self.members += 1;
        self.offset += local.len() as u64 + stored;
        Ok(self.output.write_all(&local)?)
    }

    pub(super) fn finish(self) -> Result<Output> {
        let Self { mut output, offset, directory: mut end, members, .. } = self;
        let length = end.len() as u64;
        // NumPy knows an empty archive only if it starts with the plain end record.
        if members > 0 {
            end.extend_from_slice(END_64);
            put(&mut end, &[(8, 44), (2, VERSION), (2, VERSION), (4, 0), (4, 0)]);
            put(&mut end, &[(8, members), (8, members), (8, length), (8, offset)]);
            end.extend_from_slice(LOCATOR_64);
            put(&mut end, &[(4, 0), (8, offset + length), (4, 1)]);
        }
        let few = members.min(u16::MAX.into());
        end.extend_from_slice(END);
        put(&mut end, &[(2, 0), (2, 0), (2, few), (2, few)]);
        put(&mut end, &[(4, length.min(IN_EXTRA)), (4, offset.min(IN_EXTRA)), (2, 0)]);
        output.write_all(&end)?;
        Ok(output)
    }
}

struct Measure<W> {
    inner: W,
    size: u64,
    crc: Option<crc32fast::Hasher>,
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
