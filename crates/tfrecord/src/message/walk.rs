//! The one walk over a message's wire bytes, under every way of reading it.

use std::borrow::Cow;

use feedline_io::wire::{self, Field, next_field};
use feedline_io::{Error, ErrorKind, Result};

use crate::{FeatureKind, MessageKind};

/// Takes the map entries of a message in their stored order. A key may come again, and then
/// replaces its earlier value. Keys are not yet known to be UTF-8.
pub(crate) trait Visitor {
    fn feature(&mut self, key: &[u8], feature: &[u8]) -> Result<()>;

    fn feature_list(&mut self, key: &[u8], steps: &[u8]) -> Result<()>;

    /// Takes as many entries off the front of a `Features` message as it has a quicker way for.
    #[inline]
    fn shortcut(&mut self, _features: &mut &[u8]) {}
}

/// What a message holds, apart from the entries themselves.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Outline {
    pub(crate) has_features: bool,
    pub(crate) has_feature_lists: bool,
    pub(crate) has_entries: bool,
    pub(crate) has_unknown_fields: bool,
    /// Whether an entry has several keys, or only one that looks like a message. So a list of
    /// Examples reads, as TF-Ranking writes them.
    pub(crate) has_false_entries: bool,
}

#[inline]
pub(crate) fn walk(
    mut payload: &[u8],
    message: MessageKind,
    visitor: &mut impl Visitor,
) -> Result<Outline> {
    let mut outline = Outline::default();
    while let Some(field) = next_field(&mut payload)? {
        match field {
            (1, Field::Bytes(mut map)) => {
                outline.has_features = true;
                loop {
                    let before = map.len();
                    visitor.shortcut(&mut map);
                    outline.has_entries |= map.len() < before;
                    let Some((key, value)) = next_entry(&mut map, &mut outline)? else { break };
                    visitor.feature(key, &value).map_err(|error| in_key(error, key))?;
                }
            }
            (2, Field::Bytes(mut map)) if message == MessageKind::SequenceExample => {
                outline.has_feature_lists = true;
                while let Some((key, value)) = next_entry(&mut map, &mut outline)? {
                    visitor.feature_list(key, &value).map_err(|error| in_key(error, key))?;
                }
            }
            _ => outline.has_unknown_fields = true,
        }
    }
    Ok(outline)
}

#[cold]
fn in_key(error: Error, key: &[u8]) -> Error {
    error.in_column(String::from_utf8_lossy(key))
}

type Entry<'a> = (&'a [u8], Cow<'a, [u8]>);

#[inline]
fn next_entry<'a>(map: &mut &'a [u8], outline: &mut Outline) -> Result<Option<Entry<'a>>> {
    let mut entry = loop {
        match next_field(map)? {
            None => return Ok(None),
            Some((1, Field::Bytes(entry))) => break entry,
            Some(_) => outline.has_unknown_fields = true,
        }
    };
    outline.has_entries = true;
    let (mut key, mut value, mut has_value) = (&[][..], Cow::default(), false);
    while let Some(field) = next_field(&mut entry)? {
        match field {
            (1, Field::Bytes(last)) if key.is_empty() => key = last,
            (1, Field::Bytes(last)) => {
                key = wire::read_str(key).map(|_| last)?;
                outline.has_false_entries = true;
            }
            (2, Field::Bytes(more)) => {
                merge(&mut value, more)?;
                has_value = true;
            }
            _ => outline.has_unknown_fields = true,
        }
    }
    outline.has_false_entries |= !has_value && key.first() == Some(&0x0a);
    Ok(Some((key, value)))
}

/// A message that is given twice means what the two mean end to end.
#[inline]
fn merge<'a>(message: &mut Cow<'a, [u8]>, more: &'a [u8]) -> Result<()> {
    if message.is_empty() {
        *message = more.into();
        return Ok(());
    }
    // A cut field must not be completed by the next part.
    if let Cow::Borrowed(first) = message {
        each_field(first, |_| Ok(()))?;
    }
    each_field(more, |_| Ok(()))?;
    message.to_mut().extend_from_slice(more);
    Ok(())
}

#[inline]
pub(crate) fn each_field<'a>(
    mut message: &'a [u8],
    mut visit: impl FnMut((u32, Field<'a>)) -> Result<()>,
) -> Result<()> {
    while let Some(field) = next_field(&mut message)? {
        visit(field)?;
    }
    Ok(())
}

/// Visits the steps of a `FeatureList` or the strings of a `BytesList`.
#[inline]
pub(crate) fn each_item<'a>(
    list: &'a [u8],
    mut visit: impl FnMut(&'a [u8]) -> Result<()>,
) -> Result<()> {
    each_field(list, |field| if let (1, Field::Bytes(item)) = field { visit(item) } else { Ok(()) })
}

/// The undecoded values of a `Feature`.
#[derive(Debug)]
pub(crate) struct List<'a> {
    pub(crate) kind: FeatureKind,
    pub(crate) bytes: Cow<'a, [u8]>,
}

