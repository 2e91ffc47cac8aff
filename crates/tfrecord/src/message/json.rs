//! The messages in protobuf's JSON mapping.

use feedline_io::text::Json;

use super::example::Map;
use crate::{Example, Feature, SequenceExample};

impl Example {
    /// Protobuf's JSON mapping, with snake-case names and the keys in byte order.
    pub fn to_json(&self) -> String {
        Json::text(|json| self.write_json(json))
    }

    #[doc(hidden)]
    pub fn write_json(&self, json: &mut Json<'_>) {
        json.object(|json| map(json, ["features", "feature"], &self.features, feature));
    }
}

impl SequenceExample {
    /// Protobuf's JSON mapping, with snake-case names and the keys in byte order.
    pub fn to_json(&self) -> String {
        Json::text(|json| self.write_json(json))
    }

    #[doc(hidden)]
    pub fn write_json(&self, json: &mut Json<'_>) {
        json.object(|json| {
            map(json, ["context", "feature"], &self.context, feature);
            map(json, ["feature_lists", "feature_list"], &self.feature_lists, |json, steps| {
                json.object(|json| json.list("feature", steps, feature));
            });
        });
    }
}

fn map<T>(
    json: &mut Json<'_>,
    [message, field]: [&str; 2],
    map: &Map<T>,
    write_value: impl Fn(&mut Json<'_>, &T),
) {
    let Some(map) = map else { return };
    json.key(message).object(|json| {
        if !map.is_empty() {
            json.key(field).object(|json| {
                map.iter().for_each(|(key, value)| write_value(json.key(key), value));
            });
        }
    });
}

fn feature(json: &mut Json<'_>, feature: &Feature) {
    json.object(|json| match feature {
        Feature::NoKind => {}
        Feature::Bytes(strings) => list(json, "bytes_list", strings, |json, s| json.base64(s)),
        Feature::Float(floats) => list(json, "float_list", floats, |json, &float| json.f32(float)),
        Feature::Int64(ints) => {
            list(json, "int64_list", ints, |json, &int| json.quoted(|json| json.i64(int)));
        }
    });
}

fn list<T>(json: &mut Json<'_>, name: &str, values: &[T], write: impl Fn(&mut Json<'_>, &T)) {
    json.key(name).object(|json| json.list("value", values, write));
}
