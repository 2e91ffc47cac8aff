//! Outputs that would destroy an input, be read as one, or lose the keys of an index.

use crate::{Folder, vectors};

const TABLE: &str = "x,y\n1,0\n2,1\n3,0\n4,1\n";

fn with_table() -> Folder {
    let folder = Folder::new();
    folder.write("t.csv", TABLE);
    folder
}

impl Folder {
    /// Checks that a run is refused as bad usage, and changes no file.
    #[track_caller]
    fn refuses(&self, arguments: &str, reason: &str) {
        let contents = || {
            let files = self.names().into_iter().filter(|name| self.0.path().join(name).is_file());
            Vec::from_iter(files.map(|name| (self.read(&name), name)))
        };
        let before = contents();
        self.fails(arguments, 2, &[reason]);
        assert!(contents() == before, "{arguments}");
    }
}

#[test]
fn the_second_of_two_shards_is_no_output() {
    let folder = with_table();
    folder.ok("convert t.csv s@2.tfrecord");
    let both = "s-00000-of-00002.tfrecord ./s-00001-of-00002.tfrecord";
    folder.refuses(&format!("convert {both}"), "numbered set");
    std::fs::remove_file(folder.0.path().join("s-00001-of-00002.tfrecord")).unwrap();
    folder.refuses(&format!("convert {both}"), "--force");

    folder.ok("convert t.csv part-9.csv");
    folder.ok("convert part-9.csv part-10.csv --limit 1");
    folder.refuses("convert part-10.csv part-9.csv", "numbered set");
    folder.refuses("cumulative sum part-10.csv part-9.csv", "numbered set");
}

#[test]
fn a_set_deletes_or_replaces_inputs_only_by_force() {
    let folder = with_table();
    folder.ok("convert t.csv s@4.tfrecord");
    for output in ["s@2.tfrecord --limit 1", "s@4.tfrecord", "s.tfrecord --shard-size 1M"] {
        folder.refuses(&format!("convert s@4.tfrecord {output}"), "--force");
    }
    folder.refuses("convert s@4.tfrecord t.csv t.csv", "--force");
    folder.ok("convert s@4.tfrecord s@2.tfrecord --limit 3 --force");
    assert_eq!((folder.ok("count s@2.tfrecord"), folder.names().len()), ("3\n".into(), 3));

    folder.ok("convert t.csv t.csv --shards 2");
    folder.ok("convert t.csv m --to ijv --shards 2");
    folder.refuses("convert m m --to ijv --limit 1", "--force");
    folder.refuses("convert m/part-00000 m/ --to ijv --shape 2x2", "--force");
    assert_eq!(folder.ok("count m"), "4\n");
}

#[test]
fn a_file_is_rewritten_in_place_only_if_nothing_is_lost() {
    let folder = with_table();
    folder.ok("fit t.csv -o e.json --label y");
    for arguments in [
        "convert t.csv t.csv --limit 1",
        "convert t.csv ./t.csv --columns y",
        "convert t.csv t.csv --skip-lines 2",
        "convert t.csv t.csv --na 1",
        "convert t.csv t.csv --salvage",
        "convert t.csv t.csv --no-output-header",
        "convert t.csv t.csv --to sagemaker",
        "cumulative sum t.csv t.csv",
        "fit t.csv -o t.csv --label y",
        "encode t.csv t.csv --encoder e.json",
        "encode t.csv e.json --encoder e.json",
    ] {
        folder.refuses(arguments, "--force");
    }
    folder.ok("convert t.csv t.csv --shuffle --seed 3 --compression gzip");
    folder.ok("convert t.csv t.csv --columns y,x");
    assert_eq!(folder.text("t.csv").len(), TABLE.len());
    folder.ok("convert t.csv t.csv --columns y --limit 0 --force");
    assert_eq!(folder.text("t.csv"), "y\n");
}

#[test]
fn a_file_is_not_rewritten_in_place_if_reading_drops_or_respells_anything() {
    let folder = Folder::new();
    for (name, text) in [
        ("zero-based.libsvm", "1 0:2 2:1\n"),
        ("comments.libsvm", "1 1:2 # docA\n"),
        ("title.csv", "# licence\na,b\n1,NA\n"),
        ("blank.csv", "a,b\n1,2\n,\n3,4\n"),
        ("array.json", "[{\"a\":1}]\n"),
        ("integer.mtx", "%%MatrixMarket matrix coordinate integer symmetric\n2 2 1\n2 1 3\n"),
    ] {
        folder.write(name, text);
        folder.refuses(&format!("convert {name} {name} --shuffle"), "--force");
    }
    folder.write("t.csv", TABLE);
    for name in ["t.tsv.gz", "t.jsonl", "t.parquet", "t.npy", "t.tfrecord", "t.bin"] {
        folder.ok(&format!("convert t.csv {name}"));
        folder.ok(&format!("convert {name} {name} --shuffle"));
    }
}

#[test]
fn the_index_of_a_file_with_another_suffix_is_not_replaced() {
    let (folder, _) = with_keys();
    folder.ok("convert a.rec - --to csv --limit 0");
    folder.ok("index a.rec --force");
    folder.ok("convert t.csv a.pbr.new --to sagemaker");
    folder.write("a.pbr", folder.read("a.pbr.new"));
    folder.refuses("index a.pbr", "the index of a.rec");
}

