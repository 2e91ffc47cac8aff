//! The headers of a tar file: ustar, GNU and pax.

use std::io::Write;
use std::ops::Range;

use feedline_io::{Context, Error, ErrorKind, Limit, Result};

use crate::{cut, malformed};

pub(super) const BLOCK: usize = 512;
const NAME: Range<usize> = 0..100;
const SIZE: Range<usize> = 124..136;
const SUM: Range<usize> = 148..156;
const TYPE: usize = 156;
const LINK: Range<usize> = 157..257;
const MAGIC: Range<usize> = 257..265;
const PREFIX: Range<usize> = 345..500;
const USTAR: &[u8] = b"ustar\x0000";
/// The most bytes in the headers before one member.
const LONGEST_EXTENSION: u64 = 1 << 20;
const LARGEST_OCTAL_SIZE: u64 = (1 << 33) - 1;

/// Whether a file starts with a tar header.
pub fn sniff(head: &[u8]) -> bool {
    head.first_chunk().is_some_and(has_sound_sum)
}

/// The bytes of a tar file, which are asked for in rising order.
pub(super) trait Archive {
    /// So many bytes at an offset, or all that are left.
    fn bytes(&mut self, offset: u64, size: usize) -> Result<&[u8]>;

    /// Says that nothing before this offset is needed any more.
    fn release(&mut self, _offset: u64) -> Result<()> {
        Ok(())
    }
}

/// What a header, with the headers that extend it, stands for.
pub(super) enum Entry {
    File(Range<u64>),
    /// With the start of the name that it leads to.
    Link(Vec<u8>),
    /// A folder, a device or a global header.
    Other,
    /// A block of zeros.
    End,
}

/// Reads the entry at `*at`, puts its name in `name`, and moves on to the next.
pub(super) fn read_entry(
    archive: &mut impl Archive,
    at: &mut u64,
    name: &mut Vec<u8>,
    context: &Context,
) -> Result<Entry> {
    let (start, mut stated_size) = (*at, None);
    name.clear();
    loop {
        let Some(header) = archive.bytes(*at, BLOCK)?.first_chunk::<BLOCK>() else {
            return Err(cut("the tar file ends without its end blocks"));
        };
        if is_zeros(header) && *at == start {
            return Ok(Entry::End);
        }
        if !has_sound_sum(header) {
            return Err(Error::new(ErrorKind::Checksum, "a tar header is damaged").at_offset(*at));
        }
        let (kind, data) = (header[TYPE], *at + BLOCK as u64);
        let size =
            number(&header[SIZE]).ok_or_else(|| malformed("a member's size is no number"))?;
        if matches!(kind, b'x' | b'X' | b'L' | b'K') {
            if size > LONGEST_EXTENSION.saturating_sub(data - start) {
                return Err(malformed("a member's extended headers are longer than 1 MiB"));
            }
            *at = data + size.next_multiple_of(BLOCK as u64);
            let content = archive.bytes(data, size as usize)?;
            match kind {
                _ if content.len() < size as usize => return Err(cut("a tar header is cut")),
                b'L' => until_nul(content).clone_into(name),
                b'K' => {}
                _ => read_pax(content, name, &mut stated_size)?,
            }
            continue;
        }
        if name.is_empty() {
            let prefix = until_nul(&header[PREFIX]);
            if &header[MAGIC] == USTAR && !prefix.is_empty() {
                name.extend_from_slice(prefix);
                name.push(b'/');
            }
            name.extend_from_slice(until_nul(&header[NAME]));
        }
        let size = if (b'1'..=b'6').contains(&kind) { 0 } else { stated_size.unwrap_or(size) };
        context.check_limit(Limit::RecordSize, size)?;
        let end = size.checked_next_multiple_of(BLOCK as u64).and_then(|it| it.checked_add(data));
        *at = end.filter(|&end| end < 1 << 62).ok_or_else(|| malformed("a member is too large"))?;
        return match kind {
            b'0' | 0 | b'7' if !name.ends_with(b"/") => Ok(Entry::File(data..data + size)),
            b'1' | b'2' => Ok(Entry::Link(until_nul(&header[LINK]).into())),
            b'S' | b'M' => Err(in_pieces()),
            _ => Ok(Entry::Other),
        };
    }
}

