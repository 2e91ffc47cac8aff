//! Finding the pages of a column chunk by their headers, and reading any of them.

use std::ops::Range;
use std::sync::Arc;

use feedline_io::{Error, ErrorKind, Limit, Pooled, Result};
use parquet::basic::{Compression, Type as Physical};

use super::encodings::to_plain;
use super::file::{Leaf, OpenFile};
use super::header::{Content, Header, encoding};
use super::inflate::{check_size, inflate};
use super::runs::{Runs, SLACK};
use crate::parquet::fault::{is_damage, malformed};

/// The first look at a header, which is enough unless it holds long statistics.
const HEADER_BYTES: u64 = 512;
const LONGEST_HEADER: u64 = 16 << 20;
/// A chunk up to this size is read at once, headers and all.
const SMALL_CHUNK: u64 = 8 << 10;
/// A budget of no more than this for each column is small.
const TIGHT_COLUMN_BYTES: u64 = 8 << 20;

/// Where a page is, and what its header says.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) offset: u64,
    pub(super) header: Header,
}

/// The pages of one column chunk.
pub(super) struct Chunk {
    pub(super) leaf: Arc<Leaf>,
    codec: Compression,
    start: u64,
    /// The first bytes of the chunk, if they have been read.
    held: Vec<u8>,
    pub(super) dictionary: Option<Place>,
    /// The data pages, up to any damage.
    pub(super) places: Vec<Place>,
    /// The bytes of all those.
    pub(super) stored_size: u64,
}

/// A data page, inflated.
pub(super) struct Page {
    /// They end in [`SLACK`].
    pub(super) bytes: Pooled<u8>,
    pub(super) offset: u64,
    pub(super) start: Position,
}

/// How far a page has been read.
#[derive(Clone)]
pub(super) struct Position {
    pub(super) repetition: Runs,
    pub(super) definition: Runs,
    pub(super) levels_left: usize,
    pub(super) values: Cursor,
}

/// The values of a page that have not been read.
#[derive(Clone)]
pub(super) enum Cursor {
    Plain(Range<usize>),
    /// Of a dictionary's entries. Booleans are their own indices.
    Indices(Runs),
}

/// A dictionary page, inflated.
pub(super) struct Dictionary {
    /// They end in [`SLACK`].
    pub(super) bytes: Pooled<u8>,
    pub(super) count: usize,
    /// Where each entry starts and how long it is, unless they are numbers.
    pub(super) strings: Vec<[u32; 2]>,
}

impl Chunk {
    /// Reads the headers. Damage among them is given apart, to be reported after the rows before it.
    ///
    /// The pages go on until they have the footer's count of values, as other readers have it,
    /// since some writers misstate the chunk's size.
    pub(super) fn open(
        file: &OpenFile,
        leaf: &Arc<Leaf>,
        group: usize,
    ) -> Result<(Self, Option<Error>)> {
        file.footer.check_chunk(group, leaf.index)?;
        let metadata = file.footer.metadata.row_group(group).column(leaf.index);
        let (range, limit) =
            (file.footer.chunk_range(metadata), file.footer.next_start(group, leaf.index));
        let size = range.end - range.start;
        let mut held = vec![0; if size <= SMALL_CHUNK { size as usize } else { 0 }];
        file.read(&mut held, range.start)?;
        let (leaf, codec, start) = (Arc::clone(leaf), metadata.compression(), range.start);
        let places = Vec::with_capacity(1);
        let mut chunk = Self { leaf, codec, start, held, dictionary: None, places, stored_size: 0 };
        let mut left = metadata.num_values() as u64;
        while left > 0 {
            let offset = start + chunk.stored_size;
            match chunk.add_page(file, offset..range.end, limit, &mut left) {
                Ok(()) => {}
                Err(error) if is_damage(&error) => {
                    let error = chunk.locate(offset, error);
                    return Ok((chunk, Some(error)));
                }
                Err(error) => return Err(chunk.locate(offset, error)),
            }
        }
        Ok((chunk, None))
    }

    /// The size of the dictionary and the largest page, inflated.
    pub(super) fn held_bytes(&self) -> u64 {
        let largest = self.places.iter().map(|place| place.header.bytes()).max();
        largest.unwrap_or(0) + self.dictionary.map_or(0, |place| place.header.bytes())
    }

    pub(super) fn locate(&self, offset: u64, error: Error) -> Error {
        error.in_column(self.leaf.stored.path().string()).at_offset(offset)
    }

