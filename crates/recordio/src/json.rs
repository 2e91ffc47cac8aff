//! Messages as JSON.

use feedline_io::text::Json;
use sha2::{Digest, Sha256};

use crate::{Bytes, ImageLabel, ImageRecord, Record, Tensor, Value};

impl Record {
    /// The Record in protobuf's JSON mapping, with the fields' own names.
    pub fn to_json(&self) -> String {
        Json::text(|json| self.write_json(json))
    }

    #[doc(hidden)]
    pub fn write_json(&self, json: &mut Json<'_>) {
        json.object(|json| {
            for (name, entries) in [("features", &self.features), ("label", &self.label)] {
                if !entries.is_empty() {
                    json.key(name).object(|json| {
                        entries.iter().for_each(|(key, value)| write_value(json.key(key), value));
                    });
                }
            }
            write_text(json, "uid", self.uid.as_deref());
            write_text(json, "metadata", self.metadata.as_deref());
            write_text(json, "configuration", self.configuration.as_deref());
        });
    }
}

fn write_text(json: &mut Json<'_>, key: &str, text: Option<&str>) {
    if let Some(text) = text {
        json.key(key).string(text);
    }
}

fn write_value(json: &mut Json<'_>, value: &Value) {
    json.object(|json| match value {
        Value::Unset => {}
        Value::Float32(tensor) => write_tensor(json.key("float32_tensor"), tensor, Json::f32),
        Value::Float64(tensor) => write_tensor(json.key("float64_tensor"), tensor, Json::f64),
        Value::Int32(tensor) => {
            write_tensor(json.key("int32_tensor"), tensor, |json, value| json.i64(value.into()));
        }
        Value::Bytes(Bytes { value, content_type }) => json.key("bytes").object(|json| {
            json.list("value", value, |json, string| json.base64(string));
            write_text(json, "content_type", content_type.as_deref());
        }),
    });
}

fn write_tensor<'a, T: Copy>(
    json: &mut Json<'a>,
    tensor: &Tensor<T>,
    write: impl Fn(&mut Json<'a>, T),
) {
    json.object(|json| {
        json.list("values", &tensor.values, |json, value| write(json, *value));
        json.list("keys", &tensor.keys, write_u64);
        json.list("shape", &tensor.shape, write_u64);
    });
}

fn write_u64(json: &mut Json<'_>, value: &u64) {
    json.quoted(|json| json.u64(*value));
}

impl ImageRecord<'_> {
    /// The header's `flag`, `label`, `id` and `id2`, and the body's `length` and `sha256`.
    pub fn to_json(&self) -> String {
        Json::text(|json| self.write_json(json))
    }

    #[doc(hidden)]
    pub fn write_json(&self, json: &mut Json<'_>) {
        json.object(|json| {
            match &self.label {
                ImageLabel::Scalar(label) => {
                    json.key("flag").u64(0);
                    json.key("label").f32(*label);
                }
                ImageLabel::Array(labels) => {
                    json.key("flag").u64(labels.len() as u64);
                    json.key("label").array(labels, |json, label| json.f32(*label));
                }
            }
            write_u64(json.key("id"), &self.id);
            write_u64(json.key("id2"), &self.id2);
            json.key("length").u64(self.body.len() as u64);
            json.key("sha256").string(&format!("{:x}", Sha256::digest(self.body)));
        });
    }
}
