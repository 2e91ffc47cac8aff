//! From wire bytes to the owned message.

use std::collections::BTreeMap;

use feedline_io::wire::Field::{Bytes, Fixed64, Varint};
use feedline_io::wire::{read_packed_fixed, read_packed_varints, read_str};

use super::scan::{next_field, visit_field};
use super::{ITEMS, Info, Value, Variant, VariantCall, call, entry, value, variant};
use crate::{Error, ErrorKind, Result};

/// Protobuf's own bound on recursion. It guards the stack, so no `Limit` changes it.
const DEEPEST: usize = 100;

impl Variant {
    /// Decodes a record. Unknown fields of the variant and its calls are kept for
    /// [`encode`](Self::encode). Values may nest 100 deep.
    pub fn decode(payload: &[u8]) -> Result<Self> {
        let (mut this, mut rest) = (Self::default(), payload);
        loop {
            let before = rest;
            let Some(field) = next_field(&mut rest)? else { return Ok(this) };
            match field {
                (variant::ID, Bytes(text)) => this.id = string(text)?,
                (variant::NAMES, Bytes(text)) => this.names.push(string(text)?),
                (variant::REFERENCE, Bytes(text)) => this.reference_bases = string(text)?,
                (variant::ALTERNATES, Bytes(text)) => this.alternate_bases.push(string(text)?),
                (variant::QUALITY, Fixed64(bits)) => this.quality = f64::from_bits(bits),
                (variant::FILTER, Bytes(text)) => this.filter.push(string(text)?),
                (variant::INFO, Bytes(entry)) => add_info(&mut this.info, entry)?,
                (variant::CALLS, Bytes(call)) => this.calls.push(decode_call(call)?),
                (variant::CREATED, Varint(time)) => this.created = time as i64,
                (variant::END, Varint(end)) => this.end = end as i64,
                (variant::CONTIG, Bytes(text)) => this.reference_name = string(text)?,
                (variant::SET_ID, Bytes(text)) => this.variant_set_id = string(text)?,
                (variant::START, Varint(start)) => this.start = start as i64,
                (variant::REJECTED, Bytes(text)) => {
                    this.alternate_bases_rejected.push(string(text)?);
                }
                _ => this.unknown_fields.extend(&before[..before.len() - rest.len()]),
            }
        }
    }
}

fn decode_call(mut rest: &[u8]) -> Result<VariantCall> {
    let mut this = VariantCall::default();
    loop {
        let before = rest;
        let Some(field) = next_field(&mut rest)? else { return Ok(this) };
        match field {
            (call::INFO, Bytes(entry)) => add_info(&mut this.info, entry)?,
            (call::PHASESET, Bytes(text)) => this.phaseset = string(text)?,
            (call::LIKELIHOODS, Bytes(packed)) => {
                read_packed_fixed(packed, &mut this.genotype_likelihood, f64::from_le_bytes)?;
            }
            (call::LIKELIHOODS, Fixed64(bits)) => {
                this.genotype_likelihood.push(f64::from_bits(bits));
            }
            (call::GENOTYPE, Bytes(packed)) => {
                read_packed_varints(packed, &mut this.genotype, |allele| allele as i32)?;
            }
            (call::GENOTYPE, Varint(allele)) => this.genotype.push(allele as i32),
            (call::SET_ID, Bytes(text)) => this.call_set_id = string(text)?,
            (call::SAMPLE, Bytes(text)) => this.call_set_name = string(text)?,
            (call::PHASED, Varint(flag)) => this.is_phased = flag != 0,
            _ => this.unknown_fields.extend(&before[..before.len() - rest.len()]),
        }
    }
}

fn string(bytes: &[u8]) -> Result<String> {
    read_str(bytes).map(Into::into)
}

fn add_info(info: &mut Info, entry: &[u8]) -> Result<()> {
    add_entry(info, entry, |values, list| merge_list(values, list, 0))
}

fn add_entry<T: Default>(
    map: &mut BTreeMap<String, T>,
    mut rest: &[u8],
    merge: impl Fn(&mut T, &[u8]) -> Result<()>,
) -> Result<()> {
    let (mut key, mut value) = ("", T::default());
    while let Some(field) = next_field(&mut rest)? {
        match field {
            (entry::KEY, Bytes(text)) => key = read_str(text)?,
            (entry::VALUE, Bytes(message)) => merge(&mut value, message)?,
            _ => {}
        }
    }
    map.insert(key.into(), value);
    Ok(())
}

fn merge_list(values: &mut Vec<Value>, list: &[u8], depth: usize) -> Result<()> {
    visit_field(list, ITEMS, |item| {
        let mut value = Value::Unset;
        merge_value(&mut value, item, depth + 1)?;
        values.push(value);
        Ok(())
    })
}

/// A later member replaces an earlier one, but a message that comes twice is joined.
fn merge_value(this: &mut Value, mut rest: &[u8], depth: usize) -> Result<()> {
    if depth > DEEPEST {
        let message = format!("values are nested more than {DEEPEST} deep");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    while let Some(field) = next_field(&mut rest)? {
        *this = match (field, std::mem::take(this)) {
            ((value::NULL, Varint(_)), _) => Value::Null,
            ((value::NUMBER, Fixed64(bits)), _) => Value::Number(f64::from_bits(bits)),
            ((value::STRING, Bytes(text)), _) => Value::String(string(text)?),
            ((value::BOOL, Varint(flag)), _) => Value::Bool(flag != 0),
            ((value::INT, Varint(number)), _) => Value::Int(number as i32),
            ((value::STRUCT, Bytes(entries)), before) => {
                let mut map = if let Value::Struct(map) = before { map } else { BTreeMap::new() };
                let merge = |value: &mut Value, bytes: &[u8]| merge_value(value, bytes, depth + 1);
                visit_field(entries, ITEMS, |entry| add_entry(&mut map, entry, merge))?;
                Value::Struct(map)
            }
            ((value::LIST, Bytes(list)), before) => {
                let mut values = if let Value::List(values) = before { values } else { Vec::new() };
                merge_list(&mut values, list, depth)?;
                Value::List(values)
            }
            (_, before) => before,
        };
    }
    Ok(())
}
