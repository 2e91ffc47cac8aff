//! Training batches from data where it lies.
//!
//! ```text
//! extents -> blocks -> runs -> a window in each lane -> mix, pack -> steps -> batches
//! ```
//!
//! The data is cut into *blocks*, which each epoch deals to a fixed number of *lanes* in a new order.
//! A lane reads its blocks as *runs* of a bounded size, and shuffles within a *window* of runs.
//! Mixing and packing happen within a lane. A *step* takes rows from all lanes in turn, and each
//! rank reads only the lanes of its share. Nothing in this depends on the number of ranks.
//!
//! Saved states are positions in that order, so every rule and constant that decides it must stay.

mod blocks;
mod counts;
mod dealer;
mod finish;
mod gather;
#[cfg(feature = "images")]
mod image;
mod index;
mod iterator;
mod lane;
mod leaf;
mod loader;
mod long_block;
mod mixed;
mod names;
mod one_pass;
mod options;
mod pieces;
mod plan;
mod regrouped;
mod runs;
mod spill;
mod split;
mod split_key;
mod stage;
mod state;
mod stats;
mod table;
mod turns;
mod window;

use std::fmt;
use std::sync::Arc;

use feedline_columns::{Batch, BatchBuilder, DataType, Schema, Source};
use feedline_io::{Context, Error, ErrorKind, Location, Result};
use feedline_ops::{PackOptions, Packer, Proportions};

pub use self::iterator::StreamBatches;
pub use self::options::{BadRows, ShuffleOptions, StreamBatchOptions, StreamOptions};
use self::split::Part;
pub use self::stage::{Placement, Stage};
pub use self::state::StreamState;
pub use self::stats::StreamStats;
use self::table::Table;
use crate::{EncodeOptions, EncodedSource, Encoder};

/// A recipe for training batches. Each method gives a new one, and none reads any rows.
///
/// Unlike a [`Dataset`](crate::Dataset) it holds only a window of its source, so it starts at once.
/// The order follows from the data, the recipe and the seed, and is the same in every release.
///
/// ```
/// use std::sync::Arc;
/// use feedline_batch_iterator::{Batch, Column, Context, ShuffleOptions, Stream};
/// use feedline_batch_iterator::{StreamBatchOptions, StreamOptions};
///
/// let table = Batch::from_columns([("id", Column::scalars(Vec::from_iter(0..100i64)))])?;
/// let context = Context::new();
/// let stream = Stream::new(Arc::new(table), &StreamOptions::new(), &context)?;
/// let stream = stream.shuffle(&ShuffleOptions::new().seed(1))?;
///
/// let mut batches = stream.batches(&StreamBatchOptions::new(8).steps(50), &context)?;
/// batches.next();
/// let checkpoint = batches.state()?;
///
/// let mut resumed = stream.batches(&StreamBatchOptions::new(8).steps(50), &context)?;
/// resumed.restore(&[checkpoint])?;
/// assert_eq!(resumed.next().transpose()?, batches.next().transpose()?);
/// # Ok::<(), feedline_columns::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Stream {
    origin: Origin,
    stages: Vec<Arc<dyn Stage>>,
    schema: Option<Schema>,
    /// How often it has been split, so that splitting a part again with the same seed is fair.
    splits: u64,
    /// For trying a stage on no rows.
    context: Context,
}

#[derive(Clone)]
enum Origin {
    Table { table: Arc<Table>, shuffle: Option<ShuffleOptions>, parts: Vec<Part> },
    Mix { members: Vec<Member>, seed: u64 },
    Pack { documents: Box<Stream>, packer: Packer },
}

#[derive(Clone)]
struct Member {
    name: String,
    stream: Stream,
    weight: u64,
}

/// The column that says which stream of a mix a row is from.
const SOURCE: &str = "source";

fn usage(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}

fn no_rows(schema: &Schema) -> Result<Batch> {
    BatchBuilder::new(schema).finish()
}

impl Stream {
    /// The rows of `source`, in order.
    pub fn new(
        source: Arc<dyn Source>,
        options: &StreamOptions,
        context: &Context,
    ) -> Result<Self> {
        let schema = Some(source.schema().clone());
        let table = Arc::new(Table::new(source, options, context)?);
        let origin = Origin::Table { table, shuffle: None, parts: Vec::new() };
        Ok(Self { origin, stages: Vec::new(), schema, splits: 0, context: context.clone() })
    }

