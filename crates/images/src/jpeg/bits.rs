//! A scan's data as bits.

use feedline_io::Result;

use super::damaged;

/// Some cameras leave a few bytes after their last code. More show that the codes are out of step.
const MOST_STRAY_BYTES: usize = 16;
/// Room to load a whole word at any byte.
const SLACK: usize = 8;

/// The bytes of a scan, less its markers and the zero that follows each byte of ones.
#[derive(Default)]
pub(super) struct ScanData {
    bytes: Vec<u8>,
    /// Where each restart interval ends.
    ends: Vec<usize>,
}

impl ScanData {
    /// Takes all up to the marker that ends the scan.
    pub(super) fn take_from(&mut self, rest: &mut &[u8]) -> Result<()> {
        self.bytes.clear();
        self.bytes.reserve(rest.len() + SLACK);
        self.ends.clear();
        loop {
            let found = memchr::memchr(0xff, rest).and_then(|at| Some((at, *rest.get(at + 1)?)));
            let (at, marker) = found.ok_or_else(|| damaged("it has no end marker"))?;
            self.bytes.extend_from_slice(&rest[..at + usize::from(marker == 0)]);
            match marker {
                0 => *rest = &rest[at + 2..],
                0xff => *rest = &rest[at + 1..],
                0xd0..=0xd7 if usize::from(marker - 0xd0) == self.ends.len() % 8 => {
                    self.ends.push(self.bytes.len());
                    *rest = &rest[at + 2..];
                }
                0xd0..=0xd7 => return Err(damaged("a restart marker is missing")),
                0xc0.. => {
                    self.ends.push(self.bytes.len());
                    self.bytes.extend([0; SLACK]);
                    *rest = &rest[at..];
                    return Ok(());
                }
                _ => return Err(damaged("its data holds an unknown marker")),
            }
        }
    }

    pub(super) fn interval(&self, number: usize) -> Result<Bits<'_>> {
        let end = *self.ends.get(number).ok_or_else(ends_early)?;
        let start = number.checked_sub(1).map_or(0, |before| self.ends[before]);
        Ok(Bits { bytes: &self.bytes[start..end + SLACK], loaded: 0, word: 0, count: 0 })
    }
}

fn ends_early() -> feedline_io::Error {
    damaged("its data ends too early")
}

/// Past the end it gives any bits, so that a decoder need only [`check`](Self::check) now and then.
#[derive(Clone, Copy)]
pub(super) struct Bits<'a> {
    /// They go on for [`SLACK`] bytes after the end.
    bytes: &'a [u8],
    loaded: usize,
    /// The next `count` bits, from the top.
    word: u64,
    count: u32,
}

impl Bits<'_> {
    /// Makes 56 bits ready.
    #[inline(always)]
    pub(super) fn refill(&mut self) {
        if let Some(next) = self.bytes.get(self.loaded..).and_then(<[u8]>::first_chunk) {
            self.word |= u64::from_be_bytes(*next) >> self.count;
        }
        self.loaded += (63 - self.count as usize) / 8;
        self.count |= 56;
    }

    #[inline(always)]
    pub(super) fn peek(&self, count: u32) -> usize {
        (self.word >> (64 - count)) as usize
    }

    /// The next `count` ready bits, as the lowest of the result.
    #[inline(always)]
    pub(super) fn ending_at(&self, count: u32) -> u32 {
        self.word.rotate_left(count) as u32
    }

    /// Moves on by `count` ready bits. They are the lowest of the result.
    #[inline(always)]
    pub(super) fn advance(&mut self, count: u32) -> u32 {
        let taken = self.ending_at(count);
        self.word <<= count;
        self.count -= count;
        taken
    }

    #[inline(always)]
    pub(super) fn take(&mut self, count: u32) -> u32 {
        if self.count < count {
            self.refill();
        }
        self.advance(count) & ((1 << count) - 1)
    }

    /// Fails if more was read than there is. Gives the whole bytes that are left.
    pub(super) fn check(&self) -> Result<&[u8]> {
        let used = (8 * self.loaded - self.count as usize).div_ceil(8);
        self.bytes.get(used..self.bytes.len() - SLACK).ok_or_else(ends_early)
    }

    pub(super) fn finish(self) -> Result<()> {
        let stray = self.check()?.iter().filter(|byte| !matches!(byte, 0 | 0xff));
        if stray.count() > MOST_STRAY_BYTES {
            return Err(damaged("its data goes on after its last block"));
        }
        Ok(())
    }
}
