//! An index, built from the records in file order. Bins are numbered only at the end, when the
//! number of levels is known.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use feedline_io::{Location, Output, Publication};

use super::{TBI_DEPTH, WINDOW_BITS, bins_above};
use crate::bcf::Dictionary;
use crate::names::Names;
use crate::{Context, Contigs, Error, ErrorKind, Result, bgzf, malformed, quoted, short};

/// Bin numbers have 32 bits.
const MOST_DEPTH: u32 = 9;
/// DeepVariant chooses CSI when a contig is longer.
const LONGEST_TBI_CONTIG: u64 = 500_000_000;

/// Lines in order, side by side in the file, that cover the same windows.
#[derive(Clone, Debug)]
pub(crate) struct IndexedLines {
    contig: Box<[u8]>,
    windows: (u64, u64),
    first_start: i64,
    last_start: i64,
    lines: u64,
    /// Offsets in the text, and then virtual offsets.
    pub(crate) offsets: Range<u64>,
}

impl IndexedLines {
    /// Adds the line that covers these bases, and lies at these offsets, to `spans`.
    #[inline]
    pub(crate) fn add(spans: &mut Vec<Self>, contig: &[u8], bases: Range<i64>, at: Range<u64>) {
        let Range { start, end } = bases;
        let window = |base: i64| base.max(0) as u64 >> WINDOW_BITS;
        let windows = (window(start), window(end.saturating_sub(1).max(start)));
        match spans.last_mut() {
            Some(last)
                if last.windows == windows
                    && last.last_start <= start
                    && short::same(&last.contig, contig) =>
            {
                (last.last_start, last.offsets.end) = (start, at.end);
                last.lines += 1;
            }
            _ => {
                let (first_start, last_start) = (start, start);
                spans.push(Self {
                    contig: contig.into(),
                    windows,
                    first_start,
                    last_start,
                    lines: 1,
                    offsets: at,
                });
            }
        }
    }
}

/// A bin: its levels above the windows, and its place in that level.
type Bin = (u32, u64);

#[derive(Debug, Default)]
struct ContigIndex {
    /// Runs of lines, in file order.
    chunks: Vec<(Bin, Range<u64>)>,
    /// Each line that reaches a later window than any before it: that window, and its offset.
    reach: Vec<(u64, u64)>,
    lines: u64,
    last_start: i64,
}

#[derive(Debug)]
pub(crate) struct IndexBuilder {
    /// The contigs that have lines, in their order, as tabix lists them.
    names: Names,
    indexes: Vec<ContigIndex>,
    /// That of a BCF, whose index has a place for each contig by its number.
    dictionary: Option<Arc<Dictionary>>,
    longest_contig: u64,
    last_window: u64,
}

impl IndexBuilder {
    pub(crate) fn new(contigs: &Contigs, dictionary: Option<Arc<Dictionary>>) -> Self {
        let longest_contig = contigs.iter().filter_map(|(_, length)| length).max().unwrap_or(0);
        Self {
            names: Names::default(),
            indexes: Vec::new(),
            dictionary,
            longest_contig,
            last_window: 0,
        }
    }

    pub(crate) fn push(&mut self, span: IndexedLines) -> Result<()> {
        let IndexedLines {
            contig,
            windows: (first, last),
            first_start,
            last_start,
            lines,
            offsets,
        } = span;
        let place = || format!("{} {}", quoted(&contig), first_start + 1);
        if last >> (3 * MOST_DEPTH) > 0 {
            let message = format!("the record at {} reaches beyond any index", place());
            return Err(Error::new(ErrorKind::Limit, message).with_hint("use `index=false`"));
        }
        let number = self.names.place_of(&contig)?;
        if number == self.indexes.len() {
            self.indexes.push(ContigIndex { last_start: i64::MIN, ..Default::default() });
        }
        let is_last = number + 1 == self.indexes.len();
        let is_in_order = |index: &&mut ContigIndex| is_last && index.last_start <= first_start;
        let Some(index) = self.indexes.last_mut().filter(is_in_order) else {
            let message =
                format!("no index can be made: the record at {} is out of order", place());
            return Err(
                malformed(message).with_hint("sort the records, or write them with `index=false`")
            );
        };
        self.last_window = self.last_window.max(last);
        index.last_start = last_start;
        index.lines += lines;
        if index.reach.last().is_none_or(|&(window, _)| window < last) {
            index.reach.push((last, offsets.start));
        }
        let level = levels_to_hold(first ^ last);
        let bin = (level, first >> (3 * level));
        match index.chunks.last_mut() {
            Some((last_bin, chunk)) if *last_bin == bin => chunk.end = offsets.end,
            _ => index.chunks.push((bin, offsets)),
        }
        Ok(())
    }

    /// The levels of a CSI, if a TBI will not do.
    fn csi_depth(&self) -> Option<u32> {
        let depth = levels_to_hold(self.last_window.max(self.longest_contig >> WINDOW_BITS));
        let is_long = depth > TBI_DEPTH || self.longest_contig > LONGEST_TBI_CONTIG;
        (is_long || self.dictionary.is_some()).then_some(depth.clamp(TBI_DEPTH, MOST_DEPTH))
    }

    /// Has a publication remove the indexes of a file.
    pub(crate) fn remove_old(data: &Location, publication: &mut Publication) {
        // Through a link, the file that is replaced may have an index of its own.
        for path in [data.behind_links(), data.clone()] {
            publication.remove(path.with_suffix(".tbi"));
            publication.remove(path.with_suffix(".csi"));
        }
    }

