//! The k-way merge.

use std::fs;
use std::io::{self, Read};

use feedline_tfrecord::Reader;
use feedline_variant_merge::{
    Contigs, ErrorKind, Input, InputSet, MergeOptions, MergeReader, OutputFormat, Variant, merge,
};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::support::*;

#[test]
fn every_output_matches_nucleus() {
    let cases = [
        ("contig-order", "v.tfrecord@4.gz"),
        ("ties", "v.tfrecord@5"),
        ("empty-shards", "v.tfrecord@6.gz"),
        ("all-empty", "v.tfrecord@2.gz"),
        ("gz-name-gzip", "v.tfrecord.gz@3"),
        ("gz-name-plain", "v.tfrecord.gz@3"),
        ("multi-sample", "v@3.tfrecord.gz"),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (case, spec) in cases {
        let case = vector("merge").join(case);
        let options = MergeOptions::new().header(header(case.join("header.vcf")));
        let (shards, expected) =
            (inputs(case.join(spec)), json_lines(&text(case.join("expected.jsonl"))));
        let merged = |name: &str| {
            let (path, context) = (folder.path().join(name), context());
            let counts = merge(shards.clone(), &path, &options, &context).unwrap();
            assert_eq!((counts.shards, counts.records), (shards.len(), expected.len() as u64));
            assert_eq!(context.take_notes(), [""; 0]);
            path
        };
        for name in ["out.vcf", "OUT.VCF.GZ"] {
            assert_eq!(text(merged(name)), text(case.join("expected.vcf")), "{case:?}");
        }
        assert_eq!(json_lines(&text(merged("out.jsonl"))), expected, "{case:?}");

        let read = |input| Reader::from_input(input, &context()).unwrap().map(Result::unwrap);
        let stored: Vec<_> = shards.iter().flat_map(read).collect();
        for name in ["out.tfrecord", "out.tfrecord.gz"] {
            let payloads: Vec<_> =
                Reader::open(merged(name)).unwrap().map(Result::unwrap).collect();
            assert!(payloads.iter().all(|payload| stored.contains(payload)), "bytes changed");
            let records = payloads.iter().map(|payload| json(&Variant::decode(payload).unwrap()));
            assert_eq!(records.collect::<Vec<_>>(), expected, "{case:?}");
        }
    }
}

#[test]
fn a_bad_shard_is_named_and_the_old_output_stays() {
    let cases = [
        ("unknown-contig", ErrorKind::Malformed),
        ("unsorted", ErrorKind::Malformed),
        ("alphabetical", ErrorKind::Malformed),
        ("truncated-plain", ErrorKind::Truncated),
        ("truncated-gzip", ErrorKind::Truncated),
        ("bad-crc", ErrorKind::Checksum),
        ("missing-shard", ErrorKind::NotFound),
    ];
    for (case, kind) in cases {
        let case = vector("bad").join(case);
        let facts: serde_json::Value =
            serde_json::from_str(&text(case.join("expected.json"))).unwrap();
        let options = MergeOptions::new().header(header(case.join("header.vcf")));
        for name in ["out.vcf.gz", "out.tfrecord", "out.jsonl"] {
            let folder = tempfile::tempdir().unwrap();
            let output = folder.path().join(name);
            fs::write(&output, "old").unwrap();
            let error = InputSet::resolve(case.join(facts["spec"].as_str().unwrap()))
                .and_then(|shards| merge(shards, &output, &options, &context()))
                .unwrap_err();
            assert_eq!(error.kind(), kind, "{error}");
            assert!(error.to_string().contains(facts["faulty_shard"].as_str().unwrap()), "{error}");
            assert_eq!(error.position().record.is_some(), kind != ErrorKind::NotFound, "{error}");
            assert_eq!((file_names(&folder), text(output)), (vec![name.into()], "old".into()));
        }
    }
}

#[test]
fn a_fault_follows_the_sound_records_and_ends_the_reader() {
    let records = [block("a", 0, 5), block("a", 5, 9), block("a", 5, 8), block("a", 9, 10)];
    let contigs = Contigs::new(["a"]).unwrap();
    let mut reader =
        MergeReader::open(memory("s", framed(&records)), &contigs, &context()).unwrap();
    assert_eq!(reader.peek().unwrap().unwrap().end(), 5);
    assert_eq!(reader.read().unwrap().unwrap().payload(), encoded(&records[0]));
    assert_eq!(reader.next().unwrap().unwrap(), records[1]);
    let error = reader.peek().unwrap_err();
    assert_eq!(error.position().record, Some(2));
    assert_eq!(error.position().offset, Some(framed(&records[..2]).len() as u64));
    assert!(reader.next().is_none());
}

#[test]
fn what_cannot_be_meant_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let ordered = MergeOptions::new().contigs(Contigs::new(["1"]).unwrap());
    let cases = [
        ("1", "out.vcf", MergeOptions::new(), "`reference=`"),
        ("1", "out@4.gz", ordered.clone(), "one file"),
        (
            "1",
            "out.vcf.gz",
            ordered.clone().write(feedline_variant_merge::VcfWriteOptions::new().level(10)),
            "levels 0 to 9",
        ),
        ("chr1", "out.vcf", ordered.clone(), "it is \"1\" there"),
        ("", "out.tfrecord", ordered, "not a Variant"),
    ];
    for (contig, name, options, expected) in cases {
        let shard = memory("s", framed([&block(contig, 0, 1)]));
        let error = merge(shard, folder.path().join(name), &options, &context()).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
    assert_eq!(file_names(&folder), [""; 0]);
    assert!(Contigs::new(["a", "a"]).is_err());
}

#[test]
fn a_cancelled_merge_leaves_nothing() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    let options = MergeOptions::new().contigs(Contigs::new(["a"]).unwrap());
    context.cancel();
    let shard = memory("s", framed([&block("a", 0, 1)]));
    let error = merge(shard, folder.path().join("out.vcf.gz"), &options, &context).unwrap_err();
    assert_eq!((error.kind(), file_names(&folder).len()), (ErrorKind::Cancelled, 0));
}

