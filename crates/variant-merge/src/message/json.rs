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

    #[doc(hidden)]
    pub fn write_json(&self, json: &mut Json<'_>) {
        json.object(|json| {
            put_texts(json, "alternate_bases", &self.alternate_bases);
            put_texts(json, "alternate_bases_rejected", &self.alternate_bases_rejected);
            json.list("calls", &self.calls, put_call);
            if self.created != 0 {
                json.key("created").quoted(|json| json.i64(self.created));
            }
            json.key("end").i64(self.end);
            put_texts(json, "filter", &self.filter);
            put_text(json, "id", &self.id);
            put_info(json, &self.info);
            put_texts(json, "names", &self.names);
            if self.quality.to_bits() != 0 {
                json.key("quality").f64(self.quality);
            }
            put_text(json, "reference_bases", &self.reference_bases);
            put_text(json, "reference_name", &self.reference_name);
            json.key("start").i64(self.start);
            put_text(json, "variant_set_id", &self.variant_set_id);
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
