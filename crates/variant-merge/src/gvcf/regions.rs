//! Ranges of the genome, and the BED text that lists them.

use std::collections::BTreeMap;
use std::ops::Range;

use feedline_io::text::parse_f64;

use crate::{Context, Contigs, Input, Result, bgzf, malformed, quoted};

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
    /// are skipped, and so is a line of column titles with any heading above it.
    pub fn read(input: &Input, context: &Context) -> Result<Self> {
        let mut regions = Self::new();
        // A first line that is no range is a heading only if titles follow it.
        let mut heading_fault = None;
        for chunk in bgzf::open_text(input, context)? {
            let chunk = chunk?;
            for line in chunk.lines() {
                let text = String::from_utf8_lossy(line.text);
                match (parse_row(&text), regions.0.is_empty()) {
                    (Ok(Row::Comment), _) => {}
                    (Ok(Row::Range { contig, bases, may_be_rounded }), _) => {
                        if may_be_rounded {
                            let doubt = "a spreadsheet may have rounded the positions with an E";
                            context.note(format!("{}: {doubt}", input.name()));
                        }
                        regions.insert(contig, bases);
                    }
                    (Ok(Row::Titles), is_first) => {
                        heading_fault.take_if(|_| is_first);
                        context.note(format!(
                            "{}: skipped the titles {}",
                            input.name(),
                            quoted(&*text)
                        ));
                    }
                    (Err(error), true) => {
                        heading_fault.get_or_insert_with(|| chunk.locate(line.start, error));
                    }
                    (Err(error), false) => {
                        return Err(
                            heading_fault.unwrap_or_else(|| chunk.locate(line.start, error))
                        );
                    }
                }
            }
        }
        heading_fault.map_or(Ok(regions), Err)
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
            let message = unknown.first().map_or("there is no region".into(), |name| {
                format!("the reference has none of the regions' contigs, such as {}", quoted(name))
            });
            return Err(malformed(message).with_hint("check `regions=`"));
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

enum Row<'a> {
    Comment,
    Titles,
    Range { contig: &'a str, bases: Range<i64>, may_be_rounded: bool },
}

fn parse_row(line: &str) -> Result<Row<'_>> {
    let line = line.trim();
    let is_title = |cell: &str| {
        let cell = cell.to_lowercase();
        ["start", "beg", "from", "pos"].iter().any(|word| cell.contains(word))
    };
    if line.trim_start_matches(['"', ',', ';']).is_empty()
        || ["#", "\"#", "sep="].iter().any(|mark| line.starts_with(mark))
        || matches!(line.split_whitespace().next(), Some("track" | "browser"))
    {
        return Ok(Row::Comment);
    }
    match cells(line)[..] {
        [_, start, _, ..] if is_title(start) => Ok(Row::Titles),
        [contig, start, end, ..] => {
            let may_be_rounded =
                [start, end].iter().any(|cell| cell.contains('.') && cell.contains('E'));
            Ok(Row::Range { contig, bases: range(start, end)?, may_be_rounded })
        }
        _ => Err(malformed(format!("expected contig, start and end, found {}", quoted(line)))
            .with_hint("start a comment with #")),
    }
}

/// The first separator in the line is the one that it uses, so `1,000` after a tab is one cell.
fn cells(line: &str) -> Vec<&str> {
    let cells: Vec<&str> = match line.chars().find(|&c| c.is_whitespace() || c == ',' || c == ';') {
        Some(separator @ (',' | ';')) => line.split(separator).collect(),
        // An empty cell must not let a later column slip into its place.
        _ if line.split('\t').nth(2).is_some() => line.split('\t').collect(),
        _ => line.split_whitespace().collect(),
    };
    cells.into_iter().map(|cell| cell.trim().trim_matches('"')).collect()
}

fn range(start: &str, end: &str) -> Result<Range<i64>> {
    let position = |text: &str| {
        // R writes 1e+05, and pandas 15.0.
        let is_whole = |number: &f64| (0.0..1e15).contains(number) && number.fract() == 0.0;
        parse_f64(text.as_bytes()).filter(is_whole).map(|number| number as i64).ok_or_else(|| {
            malformed(format!("expected a whole number from 0 up, found {}", quoted(text)))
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
