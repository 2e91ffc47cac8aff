//! Parsed columns in the shapes that TensorFlow gives.

use feedline_columns::{Buffer, Column, Values};
use feedline_io::{Context, Limit, Result};

use super::cells::ranges;
use super::mismatch;
use super::shape::{splice, zero};
use super::spec::SpecForm;
use crate::{FeatureSpec, Partition};

/// A parsed feature of a whole batch, as `tf.io.parse_example` returns it. Arrays are row-major.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Tensor {
    /// A `tf.Tensor`, from a fixed feature or a fixed sequence.
    #[non_exhaustive]
    Dense {
        /// The values, padding included.
        values: Values,
        /// The number of records, then for a sequence the most steps, then the spec's shape.
        shape: Vec<usize>,
        /// For a sequence, the steps of each record before padding.
        lengths: Option<Vec<i64>>,
    },
    /// A `tf.SparseTensor`, from a variable-length or a sparse feature.
    #[non_exhaustive]
    Sparse {
        /// The values.
        values: Values,
        /// For each value, an index in each dimension of `dense_shape`.
        indices: Vec<i64>,
        /// The number of records, then the size of each other dimension.
        dense_shape: Vec<usize>,
    },
    /// A `tf.RaggedTensor`, from a ragged feature.
    #[non_exhaustive]
    Ragged {
        /// The flat values.
        values: Values,
        /// The splits of each ragged dimension, outermost first.
        row_splits: Vec<Buffer<i64>>,
        /// The shape of each innermost item, from the uniform partitions that come last.
        inner_shape: Vec<usize>,
    },
}

pub(super) fn of(
    column: &Column,
    spec: &FeatureSpec,
    is_list: bool,
    context: &Context,
) -> Result<Tensor> {
    let (values, shape) = (column.values().clone(), [&[column.rows()], &spec.shape[..]].concat());
    Ok(match spec.form {
        SpecForm::Fixed => Tensor::Dense { values, shape, lengths: None },
        SpecForm::FixedSequence => padded(column, spec, is_list, context)?,
        SpecForm::VarLen => by_position(column),
        SpecForm::Sparse => {
            Tensor::Sparse { values, indices: coordinates(column, &spec.shape), dense_shape: shape }
        }
        SpecForm::Ragged => {
            let uniform = spec.partitions.iter().rev().map_while(|partition| match partition {
                Partition::UniformRowLength(length) => Some(*length),
                _ => None,
            });
            let mut inner_shape = Vec::from_iter(uniform);
            inner_shape.reverse();
            let row_splits = column.offsets()[..column.offsets().len() - inner_shape.len()].into();
            Tensor::Ragged { values, row_splits, inner_shape }
        }
    })
}

fn padded(column: &Column, spec: &FeatureSpec, is_list: bool, context: &Context) -> Result<Tensor> {
    let (rows, width) = (column.rows(), spec.shape.iter().product::<usize>());
    let per_step = if is_list { 1 } else { width.max(1) };
    let lengths = Vec::from_iter(ranges(&column.offsets()[0]).map(|row| row.len() / per_step));
    if (0..rows).any(|row| Some(column.row_range(row).len()) != lengths[row].checked_mul(width)) {
        return Err(mismatch(format!("the rows are not whole steps of shape {:?}", spec.shape)));
    }
    let most = lengths.iter().copied().max().unwrap_or(0);
    let total = rows.saturating_mul(most * width);
    context.check_limit(Limit::Cells, total as u64)?;
    let filler = spec.default_values().unwrap_or_else(|| zero(column.data_type()));
    let gaps = (0..rows).map(|row| (column.row_range(row).end, (most - lengths[row]) * width));
    Ok(Tensor::Dense {
        values: splice(column.values(), &filler, gaps, total)?,
        shape: [&[rows, most], &spec.shape[..]].concat(),
        lengths: Some(lengths.iter().map(|&steps| steps as i64).collect()),
    })
}

/// Lists, with each value's place in each level as its indices.
fn by_position(column: &Column) -> Tensor {
    let (mut indices, mut dense_shape) =
        (Vec::from_iter(0..column.rows() as i64), vec![column.rows()]);
    for level in column.offsets() {
        let rank = dense_shape.len();
        let mut deeper = Vec::with_capacity(level[level.len() - 1] as usize * (rank + 1));
        for (outer, items) in indices.chunks(rank).zip(ranges(level)) {
            for place in 0..items.len() as i64 {
                deeper.extend(outer.iter().copied().chain([place]));
            }
        }
        dense_shape.push(ranges(level).map(|items| items.len()).max().unwrap_or(0));
        indices = deeper;
    }
    Tensor::Sparse { values: column.values().clone(), indices, dense_shape }
}

fn coordinates(column: &Column, shape: &[usize]) -> Vec<i64> {
    let flat = column.indices().map_or(&[][..], |indices| indices);
    let mut coordinates = vec![0; flat.len() * (shape.len() + 1)];
    let rows = ranges(&column.offsets()[0]).zip(0..).flat_map(|(all, row)| all.map(move |_| row));
    for ((place, &flat), row) in coordinates.chunks_mut(shape.len() + 1).zip(flat).zip(rows) {
        place[0] = row;
        place[1..].iter_mut().zip(shape).rfold(flat, |rest, (index, &size)| {
            *index = rest % size as i64;
            rest / size as i64
        });
    }
    coordinates
}