    fn add_page(
        &mut self,
        file: &OpenFile,
        rest: Range<u64>,
        limit: u64,
        left: &mut u64,
    ) -> Result<()> {
        let offset = rest.start;
        if offset == limit {
            return Err(malformed(format!("the pages end {left} values too early")));
        }
        let header = self.header(file, rest, limit)?;
        let (count, size) =
            (u64::from(header.count), u64::from(header.length) + u64::from(header.stored_size));
        if offset + size > limit {
            return Err(malformed("a page reaches beyond its column"));
        }
        file.context.check_limit(Limit::BlockSize, header.bytes())?;
        match header.content {
            Content::Dictionary if self.dictionary.is_some() || !self.places.is_empty() => {
                return Err(malformed("a dictionary is not the first page of its column"));
            }
            Content::Dictionary => self.dictionary = Some(Place { offset, header }),
            _ if count > *left => {
                return Err(malformed(format!("a page claims {count} values, of {left} left")));
            }
            _ => {
                // Levels are run-length encoded: a few bytes can stand for any number of values.
                file.context.check_limit(Limit::BlockSize, count * 4)?;
                self.places.push(Place { offset, header });
                *left -= count;
            }
        }
        self.stored_size += size;
        Ok(())
    }

    /// It looks beyond the `rest` of the chunk only if it must, since that may not have been fetched.
    fn header(&self, file: &OpenFile, rest: Range<u64>, limit: u64) -> Result<Header> {
        let offset = rest.start;
        let held = self.held.get((offset - self.start) as usize..);
        if let Some(header) = held.and_then(Header::parse) {
            return Ok(header);
        }
        let (room, within) =
            ((limit - offset).min(LONGEST_HEADER), rest.end.saturating_sub(offset));
        let mut bytes = Vec::new();
        while (bytes.len() as u64) < room {
            let bound = if (bytes.len() as u64) < within { within.min(room) } else { room };
            bytes.resize((bytes.len() as u64 * 8).max(HEADER_BYTES).min(bound) as usize, 0);
            file.read(&mut bytes, offset)?;
            if let Some(header) = Header::parse(&bytes) {
                return Ok(header);
            }
        }
        Err(malformed("expected a page header"))
    }

    fn inflated(&self, file: &OpenFile, &Place { offset, header }: &Place) -> Result<Pooled<u8>> {
        let (start, stored_size) = (offset + u64::from(header.length), header.stored_size as usize);
        let mut stored = page_buffer(file, stored_size + SLACK)?;
        let data = &mut stored[..stored_size];
        match self
            .held
            .get((start - self.start) as usize..)
            .and_then(|rest| rest.get(..stored_size))
        {
            Some(held) => data.copy_from_slice(held),
            None => file.read(data, start)?,
        }
        if header.checksum.is_some_and(|checksum| checksum != crc32fast::hash(data)) {
            return Err(Error::new(ErrorKind::Checksum, "the page does not match its checksum"));
        }
        let levels = match header.content {
            _ if self.codec == Compression::UNCOMPRESSED => return Ok(stored),
            Content::DataApart { is_compressed: false, .. } => return Ok(stored),
            Content::DataApart { level_bytes, .. } => (level_bytes[0] + level_bytes[1]) as usize,
            _ => 0,
        };
        let size = header.size as usize;
        check_size(self.codec, stored_size as u64, size as u64)?;
        if levels > size.min(stored_size) {
            return Err(malformed("a page's levels are larger than the page"));
        }
        let mut bytes = page_buffer(file, size + SLACK)?;
        bytes[..levels].copy_from_slice(&data[..levels]);
        inflate(self.codec, &data[levels..], &mut bytes[levels..size]).map(|()| bytes)
    }

    pub(super) fn read_dictionary(&self, file: &OpenFile) -> Result<Option<Arc<Dictionary>>> {
        let Some(place) = &self.dictionary else { return Ok(None) };
        let read = || {
            let (bytes, count) = (self.inflated(file, place)?, place.header.count as usize);
            let (mut rest, mut strings) = (0..bytes.len() - SLACK, Vec::new());
            let is_plain =
                matches!(place.header.encoding, encoding::PLAIN | encoding::PLAIN_DICTIONARY);
            let is_whole = match self.leaf.width {
                Some(width) => {
                    count.checked_mul(width.max(1)).is_some_and(|size| size <= rest.len())
                }
                None => {
                    plain_strings(&bytes, &mut rest, count, |string| strings.push(string)).is_some()
                }
            };
            if !(is_plain && is_whole) {
                return Err(malformed(format!("a dictionary does not hold its {count} values")));
            }
            if let (Physical::FIXED_LEN_BYTE_ARRAY, Some(width)) =
                (self.leaf.stored.physical_type(), self.leaf.width)
            {
                strings.extend((0..count).map(|at| [(at * width) as u32, width as u32]));
            }
            Ok(Some(Arc::new(Dictionary { bytes, count, strings })))
        };
        read().map_err(|error| self.locate(place.offset, error))
    }

    pub(super) fn read_page(&self, file: &OpenFile, place: &Place) -> Result<Page> {
        let page = self.inflated(file, place).and_then(|bytes| self.page(file, place, bytes));
        page.map_err(|error| self.locate(place.offset, error))
    }

