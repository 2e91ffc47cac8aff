//! The members of a ZIP archive, stored or deflated, each checked against its CRC.

use std::io::{self, Read};
use std::ops::Range;

use feedline_io::{Context, Error, ErrorKind, Input, ReadAt, Result};
use flate2::read::DeflateDecoder;

use super::malformed;

pub(super) const LOCAL: &[u8] = b"PK\x03\x04";
pub(super) const CENTRAL: &[u8] = b"PK\x01\x02";
pub(super) const END: &[u8] = b"PK\x05\x06";
pub(super) const END_64: &[u8] = b"PK\x06\x06";
pub(super) const LOCATOR_64: &[u8] = b"PK\x06\x07";
/// The extra field that holds 64-bit sizes.
pub(super) const EXTRA_64: u64 = 1;
/// A 32-bit field with this value is in that extra field.
pub(super) const IN_EXTRA: u64 = 0xffff_ffff;
pub(super) const STORED: u64 = 0;
pub(super) const DEFLATED: u64 = 8;

const LOCAL_SIZE: usize = 30;
const CENTRAL_SIZE: usize = 46;
const END_SIZE: usize = 22;
const END_64_SIZE: usize = 56;
const LOCATOR_SIZE: usize = 20;
/// No deflate stream inflates by more.
const GREATEST_RATIO: u64 = 1032;

