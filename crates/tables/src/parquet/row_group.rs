//! Decoding one row group, a slice of rows at a time.
//!
//! A column's pages can only be decoded in order, and a whole row group may be far larger than a
//! batch should be. So each band of columns has one decoder, which the tasks of all slices share:
//! while one thread is at a band, the thread with the next slice works on the band before it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use feedline_columns::Batch;
use feedline_columns::arrow_60::arrow_array::{RecordBatch, RecordBatchOptions};
use feedline_io::{Error, Result};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

use super::fault::{guarded, malformed, unwrapped};
use super::file::OpenFile;
use super::pages::Trail;
use super::peaks::Peaks;

const SLICE_BYTES: u64 = 1 << 20;
/// A row group up to this size is one slice, so that several are decoded at once.
const WHOLE_BYTES: u64 = 4 << 20;
/// A slice of a wide table grows towards this, since each column has a cost for each slice.
const ROWS_WORTH_A_SLICE: u64 = 256;
/// Where rows differ in size, the heaviest slice may hold this much beside its largest row.
const HEAVIEST_BYTES: u64 = 16 << 20;

pub(super) struct RowGroup {
    file: Arc<OpenFile>,
    index: usize,
    /// Counted from the start of the file.
    rows: Range<u64>,
    slice_rows: u64,
    /// Those of the heaviest slice.
    slice_bytes: u64,
    bands: Vec<Mutex<Band>>,
}

#[derive(Default)]
struct Band {
    /// Made on first use, and dropped with its pages after the last slice or an error.
    reader: Option<ParquetRecordBatchReader>,
    trail: Trail,
    next_slice: u64,
    has_failed: bool,
    /// Slices that a later task had to decode on the way to its own.
    unclaimed: HashMap<u64, Result<RecordBatch>>,
}

/// Some rows of a row group, not yet decoded.
pub(super) struct Slice {
    group: Arc<RowGroup>,
    index: u64,
}

impl RowGroup {
    /// The slices of a row group that holds these rows of its file.
    pub(super) fn slices(
        file: &Arc<OpenFile>,
        index: usize,
        rows: Range<u64>,
    ) -> Result<impl Iterator<Item = Slice> + use<>> {
        let peaks = file.survey(file.footer.metadata.row_group(index)).map_err(|error| {
            error.in_file(file.input.name()).at_record(rows.start).at_offset(file.footer.start)
        })?;
        let count = rows.end - rows.start;
        let slice_rows = slice_rows(count, &peaks, file.least_row_bytes);
        let slice_bytes = peaks.of(slice_rows).max(file.least_row_bytes * slice_rows);
        let bands = file.bands.iter().map(|_| Mutex::default());
        let file = Arc::clone(file);
        let group =
            Arc::new(Self { bands: bands.collect(), file, index, rows, slice_rows, slice_bytes });
        Ok((0..count.div_ceil(slice_rows))
            .map(move |index| Slice { group: Arc::clone(&group), index }))
    }

    fn rows_of(&self, slice: u64) -> Range<u64> {
        let start = self.rows.start + slice * self.slice_rows;
        start..self.rows.end.min(start + self.slice_rows)
    }

    /// One band of one slice. Tasks may ask in any order, and none waits for another to start.
    fn claim(&self, band_index: usize, slice: u64) -> Result<RecordBatch> {
        let mut band = self.bands[band_index].lock().unwrap_or_else(PoisonError::into_inner);
        while band.next_slice <= slice && !band.has_failed {
            let decoded = self.decode_next(band_index, &mut band);
            let decoded = decoded.map_err(|error| band.trail.locate(error));
            let next = band.next_slice;
            (band.next_slice, band.has_failed) = (next + 1, decoded.is_err());
            band.unclaimed.insert(next, decoded);
        }
        let lost = || Err(malformed("the rows follow a damaged page"));
        band.unclaimed.remove(&slice).unwrap_or_else(lost)
    }