    /// The rows of several named streams in proportion to their weights, without end. One that runs
    /// out starts its next epoch. The `i64` column `source` is a row's position in `streams`.
    ///
    /// A saved state knows each stream by its name.
    pub fn mix<'a>(
        streams: impl IntoIterator<Item = (impl Into<String>, &'a Self, f64)>,
        seed: u64,
    ) -> Result<Self> {
        let (named, weights): (Vec<(String, &Self)>, Vec<f64>) = streams
            .into_iter()
            .map(|(name, stream, weight)| ((name.into(), stream), weight))
            .unzip();
        let (mut members, mut known) = (Vec::<Member>::new(), None::<(String, Schema)>);
        let schemas = Vec::from_iter(named.iter().filter_map(|&(_, stream)| stream.schema()));
        for ((name, stream), weight) in named.into_iter().zip(Proportions::whole(&weights)?) {
            if members.iter().any(|member| member.name == name) {
                return Err(usage(format!("two streams of the mix are named {name:?}")));
            }
            let replaces = matches!(stream.origin, Origin::Mix { .. });
            let lists = stream.schema().map(|own| stage::Position::lists_among(own, &schemas));
            let (position, lists) = (members.len(), lists.unwrap_or_default());
            let stream = stream.then(stage::Position { position, replaces, lists })?;
            match (&known, &stream.schema) {
                (None, Some(schema)) => known = Some((name.clone(), schema.clone())),
                (Some((first, wanted)), Some(found)) => {
                    finish::places_of(
                        wanted,
                        found,
                        [&format!("{first:?}"), &format!("{name:?}")],
                    )?;
                }
                _ => {}
            }
            members.push(Member { name, stream, weight });
        }
        let (schema, context) = (known.map(|known| known.1), members[0].stream.context.clone());
        let splits = members.iter().map(|member| member.stream.splits).max().unwrap_or(0);
        Ok(Self {
            origin: Origin::Mix { members, seed },
            stages: Vec::new(),
            schema,
            splits,
            context,
        })
    }

    /// The columns, unless they are known only once a [function](Self::map) has run.
    pub fn schema(&self) -> Option<&Schema> {
        self.schema.as_ref()
    }

    /// Gives each epoch an order of its own. Rows are shuffled as they are read, wherever in the
    /// recipe this stands, and each stream of a mix by itself.
    pub fn shuffle(&self, options: &ShuffleOptions) -> Result<Self> {
        options.check()?;
        Ok(self.with_tables(&|shuffle, _| *shuffle = Some(options.clone())))
    }

    /// A training part, and a validation part that has each row with a chance of `fraction`.
    ///
    /// That follows from a hash of the columns `by`, so that equal values stay together, or else of
    /// the file's name and the row's place in it. Adding files moves no row.
    pub fn split(&self, fraction: f64, by: &[&str], seed: u64) -> Result<(Self, Self)> {
        if by.is_empty() {
            self.tables().into_iter().try_for_each(|(table, _)| split::check_namesakes(table))?;
        }
        let part = |is_validation| {
            let part = Part::new(fraction, seed, self.splits, is_validation)?;
            let stream = if by.is_empty() {
                self.with_tables(&|_, parts| parts.push(part))
            } else {
                self.then(split::ByColumns { part, names: by.iter().map(|&n| n.into()).collect() })?
            };
            Ok::<_, Error>(Self { splits: self.splits + 1, ..stream })
        };
        Ok((part(false)?, part(true)?))
    }

    /// The kept rows in the columns of an [`EncodedSource`].
    pub fn encode(&self, encoder: &Encoder, options: &EncodeOptions) -> Result<Self> {
        let encoding = Arc::new(stage::Encoding::new(encoder, options));
        if let (Origin::Table { table, .. }, Some(schema)) = (&self.origin, &self.schema)
            && schema == table.source.schema()
        {
            // Only the source knows by which conventions its files were read.
            let source = Arc::clone(&table.source);
            encoding.bind(EncodedSource::new(source, encoder, options, &self.context)?);
        }
        self.then(stage::Compact(Arc::clone(&encoding)))?.then(stage::Expand(encoding))
    }

    /// Gives columns other types. A value that would change is an error.
    pub fn cast(&self, types: &[(&str, DataType)]) -> Result<Self> {
        self.then(stage::Cast(types.iter().map(|&(name, to)| (name.into(), to)).collect()))
    }

