//! One column of a batch, filled straight from the text.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use feedline_columns::{Column, DataType, Layout, StringsBuilder, Validity, Values};
use feedline_io::text::parse_f64;
use feedline_io::{Context, Error, ErrorKind, Result};

use super::cursor::{JsonCursor, Scalar};
use super::forms::{self, Vector};
use super::plan::ColumnPlan;

/// Values in the widest type of their kind. A narrower stated type is cast to afterwards.
enum ValueBuffer {
    Bool(Vec<bool>),
    Signed(Vec<i64>),
    Unsigned(Vec<u64>),
    Float(Vec<f64>),
    Strings(StringsBuilder),
}

pub(super) struct Builder<'a> {
    plan: &'a ColumnPlan,
    context: &'a Context,
    rows: usize,
    store: ValueBuffer,
    /// The ends of the lists of each level, after a 0.
    offsets: Vec<Vec<i64>>,
    indices: Vec<i64>,
    nulls: Vec<usize>,
    shape: Vec<usize>,
    decoded: Vec<u8>,
    /// What was done to a value, each to be noted once.
    changes: Vec<&'static str>,
}

/// The error for a value that the schema from the start of the input has no place for.
#[cold]
pub(super) fn schema_changed(message: String) -> Error {
    Error::new(ErrorKind::SchemaChanged, message)
        .with_hint("find the schema from all of the input, with `inference=all`")
}

impl<'a> Builder<'a> {
    pub(super) fn new(plan: &'a ColumnPlan, rows: usize, context: &'a Context) -> Self {
        let (levels, room) = match &plan.field.layout {
            Layout::Dense(shape) => (0, rows * shape.iter().product::<usize>()),
            Layout::Ragged(depth) => (*depth, rows),
            Layout::Sparse(_) => (1, rows),
        };
        let store = match plan.field.data_type {
            DataType::Text | DataType::Bytes => {
                ValueBuffer::Strings(StringsBuilder::with_capacity(room, 0))
            }
            DataType::F32 | DataType::F64 => ValueBuffer::Float(Vec::with_capacity(room)),
            DataType::U64 => ValueBuffer::Unsigned(Vec::with_capacity(room)),
            DataType::Bool if !plan.is_stated => ValueBuffer::Bool(Vec::with_capacity(room)),
            _ => ValueBuffer::Signed(Vec::with_capacity(room)),
        };
        let (indices, nulls, shape, decoded, changes) = Default::default();
        let offsets = vec![vec![0]; levels];
        Self { plan, context, rows: 0, store, offsets, indices, nulls, shape, decoded, changes }
    }

    /// Takes the value that is next as that of `row`. Rows that were passed over are null.
    #[inline]
    pub(super) fn push(
        &mut self,
        row: usize,
        cursor: &mut JsonCursor,
        missing: &[String],
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        if self.rows > row {
            return Err(Error::new(ErrorKind::Malformed, "the key is there twice"));
        } else if self.rows < row {
            self.pad(row);
        }
        if forms::take_null(cursor, missing, scratch) || self.take_stand_in(cursor, scratch) {
            self.pad(row + 1);
            return Ok(());
        }
        self.rows += 1;
        match &self.plan.field.layout {
            Layout::Dense(shape) if shape.is_empty() => self.leaf(cursor, scratch),
            Layout::Sparse(shape) => self.sparse(cursor, shape, scratch),
            _ => match Vector::take(cursor, &mut self.shape, scratch) {
                Some(Vector { indices: None, mut values }) => self.list(&mut values, 0, scratch),
                Some(_) => Err(self.other_shape("a sparse vector")),
                None => self.list(cursor, 0, scratch),
            },
        }
    }

    /// Passes a value that stands for a missing one because the column cannot hold it.
    #[inline]
    fn take_stand_in(&mut self, cursor: &mut JsonCursor, scratch: &mut Vec<u8>) -> bool {
        let field = &self.plan.field;
        let is_missing = match (cursor.peek(), &self.store) {
            (b'"', ValueBuffer::Strings(_)) => false,
            (b'"', _) => forms::take_spelling(cursor, scratch, forms::is_usual_missing),
            (b'N', store) => {
                let wants_float = matches!(store, ValueBuffer::Float(_))
                    || matches!(store, ValueBuffer::Signed(_) | ValueBuffer::Unsigned(_))
                        && !self.plan.is_stated;
                !(wants_float && field.layout == Layout::SCALAR) && cursor.take_word(b"NaN")
            }
            _ => false,
        };
        if is_missing {
            self.changed("values such as \"NA\", \"\" or NaN are read as missing");
        }
        is_missing
    }

