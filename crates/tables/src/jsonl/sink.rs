//! Writing JSON Lines.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use feedline_columns::{Batch, Column, Layout, RowEncoder, RowSink, Scan, Schema, Sink, Values};
use feedline_io::text::{Json, put_f32, put_f64, put_i64, put_u64};
use feedline_io::{Context, EncodedRows, Error, ErrorKind, Result, ShardWriter};

/// How to write NaN and the infinities, which JSON has no numbers for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum NonFinite {
    /// As the strings `"NaN"`, `"Infinity"` and `"-Infinity"`, which is valid JSON.
    #[default]
    Quoted,
    /// As those words without quotes. Python, pandas and pyarrow read them as floats, and strict
    /// parsers refuse them.
    Bare,
    /// As `null`, as pandas does. They are counted in a note.
    Null,
}

feedline_io::named!(NonFinite, "way to write NaN",
    Quoted => "quoted",
    Bare => "bare",
    Null => "null",
);

feedline_io::options! {
    /// How to write JSON Lines.
    pub struct JsonlWriteOptions {
        /// How NaN and the infinities are written.
        non_finite: NonFinite => rare("FORM"),
    }
}

/// Writes each row as an object on a line. It takes any column.
///
/// A sparse vector is `{"size":9,"indices":[2],"values":[0.5]}`, and bytes are `{"base64":"AAE="}`.
#[derive(Debug)]
pub struct JsonlSink(RowSink<JsonlEncoder>);

impl JsonlSink {
    /// Starts writing batches of `schema`.
    pub fn new(
        writer: ShardWriter,
        schema: &Schema,
        options: &JsonlWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let keys = schema.iter().enumerate().map(|(index, field)| {
            let mut key = if index == 0 { Vec::new() } else { vec![b','] };
            Json::new(&mut key).key(&field.name);
            key
        });
        let encoder = JsonlEncoder {
            schema: schema.clone(),
            keys: keys.collect(),
            non_finite: options.non_finite,
            nulled: AtomicU64::new(0),
        };
        Ok(Self(RowSink::new(encoder, writer, context)))
    }

    /// Completes the output and makes it appear.
    pub fn finish(self) -> Result<()> {
        self.0.finish()
    }
}

impl Sink for JsonlSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.0.write(batch)
    }

    fn write_all(&mut self, scan: Scan, context: &Context) -> Result<u64> {
        self.0.write_all(scan, context)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.finish()
    }
}

#[derive(Debug)]
struct JsonlEncoder {
    schema: Schema,
    /// What comes before each column's value.
    keys: Vec<Vec<u8>>,
    non_finite: NonFinite,
    nulled: AtomicU64,
}

/// Appends a range of a column's values, with commas between them.
type PutValues<'a> = Box<dyn Fn(&mut Vec<u8>, Range<usize>) + 'a>;

impl RowEncoder for JsonlEncoder {
    fn encode(&self, batch: &Batch, out: &mut EncodedRows) -> Result<()> {
        if *batch.schema() != self.schema {
            let message = format!("expected {:?}, found {:?}", self.schema, batch.schema());
            return Err(Error::new(ErrorKind::Schema, message));
        }
        let writers = batch.columns().iter().map(|column| self.values_writer(column.values()));
        let writers = writers.collect::<Result<Vec<_>>>()?;
        (0..batch.rows()).try_for_each(|row| {
            out.push(|line| {
                line.push(b'{');
                for ((key, column), put) in self.keys.iter().zip(batch.columns()).zip(&writers) {
                    line.extend_from_slice(key);
                    put_row(line, column, row, put);
                }
                line.extend_from_slice(b"}\n");
                Ok(())
            })
        })
    }

    fn report(&self, context: &Context) {
        if let count @ 1.. = self.nulled.load(Relaxed) {
            context.note(format!("NaNs and infinities written as null: {count}"));
        }
    }
}

