//! Writing an index, whose lines are the format's own.

use std::io::Write;

use super::{Framing, RecordFile, RecordWriter};
use crate::{
    Border, Compression, Context, Error, ErrorKind, Location, Output, Publication, Result,
};

/// What to try when an index and its data disagree.
pub const REBUILD: &str = "if the index is out of date, make it again with `feedline index`";

/// A data file and its index, which appear together.
#[derive(Debug)]
pub struct IndexedOutput<F> {
    data: RecordWriter<F>,
    index: Output,
    line: Vec<u8>,
    context: Context,
}

impl<F: Framing> IndexedOutput<F> {
    /// Starts both files.
    pub fn create(data: &Location, index: &Location, context: &Context) -> Result<Self> {
        let refuse = |fault| Err(Error::new(ErrorKind::Usage, fault).in_file(data));
        if Compression::from_name(data.path()) != Compression::None {
            return refuse("a compressed file cannot have an index");
        }
        if data.canonical() == index.canonical() {
            return refuse("the index needs a path of its own");
        }
        Ok(Self {
            data: RecordWriter::new(Output::create(data, context)?),
            index: Output::create(index, context)?,
            line: Vec::new(),
            context: context.clone(),
        })
    }

    /// Sets the format's options.
    #[must_use]
    pub fn with_framing(self, framing: F) -> Self {
        Self { data: self.data.with_framing(framing), ..self }
    }

    /// The place of the next record.
    pub fn border(&self) -> Border {
        self.data.border()
    }

    /// The name that errors give the index.
    pub fn index_name(&self) -> &str {
        self.index.name()
    }

    /// Writes a record, and the line that `entry` makes of its place and the size of its frame.
    pub fn write_with(
        &mut self,
        payload: impl FnOnce(&mut Vec<u8>),
        entry: impl FnOnce(&mut Vec<u8>, Border, u64),
    ) -> Result<()> {
        let start = self.border();
        self.data.write_with(payload)?;
        self.line.clear();
        entry(&mut self.line, start, self.data.border().offset - start.offset);
        Ok(self.index.write_all(&self.line)?)
    }

    /// Completes both files and makes them appear.
    pub fn finish(self) -> Result<()> {
        let mut publication = Publication::new(&self.context);
        publication.add(self.data.into_inner()?.stage()?);
        publication.add(self.index.stage()?);
        publication.publish()
    }
}

impl<F: Framing> RecordFile<F> {
    /// Writes the line that `entry` makes of each record, and gives their number.
    pub fn write_index(
        &self,
        mut index: Output,
        entry: impl Fn(&mut Vec<u8>, Border, u64),
    ) -> Result<u64> {
        let (mut line, mut records) = (Vec::new(), 0);
        self.scan(|border, size| {
            records += 1;
            line.clear();
            entry(&mut line, border, size);
            Ok(index.write_all(&line)?)
        })?;
        index.finish().map(|()| records)
    }
}