    /// Gives columns other names: each pair is the old one and the new one.
    pub fn rename(&self, names: &[(&str, &str)]) -> Result<Self> {
        self.then(stage::Rename(names.iter().map(|&(old, new)| (old.into(), new.into())).collect()))
    }

    /// Calls `function` on runs of neighbouring rows, on any thread. It may give any number of rows,
    /// always with the same columns.
    ///
    /// Its second argument is a seed. That and the run follow from the stream's seed, the epoch and
    /// the place in the data; the function must give the same for the same.
    pub fn map(
        &self,
        function: impl Fn(Batch, u64) -> Result<Batch> + Send + Sync + 'static,
    ) -> Result<Self> {
        self.then(stage::Map(function))
    }

    /// Adds a stage of your own. It is tried on no rows at once, if the columns are known.
    pub fn then(&self, stage: impl Stage + 'static) -> Result<Self> {
        let mut stream = self.clone();
        stream.schema = match self.schema.as_ref().filter(|_| stage.placement() != Placement::Free)
        {
            Some(schema) => {
                Some(stage.apply(no_rows(schema)?, &[], &self.context)?.schema().clone())
            }
            None => None,
        };
        stream.stages.push(Arc::new(stage));
        Ok(stream)
    }

    /// Dense rows of one length, made of the lists in `column`. The other columns are left out.
    pub fn pack(&self, column: &str, options: &PackOptions) -> Result<Self> {
        let packer = Packer::new(column, options)?;
        let schema = self.packed_schema(&packer)?;
        let origin = Origin::Pack { documents: Box::new(self.clone()), packer };
        Ok(Self { origin, stages: Vec::new(), schema, ..self.clone() })
    }

    /// Starts on the batches. No work is done before the first is asked for.
    pub fn batches(
        &self,
        options: &StreamBatchOptions,
        context: &Context,
    ) -> Result<StreamBatches> {
        StreamBatches::new(self, options, context)
    }

    /// One epoch as a source, to write to any sink or to fit an [`Encoder`] on. A mix has none.
    pub fn to_source(&self, context: &Context) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(one_pass::OnePass::new(self, context)?))
    }

    /// Counts the rows in the blocks of the stream's files, and stores that beside them, so that
    /// finite epochs on several ranks need no pass. Gives the index's place.
    ///
    /// It is for a stream that was just [made](Self::new), and serves all with the same
    /// [`reading`](StreamOptions::reading).
    pub fn write_index(&self, context: &Context) -> Result<Location> {
        match &self.origin {
            Origin::Table { table, .. } => index::write(table, context),
            _ => Err(usage("only a stream of files has an index")),
        }
    }

    fn packed_schema(&self, packer: &Packer) -> Result<Option<Schema>> {
        let Some(schema) = &self.schema else { return Ok(None) };
        let documents = packer.documents(&no_rows(schema)?)?;
        Ok(Some(packer.fill(&[(&documents.columns()[0], 0)], &[])?.schema().clone()))
    }

    fn with_tables(&self, change: &dyn Fn(&mut Option<ShuffleOptions>, &mut Vec<Part>)) -> Self {
        let mut stream = self.clone();
        match &mut stream.origin {
            Origin::Table { shuffle, parts, .. } => change(shuffle, parts),
            Origin::Mix { members, .. } => {
                members
                    .iter_mut()
                    .for_each(|member| member.stream = member.stream.with_tables(change));
            }
            Origin::Pack { documents, .. } => **documents = documents.with_tables(change),
        }
        stream
    }

    /// Each table in the recipe, with how it is shuffled.
    fn tables(&self) -> Vec<(&Table, Option<&ShuffleOptions>)> {
        match &self.origin {
            Origin::Table { table, shuffle, .. } => vec![(table, shuffle.as_ref())],
            Origin::Mix { members, .. } => members.iter().flat_map(|m| m.stream.tables()).collect(),
            Origin::Pack { documents, .. } => documents.tables(),
        }
    }

    /// Whether it goes on for ever, as a mix does.
    pub fn is_endless(&self) -> bool {
        match &self.origin {
            Origin::Table { .. } => false,
            Origin::Mix { .. } => true,
            Origin::Pack { documents, .. } => documents.is_endless(),
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("schema", &self.schema).finish_non_exhaustive()
    }
}