impl JsonlEncoder {
    fn values_writer<'a>(&'a self, values: &'a Values) -> Result<PutValues<'a>> {
        fn each<'a, T: Copy>(values: &'a [T], put: impl Fn(&mut Vec<u8>, T) + 'a) -> PutValues<'a> {
            Box::new(move |out, range| {
                separated(out, &values[range], |out, value| put(out, *value))
            })
        }
        fn integers<T: Copy + Into<i64>>(values: &[T]) -> PutValues<'_> {
            each(values, |out, value| put_i64(out, value.into()))
        }
        Ok(match values {
            Values::Bool(values) => each(values, |out, value| Json::new(out).bool(value)),
            Values::I8(values) => integers(values),
            Values::I16(values) => integers(values),
            Values::I32(values) => integers(values),
            Values::I64(values) => integers(values),
            Values::U8(values) => integers(values),
            Values::U16(values) => integers(values),
            Values::U32(values) => integers(values),
            Values::U64(values) => each(values, put_u64),
            Values::F32(values) => each(values, |out, value| {
                if value.is_finite() {
                    put_f32(out, value)
                } else {
                    self.put_non_finite(out, value.into())
                }
            }),
            Values::F64(values) => each(values, |out, value| {
                if value.is_finite() {
                    put_f64(out, value)
                } else {
                    self.put_non_finite(out, value)
                }
            }),
            Values::Text(strings) => Box::new(|out, range| {
                separated(out, range, |out, at| put_text(out, strings.get(at)))
            }),
            Values::Bytes(strings) => Box::new(|out, range| {
                separated(out, range, |out, at| {
                    Json::new(out).object(|json| json.key("base64").base64(strings.get(at)));
                });
            }),
            other => {
                let message = format!("JSON has no form for {}", other.data_type());
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        })
    }

    #[cold]
    fn put_non_finite(&self, out: &mut Vec<u8>, value: f64) {
        match self.non_finite {
            NonFinite::Quoted => Json::new(out).f64(value),
            NonFinite::Bare => put_f64(out, value),
            NonFinite::Null => {
                self.nulled.fetch_add(1, Relaxed);
                Json::new(out).null();
            }
        }
    }
}

#[inline]
fn separated<I: IntoIterator>(out: &mut Vec<u8>, items: I, put: impl Fn(&mut Vec<u8>, I::Item)) {
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        put(out, item);
    }
}

fn put_text(out: &mut Vec<u8>, text: &[u8]) {
    // 0xc2 starts the control characters beyond ASCII. With no early exit the loop is vectorised.
    let may_need_escape = |byte: &u8| matches!(byte, ..b' ' | b'"' | b'\\' | 0x7f | 0xc2);
    if text.iter().fold(false, |any, byte| any | may_need_escape(byte)) {
        return Json::new(out).string(&String::from_utf8_lossy(text));
    }
    out.push(b'"');
    out.extend_from_slice(text);
    out.push(b'"');
}

#[inline]
fn put_row(out: &mut Vec<u8>, column: &Column, row: usize, put: &PutValues) {
    match column.layout() {
        _ if !column.is_valid(row) => Json::new(out).null(),
        Layout::Dense(shape) if shape.is_empty() => put(out, row..row + 1),
        Layout::Dense(shape) => put_array(out, shape, row, put),
        Layout::Ragged(_) => put_lists(out, column, 0, row, put),
        Layout::Sparse(shape) => put_sparse(out, column, shape, row, put),
    }
}

/// Appends array number `index` of those with this shape.
fn put_array(out: &mut Vec<u8>, shape: &[usize], index: usize, put: &PutValues) {
    let items = index * shape[0]..(index + 1) * shape[0];
    out.push(b'[');
    match &shape[1..] {
        [] => put(out, items),
        inner => separated(out, items, |out, item| put_array(out, inner, item, put)),
    }
    out.push(b']');
}

/// Appends list number `index` of those at this level.
fn put_lists(out: &mut Vec<u8>, column: &Column, level: usize, index: usize, put: &PutValues) {
    let ends = &column.offsets()[level];
    let items = ends[index] as usize..ends[index + 1] as usize;
    out.push(b'[');
    if level + 1 == column.offsets().len() {
        put(out, items)
    } else {
        separated(out, items, |out, item| put_lists(out, column, level + 1, item, put))
    }
    out.push(b']');
}

fn put_sparse(out: &mut Vec<u8>, column: &Column, shape: &[usize], row: usize, put: &PutValues) {
    let (open, close) = if shape.len() == 1 { ("{\"size\":", "") } else { ("{\"shape\":[", "]") };
    out.extend_from_slice(open.as_bytes());
    separated(out, shape, |out, size| put_u64(out, *size as u64));
    out.extend_from_slice(close.as_bytes());
    let entries = column.row_range(row);
    let indices = column.indices().map_or(&[][..], |indices| &indices[entries.clone()]);
    out.extend_from_slice(b",\"indices\":[");
    separated(out, indices, |out, index| put_i64(out, *index));
    out.extend_from_slice(b"],\"values\":[");
    put(out, entries);
    out.extend_from_slice(b"]}");
}
