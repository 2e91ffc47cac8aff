//! Parquet files as a source of batches.

use std::sync::Arc;

use feedline_columns::arrow_60::{SchemaFinder, Selection};
use feedline_columns::{BatchBuilder, Extent, Inference, Pruner, Scan, Schema, Source, Task};
use feedline_io::{Context, Error, InputSet, Pipeline, Result, Split};

use super::file_set::{FileSet, Wanted, note_dropped};
use super::footer::has_tail;
use super::row_group::Slice;
use crate::parquet::ParquetReadOptions;
use crate::parquet::fault::is_damage;
use crate::row_groups::seekable;

/// A sample ends sooner once each column has had a row that is not null.
const MOST_SAMPLED_SLICES: usize = 16;

/// The rows of one or more Parquet files. The offsets of its splits are row groups.
///
/// The schema has the columns of all files, in types that hold the values of each.
#[derive(Debug)]
pub struct ParquetSource {
    files: Arc<FileSet>,
    selection: Selection,
    fingerprint: Option<u64>,
}

impl ParquetSource {
    /// Reads each footer, and some rows if there are lists or vectors whose layout is not stated.
    ///
    /// A pipe or a compressed file is first copied to a temporary file. A pipe cannot be opened
    /// again after a `SchemaChanged` error, so all its rows are used for inference.
    pub fn open(
        inputs: impl Into<InputSet>,
        options: &ParquetReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let inputs = inputs.into();
        let fingerprint = inputs.fingerprint(options);
        let inference = if inputs.size().is_some() { options.inference } else { Inference::All };
        let mut finder = SchemaFinder::new(context).keeping_stored_forms(options.as_stored);
        let inputs = inputs.tails_ahead(context).map(|input| {
            let is_ready = input.is_remote() && has_tail(input)?;
            if is_ready { Ok(input.clone()) } else { seekable(input, context) }
        });
        let files = Arc::new(FileSet::open(inputs, options, &mut finder, context)?);
        if let Some(columns) = &options.columns {
            finder.select(columns)?;
        }
        let in_first = |error: Error| match files.inputs.first() {
            Some(input) => error.in_file(input.name()),
            None => error,
        };
        finder.schema().map_err(in_first)?;
        infer(&files, inference, &mut finder, context)?;
        let selection = finder.selection().map_err(in_first)?;
        let has_index = selection.schema().index_of("__index_level_0__").is_some();
        if has_index && options.columns.is_none() && !options.as_stored {
            context.note("column \"__index_level_0__\" is a pandas index, and so no feature");
        }
        Ok(Self { files, selection, fingerprint })
    }

    /// The number of row groups in all files.
    pub fn row_groups(&self) -> usize {
        self.files.groups.0.iter().map(Vec::len).sum()
    }

    fn scan_with(
        &self,
        split: &Split,
        pruner: Option<&Arc<dyn Pruner>>,
        context: &Context,
    ) -> Result<Scan> {
        let pruner = pruner.map(|pruner| (Arc::clone(pruner), self.schema().clone()));
        let wanted = Wanted { schema: self.selection.stored().clone(), pruner, is_sample: false };
        let slices = self.files.slices(split.spans(self.files.inputs.len())?, wanted, context);
        let selection = Arc::new(self.selection.clone());
        let salvage = self.files.salvage.then(|| context.clone());
        Ok(Scan::new(slices.map(move |slice| {
            let (slice, selection, salvage) = (slice?, Arc::clone(&selection), salvage.clone());
            let kept = slice.kept();
            let task = Task::new(slice.size(), move || match (slice.batch(), salvage) {
                (Err(error), Some(context)) if is_damage(&error) => {
                    note_dropped(slice.rows(), &error, &context);
                    BatchBuilder::new(selection.schema()).finish()
                }
                (batch, _) => selection.apply(batch?),
            });
            Ok(task.keeping(kept))
        })))
    }
}

/// Shows `finder` the rows of the columns whose layout, or whose unit of time, only those can tell.
fn infer(
    files: &Arc<FileSet>,
    inference: Inference,
    finder: &mut SchemaFinder,
    context: &Context,
) -> Result<()> {
    let open = if files.may_have_nanoseconds { finder.schema()? } else { finder.open_columns()? };
    if open.is_empty() {
        return Ok(());
    }
    let slices_of = |spans| {
        let is_sample = inference != Inference::All;
        files.slices(spans, Wanted { schema: open.clone(), pruner: None, is_sample }, context)
    };
    let slices = slices_of(Split::ALL.spans(files.inputs.len())?);
    let add = |finder: &mut SchemaFinder, columns: Result<Vec<_>>| {
        let added = columns.map(|columns| finder.add_columns(&open, &columns));
        // The scan meets the same damage, and reports it after the sound rows.
        added.or_else(|error| if is_damage(&error) { Ok(()) } else { Err(error) })
    };
    if inference == Inference::All {
        let pipeline = Pipeline::new(slices, context).weigh(Slice::size);
        return pipeline.run(|slice| Ok(slice.columns()), |columns| add(finder, columns));
    }
    for slice in slices.take(MOST_SAMPLED_SLICES) {
        add(finder, slice?.columns())?;
        if finder.is_settled() {
            break;
        }
    }
    let doubts = |finder: &SchemaFinder| finder.open_columns().map(|it| files.lengths.doubts(&it));
    for (input, index) in doubts(finder)? {
        let span = files.groups.spans(input).nth(index).map(|(span, _)| span);
        let mut slices = slices_of(Vec::from_iter(span));
        while doubts(finder)?.contains(&(input, index))
            && let Some(slice) = slices.next()
        {
            add(finder, slice.and_then(|slice| slice.columns()))?;
        }
    }
    Ok(())
}

impl Source for ParquetSource {
    fn schema(&self) -> &Schema {
        self.selection.schema()
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        self.scan_with(split, None, context)
    }

    fn scan_pruned(
        &self,
        split: &Split,
        pruner: &Arc<dyn Pruner>,
        context: &Context,
    ) -> Result<Scan> {
        self.scan_with(split, Some(pruner), context)
    }

    fn extents(&self, context: &Context) -> Result<Vec<Extent>> {
        self.files.extents(self.selection.stored(), context)
    }

    fn inputs(&self) -> Option<&InputSet> {
        Some(&self.files.inputs)
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        Ok(self.fingerprint)
    }

    fn splits(&self, count: usize, _: &Context) -> Result<Vec<Split>> {
        self.files.groups.splits(count)
    }

    fn known_rows(&self) -> Option<u64> {
        (!self.files.salvage).then(|| self.files.groups.rows())
    }
}
