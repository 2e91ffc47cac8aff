//! Parsing Examples by a spec.

use feedline::Result;
use feedline::columns::Buffer;
use feedline::tfrecord::{
    Feature, FeatureKind, FeatureSpec, MessageKind, ParseSpec, Parser, Partition, Tensor,
};
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::arrays::into_array;
use crate::errors::{Fallible, usage};
use crate::job;
use crate::options::{Given, Options};

/// So few bytes are parsed too quickly for Ctrl-C to matter.
const FEW_BYTES: usize = 16 << 20;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(parse_examples, module)?)
}

type Features<'py> = Vec<(String, FeatureArguments<'py>)>;

/// The features, and the feature lists if the records are SequenceExamples.
#[derive(FromPyObject)]
pub(crate) struct Spec<'py>(Features<'py>, Option<Features<'py>>);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct FeatureArguments<'py> {
    form: String,
    kind: String,
    #[pyo3(default)]
    shape: Vec<usize>,
    #[pyo3(default)]
    default: Option<Bound<'py, PyAny>>,
    #[pyo3(default)]
    allow_missing: Option<bool>,
    #[pyo3(default)]
    value_key: Option<String>,
    #[pyo3(default)]
    index_keys: Vec<String>,
    #[pyo3(default)]
    partitions: Vec<(String, Bound<'py, PyAny>)>,
}

impl Spec<'_> {
    pub(crate) fn build(self) -> Fallible<ParseSpec> {
        let message = self.1.as_ref().map(|_| MessageKind::SequenceExample);
        let mut spec = ParseSpec::new().given(message, ParseSpec::message);
        for (name, feature) in self.0 {
            spec = spec.feature(name, feature.build()?);
        }
        for (name, feature) in self.1.into_iter().flatten() {
            spec = spec.feature_list(name, feature.build()?);
        }
        Ok(spec)
    }
}

impl FeatureArguments<'_> {
    fn build(mut self) -> Fallible<FeatureSpec> {
        let kind = self.kind.parse()?;
        let mut spec = match self.form.as_str() {
            "fixed" => FeatureSpec::fixed(kind, &self.shape),
            "fixed_sequence" => FeatureSpec::fixed_sequence(kind, &self.shape),
            "var_len" => FeatureSpec::var_len(kind),
            "ragged" => FeatureSpec::ragged(kind),
            "sparse" => {
                let key = self.value_key.take().unwrap_or_default();
                FeatureSpec::sparse(kind, key, self.index_keys.into_iter().zip(self.shape))
            }
            other => return Err(usage(format!("no feature has the form {other:?}")).into()),
        };
        for (form, argument) in &self.partitions {
            spec = spec.partition(partition(form, argument)?);
        }
        let default = self.default.map(|values| feature(kind, &values)).transpose()?;
        Ok(spec
            .given(default, FeatureSpec::default_value)
            .given(self.allow_missing, FeatureSpec::allow_missing)
            .given(self.value_key, FeatureSpec::value_key))
    }
}

fn partition(form: &str, argument: &Bound<'_, PyAny>) -> Fallible<Partition> {
    Ok(match form {
        "RowLengths" => Partition::RowLengths(argument.extract()?),
        "RowSplits" => Partition::RowSplits(argument.extract()?),
        "RowStarts" => Partition::RowStarts(argument.extract()?),
        "RowLimits" => Partition::RowLimits(argument.extract()?),
        "ValueRowIds" => Partition::ValueRowIds(argument.extract()?),
        "UniformRowLength" => Partition::UniformRowLength(argument.extract()?),
        other => return Err(usage(format!("{other} is no partition")).into()),
    })
}

fn feature(kind: FeatureKind, values: &Bound<'_, PyAny>) -> PyResult<Feature> {
    Ok(match kind {
        FeatureKind::Bytes => Feature::Bytes(values.extract()?),
        FeatureKind::Float => Feature::Float(values.extract()?),
        FeatureKind::Int64 => Feature::Int64(values.extract()?),
    })
}

/// A tensor's form, values and shape, and its lengths, indices or row splits.
type Parsed<'py> = (&'static str, Bound<'py, PyAny>, Vec<usize>, Vec<Bound<'py, PyAny>>);

/// A tensor for each feature, and then for each feature list.
#[pyfunction]
fn parse_examples<'py>(
    py: Python<'py>,
    payloads: Vec<PyBackedBytes>,
    spec: Spec<'py>,
    options: Options,
) -> Fallible<Vec<Parsed<'py>>> {
    let is_brief = payloads.iter().map(|payload| payload.len()).sum::<usize>() <= FEW_BYTES;
    let spec = spec.build()?;
    let tensors = job::run_unless(is_brief, py, &options.context(), move |context| {
        let parser = Parser::new(&spec, context)?;
        parser.tensors(&parser.parse(&payloads)?)
    })?;
    tensors.into_iter().map(|tensor| parsed(py, tensor)).collect()
}

fn parsed(py: Python<'_>, tensor: Tensor) -> Fallible<Parsed<'_>> {
    let described: Result<_> = match tensor {
        Tensor::Dense { values, shape, lengths, .. } => {
            Ok(("dense", values, shape, Vec::from_iter(lengths)))
        }
        Tensor::Sparse { values, indices, dense_shape, .. } => {
            Ok(("sparse", values, dense_shape, vec![indices]))
        }
        Tensor::Ragged { values, row_splits, inner_shape, .. } => Ok((
            "ragged",
            values,
            inner_shape,
            row_splits.into_iter().map(Buffer::into_vec).collect(),
        )),
        _ => Err(usage("Python has no form of this tensor")),
    };
    let (form, values, shape, numbers) = described?;
    let numbers = numbers.into_iter().map(|numbers| numbers.into_pyarray(py).into_any());
    Ok((form, into_array(py, values)?, shape, numbers.collect()))
}
