//! The values of any column as JSON.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use feedline_columns::{Batch, Column, DataType, Layout, Values};
use feedline_io::text::{Json, put_f32, put_f64, put_i64, put_u64};
use feedline_io::{Error, ErrorKind, Result};

use super::NonFinite;
use super::cursor::put_on_one_line;

#[derive(Debug)]
pub(super) struct Printer {
    non_finite: NonFinite,
    /// The floats that were written as null.
    pub(super) nulled: AtomicU64,
}

/// Appends a range of a column's values, with commas between them.
type PutValues<'a> = Box<dyn Fn(&mut Vec<u8>, Range<usize>) + 'a>;

/// A column of a batch, ready to be written row by row.
pub(super) struct Member<'a> {
    /// With its quotes and its colon.
    key: Vec<u8>,
    column: &'a Column,
    put: PutValues<'a>,
}

/// Appends the keys and values of a row, without the braces.
#[inline]
pub(super) fn put_members(out: &mut Vec<u8>, members: &[Member], row: usize) {
    separated(out, members, |out, member| {
        out.extend_from_slice(&member.key);
        member.put_row(out, row);
    });
}

impl Printer {
    pub(super) fn new(non_finite: NonFinite) -> Self {
        Self { non_finite, nulled: AtomicU64::new(0) }
    }

    pub(super) fn members<'a>(&'a self, batch: &'a Batch) -> Result<Vec<Member<'a>>> {
        let members = batch.schema().iter().zip(batch.columns()).map(|(field, column)| {
            let mut key = Vec::new();
            Json::new(&mut key).key(&field.name);
            let put = self.values(column.values()).map_err(|error| error.in_column(&field.name))?;
            Ok(Member { key, column, put })
        });
        members.collect()
    }

    fn values<'a>(&'a self, values: &'a Values) -> Result<PutValues<'a>> {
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
                separated(out, range, |out, at| Json::new(out).utf8(strings.get(at)))
            }),
            Values::Bytes(strings) => Box::new(|out, range| {
                separated(out, range, |out, at| {
                    Json::new(out).object(|json| json.key("base64").base64(strings.get(at)));
                });
            }),
            Values::Struct(fields) => {
                let members = self.members(fields)?;
                Box::new(move |out, range| {
                    separated(out, range, |out, at| {
                        out.push(b'{');
                        put_members(out, &members, at);
                        out.push(b'}');
                    });
                })
            }
            Values::Map(entries) => {
                let members = self.members(entries)?;
                Box::new(move |out, range| {
                    separated(out, range, |out, at| {
                        members[0].put_as_key(out, at);
                        members[1].put_row(out, at);
                    });
                })
            }
            Values::Logical(logical) => match (logical.data_type(), logical.stored()) {
                (DataType::F16, floats) => self.values(floats)?,
                (DataType::Json, Values::Text(texts)) => Box::new(|out, range| {
                    separated(out, range, |out, at| put_on_one_line(out, texts.get(at)));
                }),
                (data_type, _) => {
                    let quote = (!data_type.prints_as_number()).then_some(b'"');
                    Box::new(move |out, range| {
                        separated(out, range, |out, at| {
                            out.extend(quote);
                            logical.print(at, out);
                            out.extend(quote);
                        });
                    })
                }
            },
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

impl Member<'_> {
    #[inline]
    fn put_row(&self, out: &mut Vec<u8>, row: usize) {
        match self.column.layout() {
            _ if !self.column.is_valid(row) => out.extend_from_slice(b"null"),
            Layout::Dense(shape) if shape.is_empty() => (self.put)(out, row..row + 1),
            Layout::Sparse(shape) => self.put_sparse(out, shape, row),
            _ => self.put_list(out, 0, row),
        }
    }

    /// A key of JSON is a string, so any other value is put in one.
    fn put_as_key(&self, out: &mut Vec<u8>, row: usize) {
        let start = out.len();
        self.put_row(out, row);
        if out.get(start) != Some(&b'"') {
            let value = out.split_off(start);
            Json::new(out).utf8(&value);
        }
        out.push(b':');
    }

    /// Appends list number `index` of those whose items are at this level.
    fn put_list(&self, out: &mut Vec<u8>, level: usize, index: usize) {
        let (column, layout) = (self.column, self.column.layout());
        let items = match layout {
            Layout::Dense(shape) => index * shape[level]..(index + 1) * shape[level],
            _ => {
                column.offsets()[level][index] as usize..column.offsets()[level][index + 1] as usize
            }
        };
        let are_values = level + 1 == layout.depth();
        let is_map = are_values && matches!(column.values(), Values::Map(_));
        out.push(if is_map { b'{' } else { b'[' });
        match column.item_validity(level).filter(|_| !is_map) {
            None if are_values => (self.put)(out, items),
            validity => separated(out, items, |out, item| {
                if validity.is_some_and(|validity| !validity.is_valid(item)) {
                    out.extend_from_slice(b"null");
                } else if are_values {
                    (self.put)(out, item..item + 1);
                } else {
                    self.put_list(out, level + 1, item);
                }
            }),
        }
        out.push(if is_map { b'}' } else { b']' });
    }

    fn put_sparse(&self, out: &mut Vec<u8>, shape: &[usize], row: usize) {
        let (open, close) =
            if shape.len() == 1 { ("{\"size\":", "") } else { ("{\"shape\":[", "]") };
        out.extend_from_slice(open.as_bytes());
        separated(out, shape, |out, size| put_u64(out, *size as u64));
        out.extend_from_slice(close.as_bytes());
        let entries = self.column.row_range(row);
        let indices = self.column.indices().map_or(&[][..], |indices| &indices[entries]);
        out.extend_from_slice(b",\"indices\":[");
        separated(out, indices, |out, index| put_i64(out, *index));
        out.extend_from_slice(b"],\"values\":");
        self.put_list(out, 0, row);
        out.push(b'}');
    }
}
