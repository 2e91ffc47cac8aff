//! Streams.

use std::sync::Arc;

use feedline::batch_iterator::{Encoder, PackOptions, Stream};
use feedline::columns::{Batch, BatchBuilder, DataType, Source};
use feedline::io::InputSet;
use feedline::io::options::Options as _;
use feedline::{Context, Error, Result};
use pyo3::prelude::*;

use super::encoder::NativeEncoder;
use super::stream_batches::NativeBatches;
use crate::errors::Fallible;
use crate::exported::Exported;
use crate::files::{Destination, Inputs};
use crate::images::GivenImageOptions;
use crate::imported::Imported;
use crate::job;
use crate::options::{Given, Options};
use crate::writer::Rows;

#[pyclass(frozen, from_py_object, name = "Stream", module = "feedline._native")]
#[derive(Clone)]
pub(super) struct NativeStream {
    stream: Stream,
    /// The contexts that its sources were opened in, to which they may go on sending notes.
    contexts: Vec<Context>,
    /// The files that it reads, which its output must not replace.
    inputs: InputSet,
}

#[derive(FromPyObject)]
enum Origin {
    Files(Inputs),
    Memory(Rows),
}

impl NativeStream {
    fn derived(
        &self,
        py: Python<'_>,
        make: impl FnOnce(&Stream) -> Result<Stream> + Send,
    ) -> Fallible<Self> {
        let stream = job::step(py, &self.contexts[0], |_| make(&self.stream))?;
        Ok(Self { stream, ..self.clone() })
    }

    fn report(&self, py: Python<'_>) -> Fallible<()> {
        self.contexts.iter().try_for_each(|context| job::reported(py, context, Ok(())))
    }
}

#[pymethods]
impl NativeStream {
    #[new]
    fn new(py: Python<'_>, origin: Origin, options: Options) -> Fallible<Self> {
        job::run(py, &options.context(), move |context| {
            let (stream, inputs) = match origin {
                Origin::Files(Inputs(inputs)) => {
                    (options.open(inputs.clone(), context)?.stream(&options.stream)?, inputs)
                }
                Origin::Memory(rows) => {
                    (in_memory(rows, &options, context)?, InputSet::from_iter([]))
                }
            };
            Ok(Self { stream, contexts: vec![context.clone()], inputs })
        })
    }

    #[staticmethod]
    fn mix(streams: Vec<(String, Self, f64)>, seed: u64) -> Fallible<Self> {
        let members = streams.iter().map(|(name, it, weight)| (name, &it.stream, *weight));
        Ok(Self {
            stream: Stream::mix(members, seed)?,
            contexts: streams.iter().flat_map(|(_, it, _)| it.contexts.clone()).collect(),
            inputs: streams.iter().flat_map(|(_, it, _)| it.inputs.iter().cloned()).collect(),
        })
    }

    /// No rows in its columns, if those are known.
    fn empty(&self) -> Fallible<Option<Exported>> {
        let empty = self.stream.schema().map(|schema| BatchBuilder::new(schema).finish());
        Ok(empty.transpose()?.map(Exported))
    }

    fn is_endless(&self) -> bool {
        self.stream.is_endless()
    }

    fn shuffle(&self, py: Python<'_>, options: Options) -> Fallible<Self> {
        self.derived(py, |stream| stream.shuffle(&options.shuffle))
    }

    fn split(&self, fraction: f64, by: Vec<String>, seed: u64) -> Fallible<(Self, Self)> {
        let parts =
            self.stream.split(fraction, &Vec::from_iter(by.iter().map(String::as_str)), seed)?;
        Ok((Self { stream: parts.0, ..self.clone() }, Self { stream: parts.1, ..self.clone() }))
    }

    fn encode(&self, py: Python<'_>, encoder: NativeEncoder, options: Options) -> Fallible<Self> {
        self.derived(py, |stream| stream.encode(&encoder.0, &options.encode))
    }

    fn cast(&self, py: Python<'_>, types: Vec<(String, String)>) -> Fallible<Self> {
        let types = types.iter().map(|(name, to)| Ok((name.as_str(), to.parse()?)));
        let types = types.collect::<Result<Vec<(&str, DataType)>>>()?;
        self.derived(py, |stream| stream.cast(&types))
    }

    fn rename(&self, py: Python<'_>, names: Vec<(String, String)>) -> Fallible<Self> {
        let names = Vec::from_iter(names.iter().map(|(old, new)| (old.as_str(), new.as_str())));
        self.derived(py, |stream| stream.rename(&names))
    }

    fn map(&self, py: Python<'_>, function: Py<PyAny>) -> Fallible<Self> {
        let call = move |rows: Batch, seed: u64| {
            let given = job::call_user(
                &function,
                |py| (Exported(rows), seed).into_pyobject(py),
                |result| Ok(result.extract::<Imported<'_>>()?.batch()),
            );
            given.map_err(Error::from)?
        };
        self.derived(py, |stream| stream.map(call))
    }

    fn image(&self, py: Python<'_>, column: &str, given: GivenImageOptions) -> Fallible<Self> {
        let options = given.parse()?;
        self.derived(py, |stream| stream.image(column, &options))
    }

    fn pack(
        &self,
        py: Python<'_>,
        column: &str,
        how: (usize, Option<i64>, String, i64, bool),
    ) -> Fallible<Self> {
        let (length, eos, method, pad, segments) = how;
        let options = PackOptions::new(length).given(eos, PackOptions::eos).method(method.parse()?);
        self.derived(py, |stream| stream.pack(column, &options.pad(pad).segments(segments)))
    }

    fn batches(&self, py: Python<'_>, size: usize, options: Options) -> Fallible<NativeBatches> {
        let (options, context) =
            (options.stream_batches.batch_size(size), self.contexts[0].for_new_job());
        let batches = job::step(py, &context, |context| self.stream.batches(&options, context))?;
        Ok(NativeBatches::new(batches, context, self.contexts.clone()))
    }

    fn write(&self, py: Python<'_>, destination: Destination, options: Options) -> Fallible<u64> {
        let (stream, inputs) = (self.stream.clone(), self.inputs.clone());
        let rows = job::run(py, &options.context(), move |context| {
            let target = destination.target(&options.write, context)?;
            target.check_inputs(&inputs, || Ok(false))?;
            target.write(&*stream.to_source(context)?)
        })?;
        self.report(py).map(|()| rows)
    }

    fn fit(&self, py: Python<'_>, options: Options) -> Fallible<NativeEncoder> {
        let stream = self.stream.clone();
        let encoder = job::run(py, &self.contexts[0].for_new_job(), move |context| {
            Encoder::fit(&*stream.to_source(context)?, &options.fit, context)
        })?;
        self.report(py).map(|()| NativeEncoder(encoder))
    }
}

fn in_memory(rows: Rows, options: &Options, context: &Context) -> Result<Stream> {
    let source: Arc<dyn Source> = match rows {
        Rows::Arrays(arrays) => Arc::new(arrays.batch()?),
        arrow => arrow.source(context)?,
    };
    let source = options.read.applied_to(source)?;
    Stream::new(source, &options.stream.clone().reading(options.read.settings()), context)
}
