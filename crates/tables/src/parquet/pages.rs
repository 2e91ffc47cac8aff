//! The pages of a row group, checked before the parquet crate trusts the sizes in them.

use std::io::{self, BufReader, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use feedline_io::{Context, Error, Limit, ReadAt, Result};
use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length, SerializedPageReader};
use parquet::schema::types::ColumnDescPtr;

use super::encodings::counts_are_sound;
use super::fault::{external, guarded, malformed};
use super::footer::Footer;
use super::inflate::Inflater;
use super::thrift::{STRUCT, ThriftCursor};

/// The page that was read last, and what was wrong with it. The parquet crate's errors have no
/// position, and it turns ours into text.
#[derive(Clone, Default)]
pub(super) struct Trail(Arc<Mutex<Steps>>);

#[derive(Default)]
struct Steps {
    page: Option<(ColumnDescPtr, u64)>,
    error: Option<Error>,
}

impl Trail {
    fn steps(&self) -> MutexGuard<'_, Steps> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The error behind one from a decoder, with its column and offset.
    pub(super) fn locate(&self, error: Error) -> Error {
        let mut steps = self.steps();
        let error = steps.error.take().unwrap_or(error);
        match &steps.page {
            Some((column, offset)) => error.in_column(column.path().string()).at_offset(*offset),
            None => error,
        }
    }
}

/// One row group, as the Arrow reader asks for it.
pub(super) struct GroupPages<'a> {
    pub(super) file: &'a Arc<dyn ReadAt>,
    pub(super) footer: &'a Footer,
    pub(super) group: &'a RowGroupMetaData,
    pub(super) trail: &'a Trail,
    pub(super) context: &'a Context,
}

impl GroupPages<'_> {
    pub(super) fn of(&self, leaf: usize) -> ParquetResult<CheckedPages> {
        let chunk = self.group.column(leaf);
        let (start, length) = chunk.byte_range();
        let bytes = Arc::new(ChunkBytes {
            file: Arc::clone(self.file),
            end: start + length,
            header: Mutex::default(),
            column: chunk.column_descr_ptr(),
            trail: self.trail.clone(),
            context: self.context.clone(),
        });
        let pages = SerializedPageReader::new(
            Arc::new(ChunkPages(Arc::clone(&bytes))),
            &chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build()?,
            self.num_rows(),
            None,
        )?;
        let (inflater, values_left) =
            (Inflater::new(chunk.compression()), chunk.num_values() as u64);
        Ok(CheckedPages { pages, inflater, values_left, has_dictionary: false, bytes })
    }
}

impl RowGroups for GroupPages<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        Ok(Box::new(OneChunk(Some(Box::new(self.of(leaf)?)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.footer.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

/// What the parquet crate does not pass on of a page's header.
#[derive(Clone, Copy, Default)]
pub(super) struct Header {
    /// Once inflated.
    size: u64,
    stored_size: u64,
    encoding: Option<i64>,
}

impl Header {
    /// `start` may end anywhere in the statistics, which follow all that is wanted.
    fn parse(start: &[u8]) -> Option<Self> {
        const DICTIONARY: u64 = 2;
        let ([page_type, size, stored_size], mut encoding) =
            (ThriftCursor(start).page_start()?, None);
        ThriftCursor(start).fields(|cursor, number, kind| {
            let wanted = match (page_type, number, kind) {
                (0, 5, STRUCT) => 2, // A data page of version 1.
                (3, 8, STRUCT) => 4, // Version 2.
                _ => return cursor.skip(kind),
            };
            cursor.fields(|cursor, number, kind| {
                if number == wanted {
                    cursor.signed().map(|found| encoding = Some(found))
                } else {
                    cursor.skip(kind)
                }
            })
        });
        // The parquet crate panics if it peeks at a data page that lacks its part of the header.
        let is_whole = page_type == DICTIONARY || encoding.is_some();
        (is_whole && i32::try_from(size.max(stored_size)).is_ok()).then_some(Self {
            size,
            stored_size,
            encoding,
        })
    }

    pub(super) fn has(self, encoding: Encoding) -> bool {
        self.encoding == Some(encoding as i64)
    }

    /// The bytes of levels and values. A page that is not compressed may understate its size.
    pub(super) fn bytes(self) -> u64 {
        self.size.max(self.stored_size)
    }

    /// What a decoder holds while it is at this page.
    pub(super) fn memory(self, values: u64) -> u64 {
        let has_lengths =
            self.has(Encoding::DELTA_BYTE_ARRAY) || self.has(Encoding::DELTA_LENGTH_BYTE_ARRAY);
        self.bytes() + if has_lengths { 8 * values } else { 0 }
    }
}

/// The stored bytes of one column chunk.
struct ChunkBytes {
    file: Arc<dyn ReadAt>,
    end: u64,
    /// The header last read, until its page is read or skipped.
    header: Mutex<Option<Header>>,
    column: ColumnDescPtr,
    trail: Trail,
    context: Context,
}

impl ChunkBytes {
    fn header(&self) -> MutexGuard<'_, Option<Header>> {
        self.header.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn check_header(&self, start: &[u8]) -> Result<()> {
        let header = Header::parse(start).ok_or_else(|| malformed("expected a page header"))?;
        if self.header().replace(header).is_some() {
            // The parquet crate went past a page, and would lose its place by peeking at that one.
            return Err(malformed("an index page lies among the data"));
        }
        self.context.check_limit(Limit::BlockSize, header.size)
    }

    fn read(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        self.context.check_cancelled()?;
        Ok(self.file.read_exact_at(buffer, offset)?)
    }
}

struct ChunkPages(Arc<ChunkBytes>);

impl Length for ChunkPages {
    fn len(&self) -> u64 {
        self.0.end
    }
}

impl ChunkReader for ChunkPages {
    type T = BufReader<HeaderReader>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        let reader = HeaderReader { bytes: Arc::clone(&self.0), start, offset: start };
        Ok(BufReader::with_capacity(1024, reader))
    }

    /// The page reader has checked that the range lies in the chunk.
    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        let mut page = vec![0; length];
        self.0.read(&mut page, start).map_err(external)?;
        Ok(page.into())
    }
}

/// Reads a page header. One is also made, and never read, where a page's data starts.
struct HeaderReader {
    bytes: Arc<ChunkBytes>,
    start: u64,
    offset: u64,
}

impl Read for HeaderReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self { bytes, start, offset } = self;
        bytes.trail.steps().page = Some((Arc::clone(&bytes.column), *start));
        let count = bytes.end.saturating_sub(*offset).min(buffer.len() as u64) as usize;
        bytes.read(&mut buffer[..count], *offset)?;
        if offset == start {
            bytes.check_header(&buffer[..count])?;
        }
        *offset += count as u64;
        Ok(count)
    }
}

