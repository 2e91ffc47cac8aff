//! Rows of text to columns.

use std::ops::Range;

use feedline_columns::{Batch, Buffer, Column, DataType, Element, Strings, Validity, Values};
use feedline_io::{Context, Error, ErrorKind, Result};

use super::cell::{Cell, shown};
use super::cells::append;
use super::guard::is_guarded;
use super::number::{Number, parsed_as, read_plain};
use super::plan::CsvColumns;
use super::rows::CsvRows;
use super::table::Place;

/// Text of up to this size is handled whole, with no call and no branch on its length.
const SHORT: usize = 16;

/// Decodes one chunk.
pub(super) struct CsvDecoder<'a> {
    plan: &'a CsvColumns,
    rows: &'a CsvRows<'a>,
    context: &'a Context,
    /// What has been noted, so that a note is not built for each cell.
    noted: Vec<&'static str>,
}

/// The values of all columns of one type, end to end, so that a wide table needs few allocations.
struct Pool<T> {
    values: Buffer<T>,
    taken: usize,
}

impl<T: Element> Pool<T> {
    fn new(values: Vec<T>) -> Self {
        Self { values: values.into(), taken: 0 }
    }

    fn take(&mut self, rows: usize) -> Values {
        self.taken += rows;
        self.values.slice(self.taken - rows..self.taken).into()
    }
}

impl<'a> CsvDecoder<'a> {
    pub(super) fn new(plan: &'a CsvColumns, rows: &'a CsvRows<'a>, context: &'a Context) -> Self {
        Self { plan, rows, context, noted: Vec::new() }
    }

    /// The batch of a table.
    pub(super) fn table(mut self, places: &[Place]) -> Result<Batch> {
        let (schema, count) = (&self.plan.schema, self.rows.len());
        let mut columns = self.columns(places)?;
        if places.len() < schema.len() {
            let mut present = places.iter().zip(columns).peekable();
            // The absent columns of one type share their buffers.
            let mut absent: Vec<Column> = Vec::new();
            columns = Vec::with_capacity(schema.len());
            for (at, field) in schema.iter().enumerate() {
                if let Some((_, column)) = present.next_if(|(place, _)| place.field == at) {
                    columns.push(column);
                } else if let Some(nulls) =
                    absent.iter().find(|it| it.data_type() == field.data_type)
                {
                    columns.push(nulls.clone());
                } else {
                    absent.push(Column::nulls(field, count));
                    columns.extend(absent.last().cloned());
                }
            }
        }
        Ok(Batch::new(schema.clone(), columns, count)?.with_origin(self.rows.origin()))
    }

    /// The columns at these places.
    pub(super) fn columns(&mut self, places: &[Place]) -> Result<Vec<Column>> {
        let (schema, count) = (&self.plan.schema, self.rows.len());
        let mut nulls = vec![Vec::new(); places.len()];
        let mut integers = Pool::new(self.pool::<i64>(places, &mut nulls)?);
        let mut floats = Pool::new(self.pool::<f64>(places, &mut nulls)?);
        let mut unsigned = Pool::new(self.pool::<u64>(places, &mut nulls)?);
        let mut columns = Vec::with_capacity(places.len());
        for (&Place { field, column: place }, mut nulls) in places.iter().zip(nulls) {
            let field = &schema[field];
            let mut column = Column::scalars(match parsed_as(field.data_type) {
                DataType::I64 => integers.take(count),
                DataType::F64 => floats.take(count),
                DataType::U64 => unsigned.take(count),
                DataType::Text => Values::Text(self.strings(place, &mut nulls)?),
                _ => Values::Bytes(self.strings(place, &mut nulls)?),
            });
            if !nulls.is_empty() {
                column = column.with_validity(Validity::from_nulls(count, nulls));
            }
            if column.data_type() != field.data_type {
                column = column.cast(field.data_type).map_err(|mut error| {
                    let row = error.take_record().unwrap_or(0) as usize;
                    let error = error.with_hint("state another type with `column_type=`");
                    self.rows.origin()(row, error.in_column(&field.name))
                })?;
            }
            columns.push(column);
        }
        Ok(columns)
    }

