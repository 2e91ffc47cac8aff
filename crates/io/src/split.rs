//! Shares of an input set, for threads, ranks and cluster tasks.

use std::fmt;
use std::str::FromStr;

use crate::{Error, ErrorKind, Input, InputSet, Result};

/// A place where a record starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Border {
    /// In bytes, or in the source's own unit, such as row groups.
    pub offset: u64,
    /// The records (for text, the lines) before it in its input.
    pub record: u64,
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
}

impl Span {
    /// The part of `input` from `start` up to `end`.
    pub fn new(input: usize, start: Border, end: Option<u64>) -> Self {
        Self { input, start, end }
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
                    splits[owner].push(Span { input: index, start, end: Some(border.offset) });
                    start = border;
                }
                owner += 1;
            }
            splits[owner].push(Span { input: index, start, end: None });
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
        spans.iter().try_for_each(|Span { input, start, end }| {
            let end = end.map(|end| end.to_string()).unwrap_or_default();
            write!(f, "{input}:{}:{}:{end};", start.record, start.offset)
        })
    }
}

impl FromStr for Split {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        fn span(text: &str) -> Option<Span> {
            let [input, record, offset, end] = text.split(':').collect::<Vec<_>>()[..] else {
                return None;
            };
            let start = Border { offset: offset.parse().ok()?, record: record.parse().ok()? };
            let end = if end.is_empty() { None } else { Some(end.parse().ok()?) };
            Some(Span { input: input.parse().ok()?, start, end })
        }
        if text == "all" {
            return Ok(Self::ALL);
        }
        let spans: Option<Vec<Span>> = text.split_terminator(';').map(span).collect();
        let invalid = || Error::new(ErrorKind::Usage, format!("{text:?} is not a split"));
        spans.map(Self::from).ok_or_else(invalid)
    }
}
