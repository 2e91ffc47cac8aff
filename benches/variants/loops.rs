//! The inner loops of the variant merge, on generated records.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use feedline_io::{Context, Input, InputSet};
use feedline_tfrecord::Writer;
use feedline_variant_merge::{
    Contigs, MergeOptions, MergeReader, Value, Variant, VariantCall, VariantView, VcfReader, merge,
};

const RECORDS: i64 = 20_000;

fn record(start: i64, samples: usize) -> Vec<u8> {
    let call = |sample| {
        let mut call = VariantCall::default();
        call.call_set_name = format!("S{sample}");
        call.genotype = vec![0, (start % 2) as i32];
        call.genotype_likelihood = vec![-0.001, -((start % 130) as f64) / 7.0, -41.5];
        call.info.insert("GQ".into(), vec![Value::Int((start % 50) as i32)]);
        call.info.insert("VAF".into(), vec![Value::Number((start % 97) as f64 / 97.0)]);
        call
    };
    let (mut variant, mut payload) = (Variant::default(), Vec::new());
    (variant.reference_name, variant.start, variant.end) = ("chr1".into(), start, start + 1);
    (variant.reference_bases, variant.alternate_bases) = ("A".into(), vec!["C".into()]);
    variant.calls = (0..samples).map(call).collect();
    variant.encode(&mut payload);
    payload
}

/// Shards that take turns, `run` records at a time.
fn shards(count: i64, run: i64, samples: usize) -> InputSet {
    let shard = |shard| {
        let mut writer = Writer::new(Vec::new());
        for start in (0..RECORDS).filter(|start| start / run % count == shard) {
            writer.write(&record(start, samples)).unwrap();
        }
        Input::from_read_at("shard", writer.into_inner().unwrap()).unwrap()
    };
    (0..count).map(shard).collect()
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("variants");
    group.throughput(Throughput::Elements(RECORDS as u64));
    let context = Context::new().with_threads(1).with_sync(false);
    let contigs = Contigs::new(["chr1"]).unwrap();

    for (count, run) in [(16, 70), (16, 1), (500, 1)] {
        let shards = shards(count, run, 1);
        group.bench_function(format!("merge/{count} shards, runs of {run}"), |bencher| {
            bencher.iter(|| {
                let mut reader = MergeReader::open(shards.clone(), &contigs, &context).unwrap();
                while black_box(reader.read().unwrap()).is_some() {}
            });
        });
    }

    let folder = tempfile::tempdir().unwrap();
    let (path, options) = (folder.path().join("out.vcf"), MergeOptions::new().contigs(contigs));
    for samples in [1, 10] {
        let records: Vec<_> = (0..RECORDS).map(|start| record(start, samples)).collect();
        let mut bench = |name: &str, run: &dyn Fn()| {
            group.bench_function(format!("{name}/{samples} samples"), |bencher| bencher.iter(run));
        };
        bench("key", &|| records.iter().for_each(|r| drop(black_box(VariantView::new(r)))));
        bench("decode", &|| records.iter().for_each(|r| drop(black_box(Variant::decode(r)))));
        let shard = shards(1, 1, samples);
        let write = || assert!(merge(shard.clone(), &path, &options, &context).is_ok());
        write();
        bench("write VCF", &write);
        bench("read VCF", &|| {
            let mut reader = VcfReader::open(&path).unwrap();
            while black_box(reader.read().unwrap()).is_some() {}
        });
    }
    group.finish();
    criterion.final_summary();
}
