//! A checksum of what JSON says, so that spacing, key order and the spelling of numbers are free.
//!
//! It works on the text, since a tree of a million levels would take several times their bytes.

use std::collections::BTreeMap;
use std::fmt;

use crc32c::crc32c_append;
use serde::Deserializer;
use serde::de::{self, IgnoredAny};
use serde_json::value::RawValue;

/// Each level of nesting reads its text again, and takes some stack.
const MOST_DEPTH: usize = 16;

/// The members of a JSON object, still as text.
pub(crate) type Members<'a> = BTreeMap<String, &'a RawValue>;

pub(crate) fn checksum(object: &Members) -> serde_json::Result<String> {
    Ok(format!("{:08x}", Crc { value: 0, depth: 0 }.object(object)?))
}

/// A CRC-32C so far, and how deep the next value lies.
#[derive(Clone, Copy)]
struct Crc {
    value: u32,
    depth: usize,
}

impl Crc {
    fn add(self, json: &RawValue) -> serde_json::Result<u32> {
        let text = json.get();
        match text.as_bytes() {
            _ if self.depth > MOST_DEPTH => Err(de::Error::custom("it is nested too deeply")),
            b"null" => Ok(self.tagged(b'0', 0)),
            b"true" | b"false" => Ok(self.tagged(b'b', u64::from(text == "true"))),
            [b'"', ..] => Ok(self.text(&serde_json::from_str::<String>(text)?)),
            [b'{', ..] => self.object(&serde_json::from_str(text)?),
            [b'[', ..] => {
                let items = serde_json::from_str::<Vec<IgnoredAny>>(text)?.len();
                json.deserialize_seq(self.inside(b'[', items))
            }
            // Adding 0 turns -0 into 0.
            _ => Ok(self.tagged(b'n', (serde_json::from_str::<f64>(text)? + 0.0).to_bits())),
        }
    }

    fn object(self, members: &Members) -> serde_json::Result<u32> {
        let mut crc = self.inside(b'{', members.len());
        for (key, json) in members {
            crc.value = crc.text(key);
            crc.value = crc.add(json)?;
        }
        Ok(crc.value)
    }

    fn inside(self, tag: u8, items: usize) -> Self {
        Self { value: self.tagged(tag, items as u64), depth: self.depth + 1 }
    }

    fn text(self, text: &str) -> u32 {
        crc32c_append(self.tagged(b's', text.len() as u64), text.as_bytes())
    }

    fn tagged(self, tag: u8, number: u64) -> u32 {
        crc32c_append(crc32c_append(self.value, &[tag]), &number.to_le_bytes())
    }
}

/// Adds the items of an array.
impl<'a> de::Visitor<'a> for Crc {
    type Value = u32;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: de::SeqAccess<'a>>(mut self, mut items: A) -> Result<u32, A::Error> {
        while let Some(item) = items.next_element()? {
            self.value = self.add(item).map_err(de::Error::custom)?;
        }
        Ok(self.value)
    }
}