pub(super) struct CheckedPages {
    pages: SerializedPageReader<ChunkPages>,
    inflater: Inflater,
    values_left: u64,
    has_dictionary: bool,
    bytes: Arc<ChunkBytes>,
}

impl CheckedPages {
    /// The header of the next page, and its number of values unless it is a dictionary.
    pub(super) fn peek(&mut self) -> Result<Option<(Header, Option<u64>)>> {
        let page = guarded(|| self.pages.peek_next_page())?;
        let values = page.map(|page| page.num_levels.map(|values| u64::from(values as u32)));
        Ok(self.bytes.header().zip(values))
    }

    pub(super) fn skip_page(&mut self) -> Result<()> {
        guarded(|| self.pages.skip_next_page()).map(|()| *self.bytes.header() = None)
    }

    pub(super) fn read(&mut self) -> Result<Option<Page>> {
        Ok(self.read_with_header()?.0)
    }

    fn read_with_header(&mut self) -> Result<(Option<Page>, Header)> {
        let mut page = guarded(|| self.pages.get_next_page())?;
        let header = self.bytes.header().take().unwrap_or_default();
        if let Some(page) = &mut page {
            self.inflater.inflate(page, header.size)?;
        }
        self.check(page.as_ref(), header).map(|()| (page, header))
    }

    /// Adds the column and the offset of the page last read.
    pub(super) fn locate(&self, error: Error) -> Error {
        self.bytes.trail.locate(error)
    }

    fn check(&mut self, page: Option<&Page>, header: Header) -> Result<()> {
        let (values, left) = (u64::from(page.map_or(0, Page::num_values)), self.values_left);
        let fault = match page {
            None if left > 0 => format!("the pages end {left} values too early"),
            None => return Ok(()),
            Some(Page::DictionaryPage { buf, .. }) if values > buf.len() as u64 * 8 => {
                format!("a dictionary of {} bytes claims {values} values", buf.len())
            }
            Some(Page::DictionaryPage { .. }) => {
                self.has_dictionary = true;
                return Ok(());
            }
            Some(page) if !header.has(page.encoding()) => "a page header is ambiguous".into(),
            Some(page) if needs_dictionary(page) && !self.has_dictionary => {
                "a page refers to a dictionary, but none comes before it".into()
            }
            Some(_) if values > left => format!("a page claims {values} values, of {left} left"),
            Some(page) if !counts_are_sound(page, &self.bytes.column) => {
                format!("the lengths of a page's {values} strings are damaged")
            }
            Some(_) => {
                self.values_left -= values;
                // Levels are run-length encoded: a few bytes can stand for any number of values.
                return self.bytes.context.check_limit(Limit::BlockSize, values * 4);
            }
        };
        Err(malformed(fault))
    }

    fn remember(&self, error: Error) -> ParquetError {
        let summary = ParquetError::General(error.message().into());
        self.bytes.trail.steps().error = Some(error);
        summary
    }
}

fn needs_dictionary(page: &Page) -> bool {
    matches!(page.encoding(), Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY)
}

impl Iterator for CheckedPages {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for CheckedPages {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        let (page, header) = self.read_with_header().map_err(|error| self.remember(error))?;
        self.bytes.context.advance(header.stored_size);
        Ok(page)
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        guarded(|| self.pages.peek_next_page()).map_err(|error| self.remember(error))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.get_next_page().map(drop)
    }
}
