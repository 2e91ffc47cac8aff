//! Changing the type of values without changing the values.

use feedline_io::{Error, ErrorKind, Result};

use crate::values::with_buffer;
use crate::{Column, DataType, Element, Values, with_element};

pub(crate) use sealed::{Number, Wide};

/// Up to this size, float32 holds every integer.
const FIRST_GAP: f64 = (1u64 << f32::MANTISSA_DIGITS) as f64;

mod sealed {
    /// A value of any numeric type.
    #[derive(Clone, Copy, Debug)]
    pub enum Wide {
        Signed(i64),
        Unsigned(u64),
        Float(f64),
    }

    pub trait Number: Sized {
        fn widen(self) -> Wide;

        /// The nearest value, and whether that is faithful. Rounding a fraction is.
        fn nearest(wide: Wide) -> (Self, bool);
    }
}

macro_rules! integers {
    ($($variant:ident $type:ty),*) => {$(
        impl Number for $type {
            #[inline]
            fn widen(self) -> Wide {
                Wide::$variant(self.into())
            }

            #[inline]
            fn nearest(wide: Wide) -> (Self, bool) {
                let (whole, is_whole) = match wide {
                    Wide::Signed(value) => (i128::from(value), true),
                    Wide::Unsigned(value) => (i128::from(value), true),
                    Wide::Float(value) => (value.round() as i128, value.fract() == 0.0),
                };
                let nearest = whole.clamp(Self::MIN.into(), Self::MAX.into());
                (nearest as Self, is_whole && nearest == whole)
            }
        }
    )*};
}

integers!(Signed i8, Signed i16, Signed i32, Signed i64);
integers!(Unsigned u8, Unsigned u16, Unsigned u32, Unsigned u64);

macro_rules! floats {
    ($($type:ty: $from_double:expr),*) => {$(
        impl Number for $type {
            #[inline]
            fn widen(self) -> Wide {
                Wide::Float(self.into())
            }

            #[inline]
            fn nearest(wide: Wide) -> (Self, bool) {
                let fits = |size: u64| size.leading_zeros() + size.trailing_zeros() + Self::MANTISSA_DIGITS >= 64;
                match wide {
                    Wide::Signed(value) => (value as Self, fits(value.unsigned_abs())),
                    Wide::Unsigned(value) => (value as Self, fits(value)),
                    Wide::Float(value) => $from_double(value),
                }
            }
        }
    )*};
}

floats!(f32: nearest_single, f64: |double| (double, true));

/// A double's fraction may be rounded away, even up to the next integer, but its whole part must be
/// one that float32 holds: ids and times would merge otherwise. From 2^63 on a double is a measure
/// and no count, so there it only has to stay finite.
///
/// It has no branch and no call to `trunc`, so that a loop over it is vectorised on any processor.
#[inline]
fn nearest_single(double: f64) -> (f32, bool) {
    const LAST_COUNT: f64 = (1u64 << 63) as f64;
    let (single, size) = (double as f32, double.abs());
    // Beyond the first gap, a whole part that float32 holds is also the nearest value.
    let cut = size - f64::from(single).abs();
    let changes_whole = (size > FIRST_GAP) & (size < LAST_COUNT) & !(0.0..1.0).contains(&cut);
    (single, !(changes_whole | (cut == f64::NEG_INFINITY)))
}

impl Number for bool {
    #[inline]
    fn widen(self) -> Wide {
        Wide::Unsigned(self.into())
    }

    #[inline]
    fn nearest(wide: Wide) -> (Self, bool) {
        let (value, _) = f64::nearest(wide);
        (value != 0.0, value == 0.0 || value == 1.0)
    }
}

/// Appends the nearest values, and counts those that are not faithful.
fn append_nearest<S: Element, T: Element>(values: &[S], out: &mut Vec<T>) -> u64 {
    // Nearly all doubles are small, and seeing that takes half the time of the whole rule.
    let is_suspect = |wide| match wide {
        Wide::Float(double) if T::TYPE == DataType::F32 => double.abs() > FIRST_GAP,
        _ => !T::nearest(wide).1,
    };
    let mut has_suspects = false;
    // Two plain loops are vectorised, and the second finds its block in the cache.
    for block in values.chunks(1024) {
        out.extend(block.iter().map(|value| T::nearest(value.widen()).0));
        has_suspects |= block.iter().fold(false, |any, value| any | is_suspect(value.widen()));
    }
    if !has_suspects {
        return 0;
    }
    values.iter().filter(|value| !T::nearest(value.widen()).1).count() as u64
}

