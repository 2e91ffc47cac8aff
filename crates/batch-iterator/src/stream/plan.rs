//! A recipe, made ready to be read in a number of lanes.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use feedline_io::{Context, Result};

use super::blocks::{Blocks, Sizes, usual_lanes};
use super::finish::{Finisher, Form};
use super::gather::Gatherer;
use super::lane::{Lane, Place, Position, Weights};
use super::leaf::Leaf;
use super::mixed::Mixed;
use super::options::USUAL_MEMORY;
use super::regrouped::{Regrouped, Regrouping};
use super::stats::Clock;
use super::window::Window;
use super::{BadRows, Origin, Placement, Stage, Stream, StreamBatchOptions, usage};
use crate::document::malformed;

/// What all lanes together may read ahead, beyond one run each.
pub(super) const BYTES_AHEAD: u64 = 64 << 20;

/// What the sources of all lanes together may keep between runs.
const BYTES_KEPT: u64 = 80 << 20;

/// Counting the rows of so many bytes costs about as much as one request.
const FEW_BYTES: u64 = 4 << 20;

/// What all parts of a plan work with.
pub(super) struct Shared {
    pub(super) lanes: u64,
    /// About how many of them this rank reads.
    own_lanes: u64,
    /// Whether lanes go on into further epochs by themselves.
    pub(super) has_endless_lanes: bool,
    /// Whether there are too few lanes to keep the threads busy with one each.
    pub(super) has_spare_threads: bool,
    /// For reading ahead. Its threads are its own, since whoever waits for a run cannot help.
    pub(super) loading: Context,
    /// For making batches.
    pub(super) making: Context,
    /// For work that already is one of many.
    pub(super) inline: Context,
    pub(super) clock: Arc<Clock>,
}

impl Shared {
    pub(super) fn new(
        lanes: u64,
        world_size: u64,
        has_endless_lanes: bool,
        clock: &Arc<Clock>,
        context: &Context,
    ) -> Arc<Self> {
        let (threads, own_lanes) = (context.threads(), lanes.div_ceil(world_size));
        Arc::new(Self {
            lanes,
            own_lanes,
            has_endless_lanes,
            has_spare_threads: own_lanes < threads as u64,
            loading: context.clone().with_threads(if threads > 1 { threads + 1 } else { 1 }),
            making: context.clone(),
            inline: context.clone().with_threads(1),
            clock: Arc::clone(clock),
        })
    }
}

pub(super) struct Plan {
    pub(super) shared: Arc<Shared>,
    /// Whether it goes on from epoch to epoch, with every batch full. Unless lanes do that by
    /// themselves, a step takes the end of one epoch and the start of the next.
    pub(super) is_endless: bool,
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

/// Whether the rows of every lane in every epoch are known from footers, or from one window of data.
///
/// The order depends on the answer, so an index or a cache must not change it.
fn is_soon_counted(stream: &Stream) -> bool {
    let Origin::Table { table, shuffle, parts } = &stream.origin else { return false };
    let has = |placement| stream.stages.iter().any(|stage| stage.placement() == placement);
    let is_stated = parts.is_empty()
        && !has(Placement::Filter)
        && table.extents.iter().all(|extent| extent.rows.is_some());
    let window = shuffle.as_ref().map_or(USUAL_MEMORY, |shuffle| shuffle.memory);
    !has(Placement::Free) && (is_stated || table.size <= window.max(FEW_BYTES))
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
        let (mut stream, by_length) = (stream.clone(), options.max_tokens);
        // Lengths are those of the rows as they are given out.
        let early = by_length.map_or(early_stages(&stream.stages), |_| stream.stages.len());
        let late = stream.stages.split_off(early);
        let has_endless_lanes =
            is_endless && (lanes == 1 || by_length.is_some() || !is_soon_counted(&stream));
        let shared = Shared::new(lanes, options.world_size, has_endless_lanes, clock, context);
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
        Ok(Self { shared, is_endless, root, gatherer, leaves, weights })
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
                let sizes = Sizes::new(table, shuffle.as_ref(), self.shared.lanes);
                let (own_lanes, threads) =
                    (self.shared.own_lanes, self.shared.loading.threads() as u64);
                let open = own_lanes * self.tables;
                let affordable = BYTES_AHEAD / sizes.run / open;
                let splits: String =
                    parts.iter().map(|part| format!(".split({})", part.settings())).collect();
                let leaf = Arc::new(Leaf {
                    table: Arc::clone(table),
                    parts: parts.clone(),
                    seed: shuffle.as_ref().map(|shuffle| shuffle.seed),
                    sizes,
                    blocks: Blocks::new(table, sizes.block),
                    finisher,
                    shared: Arc::clone(self.shared),
                    depth: affordable.clamp(1, (2 * threads / own_lanes).max(2)) as usize,
                    lane_memory: (2 * BYTES_AHEAD / open).max(4 << 20),
                    // Each thread has one source at work in any case.
                    most_kept: if open > threads { BYTES_KEPT / open } else { u64::MAX },
                    recipe: [
                        format!("stream({}){splits}{}", table.describe(), describe(&stages)),
                        shuffle.iter().map(|shuffle| shuffle.describe()).collect(),
                        after.into(),
                    ],
                    has_rows: AtomicBool::new(false),
                    stand_in: OnceLock::new(),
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
