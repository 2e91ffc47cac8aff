//! The flat values of a column, of any type.

use std::fmt::{Debug, Display};
use std::ops::Range;

use crate::cast::Number;
use crate::{Batch, Buffer, Column, DataType, Field, Layout, Logical, Schema, Strings};

/// The values of all rows, end to end. Match once for a batch, then loop over a slice.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Values {
    Bool(Buffer<bool>),
    I8(Buffer<i8>),
    I16(Buffer<i16>),
    I32(Buffer<i32>),
    I64(Buffer<i64>),
    U8(Buffer<u8>),
    U16(Buffer<u16>),
    U32(Buffer<u32>),
    U64(Buffer<u64>),
    F32(Buffer<f32>),
    F64(Buffer<f64>),
    /// Each string is UTF-8. Whoever makes the values sees to that.
    Text(Strings),
    Bytes(Strings),
    /// Times, decimals and the other types that are stored as plain values.
    Logical(Logical),
    /// Each row of the batch is one struct.
    Struct(Batch),
    /// Each row of the batch is one entry, with its `key` and `value`. The innermost lists of the
    /// column are the maps.
    Map(Batch),
}

/// A number, or `bool`, that a column can hold.
pub trait Element:
    Number + Copy + Default + PartialOrd + Debug + Display + Send + Sync + 'static
{
    /// Its [`DataType`].
    const TYPE: DataType;

    /// Makes [`Values`] of a buffer.
    #[doc(hidden)]
    fn wrap(buffer: Buffer<Self>) -> Values;

    /// The buffer of `values`, if they have this type.
    #[doc(hidden)]
    fn buffer(values: &Values) -> Option<&Buffer<Self>>;
}

macro_rules! elements {
    ($($variant:ident $type:ty),*) => {
        $(impl Element for $type {
            const TYPE: DataType = DataType::$variant;

            fn wrap(buffer: Buffer<Self>) -> Values {
                Values::$variant(buffer)
            }

            #[inline]
            fn buffer(values: &Values) -> Option<&Buffer<Self>> {
                if let Values::$variant(buffer) = values { Some(buffer) } else { None }
            }
        })*

        impl Values {
            /// The type of the values.
            pub fn data_type(&self) -> DataType {
                match self {
                    $(Self::$variant(_) => DataType::$variant,)*
                    Self::Text(_) => DataType::Text,
                    Self::Bytes(_) => DataType::Bytes,
                    Self::Logical(logical) => logical.data_type(),
                    Self::Struct(_) => DataType::Struct,
                    Self::Map(_) => DataType::Map,
                }
            }
        }
    };
}

elements!(Bool bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64);

/// Evaluates an expression with `T` standing for the [`Element`] of a [`DataType`], or another
/// for the types that are no numbers.
///
/// ```
/// use feedline_columns::{DataType, with_element};
///
/// assert_eq!(with_element!(DataType::I16, T => size_of::<T>(), _ => 0), 2);
/// ```
#[macro_export]
#[doc(hidden)]
macro_rules! with_element {
    ($data_type:expr, $T:ident => $numeric:expr, _ => $other:expr) => {
        $crate::with_element!(@ $data_type, $T, $numeric, $other,
            Bool bool, I8 i8, I16 i16, I32 i32, I64 i64,
            U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64)
    };
    (@ $data_type:expr, $T:ident, $numeric:expr, $other:expr, $($variant:ident $type:ty),*) => {
        match $data_type {
            $($crate::DataType::$variant => {
                type $T = $type;
                $numeric
            })*
            _ => $other,
        }
    };
}

/// Evaluates an expression on the [`Buffer`] of numeric values, another on their [`Strings`], or a
/// third for the rest.
macro_rules! with_buffer {
    ($values:expr, $buffer:ident => $numeric:expr, $strings:ident => $text:expr, $($rest:pat => $other:expr),+) => {
        match $values {
            Values::Bool($buffer) => $numeric,
            Values::I8($buffer) => $numeric,
            Values::I16($buffer) => $numeric,
            Values::I32($buffer) => $numeric,
            Values::I64($buffer) => $numeric,
            Values::U8($buffer) => $numeric,
            Values::U16($buffer) => $numeric,
            Values::U32($buffer) => $numeric,
            Values::U64($buffer) => $numeric,
            Values::F32($buffer) => $numeric,
            Values::F64($buffer) => $numeric,
            Values::Text($strings) | Values::Bytes($strings) => $text,
            $($rest => $other,)+
        }
    };
}
pub(crate) use with_buffer;

impl Values {
    /// No values of a type. Structs have no field.
    pub fn empty(data_type: DataType) -> Self {
        Self::fillers(&Field::new("", data_type, Layout::SCALAR), 0)
    }

    /// What stands in the place of so many nulls.
    pub(crate) fn fillers(field: &Field, count: usize) -> Self {
        let data_type = field.data_type;
        with_element!(data_type, T => vec![T::default(); count].into(), _ => match data_type {
            DataType::Text | DataType::Bytes => {
                Self::from_strings(data_type, std::iter::repeat_n("", count).collect())
            }
            DataType::Struct | DataType::Map => {
                let nulls = field.fields.iter().map(|field| Column::nulls(field, count));
                Self::nested(data_type, Batch::unchecked(&field.fields, nulls.collect(), count))
            }
            _ => {
                let stored = Field::new("", data_type.storage(), Layout::SCALAR);
                Logical::unchecked(data_type, Self::fillers(&stored, count)).into()
            }
        })
    }

