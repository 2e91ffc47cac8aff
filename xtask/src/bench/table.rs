//! From timings to the rows of a Markdown table, and back to ratios for the chart.

use std::collections::HashMap;

use anyhow::{Context, Result};

pub(super) const HEADER: &str = "\
| Area | Workload | feedline | Fastest peer | Ratio | Target | Against the original | Share of the limit | Peak memory |
|---|---|--:|---|--:|--:|---|---|--:|";

/// A line of `workloads.tsv`.
pub(super) struct Goal {
    pub(super) workload: String,
    original: String,
    target: Option<f64>,
    limit: String,
}

impl Goal {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let [workload, original, target, _aim, limit] = fields(line, '\t')?;
        let (workload, original, limit) = (workload.into(), original.into(), limit.into());
        Some(Self { workload, original, target: target.parse().ok(), limit })
    }
}

/// A line that feedline's side prints.
pub(super) struct Timing {
    seconds: f64,
    count: f64,
    unit: String,
    bytes: f64,
    peak: f64,
}

impl Timing {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let [_, _, seconds, count, unit, bytes, peak] = fields(line, '\t')?;
        let [seconds, count, bytes, peak] = [seconds, count, bytes, peak].map(|n| n.parse().ok());
        Some(Self {
            seconds: seconds?,
            count: count?,
            unit: unit.into(),
            bytes: bytes?,
            peak: peak?,
        })
    }

    fn rate(&self, seconds: f64) -> String {
        let rate = self.count / seconds;
        let scales = [(1e9, "G "), (1e6, "M "), (1e3, "k ")];
        let (scale, prefix) =
            scales.into_iter().find(|(scale, _)| rate >= *scale).unwrap_or((1., ""));
        format!("{} {prefix}{}/s", rounded(rate / scale), self.unit)
    }
}

pub(super) struct Outcome {
    area: String,
    goal: Goal,
    ours: Timing,
    /// Each peer's name, and its seconds if it could be run.
    peers: Vec<(String, Option<f64>)>,
}

impl Outcome {
    pub(super) fn new(area: &str, goal: Goal, ours: Timing, peer_lines: &str) -> Self {
        let peers = (peer_lines.lines().filter_map(|line| fields(line, '\t')))
            .filter(|[workload, _, _]| *workload == goal.workload)
            .map(|[_, peer, seconds]| (peer.to_owned(), seconds.parse().ok()))
            .collect();
        Self { area: area.into(), goal, ours, peers }
    }

    /// Joins an earlier round of the same workload, if there is one: each side keeps its best time.
    pub(super) fn add_to(self, outcomes: &mut Vec<Self>) {
        let is_same = |other: &&mut Self| {
            other.area == self.area && other.goal.workload == self.goal.workload
        };
        let Some(best) = outcomes.iter_mut().find(is_same) else { return outcomes.push(self) };
        best.ours.seconds = best.ours.seconds.min(self.ours.seconds);
        best.ours.peak = best.ours.peak.max(self.ours.peak);
        for (name, seconds) in self.peers {
            match best.peers.iter_mut().find(|peer| peer.0 == name) {
                Some((_, least)) => *least = least.iter().copied().chain(seconds).reduce(f64::min),
                None => best.peers.push((name, seconds)),
            }
        }
    }

    pub(super) fn row(&self, limits: &HashMap<String, f64>) -> String {
        let Self { area, goal, ours, peers } = self;
        let ratio = |seconds: f64| format!("{}x", rounded(seconds / ours.seconds));
        let timed = peers.iter().filter_map(|(name, seconds)| Some((name, (*seconds)?)));
        let fastest = timed.clone().min_by(|a, b| a.1.total_cmp(&b.1));

        let fastest_cell = fastest.map(|(name, seconds)| format!("{name}, {}", ours.rate(seconds)));
        let missing = peers.iter().filter(|peer| peer.1.is_none());
        let missing = missing.map(|(name, _)| format!("{name} missing"));
        let is_met = |target| fastest.is_none_or(|(_, seconds)| seconds / ours.seconds >= target);
        let target =
            |target| format!("{target}x{}", if is_met(target) { "" } else { ", **missed**" });
        let original = timed.clone().find(|(name, _)| **name == goal.original);
        let share =
            |limit| format!("{:.0}% of {}", ours.bytes / ours.seconds / limit * 100., goal.limit);
        let cells = [
            Some(area.clone()),
            Some(format!("`{}`", goal.workload)),
            Some(ours.rate(ours.seconds)),
            fastest_cell.into_iter().chain(missing).reduce(|all, next| format!("{all}; {next}")),
            fastest.map(|(_, seconds)| ratio(seconds)),
            goal.target.map(target),
            original.map(|(name, seconds)| format!("{} {name}", ratio(seconds))),
            limits.get(&goal.limit).map(share),
            (ours.peak > 0.).then(|| format!("{:.0} MiB", ours.peak / f64::from(1 << 20))),
        ];
        format!("| {} |", cells.map(|cell| cell.unwrap_or("-".into())).join(" | "))
    }
}

