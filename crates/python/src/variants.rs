//! The variant merge and gVCF.

use feedline::io::Input;
use feedline::variant_merge::{
    Contigs, GvcfOptions, Header, MergeOptions, MergeReader, Regions, gvcf, merge,
};
use feedline::{Context, Result};
use pyo3::prelude::*;

use crate::errors::Fallible;
use crate::files::Inputs;
use crate::job::{self, Slot};
use crate::options::{Given, Options};
use crate::store::PathOrUrl;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<VariantReader>()?;
    module.add_function(wrap_pyfunction!(merge_variants, module)?)?;
    module.add_function(wrap_pyfunction!(write_gvcf, module)?)
}

fn read_first<T>(
    inputs: Option<Inputs>,
    read: fn(&Input, &Context) -> Result<T>,
    context: &Context,
) -> Result<Option<T>> {
    inputs.as_ref().and_then(|inputs| inputs.0.first()).map(|one| read(one, context)).transpose()
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct MergeArguments {
    output: PathOrUrl,
    header: Option<Inputs>,
    reference: Option<PathOrUrl>,
    contigs: Option<Vec<String>>,
}

#[pyfunction]
fn merge_variants(
    py: Python<'_>,
    shards: Inputs,
    given: MergeArguments,
    options: Options,
) -> Fallible<u64> {
    job::run(py, &options.context(), move |context| {
        let options = (options.merge)
            .given(read_first(given.header, Header::read, context)?, MergeOptions::header)
            .given(given.reference.map(|file| file.0), MergeOptions::reference)
            .given(given.contigs.map(Contigs::new).transpose()?, MergeOptions::contigs);
        Ok(merge(shards.0, given.output.0, &options, context)?.records)
    })
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct GvcfArguments {
    calls: Inputs,
    blocks: Inputs,
    reference: PathOrUrl,
    vcf: PathOrUrl,
    gvcf: PathOrUrl,
    header: Option<Inputs>,
    regions: Option<Inputs>,
}

#[pyfunction]
fn write_gvcf(py: Python<'_>, given: GvcfArguments, options: Options) -> Fallible<[u64; 4]> {
    job::run(py, &options.context(), move |context| {
        let options = (options.gvcf)
            .given(read_first(given.header, Header::read, context)?, GvcfOptions::header)
            .given(read_first(given.regions, Regions::read, context)?, GvcfOptions::regions);
        let (calls, blocks) = (given.calls.0, given.blocks.0);
        let counts =
            gvcf(calls, blocks, given.reference.0, given.vcf.0, given.gvcf.0, &options, context)?;
        Ok([counts.calls, counts.blocks, counts.vcf_records, counts.gvcf_records])
    })
}

/// The order of contigs: a reference or its `.fai`, or the names.
#[derive(FromPyObject)]
enum Order {
    Reference(PathOrUrl),
    Names(Vec<String>),
}

#[pyclass(frozen, module = "feedline._native")]
struct VariantReader {
    merged: Slot<MergeReader>,
    context: Context,
}

#[pymethods]
impl VariantReader {
    #[new]
    fn new(py: Python<'_>, shards: Inputs, order: Order, options: Options) -> Fallible<Self> {
        job::run(py, &options.context(), move |context| {
            let contigs = match order {
                Order::Reference(path) => Contigs::from_reference(path.0, context)?,
                Order::Names(names) => Contigs::new(names)?,
            };
            let merged = Slot::new(MergeReader::open(shards.0, &contigs, context)?);
            Ok(Self { merged, context: context.clone() })
        })
    }

    /// The next variant as JSON.
    fn read(&self, py: Python<'_>) -> Fallible<Option<Vec<u8>>> {
        job::step(py, &self.context, |_| {
            let mut merged = self.merged.take()?;
            let variant = merged.read()?.map(|view| view.decode()).transpose()?;
            self.merged.put(merged);
            Ok(variant.map(|variant| variant.to_json().into_bytes()))
        })
    }

    fn close(&self, py: Python<'_>) {
        self.merged.clear(py);
    }
}