    #[cold]
    fn changed(&mut self, change: &'static str) {
        if !self.changes.contains(&change) {
            self.changes.push(change);
        }
    }

    /// Adds null rows until there are `rows`.
    fn pad(&mut self, rows: usize) {
        self.nulls.extend(self.rows..rows);
        self.rows = rows;
        let Layout::Dense(shape) = &self.plan.field.layout else {
            let ends = &mut self.offsets[0];
            return ends.resize(rows + 1, ends[ends.len() - 1]);
        };
        let count = rows * shape.iter().product::<usize>();
        match &mut self.store {
            ValueBuffer::Bool(values) => values.resize(count, false),
            ValueBuffer::Signed(values) => values.resize(count, 0),
            ValueBuffer::Unsigned(values) => values.resize(count, 0),
            ValueBuffer::Float(values) => values.resize(count, f64::NAN),
            ValueBuffer::Strings(values) => (values.len()..count).for_each(|_| values.push(b"")),
        }
    }

    fn leaves(&mut self, cursor: &mut JsonCursor, scratch: &mut Vec<u8>) -> Result<usize> {
        cursor.items(|cursor| self.leaf(cursor, scratch))
    }

    fn list(&mut self, cursor: &mut JsonCursor, depth: usize, scratch: &mut Vec<u8>) -> Result<()> {
        if cursor.peek() != b'[' {
            return Err(self.other_shape(&quote(cursor.skip(scratch)?)));
        }
        let (levels, wanted) = match &self.plan.field.layout {
            Layout::Dense(shape) => (shape.len(), Some(shape[depth])),
            _ => (self.offsets.len(), None),
        };
        let length = if depth + 1 < levels {
            cursor.items(|cursor| self.list(cursor, depth + 1, scratch))?
        } else {
            self.leaves(cursor, scratch)?
        };
        match wanted {
            Some(wanted) if wanted != length => {
                Err(self.other_shape(&format!("a list of {length}")))
            }
            Some(_) => Ok(()),
            None => {
                let ends = &mut self.offsets[depth];
                ends.push(ends[ends.len() - 1] + length as i64);
                Ok(())
            }
        }
    }

    fn sparse(
        &mut self,
        cursor: &mut JsonCursor,
        shape: &[usize],
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        match Vector::take(cursor, &mut self.shape, scratch) {
            Some(Vector { indices: Some(indices), values }) => {
                self.entries(indices, values, shape, scratch)?;
            }
            Some(Vector { mut values, .. }) => self.whole_vector(&mut values, shape, scratch)?,
            None => self.whole_vector(cursor, shape, scratch)?,
        }
        self.offsets[0].push(self.indices.len() as i64);
        Ok(())
    }

    fn check_size(&mut self, wanted: &[usize]) -> Result<()> {
        match (&self.shape[..], wanted) {
            (found, _) if found == wanted => {}
            ([found], [wanted]) if found < wanted => self.changed("short vectors are lengthened"),
            (found, _) => return Err(self.other_shape(&format!("a vector of size {found:?}"))),
        }
        Ok(())
    }

    fn entries(
        &mut self,
        mut indices: JsonCursor,
        mut values: JsonCursor,
        shape: &[usize],
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        self.check_size(shape)?;
        let size = self.shape.iter().product::<usize>() as i64;
        let count = indices.items(|cursor| {
            let mut start = *cursor;
            match cursor.scalar(scratch)? {
                Scalar::Integer(index) if (0..size).contains(&index) => self.indices.push(index),
                _ => {
                    let found = quote(start.skip(scratch)?);
                    let message =
                        format!("expected an index from 0 and below {size}, found {found}");
                    return Err(Error::new(ErrorKind::Malformed, message));
                }
            }
            Ok(())
        })?;
        match self.leaves(&mut values, scratch)? {
            same if same == count => Ok(()),
            other => {
                let message = format!("the vector has {count} indices but {other} values");
                Err(Error::new(ErrorKind::Malformed, message))
            }
        }
    }

