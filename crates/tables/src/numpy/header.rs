//! The header of an `.npy`: a magic word, a version, a length and a Python dictionary.

use std::io::Read;

use feedline_io::{Context, Error, ErrorKind, Limit, Result};

use super::array::{Array, Part};
use super::item::Item;
use super::literal::Literal;
use super::malformed;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// Room for a structured type of some 100,000 fields.
const LONGEST: u64 = 4 << 20;
/// As in NumPy.
const MOST_AXES: usize = 64;
const ALIGNMENT: usize = 64;
/// NumPy leaves room for so many digits of the row count, so that it can be set in place.
const ROW_DIGITS: usize = 21;

/// The header of `rows` rows of `shape`, as NumPy writes it. Its length does not depend on `rows`.
pub(super) fn encode(type_name: &str, rows: Option<u64>, shape: &[usize]) -> Result<Vec<u8>> {
    let sizes = rows.iter().map(u64::to_string).chain(shape.iter().map(usize::to_string));
    let sizes: Vec<String> = sizes.collect();
    if sizes.len() > MOST_AXES {
        return Err(Error::new(ErrorKind::Limit, format!("NumPy allows {MOST_AXES} axes at most")));
    }
    let shape = sizes.join(", ") + if sizes.len() == 1 { "," } else { "" };
    let text = format!("{{'descr': '{type_name}', 'fortran_order': False, 'shape': ({shape}), }}");
    let spare = sizes.first().map_or(0, |rows| ROW_DIGITS - rows.len());
    let before = MAGIC.len() + 4;
    let length = (before + text.len() + spare + 2).next_multiple_of(ALIGNMENT) - before;
    let text = format!("{text:0$}\n", length - 1);
    Ok([MAGIC, &[1, 0], &(length as u16).to_le_bytes(), text.as_bytes()].concat())
}

/// Reads a header, and not a byte more.
pub(super) fn read(reader: &mut impl Read, context: &Context) -> Result<Array> {
    let mut take = |count: u64| {
        let mut bytes = Vec::new();
        reader.take(count).read_to_end(&mut bytes).map(|_| bytes)
    };
    let cut = || Error::new(ErrorKind::Truncated, "the header of the array is cut").at_offset(0);
    let start = take(8)?;
    let (length_bytes, is_utf8) = match start.strip_prefix(MAGIC) {
        Some([1, 0]) => (2, false),
        Some([2, 0]) => (4, false),
        Some([3, 0]) => (4, true),
        Some([major, minor]) => {
            let message = format!("expected version 1.0, 2.0 or 3.0, found {major}.{minor}");
            return Err(Error::new(ErrorKind::Unsupported, message).at_offset(6));
        }
        _ if start.iter().zip(MAGIC).all(|(found, wanted)| found == wanted) => return Err(cut()),
        _ => {
            let message = format!("expected \\x93NUMPY, found {}", start.escape_ascii());
            return Err(malformed(message).at_offset(0));
        }
    };
    let mut whole = |count: u64| {
        take(count)
            .map_err(Error::from)
            .and_then(|bytes| if bytes.len() as u64 == count { Ok(bytes) } else { Err(cut()) })
    };
    let length = whole(length_bytes)?.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
    if length > LONGEST {
        let message = format!("the header claims {length} bytes, but the most is {LONGEST}");
        return Err(Error::new(ErrorKind::Limit, message).at_offset(8));
    }
    let text = if is_utf8 {
        String::from_utf8(whole(length)?).map_err(|_| malformed("the header is not UTF-8"))
    } else {
        Ok(whole(length)?.into_iter().map(char::from).collect())
    };
    let start = 8 + length_bytes;
    text.and_then(|text| parse(&text, start + length, context))
        .map_err(|error| error.at_offset(start))
}

