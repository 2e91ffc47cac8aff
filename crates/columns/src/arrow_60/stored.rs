//! How a column was stored in its input, so that an output can store it alike.

use std::any::Any;
use std::sync::Arc;

use arrow_schema::{DataType as ArrowType, Field as ArrowField, FieldRef, Metadata};

use crate::{DataType, Field, Layout, Schema};

/// What an input says beside its fields.
#[derive(Debug, Default)]
#[doc(hidden)]
pub struct Origin {
    /// The metadata of its Arrow schema.
    pub metadata: Metadata,
    /// Whatever else its format's sink needs.
    pub detail: Option<Box<dyn Any + Send + Sync>>,
}

/// The Arrow field that a column came from.
#[derive(Debug)]
#[doc(hidden)]
pub struct StoredAs {
    /// The field, under its name in the input.
    pub arrow: FieldRef,
    /// The input.
    pub origin: Arc<Origin>,
    /// Its index among the input's fields, unless it was within one.
    pub root: Option<usize>,
    /// What the column was then.
    pub(super) was: (DataType, Layout, Schema),
}

impl StoredAs {
    /// The origin of a field, unless it has none or has changed since.
    pub fn of(field: &Field) -> Option<&Self> {
        let stored: &Self = field.stored.form.as_deref()?.downcast_ref()?;
        let (data_type, layout, fields) = &stored.was;
        ((*data_type, layout, fields) == (field.data_type, &field.layout, &field.fields))
            .then_some(stored)
    }
}

pub(super) fn arrow_field(field: &Field) -> ArrowField {
    let arrow = match StoredAs::of(field) {
        Some(stored) => map_types(&stored.arrow, &mut without_encoding).with_name(&field.name),
        None => super::export::arrow_field(field, &arrow_field),
    };
    arrow.with_nullable(!field.stored.forbids_nulls)
}

fn without_encoding(arrow: ArrowType) -> ArrowType {
    use ArrowType::*;
    match arrow {
        Dictionary(_, values) => *values,
        RunEndEncoded(_, values) => values.data_type().clone(),
        ListView(element) => List(element),
        LargeListView(element) => LargeList(element),
        Utf8View => LargeUtf8,
        BinaryView => LargeBinary,
        other => other,
    }
}

/// A field with each type in it changed, from the innermost out, and in the order of the fields.
#[doc(hidden)]
pub fn map_types(field: &ArrowField, change: &mut dyn FnMut(ArrowType) -> ArrowType) -> ArrowField {
    use ArrowType::*;
    let mut inner = |field: &ArrowField| Arc::new(map_types(field, change));
    let arrow = match field.data_type() {
        List(element) => List(inner(element)),
        LargeList(element) => LargeList(inner(element)),
        ListView(element) => ListView(inner(element)),
        LargeListView(element) => LargeListView(inner(element)),
        FixedSizeList(element, size) => FixedSizeList(inner(element), *size),
        Map(entry, is_sorted) => Map(inner(entry), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(|field| inner(field)).collect()),
        RunEndEncoded(ends, values) => RunEndEncoded(ends.clone(), inner(values)),
        Dictionary(keys, values) => {
            let values = inner(&ArrowField::new("", ArrowType::clone(values), true));
            Dictionary(keys.clone(), Box::new(values.data_type().clone()))
        }
        other => other.clone(),
    };
    field.clone().with_data_type(change(arrow))
}
