//! A file together with its index.

use feedline_io::Location;
use feedline_io::records::{IndexedOutput, RecordFile};
use feedline_io::{Context, Error, ErrorKind, Input, Result};

use crate::index::{malformed, put_frame};
use crate::{Framing, Index};

/// Reads records by number, and checks each. Threads may share it.
///
/// ```
/// let reader = feedline_tfrecord::IndexedReader::open("tests/vectors/raw/basic.tfrecord")?;
/// assert_eq!((reader.len(), reader.get(1)?.len()), (10, 1));
/// # Ok::<(), feedline_tfrecord::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct IndexedReader {
    file: RecordFile<Framing>,
    index: Index,
    name: String,
}

impl IndexedReader {
    /// Opens `x.tfrecord` with `x.tfrecord.idx`, `x.idx` or `x.tfindex`. If there is none, the
    /// index is built in memory.
    pub fn open(path: impl Into<Location>) -> Result<Self> {
        Self::from_input(&Input::from_path(path)?, &Context::new())
    }

    /// As [`open`](Self::open), under a context's limits.
    pub fn from_input(data: &Input, context: &Context) -> Result<Self> {
        let index = match Index::find_beside(data)? {
            Some(index) => Index::read(&index, context)?,
            None => Index::build(data, context)?,
        };
        Self::new(data, index, context)
    }

    /// Pairs an uncompressed file with an index, which must cover exactly all of it.
    pub fn new(data: &Input, index: Index, context: &Context) -> Result<Self> {
        let file = RecordFile::open(data, Framing, context)?;
        let (covered, size) = (index.data_size(), data.size().unwrap_or(0));
        if covered != size {
            let message = format!("the file has {size} bytes, but its index covers {covered}");
            return Err(malformed(message).in_file(data.name()).at_offset(size.min(covered)));
        }
        Ok(Self { file, index, name: data.name().into() })
    }

    /// The index.
    pub fn index(&self) -> &Index {
        &self.index
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// Whether there is no record.
    pub fn is_empty(&self) -> bool {
        self.index.is_empty()
    }

    /// The payload of a record, counted from 0.
    pub fn get(&self, record: usize) -> Result<Vec<u8>> {
        self.read(record).map_err(|error| error.in_file(&self.name).at_record(record as u64))
    }

    fn read(&self, record: usize) -> Result<Vec<u8>> {
        let frame = self.index.get(record).ok_or_else(|| {
            Error::new(ErrorKind::Usage, format!("there are only {} records", self.len()))
        })?;
        let listed = frame.end - frame.start;
        match self.file.read_at(frame.start, listed)? {
            (payload, size) if size == listed => Ok(payload),
            (_, size) => {
                let message = format!("the frame has {size} bytes, but the index says {listed}");
                Err(malformed(message).at_offset(frame.start))
            }
        }
    }
}

/// Writes an uncompressed file and its index, which appear together on [`finish`](Self::finish).
/// Dropping the writer discards both.
#[derive(Debug)]
pub struct IndexedWriter(IndexedOutput<Framing>);

impl IndexedWriter {
    /// Starts a file, and its index at [`Index::path_for`].
    pub fn create(path: impl Into<Location>) -> Result<Self> {
        let path = path.into();
        Self::create_with(&path, Index::path_for(&path), &Context::new())
    }

    /// Starts a file, and its index at a path of the caller's choice.
    pub fn create_with(
        data: impl Into<Location>,
        index: impl Into<Location>,
        context: &Context,
    ) -> Result<Self> {
        IndexedOutput::create(&data.into(), &index.into(), context).map(Self)
    }

    /// The offset that the next record will have.
    pub fn offset(&self) -> u64 {
        self.0.border().offset
    }

    /// Writes a record.
    pub fn write(&mut self, payload: &[u8]) -> Result<()> {
        self.write_with(|out| out.extend_from_slice(payload))
    }

    /// Writes the record that `payload` appends to the buffer, which saves a copy.
    pub fn write_with(&mut self, payload: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        self.0.write_with(payload, put_frame)
    }

    /// Completes both files and makes them appear.
    pub fn finish(self) -> Result<()> {
        self.0.finish()
    }
}
