//! The columns of a batch, with their lists, objects and nulls, filled straight from the text.

use feedline_columns::{Batch, Column, Layout, StringsBuilder, Validity, Values};
use feedline_io::{Context, Error, ErrorKind, Result};

use super::cursor::{JsonCursor, Scalar};
use super::forms::{self, Vector, misfit, quote, schema_changed};
use super::plan::{ColumnPlan, Leaves, ObjectPlan};
use super::scalars::ScalarBuilder;

/// What all the builders of a batch share.
#[derive(Clone, Copy)]
pub(super) struct Filling<'a> {
    pub(super) missing: &'a [String],
    /// Whether absent keys get their nulls. Without them, the rows can be checked but not finished.
    pub(super) pads: bool,
    /// About how many rows there will be.
    pub(super) rows: usize,
    pub(super) context: &'a Context,
}

/// The rows of a batch, or the structs of a column.
pub(super) struct ObjectBuilder<'a> {
    plan: &'a ObjectPlan,
    filling: Filling<'a>,
    /// Each is made when its key first comes, so that absent keys cost little.
    builders: Vec<Option<Box<ColumnBuilder<'a>>>>,
    rows: usize,
}

impl<'a> ObjectBuilder<'a> {
    pub(super) fn new(plan: &'a ObjectPlan, filling: Filling<'a>) -> Self {
        Self { plan, filling, builders: plan.columns.iter().map(|_| None).collect(), rows: 0 }
    }

    /// Takes the object that is next, or a list as the value of one key.
    #[inline]
    pub(super) fn push_row(
        &mut self,
        cursor: &mut JsonCursor,
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        if cursor.peek() != b'[' {
            return self.push(cursor, scratch);
        }
        self.member(self.find(forms::LIST_COLUMN)?, cursor, scratch)?;
        self.rows += 1;
        Ok(())
    }

    fn push(&mut self, cursor: &mut JsonCursor, scratch: &mut Vec<u8>) -> Result<()> {
        let mut next = 0;
        cursor.members(|cursor| {
            // Keys usually keep their order, which spares the look-up.
            let index = match self.plan.members.get(next) {
                Some((key, _)) if cursor.take_key(key) => Some(next),
                _ => self.find(cursor.key(scratch)?)?,
            };
            next = index.map_or(next, |index| index + 1);
            self.member(index, cursor, scratch)
        })?;
        self.rows += 1;
        Ok(())
    }

    /// The index of a key. A new one is an error, unless only other keys are wanted.
    fn find(&self, key: &[u8]) -> Result<Option<usize>> {
        match self.plan.by_key.get(key) {
            None if self.plan.is_whole => {
                let path = format!("{}{}", self.plan.prefix, String::from_utf8_lossy(key));
                Err(schema_changed("the start of the input lacks this key".into()).in_column(path))
            }
            found => Ok(found.copied()),
        }
    }

    #[inline(always)]
    fn member(
        &mut self,
        index: Option<usize>,
        cursor: &mut JsonCursor,
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        let Some(column) = index.and_then(|index| self.plan.members[index].1) else {
            return cursor.skip(scratch).map(drop);
        };
        let start = || ColumnBuilder::new(&self.plan.columns[column], self.filling);
        self.builders[column].get_or_insert_with(start).push(self.rows, cursor, scratch)
    }

    /// As [`finish`](Self::finish), but without the columns that no row has.
    pub(super) fn finish_present(self) -> Result<Batch> {
        let present = self.builders.into_iter().enumerate().filter_map(|(at, it)| Some((at, it?)));
        let (places, builders): (Vec<_>, Vec<_>) = present.unzip();
        let columns = builders.into_iter().map(|builder| builder.finish(self.rows));
        Batch::new(self.plan.schema.select(&places)?, columns.collect::<Result<_>>()?, self.rows)
    }

    /// An error's record is the row.
    pub(super) fn finish(self) -> Result<Batch> {
        let Self { plan, filling, builders, rows } = self;
        // Columns that no row has share their buffers, if they are alike.
        let mut absent: Option<(&ColumnPlan, Column)> = None;
        let columns = builders.into_iter().zip(&plan.columns).map(|(builder, column)| {
            match (builder, &absent) {
                (Some(builder), _) => builder.finish(rows),
                (None, Some((other, nulls))) if is_alike(other, column) => Ok(nulls.clone()),
                (None, _) => {
                    let nulls = ColumnBuilder::new(column, filling).finish(rows)?;
                    Ok(absent.insert((column, nulls)).1.clone())
                }
            }
        });
        Batch::new(plan.schema.clone(), columns.collect::<Result<_>>()?, rows)
    }
}

