//! The SageMaker `Record` as an owned message. Its decoder takes every legal encoding.

use std::collections::HashMap;

use feedline_io::Result;
use feedline_io::wire::{self, Field, field_size, next_field, put_bytes};

use crate::tensor::{self, Scalar, Tensor};
use crate::view;

pub(crate) const FEATURES: u32 = 1;
pub(crate) const LABEL: u32 = 2;
pub(crate) const UID: u32 = 3;
pub(crate) const METADATA: u32 = 4;
pub(crate) const CONFIGURATION: u32 = 5;

/// The field of `Value` that holds [`Bytes`], and the fields of that.
pub(crate) const BYTES: u32 = 9;
pub(crate) const STRING: u32 = 1;
pub(crate) const CONTENT_TYPE: u32 = 2;

/// The key under which SageMaker's algorithms look in both maps.
pub(crate) const USUAL_KEY: &str = "values";

/// One example for SageMaker's built-in algorithms. The maps keep their order.
///
/// The message is closed, so it and its parts can be built and matched field by field.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// The inputs, usually one under the key `values`.
    pub features: Vec<(String, Value)>,
    /// The targets or predictions, usually one under the key `values`.
    pub label: Vec<(String, Value)>,
    /// A name for the example.
    pub uid: Option<String>,
    /// Notes on the example, usually JSON.
    pub metadata: Option<String>,
    /// Settings for inference on it, usually JSON.
    pub configuration: Option<String>,
}

/// What a key of a [`Record`] maps to.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// None of the kinds.
    #[default]
    Unset,
    /// `float32_tensor`.
    Float32(Tensor<f32>),
    /// `float64_tensor`.
    Float64(Tensor<f64>),
    /// `int32_tensor`.
    Int32(Tensor<i32>),
    /// `bytes`.
    Bytes(Bytes),
}

/// Byte strings of one media type.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bytes {
    /// The strings.
    pub value: Vec<Vec<u8>>,
    /// Their type, such as `image/png`.
    pub content_type: Option<String>,
}

macro_rules! values_from {
    ($($variant:ident $type:ty),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value)
            }
        }
    )*};
}

values_from!(Float32 Tensor<f32>, Float64 Tensor<f64>, Int32 Tensor<i32>, Bytes Bytes);

impl Record {
    /// A Record with these features under the key `values`.
    pub fn new(features: impl Into<Value>) -> Self {
        Self { features: vec![(USUAL_KEY.into(), features.into())], ..Self::default() }
    }

    /// Makes this the only label, under the key `values`.
    #[must_use]
    pub fn with_label(self, label: impl Into<Value>) -> Self {
        Self { label: vec![(USUAL_KEY.into(), label.into())], ..self }
    }

    /// Parses a payload. Unknown fields are skipped, and a repeated key takes its last value.
    pub fn decode(mut payload: &[u8]) -> Result<Self> {
        let mut record = Self::default();
        while let Some(field) = next_field(&mut payload)? {
            let (number, Field::Bytes(bytes)) = field else { continue };
            match number {
                FEATURES => record.features.push(decode_entry(bytes)?),
                LABEL => record.label.push(decode_entry(bytes)?),
                UID => record.uid = Some(wire::read_str(bytes)?.into()),
                METADATA => record.metadata = Some(wire::read_str(bytes)?.into()),
                CONFIGURATION => record.configuration = Some(wire::read_str(bytes)?.into()),
                _ => {}
            }
        }
        keep_last_values(&mut record.features);
        keep_last_values(&mut record.label);
        Ok(record)
    }

    /// Appends the payload, in the bytes that SageMaker's own writers give.
    pub fn encode(&self, out: &mut Vec<u8>) {
        for (map, entries) in [(FEATURES, &self.features), (LABEL, &self.label)] {
            entries.iter().for_each(|(key, value)| value.encode_entry(out, (map, key)));
        }
        for (number, text) in (UID..).zip([&self.uid, &self.metadata, &self.configuration]) {
            text.iter().for_each(|text| put_bytes(out, number, text.as_bytes()));
        }
    }

    /// Fails where [`decode`](Self::decode) would. It builds nothing, unless the encoding is one
    /// that SageMaker's writers never give.
    pub fn check(payload: &[u8]) -> Result<()> {
        if view::is_sound(payload) { Ok(()) } else { Self::decode(payload).map(drop) }
    }

    /// Whether a payload is a Record, on good evidence: it parses, some key has a value, and
    /// reading it loses nothing.
    pub fn sniff(payload: &[u8]) -> bool {
        Self::decode(payload).is_ok_and(|record| {
            record.features.iter().chain(&record.label).any(|(_, value)| *value != Value::Unset)
                && record.is_all_of(payload)
        })
    }

    /// Whether decoding `payload` as this Record skipped or replaced no field.
    pub(crate) fn is_all_of(&self, payload: &[u8]) -> bool {
        let texts = [&self.uid, &self.metadata, &self.configuration].into_iter().flatten().count();
        let count = count_fields(payload, |field| match field {
            (FEATURES | LABEL, Field::Bytes(entry)) => is_entry_known(entry),
            (number, field) => matches!((number, field), (UID..=CONFIGURATION, Field::Bytes(_))),
        });
        count == Some(self.features.len() + self.label.len() + texts)
    }
}

