//! Times the sides of a workload in turn, each try in a process of its own.

use anyhow::{Context, Result};
use serde::Deserialize;

/// A peer whose first try takes this many times the fastest peer's is not tried again.
const OUT_OF_THE_RACE: f64 = 2.;
const FEEDLINE: &str = "feedline";

/// What `Clock` of `benches/harness.py` prints.
#[derive(Clone, Default, Deserialize)]
pub(super) struct Try {
    pub(super) seconds: f64,
    pub(super) peak: f64,
    pub(super) count: f64,
    pub(super) unit: String,
    pub(super) bytes: f64,
}

pub(super) struct Side {
    pub(super) name: String,
    pub(super) tries: Vec<Try>,
}

impl Side {
    pub(super) fn median_seconds(&self) -> f64 {
        let mut seconds = Vec::from_iter(self.tries.iter().map(|one| one.seconds));
        seconds.sort_by(f64::total_cmp);
        f64::midpoint(seconds[(seconds.len() - 1) / 2], seconds[seconds.len() / 2])
    }
}

pub(super) struct Race {
    pub(super) feedline: Side,
    pub(super) peers: Vec<Side>,
}

impl Race {
    /// A side that fails ends the race, so that no row stands on a slower peer unawares.
    pub(super) fn run(
        names: &[&str],
        tries: usize,
        mut try_once: impl FnMut(&str) -> Result<Try>,
    ) -> Result<Self> {
        let first = |name: &&str| Ok(Side { name: name.to_string(), tries: vec![try_once(name)?] });
        let mut peers = names.iter().map(first).collect::<Result<Vec<_>>>()?;
        let ours = peers.iter().position(|side| side.name == FEEDLINE);
        let mut feedline = peers.remove(ours.context("no side is called feedline")?);
        let best = peers.iter().map(Side::median_seconds).fold(f64::INFINITY, f64::min);
        for _ in 1..tries {
            let is_close = |peer: &&mut Side| peer.tries[0].seconds < OUT_OF_THE_RACE * best;
            for side in [&mut feedline].into_iter().chain(peers.iter_mut().filter(is_close)) {
                side.tries.push(try_once(&side.name)?);
            }
        }
        Ok(Self { feedline, peers })
    }

    pub(super) fn fastest_peer(&self) -> Option<&Side> {
        self.peers.iter().min_by(|a, b| a.median_seconds().total_cmp(&b.median_seconds()))
    }

    /// The lowest and the highest ratio of two tries that ran in the same turn.
    pub(super) fn spread(&self, peer: &Side) -> (f64, f64) {
        let turns = peer.tries.iter().zip(&self.feedline.tries);
        let ratios = turns.map(|(theirs, ours)| theirs.seconds / ours.seconds);
        ratios.fold((f64::INFINITY, 0.), |(low, high), ratio| (low.min(ratio), high.max(ratio)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn close_peers_get_as_many_tries_as_feedline_in_turn() {
        let (mut order, mut seconds) = (String::new(), [9., 1., 4., 2., 6., 4., 2.].into_iter());
        let race = Race::run(&["slow", "feedline", "quick"], 3, |name| {
            order += &name[..1];
            Ok(Try { seconds: seconds.next().unwrap(), ..Try::default() })
        })
        .unwrap();
        let peer = race.fastest_peer().unwrap();
        assert_eq!(order, "sfqfqfq");
        assert_eq!((race.feedline.median_seconds(), peer.median_seconds()), (2., 4.));
        assert_eq!(race.spread(peer), (0.5, 4.));
    }
}