#[test]
fn vcfs_merge_with_tfrecords_under_the_first_header() {
    let (case, folder) = (vector("gvcf/splits"), tempfile::tempdir().unwrap());
    let output = folder.path().join("out");
    let options = MergeOptions::new()
        .format(OutputFormat::Vcf)
        .write(feedline_variant_merge::VcfWriteOptions::new().round_qual(true));
    let shards = InputSet::resolve_all([case.join("calls.tfrecord"), case.join("blocks.vcf")]);
    merge(shards.unwrap(), &output, &options, &context()).unwrap();
    let (merged, parts) =
        (text(output), text(case.join("expected.vcf")) + &text(case.join("blocks.vcf")));
    let (mut merged, mut parts) = (record_lines(&merged), record_lines(&parts));
    merged.sort_unstable();
    parts.sort_unstable();
    assert_eq!(merged, parts);
}

/// Gives a byte at a time, is interrupted between them, and ends as it is told.
struct Trickle(io::Cursor<Vec<u8>>, bool, Option<io::ErrorKind>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1 = !self.1;
        match (self.1, self.2) {
            (true, _) => Err(io::ErrorKind::Interrupted.into()),
            (_, Some(fault)) if self.0.position() == self.0.get_ref().len() as u64 => {
                Err(fault.into())
            }
            _ => self.0.read(&mut buffer[..1]),
        }
    }
}

#[test]
fn the_callers_readers_may_trickle_or_fail() {
    let case = vector("gvcf/splits");
    let contigs = header(case.join("header.vcf")).contigs().clone();
    let read = |input: Input| {
        MergeReader::open(input, &contigs, &context())?.collect::<Result<Vec<_>, _>>()
    };
    for name in ["calls.tfrecord", "blocks.tfrecord-00000-of-00002.gz", "expected.vcf"] {
        let bytes = fs::read(case.join(name)).unwrap();
        let pipe = |fault| {
            Input::from_reader("pipe", Trickle(io::Cursor::new(bytes.clone()), false, fault))
        };
        assert_eq!(read(pipe(None)).unwrap(), read(memory("file", bytes.clone())).unwrap());
        assert_eq!(read(pipe(Some(io::ErrorKind::Other))).unwrap_err().kind(), ErrorKind::Io);
    }
}

