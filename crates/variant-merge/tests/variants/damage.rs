//! Every cut, and a flip at every byte, of small files.

use std::fs;

use feedline_tfrecord::{Reader, Writer};
use feedline_variant_merge::{
    Contigs, ErrorKind, GvcfOptions, InputSet, MergeOptions, MergeReader, OutputFormat, Result,
    Variant, VcfReader, gvcf, merge,
};

use crate::support::*;

pub(crate) fn damaged(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let flip = |at: usize| [&bytes[..at], &[bytes[at] ^ 1 << (at % 8)], &bytes[at + 1..]].concat();
    (1..bytes.len()).map(|end| bytes[..end].to_vec()).chain((0..bytes.len()).map(flip))
}

#[test]
fn a_checksummed_input_gives_an_error_or_the_right_records() {
    let records = [block("chrB", 0, 5), call("chrB", 5, 7), block("chrA", 0, 1)];
    let contigs = Contigs::new(["chrB", "chrA"]).unwrap();
    let read = |bytes: Vec<u8>| -> Result<Vec<Variant>> {
        MergeReader::open(memory("shard", bytes), &contigs, &context().with_threads(1))?.collect()
    };
    let plain = framed(&records);
    let options = MergeOptions::new().contigs(contigs.clone());
    let stored = |name| merged([memory("in", plain.clone())], name, &options).unwrap();
    for file in [gzipped(&plain), stored("o.vcf.gz"), stored("o.bcf"), plain.clone()] {
        let sound = read(file.clone()).unwrap();
        for bytes in damaged(&file) {
            match read(bytes.clone()) {
                // A plain TFRecord that is cut between records is a sound, shorter one.
                Ok(found) => assert!(found == sound || file == plain && bytes == framed(&found)),
                Err(error) => {
                    let position = error.position();
                    assert_eq!(position.file.as_deref(), Some("shard"), "{error}");
                    assert!(position.record.or(position.line).is_some(), "{error}");
                    assert!(
                        !error.hint().is_some_and(|hint| hint.contains("reads the sound records"))
                    );
                }
            }
        }
    }
}

#[test]
fn damaged_text_is_read_or_refused_with_its_line() {
    for bytes in damaged(&inflated(vector("read/fields/input.vcf"))) {
        let reader = VcfReader::from_input(&memory("in.vcf", bytes), &context());
        if let Err(error) = reader.and_then(|reader| reader.lossy(true).collect::<Result<Vec<_>>>())
        {
            assert!(error.position().line.is_some(), "{error}");
        }
    }
}

#[test]
fn a_compressed_shard_that_is_cut_to_nothing_is_not_an_empty_one() {
    let folder = tempfile::tempdir().unwrap();
    let shard = folder.path().join("v.tfrecord.gz");
    fs::write(&shard, "").unwrap();
    let options = MergeOptions::new().contigs(Contigs::new(["1"]).unwrap());
    let error = merge(inputs(shard), folder.path().join("o"), &options, &context()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Truncated);
}

#[test]
fn a_damaged_message_in_a_sound_frame_is_written_or_refused() {
    let options = MergeOptions::new().header(header(vector("write/fields/header.vcf")));
    let (options, context) = (options.format(OutputFormat::Vcf), context().with_threads(1));
    let folder = tempfile::tempdir().unwrap();
    for payload in Reader::open(vector("write/fields/input.tfrecord")).unwrap() {
        for payload in damaged(&payload.unwrap()) {
            let mut shard = Writer::new(Vec::new());
            shard.write(&payload).unwrap();
            let (shard, path) = (memory("s", shard.into_inner().unwrap()), folder.path().join("o"));
            match merge(shard, &path, &options, &context) {
                Ok(_) => assert_eq!(text(path).lines().last().unwrap().split('\t').count(), 11),
                Err(error) => assert_eq!(error.position().record, Some(0), "{error}"),
            }
            if let Ok(variant) = Variant::decode(&payload) {
                assert_eq!(json(&Variant::decode(&encoded(&variant)).unwrap()), json(&variant));
            }
        }
    }
}

#[test]
fn a_damaged_reference_gives_an_error_or_the_right_bases() {
    let (case, folder) = (vector("gvcf/random"), tempfile::tempdir().unwrap());
    let file = |name: &str| folder.path().join(name);
    let names = ["ref.fa.gz", "ref.fa.gz.fai", "ref.fa.gz.gzi"];
    names
        .iter()
        .for_each(|name| fs::write(file(name), fs::read(case.join(name)).unwrap()).unwrap());
    let every_tenth = |name: &str| {
        let records = VcfReader::open(case.join(name)).unwrap().map(Result::unwrap).step_by(10);
        InputSet::from(memory(name, framed(&records.collect::<Vec<_>>())))
    };
    let (calls, blocks) = (every_tenth("expected.vcf"), every_tenth("blocks.vcf"));
    let options = GvcfOptions::new().header(header(case.join("header.vcf")));
    let run = || {
        let (calls, blocks) = (calls.clone(), blocks.clone());
        gvcf(calls, blocks, file(names[0]), file("v"), file("g"), &options, &context())
            .map(|_| text(file("g")))
    };
    let sound = run().unwrap();
    for name in names {
        let bytes = fs::read(file(name)).unwrap();
        // The bases themselves are too many to try each.
        let step = if name == names[0] { 997 } else { 1 };
        for damaged in damaged(&bytes).step_by(step) {
            fs::write(file(name), damaged).unwrap();
            match run() {
                Ok(found) => assert_eq!(found, sound),
                Err(error) => assert_ne!(error.kind(), ErrorKind::Internal, "{error}"),
            }
        }
        fs::write(file(name), bytes).unwrap();
    }
}
