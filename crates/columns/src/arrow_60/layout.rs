//! Finding a layout for many rows, and bringing rows into it.

use std::ops::Range;

use feedline_io::Limit;

use crate::{
    Batch, BatchBuilder, Column, Context, DataType, Error, ErrorKind, Field, Layout, Result,
    Validity, Values,
};

fn is_all_null(column: &Column) -> bool {
    column.validity().map_or(0, Validity::null_count) == column.rows()
}

/// The length of each list of a level, with its index, leaving out null rows.
fn lengths(column: &Column, level: usize) -> impl Iterator<Item = (usize, usize)> {
    let all = column.offsets()[level].windows(2).map(|ends| (ends[1] - ends[0]) as usize);
    all.enumerate().filter(move |&(list, _)| level > 0 || column.is_valid(list))
}

/// The tightest layout for the rows, if any is not null.
pub(super) fn observe(column: &Column) -> Option<Layout> {
    let one_length = |level| {
        let mut lengths = lengths(column, level).map(|(_, length)| length);
        lengths.next().filter(|&first| first > 0 && lengths.all(|length| length == first))
    };
    let shape = match column.layout() {
        _ if is_all_null(column) => return None,
        Layout::Ragged(depth) => (0..*depth).map(one_length).collect(),
        _ => None,
    };
    Some(shape.map_or_else(|| column.layout().clone(), Layout::Dense))
}

/// A layout that holds the rows of both.
pub(super) fn widen(first: &Layout, second: &Layout) -> Option<Layout> {
    use Layout::{Dense, Ragged, Sparse};
    match (first, second) {
        _ if first == second => Some(first.clone()),
        (Dense(a), Dense(b)) if a.len() == b.len() => Some(Ragged(a.len())),
        (Dense(shape), Ragged(depth)) | (Ragged(depth), Dense(shape)) => {
            (shape.len() == *depth).then_some(Ragged(*depth))
        }
        (Sparse(a), Sparse(b) | Dense(b)) | (Dense(b), Sparse(a)) => match (&a[..], &b[..]) {
            ([a], [b]) => Some(Sparse(vec![*a.max(b)])),
            _ => (a == b).then(|| Sparse(a.clone())),
        },
        _ => None,
    }
}

/// The values that a row takes even if it is null.
pub(super) fn least_values(field: &Field) -> u64 {
    let Layout::Dense(_) = field.layout else { return 1 };
    let each = field.fields.iter().map(least_values).fold(0, u64::saturating_add).max(1);
    each.saturating_mul(field.layout.width().map_or(u64::MAX, |width| width as u64))
}

/// Nothing in the input backs the fillers of nulls.
fn check_fillers(field: &Field, rows: usize, context: &Context) -> Result<()> {
    match least_values(field) {
        ..=1 => Ok(()),
        each => context.check_limit(Limit::BlockSize, each.saturating_mul(rows as u64)),
    }
}

/// A column in which every row is null.
pub(super) fn all_null(field: &Field, rows: usize, context: &Context) -> Result<Column> {
    check_fillers(field, rows, context).map(|()| Column::nulls(field, rows))
}

/// The same rows with the type and layout of `field`, or [`ErrorKind::SchemaChanged`].
#[doc(hidden)]
pub fn conform(column: Column, field: &Field, context: &Context) -> Result<Column> {
    use Layout::{Dense, Ragged, Sparse};
    if column.is_of(field) {
        return Ok(column);
    }
    if is_all_null(&column) {
        return all_null(field, column.rows(), context);
    }
    let column = column.with_values(values_as(&column, field, context)?);
    let relabelled = || Ok(Column { layout: field.layout.clone(), ..column.clone() });
    let same_width = column.layout().width() == field.layout.width();
    let without_nulls = |column: &Column| column.without_null_items(&|_| {});
    match (column.layout(), &field.layout) {
        (from, to) if from == to => Ok(column),
        (Dense(from), Dense(_)) | (Sparse(from), Sparse(_)) if from.len() == 1 && same_width => {
            relabelled()
        }
        (Sparse(from), Sparse(to)) if (from.len(), to.len()) == (1, 1) && from < to => relabelled(),
        (Ragged(depth), Dense(to)) if !to.is_empty() && [1, to.len()].contains(depth) => {
            to_dense(&column, to, context)
        }
        (Dense(from), Ragged(depth)) if from.len() == *depth => Ok(column.into_lists()),
        (Dense(from), Sparse(to)) if from == to || (from.len(), to.len()) == (1, 1) => {
            to_sparse(&without_nulls(&column)?, to)
        }
        (Ragged(1), Sparse(to)) if to.len() == 1 => to_sparse(&without_nulls(&column)?, to),
        (Ragged(depth), Sparse(to)) if *depth == to.len() => {
            to_sparse(&without_nulls(&to_dense(&column, to, context)?)?, to)
        }
        _ => Err(mismatch(&column, field)),
    }
}

fn mismatch(column: &Column, field: &Field) -> Error {
    let (wanted, found) = (field.describe(), column.field("").describe());
    let row = (0..column.rows()).find(|&row| column.is_valid(row)).unwrap_or(0);
    changed(format!("expected {wanted}, found {found} from here on"), row)
}

