//! The names of formats, and the suffixes that stand for them.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use feedline_io::{Compression, Error, ErrorKind, Result};

/// The name of a [`Format`](crate::Format), with the suffixes of its files. Those that are built in
/// are constants, and can be parsed from text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FormatName {
    name: &'static str,
    suffixes: &'static [&'static str],
}

impl FormatName {
    /// A name, and suffixes without their dot.
    pub const fn new(name: &'static str, suffixes: &'static [&'static str]) -> Self {
        Self { name, suffixes }
    }

    /// The name as text, such as `binary-block`.
    pub fn name(self) -> &'static str {
        self.name
    }

    pub(crate) fn suffixes(self) -> &'static [&'static str] {
        self.suffixes
    }

    pub(crate) fn has_suffix(self, suffix: &str) -> bool {
        self.suffixes.iter().any(|usual| usual.eq_ignore_ascii_case(suffix))
    }
}

/// The suffix that names the format, in lower case.
pub(crate) fn format_suffix(path: &Path) -> Option<String> {
    let is_compressed = Compression::from_name(path) != Compression::None;
    let name = if is_compressed { Path::new(path.file_stem()?) } else { path };
    let suffix = name.extension()?.to_str()?;
    let is_shard_mark = |(at, mark): &(usize, &str)| {
        suffix[at + mark.len()..].starts_with(|next: char| next.is_ascii_digit())
    };
    let end = suffix.match_indices(['@', '-']).find(is_shard_mark).map_or(suffix.len(), |m| m.0);
    Some(suffix[..end].to_lowercase())
}

impl fmt::Display for FormatName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for FormatName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl FromStr for FormatName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let mut all = Self::ALL.iter().copied();
        all.find(|format| format.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            Error::new(ErrorKind::Usage, format!("unknown format {name:?}"))
                .suggest(name, Self::ALL.iter().map(|format| format.name))
        })
    }
}
