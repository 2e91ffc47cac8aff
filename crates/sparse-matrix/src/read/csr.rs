//! Gathers cells as compressed sparse rows.

use std::ops::Range;

use feedline_io::{Pooled, reserve_large};

use crate::memory::SharedPool;
use crate::sprs::{CompressedStorage, CsMatI, SpIndex};
use crate::{Cell, Error, ErrorKind, Result};

/// Some consecutive rows, whose columns ascend and lie below `width`.
pub(super) struct CsrRows<I> {
    first: u64,
    width: usize,
    /// From 0, where each row ends.
    ends: Pooled<I>,
    indices: Pooled<I>,
    values: Pooled<f64>,
}

/// Makes [`CsrRows`] on any thread, while their cells are in its cache.
#[derive(Clone)]
pub(super) struct CsrRowsBuilder<I> {
    width: usize,
    ends: SharedPool<I>,
    indices: SharedPool<I>,
    values: SharedPool<f64>,
}

impl<I: SpIndex> CsrRowsBuilder<I> {
    /// The cells of different rows may be mixed, but those of each row must be in order.
    pub(super) fn compress(&self, rows: Range<u64>, cells: &[Cell]) -> Result<CsrRows<I>> {
        let count = fit::<I>(cells.len() as u64, "non-zeros")?;
        let mut made = CsrRows {
            first: rows.start,
            width: self.width,
            ends: self.ends.dirty((rows.end - rows.start) as usize)?,
            indices: self.indices.dirty(count)?,
            values: self.values.dirty(count)?,
        };
        // A counting sort: each row's place holds its length, then its start, and at last its end.
        let (places, mut is_inside) = (&mut made.ends[..], true);
        let row = |cell: &Cell| (cell.row - rows.start) as usize;
        places.fill(I::zero());
        for cell in cells {
            places[row(cell)] += I::one();
            is_inside &= cell.column < self.width as u64;
        }
        let mut next = I::zero();
        places.iter_mut().for_each(|place| next += std::mem::replace(place, next));
        let (indices, values) = (&mut made.indices[..count], &mut made.values[..count]);
        for cell in cells {
            let place = &mut places[row(cell)];
            let at = place.index_unchecked();
            *place += I::one();
            (indices[at], values[at]) = (I::from_usize_unchecked(cell.column as usize), cell.value);
        }
        if is_inside && columns_ascend(places, indices) { Ok(made) } else { Err(out_of_order()) }
    }
}

/// Whether the columns fall only where a row ends. It has no branch on a row's length.
fn columns_ascend<I: SpIndex>(ends: &[I], indices: &[I]) -> bool {
    let later = indices.get(1..).unwrap_or_default();
    let falls = indices.iter().zip(later).filter(|(left, right)| left >= right);
    let mut start = 0;
    let falls_at_ends = ends.iter().map(|end| end.index_unchecked()).filter(|&end| {
        let is_filled = std::mem::replace(&mut start, end) < end;
        is_filled && indices.get(end).is_some_and(|next| indices[end - 1] >= *next)
    });
    falls.count() == falls_at_ends.count()
}

/// The first rows of a sparse matrix. They always keep the rules of [`CsMatI`].
pub(super) struct Csr<I> {
    width: usize,
    offsets: Vec<I>,
    indices: Vec<I>,
    values: Vec<f64>,
}

impl<I: SpIndex> Csr<I> {
    /// No rows yet, and room for a matrix of this shape with about `expected` non-zeros.
    pub(super) fn new((rows, columns): (u64, u64), expected: u64) -> Result<Self> {
        let (ends, width) = (fit::<I>(rows + 1, "rows")?, fit::<I>(columns, "columns")?);
        let mut csr = Self { width, offsets: vec![I::zero()], indices: vec![], values: vec![] };
        reserve_large(&mut csr.offsets, ends - 1)?;
        // The true number may be smaller.
        let _ = csr.reserve(expected as usize);
        Ok(csr)
    }

    pub(super) fn compressor(&self) -> CsrRowsBuilder<I> {
        let (ends, indices, values) = Default::default();
        CsrRowsBuilder { width: self.width, ends, indices, values }
    }

    fn reserve(&mut self, count: usize) -> Result<()> {
        reserve_large(&mut self.indices, count).and(reserve_large(&mut self.values, count))
    }

    /// Adds the next rows.
    pub(super) fn append(&mut self, rows: &CsrRows<I>) -> Result<()> {
        if (rows.first + 1, rows.width) != (self.offsets.len() as u64, self.width) {
            return Err(out_of_order());
        }
        fit::<I>(self.offsets.len() as u64 + rows.ends.len() as u64, "rows")?;
        fit::<I>(self.values.len() as u64 + rows.values.len() as u64, "non-zeros")?;
        self.reserve(rows.values.len())?;
        let start = I::from_usize(self.values.len());
        self.offsets.extend(rows.ends.iter().map(|&end| start + end));
        self.indices.extend_from_slice(&rows.indices);
        self.values.extend_from_slice(&rows.values);
        Ok(())
    }

    /// The matrix of the rows so far.
    ///
    /// `try_new` would check all rows again, on one thread and from main memory: that took 25 ms of
    /// the 130 in which ten million cells were read.
    #[allow(unsafe_code)]
    pub(super) fn finish(self) -> CsMatI<f64, I> {
        let Self { width, offsets, indices, values } = self;
        let shape = (offsets.len() - 1, width);
        // SAFETY: the offsets are running sums of the rows' lengths, from 0 to the length of both
        // other arrays. Only `compress` makes rows, and only if their columns ascend below `width`.
        unsafe { CsMatI::new_unchecked(CompressedStorage::CSR, shape, offsets, indices, values) }
    }
}

/// The count, if an index of the type `I` can hold it.
fn fit<I: SpIndex>(count: u64, what: &str) -> Result<usize> {
    let fitted = usize::try_from(count).ok().filter(|&count| I::try_from_usize(count).is_some());
    fitted.ok_or_else(|| {
        Error::new(ErrorKind::Limit, format!("{count} {what} are too many"))
            .with_hint("choose a wider type of index")
    })
}

#[cold]
fn out_of_order() -> Error {
    Error::new(ErrorKind::Internal, "cells came out of order")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(3),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn it_accepts_exactly_what_sprs_does(places in prop::collection::vec((1..5u64, 0..9u64), 0..7)) {
            let cell = |&(row, column): &(u64, u64)| Cell { row, column, value: column as f64 };
            let mut cells = Vec::from_iter(places.iter().map(cell));
            let mut csr = Csr::<i32>::new((5, 8), 0)?;
            csr.append(&csr.compressor().compress(0..1, &[cell(&(0, 7))])?)?;
            let rows = csr.compressor().compress(1..5, &cells);
            let found = rows.and_then(|rows| csr.append(&rows)).ok().map(|()| csr.finish());

            cells.insert(0, cell(&(0, 7)));
            cells.sort_by_key(|cell| cell.row);
            let offsets = (0..=5).map(|row| cells.partition_point(|cell| cell.row < row) as i32);
            let (indices, values) = cells.iter().map(|cell| (cell.column as i32, cell.value)).unzip();
            prop_assert_eq!(found, CsMatI::try_new((5, 8), offsets.collect(), indices, values).ok());
        }
    }
}
