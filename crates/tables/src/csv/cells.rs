//! Values to the text of cells, a column at a time, and cells to rows.
//!
//! Each column has a loop of its own, whose branches are then easy to foresee.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use feedline_columns::{Column, DataType, Layout, Strings, Values};
use feedline_io::text::{Json, put_f32, put_f64, put_i64, put_u64};
use feedline_io::{Context, EncodedRows, Error, ErrorKind, Result};

use super::dialect::DELIMITERS;
use super::guard::{may_need_guard, needs_guard};
use super::names::is_marked;

/// A cell of up to this size is copied whole, with no call and no branch on its length.
const SHORT: usize = 32;

/// The cells of some rows, column after column, each with a delimiter after it.
pub(super) struct Cells {
    bytes: Vec<u8>,
    /// Where each starts, and then where one more would.
    starts: Vec<usize>,
}

impl Cells {
    pub(super) fn new() -> Self {
        Self { bytes: Vec::new(), starts: vec![0] }
    }

    /// The runs of rows to take at a time, so that their cells stay in the cache.
    pub(super) fn strips(rows: usize, width: usize) -> impl Iterator<Item = Range<usize>> {
        let step = ((8 << 10) / width.max(1)).max(16);
        (0..rows).step_by(step).map(move |start| start..rows.min(start + step))
    }

    /// Adds what `put` appends for one column of one row.
    #[inline(always)]
    pub(super) fn push(&mut self, put: impl FnOnce(&mut Vec<u8>)) {
        put(&mut self.bytes);
        self.starts.push(self.bytes.len());
    }

    /// Moves all cells to `out` as so many rows, each of `width` cells.
    pub(super) fn drain_rows(
        &mut self,
        rows: usize,
        width: usize,
        out: &mut EncodedRows,
    ) -> Result<()> {
        self.bytes.extend([0; SHORT]);
        for row in 0..rows {
            out.push(|out| {
                let start = out.len();
                for borders in self.starts[row..].windows(2).step_by(rows) {
                    append(&self.bytes, borders[0]..borders[1], out);
                }
                out.pop();
                // Readers skip a row of nothing but delimiters.
                if out.len() - start < width {
                    out.splice(start..start, *b"\"\"");
                }
                out.push(b'\n');
                Ok(())
            })?;
        }
        self.bytes.clear();
        self.starts.truncate(1);
        Ok(())
    }
}

/// Appends a part of `text`.
#[inline(always)]
pub(super) fn append(text: &[u8], span: Range<usize>, out: &mut Vec<u8>) {
    let end = out.len() + span.len();
    match text[span.start..].first_chunk::<SHORT>() {
        Some(short) if span.len() <= SHORT => out.extend_from_slice(short),
        _ => out.extend_from_slice(&text[span]),
    }
    out.truncate(end);
}

/// How cells are written.
#[derive(Debug)]
pub(super) struct CellWriter {
    pub(super) delimiter: u8,
    guards_formulas: bool,
    /// Whether a row has only one cell.
    is_alone: bool,
    guarded: AtomicU64,
}

impl CellWriter {
    pub(super) fn new(delimiter: u8, guards_formulas: bool, width: usize) -> Self {
        Self { delimiter, guards_formulas, is_alone: width == 1, guarded: AtomicU64::new(0) }
    }

