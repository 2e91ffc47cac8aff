//! All kept rows of a source, by number.

use std::sync::Arc;

use feedline_columns::Source;
use feedline_io::{Context, Error, ErrorKind, Result};
use feedline_ops::RowCodec;

use super::file::Summary;
use super::prepare::Preparer;
use super::store::RowStore;
use crate::counts::in_source;
use crate::{Encoder, MissingLabel, TrainingBatch};

/// The kept rows are numbered from 0. A row's id counts all rows of the source, kept or not.
pub(super) struct Rows {
    pub(super) store: RowStore,
    pub(super) summary: Summary,
    pub(super) preparer: Preparer,
    pub(super) codec: RowCodec,
    /// Where the rows are, if the store has only their ids.
    pub(super) in_place: Option<Arc<dyn Source>>,
    pub(super) encoder: Option<Encoder>,
    pub(super) missing_label: MissingLabel,
}

impl Rows {
    pub(super) fn take(&self, numbers: &[u64], context: &Context) -> Result<TrainingBatch> {
        let Some(source) = &self.in_place else {
            let unpack =
                |ids, records: &mut [&[u8]]| self.preparer.unpack(ids, records, &self.codec);
            return self.store.with_records(numbers, unpack);
        };
        let changed = || {
            let message = "the source has changed since its rows were counted";
            in_source(Error::new(ErrorKind::Value, message), &**source)
        };
        let ids = self.store.with_records(numbers, |ids, _| Ok(ids))?;
        let batch = source.take_rows(&ids).ok_or_else(changed)??;
        let kept = self.preparer.prepare(&batch, context)?;
        if kept.rows.len() != ids.len() {
            return Err(changed());
        }
        self.preparer.finish(ids, kept.columns)
    }

    /// The number of the row with this id, if it was kept.
    pub(super) fn number_of(&self, id: u64) -> Result<Option<u64>> {
        let (all, kept) = (self.summary.counts.rows, self.summary.rows());
        if id >= all {
            return Err(Error::new(ErrorKind::Usage, format!("there is no row {id} among {all}")));
        } else if all == kept {
            return Ok(Some(id));
        }
        // Ids rise, and a row's number is below its id by no more than the rows left out.
        let (mut low, mut high) = (id.saturating_sub(all - kept), kept.min(id + 1));
        while low < high {
            let middle = low.midpoint(high);
            match self.store.with_records(&[middle], |ids, _| Ok(ids[0].cmp(&id)))? {
                std::cmp::Ordering::Equal => return Ok(Some(middle)),
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        Ok(None)
    }
}
