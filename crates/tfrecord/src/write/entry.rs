//! Writing the map entry of one key, row after row.

use std::ops::Range;

use feedline_columns::{Column, Layout, Strings, Validity, Values};
use feedline_io::wire::{self, field_size};

use crate::FeatureKind;
use crate::message::feature::{put_floats, put_ints, put_strings};

/// Room for all that precedes the value in an entry that is written from a template.
const TEMPLATE: usize = 48;
/// The tags and lengths between a short entry's key and its value.
const HEADERS: usize = 6;

/// A key of the messages, and where its values come from.
#[derive(Debug)]
pub(super) struct WrittenKey {
    pub(super) name: String,
    pub(super) column: usize,
    part: ColumnPart,
}

#[derive(Debug)]
pub(super) enum ColumnPart {
    Values,
    /// The values, as a feature list.
    Steps,
    Indices,
    Shape(Vec<i64>),
}

impl WrittenKey {
    pub(super) fn new(name: &str, column: usize, part: ColumnPart) -> Self {
        Self { name: name.into(), column, part }
    }
}

#[derive(Clone, Copy)]
enum Items<'a> {
    Ints(&'a [i64]),
    Floats(&'a [f32]),
    Strings(&'a Strings),
}

impl Items<'_> {
    #[inline]
    fn put(self, out: &mut Vec<u8>, range: Range<usize>, before: impl FnOnce(&mut Vec<u8>, usize)) {
        match self {
            Self::Ints(ints) => put_ints(out, &ints[range], before),
            Self::Floats(floats) => put_floats(out, &floats[range], before),
            Self::Strings(strings) => put_strings(out, range.map(|at| strings.get(at)), before),
        }
    }
}

/// How the items of one level are divided among those of the level above.
#[derive(Clone, Copy)]
enum Division<'a> {
    Even(usize),
    Offsets(&'a [i64]),
    /// Each has the same so many.
    Shared(usize),
}

impl Division<'_> {
    #[inline]
    fn range(self, at: usize) -> Range<usize> {
        match self {
            Self::Even(width) => at * width..(at + 1) * width,
            Self::Offsets(offsets) => offsets[at] as usize..offsets[at + 1] as usize,
            Self::Shared(count) => 0..count,
        }
    }
}

/// The start of an entry of one number. Only its four lengths vary from row to row.
#[derive(Clone, Copy)]
struct Template {
    bytes: [u8; TEMPLATE],
    /// Where the key ends.
    key_end: usize,
}

impl Template {
    fn new(key: &str, kind: FeatureKind) -> Option<Self> {
        let (mut bytes, key_end) = ([0; TEMPLATE], key.len() + 4);
        let head = [&[0x0a, 0, 0x0a, key.len() as u8], key.as_bytes()].concat();
        let head = [head, vec![0x12, 0, kind.tag(), 0, 0x0a, 0]].concat();
        bytes.get_mut(..head.len())?.copy_from_slice(&head);
        Some(Self { bytes, key_end })
    }

    /// Appends all that precedes a value of `size` bytes.
    #[inline(always)]
    fn put(&self, out: &mut Vec<u8>, size: usize) {
        let (start, size) = (out.len(), size as u8);
        // A copy of a fixed size needs no call.
        out.extend_from_slice(&self.bytes);
        out.truncate(start + self.key_end + HEADERS);
        if let [_, entry, .., feature, _, list, _, value] = &mut out[start..] {
            *entry = (self.key_end + HEADERS - 2) as u8 + size;
            (*feature, *list, *value) = (size + 4, size + 2, size);
        }
    }
}

