//! A recipe, made ready to be read in a number of lanes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use feedline_columns::{Batch, BatchBuilder};
use feedline_io::{Context, Error, ErrorKind, Result};
use feedline_ops::random;

use super::blocks::{Blocks, Hand, Sizes, usual_lanes};
use super::finish::{Finisher, Form};
use super::gather::Gatherer;
use super::lane::{BAD, Lane, Place, Position, Run, Weights};
use super::loader::{self, Wanted};
use super::mixed::Mixed;
use super::regrouped::{Regrouped, Regrouping};
use super::runs::RawRun;
use super::split::Part;
use super::stats::Clock;
use super::table::Table;
use super::window::Window;
use super::{BadRows, Origin, Placement, Stage, Stream, StreamBatchOptions, no_rows, usage};
use crate::document::malformed;
use crate::permutation::{mix, shuffle};

/// What all lanes together may read ahead, beyond one run each.
const BYTES_AHEAD: u64 = 64 << 20;

/// What all parts of a plan work with.
pub(super) struct Shared {
    pub(super) lanes: u64,
    /// About how many of them this rank reads.
    own_lanes: u64,
    /// Whether lanes go on into further epochs by themselves.
    pub(super) is_endless: bool,
    /// Whether there are too few lanes to keep the threads busy with one each.
    pub(super) has_spare_threads: bool,
    /// For reading ahead. Its threads are its own, since whoever waits for a run cannot help.
    pub(super) loading: Context,
    /// For work that already is one of many.
    pub(super) inline: Context,
    pub(super) clock: Arc<Clock>,
}

impl Shared {
    fn new(
        lanes: u64,
        world_size: u64,
        is_endless: bool,
        clock: &Arc<Clock>,
        context: &Context,
    ) -> Arc<Self> {
        let (threads, own_lanes) = (context.threads(), lanes.div_ceil(world_size));
        Arc::new(Self {
            lanes,
            own_lanes,
            is_endless,
            has_spare_threads: own_lanes < threads as u64,
            loading: context.clone().with_threads(if threads > 1 { threads + 1 } else { 1 }),
            inline: context.clone().with_threads(1),
            clock: Arc::clone(clock),
        })
    }
}

pub(super) struct Plan {
    pub(super) shared: Arc<Shared>,
    pub(super) root: Node,
    pub(super) gatherer: Gatherer,
    /// By their names in the mixes around them.
    pub(super) leaves: BTreeMap<String, Arc<Leaf>>,
    pub(super) weights: Weights,
}

pub(super) enum Node {
    Table(Arc<Leaf>),
    Mix { streams: BTreeMap<String, Node>, seed: u64 },
    Regrouped(Box<Node>, Arc<Regrouping>),
}

/// A table, with all that is done to its rows before they leave its window.
pub(super) struct Leaf {
    pub(super) table: Arc<Table>,
    pub(super) parts: Vec<Part>,
    /// There is none if it is not shuffled.
    pub(super) seed: Option<u64>,
    pub(super) sizes: Sizes,
    pub(super) blocks: Blocks,
    pub(super) finisher: Finisher,
    pub(super) shared: Arc<Shared>,
    /// The jobs that a lane has under way, and the memory that its source may count on.
    pub(super) depth: usize,
    pub(super) lane_memory: u64,
    /// In words: how the rows are read, how they are shuffled, and all that follows.
    pub(super) recipe: [String; 3],
    has_rows: AtomicBool,
}

/// The lanes of a stream that starts afresh.
pub(super) fn lanes_of(stream: &Stream, world_size: u64) -> u64 {
    let tables = stream.tables();
    let stated = tables.iter().filter_map(|(_, shuffle)| (*shuffle)?.lanes).max();
    // One rank gets rows that are not shuffled in their own order.
    let in_order = world_size == 1 && tables.iter().all(|(_, shuffle)| shuffle.is_none());
    let usual = || tables.iter().map(|&(table, shuffle)| usual_lanes(table, shuffle)).max();
    stated.or(in_order.then_some(1)).or_else(usual).unwrap_or(1)
}

