//! The members of a ZIP archive, as streams that can be read side by side.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use zip::read::{ArchiveOffset, Config};
use zip::result::{ZipError, ZipResult};
use zip::{CompressionMethod, ZipArchive};

use super::gzip_view::GzipView;
use super::{END, LOCAL, MemberSizes};
use crate::{Context, Error, ErrorKind, Input, ReadAt, Result};

const LOCAL_SIZE: usize = 30;
const END_SIZE: usize = 22;
/// The two records that ZIP64 puts before the end.
const END_64_SIZE: u64 = 76;
/// No deflate stream inflates by more.
const GREATEST_RATIO: u64 = 1032;

/// The name in the member's header that starts `head`.
pub fn first_name(head: &[u8]) -> Option<&[u8]> {
    let (header, rest) = head.split_at_checked(LOCAL_SIZE)?;
    let length = u16::from_le_bytes([header[26], header[27]]);
    rest.get(..length.into()).filter(|_| header.starts_with(LOCAL))
}

/// Whether `head` is all of an archive that has no member.
pub fn is_empty_archive(head: &[u8]) -> bool {
    head.len() == END_SIZE && head.starts_with(END)
}

/// A file or a folder in an archive.
#[derive(Clone, Debug)]
pub struct ZipMember {
    /// Its path. That of a folder ends in `/`.
    pub name: String,
    /// Its bytes once inflated.
    pub size: u64,
    stored: Range<u64>,
    /// None if it is encrypted.
    method: Option<CompressionMethod>,
    crc: u32,
}

/// The members, if the file is one archive whose headers all agree with its directory.
pub fn members(file: &dyn ReadAt) -> Result<Vec<ZipMember>> {
    let size = file.size()?;
    check_end(file, size)?;
    let members = list(BufReader::new(Cursor { file, offset: 0, size }));
    members.map_err(|error| match error {
        ZipError::Io(error) if error.kind() != io::ErrorKind::UnexpectedEof => error.into(),
        damage => malformed(format!("the archive's directory is damaged: {damage}")),
    })
}

/// ZIP readers pass over bytes around an archive, and cannot tell a cut archive from another file.
fn check_end(file: &dyn ReadAt, size: u64) -> Result<()> {
    let start = size.saturating_sub(END_SIZE as u64 + u64::from(u16::MAX));
    let mut tail = vec![0; (size - start) as usize];
    file.read_exact_at(&mut tail, start)?;
    let is_end = |&(comment, end): &(usize, &[u8])| {
        end.starts_with(END) && end.ends_with(&(comment as u16).to_le_bytes())
    };
    if let Some((comment, end)) = tail.windows(END_SIZE).rev().enumerate().find(is_end) {
        let number =
            |at: usize| u32::from_le_bytes([end[at], end[at + 1], end[at + 2], end[at + 3]]);
        let directory = [number(12), number(16)];
        let gap =
            (size - (END_SIZE + comment) as u64).checked_sub(directory.map(u64::from).iter().sum());
        let is_alone = directory.contains(&u32::MAX) || matches!(gap, Some(0 | END_64_SIZE));
        let misplaced = || malformed("the archive's directory is not where its end says");
        return is_alone.then_some(()).ok_or_else(misplaced);
    }
    let head = &mut tail[..size.min(2) as usize];
    file.read_exact_at(head, 0)?;
    Err(if LOCAL.starts_with(head) {
        Error::new(ErrorKind::Truncated, "the archive has no end").at_offset(size)
    } else {
        malformed("expected a ZIP archive").at_offset(0)
    })
}

fn list(file: impl Read + Seek) -> ZipResult<Vec<ZipMember>> {
    // Its own search for the directory can land on the second entry of a ZIP64 archive.
    let config = Config { archive_offset: ArchiveOffset::Known(0) };
    let mut archive = ZipArchive::with_config(config, file)?;
    if archive.offset() > 0 {
        return Err(ZipError::InvalidArchive("other bytes come before it".into()));
    }
    archive.validate_header_consistency()?;
    let count = archive.len();
    let member = |index| {
        let entry = archive.by_index_raw(index)?;
        let (size, stored_size) = (entry.size(), entry.compressed_size());
        let method = (!entry.encrypted()).then_some(entry.compression());
        let is_backed = match method {
            Some(CompressionMethod::STORE) => size == stored_size,
            Some(CompressionMethod::DEFLATE) => size / GREATEST_RATIO <= stored_size,
            _ => true,
        };
        let start = entry.data_start().filter(|_| is_backed);
        let start = start.ok_or(ZipError::InvalidArchive("a size is false".into()))?;
        let (name, stored) = (entry.name()?.into(), start..start.saturating_add(stored_size));
        Ok(ZipMember { name, size, stored, method, crc: entry.crc32() })
    };
    (0..count).map(member).collect()
}

struct Cursor<'a> {
    file: &'a dyn ReadAt,
    offset: u64,
    size: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&count| self.offset += count as u64)
    }
}

impl Seek for Cursor<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(step) => self.size.checked_add_signed(step),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
        };
        self.offset = offset.filter(|&at| at <= self.size).ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(self.offset)
    }
}

impl ZipMember {
    /// Where its bytes start in the archive.
    pub fn offset(&self) -> u64 {
        self.stored.start
    }

    /// Its bytes. The read that finds their end checks them.
    ///
    /// The `zip` crate's own reader borrows the archive, so it could give only one column at a time.
    pub fn open(&self, archive: &Input, context: &Context) -> Result<impl Read + Send + use<>> {
        let stored = archive.open_range(self.stored.clone(), context)?;
        let inner: Box<dyn Read + Send> = if self.is_deflated()? {
            Box::new(DeflateDecoder::new(stored))
        } else {
            Box::new(stored)
        };
        Ok(Checked { inner: CrcReader::new(inner), member: self.clone() })
    }

    /// The member as a gzip file, which can be read any number of times with no copy on disk.
    pub fn as_input(&self, archive: &Arc<dyn ReadAt>, name: &str) -> Result<Input> {
        let stored = self.stored.end - self.stored.start;
        let sizes = MemberSizes { crc: self.crc, inflated: self.size, stored };
        let view = GzipView::new(Arc::clone(archive), self.offset(), sizes, self.is_deflated()?);
        Input::from_read_at(name, view)
    }

    fn is_deflated(&self) -> Result<bool> {
        match self.method {
            Some(CompressionMethod::STORE) => Ok(false),
            Some(CompressionMethod::DEFLATE) => Ok(true),
            other => {
                let how = other.map_or("encrypted".into(), |method| format!("packed by {method}"));
                Err(Error::new(ErrorKind::Unsupported, format!("{:?} is {how}", self.name))
                    .at_offset(self.offset())
                    .with_hint("unpack it first, or pack it with deflate"))
            }
        }
    }
}

#[cold]
fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Malformed, message)
}

struct Checked {
    inner: CrcReader<Box<dyn Read + Send>>,
    member: ZipMember,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let ZipMember { name, crc: wanted, stored, .. } = &self.member;
        let count = self.inner.read(buffer).map_err(|error| {
            error.downcast::<Error>().unwrap_or_else(|error| {
                malformed(format!("{name:?} cannot be inflated: {error}")).at_offset(stored.start)
            })
        })?;
        let found = self.inner.crc().sum();
        if count == 0 && !buffer.is_empty() && found != *wanted {
            let message = format!("expected the CRC {wanted:08x} for {name:?}, found {found:08x}");
            return Err(Error::new(ErrorKind::Checksum, message).at_offset(stored.start).into());
        }
        Ok(count)
    }
}
