//! The encoder, datasets and their batches.

mod dataset;
mod encoder;
mod iterator;

use std::sync::Arc;

use feedline::columns::{Batch, Source};
use feedline::convert::DataFiles;
use feedline::{Context, Result};
use pyo3::prelude::*;

use crate::errors::Raised;
use crate::files::Inputs;
use crate::imported::Imported;
use crate::options::Options;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<dataset::NativeDataset>()?;
    module.add_class::<encoder::NativeEncoder>()?;
    module.add_class::<iterator::NativeIterator>()
}

/// Rows that can be read more than once.
enum Table {
    Files(Inputs),
    Memory(Batch),
}

impl FromPyObject<'_, '_> for Table {
    type Error = PyErr;

    fn extract(table: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(match table.extract() {
            Ok(inputs) => Self::Files(inputs),
            Err(_) => Self::Memory(table.extract::<Imported<'_>>()?.batch().map_err(Raised::from)?),
        })
    }
}

impl Table {
    /// Runs `job` on the rows. Files are first given the column types that it needs, by `typed`.
    fn read<T>(
        self,
        options: &Options,
        context: &Context,
        typed: impl FnOnce(DataFiles) -> Result<DataFiles>,
        mut job: impl FnMut(Arc<dyn Source>) -> Result<T>,
    ) -> Result<T> {
        match self {
            Self::Files(inputs) => typed(options.open(inputs.0, context)?)?.read(job),
            Self::Memory(batch) => job(Arc::new(batch)),
        }
    }
}
