//! Fitting and applying an encoder.

use feedline::Result;
use feedline::batch_iterator::{EncodeOptions, EncodedSource, Encoder, FitOptions};
use feedline::columns::{Batch, Source};
use feedline::convert::DataFiles;
use numpy::PyArray1;
use pyo3::prelude::*;

use super::Table;
use crate::arrays::borrow;
use crate::errors::Fallible;
use crate::exported::Exported;
use crate::files::{Destination, Inputs};
use crate::job;
use crate::options::{Given, Options, parsed};

/// The fields of `feedline.Fit`.
#[derive(FromPyObject)]
pub(super) struct FitArguments {
    label: Option<String>,
    weights: Option<String>,
    ignore: Vec<String>,
    categorical: Vec<String>,
    na: Vec<String>,
    transform: String,
    label_transform: String,
    missing: String,
    drop_first_level: bool,
    missing_bucket: bool,
    weighted_stats: bool,
    max_levels: Option<usize>,
    min_frequency: Option<u64>,
}

impl FitArguments {
    pub(super) fn options(self) -> Result<FitOptions> {
        Ok(FitOptions::new()
            .given(self.label, FitOptions::label)
            .given(self.weights, FitOptions::weights)
            .given(self.max_levels, FitOptions::max_levels)
            .given(self.min_frequency, FitOptions::min_frequency)
            .ignore(self.ignore)
            .categorical(self.categorical)
            .na_values(self.na)
            .transform(self.transform.parse()?)
            .label_transform(self.label_transform.parse()?)
            .missing(self.missing.parse()?)
            .drop_first_level(self.drop_first_level)
            .missing_bucket(self.missing_bucket)
            .weighted_stats(self.weighted_stats))
    }
}

/// The form, whether unseen levels are refused, and whether the weights are a column.
#[derive(FromPyObject)]
pub(super) struct EncodeArguments(Option<String>, bool, bool);

impl EncodeArguments {
    pub(super) fn options(self) -> Result<EncodeOptions> {
        let options = EncodeOptions::new().given(parsed(self.0)?, EncodeOptions::form);
        Ok(options.refuse_unseen(self.1).keep_weights(self.2))
    }
}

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
    fn fit(py: Python<'_>, table: Table, fit: FitArguments, options: Options) -> Fallible<Self> {
        let fit = fit.options()?;
        job::run(py, &options.context(), move |context| {
            let typed = |data: DataFiles| data.for_fitting(&fit);
            table.read(&options, context, typed, |rows| {
                Encoder::fit(&*rows, &fit, context).map(Self)
            })
        })
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn save(&self, py: Python<'_>, path: std::path::PathBuf) -> Fallible<()> {
        job::step(py, &feedline::Context::new(), |context| self.0.save(path, context))
    }

    fn feature_names(&self) -> Vec<String> {
        self.0.feature_names()
    }

    fn levels(&self) -> Vec<(&str, Vec<&str>)> {
        self.0.levels().map(|(column, levels)| (column, levels.iter().collect())).collect()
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

    fn encode(
        &self,
        py: Python<'_>,
        table: Table,
        how: EncodeArguments,
        options: Options,
    ) -> Fallible<Exported> {
        let (encoder, how) = (self.0.clone(), how.options()?);
        job::run(py, &options.context(), move |context| {
            let typed = |data: DataFiles| data.for_encoding(&encoder);
            table.read(&options, context, typed, |rows| {
                EncodedSource::new(rows, &encoder, &how, context)?.read_all(context).map(Exported)
            })
        })
    }

    fn convert(
        &self,
        py: Python<'_>,
        inputs: Inputs,
        destination: Destination,
        how: EncodeArguments,
        options: Options,
    ) -> Fallible<u64> {
        let (encoder, how) = (self.0.clone(), how.options()?);
        job::run(py, &options.context(), move |context| {
            let target = destination.target(&options.write, context)?;
            options.open(inputs.0, context)?.encode(&encoder, &how, target)
        })
    }
}
