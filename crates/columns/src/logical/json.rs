//! JSON values as text.

use super::Logical;
use crate::{DataType, StringsBuilder, Values};

/// What each string says, and the JSON of any other value, as SQL's `->>` gives them.
pub(super) fn unquoted(json: &Logical, to: DataType) -> Values {
    let (mut texts, mut text) = (StringsBuilder::new(), String::new());
    for value in json.stored().as_strings().into_iter().flat_map(|all| all.iter()) {
        text.clear();
        texts.push(if unescape(value, &mut text).is_some() { text.as_bytes() } else { value });
    }
    Values::from_strings(to, texts.finish())
}

fn unescape(json: &[u8], out: &mut String) -> Option<()> {
    let mut rest = str::from_utf8(json).ok()?.trim().strip_prefix('"')?.strip_suffix('"')?;
    while let Some((plain, _)) = rest.split_once('\\') {
        out.push_str(plain);
        rest = &rest[plain.len()..];
        // A character beyond 16 bits is two escapes in a row.
        let mut units = Vec::new();
        while let Some(after) = rest.strip_prefix('\\') {
            let (unit, length) = match *after.as_bytes().first()? {
                b'u' => (u16::from_str_radix(after.get(1..5)?, 16).ok()?, 5),
                b'b' => (0x08, 1),
                b'f' => (0x0c, 1),
                b'n' => (0x0a, 1),
                b'r' => (0x0d, 1),
                b't' => (0x09, 1),
                itself @ (b'"' | b'\\' | b'/') => (itself.into(), 1),
                _ => return None,
            };
            units.push(unit);
            rest = &after[length..];
        }
        out.push_str(&String::from_utf16(&units).ok()?);
    }
    out.push_str(rest);
    Some(())
}
