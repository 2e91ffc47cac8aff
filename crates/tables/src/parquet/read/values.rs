//! The values of a leaf, from plain pages and dictionaries to their column's type.

use std::iter::repeat_n;

use feedline_columns::arrow_60::arrow_schema::DataType as ArrowType;
use feedline_columns::{DataType, Logical, Strings, StringsBuilder, TimeUnit, Validity, Values};
use feedline_io::{Error, ErrorKind, Result, reserve_large};
use half::f16;
use parquet::basic::Type as Physical;

use super::file::Leaf;
use super::pages::{Cursor, Dictionary, plain_strings, take};
use super::runs::Numbers;
use crate::parquet::copy::{BLOCK, copy_start};
use crate::parquet::fault::malformed;
use crate::parquet::{JULIAN_1970, NANOSECONDS_IN_DAY};

/// Where the values of some items are.
pub(super) struct Stored<'a> {
    /// Pages that end in their slack, where the values start in each, and how many are there.
    pub(super) spans: Vec<(&'a [u8], Cursor, usize)>,
    pub(super) dictionary: Option<&'a Dictionary>,
    pub(super) items: usize,
    /// Which items have a value, unless all do.
    pub(super) validity: Option<&'a Validity>,
}

fn damaged() -> Error {
    malformed("a page's values are too few, or not in its dictionary")
}

