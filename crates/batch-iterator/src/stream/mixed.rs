//! The lane of a mix: the same lane of each of its streams, in proportion.

use feedline_io::Result;
use feedline_ops::Proportions;

use super::lane::{Items, Lane, Position, Weights};

pub(super) struct Mixed {
    /// By name, so that their order in the recipe changes nothing.
    pub(super) streams: Vec<(String, Box<dyn Lane>)>,
    pub(super) seed: u64,
    /// Which lane it is, and of how many.
    pub(super) lane: (u64, u64),
    pub(super) weights: Vec<u64>,
    /// Made when it is needed, since a lane gets its weights after it is opened.
    pub(super) proportions: Option<Proportions>,
    pub(super) given: u64,
    /// The stream that was peeked at.
    pub(super) next: Option<usize>,
}

impl Lane for Mixed {
    fn peek(&mut self, _: u64) -> Result<Option<Items>> {
        if self.weights.iter().all(|&weight| weight == 0) {
            return Err(crate::document::malformed("a mix has no weight above 0"));
        }
        let proportions = self.proportions.get_or_insert_with(|| {
            Proportions::new(&self.weights, self.seed).in_lane(self.lane.0, self.lane.1)
        });
        let next = *self.next.get_or_insert_with(|| proportions.source(self.given));
        self.streams[next].1.peek(1)
    }

    fn advance(&mut self, items: usize) {
        if let Some(next) = self.next.take() {
            self.streams[next].1.advance(items);
            self.given += items as u64;
        }
    }

    fn position(&self) -> Position {
        let names = || self.streams.iter().map(|(name, _)| name.clone());
        Position::Mix {
            weights: names().zip(self.weights.iter().copied()).collect(),
            given: self.given,
            next: self.next.map(|next| self.streams[next].0.clone()),
            streams: names().zip(self.streams.iter().map(|(_, lane)| lane.position())).collect(),
        }
    }

    fn warm(&mut self) -> Result<()> {
        let streams = self.streams.iter_mut().zip(&self.weights);
        streams.filter(|(_, weight)| **weight > 0).try_for_each(|((_, lane), _)| lane.warm())
    }

    fn reweigh(&mut self, weights: &Weights) {
        for ((name, lane), weight) in self.streams.iter_mut().zip(&mut self.weights) {
            *weight = weights.get(name).copied().unwrap_or(0);
            lane.reweigh(weights);
        }
        self.proportions = None;
    }
}
