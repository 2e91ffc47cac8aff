//! DeepVariant's `postprocess_variants`.

use std::fs;
use std::path::Path;

use feedline_tfrecord::{Reader, Writer};
use feedline_variant_merge::{
    CallVariantsOutput, Context, ErrorKind, PostprocessOptions, Release, Result, postprocess,
};

use crate::damage::damaged;
use crate::postprocess_cases::check_all;
use crate::support::*;

fn predictions(name: &str) -> Vec<CallVariantsOutput> {
    let shards = inputs(vector("postprocess/in").join(name));
    let payloads = shards.iter().flat_map(|shard| Reader::from_input(shard, &context()).unwrap());
    payloads.map(|payload| CallVariantsOutput::decode(&payload.unwrap()).unwrap()).collect()
}

fn payload(prediction: &CallVariantsOutput) -> Vec<u8> {
    let mut payload = Vec::new();
    prediction.encode(&mut payload);
    payload
}

fn shard(payloads: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new());
    payloads.into_iter().for_each(|payload| writer.write(&payload).unwrap());
    writer.into_inner().unwrap()
}

/// The VCF for one file of predictions.
fn called(shard: &[u8], reference: &Path, context: &Context) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let [infile, outfile] = ["in", "out.vcf"].map(|name| folder.path().join(name));
    fs::write(&infile, shard)?;
    postprocess(infile, reference, &outfile, &PostprocessOptions::new(), context)?;
    Ok(text(outfile))
}

#[test]
fn every_case_matches_deepvariant() {
    assert_eq!(check_all(&vector("postprocess/cases.tsv"), "ref.fa", &context()), 51);
}

#[test]
fn the_side_files_match_deepvariant() {
    let (case, folder) = (vector("postprocess"), tempfile::tempdir().unwrap());
    let file = |name| folder.path().join(name);
    let options = PostprocessOptions::new()
        .release(Release::V1_10_0Beta)
        .phased_reads_input_path(case.join("in/reads@3.tsv"))
        .phased_reads_switches_output_path(file("reads.switches.tsv"))
        .phased_reads_corrected_output_path(file("reads.corrected.tsv"));
    let infile = case.join("in/empty@1.tfrecord.gz");
    postprocess(infile, case.join("ref.fa"), file("o.vcf"), &options, &context()).unwrap();
    for name in ["reads.switches.tsv", "reads.corrected.tsv"] {
        assert_eq!(text(file(name)), text(case.join("expected").join(name)));
    }
}

#[test]
fn a_sort_on_disk_and_threads_change_no_call() {
    const COPIES: i64 = 24;
    const STEP: i64 = 10_000;
    // Each copy of the conflicts lies further along, so that clusters meet the ends of bands.
    let mut conflicts = predictions("conflicts@2.tfrecord.gz");
    let mut payloads = Vec::new();
    for _ in 0..COPIES {
        payloads.extend(conflicts.iter().map(payload));
        for CallVariantsOutput { variant, .. } in &mut conflicts {
            (variant.start, variant.end) = (variant.start + STEP, variant.end + STEP);
        }
    }
    let expected = text(vector("postprocess/expected/conflicts.vcf.gz"));
    let lines = Vec::from_iter(
        record_lines(&expected).into_iter().map(|line| Vec::from_iter(line.splitn(3, '\t'))),
    );
    let moved = |line: &Vec<&str>, copy| {
        format!("{}\t{}\t{}", line[0], line[1].parse::<i64>().unwrap() + copy * STEP, line[2])
    };
    let contigs = lines.chunk_by(|one, other| one[0] == other[0]);
    let expected = contigs.flat_map(|lines| {
        (0..COPIES).flat_map(move |copy| lines.iter().map(move |line| moved(line, copy)))
    });
    let (expected, shard) = (Vec::from_iter(expected), shard(payloads));
    assert!(shard.len() > 2 << 20);
    for context in [context().with_threads(1), context().with_threads(3).with_memory(1 << 20)] {
        let ours = called(&shard, &vector("postprocess/ref.fa"), &context).unwrap();
        assert!(record_lines(&ours) == expected);
    }
}

#[test]
fn what_deepvariant_loses_in_silence_is_an_error() {
    let (sound, reference) = (predictions("edges@1.tfrecord.gz"), vector("postprocess/ref.fa"));
    let fault = |shard: &[u8]| called(shard, &reference, &context()).unwrap_err();
    let changed = |change: fn(&mut CallVariantsOutput)| {
        let mut all = sound.clone();
        change(&mut all[7]);
        let error = fault(&shard(all.iter().map(payload)));
        assert_eq!(error.position().record, Some(7), "{error}");
        error.to_string()
    };
    assert!(
        changed(|it| it.variant.calls[0].call_set_name = "other".into())
            .contains("sample \"other\"")
    );
    assert!(changed(|it| it.variant.reference_name = "chr9".into()).contains("contig \"chr9\""));
    assert!(changed(|it| it.genotype_probabilities.truncate(2)).contains("3 probabilities"));
    let whole = gzipped(&shard(sound.iter().map(payload)));
    assert_eq!(fault(&whole[..whole.len() - 30]).kind(), ErrorKind::Truncated);
    assert!(fault(&framed([&block("chr1", 0, 1)])).message().contains("not a CallVariantsOutput"));
}

#[test]
fn options_that_cannot_be_obeyed_are_refused_by_name() {
    let cases = [
        (PostprocessOptions::new().use_multiallelic_model(true), "use_multiallelic_model"),
        (PostprocessOptions::new().gvcf_outfile("g"), "nonvariant_site_tfrecord_path"),
        (PostprocessOptions::new().phased_reads_input_path("r"), "release=1.10.0-beta"),
    ];
    for (options, expected) in cases {
        let error = postprocess("in", "ref", "out", &options, &context()).unwrap_err();
        assert!(error.message().contains(expected), "{error}");
    }
}

#[test]
fn a_damaged_prediction_in_a_sound_frame_is_called_or_refused() {
    let (first, context) =
        (payload(&predictions("edges@1.tfrecord.gz")[0]), context().with_threads(1));
    assert!(
        CallVariantsOutput::sniff(&first)
            && !CallVariantsOutput::sniff(&encoded(&block("a", 0, 1)))
    );
    for payload in damaged(&first) {
        if let Err(error) = called(&shard([payload]), &vector("postprocess/ref.fa"), &context) {
            assert!(
                error.kind() != ErrorKind::Internal && error.position().file.is_some(),
                "{error}"
            );
        }
    }
}
