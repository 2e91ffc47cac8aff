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

/// Each case is a folder with its inputs, a shell command and what that prints.
#[test]
#[cfg(unix)]
fn other_callers_vcfs_come_through_unharmed() {
    let cases = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vcf-cases");
    let cases = Vec::from_iter(cases.read_dir().unwrap().map(|case| case.unwrap().path()));
    assert_eq!(cases.len(), 18);
    for case in cases {
        let (folder, mut shell) = (Folder::copy_of(&case), std::process::Command::new("sh"));
        shell.arg("cmd").current_dir(&folder.0).env("FEEDLINE", env!("CARGO_BIN_EXE_feedline"));
        let outcome = crate::Outcome::of(&mut shell);
        assert_eq!(outcome.out, folder.text("expected"), "{case:?}: {}", outcome.errors);
    }
}

#[test]
fn postprocess_takes_the_flags_as_deepvariant_spells_them() {
    let case = vectors("variant-merge").join("postprocess");
    let folder = Folder::copy_of(&case.join("in"));
    for name in ["ref.fa", "ref.fa.fai"] {
        folder.write(name, std::fs::read(case.join(name)).unwrap());
    }
    let runs = [
        (
            "ungrouped",
            "--infile=split@2.tfrecord.gz --small_model_cvo_records a_split.tfrecord.gz --nogroup_variants \
             --cpus 0 --novcf_stats_report --only_keep_pass=false --regions= --num_partitions=4",
        ),
        (
            "high_filters",
            "--infile cnn.tfrecord.gz --qual_filter=3 --qual-filter 15 --multi_allelic_qual_filter=12.5 \
             --cnn_homref_call_min_gq=5 --group_variants=True --noprocess_somatic --cpus=2",
        ),
        (
            "beta.by_model_15",
            "--release 1.10.0-beta --infile=paired_cnn@1.tfrecord.gz --small_model_gq_threshold -1 \
             --small_model_cvo_records=paired_small@1.tfrecord.gz --resolve_call_variants_outputs_by_model \
             --small_model_gq_threshold=15",
        ),
    ];
    for (expected, flags) in runs {
        folder.ok(&format!("variants postprocess --ref=ref.fa --outfile=out.vcf {flags}"));
        folder.write(
            "expected.vcf.gz",
            std::fs::read(case.join(format!("expected/{expected}.vcf.gz"))).unwrap(),
        );
        assert_eq!(folder.text("out.vcf"), folder.ok("convert expected.vcf.gz - --to vcf"));
    }
    let refused =
        "variants postprocess --ref=ref.fa --outfile=o --infile=x --use_multiallelic_model";
    folder.fails(refused, 1, &["use_multiallelic_model needs"]);

    let first = &json_lines(&folder.ok("cat cnn@4.tfrecord.gz --limit 1"))[0];
    assert_eq!(first["genotype_probabilities"].as_array().unwrap().len(), 3);
    assert!(first["variant"]["reference_name"].is_string());
    let found = folder.ok("inspect cnn@4.tfrecord.gz --json");
    assert!(found.contains("call-variants-output") && found.contains("chrX"), "{found}");
}

#[test]
fn variants_are_a_table_and_keep_their_lines_through_a_filter() {
    let folder = Folder::copy_of(&vectors("variant-merge").join("bcf"));
    let rows = folder.ok("cat lines.vcf");
    folder.ok("variants merge bcftools.bcf -o out.parquet");
    assert_eq!(folder.ok("cat out.parquet"), rows);
    let some = "cat tabix.vcf.gz --regions b:30-20000 --columns pos,info.AF";
    assert_eq!(
        folder.ok(some),
        "{\"pos\":20,\"info.AF\":[1e-7,null]}\n{\"pos\":20000,\"info.AF\":null}\n"
    );

    for output in ["out.vcf.gz", "out.bcf"] {
        folder.ok(&format!("convert lines.vcf {output} --where info.DP<0"));
        let (text, written) =
            (folder.text("lines.vcf"), folder.ok(&format!("convert {output} - --to vcf")));
        assert!(text.lines().take(text.lines().count() - 3).eq(written.lines()), "{written}");
        assert_eq!(folder.ok(&format!("count {output} --regions b:2-")), "1\n");
        folder.ok(&format!("index {output}"));
    }
    assert!(
        ["out.vcf.gz.tbi", "out.bcf.csi"]
            .iter()
            .all(|name| folder.names().contains(&name.to_string()))
    );
    folder.fails("convert out.parquet again.vcf", 2, &["whole records"]);
}