impl<'a> List<'a> {
    /// The list of a `Feature`, if it has a kind. A later kind replaces an earlier one.
    #[inline]
    pub(crate) fn of(mut feature: &'a [u8]) -> Result<Option<Self>> {
        let mut list: Option<Self> = None;
        while let Some((number, field)) = next_field(&mut feature)? {
            let (Some(kind), Field::Bytes(bytes)) = (FeatureKind::of_field(number), field) else {
                continue;
            };
            match &mut list {
                Some(list) if list.kind == kind => merge(&mut list.bytes, bytes)?,
                replaced => {
                    replaced.as_ref().map(Self::count).transpose()?;
                    *replaced = Some(Self { kind, bytes: bytes.into() });
                }
            }
        }
        Ok(list)
    }

    /// Checks the values, and counts them.
    pub(crate) fn count(&self) -> Result<usize> {
        let mut count = 0;
        each_field(&self.bytes, |field| {
            count += match (self.kind, field) {
                (FeatureKind::Int64, (1, Field::Bytes(packed))) => count_varints(packed)?,
                (FeatureKind::Float, (1, Field::Bytes(packed))) => count_floats(packed)?,
                (FeatureKind::Bytes, (1, Field::Bytes(_)))
                | (FeatureKind::Float, (1, Field::Fixed32(_)))
                | (FeatureKind::Int64, (1, Field::Varint(_))) => 1,
                _ => 0,
            };
            Ok(())
        })?;
        Ok(count)
    }

    #[inline]
    pub(crate) fn append_ints(&self, out: &mut Vec<i64>) -> Result<()> {
        each_field(&self.bytes, |field| {
            match field {
                (1, Field::Bytes(packed)) => wire::read_packed_varints(packed, out, |v| v as i64)?,
                (1, Field::Varint(value)) => out.push(value as i64),
                _ => {}
            }
            Ok(())
        })
    }

    #[inline]
    pub(crate) fn append_floats<T: From<f32>>(&self, out: &mut Vec<T>) -> Result<()> {
        let from_bytes = |bytes| f32::from_le_bytes(bytes).into();
        each_field(&self.bytes, |field| {
            match field {
                (1, Field::Bytes(packed)) => wire::read_packed_fixed(packed, out, from_bytes)?,
                (1, Field::Fixed32(bits)) => out.push(f32::from_bits(bits).into()),
                _ => {}
            }
            Ok(())
        })
    }
}

fn count_varints(mut packed: &[u8]) -> Result<usize> {
    let mut count = 0;
    while !packed.is_empty() {
        wire::read_varint(&mut packed)?;
        count += 1;
    }
    Ok(count)
}

fn count_floats(packed: &[u8]) -> Result<usize> {
    let message = "invalid protobuf: a packed list of floats ends inside a value";
    match packed.as_chunks::<4>() {
        (floats, []) => Ok(floats.len()),
        _ => Err(Error::new(ErrorKind::Malformed, message)),
    }
}

/// A map entry of under 128 bytes as every writer encodes it: the key, then a list of one string
/// or one packed run. Most entries of a table are such, and one comparison checks their headers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ShortEntry<'a> {
    /// All its bytes, of which there are at least ten.
    pub(crate) bytes: &'a [u8],
    pub(crate) content: &'a [u8],
}

impl<'a> ShortEntry<'a> {
    /// The entry that starts `map`, if it is short, has a key of this length and is of this kind.
    #[inline(always)]
    pub(crate) fn starting(map: &'a [u8], key_length: usize, kind: FeatureKind) -> Option<Self> {
        let head = u32::from_le_bytes(*map.first_chunk()?);
        let size = (head >> 8 & 0x7f) as usize;
        let bytes = map.get(..size + 2)?;
        // From the last two bytes before the value, so that its headers end a word.
        let (headers, content) = bytes.get(key_length + 2..)?.split_first_chunk()?;
        let tags = 0x0a << 32 | u64::from(kind.tag()) << 16 | 0x12;
        let lengths = content.len() as u64 * 0x0100_0100_0100 + 0x0200_0400;
        let is_usual = head & !0x7f00 == (key_length as u32) << 24 | 0x000a_000a
            && u64::from_le_bytes(*headers) >> 16 == tags | lengths;
        is_usual.then_some(Self { bytes, content })
    }

    /// The content as one varint of up to eight bytes.
    #[inline(always)]
    pub(crate) fn single_int(&self) -> Option<i64> {
        let length @ 1..=8 = self.content.len() else { return None };
        let word = u64::from_le_bytes(*self.bytes.last_chunk()?) >> (64 - 8 * length);
        let (value, found) = wire::short_varint(word.to_le_bytes())?;
        (found == length).then_some(value as i64)
    }
}
