//! The flat values of a column, of any type.

use std::fmt::{Debug, Display};
use std::ops::Range;

use crate::cast::Number;
use crate::{Buffer, DataType, Strings};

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
                }
            }
        }
    };
}

elements!(Bool bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64);

/// Evaluates an expression with `T` standing for the [`Element`] of a [`DataType`], or another
/// for text and bytes.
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

/// Evaluates an expression on the [`Buffer`] of numeric values, or another on their [`Strings`].
macro_rules! with_buffer {
    ($values:expr, $buffer:ident => $numeric:expr, $strings:ident => $other:expr) => {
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
            Values::Text($strings) | Values::Bytes($strings) => $other,
        }
    };
}
pub(crate) use with_buffer;

impl Values {
    /// No values of a type.
    pub fn empty(data_type: DataType) -> Self {
        with_element!(data_type, T => Vec::<T>::new().into(), _ => {
            Self::from_strings(data_type, Strings::from_iter([""; 0]))
        })
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        with_buffer!(self, buffer => buffer.len(), strings => strings.len())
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
        with_buffer!(self, _buffer => None, strings => Some(strings))
    }

    /// Some of the values, with no copy.
    #[must_use]
    pub fn slice(&self, range: Range<usize>) -> Self {
        with_buffer!(self, buffer => buffer.slice(range).into(), strings => {
            Self::from_strings(self.data_type(), strings.slice(range))
        })
    }

    pub(crate) fn from_strings(data_type: DataType, strings: Strings) -> Self {
        if data_type == DataType::Text { Self::Text(strings) } else { Self::Bytes(strings) }
    }

    /// A copy of these ranges, end to end.
    pub(crate) fn gather(&self, ranges: &[Range<usize>]) -> Self {
        let indexes = ranges.iter().flat_map(Range::clone);
        with_buffer!(self, buffer => gather(buffer, ranges).into(), strings => {
            Self::from_strings(self.data_type(), indexes.map(|at| strings.get(at)).collect())
        })
    }

    pub(crate) fn size(&self) -> usize {
        with_buffer!(self, buffer => size_of_val(&**buffer), strings => {
            strings.content().len() + size_of::<i64>() * strings.len()
        })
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
