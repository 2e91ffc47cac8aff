//! The kept rows of a table.

use feedline::batch_iterator::Dataset;
use feedline::columns::{Batch, DataType, Validity};
use feedline::{Context, Result};
use numpy::PyArray1;
use pyo3::prelude::*;

use super::encoder::NativeEncoder;
use super::iterator::NativeIterator;
use super::{OpenTable, Table};
use crate::arrays::borrow;
use crate::errors::Fallible;
use crate::exported::{Description, describe};
use crate::imported::Imported;
use crate::job;
use crate::options::{Given, Options};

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
        table: Table,
        encoder: Option<NativeEncoder>,
        fit: Option<Options>,
        options: Options,
    ) -> Fallible<Self> {
        let wanted = options.dataset.clone().given(encoder, |wanted, it| wanted.encoder(&it.0));
        job::run(py, &options.context(), move |context| {
            let dataset = match (table.open(&options, context)?, fit.map(|options| options.fit)) {
                (OpenTable::Files(data), Some(fit)) => data.fit_dataset(&fit, &wanted),
                (OpenTable::Files(data), None) => data.dataset(&wanted),
                (OpenTable::Memory(rows), Some(fit)) => Dataset::fit(rows, &fit, &wanted, context),
                (OpenTable::Memory(rows), None) => Dataset::new(rows, &wanted, context),
            }?;
            Ok(Self { dataset, context: context.clone() })
        })
    }

    fn digest(&self) -> u64 {
        self.dataset.digest()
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

    fn counts(&self) -> [(&'static str, u64); 10] {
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
            ("changed_values", counts.changed_values),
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
        labels: Option<Imported<'_>>,
        lossy: bool,
    ) -> Fallible<Self> {
        let (py, dataset) = (ids.py(), self.dataset.clone());
        let (ids, labels) = (borrow(ids)?, labels.map(Imported::batch).transpose()?);
        job::run(py, &self.context.for_new_job(), move |context| {
            let labels = labels.map(|labels| as_float32(&labels, lossy, context)).transpose()?;
            let dataset = dataset.select(&ids, labels.as_deref(), context)?;
            Ok(Self { dataset, context: context.clone() })
        })
    }

    fn batches(&self, batch_size: usize, options: Options) -> Fallible<NativeIterator> {
        let options = options.batches.batch_size(batch_size);
        Ok(NativeIterator::new(&self.dataset, &options, self.context.for_new_job())?)
    }
}

/// The one column of `labels`, with NaN for a null.
fn as_float32(labels: &Batch, lossy: bool, context: &Context) -> Result<Vec<f32>> {
    let cast = labels.columns()[0].cast_counting(DataType::F32, lossy);
    let (column, changed) =
        cast.map_err(|error| error.with_hint("accept that with `lossy=true`"))?;
    if changed > 0 {
        context.note(format!("numbers changed to fit float32: {changed}"));
    }
    let mut floats = column.values().as_slice::<f32>().unwrap_or_default().to_vec();
    for row in column.validity().into_iter().flat_map(Validity::nulls) {
        floats[column.row_range(row)].fill(f32::NAN);
    }
    Ok(floats)
}
