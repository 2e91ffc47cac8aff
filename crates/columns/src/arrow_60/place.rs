//! What an Arrow field says of its column.

use std::ops::Range;

use arrow_schema::{DataType as ArrowType, FieldRef, Fields};

use super::layout::{at_row, conform};
use super::{metadata, scalars, spark, unsupported};
use crate::{
    Batch, Column, Context, DataType, Error, ErrorKind, Field, Layout, Result, Schema, Values,
};

/// How a column is stored.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    /// As its own type, which may be a struct or a map.
    Plain,
    SparkVector,
    SparkMatrix,
    /// A struct of `indices` and `values`, of this shape.
    Sparse(Vec<usize>),
    Unsupported(ArrowType),
}

/// A field of an Arrow schema, or of a struct or a map in one, through any lists.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub(super) arrow: FieldRef,
    /// Its index among the fields beside it.
    pub(super) index: usize,
    pub(super) form: Form,
    /// Those of the fields of its structs that are read.
    pub(super) children: Vec<Place>,
    /// The fields without children that hold the column, numbered depth first.
    leaves: Range<usize>,
    /// Arrow's null type has none.
    pub(super) data_type: Option<DataType>,
    /// The layout, if the schema settles it.
    pub(super) layout: Option<Layout>,
    /// How deep the rows nest.
    pub(super) depth: usize,
}

/// The places of these fields. Unless `finds_vectors`, only metadata makes a struct a vector.
pub(super) fn places(fields: &Fields, finds_vectors: bool) -> Vec<Place> {
    places_from(fields, finds_vectors, &mut 0)
}

fn places_from(fields: &Fields, finds_vectors: bool, next_leaf: &mut usize) -> Vec<Place> {
    let place = |(index, field)| Place::new(field, index, finds_vectors, next_leaf);
    fields.iter().enumerate().map(place).collect()
}

impl Place {
    fn new(arrow: &FieldRef, index: usize, finds_vectors: bool, next_leaf: &mut usize) -> Self {
        use ArrowType::*;
        // The fixed size, if any, of each list on the way to the values.
        let (mut lists, mut is_map) = (Vec::new(), false);
        let (mut field, mut inner) = (arrow, arrow.data_type());
        loop {
            field = match inner {
                Dictionary(_, values) => {
                    inner = values;
                    continue;
                }
                RunEndEncoded(_, values) => values,
                FixedSizeList(element, size) => {
                    lists.push(usize::try_from(*size).ok());
                    element
                }
                List(element)
                | LargeList(element)
                | ListView(element)
                | LargeListView(element)
                | Map(element, _) => {
                    is_map = matches!(inner, Map(..));
                    lists.push(None);
                    element
                }
                _ => break,
            };
            inner = field.data_type();
        }
        let first_leaf = *next_leaf;
        let children = if let Struct(fields) = inner {
            places_from(fields, finds_vectors, next_leaf)
        } else {
            *next_leaf += 1;
            Vec::new()
        };
        let stated = metadata::layout(arrow, 1);
        let may_be_vector = lists.is_empty() && (finds_vectors || stated.is_some());
        let form = match (inner, stated) {
            (Struct(_), _) if !may_be_vector => Form::Plain,
            _ if spark::is_like(inner, &spark::spark_vector_type()) => Form::SparkVector,
            _ if spark::is_like(inner, &spark::spark_matrix_type()) => Form::SparkMatrix,
            (Struct(fields), Some(Layout::Sparse(shape))) if fields.len() == 2 => {
                Form::Sparse(shape)
            }
            (Struct(_) | Null, _) => Form::Plain,
            _ if scalars::data_type(inner).is_some() => Form::Plain,
            _ => Form::Unsupported(inner.clone()),
        };
        let (depth, data_type) = match (&form, inner) {
            (Form::Plain | Form::Unsupported(_), Struct(_)) => {
                (lists.len(), Some(if is_map { DataType::Map } else { DataType::Struct }))
            }
            (Form::Plain | Form::Unsupported(_), _) => {
                let json = |data_type| data_type == DataType::Text && metadata::is_json(field);
                let found = scalars::data_type(inner);
                (lists.len(), found.map(|found| if json(found) { DataType::Json } else { found }))
            }
            _ => {
                let data_type = metadata::data_type(arrow).unwrap_or(DataType::F64);
                (1 + usize::from(form == Form::SparkMatrix), Some(data_type))
            }
        };
        let mut layout = metadata::layout(arrow, depth).filter(|_| depth > 0);
        if let (Form::Plain, Some(data_type)) = (&form, data_type) {
            let shape = lists.into_iter().collect::<Option<_>>();
            let lists = (!data_type.stand_in().is_numeric()).then_some(Layout::Ragged(depth));
            layout = layout.or(shape.map(Layout::Dense)).or(lists);
        }
        let (arrow, leaves) = (arrow.clone(), first_leaf..*next_leaf);
        Self { arrow, index, form, children, leaves, data_type, layout, depth }
    }

