//! The values of one column that are no lists or objects, filled straight from the text.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use feedline_columns::{DataType, Layout, StringsBuilder, Values};
use feedline_io::text::parse_f64;
use feedline_io::{Context, Error, ErrorKind, Result};

use super::cursor::{JsonCursor, Scalar, put_on_one_line};
use super::forms::{self, misfit, quote};
use super::plan::{ColumnPlan, ScalarPlan};

/// Values in the widest type of their kind. A narrower stated type is cast to afterwards.
enum ValueBuffer {
    Bool(Vec<bool>),
    Signed(Vec<i64>),
    Unsigned(Vec<u64>),
    Float(Vec<f64>),
    Strings(StringsBuilder),
}

pub(super) struct ScalarBuilder<'a> {
    column: &'a ColumnPlan,
    plan: ScalarPlan,
    /// Whether a string is taken as it is.
    takes_strings: bool,
    context: &'a Context,
    store: ValueBuffer,
    decoded: Vec<u8>,
    /// What was done to a value, each to be noted once.
    changes: Vec<&'static str>,
}

impl<'a> ScalarBuilder<'a> {
    pub(super) fn new(
        column: &'a ColumnPlan,
        plan: ScalarPlan,
        room: usize,
        context: &'a Context,
    ) -> Self {
        let store = match plan.gathered {
            DataType::Text | DataType::Bytes | DataType::Json => {
                ValueBuffer::Strings(StringsBuilder::with_capacity(room, 0))
            }
            DataType::F32 | DataType::F64 => ValueBuffer::Float(Vec::with_capacity(room)),
            DataType::U64 => ValueBuffer::Unsigned(Vec::with_capacity(room)),
            DataType::Bool if !plan.is_stated => ValueBuffer::Bool(Vec::with_capacity(room)),
            _ => ValueBuffer::Signed(Vec::with_capacity(room)),
        };
        let takes_strings = plan.gathered == DataType::Text;
        Self {
            column,
            plan,
            takes_strings,
            context,
            store,
            decoded: Vec::new(),
            changes: Vec::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        match &self.store {
            ValueBuffer::Bool(values) => values.len(),
            ValueBuffer::Signed(values) => values.len(),
            ValueBuffer::Unsigned(values) => values.len(),
            ValueBuffer::Float(values) => values.len(),
            ValueBuffer::Strings(values) => values.len(),
        }
    }

    /// Adds fillers until there are `count` values.
    pub(super) fn pad(&mut self, count: usize) {
        match &mut self.store {
            ValueBuffer::Bool(values) => values.resize(count, false),
            ValueBuffer::Signed(values) => values.resize(count, 0),
            ValueBuffer::Unsigned(values) => values.resize(count, 0),
            ValueBuffer::Float(values) => values.resize(count, f64::NAN),
            ValueBuffer::Strings(values) => (values.len()..count).for_each(|_| values.push(b"")),
        }
    }

    /// Passes a whole value that stands for a missing one because the column cannot hold it.
    #[inline]
    pub(super) fn take_stand_in(&mut self, cursor: &mut JsonCursor, scratch: &mut Vec<u8>) -> bool {
        let field = &self.column.field;
        let is_missing = match (cursor.peek(), &self.store) {
            (b'"', _)
                if matches!(field.data_type, DataType::Text | DataType::Bytes | DataType::Json) =>
            {
                false
            }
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
    pub(super) fn changed(&mut self, change: &'static str) {
        if !self.changes.contains(&change) {
            self.changes.push(change);
        }
    }

    /// Takes the value that is next if it needs no conversion, as nearly all do. Otherwise the
    /// cursor stays where it is.
    #[inline(always)]
    pub(super) fn push_usual(&mut self, cursor: &mut JsonCursor, scratch: &mut Vec<u8>) -> bool {
        let (first, start) = (cursor.peek(), cursor.offset());
        let is_taken = match (&mut self.store, first) {
            (ValueBuffer::Float(values), b'-' | b'0'..=b'9') => match cursor.number() {
                Some(Scalar::Float(value)) => Some(value),
                // Both float types hold these.
                Some(Scalar::Integer(value @ -0x100_0000..=0x100_0000)) => Some(value as f64),
                _ => None,
            }
            .map(|value| values.push(value)),
            (ValueBuffer::Signed(values), b'-' | b'0'..=b'9') => match cursor.number() {
                Some(Scalar::Integer(value)) => Some(value),
                _ => None,
            }
            .map(|value| values.push(value)),
            (ValueBuffer::Strings(values), b'"')
                if self.column.field.data_type == DataType::Text =>
            {
                cursor.string(scratch).ok().map(|text| values.push(text))
            }
            (ValueBuffer::Bool(values), b't' | b'f') => {
                let word: &[u8] = if first == b't' { b"true" } else { b"false" };
                cursor.take_word(word).then(|| values.push(first == b't'))
            }
            _ => None,
        };
        if is_taken.is_none() {
            cursor.go_back(start);
        }
        is_taken.is_some()
    }

    /// Takes any value that the column can hold, but for null.
    #[inline(never)]
    pub(super) fn push(&mut self, cursor: &mut JsonCursor, scratch: &mut Vec<u8>) -> Result<()> {
        if self.push_usual(cursor, scratch) {
            return Ok(());
        }
        let mut start = *cursor;
        let text = cursor.skip(scratch)?;
        let is_taken = match (&mut self.store, self.plan.gathered) {
            (_, DataType::Bytes) => self.bytes(start, scratch)?,
            (ValueBuffer::Strings(values), _) if self.takes_strings && text[0] == b'"' => {
                start.string(scratch).map(|text| values.push(text)).is_ok()
            }
            (ValueBuffer::Strings(values), _) if self.plan.is_stated || !self.takes_strings => {
                self.decoded.clear();
                put_on_one_line(&mut self.decoded, text);
                values.push(&self.decoded);
                true
            }
            _ => start.scalar(scratch).is_ok_and(|scalar| self.convert(scalar).is_some()),
        };
        if is_taken {
            return Ok(());
        }
        let error = misfit(&self.column.field, &quote(text));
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
            (ValueBuffer::Float(values), Scalar::String(text))
                if forms::non_finite(text).is_some() =>
            {
                values.extend(forms::non_finite(text));
            }
            (ValueBuffer::Float(values), Scalar::Float(value)) => values.push(value),
            _ if !is_stated => return None,
            (ValueBuffer::Signed(values), Scalar::Integer(value)) => values.push(value),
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

    /// The values, as they were gathered.
    pub(super) fn finish(self) -> Values {
        for change in self.changes {
            self.context.note(format!("column {:?}: {change}", self.column.path));
        }
        match self.store {
            ValueBuffer::Bool(values) => values.into(),
            ValueBuffer::Signed(values) => values.into(),
            ValueBuffer::Unsigned(values) => values.into(),
            ValueBuffer::Float(values) => values.into(),
            ValueBuffer::Strings(bytes) if self.plan.gathered == DataType::Bytes => {
                Values::Bytes(bytes.finish())
            }
            ValueBuffer::Strings(text) => Values::Text(text.finish()),
        }
    }
}
