//! A source's splits as a rayon parallel iterator.

use feedline_io::rayon::prelude::*;
use feedline_io::{Context, Ordered, Result};

use crate::{Batch, Scan, Source};

/// Gives every [`Source`] a parallel iterator.
pub trait ParallelSource: Source {
    /// The batches of each of `count` [splits](Source::splits), which the thread that takes a split
    /// reads by itself. Use it within [`Context::install`] to run on the context's pool.
    ///
    /// ```
    /// use feedline_columns::io::rayon::prelude::*;
    /// use feedline_columns::{Batch, Column, Context, ParallelSource};
    ///
    /// let source = Batch::from_columns([("x", Column::scalars(vec![0.5; 100]))])?;
    /// let context = Context::new();
    /// let batches = source.par_splits(8, &context)?.flatten_iter();
    /// let rows: usize = context.install(|| batches.map(|batch| Ok(batch?.rows())).sum())?;
    /// assert_eq!(rows, 100);
    /// # Ok::<(), feedline_columns::Error>(())
    /// ```
    fn par_splits(
        &self,
        count: usize,
        context: &Context,
    ) -> Result<impl IndexedParallelIterator<Item = Ordered<Batch>>> {
        let one_thread = context.clone().with_threads(1);
        Ok(self.splits(count, context)?.into_par_iter().map(move |split| {
            let scan = self.scan(&split, &one_thread);
            scan.unwrap_or_else(|error| Scan::new(std::iter::once(Err(error)))).batches(&one_thread)
        }))
    }
}

impl<S: Source + ?Sized> ParallelSource for S {}
