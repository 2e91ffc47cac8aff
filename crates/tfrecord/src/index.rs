//! The index file of NVIDIA DALI and the `tfrecord` package.

use std::io::{BufWriter, Write};
use std::ops::Range;
use std::sync::Arc;

use feedline_io::Location;
use feedline_io::records::{REBUILD, RecordFile};
use feedline_io::text::{TextReader, parse_f64, put_u64};
use feedline_io::{Border, Context, Error, ErrorKind, Input, Output, Result};

use crate::Framing;
use crate::framing::OVERHEAD;

// DeepVariant describes its examples in the last.
feedline_io::companions!(".idx", ".tfindex", ".example_info.json");

/// Where each record of an uncompressed file lies. Cheap to clone.
///
/// As a file it has a line for each record: the offset and the size of its whole frame.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Index {
    ends: Arc<Vec<u64>>,
}

impl Index {
    /// Indexes a file, and checks all its records on the way.
    pub fn build(data: &Input, context: &Context) -> Result<Self> {
        let mut ends = Vec::new();
        RecordFile::open(data, Framing, context)?.scan(|border, size| {
            ends.push(border.offset + size);
            Ok(())
        })?;
        Ok(Self { ends: Arc::new(ends) })
    }

    /// Indexes a file straight into `output`, in constant memory, and gives the number of records.
    pub fn build_into(data: &Input, output: Output, context: &Context) -> Result<u64> {
        RecordFile::open(data, Framing, context)?.write_index(output, put_frame)
    }

    /// Reads an index file, also as an editor or a spreadsheet saves it.
    ///
    /// Its frames must adjoin from offset 0 on, so no record can go missing between them.
    pub fn read(index: &Input, context: &Context) -> Result<Self> {
        let (mut frames, mut line) = (Vec::new(), 0);
        let mut heading = None;
        TextReader::open(index, context)?.for_each_line(|text| {
            line += 1;
            match parse_line(text) {
                Ok(frame) => frames.extend(frame.map(|frame| (frame, line))),
                Err(error) if frames.is_empty() && text.contains(char::is_alphabetic) => {
                    heading = Some(error.in_file(index.name()).at_line(line));
                }
                Err(error) => return Err(error),
            }
            Ok(())
        })?;
        let note = |note: &str| context.note(format!("{}: {note}", index.name()));
        match heading {
            // It may be the first entry, damaged.
            Some(error) if frames.iter().all(|(frame, _)| frame.start > 0) => return Err(error),
            Some(_) => note("skipped the text above the first entry"),
            None => {}
        }
        if !frames.is_sorted_by_key(|(frame, _)| frame.start) {
            note("the entries were put in the order of their offsets");
            frames.sort_by_key(|(frame, _)| frame.start);
        }
        Self::from_lines(&frames).map_err(|error| error.in_file(index.name()))
    }

    fn from_lines(frames: &[(Range<u64>, u64)]) -> Result<Self> {
        let mut ends = Vec::with_capacity(frames.len());
        for (Range { start, end }, line) in frames {
            let expected = ends.last().unwrap_or(&0);
            if start != expected {
                let message = format!("expected a record at offset {expected}, found {start}");
                return Err(malformed(message).at_line(*line));
            }
            ends.push(*end);
        }
        Ok(Self { ends: Arc::new(ends) })
    }

    /// Writes the index file. The writer need not be buffered.
    pub fn write(&self, writer: impl Write) -> Result<()> {
        let (mut writer, mut line) = (BufWriter::new(writer), Vec::new());
        for (record, Range { start, end }) in (0..).zip(self.iter()) {
            line.clear();
            put_frame(&mut line, Border { offset: start, record }, end - start);
            writer.write_all(&line)?;
        }
        Ok(writer.flush()?)
    }

    /// The usual path of a file's index: its own, with `.idx` added.
    pub fn path_for(data: impl Into<Location>) -> Location {
        data.into().with_suffix(".idx")
    }

    /// The index of `x.tfrecord`, if there is one: `x.tfrecord.idx`, `x.idx` or `x.tfindex`.
    pub(crate) fn find_beside(data: &Input) -> Result<Option<Input>> {
        // What follows the last dot may be a shard's number, which must stay.
        let suffix = data.location().and_then(|data| data.path().extension());
        let has_suffix = suffix.is_some_and(|suffix| !suffix.as_encoded_bytes().contains(&b'-'));
        let others = ["idx", "tfindex"].into_iter().filter(|_| has_suffix);
        let others = others.map(|suffix| data.companion(|data| data.with_extension(suffix)));
        let usual = data.companion(|data| Self::path_for(data));
        std::iter::once(usual).chain(others).find_map(Result::transpose).transpose()
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there is no record.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The bytes of the file that a record's frame takes.
    pub fn get(&self, record: usize) -> Option<Range<u64>> {
        let end = *self.ends.get(record)?;
        Some(record.checked_sub(1).map_or(0, |before| self.ends[before])..end)
    }

    /// The frame of each record.
    pub fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        (0..self.len()).filter_map(|record| self.get(record))
    }

    /// Reads all of `data`, and checks that its records are exactly those listed.
    pub fn verify(&self, data: &Input, context: &Context) -> Result<()> {
        let found = Self::build(data, context)?;
        if found == *self {
            return Ok(());
        }
        let sound = self.iter().zip(found.iter()).take_while(|(listed, found)| listed == found);
        let offset = sound.last().map_or(0, |(frame, _)| frame.end);
        let (found, listed) = (found.len(), self.len());
        let message = format!("its {found} records are not the {listed} that its index lists");
        Err(Error::new(ErrorKind::Malformed, message).in_file(data.name()).at_offset(offset))
    }

    /// The size of the file that this is the index of.
    pub(crate) fn data_size(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }
}

pub(crate) fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Malformed, message).with_hint(REBUILD)
}

/// A whole number, also as the float that `numpy.savetxt` makes of it.
fn parse_number(cell: &str) -> Option<u64> {
    let is_whole = |float: &f64| float.fract() == 0.0 && (0.0..1e15).contains(float);
    cell.parse().ok().or_else(|| parse_f64(cell.as_bytes()).filter(is_whole).map(|f| f as u64))
}

/// `None` for a line with no cells.
fn parse_line(text: &str) -> Result<Option<Range<u64>>> {
    let is_separator = |c: char| c.is_whitespace() || matches!(c, ',' | ';' | '|' | '"');
    let mut cells = text.split(is_separator).filter(|cell| !cell.is_empty()).map(parse_number);
    match [cells.next(), cells.next(), cells.next()] {
        [None, ..] => Ok(None),
        [Some(Some(offset)), Some(Some(size)), None] => match offset.checked_add(size) {
            Some(end) if size >= OVERHEAD as u64 => Ok(Some(offset..end)),
            _ => Err(malformed(format!("no frame at offset {offset} can have {size} bytes"))),
        },
        _ => {
            let start: String = text.chars().take(40).collect();
            Err(malformed(format!("expected an offset and a size, found {start:?}")))
        }
    }
}

pub(crate) fn put_frame(line: &mut Vec<u8>, start: Border, size: u64) {
    put_u64(line, start.offset);
    line.push(b' ');
    put_u64(line, size);
    line.push(b'\n');
}
