//! The bytes by which a split knows a value. They stay the same in every release.
//!
//! A file that is added later, or a copy in another format, may give a column another type. That must
//! move no row, so `7`, `7.0` and `"7"` are one key. To take two values for one only keeps them together.

use feedline_columns::{Batch, Column, DataType, LogicalBuilder, TimeUnit, Values, Zone};

use crate::permutation::hash;

/// Below this, a float counts as its nearest `f32`, which may have been stored widened or printed.
const ROUNDED_BELOW: f64 = 65_536.0;

/// Appends the key of a row.
///
/// Lists, arrays and sparse vectors go by the places and values of the items that are not blank.
pub(super) fn append(column: &Column, row: usize, key: &mut Vec<u8>) {
    if !column.is_valid(row) {
        return null(key);
    } else if column.is_scalar() {
        return value(column.values(), row, key);
    }
    for (place, index) in (0..).zip(column.row_range(row)) {
        let start = key.len();
        value(column.values(), index, key);
        if key[start + 1..].iter().all(|&byte| byte == 0) {
            key.truncate(start);
        } else {
            key.extend(column.indices().map_or(place, |all| all[index]).to_le_bytes());
        }
    }
}

fn value(values: &Values, at: usize, key: &mut Vec<u8>) {
    match values {
        Values::Bool(all) => word(all[at].into(), key),
        Values::I8(all) => word(all[at] as u64, key),
        Values::I16(all) => word(all[at] as u64, key),
        Values::I32(all) => word(all[at] as u64, key),
        Values::I64(all) => word(all[at] as u64, key),
        Values::U8(all) => word(all[at].into(), key),
        Values::U16(all) => word(all[at].into(), key),
        Values::U32(all) => word(all[at].into(), key),
        Values::U64(all) => word(all[at], key),
        Values::F32(all) => float(all[at].into(), key),
        Values::F64(all) => float(all[at], key),
        Values::Logical(all) => {
            let mut printed = Vec::new();
            all.print(at, &mut printed);
            text(&printed, key);
        }
        Values::Struct(fields) | Values::Map(fields) => word(of_struct(fields, at), key),
        other => text(other.as_strings().map_or(&[], |all| all.get(at)), key),
    }
}

/// Neither the order of the fields counts, nor one that is null.
fn of_struct(fields: &Batch, row: usize) -> u64 {
    let present = fields.schema().iter().zip(fields.columns()).filter(|it| it.1.is_valid(row));
    let hashes = present.map(|(field, column)| {
        let mut key = field.name.clone().into_bytes();
        append(column, row, &mut key);
        hash(0, &key)
    });
    hashes.fold(0, u64::wrapping_add)
}

fn null(key: &mut Vec<u8>) {
    key.extend([0; 9]);
}

fn word(bits: u64, key: &mut Vec<u8>) {
    key.push(1);
    key.extend(bits.to_le_bytes());
}

fn float(number: f64, key: &mut Vec<u8>) {
    let number = if number.abs() < ROUNDED_BELOW { f64::from(number as f32) } else { number };
    match number {
        _ if number.is_nan() => null(key),
        _ if number.fract() == 0.0 && number.abs() < 2f64.powi(64) => {
            word(number as i128 as u64, key);
        }
        _ => word(number.to_bits(), key),
    }
}

fn text(bytes: &[u8], key: &mut Vec<u8>) {
    let Ok(text) = str::from_utf8(bytes) else { return string(bytes, key) };
    // A decimal may have more digits than a float.
    let whole = text.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|it| it == b'0'));
    if let Ok(integer) = whole.map_or(text, |(whole, _)| whole).parse::<i128>() {
        word(integer as u64, key);
    } else if let Some(number) = text.parse().ok().filter(|number: &f64| number.is_finite()) {
        float(number, key);
    } else if let Some(at) = ["false", "true"].iter().position(|it| it.eq_ignore_ascii_case(text)) {
        word(at as u64, key);
    } else {
        string(shortest_time(text).as_deref().unwrap_or(text).as_bytes(), key);
    }
}

fn string(bytes: &[u8], key: &mut Vec<u8>) {
    key.push(1);
    key.extend((bytes.len() as u32).to_le_bytes());
    key.extend(bytes);
}

/// A timestamp without what only its unit and its zone add to it. Midnight is its date.
fn shortest_time(text: &str) -> Option<String> {
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', ..] = text.as_bytes() else {
        return None;
    };
    let in_utc = in_utc(text);
    let text = in_utc.as_deref().unwrap_or(text);
    let (date, time) = (&text[..10], text[11..].trim_end_matches('Z'));
    let time =
        if time.contains('.') { time.trim_end_matches('0').trim_end_matches('.') } else { time };
    Some(if time == "00:00:00" { date.into() } else { format!("{date}T{time}") })
}

/// A timestamp that has an offset, as one with a zone is printed.
fn in_utc(text: &str) -> Option<String> {
    text[11..].contains(['+', '-']).then_some(())?;
    let mut times =
        LogicalBuilder::new(DataType::Timestamp(TimeUnit::Nano, Some(Zone::UTC))).ok()?;
    times.push_text(text.as_bytes()).ok()?;
    let (Values::Logical(times), mut printed) = (times.finish(), Vec::new()) else { return None };
    times.print(0, &mut printed);
    String::from_utf8(printed).ok()
}
