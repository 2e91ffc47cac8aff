//! Where a source can be entered without reading what lies before.

use feedline_io::{Border, Context, Input, InputSet, Result, Span};

/// A stretch of a source that a scan can start at, such as a file or a row group, and how it can be
/// cut further.
///
/// The order of a shuffled stream follows from these, so they depend on the data and the read
/// options alone, and stay the same in every release.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Extent {
    /// What to scan for all of it.
    pub span: Span,
    /// About how many bytes its rows take in memory, or else as they are stored.
    pub size: u64,
    /// The number of rows that a scan gives, if that is known without one.
    pub rows: Option<u64>,
    /// How it can be cut.
    pub cut: Cut,
}

/// The places inside an [`Extent`] where a scan can start.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Cut {
    /// None: it is read from its start.
    Never,
    /// At every `multiple`-th of `count` stored rows. Row `i` is at the span's start plus
    /// `i * stride` in offset, and plus `i` in records.
    Rows {
        /// The stored rows, before any filter.
        count: u64,
        /// What one row adds to the offset.
        stride: u64,
        /// The rows that are best read together.
        multiple: u64,
    },
    /// At any byte of a whole input, as a [rough](Span::rough) span. The function says whether an
    /// input allows that; a compressed one does not.
    Bytes(fn(&Input, &Context) -> Result<bool>),
}

impl Extent {
    /// A stretch of about `size` bytes that is read from its start.
    pub fn new(span: Span, size: u64, rows: Option<u64>) -> Self {
        Self { span, size, rows, cut: Cut::Never }
    }

    /// `count` rows of about `size` bytes in all, of which a scan can give any range. The offsets
    /// of its spans are rows, from `first` on.
    pub fn of_rows(input: usize, first: u64, count: u64, size: u64) -> Self {
        let span = Span::new(input, Border { offset: first, record: first }, Some(first + count));
        Self::new(span, size, Some(count)).with_cut(Cut::Rows { count, stride: 1, multiple: 1 })
    }

    /// One for each input, whole.
    pub fn of_inputs(inputs: &InputSet, cut: Cut) -> Vec<Self> {
        let whole = |(index, input): (usize, &Input)| match input.size() {
            Some(size) => Self::new(Span::whole(index), size, None).with_cut(cut),
            None => Self::new(Span::whole(index), 0, None),
        };
        inputs.iter().enumerate().map(whole).collect()
    }

    /// The same stretch, cut in another way.
    #[must_use]
    pub fn with_cut(self, cut: Cut) -> Self {
        Self { cut, ..self }
    }

    /// The same stretch under a stage that leaves some rows out.
    #[must_use]
    pub fn uncounted(self) -> Self {
        Self { rows: None, ..self }
    }
}