/// The values in the type of `field`. The fields of structs are matched by name.
fn values_as(column: &Column, field: &Field, context: &Context) -> Result<Values> {
    let (count, scalar) =
        (column.values().len(), Field { layout: Layout::SCALAR, ..field.clone() });
    let is_other = column.data_type() != field.data_type;
    if is_other && !(0..count).any(|index| column.is_value_valid(index)) {
        return check_fillers(&scalar, count, context).map(|()| Values::fillers(&scalar, count));
    }
    let batch = match (column.values().as_batch(), column.data_type(), field.data_type) {
        (Some(batch), ..) if !is_other => batch,
        (_, DataType::Timestamp(from, _), DataType::Timestamp(to, _)) if from > to => {
            return Ok(column.cast(field.data_type).map_err(|_| mismatch(column, field))?.values);
        }
        _ => return Ok(column.cast(field.data_type)?.values),
    };
    let children = field.fields.iter().map(|child| match batch.schema().index_of(&child.name) {
        Some(index) => conform(batch.columns()[index].clone(), child, context),
        None => all_null(child, count, context),
    });
    let children = children.collect::<Result<_>>().map_err(|error| at_row(column, error))?;
    Ok(Values::nested(field.data_type, Batch::unchecked(&field.fields, children, count)))
}

/// Turns the record of an error from a value of the column into its row.
pub(super) fn at_row(column: &Column, mut error: Error) -> Error {
    match error.take_record() {
        Some(index) => error.at_record(column.row_of_value(index as usize) as u64),
        None => error,
    }
}

fn changed(message: String, row: usize) -> Error {
    Error::new(ErrorKind::SchemaChanged, message).at_record(row as u64)
}

/// Lists, nested as `shape` is or flat, as dense rows.
fn to_dense(column: &Column, shape: &[usize], context: &Context) -> Result<Column> {
    let too_large = || Error::new(ErrorKind::Limit, format!("the shape {shape:?} is too large"));
    let width = Layout::Dense(shape.into()).width().ok_or_else(too_large)?;
    let is_flat = column.layout().depth() == 1;
    let size = if is_flat { width } else { shape[0] };
    let mut items = padded_items(column, size, context)?;
    if !is_flat {
        items = to_dense(&items, &shape[1..], context).map_err(|mut error| {
            let row = error.take_record().unwrap_or(0) / size.max(1) as u64;
            error.at_record(row)
        })?;
    }
    if items.validity.is_some() {
        items.item_validity.resize(items.layout.depth(), None);
        items.item_validity.push(items.validity.take());
    }
    let (rows, validity) = (column.rows(), column.validity.clone());
    Ok(Column { rows, layout: Layout::Dense(shape.into()), validity, ..items }
        .without_hidden_nulls())
}

/// The items of lists that all have this size, with fillers for as many in each null row.
pub(super) fn padded_items(lists: &Column, size: usize, context: &Context) -> Result<Column> {
    let items = lists.items();
    let is_odd = |&row: &usize| lists.item_range(row, 0).len() != size;
    let odd = Vec::from_iter((0..lists.rows()).filter(is_odd));
    if let Some(&row) = odd.iter().find(|&&row| lists.is_valid(row)) {
        let length = lists.item_range(row, 0).len();
        return Err(changed(format!("expected a list of {size} items, found {length}"), row));
    }
    if odd.is_empty() {
        return Ok(items);
    }
    let field = items.field("");
    let fillers = (size as u64).saturating_mul(odd.len() as u64);
    context.check_limit(Limit::BlockSize, fillers.saturating_mul(least_values(&field)))?;
    let mut filler = Column::nulls(&field, size);
    if filler.is_scalar() && !field.data_type.is_nested() {
        filler.validity = None;
    }
    let (pad, parts) = (items.rows()..items.rows() + size, [items, filler]);
    let parts = parts.map(|part| Batch::from_columns([("", part)]));
    let mut both = BatchBuilder::new(&crate::Schema::new([field])?);
    parts.into_iter().try_for_each(|part| both.push(&part?))?;
    let ranges = (0..lists.rows()).map(|row| -> Range<usize> {
        if is_odd(&row) { pad.clone() } else { lists.item_range(row, 0) }
    });
    Ok(both.finish()?.columns()[0].gather(ranges, lists.rows() * size))
}

/// Dense rows in another shape of the same width. What is in a null item is null.
pub(super) fn reshaped(column: &Column, shape: &[usize]) -> Column {
    let layout = Layout::Dense(shape.into());
    let reshaped = Column { layout, item_validity: Vec::new(), ..column.clone() };
    if !column.has_null_items() {
        return reshaped;
    }
    let validity = (0..column.values().len()).map(|index| column.is_value_valid(index)).collect();
    reshaped.with_item_validity(shape.len() - 1, validity).without_hidden_nulls()
}

/// Dense rows or flat lists as sparse rows that store every value.
fn to_sparse(column: &Column, shape: &[usize]) -> Result<Column> {
    let width = Layout::Sparse(shape.into()).width().unwrap_or(0);
    let (mut indices, mut offsets) = (Vec::with_capacity(column.values().len()), vec![0]);
    for row in 0..column.rows() {
        let length = column.row_range(row).len();
        if length > width {
            return Err(changed(format!("expected a vector of size {width}, found {length}"), row));
        }
        indices.extend(0..length as i64);
        offsets.push(indices.len() as i64);
    }
    let sparse = Column::sparse(column.values().clone(), indices, offsets, shape)?;
    Ok(Column { validity: column.validity.clone(), ..sparse })
}