fn describe(stages: &[Arc<dyn Stage>]) -> String {
    stages.iter().map(|stage| format!(".{}({})", stage.name(), stage.settings())).collect()
}

/// How many of the last stages of a stream come before the others, which work on finished batches.
fn early_stages(stages: &[Arc<dyn Stage>]) -> usize {
    let after_last =
        |of| stages.iter().rposition(|stage| stage.placement() == of).map_or(0, |at| at + 1);
    let first = after_last(Placement::Filter);
    let growing = (first..stages.len()).find(|&at| stages[at].placement() == Placement::Batches);
    growing.unwrap_or(first.max(after_last(Placement::Free)))
}

impl Plan {
    pub(super) fn new(
        stream: &Stream,
        options: &StreamBatchOptions,
        lanes: u64,
        clock: &Arc<Clock>,
        context: &Context,
    ) -> Result<Self> {
        let is_endless = options.steps.is_some() || stream.is_endless();
        let shared = Shared::new(lanes, options.world_size, is_endless, clock, context);
        let (mut stream, by_length) = (stream.clone(), options.max_tokens);
        // Lengths are those of the rows as they are given out.
        let early = by_length.map_or(early_stages(&stream.stages), |_| stream.stages.len());
        let late = stream.stages.split_off(early);
        let mut after = describe(&late);
        if let Some(tokens) = by_length {
            after += &format!(".batches({}, max_tokens={tokens})", options.batch_size);
        }
        let names_rows = !late.is_empty() || by_length.is_some() || options.pad.is_some();
        let form = Arc::new(Form::records(
            names_rows || !options.pad_column.is_empty(),
            by_length.is_some(),
        ));
        let tables = stream.tables();
        let masks = tables.iter().any(|(table, _)| table.options.bad_rows == BadRows::Mask);
        let mut builder = Builder {
            shared: &shared,
            tables: tables.len() as u64,
            leaves: BTreeMap::new(),
            weights: Weights::new(),
        };
        let mut root = builder.node(&stream, &[], &form, "", &after)?;
        if let Some(most_tokens) = by_length {
            let how = Regrouping::ByLength { most_rows: options.batch_size, most_tokens };
            root = Node::Regrouped(root.into(), how.into());
        }
        let gatherer = Gatherer::new(form, late, masks, options, &shared)?;
        let Builder { leaves, weights, .. } = builder;
        Ok(Self { shared, root, gatherer, leaves, weights })
    }
}

struct Builder<'a> {
    shared: &'a Arc<Shared>,
    tables: u64,
    leaves: BTreeMap<String, Arc<Leaf>>,
    weights: Weights,
}

