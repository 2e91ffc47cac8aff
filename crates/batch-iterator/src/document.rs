//! The JSON envelope of what is saved: a format name, a version and a checksum.

use std::io::{Read, Write};
use std::path::Path;

use feedline_io::{Context, Error, ErrorKind, Input, Limit, Output, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Something that is saved as a JSON object.
pub(crate) trait Document: Serialize + DeserializeOwned {
    const FORMAT: &str;
    const VERSION: u64;

    fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Envelope<'a, T> {
            format: &'a str,
            version: u64,
            checksum: String,
            #[serde(flatten)]
            body: &'a T,
        }
        let (format, version, checksum) = (Self::FORMAT, Self::VERSION, self.checksum());
        let envelope = Envelope { format, version, checksum, body: self };
        serde_json::to_string_pretty(&envelope).expect("every key is a string") + "\n"
    }

    fn checksum(&self) -> String {
        checksum(&serde_json::to_value(self).expect("every key is a string"))
    }

    fn from_json(json: &[u8]) -> Result<Self> {
        let mut body: Value = serde_json::from_slice(json).map_err(syntax_error)?;
        let mut take = |key| body.as_object_mut().and_then(|fields| fields.remove(key));
        let (format, version, stated) = (take("format"), take("version"), take("checksum"));
        if format.as_ref().and_then(Value::as_str) != Some(Self::FORMAT) {
            let found = format.map_or("none".into(), |format| format.to_string());
            return Err(malformed(format!("expected format {:?}, found {found}", Self::FORMAT)));
        }
        check_version(Self::FORMAT, version.and_then(|version| version.as_u64()), Self::VERSION)?;
        if let Some((stated, found)) = stated.map(|stated| (stated, checksum(&body)))
            && stated != *found
        {
            let message = format!("expected checksum {stated}, found {found:?}");
            return Err(Error::new(ErrorKind::Checksum, message)
                .with_hint("if the file was edited on purpose, remove its \"checksum\""));
        }
        serde_json::from_value(body).map_err(|error| malformed(error.to_string()))
    }
}

pub(crate) fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Malformed, message)
}

fn syntax_error(error: serde_json::Error) -> Error {
    let kind = if error.is_eof() { ErrorKind::Truncated } else { ErrorKind::Malformed };
    Error::new(kind, format!("invalid JSON: {error}")).at_line(error.line() as u64)
}

fn check_version(format: &str, version: Option<u64>, newest: u64) -> Result<()> {
    match version {
        None | Some(0) => Err(malformed("expected a version from 1 up")),
        Some(version) if version > newest => {
            let message = format!("{format} version {version} is newer than version {newest}");
            Err(Error::new(ErrorKind::Unsupported, message).with_hint("upgrade feedline"))
        }
        Some(_) => Ok(()),
    }
}

/// A checksum of the content, so that spacing, key order and the spelling of numbers are free.
fn checksum(value: &Value) -> String {
    format!("{:08x}", add_value(0, value))
}

fn add_value(crc: u32, value: &Value) -> u32 {
    let tagged = |crc, tag: u8, number: u64| {
        crc32c::crc32c_append(crc32c::crc32c_append(crc, &[tag]), &number.to_le_bytes())
    };
    let text = |crc, text: &str| {
        crc32c::crc32c_append(tagged(crc, b's', text.len() as u64), text.as_bytes())
    };
    match value {
        Value::Null => tagged(crc, b'0', 0),
        Value::Bool(flag) => tagged(crc, b'b', u64::from(*flag)),
        // Adding 0 turns -0 into 0.
        Value::Number(n) => tagged(crc, b'n', (n.as_f64().unwrap_or(0.0) + 0.0).to_bits()),
        Value::String(string) => text(crc, string),
        Value::Array(items) => items.iter().fold(tagged(crc, b'[', items.len() as u64), add_value),
        Value::Object(fields) => {
            let mut fields = Vec::from_iter(fields);
            fields.sort_by_key(|(key, _)| *key);
            let start = tagged(crc, b'{', fields.len() as u64);
            fields.into_iter().fold(start, |crc, (key, value)| add_value(text(crc, key), value))
        }
    }
}

pub(crate) fn save(json: &str, path: &Path, context: &Context) -> Result<()> {
    let mut output = Output::create(path, context)?;
    output.write_all(json.as_bytes())?;
    output.finish()
}

pub(crate) fn load<T>(path: &Path, context: &Context, parse: fn(&[u8]) -> Result<T>) -> Result<T> {
    let input = if path == Path::new("-") { Input::stdin() } else { Input::from_path(path)? };
    let read = || {
        context.check_limit(Limit::RecordSize, input.size().unwrap_or(0))?;
        let (mut json, most) = (Vec::new(), context.limit(Limit::RecordSize));
        input.open(context)?.take(most.saturating_add(1)).read_to_end(&mut json)?;
        context.check_limit(Limit::RecordSize, json.len() as u64)?;
        parse(&json)
    };
    read().map_err(|error| error.in_file(input.name()))
}