#[test]
fn many_shards_and_contigs_hold_no_file_open() {
    const SHARDS: usize = 1500;
    let folder = tempfile::tempdir().unwrap();
    let names: Vec<_> = (0..100_000).rev().map(|number| format!("c{number}")).collect();
    // A shard is longer than what is read ahead, so none has been closed at its end.
    let record = |place: usize| {
        let mut variant = block(&names[place * 8], 0, 1);
        variant.id = "x".repeat(2100);
        variant
    };
    let records: Vec<_> = (0..SHARDS * 8).map(record).collect();
    for shard in 0..SHARDS {
        let path = folder.path().join(format!("v-{shard:05}-of-{SHARDS:05}"));
        fs::write(path, framed(records.iter().skip(shard).step_by(SHARDS))).unwrap();
    }
    let (shards, contigs) = (inputs(folder.path().join("v@1500")), Contigs::new(&names).unwrap());
    let reader = MergeReader::open(shards, &contigs, &context()).unwrap();
    if let Ok(open) = fs::read_dir("/proc/self/fd") {
        assert!(open.count() < 500);
    }
    assert!(reader.map(Result::unwrap).eq(records));
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn the_merge_is_a_stable_sort(
        mut shards in vec(vec((0..3usize, 0..12i64, 1..3i64, 0..40_000usize), 0..30), 0..7),
        threads in 1..5usize,
    ) {
        const NAMES: [&str; 3] = ["z", "a", "m"];
        let (mut all, mut files) = (Vec::new(), Vec::new());
        for (shard, keys) in shards.iter_mut().enumerate() {
            keys.sort_by_key(|&(contig, start, length, _)| (contig, start, length));
            let first = all.len();
            for &(contig, start, length, padding) in keys.iter() {
                let mut variant = block(NAMES[contig], start, start + length);
                variant.id = format!("{}{}", all.len(), " ".repeat(padding));
                all.push(((contig, start, length), variant));
            }
            let bytes = framed(all[first..].iter().map(|(_, variant)| variant));
            files.push(memory("s", if shard % 3 == 1 { gzipped(&bytes) } else { bytes }));
        }
        all.sort_by_key(|(key, _)| *key);
        let (contigs, context) = (Contigs::new(NAMES).unwrap(), context().with_threads(threads));
        let merged = MergeReader::open(InputSet::from_iter(files), &contigs, &context).unwrap();
        prop_assert!(merged.map(Result::unwrap).eq(all.into_iter().map(|(_, variant)| variant)));
    }
}

#[test]
fn a_call_that_comes_again_is_written_and_reported_as_the_first_time() {
    let mut records = Vec::from_iter((0..200).map(|start| block("chr1", start, start + 1)));
    for record in records.iter_mut().step_by(2) {
        record.calls[0].info.insert("XX".into(), vec![feedline_variant_merge::Value::Int(1)]);
    }
    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    let contigs = Contigs::new(["chr1"]).unwrap();
    let options = MergeOptions::new()
        .header(feedline_variant_merge::Header::deepvariant(&contigs, &["S"]).unwrap());
    let path = folder.path().join("out.vcf");
    merge(memory("shard", framed(&records)), &path, &options, &context).unwrap();
    let line = |end| {
        format!(
            "chr1\t{end}\t.\tA\t<*>\t0\t.\tEND={end}\tGT:GQ:PL\t0/0:{}:0,15,200",
            (end - 1) % 50
        )
    };
    assert_eq!(record_lines(&text(&path)), Vec::from_iter((1..=200).map(line)));
    assert!(context.take_notes()[0].contains("\"XX\" was dropped 100 times"));
}

#[test]
fn many_vcfs_are_read_in_small_pieces_with_no_line_lost() {
    let header =
        feedline_variant_merge::Header::deepvariant(&Contigs::new(["chr1"]).unwrap(), &["S"])
            .unwrap();
    let line = |position| format!("chr1\t{position}\t.\tA\tC\t0\t.\t.\tGT\t0/1\n");
    let long = String::from_iter((1..=3000).map(line)) + "chr1\t3001\n";
    let shards = [""; 999].into_iter().chain([&*long]);
    let shards = shards.map(|lines| memory("in.vcf", header.text().to_owned() + lines));
    let shards = feedline_variant_merge::InputSet::from_iter(shards);
    let mut reader = MergeReader::open(shards, header.contigs(), &context()).unwrap();
    assert!(reader.by_ref().take(3000).map(|record| record.unwrap().end).eq(1..=3000));
    let error = reader.next().unwrap().unwrap_err();
    assert_eq!(error.position().line, Some(header.text().lines().count() as u64 + 3001));
}
