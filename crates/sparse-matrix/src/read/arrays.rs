//! A whole matrix as one array.

use std::sync::Arc;

use feedline_io::Pipeline;

use super::csr::Csr;
use super::index::StoredBlocks;
use super::member::StackedMatrix;
use super::region::Region;
use super::strips::StripBuffers;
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
            match member.index(context)? {
                Some(index) => fill_from_blocks(member, &index, own, context)?,
                None => fill_from_bands(member, own, context)?,
            }
        }
        array_of(self.shape(), values)
    }

    /// The non-zeros as compressed sparse rows, with indexes of the type `I`.
    ///
    /// That form needs an offset for each row. Where those alone exceed the memory budget and
    /// outnumber the stored bytes, this fails; [`cells`](Self::cells) has no such cost.
    pub fn read_sparse<I: SpIndex + 'static>(&self, context: &Context) -> Result<CsMatI<f64, I>> {
        let (rows, columns) = self.shape();
        let stored_bytes: u64 = self.members.iter().map(|member| member.stored.size()).sum();
        let name = &self.members[0].stored.name;
        if rows > stored_bytes.max(context.memory() / size_of::<I>() as u64) {
            let error = Error::new(ErrorKind::Limit, format!("{rows} rows are too many"));
            return Err(error.in_file(name).with_hint("read a range of them, or raise `memory=`"));
        }
        let declared =
            self.members.iter().map(|m| m.stored.declared.unwrap_or(0).min(m.stored.size()));
        let mut csr = Csr::new((rows, columns), declared.sum()).map_err(|e| e.in_file(name))?;
        for member in self.members.iter() {
            for rows in member.sparse_rows(csr.compressor(), context)? {
                rows.and_then(|rows| csr.append(&rows)).map_err(|error| error.in_file(name))?;
            }
        }
        Ok(csr.finish())
    }
}

/// Each thread decodes straight into its rows of the array.
fn fill_from_blocks(
    member: &StackedMatrix,
    index: &Arc<StoredBlocks>,
    mut out: &mut [f64],
    context: &Context,
) -> Result<()> {
    // Threads that first touch the same huge page would each clear one.
    const JOB_VALUES: u64 = 1 << 20;
    let (width, buffers, mut found) =
        (member.region.width(), StripBuffers::default(), Tally::default());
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
    member.check_tally(found, context)
}

/// These rows of a region, in this order.
pub(super) fn take_rows(
    index: &Arc<StoredBlocks>,
    region: &Region,
    rows: &[u64],
    context: &Context,
) -> Result<Array2<f64>> {
    let (shape, buffers) = ((rows.len() as u64, region.width()), StripBuffers::default());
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

fn fill_from_bands(member: &StackedMatrix, mut out: &mut [f64], context: &Context) -> Result<()> {
    for band in member.bands(&member.region.result_rows(), context)? {
        let band = band?;
        let rows = out.split_off_mut(..(band.height() * band.width) as usize);
        band.write_over_zeros(rows.unwrap_or_default());
    }
    Ok(())
}
