//! feedline's side of the variant workloads, checked against what the peers wrote.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use feedline_benches::{Bench, Work};
use feedline_io::{Context, Decompressor, Input, InputSet, Result};
use feedline_variant_merge::{GvcfOptions, Header, MergeOptions, VcfReader, gvcf, merge};

fn main() -> Result<()> {
    let bench = Bench::from_args();
    let context = bench.context();
    let counts: serde_json::Value =
        serde_json::from_slice(&fs::read(bench.file("counts.json"))?).expect("counts");
    let [blocks, calls, bases] =
        ["blocks", "calls", "bases"].map(|key| counts[key].as_u64().expect("a count"));
    let shards = InputSet::resolve(bench.file("gvcf.tfrecord@16.gz"))?;
    let header = Header::read(&Input::from_path(bench.file("header.vcf"))?, &context)?;
    let options = MergeOptions::new().header(header.clone());
    let work = |bytes| Work { count: blocks, unit: "records", bytes };

    let (ours, theirs) = (bench.file("feedline.vcf.gz"), bench.file("bcftools.vcf.gz"));
    let text_bytes = io::copy(&mut text(&theirs)?, &mut io::sink())?;
    bench.time(
        "merge-to-vcf.gz",
        work(text_bytes),
        || merge(shards.clone(), &ours, &options, &context),
        |_| {
            let lines = |path| text(path).map(|text| text.lines().map(|line| line.expect("text")));
            assert!(lines(&ours)?.eq(lines(&theirs)?), "the text differs from that of bcftools");
            let growth = ours.metadata()?.len() as f64 / theirs.metadata()?.len() as f64;
            assert!(growth <= 1.03, "the file is {growth} times the size of that of bcftools");
            remove_with_index(&ours)
        },
    )?;

    let (vcf, g_vcf) = (bench.file("calls.vcf.gz"), bench.file("calls.g.vcf.gz"));
    let (options, reference) = (GvcfOptions::new().header(header), bench.file("ref.fa.gz"));
    let called = InputSet::resolve(bench.file("calls.tfrecord"))?;
    bench.time(
        "gvcf-merge",
        work(text_bytes),
        || gvcf(called.clone(), shards.clone(), &reference, &vcf, &g_vcf, &options, &context),
        |counts| {
            assert_eq!((counts.blocks, counts.calls), (blocks, calls));
            assert_eq!(VcfReader::open(&vcf)?.map(Result::unwrap).count() as u64, calls);
            assert_eq!(bases_covered(&g_vcf)?, bases);
            remove_with_index(&vcf).and(remove_with_index(&g_vcf))
        },
    )
}

fn text(path: &Path) -> Result<impl BufRead + use<>> {
    Ok(BufReader::new(Decompressor::new(Input::from_path(path)?.open(&Context::new())?)))
}

fn remove_with_index(path: &Path) -> Result<()> {
    fs::remove_file(path)?;
    Ok(fs::remove_file(path.with_added_extension("tbi"))?)
}

/// Also checks that no gap is left, and that no block overlaps another record.
fn bases_covered(path: &Path) -> Result<u64> {
    let (mut contig, mut end, mut bases) = (String::new(), 0, 0);
    for variant in VcfReader::open(path)? {
        let variant = variant?;
        if variant.reference_name != contig {
            (contig, end) = (variant.reference_name, 0);
        }
        let is_call = variant.alternate_bases.len() > 1;
        assert!(variant.start == end || is_call && variant.start < end, "{contig} {end}");
        bases += (variant.end - end).max(0) as u64;
        end = end.max(variant.end);
    }
    Ok(bases)
}
