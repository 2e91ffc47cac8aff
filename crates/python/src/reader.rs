//! Reading files whole, batch by batch, or by row.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Instant;

use feedline::columns::{Batch, BatchBuilder, Schema, Source, Split};
use feedline::convert::DataFiles;
use feedline::io::CHUNK_BYTES;
use feedline::{Context, Result};
use pyo3::prelude::*;

use crate::errors::Fallible;
use crate::exported::{Columns, Exported, Places};
use crate::files::Inputs;
use crate::job::{self, Slot};
use crate::options::Options;

/// So few rows are read by position too quickly for Ctrl-C to matter.
const FEW_ROWS: usize = 1024;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<NativeSource>()?;
    module.add_class::<Scan>()?;
    module.add_function(wrap_pyfunction!(read, module)?)
}

#[pyfunction]
fn read(py: Python<'_>, inputs: Inputs, options: Options) -> Fallible<Exported> {
    job::run(py, &options.context(), move |context| {
        options.open(inputs.0, context)?.read(|source| source.read_all(context)).map(Exported)
    })
}

/// Opened files, whose schema is known.
#[pyclass(frozen, name = "Source", module = "feedline._native")]
struct NativeSource {
    data: DataFiles,
    source: Arc<dyn Source>,
    context: Context,
}

#[pymethods]
impl NativeSource {
    #[new]
    fn new(py: Python<'_>, inputs: Inputs, options: Options) -> Fallible<Self> {
        job::run(py, &options.context(), move |context| {
            let data = options.open(inputs.0, context)?;
            Ok(Self { source: data.source()?, data, context: context.clone() })
        })
    }

    #[getter]
    fn format(&self) -> &'static str {
        self.data.format().name()
    }

    #[getter]
    fn known_rows(&self) -> Option<u64> {
        self.source.known_rows()
    }

    fn empty(&self) -> Fallible<Exported> {
        Ok(Exported(BatchBuilder::new(self.source.schema()).finish()?))
    }

    fn splits(&self, py: Python<'_>, count: usize) -> Fallible<Vec<String>> {
        let source = Arc::clone(&self.source);
        let splits = job::run(py, &self.context.for_new_job(), move |c| source.splits(count, c))?;
        Ok(splits.iter().map(Split::to_string).collect())
    }

    fn scan(
        &self,
        py: Python<'_>,
        split: Option<&str>,
        rows: Option<NonZero<usize>>,
    ) -> Fallible<Scan> {
        let split = split.map_or(Ok(Split::ALL), str::parse)?;
        let source = Arc::clone(&self.source);
        let context = self.context.for_new_job().with_chunk_bytes(chunk_bytes(source.schema()));
        let scan = job::run(py, &context, move |context| source.scan(&split, context))?;
        let batches: Batches = match rows {
            Some(rows) => Box::new(scan.batches_of(rows, &context)),
            None => Box::new(scan.batches(&context)),
        };
        // Only a local file has a time, and only there is a batch a short wait.
        let is_local = self.data.inputs().iter().all(feedline::io::Input::is_local);
        Ok(Scan {
            batches: Slot::new((batches, rows.is_none())),
            places: Places::new(py, self.source.schema())?,
            is_local,
            context,
            opener: self.context.clone(),
        })
    }

    /// These rows, or `None` without random access.
    fn take(&self, py: Python<'_>, rows: Vec<u64>) -> Fallible<Option<Exported>> {
        let source = Arc::clone(&self.source);
        let taken =
            job::run_unless(rows.len() <= FEW_ROWS, py, &self.context.for_new_job(), move |_| {
                source.take_rows(&rows).transpose()
            })?;
        job::reported(py, &self.context, Ok(taken.map(Exported)))
    }
}

/// Python pays for an array for each column of each batch, so a wide table gets longer batches.
fn chunk_bytes(schema: &Schema) -> usize {
    CHUNK_BYTES * (1 + schema.len() / 16).min(4)
}

type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// One pass over a split.
#[pyclass(frozen, module = "feedline._native")]
struct Scan {
    /// With whether the next is likely to come quickly, as the last one did.
    batches: Slot<(Batches, bool)>,
    places: Places,
    is_local: bool,
    context: Context,
    /// A source may go on sending notes to the context that opened it.
    opener: Context,
}

#[pymethods]
impl Scan {
    fn next(&self, py: Python<'_>) -> Fallible<Option<Columns>> {
        let ((mut batches, is_quick), start) = (self.batches.take()?, Instant::now());
        let next = move |_: &Context| Ok((batches.next().transpose()?, batches));
        let taken = job::run_unless(self.is_local && is_quick, py, &self.context, next)?;
        // A warning that is raised loses the batch, so the pass must not go on.
        let (batch, batches) = job::reported(py, &self.opener, Ok(taken))?;
        self.batches.put((batches, start.elapsed() < job::SIGNAL_INTERVAL));
        Ok(batch.map(|batch| self.places.columns(py, batch)))
    }

    fn close(&self, py: Python<'_>) {
        self.context.cancel();
        self.batches.clear(py);
    }
}
