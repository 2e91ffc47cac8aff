//! Times, decimals and the other types that give a meaning to plain values.

mod cast;
pub(crate) mod decimal;
mod json;
mod time;

use std::cmp::Ordering;
use std::fmt;
use std::io::Write;

use feedline_io::{Error, ErrorKind, Result};
use half::f16;

use self::decimal::Digits;
pub use self::time::Civil;
use crate::{DataType, StringsBuilder, Values};

/// Values of a [logical type](DataType::is_logical), over the plain values that store them.
///
/// | Type | Stored as | Printed as |
/// |---|---|---|
/// | `F16` | `F32` | `0.5` |
/// | `Date` | `I64` days | `2024-02-29` |
/// | `Time` | `I64` units | `13:05:00.250` |
/// | `Timestamp` | `I64` units | `2024-02-29T13:05:00`; with a zone, in UTC and ending in `Z` |
/// | `Duration` | `I64` units | Seconds: `90.25` |
/// | `Decimal` | Its digits: `I64` up to 18, else `Bytes`, little-endian in two's complement | `1.10` |
/// | `Json` | `Text` | The text |
#[derive(Clone, PartialEq)]
pub struct Logical {
    data_type: DataType,
    stored: Box<Values>,
}

impl Logical {
    /// Values of `data_type`, which `stored` must be the [storage](DataType::storage) of.
    pub fn new(data_type: DataType, stored: Values) -> Result<Self> {
        if !data_type.is_logical() || stored.data_type() != data_type.storage() {
            let message = format!("{data_type} is not stored as {}", stored.data_type());
            return Err(Error::new(ErrorKind::Schema, message));
        }
        Ok(Self::unchecked(data_type, stored))
    }

    pub(crate) fn unchecked(data_type: DataType, stored: Values) -> Self {
        Self { data_type, stored: Box::new(stored) }
    }

    pub(crate) fn with_stored(&self, stored: Values) -> Self {
        Self::unchecked(self.data_type, stored)
    }

    /// The type.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// The plain values.
    pub fn stored(&self) -> &Values {
        &self.stored
    }

    /// The plain values, so that [`Buffer::into_vec`](crate::Buffer::into_vec) need not copy them.
    pub fn into_stored(self) -> Values {
        *self.stored
    }

    /// Appends the text of a value, which [`LogicalBuilder::push_text`] reads back exactly.
    ///
    /// # Panics
    /// If there is none at `index`.
    pub fn print(&self, index: usize, out: &mut Vec<u8>) {
        match (self.data_type, &*self.stored) {
            (DataType::Decimal(_, scale), _) => self.digits(index).print(scale, out),
            (DataType::Date, Values::I64(days)) => time::print_date(days[index], out),
            (DataType::Time(unit), Values::I64(ticks)) => time::print_time(ticks[index], unit, out),
            (DataType::Timestamp(unit, zone), Values::I64(ticks)) => {
                time::print_timestamp(ticks[index], unit, out);
                out.extend(zone.map(|_| b'Z'));
            }
            (DataType::Duration(unit), Values::I64(ticks)) => {
                time::print_duration(ticks[index], unit, out);
            }
            (_, Values::F32(floats)) => match floats[index] {
                f32::INFINITY => out.extend_from_slice(b"Infinity"),
                f32::NEG_INFINITY => out.extend_from_slice(b"-Infinity"),
                float => put(out, format_args!("{float:?}")),
            },
            (_, other) => out.extend_from_slice(other.as_strings().map_or(&[], |s| s.get(index))),
        }
    }

    /// How a value compares with one of `other`, if the two have the same type and an order.
    pub fn compare(&self, index: usize, other: &Self, other_index: usize) -> Option<Ordering> {
        match (&*self.stored, &*other.stored) {
            _ if self.data_type != other.data_type => None,
            (Values::I64(a), Values::I64(b)) => Some(a[index].cmp(&b[other_index])),
            (Values::F32(a), Values::F32(b)) => a[index].partial_cmp(&b[other_index]),
            (Values::Text(a), Values::Text(b)) => Some(a.get(index).cmp(b.get(other_index))),
            _ => Some(self.digits(index).compare(&other.digits(other_index))),
        }
    }

    /// The parts of a date, a time or a timestamp, in UTC if it has a zone.
    pub fn civil(&self, index: usize) -> Option<Civil> {
        let ticks = *self.stored.as_slice::<i64>()?.get(index)?;
        match self.data_type {
            DataType::Date => Some(Civil::of_day(ticks)),
            DataType::Time(unit) | DataType::Timestamp(unit, _) => Some(Civil::of(ticks, unit)),
            _ => None,
        }
    }