impl Builder<'_> {
    /// `later` are the stages of the mixes around `stream`, which run on its rows as its own do.
    /// `after` describes what follows those.
    fn node(
        &mut self,
        stream: &Stream,
        later: &[Arc<dyn Stage>],
        form: &Arc<Form>,
        name: &str,
        after: &str,
    ) -> Result<Node> {
        let stages = [&stream.stages, later].concat();
        let finisher = || Finisher::new(stages.clone(), form, self.shared);
        match &stream.origin {
            Origin::Table { table, shuffle, parts } => {
                let finisher = finisher();
                finisher.try_on(table.source.schema())?;
                let sizes = Sizes::new(shuffle.as_ref(), self.shared.lanes);
                let (own_lanes, threads) =
                    (self.shared.own_lanes, self.shared.loading.threads() as u64);
                let affordable = BYTES_AHEAD / sizes.run / (own_lanes * self.tables);
                let splits: String =
                    parts.iter().map(|part| format!(".split({})", part.settings())).collect();
                let shuffled = shuffle.iter().map(|it| {
                    let lanes = it.lanes.map_or(String::new(), |lanes| format!(", lanes={lanes}"));
                    format!(".shuffle(seed={}, memory={}{lanes})", it.seed, it.memory)
                });
                let leaf = Arc::new(Leaf {
                    table: Arc::clone(table),
                    parts: parts.clone(),
                    seed: shuffle.as_ref().map(|shuffle| shuffle.seed),
                    sizes,
                    blocks: Blocks::new(table, sizes.block),
                    finisher,
                    shared: Arc::clone(self.shared),
                    depth: affordable.clamp(1, (2 * threads / own_lanes).max(2)) as usize,
                    lane_memory: (4 * BYTES_AHEAD / (own_lanes * self.tables)).max(4 << 20),
                    recipe: [
                        format!("stream({}){splits}{}", table.describe(), describe(&stages)),
                        shuffled.collect(),
                        after.into(),
                    ],
                    has_rows: AtomicBool::new(false),
                });
                if self.leaves.insert(name.into(), Arc::clone(&leaf)).is_some() {
                    return Err(usage(format!("two streams of the mix are named {name:?}")));
                }
                Ok(Node::Table(leaf))
            }
            Origin::Mix { members, seed } => {
                let (mut streams, after) = (BTreeMap::new(), format!(".mix(seed={seed}){after}"));
                for member in members {
                    let name = if name.is_empty() {
                        member.name.clone()
                    } else {
                        format!("{name}/{}", member.name)
                    };
                    self.weights.insert(name.clone(), member.weight);
                    let node = self.node(&member.stream, &stages, form, &name, &after)?;
                    streams.insert(name, node);
                }
                Ok(Node::Mix { streams, seed: *seed })
            }
            Origin::Pack { documents, packer } => {
                let finisher = finisher();
                documents.packed_schema(packer)?.iter().try_for_each(|it| finisher.try_on(it))?;
                let after = format!(".pack({}){}{after}", packer.describe(), describe(&stages));
                let inner =
                    self.node(documents, &[], &Form::documents(packer).into(), name, &after)?;
                let how = Regrouping::Pack { packer: packer.clone(), finisher };
                Ok(Node::Regrouped(inner.into(), how.into()))
            }
        }
    }
}

impl Node {
    /// A lane at a position, or else at the start of an epoch. It is yet to be given its weights.
    pub(super) fn open(
        &self,
        lane: u64,
        lanes: u64,
        epoch: u64,
        position: Option<&Position>,
    ) -> Result<Box<dyn Lane>> {
        Ok(match (self, position) {
            (Self::Table(leaf), None) => {
                Box::new(Window::new(leaf, lane, Place { epoch, block: 0, run: 0 }, 0, None))
            }
            (Self::Table(leaf), Some(&Position::Window { from, given, holds })) => {
                Box::new(Window::new(leaf, lane, from, given, holds))
            }
            (Self::Mix { streams, seed }, None | Some(Position::Mix { .. })) => {
                let (weights, given, next, positions) = match position {
                    Some(Position::Mix { weights, given, next, streams }) => {
                        (Some(weights), *given, next.as_ref(), Some(streams))
                    }
                    _ => (None, 0, None, None),
                };
                let open = |(name, node): (&String, &Self)| {
                    let position = positions.and_then(|positions| positions.get(name));
                    Ok((name.clone(), node.open(lane, lanes, epoch, position)?))
                };
                let weight = |name| weights.and_then(|all| all.get(name)).copied().unwrap_or(0);
                Box::new(Mixed {
                    streams: streams.iter().map(open).collect::<Result<_>>()?,
                    seed: *seed,
                    lane: (lane, lanes),
                    weights: streams.keys().map(weight).collect(),
                    proportions: None,
                    given,
                    next: streams.keys().position(|name| Some(name) == next),
                })
            }
            (Self::Regrouped(inner, how), None) => {
                Box::new(Regrouped::open(how, inner.open(lane, lanes, epoch, None)?, 0, 0)?)
            }
            (Self::Regrouped(inner, how), Some(Position::Regrouped { from, tokens, given })) => {
                let inner = inner.open(lane, lanes, epoch, Some(from))?;
                Box::new(Regrouped::open(how, inner, *tokens, *given)?)
            }
            _ => return Err(malformed("a position in the state does not fit the recipe")),
        })
    }
}