impl Stored<'_> {
    /// A value or a filler for each item.
    pub(super) fn decode(&self, leaf: &Leaf) -> Result<Values> {
        use DataType::*;
        use Physical::*;
        let Some(data_type) = leaf.data_type else { return Ok(vec![0.0f64; self.items].into()) };
        let (int32, int64) = (i32::from_le_bytes, i64::from_le_bytes);
        let stored: Values = match (leaf.stored.physical_type(), data_type) {
            (BOOLEAN, Bool) => self.fixed_from(&[[0], [1]], |[byte]| byte != 0)?.into(),
            (INT32, I8) => self.fixed(|bytes| int32(bytes) as i8)?.into(),
            (INT32, I16) => self.fixed(|bytes| int32(bytes) as i16)?.into(),
            (INT32, I32) => self.fixed(int32)?.into(),
            (INT32, U8) => self.fixed(|bytes| int32(bytes) as u8)?.into(),
            (INT32, U16) => self.fixed(|bytes| int32(bytes) as u16)?.into(),
            (INT32, U32) => self.fixed(u32::from_le_bytes)?.into(),
            (INT64, U64) => self.fixed(u64::from_le_bytes)?.into(),
            (FLOAT, F32) => self.fixed(f32::from_le_bytes)?.into(),
            (DOUBLE, F64) => self.fixed(f64::from_le_bytes)?.into(),
            (FIXED_LEN_BYTE_ARRAY, F16) if leaf.width == Some(2) => {
                self.fixed(|bytes| f16::from_le_bytes(bytes).to_f32())?.into()
            }
            (INT96, Timestamp(..)) => return self.old_timestamps(data_type),
            (INT64, Date) if leaf.arrow == ArrowType::Date64 => self.days()?.into(),
            (INT32, _) if data_type.storage() == I64 => {
                self.fixed(|bytes| i64::from(int32(bytes)))?.into()
            }
            (INT64, _) if data_type.storage() == I64 => self.fixed(int64)?.into(),
            (BYTE_ARRAY | FIXED_LEN_BYTE_ARRAY, Bytes) => Values::Bytes(self.strings(leaf.width)?),
            (BYTE_ARRAY | FIXED_LEN_BYTE_ARRAY, Text) => {
                Values::Text(checked(self.strings(leaf.width)?)?)
            }
            (BYTE_ARRAY | FIXED_LEN_BYTE_ARRAY, Decimal(digits, _)) => {
                decimals(&self.strings(leaf.width)?, digits)?
            }
            (physical, _) => {
                return Err(malformed(format!("{data_type} cannot be stored as {physical}")));
            }
        };
        Ok(if data_type.is_logical() { Logical::new(data_type, stored)?.into() } else { stored })
    }

    fn fixed<const N: usize, T: Copy + Default>(
        &self,
        read: impl Fn([u8; N]) -> T,
    ) -> Result<Vec<T>> {
        let entries = self.dictionary.map(|all| &all.bytes.as_chunks().0[..all.count]);
        self.fixed_from(entries.unwrap_or_default(), read)
    }

    fn fixed_from<const N: usize, T: Copy + Default>(
        &self,
        entries: &[[u8; N]],
        read: impl Fn([u8; N]) -> T,
    ) -> Result<Vec<T>> {
        let mut values = Vec::with_capacity(self.items);
        for (page, cursor, count) in &self.spans {
            let found = match cursor.clone() {
                Cursor::Plain(mut rest) => take(&mut rest, count * N).map(|bytes| {
                    values.extend(page[bytes].as_chunks().0.iter().map(|&bytes| read(bytes)));
                }),
                Cursor::Indices(mut runs) => {
                    runs.read(page, *count, |indices| look_up(entries, indices, &mut values, &read))
                }
            };
            found.ok_or_else(damaged)?;
        }
        let Some(validity) = self.validity else { return Ok(values) };
        // Each moves back to its item, with no branch to mispredict.
        let (mut next, bits) = (values.len(), validity.bits());
        values.resize(self.items, T::default());
        for item in (0..self.items).rev() {
            let is_valid = bits[item / 8] >> (item % 8) & 1 == 1;
            next -= usize::from(is_valid);
            values[item] = std::hint::select_unpredictable(is_valid, values[next], T::default());
        }
        Ok(values)
    }

    fn strings(&self, width: Option<usize>) -> Result<Strings> {
        let (mut offsets, mut bytes) = (Vec::with_capacity(self.items + 1), Vec::new());
        let mut places = Vec::new();
        offsets.push(0);
        for (page, cursor, count) in &self.spans {
            places.clear();
            places.reserve(*count);
            let source = self.find_strings(page, cursor.clone(), *count, width, &mut places);
            let source = source.ok_or_else(damaged)?;
            let mut end = bytes.len();
            offsets.extend(places.iter().map(|&[_, length]| {
                end += length as usize;
                end as i64
            }));
            let more = end - bytes.len() + BLOCK;
            reserve_large(&mut bytes, more)?;
            let mut at = bytes.len();
            bytes.resize(end + BLOCK, 0);
            for &[start, length] in &places {
                copy_start(&source[start as usize..], length as usize, &mut bytes[at..]);
                at += length as usize;
            }
            bytes.truncate(end);
        }
        if let Some(validity) = self.validity {
            let (mut next, bits) = (offsets.len() - 1, validity.bits());
            offsets.resize(self.items + 1, 0);
            for item in (0..self.items).rev() {
                offsets[item + 1] = offsets[next];
                next -= usize::from(bits[item / 8] >> (item % 8) & 1);
            }
        }
        Strings::new(offsets, bytes)
    }

    /// Adds the start and length of each string, and gives the bytes that they are in.
    fn find_strings<'a>(
        &'a self,
        page: &'a [u8],
        cursor: Cursor,
        count: usize,
        width: Option<usize>,
        places: &mut Vec<[u32; 2]>,
    ) -> Option<&'a [u8]> {
        match (cursor, width) {
            (Cursor::Plain(mut rest), None) => {
                plain_strings(page, &mut rest, count, |place| places.push(place))?;
            }
            (Cursor::Plain(mut rest), Some(width)) => {
                let start = take(&mut rest, count.checked_mul(width)?)?.start;
                places.extend((0..count).map(|at| [(start + at * width) as u32, width as u32]));
            }
            (Cursor::Indices(mut runs), _) => {
                let entries = &self.dictionary?.strings;
                runs.read(page, count, |indices| look_up(entries, indices, places, |place| place))?;
                return Some(&self.dictionary?.bytes);
            }
        }
        Some(page)
    }

    /// Arrow's dates in milliseconds.
    fn days(&self) -> Result<Vec<i64>> {
        const DAY: i64 = NANOSECONDS_IN_DAY / 1_000_000;
        let days =
            self.fixed(i64::from_le_bytes)?.into_iter().map(|n| (n % DAY == 0).then_some(n / DAY));
        days.collect::<Option<_>>()
            .ok_or_else(|| Error::new(ErrorKind::Value, "a date has a time of day"))
    }

    /// Nanoseconds of a Julian day. They stay nanoseconds only if one of them needs that.
    fn old_timestamps(&self, data_type: DataType) -> Result<Values> {
        let all = self.fixed(|[clock @ .., a, b, c, d]: [u8; 12]| {
            let days = i64::from(i32::from_le_bytes([a, b, c, d])) - JULIAN_1970;
            (days, i64::from_le_bytes(clock))
        })?;
        let is_fine = all.iter().any(|(_, nanoseconds)| nanoseconds % 1000 != 0);
        let (unit, each) = if is_fine { (TimeUnit::Nano, 1) } else { (TimeUnit::Micro, 1000) };
        let ticks = all.iter().map(|&(days, nanoseconds)| {
            let whole = i128::from(days) * i128::from(NANOSECONDS_IN_DAY / each);
            i64::try_from(whole + i128::from(nanoseconds / each)).ok()
        });
        let ticks: Vec<i64> = ticks.collect::<Option<_>>().ok_or_else(|| {
            let message =
                format!("an INT96 timestamp is beyond those that timestamp[{unit}] holds");
            Error::new(ErrorKind::Value, message).with_hint("leave the column out with `columns=`")
        })?;
        let zone = if let DataType::Timestamp(_, zone) = data_type { zone } else { None };
        Ok(Logical::new(DataType::Timestamp(unit, zone), ticks.into())?.into())
    }
}