enum EntryForm<'a> {
    Int(&'a [i64], Template),
    Float(&'a [f32], Template),
    Feature { items: Items<'a>, rows: Division<'a> },
    Steps { items: Items<'a>, rows: Division<'a>, steps: Division<'a> },
}

/// A key with the values that it has in one batch.
pub(super) struct KeyValues<'a> {
    key: &'a [u8],
    validity: Option<&'a Validity>,
    form: EntryForm<'a>,
}

impl<'a> KeyValues<'a> {
    /// The columns hold int64, float32 or strings.
    pub(super) fn all(keys: &'a [WrittenKey], columns: &'a [Column]) -> Vec<Self> {
        let entry = |key: &'a WrittenKey| {
            let column = &columns[key.column];
            Self { key: key.name.as_bytes(), validity: column.validity(), form: form(key, column) }
        };
        keys.iter().map(entry).collect()
    }

    #[inline(always)]
    pub(super) fn put(&self, out: &mut Vec<u8>, row: usize) {
        match &self.form {
            _ if self.validity.is_some_and(|validity| !validity.is_valid(row)) => {}
            EntryForm::Int(ints, template) => {
                template.put(out, wire::varint_size(ints[row] as u64));
                wire::put_varint(out, ints[row] as u64);
            }
            EntryForm::Float(floats, template) => {
                template.put(out, size_of::<f32>());
                out.extend_from_slice(&floats[row].to_le_bytes());
            }
            EntryForm::Feature { items, rows } => self.put_feature(out, *items, rows.range(row)),
            EntryForm::Steps { items, rows, steps } => {
                self.put_steps(out, *items, rows.range(row), *steps);
            }
        }
    }

    fn put_feature(&self, out: &mut Vec<u8>, items: Items<'_>, range: Range<usize>) {
        items.put(out, range, |out, size| {
            wire::put_header(out, 1, field_size(self.key.len()) + field_size(size));
            wire::put_bytes(out, 1, self.key);
            wire::put_header(out, 2, size);
        });
    }

    fn put_steps(&self, out: &mut Vec<u8>, items: Items<'_>, row: Range<usize>, steps: Division) {
        wire::put_message(out, 1, |out| {
            wire::put_bytes(out, 1, self.key);
            wire::put_message(out, 2, |out| {
                for step in row {
                    items.put(out, steps.range(step), |out, size| wire::put_header(out, 1, size));
                }
            });
        });
    }
}

fn form<'a>(key: &'a WrittenKey, column: &'a Column) -> EntryForm<'a> {
    let items = match (&key.part, column.values()) {
        (ColumnPart::Shape(shape), _) => {
            return EntryForm::Feature {
                items: Items::Ints(shape),
                rows: Division::Shared(shape.len()),
            };
        }
        (ColumnPart::Indices, _) => Items::Ints(column.indices().map_or(&[], |indices| indices)),
        (_, Values::Text(strings) | Values::Bytes(strings)) => Items::Strings(strings),
        (_, Values::F32(floats)) => Items::Floats(floats),
        (_, ints) => Items::Ints(ints.as_slice().unwrap_or_default()),
    };
    let level = |depth: usize| column.offsets().get(depth).map(|level| Division::Offsets(level));
    let even = |shape: &[usize]| Division::Even(shape.iter().product());
    let shape = if let Layout::Dense(shape) = column.layout() { &shape[..] } else { &[] };
    if let ColumnPart::Steps = key.part {
        let (outer, inner) = shape.split_at(shape.len().min(1));
        let (rows, steps) = (level(0).unwrap_or(even(outer)), level(1).unwrap_or(even(inner)));
        return EntryForm::Steps { items, rows, steps };
    }
    let rows = level(0).unwrap_or(even(shape));
    let single = match (items, rows) {
        (Items::Ints(ints), Division::Even(1)) => {
            Template::new(&key.name, FeatureKind::Int64).map(|t| EntryForm::Int(ints, t))
        }
        (Items::Floats(floats), Division::Even(1)) => {
            Template::new(&key.name, FeatureKind::Float).map(|t| EntryForm::Float(floats, t))
        }
        _ => None,
    };
    single.unwrap_or(EntryForm::Feature { items, rows })
}
