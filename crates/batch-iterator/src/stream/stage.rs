//! What a stream does to its rows.

use std::sync::{Arc, OnceLock};

use feedline_columns::{Batch, Column, DataType, Field, Layout, Schema};
use feedline_io::options::Options;
use feedline_io::{Context, Error, ErrorKind, Result};

use super::{SOURCE, no_rows};
use crate::{EncodeOptions, EncodedSource, Encoder};

/// Where in a stream a [`Stage`] can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// It changes each row by itself, and keeps them all.
    EachRow,
    /// The same, but rows grow. So it runs on finished batches, as all after it do, unless the
    /// stream is then mixed or packed.
    Batches,
    /// It leaves out some rows, by their values alone.
    Filter,
    /// It may do anything, so it is not tried on no rows, and its rows are counted in each epoch.
    Free,
}

/// A change to the rows of a [`Stream`](super::Stream), made on any thread.
pub trait Stage: Send + Sync {
    /// What [`StreamStats`](super::StreamStats) calls it.
    fn name(&self) -> &'static str;

    /// All that decides its result, as text that stays the same in every release. A state that was
    /// saved under another is refused.
    fn settings(&self) -> String;

    /// Where it can run.
    fn placement(&self) -> Placement;

    /// Whether it divides the rows among the context's threads, so that few batches need be under way.
    fn is_parallel(&self) -> bool {
        false
    }

    /// The changed rows. There may be none. Each has a random key, which follows from the seed, the
    /// epoch and its place in the data.
    fn apply(&self, rows: Batch, keys: &[u64], context: &Context) -> Result<Batch>;
}

/// `batch` with one more column.
pub(super) fn with_column(batch: &Batch, name: &str, column: Column) -> Result<Batch> {
    if batch.schema().index_of(name).is_some() {
        let message = format!("the stream adds a column {name:?}, and the rows have one");
        return Err(Error::new(ErrorKind::Schema, message).with_hint("rename it first"));
    }
    let schema = Schema::new(batch.schema().iter().cloned().chain([column.field(name)]))?;
    batch.with_columns(schema, batch.columns().iter().cloned().chain([column]).collect())
}

/// `batch` with another column in the place of one.
pub(super) fn with_replaced(batch: &Batch, at: usize, column: Column) -> Result<Batch> {
    let (mut fields, mut columns) = (batch.schema().to_vec(), batch.columns().to_vec());
    (fields[at], columns[at]) = (column.field(&*batch.schema()[at].name), column);
    batch.with_columns(Schema::new(fields)?, columns)
}

pub(super) struct Cast(pub(super) Vec<(String, DataType)>);

impl Stage for Cast {
    fn name(&self) -> &'static str {
        "cast"
    }

    fn settings(&self) -> String {
        Vec::from_iter(self.0.iter().map(|(name, to)| format!("{name}={to}"))).join(", ")
    }

    fn placement(&self) -> Placement {
        Placement::EachRow
    }

    fn apply(&self, rows: Batch, _: &[u64], _: &Context) -> Result<Batch> {
        self.0.iter().try_fold(rows, |rows, (name, to)| {
            let at = rows.schema().find(name)?;
            let column = rows.columns()[at].cast(*to).map_err(|e| rows.locate_in_column(at, e))?;
            with_replaced(&rows, at, column)
        })
    }
}

pub(super) struct Rename(pub(super) Vec<(String, String)>);

impl Stage for Rename {
    fn name(&self) -> &'static str {
        "rename"
    }

    fn settings(&self) -> String {
        Vec::from_iter(self.0.iter().map(|(old, new)| format!("{old}={new}"))).join(", ")
    }

    fn placement(&self) -> Placement {
        Placement::EachRow
    }

    fn apply(&self, rows: Batch, _: &[u64], _: &Context) -> Result<Batch> {
        let schema = feedline_ops::rename(&rows, &self.0)?.schema().clone();
        rows.with_columns(schema, rows.columns().to_vec())
    }
}

pub(super) struct Map<F>(pub(super) F);