#[inline]
fn look_up<E: Copy, T: Copy>(
    entries: &[E],
    indices: Numbers,
    out: &mut Vec<T>,
    read: impl Fn(E) -> T,
) -> Option<()> {
    match indices {
        Numbers::Repeated(index, count) => {
            out.extend(repeat_n(read(*entries.get(index as usize)?), count))
        }
        Numbers::Each(indices) => {
            // One check that is vectorised, and then no branch for each index.
            let (last, count) = (entries.len().checked_sub(1)?, entries.len() as u32);
            if indices.iter().fold(false, |any, &index| any | (index >= count)) {
                return None;
            }
            out.extend(indices.iter().map(|&index| read(entries[last.min(index as usize)])));
        }
    }
    Some(())
}

fn checked(strings: Strings) -> Result<Strings> {
    let (bytes, offsets) = (&**strings.bytes(), strings.offsets());
    let starts_at =
        |text: &str| offsets.iter().all(|&offset| text.is_char_boundary(offset as usize));
    if bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok_and(starts_at) {
        return Ok(strings);
    }
    Err(malformed("a string is not UTF-8"))
}

/// Big-endian integers of any length, as the storage of decimals with so many digits.
fn decimals(stored: &Strings, digits: u8) -> Result<Values> {
    fn each<const N: usize>(stored: &Strings, mut push: impl FnMut([u8; N])) -> Result<()> {
        for bytes in stored.iter() {
            let sign = bytes.first().map_or(0, |&first| (first as i8 >> 7) as u8);
            let (padding, kept) = bytes.split_at(bytes.len().saturating_sub(N));
            let mut all = [sign; N];
            all[N - kept.len()..].copy_from_slice(kept);
            if padding.iter().any(|&byte| byte != sign) || (all[0] ^ sign) >= 0x80 {
                return Err(malformed("a decimal has more digits than its type"));
            }
            all.reverse();
            push(all);
        }
        Ok(())
    }
    let (mut integers, mut strings) = (Vec::new(), StringsBuilder::new());
    match digits {
        ..=18 => {
            each(stored, |bytes| integers.push(i64::from_le_bytes(bytes)))?;
            return Ok(integers.into());
        }
        19..=38 => each::<16>(stored, |bytes| strings.push(&bytes))?,
        _ => each::<32>(stored, |bytes| strings.push(&bytes))?,
    }
    Ok(Values::Bytes(strings.finish()))
}