    /// Adds the index of `data` to a publication, and gives its place.
    pub(crate) fn stage(
        &self,
        data: &Location,
        publication: &mut Publication,
        context: &Context,
    ) -> Result<Location> {
        let depth = self.csi_depth();
        let suffixes = if depth.is_some() { [".csi", ".tbi"] } else { [".tbi", ".csi"] };
        let [path, other] = suffixes.map(|suffix| data.with_suffix(suffix));
        let mut output = Output::create(&path, context)?;
        let mut write = |bytes: &mut Vec<u8>| {
            let mut stored = Vec::new();
            bgzf::deflate(bytes, 6, &mut stored)?;
            bytes.clear();
            Ok::<_, Error>(output.write_all(&stored)?)
        };
        let (columns, indexes) = self.dictionary.as_deref().map_or_else(
            || (self.columns(), self.indexes.iter().map(Some).collect()),
            |dictionary| (Vec::new(), self.by_number(dictionary)),
        );
        let (mut out, count) = (Vec::new(), indexes.len() as u32);
        if let Some(depth) = depth {
            out.extend(b"CSI\x01");
            put_words(&mut out, [WINDOW_BITS, depth, columns.len() as u32]);
            out.extend(columns);
            put_words(&mut out, [count]);
        } else {
            out.extend(b"TBI\x01");
            put_words(&mut out, [count]);
            out.extend(columns);
        }
        for index in indexes {
            match index {
                Some(index) => index.encode(depth, &mut out),
                None => put_words(&mut out, [0]),
            }
            if out.len() >= bgzf::MOST_TEXT {
                write(&mut out)?;
            }
        }
        put_longs(&mut out, [0]); // Lines without a position.
        write(&mut out)?;
        output.write_all(&bgzf::END_BLOCK)?;
        publication.remove(other);
        publication.add(output.stage()?);
        Ok(path)
    }

    fn by_number(&self, dictionary: &Dictionary) -> Vec<Option<&ContigIndex>> {
        let mut indexes = vec![None; dictionary.contigs.end as usize];
        for (name, index) in self.names.iter().zip(&self.indexes) {
            if let Some(number) = dictionary.contigs.number(name.as_bytes()) {
                indexes[number as usize] = Some(index);
            }
        }
        indexes
    }

    /// How to read a line: the VCF preset, the columns of contig, start and end, the comment mark
    /// and the lines to skip. Then the contigs.
    fn columns(&self) -> Vec<u8> {
        let names: Vec<u8> = self.names.iter().flat_map(|name| name.bytes().chain([0])).collect();
        let mut out = Vec::new();
        put_words(&mut out, [2, 1, 2, 0, b'#'.into(), 0, names.len() as u32]);
        out.extend(names);
        out
    }
}

impl ContigIndex {
    /// No line before this offset reaches the window.
    fn first_offset(&self, window: u64) -> u64 {
        let line = self.reach.partition_point(|&(reached, _)| reached < window);
        self.reach.get(line).map_or(0, |&(_, offset)| offset)
    }

    fn encode(&self, csi_depth: Option<u32>, out: &mut Vec<u8>) {
        let depth = csi_depth.unwrap_or(TBI_DEPTH);
        let mut bins: BTreeMap<Bin, Vec<Range<u64>>> = BTreeMap::new();
        for (bin, chunk) in &self.chunks {
            let chunks = bins.entry(*bin).or_default();
            match chunks.last_mut() {
                // A reader inflates the whole block anyway.
                Some(last) if last.end >> 16 == chunk.start >> 16 => last.end = chunk.end,
                _ => chunks.push(chunk.clone()),
            }
        }
        put_words(out, [bins.len() as u32 + 1]);
        let mut put_bin = |number: u64, first_offset: u64, chunks: &[Range<u64>]| {
            put_words(out, [number as u32]);
            put_longs(out, csi_depth.map(|_| first_offset));
            put_words(out, [chunks.len() as u32]);
            put_longs(out, chunks.iter().flat_map(|chunk| [chunk.start, chunk.end]));
        };
        for (&(level, place), chunks) in &bins {
            let number = bins_above(depth - level) + place;
            put_bin(number, self.first_offset(place << (3 * level)), chunks);
        }
        // A bin past the last holds the contig's extent, then its lines with and without a position.
        let extent = self.first_offset(0)..self.chunks.last().map_or(0, |(_, chunk)| chunk.end);
        put_bin(bins_above(depth + 1) + 1, 0, &[extent, Range { start: self.lines, end: 0 }]);
        if csi_depth.is_none() {
            let windows = self.reach.last().map_or(0, |&(window, _)| window + 1);
            put_words(out, [windows as u32]);
            put_longs(out, (0..windows).map(|window| self.first_offset(window)));
        }
    }
}

/// The octal digits of `window`.
fn levels_to_hold(window: u64) -> u32 {
    (u64::BITS - window.leading_zeros()).div_ceil(3)
}

fn put_words(out: &mut Vec<u8>, words: impl IntoIterator<Item = u32>) {
    out.extend(words.into_iter().flat_map(u32::to_le_bytes));
}

fn put_longs(out: &mut Vec<u8>, longs: impl IntoIterator<Item = u64>) {
    out.extend(longs.into_iter().flat_map(u64::to_le_bytes));
}
