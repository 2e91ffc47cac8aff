use crate::{Folder, json_lines, vectors};

#[test]
fn a_merge_gives_the_text_that_nucleus_writes() {
    let folder = Folder::copy_of(&vectors("variant-merge").join("merge/contig-order"));
    let expected = json_lines(&folder.text("expected.jsonl"));
    for output in ["out.vcf", "out.vcf.gz", "out.jsonl", "out.tfrecord.gz"] {
        folder.ok(&format!("variants merge v.tfrecord@4.gz --header header.vcf --output {output}"));
    }
    assert_eq!(folder.text("out.vcf"), folder.text("expected.vcf"));
    assert_eq!(json_lines(&folder.text("out.jsonl")), expected);
    assert_eq!(json_lines(&folder.ok("cat out.tfrecord.gz")), expected);
    assert!(folder.names().contains(&"out.vcf.gz.tbi".into()));
    for name in ["out.vcf.gz", "v.tfrecord@4.gz"] {
        assert_eq!(folder.ok(&format!("count {name}")), format!("{}\n", expected.len()));
        let found: serde_json::Value =
            serde_json::from_str(&folder.ok(&format!("inspect {name} --json"))).unwrap();
        assert_eq!(
            (&found["content"], &found["rows"]),
            (&"variant".into(), &expected.len().into())
        );
    }
}

#[test]
fn a_gvcf_gives_the_text_that_deepvariant_writes() {
    let folder = Folder::copy_of(&vectors("variant-merge").join("gvcf/splits"));
    folder.write("regions.bed", "chrB\t15\t197\nchrA\t0\t60\n");
    let runs = [
        ("expected", "--calls calls.tfrecord --header header.vcf"),
        ("pass-only", "--calls expected.vcf --pass-only"),
        ("somatic", "--calls calls.tfrecord --header header.vcf --somatic"),
        ("ranges", "--calls calls.tfrecord --header header.vcf --regions regions.bed"),
    ];
    for (run, flags) in runs {
        let fixed =
            "--blocks blocks.tfrecord@2.gz --reference ref.fa --vcf out.vcf --gvcf out.g.vcf";
        folder.ok(&format!("variants gvcf {flags} {fixed}"));
        for suffix in ["vcf", "g.vcf"] {
            assert_eq!(
                folder.text(&format!("out.{suffix}")),
                folder.text(&format!("{run}.{suffix}"))
            );
        }
    }
}

#[test]
fn a_bad_shard_is_named_and_leaves_no_output() {
    for case in vectors("variant-merge").join("bad").read_dir().unwrap() {
        let folder = Folder::copy_of(&case.unwrap().path());
        let expected: serde_json::Value =
            serde_json::from_str(&folder.text("expected.json")).unwrap();
        let (before, spec) = (folder.names(), expected["spec"].as_str().unwrap());
        let shard = format!("-0000{}-of-", expected["faulty_shard"]);
        let shard = expected["faulty_shard"].as_str().unwrap_or(&shard);
        folder.fails(
            &format!("variants merge {spec} --header header.vcf -o out.vcf.gz"),
            1,
            &[shard],
        );
        assert_eq!(folder.names(), before);
    }
}

#[test]
fn swapped_inputs_are_refused_and_repeated_ones_noted() {
    let folder = Folder::copy_of(&vectors("variant-merge").join("gvcf/splits"));
    let swapped = "variants gvcf --blocks calls.tfrecord --calls blocks.tfrecord@2.gz";
    let rest = "--reference ref.fa --vcf out.vcf --gvcf out.g.vcf";
    folder.fails(&format!("{swapped} {rest}"), 2, &["swap --calls and --blocks"]);
    let twice =
        folder.run("variants merge calls.tfrecord calls.tfrecord --reference ref.fa -o o.vcf");
    assert!(twice.errors.contains("calls.tfrecord is given more than once"), "{twice:?}");
}
