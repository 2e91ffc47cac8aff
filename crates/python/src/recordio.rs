//! Single records, for code that was written for mxnet or the SageMaker SDK.

use feedline::columns::cast_number;
use feedline::io::records::RecordFile;
use feedline::io::{Input, Output};
use feedline::recordio::{
    Framing, ImageLabel, ImageRecord, Index, IndexedWriter, Reader, Record, Tensor, Value, Writer,
};
use feedline::{Context, Result};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::{Fallible, usage};
use crate::files::Inputs;
use crate::job::{self, Slot};
use crate::store::PathOrUrl;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<RecordReader>()?;
    module.add_class::<RecordsByOffset>()?;
    module.add_class::<RecordWriter>()?;
    module.add_function(wrap_pyfunction!(decode_record, module)?)?;
    module.add_function(wrap_pyfunction!(pack_image, module)?)?;
    module.add_function(wrap_pyfunction!(read_index, module)?)?;
    module.add_function(wrap_pyfunction!(unpack_image, module)?)
}

fn single(inputs: &Inputs) -> Result<&Input> {
    match &inputs.0[..] {
        [input] => Ok(input),
        several => Err(usage(format!("expected one file, but found {}", several.len()))),
    }
}

#[pyclass(frozen, module = "feedline._native")]
struct RecordReader(Slot<Reader>);

#[pymethods]
impl RecordReader {
    #[new]
    fn new(py: Python<'_>, inputs: Inputs) -> Fallible<Self> {
        let open = |context: &Context| Reader::from_input(single(&inputs)?, context);
        Ok(Self(Slot::new(job::step(py, &Context::new(), open)?)))
    }

    fn read<'py>(&self, py: Python<'py>) -> Fallible<Option<Bound<'py, PyBytes>>> {
        py.check_signals()?; // A loop over the records need not pass through the interpreter.
        let mut reader = self.0.take()?;
        let borrowed = &mut reader;
        let payload = py.detach(move || borrowed.read())?.map(|bytes| PyBytes::new(py, bytes));
        self.0.put(reader);
        Ok(payload)
    }
}

#[pyclass(frozen, module = "feedline._native")]
struct RecordsByOffset(RecordFile<Framing>);

#[pymethods]
impl RecordsByOffset {
    #[new]
    fn new(py: Python<'_>, inputs: Inputs) -> Fallible<Self> {
        let open = |context: &Context| RecordFile::open(single(&inputs)?, Framing::new(), context);
        Ok(Self(job::step(py, &Context::new(), open)?))
    }

    /// The payload at an offset, and the size of its frame.
    fn read_at(&self, py: Python<'_>, offset: u64, size_hint: u64) -> Fallible<(Vec<u8>, u64)> {
        Ok(py.detach(|| self.0.read_at(offset, size_hint))?)
    }
}

#[pyfunction]
fn read_index(py: Python<'_>, inputs: Inputs) -> Fallible<Vec<(String, u64)>> {
    job::run(py, &Context::new(), move |context| {
        let index = Index::read(single(&inputs)?, context)?;
        Ok(index.iter().map(|(key, offset)| (key.to_owned(), offset)).collect())
    })
}

enum AnyWriter {
    Plain(Box<Writer>),
    Indexed(Box<IndexedWriter>),
}

/// Writes in mxnet's framing, with an index if there is a path for one.
#[pyclass(frozen, module = "feedline._native")]
struct RecordWriter(Slot<AnyWriter>);

#[pymethods]
impl RecordWriter {
    #[new]
    fn new(py: Python<'_>, data: PathOrUrl, index: Option<PathOrUrl>) -> Fallible<Self> {
        let (context, framing) = (Context::new(), Framing::new().escape(true));
        let create = |context: &Context| match index {
            Some(index) => IndexedWriter::create_with(data.0, index.0, context)
                .map(|keyed| AnyWriter::Indexed(Box::new(keyed.with_framing(framing)))),
            None => Output::create(data.0, context)
                .map(|file| AnyWriter::Plain(Box::new(Writer::new(file).with_framing(framing)))),
        };
        Ok(Self(Slot::for_this_process(job::step(py, &context, create)?)))
    }

