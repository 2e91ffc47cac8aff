//! Finding a layout for many rows, and bringing rows into it.

use feedline_io::reserve_large;

use crate::values::with_buffer;
use crate::{Buffer, Column, Error, ErrorKind, Field, Layout, Result, Validity, Values};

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

/// A column in which every row is null.
pub(super) fn all_null(field: &Field, rows: usize) -> Result<Column> {
    let empty = Values::empty(field.data_type);
    let no_lists = |depth| {
        let inner =
            (1..depth).try_fold(Column::scalars(empty.clone()), |inner, _| inner.nest(vec![0]));
        inner?.nest(vec![0; rows + 1])
    };
    let nulls = Validity::from_nulls(rows, 0..rows);
    let column = match &field.layout {
        Layout::Dense(shape) => return to_dense(&no_lists(1)?.with_validity(nulls), shape),
        Layout::Ragged(depth) => no_lists(*depth)?,
        Layout::Sparse(shape) => Column::sparse(empty, Vec::new(), vec![0; rows + 1], shape)?,
    };
    Ok(column.with_validity(nulls))
}

/// The same rows with the type and layout of `field`, or [`ErrorKind::SchemaChanged`].
pub(super) fn conform(column: Column, field: &Field) -> Result<Column> {
    use Layout::{Dense, Ragged, Sparse};
    if (column.data_type(), column.layout()) == (field.data_type, &field.layout) {
        return Ok(column);
    }
    if is_all_null(&column) {
        return all_null(field, column.rows());
    }
    let column = if column.values().is_empty() {
        column.with_values(Values::empty(field.data_type))
    } else {
        column.cast(field.data_type)?
    };
    let relabelled = || Ok(Column { layout: field.layout.clone(), ..column.clone() });
    let same_width = column.layout().width() == field.layout.width();
    match (column.layout(), &field.layout) {
        (from, to) if from == to => Ok(column),
        (Dense(from), Dense(_)) | (Sparse(from), Sparse(_)) if from.len() == 1 && same_width => {
            relabelled()
        }
        (Sparse(from), Sparse(to)) if (from.len(), to.len()) == (1, 1) && from < to => relabelled(),
        (Ragged(depth), Dense(to)) if !to.is_empty() && [1, to.len()].contains(depth) => {
            to_dense(&column, to)
        }
        (Dense(from), Ragged(depth)) if from.len() == *depth => to_ragged(&column, from),
        (Dense(from), Sparse(to)) if from == to || (from.len(), to.len()) == (1, 1) => {
            to_sparse(&column, to)
        }
        (Ragged(1), Sparse(to)) if to.len() == 1 => to_sparse(&column, to),
        (Ragged(depth), Sparse(to)) if *depth == to.len() => to_sparse(&to_dense(&column, to)?, to),
        (from, _) => {
            let found = Field::new("", field.data_type, from.clone()).describe();
            let row = (0..column.rows()).find(|&row| column.is_valid(row)).unwrap_or(0);
            Err(changed(format!("expected {}, found {found} from here on", field.describe()), row))
        }
    }
}

fn changed(message: String, row: usize) -> Error {
    Error::new(ErrorKind::SchemaChanged, message).at_record(row as u64)
}

/// Lists, nested as `shape` is or flat, as dense rows. Null rows must have no values.
fn to_dense(column: &Column, shape: &[usize]) -> Result<Column> {
    let too_large = || Error::new(ErrorKind::Limit, format!("the shape {shape:?} is too large"));
    let width = Layout::Dense(shape.into()).width().ok_or_else(too_large)?;
    let sizes = if column.offsets().len() == 1 { &[width] } else { shape };
    for (level, &size) in sizes.iter().enumerate() {
        if let Some((list, length)) = lengths(column, level).find(|&(_, length)| length != size) {
            let row = column.offsets()[..level].iter().rfold(list, |item, offsets| {
                offsets.partition_point(|&start| start as usize <= item) - 1
            });
            return Err(changed(format!("expected a list of {size} items, found {length}"), row));
        }
    }
    let count = width.checked_mul(column.rows()).ok_or_else(too_large)?;
    let values = match column.validity() {
        None => column.values().clone(),
        Some(_) => with_buffer!(column.values(), buffer => {
            with_filler(buffer, column, width, count)?.into()
        }, strings => {
            let strings = with_filler(&Vec::from_iter(strings.iter()), column, width, count)?;
            Values::from_strings(column.data_type(), strings.into_iter().collect())
        }, _ => column.values().clone()),
    };
    let dense = Column::dense(values, column.rows(), shape)?;
    Ok(Column { validity: column.validity.clone(), ..dense })
}

fn with_filler<T: Copy + Default>(
    values: &[T],
    column: &Column,
    width: usize,
    count: usize,
) -> Result<Vec<T>> {
    let mut filled = Vec::new();
    reserve_large(&mut filled, count)?;
    for row in 0..column.rows() {
        filled.extend_from_slice(&values[column.row_range(row)]);
        filled.resize((row + 1) * width, T::default());
    }
    Ok(filled)
}

/// Dense rows as lists, one level for each size in `shape`.
pub(super) fn to_ragged(column: &Column, shape: &[usize]) -> Result<Column> {
    let mut lists = Column::scalars(column.values().clone());
    for (level, &size) in shape.iter().enumerate().rev() {
        let count = shape[..level].iter().product::<usize>() * column.rows();
        lists = lists.nest(Buffer::from_iter((0..=count).map(|list| (list * size) as i64)))?;
    }
    Ok(Column { validity: column.validity.clone(), ..lists })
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