    /// The digits of a decimal, little-endian in two's complement.
    #[doc(hidden)]
    pub fn decimal_bytes(&self, index: usize) -> [u8; 32] {
        self.digits(index).to_bytes()
    }

    pub(crate) fn digits(&self, index: usize) -> Digits {
        match &*self.stored {
            Values::I64(digits) => digits[index].into(),
            other => Digits::from_bytes(other.as_strings().map_or(&[], |all| all.get(index))),
        }
    }
}

impl From<Logical> for Values {
    fn from(logical: Logical) -> Self {
        Self::Logical(logical)
    }
}

impl fmt::Debug for Logical {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |index| {
            let mut text = Vec::new();
            self.print(index, &mut text);
            String::from_utf8_lossy(&text).into_owned()
        };
        write!(f, "{} ", self.data_type)?;
        f.debug_list().entries((0..self.stored.len()).map(text)).finish()
    }
}

/// Parses [`Logical`] values from text, one at a time.
#[derive(Clone, Debug)]
pub struct LogicalBuilder {
    data_type: DataType,
    /// Only the one for the type's storage is used.
    integers: Vec<i64>,
    floats: Vec<f32>,
    strings: StringsBuilder,
}

impl LogicalBuilder {
    /// No values yet. The type must be a logical one.
    pub fn new(data_type: DataType) -> Result<Self> {
        Logical::new(data_type, Values::empty(data_type.storage()))?;
        let (integers, floats, strings) = Default::default();
        Ok(Self { data_type, integers, floats, strings })
    }

    /// Adds the value that `text` spells, or fails if the type cannot hold it exactly.
    ///
    /// Besides what [`Logical::print`] gives, a timestamp may have a space for its `T`, any offset
    /// from UTC, no seconds or no time at all, and a number may have an exponent. Only a fraction is
    /// rounded, to fit a `float16`.
    pub fn push_text(&mut self, text: &[u8]) -> Result<()> {
        self.try_push(text).ok_or_else(|| {
            let (text, data_type) = (String::from_utf8_lossy(text), self.data_type);
            let text: String = text.chars().take(100).collect();
            Error::new(ErrorKind::Value, format!("expected {data_type}, found {text:?}"))
        })
    }

    fn try_push(&mut self, text: &[u8]) -> Option<()> {
        match self.data_type {
            DataType::F16 => self.floats.push(nearest_half(parse_f64(text)?)?),
            DataType::Date => self.integers.push(time::parse_date(text)?),
            DataType::Time(unit) => self.integers.push(time::parse_time(text, unit)?),
            DataType::Timestamp(unit, zone) => {
                self.integers.push(time::parse_timestamp(text, unit, zone)?);
            }
            DataType::Duration(unit) => {
                self.integers.push(Digits::parse(text, 19, unit.digits() as i8)?.to_i64()?);
            }
            DataType::Decimal(precision @ ..=18, scale) => {
                self.integers.push(Digits::parse(text, precision, scale)?.to_i64()?);
            }
            DataType::Decimal(precision, scale) => {
                let bytes = Digits::parse(text, precision, scale)?.to_bytes();
                self.strings.push(&bytes[..decimal::width(precision)]);
            }
            _ => self.strings.push(str::from_utf8(text).ok()?.as_bytes()),
        }
        Some(())
    }

    /// Adds what stands in the place of a null.
    pub fn push_filler(&mut self) {
        match self.data_type.storage() {
            DataType::I64 => self.integers.push(0),
            DataType::F32 => self.floats.push(0.0),
            _ => self.strings.push(&[]),
        }
    }

    /// The values.
    pub fn finish(self) -> Values {
        let stored = match self.data_type.storage() {
            DataType::I64 => self.integers.into(),
            DataType::F32 => self.floats.into(),
            strings => Values::from_strings(strings, self.strings.finish()),
        };
        Logical::unchecked(self.data_type, stored).into()
    }
}

fn put(out: &mut Vec<u8>, text: impl fmt::Display) {
    let _ = write!(out, "{text}"); // A vector takes all.
}

fn parse_f64(text: &[u8]) -> Option<f64> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// The nearest `float16`, unless more than a fraction would change.
fn nearest_half(value: f64) -> Option<f32> {
    let half = f16::from_f64(value).to_f32();
    let is_faithful =
        !value.is_finite() || value.abs() <= 2048.0 || f64::from(half) == value.trunc();
    is_faithful.then_some(half)
}
