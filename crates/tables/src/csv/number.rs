//! The three types that numeric cells are parsed as.

use std::ops::Range;

use feedline_columns::{DataType, Element};

use super::cell::{Cell, Spelling, fits_float, plain_float};
use crate::text::digits;

/// The type that a column is parsed as, before it is cast to its own.
pub(super) fn parsed_as(data_type: DataType) -> DataType {
    match data_type {
        DataType::U64 | DataType::Text | DataType::Bytes => data_type,
        DataType::F32 | DataType::F64 => DataType::F64,
        _ if data_type.is_plain() => DataType::I64,
        _ => DataType::Text,
    }
}

/// A type that cells are parsed as.
pub(super) trait Number: Element {
    /// The value of a plainly written cell.
    fn plain(text: &[u8], cell: Range<usize>, point: u8) -> Option<Self>;

    /// The nearest `f64`, which is exact for a plainly written cell.
    fn as_float(self) -> f64;

    /// The value, if inference would have chosen this type for the cell.
    fn exact(cell: Cell, text: &[u8]) -> Option<Self>;

    /// The value of any other cell, for a caller who asked for this type.
    fn on_request(cell: Cell, text: &[u8]) -> Option<Self>;
}

/// Fills in the values of plainly written cells, and appends the others with their indexes to `left`.
///
/// It is the inner loop, and kept apart so that all that it needs stays in registers.
#[inline(never)]
pub(super) fn read_plain<T: Number>(
    text: &[u8],
    cells: impl Iterator<Item = Range<usize>>,
    spelling: &Spelling,
    values: &mut [T],
    left: &mut Vec<(usize, Range<usize>)>,
) {
    let (point, has_missing) = (spelling.marks.point(), spelling.has_missing_numbers());
    for (at, (value, cell)) in values.iter_mut().zip(cells).enumerate() {
        match T::plain(text, cell.clone(), point) {
            Some(number) if !(has_missing && spelling.is_missing_number(number.as_float())) => {
                *value = number
            }
            _ => left.push((at, cell)),
        }
    }
}

impl Number for i64 {
    fn as_float(self) -> f64 {
        self as f64
    }

    #[inline(always)]
    fn plain(text: &[u8], cell: Range<usize>, _: u8) -> Option<Self> {
        digits::integer(text, cell)
    }

    fn exact(cell: Cell, _: &[u8]) -> Option<Self> {
        if let Cell::Integer(integer) = cell { Some(integer) } else { None }
    }

    fn on_request(cell: Cell, _: &[u8]) -> Option<Self> {
        match cell {
            Cell::Padded(integer) => Some(integer),
            Cell::Float(float) | Cell::Code(float)
                if float.fract() == 0.0 && float.abs() < digits::EXACT as f64 =>
            {
                Some(float as i64)
            }
            _ => None,
        }
    }
}

impl Number for u64 {
    fn as_float(self) -> f64 {
        self as f64
    }

    #[inline(always)]
    fn plain(text: &[u8], cell: Range<usize>, point: u8) -> Option<Self> {
        i64::plain(text, cell, point)?.try_into().ok()
    }

    fn exact(_: Cell, text: &[u8]) -> Option<Self> {
        str::from_utf8(text).ok()?.parse().ok()
    }

    fn on_request(cell: Cell, text: &[u8]) -> Option<Self> {
        i64::exact(cell, text).or(i64::on_request(cell, text))?.try_into().ok()
    }
}

impl Number for f64 {
    fn as_float(self) -> f64 {
        self
    }

    #[inline(always)]
    fn plain(text: &[u8], cell: Range<usize>, point: u8) -> Option<Self> {
        plain_float(text, cell, point)
    }

    fn exact(cell: Cell, text: &[u8]) -> Option<Self> {
        match cell {
            Cell::Integer(0) | Cell::Padded(0) if text.starts_with(b"-") => Some(-0.0),
            Cell::Integer(n) | Cell::Padded(n) if fits_float(n) => Some(n as f64),
            Cell::Float(float) => Some(float),
            _ => None,
        }
    }

    fn on_request(cell: Cell, _: &[u8]) -> Option<Self> {
        match cell {
            Cell::Integer(integer) | Cell::Padded(integer) => Some(integer as f64),
            Cell::Long(nearest) | Cell::Code(nearest) => Some(nearest),
            _ => None,
        }
    }
}
