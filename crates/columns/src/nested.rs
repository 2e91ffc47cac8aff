//! Structs and maps, and their fields by dotted names.

use std::sync::Arc;

use feedline_io::{Error, ErrorKind, Result};

use crate::schema::Stored;
use crate::{Batch, Buffer, Column, Field, Layout, Schema, Validity, Values};

impl Column {
    /// One struct for each row of `fields`. [`nest`](Self::nest) makes lists of them.
    pub fn structs(fields: Batch) -> Self {
        Self::scalars(Values::Struct(fields))
    }

    /// Maps: row `i` has the keys and values from `offsets[i]` up to `offsets[i + 1]`.
    pub fn maps(keys: Self, values: Self, offsets: impl Into<Buffer<i64>>) -> Result<Self> {
        Self::ragged(Values::Map(Batch::from_columns([("key", keys), ("value", values)])?), offsets)
    }

    /// A field of these structs, within the same lists, and null where the struct is.
    fn child(&self, index: usize) -> Option<Self> {
        let mut child = self.values.as_batch()?.columns().get(index)?.clone();
        if self.is_scalar() {
            child.validity = both(self.validity.as_ref(), child.validity.as_ref());
            return Some(child);
        }
        let layout = within(&self.layout, &child.layout)?;
        let mut outer = self.clone();
        if matches!(layout, Layout::Ragged(_)) {
            (outer, child) = (outer.into_lists(), child.into_lists());
        }
        let structs = outer.item_validity.first().and_then(Option::as_ref);
        let mut item_validity = child.item_validity;
        item_validity.resize(child.layout.depth(), None);
        item_validity.push(both(structs, child.validity.as_ref()));
        item_validity.extend(outer.item_validity.iter().skip(1).cloned());
        while item_validity.pop_if(|outermost| outermost.is_none()).is_some() {}
        outer.offsets.extend(child.offsets);
        Some(Self { layout, values: child.values, item_validity, ..outer })
    }
}

fn both(a: Option<&Arc<Validity>>, b: Option<&Arc<Validity>>) -> Option<Arc<Validity>> {
    a.zip(b).map(|(a, b)| Arc::new(a.and(b))).or_else(|| a.or(b).cloned())
}

/// The layout of a field's values, seen from the rows that hold its structs.
fn within(outer: &Layout, inner: &Layout) -> Option<Layout> {
    match (outer, inner) {
        _ if *outer == Layout::SCALAR => Some(inner.clone()),
        (Layout::Sparse(_), _) | (_, Layout::Sparse(_)) => None,
        (Layout::Dense(outer), Layout::Dense(inner)) => {
            Some(Layout::Dense([&outer[..], inner].concat()))
        }
        _ => Some(Layout::Ragged(outer.depth() + inner.depth())),
    }
}

/// A column, or a field at any depth in its structs, as [`Schema::find_path`] finds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldPath {
    /// The column, then the field in each struct on the way.
    indexes: Vec<usize>,
    field: Field,
}

impl FieldPath {
    pub(crate) fn top(schema: &Schema, index: usize) -> Self {
        Self { indexes: vec![index], field: schema[index].clone() }
    }

    pub(crate) fn child(&self, index: usize) -> Result<Self> {
        let (parent, child) = (&self.field, &self.field.fields[index]);
        let name = format!("{}.{}", parent.name, child.name);
        let Some(layout) = within(&parent.layout, &child.layout) else {
            let error =
                Error::new(ErrorKind::Unsupported, "a column cannot be lists of sparse rows");
            return Err(error.in_column(&name).with_hint("leave it out with `columns=`"));
        };
        let stored = if parent.layout == Layout::SCALAR {
            let forbids_nulls = parent.stored.forbids_nulls && child.stored.forbids_nulls;
            Stored { forbids_nulls, ..child.stored.clone() }
        } else {
            Stored::default()
        };
        let field = Field { name, layout, stored, ..child.clone() };
        Ok(Self { indexes: [&self.indexes[..], &[index]].concat(), field })
    }

    /// The field under its dotted name. Where the way leads through lists, it is one of lists.
    pub fn field(&self) -> &Field {
        &self.field
    }

    /// The index in the schema of the column that it is, or is in.
    pub fn root(&self) -> usize {
        self.indexes[0]
    }

    #[cfg(feature = "arrow-60")]
    pub(crate) fn indexes(&self) -> &[usize] {
        &self.indexes
    }

    /// Its values in a batch of the schema that it was found in. None is copied.
    pub fn column(&self, batch: &Batch) -> Result<Column> {
        self.within(batch.columns().get(self.root()).ok_or_else(|| self.absence())?)
    }

    /// The same, from the column at its [root](Self::root).
    #[doc(hidden)]
    pub fn within(&self, root: &Column) -> Result<Column> {
        let found = self.indexes[1..].iter().try_fold(root.clone(), |it, &index| it.child(index));
        found.ok_or_else(|| self.absence())
    }

    fn absence(&self) -> Error {
        Error::new(ErrorKind::Schema, "the batch lacks it").in_column(&self.field.name)
    }
}

impl Schema {
    /// The column that [`find`](Self::find) finds, or else the field that a dotted name leads to,
    /// such as `user.address.city`, or `tags.key` in a map.
    pub fn find_path(&self, name: &str) -> Result<FieldPath> {
        let Some(indexes) = self.way_to(name) else {
            // The closest name may be a field's.
            let mut names = Vec::new();
            self.dotted_names("", &mut names);
            let error = Error::new(ErrorKind::Schema, format!("there is no column {name:?}"));
            return Err(error.suggest(name, names.iter().map(String::as_str)));
        };
        let top = FieldPath::top(self, indexes[0]);
        indexes[1..].iter().try_fold(top, |path, &index| path.child(index))
    }

    /// Names may have dots of their own, so each dot is tried.
    fn way_to(&self, name: &str) -> Option<Vec<usize>> {
        let through = |(dot, _)| {
            let index = self.position(&name[..dot])?;
            Some([vec![index], self[index].fields.way_to(&name[dot + 1..])?].concat())
        };
        let whole = self.position(name).map(|index| vec![index]);
        whole.or_else(|| name.match_indices('.').find_map(through))
    }

    fn dotted_names(&self, prefix: &str, names: &mut Vec<String>) {
        for field in self.iter() {
            names.push(format!("{prefix}{}", field.name));
            field.fields.dotted_names(&format!("{prefix}{}.", field.name), names);
        }
    }
}
