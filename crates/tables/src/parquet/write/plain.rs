//! The values of a leaf in the `PLAIN` encoding, and their statistics.

use std::cmp::Ordering;
use std::ops::Range;

use feedline_columns::arrow_60::arrow_schema::DataType as ArrowType;
use feedline_columns::arrow_60::data_type;
use feedline_columns::{Column, DataType, Values};
use feedline_io::{Error, ErrorKind, Result, reserve_expected};
use half::f16;
use parquet::basic::{SortOrder, Type as Physical};
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescriptor;

use crate::parquet::copy::{BLOCK, copy_start};
use crate::parquet::tree::width;
use crate::parquet::{JULIAN_1970, NANOSECONDS_IN_DAY};

/// The extremes of strings are cut to this length.
const LONGEST_EXTREME: usize = 64;

/// Values end to end, each string behind its length. A boolean is still a whole byte.
pub(super) struct Plain {
    pub(super) bytes: Vec<u8>,
    /// That of every value, unless they are strings.
    pub(super) width: Option<usize>,
    /// Where each string starts, and the last ends.
    starts: Vec<usize>,
    count: usize,
    /// The length of the longest string.
    longest: usize,
}

impl Plain {
    pub(super) fn new(leaf: &ColumnDescriptor) -> Self {
        Self { bytes: Vec::new(), width: width(leaf), starts: vec![0], count: 0, longest: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.count
    }

    /// The bytes of some values.
    #[inline]
    pub(super) fn range(&self, values: Range<usize>) -> &[u8] {
        match self.width {
            Some(width) => &self.bytes[values.start * width..values.end * width],
            None => &self.bytes[self.starts[values.start]..self.starts[values.end]],
        }
    }

    /// One value, without its length.
    #[inline]
    pub(super) fn get(&self, index: usize) -> &[u8] {
        &self.range(index..index + 1)[if self.width.is_some() { 0 } else { 4 }..]
    }

    /// If all are strings of up to 15 bytes, each as a number that sorts as its bytes do.
    #[inline]
    pub(super) fn shorts(&self) -> Option<impl Iterator<Item = u128>> {
        let short = |ends: &[usize]| {
            let (rest, length) = (&self.bytes[ends[0] + 4..], ends[1] - ends[0] - 4);
            let block = rest.first_chunk().copied();
            let block =
                block.unwrap_or_else(|| std::array::from_fn(|at| *rest.get(at).unwrap_or(&0)));
            u128::from_be_bytes(block) & !(u128::MAX >> (8 * length)) | length as u128
        };
        (self.width.is_none() && self.longest < 16).then(|| self.starts.windows(2).map(short))
    }

    /// Makes room for about so many bytes and values, since growing would copy them again and again.
    pub(super) fn expect(&mut self, bytes: usize, values: usize) {
        reserve_expected(&mut self.bytes, bytes + BLOCK);
        reserve_expected(&mut self.starts, if self.width.is_none() { values } else { 0 });
    }

    #[inline]
    pub(super) fn push(&mut self, value: &[u8]) {
        if self.width.is_none() {
            self.bytes.extend((value.len() as u32).to_le_bytes());
            self.starts.push(self.bytes.len() + value.len());
        }
        self.bytes.extend_from_slice(value);
        (self.count, self.longest) = (self.count + 1, self.longest.max(value.len()));
    }

    /// Adds the strings between these offsets in `bytes`, unless one does not fit. Gives its place then.
    fn push_strings(&mut self, offsets: &[i64], bytes: &[u8]) -> Result<(), usize> {
        let lengths = || offsets.windows(2).map(|ends| (ends[1] - ends[0]) as usize);
        let longest = lengths().max().unwrap_or(0);
        if self.width.is_some() || longest > i32::MAX as usize {
            let misfits = |length| self.width.map_or(length > i32::MAX as usize, |it| it != length);
            lengths().position(misfits).map_or(Ok(()), Err)?;
        }
        let (count, content) =
            (offsets.len() - 1, offsets[0] as usize..offsets[offsets.len() - 1] as usize);
        (self.count, self.longest) = (self.count + count, self.longest.max(longest));
        if self.width.is_some() {
            self.bytes.extend_from_slice(&bytes[content]);
            return Ok(());
        }
        let mut at = self.bytes.len();
        self.bytes.resize(at + 4 * count + content.len() + BLOCK, 0);
        let room = &mut self.bytes[..];
        self.starts.extend(offsets.iter().zip(lengths()).map(|(&start, length)| {
            room[at..at + 4].copy_from_slice(&(length as u32).to_le_bytes());
            copy_start(&bytes[start as usize..], length, &mut room[at + 4..]);
            at += 4 + length;
            at
        }));
        self.bytes.truncate(at);
        Ok(())
    }

    /// Adds these rows of a column of scalars. The record of an error is the row.
    pub(super) fn extend(
        &mut self,
        column: &Column,
        rows: &[Range<usize>],
        leaf: &ColumnDescriptor,
        arrow: &ArrowType,
    ) -> Result<()> {
        use Physical::*;
        let Some(first) = rows.iter().find(|rows| !rows.is_empty()) else { return Ok(()) };
        let (physical, own) = (leaf.physical_type(), column.data_type());
        let misfit = |row: usize| {
            let message = format!("the value does not fit {arrow}, as which the column is stored");
            Error::new(ErrorKind::Value, message).at_record(row as u64)
        };
        let wanted =
            if physical == INT96 || own == DataType::Json { Some(own) } else { data_type(arrow) };
        let column = column.cast(wanted.ok_or_else(|| misfit(first.start))?)?;
        let each = || rows.iter().flat_map(Range::clone);
        match (physical, column.values(), column.values().stored()) {
            (BOOLEAN, Values::Bool(all), _) => self.fixed(all, rows, |flag| [u8::from(flag)]),
            (INT32, Values::I8(all), _) => self.fixed(all, rows, |n| i32::from(n).to_le_bytes()),
            (INT32, Values::I16(all), _) => self.fixed(all, rows, |n| i32::from(n).to_le_bytes()),
            (INT32, Values::I32(all), _) => self.fixed(all, rows, i32::to_le_bytes),
            (INT32, Values::U8(all), _) => self.fixed(all, rows, |n| u32::from(n).to_le_bytes()),
            (INT32, Values::U16(all), _) => self.fixed(all, rows, |n| u32::from(n).to_le_bytes()),
            (INT32, Values::U32(all), _) => self.fixed(all, rows, u32::to_le_bytes),
            (INT32, _, Values::I64(all)) => {
                let all = &**all;
                each()
                    .find(|&row| i32::try_from(all[row]).is_err())
                    .map_or(Ok(()), |row| Err(misfit(row)))?;
                self.fixed(all, rows, |n| (n as i32).to_le_bytes());
            }
            (INT64, _, Values::I64(days)) if *arrow == ArrowType::Date64 => {
                self.fixed(days, rows, |n| {
                    n.saturating_mul(NANOSECONDS_IN_DAY / 1_000_000).to_le_bytes()
                });
            }
            (INT64, _, Values::I64(all)) => self.fixed(all, rows, i64::to_le_bytes),
            (INT64, Values::U64(all), _) => self.fixed(all, rows, u64::to_le_bytes),
            (INT96, _, Values::I64(all)) => {
                let DataType::Timestamp(unit, _) = own else { return Err(misfit(first.start)) };
                let day = unit.per_second() * 86_400;
                self.fixed(all, rows, |ticks| {
                    let (mut bytes, clock) =
                        ([0; 12], ticks.rem_euclid(day) * (NANOSECONDS_IN_DAY / day));
                    bytes[..8].copy_from_slice(&clock.to_le_bytes());
                    bytes[8..].copy_from_slice(
                        &((ticks.div_euclid(day) + JULIAN_1970) as i32).to_le_bytes(),
                    );
                    bytes
                });
            }
            (FLOAT, Values::F32(all), _) => self.fixed(all, rows, f32::to_le_bytes),
            (DOUBLE, Values::F64(all), _) => self.fixed(all, rows, f64::to_le_bytes),
            (FIXED_LEN_BYTE_ARRAY, _, Values::F32(all)) => {
                self.fixed(all, rows, |float| f16::from_f32(float).to_le_bytes());
            }
            (_, Values::Logical(decimals), _) if own != DataType::Json => {
                let width = self.width.unwrap_or(if leaf.type_precision() <= 38 { 16 } else { 32 });
                let mut stored = Vec::with_capacity(width);
                for row in each() {
                    let bytes = decimals.decimal_bytes(row);
                    let sign = (bytes[31] as i8 >> 7) as u8;
                    stored.clear();
                    stored
                        .extend((0..width).rev().map(|at| bytes.get(at).copied().unwrap_or(sign)));
                    let is_cut = bytes.iter().skip(width).any(|&byte| byte != sign);
                    if is_cut || stored.first().is_none_or(|first| first ^ sign >= 0x80) {
                        return Err(misfit(row));
                    }
                    self.push(&stored);
                }
            }
            (_, _, Values::Text(all) | Values::Bytes(all)) => {
                let (offsets, bytes) = (&**all.offsets(), &**all.bytes());
                for rows in rows {
                    let pushed = self.push_strings(&offsets[rows.start..=rows.end], bytes);
                    pushed.map_err(|place| misfit(rows.start + place))?;
                }
            }
            _ => return Err(misfit(first.start)),
        }
        Ok(())
    }

    fn fixed<T: Copy, const N: usize>(
        &mut self,
        all: &[T],
        rows: &[Range<usize>],
        bytes: impl Fn(T) -> [u8; N],
    ) {
        let (start, count) = (self.bytes.len(), rows.iter().map(Range::len).sum::<usize>());
        self.bytes.resize(start + count * N, 0);
        let mut room = self.bytes[start..].as_chunks_mut().0;
        for rows in rows {
            let places = room.split_off_mut(..rows.len()).unwrap_or_default();
            places
                .iter_mut()
                .zip(&all[rows.clone()])
                .for_each(|(place, &value)| *place = bytes(value));
        }
        self.count += count;
    }

    /// The statistics of a chunk with these values, or with these among its values.
    pub(super) fn statistics(&self, leaf: &ColumnDescriptor, nulls: u64, nans: u64) -> Statistics {
        use Physical::*;
        fn stated<T>(ends: Option<(T, T)>, nulls: u64) -> ValueStatistics<T> {
            let (least, most) = ends.unzip();
            ValueStatistics::new(least, most, None, Some(nulls), false)
        }
        let (order, bytes) = (leaf.sort_order(), &self.bytes[..]);
        // The crate has signed types for unsigned numbers too.
        let flip = if order == SortOrder::UNSIGNED { i64::MIN } else { 0 };
        match leaf.physical_type() {
            BOOLEAN => {
                Statistics::Boolean(stated(ends(bytes, |[byte]| Some(byte != 0), Ord::cmp), nulls))
            }
            INT32 => {
                let flip = (flip >> 32) as i32;
                let ends = ends(bytes, |bytes| Some(i32::from_le_bytes(bytes) ^ flip), Ord::cmp);
                Statistics::Int32(
                    stated(ends.map(|(a, b)| (a ^ flip, b ^ flip)), nulls)
                        .with_backwards_compatible_min_max(flip == 0),
                )
            }
            INT64 => {
                let ends = ends(bytes, |bytes| Some(i64::from_le_bytes(bytes) ^ flip), Ord::cmp);
                Statistics::Int64(
                    stated(ends.map(|(a, b)| (a ^ flip, b ^ flip)), nulls)
                        .with_backwards_compatible_min_max(flip == 0),
                )
            }
            FLOAT => {
                let ends = ends(
                    bytes,
                    |bytes| Some(f32::from_le_bytes(bytes)).filter(|n| !n.is_nan()),
                    f32::total_cmp,
                );
                Statistics::Float(stated(ends, nulls).with_nan_count(Some(nans)))
            }
            DOUBLE => {
                let ends = ends(
                    bytes,
                    |bytes| Some(f64::from_le_bytes(bytes)).filter(|n| !n.is_nan()),
                    f64::total_cmp,
                );
                Statistics::Double(stated(ends, nulls).with_nan_count(Some(nans)))
            }
            INT96 => Statistics::Int96(stated(None, nulls)),
            physical => {
                let all = || (0..self.count).map(|index| self.get(index));
                let signed = |bytes: &&[u8]| bytes.first().map(|&first| first as i8);
                let by_sign =
                    |a: &&[u8], b: &&[u8]| signed(a).cmp(&signed(b)).then_with(|| a.cmp(b));
                let ends = match order {
                    SortOrder::UNSIGNED => match self.shorts() {
                        Some(shorts) => {
                            places_of_ends(shorts).map(|(a, b)| (self.get(a), self.get(b)))
                        }
                        None => all().min().zip(all().max()),
                    },
                    SortOrder::SIGNED if leaf.type_precision() > 0 => {
                        all().min_by(by_sign).zip(all().max_by(by_sign))
                    }
                    _ => None,
                };
                let is_exact = ends.is_some_and(|(a, b)| a.len().max(b.len()) <= LONGEST_EXTREME);
                let ends = ends.filter(|_| is_exact || physical == BYTE_ARRAY).and_then(shortened);
                let ends =
                    ends.map(|(least, most)| (ByteArray::from(least), ByteArray::from(most)));
                if physical == BYTE_ARRAY {
                    let stated = stated(ends, nulls).with_min_is_exact(is_exact);
                    return Statistics::ByteArray(stated.with_max_is_exact(is_exact));
                }
                let ends =
                    ends.map(|(a, b)| (FixedLenByteArray::from(a), FixedLenByteArray::from(b)));
                Statistics::FixedLenByteArray(stated(ends, nulls))
            }
        }
    }

    /// How many values are NaN.
    pub(super) fn nans(&self, leaf: &ColumnDescriptor) -> u64 {
        let count = match leaf.physical_type() {
            Physical::FLOAT => {
                self.bytes.as_chunks().0.iter().filter(|&&n| f32::from_le_bytes(n).is_nan()).count()
            }
            Physical::DOUBLE => {
                self.bytes.as_chunks().0.iter().filter(|&&n| f64::from_le_bytes(n).is_nan()).count()
            }
            _ => 0,
        };
        count as u64
    }
}

/// The least and the greatest of the values that `read` gives.
fn ends<const N: usize, T: Copy>(
    bytes: &[u8],
    read: impl Fn([u8; N]) -> Option<T>,
    order: impl Fn(&T, &T) -> Ordering,
) -> Option<(T, T)> {
    let mut values = bytes.as_chunks().0.iter().filter_map(|&bytes| read(bytes));
    let first = values.next()?;
    Some(values.fold((first, first), |(least, most), value| {
        (std::cmp::min_by(least, value, &order), std::cmp::max_by(most, value, &order))
    }))
}

/// Where the least and the greatest are.
fn places_of_ends(keys: impl Iterator<Item = u128>) -> Option<(usize, usize)> {
    let mut keys = keys.zip(0..);
    let mut least = keys.next()?;
    let mut most = least;
    for key in keys {
        if key.0 < least.0 {
            least = key;
        } else if key.0 > most.0 {
            most = key;
        }
    }
    Some((least.1, most.1))
}

/// Short strings that are still bounds, and still UTF-8 if these were.
fn shortened((least, most): (&[u8], &[u8])) -> Option<(Vec<u8>, Vec<u8>)> {
    let starts_character = |at: &usize| least.get(*at).is_none_or(|&byte| byte as i8 >= -0x40);
    let end = (0..=least.len().min(LONGEST_EXTREME)).rfind(starts_character).unwrap_or(0);
    if most.len() <= LONGEST_EXTREME {
        return Some((least[..end].into(), most.into()));
    }
    let last = most[..LONGEST_EXTREME].iter().rposition(|&byte| byte < 0x7f)?;
    Some((least[..end].into(), [&most[..last], &[most[last] + 1]].concat()))
}