    /// The same numbers as a part of `bytes`, if they lie there. Another library's view of our own
    /// memory would have to be copied for NumPy, which may write to it.
    #[doc(hidden)]
    pub fn held_by(&self, bytes: &Buffer<u8>) -> Option<Self> {
        macro_rules! numbers {
            ($($variant:ident)*) => {
                match self {
                    $(Self::$variant(items) => bytes.holding(items).map(Self::$variant),)*
                    _ => None,
                }
            };
        }
        numbers!(I8 I16 I32 I64 U8 U16 U32 U64 F32 F64)
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        with_buffer!(self, buffer => buffer.len(), strings => strings.len(),
            Self::Logical(logical) => logical.stored().len(),
            Self::Struct(batch) | Self::Map(batch) => batch.rows())
    }

    /// Whether there is no value.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The numbers, if they are `T`s.
    #[inline]
    pub fn as_slice<T: Element>(&self) -> Option<&[T]> {
        T::buffer(self).map(|buffer| &**buffer)
    }

    /// The strings, if the values are text or bytes.
    pub fn as_strings(&self) -> Option<&Strings> {
        if let Self::Text(strings) | Self::Bytes(strings) = self { Some(strings) } else { None }
    }

    /// The fields of structs, or the keys and values of maps, with a row for each value.
    pub fn as_batch(&self) -> Option<&Batch> {
        if let Self::Struct(batch) | Self::Map(batch) = self { Some(batch) } else { None }
    }

    /// The plain values behind a [`Logical`], or else the values themselves.
    pub fn stored(&self) -> &Self {
        if let Self::Logical(logical) = self { logical.stored() } else { self }
    }

    /// Some of the values, with no copy.
    #[must_use]
    pub fn slice(&self, range: Range<usize>) -> Self {
        with_buffer!(self, buffer => buffer.slice(range).into(),
        strings => Self::from_strings(self.data_type(), strings.slice(range)),
        Self::Logical(logical) => logical.with_stored(logical.stored().slice(range)).into(),
        Self::Struct(batch) | Self::Map(batch) => {
            self.with_children(batch, range.len(), |column| column.slice(range.clone()))
        })
    }

    pub(crate) fn from_strings(data_type: DataType, strings: Strings) -> Self {
        if data_type == DataType::Text { Self::Text(strings) } else { Self::Bytes(strings) }
    }

    pub(crate) fn nested(data_type: DataType, batch: Batch) -> Self {
        if data_type == DataType::Map { Self::Map(batch) } else { Self::Struct(batch) }
    }

    /// The schema of [`as_batch`](Self::as_batch), or an empty one.
    pub(crate) fn fields(&self) -> Schema {
        self.as_batch().map(|batch| batch.schema().clone()).unwrap_or_default()
    }

    fn with_children(&self, batch: &Batch, rows: usize, each: impl Fn(&Column) -> Column) -> Self {
        let columns = batch.columns().iter().map(each).collect();
        Self::nested(self.data_type(), Batch::unchecked(batch.schema(), columns, rows))
    }

    /// A copy of these ranges, end to end.
    pub(crate) fn gather(&self, ranges: &[Range<usize>]) -> Self {
        with_buffer!(self, buffer => gather(buffer, ranges).into(),
        strings => Self::from_strings(self.data_type(), strings.gather(ranges)),
        Self::Logical(logical) => logical.with_stored(logical.stored().gather(ranges)).into(),
        Self::Struct(batch) | Self::Map(batch) => {
            let rows = Vec::from_iter(ranges.iter().flat_map(Range::clone));
            self.with_children(batch, rows.len(), |column| column.take(&rows))
        })
    }

    pub(crate) fn size(&self) -> usize {
        with_buffer!(self, buffer => size_of_val(&**buffer),
            strings => strings.content().len() + size_of::<i64>() * strings.len(),
            Self::Logical(logical) => logical.stored().size(),
            Self::Struct(batch) | Self::Map(batch) => batch.size())
    }
}

pub(crate) fn gather<T: Copy>(items: &[T], ranges: &[Range<usize>]) -> Vec<T> {
    let mut gathered = Vec::with_capacity(ranges.iter().map(Range::len).sum());
    for range in ranges {
        match &items[range.clone()] {
            [one] => gathered.push(*one),
            many => gathered.extend_from_slice(many),
        }
    }
    gathered
}

impl From<Vec<&str>> for Values {
    fn from(texts: Vec<&str>) -> Self {
        Self::Text(texts.into_iter().collect())
    }
}

impl From<Vec<String>> for Values {
    fn from(texts: Vec<String>) -> Self {
        Self::Text(texts.into_iter().collect())
    }
}

impl<T: Element> From<Buffer<T>> for Values {
    fn from(buffer: Buffer<T>) -> Self {
        T::wrap(buffer)
    }
}

impl<T: Element> From<Vec<T>> for Values {
    fn from(vector: Vec<T>) -> Self {
        T::wrap(vector.into())
    }
}
