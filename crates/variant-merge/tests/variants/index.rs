//! Queries through the index, by a reader written from the format's description.

use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use feedline_variant_merge::{Contigs, Header, MergeOptions, VcfWriteOptions, VcfWriter, merge};

use crate::support::*;

struct Numbers<'a>(&'a [u8]);

impl Numbers<'_> {
    fn next(&mut self, size: usize) -> u64 {
        let bytes = self.0.split_off(..size).unwrap();
        bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.next(4)).map(|_| item(self)).collect()
    }
}

/// The virtual offsets that an index gives for some bases of its last contig, and its line count.
fn chunks(index: &[u8], bases: &Range<u64>) -> (Vec<Range<u64>>, u64) {
    let (is_csi, mut numbers) = (index.starts_with(b"CSI\x01"), Numbers(&index[4..]));
    let (first, second) = (numbers.next(4), numbers.next(4));
    numbers.next(if is_csi { 8 } else { 0 });
    assert_eq!([(); 5].map(|()| numbers.next(4)), [1, 2, 0, b'#'.into(), 0]);
    assert_eq!(numbers.list(|numbers| numbers.next(1) as u8), b"a\0c\0");
    let (depth, contigs) = if is_csi { (second, numbers.next(4)) } else { (5, first) };
    let (mut bins, mut linear) = (HashMap::new(), Vec::new());
    for _ in 0..contigs {
        bins = HashMap::from_iter(numbers.list(|numbers| {
            let (bin, least) = (numbers.next(4), numbers.next(if is_csi { 8 } else { 0 }));
            (bin, (least, numbers.list(|numbers| numbers.next(8)..numbers.next(8))))
        }));
        linear = if is_csi { Vec::new() } else { numbers.list(|numbers| numbers.next(8)) };
    }
    assert_eq!(numbers.0, [0; 8]);
    let bin =
        |level, base: u64| ((1u64 << (3 * level)) - 1) / 7 + (base >> (14 + 3 * (depth - level)));
    let least = if is_csi {
        (0..=depth).rev().find_map(|level| bins.get(&bin(level, bases.start))).map(|bin| bin.0)
    } else {
        linear.get((bases.start >> 14) as usize).copied()
    };
    let overlapping =
        (0..=depth).flat_map(|level| bin(level, bases.start)..=bin(level, bases.end - 1));
    let chunks = overlapping.filter_map(|bin| bins.get(&bin)).flat_map(|bin| bin.1.clone());
    let lines = bins[&(((1u64 << (3 * depth + 3)) - 1) / 7 + 1)].1[1].start;
    (chunks.filter(|chunk| chunk.end > least.unwrap_or(0)).collect(), lines)
}

/// The text of a BGZF file, and the place in it of each block's stored offset.
fn blocks(path: &Path) -> (String, HashMap<u64, usize>) {
    let (stored, mut text, mut starts, mut at) =
        (fs::read(path).unwrap(), String::new(), HashMap::new(), 0);
    while at < stored.len() {
        starts.insert(at as u64, text.len());
        let size = Numbers(&stored[at + 16..]).next(2) as usize + 1;
        flate2::read::GzDecoder::new(&stored[at..at + size]).read_to_string(&mut text).unwrap();
        at += size;
    }
    (text, starts)
}

#[test]
fn a_query_finds_every_line_that_overlaps() {
    for (suffix, stride) in [("tbi", 40), ("tbi", 30_000), ("csi", 400_000)] {
        let length = |at: i64| if at % 997 == 0 { 3_000_000 } else { 1 + at * at % 5000 };
        let mut records = vec![block("a", 0, 9)];
        records.extend((0..12_000).map(|at| block("c", at * stride, at * stride + length(at))));
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("o.vcf.gz");
        let options = MergeOptions::new()
            .contigs(Contigs::new(["a", "b", "c"]).unwrap())
            .write(feedline_variant_merge::VcfWriteOptions::new().level(1));
        merge(memory("s", framed(&records)), &path, &options, &context()).unwrap();

        let ((text, starts), index) = (blocks(&path), inflated(path.with_added_extension(suffix)));
        let place = |offset: u64| starts[&(offset >> 16)] + (offset & 0xffff) as usize;
        for start in (0..12_000).step_by(701).map(|at| at * stride + 7) {
            let bases = start..start + 1 + start % 40_000;
            let (chunks, count) = chunks(&index, &(bases.start as u64..bases.end as u64));
            let lines =
                chunks.iter().flat_map(|chunk| text[place(chunk.start)..place(chunk.end)].lines());
            let found: Vec<i64> =
                lines.map(|line| line.split('\t').nth(1).unwrap().parse().unwrap()).collect();
            let mut overlapping =
                records[1..].iter().filter(|v| v.start < bases.end && v.end > bases.start);
            assert!(overlapping.all(|variant| found.contains(&(variant.start + 1))), "{bases:?}");
            assert_eq!(count, 12_000);
        }
    }
}

#[test]
fn no_stale_index_is_left() {
    let folder = tempfile::tempdir().unwrap();
    let write = |length: u64, index: bool, starts: &[i64]| {
        let header = Header::deepvariant(&Contigs::new(["a"]).unwrap(), &["S"]).unwrap();
        let header =
            header.text().replace("ID=a", &format!("ID=a,length={length}")).parse().unwrap();
        let options = VcfWriteOptions::new().index(index);
        let mut writer =
            VcfWriter::create(folder.path().join("o.vcf.gz"), &header, &options, &context())?;
        starts.iter().try_for_each(|&start| writer.write(&block("a", start, start + 1)))?;
        writer.finish().map(|()| file_names(&folder))
    };
    assert_eq!(write(500_000_000, true, &[1]).unwrap(), ["o.vcf.gz", "o.vcf.gz.tbi"]);
    assert_eq!(write(500_000_001, true, &[]).unwrap(), ["o.vcf.gz", "o.vcf.gz.csi"]);
    assert_eq!(write(9, false, &[2, 1]).unwrap(), ["o.vcf.gz"]);
    assert!(write(9, true, &[2, 1]).unwrap_err().message().contains("out of order"));
    assert!(write(9, true, &[1 << 50]).unwrap_err().message().contains("beyond any index"));
    assert_eq!(file_names(&folder), ["o.vcf.gz"]);
}
