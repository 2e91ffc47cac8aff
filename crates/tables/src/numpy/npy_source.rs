//! Reading `.npy` files.

use std::ops::Range;
use std::sync::Arc;

use feedline_columns::shared_options::COLUMNS;
use feedline_columns::{Batch, BatchBuilder, Cut, Extent, Scan, Schema, Source, Task};
use feedline_io::{
    Border, Compression, Context, Decompressor, Error, ErrorKind, Input, InputSet, Limit, Result,
    Span, Split,
};

use super::array::Array;
use super::elements::Elements;
use super::table::{self, CommonSchema};
use super::{FEATURES, header};

feedline_io::options! {
    /// How to read `.npy` files.
    pub struct NpyReadOptions {
        /// Decodes only these fields of a structured array, in this order.
        columns: Option<Vec<String>> => COLUMNS,
    }
}

/// The rows of `.npy` files: the column `features`, or a column for each field of a structured
/// array.
///
/// Files that are not compressed have random access, and are split at any row.
#[derive(Debug)]
pub struct NpySource {
    inputs: InputSet,
    schema: Schema,
    files: Arc<[Arc<NpyFile>]>,
    fingerprint: Option<u64>,
}

#[derive(Debug)]
struct NpyFile {
    input: Input,
    array: Array,
    /// The part of the array for each column of the schema.
    parts: Vec<usize>,
    /// Whether it is neither a pipe nor compressed.
    is_plain: bool,
}

impl NpySource {
    /// Reads the headers, and checks the size of each plain file against its own.
    pub fn open(
        inputs: impl Into<InputSet>,
        options: &NpyReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let (inputs, mut common) = (inputs.into(), CommonSchema::default());
        let files = inputs.iter().map(|input| {
            context.check_cancelled()?;
            let file = NpyFile::open(input, options, &mut common, context);
            file.map(Arc::new).map_err(|error| error.in_file(input.name()))
        });
        let files = files.collect::<Result<_>>()?;
        Ok(Self {
            fingerprint: inputs.fingerprint(options),
            inputs,
            schema: common.finish()?,
            files,
        })
    }

    fn take(&self, rows: &[u64]) -> Result<Batch> {
        let starts = self.files.iter().scan(0u64, |total, file| {
            Some(std::mem::replace(total, total.saturating_add(file.array.rows())))
        });
        let starts: Vec<u64> = starts.collect();
        let places = rows.iter().map(|&row| {
            let file = starts.partition_point(|&start| start <= row).checked_sub(1);
            let place = file.map(|file| (file, row - starts[file]));
            place.filter(|&(file, row)| row < self.files[file].array.rows()).ok_or_else(|| {
                let total = self.known_rows().unwrap_or(0);
                Error::new(ErrorKind::Usage, format!("there is no row {row} among {total}"))
            })
        });
        let places = places.collect::<Result<Vec<_>>>()?;
        // Each file is opened once and read forwards.
        let mut order = Vec::from_iter(0..rows.len());
        order.sort_by_key(|&at| rows[at]);
        let mut sorted = BatchBuilder::new(&self.schema);
        for same_file in order.chunk_by(|&a, &b| places[a].0 == places[b].0) {
            let own = same_file.iter().map(|&at| places[at].1).collect();
            sorted.push(&self.files[places[same_file[0]].0].take(own, &self.schema)?)?;
        }
        let mut ranks = vec![0; rows.len()];
        order.iter().enumerate().for_each(|(rank, &at)| ranks[at] = rank);
        let files = Arc::clone(&self.files);
        Ok(sorted.finish()?.take(&ranks).with_origin(move |row, error| match places.get(row) {
            Some(&(file, row)) => files[file].locate(row, error),
            None => error,
        }))
    }
}

impl NpyFile {
    fn open(
        input: &Input,
        options: &NpyReadOptions,
        common: &mut CommonSchema,
        context: &Context,
    ) -> Result<Self> {
        let mut stream = Decompressor::new(input.preview()?);
        let array = header::read(&mut stream, context)?;
        let is_compressed = stream.compression()? != Compression::None;
        let size = input.size().filter(|_| !is_compressed);
        size.map_or(Ok(()), |size| array.check_size(size))?;
        context.check_limit(Limit::RecordSize, array.row_size() as u64)?;
        let names = array.parts.iter().map(|part| part.name.as_deref().unwrap_or(FEATURES));
        let fields: Vec<_> =
            names.enumerate().map(|(at, name)| array.field(at, name.into())).collect();
        let wanted = table::select(&fields, options.columns.as_deref())?;
        for &part in &wanted {
            common.remark(&fields[part].name, &array.parts[part].item, context)?;
        }
        let places =
            common.add(input.name(), wanted.iter().map(|&at| fields[at].clone()).collect())?;
        let parts = places.into_iter().map(|place| wanted[place]).collect();
        Ok(Self { input: input.clone(), array, parts, is_plain: size.is_some() })
    }

    fn locate(&self, row: u64, error: Error) -> Error {
        error.in_file(self.input.name()).at_record(row)
    }

    fn decode(self: &Arc<Self>, bytes: &[u8], rows: Range<u64>, schema: &Schema) -> Result<Batch> {
        let (file, count) = (Arc::clone(self), (rows.end - rows.start) as usize);
        let columns = self.parts.iter().map(|&part| self.array.column(part, bytes, count));
        table::batch(schema, columns, count, move |row, e| file.locate(rows.start + row as u64, e))
    }