    /// A dense vector among sparse ones, as Spark mixes them.
    fn whole_vector(
        &mut self,
        cursor: &mut JsonCursor,
        shape: &[usize],
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        if cursor.peek() != b'[' {
            return Err(self.other_shape(&quote(cursor.skip(scratch)?)));
        }
        let length = self.leaves(cursor, scratch)?;
        self.indices.extend(0..length as i64);
        self.shape.clear();
        self.shape.push(length);
        self.check_size(shape)
    }

    /// Takes one scalar. Those that need no conversion come first.
    #[inline(always)]
    fn leaf(&mut self, cursor: &mut JsonCursor, scratch: &mut Vec<u8>) -> Result<()> {
        let start = *cursor;
        if !matches!(cursor.peek(), b'[' | b'{') {
            let data_type = self.plan.field.data_type;
            match (&mut self.store, cursor.scalar(scratch)?) {
                (ValueBuffer::Float(values), Scalar::Float(value)) => values.push(value),
                (ValueBuffer::Signed(values), Scalar::Integer(value)) => values.push(value),
                (ValueBuffer::Bool(values), Scalar::Bool(value)) => values.push(value),
                // Both float types hold these.
                (ValueBuffer::Float(values), Scalar::Integer(value @ -0x100_0000..=0x100_0000)) => {
                    values.push(value as f64);
                }
                (ValueBuffer::Strings(values), Scalar::String(text))
                    if data_type == DataType::Text =>
                {
                    values.push(text);
                }
                _ => return self.unusual_leaf(start, cursor, scratch),
            }
            return Ok(());
        }
        self.unusual_leaf(start, cursor, scratch)
    }

