//! The gVCF merge, and the reference under it.

use std::fs;
use std::path::{Path, PathBuf};

use feedline_variant_merge::{
    Context, Contigs, ErrorKind, GvcfCounts, GvcfOptions, Header, InputSet, Regions, Result,
    Variant, VcfReader, gvcf,
};
use proptest::collection::vec;
use proptest::prelude::*;
use tempfile::TempDir;

use crate::support::*;

/// A folder for the outputs, with a reference that is all `A`.
struct Bench {
    folder: TempDir,
    context: Context,
}

impl Bench {
    fn new(length: usize) -> Self {
        let bench = Self { folder: tempfile::tempdir().unwrap(), context: context() };
        fs::write(bench.path("ref.fa"), format!(">a\n{0}\n>b\n{0}\n", "a".repeat(length))).unwrap();
        bench
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    fn run(
        &self,
        calls: &[Variant],
        blocks: &[Variant],
        options: &GvcfOptions,
    ) -> Result<GvcfCounts> {
        let shard =
            |shard| memory("blocks", framed(blocks.chunks(7).skip(shard).step_by(3).flatten()));
        let (calls, blocks) = (memory("calls", framed(calls)), (0..3).map(shard).collect());
        self.run_on(calls.into(), blocks, self.path("ref.fa"), options)
    }

    fn run_on(
        &self,
        calls: InputSet,
        blocks: InputSet,
        fasta: PathBuf,
        options: &GvcfOptions,
    ) -> Result<GvcfCounts> {
        gvcf(
            calls,
            blocks,
            fasta,
            self.path("v.vcf.gz"),
            self.path("g.vcf.gz"),
            options,
            &self.context,
        )
    }
}

#[test]
fn every_run_matches_deepvariant() {
    let bench = Bench::new(1);
    for case in ["splits", "random", "no-calls", "no-blocks"] {
        let case = vector("gvcf").join(case);
        let facts: serde_json::Value = serde_json::from_str(&text(case.join("case.json"))).unwrap();
        let file = |key: &str| case.join(facts[key].as_str().unwrap());
        for (run, flags) in facts["runs"].as_object().unwrap() {
            let mut options = GvcfOptions::new()
                .pass_only(flags["pass_only"] == true)
                .somatic(flags["somatic"] == true);
            if let Some(ranges) = flags.get("ranges") {
                let mut regions = Regions::new();
                let ranges: Vec<(String, i64, i64)> =
                    serde_json::from_value(ranges.clone()).unwrap();
                ranges.iter().for_each(|(contig, start, end)| regions.insert(contig, *start..*end));
                options = options.regions(regions);
            }
            let with_header = options.clone().header(header(case.join("header.vcf")));
            for (calls, options) in [("calls.tfrecord", with_header), ("expected.vcf", options)] {
                // Text cannot say that a haploid call is phased, which shows once it becomes 0|0.
                let loses_phase = calls == "expected.vcf" && flags["somatic"] == true;
                let text =
                    |path| if loses_phase { text(path).replace("0|0", "0/0") } else { text(path) };
                let (calls, blocks) = (inputs(case.join(calls)), inputs(file("blocks")));
                let counts = bench.run_on(calls, blocks, file("reference"), &options).unwrap();
                let [vcf, g_vcf, calls, blocks] =
                    [&format!("{run}.vcf"), &format!("{run}.g.vcf"), "expected.vcf", "blocks.vcf"]
                        .map(|name| text(case.join(name)));
                assert_eq!(text(bench.path("v.vcf.gz")), vcf, "{case:?} {run}");
                assert_eq!(text(bench.path("g.vcf.gz")), g_vcf, "{case:?} {run}");
                assert_eq!(
                    [counts.vcf_records, counts.gvcf_records, counts.calls, counts.blocks],
                    [vcf, g_vcf, calls, blocks].map(|text| record_lines(&text).len() as u64)
                );
            }
        }
    }
    assert_eq!(bench.context.take_notes(), [""; 0]);
}

#[test]
fn every_form_of_a_reference_gives_the_same_bases() {
    let case = vector("gvcf/random");
    let stored = |name: &str| fs::read(case.join(name)).unwrap();
    let (bgzf, fai, plain) =
        (stored("ref.fa.gz"), stored("ref.fa.gz.fai"), text(case.join("ref.fa.gz")));
    let forms = [
        (bgzf.clone(), None),
        (bgzf, Some(&fai)),
        (plain.clone().into(), None),
        (plain.clone().into(), Some(&fai)),
        (gzipped(plain.as_bytes()), None),
        (plain.replace('\n', "\r\n").into(), None),
        (plain.replace('>', "\n>").trim_end().into(), None),
    ];
    for (form, (fasta, fai)) in forms.into_iter().enumerate() {
        let bench = Bench::new(1);
        fs::write(bench.path("ref"), fasta).unwrap();
        fai.inspect(|fai| fs::write(bench.path("ref.fai"), fai).unwrap());
        let (calls, blocks) =
            (inputs(case.join("expected.vcf")), inputs(case.join("blocks.tfrecord@4.gz")));
        bench.run_on(calls, blocks, bench.path("ref"), &GvcfOptions::new()).unwrap();
        assert_eq!(text(bench.path("g.vcf.gz")), text(case.join("expected.g.vcf")), "form {form}");
        let contigs = Contigs::from_reference(bench.path("ref"), &bench.context).unwrap();
        assert!(contigs.iter().eq(header(case.join("header.vcf")).contigs().iter()));
    }
}

#[test]
fn a_reference_that_does_not_fit_is_an_error() {
    let cases = [
        (">a\nAACAAAAAAA\n", None, "REF at \"a\" 3 is \"A\", but"),
        (">a\nAA\n", None, "beyond the 2 bases"),
        (">chra\nAAAAAAAAAA\n", None, "not in the header or reference"),
        (">a\nAA\nAAAA\nAAAA\n", None, "line 3: the lines of a contig differ"),
        (">a\nAA\nA\nAA\n", None, "line 4: the lines of a contig differ"),
        (">a\nA\n>a\nA\n", None, "listed twice"),
        ("AAAAAAAAAA\n", None, "starts with a >"),
        ("", None, "no contig"),
        (">a\nAA", Some("a\t10\t3\t10\t11\n"), "the file is cut, or its .fai is stale"),
        (">a\nAA\nAA\n", Some("a\t10\t3\t10\t11\n"), "the file is cut, or its .fai is stale"),
        (">a\nAAAA\n", Some("a\t4\t3\t0\t0\n"), "ref.fa.fai: line 1"),
        (">a\nAAAA\n", Some("a\t4\t3\t1\t18446744073709551615\n"), "no base"),
    ];
    for (fasta, fai, expected) in cases {
        let bench = Bench::new(1);
        fs::write(bench.path("ref.fa"), fasta).unwrap();
        fai.inspect(|fai| fs::write(bench.path("ref.fa.fai"), fai).unwrap());
        let error = bench.run(&[], &[block("a", 2, 9)], &GvcfOptions::new()).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert!(file_names(&bench.folder).iter().all(|name| name.starts_with("ref.fa")));
    }
}

#[test]
fn the_default_header_is_deepvariants() {
    let bench = Bench::new(9);
    let written = |blocks: &[Variant], options| {
        bench.run(&[], blocks, &options).unwrap();
        assert_eq!(header(bench.path("v.vcf.gz")).text(), header(bench.path("g.vcf.gz")).text());
        header(bench.path("v.vcf.gz"))
    };
    assert_eq!(written(&[], GvcfOptions::new()).samples(), ["default"]);
    assert_eq!(written(&[], GvcfOptions::new().sample("T")).samples(), ["T"]);
    let somatic = written(&[block("b", 0, 9)], GvcfOptions::new().sample("T").somatic(true));
    let lines: Vec<_> = somatic.text().lines().collect();
    assert_eq!(lines[5], r#"##FILTER=<ID=GERMLINE,Description="Non somatic variants">"#);
    assert_eq!(lines[20..22], ["##contig=<ID=a,length=9>", "##contig=<ID=b,length=9>"]);
    assert_eq!(somatic.samples(), ["S"]);

    let bare = Header::deepvariant(&Contigs::default(), &["S"]).unwrap();
    let completed = written(&[], GvcfOptions::new().header(bare).somatic(true));
    assert_eq!(completed.text(), somatic.text());
}

#[test]
fn odd_inputs_are_handled_or_reported() {
    let (bench, options) = (Bench::new(20), GvcfOptions::new());
    let mut bare = call("a", 3, 4);
    bare.calls[0].genotype_likelihood.clear();
    bench.run(&[call("a", 3, 6), bare], &[block("b", 0, 9), block("b", 5, 12)], &options).unwrap();
    assert_eq!(
        record_lines(&text(bench.path("g.vcf.gz")))[1],
        "a\t4\t.\tA\tC,<*>\t0\t.\t.\tGT:GQ\t0/0:3"
    );
    assert!(
        bench
            .context
            .take_notes()
            .iter()
            .any(|note| note.contains("record 1") && note.contains("overlaps"))
    );

    let error = bench.run(&[], &[block("a", 5, 4)], &options).unwrap_err();
    assert_eq!((error.kind(), error.position().record), (ErrorKind::Malformed, Some(0)));

    let mut regions = Regions::new();
    regions.insert("chra", 0..5);
    let error = bench.run(&[], &[], &options.clone().regions(regions)).unwrap_err();
    assert!(error.message().contains("\"chra\""), "{error}");

    let (none, fasta) = (|| memory("none", ""), bench.path("ref.fa"));
    let (one, same) = (bench.path("x.vcf"), bench.path("./x.vcf"));
    let error = gvcf(none(), none(), fasta, one, same, &options, &bench.context).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Usage);
}

#[test]
fn the_thread_count_changes_no_byte() {
    let blocks: Vec<_> = (0..25_000).map(|at| block("a", at * 9, at * 9 + 9)).collect();
    let calls: Vec<_> = (0..9000).map(|at| call("a", at * 23, at * 23 + 1 + at % 4)).collect();
    let files = |threads| {
        let bench = Bench { context: context().with_threads(threads), ..Bench::new(225_000) };
        bench.run(&calls, &blocks, &GvcfOptions::new().level(1)).unwrap();
        let names = ["v.vcf.gz", "v.vcf.gz.tbi", "g.vcf.gz", "g.vcf.gz.tbi"];
        names.map(|name| fs::read(bench.path(name)).unwrap())
    };
    let alone = files(1);
    assert!(files(2) == alone && files(9) == alone);
}

fn bases<'a>(variants: impl IntoIterator<Item = &'a Variant>) -> Vec<(&'a str, i64)> {
    let each = |v: &'a Variant| (v.start..v.end).map(|base| (&*v.reference_name, base));
    variants.into_iter().flat_map(each).collect()
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn pieces_cover_exactly_what_no_call_does(
        mut calls in vec((0..2usize, 0..120i64, 1..15i64), 0..25),
        steps in vec((0..2usize, 0..3i64, 1..20i64), 0..30),
    ) {
        calls.sort_by_key(|&(contig, start, _)| (contig, start));
        let calls: Vec<_> = calls.iter().map(|&(on, at, size)| call(["a", "b"][on], at, at + size)).collect();
        let (mut blocks, mut ends) = (Vec::new(), [0, 0]);
        for (on, gap, size) in steps {
            ends[on] += gap + size;
            blocks.push(block(["a", "b"][on], ends[on] - size, ends[on]));
        }
        blocks.sort_by_key(|block| block.reference_name.clone());
        let bench = Bench::new(700);
        bench.run(&calls, &blocks, &GvcfOptions::new()).unwrap();

        let written: Vec<_> = VcfReader::open(bench.path("g.vcf.gz")).unwrap().map(Result::unwrap).collect();
        prop_assert!(written.is_sorted_by_key(|v| (v.reference_name.clone(), v.start)));
        let (pieces, written_calls): (Vec<_>, Vec<_>) = written.iter().partition(|v| v.alternate_bases.len() == 1);
        let (called, mut uncalled) = (bases(&calls), bases(&blocks));
        uncalled.retain(|base| !called.contains(base));
        prop_assert_eq!(bases(pieces), uncalled);
        prop_assert_eq!(bases(written_calls), called);
    }
}
