//! Ranges of the genome, and the BED text that lists them.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::{Context, Contigs, Error, ErrorKind, Input, Result, bgzf, malformed, quoted};

/// Ranges of bases, counted from 0 and without their ends, as in BED. They may overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Regions(BTreeMap<String, Vec<Range<i64>>>);

impl Regions {
    /// No range at all.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a range.
    pub fn insert(&mut self, contig: &str, bases: Range<i64>) {
        match self.0.get_mut(contig) {
            Some(ranges) => ranges.push(bases),
            None => drop(self.0.insert(contig.into(), vec![bases])),
        }
    }

    /// Reads the first three columns of a BED file, compressed or not.
    ///
    /// Tabs, spaces, commas or semicolons part the columns. Comments, `track` and `browser` lines
    /// are skipped, and so are the titles of the columns.
    pub fn read(input: &Input, context: &Context) -> Result<Self> {
        let mut regions = Self::new();
        bgzf::open_text(input, context)?.for_each_line(|line| {
            let cells = cells(line);
            match cells[..] {
                [] | ["track" | "browser", ..] => {}
                [first, ..] if first.starts_with('#') => {}
                [_, start, end, ..] if regions.0.is_empty() && is_title(start) && is_title(end) => {
                    context.note(format!("{}: skipped the titles {}", input.name(), quoted(line)));
                }
                [contig, start, end, ..] => regions.insert(contig, range(start, end)?),
                _ => {
                    let message = format!("expected contig, start and end, found {}", quoted(line));
                    return Err(malformed(message).with_hint("start a comment with #"));
                }
            }
            Ok(())
        })?;
        Ok(regions)
    }

    /// The ranges of each of these contigs, sorted and apart.
    pub(super) fn resolve(&self, contigs: &Contigs, context: &Context) -> Result<RegionIndex> {
        let (mut index, mut unknown) = (vec![Vec::new(); contigs.len()], Vec::new());
        for (name, ranges) in &self.0 {
            match contigs.position(name) {
                Some(place) => index[place] = union(ranges.clone()),
                None => unknown.push(name),
            }
        }
        if unknown.len() == self.0.len() {
            let example = unknown.first().map(|name| format!(", such as {}", quoted(name)));
            let message = format!(
                "no region is on a contig of the reference: they are on {} others{}",
                unknown.len(),
                example.unwrap_or_default()
            );
            return Err(Error::new(ErrorKind::Malformed, message).with_hint("check --regions"));
        }
        if let Some(name) = unknown.first() {
            let (count, name) = (unknown.len(), quoted(name));
            context.note(format!(
                "the reference lacks {count} of the regions' contigs, such as {name}"
            ));
        }
        Ok(RegionIndex(index))
    }
}

/// The first separator in the line is the one that it uses, so `1,000` after a tab is one cell.
fn cells(line: &str) -> Vec<&str> {
    let line = line.trim();
    let is_space = |character: char| character.is_whitespace();
    let separator = line.chars().find(|&c| is_space(c) || c == ',' || c == ';').unwrap_or(' ');
    let mut cells: Vec<&str> = match separator {
        ',' | ';' => line.split(separator).collect(),
        _ if line.contains('\t') && !line.starts_with("track") => line.split('\t').collect(),
        _ => line.split_whitespace().collect(),
    };
    if cells.len() < 3 {
        cells = line.split_whitespace().collect();
    }
    cells.iter_mut().for_each(|cell| *cell = cell.trim().trim_matches('"'));
    if cells.iter().all(|cell| cell.is_empty()) { Vec::new() } else { cells }
}

fn is_title(cell: &str) -> bool {
    cell.starts_with(char::is_alphabetic) && cell.len() > 2
}

fn range(start: &str, end: &str) -> Result<Range<i64>> {
    let position = |text: &str| {
        text.parse().ok().filter(|&position| position >= 0).ok_or_else(|| {
            malformed(format!("expected a position in plain digits, found {}", quoted(text)))
        })
    };
    match (position(start)?, position(end)?) {
        (start, end) if start <= end => Ok(start..end),
        _ => Err(malformed(format!("the range ends at {end}, before its start at {start}"))),
    }
}

fn union(mut ranges: Vec<Range<i64>>) -> Vec<Range<i64>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

pub(super) struct RegionIndex(Vec<Vec<Range<i64>>>);

impl RegionIndex {
    pub(super) fn contains(&self, contig: usize, base: i64) -> bool {
        let ranges = &self.0[contig];
        let next = ranges.get(ranges.partition_point(|range| range.end <= base));
        next.is_some_and(|range| range.start <= base)
    }
}
