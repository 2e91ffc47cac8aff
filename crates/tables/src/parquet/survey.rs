//! Measuring what a column chunk decodes to, before it is decoded.
//!
//! A few bytes can stand for any number of copies of a string, and the footer's sizes are neither
//! checked nor spread evenly over the rows. So the pages are asked: most by their header alone.

use feedline_io::Result;
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::Page;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescriptor;

use super::encodings::{Body, Runs, plain_lengths, prefixed_lengths};
use super::fault::{is_damage, malformed};
use super::pages::{CheckedPages, Header};
use super::peaks::{Peaks, Tally};
use super::thrift::ThriftCursor;

/// What a value takes beside its bytes, if it is a string; else all that it takes.
pub(super) const SLOT: u64 = 8;
/// Memory of up to this many times the stored bytes counts as backed by them.
const BACKED: u64 = 16;
/// In a dictionary with no longer entry, each counts as the longest, and no index is read.
const SHORT: u32 = 128;

/// The memory that decoding a chunk takes.
pub(super) struct ParquetSurvey {
    pub(super) rows: Peaks,
    /// The most that its dictionary and one page take, beyond what stored bytes back.
    pub(super) unbacked_pages: u64,
}

impl ParquetSurvey {
    pub(super) fn of(
        chunk: &ColumnChunkMetaData,
        rows: u64,
        pages: impl FnOnce() -> Result<CheckedPages>,
    ) -> Result<Self> {
        let column = chunk.column_descr();
        let width = match column.physical_type() {
            Type::FIXED_LEN_BYTE_ARRAY => SLOT + column.type_length().max(0) as u64,
            _ => SLOT,
        };
        let values = chunk.num_values() as u64;
        let backed = (chunk.compressed_size() as u64).saturating_mul(BACKED);
        let (bytes, is_list) = (values.saturating_mul(width), column.max_rep_level() > 0);
        let is_even = column.physical_type() != Type::BYTE_ARRAY && (!is_list || bytes <= backed);
        let mut surveyor = Surveyor {
            column,
            width,
            dictionary: Vec::new(),
            longest_entry: 0,
            tally: Tally::default(),
            open_row: None,
            largest: [0; 2],
        };
        if is_even {
            surveyor.tally.push(rows, bytes.div_ceil(rows));
        }
        // These codecs cannot shrink a page much.
        let is_backed =
            matches!(chunk.compression(), Compression::UNCOMPRESSED | Compression::SNAPPY);
        if !(is_even && is_backed && width == SLOT) {
            surveyor.walk(pages()?, values, is_even)?;
        }
        surveyor.start_rows(0, 0);
        let unbacked_pages = surveyor.largest.iter().sum::<u64>().saturating_sub(backed);
        Ok(Self { rows: surveyor.tally.finish(), unbacked_pages })
    }
}

struct Surveyor<'a> {
    column: &'a ColumnDescriptor,
    width: u64,
    /// The length of each entry.
    dictionary: Vec<u32>,
    longest_entry: u32,
    tally: Tally,
    /// The bytes of the last row, which the next page may add to.
    open_row: Option<u64>,
    /// The memory of the largest data page and the largest dictionary.
    largest: [u64; 2],
}

