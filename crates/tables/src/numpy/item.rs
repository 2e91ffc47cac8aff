//! NumPy's simple types, to and from values.

use feedline_columns::{DataType, Element, StringsBuilder, Values, with_element};
use feedline_io::{Error, ErrorKind, Result};

use super::malformed;
use super::time::{self, Step};

/// This machine's byte order, in which arrays are written.
pub(super) const NATIVE: char = if cfg!(target_endian = "big") { '>' } else { '<' };

/// A type such as `<f4` or `|S12`.
#[derive(Clone, Debug)]
pub(super) struct Item {
    /// That of the values that it decodes to.
    pub(super) data_type: DataType,
    /// In bytes.
    pub(super) size: usize,
    /// NumPy's letter for the kind.
    kind: char,
    is_big_endian: bool,
    /// What the counts of a time stand for.
    pub(super) step: Option<Step>,
}

impl Item {
    pub(super) fn parse(name: &str) -> Result<Self> {
        let unknown = || malformed(format!("expected a NumPy type, found {name:?}"));
        let rest = name.strip_prefix(['<', '>', '|', '=']).unwrap_or(name);
        let (rest, unit) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
        let mut characters = rest.chars();
        let kind = characters.next().ok_or_else(unknown)?;
        if kind == 'O' {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "the array is a pickle of Python objects",
            )
            .with_hint("a pickle can run code and is never read; save numbers or strings"));
        }
        let count: usize = characters.as_str().parse().map_err(|_| unknown())?;
        let data_type = match (kind, count) {
            ('b', 1) => DataType::Bool,
            ('i', 1) => DataType::I8,
            ('i', 2) => DataType::I16,
            ('i', 4) => DataType::I32,
            ('i' | 'M' | 'm', 8) => DataType::I64,
            ('u', 1) => DataType::U8,
            ('u', 2) => DataType::U16,
            ('u', 4) => DataType::U32,
            ('u', 8) => DataType::U64,
            ('f', 2 | 4) | ('c', 8) => DataType::F32,
            ('f', 8) | ('c', 16) => DataType::F64,
            ('U', 1..) => DataType::Text,
            ('S' | 'a' | 'V', 1..) => DataType::Bytes,
            ('f', 12 | 16) | ('c', 24 | 32) => {
                let message = format!("{name:?} is a long double, whose bits differ by machine");
                return Err(Error::new(ErrorKind::Unsupported, message)
                    .with_hint("save it as float64 or complex128"));
            }
            _ => return Err(unknown()),
        };
        let size = count.checked_mul(if kind == 'U' { 4 } else { 1 }).ok_or_else(unknown)?;
        let is_big_endian = name.starts_with('>') || NATIVE == '>' && !name.starts_with('<');
        let step = matches!(kind, 'M' | 'm').then(|| {
            Step::of(kind == 'm', unit.trim_matches(['[', ']'])).ok_or_else(|| {
                let message = format!("{name:?} counts in a unit that no column of times has");
                Error::new(ErrorKind::Unsupported, message)
                    .with_hint("save it in days to nanoseconds, or its counts with .view('int64')")
            })
        });
        Ok(Self { data_type, size, kind, is_big_endian, step: step.transpose()? })
    }

    /// Whether each item is two values, the real and the imaginary part.
    pub(super) fn is_complex(&self) -> bool {
        self.kind == 'c'
    }

    pub(super) fn is_integer(&self) -> bool {
        matches!(self.kind, 'i' | 'u')
    }

    /// The values of whole items. An error's record is the item.
    pub(super) fn decode(&self, bytes: &[u8]) -> Result<Values> {
        macro_rules! numbers {
            ($type:ty $(, $convert:expr)?) => {{
                let items = bytes.as_chunks().0.iter();
                let numbers: Vec<_> = if self.is_big_endian { items.map(|item| <$type>::from_be_bytes(*item))$(.map($convert))?.collect() } else { items.map(|item| <$type>::from_le_bytes(*item))$(.map($convert))?.collect() };
                numbers.into()
            }};
        }
        Ok(match self.data_type {
            DataType::Bool => numbers!(u8, |byte| byte != 0),
            DataType::I8 => numbers!(i8),
            DataType::I16 => numbers!(i16),
            DataType::I32 => numbers!(i32),
            DataType::I64 => numbers!(i64),
            DataType::U8 => numbers!(u8),
            DataType::U16 => numbers!(u16),
            DataType::U32 => numbers!(u32),
            DataType::U64 => numbers!(u64),
            DataType::F32 if self.size == 2 => numbers!(u16, half_to_single),
            DataType::F32 => numbers!(f32),
            DataType::F64 => numbers!(f64),
            DataType::Text => self.decode_text(bytes)?,
            _ if self.kind == 'V' => Values::Bytes(bytes.chunks_exact(self.size).collect()),
            _ => Values::Bytes(bytes.chunks_exact(self.size).map(|s| unpadded(s, &0)).collect()),
        })
    }

    fn decode_text(&self, bytes: &[u8]) -> Result<Values> {
        let mut strings = StringsBuilder::with_capacity(bytes.len() / self.size, 0);
        let mut text = String::new();
        let from_bytes = if self.is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        for (index, item) in (0..).zip(bytes.chunks_exact(self.size)) {
            text.clear();
            for code in unpadded(item.as_chunks().0, &[0; 4]).iter().map(|code| from_bytes(*code)) {
                let invalid = || malformed(format!("{code:#x} is no character")).at_record(index);
                text.push(char::from_u32(code).ok_or_else(invalid)?);
            }
            strings.push(text.as_bytes());
        }
        Ok(Values::Text(strings.finish()))
    }
}

