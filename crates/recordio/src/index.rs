//! mxnet's `.idx`: a key and an offset for each record.

use std::collections::HashMap;
use std::fmt::{self, Write as _};
use std::io::{BufWriter, Write};
use std::sync::OnceLock;

use feedline_io::Location;
use feedline_io::records::{REBUILD, RecordFile};
use feedline_io::{Border, Context, Error, ErrorKind, Input, Output, Result};

use crate::{Framing, index_text};

feedline_io::companions!(".idx");

/// The name of a record in an [`Index`].
///
/// The file does not say which kind its keys are: `007` is both the integer 7 and the text `"007"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key<'a> {
    /// A whole number.
    Integer(i128),
    /// Text without tabs or line breaks.
    Text(&'a str),
}

macro_rules! keys_from {
    ($($type:ty),*) => {$(
        impl From<$type> for Key<'_> {
            fn from(key: $type) -> Self {
                Self::Integer(key as i128)
            }
        }
    )*};
}

keys_from!(i32, i64, i128, u32, u64, usize);

impl<'a> From<&'a str> for Key<'a> {
    fn from(key: &'a str) -> Self {
        Self::Text(key)
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(key) => key.fmt(f),
            Self::Text(key) => key.fmt(f),
        }
    }
}

/// The keys and offsets of records, in the order of the index file.
#[derive(Clone, Default)]
pub struct Index {
    /// All keys, end to end.
    keys: String,
    /// Where each key ends, and the offset of its record.
    entries: Vec<(usize, u64)>,
    by_integer: OnceLock<HashMap<i128, usize>>,
    by_text: OnceLock<HashMap<Box<str>, usize>>,
}

impl Index {
    /// Indexes every record of an uncompressed file, under the keys 0, 1, 2 and so on.
    pub fn build(data: &Input, context: &Context) -> Result<Self> {
        let mut index = Self::default();
        RecordFile::open(data, Framing::new(), context)?.scan(|border, _| {
            index.push(border.record, border.offset);
            Ok(())
        })?;
        Ok(index)
    }

    /// Indexes a file straight into `output`, in constant memory, and gives the number of records.
    pub fn build_into(data: &Input, output: Output, context: &Context) -> Result<u64> {
        RecordFile::open(data, Framing::new(), context)?.write_index(output, put_numbered)
    }

    /// Reads an index file, also as an editor or a spreadsheet saves it. What had to be guessed or
    /// skipped is noted on the context.
    pub fn read(input: &Input, context: &Context) -> Result<Self> {
        let mut index = Self::default();
        index_text::parse(input, context, |key, offset| index.push(key, offset))?;
        Ok(index)
    }

    /// Writes the index as mxnet does.
    pub fn write(&self, out: impl Write) -> Result<()> {
        let (mut out, mut line) = (BufWriter::new(out), Vec::new());
        for (key, offset) in self.iter() {
            line.clear();
            put_entry(&mut line, key, offset);
            out.write_all(&line)?;
        }
        Ok(out.flush()?)
    }

    /// Where the index of a data file usually is: `train.idx` for `train.rec`, `.pbr` or `.pr`.
    /// Any other name gets `.idx` added.
    pub fn path_for(data: impl Into<Location>) -> Location {
        let data = data.into();
        let extension = data.path().extension().unwrap_or_default();
        if ["rec", "pbr", "pr"].iter().any(|usual| extension.eq_ignore_ascii_case(usual)) {
            data.with_extension("idx")
        } else {
            data.with_suffix(".idx")
        }
    }

    /// The number of entries, those of a repeated key included.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there is no entry.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The key, as it was written, and the offset of the entry at a position.
    pub fn get(&self, position: usize) -> Option<(&str, u64)> {
        let &(end, offset) = self.entries.get(position)?;
        let start = position.checked_sub(1).map_or(0, |before| self.entries[before].0);
        Some((&self.keys[start..end], offset))
    }

    /// The key and offset of each entry.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        (0..self.len()).filter_map(|position| self.get(position))
    }

    /// The position of the last entry with this key.
    pub fn find<'a>(&self, key: impl Into<Key<'a>>) -> Option<usize> {
        let keys = self.iter().map(|(key, _)| key).zip(0..);
        match key.into() {
            Key::Integer(key) => {
                let integers = keys.filter_map(|(key, at)| Some((index_text::integer(key)?, at)));
                self.by_integer.get_or_init(|| integers.collect()).get(&key).copied()
            }
            Key::Text(key) => {
                let texts = keys.map(|(key, at)| (key.into(), at));
                self.by_text.get_or_init(|| texts.collect()).get(key).copied()
            }
        }
    }

    /// Reads all of `data`, and checks that each entry points at the start of a record. Gives the
    /// number of records that no entry points at.
    pub fn verify(&self, data: &Input, context: &Context) -> Result<u64> {
        let mut starts = Vec::new();
        RecordFile::open(data, Framing::new(), context)?.scan(|border, _| {
            starts.push(border.offset);
            Ok(())
        })?;
        let mut is_listed = vec![false; starts.len()];
        for (key, offset) in self.iter() {
            let record = starts.binary_search(&offset).map_err(|_| {
                let message = format!("the index has key {key:?} here, but no record starts here");
                Error::new(ErrorKind::Malformed, message).in_file(data.name()).at_offset(offset)
            });
            is_listed[record.map_err(|error| error.with_hint(REBUILD))?] = true;
        }
        Ok(is_listed.iter().filter(|is_listed| !**is_listed).count() as u64)
    }

    fn push(&mut self, key: impl fmt::Display, offset: u64) {
        let _ = write!(self.keys, "{key}"); // A `String` takes any write.
        self.entries.push((self.keys.len(), offset));
    }
}

pub(crate) fn put_entry(line: &mut Vec<u8>, key: impl fmt::Display, offset: u64) {
    let _ = writeln!(line, "{key}\t{offset}"); // A `Vec` takes any write.
}

/// The entry of a record whose key is its number.
pub(crate) fn put_numbered(line: &mut Vec<u8>, record: Border, _size: u64) {
    put_entry(line, record.record, record.offset);
}

impl PartialEq for Index {
    fn eq(&self, other: &Self) -> bool {
        (&self.keys, &self.entries) == (&other.keys, &other.entries)
    }
}

impl Eq for Index {}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