impl<F: Fn(Batch, u64) -> Result<Batch> + Send + Sync> Stage for Map<F> {
    fn name(&self) -> &'static str {
        "map"
    }

    fn settings(&self) -> String {
        String::new()
    }

    fn placement(&self) -> Placement {
        Placement::Free
    }

    fn apply(&self, rows: Batch, keys: &[u64], _: &Context) -> Result<Batch> {
        let is_all_null =
            |it: &Column| it.validity().is_some_and(|valid| valid.null_count() == it.rows());
        let given = rows.schema().iter().zip(rows.columns());
        let empty = Vec::from_iter(given.filter(|it| is_all_null(it.1)).map(|it| it.0.clone()));
        let mut made = (self.0)(rows, keys.first().copied().unwrap_or(0))?;
        // Nulls alone come back from Python as floats, since nothing tells their type.
        for at in 0..made.schema().len() {
            let (field, column) = (&made.schema()[at], &made.columns()[at]);
            let is_alike = |one: &&Field| empty.iter().all(|it| it.data_type == one.data_type);
            let was =
                empty.iter().find(|it| it.name == field.name).or(empty.first().filter(is_alike));
            if let Some(was) =
                was.filter(|_| field.data_type == DataType::F64 && is_all_null(column))
            {
                made = with_replaced(&made, at, Column::nulls(was, made.rows()))?;
            }
        }
        Ok(made)
    }
}

/// Adds the position of a stream in its mix.
pub(super) struct Position {
    pub(super) position: usize,
    /// Whether the stream is a mix itself.
    pub(super) replaces: bool,
    /// The columns whose lists have one length here, and others in another stream.
    pub(super) lists: Vec<String>,
}

impl Position {
    /// The vectors of `own` that any of the others has with another length, or as lists.
    pub(super) fn lists_among(own: &Schema, others: &[&Schema]) -> Vec<String> {
        let differs = |own: &&Field| {
            let namesakes = others.iter().filter_map(|it| Some(&it[it.index_of(&own.name)?]));
            namesakes
                .filter(|it| it.layout.is_vector() || it.layout == Layout::Ragged(1))
                .any(|it| it.layout != own.layout)
        };
        let vectors = own.iter().filter(|field| field.layout.is_vector());
        vectors.filter(differs).map(|field| field.name.clone()).collect()
    }
}

impl Stage for Position {
    fn name(&self) -> &'static str {
        "mix"
    }

    /// Nothing, since a stream may be added before this one.
    fn settings(&self) -> String {
        String::new()
    }

    fn placement(&self) -> Placement {
        Placement::EachRow
    }

    fn apply(&self, mut rows: Batch, _: &[u64], _: &Context) -> Result<Batch> {
        for name in &self.lists {
            let at = rows.schema().find(name)?;
            rows = with_replaced(&rows, at, rows.columns()[at].clone().into_lists())?;
        }
        let column = Column::scalars(vec![self.position as i64; rows.rows()]);
        match rows.schema().index_of(SOURCE).filter(|_| self.replaces) {
            Some(at) => with_replaced(&rows, at, column),
            None => with_column(&rows, SOURCE, column),
        }
    }
}

/// An encoder, in two stages so that the window holds a code for each level and not one-hot floats.
pub(super) struct Encoding {
    encoder: Encoder,
    options: EncodeOptions,
    bound: OnceLock<EncodedSource>,
}

impl Encoding {
    pub(super) fn new(encoder: &Encoder, options: &EncodeOptions) -> Self {
        Self { encoder: encoder.clone(), options: options.clone(), bound: OnceLock::new() }
    }

    pub(super) fn bind(&self, source: EncodedSource) -> &EncodedSource {
        self.bound.get_or_init(|| source)
    }
}

pub(super) struct Compact(pub(super) Arc<Encoding>);

impl Stage for Compact {
    fn name(&self) -> &'static str {
        "encode"
    }

    fn settings(&self) -> String {
        let options = super::table::describe(self.0.options.settings());
        format!("{} {options}", self.0.encoder.checksum())
    }

    fn placement(&self) -> Placement {
        Placement::Filter
    }

    fn apply(&self, rows: Batch, _: &[u64], context: &Context) -> Result<Batch> {
        let Encoding { encoder, options, bound } = &*self.0;
        let source = match bound.get() {
            Some(source) => source,
            None => {
                let model = Arc::new(no_rows(rows.schema())?);
                self.0.bind(EncodedSource::new(model, encoder, options, context)?)
            }
        };
        Ok(source.compact(&rows, context)?.0)
    }
}

pub(super) struct Expand(pub(super) Arc<Encoding>);

impl Stage for Expand {
    fn name(&self) -> &'static str {
        "encode"
    }

    fn settings(&self) -> String {
        String::new()
    }

    fn placement(&self) -> Placement {
        Placement::Batches
    }

    fn apply(&self, rows: Batch, _: &[u64], _: &Context) -> Result<Batch> {
        self.0.bound.get().expect("these rows were made compact").expand(&rows)
    }
}