    /// Appends text, with the quotes and the guard that it needs.
    pub(super) fn put_text(&self, text: &[u8], out: &mut Vec<u8>) {
        let is_formula = self.guards_formulas && needs_guard(text);
        if is_formula {
            self.guarded.fetch_add(1, Relaxed);
        }
        let guard: &[u8] = if is_formula { b"'" } else { b"" };
        let needs_quotes = text.is_empty()
            || text.trim_ascii().len() != text.len()
            || is_marked(text)
            || matches!(text, [b'\'', .., b'\''] | [0xef, 0xbb, 0xbf, ..])
            || self.has_special(text) && self.has_cause_for_quotes(text);
        if !needs_quotes {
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

    /// Whether there is a byte that may call for quotes.
    fn has_special(&self, text: &[u8]) -> bool {
        let is_special = |byte: u8| {
            let others = [b'"', b'\r', b'\n', self.delimiter].into_iter().chain(DELIMITERS);
            others.fold(false, |found, special| found | (byte == special))
        };
        // With no early exit, compilers turn this into vector code.
        text.iter().fold(false, |found, &byte| found | is_special(byte))
    }

    fn has_cause_for_quotes(&self, text: &[u8]) -> bool {
        text.iter().any(|byte| [b'"', b'\r', b'\n', self.delimiter].contains(byte))
            || self.could_be_split(text)
    }

    /// Whether a reader that expects another delimiter could split a lone column within this text,
    /// or find a formula after the delimiter.
    pub(super) fn could_be_split(&self, text: &[u8]) -> bool {
        let mut later_parts = text.split(|byte| DELIMITERS.contains(byte)).skip(1);
        later_parts.any(|part| self.is_alone || self.guards_formulas && needs_guard(part))
    }

    /// Adds the cells of some rows of a column.
    pub(super) fn put_column(
        &self,
        column: &Column,
        rows: Range<usize>,
        cells: &mut Cells,
    ) -> Result<()> {
        macro_rules! numbers {
            ($values:expr, $put:expr) => {{
                let values = &**$values;
                self.put_values(column, rows, cells, |at, out| $put(out, values[at].into()))
            }};
        }
        let is_list = matches!(column.layout(), Layout::Ragged(_));
        match column.values() {
            Values::Bool(values) if column.is_scalar() => {
                self.put_values(column, rows, cells, |at, out| {
                    out.extend_from_slice(if values[at] { b"true" } else { b"false" });
                })
            }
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
            Values::Text(strings) | Values::Bytes(strings) if is_list => {
                self.put_values(column, rows, cells, |at, out| {
                    Json::new(out).string(&String::from_utf8_lossy(strings.get(at)));
                });
            }
            Values::Text(strings) | Values::Bytes(strings) => {
                self.put_strings(column, strings, rows, cells)
            }
            Values::Logical(values) => {
                let is_json = values.data_type() == DataType::Json;
                let is_string = is_list && !is_json && !values.data_type().prints_as_number();
                self.put_values(column, rows, cells, |at, out| {
                    let start = out.len();
                    out.extend(is_string.then_some(b'"'));
                    values.print(at, out);
                    out.extend(is_string.then_some(b'"'));
                    if !is_list && (is_json || out[start..].contains(&self.delimiter)) {
                        let text = out.split_off(start);
                        self.put_text(&text, out);
                    }
                });
            }
            _ => {
                let message = format!("CSV cannot hold {}", column.data_type());
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        }
        Ok(())
    }

    fn put_strings(
        &self,
        column: &Column,
        strings: &Strings,
        rows: Range<usize>,
        cells: &mut Cells,
    ) {
        let (offsets, bytes) = (&**strings.offsets(), &**strings.bytes());
        let all = || &bytes[offsets[rows.start] as usize..offsets[rows.end] as usize];
        if !column.is_scalar() || self.has_special(all()) {
            return self
                .put_values(column, rows, cells, |at, out| self.put_text(strings.get(at), out));
        }
        self.put_values(column, rows, cells, |at, out| {
            let span = offsets[at] as usize..offsets[at + 1] as usize;
            let text = &bytes[span.clone()];
            if has_plain_ends(text) { append(bytes, span, out) } else { self.put_text(text, out) }
        });
    }

    /// `put` appends the value at an index.
    #[inline(never)]
    fn put_values(
        &self,
        column: &Column,
        rows: Range<usize>,
        cells: &mut Cells,
        put: impl Fn(usize, &mut Vec<u8>),
    ) {
        let (delimiter, width) = (self.delimiter, column.layout().width().unwrap_or(1));
        if column.is_scalar() {
            let validity = column.validity();
            return rows.for_each(|row| {
                cells.push(|out| {
                    if validity.is_none_or(|validity| validity.is_valid(row)) {
                        put(row, out);
                    }
                    out.push(delimiter);
                });
            });
        }
        let indices = column.indices().map_or(&[][..], |indices| indices);
        let put_row = |row: usize, out: &mut Vec<u8>| match column.layout() {
            _ if !column.is_valid(row) => out.resize(out.len() + width, delimiter),
            Layout::Dense(_) => {
                for at in row * width..(row + 1) * width {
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
                put_zeros(width - next, delimiter, out);
            }
            Layout::Ragged(_) => {
                let start = out.len();
                put_list(column, 0, row, &put, out);
                let list = out.split_off(start);
                self.put_text(&list, out);
                out.push(delimiter);
            }
        };
        rows.for_each(|row| cells.push(|out| put_row(row, out)));
    }

    pub(super) fn report(&self, context: &Context) {
        if let count @ 1.. = self.guarded.load(Relaxed) {
            context.note(format!("cells given a ' so that no spreadsheet runs them: {count}; see `guard_formulas=false`"));
        }
    }
}

/// Whether neither end of some text can call for quotes or a guard.
#[inline(always)]
pub(super) fn has_plain_ends(text: &[u8]) -> bool {
    text.first()
        .is_some_and(|&first| !may_need_guard(first) && ![b'"', b'#', 0xef].contains(&first))
        && text.last().is_some_and(|&last| last > b' ')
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
