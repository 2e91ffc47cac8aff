//! Reading files whole, batch by batch, or by row.

use std::sync::Arc;

use feedline::columns::{Batch, BatchBuilder, Source, Split};
use feedline::convert::DataFiles;
use feedline::io::Ordered;
use feedline::{Context, Result};
use pyo3::prelude::*;

use crate::column::{Exported, export};
use crate::errors::Fallible;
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
        options.open(inputs.0, context)?.read(|source| source.read_all(context)).map(export)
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
        Ok(export(BatchBuilder::new(self.source.schema()).finish()?))
    }

    fn splits(&self, py: Python<'_>, count: usize) -> Fallible<Vec<String>> {
        let source = Arc::clone(&self.source);
        let splits = job::run(py, &self.context.apart(), move |c| source.splits(count, c))?;
        Ok(splits.iter().map(Split::to_string).collect())
    }

    fn scan(&self, py: Python<'_>, split: Option<&str>, size: Option<usize>) -> Fallible<Scan> {
        let split = split.map_or(Ok(Split::ALL), str::parse)?;
        let (source, context) = (Arc::clone(&self.source), self.context.apart());
        let scan = job::run(py, &context, move |context| source.scan(&split, context))?;
        let batches = Batches { rest: None, size, decoded: scan.batches(&context) };
        // Only then is each batch a short wait.
        let is_local = self.data.inputs().iter().all(|input| input.path().is_some());
        Ok(Scan { batches: Slot::new(batches), is_local, context, opener: self.context.clone() })
    }

    /// These rows, or `None` without random access.
    fn take(&self, py: Python<'_>, rows: Vec<u64>) -> Fallible<Option<Exported>> {
        let source = Arc::clone(&self.source);
        let taken =
            job::run_unless(rows.len() <= FEW_ROWS, py, &self.context.apart(), move |_| {
                source.take_rows(&rows).transpose()
            })?;
        job::report(py, &self.context)?;
        Ok(taken.map(export))
    }
}

/// Batches as they are decoded, or cut and joined to one size.
struct Batches {
    decoded: Ordered<Batch>,
    rest: Option<Batch>,
    size: Option<usize>,
}

impl Batches {
    fn next(&mut self) -> Result<Option<Batch>> {
        let Some(size) = self.size else { return self.decoded.next().transpose() };
        let mut joined: Option<BatchBuilder> = None;
        while let Some(batch) = self.rest.take().map(Ok).or_else(|| self.decoded.next()) {
            let batch = batch?;
            let builder = joined.get_or_insert_with(|| BatchBuilder::new(batch.schema()));
            let wanted = batch.rows().min(size - builder.rows());
            builder.push(&batch.slice(0..wanted))?;
            self.rest = (wanted < batch.rows()).then(|| batch.slice(wanted..batch.rows()));
            if builder.rows() == size {
                break;
            }
        }
        joined.filter(|builder| builder.rows() > 0).map(BatchBuilder::finish).transpose()
    }
}

/// One pass over a split.
#[pyclass(frozen, module = "feedline._native")]
struct Scan {
    batches: Slot<Batches>,
    is_local: bool,
    context: Context,
    /// A source may go on sending notes to the context that opened it.
    opener: Context,
}

#[pymethods]
impl Scan {
    fn next(&self, py: Python<'_>) -> Fallible<Option<Exported>> {
        let mut batches = self.batches.take()?;
        let is_brief = self.is_local && batches.size.is_none_or(|size| size <= FEW_ROWS);
        // Guarded again, since a warning that is raised drops the result.
        let (batch, batches) = job::run_unless(is_brief, py, &self.context, move |_| {
            Ok((batches.next()?, Slot::new(batches)))
        })?;
        job::report(py, &self.opener)?;
        self.batches.put(batches.take()?);
        Ok(batch.map(export))
    }

    fn close(&self, py: Python<'_>) {
        self.context.cancel();
        self.batches.clear(py);
    }
}
