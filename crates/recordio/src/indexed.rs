//! A data file together with its index.

use feedline_io::Location;
use feedline_io::records::{IndexedOutput, REBUILD, RecordFile};
use feedline_io::{Context, Error, ErrorKind, Input, Result};

use crate::index::{put_entry, put_numbered};
use crate::{Framing, Index, Key};

/// Reads any record of an uncompressed file, by position or by key. Threads may share it.
#[derive(Clone, Debug)]
pub struct IndexedReader {
    file: RecordFile<Framing>,
    index: Index,
}

impl IndexedReader {
    /// Opens a file with the index at [`Index::path_for`], or else with `.idx` added to its name.
    /// If there is none, the index is built in memory.
    pub fn open(path: impl Into<Location>) -> Result<Self> {
        Self::from_input(&Input::from_path(path)?, &Context::new())
    }

    /// As [`open`](Self::open), under a context's limits.
    pub fn from_input(data: &Input, context: &Context) -> Result<Self> {
        let usual = data.companion(|data| Index::path_for(data))?;
        let index = match usual.or(data.companion(|data| data.with_suffix(".idx"))?) {
            Some(index) => Index::read(&index, context)?,
            None => Index::build(data, context)?,
        };
        Self::new(data, index, context)
    }

    /// Opens an input with an index, which must have an entry unless the input is empty, and none
    /// past its end.
    pub fn new(data: &Input, index: Index, context: &Context) -> Result<Self> {
        let file = RecordFile::open(data, Framing::new(), context)?;
        let size = data.size().unwrap_or(0);
        if let Some((key, offset)) = index.iter().find(|(_, offset)| *offset >= size) {
            let message = format!("the index has key {key:?} here, but the data has {size} bytes");
            let error = Error::new(ErrorKind::Truncated, message).in_file(data.name());
            return Err(error.at_offset(offset).with_hint(REBUILD));
        }
        if index.is_empty() && size > 0 {
            let error = Error::new(ErrorKind::Truncated, "the index is empty, but the data is not");
            return Err(error.in_file(data.name()).with_hint(REBUILD));
        }
        Ok(Self { file, index })
    }

    /// Sets the format's options.
    #[must_use]
    pub fn with_framing(self, framing: Framing) -> Self {
        Self { file: self.file.with_framing(framing), ..self }
    }

    /// The index.
    pub fn index(&self) -> &Index {
        &self.index
    }

    /// The number of entries in the index.
    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// Whether the index has no entry.
    pub fn is_empty(&self) -> bool {
        self.index.is_empty()
    }

    /// The payload of the entry at a position in the index.
    pub fn get(&self, position: usize) -> Result<Vec<u8>> {
        // An index need not list every record, so the next entry is only a guess at this one's end.
        const LONGEST_GUESS: u64 = 1 << 20;
        let (_, offset) = self.index.get(position).ok_or_else(|| {
            let message = format!("there is no record {position} among {}", self.len());
            Error::new(ErrorKind::Usage, message)
        })?;
        let gap = self.index.get(position + 1).and_then(|(_, next)| next.checked_sub(offset));
        match self.file.read_at(offset, gap.filter(|&gap| gap <= LONGEST_GUESS).unwrap_or(4096)) {
            Ok((payload, _)) => Ok(payload),
            Err(error) if error.kind() == ErrorKind::Malformed => {
                // Salvage, which the framing suggests, is no help to a lookup.
                let mut stale = Error::new(error.kind(), error.message()).with_hint(REBUILD);
                if let Some(file) = &error.position().file {
                    stale = stale.in_file(file);
                }
                Err(stale.at_record(position as u64).at_offset(offset))
            }
            Err(error) => Err(error.at_record(position as u64)),
        }
    }

    /// The payload under a key, if the index has it. Of a repeated key, the last counts.
    pub fn get_by_key<'a>(&self, key: impl Into<Key<'a>>) -> Result<Option<Vec<u8>>> {
        self.index.find(key).map(|position| self.get(position)).transpose()
    }
}

/// Writes a data file and its index, which appear together on [`finish`](Self::finish).
#[derive(Debug)]
pub struct IndexedWriter(IndexedOutput<Framing>);

impl IndexedWriter {
    /// Starts a file with [the framing for its name](Framing::for_name), and its index at
    /// [`Index::path_for`].
    pub fn create(path: impl Into<Location>) -> Result<Self> {
        let path = path.into();
        Self::create_with(&path, Index::path_for(&path), &Context::new())
    }

    /// As [`create`](Self::create), with the index at a path of the caller's choice.
    pub fn create_with(
        data: impl Into<Location>,
        index: impl Into<Location>,
        context: &Context,
    ) -> Result<Self> {
        let data = data.into();
        let output = IndexedOutput::create(&data, &index.into(), context)?;
        Ok(Self(output.with_framing(Framing::for_name(data.path()))))
    }

    /// Sets the format's options.
    #[must_use]
    pub fn with_framing(self, framing: Framing) -> Self {
        Self(self.0.with_framing(framing))
    }

    /// The offset that the next record will have.
    pub fn offset(&self) -> u64 {
        self.0.border().offset
    }

    /// Writes a record whose key is its number, from 0.
    pub fn write(&mut self, payload: &[u8]) -> Result<()> {
        self.write_with(|out| out.extend_from_slice(payload))
    }

    /// As [`write`](Self::write), for the record that `payload` appends to the buffer.
    pub fn write_with(&mut self, payload: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        self.0.write_with(payload, put_numbered)
    }

    /// Writes a record under a key.
    pub fn write_keyed<'a>(&mut self, key: impl Into<Key<'a>>, payload: &[u8]) -> Result<()> {
        let (key, border) = (key.into(), self.0.border());
        if let Key::Text(text) = key
            && (text.contains(['\t', '\n', '\r']) || text.starts_with(' ') || text.is_empty())
        {
            let message = format!("the key {text:?} would not read back from an index");
            return Err(Error::new(ErrorKind::Value, message)
                .in_file(self.0.index_name())
                .at_record(border.record)
                .with_hint(
                    "use one that is not empty and has no tab, line break or leading space",
                ));
        }
        let entry = |line: &mut _, _, _| put_entry(line, key, border.offset);
        self.0.write_with(|out| out.extend_from_slice(payload), entry)
    }

    /// Completes both files and makes them appear. Dropping the writer instead discards them.
    pub fn finish(self) -> Result<()> {
        self.0.finish()
    }
}
