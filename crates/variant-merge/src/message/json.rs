//! The message as JSON.

use feedline_io::text::Json;

use super::{Info, Value, Variant, VariantCall};

impl Variant {
    /// An object with the protobuf field names, in name order.
    ///
    /// Defaults are left out, except `start` and `end`. An `info` entry is a list of objects with
    /// one key, such as `{"int_value":3}`.
    pub fn to_json(&self) -> String {
        Json::text(|json| self.write_json(json))
    }

    /// The names of the fields, in the order of the JSON.
    #[doc(hidden)]
    pub const FIELDS: [&str; 14] = [
        "alternate_bases",
        "alternate_bases_rejected",
        "calls",
        "created",
        "end",
        "filter",
        "id",
        "info",
        "names",
        "quality",
        "reference_bases",
        "reference_name",
        "start",
        "variant_set_id",
    ];

    #[doc(hidden)]
    pub fn write_json(&self, json: &mut Json<'_>) {
        self.write_fields(&Self::FIELDS, json);
    }

    /// An object of some of the [fields](Self::FIELDS), in the order of `names`.
    #[doc(hidden)]
    pub fn write_fields(&self, names: &[&str], json: &mut Json<'_>) {
        json.object(|json| {
            for &name in names {
                match name {
                    "alternate_bases" => put_texts(json, name, &self.alternate_bases),
                    "alternate_bases_rejected" => {
                        put_texts(json, name, &self.alternate_bases_rejected);
                    }
                    "calls" => json.list(name, &self.calls, put_call),
                    "created" if self.created != 0 => {
                        json.key(name).quoted(|json| json.i64(self.created));
                    }
                    "end" => json.key(name).i64(self.end),
                    "filter" => put_texts(json, name, &self.filter),
                    "id" => put_text(json, name, &self.id),
                    "info" => put_info(json, &self.info),
                    "names" => put_texts(json, name, &self.names),
                    "quality" if self.quality.to_bits() != 0 => json.key(name).f64(self.quality),
                    "reference_bases" => put_text(json, name, &self.reference_bases),
                    "reference_name" => put_text(json, name, &self.reference_name),
                    "start" => json.key(name).i64(self.start),
                    "variant_set_id" => put_text(json, name, &self.variant_set_id),
                    _ => {}
                }
            }
        });
    }
}

fn put_call(json: &mut Json<'_>, call: &VariantCall) {
    json.object(|json| {
        put_text(json, "call_set_id", &call.call_set_id);
        put_text(json, "call_set_name", &call.call_set_name);
        json.list("genotype", &call.genotype, |json, &allele| json.i64(allele.into()));
        json.list("genotype_likelihood", &call.genotype_likelihood, |json, &log| json.f64(log));
        put_info(json, &call.info);
        if call.is_phased {
            json.key("is_phased").bool(true);
        }
        put_text(json, "phaseset", &call.phaseset);
    });
}

fn put_text(json: &mut Json<'_>, key: &str, text: &str) {
    if !text.is_empty() {
        json.key(key).string(text);
    }
}

fn put_texts(json: &mut Json<'_>, key: &str, texts: &[String]) {
    json.list(key, texts, |json, text| json.string(text));
}

fn put_info(json: &mut Json<'_>, info: &Info) {
    if !info.is_empty() {
        json.key("info").object(|json| {
            info.iter().for_each(|(key, values)| json.key(key).array(values, put_value));
        });
    }
}

fn put_value(json: &mut Json<'_>, value: &Value) {
    json.object(|json| match value {
        Value::Unset => {}
        Value::Null => json.key("null_value").string("NULL_VALUE"),
        Value::Number(number) => json.key("number_value").f64(*number),
        Value::Int(number) => json.key("int_value").i64((*number).into()),
        Value::String(text) => json.key("string_value").string(text),
        Value::Bool(flag) => json.key("bool_value").bool(*flag),
        Value::List(values) => {
            json.key("list_value").object(|json| json.list("values", values, put_value));
        }
        Value::Struct(map) => json.key("struct_value").object(|json| {
            if !map.is_empty() {
                json.key("fields").object(|json| {
                    map.iter().for_each(|(key, value)| put_value(json.key(key), value));
                });
            }
        }),
    });
}
