//! Measuring what a column chunk decodes to, before it is decoded.
//!
//! A few bytes can stand for any number of copies of a string, and the footer's sizes are neither
//! checked nor spread evenly over the rows. So the pages are asked: most by their header alone.

use std::sync::Arc;

use feedline_io::Result;

use super::file::OpenFile;
use super::header::{Header, encoding};
use super::pages::{Chunk, Cursor, Dictionary, Page, Position, plain_strings};
use super::peaks::{Peaks, Tally};
use crate::parquet::fault::is_damage;

/// What a value takes beside its bytes, if it is a string; else all that it takes.
pub(super) const SLOT: u64 = 8;
/// Memory of up to this many times the stored bytes counts as backed by them.
const BACKED: u64 = 16;
/// In a dictionary with no longer entry, each counts as the longest, and no index is read.
const SHORT: u64 = 128;

/// The memory that decoding a chunk takes.
pub(super) struct Survey {
    pub(super) rows: Peaks,
    /// The most that its dictionary and one page take, beyond what stored bytes back.
    pub(super) unbacked_pages: u64,
    /// The dictionary, if it had to be read.
    pub(super) dictionary: Option<Arc<Dictionary>>,
}

impl Survey {
    pub(super) fn of(file: &OpenFile, chunk: &Chunk, rows: u64) -> Result<Self> {
        let (has_strings, is_list) = (chunk.leaf.width.is_none(), !chunk.leaf.lists.is_empty());
        let dictionary =
            if has_strings { until_damage(chunk.read_dictionary(file))? } else { None };
        let dictionary = dictionary.flatten();
        let entries = dictionary.as_ref().map_or(&[][..], |dictionary| &dictionary.strings);
        let longest = entries.iter().map(|&[_, length]| u64::from(length)).max().unwrap_or(0);
        let most_each = |header: &Header| match chunk.leaf.width {
            Some(width) => Some(if width as u64 > SLOT { SLOT + width as u64 } else { SLOT }),
            None if header.has_indices() => Some(SLOT + longest),
            None if header.encoding == encoding::DELTA_BYTE_ARRAY => None,
            // Values may differ, but together they take no more than the page, which is held anyway.
            None => Some(SLOT + header.bytes().div_ceil(header.count.max(1).into())),
        };
        let headers = || chunk.places.iter().map(|place| &place.header);
        let most = headers().try_fold(0u64, |sum, header| {
            sum.checked_add(most_each(header)?.checked_mul(header.count.into())?)
        });
        let backed = chunk.stored_size.saturating_mul(BACKED);
        let mut largest = headers().map(Header::bytes).max().unwrap_or(0);
        let mut sizes = RowSizes { tally: Tally::default(), open_row: None };
        match most.filter(|&most| if is_list { most <= backed } else { !has_strings }) {
            Some(most) => sizes.start_rows(rows, most.div_ceil(rows)),
            None => {
                for place in &chunk.places {
                    let is_long = has_strings && place.header.has_indices() && longest > SHORT;
                    let each = most_each(&place.header).filter(|_| !is_long);
                    if let Some(each) = each.filter(|_| !is_list) {
                        sizes.start_rows(place.header.count.into(), each);
                        continue;
                    }
                    let Some(page) = until_damage(chunk.read_page(file, place))? else { break };
                    largest = largest.max(page.bytes.len() as u64);
                    // Decoding stops at the same damage.
                    if sizes.add_page(&page, chunk.leaf.defined, each, entries).is_none() {
                        break;
                    }
                }
            }
        }
        sizes.start_rows(0, 0);
        let held = largest + chunk.dictionary.map_or(0, |place| place.header.bytes());
        Ok(Self {
            rows: sizes.tally.finish(),
            unbacked_pages: held.saturating_sub(backed),
            dictionary,
        })
    }
}

struct RowSizes {
    tally: Tally,
    /// The bytes of the last row, which the next page may add to.
    open_row: Option<u64>,
}

impl RowSizes {
    /// Adds the values of a page, each of `each` bytes, or else of those of its own string.
    fn add_page(
        &mut self,
        page: &Page,
        defined: u32,
        each: Option<u64>,
        entries: &[[u32; 2]],
    ) -> Option<()> {
        let Position { mut repetition, mut definition, mut levels_left, mut values } =
            page.start.clone();
        let bytes = &page.bytes[..];
        while levels_left > 0 {
            let (starts_at, mut count) = repetition.peek(bytes)?;
            count = count.min(levels_left);
            let mut size = each.unwrap_or(SLOT);
            if each.is_none() {
                let (level, run) = definition.peek(bytes)?;
                count = count.min(run);
                match &mut values {
                    _ if level != defined => {}
                    Cursor::Indices(indices) => {
                        let index;
                        (index, count) = indices.next_run(bytes, count)?;
                        size += u64::from(entries.get(index as usize)?[1]);
                    }
                    Cursor::Plain(rest) => {
                        count = 1;
                        plain_strings(bytes, rest, 1, |[_, length]| size += u64::from(length))?;
                    }
                }
                definition.advance(count);
            }
            repetition.advance(count);
            levels_left -= count;
            if starts_at == 0 {
                self.start_rows(count as u64, size);
            } else {
                let row = self.open_row.get_or_insert(0);
                *row = row.saturating_add(size.saturating_mul(count as u64));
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
fn until_damage<T>(step: Result<T>) -> Result<Option<T>> {
    step.map(Some).or_else(|error| if is_damage(&error) { Ok(None) } else { Err(error) })
}
