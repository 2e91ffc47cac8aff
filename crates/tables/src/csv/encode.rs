//! Columns to rows of text.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use feedline_columns::{Batch, Column, Field, Layout, RowEncoder, Schema, Values};
use feedline_io::text::{Json, put_f32, put_f64, put_i64, put_u64};
use feedline_io::{Context, EncodedRows, Error, ErrorKind, Limit, Result};

use super::CsvWriteOptions;
use super::dialect::DELIMITERS;
use super::guard::needs_guard;
use super::names::is_marked;
use super::options::check_delimiter;

#[derive(Debug)]
pub(super) struct CsvEncoder {
    header: Vec<u8>,
    delimiter: u8,
    /// The bytes that may call for quotes.
    is_special: [bool; 256],
    guards_formulas: bool,
    /// The column that goes before all others.
    first: usize,
    /// The cells in a row, and how many of them belong to sparse columns.
    width: usize,
    sparse_width: u64,
    sparse_cells: AtomicU64,
    guarded: AtomicU64,
    context: Context,
}

/// Appends a column's cells for a row, each followed by the delimiter.
type PutCells<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

impl CsvEncoder {
    pub(super) fn new(
        schema: &Schema,
        options: &CsvWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let (delimiter, has_header) = options.delimiter_and_header();
        check_delimiter(delimiter)?;
        let width_of = |wanted: fn(&Field) -> bool| {
            schema.iter().filter(|field| wanted(field)).map(cells_of).fold(0, usize::saturating_add)
        };
        let width = width_of(|_| true);
        if let Some(widest) = schema.iter().max_by_key(|field| cells_of(field)) {
            let limit = context.check_limit(Limit::Columns, width as u64);
            limit.map_err(|error| error.in_column(&widest.name))?;
        }
        let mut is_special = [false; 256];
        for &byte in [b'"', b'\r', b'\n', delimiter].iter().chain(&DELIMITERS) {
            is_special[usize::from(byte)] = true;
        }
        let mut encoder = Self {
            header: Vec::new(),
            delimiter,
            is_special,
            guards_formulas: options.guard_formulas,
            first: options.label.as_deref().map_or(Ok(0), |label| schema.find(label))?,
            width,
            sparse_width: width_of(|field| matches!(field.layout, Layout::Sparse(_))) as u64,
            sparse_cells: AtomicU64::new(0),
            guarded: AtomicU64::new(0),
            context: context.clone(),
        };
        let given = given_names(schema, options)?;
        if has_header && width > 0 {
            encoder.header = encoder.header_line(schema, &given);
        }
        Ok(encoder)
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    fn in_order<T>(&self, mut columns: Vec<T>) -> Vec<T> {
        if self.first > 0 {
            columns[..=self.first].rotate_right(1);
        }
        columns
    }

    fn header_line(&self, schema: &Schema, given: &[Option<&[String]>]) -> Vec<u8> {
        let mut line = Vec::new();
        let mut put = |name: &str| {
            self.put_text(name.as_bytes(), &mut line);
            line.push(self.delimiter);
        };
        for (field, given) in self.in_order(schema.iter().zip(given).collect()) {
            match given {
                Some(names) => names.iter().for_each(|name| put(name)),
                None if field.layout == Layout::SCALAR || field.layout.width().is_none() => {
                    put(&field.name)
                }
                None => (0..cells_of(field)).for_each(|at| put(&format!("{}_{at}", field.name))),
            }
        }
        line.pop();
        line.push(b'\n');
        line
    }

    fn put_text(&self, text: &[u8], out: &mut Vec<u8>) {
        let is_formula = self.guards_formulas && needs_guard(text);
        if is_formula {
            self.guarded.fetch_add(1, Relaxed);
        }
        let guard: &[u8] = if is_formula { b"'" } else { b"" };
        let is_bare = !text.is_empty()
            && text.trim_ascii().len() == text.len()
            && !is_marked(text)
            && !matches!(text, [b'\'', .., b'\''])
            && !text.starts_with("\u{feff}".as_bytes())
            && (text.iter().all(|&byte| !self.is_special[usize::from(byte)])
                || !self.has_cause_for_quotes(text));
        if is_bare {
            out.extend_from_slice(guard);
            return out.extend_from_slice(text);
        }
        out.push(b'"');
        out.extend_from_slice(guard);
        for part in text.split_inclusive(|&byte| byte == b'"') {
            out.extend_from_slice(part);
            out.extend(part.last().filter(|&&last| last == b'"'));
        }
        out.push(b'"');
    }

    /// Whether text with a special byte must be quoted. A reader that expects another delimiter
    /// could split a lone column there, or find a formula after it.
    fn has_cause_for_quotes(&self, text: &[u8]) -> bool {
        let mut later_parts = text.split(|byte| DELIMITERS.contains(byte)).skip(1);
        self.width == 1
            || text.iter().any(|byte| [b'"', b'\r', b'\n', self.delimiter].contains(byte))
            || self.guards_formulas && later_parts.any(needs_guard)
    }

    /// Chooses the code for a column's type and layout, once for a batch.
    fn cells_writer<'a>(&'a self, column: &'a Column) -> Result<PutCells<'a>> {
        macro_rules! numbers {
            ($values:expr, $put:expr) => {{
                let values = &**$values;
                self.writer(column, move |at, out| $put(out, values[at].into()))
            }};
        }
        Ok(match column.values() {
            Values::Bool(values) if column.is_scalar() => self.writer(column, |at, out| {
                out.extend_from_slice(if values[at] { b"true" } else { b"false" });
            }),
            Values::Bool(values) => numbers!(values, put_u64),
            Values::I8(values) => numbers!(values, put_i64),
            Values::I16(values) => numbers!(values, put_i64),
            Values::I32(values) => numbers!(values, put_i64),
            Values::I64(values) => numbers!(values, put_i64),
            Values::U8(values) => numbers!(values, put_u64),
            Values::U16(values) => numbers!(values, put_u64),
            Values::U32(values) => numbers!(values, put_u64),
            Values::U64(values) => numbers!(values, put_u64),
            Values::F32(values) => numbers!(values, put_f32),
            Values::F64(values) => numbers!(values, put_f64),
            Values::Text(strings) | Values::Bytes(strings) => match column.layout() {
                Layout::Ragged(_) => self.writer(column, |at, out| {
                    Json::new(out).string(&String::from_utf8_lossy(strings.get(at)));
                }),
                _ => self.writer(column, |at, out| self.put_text(strings.get(at), out)),
            },
            _ => {
                let message = format!("CSV cannot hold {}", column.data_type());
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        })
    }

    /// `put` appends the value at an index.
    fn writer<'a>(
        &'a self,
        column: &'a Column,
        put: impl Fn(usize, &mut Vec<u8>) + 'a,
    ) -> PutCells<'a> {
        let (delimiter, cells) = (self.delimiter, column.layout().width().unwrap_or(1));
        let indices = column.indices().map_or(&[][..], |indices| indices);
        Box::new(move |row, out| match column.layout() {
            _ if !column.is_valid(row) => out.resize(out.len() + cells, delimiter),
            Layout::Dense(_) => {
                for at in row * cells..(row + 1) * cells {
                    put(at, out);
                    out.push(delimiter);
                }
            }
            Layout::Sparse(_) => {
                let mut next = 0;
                for at in column.row_range(row) {
                    put_zeros(indices[at] as usize - next, delimiter, out);
                    put(at, out);
                    out.push(delimiter);
                    next = indices[at] as usize + 1;
                }
                put_zeros(cells - next, delimiter, out);
            }
            Layout::Ragged(_) => {
                let start = out.len();
                put_list(column, 0, row, &put, out);
                let list = out.split_off(start);
                self.put_text(&list, out);
                out.push(delimiter);
            }
        })
    }
}

