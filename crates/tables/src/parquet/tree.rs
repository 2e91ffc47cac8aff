//! How the lists, structs and nulls of a column map to the levels of its leaves.
//!
//! The parquet crate settles which groups are lists and maps, by the format's rules for old
//! writers. Each list is then one repeated field on the way to a leaf.

use std::ops::Range;

use feedline_columns::arrow_60::arrow_schema::{DataType, FieldRef, Fields, Schema, TimeUnit};
use feedline_columns::arrow_60::map_types;
use feedline_io::Result;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{Repetition, Type as Physical};
use parquet::file::metadata::KeyValue;
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor, Type};

use super::fault::{guarded, malformed};

/// The Arrow types that a file's columns are read as.
pub(super) fn arrow_schema(
    stored: &SchemaDescriptor,
    entries: Option<&Vec<KeyValue>>,
) -> Result<Schema> {
    let mut schema = guarded(|| parquet_to_arrow_schema(stored, entries))?;
    let mut leaves = stored.columns().iter();
    let mut amend = |arrow: DataType| {
        if arrow.is_nested() || matches!(arrow, DataType::Dictionary(..)) {
            return arrow;
        }
        match (arrow, leaves.next().map(|leaf| leaf.physical_type())) {
            // In nanoseconds there is no date outside 1677 to 2262. Rows that need them say so.
            (DataType::Timestamp(_, zone), Some(Physical::INT96)) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone)
            }
            // Months, days and milliseconds, which pyarrow too leaves as they are.
            (DataType::Interval(_), _) => DataType::FixedSizeBinary(12),
            (arrow, _) => arrow,
        }
    };
    schema.fields = schema.fields().iter().map(|field| map_types(field, &mut amend)).collect();
    Ok(schema)
}

/// A field, at any depth.
#[derive(Debug)]
pub(super) struct Node {
    pub(super) arrow: FieldRef,
    /// The definition level from which it is not null. A list has an item from the next on.
    pub(super) defined: u32,
    /// Whether that is above the level at which it has a place at all.
    pub(super) is_nullable: bool,
    /// The file's columns that hold it.
    pub(super) leaves: Range<usize>,
    pub(super) kind: Kind,
}

#[derive(Debug)]
pub(super) enum Kind {
    Leaf,
    /// Also a map, whose items are its entries.
    List(Box<Node>),
    Struct(Vec<Node>),
}

impl Node {
    /// The type of a leaf's values.
    pub(super) fn value_type(&self) -> &DataType {
        match self.arrow.data_type() {
            DataType::Dictionary(_, values) => values,
            other => other,
        }
    }
}

/// A node for each of the `fields` that [`arrow_schema`] gave.
pub(super) fn nodes(stored: &SchemaDescriptor, fields: &Fields) -> Result<Vec<Node>> {
    let mut builder = TreeBuilder { stored, lists: Vec::new(), next_leaf: 0 };
    stored.root_schema().get_fields().iter().for_each(|top| builder.find_lists(top, 0, &[]));
    let nodes = fields.iter().map(|field| builder.node(field, 0, 0)).collect::<Option<Vec<_>>>();
    let nodes = nodes.filter(|_| builder.next_leaf == stored.num_columns());
    nodes.ok_or_else(|| malformed("the Arrow schema in the footer does not fit the columns"))
}

struct TreeBuilder<'a> {
    stored: &'a SchemaDescriptor,
    /// For each leaf, the definition level of each repeated field on the way to it.
    lists: Vec<Vec<u32>>,
    next_leaf: usize,
}

impl TreeBuilder<'_> {
    fn find_lists(&mut self, field: &Type, above: u32, lists: &[u32]) {
        let info = field.get_basic_info();
        let repetition =
            if info.has_repetition() { info.repetition() } else { Repetition::REQUIRED };
        let (level, mut lists) =
            (above + u32::from(repetition != Repetition::REQUIRED), lists.to_vec());
        lists.extend((repetition == Repetition::REPEATED).then_some(level));
        if field.is_primitive() {
            return self.lists.push(lists);
        }
        field.get_fields().iter().for_each(|child| self.find_lists(child, level, &lists));
    }

    /// `above` is the level of the field around it, and `depth` the number of lists around it.
    fn node(&mut self, arrow: &FieldRef, above: u32, depth: usize) -> Option<Node> {
        use DataType::*;
        let (first, lists) = (self.next_leaf, self.lists.get(self.next_leaf)?);
        let (defined, kind) = match arrow.data_type() {
            List(item)
            | LargeList(item)
            | ListView(item)
            | LargeListView(item)
            | FixedSizeList(item, _)
            | Map(item, _) => {
                let with_item = *lists.get(depth)?;
                (with_item - 1, Kind::List(Box::new(self.node(item, with_item, depth + 1)?)))
            }
            Struct(fields) => {
                let defined = above + u32::from(arrow.is_nullable());
                let children = fields.iter().map(|field| self.node(field, defined, depth));
                (defined, Kind::Struct(children.collect::<Option<_>>()?))
            }
            _ if lists.len() == depth => {
                self.next_leaf += 1;
                (self.stored.column(first).max_def_level() as u32, Kind::Leaf)
            }
            _ => return None,
        };
        let (arrow, leaves) = (arrow.clone(), first..self.next_leaf);
        (defined >= above).then_some(Node {
            arrow,
            defined,
            is_nullable: defined > above,
            leaves,
            kind,
        })
    }
}

/// The bytes of a plain value, unless each has its own length. A boolean counts as a byte.
pub(super) fn width(leaf: &ColumnDescriptor) -> Option<usize> {
    match leaf.physical_type() {
        Physical::BOOLEAN => Some(1),
        Physical::INT32 | Physical::FLOAT => Some(4),
        Physical::INT64 | Physical::DOUBLE => Some(8),
        Physical::INT96 => Some(12),
        Physical::FIXED_LEN_BYTE_ARRAY => Some(leaf.type_length().max(0) as usize),
        Physical::BYTE_ARRAY => None,
    }
}
