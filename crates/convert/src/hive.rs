//! How Hive, Spark and DuckDB name the folder of a partition.

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// What a folder's name says.
pub(crate) struct Folder {
    pub(crate) key: String,
    pub(crate) value: Option<String>,
}

/// None unless the name has a key and just one `=`. Writers escape any other.
pub(crate) fn parse(name: &str) -> Option<Folder> {
    let (key, value) = name.split_once('=')?;
    (!key.is_empty() && !value.contains('='))
        .then(|| Folder { key: unescaped(key), value: (value != NULL).then(|| unescaped(value)) })
}

/// Whether a folder's value names these bytes: as they are, as a UUID, or with DuckDB's `\xFF`.
pub(crate) fn spells(value: &str, bytes: &[u8]) -> bool {
    let digits = String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")));
    let escaped = bytes.iter().map(|&byte| match byte {
        b' '..=b'~' if !b"\\'\"".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\x{byte:02X}"),
    });
    value.as_bytes() == bytes
        || bytes.len() == 16 && value.replace('-', "").eq_ignore_ascii_case(&digits)
        || value == String::from_iter(escaped)
}

/// Appends `key=value` and a slash.
pub(crate) fn append(key: &str, value: Option<&[u8]>, path: &mut Vec<u8>) {
    // A name that starts with a dot is hidden.
    append_escaped(key.as_bytes(), key.starts_with('.'), path);
    path.push(b'=');
    match value {
        None => path.extend_from_slice(NULL.as_bytes()),
        Some(value) => append_escaped(value, value == NULL.as_bytes() || value == b"NULL", path),
    }
    path.push(b'/');
}

fn append_escaped(text: &[u8], escapes_first: bool, path: &mut Vec<u8>) {
    for (at, &byte) in text.iter().enumerate() {
        // Hive's own, and those that Windows or a list of names cannot have.
        let is_special = byte.is_ascii_control() || b"\"#%'*/:=?\\[]^{}<>|,$".contains(&byte);
        if is_special || escapes_first && at == 0 {
            path.extend_from_slice(format!("%{byte:02X}").as_bytes());
        } else {
            path.push(byte);
        }
    }
}

/// A `%` that starts no escape stands for itself.
fn unescaped(text: &str) -> String {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let [first, after @ ..] = rest {
        rest = after;
        if let (b'%', [high, low, after @ ..]) = (*first, rest)
            && let Some((high, low)) = digit(high).zip(digit(low))
        {
            bytes.push((high << 4 | low) as u8);
            rest = after;
        } else {
            bytes.push(*first);
        }
    }
    String::from_utf8(bytes).unwrap_or_else(|_| text.into())
}
