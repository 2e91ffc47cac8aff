//! The data of an array that can only be read from its start, in row-major order.

use std::fs::File;
use std::io::{self, Cursor, Read, Write};

use feedline_columns::{Column, DataType};
use feedline_io::{CHUNK_BYTES, Context, Error, Result};

use super::array::Array;
use super::{header, malformed};

pub(super) struct Elements {
    reader: Box<dyn Read + Send>,
    array: Array,
    taken: u64,
}

impl Elements {
    /// Starts on a whole `.npy`, whose header was found to describe `array`.
    pub(super) fn open(
        mut file: impl Read + Send + 'static,
        array: &Array,
        context: &Context,
    ) -> Result<Self> {
        if header::read(&mut file, context)?.shape != array.shape {
            return Err(malformed("the array changed while it was being read"));
        }
        let mut stored = Self { reader: Box::new(file), array: array.clone(), taken: 0 };
        if !array.is_fortran {
            return stored.take(0).map(|_| stored);
        }
        let mut file = feedline_io::temp_file(context)?;
        stored.pass(u64::MAX, |bytes| file.write_all(bytes))?;
        let rows = Transposed { file, array: array.clone(), next_row: 0, block: Cursor::default() };
        Ok(Self { reader: Box::new(rows), taken: 0, ..stored })
    }

    /// The bytes still to come.
    pub(super) fn left(&self) -> u64 {
        self.array.data_size() - self.taken
    }

    /// The next `count` bytes. With the last come the checks of the stream's end and checksum.
    pub(super) fn take(&mut self, count: usize) -> Result<Vec<u8>> {
        if count as u64 > self.left() {
            return Err(malformed("an array is shorter than the others say"));
        }
        let wanted = count as u64 + u64::from(count as u64 == self.left());
        let mut bytes = Vec::with_capacity(count.min(16 * CHUNK_BYTES) + 1);
        self.reader.by_ref().take(wanted).read_to_end(&mut bytes)?;
        self.taken += bytes.len() as u64;
        if bytes.len() != count {
            self.array.check_size(self.array.start + self.taken)?;
        }
        Ok(bytes)
    }

    /// Hands up to `count` bytes to `visit`, a chunk at a time.
    fn pass(
        &mut self,
        mut count: u64,
        mut visit: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<()> {
        while let step @ 1.. = count.min(self.left()).min(CHUNK_BYTES as u64) {
            visit(&self.take(step as usize)?)
                .map_err(|e| Error::from(e).in_file("a temporary file"))?;
            count -= step;
        }
        Ok(())
    }

    /// Passes over `count` elements, or all that are left.
    pub(super) fn skip(&mut self, count: u64) -> Result<()> {
        self.pass(count.saturating_mul(self.array.element_size as u64), |_| Ok(()))
    }

    /// The next `count` elements, which must be integers.
    pub(super) fn integers(&mut self, count: usize) -> Result<Vec<i64>> {
        let bytes = self.take(count.saturating_mul(self.array.element_size))?;
        let item = self.array.simple_item().filter(|item| item.is_integer());
        let values =
            item.ok_or_else(|| malformed("expected an array of integers"))?.decode(&bytes)?;
        let integers = Column::scalars(values).cast(DataType::I64);
        Ok(integers.map_err(|_| malformed("an index is too large"))?.as_slice()?.to_vec())
    }
}

/// The rows of an array in Fortran's order.
struct Transposed {
    file: File,
    array: Array,
    next_row: u64,
    block: Cursor<Vec<u8>>,
}

impl Read for Transposed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self { file, array, next_row, block } = self;
        if block.position() == block.get_ref().len() as u64 && *next_row < array.rows() {
            let rows = *next_row..array.rows().min(*next_row + array.step());
            *next_row = rows.end;
            block.set_position(0);
            block.get_mut().clear();
            array.read_rows(file, 0, rows, block.get_mut())?;
        }
        block.read(buffer)
    }
}
