//! Fitting and applying an encoder.

use feedline::batch_iterator::{EncodedSource, Encoder, MissingLabel};
use feedline::columns::{Batch, Source};
use numpy::PyArray1;
use pyo3::prelude::*;

use super::{OpenTable, Table};
use crate::arrays::borrow;
use crate::errors::Fallible;
use crate::exported::Exported;
use crate::files::{Destination, Inputs};
use crate::job;
use crate::options::Options;
use crate::store::PathOrUrl;

#[pyclass(frozen, from_py_object, name = "Encoder", module = "feedline._native")]
#[derive(Clone)]
pub(super) struct NativeEncoder(pub(super) Encoder);

#[pymethods]
impl NativeEncoder {
    #[new]
    fn new(json: &[u8]) -> Fallible<Self> {
        Ok(Self(Encoder::from_json(json)?))
    }

    #[staticmethod]
    fn fit(py: Python<'_>, table: Table, options: Options) -> Fallible<Self> {
        job::run(py, &options.context(), move |context| match table.open(&options, context)? {
            OpenTable::Files(data) => data.fit(&options.fit).map(Self),
            OpenTable::Memory(rows) => Encoder::fit(&*rows, &options.fit, context).map(Self),
        })
    }

    #[staticmethod]
    fn load(py: Python<'_>, file: PathOrUrl) -> Fallible<Self> {
        job::step(py, &feedline::Context::new(), |context| Encoder::load(file.0, context).map(Self))
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn save(&self, py: Python<'_>, file: PathOrUrl) -> Fallible<()> {
        job::step(py, &feedline::Context::new(), |context| self.0.save(file.0, context))
    }

    fn feature_names(&self) -> Vec<String> {
        self.0.feature_names()
    }

    fn levels(&self) -> Vec<(&str, Vec<&str>)> {
        self.0.levels().map(|(column, levels)| (column, levels.iter().collect())).collect()
    }

    fn embedding_sizes(&self) -> Vec<(&str, usize)> {
        self.0.embedding_sizes().collect()
    }

    fn label(&self) -> Option<&str> {
        self.0.label()
    }

    fn classes(&self) -> Option<Vec<&str>> {
        self.0.classes().map(|classes| classes.iter().collect())
    }

    fn decode_labels(&self, labels: &Bound<'_, PyArray1<f32>>) -> Fallible<Exported> {
        let column = self.0.decode_labels(&borrow(labels)?)?;
        Ok(Exported(Batch::from_columns([("label", column)])?))
    }

    fn encode(&self, py: Python<'_>, table: Table, options: Options) -> Fallible<Exported> {
        let encoder = self.0.clone();
        job::run(py, &options.context(), move |context| {
            let how = options.encode.clone().or_missing_label(MissingLabel::Keep);
            let encode =
                |rows| EncodedSource::new(rows, &encoder, &how, context)?.read_all(context);
            match table.open(&options, context)? {
                OpenTable::Files(data) => data.for_scoring(&encoder)?.read(encode).map(Exported),
                OpenTable::Memory(rows) => encode(rows).map(Exported),
            }
        })
    }

    fn convert(
        &self,
        py: Python<'_>,
        inputs: Inputs,
        destination: Destination,
        options: Options,
    ) -> Fallible<u64> {
        let encoder = self.0.clone();
        job::run(py, &options.context(), move |context| {
            let target = destination.target(&options.write, context)?;
            options.open(inputs.0, context)?.encode(&encoder, &options.encode, target)
        })
    }
}
