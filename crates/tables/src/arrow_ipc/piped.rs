//! Record batches from another library, as a pipe.

use std::io::{self, Read};

use arrow_ipc::writer::StreamWriter;
use feedline_columns::arrow_60::arrow_array::RecordBatchReader;
use feedline_io::{Input, Result};

/// Record batches that come once, as a pipe of the stream form. A source of that keeps them in a
/// temporary file, and so can be read many times in flat memory.
pub fn as_input(rows: impl RecordBatchReader + Send + 'static) -> Result<Input> {
    let writer = StreamWriter::try_new(Vec::new(), &rows.schema()).map_err(io::Error::other)?;
    Ok(Input::from_reader("the Arrow stream", Encoded { rows, writer, given: 0, is_over: false }))
}

struct Encoded<R> {
    rows: R,
    writer: StreamWriter<Vec<u8>>,
    /// How many of the writer's bytes have been read.
    given: usize,
    is_over: bool,
}

impl<R: RecordBatchReader> Read for Encoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.given == self.writer.get_ref().len() && !self.is_over {
            self.writer.get_mut().clear();
            let next = self.rows.next();
            (self.given, self.is_over) = (0, next.is_none());
            let written = match next {
                Some(rows) => rows.and_then(|rows| self.writer.write(&rows)),
                None => self.writer.finish(),
            };
            written.map_err(io::Error::other)?;
        }
        let count = (&self.writer.get_ref()[self.given..]).read(buffer)?;
        self.given += count;
        Ok(count)
    }
}
