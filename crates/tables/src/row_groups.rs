//! What the formats share whose files are lists of row groups.

use std::ops::Range;

use feedline_io::{
    Border, Compression, Context, Decompressor, Error, ErrorKind, Input, Result, Span, Split,
};

/// The input, or if it is a pipe or compressed, a copy that can be read at any offset.
pub(crate) fn seekable(input: &Input, context: &Context) -> Result<Input> {
    match Compression::detect(&input.head(64)?) {
        Compression::None => input.spooled(context),
        _ => Input::from_reader(input.name(), Decompressor::new(input.open(context)?))
            .spooled(context),
    }
}

/// The rows in each group of each input. The offsets of spans count those groups.
#[derive(Debug, Default)]
pub(crate) struct RowGroups(pub(crate) Vec<Vec<u64>>);

impl RowGroups {
    pub(crate) fn rows(&self) -> u64 {
        self.0.iter().flatten().fold(0, |sum, &rows| sum.saturating_add(rows))
    }

    /// The span of each group of an input, with its rows.
    pub(crate) fn spans(&self, input: usize) -> impl Iterator<Item = (Span, u64)> {
        let mut next = 0;
        (0..).zip(&self.0[input]).map(move |(offset, &rows)| {
            let start = Border { offset, record: next };
            next += rows;
            (Span::new(input, start, Some(offset + 1)), rows)
        })
    }

    /// The groups within a span that have rows: the index of each, and its rows in the input.
    pub(crate) fn within(&self, span: Span) -> Result<Vec<(usize, Range<u64>)>> {
        let (all, first) = (&self.0[span.input], span.start.offset as usize);
        let Some(counts) = all.get(first..span.end.map_or(all.len(), |end| end as usize)) else {
            return Err(Error::new(ErrorKind::Usage, "the split was made for other inputs"));
        };
        let mut next = all[..first].iter().sum::<u64>();
        let groups =
            (first..).zip(counts).filter(|(_, count)| **count > 0).map(|(index, count)| {
                next += count;
                (index, next - count..next)
            });
        Ok(groups.collect())
    }

    /// A group goes to the split whose share of all rows holds its middle.
    pub(crate) fn splits(&self, count: usize) -> Result<Vec<Split>> {
        if count == 0 {
            return Err(Error::new(ErrorKind::Usage, "the number of splits must be at least 1"));
        }
        let (total, mut before) = (u128::from(self.rows().max(1)), 0);
        let mut splits = vec![Vec::<Span>::new(); count];
        for (span, rows) in (0..self.0.len()).flat_map(|input| self.spans(input)) {
            let owner = (before + u128::from(rows / 2)) * count as u128 / total;
            let spans = &mut splits[(owner as usize).min(count - 1)];
            match spans.last_mut() {
                Some(last) if last.input == span.input => last.end = span.end,
                _ => spans.push(span),
            }
            before += u128::from(rows);
        }
        Ok(splits.into_iter().map(Split::from).collect())
    }
}