/// The little-endian number in `bytes[range]`.
fn number(bytes: &[u8], range: Range<usize>) -> u64 {
    bytes[range].iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// The name in the member's header that starts `head`.
pub(super) fn first_name(head: &[u8]) -> Option<&[u8]> {
    let (header, rest) = head.split_at_checked(LOCAL_SIZE)?;
    rest.get(..number(header, 26..28) as usize).filter(|_| header.starts_with(LOCAL))
}

pub(super) fn is_empty_archive(head: &[u8]) -> bool {
    head.len() == END_SIZE && head.starts_with(END)
}

#[derive(Clone, Debug)]
pub(super) struct Member {
    pub(super) name: String,
    /// Its bytes once inflated.
    pub(super) size: u64,
    stored: Range<u64>,
    method: u64,
    is_encrypted: bool,
    crc: u32,
}

fn read(file: &dyn ReadAt, offset: u64, count: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    file.read_exact_at(&mut bytes, offset).map_err(|error| Error::from(error).at_offset(offset))?;
    Ok(bytes)
}

/// The members that the central directory lists.
pub(super) fn members(file: &dyn ReadAt) -> Result<Vec<Member>> {
    let (directory, count) = find_directory(file)?;
    let bytes = read(file, directory.start, (directory.end - directory.start) as usize)?;
    let (mut rest, mut members) = (&bytes[..], Vec::new());
    while !rest.is_empty() {
        let offset = directory.end - rest.len() as u64;
        members.push(member(&mut rest, file, directory.start).map_err(|e| e.at_offset(offset))?);
    }
    if members.len() as u64 != count {
        let message = format!("expected {count} members, found {}", members.len());
        return Err(malformed(message).at_offset(directory.start));
    }
    Ok(members)
}

/// Where the central directory is, and how many members it lists.
fn find_directory(file: &dyn ReadAt) -> Result<(Range<u64>, u64)> {
    let size = file.size()?;
    let start = size.saturating_sub((LOCATOR_SIZE + END_SIZE + usize::from(u16::MAX)) as u64);
    let tail = read(file, start, (size - start) as usize)?;
    let is_end = |at: &usize| {
        let end = &tail[*at..];
        end.len() >= END_SIZE
            && end.starts_with(END)
            && number(end, 20..22) as usize == end.len() - END_SIZE
    };
    let Some(at) = (0..tail.len()).rev().find(is_end) else {
        return Err(match b"PK".starts_with(&read(file, 0, size.min(2) as usize)?) {
            true => Error::new(ErrorKind::Truncated, "the archive has no end").at_offset(size),
            false => malformed("expected a ZIP archive, which an .npz is").at_offset(0),
        });
    };
    let (end, mut place) = (&tail[at..], start + at as u64);
    let (mut count, mut length, mut offset) =
        (number(end, 10..12), number(end, 12..16), number(end, 16..20));
    let locator = at.checked_sub(LOCATOR_SIZE).map(|at| &tail[at..]);
    if let Some(locator) = locator.filter(|locator| locator.starts_with(LOCATOR_64)) {
        place = number(locator, 8..16).min(place);
        let end = read(file, place, END_64_SIZE)?;
        let is_last =
            place + number(&end, 4..12).min(size) + 12 + LOCATOR_SIZE as u64 == start + at as u64;
        if !(end.starts_with(END_64) && is_last) {
            return Err(malformed("expected the archive's 64-bit end record").at_offset(place));
        }
        (count, length, offset) =
            (number(&end, 32..40), number(&end, 40..48), number(&end, 48..56));
    }
    match offset.checked_add(length) == Some(place) {
        true => Ok((offset..place, count)),
        false => {
            Err(malformed("the archive's directory is not where its end says").at_offset(place))
        }
    }
}

/// Takes an entry from the directory, and checks it against the member's own header.
fn member(directory: &mut &[u8], file: &dyn ReadAt, data_end: u64) -> Result<Member> {
    let broken = || malformed("the archive's directory is damaged");
    let mut take = |count: u64| directory.split_off(..count as usize).ok_or_else(broken);
    let entry = take(CENTRAL_SIZE as u64)?;
    let (name, extra) = (take(number(entry, 28..30))?, take(number(entry, 30..32))?);
    take(number(entry, 32..34))?;
    let mut wide =
        extra_field(extra, EXTRA_64).as_chunks().0.iter().map(|n| u64::from_le_bytes(*n));
    let mut field = |range| match number(entry, range) {
        IN_EXTRA => wide.next().ok_or_else(broken),
        narrow => Ok(narrow),
    };
    let (size, stored_size, offset) = (field(24..28)?, field(20..24)?, field(42..46)?);
    if !entry.starts_with(CENTRAL) || offset > data_end {
        return Err(broken());
    }
    let local = read(file, offset, LOCAL_SIZE + name.len())?;
    let start = offset + local.len() as u64 + number(&local, 28..30);
    let stored = start..start.saturating_add(stored_size);
    let method = number(entry, 10..12);
    let is_backed = match method {
        STORED => size == stored_size || entry[8] & 1 != 0,
        DEFLATED => size / GREATEST_RATIO <= stored_size,
        _ => true,
    };
    if first_name(&local) != Some(name) || stored.end > data_end || !is_backed {
        return Err(broken());
    }
    let (name, crc) = (String::from_utf8_lossy(name).into(), number(entry, 16..20) as u32);
    Ok(Member { name, size, stored, method, is_encrypted: entry[8] & 1 != 0, crc })
}

fn extra_field(mut extra: &[u8], wanted: u64) -> &[u8] {
    while let Some(header) = extra.split_off(..4)
        && let Some(field) = extra.split_off(..number(header, 2..4) as usize)
    {
        if number(header, 0..2) == wanted {
            return field;
        }
    }
    &[]
}

impl Member {
    /// Where its bytes start in the archive.
    pub(super) fn offset(&self) -> u64 {
        self.stored.start
    }

    /// Its bytes. The read that finds their end checks them.
    pub(super) fn open(
        &self,
        archive: &Input,
        context: &Context,
    ) -> Result<impl Read + Send + use<>> {
        let stored = archive.open_range(self.stored.clone(), context)?;
        let inner: Box<dyn Read + Send> = match (self.method, self.is_encrypted) {
            (STORED, false) => Box::new(stored),
            (DEFLATED, false) => Box::new(DeflateDecoder::new(stored)),
            (method, is_encrypted) => {
                let how = if is_encrypted {
                    "encrypted".into()
                } else {
                    format!("packed by method {method}")
                };
                return Err(Error::new(
                    ErrorKind::Unsupported,
                    format!("{:?} is {how}", self.name),
                )
                .at_offset(self.offset())
                .with_hint("save it with numpy.savez or numpy.savez_compressed"));
            }
        };
        Ok(Checked { inner, member: self.clone(), crc: crc32fast::Hasher::new() })
    }
}

struct Checked {
    inner: Box<dyn Read + Send>,
    member: Member,
    crc: crc32fast::Hasher,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Member { name, crc: wanted, stored, .. } = &self.member;
        let count = self.inner.read(buffer).map_err(|error| match error.downcast::<Error>() {
            Ok(ours) => ours,
            Err(error) => {
                malformed(format!("{name:?} cannot be inflated: {error}")).at_offset(stored.start)
            }
        })?;
        self.crc.update(&buffer[..count]);
        if count == 0 && !buffer.is_empty() {
            let found = self.crc.clone().finalize();
            if found != *wanted {
                let message =
                    format!("expected the CRC {wanted:08x} for {name:?}, found {found:08x}");
                return Err(Error::new(ErrorKind::Checksum, message)
                    .at_offset(stored.start)
                    .into());
            }
        }
        Ok(count)
    }
}