/// The page with `rows` in place of its table's rows of the same areas.
pub(super) fn replace_rows(page: &str, rows: &[String]) -> Result<String> {
    let (before, rest) = page.split_once(HEADER).context("the page has no table of results")?;
    let (old, after) = rest.split_once("\n\n").context("a blank line must follow the table")?;
    let area = |row: &str| row.split('|').nth(1).map(str::to_owned);
    let is_kept = |old: &&str| !old.is_empty() && !rows.iter().any(|row| area(row) == area(old));
    let mut all: Vec<&str> = old.lines().filter(is_kept).chain(rows.iter().map(|r| &**r)).collect();
    all.sort_by_key(|row| area(row));
    Ok(format!("{before}{HEADER}\n{}\n\n{after}", all.join("\n")))
}

/// The area, workload and ratio to the fastest peer of each row of the page's table.
pub(super) fn ratios(page: &str) -> Vec<(&str, &str, f64)> {
    let rows = page.lines().filter_map(|line| {
        let [_, area, workload, _, _, ratio, _, _, _, _, _] = fields(line, '|')?;
        Some((area, workload.trim_matches('`'), ratio.strip_suffix('x')?.parse().ok()?))
    });
    rows.collect()
}

fn fields<const N: usize>(line: &str, separator: char) -> Option<[&str; N]> {
    line.split(separator).map(str::trim).collect::<Vec<_>>().try_into().ok()
}

/// About three digits: no more of a timing can be trusted.
pub(super) fn rounded(value: f64) -> String {
    let decimals = [100., 10.].iter().filter(|&&bound| value < bound).count();
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_side_keeps_its_best_round() {
        let mut outcomes = Vec::new();
        for (area, ours, mebibytes, peer) in [("a", 1, 2, 9), ("b", 5, 1, 5), ("a", 2, 3, 4)] {
            let goal = Goal::parse("read\t-\t-\t-\t-").unwrap();
            let ours = format!("read\tfeedline\t{ours}\t8\trows\t0\t{}", mebibytes << 20);
            let ours = Timing::parse(&ours).unwrap();
            Outcome::new(area, goal, ours, &format!("read\tpeer\t{peer}")).add_to(&mut outcomes);
        }
        assert_eq!(
            Vec::from_iter(outcomes.iter().map(|outcome| outcome.row(&HashMap::new()))),
            [
                "| a | `read` | 8.00 rows/s | peer, 2.00 rows/s | 4.00x | - | - | - | 3 MiB |",
                "| b | `read` | 1.60 rows/s | peer, 1.60 rows/s | 1.00x | - | - | - | 1 MiB |",
            ]
        );
    }

    #[test]
    fn a_row_shows_losses_and_missing_peers_and_replaces_its_area() {
        let goal = Goal::parse("load\told\t3\t5\tread").unwrap();
        let ours = Timing::parse("load\tfeedline\t0.5\t1000000\trows\t100\t2097152").unwrap();
        let peers = "load\told\t10\nload\tquick\t1\nload\tabsent\tmissing\nother\tquick\t0.1";
        let row = Outcome::new("b", goal, ours, peers).row(&[("read".into(), 800.)].into());
        assert_eq!(
            row,
            "| b | `load` | 2.00 M rows/s | quick, 1.00 M rows/s; absent missing | 2.00x \
             | 3x, **missed** | 20.0x old | 25% of read | 2 MiB |"
        );
        let page = format!("Before\n{HEADER}\n| b | stale |\n| c | kept |\n\nAfter\n");
        let page = replace_rows(&page, std::slice::from_ref(&row)).unwrap();
        assert_eq!(page, format!("Before\n{HEADER}\n{row}\n| c | kept |\n\nAfter\n"));
        assert_eq!(ratios(&page), [("b", "load", 2.)]);
    }
}
