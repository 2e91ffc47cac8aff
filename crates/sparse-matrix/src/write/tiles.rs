//! From one dense matrix of blocks to another, in the order of the output's bytes.
//!
//! One thread reads, changes and encodes a tile while it is in its cache. Bands would have to wait
//! in main memory until their block row is complete.

use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, channel};

use feedline_io::Pipeline;

use super::MatrixWriter;
use super::slice::UndecidedBlock;
use crate::{Error, ErrorKind, MatrixSource, Result};

impl MatrixWriter<'static> {
    /// Writes all of a source by tiles if that suits both ends, and says whether it did.
    ///
    /// `change` gets the columns and values of each tile, those of any one column from the top down.
    pub(crate) fn write_tiles(
        &mut self,
        source: &MatrixSource,
        change: impl FnMut(Range<u64>, &mut [f64]) + Send,
    ) -> Result<bool> {
        let Self { planner, encoder, target, context, .. } = self;
        let (rows, encoder, context) = (source.shape().0, &*encoder, &*context);
        let Some(width) = planner.tile_width(rows) else { return Ok(false) };
        let Some(tiles) = source.tiles(width, context)? else { return Ok(false) };
        let jobs = std::iter::from_fn(|| planner.next_job_without_bands(rows));
        let pieces = jobs.flat_map(|job| encoder.pieces(job, |_| true)).zip(Turn::chain(change));
        let mut unsettled = UndecidedBlock::default();
        Pipeline::new(pieces.map(Ok), context).weigh(|(piece, _)| piece.weight()).run(
            |(piece, turn)| {
                let (rows, columns) = piece.tile();
                let mut values = tiles.read(&rows, &columns, context)?;
                turn.take(|change| change(columns, &mut values))?;
                encoder.encode(&piece.with_values(values)).map(|encoded| (piece, encoded))
            },
            |result| unsettled.write(result, encoder, target),
        )?;
        tiles.finish(context).map(|()| true)
    }
}

/// A job's use of a value that goes from job to job, in their order.
struct Turn<T> {
    from: Receiver<T>,
    to: Sender<T>,
}

impl<T> Turn<T> {
    fn chain(value: T) -> impl Iterator<Item = Self> {
        let (to, mut last) = channel();
        let _ = to.send(value);
        std::iter::repeat_with(move || {
            let (to, next) = channel();
            Self { from: std::mem::replace(&mut last, next), to }
        })
    }

    /// Waits for the job before. That one has started, and drops its turn if it fails.
    fn take(self, action: impl FnOnce(&mut T)) -> Result<()> {
        let lost = |_| Error::new(ErrorKind::Internal, "an earlier tile failed");
        let mut value = self.from.recv().map_err(lost)?;
        action(&mut value);
        let _ = self.to.send(value); // The next job may have failed already.
        Ok(())
    }
}