fn parse(text: &str, start: u64, context: &Context) -> Result<Array> {
    let literal = Literal::parse(text).map_err(|rest| {
        let found: String = rest.chars().take(20).collect();
        malformed(format!("the header is no Python literal from {found:?} on"))
    })?;
    let find = |key: &str| match &literal {
        Literal::Dict(items) if items.len() == 6 => {
            let is_key = |pair: &&[Literal]| matches!(&pair[0], Literal::Text(text) if text == key);
            items.chunks(2).find(is_key).map(|pair| &pair[1])
        }
        _ => None,
    };
    let (Some(descr), Some(&Literal::Bool(is_fortran)), Some(shape)) =
        (find("descr"), find("fortran_order"), find("shape"))
    else {
        return Err(malformed("expected a header of 'descr', 'fortran_order' and 'shape'"));
    };
    let mut parts = Vec::new();
    let item_size = add_parts(descr, None, 0, &mut parts)?;
    context.check_limit(Limit::Columns, parts.len() as u64)?;
    Array::new(parts, item_size, sizes(shape)?, is_fortran, start, context)
}

fn sizes(shape: &Literal) -> Result<Vec<usize>> {
    let size = |size: &Literal| match size {
        &Literal::Size(size) => usize::try_from(size).ok(),
        _ => None,
    };
    let sizes = match shape {
        Literal::Tuple(sizes) if sizes.len() <= MOST_AXES => sizes.iter().map(size).collect(),
        _ => None,
    };
    sizes.ok_or_else(|| malformed(format!("expected a shape of up to {MOST_AXES} sizes")))
}

/// Adds the simple types in `descr`, which starts at `offset` of an element, and gives its end.
fn add_parts(
    descr: &Literal,
    name: Option<&str>,
    offset: usize,
    parts: &mut Vec<Part>,
) -> Result<usize> {
    let (type_name, shape) = match descr {
        Literal::Text(type_name) => (type_name, Vec::new()),
        Literal::List(fields) => {
            return fields
                .iter()
                .try_fold(offset, |offset, field| add_field(field, name, offset, parts));
        }
        _ => return Err(malformed("expected a type or a list of fields")),
    };
    add_part(name, type_name, shape, offset, parts)
}

fn add_field(
    field: &Literal,
    parent: Option<&str>,
    offset: usize,
    parts: &mut Vec<Part>,
) -> Result<usize> {
    const LONGEST_NAME: usize = 4096;
    let not_a_field = || malformed("expected a field's name and type");
    let Literal::Tuple(field) = field else { return Err(not_a_field()) };
    let key = match field.first() {
        Some(Literal::Tuple(title_and_name)) => title_and_name.last(),
        name => name,
    };
    let Some(Literal::Text(key)) = key else { return Err(not_a_field()) };
    let name = parent.map_or(key.clone(), |parent| format!("{parent}.{key}"));
    match &field[1..] {
        _ if name.len() > LONGEST_NAME => Err(Error::new(
            ErrorKind::Limit,
            format!("a field's name is over {LONGEST_NAME} bytes"),
        )),
        // Padding.
        [Literal::Text(type_name)] if key.is_empty() && type_name.starts_with("|V") => {
            add_part(None, type_name, Vec::new(), offset, &mut Vec::new())
        }
        [descr] => add_parts(descr, Some(&name), offset, parts),
        [Literal::Text(type_name), shape] => {
            add_part(Some(&name), type_name, sizes(shape)?, offset, parts)
        }
        [_, _] => {
            Err(Error::new(ErrorKind::Unsupported, "an array of structures within a structure")
                .in_column(name)
                .with_hint("save its fields as arrays of their own"))
        }
        _ => Err(not_a_field()),
    }
}

fn add_part(
    name: Option<&str>,
    type_name: &str,
    shape: Vec<usize>,
    offset: usize,
    parts: &mut Vec<Part>,
) -> Result<usize> {
    let item = Item::parse(type_name)?;
    let size = shape.iter().try_fold(item.size, |bytes, &size| bytes.checked_mul(size));
    let end = size.and_then(|size| size.checked_add(offset));
    let end = end.ok_or_else(|| malformed("the type is too large"))?;
    parts.push(Part { name: name.map(Into::into), item, shape, bytes: offset..end });
    Ok(end)
}
