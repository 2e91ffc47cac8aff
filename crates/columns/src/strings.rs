//! Many byte strings in one buffer.

use std::fmt;
use std::ops::Range;

use feedline_io::{Error, ErrorKind, Result, reserve_expected};

use crate::Buffer;

/// Byte strings end to end, with the offset of each: Arrow's large binary layout.
#[derive(Clone)]
pub struct Strings {
    offsets: Buffer<i64>,
    bytes: Buffer<u8>,
}

impl Strings {
    /// String `i` is `bytes[offsets[i]..offsets[i + 1]]`.
    pub fn new(offsets: impl Into<Buffer<i64>>, bytes: impl Into<Buffer<u8>>) -> Result<Self> {
        let (offsets, bytes) = (offsets.into(), bytes.into());
        let within = |offset: &i64| (0..=bytes.len() as i64).contains(offset);
        let ends_within = offsets.first().is_some_and(within) && offsets.last().is_some_and(within);
        if !ends_within || !offsets.is_sorted() {
            return Err(Error::new(ErrorKind::Usage, "string offsets must rise within the bytes"));
        }
        Ok(Self { offsets, bytes })
    }

    /// The number of strings.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there is no string.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One string.
    ///
    /// # Panics
    /// If there is none at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    /// All strings.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        let bytes = &*self.bytes;
        self.offsets.windows(2).map(move |ends| &bytes[ends[0] as usize..ends[1] as usize])
    }

    /// The offsets into [`bytes`](Self::bytes), one more than there are strings. After slicing,
    /// the first may be above 0.
    pub fn offsets(&self) -> &Buffer<i64> {
        &self.offsets
    }

    /// The bytes that the offsets point into.
    pub fn bytes(&self) -> &Buffer<u8> {
        &self.bytes
    }

    pub(crate) fn slice(&self, range: Range<usize>) -> Self {
        Self { offsets: self.offsets.slice(range.start..range.end + 1), bytes: self.bytes.clone() }
    }

    /// A copy of these ranges of strings, end to end.
    pub(crate) fn gather(&self, ranges: &[Range<usize>]) -> Self {
        let (offsets, bytes) = (&*self.offsets, &*self.bytes);
        let span =
            |range: &Range<usize>| offsets[range.start] as usize..offsets[range.end] as usize;
        let (count, size) = (ranges.iter().map(Range::len), ranges.iter().map(|at| span(at).len()));
        let mut builder = StringsBuilder::with_capacity(count.sum(), size.sum());
        for range in ranges {
            let shift = builder.bytes.len() as i64 - offsets[range.start];
            let ends = &offsets[range.start + 1..range.end + 1];
            builder.offsets.extend(ends.iter().map(|end| end + shift));
            builder.bytes.extend_from_slice(&bytes[span(range)]);
        }
        builder.finish()
    }

    /// The bytes of these strings alone.
    pub(crate) fn content(&self) -> &[u8] {
        &self.bytes[self.offsets[0] as usize..self.offsets[self.len()] as usize]
    }
}

impl<S: AsRef<[u8]>> FromIterator<S> for Strings {
    fn from_iter<I: IntoIterator<Item = S>>(strings: I) -> Self {
        let mut builder = StringsBuilder::new();
        strings.into_iter().for_each(|string| builder.push(string.as_ref()));
        builder.finish()
    }
}

impl PartialEq for Strings {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Strings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(String::from_utf8_lossy)).finish()
    }
}

/// [`Strings`] that can still grow.
#[derive(Clone, Debug)]
pub struct StringsBuilder {
    offsets: Vec<i64>,
    bytes: Vec<u8>,
}

impl StringsBuilder {
    /// No strings.
    pub fn new() -> Self {
        Self::with_capacity(0, 0)
    }

    /// No strings, and room for so many with so many bytes in all.
    pub fn with_capacity(strings: usize, bytes: usize) -> Self {
        let mut offsets = Vec::with_capacity(strings + 1);
        offsets.push(0);
        Self { offsets, bytes: Vec::with_capacity(bytes) }
    }

    /// The number of strings.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there is no string.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds a string.
    #[inline]
    pub fn push(&mut self, string: &[u8]) {
        self.bytes.extend_from_slice(string);
        self.offsets.push(self.bytes.len() as i64);
    }

    /// Adds all of `strings`.
    pub fn extend(&mut self, strings: &Strings) {
        let shift = self.bytes.len() as i64 - strings.offsets[0];
        self.offsets.extend(strings.offsets[1..].iter().map(|offset| offset + shift));
        self.bytes.extend_from_slice(strings.content());
    }

    /// Makes room for so many more strings with so many bytes, if there is memory for it.
    pub(crate) fn expect(&mut self, strings: usize, bytes: usize) {
        reserve_expected(&mut self.offsets, strings);
        reserve_expected(&mut self.bytes, bytes);
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.offsets.shrink_to_fit();
        self.bytes.shrink_to_fit();
    }

    /// Keeps the first `strings` strings.
    pub fn truncate(&mut self, strings: usize) {
        self.offsets.truncate(strings + 1);
        self.bytes.truncate(self.offsets[self.len()] as usize);
    }

    /// The strings.
    pub fn finish(self) -> Strings {
        Strings { offsets: self.offsets.into(), bytes: self.bytes.into() }
    }
}

impl Default for StringsBuilder {
    fn default() -> Self {
        Self::new()
    }
}