impl RowEncoder for CsvEncoder {
    fn header(&self) -> Vec<u8> {
        self.header.clone()
    }

    fn encode(&self, batch: &Batch, out: &mut EncodedRows) -> Result<()> {
        if self.width == 0 && batch.rows() > 0 {
            let error = Error::new(ErrorKind::Schema, "CSV cannot hold rows that have no columns");
            return Err(error.with_hint("choose another format with `to=`"));
        }
        let cells = self.sparse_width.saturating_mul(batch.rows() as u64);
        self.context
            .check_limit(Limit::Cells, self.sparse_cells.fetch_add(cells, Relaxed) + cells)?;
        // Boxed, since a copy of a wide table's list of columns would outweigh its values.
        let prepare = |(index, column)| match prepared(column) {
            Ok(Cow::Borrowed(_)) => Ok(None),
            Ok(Cow::Owned(changed)) => Ok(Some(Box::new(changed))),
            Err(error) => Err(batch.locate_in_column(index, error)),
        };
        let changed =
            batch.columns().iter().enumerate().map(prepare).collect::<Result<Vec<_>>>()?;
        let columns = batch.columns().iter().zip(&changed);
        let writers =
            columns.map(|(own, changed)| self.cells_writer(changed.as_deref().unwrap_or(own)));
        let writers = self.in_order(writers.collect::<Result<_>>()?);
        for row in 0..batch.rows() {
            out.push(|out| {
                let start = out.len();
                writers.iter().for_each(|put| put(row, out));
                out.pop();
                // Readers skip a row of nothing but delimiters.
                if out.len() - start < self.width {
                    out.splice(start..start, *b"\"\"");
                }
                out.push(b'\n');
                Ok(())
            })?;
        }
        Ok(())
    }