    /// Gives the offset of the next record.
    fn write(&self, py: Python<'_>, payload: &[u8], key: &str) -> Fallible<u64> {
        let mut writer = self.0.take()?;
        let offset = py.detach(|| match &mut writer {
            AnyWriter::Plain(plain) => plain.write(payload).map(|()| plain.border().offset),
            AnyWriter::Indexed(keyed) => keyed.write_keyed(key, payload).map(|()| keyed.offset()),
        })?;
        self.0.put(writer);
        Ok(offset)
    }

    fn finish(&self, py: Python<'_>) -> Fallible<()> {
        let writer = self.0.take()?;
        Ok(py.detach(|| match writer {
            AnyWriter::Plain(plain) => plain.finish(),
            AnyWriter::Indexed(keyed) => keyed.finish(),
        })?)
    }

    fn discard(&self, py: Python<'_>) {
        self.0.clear(py);
    }
}

#[derive(FromPyObject, IntoPyObject)]
enum Label<T> {
    Scalar(T),
    Array(Vec<T>),
}

#[pyfunction]
fn pack_image(label: Label<f64>, id: u64, id2: u64, body: &[u8]) -> Fallible<Vec<u8>> {
    let single = |label| cast_number(label).map_err(|error| error.in_column("label"));
    let label = match label {
        Label::Scalar(value) => ImageLabel::Scalar(single(value)?),
        Label::Array(values) => {
            ImageLabel::Array(values.into_iter().map(single).collect::<Result<_>>()?)
        }
    };
    let mut payload = Vec::new();
    ImageRecord { label, id, id2, body }.encode(&mut payload);
    Ok(payload)
}

#[pyfunction]
fn unpack_image(payload: &[u8]) -> Fallible<(Label<f32>, u64, u64, &[u8])> {
    let ImageRecord { label, id, id2, body } = ImageRecord::decode(payload)?;
    let label = match label {
        ImageLabel::Scalar(value) => Label::Scalar(value),
        ImageLabel::Array(values) => Label::Array(values),
    };
    Ok((label, id, id2, body))
}

/// Each key, with the name of the field that its value sets, and that field's own fields.
type Entries<'py> = Vec<(String, Option<&'static str>, Bound<'py, PyAny>)>;

/// The features, the label, and the three strings.
#[pyfunction]
fn decode_record<'py>(
    py: Python<'py>,
    payload: &[u8],
) -> Fallible<(Entries<'py>, Entries<'py>, [String; 3])> {
    let Record { features, label, uid, metadata, configuration } = Record::decode(payload)?;
    let strings = [uid, metadata, configuration].map(Option::unwrap_or_default);
    Ok((entries(py, features)?, entries(py, label)?, strings))
}

fn entries(py: Python<'_>, map: Vec<(String, Value)>) -> PyResult<Entries<'_>> {
    fn fields<T>(tensor: Tensor<T>) -> (Vec<T>, Vec<u64>, Vec<u64>) {
        (tensor.values, tensor.keys, tensor.shape)
    }
    let entry = |(key, value)| {
        let (name, fields) = match value {
            Value::Unset => (None, ().into_bound_py_any(py)),
            Value::Float32(tensor) => {
                (Some("float32_tensor"), fields(tensor).into_bound_py_any(py))
            }
            Value::Float64(tensor) => {
                (Some("float64_tensor"), fields(tensor).into_bound_py_any(py))
            }
            Value::Int32(tensor) => (Some("int32_tensor"), fields(tensor).into_bound_py_any(py)),
            Value::Bytes(bytes) => {
                let content_type = bytes.content_type.unwrap_or_default();
                (Some("bytes"), (bytes.value, content_type).into_bound_py_any(py))
            }
        };
        Ok((key, name, fields?))
    };
    map.into_iter().map(entry).collect()
}
