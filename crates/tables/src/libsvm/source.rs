//! LIBSVM as a source of batches.

use std::sync::Arc;

use feedline_columns::{Convention, Cut, Extent, Scan, Schema, Source, Task};
use feedline_io::text::TextReader;
use feedline_io::{Context, InputSet, Result, Split};

use super::LibsvmReadOptions;
use super::decode::LibsvmDecoder;
use super::shape::Shape;
use crate::text::lines;

/// One or more LIBSVM files, parsed in parallel.
///
/// The columns are `features` (sparse `float64`, with rising indices from 0) and, where the lines
/// have them, `label`, `weight` and `qid`. If a line has several labels, `label` is a list.
#[derive(Clone, Debug)]
pub struct LibsvmSource {
    inputs: InputSet,
    options: LibsvmReadOptions,
    shape: Shape,
    schema: Schema,
}

impl LibsvmSource {
    /// Finds the columns. Unless the options give the width and the index base, that takes a quick
    /// pass over all inputs; a pipe of unknown width is copied to a temporary file for it.
    pub fn open(
        inputs: impl Into<InputSet>,
        options: &LibsvmReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let mut inputs = inputs.into();
        let shape = Shape::find(&mut inputs, options, context)?;
        let mut schema = shape.schema(options.matrix)?;
        if let Some(names) = &options.columns {
            let wanted = names.iter().map(|name| schema.find(name)).collect::<Result<Vec<_>>>()?;
            schema = schema.select(&wanted)?;
        }
        Ok(Self { inputs, options: options.clone(), shape, schema })
    }
}

impl Source for LibsvmSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let shared = Arc::new((self.clone(), context.clone()));
        let chunks =
            lines::chunks(&self.inputs, split, self.options.skip_lines, lines::last_end, context)?;
        Ok(Scan::new(chunks.map(move |chunk| {
            let (chunk, shared) = (chunk?, Arc::clone(&shared));
            Ok(Task::new(chunk.size(), move || {
                let (source, context) = &*shared;
                LibsvmDecoder::new(&source.shape, &source.options).decode(
                    &chunk,
                    &source.schema,
                    context,
                )
            }))
        })))
    }

    fn inputs(&self) -> Option<&InputSet> {
        Some(&self.inputs)
    }

    fn conventions(&self) -> Vec<Convention> {
        let base =
            Convention::settled("index_base", self.options.index_base, Some(self.shape.base));
        let width = Convention::settled("width", self.options.width, Some(self.shape.width));
        base.into_iter().chain(width).collect()
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        Ok(self.inputs.fingerprint(&self.options))
    }

    /// Reads each file up to its last cut, so that errors in any split can name their line. A
    /// compressed file, or one that is not in UTF-8, stays whole.
    fn splits(&self, count: usize, context: &Context) -> Result<Vec<Split>> {
        lines::splits(&self.inputs, count, context)
    }

    fn extents(&self, _: &Context) -> Result<Vec<Extent>> {
        let has_preamble = self.options.skip_lines > 0;
        let cut = if has_preamble { Cut::Never } else { Cut::Bytes(TextReader::can_cut) };
        Ok(Extent::of_inputs(&self.inputs, cut))
    }

    fn known_rows(&self) -> Option<u64> {
        (self.shape.is_complete && !self.options.salvage).then_some(self.shape.seen.rows)
    }
}