    #[inline(never)]
    fn unusual_leaf<'t>(
        &mut self,
        mut start: JsonCursor<'t>,
        cursor: &mut JsonCursor<'t>,
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        *cursor = start;
        let text = cursor.skip(scratch)?;
        let is_taken = match (&mut self.store, self.plan.field.data_type) {
            (ValueBuffer::Strings(values), _) if self.plan.is_verbatim => {
                values.push(text);
                true
            }
            (_, DataType::Bytes) => self.bytes(start, scratch)?,
            _ => start.scalar(scratch).is_ok_and(|scalar| self.convert(scalar).is_some()),
        };
        if is_taken {
            return Ok(());
        }
        let error = self.other_shape(&quote(text));
        if self.plan.is_stated && !matches!(text[0], b'[' | b'{') {
            Err(Error::new(ErrorKind::Value, error.message())
                .with_hint("state another type with `column_type=`, or list the value with `na=`"))
        } else {
            Err(error)
        }
    }

    fn bytes(&mut self, mut cursor: JsonCursor, scratch: &mut Vec<u8>) -> Result<bool> {
        let string = forms::take_bytes(&mut cursor, scratch);
        let Some(mut string) = string.or(self.plan.is_stated.then_some(cursor)) else {
            return Ok(false);
        };
        let (Ok(Scalar::String(text)), ValueBuffer::Strings(values)) =
            (string.scalar(scratch), &mut self.store)
        else {
            return Ok(false);
        };
        let unpadded = text.strip_suffix(b"==").or(text.strip_suffix(b"=")).unwrap_or(text);
        let is_base64 = [&STANDARD_NO_PAD, &URL_SAFE_NO_PAD].iter().any(|alphabet| {
            self.decoded.clear();
            alphabet.decode_vec(unpadded, &mut self.decoded).is_ok()
        });
        if !is_base64 {
            return Err(Error::new(
                ErrorKind::Value,
                format!("expected base64, found {}", quote(text)),
            )
            .with_hint("read the column as text, with `column_type=`"));
        }
        values.push(&self.decoded);
        Ok(true)
    }

    /// Stores a number of another kind than the column's, if it keeps its value.
    fn convert(&mut self, scalar: Scalar) -> Option<()> {
        let is_stated = self.plan.is_stated;
        match (&mut self.store, scalar) {
            (ValueBuffer::Unsigned(values), Scalar::Integer(value)) => {
                values.push(value.try_into().ok()?)
            }
            (ValueBuffer::Unsigned(values), Scalar::Large(digits)) => {
                values.push(digits.parse().ok()?)
            }
            (ValueBuffer::Float(_), Scalar::Integer(value)) => {
                self.rounded(forms::integer_as_float(value))?
            }
            (ValueBuffer::Float(_), Scalar::Large(digits)) => {
                self.rounded(forms::digits_as_float(digits))?
            }
            (ValueBuffer::Float(values), Scalar::Null) => {
                values.push(f64::NAN);
                self.changed("a null within a list is read as NaN");
            }
            (ValueBuffer::Float(values), Scalar::String(text))
                if forms::non_finite(text).is_some() =>
            {
                values.extend(forms::non_finite(text));
            }
            _ if !is_stated => return None,
            (ValueBuffer::Signed(values), Scalar::Integer(value)) => values.push(value),
            (ValueBuffer::Float(values), Scalar::Float(value)) => values.push(value),
            // From 2^53 on, parsing may already have changed it.
            (_, Scalar::Float(value)) if value.fract() == 0.0 && value.abs() < 2f64.powi(53) => {
                self.convert(Scalar::Integer(value as i64))?;
            }
            (_, Scalar::Bool(value)) => self.convert(Scalar::Integer(value.into()))?,
            (_, Scalar::String(text)) => self.convert_quoted(text)?,
            _ => return None,
        }
        Some(())
    }

    fn convert_quoted(&mut self, text: &[u8]) -> Option<()> {
        let (mut inner, mut scratch) = (JsonCursor::new(text, self.context), Vec::new());
        match (inner.scalar(&mut scratch), inner.end()) {
            (Ok(Scalar::String(_) | Scalar::Null), _) => None,
            (Ok(scalar), Ok(())) => self.convert(scalar),
            // Forms that JSON lacks, such as `+1`, `.5` and `007`.
            _ => self.convert(Scalar::Float(parse_f64(text).filter(|v| v.abs() < 2f64.powi(53))?)),
        }
    }

    /// Stores an integer as a float. Only a stated type may change it, and that is noted.
    fn rounded(&mut self, (value, is_exact): (f64, bool)) -> Option<()> {
        if !is_exact {
            (self.plan.is_stated && value.is_finite()).then_some(())?;
            self.changed("integers are rounded to fit the stated type");
        }
        let ValueBuffer::Float(values) = &mut self.store else { return None };
        values.push(value);
        Some(())
    }

    #[cold]
    fn other_shape(&self, found: &str) -> Error {
        schema_changed(format!("expected {}, found {found}", self.plan.field.describe()))
    }

    /// The column of `rows` rows. An error's record is the row.
    pub(super) fn finish(mut self, rows: usize) -> Result<Column> {
        self.pad(rows);
        let field = &self.plan.field;
        for change in self.changes {
            self.context.note(format!("column {:?}: {change}", field.name));
        }
        let values = match self.store {
            ValueBuffer::Bool(values) => values.into(),
            ValueBuffer::Signed(values) => values.into(),
            ValueBuffer::Unsigned(values) => values.into(),
            ValueBuffer::Float(values) => values.into(),
            ValueBuffer::Strings(text) if field.data_type == DataType::Text => {
                Values::Text(text.finish())
            }
            ValueBuffer::Strings(bytes) => Values::Bytes(bytes.finish()),
        };
        let mut column = match &field.layout {
            Layout::Dense(shape) => Column::dense(values, rows, shape)?,
            Layout::Sparse(shape) => {
                Column::sparse(values, self.indices, self.offsets.remove(0), shape)?
            }
            Layout::Ragged(_) => {
                self.offsets.into_iter().rev().try_fold(Column::scalars(values), Column::nest)?
            }
        };
        if !self.nulls.is_empty() {
            column = column.with_validity(Validity::from_nulls(rows, self.nulls));
        }
        let hint = "state a wider type with `column_type=`";
        column.cast(field.data_type).map_err(|error| error.with_hint(hint))
    }
}

/// The start of a value's text, for a message.
pub(super) fn quote(text: &[u8]) -> String {
    const SHOWN: usize = 40;
    let start =
        String::from_utf8_lossy(&text[..text.len().min(SHOWN)]).replace(char::is_control, " ");
    format!("`{start}{}`", if text.len() > SHOWN { "..." } else { "" })
}