    /// The batch of a matrix.
    pub(super) fn matrix(mut self) -> Result<Batch> {
        let (rows, spelling) = (self.rows, &self.rows.file.spelling);
        let (text, width) = (rows.grid.text, rows.file.names.len());
        let mut values = vec![0.0; rows.len() * width];
        let mut left = Vec::new();
        for (values, &row) in values.chunks_exact_mut(width.max(1)).zip(&rows.grid.rows) {
            read_plain(text, rows.grid.spans(row), spelling, values, &mut left);
            for (column, cell) in left.drain(..) {
                values[column] = match rows.file.syntax.content(&text[cell.clone()]) {
                    [] => 0.0,
                    word if word.eq_ignore_ascii_case(b"nan") => f64::NAN,
                    _ => (self.unusual(cell, 0))
                        .map_err(|error| error.in_column(&rows.file.names[column]))?
                        .unwrap_or(f64::NAN),
                };
            }
        }
        let features = Column::dense(values, rows.len(), &[width])?;
        let batch = Batch::new(self.plan.schema.clone(), vec![features], rows.len())?;
        Ok(batch.with_origin(rows.origin()))
    }

    /// The values of all fields that are parsed as `T`.
    fn pool<T: Number>(&mut self, places: &[Place], nulls: &mut [Vec<usize>]) -> Result<Vec<T>> {
        let (schema, rows, spelling) = (&self.plan.schema, self.rows, &self.rows.file.spelling);
        let is_wanted = |place: &Place| parsed_as(schema[place.field].data_type) == T::TYPE;
        let mut pool =
            vec![T::default(); places.iter().filter(|it| is_wanted(it)).count() * rows.len()];
        let mut left = Vec::new();
        let wanted = places.iter().zip(nulls).filter(|(place, _)| is_wanted(place));
        for ((&Place { field, column }, nulls), values) in
            wanted.zip(pool.chunks_exact_mut(rows.len().max(1)))
        {
            read_plain(rows.grid.text, rows.column(column), spelling, values, &mut left);
            for (row, cell) in left.drain(..) {
                let unusual = if cell.is_empty() { Ok(None) } else { self.unusual(cell, field) };
                match unusual.map_err(|error| error.in_column(&schema[field].name))? {
                    Some(number) => values[row] = number,
                    None => nulls.push(row),
                }
            }
        }
        Ok(pool)
    }

    /// A number that is quoted, padded or not plainly written, or `None` for a missing one.
    #[inline(never)]
    fn unusual<T: Number>(&mut self, cell: Range<usize>, field: usize) -> Result<Option<T>> {
        let (text, spelling) = (self.rows.grid.text, &self.rows.file.spelling);
        let content = self.rows.file.syntax.content(&text[cell.clone()]);
        let (data_type, is_declared) =
            (self.plan.schema[field].data_type, self.plan.declared[field]);
        let start = content.as_ptr().addr() - text.as_ptr().addr();
        let plain = T::plain(text, start..start + content.len(), spelling.marks.point());
        if let Some(number) = plain.filter(|number| !spelling.is_missing_number(number.as_float()))
        {
            return Ok(Some(number));
        }
        let is_word =
            |word: &[u8]| data_type == DataType::Bool && word.eq_ignore_ascii_case(content);
        let meaning = match spelling.read(content) {
            Cell::Missing => return Ok(None),
            Cell::MissingWord(word) => {
                self.note(word, || format!("{word:?} among numbers is read as a missing value"));
                return Ok(None);
            }
            Cell::Text if is_word(b"true") => Cell::Integer(1),
            Cell::Text if is_word(b"false") => Cell::Integer(0),
            meaning => meaning,
        };
        if let Some(number) = T::exact(meaning, content) {
            return Ok(Some(number));
        }
        if let Some(number) = T::on_request(meaning, content).filter(|_| is_declared) {
            if data_type.is_float() && !matches!(meaning, Cell::Code(_)) {
                self.note("rounded", || {
                    "integers with too many digits for a float are rounded".into()
                });
            }
            return Ok(Some(number));
        }
        let message = format!("expected {data_type}, found {}", shown(content));
        let is_truth = |word: &str| content.eq_ignore_ascii_case(word.as_bytes());
        let error = if !is_declared {
            Error::new(ErrorKind::SchemaChanged, message + ", unlike in the first rows")
                .with_hint("set its type with `column_type=`, or use `inference=all`")
        } else if is_truth("true") || is_truth("false") {
            Error::new(ErrorKind::Value, message)
                .with_hint("to read it as 1 or 0, add `column_type=NAME=bool`")
        } else {
            Error::new(ErrorKind::Value, message)
                .with_hint("if that means a missing value, name it with `na=`")
        };
        Err(self.rows.chunk.locate(cell.start, error))
    }

