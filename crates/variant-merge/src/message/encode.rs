//! To wire bytes. As in proto3, a field that has its default value is left out.

use feedline_io::wire::{put_bytes, put_header, put_message, put_varint};

use super::{ITEMS, Info, Scalar, Value, Variant, VariantCall, call, entry, value, variant};

impl Variant {
    /// Appends the record: fields in number order, maps in key order, then unknown fields.
    pub fn encode(&self, out: &mut Vec<u8>) {
        put_text(out, variant::ID, &self.id);
        put_texts(out, variant::NAMES, &self.names);
        put_text(out, variant::REFERENCE, &self.reference_bases);
        put_texts(out, variant::ALTERNATES, &self.alternate_bases);
        put_quality(out, self.quality);
        put_texts(out, variant::FILTER, &self.filter);
        put_info(out, variant::INFO, &self.info);
        for call in &self.calls {
            put_message(out, variant::CALLS, |out| put_call(out, call));
        }
        put_integer(out, variant::CREATED, self.created);
        put_integer(out, variant::END, self.end);
        put_text(out, variant::CONTIG, &self.reference_name);
        put_text(out, variant::SET_ID, &self.variant_set_id);
        put_integer(out, variant::START, self.start);
        put_texts(out, variant::REJECTED, &self.alternate_bases_rejected);
        out.extend_from_slice(&self.unknown_fields);
    }
}

fn put_call(out: &mut Vec<u8>, this: &VariantCall) {
    put_info(out, call::INFO, &this.info);
    put_text(out, call::PHASESET, &this.phaseset);
    put_doubles(out, call::LIKELIHOODS, &this.genotype_likelihood);
    put_integers(out, call::GENOTYPE, &this.genotype);
    put_text(out, call::SET_ID, &this.call_set_id);
    put_text(out, call::SAMPLE, &this.call_set_name);
    put_integer(out, call::PHASED, this.is_phased.into());
    out.extend_from_slice(&this.unknown_fields);
}

pub(crate) fn put_text(out: &mut Vec<u8>, number: u32, text: impl AsRef<[u8]>) {
    if !text.as_ref().is_empty() {
        put_bytes(out, number, text.as_ref());
    }
}

fn put_texts(out: &mut Vec<u8>, number: u32, texts: &[String]) {
    texts.iter().for_each(|text| put_bytes(out, number, text.as_bytes()));
}

pub(crate) fn put_integer(out: &mut Vec<u8>, number: u32, value: i64) {
    if value != 0 {
        put_varint_field(out, number, value);
    }
}

pub(crate) fn put_quality(out: &mut Vec<u8>, quality: f64) {
    if quality.to_bits() != 0 {
        put_double_field(out, variant::QUALITY, quality);
    }
}

pub(crate) fn put_doubles(out: &mut Vec<u8>, number: u32, values: &[f64]) {
    if !values.is_empty() {
        put_header(out, number, size_of_val(values));
        values.iter().for_each(|value| out.extend_from_slice(&value.to_le_bytes()));
    }
}

pub(crate) fn put_integers(out: &mut Vec<u8>, number: u32, values: &[i32]) {
    if !values.is_empty() {
        put_message(out, number, |out| {
            values.iter().for_each(|&value| put_varint(out, i64::from(value) as u64));
        });
    }
}

/// An entry of an `Info` map, from values that own nothing.
pub(crate) fn put_scalars(out: &mut Vec<u8>, number: u32, key: &[u8], values: &[Scalar<'_>]) {
    put_entry(out, number, key, |out| {
        values.iter().for_each(|&value| put_message(out, ITEMS, |out| put_scalar(out, value)));
    });
}

fn put_info(out: &mut Vec<u8>, number: u32, info: &Info) {
    info.iter().for_each(|(key, values)| {
        put_entry(out, number, key.as_bytes(), |out| put_list(out, values))
    });
}

fn put_entry(out: &mut Vec<u8>, number: u32, key: &[u8], value: impl FnOnce(&mut Vec<u8>)) {
    put_message(out, number, |out| {
        put_bytes(out, entry::KEY, key);
        put_message(out, entry::VALUE, value);
    });
}

fn put_list(out: &mut Vec<u8>, values: &[Value]) {
    values.iter().for_each(|value| put_message(out, ITEMS, |out| put_value(out, value)));
}

fn put_value(out: &mut Vec<u8>, this: &Value) {
    match this {
        Value::Unset => {}
        Value::Null => put_scalar(out, Scalar::Null),
        Value::Number(number) => put_scalar(out, Scalar::Number(*number)),
        Value::Int(number) => put_scalar(out, Scalar::Int(*number)),
        Value::String(text) => put_scalar(out, Scalar::Text(text.as_bytes())),
        Value::Bool(flag) => put_scalar(out, Scalar::Bool(*flag)),
        Value::List(values) => put_message(out, value::LIST, |out| put_list(out, values)),
        Value::Struct(map) => put_message(out, value::STRUCT, |out| {
            for (key, value) in map {
                put_entry(out, ITEMS, key.as_bytes(), |out| put_value(out, value));
            }
        }),
    }
}

/// The member of a `oneof` is written even when it is zero.
fn put_scalar(out: &mut Vec<u8>, scalar: Scalar<'_>) {
    match scalar {
        Scalar::Null => put_varint_field(out, value::NULL, 0),
        Scalar::Number(number) => put_double_field(out, value::NUMBER, number),
        Scalar::Int(number) => put_varint_field(out, value::INT, number.into()),
        Scalar::Text(text) => put_bytes(out, value::STRING, text),
        Scalar::Bool(flag) => put_varint_field(out, value::BOOL, flag.into()),
        Scalar::Other => {}
    }
}

fn put_varint_field(out: &mut Vec<u8>, number: u32, value: i64) {
    put_varint(out, u64::from(number) << 3);
    put_varint(out, value as u64);
}

fn put_double_field(out: &mut Vec<u8>, number: u32, value: f64) {
    put_varint(out, u64::from(number) << 3 | 1);
    out.extend_from_slice(&value.to_le_bytes());
}
