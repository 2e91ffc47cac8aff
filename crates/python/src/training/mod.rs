//! The encoder, datasets and their batches.

mod dataset;
mod encoder;
mod iterator;
mod stream;
mod stream_batches;

use std::sync::Arc;

use feedline::columns::Batch;
use feedline::convert::DataFiles;
use feedline::io::options::Options as _;
use feedline::{Context, Result};
use pyo3::prelude::*;

use crate::errors::{Raised, usage};
use crate::files::Inputs;
use crate::imported::Imported;
use crate::options::Options;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<dataset::NativeDataset>()?;
    module.add_class::<encoder::NativeEncoder>()?;
    module.add_class::<stream::NativeStream>()?;
    module.add_class::<stream_batches::NativeBatches>()?;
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

/// A table that is ready to be read.
enum OpenTable {
    Files(Box<DataFiles>),
    Memory(Arc<Batch>),
}

impl Table {
    fn open(self, options: &Options, context: &Context) -> Result<OpenTable> {
        match (self, options.read.settings().names().next()) {
            (Self::Files(inputs), _) => {
                Ok(OpenTable::Files(options.open(inputs.0, context)?.into()))
            }
            (Self::Memory(rows), None) => Ok(OpenTable::Memory(rows.into())),
            (_, Some(name)) => Err(usage(format!("`{name}=` has no effect on rows in memory"))),
        }
    }
}