fn in_pieces() -> Error {
    Error::new(ErrorKind::Unsupported, "a member is sparse, or continues another volume")
        .with_hint("pack it again as one plain tar file")
}

pub(super) fn is_zeros(bytes: &[u8]) -> bool {
    bytes.first().is_none_or(|&first| first == 0)
        && bytes.iter().fold(0, |any, byte| any | byte) == 0
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

fn sum(header: &[u8; BLOCK]) -> u64 {
    let add = |bytes: &[u8]| bytes.iter().map(|&byte| u32::from(byte)).sum::<u32>();
    (add(header) - add(&header[SUM]) + 8 * u32::from(b' ')).into()
}

fn has_sound_sum(header: &[u8; BLOCK]) -> bool {
    number(&header[SUM]).is_some_and(|stated| stated == sum(header))
}

/// Octal text, or big-endian binary after a byte 0x80.
fn number(field: &[u8]) -> Option<u64> {
    let (digits, radix, zero) = match field {
        [0x80, binary @ ..] => (binary, 256, 0),
        _ => (until_nul(field).trim_ascii(), 8, b'0'),
    };
    digits.iter().try_fold(0u64, |number, byte| {
        let digit = Some(u64::from(byte.wrapping_sub(zero))).filter(|&digit| digit < radix)?;
        number.checked_mul(radix)?.checked_add(digit)
    })
}

/// Reads lines of `LENGTH key=value`.
fn read_pax(mut lines: &[u8], name: &mut Vec<u8>, size: &mut Option<u64>) -> Result<()> {
    let decimal = |digits: &[u8]| str::from_utf8(digits).ok()?.parse::<u64>().ok();
    let invalid = || malformed("a pax header is damaged");
    while !is_zeros(lines) {
        let space = lines.iter().position(|&byte| byte == b' ').ok_or_else(invalid)?;
        let line = decimal(&lines[..space]).and_then(|length| lines.split_off(..length as usize));
        let pair = line.and_then(|line| line.get(space + 1..)?.strip_suffix(b"\n"));
        let pair = pair.ok_or_else(invalid)?;
        if let Some(path) = pair.strip_prefix(b"path=") {
            path.clone_into(name);
        } else if let Some(digits) = pair.strip_prefix(b"size=") {
            *size = Some(decimal(digits).ok_or_else(invalid)?);
        } else if pair.starts_with(b"GNU.sparse.") {
            return Err(in_pieces());
        }
    }
    Ok(())
}

/// Appends a file as the original's writer does, with a time of 0. Its content is two parts.
pub(super) fn write_member(name: &str, content: [&[u8]; 2], out: &mut Vec<u8>) -> Result<()> {
    if !name.is_ascii() || name.len() > NAME.len() {
        let rest = " path=\n".len() + name.len();
        let digits = |length: usize| length.ilog10() as usize + 1;
        let line = format!("{} path={name}\n", rest + digits(rest + digits(rest)));
        write_entry(b"././@PaxHeader", b'x', [line.as_bytes(), &[]], out)?;
    }
    write_entry(&name.as_bytes()[..name.len().min(NAME.len())], b'0', content, out)
}

fn write_entry(name: &[u8], kind: u8, content: [&[u8]; 2], out: &mut Vec<u8>) -> Result<()> {
    let size = content[0].len() + content[1].len();
    if size as u64 > LARGEST_OCTAL_SIZE {
        return Err(Error::new(ErrorKind::Limit, "a field must be smaller than 8 GiB"));
    }
    let mut header = [0; BLOCK];
    header[..name.len()].copy_from_slice(name);
    write!(&mut header[100..], "0000444\0{0:07}\0{0:07}\0{size:011o}\0{0:011}", 0)?;
    header[TYPE] = kind;
    header[MAGIC].copy_from_slice(USTAR);
    for owner in [265, 297] {
        header[owner..][..7].copy_from_slice(b"bigdata");
    }
    let sum = sum(&header);
    write!(&mut header[SUM], "{sum:06o}\0 ")?;
    [&header, content[0], content[1]].iter().for_each(|part| out.extend_from_slice(part));
    out.resize(out.len() + size.next_multiple_of(BLOCK) - size, 0);
    Ok(())
}