impl Leaf {
    /// A table's rows as they are, in blocks of these sizes.
    pub(super) fn for_counting(table: &Arc<Table>, sizes: Sizes, context: &Context) -> Arc<Self> {
        let shared = Shared::new(1, 1, false, &Arc::default(), context);
        Arc::new(Self {
            table: Arc::clone(table),
            parts: Vec::new(),
            seed: None,
            sizes,
            blocks: Blocks::new(table, sizes.block),
            finisher: Finisher::new(Vec::new(), &Form::records(false, false).into(), &shared),
            shared,
            depth: 1,
            lane_memory: BYTES_AHEAD,
            recipe: Default::default(),
            has_rows: AtomicBool::new(false),
        })
    }

    pub(super) fn hand(&self, epoch: u64, lane: u64) -> Hand {
        Hand::new(self.blocks.count(), self.seed, epoch, lane, self.shared.lanes)
    }

    fn key(&self, wanted: &Wanted, run: u64) -> u64 {
        let parts = [wanted.from.epoch, wanted.block.number, run, wanted.rows.first];
        parts.into_iter().fold(mix(self.seed.unwrap_or(0)), random)
    }

    /// The `run`-th run of a block, ready for the window.
    pub(super) fn finish(&self, raw: RawRun, wanted: &Wanted, run: u64) -> Result<Run> {
        let key = self.key(wanted, run);
        let rows = self.finisher.change(self.joined(raw.batches)?, key)?;
        let mut run = self.finisher.hold(rows, Place { run, ..wanted.from }, key)?;
        for place in raw.bad {
            run.order.insert(place.min(run.order.len()), BAD);
        }
        if self.seed.is_some() {
            shuffle(&mut run.order, mix(!key));
        }
        Ok(run)
    }

    /// The number of rows that [`finish`](Self::finish) would give.
    pub(super) fn count(&self, raw: RawRun, wanted: &Wanted, run: u64) -> Result<u64> {
        if !self.finisher.has(Placement::Filter) && !self.finisher.has(Placement::Free) {
            return Ok(raw.rows as u64);
        }
        let rows = self.finisher.change(self.joined(raw.batches)?, self.key(wanted, run))?;
        Ok((rows.rows() + raw.bad.len()) as u64)
    }

    fn joined(&self, mut batches: Vec<Batch>) -> Result<Batch> {
        let schema = self.table.source.schema();
        if batches.len() < 2 {
            return batches.pop().map_or_else(|| no_rows(schema), Ok);
        }
        let (mut builder, mut origins) = (BatchBuilder::new(schema), Vec::new());
        for batch in batches {
            origins.push((builder.rows(), super::finish::origin_of(&batch)?));
            builder.push(&batch)?;
        }
        Ok(builder.finish()?.with_origin(move |row, error| {
            let (first, origin) = &origins[origins.partition_point(|(first, _)| *first <= row) - 1];
            origin.locate(row - first, error)
        }))
    }

    /// Fails unless there is a row, for which a lane without end would otherwise look for ever.
    pub(super) fn require_rows(self: &Arc<Self>, epoch: u64) -> Result<()> {
        if self.has_rows.load(Relaxed) {
            return Ok(());
        }
        let outcome = loader::count_blocks(self, epoch, |rows| {
            self.has_rows.fetch_or(rows > 0, Relaxed);
            if rows > 0 { Err(Error::new(ErrorKind::Cancelled, "one is enough")) } else { Ok(()) }
        });
        if self.has_rows.load(Relaxed) { Ok(()) } else { outcome.and(Err(self.emptiness())) }
    }

    pub(super) fn emptiness(&self) -> Error {
        let error = usage(format!("{} has no rows", self.recipe[0]));
        crate::counts::in_source(error, &*self.table.source)
    }
}
