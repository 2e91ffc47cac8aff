//! Cutting and joining batches to one size.

use std::num::NonZero;

use feedline_io::Result;

use crate::{Batch, BatchBuilder};

pub(crate) struct Rebatched<I> {
    batches: I,
    rows: usize,
    /// The batch in hand, and how many of its rows were given out.
    rest: Option<(Batch, usize)>,
}

impl<I: Iterator<Item = Result<Batch>>> Rebatched<I> {
    pub(crate) fn new(batches: I, rows: NonZero<usize>) -> Self {
        Self { batches, rows: rows.get(), rest: None }
    }

    /// The next rows of one batch, at least one and at most `most`.
    fn piece(&mut self, most: usize) -> Result<Option<Batch>> {
        loop {
            if let Some((batch, start)) = self.rest.take().filter(|(all, at)| *at < all.rows()) {
                let end = start + most.min(batch.rows() - start);
                let piece = batch.slice(start..end);
                self.rest = (end < batch.rows()).then_some((batch, end));
                return Ok(Some(piece));
            }
            let Some(batch) = self.batches.next().transpose()? else { return Ok(None) };
            self.rest = Some((batch, 0));
        }
    }

    fn fill(&mut self) -> Result<Option<Batch>> {
        let first = match self.piece(self.rows)? {
            Some(first) if first.rows() < self.rows => first,
            whole => return Ok(whole),
        };
        let mut builder = BatchBuilder::new(first.schema());
        builder.push(&first)?;
        while builder.rows() < self.rows
            && let Some(piece) = self.piece(self.rows - builder.rows())?
        {
            builder.push(&piece)?;
        }
        builder.finish().map(Some)
    }
}

impl<I: Iterator<Item = Result<Batch>>> Iterator for Rebatched<I> {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.fill().transpose()
    }
}

#[cfg(test)]
mod tests {
    use feedline_io::{Error, ErrorKind};

    use super::*;
    use crate::Column;

    fn batch(ids: std::ops::Range<i64>) -> Result<Batch> {
        Batch::from_columns([("id", Column::scalars(Vec::from_iter(ids)))])
    }

    #[test]
    fn all_but_the_last_have_the_size() {
        for size in 1..14 {
            let uneven = [0..0, 0..7, 7..8, 8..8, 8..12, 12..12].into_iter().map(batch);
            let found = Rebatched::new(uneven, NonZero::new(size as usize).unwrap());
            let expected = (0..12).step_by(size as usize).map(|at| batch(at..12.min(at + size)));
            assert!(found.map(Result::unwrap).eq(expected.map(Result::unwrap)), "{size}");
        }
    }

    #[test]
    fn an_error_is_not_taken_for_the_end() {
        let batches = [batch(0..3), Err(Error::new(ErrorKind::Truncated, "cut"))];
        let mut found = Rebatched::new(batches.into_iter(), NonZero::new(2).unwrap());
        assert_eq!(found.next().unwrap().unwrap(), batch(0..2).unwrap());
        assert_eq!(found.next().unwrap().unwrap_err().kind(), ErrorKind::Truncated);
    }
}
