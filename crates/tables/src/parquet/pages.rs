//! The pages of a row group, checked before the parquet crate trusts the sizes in them.

use std::io::{self, BufReader, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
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

use super::delta::counts_are_sound;
use super::fault::{external, guarded, malformed};
use super::footer::Footer;
use super::inflate::Inflater;
use super::thrift::Cursor;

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

impl RowGroups for GroupPages<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let chunk = self.group.column(leaf);
        let (start, length) = chunk.byte_range();
        let bytes = Arc::new(ChunkBytes {
            file: Arc::clone(self.file),
            end: start + length,
            page_size: AtomicU64::new(0),
            column: chunk.column_descr_ptr(),
            trail: self.trail.clone(),
            context: self.context.clone(),
        });
        let pages = SerializedPageReader::new(
            Arc::new(Chunk(Arc::clone(&bytes))),
            &chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build()?,
            self.num_rows(),
            None,
        )?;
        let (inflater, values_left) =
            (Inflater::new(chunk.compression()), chunk.num_values() as u64);
        let checked = CheckedPages { pages, inflater, values_left, has_dictionary: false, bytes };
        Ok(Box::new(OneChunk(Some(Box::new(checked)))))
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

/// The stored bytes of one column chunk.
struct ChunkBytes {
    file: Arc<dyn ReadAt>,
    end: u64,
    /// The inflated size that the header last read declares.
    page_size: AtomicU64,
    column: ColumnDescPtr,
    trail: Trail,
    context: Context,
}

impl ChunkBytes {
    fn check_header(&self, header: &[u8]) -> Result<()> {
        let start = Cursor(header).page_start();
        let [_, inflated, _] = start.ok_or_else(|| malformed("expected a page header"))?;
        self.page_size.store(inflated, Relaxed);
        self.context.check_limit(Limit::BlockSize, inflated)
    }

    fn read(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        self.context.check_cancelled()?;
        Ok(self.file.read_exact_at(buffer, offset)?)
    }
}

struct Chunk(Arc<ChunkBytes>);

impl Length for Chunk {
    fn len(&self) -> u64 {
        self.0.end
    }
}

impl ChunkReader for Chunk {
    type T = BufReader<HeaderReader>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        let reader = HeaderReader { bytes: Arc::clone(&self.0), start, offset: start };
        Ok(BufReader::with_capacity(1024, reader))
    }

    /// The page reader has checked that the range lies in the chunk.
    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        let mut page = vec![0; length];
        self.0.read(&mut page, start).map_err(external)?;
        self.0.context.advance(length as u64);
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

struct CheckedPages {
    pages: SerializedPageReader<Chunk>,
    inflater: Inflater,
    values_left: u64,
    has_dictionary: bool,
    bytes: Arc<ChunkBytes>,
}

impl CheckedPages {
    fn read(&mut self) -> Result<Option<Page>> {
        let mut page = guarded(|| self.pages.get_next_page())?;
        if let Some(page) = &mut page {
            self.inflater.inflate(page, self.bytes.page_size.load(Relaxed))?;
        }
        self.check(page.as_ref()).map(|()| page)
    }

    fn check(&mut self, page: Option<&Page>) -> Result<()> {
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
        self.read().map_err(|error| self.remember(error))
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        guarded(|| self.pages.peek_next_page()).map_err(|error| self.remember(error))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.get_next_page().map(drop)
    }
}