    /// These rows, which rise.
    fn take(self: &Arc<Self>, rows: Vec<u64>, schema: &Schema) -> Result<Batch> {
        let (stored, mut bytes) = (self.input.open_unchecked()?, Vec::new());
        for run in rows.chunk_by(|a, b| a + 1 == *b) {
            let run = run[0]..run[0] + run.len() as u64;
            let read = self.array.read_rows(&stored, self.array.start, run.clone(), &mut bytes);
            read.map_err(|error| self.locate(run.start, error))?;
        }
        stored.check_unchanged().map_err(|error| Error::from(error).in_file(self.input.name()))?;
        let (file, count) = (Arc::clone(self), rows.len());
        let columns = self.parts.iter().map(|&part| self.array.column(part, &bytes, count));
        table::batch(schema, columns, count, move |row, error| file.locate(rows[row], error))
    }

    fn tasks(
        self: Arc<Self>,
        span: Span,
        schema: Schema,
        context: Context,
    ) -> Result<Box<dyn Iterator<Item = Result<Task>> + Send>> {
        let (step, row_size) = (self.array.step(), self.array.row_size());
        let end = span.end.map_or(self.array.rows(), |end| self.row_at(end));
        let ranges = (self.row_at(span.start.offset)..end).step_by(step as usize);
        let ranges = ranges.map(move |first| first..end.min(first + step));
        let size = move |rows: &Range<u64>| (rows.end - rows.start) as usize * row_size;
        if self.is_plain {
            let stored = self.input.open_unchecked()?;
            let file = Arc::clone(&self);
            // Threads read out of order, which would cut a remote file into small requests.
            let wanted = move |rows: &Range<u64>| {
                let offset = |row: u64| file.array.start + row * row_size as u64;
                let bytes = (file.input.clone(), offset(rows.start)..offset(rows.end));
                if file.array.is_fortran { Vec::new() } else { vec![bytes] }
            };
            let ranges = feedline_io::fetch_ahead(ranges, wanted, &context);
            return Ok(Box::new(ranges.map(move |(rows, fetch)| {
                let (file, stored, schema) =
                    (Arc::clone(&self), Arc::clone(&stored), schema.clone());
                context.advance(size(&rows) as u64);
                Ok(Task::new(size(&rows), move || {
                    let mut bytes = Vec::new();
                    let read =
                        file.array.read_rows(&stored, file.array.start, rows.clone(), &mut bytes);
                    drop(fetch);
                    let read = stored.check_unchanged().map_err(Error::from).and(read);
                    read.map_err(|error| file.locate(rows.start, error))?;
                    file.decode(&bytes, rows, &schema)
                }))
            })));
        }
        if !span.is_whole() {
            return Err(Error::new(ErrorKind::Usage, "the split was made for other inputs"));
        }
        let stream = Decompressor::new(self.input.open(&context)?);
        let mut elements = Elements::open(stream, &self.array, &context)?;
        Ok(Box::new(ranges.map(move |rows| {
            let bytes =
                elements.take(size(&rows)).map_err(|error| error.in_file(self.input.name()))?;
            let (file, schema) = (Arc::clone(&self), schema.clone());
            Ok(Task::new(bytes.len(), move || file.decode(&bytes, rows, &schema)))
        })))
    }

    /// The first row that starts at or after `offset`, or would in row-major order.
    fn row_at(&self, offset: u64) -> u64 {
        let row_size = self.array.row_size().max(1) as u64;
        offset.saturating_sub(self.array.start).div_ceil(row_size).min(self.array.rows())
    }

    fn border(&self, offset: u64) -> Border {
        let record = self.row_at(offset);
        Border { offset: self.array.start + record * self.array.row_size() as u64, record }
    }
}

impl Source for NpySource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let (files, schema, context) =
            (Arc::clone(&self.files), self.schema.clone(), context.clone());
        Ok(Scan::new(table::one_after_another(split.spans(files.len())?, move |span| {
            let file = &files[span.input];
            let tasks = Arc::clone(file).tasks(span, schema.clone(), context.clone());
            tasks.map_err(|error| error.in_file(file.input.name()))
        })))
    }

    fn inputs(&self) -> Option<&InputSet> {
        Some(&self.inputs)
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        Ok(self.fingerprint)
    }

    fn splits(&self, count: usize, _context: &Context) -> Result<Vec<Split>> {
        // The inputs that are cut are asked about in order.
        let mut files = self.inputs.iter().zip(self.files.iter());
        Split::plan(&self.inputs, count, |input, cuts| {
            let file =
                files.find(|(own, _)| std::ptr::eq(*own, input)).filter(|(_, file)| file.is_plain);
            Ok(file
                .map_or(Vec::new(), |(_, file)| cuts.iter().map(|&cut| file.border(cut)).collect()))
        })
    }

    fn extents(&self, _: &Context) -> Result<Vec<Extent>> {
        let extent = |(index, file): (usize, &Arc<NpyFile>)| {
            let (count, stride) = (file.array.rows(), file.array.row_size() as u64);
            let whole = Extent::new(Span::whole(index), count.saturating_mul(stride), Some(count));
            if !file.is_plain || stride == 0 {
                return whole;
            }
            Extent::new(Span::new(index, file.border(0), None), whole.size, whole.rows)
                .with_cut(Cut::Rows { count, stride, multiple: 1 })
        };
        Ok(self.files.iter().enumerate().map(extent).collect())
    }

    fn known_rows(&self) -> Option<u64> {
        self.files.iter().try_fold(0u64, |total, file| total.checked_add(file.array.rows()))
    }

    fn take_rows(&self, rows: &[u64]) -> Option<Result<Batch>> {
        self.files.iter().all(|file| file.is_plain).then(|| self.take(rows))
    }
}
