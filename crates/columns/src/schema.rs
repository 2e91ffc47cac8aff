//! The names, types and shapes of columns.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use feedline_io::{Error, ErrorKind, Result};

use crate::DataType;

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

    /// How many levels of items lie between a row and its values, those included. A scalar has none.
    pub fn depth(&self) -> usize {
        match self {
            Self::Dense(shape) => shape.len(),
            Self::Ragged(depth) => *depth,
            Self::Sparse(_) => 1,
        }
    }

    /// Whether a row is a dense array of one dimension.
    pub fn is_vector(&self) -> bool {
        matches!(self, Self::Dense(shape) if shape.len() == 1)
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

/// The description of a column. Any row of any column may be null, and so may any item of a row.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// The name.
    pub name: String,
    /// The type of the values.
    pub data_type: DataType,
    /// The shape of a row.
    pub layout: Layout,
    /// The fields of a struct, or a map's `key` and `value`. Other types have none.
    pub fields: Schema,
    pub(crate) stored: Stored,
}

/// How the input stored a column, so that an output of the same kind can store it alike. It says
/// nothing of the values, and so takes no part in comparisons.
#[derive(Clone, Default)]
#[cfg_attr(not(feature = "arrow-60"), allow(dead_code))]
pub(crate) struct Stored {
    pub(crate) form: Option<Arc<dyn Any + Send + Sync>>,
    pub(crate) forbids_nulls: bool,
}

impl PartialEq for Stored {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Stored {}

impl fmt::Debug for Stored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Field {
    /// A field of any type but structs and maps.
    pub fn new(name: impl Into<String>, data_type: DataType, layout: Layout) -> Self {
        let (fields, stored) = Default::default();
        Self { name: name.into(), data_type, layout, fields, stored }
    }

    /// A field of structs, or with a ragged layout of lists of them.
    pub fn structs(name: impl Into<String>, fields: Schema, layout: Layout) -> Self {
        Self { fields, ..Self::new(name, DataType::Struct, layout) }
    }

    /// A field with a map in each row. The names of `key` and `value` do not matter.
    pub fn maps(name: impl Into<String>, key: &Self, value: &Self) -> Self {
        let fields = Schema::new([key.renamed("key"), value.renamed("value")]).unwrap_or_default();
        Self { fields, ..Self::new(name, DataType::Map, Layout::Ragged(1)) }
    }

    /// The same field under another name.
    #[must_use]
    pub fn renamed(&self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self.clone() }
    }

    /// The same field for rows that its input does not vouch for, since some may be null.
    #[must_use]
    pub fn nullable(mut self) -> Self {
        self.stored.forbids_nulls = false;
        self
    }

    /// The same field, with word of how its input stored it, for a sink of the same format.
    #[doc(hidden)]
    #[must_use]
    pub fn stored_as(mut self, form: impl Any + Send + Sync) -> Self {
        self.stored.form = Some(Arc::new(form));
        self
    }

    /// That word, if it is of this type.
    #[doc(hidden)]
    pub fn stored_form<T: Any>(&self) -> Option<&T> {
        self.stored.form.as_deref()?.downcast_ref()
    }

    /// The type and layout in words, such as `float32[784]` or `list of int64`.
    pub fn describe(&self) -> String {
        let (values, lists_within) = match (self.data_type, &self.fields[..]) {
            (DataType::Map, [key, value]) => {
                (format!("map from {} to {}", key.describe(), value.describe()), 1)
            }
            (DataType::Struct, fields) => {
                let each = fields.iter().map(|one| format!("{}: {}", one.name, one.describe()));
                (format!("{{{}}}", Vec::from_iter(each).join(", ")), 0)
            }
            (other, _) => (other.to_string(), 0),
        };
        match &self.layout {
            Layout::Dense(shape) if shape.is_empty() => values,
            Layout::Dense(shape) => format!("{values}{shape:?}"),
            Layout::Ragged(depth) => {
                "list of ".repeat(depth.saturating_sub(lists_within)) + &values
            }
            Layout::Sparse(shape) => format!("sparse {values}{shape:?}"),
        }
    }
}

/// The fields of a batch, in order, each with its own name. Cheap to clone, and usable as a slice.
#[derive(Clone)]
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
        self.position(name).ok_or_else(|| {
            Error::new(ErrorKind::Schema, format!("there is no column {name:?}"))
                .suggest(name, self.iter().map(|field| field.name.as_str()))
        })
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.index_of(name).or_else(|| {
            let lower = name.to_lowercase();
            let mut alike = (0..self.len()).filter(|&at| self[at].name.to_lowercase() == lower);
            alike.next().filter(|_| alike.next().is_none())
        })
    }

    /// The fields at these indexes.
    pub fn select(&self, indexes: &[usize]) -> Result<Self> {
        Self::new(indexes.iter().map(|&index| self[index].clone()))
    }
}

impl Default for Schema {
    /// Shared, since nearly every field has one.
    fn default() -> Self {
        static EMPTY: LazyLock<Schema> = LazyLock::new(|| Schema(Arc::default()));
        EMPTY.clone()
    }
}

impl Eq for Schema {}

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
