//! `index.json`. The fields are in the order in which the original writes them.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};

pub(super) const VERSION: u32 = 2;

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct Index {
    pub(super) shards: Vec<ShardEntry>,
    pub(super) version: u32,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct ShardEntry {
    pub(super) column_encodings: Vec<String>,
    pub(super) column_names: Vec<String>,
    #[serde(default)]
    pub(super) column_sizes: Vec<Option<u32>>,
    pub(super) compression: Option<String>,
    pub(super) format: String,
    #[serde(default)]
    pub(super) hashes: Vec<String>,
    pub(super) raw_data: FileEntry,
    pub(super) samples: u32,
    pub(super) size_limit: Option<u64>,
    pub(super) version: u32,
    pub(super) zip_data: Option<FileEntry>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct FileEntry {
    pub(super) basename: String,
    pub(super) bytes: u64,
    #[serde(default)]
    pub(super) hashes: BTreeMap<String, String>,
}

impl ShardEntry {
    /// The copy of the settings that a shard holds.
    pub(super) fn settings(&self) -> io::Result<Vec<u8>> {
        let mut settings: BTreeMap<String, serde_json::Value> =
            serde_json::from_value(serde_json::to_value(self)?)?;
        settings.retain(|key, _| !["samples", "raw_data", "zip_data"].contains(&&**key));
        to_json(&settings)
    }
}

/// JSON as Python writes it: ASCII, with a space after each comma and colon.
pub(super) fn to_json(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut json = Vec::new();
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut json, PythonStyle))?;
    Ok(json)
}

struct PythonStyle;

impl serde_json::ser::Formatter for PythonStyle {
    fn begin_array_value<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        is_first: bool,
    ) -> io::Result<()> {
        out.write_all(if is_first { b"" } else { b", " })
    }

    fn begin_object_key<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        is_first: bool,
    ) -> io::Result<()> {
        self.begin_array_value(out, is_first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        text.encode_utf16().try_for_each(|unit| match unit {
            ..0x7f => out.write_all(&[unit as u8]),
            _ => write!(out, "\\u{unit:04x}"),
        })
    }
}