    /// Whether its children are columns too.
    pub(super) fn is_nested(&self) -> bool {
        self.data_type.is_some_and(DataType::is_nested)
    }

    /// The name of one of its children. Writers differ in those of a map's.
    pub(super) fn name_of<'a>(&self, child: &'a Self) -> &'a str {
        match (self.data_type, child.index) {
            (Some(DataType::Map), 0) => "key",
            (Some(DataType::Map), 1) => "value",
            _ => child.arrow.name(),
        }
    }

    /// Whether only the rows can tell the layout.
    pub(super) fn is_open(&self) -> bool {
        self.layout.is_none() && self.depth > 0
    }

    /// Leaves out the children that `field` has no use for, and fails if no column holds the rest.
    pub(super) fn keep_for(&mut self, field: &Field) -> Result<()> {
        if let Form::Unsupported(arrow) = &self.form {
            return Err(unsupported(arrow));
        }
        if !self.is_nested() {
            return Ok(());
        }
        for mut child in std::mem::take(&mut self.children) {
            if let Some(index) = field.fields.index_of(self.name_of(&child)) {
                child.keep_for(&field.fields[index])?;
                self.children.push(child);
            }
        }
        Ok(())
    }

    /// Adds the leaves that are read. Some leaf must tell where a struct's lists and nulls are.
    pub(super) fn push_leaves(&self, leaves: &mut Vec<usize>) {
        if self.children.is_empty() {
            leaves.extend(self.leaves.clone().take(1));
        }
        self.children.iter().for_each(|child| child.push_leaves(leaves));
    }

    /// The column that stored lists and structs stand for: in the layout that the schema gives it,
    /// or else as lists or sparse rows.
    pub(super) fn read(&self, stored: Column, context: &Context) -> Result<Column> {
        let note = |note: &str| context.note(format!("column {:?}: {note}", self.arrow.name()));
        let column = match &self.form {
            Form::Plain if self.is_nested() => self.read_children(&stored, context)?,
            Form::Plain => stored,
            Form::SparkVector => spark::read_vectors(&stored, &note, context)?,
            Form::SparkMatrix => spark::read_matrices(&stored, context)?,
            Form::Sparse(shape) => read_sparse(&stored, shape)?,
            Form::Unsupported(arrow) => return Err(unsupported(arrow)),
        };
        let (Some(mut data_type), Some(layout)) = (self.data_type, &self.layout) else {
            return Ok(column);
        };
        // The rows of some formats have a finer unit than their schema can promise.
        if matches!(data_type, DataType::Timestamp(..)) {
            data_type = column.data_type();
        }
        if (data_type, layout) == (column.data_type(), column.layout()) {
            return Ok(column);
        }
        let field = Field { data_type, layout: layout.clone(), ..column.field("") };
        conform(column, &field, context).map_err(contradiction)
    }

    fn read_children(&self, stored: &Column, context: &Context) -> Result<Column> {
        let (count, mut fields, mut columns) = (stored.values().len(), Vec::new(), Vec::new());
        for child in &self.children {
            let batch = stored.values().as_batch();
            let found = batch.and_then(|batch| {
                batch.columns().get(batch.schema().index_of(child.arrow.name())?)
            });
            let Some(found) = found else { continue };
            let column =
                child.read(found.clone(), context).map_err(|error| at_row(stored, error))?;
            fields.push(column.field(self.name_of(child)));
            columns.push(column);
        }
        let batch = Batch::unchecked(&Schema::new(fields)?, columns, count);
        Ok(stored.with_values(Values::nested(self.data_type.unwrap_or(DataType::Struct), batch)))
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

fn read_sparse(structs: &Column, shape: &[usize]) -> Result<Column> {
    let unequal =
        || Error::new(ErrorKind::Malformed, "expected as many indices as values in each row");
    let Some([indices, values]) = structs.values().as_batch().map(Batch::columns) else {
        return Err(unequal());
    };
    let indices = indices.cast(DataType::I64)?.without_null_items(&|_| {})?;
    let values = values.without_null_items(&|_| {})?;
    match (indices.values(), values.offsets()) {
        (Values::I64(flat), [offsets]) if indices.offsets() == values.offsets() => {
            let column =
                Column::sparse(values.values().clone(), flat.clone(), offsets.clone(), shape)?;
            Ok(Column { validity: structs.validity.clone(), ..column })
        }
        _ => Err(unequal()),
    }
}