    fn report(&self, context: &Context) {
        if let count @ 1.. = self.guarded.load(Relaxed) {
            context.note(format!("cells given a ' so that no spreadsheet runs them: {count}; see `guard_formulas=false`"));
        }
    }
}

fn cells_of(field: &Field) -> usize {
    match field.layout {
        Layout::Ragged(_) => 1,
        _ => field.layout.width().unwrap_or(usize::MAX),
    }
}

/// For each field, the names that the caller gave its cells.
fn given_names<'a>(
    schema: &Schema,
    options: &'a CsvWriteOptions,
) -> Result<Vec<Option<&'a [String]>>> {
    let mut given = vec![None; schema.len()];
    for (column, names) in &options.element_names {
        let index = schema.find(column)?;
        let (found, wanted) = (names.len(), cells_of(&schema[index]));
        if found != wanted {
            let message = format!("there are {found} names for {wanted} elements");
            return Err(Error::new(ErrorKind::Usage, message).in_column(column));
        }
        given[index] = Some(&names[..]);
    }
    Ok(given)
}

/// The column with its sparse entries in order, if its bytes are text.
fn prepared(column: &Column) -> Result<Cow<'_, Column>> {
    if let Values::Bytes(strings) = column.values() {
        let is_text = |values: Range<usize>| {
            values.into_iter().all(|at| str::from_utf8(strings.get(at)).is_ok())
        };
        if let Some(row) = (0..column.rows()).find(|&row| !is_text(column.row_range(row))) {
            let error = Error::new(ErrorKind::Value, "CSV cannot hold bytes that are not UTF-8");
            let hint = "leave the column out with `columns=`, or write JSON Lines";
            return Err(error.at_record(row as u64).with_hint(hint));
        }
    }
    match column.layout() {
        Layout::Sparse(_) => column.canonical().map(Cow::Owned),
        _ => Ok(Cow::Borrowed(column)),
    }
}

fn put_zeros(count: usize, delimiter: u8, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + 2 * count, 0);
    out[start..].as_chunks_mut().0.fill([b'0', delimiter]);
}

/// Appends an item of a level of a ragged column as a JSON array.
fn put_list(
    column: &Column,
    level: usize,
    item: usize,
    put: &impl Fn(usize, &mut Vec<u8>),
    out: &mut Vec<u8>,
) {
    let Some(offsets) = column.offsets().get(level) else { return put(item, out) };
    out.push(b'[');
    for (count, inner) in (offsets[item]..offsets[item + 1]).enumerate() {
        out.extend((count > 0).then_some(b','));
        put_list(column, level + 1, inner as usize, put, out);
    }
    out.push(b']');
}
