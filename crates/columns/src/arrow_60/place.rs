//! Where in an Arrow schema each column lies, and what the schema says of it.

use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::{DataType as ArrowType, Field as ArrowField, Schema as ArrowSchema};

use super::items::Items;
use super::layout::conform;
use super::{metadata, scalars, spark, unsupported};
use crate::{Column, Context, DataType, Error, ErrorKind, Field, Layout, Result};

/// How a column is stored.
#[derive(Clone, Debug, PartialEq)]
enum Form {
    Plain,
    SparkVector,
    SparkMatrix,
    /// A struct of `indices` and `values`, of this shape.
    Sparse(Vec<usize>),
    Unsupported(ArrowType),
}

/// A column of an Arrow schema, once its structs are flattened.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub(super) name: String,
    /// The index of the top-level field, then of the field in each struct on the way.
    path: Vec<usize>,
    form: Form,
    /// The fields without children that hold the column, numbered depth first.
    pub(super) leaves: Range<usize>,
    /// Arrow's null type has none.
    pub(super) data_type: Option<DataType>,
    /// The layout, if the schema settles it.
    pub(super) layout: Option<Layout>,
    /// How deep the rows nest.
    pub(super) depth: usize,
    /// What a user should know of the way that it is read.
    pub(super) remark: Option<String>,
}

/// The columns of a schema, in order.
pub(super) fn places(schema: &ArrowSchema) -> Vec<Place> {
    let mut places = Vec::new();
    for (index, field) in schema.fields().iter().enumerate() {
        let way = Way { name: field.name().clone(), path: vec![index], lists: Vec::new(), field };
        way.descend(field.data_type(), &mut places);
    }
    places
}

/// The way from a top-level field down to a type.
#[derive(Clone)]
struct Way<'a> {
    name: String,
    path: Vec<usize>,
    /// The fixed size, if any, of each list passed.
    lists: Vec<Option<usize>>,
    /// The innermost field that is not a list's element.
    field: &'a ArrowField,
}

impl<'a> Way<'a> {
    fn descend(mut self, arrow: &'a ArrowType, places: &mut Vec<Place>) {
        use ArrowType::*;
        if let Some(form) = self.struct_form(arrow) {
            return self.arrive(arrow, form, places);
        }
        match arrow {
            Dictionary(_, values) => self.descend(values, places),
            RunEndEncoded(_, values) => self.descend(values.data_type(), places),
            FixedSizeList(element, size) => {
                self.lists.push(usize::try_from(*size).ok());
                self.descend(element.data_type(), places);
            }
            List(element) | LargeList(element) | ListView(element) | LargeListView(element) => {
                self.lists.push(None);
                self.descend(element.data_type(), places);
            }
            Map(entries, _) => {
                self.lists.push(None);
                let Struct(fields) = entries.data_type() else { return };
                for (index, (field, name)) in fields.iter().zip(["key", "value"]).enumerate() {
                    self.enter(index, name, field, places);
                }
            }
            Struct(fields) => {
                for (index, field) in fields.iter().enumerate() {
                    self.enter(index, field.name(), field, places);
                }
            }
            _ => self.arrive(arrow, Form::Plain, places),
        }
    }

    fn enter(&self, index: usize, name: &str, field: &'a ArrowField, places: &mut Vec<Place>) {
        let (name, path) = (format!("{}.{name}", self.name), [&self.path[..], &[index]].concat());
        Way { name, path, lists: self.lists.clone(), field }.descend(field.data_type(), places);
    }

    /// The form of a struct that is one column.
    fn struct_form(&self, arrow: &ArrowType) -> Option<Form> {
        let ArrowType::Struct(fields) = arrow else { return None };
        let form = match metadata::layout(self.field, 1) {
            _ if spark::is_like(arrow, &spark::spark_vector_type()) => Form::SparkVector,
            _ if spark::is_like(arrow, &spark::spark_matrix_type()) => Form::SparkMatrix,
            Some(Layout::Sparse(shape)) if fields.len() == 2 => Form::Sparse(shape),
            _ => return None,
        };
        Some(if self.lists.is_empty() {
            form
        } else {
            Form::Unsupported(self.field.data_type().clone())
        })
    }

