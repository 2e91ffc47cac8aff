//! NumPy's `datetime64` and `timedelta64`, which count in more units than columns do.

use feedline_columns::{Column, DataType, Layout, Logical, TimeUnit, Validity, Values};
use feedline_io::{Error, ErrorKind, Result};

/// NumPy's "not a time".
const NAT: i64 = i64::MIN;

/// Whether NumPy has a type for these times or durations. It knows no zones.
pub fn is_numpy_time(data_type: DataType) -> bool {
    matches!(data_type, DataType::Date | DataType::Timestamp(_, None) | DataType::Duration(_))
}

/// What one count of a NumPy unit is in a column.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub(super) data_type: DataType,
    factor: i64,
    /// Whether that many months are meant, and not the type's own units.
    is_in_months: bool,
}

impl Step {
    /// For a unit such as `ms` or `15m`. No type has units under a nanosecond, or lasts for months.
    pub(super) fn of(is_duration: bool, unit: &str) -> Option<Self> {
        let (digits, name) = unit.split_at(unit.find(|it: char| !it.is_ascii_digit())?);
        let of_unit = |unit| {
            if is_duration { DataType::Duration(unit) } else { DataType::Timestamp(unit, None) }
        };
        let (data_type, factor) = match (name, is_duration) {
            ("Y", false) => (DataType::Date, 12),
            ("M" | "D", false) => (DataType::Date, 1),
            ("W", false) => (DataType::Date, 7),
            ("W", true) => (of_unit(TimeUnit::Second), 7 * 86_400),
            ("D", true) => (of_unit(TimeUnit::Second), 86_400),
            ("h", _) => (of_unit(TimeUnit::Second), 3600),
            ("m", _) => (of_unit(TimeUnit::Second), 60),
            ("s" | "ms" | "us" | "ns", _) => (of_unit(name.parse().ok()?), 1),
            _ => return None,
        };
        let multiple = if digits.is_empty() { 1 } else { digits.parse::<u32>().ok()? };
        let is_in_months = matches!(name, "Y" | "M");
        Some(Self { data_type, factor: factor * i64::from(multiple), is_in_months })
    }

    /// An error's record is the count's place.
    pub(super) fn values(self, counts: &[i64]) -> Result<Values> {
        let scaled = (0..).zip(counts).map(|(at, &count)| match count {
            NAT => Ok(0),
            _ => count.checked_mul(self.factor).ok_or_else(|| {
                let message = format!("{count} is beyond the range of {}", self.data_type);
                Error::new(ErrorKind::Value, message).at_record(at)
            }),
        });
        let ticks = scaled.collect::<Result<Vec<_>>>()?;
        if !self.is_in_months {
            return Ok(Logical::new(self.data_type, ticks.into())?.into());
        }
        let first_day = |month: &i64| {
            format!("{:04}-{:02}-01", 1970 + month.div_euclid(12), 1 + month.rem_euclid(12))
        };
        let days = Column::scalars(Vec::from_iter(ticks.iter().map(first_day)));
        Ok(days.cast(DataType::Date)?.values().clone())
    }
}

/// The dense column, with a null for each of its `counts` that is no time.
pub(super) fn with_nulls(column: Column, counts: &[i64]) -> Column {
    let validity: Validity = counts.iter().map(|&count| count != NAT).collect();
    match column.layout().depth().checked_sub(1) {
        None => column.with_validity(validity),
        Some(level) => column.with_item_validity(level, validity),
    }
}

/// NumPy's name for the type, without its byte order.
pub(super) fn name_of(data_type: DataType) -> Option<String> {
    match data_type {
        DataType::Date => Some("M8[D]".into()),
        DataType::Timestamp(unit, None) => Some(format!("M8[{unit}]")),
        DataType::Duration(unit) => Some(format!("m8[{unit}]")),
        _ => None,
    }
}

/// A dense column of times as the integers that NumPy stores.
pub(super) fn counts_of(column: &Column) -> Result<Column> {
    let Layout::Dense(shape) = column.layout() else {
        return Err(Error::new(ErrorKind::Schema, "an array of times needs rows of one length"));
    };
    let mut counts = column.values().stored().as_slice::<i64>().unwrap_or_default().to_vec();
    let nulls = column.validity().into_iter().flat_map(Validity::nulls);
    nulls.for_each(|row| counts[column.row_range(row)].fill(NAT));
    for level in 0..shape.len() {
        let each: usize = shape[level + 1..].iter().product();
        let nulls = column.item_validity(level).into_iter().flat_map(Validity::nulls);
        nulls.for_each(|item| counts[item * each..][..each].fill(NAT));
    }
    Column::dense(counts, column.rows(), shape)
}
