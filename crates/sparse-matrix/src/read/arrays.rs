//! A whole matrix as one array.

use std::sync::Arc;

use feedline_io::{Pipeline, reserve_large};

use super::index::Index;
use super::member::{Member, Order};
use super::region::Region;
use super::strips::Buffers;
use crate::band::View;
use crate::block::array_of;
use crate::cell::Tally;
use crate::memory::{dense_cells, zeros};
use crate::ndarray::Array2;
use crate::sprs::{CsMatI, SpIndex};
use crate::{Context, Error, ErrorKind, MatrixSource, Result, usage};

impl MatrixSource {
    /// All values, within [`Limit::Cells`](feedline_io::Limit::Cells).
    pub fn read_dense(&self, context: &Context) -> Result<Array2<f64>> {
        let (rows, columns) = self.shape();
        let cells = dense_cells(rows, columns, context);
        let mut values =
            cells.and_then(zeros).map_err(|e| e.in_file(&self.members[0].stored.name))?;
        for member in self.members.iter() {
            let rows = member.region.result_rows();
            let own = &mut values[(rows.start * columns) as usize..(rows.end * columns) as usize];
            match member.stored.block_size.map(|_| member.order(context)).transpose()? {
                Some(Order::Blocks(index)) => fill_from_blocks(member, &index, own, context)?,
                _ => fill_from_bands(member, own, context)?,
            }
        }
        array_of(self.shape(), values)
    }

    /// The non-zeros as compressed sparse rows, with indexes of the type `I`.
    ///
    /// That form needs an offset for each row. Where those alone exceed the memory budget and
    /// outnumber the stored bytes, this fails; [`cells`](Self::cells) has no such cost.
    pub fn read_sparse<I: SpIndex>(&self, context: &Context) -> Result<CsMatI<f64, I>> {
        let (rows, columns) = self.shape();
        let stored_bytes: u64 = self.members.iter().map(|member| member.stored.size()).sum();
        let too_many = |count: u64, what: &str, hint: &str| {
            let error = Error::new(ErrorKind::Limit, format!("{count} {what} are too many"));
            error.in_file(&self.members[0].stored.name).with_hint(hint)
        };
        let index = |count: u64, what: &str| {
            let fitted = usize::try_from(count).ok().and_then(I::try_from_usize);
            fitted.ok_or_else(|| too_many(count, what, "choose a wider type of index"))
        };
        index(rows + 1, "rows").and(index(columns, "columns"))?;
        if rows > stored_bytes.max(context.memory() / size_of::<I>() as u64) {
            return Err(too_many(rows, "rows", "read a range of them, or raise --memory"));
        }
        let (mut offsets, mut indices, mut values) = (Vec::new(), Vec::new(), Vec::new());
        reserve_large(&mut offsets, rows as usize + 1)?;
        let declared: u64 =
            self.members.iter().map(|m| m.stored.declared.unwrap_or(0).min(m.stored.size())).sum();
        let _ = reserve_large(&mut indices, declared as usize)
            .and(reserve_large(&mut values, declared as usize));
        for band in self.bands(0..rows, context) {
            let band = band?;
            let count = band.nonzeros();
            index(values.len() as u64 + count, "non-zeros")?;
            reserve_large(&mut indices, count as usize)
                .and(reserve_large(&mut values, count as usize))?;
            let mut filled = Vec::new();
            let cells = match band.view() {
                View::Sparse(cells) => cells,
                View::Dense(_) => {
                    band.for_each_cell(|cell| filled.push(cell));
                    &filled
                }
            };
            // Each cell moves its row's end, so that short rows cost no branches.
            offsets.resize(band.rows.end as usize + 1, I::zero());
            for (end, cell) in (values.len() + 1..).zip(cells) {
                offsets[cell.row as usize + 1] = I::from_usize(end);
            }
            indices.extend(cells.iter().map(|cell| I::from_usize(cell.column as usize)));
            values.extend(cells.iter().map(|cell| cell.value));
        }
        // An empty row ends where the one before it does.
        offsets.resize(rows as usize + 1, I::zero());
        let mut latest = I::zero();
        for end in &mut offsets {
            latest = latest.max(*end);
            *end = latest;
        }
        CsMatI::try_new((rows as usize, columns as usize), offsets, indices, values)
            .map_err(|(.., cause)| Error::new(ErrorKind::Internal, cause.to_string()))
    }
}

/// Each thread decodes straight into its rows of the array.
fn fill_from_blocks(
    member: &Member,
    index: &Arc<Index>,
    mut out: &mut [f64],
    context: &Context,
) -> Result<()> {
    // Threads that first touch the same huge page would each clear one.
    const JOB_VALUES: u64 = 1 << 20;
    let (width, buffers, mut found) = (member.region.width(), Buffers::default(), Tally::default());
    let values_in = |rows: &std::ops::Range<u64>| (rows.end - rows.start) * width;
    let mut strips = index.strips(member.region.clone());
    let jobs = std::iter::from_fn(|| {
        let (mut job, mut values) = (Vec::new(), 0);
        while values < JOB_VALUES
            && let Some(strip) = strips.next()
        {
            let count = values_in(&strip.region.rows);
            job.push((strip, out.split_off_mut(..count as usize)?));
            values += count;
        }
        (!job.is_empty()).then_some(Ok(job))
    });
    Pipeline::new(jobs, context).run(
        |job| {
            job.into_iter()
                .map(|(strip, out)| index.read_dense(&strip, out, &buffers, context))
                .collect()
        },
        |tallies: Vec<Tally>| {
            tallies.into_iter().for_each(|tally| found += tally);
            Ok(())
        },
    )?;
    match member.region.is_whole(member.stored.shape) {
        true => member.stored.check_tally(found, context),
        false => Ok(()),
    }
}

/// These rows of a region, in this order.
pub(super) fn take_rows(
    index: &Arc<Index>,
    region: &Region,
    rows: &[u64],
    context: &Context,
) -> Result<Array2<f64>> {
    let (shape, buffers) = ((rows.len() as u64, region.width()), Buffers::default());
    let mut values = zeros(dense_cells(shape.0, shape.1, context)?)?;
    for (&row, out) in rows.iter().zip(values.chunks_mut(shape.1.max(1) as usize)) {
        if !region.result_rows().contains(&row) {
            return Err(usage(format!("there is no row {row} among {}", region.result_rows().end)));
        }
        for strip in index.strips(region.with_result_rows(&(row..row + 1))) {
            index.read_dense(&strip, out, &buffers, context)?;
        }
    }
    array_of(shape, values)
}

fn fill_from_bands(member: &Member, mut out: &mut [f64], context: &Context) -> Result<()> {
    for band in member.bands(&member.region.result_rows(), context)? {
        let band = band?;
        let rows = out.split_off_mut(..(band.height() * band.width) as usize);
        band.write_over_zeros(rows.unwrap_or_default());
    }
    Ok(())
}
