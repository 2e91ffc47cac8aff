//! The `.tbi` or `.csi` index of a BGZF file, built while it is written.
//!
//! Both cut a contig into windows of 16 kb, and group those eight to a bin, level upon level. A
//! line belongs to the smallest bin that holds it. Bins are numbered only at the end, when the
//! number of levels is known.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use crate::{Contigs, Error, ErrorKind, Result, malformed, quoted};

const WINDOW_BITS: u32 = 14;
const TBI_DEPTH: u32 = 5;
/// Bin numbers have 32 bits.
const MOST_DEPTH: u32 = 9;
/// DeepVariant chooses CSI when a contig is longer.
const LONGEST_TBI_CONTIG: u64 = 500_000_000;

/// Lines in order, side by side in the file, that cover the same windows.
#[derive(Clone, Debug)]
pub(crate) struct IndexedLines {
    contig: usize,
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
    pub(crate) fn add(spans: &mut Vec<Self>, contig: usize, bases: Range<i64>, at: Range<u64>) {
        let Range { start, end } = bases;
        let window = |base: i64| base.max(0) as u64 >> WINDOW_BITS;
        let windows = (window(start), window(end.saturating_sub(1).max(start)));
        match spans.last_mut() {
            Some(last)
                if (last.contig, last.windows) == (contig, windows) && last.last_start <= start =>
            {
                (last.last_start, last.offsets.end) = (start, at.end);
                last.lines += 1;
            }
            _ => {
                let (first_start, last_start) = (start, start);
                spans.push(Self {
                    contig,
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
    contig: usize,
    /// Runs of lines, in file order.
    chunks: Vec<(Bin, Range<u64>)>,
    /// Each line that reaches a later window than any before it: that window, and its offset.
    reach: Vec<(u64, u64)>,
    lines: u64,
    last_start: i64,
}

#[derive(Debug)]
pub(crate) struct TabixIndex {
    contigs: Contigs,
    /// Only the contigs that have lines, as tabix lists them.
    indexes: Vec<ContigIndex>,
    seen: HashSet<usize>,
    last_window: u64,
}

impl TabixIndex {
    pub(crate) fn new(contigs: &Contigs) -> Self {
        Self { contigs: contigs.clone(), indexes: Vec::new(), seen: HashSet::new(), last_window: 0 }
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
        let place = || format!("{} {}", quoted(self.contigs.name(contig)), first_start + 1);
        if last >> (3 * MOST_DEPTH) > 0 {
            let message = format!("the record at {} reaches beyond any index", place());
            return Err(Error::new(ErrorKind::Limit, message).with_hint("use `index=false`"));
        }
        if self.seen.insert(contig) {
            self.indexes.push(ContigIndex { contig, last_start: i64::MIN, ..Default::default() });
        }
        let is_in_order =
            |index: &&mut ContigIndex| index.contig == contig && index.last_start <= first_start;
        let Some(index) = self.indexes.last_mut().filter(is_in_order) else {
            let message =
                format!("no index can be made: the record at {} is out of order", place());
            return Err(malformed(message).with_hint("use `index=false`"));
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
        let longest = self.contigs.iter().filter_map(|(_, length)| length).max().unwrap_or(0);
        let depth = levels_to_hold(self.last_window.max(longest >> WINDOW_BITS));
        (depth > TBI_DEPTH || longest > LONGEST_TBI_CONTIG).then_some(depth.min(MOST_DEPTH))
    }

    pub(crate) fn suffix(&self) -> &'static str {
        if self.csi_depth().is_some() { "csi" } else { "tbi" }
    }

    /// Encodes the index. `drain` may empty the buffer after each contig.
    pub(crate) fn encode(
        &self,
        out: &mut Vec<u8>,
        mut drain: impl FnMut(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let (depth, columns, count) = (self.csi_depth(), self.columns(), self.indexes.len() as u32);
        if let Some(depth) = depth {
            out.extend(b"CSI\x01");
            put_words(out, [WINDOW_BITS, depth, columns.len() as u32]);
            out.extend(columns);
            put_words(out, [count]);
        } else {
            out.extend(b"TBI\x01");
            put_words(out, [count]);
            out.extend(columns);
        }
        for index in &self.indexes {
            index.encode(depth, out);
            drain(out)?;
        }
        put_longs(out, [0]); // Lines without a position.
        Ok(())
    }

    /// How to read a line: the VCF preset, the columns of contig, start and end, the comment mark
    /// and the lines to skip. Then the contigs.
    fn columns(&self) -> Vec<u8> {
        let name = |index: &ContigIndex| self.contigs.name(index.contig).bytes().chain([0]);
        let names: Vec<u8> = self.indexes.iter().flat_map(name).collect();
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
        let mut put_bin = |number: u32, first_offset: u64, chunks: &[Range<u64>]| {
            put_words(out, [number]);
            put_longs(out, csi_depth.map(|_| first_offset));
            put_words(out, [chunks.len() as u32]);
            put_longs(out, chunks.iter().flat_map(|chunk| [chunk.start, chunk.end]));
        };
        for (&(level, place), chunks) in &bins {
            let number = bins_above(depth - level) + place as u32;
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

/// The bins in the top `levels` levels.
fn bins_above(levels: u32) -> u32 {
    ((1 << (3 * levels)) - 1) / 7
}

fn put_words(out: &mut Vec<u8>, words: impl IntoIterator<Item = u32>) {
    out.extend(words.into_iter().flat_map(u32::to_le_bytes));
}

fn put_longs(out: &mut Vec<u8>, longs: impl IntoIterator<Item = u64>) {
    out.extend(longs.into_iter().flat_map(u64::to_le_bytes));
}