/// The number of fields, if each is known.
fn count_fields<'a>(
    mut message: &'a [u8],
    mut is_known: impl FnMut((u32, Field<'a>)) -> bool,
) -> Option<usize> {
    let mut count = 0;
    while let Some(field) = next_field(&mut message).ok()? {
        count += is_known(field).then_some(1)?;
    }
    Some(count)
}

/// Whether an entry has one key at most, and values of one kind with no unknown field.
fn is_entry_known(entry: &[u8]) -> bool {
    let (mut has_key, mut first_kind) = (false, None);
    let mut is_value_known = |field| match field {
        (kind, _) if *first_kind.get_or_insert(kind) != kind => false,
        (f32::KIND | f64::KIND | i32::KIND, Field::Bytes(tensor)) => {
            count_fields(tensor, |(number, _)| (tensor::VALUES..=tensor::SHAPE).contains(&number))
                .is_some()
        }
        (BYTES, Field::Bytes(bytes)) => {
            count_fields(bytes, |field| matches!(field, (STRING | CONTENT_TYPE, Field::Bytes(_))))
                .is_some()
        }
        _ => false,
    };
    let count = count_fields(entry, |field| match field {
        (1, Field::Bytes(_)) => !std::mem::replace(&mut has_key, true),
        (2, Field::Bytes(value)) => count_fields(value, &mut is_value_known).is_some(),
        _ => false,
    });
    count.is_some()
}

fn decode_entry(mut entry: &[u8]) -> Result<(String, Value)> {
    let (mut key, mut value) = ("", Value::Unset);
    while let Some(field) = next_field(&mut entry)? {
        match field {
            (1, Field::Bytes(bytes)) => key = wire::read_str(bytes)?,
            (2, Field::Bytes(message)) => value.merge(message)?,
            _ => {}
        }
    }
    Ok((key.into(), value))
}

/// Leaves each key once, in its first place and with its last value.
pub(crate) fn keep_last_values(entries: &mut Vec<(String, Value)>) {
    if entries.len() < 2 {
        return;
    }
    let mut places = HashMap::new();
    for (key, value) in std::mem::take(entries) {
        let place = *places.entry(key.clone()).or_insert(entries.len());
        match entries.get_mut(place) {
            Some(entry) => entry.1 = value,
            None => entries.push((key, value)),
        }
    }
}

impl Value {
    /// A field of the kind already held adds to it; one of another kind replaces it.
    fn merge(&mut self, mut message: &[u8]) -> Result<()> {
        while let Some(field) = next_field(&mut message)? {
            let (kind, Field::Bytes(content)) = field else { continue };
            match (kind, &*self) {
                (f32::KIND, Self::Float32(_))
                | (f64::KIND, Self::Float64(_))
                | (i32::KIND, Self::Int32(_))
                | (BYTES, Self::Bytes(_)) => {}
                (f32::KIND, _) => *self = Self::Float32(Tensor::default()),
                (f64::KIND, _) => *self = Self::Float64(Tensor::default()),
                (i32::KIND, _) => *self = Self::Int32(Tensor::default()),
                (BYTES, _) => *self = Self::Bytes(Bytes::default()),
                _ => continue,
            }
            match self {
                Self::Unset => {}
                Self::Float32(held) => tensor::merge(held, content)?,
                Self::Float64(held) => tensor::merge(held, content)?,
                Self::Int32(held) => tensor::merge(held, content)?,
                Self::Bytes(held) => held.merge(content)?,
            }
        }
        Ok(())
    }

    fn encode_entry(&self, out: &mut Vec<u8>, place: (u32, &str)) {
        fn put<T: Scalar>(out: &mut Vec<u8>, place: (u32, &str), tensor: &Tensor<T>) {
            tensor::put_entry(out, place, &tensor.values, &tensor.keys, &tensor.shape);
        }
        match self {
            Self::Unset => tensor::put_entry_start(out, place.0, place.1, 0),
            Self::Float32(tensor) => put(out, place, tensor),
            Self::Float64(tensor) => put(out, place, tensor),
            Self::Int32(tensor) => put(out, place, tensor),
            Self::Bytes(Bytes { value, content_type }) => {
                let content_type = content_type.as_deref().map(str::as_bytes);
                put_bytes_entry(out, place, value.iter().map(Vec::as_slice), content_type);
            }
        }
    }
}

impl Bytes {
    fn merge(&mut self, mut message: &[u8]) -> Result<()> {
        while let Some(field) = next_field(&mut message)? {
            match field {
                (STRING, Field::Bytes(string)) => self.value.push(string.into()),
                (CONTENT_TYPE, Field::Bytes(text)) => {
                    self.content_type = Some(wire::read_str(text)?.into());
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Appends a map entry that holds byte strings.
pub(crate) fn put_bytes_entry<'a>(
    out: &mut Vec<u8>,
    (map, key): (u32, &str),
    strings: impl Iterator<Item = &'a [u8]> + Clone,
    content_type: Option<&'a [u8]>,
) {
    let strings = strings.map(|string| (STRING, string));
    let fields = strings.chain(content_type.map(|text| (CONTENT_TYPE, text)));
    let size = fields.clone().map(|(_, bytes)| field_size(bytes.len())).sum();
    tensor::put_entry_start(out, map, key, field_size(size));
    wire::put_header(out, BYTES, size);
    fields.for_each(|(number, bytes)| put_bytes(out, number, bytes));
}
