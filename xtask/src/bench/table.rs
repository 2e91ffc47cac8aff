//! From timings to the rows of a Markdown table, and back to ratios for the chart.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::tries::{Race, Side};

pub(super) const HEADER: &str = "\
| Area | Workload | feedline | Fastest peer | Ratio | Spread | Target | Against the original | Share of the limit | Peak memory |
|---|---|--:|---|--:|--:|--:|---|---|--:|";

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

pub(super) fn row(area: &str, goal: &Goal, race: &Race, limits: &HashMap<String, f64>) -> String {
    let (work, seconds) = (&race.feedline.tries[0], race.feedline.median_seconds());
    let rate = |side: &Side| rate(work.count / side.median_seconds(), &work.unit);
    let ratio = |peer: &Side| peer.median_seconds() / seconds;
    let fastest = race.fastest_peer();
    let is_met = |target| fastest.is_none_or(|peer| ratio(peer) >= target);
    let target = |target| format!("{target}x{}", if is_met(target) { "" } else { ", **missed**" });
    let spread = |(low, high)| format!("{} to {}", rounded(low), rounded(high));
    let original = race.peers.iter().find(|peer| peer.name == goal.original);
    let share = |limit| format!("{:.0}% of {}", work.bytes / seconds / limit * 100., goal.limit);
    let peak = race.feedline.tries.iter().map(|one| one.peak).fold(0., f64::max);
    let cells = [
        Some(area.into()),
        Some(format!("`{}`", goal.workload)),
        Some(rate(&race.feedline)),
        fastest.map(|peer| format!("{}, {}", peer.name, rate(peer))),
        fastest.map(|peer| format!("{}x", rounded(ratio(peer)))),
        fastest.map(|peer| spread(race.spread(peer))),
        goal.target.map(target),
        original.map(|peer| format!("{}x {}", rounded(ratio(peer)), peer.name)),
        limits.get(&goal.limit).map(share),
        (peak > 0.).then(|| format!("{:.0} MiB", peak / f64::from(1 << 20))),
    ];
    format!("| {} |", cells.map(|cell| cell.unwrap_or("-".into())).join(" | "))
}

fn rate(each_second: f64, unit: &str) -> String {
    let scales = [(1e9, "G "), (1e6, "M "), (1e3, "k ")];
    let (scale, prefix) =
        scales.into_iter().find(|(scale, _)| each_second >= *scale).unwrap_or((1., ""));
    format!("{} {prefix}{unit}/s", rounded(each_second / scale))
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
        let [_, area, workload, _, _, ratio, _, _, _, _, _, _] = fields(line, '|')?;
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
    use crate::bench::tries::Try;

    #[test]
    fn a_row_shows_a_missed_target_and_replaces_its_area() {
        let goal = Goal::parse("load\told\t3\t5\tread").unwrap();
        let mut seconds = [0.5, 10., 1.].into_iter();
        let race = Race::run(&["feedline", "old", "quick"], 1, |_| {
            let (seconds, unit) = (seconds.next().unwrap(), "rows".into());
            Ok(Try { seconds, peak: 2097152., count: 1e6, unit, bytes: 100. })
        });
        let row = row("b", &goal, &race.unwrap(), &[("read".into(), 800.)].into());
        assert_eq!(
            row,
            "| b | `load` | 2.00 M rows/s | quick, 1.00 M rows/s | 2.00x | 2.00 to 2.00 \
             | 3x, **missed** | 20.0x old | 25% of read | 2 MiB |"
        );
        let page = format!("Before\n{HEADER}\n| b | stale |\n| c | kept |\n\nAfter\n");
        let page = replace_rows(&page, std::slice::from_ref(&row)).unwrap();
        assert_eq!(page, format!("Before\n{HEADER}\n{row}\n| c | kept |\n\nAfter\n"));
        assert_eq!(ratios(&page), [("b", "load", 2.)]);
    }
}
