//! Changing the type of values without changing the values.

use feedline_io::{Error, ErrorKind, Result};

use crate::values::with_buffer;
use crate::{Column, DataType, Element, Values, with_element};

pub(crate) use sealed::{Number, Wide};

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

        /// The nearest value, and whether that is faithful. Rounding a float is.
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
    ($($type:ty),*) => {$(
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
                    Wide::Float(value) => (value as Self, (value as Self).is_finite() == value.is_finite()),
                }
            }
        }
    )*};
}

floats!(f32, f64);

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

/// The nearest values, and how many of them are not faithful.
fn nearest<S: Element, T: Element>(values: &[S]) -> (Vec<T>, u64) {
    let mut changed = 0;
    let converted = values.iter().map(|value| {
        let (nearest, is_faithful) = T::nearest(value.widen());
        changed += u64::from(!is_faithful);
        nearest
    });
    (converted.collect(), changed)
}

/// The index of each value that a cast would change, with a description.
fn changes<S: Element, T: Element>(values: &[S]) -> impl Iterator<Item = (usize, String)> {
    values.iter().enumerate().filter_map(|(index, value)| {
        let (nearest, is_faithful) = T::nearest(value.widen());
        (!is_faithful)
            .then(|| (index, format!("{value:?} would become {nearest:?} as {}", T::TYPE)))
    })
}

impl Column {
    /// The column with values of another type, and no copy if it has that type already.
    ///
    /// A double is rounded to a float. Any other change of value is an error whose record is the
    /// row; [`Batch::locate_in_column`](crate::Batch::locate_in_column) turns that into a place in
    /// the input.
    pub fn cast(&self, to: DataType) -> Result<Self> {
        self.cast_counting(to, false).map(|(column, _)| column)
    }

    /// As [`cast`](Self::cast), but takes the nearest value and counts the changes.
    pub fn cast_lossy(&self, to: DataType) -> Result<(Self, u64)> {
        self.cast_counting(to, true)
    }

    pub(crate) fn cast_counting(&self, to: DataType, lossy: bool) -> Result<(Self, u64)> {
        let from = self.data_type();
        let impossible = || Error::new(ErrorKind::Schema, format!("{from} cannot become {to}"));
        if from == to {
            return Ok((self.clone(), 0));
        }
        let (values, changed) = with_buffer!(self.values(), buffer => {
            with_element!(to, T => self.cast_numbers::<_, T>(buffer, lossy)?, _ => {
                return Err(impossible());
            })
        }, strings => {
            if to.is_numeric() {
                return Err(impossible());
            }
            if let Some(index) = strings.iter().position(|string| str::from_utf8(string).is_err()) {
                let error = Error::new(ErrorKind::Value, "the bytes are not UTF-8 text");
                return Err(error.at_record(self.row_of_value(index) as u64));
            }
            (Values::from_strings(to, strings.clone()), 0)
        });
        Ok((self.with_values(values), changed))
    }

    fn cast_numbers<S: Element, T: Element>(
        &self,
        from: &[S],
        lossy: bool,
    ) -> Result<(Values, u64)> {
        let (converted, mut changed) = nearest::<S, T>(from);
        if changed > 0 && (!lossy || self.validity().is_some()) {
            // What lies under a null is no value.
            let rows =
                changes::<S, T>(from).map(|(index, change)| (self.row_of_value(index), change));
            let mut real = rows.filter(|(row, _)| self.is_valid(*row)).peekable();
            if let Some((row, change)) = real.next_if(|_| !lossy) {
                return Err(Error::new(ErrorKind::Value, change)
                    .at_record(row as u64)
                    .with_hint("choose a wider type with --dtype, or accept that with --lossy"));
            }
            changed = real.count() as u64;
        }
        Ok((converted.into(), changed))
    }
}