fn is_alike(one: &ColumnPlan, other: &ColumnPlan) -> bool {
    let (one, other) = (&one.field, &other.field);
    (one.data_type, &one.layout, &one.fields) == (other.data_type, &other.layout, &other.fields)
}

enum LeafBuilder<'a> {
    Scalars(ScalarBuilder<'a>),
    Structs(ObjectBuilder<'a>),
    Maps { keys: StringsBuilder, values: Box<ColumnBuilder<'a>> },
}

struct ColumnBuilder<'a> {
    plan: &'a ColumnPlan,
    filling: Filling<'a>,
    /// Whether each row is one scalar, and only `null` stands for none.
    is_plain: bool,
    rows: usize,
    leaves: LeafBuilder<'a>,
    /// The ends of the lists of each level, after a 0. Maps are the last level.
    offsets: Vec<Vec<i64>>,
    indices: Vec<i64>,
    nulls: Vec<usize>,
    /// The same for each level of items, up to the last that has any.
    null_items: Vec<Vec<usize>>,
    shape: Vec<usize>,
}

impl<'a> ColumnBuilder<'a> {
    #[inline(never)]
    fn new(plan: &'a ColumnPlan, filling: Filling<'a>) -> Box<Self> {
        let (layout, rows) = (&plan.field.layout, if filling.pads { filling.rows } else { 0 });
        let (levels, room) = match layout {
            Layout::Dense(shape) => (0, rows * shape.iter().product::<usize>()),
            _ => (layout.depth(), rows),
        };
        let leaves = match &plan.leaves {
            Leaves::Scalars(scalars) => {
                LeafBuilder::Scalars(ScalarBuilder::new(plan, *scalars, room, filling.context))
            }
            Leaves::Structs(object) => LeafBuilder::Structs(ObjectBuilder::new(object, filling)),
            Leaves::Maps(values) => LeafBuilder::Maps {
                keys: StringsBuilder::new(),
                values: Self::new(values, filling),
            },
        };
        let is_plain = *layout == Layout::SCALAR && filling.missing.is_empty();
        let (offsets, (indices, nulls, null_items, shape)) =
            (vec![vec![0]; levels], Default::default());
        Box::new(Self {
            plan,
            filling,
            is_plain,
            rows: 0,
            leaves,
            offsets,
            indices,
            nulls,
            null_items,
            shape,
        })
    }

    /// Takes the value that is next as that of `row`. Rows that were passed over are null.
    #[inline(always)]
    fn push(&mut self, row: usize, cursor: &mut JsonCursor, scratch: &mut Vec<u8>) -> Result<()> {
        if self.is_plain
            && self.rows == row
            && let LeafBuilder::Scalars(scalars) = &mut self.leaves
            && scalars.push_usual(cursor, scratch)
        {
            self.rows += 1;
            return Ok(());
        }
        self.push_any(row, cursor, scratch).map_err(|error| error.in_column(&self.plan.path))
    }

    #[inline(never)]
    fn push_any(
        &mut self,
        row: usize,
        cursor: &mut JsonCursor,
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        if self.rows > row {
            return Err(Error::new(ErrorKind::Malformed, "the key is there twice"));
        }
        self.pad(row);
        let is_null = forms::take_null(cursor, self.filling.missing, scratch)
            || match &mut self.leaves {
                LeafBuilder::Scalars(scalars) => scalars.take_stand_in(cursor, scratch),
                _ => cursor.peek() == b'N' && cursor.take_word(b"NaN"),
            };
        if is_null {
            self.pad(row + 1);
            return Ok(());
        }
        self.rows += 1;
        match &self.plan.field.layout {
            Layout::Sparse(shape) => self.sparse(cursor, shape, scratch),
            _ if self.lists() == 0 => self.leaf(cursor, scratch),
            _ => match Vector::take(cursor, &mut self.shape, scratch) {
                Some(Vector { indices: None, mut values }) => self.list(&mut values, 0, scratch),
                Some(_) => Err(misfit(&self.plan.field, "a sparse vector")),
                None => self.list(cursor, 0, scratch),
            },
        }
    }

    /// The levels of lists around the leaves.
    fn lists(&self) -> usize {
        self.plan.field.layout.depth()
            - usize::from(matches!(self.leaves, LeafBuilder::Maps { .. }))
    }

    /// Adds null rows until there are `rows`.
    fn pad(&mut self, rows: usize) {
        let before = std::mem::replace(&mut self.rows, rows);
        if before == rows || !self.filling.pads {
            return;
        }
        self.nulls.extend(before..rows);
        match (&self.plan.field.layout, &mut self.leaves) {
            (Layout::Dense(shape), LeafBuilder::Scalars(scalars)) => {
                scalars.pad(rows * shape.iter().product::<usize>());
            }
            (Layout::Dense(_), LeafBuilder::Structs(structs)) => structs.rows = rows,
            _ => {
                let ends = &mut self.offsets[0];
                ends.resize(rows + 1, ends[ends.len() - 1]);
            }
        }
    }

    fn end_list(&mut self, level: usize, length: usize) {
        let ends = &mut self.offsets[level];
        ends.push(ends[ends.len() - 1] + length as i64);
    }

    fn list(&mut self, cursor: &mut JsonCursor, level: usize, scratch: &mut Vec<u8>) -> Result<()> {
        if cursor.peek() != b'[' {
            return Err(misfit(&self.plan.field, &quote(cursor.skip(scratch)?)));
        }
        let length = self.items(cursor, level, scratch)?;
        match &self.plan.field.layout {
            Layout::Dense(shape) if shape[level] != length => {
                return Err(misfit(&self.plan.field, &format!("a list of {length}")));
            }
            Layout::Dense(_) => {}
            _ => self.end_list(level, length),
        }
        Ok(())
    }

    /// Takes the items of a list of this level, and counts them.
    fn items(
        &mut self,
        cursor: &mut JsonCursor,
        level: usize,
        scratch: &mut Vec<u8>,
    ) -> Result<usize> {
        let are_leaves = level + 1 == self.lists();
        cursor.items(|cursor| {
            if are_leaves
                && let LeafBuilder::Scalars(scalars) = &mut self.leaves
                && scalars.push_usual(cursor, scratch)
            {
                Ok(())
            } else if cursor.peek() == b'n' && cursor.take_word(b"null") {
                self.null_item(level)
            } else if are_leaves {
                self.leaf(cursor, scratch)
            } else {
                self.list(cursor, level + 1, scratch)
            }
        })
    }

    fn null_item(&mut self, level: usize) -> Result<()> {
        let are_values = level + 1 == self.plan.field.layout.depth();
        let item = match &mut self.leaves {
            LeafBuilder::Scalars(scalars) if are_values => {
                scalars.pad(scalars.len() + 1);
                scalars.len() - 1
            }
            LeafBuilder::Structs(structs) if are_values => {
                structs.rows += 1;
                structs.rows - 1
            }
            _ if self.offsets.is_empty() => return Err(misfit(&self.plan.field, "a null list")),
            _ => {
                self.end_list(level + 1, 0);
                self.offsets[level + 1].len() - 2
            }
        };
        self.null_items.resize_with(self.null_items.len().max(level + 1), Vec::new);
        self.null_items[level].push(item);
        Ok(())
    }

    fn leaf(&mut self, cursor: &mut JsonCursor, scratch: &mut Vec<u8>) -> Result<()> {
        match &mut self.leaves {
            LeafBuilder::Scalars(scalars) => scalars.push(cursor, scratch),
            _ if cursor.peek() != b'{' => Err(schema_changed(format!(
                "expected an object, found {}",
                quote(cursor.skip(scratch)?)
            ))),
            LeafBuilder::Structs(structs) => structs.push(cursor, scratch),
            LeafBuilder::Maps { keys, values } => {
                let before = keys.len();
                cursor.members(|cursor| {
                    keys.push(cursor.key(scratch)?);
                    values.push(keys.len() - 1, cursor, scratch)
                })?;
                let length = keys.len() - before;
                self.end_list(self.offsets.len() - 1, length);
                Ok(())
            }
        }
    }

    fn sparse(
        &mut self,
        cursor: &mut JsonCursor,
        shape: &[usize],
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        match Vector::take(cursor, &mut self.shape, scratch) {
            Some(Vector { indices: Some(indices), values }) => {
                self.entries(indices, values, shape, scratch)?;
            }
            Some(Vector { mut values, .. }) => self.whole_vector(&mut values, shape, scratch)?,
            None => self.whole_vector(cursor, shape, scratch)?,
        }
        self.offsets[0].push(self.indices.len() as i64);
        Ok(())
    }

    fn check_size(&mut self, wanted: &[usize]) -> Result<()> {
        match (&self.shape[..], wanted) {
            (found, _) if found == wanted => {}
            ([found], [wanted]) if found < wanted => {
                if let LeafBuilder::Scalars(scalars) = &mut self.leaves {
                    scalars.changed("short vectors are lengthened");
                }
            }
            (found, _) => {
                return Err(misfit(&self.plan.field, &format!("a vector of size {found:?}")));
            }
        }
        Ok(())
    }

    fn entries(
        &mut self,
        mut indices: JsonCursor,
        mut values: JsonCursor,
        shape: &[usize],
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        self.check_size(shape)?;
        let size = self.shape.iter().product::<usize>() as i64;
        let count = indices.items(|cursor| {
            let mut start = *cursor;
            match cursor.scalar(scratch)? {
                Scalar::Integer(index) if (0..size).contains(&index) => self.indices.push(index),
                _ => {
                    let found = quote(start.skip(scratch)?);
                    let message =
                        format!("expected an index from 0 and below {size}, found {found}");
                    return Err(Error::new(ErrorKind::Malformed, message));
                }
            }
            Ok(())
        })?;
        match self.items(&mut values, 0, scratch)? {
            same if same == count => Ok(()),
            other => {
                let message = format!("the vector has {count} indices but {other} values");
                Err(Error::new(ErrorKind::Malformed, message))
            }
        }
    }

    /// A dense vector among sparse ones, as Spark mixes them.
    fn whole_vector(
        &mut self,
        cursor: &mut JsonCursor,
        shape: &[usize],
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        if cursor.peek() != b'[' {
            return Err(misfit(&self.plan.field, &quote(cursor.skip(scratch)?)));
        }
        let length = self.items(cursor, 0, scratch)?;
        self.indices.extend(0..length as i64);
        self.shape.clear();
        self.shape.push(length);
        self.check_size(shape)
    }

    /// The column of `rows` rows. An error's record is the row.
    fn finish(mut self: Box<Self>, rows: usize) -> Result<Column> {
        self.pad(rows);
        let Self { plan, leaves, mut offsets, indices, nulls, null_items, .. } = *self;
        let values = match leaves {
            LeafBuilder::Scalars(scalars) => Ok(scalars.finish()),
            LeafBuilder::Structs(structs) => structs.finish().map(Values::Struct),
            LeafBuilder::Maps { keys, values } => values.finish(keys.len()).and_then(|values| {
                let (keys, count) = (Column::scalars(Values::Text(keys.finish())), values.rows());
                Batch::new(plan.field.fields.clone(), vec![keys, values], count).map(Values::Map)
            }),
        };
        let values = values.map_err(|mut error| match error.take_record() {
            Some(leaf) => {
                let holder = |item, ends: &Vec<i64>| {
                    ends.partition_point(|&end| end as u64 <= item) as u64 - 1
                };
                error.at_record(offsets.iter().rfold(leaf, holder))
            }
            None => error,
        })?;
        let mut column = match &plan.field.layout {
            Layout::Dense(shape) => Column::dense(values, rows, shape)?,
            Layout::Sparse(shape) => Column::sparse(values, indices, offsets.remove(0), shape)?,
            Layout::Ragged(_) => {
                offsets.into_iter().rev().try_fold(Column::scalars(values), Column::nest)?
            }
        };
        if !nulls.is_empty() {
            column = column.with_validity(Validity::from_nulls(rows, nulls));
        }
        for (level, nulls) in null_items.into_iter().enumerate() {
            let validity = Validity::from_nulls(column.item_count(level), nulls);
            column = column.with_item_validity(level, validity);
        }
        if column.data_type() == plan.field.data_type {
            return Ok(column);
        }
        let hint = "state another type with `column_type=`";
        column
            .cast(plan.field.data_type)
            .map_err(|error| error.with_hint(hint).in_column(&plan.path))
    }
}
