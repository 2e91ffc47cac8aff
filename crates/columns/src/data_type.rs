//! The types of values, and their names.

use std::fmt;
use std::str::FromStr;

use feedline_io::options::{Kind, Value, only_text};
use feedline_io::{Error, ErrorKind, Result};

/// The type of a column's values.
///
/// Its text form is NumPy's name for a number, or `text`, `bytes`, `json`, `date`, `time[us]`,
/// `timestamp[ms]`, `timestamp[ms, UTC]`, `duration[s]` or `decimal(10, 2)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DataType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    /// UTF-8 strings.
    Text,
    /// Strings of any bytes.
    Bytes,
    F16,
    /// Days since 1970.
    Date,
    /// Units since midnight.
    Time(TimeUnit),
    /// Units since 1970. With a zone it is an instant, counted in UTC; without one, a clock's reading.
    Timestamp(TimeUnit, Option<Zone>),
    Duration(TimeUnit),
    /// The number of digits, up to 76, and how many of them follow the point.
    Decimal(u8, i8),
    /// The text of any JSON value.
    Json,
    /// A value of each of the [`fields`](crate::Field::fields).
    Struct,
    /// A key and its value. The innermost list of them is one map.
    Map,
}

const PLAIN: [(DataType, &str); 13] = [
    (DataType::Bool, "bool"),
    (DataType::I8, "int8"),
    (DataType::I16, "int16"),
    (DataType::I32, "int32"),
    (DataType::I64, "int64"),
    (DataType::U8, "uint8"),
    (DataType::U16, "uint16"),
    (DataType::U32, "uint32"),
    (DataType::U64, "uint64"),
    (DataType::F32, "float32"),
    (DataType::F64, "float64"),
    (DataType::Text, "text"),
    (DataType::Bytes, "bytes"),
];

impl DataType {
    pub(crate) const MOST_DIGITS: u8 = 76;

    /// Whether its values are [`Element`](crate::Element)s: booleans, integers, `F32` or `F64`.
    pub fn is_numeric(self) -> bool {
        crate::with_element!(self, _T => true, _ => false)
    }

    /// Whether it is `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether it is numeric, text or bytes, which every format holds.
    pub fn is_plain(self) -> bool {
        self.is_numeric() || matches!(self, Self::Text | Self::Bytes)
    }

    /// Whether its values are a [`Logical`](crate::Logical).
    pub fn is_logical(self) -> bool {
        !self.is_plain() && !self.is_nested()
    }

    /// Whether it is `Struct` or `Map`.
    pub fn is_nested(self) -> bool {
        matches!(self, Self::Struct | Self::Map)
    }

    /// Whether [`Logical::print`](crate::Logical::print) gives a number.
    pub fn prints_as_number(self) -> bool {
        matches!(self, Self::F16 | Self::Duration(_) | Self::Decimal(..))
    }

    /// The plain type that a logical one is stored as, or else the type itself.
    pub fn storage(self) -> Self {
        match self {
            Self::F16 => Self::F32,
            Self::Date | Self::Time(_) | Self::Timestamp(..) | Self::Duration(_) => Self::I64,
            Self::Decimal(..=18, _) => Self::I64,
            Self::Decimal(..) => Self::Bytes,
            Self::Json => Self::Text,
            other => other,
        }
    }

    /// The plain type that takes a logical one's place in a format that lacks it.
    pub fn stand_in(self) -> Self {
        match self {
            Self::F16 => Self::F32,
            Self::Decimal(_, 0) => Self::I64,
            Self::Decimal(..) | Self::Duration(_) => Self::F64,
            Self::Date | Self::Time(_) | Self::Timestamp(..) | Self::Json => Self::Text,
            other => other,
        }
    }

    /// A type for the values of both: their own if they agree, the finer of two times or decimals,
    /// or else `I64`, `F64`, `Text` or `Bytes`. Numbers and strings have none, nor have
    /// timestamps with a zone and without one.
    pub fn common(self, other: Self) -> Option<Self> {
        use DataType::*;
        match (self, other) {
            _ if self == other => Some(self),
            (Struct | Map, _) | (_, Struct | Map) => None,
            (Time(a), Time(b)) => Some(Time(a.max(b))),
            (Duration(a), Duration(b)) => Some(Duration(a.max(b))),
            (Timestamp(a, here), Timestamp(b, there)) if here.is_some() == there.is_some() => {
                Some(Timestamp(a.max(b), if here == there { here } else { Some(Zone::UTC) }))
            }
            (Timestamp(..), Timestamp(..)) => None,
            (Decimal(a, a_scale), Decimal(b, b_scale)) => {
                let whole = |digits: u8, scale: i8| i16::from(digits) - i16::from(scale);
                let scale = a_scale.max(b_scale);
                let digits = whole(a, a_scale).max(whole(b, b_scale)) + i16::from(scale);
                Some(Decimal(digits.min(Self::MOST_DIGITS.into()) as u8, scale))
            }
            _ if self.is_logical() || other.is_logical() => {
                self.stand_in().common(other.stand_in())
            }
            _ => match (self.is_numeric(), other.is_numeric()) {
                (true, true) if self.is_float() || other.is_float() => Some(F64),
                (true, true) => Some(I64),
                (false, false) => Some(Bytes),
                _ => None,
            },
        }
    }

