//! From a column's stored bytes to its values.

use feedline_columns::{Column, DataType, Field, Layout};
use feedline_io::{Error, ErrorKind, Result};

use crate::cells::{Cells, number_bytes, number_size, read_numbers};
use crate::{malformed, schema_changed};

/// How the values of a column are stored.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Encoding {
    /// Text, bytes, or numbers of a stated shape, as they are.
    Plain(DataType, Vec<usize>),
    /// An array that gives its shape, and its type too unless that is stated.
    Array(Option<DataType>),
    IntegerText,
    FloatText,
    Pixels,
    /// So many bytes, a count, the items' sizes, and the items, which may be pixels.
    List {
        skipped: usize,
        has_pixels: bool,
    },
}

/// The name of the encoding that a column was read from.
#[derive(Debug)]
pub(super) struct EncodingName(pub(super) String);

/// The type and layout of a column, as far as they are known.
pub(super) type Form = (DataType, Layout);

fn number_type(name: &str) -> Option<DataType> {
    name.parse().ok().filter(|&it| number_size(it).is_some() && it != DataType::Bool)
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Result<&'a [u8]> {
    bytes.split_off(..count).ok_or_else(|| malformed("a value is shorter than its header says"))
}

/// Takes an unsigned number of `size` bytes.
pub(super) fn take_number(bytes: &mut &[u8], size: usize) -> Result<usize> {
    Ok(take(bytes, size)?.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)))
}

fn parsed<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

impl Encoding {
    pub(super) fn parse(name: &str) -> Result<Self> {
        let plain = |data_type| Some(Self::Plain(data_type, Vec::new()));
        let known = match name.split(':').collect::<Vec<_>>()[..] {
            ["bytes" | "jpeg" | "png" | "pkl"] => plain(DataType::Bytes),
            ["str" | "json" | "str_decimal"] => plain(DataType::Text),
            ["int"] => plain(DataType::I64),
            ["str_int"] => Some(Self::IntegerText),
            ["str_float"] => Some(Self::FloatText),
            ["pil"] => Some(Self::Pixels),
            ["jpeg_array" | "jpegarray"] => Some(Self::List { skipped: 0, has_pixels: false }),
            ["list[jpeg]" | "list[png]"] => Some(Self::List { skipped: 4, has_pixels: false }),
            ["list[pil]"] => Some(Self::List { skipped: 4, has_pixels: true }),
            ["ndarray"] => Some(Self::Array(None)),
            ["ndarray", data_type] => number_type(data_type).map(|it| Self::Array(Some(it))),
            ["ndarray", data_type, shape] => {
                let shape = shape.split(',').map(|size| size.trim().parse().ok());
                number_type(data_type)
                    .zip(shape.collect())
                    .map(|(it, shape)| Self::Plain(it, shape))
            }
            [data_type] => number_type(data_type).and_then(plain),
            _ => None,
        };
        known
            .ok_or_else(|| Error::new(ErrorKind::Unsupported, format!("unknown encoding {name:?}")))
    }

    /// The bytes of each value, if that never varies.
    pub(super) fn size(&self) -> Option<usize> {
        let Self::Plain(data_type, shape) = self else { return None };
        Some(shape.iter().fold(number_size(*data_type)?, |size, &it| size.saturating_mul(it)))
    }

    /// Whether only the values can tell the form.
    pub(super) fn is_open(&self) -> bool {
        matches!(self, Self::Array(_) | Self::IntegerText)
    }

    /// The form of a column without values.
    pub(super) fn usual_form(&self) -> Form {
        match self {
            Self::Plain(data_type, shape) => (*data_type, Layout::Dense(shape.clone())),
            Self::Array(data_type) => (data_type.unwrap_or(DataType::F64), Layout::Ragged(1)),
            Self::IntegerText => (DataType::I64, Layout::SCALAR),
            Self::FloatText => (DataType::F64, Layout::SCALAR),
            Self::Pixels => (DataType::Bytes, Layout::SCALAR),
            Self::List { .. } => (DataType::Bytes, Layout::Ragged(1)),
        }
    }

    /// The form that holds this value and those that gave `form`.
    pub(super) fn widen(&self, form: Option<Form>, value: &[u8]) -> Result<Form> {
        let Self::Array(stated) = self else {
            let is_text = *self == Self::IntegerText && parsed::<i64>(value).is_none();
            let usual = form.unwrap_or_else(|| self.usual_form());
            return Ok(if is_text { (DataType::Text, Layout::SCALAR) } else { usual });
        };
        let mut shape = Vec::new();
        let (data_type, _) = read_array(*stated, value, &mut shape)?;
        let rank = shape.len();
        // Lists of tokens often vary only now and then.
        let layout = if rank == 1 { Layout::Ragged(1) } else { Layout::Dense(shape) };
        let Some((held_type, held)) = form else { return Ok((data_type, layout)) };
        if rank_of(&held) != rank {
            let message =
                format!("arrays of {} and of {rank} dimensions are in one column", rank_of(&held));
            return Err(
                Error::new(ErrorKind::Schema, message).with_hint("leave it out with `columns=`")
            );
        }
        let has_half = [held_type, data_type].contains(&DataType::F16) && held_type != data_type;
        let common = held_type.common(data_type).filter(|_| !has_half).unwrap_or(DataType::F64);
        Ok((common, if held == layout { held } else { Layout::Ragged(rank) }))
    }