fn unpadded<'a, T: PartialEq>(string: &'a [T], zero: &T) -> &'a [T] {
    &string[..string.iter().rposition(|unit| unit != zero).map_or(0, |last| last + 1)]
}

/// Every half-precision float is a single-precision one.
fn half_to_single(half: u16) -> f32 {
    /// 2^112: the difference of the exponents' biases. It makes subnormal halves normal, too.
    const SCALE: f32 = f32::from_bits((127 + 112) << 23);
    let (sign, size) = (u32::from(half & 0x8000) << 16, u32::from(half & 0x7fff) << 13);
    let is_finite = half & 0x7c00 != 0x7c00;
    let size = if is_finite { (f32::from_bits(size) * SCALE).to_bits() } else { size | 0xff << 23 };
    f32::from_bits(sign | size)
}

/// The bytes of one number of this type.
pub(super) fn size_of_type(data_type: DataType) -> usize {
    with_element!(data_type, T => size_of::<T>(), _ => 0)
}

/// NumPy's name for a type of numbers or times, in this machine's byte order.
pub(super) fn name_of_type(data_type: DataType) -> String {
    if let Some(name) = time::name_of(data_type) {
        return format!("{NATIVE}{name}");
    }
    let kind = match data_type {
        DataType::Bool => 'b',
        DataType::U8 | DataType::U16 | DataType::U32 | DataType::U64 => 'u',
        DataType::F32 | DataType::F64 => 'f',
        _ => 'i',
    };
    match size_of_type(data_type) {
        1 => format!("|{kind}1"),
        size => format!("{NATIVE}{kind}{size}"),
    }
}

/// Numbers as they lie in memory, which is how [`name_of_type`] describes them.
pub(super) fn bytes_of(values: &Values) -> &[u8] {
    with_element!(values.data_type(), T => {
        T::buffer(values).map_or(&[], |numbers| bytemuck::cast_slice(numbers))
    }, _ => &[])
}

/// The reverse of [`bytes_of`].
pub(super) fn values_of(data_type: DataType, bytes: &[u8]) -> Result<Values> {
    Item::parse(&name_of_type(data_type))?.decode(bytes)
}
