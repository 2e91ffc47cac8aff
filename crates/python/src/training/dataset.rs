//! The kept rows of a table.

use std::path::PathBuf;

use feedline::batch_iterator::{Dataset, DatasetOptions};
use feedline::columns::FeatureOptions;
use feedline::convert::DataFiles;
use feedline::{Context, Result};
use numpy::PyArray1;
use pyo3::prelude::*;

use super::Table;
use super::encoder::{EncodeArguments, FitArguments, NativeEncoder};
use super::iterator::{BatchArguments, NativeIterator};
use crate::arrays::borrow;
use crate::errors::Fallible;
use crate::exported::{Description, describe};
use crate::job;
use crate::options::{Given, Options, parsed};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct DatasetArguments {
    encoder: Option<NativeEncoder>,
    encoding: EncodeArguments,
    label: Option<String>,
    weights: Option<String>,
    dtype: Option<String>,
    lossy: bool,
    extra_columns: Vec<String>,
    missing_label: Option<String>,
    cache: Option<PathBuf>,
    in_place: bool,
}

impl DatasetArguments {
    fn options(self) -> Result<DatasetOptions> {
        let chooses_features = self.label.is_some() || self.dtype.is_some() || self.lossy;
        let features = FeatureOptions::new()
            .given(self.label, FeatureOptions::label)
            .given(parsed(self.dtype)?, FeatureOptions::data_type)
            .lossy(self.lossy);
        Ok(DatasetOptions::new()
            .given(self.encoder, |options, encoder| options.encoder(&encoder.0))
            .given(self.weights, DatasetOptions::weights)
            .given(parsed(self.missing_label)?, DatasetOptions::missing_label)
            .given(self.cache, DatasetOptions::cache)
            .encoding(self.encoding.options()?)
            .given(chooses_features.then_some(features), DatasetOptions::features)
            .extra_columns(self.extra_columns)
            .in_place(self.in_place))
    }
}

#[pyclass(frozen, name = "Dataset", module = "feedline._native")]
pub(super) struct NativeDataset {
    dataset: Dataset,
    context: Context,
}

#[pymethods]
impl NativeDataset {
    #[new]
    fn new(
        py: Python<'_>,
        mut table: Table,
        fit: Option<FitArguments>,
        mut given: DatasetArguments,
        options: Options,
    ) -> Fallible<Self> {
        let mut fit = fit.map(FitArguments::options).transpose()?;
        job::run(py, &options.context(), move |context| {
            let extra = given.extra_columns.clone();
            // Fitting reads the columns that it ignores as text, which extra ones must not become.
            if let Table::Files(inputs) = &mut table
                && let Some(fit) = fit.take_if(|_| !extra.is_empty())
            {
                inputs.0 = inputs.0.spooled(context)?;
                let fitted = options.open(inputs.0.clone(), context)?.fit(&fit)?;
                given.encoder = Some(NativeEncoder(fitted));
            }
            let (encoder, wanted) = (given.encoder.clone(), given.options()?);
            let typed = |data: DataFiles| match (&fit, &encoder) {
                (Some(fit), _) => data.for_fitting(fit),
                (_, Some(encoder)) => data.for_encoding(&encoder.0)?.with_extra_columns(&extra),
                _ => Ok(data),
            };
            let dataset = table.read(&options, context, typed, |rows| match &fit {
                Some(fit) => Dataset::fit(rows, fit, &wanted, context),
                None => Dataset::new(rows, &wanted, context),
            })?;
            Ok(Self { dataset, context: context.clone() })
        })
    }

    fn rows(&self) -> u64 {
        self.dataset.rows()
    }

    fn features(&self) -> Description {
        describe(&self.dataset.features())
    }

    fn encoder(&self) -> Option<NativeEncoder> {
        self.dataset.encoder().cloned().map(NativeEncoder)
    }

    fn counts(&self) -> [(&'static str, u64); 9] {
        let counts = self.dataset.counts();
        [
            ("rows", counts.rows),
            ("zero_weight_rows", counts.zero_weight_rows),
            ("incomplete_rows", counts.incomplete_rows),
            ("unlabelled_rows", counts.unlabelled_rows),
            ("missing_values", counts.missing_values),
            ("missing_labels", counts.missing_labels),
            ("unseen_levels", counts.unseen_levels),
            ("unseen_labels", counts.unseen_labels),
            ("infinite_values", counts.infinite_values),
        ]
    }

    fn split(&self, fraction: f64, seed: u64) -> Fallible<(Self, Self)> {
        let (training, validation) = self.dataset.split(fraction, seed)?;
        let part = |dataset| Self { dataset, context: self.context.clone() };
        Ok((part(training), part(validation)))
    }

    fn select(
        &self,
        ids: &Bound<'_, PyArray1<u64>>,
        labels: Option<&Bound<'_, PyArray1<f32>>>,
    ) -> Fallible<Self> {
        let (py, dataset) = (ids.py(), self.dataset.clone());
        let (ids, labels) = (borrow(ids)?, labels.map(borrow).transpose()?);
        job::run(py, &self.context.for_new_job(), move |context| {
            let dataset = dataset.select(&ids, labels.as_deref(), context)?;
            Ok(Self { dataset, context: context.clone() })
        })
    }

    fn batches(&self, given: BatchArguments) -> Fallible<NativeIterator> {
        Ok(NativeIterator::new(&self.dataset, given, self.context.for_new_job())?)
    }
}