    fn arrive(self, arrow: &ArrowType, mut form: Form, places: &mut Vec<Place>) {
        let first_leaf = places.last().map_or(0, |place| place.leaves.end);
        let leaves = if let ArrowType::Struct(fields) = arrow { fields.len() } else { 1 };
        let depth = match form {
            Form::SparkMatrix => 2,
            Form::SparkVector | Form::Sparse(_) => 1,
            _ => self.lists.len(),
        };
        let stand_in = scalars::stand_in(arrow);
        let mut layout = metadata::layout(self.field, depth).filter(|_| depth > 0);
        let data_type = match form {
            Form::Plain => scalars::same_type(arrow).or(stand_in.map(|(data_type, _)| data_type)),
            _ => metadata::data_type(self.field).or(Some(DataType::F64)),
        };
        match (&form, data_type) {
            (Form::Plain, Some(data_type)) => {
                let shape = self.lists.iter().copied().collect::<Option<_>>();
                let lists = (!data_type.is_numeric()).then_some(Layout::Ragged(depth));
                layout = layout.or(shape.map(Layout::Dense)).or(lists);
            }
            (Form::Plain, None) if !arrow.is_null() => form = Form::Unsupported(arrow.clone()),
            _ => {}
        }
        let remark = match stand_in {
            Some((_, words)) => Some(format!("{arrow} is read as {words}")),
            None => metadata::is_permuted(self.field)
                .then(|| "the tensor's axes are read in their stored order".into()),
        };
        let (Self { name, path, .. }, leaves) = (self, first_leaf..first_leaf + leaves);
        places.push(Place { name, path, form, leaves, data_type, layout, depth, remark });
    }
}

impl Place {
    /// Fails if no column can hold what is here.
    pub(super) fn check(&self) -> Result<()> {
        match &self.form {
            Form::Unsupported(arrow) => Err(unsupported(arrow).in_column(&self.name)),
            _ => Ok(()),
        }
    }

    /// Whether only the rows can tell the layout.
    pub(super) fn is_open(&self) -> bool {
        self.layout.is_none() && self.depth > 0
    }

    pub(super) fn note(&self, note: &str, context: &Context) {
        context.note(format!("column {:?}: {note}", self.name));
    }

    /// The column, in the layout that the schema gives it, or else as lists or sparse rows.
    pub(super) fn read(&self, rows: &RecordBatch, context: &Context) -> Result<Column> {
        let note = |note: &str| self.note(note, context);
        let (top, fields) = (Items::new(rows.column(self.path[0])), &self.path[1..]);
        let structs = || fields.iter().try_fold(top.clone(), |items, &field| items.field(field));
        let column = match &self.form {
            Form::Plain => top.column(fields, &note)?,
            Form::SparkVector => spark::read_vectors(&structs()?, &note)?,
            Form::SparkMatrix => spark::read_matrices(&structs()?, &note)?,
            Form::Sparse(shape) => read_sparse(&structs()?, shape, &note)?,
            Form::Unsupported(arrow) => return Err(unsupported(arrow)),
        };
        let (Some(data_type), Some(layout)) = (self.data_type, &self.layout) else {
            return Ok(column);
        };
        conform(column, &Field::new("", data_type, layout.clone())).map_err(contradiction)
    }
}

/// Rows that break their own schema are damaged; no second look at the input would help.
fn contradiction(mut error: Error) -> Error {
    match (error.kind(), error.take_record()) {
        (ErrorKind::SchemaChanged, Some(row)) => {
            Error::new(ErrorKind::Malformed, error.message()).at_record(row)
        }
        (_, Some(row)) => error.at_record(row),
        (_, None) => error,
    }
}

fn read_sparse(structs: &Items, shape: &[usize], note: &dyn Fn(&str)) -> Result<Column> {
    let indices = structs.column(&[0], note)?.cast(DataType::I64)?;
    let values = structs.column(&[1], note)?;
    match (indices.values(), values.offsets()) {
        (crate::Values::I64(flat), [offsets]) if indices.offsets() == values.offsets() => {
            let column =
                Column::sparse(values.values().clone(), flat.clone(), offsets.clone(), shape);
            Ok(structs.mark_nulls(column?))
        }
        _ => {
            Err(Error::new(ErrorKind::Malformed, "expected as many indices as values in each row"))
        }
    }
}
