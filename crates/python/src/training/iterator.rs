//! Training batches, as dicts that are ready for use: at a small batch size, any work in Python
//! would cost more than the batch.

use feedline::batch_iterator::{BatchIterator, BatchOptions, Dataset, State, TrainingBatch};
use feedline::columns::{Batch, Layout};
use feedline::{Context, Result};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::dense_array;
use crate::errors::Fallible;
use crate::exported::Exported;
use crate::job::{self, Slot};

struct Running {
    batches: BatchIterator,
    process: u32,
}

#[pyclass(frozen, name = "BatchIterator", module = "feedline._native")]
pub(super) struct NativeIterator {
    running: Slot<Running>,
    context: Context,
}

impl NativeIterator {
    pub(super) fn new(dataset: &Dataset, options: &BatchOptions, context: Context) -> Result<Self> {
        let batches = dataset.batches(options, &context)?;
        Ok(Self { running: Slot::new(Running { batches, process: std::process::id() }), context })
    }

    fn with<T: Send>(
        &self,
        py: Python<'_>,
        action: impl FnOnce(&mut BatchIterator) -> Result<T> + Send,
    ) -> Fallible<T> {
        job::step(py, &self.context, |_| {
            let mut running = self.running.take()?;
            let process = std::process::id();
            if std::mem::replace(&mut running.process, process) != process {
                running.batches.advance(0); // Its threads stayed in the parent.
            }
            let outcome = action(&mut running.batches);
            self.running.put(running);
            outcome
        })
    }
}

#[pymethods]
impl NativeIterator {
    /// The features are an array if they are dense, and otherwise a batch of one column, as the
    /// extra columns are a batch.
    fn next<'py>(&self, py: Python<'py>) -> Fallible<Option<Bound<'py, PyDict>>> {
        let batch = self.with(py, |batches| {
            // The threads end at an error, and an iterator without them would look finished.
            batches.next().transpose().inspect_err(|_| batches.advance(0))
        })?;
        batch.map(|batch| into_dict(py, batch)).transpose()
    }

    fn batches_per_epoch(&self, py: Python<'_>) -> Fallible<u64> {
        self.with(py, |batches| Ok(batches.batches_per_epoch()))
    }

    fn remaining(&self, py: Python<'_>) -> Fallible<u64> {
        self.with(py, |batches| Ok(batches.remaining()))
    }

    fn state(&self, py: Python<'_>) -> Fallible<String> {
        self.with(py, |batches| Ok(batches.state().to_json()))
    }

    fn restore(&self, py: Python<'_>, state: &str) -> Fallible<()> {
        self.with(py, |batches| batches.restore(&State::from_json(state)?))
    }

    fn advance(&self, py: Python<'_>, count: u64) -> Fallible<()> {
        self.with(py, |batches| {
            batches.advance(count);
            Ok(())
        })
    }

    fn close(&self, py: Python<'_>) {
        self.running.clear(py);
    }
}

fn into_dict(py: Python<'_>, batch: TrainingBatch) -> Fallible<Bound<'_, PyDict>> {
    let (dict, features) = (PyDict::new(py), batch.features().clone());
    let small = [
        (intern!(py, "labels"), batch.has_labels().then(|| batch.labels())),
        (intern!(py, "weights"), Some(batch.weights())),
        (intern!(py, "row_ids"), Some(batch.row_ids())),
        (intern!(py, "levels"), batch.levels()),
        (intern!(py, "mask"), batch.mask()),
    ];
    let small = small.map(|(name, column)| (name, column.cloned()));
    let (epoch, extra) = (batch.epoch(), batch.extra().clone());
    drop(batch); // So that nothing shares the columns, which would then be copied.
    if let Layout::Dense(_) = features.layout() {
        dict.set_item(intern!(py, "features"), dense_array(py, features)?)?;
    } else {
        let alone = Batch::from_columns([("features", features)])?;
        dict.set_item(intern!(py, "features"), Exported(alone))?;
    }
    for (name, column) in small.into_iter().filter_map(|(name, column)| Some((name, column?))) {
        dict.set_item(name, dense_array(py, column)?)?;
    }
    dict.set_item(intern!(py, "epoch"), epoch)?;
    if !extra.columns().is_empty() {
        dict.set_item(intern!(py, "extra"), Exported(extra))?;
    }
    Ok(dict)
}
