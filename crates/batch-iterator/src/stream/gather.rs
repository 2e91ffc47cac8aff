//! From the rows that a step has chosen to a batch.

use std::sync::Arc;

use feedline_columns::{Batch, Column, Field, Schema, Validity};
use feedline_io::{Error, ErrorKind, Result};
use feedline_ops::{is_list, is_list_or_vector, random};

use super::dealer::Share;
use super::finish::{Form, apply};
use super::lane::{BAD, Held, Items, Run};
use super::plan::Shared;
use super::stage::{with_column, with_replaced};
use super::table::{is_damage, unnumbered};
use super::{Placement, Stage, StreamBatchOptions, usage};
use crate::LastBatch;
use crate::prefetch::prefetch;

/// Further into a record, the processor reads ahead by itself.
const PREFETCHED_BYTES: usize = 512;

pub(super) struct Gatherer {
    form: Arc<Form>,
    stages: Vec<Arc<dyn Stage>>,
    masks_bad_rows: bool,
    options: StreamBatchOptions,
    shared: Arc<Shared>,
}

type Row<'a> = (&'a Arc<Run>, u32);

fn record<'a>(&(run, row): &Row<'a>) -> &'a [u8] {
    let Held::Records(records) = &run.held else { unreachable!("documents are only packed") };
    let start = (row as usize).checked_sub(1).map_or(0, |before| records.ends[before]);
    &records.bytes[start..records.ends[row as usize]]
}

impl Gatherer {
    pub(super) fn new(
        form: Arc<Form>,
        stages: Vec<Arc<dyn Stage>>,
        masks_bad_rows: bool,
        options: &StreamBatchOptions,
        shared: &Arc<Shared>,
    ) -> Result<Self> {
        let (options, shared) = (options.clone(), Arc::clone(shared));
        let gatherer = Self { form, stages, masks_bad_rows, options, shared };
        if let Some(schema) = gatherer.form.schema().filter(|_| gatherer.stages.is_empty()) {
            gatherer.padded_columns(schema)?;
        }
        Ok(gatherer)
    }

    /// Whether one batch can keep several threads busy.
    pub(super) fn is_parallel(&self) -> bool {
        self.stages.iter().any(|stage| stage.is_parallel())
    }

    pub(super) fn gather(&self, share: &Share) -> Result<Batch> {
        let timer = self.shared.clock.time("gather");
        let mut rows = in_turn(share);
        let real = if share.is_stand_in { 0 } else { rows.len() };
        let found = rows.len();
        for at in found..real + share.padding {
            rows.push(rows[at % found]);
        }
        let mut mask =
            Vec::from_iter(rows.iter().enumerate().map(|(at, row)| at < real && row.1 != BAD));
        // Every run holds a good row, if only to stand in for the bad ones.
        rows.iter_mut().filter(|row| row.1 == BAD).for_each(|row| row.1 = 0);
        let mut records = Vec::from_iter(rows.iter().map(record));
        for record in &records {
            record.iter().take(PREFETCHED_BYTES).step_by(64).for_each(prefetch);
        }
        let mut batch = self.form.unpack(&mut records)?;
        drop(timer);

        if rows[0].0.origin.is_some() {
            let origins = Vec::from_iter(rows.iter().map(|&(run, row)| (Arc::clone(run), row)));
            batch = batch.with_origin(move |at, error| match origins.get(at) {
                Some((run, row)) => {
                    run.origin.iter().fold(error, |e, it| it.locate(*row as usize, e))
                }
                None => error,
            });
        }
        if !self.stages.is_empty() {
            let keys = Vec::from_iter(rows.iter().map(|&(run, row)| random(run.key, row.into())));
            for stage in &self.stages {
                batch = self.change(&**stage, batch, &keys, &mut mask)?;
            }
        }
        if self.masks_bad_rows || self.options.last_batch == LastBatch::Pad {
            batch = with_column(&batch, "mask", Column::scalars(mask))?;
        }
        if real + share.padding == 0 {
            batch = batch.slice(0..0);
        }
        // An origin would keep the window's runs for as long as the caller keeps the batch.
        Ok(self.pad_lists(batch)?.with_origin(|_, error| error))
    }

