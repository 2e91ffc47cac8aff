//! What `VariantSummary` says of a file.

use std::io::Cursor;

use feedline_variant_merge::{Input, InputSet, VariantSummary};

use crate::support::*;

#[test]
fn a_sample_leaves_a_pipe_whole() {
    let records = [block("b", 0, 5), call("b", 5, 6), block("a", 0, 1), block("b", 6, 9)];
    let pipe = Input::from_reader("pipe", Cursor::new(gzipped(&framed(&records))));
    let sample = VariantSummary::sampled(pipe.clone(), 3, &context()).unwrap();
    assert_eq!((sample.records, sample.is_exact, sample.is_sorted), (3, false, true));
    assert!(VariantSummary::sampled(pipe.clone(), 4, &context()).unwrap().is_exact);

    let all = VariantSummary::exact(pipe, &context()).unwrap();
    assert_eq!((all.records, all.calls, all.blocks), (4, 1, 3));
    assert_eq!((all.is_exact, all.is_sorted), (true, false));
    assert_eq!(all.contigs, [("b".into(), 3), ("a".into(), 1)]);
    assert_eq!(all.samples, ["S"]);
}

#[test]
fn shards_and_their_vcf_have_one_summary() {
    let summary = |names: [&str; 2]| {
        let inputs = InputSet::resolve_all(names.map(|name| vector("gvcf/random").join(name)));
        VariantSummary::exact(inputs.unwrap(), &context()).unwrap()
    };
    let of_shards = summary(["calls.tfrecord", "blocks.tfrecord@4.gz"]);
    assert_eq!(of_shards, summary(["expected.vcf", "blocks.vcf"]));
    let blocks = record_lines(&text(vector("gvcf/random/blocks.vcf"))).len();
    assert_eq!((of_shards.blocks, of_shards.is_sorted), (blocks as u64, true));
}
