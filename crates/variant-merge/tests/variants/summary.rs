//! What `Summary` says of a file.

use std::io::Cursor;

use feedline_io::text::Json;
use feedline_variant_merge::{Input, InputSet, Summary};

use crate::support::*;

#[test]
fn a_sample_leaves_a_pipe_whole() {
    let records = [block("b", 0, 5), call("b", 5, 6), block("a", 0, 1), block("b", 6, 9)];
    let pipe = Input::from_reader("pipe", Cursor::new(gzipped(&framed(&records))));
    let sample = Summary::sampled(pipe.clone(), 3, &context()).unwrap();
    assert_eq!((sample.records, sample.is_exact, sample.is_sorted), (3, false, true));
    assert!(Summary::sampled(pipe.clone(), 4, &context()).unwrap().is_exact);

    let mut out = Vec::new();
    Summary::exact(pipe, &context()).unwrap().write_json(&mut Json::new(&mut out));
    let expected = serde_json::json!({
        "exact": true, "records": 4, "calls": 1, "blocks": 3, "samples": ["S"], "sorted": false,
        "contigs": [{"name": "b", "records": 3}, {"name": "a", "records": 1}],
    });
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&out).unwrap(), expected);
}

#[test]
fn shards_and_their_vcf_have_one_summary() {
    let summary = |names: [&str; 2]| {
        let inputs = InputSet::resolve_all(names.map(|name| vector("gvcf/random").join(name)));
        Summary::exact(inputs.unwrap(), &context()).unwrap()
    };
    let of_shards = summary(["calls.tfrecord", "blocks.tfrecord@4.gz"]);
    assert_eq!(of_shards, summary(["expected.vcf", "blocks.vcf"]));
    let blocks = record_lines(&text(vector("gvcf/random/blocks.vcf"))).len();
    assert_eq!((of_shards.blocks, of_shards.is_sorted), (blocks as u64, true));
}
