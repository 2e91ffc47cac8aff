//! SageMaker's messages as prost generates them. A [`Record`] converts to and from
//! [ours](crate::Record) with `into`, which moves the values.

pub use self::generated::*;
use self::value::Kind;
use crate::Tensor;
use crate::record::keep_last_values;

#[allow(missing_docs)]
mod generated {
    include!("generated/aialgs.data.rs");
}

impl From<crate::Record> for Record {
    fn from(
        crate::Record { features, label, uid, metadata, configuration }: crate::Record,
    ) -> Self {
        let entry = |(key, value)| Entry { key: Some(key), value: Some(Value::from(value)) };
        let [features, label] = [features, label].map(|map| map.into_iter().map(entry).collect());
        Self { features, label, uid, metadata, configuration }
    }
}

/// A repeated key takes its last value, as in a protobuf map.
impl From<Record> for crate::Record {
    fn from(Record { features, label, uid, metadata, configuration }: Record) -> Self {
        let entry =
            |Entry { key, value }| (key.unwrap_or_default(), value.unwrap_or_default().into());
        let [features, label] = [features, label].map(|entries| {
            let mut map = entries.into_iter().map(entry).collect();
            keep_last_values(&mut map);
            map
        });
        Self { features, label, uid, metadata, configuration }
    }
}

impl From<crate::Value> for Value {
    fn from(value: crate::Value) -> Self {
        let kind = match value {
            crate::Value::Unset => return Self::default(),
            crate::Value::Float32(Tensor { values, keys, shape }) => {
                Kind::Float32Tensor(Float32Tensor { values, keys, shape })
            }
            crate::Value::Float64(Tensor { values, keys, shape }) => {
                Kind::Float64Tensor(Float64Tensor { values, keys, shape })
            }
            crate::Value::Int32(Tensor { values, keys, shape }) => {
                Kind::Int32Tensor(Int32Tensor { values, keys, shape })
            }
            crate::Value::Bytes(crate::Bytes { value, content_type }) => {
                Kind::Bytes(Bytes { value, content_type })
            }
        };
        Self { kind: Some(kind) }
    }
}

impl From<Value> for crate::Value {
    fn from(value: Value) -> Self {
        match value.kind {
            None => Self::Unset,
            Some(Kind::Float32Tensor(Float32Tensor { values, keys, shape })) => {
                Self::Float32(Tensor { values, keys, shape })
            }
            Some(Kind::Float64Tensor(Float64Tensor { values, keys, shape })) => {
                Self::Float64(Tensor { values, keys, shape })
            }
            Some(Kind::Int32Tensor(Int32Tensor { values, keys, shape })) => {
                Self::Int32(Tensor { values, keys, shape })
            }
            Some(Kind::Bytes(Bytes { value, content_type })) => {
                Self::Bytes(crate::Bytes { value, content_type })
            }
        }
    }
}