    fn page(&self, file: &OpenFile, place: &Place, mut bytes: Pooled<u8>) -> Result<Page> {
        let (header, stored) = (&place.header, &self.leaf.stored);
        let (mut rest, levels_left) = (0..bytes.len() - SLACK, header.count as usize);
        let mut levels =
            |kind, most| levels(header, kind, most, &bytes, &mut rest).ok_or_else(damaged);
        let (repetition, definition) =
            (levels(0, stored.max_rep_level())?, levels(1, stored.max_def_level())?);
        let values = match (header.encoding, stored.physical_type()) {
            (encoding::PLAIN, Physical::BOOLEAN) => Cursor::Indices(Runs::packed(rest, 1)),
            (encoding::RLE, Physical::BOOLEAN) => {
                Cursor::Indices(Runs::new(take_sized(&bytes, &mut rest).unwrap_or(0..0), 1))
            }
            (encoding::PLAIN, _) => Cursor::Plain(rest),
            _ if header.has_indices() && stored.physical_type() != Physical::BOOLEAN => {
                match take(&mut rest, 1).map_or(0, |width| bytes[width.start]) {
                    bits @ ..=32 => Cursor::Indices(Runs::new(rest, bits.into())),
                    _ => return Err(damaged()),
                }
            }
            (other, _) => {
                let (mut levels, mut left, mut count) = (definition.clone(), levels_left, 0);
                while left > 0 {
                    let (level, run) = levels.next_run(&bytes, left).ok_or_else(damaged)?;
                    count += if level == stored.max_def_level() as u32 { run } else { 0 };
                    left -= run;
                }
                let plain =
                    to_plain(other, &bytes[rest.clone()], count, &self.leaf, &file.context)?;
                bytes.truncate(rest.start);
                bytes.extend_from_slice(&plain);
                bytes.extend([0; SLACK]);
                Cursor::Plain(rest.start..rest.start + plain.len())
            }
        };
        // Strings are found by offsets of 32 bits.
        u32::try_from(bytes.len())
            .map_err(|_| Error::new(ErrorKind::Limit, "a page is over 4 GiB"))?;
        let start = Position { repetition, definition, levels_left, values };
        Ok(Page { bytes, offset: place.offset, start })
    }
}

/// A page of each column is held at once, so under a small budget none may keep a larger one's buffer.
fn page_buffer(file: &OpenFile, size: usize) -> Result<Pooled<u8>> {
    let mut buffer = file.buffer(size)?;
    if file.context.memory() <= TIGHT_COLUMN_BYTES * file.leaves.len() as u64 {
        buffer.shrink_to(size + size / 8);
    }
    Ok(buffer)
}

pub(super) fn damaged() -> Error {
    malformed("a page's levels or values are damaged")
}

/// The next `count` bytes.
#[inline]
pub(super) fn take(rest: &mut Range<usize>, count: usize) -> Option<Range<usize>> {
    let start = rest.start;
    rest.start += Some(count).filter(|&count| count <= rest.end - start)?;
    Some(start..rest.start)
}

/// The bytes that follow their number.
#[inline]
fn take_sized(page: &[u8], rest: &mut Range<usize>) -> Option<Range<usize>> {
    let size = u32::from_le_bytes(page[take(rest, 4)?].try_into().ok()?);
    take(rest, size as usize)
}

/// Passes `count` strings that each follow their length, and gives `each` its start and length.
#[inline]
pub(super) fn plain_strings(
    page: &[u8],
    rest: &mut Range<usize>,
    count: usize,
    mut each: impl FnMut([u32; 2]),
) -> Option<()> {
    (0..count).try_for_each(|_| {
        take_sized(page, rest).map(|string| each([string.start as u32, string.len() as u32]))
    })
}

/// Takes the repetition levels (`kind` 0) or the definition levels (1), of which `most` is the highest.
fn levels(
    header: &Header,
    kind: usize,
    most: i16,
    page: &[u8],
    rest: &mut Range<usize>,
) -> Option<Runs> {
    let bits = i16::BITS - most.leading_zeros();
    let runs = match header.content {
        Content::DataApart { level_bytes, .. } => take(rest, level_bytes[kind] as usize)?,
        _ if most == 0 => 0..0,
        Content::Data { level_encodings } if level_encodings[kind] == encoding::RLE => {
            take_sized(page, rest)?
        }
        Content::Data { level_encodings } if level_encodings[kind] == encoding::BIT_PACKED => {
            let size = (header.count as usize * bits as usize).div_ceil(8);
            return Some(Runs::packed(take(rest, size)?, bits));
        }
        _ => return None,
    };
    Some(if most == 0 { Runs::zeros() } else { Runs::new(runs, bits) })
}
