//! The names, types and shapes of columns.

use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use feedline_io::{Error, ErrorKind, Result};

/// The type of a column's values. Its text form is NumPy's name, or `text` or `bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DataType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    /// UTF-8 strings.
    Text,
    /// Strings of any bytes.
    Bytes,
}

impl DataType {
    /// Whether it is anything but text or bytes.
    pub fn is_numeric(self) -> bool {
        !matches!(self, Self::Text | Self::Bytes)
    }

    /// Whether it is `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// A type for the values of both: their own if they agree, else `I64`, `F64` or `Bytes`.
    /// Numbers and strings have none.
    pub fn common(self, other: Self) -> Option<Self> {
        match (self.is_numeric(), other.is_numeric()) {
            _ if self == other => Some(self),
            (true, true) if self.is_float() || other.is_float() => Some(Self::F64),
            (true, true) => Some(Self::I64),
            (false, false) => Some(Self::Bytes),
            _ => None,
        }
    }
}

feedline_io::named!(DataType, "type",
    Bool => "bool",
    I8 => "int8",
    I16 => "int16",
    I32 => "int32",
    I64 => "int64",
    U8 => "uint8",
    U16 => "uint16",
    U32 => "uint32",
    U64 => "uint64",
    F32 => "float32",
    F64 => "float64",
    Text => "text",
    Bytes => "bytes",
);

/// How a column's values are divided among its rows.
///
/// The list is closed, so that a sink which handles all three handles every column.
#[derive(Clone, Debug, Eq)]
pub enum Layout {
    /// Each row is an array of this shape, row-major. No dimensions is one value.
    Dense(Vec<usize>),
    /// Each row is a list of any length, nested so many levels deep, from 1.
    Ragged(usize),
    /// Each row has some entries of an array of this shape, by row-major index. The rest are 0.
    Sparse(Vec<usize>),
}

impl Layout {
    /// One value a row.
    pub const SCALAR: Self = Self::Dense(Vec::new());

    /// The number of elements in a row's shape. A ragged row has none, nor has a shape whose
    /// elements cannot be counted in 63 bits.
    pub fn width(&self) -> Option<usize> {
        let (Self::Dense(shape) | Self::Sparse(shape)) = self else { return None };
        let width = shape.iter().try_fold(1usize, |width, &size| width.checked_mul(size));
        width.filter(|&width| i64::try_from(width).is_ok())
    }
}

impl PartialEq for Layout {
    /// By element, since `memcmp` can take 100 ns on the dangling pointer of an empty vector.
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Dense(a), Self::Dense(b)) | (Self::Sparse(a), Self::Sparse(b)) => a.iter().eq(b),
            (Self::Ragged(a), Self::Ragged(b)) => a == b,
            _ => false,
        }
    }
}

/// The description of a column. Any row of any column may be null.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// The name.
    pub name: String,
    /// The type of the values.
    pub data_type: DataType,
    /// The shape of a row.
    pub layout: Layout,
}

impl Field {
    /// A field.
    pub fn new(name: impl Into<String>, data_type: DataType, layout: Layout) -> Self {
        Self { name: name.into(), data_type, layout }
    }

    /// The type and layout in words, such as `float32[784]` or `list of int64`.
    pub fn describe(&self) -> String {
        let data_type = self.data_type;
        match &self.layout {
            Layout::Dense(shape) if shape.is_empty() => data_type.to_string(),
            Layout::Dense(shape) => format!("{data_type}{shape:?}"),
            Layout::Ragged(depth) => format!("{}{data_type}", "list of ".repeat(*depth)),
            Layout::Sparse(shape) => format!("sparse {data_type}{shape:?}"),
        }
    }
}

/// The fields of a batch, in order, each with its own name. Cheap to clone, and usable as a slice.
#[derive(Clone, Default)]
pub struct Schema(Arc<Fields>);

#[derive(Default)]
struct Fields {
    in_order: Vec<Field>,
    by_name: HashMap<String, usize>,
}

impl Schema {
    /// A schema of these fields. A repeated name is an error.
    pub fn new(fields: impl IntoIterator<Item = Field>) -> Result<Self> {
        let in_order = Vec::from_iter(fields);
        let mut by_name = HashMap::with_capacity(in_order.len());
        for (index, field) in in_order.iter().enumerate() {
            if by_name.insert(field.name.clone(), index).is_some() {
                let error = Error::new(ErrorKind::Schema, "two columns have this name");
                return Err(error.in_column(&field.name));
            }
        }
        Ok(Self(Arc::new(Fields { in_order, by_name })))
    }

    /// The index of the field with exactly this name.
    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.0.by_name.get(name).copied()
    }

    /// The index of the field that a user means: the one with this name, or else the only one that
    /// differs in letter case. The error suggests the closest name.
    pub fn find(&self, name: &str) -> Result<usize> {
        let ignoring_case = || {
            let lower = name.to_lowercase();
            let mut alike = (0..self.len()).filter(|&at| self[at].name.to_lowercase() == lower);
            alike.next().filter(|_| alike.next().is_none())
        };
        self.index_of(name).or_else(ignoring_case).ok_or_else(|| {
            Error::new(ErrorKind::Schema, format!("there is no column {name:?}"))
                .suggest(name, self.iter().map(|field| field.name.as_str()))
        })
    }

    /// The fields at these indexes.
    pub fn select(&self, indexes: &[usize]) -> Result<Self> {
        Self::new(indexes.iter().map(|&index| self[index].clone()))
    }
}

impl Deref for Schema {
    type Target = [Field];

    fn deref(&self) -> &[Field] {
        &self.0.in_order
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || **self == **other
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|field| (&field.name, field.describe()))).finish()
    }
}
