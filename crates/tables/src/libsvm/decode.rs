//! Lines to columns.

use std::mem::take;

use feedline_columns::{Batch, Column, Duplicates, Element, Schema, Validity};
use feedline_io::text::TextChunk;
use feedline_io::{Context, Error, ErrorKind, Result};

use super::line::{Line, Start};
use super::shape::Shape;
use super::{IndexBase, LibsvmReadOptions};
use crate::text::origin;

/// The rows of one chunk, as they are read.
pub(super) struct LibsvmDecoder<'a> {
    shape: &'a Shape,
    options: &'a LibsvmReadOptions,
    values: Vec<f64>,
    indices: Vec<i64>,
    offsets: Vec<i64>,
    labels: Vec<f64>,
    label_offsets: Vec<i64>,
    starts: Vec<Start>,
    /// For each row, the lines and the bytes before it in the chunk.
    places: Vec<(u64, u64)>,
    has_unsorted: bool,
}

impl<'a> LibsvmDecoder<'a> {
    pub(super) fn new(shape: &'a Shape, options: &'a LibsvmReadOptions) -> Self {
        Self {
            shape,
            options,
            values: Vec::new(),
            indices: Vec::new(),
            offsets: vec![0],
            labels: Vec::new(),
            label_offsets: vec![0],
            starts: Vec::new(),
            places: Vec::new(),
            has_unsorted: false,
        }
    }

    pub(super) fn decode(
        mut self,
        chunk: &TextChunk,
        schema: &Schema,
        context: &Context,
    ) -> Result<Batch> {
        let entries = memchr::memchr_iter(b':', chunk.bytes()).count();
        self.values.reserve(entries);
        self.indices.reserve(entries);
        for (number, text) in chunk.lines().enumerate() {
            let Some(line) = Line::of(chunk, text) else {
                continue;
            };
            let (entries, labels) = (self.values.len(), self.labels.len());
            match self.push(line).map_err(|error| chunk.locate(text.start, error)) {
                Ok(()) => self.places.push((number as u64, text.start as u64)),
                Err(error) if error.kind() != ErrorKind::Malformed => return Err(error),
                Err(error) if self.options.salvage => {
                    context.note(format!("dropped a row: {error}"));
                    self.values.truncate(entries);
                    self.indices.truncate(entries);
                    self.labels.truncate(labels);
                }
                Err(error) => return Err(error.with_hint("to drop such lines, use `salvage=true`")),
            }
        }
        if self.has_unsorted {
            context.note(format!("{}: indexes that are out of order are sorted", chunk.name()));
        }
        self.finish(chunk, schema)
    }

    fn push(&mut self, mut line: Line<'_>) -> Result<()> {
        let (first, labels_before) = (self.values.len(), self.labels.len());
        let start = line.start(self.options.unlabelled, &mut self.labels)?;
        let (base, mut previous, mut is_rising) = (self.shape.base as i64, i64::MIN, true);
        line.entries(|index, value| {
            let index = index as i64 - base;
            is_rising &= index > previous;
            previous = index;
            self.indices.push(index);
            self.values.push(value);
        })?;
        if !is_rising {
            self.sort_from(first)?;
        }
        self.check_indices(first)?;
        self.check_columns(start, self.labels.len() - labels_before)?;
        if let (true, &[label]) = (self.options.matrix, &self.labels[labels_before..])
            && label != 0.0
        {
            self.indices.push(self.shape.width as i64);
            self.values.push(label);
        }
        self.offsets.push(self.values.len() as i64);
        self.label_offsets.push(self.labels.len() as i64);
        self.starts.push(start);
        Ok(())
    }

    #[cold]
    fn sort_from(&mut self, first: usize) -> Result<()> {
        let mut entries: Vec<_> =
            self.indices.drain(first..).zip(self.values.drain(first..)).collect();
        self.has_unsorted |= !entries.is_sorted_by_key(|entry| entry.0);
        entries.sort_by_key(|entry| entry.0);
        for same in entries.chunk_by(|a, b| a.0 == b.0) {
            let (index, rule) = (same[0].0, self.options.duplicates.unwrap_or(Duplicates::Error));
            let mut later = same[1..].iter().map(|entry| entry.1);
            let Some(value) = later.try_fold(same[0].1, |kept, value| rule.merge(kept, value))
            else {
                let message = format!("index {} is repeated", index + self.shape.base as i64);
                return Err(Error::new(ErrorKind::Malformed, message).with_hint(Duplicates::HINT));
            };
            self.indices.push(index);
            self.values.push(value);
        }
        Ok(())
    }

    /// Checks the ends of the newest row, whose indices rise.
    fn check_indices(&self, first: usize) -> Result<()> {
        let (row, Shape { base, width, .. }) = (&self.indices[first..], *self.shape);
        match (row.first(), row.last()) {
            (Some(..0), _) => {
                let message = "found index 0, but indexes are read as one-based";
                Err(Error::new(ErrorKind::Value, message).with_hint("use `index_base=0`"))
            }
            (_, Some(&last)) if last as u64 >= width as u64 => {
                let message =
                    format!("index {} is beyond the {width} features", last + base as i64);
                let hint = match base {
                    IndexBase::Zero => "raise `width=`, or check `index_base=`",
                    IndexBase::One => "raise `width=`",
                };
                Err(Error::new(ErrorKind::Value, message).with_hint(hint))
            }
            _ => Ok(()),
        }
    }

    fn check_columns(&self, start: Start, labels: usize) -> Result<()> {
        let seen = &self.shape.seen;
        let unforeseen = match () {
            () if self.options.matrix && labels != 1 => {
                let message = format!("expected one value before the pairs, found {labels}");
                return Err(Error::new(ErrorKind::Malformed, message));
            }
            () if labels > seen.most_labels && seen.most_labels < 2 => "more labels",
            () if start.weight.is_some() && !seen.has_weights => "a weight",
            () if start.qid.is_some() && !seen.has_qids => "a qid",
            () => return Ok(()),
        };
        let message = format!("the line has {unforeseen}, unlike the first lines");
        Err(Error::new(ErrorKind::SchemaChanged, message).with_hint("use `inference=all`"))
    }

    fn finish(mut self, chunk: &TextChunk, schema: &Schema) -> Result<Batch> {
        let mut columns = Vec::new();
        for field in schema.iter() {
            columns.push(match (field.name.as_str(), field.layout.width()) {
                ("features", width) => {
                    let (values, indices) = (take(&mut self.values), take(&mut self.indices));
                    Column::sparse(values, indices, take(&mut self.offsets), width.as_slice())?
                }
                ("label", None) => {
                    Column::ragged(take(&mut self.labels), take(&mut self.label_offsets))?
                }
                ("label", _) => {
                    nullable(self.label_offsets.windows(2).map(|ends| {
                        self.labels[ends[0] as usize..ends[1] as usize].first().copied()
                    }))
                }
                ("weight", _) => {
                    nullable(self.starts.iter().map(|start| start.weight.or(Some(1.0))))
                }
                _ => nullable(self.starts.iter().map(|start| start.qid)),
            });
        }
        let batch = Batch::new(schema.clone(), columns, self.places.len())?;
        Ok(batch.with_origin(origin(chunk, self.places)))
    }
}

fn nullable<T: Element>(values: impl Iterator<Item = Option<T>> + Clone) -> Column {
    let column = Column::scalars(values.clone().map(Option::unwrap_or_default).collect::<Vec<T>>());
    let nulls = values.enumerate().filter(|(_, value)| value.is_none()).map(|(row, _)| row);
    let validity = Validity::from_nulls(column.rows(), nulls);
    column.with_validity(validity)
}
