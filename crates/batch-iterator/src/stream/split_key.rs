//! The bytes by which a split knows a value. They stay the same in every release.
//!
//! A file that is added later, or a copy in another format, may give a column another type. That must
//! move no row, so `7`, `7.0` and `"7"` are one key. To take two values for one only keeps them together.

use feedline_columns::{Column, DataType, Values};
use feedline_io::Result;
use feedline_ops::RowCodec;

/// Appends the key of each row of a column to its vector.
pub(super) fn append(column: &Column, keys: &mut [Vec<u8>]) -> Result<()> {
    use DataType::{Bool, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32};
    let column = match column.data_type() {
        Bool | I8 | I16 | I32 | U8 | U16 | U32 => column.cast(I64)?,
        F16 | F32 => column.cast(F64)?,
        _ => column.clone(),
    };
    if !column.is_scalar() || column.data_type().is_nested() {
        let codec = RowCodec::new([(&column.field(""), true)].into_iter());
        let records = codec.pack(&[column], keys.len())?;
        keys.iter_mut().zip(records.iter()).for_each(|(key, record)| key.extend(record));
        return Ok(());
    }
    let mut printed = Vec::new();
    for (row, key) in keys.iter_mut().enumerate() {
        match column.values() {
            _ if !column.is_valid(row) => null(key),
            Values::I64(all) => word(all[row] as u64, key),
            Values::U64(all) => word(all[row], key),
            Values::F64(all) => float(all[row], key),
            Values::Logical(all) => {
                printed.clear();
                all.print(row, &mut printed);
                text(&printed, key);
            }
            other => text(other.as_strings().map_or(&[], |all| all.get(row)), key),
        }
    }
    Ok(())
}

fn null(key: &mut Vec<u8>) {
    key.extend([0; 9]);
}

fn word(bits: u64, key: &mut Vec<u8>) {
    key.push(1);
    key.extend(bits.to_le_bytes());
}

fn float(number: f64, key: &mut Vec<u8>) {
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
    let (date, time) = (&text[..10], text[11..].trim_end_matches('Z').trim_end_matches("+00:00"));
    let time =
        if time.contains('.') { time.trim_end_matches('0').trim_end_matches('.') } else { time };
    Some(if time == "00:00:00" { date.into() } else { format!("{date}T{time}") })
}