    fn strings(&mut self, column: usize, nulls: &mut Vec<usize>) -> Result<Strings> {
        let (rows, spelling, syntax) = (self.rows, &self.rows.file.spelling, self.rows.file.syntax);
        let mut offsets = vec![0; rows.len() + 1];
        let (text, quote) = (rows.grid.text, syntax.quote.unwrap_or(b'"'));
        let escape = syntax.escape.filter(|&escape| memchr::memchr(escape, text).is_some());
        let share = text.len() / rows.file.names.len();
        let mut bytes = Vec::with_capacity(share + share / 2 + 2 * SHORT);
        for (row, (end, cell)) in offsets[1..].iter_mut().zip(rows.column(column)).enumerate() {
            let (start, raw) = (bytes.len(), &text[cell.clone()]);
            let is_plain = |edge: Option<&u8>| edge.is_some_and(|&byte| byte > b'"');
            let is_quoted =
                || raw.len() > 2 && raw[0] == quote && raw.last() == syntax.quote.as_ref();
            let is_escaped = escape.is_some_and(|escape| has_byte(text, cell.clone(), escape));
            let mut is_present = true;
            if is_plain(raw.first())
                && is_plain(raw.last())
                && ![b'\'', quote].contains(&raw[0])
                && !is_escaped
            {
                append(text, cell, &mut bytes);
            } else if is_quoted()
                && raw[1] != b'\''
                && !is_escaped
                && !has_byte(text, cell.start + 1..cell.end - 1, quote)
            {
                append(text, cell.start + 1..cell.end - 1, &mut bytes);
            } else {
                is_present = !raw.is_empty() && self.put_unusual_text(raw, row, &mut bytes);
                if is_guarded(&bytes[start..]) && !rows.file.keep_formula_guards {
                    bytes.remove(start);
                    self.note("guard", || {
                        "the ' before a formula is taken off; see `keep_formula_guards=true`".into()
                    });
                }
            }
            if !is_present || spelling.is_missing(&bytes[start..]) {
                bytes.truncate(start);
                nulls.push(row);
            }
            *end = bytes.len() as i64;
        }
        Strings::new(offsets, bytes)
    }

    /// Appends text that has inner quotes or padding, and says whether it is a value.
    #[inline(never)]
    fn put_unusual_text(&mut self, raw: &[u8], row: usize, out: &mut Vec<u8>) -> bool {
        let CsvRows { file, grid, .. } = self.rows;
        match file.syntax.between_quotes(raw) {
            Some([]) if file.quotes_everything => {
                self.note("empty", || "all cells are quoted, so \"\" is a missing value".into());
                return false;
            }
            Some([]) => {
                // Alone in its row, `""` only keeps the row from being taken for a blank one.
                let rest = grid.line(grid.rows[row]).trim_ascii_end().strip_prefix(b"\"\"");
                let is_bare = |rest: &[u8]| rest.iter().all(|&byte| byte == file.syntax.delimiter);
                return !rest.is_some_and(is_bare);
            }
            Some(quoted) => file.syntax.unescape(quoted, out),
            None if file.syntax.bare_escape().is_some_and(|escape| raw.contains(&escape)) => {
                file.syntax.unescape(if file.is_padded { raw.trim_ascii() } else { raw }, out);
            }
            None if file.is_padded => {
                out.extend_from_slice(raw.trim_ascii());
                return !raw.trim_ascii().is_empty();
            }
            None => {
                if raw.trim_ascii().len() < raw.len() {
                    self.note("spaces", || {
                        "spaces around some text are kept; see `trim=true`".into()
                    });
                }
                out.extend_from_slice(raw);
            }
        }
        true
    }

    fn note(&mut self, key: &'static str, note: impl FnOnce() -> String) {
        if !self.noted.contains(&key) {
            self.noted.push(key);
            self.context.note(format!("{}: {}", self.rows.chunk.name(), note()));
        }
    }
}

/// Whether `byte` is in `span`.
#[inline(always)]
fn has_byte(text: &[u8], span: Range<usize>, byte: u8) -> bool {
    const ONES: u128 = u128::from_le_bytes([1; SHORT]);
    match text[span.start..].first_chunk() {
        Some(&short) if span.len() <= SHORT => {
            let word = u128::from_le_bytes(short) ^ (ONES * u128::from(byte));
            let zeros = word.wrapping_sub(ONES) & !word & (ONES << 7);
            (zeros.trailing_zeros() as usize / 8) < span.len()
        }
        _ => memchr::memchr(byte, &text[span]).is_some(),
    }
}