    /// Applies a stage. If it refuses some rows and those are to be masked, a good one stands in,
    /// or zeros if there is none.
    fn change(
        &self,
        stage: &dyn Stage,
        rows: Batch,
        keys: &[u64],
        mask: &mut [bool],
    ) -> Result<Batch> {
        let masks = self.masks_bad_rows && stage.placement() != Placement::Free;
        let changed = match (masks.then(|| rows.clone()), apply(stage, rows, keys, &self.shared)) {
            (Some(rows), Err(error)) if is_damage(&error) => {
                let mut chosen = Vec::new();
                for row in 0..rows.rows() {
                    match apply(stage, rows.slice(row..row + 1), &keys[row..=row], &self.shared) {
                        Ok(_) => chosen.push(Some(row)),
                        Err(error) if is_damage(&error) => {
                            self.shared
                                .inline
                                .note(format!("masked a bad row: {}", unnumbered(error)));
                            mask[row] = false;
                            chosen.push(None);
                        }
                        Err(error) => return Err(error),
                    }
                }
                let Some(good) = chosen.iter().find_map(|row| *row) else {
                    return blank(
                        &rows,
                        apply(stage, rows.slice(0..0), &[], &self.shared)?.schema(),
                    );
                };
                let chosen = Vec::from_iter(chosen.into_iter().map(|row| row.unwrap_or(good)));
                apply(stage, rows.take(&chosen), keys, &self.shared)?
            }
            (_, outcome) => outcome?,
        };
        if changed.rows() != keys.len() {
            let (name, given) = (stage.name(), changed.rows());
            return Err(usage(format!("{name} gave {given} rows for a batch of {}", keys.len()))
                .with_hint(
                    "after images or an encoder it works on finished batches: move it before them",
                ));
        }
        Ok(changed)
    }

    /// The columns to pad, and with what.
    fn padded_columns(&self, schema: &Schema) -> Result<Vec<(usize, f64)>> {
        let mut values =
            Vec::from_iter(schema.iter().map(|field| self.options.pad.filter(|_| is_list(field))));
        for (name, value) in &self.options.pad_column {
            let at = schema.find(name)?;
            if !is_list_or_vector(&schema[at]) {
                let message =
                    format!("expected lists of numbers to pad, found {}", schema[at].describe());
                return Err(Error::new(ErrorKind::Schema, message).in_column(name));
            }
            values[at] = Some(*value);
        }
        Ok(values.into_iter().enumerate().filter_map(|(at, value)| Some((at, value?))).collect())
    }

    fn pad_lists(&self, mut batch: Batch) -> Result<Batch> {
        for (at, value) in self.padded_columns(batch.schema())? {
            let padded = feedline_ops::pad(&batch.columns()[at], value);
            let (dense, lengths) = padded.map_err(|error| batch.locate_in_column(at, error))?;
            let name = format!("{}_lengths", batch.schema()[at].name);
            batch = with_column(&with_replaced(&batch, at, dense)?, &name, lengths)?;
        }
        Ok(batch)
    }
}

/// The rows in the columns of `schema`, with zeros in those that they lack.
fn blank(rows: &Batch, schema: &Schema) -> Result<Batch> {
    let column = |field: &Field| match rows.schema().index_of(&field.name) {
        Some(at) if rows.schema()[at] == *field => rows.columns()[at].clone(),
        _ => Column::nulls(field, rows.rows()).with_validity(Validity::from_nulls(rows.rows(), [])),
    };
    rows.with_columns(schema.clone(), schema.iter().map(column).collect())
}

/// One row of each lane in turn, so that any part of a batch is mixed as well as the whole.
fn in_turn(share: &Share) -> Vec<Row<'_>> {
    let mut lanes: Vec<Vec<Row>> =
        share.lanes.iter().map(|lane| lane.iter().flat_map(Items::rows).collect()).collect();
    if lanes.len() == 1 {
        return lanes.remove(0);
    }
    let longest = lanes.iter().map(Vec::len).max().unwrap_or(0);
    (0..longest).flat_map(|at| lanes.iter().filter_map(move |lane| lane.get(at))).copied().collect()
}
