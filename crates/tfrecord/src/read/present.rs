//! Decoding only the columns that some records have, of very many.

use std::sync::Arc;

use feedline_columns::Batch;
use feedline_io::records::RecordChunk;
use feedline_io::{Context, Result};

use super::parser::ExampleDecoder;
use super::plan::{ReadPlan, Rule};
use crate::Framing;
use crate::message::walk::{Visitor, walk};

pub(super) struct PresentDecoder {
    /// It has a column for every key.
    whole: Arc<ExampleDecoder>,
    column_of_slot: Vec<usize>,
}

impl PresentDecoder {
    pub(super) fn new(whole: Arc<ExampleDecoder>) -> Self {
        let mut column_of_slot = vec![0; whole.plan.keys.len()];
        for (column, plan) in whole.plan.columns.iter().enumerate() {
            column_of_slot[plan.slot] = column;
            if let Rule::Sparse { indices, stored_shape, .. } = plan.rule {
                (column_of_slot[indices], column_of_slot[stored_shape]) = (column, column);
            }
        }
        Self { whole, column_of_slot }
    }

    pub(super) fn decode(&self, chunk: &RecordChunk<Framing>, context: &Context) -> Result<Batch> {
        let (whole, mut found) = (&*self.whole, Found { decoder: self, columns: Vec::new() });
        // Decoding meets any fault again.
        let _ = chunk.for_each(|payload| walk(payload, whole.plan.message, &mut found).map(drop));
        found.columns.sort_unstable();
        found.columns.dedup();
        let plan = ReadPlan::for_schema(&whole.plan.schema, &found.columns)?;
        let plan = ReadPlan { message: whole.plan.message, ..plan };
        ExampleDecoder { plan, ..*whole }.decode(chunk, context)
    }
}

struct Found<'a> {
    decoder: &'a PresentDecoder,
    columns: Vec<usize>,
}

impl Found<'_> {
    fn add(&mut self, key: &[u8], is_list: bool) -> Result<()> {
        let slot = self.decoder.whole.plan.keys.slot(key, is_list);
        self.columns.extend(slot.map(|slot| self.decoder.column_of_slot[slot]));
        Ok(())
    }
}

impl Visitor for Found<'_> {
    fn feature(&mut self, key: &[u8], _: &[u8]) -> Result<()> {
        self.add(key, false)
    }

    fn feature_list(&mut self, key: &[u8], _: &[u8]) -> Result<()> {
        self.add(key, true)
    }
}
