//! Supplies the checksums that would otherwise stop the fuzzer at the door.

use std::io::Read;

use crc32c::{crc32c, crc32c_append};

use crate::BORDER;

/// The little-endian number of `size` bytes at `at`.
fn number(bytes: &[u8], at: usize, size: usize) -> Option<usize> {
    let bytes = bytes.get(at..)?.get(..size)?;
    Some(bytes.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
}

/// Makes both checksums of each TFRecord frame right, as far as the lengths lead.
pub fn seal_tfrecord(mut rest: &mut [u8]) -> Option<()> {
    let masked = |bytes: &[u8]| crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8);
    loop {
        for size in [8, number(rest, 0, 8)?] {
            let sum = masked(rest.split_off_mut(..size)?);
            rest.split_off_mut(..4)?.copy_from_slice(&sum.to_le_bytes());
        }
    }
}

/// Makes the checksums of a cache's footer and rows right.
pub fn seal_cache(file: &mut [u8]) -> Option<()> {
    const HEADER: usize = 12;
    const WORDS: usize = 14 * 8;
    let seal = |file: &mut [u8], seed: usize, start: usize, end: usize| {
        let (bytes, sum) = file.get_mut(start..end)?.split_last_chunk_mut()?;
        *sum = crc32c_append(seed as u32, bytes).to_le_bytes();
        Some(())
    };
    let footer = file.len().checked_sub(WORDS + 4 + 8)?;
    seal(file, 0, footer, footer + WORDS + 4)?;
    let (row_size, index) = (number(file, footer, 4)?, number(file, footer + 8, 4)?);
    (0..).try_for_each(|row| {
        let start_of = |row: usize| match row_size {
            0 => number(&file[..footer], index + 8 * row, 8),
            _ => Some(HEADER + row * (row_size + 4)),
        };
        let (start, end) = (start_of(row)?, start_of(row + 1)?);
        seal(file.get_mut(..index.min(footer))?, row, start, end)
    })
}

/// `text` as BGZF, in small blocks that are stored, and the block that marks the end.
pub fn bgzf(text: &[u8]) -> Vec<u8> {
    let block = |text: &[u8]| {
        let size = text.len() as u16;
        let deflated = match size {
            0 => vec![3, 0],
            _ => [&[1][..], &size.to_le_bytes(), &(!size).to_le_bytes(), text].concat(),
        };
        let head = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0";
        let stored = (deflated.len() as u16 + 25).to_le_bytes();
        let [crc, size] = [crc32fast::hash(text), size.into()].map(u32::to_le_bytes);
        [&head[..], &stored, &deflated, &crc, &size].concat()
    };
    text.chunks(300).chain([&[][..]]).flat_map(block).collect()
}

/// A ZIP archive of stored members, from a name and a content in turn.
pub fn zip(parts: &[&[u8]]) -> Vec<u8> {
    let (mut archive, mut directory, members) = (Vec::new(), Vec::new(), parts.as_chunks().0);
    let word = |number: usize| (number as u32).to_le_bytes();
    for &[name, content] in members {
        let (crc, size) = (crc32fast::hash(content).to_le_bytes(), word(content.len()));
        let entry = [&[0; 10][..], &crc, &size, &size, &word(name.len())].concat();
        directory.extend(
            [&b"PK\x01\x02\0\0"[..], &entry, &[0; 10], &word(archive.len()), name].concat(),
        );
        archive.extend([&b"PK\x03\x04"[..], &entry, name, content].concat());
    }
    let (counts, size, start) = (word(members.len() * 0x1_0001), directory.len(), archive.len());
    [&archive, &directory, &b"PK\x05\x06\0\0\0\0"[..], &counts, &word(size), &word(start), &[0; 2]]
        .concat()
}

/// The parts from which [`zip`] makes the same members.
pub fn unzip(archive: &[u8]) -> Option<Vec<u8>> {
    let mut parts = Vec::new();
    for entry in memchr::memmem::find_iter(archive, b"PK\x01\x02") {
        let field = |at, size| number(archive, entry + at, size);
        let (name_size, local) = (field(28, 2)?, field(42, 4)?);
        let start = local + 30 + name_size + number(archive, local + 28, 2)?;
        let mut content = archive.get(start..start + field(20, 4)?)?.to_vec();
        if field(10, 2)? != 0 {
            let deflated = std::mem::take(&mut content);
            flate2::read::DeflateDecoder::new(&deflated[..]).read_to_end(&mut content).ok()?;
        }
        parts.extend([archive.get(entry + 46..)?.get(..name_size)?.to_vec(), content]);
    }
    Some(parts.join(BORDER))
}