impl Surveyor<'_> {
    fn walk(&mut self, mut pages: CheckedPages, mut left: u64, is_even: bool) -> Result<()> {
        while let Some((header, values)) = until_damage(pages.peek(), &pages)? {
            let largest = &mut self.largest[usize::from(values.is_none())];
            *largest = header.memory(values.unwrap_or(0).min(left)).max(*largest);
            let Some(rest) = left.checked_sub(values.unwrap_or(0)) else { break };
            left = rest;
            let each = values.and_then(|values| self.value_bytes(header, values));
            let flat_rows = values.zip(each).filter(|_| self.column.max_rep_level() == 0);
            let passed = if is_even || flat_rows.is_some() {
                if let Some((rows, each)) = flat_rows.filter(|_| !is_even) {
                    self.start_rows(rows, each);
                }
                until_damage(pages.skip_page().map(Some), &pages)?
            } else if let Some(page) = until_damage(pages.read(), &pages)? {
                let damaged = || pages.locate(malformed("a page's levels or lengths are damaged"));
                Some(self.measure(&page, each).ok_or_else(damaged)?)
            } else {
                None
            };
            if passed.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// The bytes of each value of a page, if its header tells that well enough.
    fn value_bytes(&self, header: Header, values: u64) -> Option<u64> {
        use Encoding::*;
        let is_any = |encodings: [Encoding; 2]| encodings.into_iter().any(|one| header.has(one));
        if !self.is_text() {
            Some(self.width)
        } else if is_any([PLAIN, DELTA_LENGTH_BYTE_ARRAY]) {
            // Values may differ, but together they take no more than the page, which is held anyway.
            Some(SLOT + header.bytes().div_ceil(values.max(1)))
        } else {
            let is_short =
                is_any([PLAIN_DICTIONARY, RLE_DICTIONARY]) && self.longest_entry <= SHORT;
            is_short.then_some(SLOT + u64::from(self.longest_entry))
        }
    }

    fn is_text(&self) -> bool {
        self.column.physical_type() == Type::BYTE_ARRAY
    }

    fn measure(&mut self, page: &Page, each: Option<u64>) -> Option<()> {
        if let Page::DictionaryPage { buf, num_values, .. } = page {
            let entries = if self.is_text() { *num_values as usize } else { 0 };
            self.dictionary = plain_lengths(ThriftCursor(buf)).take(entries).collect();
            self.longest_entry = self.dictionary.iter().copied().max().unwrap_or(0);
            return Some(());
        }
        let (Body { repetition, definition, values }, count) =
            (Body::of(page, self.column)?, page.num_values());
        if let Some(each) = each {
            return self.add_levels(repetition, count, |most| Some((each, most)));
        }
        let present = self.column.max_def_level() as u32;
        let dictionary = std::mem::take(&mut self.dictionary);
        let add = |lengths: &mut dyn FnMut(u64) -> Option<(u32, u64)>| {
            let (mut definition, mut strings_left) = (definition, 0);
            self.add_levels(repetition, count, |most| {
                if strings_left == 0 {
                    match definition.next_run(most)? {
                        (level, count) if level == present => strings_left = count,
                        (level, count) => return (level < present).then_some((SLOT, count)),
                    }
                }
                let (length, count) = lengths(most.min(strings_left))?;
                strings_left -= count;
                Some((SLOT + u64::from(length), count))
            })
        };
        let added = match page.encoding() {
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                let mut indices = Runs::indices(values);
                add(&mut |most| {
                    let (index, count) = indices.next_run(most)?;
                    Some((*dictionary.get(index as usize)?, count))
                })
            }
            Encoding::DELTA_BYTE_ARRAY => {
                let mut lengths = prefixed_lengths(values, count)?.into_iter();
                add(&mut |_| Some((lengths.next()?, 1)))
            }
            _ => None,
        };
        self.dictionary = dictionary;
        added
    }

    /// Adds `count` values. `sizes` gives the bytes of the next, and how many, up to the number that
    /// it is given, have that size.
    fn add_levels(
        &mut self,
        mut repetition: Runs,
        count: u32,
        mut sizes: impl FnMut(u64) -> Option<(u64, u64)>,
    ) -> Option<()> {
        let mut left = u64::from(count);
        while left > 0 {
            let (level, mut run) = repetition.next_run(left)?;
            left -= run;
            while run > 0 {
                let (each, count) = sizes(run)?;
                run -= count;
                match level {
                    0 => self.start_rows(count, each),
                    _ => {
                        let row = self.open_row.get_or_insert(0);
                        *row = row.saturating_add(each.saturating_mul(count));
                    }
                }
            }
        }
        Some(())
    }

    /// Ends the open row and starts so many, of which the last stays open.
    #[inline]
    fn start_rows(&mut self, rows: u64, each: u64) {
        if let Some(bytes) = std::mem::replace(&mut self.open_row, (rows > 0).then_some(each)) {
            self.tally.push(1, bytes);
        }
        self.tally.push(rows.saturating_sub(1), each);
    }
}

/// The decoder meets the same damage, and reports it after the sound rows.
fn until_damage<T>(step: Result<Option<T>>, pages: &CheckedPages) -> Result<Option<T>> {
    step.or_else(|error| if is_damage(&error) { Ok(None) } else { Err(pages.locate(error)) })
}