    /// A name with parameters in brackets. Without them, a unit is the microsecond.
    fn parse_logical(text: &str) -> Option<Self> {
        let (name, inside) = match text.split_once(['[', '(']) {
            Some((name, rest)) => (name, Some(rest.strip_suffix([']', ')'])?)),
            None => (text, None),
        };
        let parts =
            Vec::from_iter(inside.into_iter().flat_map(|all| all.split(',')).map(str::trim));
        let unit = || parts.first().map_or(Some(TimeUnit::Micro), |unit| unit.parse().ok());
        Some(match (&*name.trim().to_lowercase(), &parts[..]) {
            ("float16", []) => Self::F16,
            ("json", []) => Self::Json,
            ("map", []) => Self::Map,
            ("date", []) => Self::Date,
            ("time", [] | [_]) => Self::Time(unit()?),
            ("duration", [] | [_]) => Self::Duration(unit()?),
            ("timestamp", [] | [_]) => Self::Timestamp(unit()?, None),
            ("timestamp", [_, zone]) => Self::Timestamp(unit()?, Some(zone.parse().ok()?)),
            ("decimal", [digits, scale]) => {
                let digits = digits.parse().ok().filter(|n| (1..=Self::MOST_DIGITS).contains(n));
                Self::Decimal(digits?, scale.parse().ok()?)
            }
            _ => return None,
        })
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::F16 => f.pad("float16"),
            Self::Date => f.pad("date"),
            Self::Time(unit) => f.pad(&format!("time[{unit}]")),
            Self::Timestamp(unit, None) => f.pad(&format!("timestamp[{unit}]")),
            Self::Timestamp(unit, Some(zone)) => f.pad(&format!("timestamp[{unit}, {zone}]")),
            Self::Duration(unit) => f.pad(&format!("duration[{unit}]")),
            Self::Decimal(digits, scale) => f.pad(&format!("decimal({digits}, {scale})")),
            Self::Json => f.pad("json"),
            Self::Struct => f.pad("struct"),
            Self::Map => f.pad("map"),
            _ => f.pad(PLAIN.iter().find(|(plain, _)| plain == self).map_or("", |(_, name)| name)),
        }
    }
}

impl FromStr for DataType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let letters = text.replace(['-', '_'], "").to_lowercase();
        let plain = PLAIN.iter().find(|(_, name)| *name == letters).map(|(plain, _)| *plain);
        plain.or_else(|| Self::parse_logical(text.trim())).ok_or_else(|| {
            let logical = ["float16", "date", "time[us]", "timestamp[us]", "decimal(18, 2)"];
            Error::new(ErrorKind::Usage, format!("unknown type {text:?}"))
                .suggest(text, PLAIN.map(|(_, name)| name).into_iter().chain(logical))
        })
    }
}

impl Value for DataType {
    /// An option that is one type is that of features or labels, which are plain.
    const KIND: Kind = Kind::Choice(&[
        "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
        "float32", "float64", "text", "bytes",
    ]);

    fn from_texts(texts: &[String], _: Kind) -> Result<Self> {
        only_text(texts)?.parse()
    }

    fn to_texts(&self) -> Vec<String> {
        vec![self.to_string()]
    }
}

/// What a time counts, from the coarsest to the finest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum TimeUnit {
    Second,
    Milli,
    Micro,
    Nano,
}

feedline_io::named!(TimeUnit, "unit", Second => "s", Milli => "ms", Micro => "us", Nano => "ns");

impl TimeUnit {
    /// How many make a second.
    pub fn per_second(self) -> i64 {
        10i64.pow(self.digits().into())
    }

    /// The digits after the point, in seconds.
    pub(crate) fn digits(self) -> u8 {
        self as u8 * 3
    }
}

/// The name of a time zone, such as `Europe/Oslo` or `+02:00`. It only says how to show an instant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Zone {
    /// Padded with zeros, and held in place so that a [`DataType`] can be copied.
    name: [u8; Self::LONGEST],
}

impl Zone {
    /// The longest name in the IANA database has 32 bytes, and `posix/` may precede it.
    const LONGEST: usize = 38;

    /// Coordinated Universal Time.
    pub const UTC: Self = {
        let mut name = [0; Self::LONGEST];
        (name[0], name[1], name[2]) = (b'U', b'T', b'C');
        Self { name }
    };

    /// The name.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.name).unwrap_or_default().trim_end_matches('\0')
    }
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if !(1..=Self::LONGEST).contains(&text.len()) || text.contains('\0') {
            return Err(Error::new(ErrorKind::Usage, format!("{text:?} is no time zone")));
        }
        let mut name = [0; Self::LONGEST];
        name[..text.len()].copy_from_slice(text.as_bytes());
        Ok(Self { name })
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}