    fn decode_next(&self, band_index: usize, band: &mut Band) -> Result<RecordBatch> {
        let mut reader = match band.reader.take() {
            Some(reader) => reader,
            None => self.start(band_index, &band.trail)?,
        };
        let mut next = || guarded(|| reader.next().transpose().map_err(unwrapped));
        let rows = self.rows_of(band.next_slice);
        let decoded = next()?.filter(|decoded| decoded.num_rows() as u64 == rows.end - rows.start);
        match decoded {
            Some(decoded) if rows.end < self.rows.end => {
                band.reader = Some(reader);
                Ok(decoded)
            }
            Some(decoded) if next()?.is_none() => Ok(decoded),
            _ => {
                let count = self.rows.end - self.rows.start;
                Err(malformed(format!("the pages do not hold the {count} rows of their row group")))
            }
        }
    }

    fn start(&self, band_index: usize, trail: &Trail) -> Result<ParquetRecordBatchReader> {
        let pages = self.file.pages(self.file.footer.metadata.row_group(self.index), trail);
        let (levels, rows) = (&self.file.bands[band_index], self.slice_rows as usize);
        guarded(|| ParquetRecordBatchReader::try_new_with_row_groups(levels, &pages, rows, None))
    }
}

/// The rows in each slice of a row group of `count`. A decoder cannot vary that number.
fn slice_rows(count: u64, peaks: &Peaks, least_row_bytes: u64) -> u64 {
    let row_bytes = (peaks.total() / count).max(least_row_bytes);
    let fitting = WHOLE_BYTES / row_bytes;
    if count <= fitting {
        return count;
    }
    let mut rows = (SLICE_BYTES / row_bytes).max(fitting.min(ROWS_WORTH_A_SLICE)).max(1);
    while peaks.of(rows) > HEAVIEST_BYTES.saturating_add(peaks.of(1)) {
        rows = rows.next_power_of_two() / 2;
    }
    rows
}

impl Slice {
    /// Counted from the start of the file.
    pub(super) fn rows(&self) -> Range<u64> {
        self.group.rows_of(self.index)
    }

    /// About how many bytes the rows take once decoded.
    pub(super) fn size(&self) -> usize {
        self.group.slice_bytes as usize
    }

    /// Turns a row of the slice into a place in the file.
    pub(super) fn origin(&self) -> impl Fn(usize, Error) -> Error + Send + Sync + use<> {
        let (input, first) = (self.group.file.input.clone(), self.rows().start);
        move |row, error| error.in_file(input.name()).at_record(first + row as u64)
    }

    /// Places an error whose record, if it has one, is a row of the slice.
    pub(super) fn locate(&self, mut error: Error) -> Error {
        let row = error.take_record().unwrap_or(0);
        self.origin()(row as usize, error)
    }

    pub(super) fn record_batch(&self) -> Result<RecordBatch> {
        // Every band is claimed even after an error, so that none keeps this slice.
        let bands = 0..self.group.bands.len();
        let bands: Vec<_> = bands.map(|band| self.group.claim(band, self.index)).collect();
        let mut arrays = Vec::new();
        for band in bands {
            arrays.extend(band.map_err(|error| self.locate(error))?.into_parts().1);
        }
        let (rows, schema) = (self.rows(), Arc::clone(&self.group.file.arrow_schema));
        let options = RecordBatchOptions::new()
            .with_row_count(Some((rows.end - rows.start) as usize))
            .with_match_field_names(false);
        RecordBatch::try_new_with_options(schema, arrays, &options)
            .map_err(|error| self.locate(malformed(error.to_string())))
    }

    pub(super) fn batch(&self) -> Result<Batch> {
        let batch = self.group.file.converter.convert(&self.record_batch()?);
        Ok(batch.map_err(|error| self.locate(error))?.with_origin(self.origin()))
    }
}
