//! Ranges of the genome, as users name them and as BED files list them.

use std::collections::BTreeMap;
use std::ops::Range;

use feedline_io::Location;
use feedline_io::options::{Kind, Value};
use feedline_io::text::parse_f64;

use crate::source::has_suffix;
use crate::{Context, Contigs, Error, ErrorKind, Input, Result, bgzf, malformed, quoted};

/// Ranges of bases, counted from 0 and without their ends, as in BED. They may overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Regions {
    ranges: BTreeMap<String, Vec<Range<i64>>>,
    /// What a job has yet to read as ranges.
    names: Vec<String>,
}

impl Regions {
    /// No range at all.
    pub fn new() -> Self {
        Self::default()
    }

    /// Regions as a user writes them: `chr1`, `chr1:100`, `chr1:100-`, `chr1:100-2,000` or a BED
    /// file. Positions count from 1, and include the last. Spaces or commas separate several in
    /// one text. The job that gets them reads them, and reports their faults.
    pub fn named(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { names: names.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Adds a range.
    pub fn insert(&mut self, contig: &str, bases: Range<i64>) {
        match self.ranges.get_mut(contig) {
            Some(ranges) => ranges.push(bases),
            None => drop(self.ranges.insert(contig.into(), vec![bases])),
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
                match (parse_row(&text), regions.ranges.is_empty()) {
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

    /// The same regions as ranges alone, which are sorted and apart. Unless there are no `contigs`,
    /// some region must be on one of them.
    pub(crate) fn load(&self, contigs: &Contigs, context: &Context) -> Result<Self> {
        let mut loaded = Self { ranges: self.ranges.clone(), names: Vec::new() };
        for text in &self.names {
            let is_path =
                text.contains([' ', ',']) && Location::from(text).is_file().unwrap_or(false);
            let names = if is_path {
                vec![&**text]
            } else {
                text.split_whitespace().flat_map(separate).collect()
            };
            names.into_iter().try_for_each(|name| loaded.add_named(name, contigs, context))?;
        }
        loaded.ranges.values_mut().for_each(unite);
        let is_unknown = |name: &&String| !contigs.is_empty() && contigs.position(name).is_none();
        let unknown = Vec::from_iter(loaded.ranges.keys().filter(is_unknown));
        if unknown.len() == loaded.ranges.len() {
            let message = unknown.first().map_or("there is no region".into(), |name| {
                format!(
                    "the header or reference has none of the regions' contigs, such as {}",
                    quoted(name)
                )
            });
            return Err(malformed(message).with_hint("check `regions=`"));
        }
        if let Some(name) = unknown.first() {
            let (count, name) = (unknown.len(), quoted(name));
            context.note(format!(
                "the header or reference lacks {count} of the regions' contigs, such as {name}"
            ));
        }
        Ok(loaded)
    }

    fn add_named(&mut self, name: &str, contigs: &Contigs, context: &Context) -> Result<()> {
        let (file, is_contig) = (Location::from(name), contigs.position(name).is_some());
        if !is_contig && (has_suffix(file.path(), "bed") || name.contains('/') || file.is_file()?) {
            for (contig, ranges) in Self::read(&Input::from_path(file)?, context)?.ranges {
                self.ranges.entry(contig).or_default().extend(ranges);
            }
            return Ok(());
        }
        let Some((contig, span)) = name.rsplit_once(':').filter(|_| !is_contig) else {
            self.insert(name, -1..i64::MAX);
            return Ok(());
        };
        let position = |text: &str| text.replace(',', "").parse::<i64>().ok().filter(|&it| it >= 0);
        let (first, last) = span.split_once('-').unwrap_or((span, span));
        match (position(first), if last.is_empty() { Some(i64::MAX) } else { position(last) }) {
            (Some(first), Some(last)) if first <= last => self.insert(contig, first - 1..last),
            _ => {
                let message =
                    format!("expected a region such as chr1:100-200, found {}", quoted(name));
                return Err(Error::new(ErrorKind::Usage, message));
            }
        }
        Ok(())
    }

    /// Each contig with its ranges.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &[Range<i64>])> {
        self.ranges.iter().map(|(name, ranges)| (&**name, &ranges[..]))
    }

    /// Whether any of these bases is in the regions, which must be loaded.
    #[inline]
    pub(crate) fn overlaps(&self, contig: &[u8], bases: Range<i64>) -> bool {
        let ranges = str::from_utf8(contig).ok().and_then(|name| self.ranges.get(name));
        ranges.is_some_and(|ranges| any_overlaps(ranges, bases))
    }

    /// Loaded regions, by the places of these contigs.
    pub(crate) fn index(mut self, contigs: &Contigs) -> RegionIndex {
        RegionIndex(
            contigs.iter().map(|(name, _)| self.ranges.remove(name).unwrap_or_default()).collect(),
        )
    }
}

impl Value for Regions {
    const KIND: Kind = Kind::Texts;

    fn from_texts(texts: &[String], _: Kind) -> Result<Self> {
        Ok(Self::named(texts))
    }

    fn to_texts(&self) -> Vec<String> {
        let ranges = self.iter().flat_map(|(contig, ranges)| {
            ranges.iter().map(move |bases| {
                format!("{contig}:{}-{}", bases.start.saturating_add(1), bases.end)
            })
        });
        self.names.iter().cloned().chain(ranges).collect()
    }
}

/// Cuts at each comma, unless it groups the digits of a position.
fn separate(list: &str) -> Vec<&str> {
    let (mut names, mut start) = (Vec::new(), 0);
    for (comma, _) in list.match_indices(',') {
        let group = list[comma + 1..].split([',', '-']).next().unwrap_or_default();
        let is_group = group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
        if !(is_group && list[start..comma].contains(':')) {
            names.push(&list[start..comma]);
            start = comma + 1;
        }
    }
    names.push(&list[start..]);
    names.retain(|name| !name.is_empty());
    names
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

fn unite(ranges: &mut Vec<Range<i64>>) {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
}

/// No bases count as the one at their start.
#[inline]
fn any_overlaps(ranges: &[Range<i64>], bases: Range<i64>) -> bool {
    let next = ranges.get(ranges.partition_point(|range| range.end <= bases.start));
    next.is_some_and(|range| range.start <= bases.start || range.start < bases.end)
}

pub(crate) struct RegionIndex(Vec<Vec<Range<i64>>>);

impl RegionIndex {
    pub(crate) fn contains(&self, contig: usize, base: i64) -> bool {
        any_overlaps(&self.0[contig], base..base)
    }
}
