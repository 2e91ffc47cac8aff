//! Parsers of the flags' values.

use std::ffi::OsStr;
use std::str::FromStr;

use clap::builder::{PossibleValue, TypedValueParser};
use feedline::columns::DataType;

/// A size or a count, such as `4096`, `64M` or `1.5GiB`. The suffixes are powers of 1024.
pub(super) fn size(text: &str) -> Result<u64, String> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = text[digits.len()..].to_lowercase();
    let unit = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(&unit);
    let scale = ["", "k", "m", "g", "t"].iter().position(|known| *known == unit);
    let scaled = |power: usize| match digits.trim().parse::<u64>() {
        Ok(whole) => whole.checked_mul(1u64 << (10 * power)),
        Err(_) => {
            let number = digits.trim().parse::<f64>().ok().filter(|number| *number >= 0.0)?;
            Some((number * 1024f64.powi(power as i32)) as u64)
        }
    };
    scale.and_then(scaled).ok_or_else(|| "expected a number, perhaps with K, M, G or T".into())
}

pub(super) fn delimiter(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        [byte] => Ok(*byte),
        _ => Err("expected one ASCII character, `tab` or `space`".into()),
    }
}

pub(super) fn column_type(text: &str) -> Result<(String, DataType), String> {
    let (name, data_type) = text.rsplit_once('=').ok_or("expected COLUMN=TYPE")?;
    Ok((name.into(), data_type.parse().map_err(|error| format!("{error}"))?))
}

/// `1000x20`, or one number for both.
pub(super) fn shape(text: &str) -> Result<(u64, u64), String> {
    let (rows, columns) = text.split_once(['x', 'X', ',']).unwrap_or((text, text));
    let both = rows.trim().parse().ok().zip(columns.trim().parse().ok());
    both.ok_or_else(|| "expected ROWSxCOLUMNS".into())
}

pub(super) fn block_size(text: &str) -> Result<(u32, u32), String> {
    let (rows, columns) = shape(text)?;
    rows.try_into().ok().zip(columns.try_into().ok()).ok_or_else(|| "that is too large".into())
}

/// Parses as the library does, with its suggestions, and lists the names in help and completions.
#[derive(Clone)]
pub(super) struct OneOf<T: 'static>(pub(super) &'static [T], pub(super) fn(T) -> &'static str);

impl<T> TypedValueParser for OneOf<T>
where
    T: Copy + Send + Sync + FromStr<Err = feedline::Error>,
{
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        flag: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<T, clap::Error> {
        T::from_str.parse_ref(command, flag, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().map(|value| PossibleValue::new(self.1(*value)))))
    }
}