    /// Adds one value. `shape` is scratch space.
    #[inline]
    pub(super) fn decode(
        &self,
        mut value: &[u8],
        cells: &mut Cells<'_>,
        shape: &mut Vec<usize>,
    ) -> Result<()> {
        match self {
            Self::Plain(..) => cells.push(value),
            Self::IntegerText if cells.field.data_type == DataType::Text => cells.push(value),
            Self::IntegerText => {
                let number =
                    parsed::<i64>(value).ok_or_else(|| schema_changed("a value is no int64"))?;
                cells.push(&number.to_le_bytes());
            }
            Self::FloatText => {
                let number =
                    parsed::<f64>(value).ok_or_else(|| malformed("a value is no number"))?;
                cells.push(&number.to_le_bytes());
            }
            Self::Pixels => cells.push(&to_png(value)?),
            Self::Array(stated) => decode_array(*stated, value, cells, shape)?,
            Self::List { skipped, has_pixels } => {
                take(&mut value, *skipped)?;
                let count = take_number(&mut value, 4)?;
                for size in take(&mut value, count.saturating_mul(4))?.as_chunks().0 {
                    let item = take(&mut value, u32::from_le_bytes(*size) as usize)?;
                    if *has_pixels { cells.push(&to_png(item)?) } else { cells.push(item) }
                }
                if !value.is_empty() {
                    return Err(malformed("a list is longer than its items"));
                }
                cells.levels.push(&[count])?;
            }
        }
        Ok(())
    }
}

fn rank_of(layout: &Layout) -> usize {
    if let Layout::Dense(shape) = layout { shape.len() } else { layout.depth() }
}

/// The type and the elements of an array, whose shape is put in `shape`.
fn read_array<'a>(
    stated: Option<DataType>,
    mut value: &'a [u8],
    shape: &mut Vec<usize>,
) -> Result<(DataType, &'a [u8])> {
    let data_type = match stated {
        Some(stated) => stated,
        None => {
            let code = take_number(&mut value, 1)?;
            let kind = ["uint", "int", "float"].get(code % 8).unwrap_or(&"");
            number_type(&format!("{kind}{}", code - code % 8))
                .ok_or_else(|| malformed(format!("an array has the unknown type {code}")))?
        }
    };
    let head = take_number(&mut value, 1)?;
    shape.clear();
    for _ in 0..head >> 2 {
        shape.push(take_number(&mut value, 1 << (head & 3))?);
    }
    let size = shape
        .iter()
        .try_fold(number_size(data_type).unwrap_or(1), |size, &it| size.checked_mul(it));
    if size != Some(value.len()) {
        return Err(malformed(format!("{} bytes are no {data_type}{shape:?}", value.len())));
    }
    Ok((data_type, value))
}

fn decode_array(
    stated: Option<DataType>,
    value: &[u8],
    cells: &mut Cells<'_>,
    shape: &mut Vec<usize>,
) -> Result<()> {
    let (data_type, elements) = read_array(stated, value, shape)?;
    let Field { data_type: wanted, layout, .. } = cells.field;
    let fits = if let Layout::Dense(dense) = layout {
        dense == shape
    } else {
        layout.depth() == shape.len()
    };
    let is_wide = *wanted == DataType::F64 || wanted.common(data_type) == Some(*wanted);
    if !fits || !is_wide {
        return Err(schema_changed(format!("an array is {data_type}{shape:?}")));
    }
    cells.levels.push(shape)?;
    if data_type == *wanted {
        cells.push(elements);
        return Ok(());
    }
    let cast = Column::scalars(read_numbers(data_type, elements)?).cast(*wanted);
    cells.push(&number_bytes(
        cast.map_err(|error| Error::new(error.kind(), error.message()))?.values(),
    ));
    Ok(())
}

/// Pillow's raw pixels as an uncompressed PNG, which is the form of all other pictures.
fn to_png(pixels: &[u8]) -> Result<Vec<u8>> {
    use png::ColorType::{Grayscale, GrayscaleAlpha, Indexed, Rgb, Rgba};

    let mut value = pixels;
    let (width, height) = (take_number(&mut value, 4)?, take_number(&mut value, 4)?);
    let length = take_number(&mut value, 4)?;
    let swapped: Vec<u8>;
    let (colours, depth) = match take(&mut value, length)? {
        b"1" => (Grayscale, png::BitDepth::One),
        b"L" => (Grayscale, png::BitDepth::Eight),
        b"P" => (Indexed, png::BitDepth::Eight),
        b"LA" => (GrayscaleAlpha, png::BitDepth::Eight),
        b"RGB" => (Rgb, png::BitDepth::Eight),
        b"RGBA" => (Rgba, png::BitDepth::Eight),
        b"I;16B" => (Grayscale, png::BitDepth::Sixteen),
        b"I;16" | b"I;16L" => {
            swapped = value.chunks(2).flat_map(|word| word.iter().rev()).copied().collect();
            value = &swapped;
            (Grayscale, png::BitDepth::Sixteen)
        }
        mode => {
            let message = format!("pixels of the mode {} cannot be read", mode.escape_ascii());
            return Err(Error::new(ErrorKind::Unsupported, message)
                .with_hint("leave them out with `columns=`"));
        }
    };
    let row_bits = width.checked_mul(colours.samples() * depth as usize);
    if row_bits.and_then(|bits| bits.div_ceil(8).checked_mul(height)) != Some(value.len()) {
        return Err(malformed(format!(
            "{} bytes are no picture of {width} by {height}",
            value.len()
        )));
    }
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_color(colours);
    encoder.set_depth(depth);
    if colours == Indexed {
        // The original loses the palette, so each index stands for its own grey.
        encoder.set_palette(Vec::from_iter((0..=u8::MAX).flat_map(|index| [index; 3])));
    }
    encoder.set_compression(png::Compression::NoCompression);
    let written = encoder
        .write_header()
        .and_then(|mut png| png.write_image_data(value).and_then(|()| png.finish()));
    written.map(|()| file).map_err(|error| malformed(error.to_string()))
}
