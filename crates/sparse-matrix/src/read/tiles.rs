//! Any rectangle of a matrix whose blocks are all there, dense and uncompressed.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use feedline_io::Pooled;

use super::index::StoredBlocks;
use super::member::StackedMatrix;
use super::strips::StripBuffers;
use crate::cell::Tally;
use crate::{Context, MatrixSource, Result};

pub(crate) struct Tiles<'a> {
    member: &'a StackedMatrix,
    index: Arc<StoredBlocks>,
    buffers: StripBuffers,
    nonzeros: AtomicU64,
}

impl MatrixSource {
    /// A reader of tiles that are `width` columns wide, if those cost little more than their values.
    pub(crate) fn tiles(&self, width: u32, context: &Context) -> Result<Option<Tiles<'_>>> {
        let [member] = &self.members[..] else { return Ok(None) };
        let is_narrow = member.stored.block_size.is_some_and(|size| size.1 <= width);
        if !is_narrow || !member.stored.is_dense {
            return Ok(None);
        }
        let index = member.index(context)?.filter(|index| index.covers(&member.region));
        let (buffers, nonzeros) = Default::default();
        Ok(index.map(|index| Tiles { member, index, buffers, nonzeros }))
    }
}

impl Tiles<'_> {
    /// The values in these rows and columns of the source, row-major.
    pub(crate) fn read(
        &self,
        rows: &Range<u64>,
        columns: &Range<u64>,
        context: &Context,
    ) -> Result<Pooled<f64>> {
        let tile = self.member.region.with_result_rows(rows).with_result_columns(columns);
        let count = |rows: &Range<u64>| ((rows.end - rows.start) * tile.width()) as usize;
        let mut values = self.buffers.values.dirty(count(rows))?;
        let mut rest = &mut values[..];
        for strip in self.index.strips_across(&tile) {
            let out = rest.split_off_mut(..count(&strip.region.rows)).unwrap_or_default();
            let tally = self.index.read_dense(&strip, out, &self.buffers, context)?;
            self.nonzeros.fetch_add(tally.nonzeros, Relaxed);
        }
        Ok(values)
    }

    /// Holds the non-zeros against the declared ones, once each value has been read once.
    pub(crate) fn finish(self, context: &Context) -> Result<()> {
        let found = Tally { nonzeros: self.nonzeros.into_inner(), ..Tally::default() };
        self.member.check_tally(found, context)
    }
}