/// A number in another type, by the rule of [`Column::cast`].
#[doc(hidden)]
#[inline]
pub fn cast_number<S: Element, T: Element>(value: S) -> Result<T> {
    let (nearest, is_faithful) = T::nearest(value.widen());
    if is_faithful { Ok(nearest) } else { Err(change_error(value, nearest)) }
}

#[cold]
fn change_error<S: Element, T: Element>(value: S, nearest: T) -> Error {
    // The shortest form of a float32 would hide the digits that change.
    let nearest = match nearest.widen() {
        Wide::Float(float) => format!("{float:?}"),
        _ => nearest.to_string(),
    };
    Error::new(ErrorKind::Value, format!("{value:?} would become {nearest} as {}", T::TYPE))
}

impl Column {
    /// The column with values of another type, and no copy if it has that type already.
    ///
    /// A double's fraction is rounded to fit `float32`, and so is a double of 2^63 or more. Any
    /// other change of value is an error whose record is the row;
    /// [`Batch::locate_in_column`](crate::Batch::locate_in_column) turns that into a place in the
    /// input.
    ///
    /// Times and decimals are printed to text and parsed from it. A decimal or a duration, in
    /// seconds, becomes a number; an integer becomes a time by counting its units from 1970.
    /// As text, a JSON string loses its quotes and escapes.
    pub fn cast(&self, to: DataType) -> Result<Self> {
        self.cast_counting(to, false).map(|(column, _)| column)
    }

    /// As [`cast`](Self::cast), but takes the nearest value and counts the changes.
    pub fn cast_lossy(&self, to: DataType) -> Result<(Self, u64)> {
        self.cast_counting(to, true)
    }

    /// [`cast_lossy`](Self::cast_lossy) if `lossy`, and otherwise [`cast`](Self::cast).
    #[doc(hidden)]
    pub fn cast_counting(&self, to: DataType, lossy: bool) -> Result<(Self, u64)> {
        let from = self.data_type();
        let impossible = || Error::new(ErrorKind::Schema, format!("{from} cannot become {to}"));
        if from == to {
            return Ok((self.clone(), 0));
        }
        if from.is_logical() || to.is_logical() {
            return self.cast_logical(to, lossy)?.ok_or_else(impossible);
        }
        let (values, changed) = with_buffer!(self.values(), buffer => {
            with_element!(to, T => self.cast_numbers::<_, T>(buffer, lossy)?, _ => {
                return Err(impossible());
            })
        }, strings => {
            if !matches!(to, DataType::Text | DataType::Bytes) {
                return Err(impossible());
            }
            if let Some(index) = strings.iter().position(|string| str::from_utf8(string).is_err()) {
                let error = Error::new(ErrorKind::Value, "the bytes are not UTF-8 text");
                return Err(error.at_record(self.row_of_value(index) as u64));
            }
            (Values::from_strings(to, strings.clone()), 0)
        }, _ => return Err(impossible()));
        Ok((self.with_values(values), changed))
    }

    fn cast_numbers<S: Element, T: Element>(
        &self,
        from: &[S],
        lossy: bool,
    ) -> Result<(Values, u64)> {
        let mut converted = Vec::<T>::with_capacity(from.len());
        let mut changed = append_nearest(from, &mut converted);
        if changed > 0 && (!lossy || self.validity().is_some() || self.has_null_items()) {
            // What lies under a null is no value.
            let indexes = (0..from.len()).filter(|&index| !T::nearest(from[index].widen()).1);
            let mut real = indexes.filter(|&index| self.is_value_valid(index));
            if !lossy && let Some(index) = real.next() {
                let error = change_error(from[index], converted[index]);
                return Err(error.at_record(self.row_of_value(index) as u64));
            }
            changed = real.count() as u64;
        }
        Ok((converted.into(), changed))
    }
}
