//! A Record's fields as slices of its payload, with no allocation.
//!
//! Only the usual encoding is taken: known fields, and each list packed in one piece. For anything
//! else, sound or not, the answer is `None`, and [`Record::decode`](crate::Record::decode) decides.

use feedline_io::wire::read_varint;

use crate::record::{BYTES, CONFIGURATION, CONTENT_TYPE, FEATURES, LABEL, STRING, UID};
use crate::tensor::{KEYS, SHAPE, Scalar, VALUES};

/// A map entry, or one of the three strings, whose key is empty.
#[derive(Clone, Copy)]
pub(crate) struct Item<'a> {
    /// The field of `Record`.
    #[cfg_attr(not(feature = "columns"), expect(dead_code))]
    pub(crate) field: u32,
    pub(crate) key: &'a [u8],
    pub(crate) value: ValueView<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum ValueView<'a> {
    Unset,
    Tensor(TensorView<'a>),
    Bytes(BytesView<'a>),
    Text(&'a [u8]),
}

/// The three lists of a tensor, still packed.
#[derive(Clone, Copy)]
pub(crate) struct TensorView<'a> {
    /// The field of `Value`.
    pub(crate) kind: u32,
    pub(crate) values: &'a [u8],
    pub(crate) keys: &'a [u8],
    pub(crate) shape: &'a [u8],
}

#[derive(Clone, Copy)]
pub(crate) struct BytesView<'a> {
    #[cfg_attr(not(feature = "columns"), expect(dead_code))]
    message: &'a [u8],
    pub(crate) content_type: Option<&'a [u8]>,
}

#[cfg(feature = "columns")]
impl<'a> BytesView<'a> {
    pub(crate) fn strings(mut self) -> impl Iterator<Item = &'a [u8]> {
        std::iter::from_fn(move || take(&mut self.message, STRING))
    }
}

/// The number and stated length of the length-delimited field that starts `message`, and the rest.
#[inline(always)]
fn open_field(message: &[u8]) -> Option<(u32, usize, &[u8])> {
    let (&tag, mut rest) = message.split_first().filter(|(tag, _)| *tag & 0x87 == 2)?;
    let length = usize::try_from(read_varint(&mut rest).ok()?).ok()?;
    Some((u32::from(tag >> 3), length, rest))
}

/// Takes a length-delimited field off the front of `message`.
#[inline(always)]
fn take_any<'a>(message: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
    let (number, length, rest) = open_field(message)?;
    let (content, rest) = rest.split_at_checked(length)?;
    *message = rest;
    Some((number, content))
}

/// Takes the field `number` off the front of `message`, if it is there.
#[inline(always)]
fn take<'a>(message: &mut &'a [u8], number: u32) -> Option<&'a [u8]> {
    message.first().filter(|&&tag| u32::from(tag) == number << 3 | 2)?;
    take_any(message).map(|(_, content)| content)
}

/// Takes the next item off the front of a payload.
#[inline(always)]
pub(crate) fn take_item<'a>(payload: &mut &'a [u8]) -> Option<Item<'a>> {
    match take_any(payload)? {
        (field @ (FEATURES | LABEL), mut entry) => {
            let (key, value) = (take(&mut entry, 1)?, take(&mut entry, 2)?);
            entry.is_empty().then_some(Item { field, key, value: parse_value(value)? })
        }
        (field @ UID..=CONFIGURATION, text) => {
            Some(Item { field, key: &[], value: ValueView::Text(text) })
        }
        _ => None,
    }
}

#[inline(always)]
fn parse_value(mut message: &[u8]) -> Option<ValueView<'_>> {
    if message.is_empty() {
        return Some(ValueView::Unset);
    }
    let (kind, mut content) = take_any(&mut message)?;
    let value = match kind {
        f32::KIND | f64::KIND | i32::KIND => {
            let values = take(&mut content, VALUES).unwrap_or_default();
            let keys = take(&mut content, KEYS).unwrap_or_default();
            let shape = take(&mut content, SHAPE).unwrap_or_default();
            ValueView::Tensor(TensorView { kind, values, keys, shape })
        }
        BYTES => {
            let message = content;
            while take(&mut content, STRING).is_some() {}
            ValueView::Bytes(BytesView { message, content_type: take(&mut content, CONTENT_TYPE) })
        }
        _ => return None,
    };
    (message.is_empty() && content.is_empty()).then_some(value)
}

/// Whether a payload is a Record in the usual encoding, down to each number and string.
pub(crate) fn is_sound(mut payload: &[u8]) -> bool {
    let is_text = |bytes: &[u8]| bytes.is_ascii() || str::from_utf8(bytes).is_ok();
    while !payload.is_empty() {
        let Some(Item { key, value, .. }) = take_item(&mut payload) else { return false };
        let is_sound = match value {
            ValueView::Unset => true,
            ValueView::Text(text) => is_text(text),
            ValueView::Bytes(bytes) => bytes.content_type.is_none_or(is_text),
            ValueView::Tensor(TensorView { kind, values, keys, shape }) => {
                let are_values = match kind {
                    f32::KIND => values.len().is_multiple_of(size_of::<f32>()),
                    f64::KIND => values.len().is_multiple_of(size_of::<f64>()),
                    _ => are_varints(values),
                };
                are_values && are_varints(keys) && are_varints(shape)
            }
        };
        if !is_sound || !is_text(key) {
            return false;
        }
    }
    true
}

fn are_varints(mut packed: &[u8]) -> bool {
    // Ten bytes without an end hold an aligned half word without one, which is rare and quick to
    // look for.
    let continues = |word: &[u8; 4]| u32::from_le_bytes(*word) & 0x8080_8080 == 0x8080_8080;
    if !packed.as_chunks().0.iter().fold(false, |any, word| any | continues(word)) {
        return packed.last().is_none_or(|&last| last < 0x80);
    }
    while !packed.is_empty() {
        if read_varint(&mut packed).is_err() {
            return false;
        }
    }
    true
}
