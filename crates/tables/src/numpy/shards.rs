//! Dealing rows to files that can be completed only once all their rows are known.

use std::ops::Range;

use feedline_columns::{Batch, Schema};
use feedline_io::{Error, ErrorKind, Output, Result, ShardWriter};

/// How such a file is started and ended.
pub(super) trait FileFormat {
    type File;

    fn start(&self, output: Output) -> Result<Self::File>;

    /// The bytes of a file beside its rows.
    fn overhead(&self) -> usize;

    fn end(&self, file: Self::File) -> Result<Output>;
}

#[derive(Debug)]
pub(super) struct Shards<File> {
    writer: ShardWriter,
    current: Option<File>,
    has_failed: bool,
}

impl<File> Shards<File> {
    pub(super) fn new(writer: ShardWriter) -> Self {
        Self { writer, current: None, has_failed: false }
    }

    fn take_file(&mut self, format: &impl FileFormat<File = File>) -> Result<File> {
        if std::mem::replace(&mut self.has_failed, true) {
            return Err(Error::new(ErrorKind::Io, "an earlier write failed"));
        }
        self.current.take().map(Ok).unwrap_or_else(|| {
            let output = self.writer.next_output()?;
            self.writer.fit(0, |_| format.overhead());
            format.start(output)
        })
    }

    fn close(&mut self, format: &impl FileFormat<File = File>, file: File) -> Result<()> {
        self.writer.close(format.end(file)?)
    }

    /// Has `write` add `rows` rows of about `row_size` bytes, a run to each file that is due.
    pub(super) fn deal(
        &mut self,
        format: &impl FileFormat<File = File>,
        rows: usize,
        row_size: usize,
        mut write: impl FnMut(&mut File, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let mut done = 0;
        while done < rows {
            let mut file = self.take_file(format)?;
            match self.writer.fit(rows - done, |count| count * row_size) {
                0 => self.close(format, file)?,
                count => {
                    write(&mut file, done..done + count)?;
                    done += count;
                    self.current = Some(file);
                }
            }
            self.has_failed = false;
        }
        Ok(())
    }

    pub(super) fn finish(mut self, format: &impl FileFormat<File = File>) -> Result<()> {
        while self.has_failed || self.current.is_some() || self.writer.outputs_owed() > 0 {
            let file = self.take_file(format)?;
            self.close(format, file)?;
            self.has_failed = false;
        }
        self.writer.finish()
    }
}

/// Fails unless `batch` has the schema that a sink was made for.
pub(super) fn check_schema(schema: &Schema, batch: &Batch) -> Result<()> {
    if batch.schema() == schema {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Schema, format!("expected {schema:?}, found {:?}", batch.schema())))
}
