//! The JSON envelope of what is saved: a format name, a version and a checksum.

use std::io::{self, Read, Write};

use feedline_io::{Context, Error, ErrorKind, Input, Limit, Location, Output, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;

use crate::checksum::{Members, checksum};

/// Something that is saved as a JSON object.
pub(crate) trait Document: Serialize + DeserializeOwned {
    const FORMAT: &str;
    /// The newest version.
    const VERSION: u64;

    /// The first version that can hold this one, so that as many releases as possible read it.
    fn version(&self) -> u64 {
        Self::VERSION
    }

    fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Envelope<'a, T> {
            format: &'a str,
            version: u64,
            checksum: String,
            #[serde(flatten)]
            body: &'a T,
        }
        let (format, version, checksum) = (Self::FORMAT, self.version(), self.checksum());
        serde_json::to_writer_pretty(
            &mut out,
            &Envelope { format, version, checksum, body: self },
        )?;
        out.write_all(b"\n")
    }

    fn to_json(&self) -> String {
        let mut json = Vec::new();
        self.write_json(&mut json).expect("a vector takes every write");
        String::from_utf8(json).expect("JSON is UTF-8")
    }

    fn save(&self, path: Location, context: &Context) -> Result<()> {
        let mut output = Output::create(path, context)?;
        self.write_json(&mut output)?;
        output.finish()
    }

    fn checksum(&self) -> String {
        let of_text = |json: String| checksum(&serde_json::from_str(&json)?);
        serde_json::to_string(self).and_then(of_text).expect("a document is a shallow object")
    }

    fn from_json(json: &[u8]) -> Result<Self> {
        let mut body: Members = serde_json::from_slice(json).map_err(syntax_error)?;
        let [format, version, stated] =
            ["format", "version", "checksum"].map(|key| body.remove(key).map(|json| json.get()));
        let says = |json, text: &str| serde_json::from_str(json).is_ok_and(|s: String| s == text);
        if !format.is_some_and(|format| says(format, Self::FORMAT)) {
            let found = format.unwrap_or("none");
            return Err(malformed(format!(
                "expected format {:?}, found {found:.80}",
                Self::FORMAT
            )));
        }
        check_version(Self::FORMAT, version.and_then(|json| json.parse().ok()), Self::VERSION)?;
        if let Some(stated) = stated {
            let found = checksum(&body).map_err(content_error)?;
            if !says(stated, &found) {
                let message = format!("expected checksum {stated:.80}, found {found:?}");
                return Err(Error::new(ErrorKind::Checksum, message)
                    .with_hint("if the file was edited on purpose, remove its \"checksum\""));
            }
        }
        Self::deserialize(MapDeserializer::new(body.into_iter())).map_err(content_error)
    }
}

pub(crate) fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Malformed, message)
}

fn syntax_error(error: serde_json::Error) -> Error {
    let kind = if error.is_eof() { ErrorKind::Truncated } else { ErrorKind::Malformed };
    Error::new(kind, format!("invalid JSON: {error}")).at_line(error.line() as u64)
}

/// The error's line and column count from the start of a member, so they would mislead.
fn content_error(error: serde_json::Error) -> Error {
    let (text, place) =
        (error.to_string(), format!(" at line {} column {}", error.line(), error.column()));
    malformed(text.strip_suffix(&place).unwrap_or(&text))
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

pub(crate) fn load<T>(
    path: Location,
    context: &Context,
    parse: fn(&[u8]) -> Result<T>,
) -> Result<T> {
    let input = if path.key() == "-" { Input::stdin() } else { Input::from_path(path)? };
    let read = || {
        context.check_limit(Limit::RecordSize, input.size().unwrap_or(0))?;
        let (mut json, most) = (Vec::new(), context.limit(Limit::RecordSize));
        input.open(context)?.take(most.saturating_add(1)).read_to_end(&mut json)?;
        context.check_limit(Limit::RecordSize, json.len() as u64)?;
        parse(&json)
    };
    read().map_err(|error| error.in_file(input.name()))
}