#[test]
fn a_second_run_never_reads_the_output_of_the_first() {
    for (input, output) in [("d", "d/all.csv"), ("d/*.csv", "d/all.csv"), ("d", "d/all@2.csv")] {
        let folder = Folder::new();
        std::fs::create_dir(folder.0.path().join("d")).unwrap();
        folder.write("d/a.csv", TABLE);
        folder.ok(&format!("convert {input} {output}"));
        folder.refuses(&format!("convert {input} {output}"), "outside");
        folder.refuses(&format!("convert {input} {output} --force"), "outside");
        assert_eq!(folder.ok(&format!("count {output}")), "4\n");
    }
}

#[test]
fn a_merge_spares_its_shards_and_its_reference() {
    let folder = Folder::copy_of(&vectors("variant-merge").join("gvcf/splits"));
    let merge = "variants merge blocks.tfrecord@2.gz --reference ref.fa -o";
    folder.refuses(&format!("{merge} blocks.tfrecord-00001-of-00002.gz"), "outside");
    folder.refuses(&format!("{merge} ref.fa"), "--force");
    folder.refuses("variants merge blocks.vcf -o blocks.vcf", "--force");
    folder.ok("variants merge calls.tfrecord --reference ref.fa -o calls.tfrecord");
    let gvcf = "variants gvcf --calls calls.tfrecord --blocks blocks.vcf --reference ref.fa";
    folder.refuses(&format!("{gvcf} --vcf calls.tfrecord --gvcf g.vcf"), "--force");
    folder.refuses(&format!("{gvcf} --vcf v.vcf --gvcf blocks.vcf"), "--force");
    folder.ok(&format!("{gvcf} --vcf v.vcf --gvcf blocks.vcf --force"));
}

#[test]
fn shards_that_a_shell_names_must_all_be_there_unless_chosen() {
    let folder = with_table();
    folder.ok("convert t.csv s@4.csv");
    let named = "s-00000-of-00004.csv s-00001-of-00004.csv s-00003-of-00004.csv";
    assert_eq!(folder.ok(&format!("count {named}")), "3\n");
    std::fs::remove_file(folder.0.path().join("s-00002-of-00004.csv")).unwrap();
    for command in ["count", "verify"] {
        folder.fails(&format!("{command} {named}"), 1, &["s-00002-of-00004.csv", "--some-shards"]);
        folder.ok(&format!("{command} {named} --some-shards"));
    }
}

/// `a.rec`, whose index has text for keys.
fn with_keys() -> (Folder, String) {
    let (folder, original) = (with_table(), vectors("recordio").join("mx_indexed_str"));
    for suffix in ["rec", "idx"] {
        folder
            .write(&format!("a.{suffix}"), std::fs::read(original.with_extension(suffix)).unwrap());
    }
    let index = folder.text("a.idx");
    (folder, index)
}

#[test]
fn indexing_keeps_keys_of_their_own() {
    let (folder, index) = with_keys();
    folder.ok("index a.rec");
    assert_eq!(folder.text("a.idx"), index);
    let first = index.lines().next().unwrap();
    for unsound in [format!("{first}\n"), "far\t4000\n".into(), format!("{index}cut\t")] {
        folder.write("a.idx", unsound);
        folder.refuses("index a.rec", "--force");
    }
    folder.ok("index a.rec --force");
    let numbered = folder.text("a.idx");
    assert_eq!(Vec::from_iter(numbered.lines().map(|line| &line[..2])), ["0\t", "1\t", "2\t"]);
    for stale in ["0\t0\n", "0\t0\n1\t4\n"] {
        folder.write("a.idx", stale);
        folder.ok("index a.rec");
        assert_eq!(folder.text("a.idx"), numbered);
    }
}

#[test]
fn a_copy_has_the_same_keys_and_nothing_else_drops_them_unasked() {
    let (folder, index) = with_keys();
    for copy in ["b", "b", "a"] {
        folder.ok(&format!("convert a.rec {copy}.rec"));
        assert_eq!(folder.text(&format!("{copy}.idx")), index);
    }
    folder.ok("convert a.rec c.rec --limit 2");
    assert!(folder.text("c.idx").lines().eq(index.lines().take(2)));
    for output in ["d.rec --shuffle", "d@2.rec", "d.rec.gz", "d.tfrecord", "b.rec --limit 2"] {
        folder.refuses(&format!("convert a.rec {output}"), "keys of their own");
    }
    folder.refuses("convert t.csv a.rec", "would be deleted");
    folder.ok("convert a.rec a.rec --shuffle --force");
    assert!(!folder.names().contains(&"a.idx".into()));
}

#[test]
fn cat_prints_only_the_columns_that_are_asked_for() {
    let folder = Folder::copy_of(&vectors("variant-merge").join("gvcf/splits"));
    folder.write("t.csv", TABLE);
    folder.ok("convert t.csv t.tfrecord");
    folder.ok("convert t.csv t.pbr --label y");
    assert_eq!(folder.ok("cat t.tfrecord --columns y --limit 2"), "{\"y\":0}\n{\"y\":1}\n");
    assert_eq!(folder.ok("cat t.pbr --columns label --limit 1"), "{\"label\":0.0}\n");
    for variants in ["calls.tfrecord", "blocks.vcf"] {
        let line = folder.ok(&format!("cat {variants} --columns start,end --limit 1"));
        assert!(line.starts_with("{\"start\":") && line.matches(':').count() == 2, "{line}");
        folder.fails(&format!("cat {variants} --columns strat"), 1, &["did you mean \"start\""]);
    }
}
