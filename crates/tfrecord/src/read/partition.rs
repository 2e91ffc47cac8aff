//! The inner dimensions of a ragged feature.

use feedline_columns::Column;
use feedline_io::{Context, Limit, Result};

use super::cells::{KeyCells, ranges};
use super::mismatch;

/// How a record's values are divided into rows: a partition of `tf.io.RaggedFeature`.
///
/// Each but the last names an int64 feature of the same record, or of the same step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Partition {
    /// The length of each row.
    RowLengths(String),
    /// Where each row starts, and where the last ends.
    RowSplits(String),
    /// Where each row starts.
    RowStarts(String),
    /// Where each row ends.
    RowLimits(String),
    /// The row of each value.
    ValueRowIds(String),
    /// Rows of this length.
    UniformRowLength(usize),
}

impl Partition {
    pub(super) fn key(&self) -> Option<&str> {
        match self {
            Self::RowLengths(key)
            | Self::RowSplits(key)
            | Self::RowStarts(key)
            | Self::RowLimits(key)
            | Self::ValueRowIds(key) => Some(key),
            Self::UniformRowLength(_) => None,
        }
    }

    /// Appends the end of each row into which `given` divides `items`. They may yet be wrong.
    fn ends(&self, given: &[i64], items: usize, ends: &mut Vec<i64>) {
        match (self, given) {
            (Self::UniformRowLength(length), _) => {
                ends.extend((1..=items / length).map(|rows| (rows * length) as i64));
            }
            (_, []) => {}
            (Self::RowLengths(_), lengths) => {
                ends.extend(lengths.iter().scan(0, |end, &length| {
                    *end = length.saturating_add(*end);
                    Some(*end)
                }))
            }
            (Self::RowLimits(_), limits) | (Self::RowSplits(_), [0, limits @ ..]) => {
                ends.extend(limits);
            }
            (Self::RowStarts(_), [0, starts @ ..]) => {
                ends.extend(starts.iter().copied().chain([items as i64]));
            }
            (Self::ValueRowIds(_), ids) if ids[0] >= 0 && ids.is_sorted() => {
                let rows = 0..=ids[ids.len() - 1];
                ends.extend(rows.map(|row| ids.partition_point(|&id| id <= row) as i64));
            }
            _ => ends.push(-1),
        }
    }
}

/// A row for each cell, divided further by each partition.
pub(super) fn partitioned(
    cells: &KeyCells,
    partitions: &[(Partition, Option<usize>)],
    slots: &[KeyCells],
    context: &Context,
) -> Result<Column> {
    // Where each cell's items start: its values at first, then the rows of each partition in turn.
    let (mut items, mut starts) = (Column::scalars(cells.values.clone()), cells.offsets());
    for (partition, slot) in partitions.iter().rev() {
        let divider = slot.map_or(cells, |slot| &slots[slot]);
        check_same_steps(cells, divider)?;
        let (mut offsets, mut next_starts) = (vec![0], vec![0]);
        for (cell, (held, given)) in ranges(&starts).zip(ranges(&divider.offsets())).enumerate() {
            let given = if slot.is_some() { &divider.ints()[given] } else { &[] };
            let first = offsets.len();
            divide(partition, given, held.len(), &mut offsets, context)
                .map_err(|error| cells.locate(cell, error))?;
            offsets[first..].iter_mut().for_each(|end| *end += held.start as i64);
            next_starts.push(offsets.len() as i64 - 1);
        }
        (items, starts) = (items.nest(offsets)?, next_starts.into());
    }
    items.nest(starts)
}

/// Appends the ends of the rows of one cell, counted from its start.
fn divide(
    partition: &Partition,
    given: &[i64],
    items: usize,
    ends: &mut Vec<i64>,
    context: &Context,
) -> Result<()> {
    let first = ends.len();
    if let (Partition::ValueRowIds(_), Some(&last @ 0..)) = (partition, given.last()) {
        // Empty rows take memory that no byte of the record backs.
        context.check_limit(Limit::Columns, first as u64 + last as u64)?;
    }
    partition.ends(given, items, ends);
    let rise_from_zero = [0].iter().chain(&ends[first..]).is_sorted();
    if !rise_from_zero || ends[first..].last().unwrap_or(&0) != &(items as i64) {
        return Err(mismatch(format!("{partition:?} does not divide the {items} items")));
    }
    Ok(())
}

fn check_same_steps(cells: &KeyCells, divider: &KeyCells) -> Result<()> {
    let (Some(ours), Some(theirs)) = (&cells.steps, &divider.steps) else { return Ok(()) };
    let differing = ranges(ours).zip(ranges(theirs)).position(|(ours, theirs)| ours != theirs);
    differing.map_or(Ok(()), |row| {
        Err(mismatch("a partition has another number of steps").at_record(row as u64))
    })
}
