//! One file of a matrix, read through the `.NAME.crc` that Hadoop keeps beside it.

use std::io;
use std::sync::Arc;

use feedline_io::{Input, Location, ReadAt};

use crate::{Error, ErrorKind, Result};

/// The magic word and the number of bytes that each checksum covers.
const SIDECAR_LEAD: u64 = 8;

/// A data file. Neither it nor its sidecar is open until it is read.
#[derive(Clone, Debug)]
pub(crate) struct PartFile {
    pub input: Input,
    sidecar: Option<Input>,
}

impl PartFile {
    pub(crate) fn new(input: Input, checksums: bool) -> Result<Self> {
        let beside = |file: &Location| file.sibling(format!(".{}.crc", file.file_name().display()));
        Ok(Self { sidecar: if checksums { input.companion(beside)? } else { None }, input })
    }

    pub(crate) fn name(&self) -> &str {
        self.input.name()
    }

    pub(crate) fn size(&self) -> u64 {
        self.input.size().unwrap_or(0)
    }

    /// The file, as an input that fails at the first byte that its sidecar does not vouch for.
    pub(crate) fn checked(&self) -> Result<Input> {
        let Some(sidecar) = &self.sidecar else { return Ok(self.input.clone()) };
        let step = match *sidecar.head(SIDECAR_LEAD as usize)? {
            [b'c', b'r', b'c', 0, a, b, c, d] => u64::from(u32::from_be_bytes([a, b, c, d])),
            _ => 0,
        };
        if step == 0 || sidecar.size() != Some(SIDECAR_LEAD + 4 * self.size().div_ceil(step)) {
            let fault = format!("is not for a file of {} bytes", self.size());
            return Err(mismatch(sidecar.name(), &fault).in_file(self.name()));
        }
        let (data, sums) = (self.input.open_at()?, sidecar.open_at()?);
        let checked =
            ChecksummedReader { data, sums, step, size: self.size(), name: sidecar.name().into() };
        Input::from_read_at(self.name(), checked)
    }
}

fn mismatch(sidecar: &str, fault: &str) -> Error {
    Error::new(ErrorKind::Checksum, format!("the checksum file {sidecar} {fault}"))
        .with_hint("if the data was changed on purpose, delete that file or pass `checksums=false`")
}

struct ChecksummedReader {
    data: Arc<dyn ReadAt>,
    sums: Arc<dyn ReadAt>,
    step: u64,
    size: u64,
    name: String,
}

impl ChecksummedReader {
    /// Fills `buffer` with whole steps, and gives the size of the sound ones at its start.
    fn read_steps(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let step = self.step as usize;
        let mut sums = vec![0; 4 * buffer.len().div_ceil(step)];
        self.data.read_exact_at(buffer, offset)?;
        self.sums.read_exact_at(&mut sums, SIDECAR_LEAD + offset / self.step * 4)?;
        let mut steps = buffer.chunks(step).zip(sums.as_chunks().0);
        match steps.position(|(bytes, sum)| crc32fast::hash(bytes) != u32::from_be_bytes(*sum)) {
            None => Ok(buffer.len()),
            Some(sound @ 1..) => Ok(sound * step),
            Some(0) => {
                let end = self.size.min(offset + self.step);
                let fault = format!("does not match bytes {offset} to {end}");
                Err(mismatch(&self.name, &fault).at_offset(offset).into())
            }
        }
    }
}

impl ReadAt for ChecksummedReader {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let wanted = self.size.saturating_sub(offset).min(buffer.len() as u64);
        let lead = offset % self.step;
        if wanted == 0 {
            return Ok(0);
        }
        if lead == 0 && wanted >= self.step {
            return self.read_steps(&mut buffer[..(wanted - wanted % self.step) as usize], offset);
        }
        let mut step = vec![0; self.step.min(self.size - (offset - lead)) as usize];
        self.read_steps(&mut step, offset - lead)?;
        io::Read::read(&mut &step[lead as usize..], buffer)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.size)
    }
}
