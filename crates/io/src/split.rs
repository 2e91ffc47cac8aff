//! Shares of an input set, for threads, ranks and cluster tasks.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use crate::{CHUNK_BYTES, Error, ErrorKind, Input, InputSet, Result};

/// How many bytes the search for a border looks at first.
const FIRST_SEARCH: u64 = 2 << 10;

/// A place where a record starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Border {
    /// In bytes, or in the source's own unit, such as row groups.
    pub offset: u64,
    /// The records (for text, the lines) before it in its input.
    pub record: u64,
}

impl Border {
    /// Records are numbered from here on where those before them have not been counted.
    pub const UNCOUNTED: u64 = 1 << 62;
}

/// The part of one input from a border up to an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// The index of the input in its set.
    pub input: usize,
    /// Where the first record starts.
    pub start: Border,
    /// Where the last record ends, or `None` at the end of the input.
    pub end: Option<u64>,
    /// Whether the offsets are any bytes, and stand for the next places where a record starts.
    pub is_rough: bool,
}

impl Span {
    /// The part of `input` from `start` up to `end`.
    pub fn new(input: usize, start: Border, end: Option<u64>) -> Self {
        Self { input, start, end, is_rough: false }
    }

    /// The records that start in a range of an uncompressed input's bytes. Only a source that says
    /// so can scan it.
    pub fn rough(input: usize, bytes: Range<u64>) -> Self {
        let record = if bytes.start == 0 { 0 } else { Border::UNCOUNTED };
        let start = Border { offset: bytes.start, record };
        Self { input, start, end: Some(bytes.end), is_rough: true }
    }

    /// This span, or if it is rough, the one between the first borders at or after its offsets.
    ///
    /// `is_border` gets an offset, the byte before it, and the `reach` bytes from it on, or all that
    /// are left. Neighbours ask it the same, so each byte is in one span; and after a wrong answer
    /// one of them ends inside a record, which reading reports.
    pub fn exact(
        self,
        input: &Input,
        reach: usize,
        is_border: impl Fn(u64, u8, &[u8]) -> bool,
    ) -> Result<Self> {
        if !self.is_rough {
            return Ok(self);
        }
        let (stored, size) = (input.open_at()?, input.size().unwrap_or(0));
        let first_border = |within: Range<u64>| -> Result<Option<u64>> {
            let (mut bytes, mut from, mut step) = (Vec::new(), within.start, FIRST_SEARCH);
            while from < within.end {
                let until = within.end.min(from + step);
                bytes.resize((size.min(until + reach as u64) - (from - 1)) as usize, 0);
                let read = stored.read_exact_at(&mut bytes, from - 1);
                read.map_err(|error| Error::from(error).in_file(input.name()))?;
                let found = (from..until).zip(1..).find(|&(offset, at)| {
                    is_border(offset, bytes[at - 1], &bytes[at..bytes.len().min(at + reach)])
                });
                if let Some((offset, _)) = found {
                    return Ok(Some(offset));
                }
                (from, step) = (until, (2 * step).min(CHUNK_BYTES as u64));
            }
            Ok(None)
        };
        let end = self.end.map_or(size, |end| end.min(size));
        let start = match self.start.offset {
            0 => (end > 0).then_some(0),
            start => first_border(start..end)?,
        };
        let (offset, end) = match start {
            Some(start) => (start, first_border(end..size)?.unwrap_or(size)),
            None => (end, end),
        };
        Ok(Self::new(self.input, Border { offset, ..self.start }, Some(end)))
    }

    /// All of an input.
    pub fn whole(input: usize) -> Self {
        Self::new(input, Border::default(), None)
    }

    /// Whether the span is all of its input, which may then be compressed or a pipe.
    pub fn is_whole(&self) -> bool {
        *self == Self::whole(self.input)
    }
}

/// A share of a source. It travels as text, through `to_string` and `parse`, and means the same to
/// any source opened on the same inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split(Option<Vec<Span>>);

impl Split {
    /// Everything.
    pub const ALL: Self = Self(None);

    /// The spans, given how many inputs the source has.
    pub fn spans(&self, inputs: usize) -> Result<Vec<Span>> {
        match &self.0 {
            None => Ok((0..inputs).map(Span::whole).collect()),
            Some(spans) if spans.iter().all(|span| span.input < inputs) => Ok(spans.clone()),
            Some(_) => Err(Error::new(ErrorKind::Usage, "the split was made for other inputs")),
        }
    }

    /// Cuts the inputs, laid end to end, into exactly `count` splits, some perhaps empty.
    ///
    /// Split `i` owns the records that start in the `i`-th range of equal size, rounded up to four
    /// bytes as dmlc does. `find_borders` gets an input and rising byte offsets in it, and gives
    /// the first border at or after each; fewer if the input ends first or cannot be cut.
    pub fn plan(
        inputs: &InputSet,
        count: usize,
        mut find_borders: impl FnMut(&Input, &[u64]) -> Result<Vec<Border>>,
    ) -> Result<Vec<Self>> {
        if count == 0 {
            return Err(Error::new(ErrorKind::Usage, "the number of splits must be at least 1"));
        }
        let total: u64 = inputs.iter().filter_map(Input::size).sum();
        let step = total.div_ceil(count as u64).next_multiple_of(4).max(4);
        let mut splits = vec![Vec::new(); count];
        let mut before = 0;
        for (index, input) in inputs.iter().enumerate() {
            let size = input.size().unwrap_or(0);
            let mut owner = ((before / step) as usize).min(count - 1);
            let cuts = (owner as u64 + 1..count as u64).map(|split| split * step - before);
            let cuts: Vec<u64> = cuts.take_while(|&cut| cut < size).collect();
            let mut start = Border::default();
            for border in if cuts.is_empty() { Vec::new() } else { find_borders(input, &cuts)? } {
                if border.offset > start.offset {
                    splits[owner].push(Span::new(index, start, Some(border.offset)));
                    start = border;
                }
                owner += 1;
            }
            splits[owner].push(Span::new(index, start, None));
            before += size;
        }
        Ok(splits.into_iter().map(Self::from).collect())
    }
}

impl From<Vec<Span>> for Split {
    fn from(spans: Vec<Span>) -> Self {
        Self(Some(spans))
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(spans) = &self.0 else { return f.write_str("all") };
        spans.iter().try_for_each(|Span { input, start, end, is_rough }| {
            let mark = if *is_rough { "~" } else { "" };
            let end = end.map(|end| end.to_string()).unwrap_or_default();
            write!(f, "{mark}{input}:{}:{}:{end};", start.record, start.offset)
        })
    }
}

impl FromStr for Split {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        fn span(text: &str) -> Option<Span> {
            let (is_rough, text) =
                text.strip_prefix('~').map_or((false, text), |rest| (true, rest));
            let [input, record, offset, end] = text.split(':').collect::<Vec<_>>()[..] else {
                return None;
            };
            let start = Border { offset: offset.parse().ok()?, record: record.parse().ok()? };
            let end = if end.is_empty() { None } else { Some(end.parse().ok()?) };
            Some(Span { input: input.parse().ok()?, start, end, is_rough })
        }
        if text == "all" {
            return Ok(Self::ALL);
        }
        let spans: Option<Vec<Span>> = text.split_terminator(';').map(span).collect();
        let invalid = || Error::new(ErrorKind::Usage, format!("{text:?} is not a split"));
        spans.map(Self::from).ok_or_else(invalid)
    }
}
