//! Picking rows and columns, and partitions.

use crate::Folder;

const TABLE: &str = "id,city,x\n0,Oslo,0.5\n1,Bergen,\n2,Oslo,2.5\n3,,3.5\n4,a/b=c,4.5\n";

impl Folder {
    fn with_table() -> Self {
        let folder = Self::new();
        folder.write("t.csv", TABLE);
        folder
    }

    /// The arguments hold no condition, whose spaces would part it.
    #[track_caller]
    fn ok_where(&self, arguments: &str, condition: &str) -> String {
        let outcome = crate::Outcome::of(self.command(arguments).args(["--where", condition]));
        assert_eq!(outcome.status, Some(0), "{arguments}: {}", outcome.errors);
        outcome.out
    }

    fn ids(&self, arguments: &str) -> Vec<u32> {
        let lines = self.ok(&format!("convert {arguments} - --to csv --columns id"));
        lines.lines().skip(1).map(|line| line.parse().unwrap()).collect()
    }

    fn write_within(&self, name: &str, content: &str) {
        std::fs::create_dir_all(self.0.path().join(name).parent().unwrap()).unwrap();
        self.write(name, content);
    }
}

#[test]
fn every_command_picks_the_same_rows_in_every_format() {
    let folder = Folder::with_table();
    let condition = "city != 'Bergen' and x > 1";
    for name in ["t.jsonl", "t.parquet", "t.tfrecord", "u.csv"] {
        folder.ok(&format!("convert t.csv {name}"));
        assert_eq!(folder.ok_where(&format!("count {name}"), condition), "2\n");
        assert_eq!(folder.ok_where(&format!("count {name} --skip 1"), condition), "1\n");
        assert_eq!(folder.ok(&format!("count {name} --skip 9")), "0\n");
        let renamed = format!("cat {name} --exclude city,x --rename id=key");
        assert_eq!(folder.ok_where(&renamed, condition), "{\"key\":2}\n{\"key\":4}\n", "{name}");
        let chosen = format!("convert {name} - --to csv --columns id");
        assert_eq!(folder.ok_where(&chosen, condition), "id\n2\n4\n");
        let facts = folder.ok_where(&format!("inspect {name} --json"), condition);
        assert!(facts.contains("\"rows\": 2,"), "{facts}");
        assert_eq!(folder.ids(&format!("{name} --sample 0.2 --seed 1")), [2]);
        assert_eq!(folder.ok(&format!("count {name} --sample 0.2 --seed 1")), "1\n");
    }
}

#[test]
fn a_wrong_option_is_refused_before_any_output() {
    let folder = Folder::with_table();
    folder.fails("convert t.csv o.csv --where cty='a'", 1, &["--where", "\"city\""]);
    folder.fails("convert t.csv o.csv --where city>1", 1, &["column \"city\"", "single quotes"]);
    folder.fails("convert t.csv o.csv --where id>", 2, &["--where", "its end"]);
    folder.fails("convert t.csv o.csv --exclude y", 1, &["no column \"y\""]);
    folder.fails("convert t.csv o.jsonl --rename x=id", 1, &["two columns"]);
    folder.fails("convert t.csv o.csv --sample 10", 2, &["--sample", "from 0 to 1"]);
    folder.fails("convert t.csv o.csv --seed 1", 2, &["--seed"]);
    folder.fails("count t.csv --seed 1", 2, &["--sample"]);
    folder.fails("verify t.csv --where id>1", 2, &["whole files"]);
    folder.fails("convert t.csv t.csv --where id>1", 2, &["--force"]);
    assert_eq!(folder.names(), ["t.csv"]);
}

#[test]
fn a_limit_and_a_skip_part_one_shuffle() {
    let folder = Folder::with_table();
    let parts =
        ["--limit 2", "--skip 2"].map(|it| folder.ids(&format!("t.csv --shuffle --seed 3 {it}")));
    assert_eq!(parts.concat(), folder.ids("t.csv --shuffle --seed 3"));
    assert_eq!(folder.ids("t.csv --shuffle --sample 0.2 --seed 1"), [2]);
}

#[test]
fn a_condition_finds_a_column_or_a_type_that_comes_late() {
    let folder = Folder::new();
    folder.write("t.jsonl", "{\"id\":0}\n".repeat(300_000) + "{\"id\":1,\"late\":5}\n");
    assert_eq!(folder.ok("cat t.jsonl --where late=5 --exclude late"), "{\"id\":1}\n");
    assert_eq!(folder.ok("count t.jsonl --where late=5"), "1\n");
    folder.write("t.csv", format!("id,late\n{}1,abc\n", "0,\n".repeat(700_000)));
    assert_eq!(folder.ok("convert t.csv - --to csv --where late='abc'"), "id,late\n1,abc\n");
}

#[test]
fn picked_records_keep_their_bytes() {
    let folder = Folder::with_table();
    // Encoding anew would drop the unknown field at the end of each.
    let example = |id: u8| {
        let known = [10, 13, 10, 11, 10, 2, b'i', b'd', 18, 5, 26, 3, 10, 1, id];
        [&b"\x0a\x23\xd7\xce\x11\0\0\0"[..], &known, &[0x78, id, 0, 0, 0]].concat()
    };
    folder.write("all.rec", [0, 1, 2, 3].map(example).concat());
    folder.write("some.rec", [2, 3].map(example).concat());
    for name in ["all", "some"] {
        folder.ok(&format!("convert {name}.rec {name}.tfrecord"));
    }
    let reading = "all.tfrecord --as example --where id>0 --skip 1";
    folder.ok(&format!("convert {reading} picked.tfrecord"));
    assert_eq!(folder.read("picked.tfrecord"), folder.read("some.tfrecord"));
    assert_eq!(folder.ok(&format!("cat {reading}")), folder.ok("cat some.tfrecord --as example"));
}

#[test]
fn picked_and_partitioned_text_keeps_its_spelling() {
    let folder = Folder::new();
    folder.write("t.csv", "x,k,y\n1.10,a,1e3\n2.50,b,007\n");
    folder.write("t.jsonl", "{\"x\":1.10,\"k\":\"a\",\"y\":1e3}\n{\"x\":2.50,\"k\":\"b\"}\n");
    for (format, expected) in
        [("csv", "x,y,k\n1.10,1e3,a\n"), ("jsonl", "{\"x\":1.10,\"y\":1e3,\"k\":\"a\"}\n")]
    {
        folder.ok(&format!("convert t.{format} p.{format} --partition-by k"));
        assert_eq!(folder.ok(&format!("convert p.{format} - --to {format} --where x<2")), expected);
    }
    folder.write("bare.csv", "1,2\n3,4\n");
    folder.fails("convert bare.csv p --to csv --partition-by 1", 2, &["--rename"]);
    folder.ok("convert bare.csv p --to csv --partition-by k --rename 1=k");
    assert_eq!(folder.text("p/k=3/part-00000-of-00001.csv"), "4\n");
}

#[test]
fn matrices_are_skipped_and_sampled_by_row() {
    let folder = Folder::new();
    folder.write("m.csv", "a,b\n1,2\n3,4\n5,6\n");
    folder.ok("convert m.csv X --to binary-block");
    folder.ok("convert X Y --to binary-block --skip 1");
    assert_eq!(folder.ok("convert Y - --to csv"), "3.0,4.0\n5.0,6.0\n");
}

#[test]
fn the_encoder_sees_picked_rows_under_new_names() {
    let folder = Folder::with_table();
    let reading = "--rename city=place --where id>=2";
    folder.ok(&format!("fit t.csv -o e.json --ignore id --transform none {reading}"));
    assert_eq!(
        folder.ok(&format!("encode t.csv - --to csv --encoder e.json --skip 2 {reading}")),
        "place.Oslo,place.a/b=c,place.missing(NA),x\n0.0,1.0,0.0,4.5\n"
    );
}

#[test]
fn partitions_go_out_and_come_back_in_every_format() {
    let folder = Folder::with_table();
    for name in ["p.csv.gz", "p.jsonl", "p.parquet", "p.tfrecord"] {
        folder.ok(&format!("convert t.csv {name} --partition-by city"));
        let back = folder.ok(&format!("convert {name} - --to csv --columns id,city"));
        assert_eq!(back, "id,city\n1,Bergen\n0,Oslo\n2,Oslo\n3,\n4,a/b=c\n", "{name}");
        assert_eq!(folder.ok_where(&format!("count {name}"), "city is null or x < 1"), "2\n");
        assert_eq!(folder.ok(&format!("count {name} --where city='Paris'")), "0\n");
    }
    assert!(!folder.read("p.csv.gz/city=a%2Fb%3Dc/part-00000-of-00001.csv.gz").is_empty());
    folder.ok("convert t.csv s/ --to csv --partition-by city --shards 2");
    assert_eq!(folder.text("s/city=Oslo/part-00001-of-00002.csv"), "id,x\n2,2.5\n");
}

#[test]
fn a_partition_that_cannot_match_is_never_opened() {
    let folder = Folder::new();
    folder.write_within("t/day=2026-01-04/a.csv", "\0\0\0");
    folder.write_within("t/day=2026-01-05/a.csv", "id\n1\n2\n");
    assert_eq!(
        folder.ok_where("cat t", "day > '2026-01-04' and id = 2"),
        "{\"id\":2,\"day\":\"2026-01-05\"}\n"
    );
    folder.ok_where("verify t", "day > '2026-01-04'");
    folder.fails("verify t", 1, &["day=2026-01-04"]);
}

#[test]
fn only_folders_within_what_is_named_are_columns() {
    let folder = Folder::new();
    folder.write_within("lr=0.1/t/label=4/a.libsvm", "4 1:5\n");
    folder.write_within("lr=0.1/t/label=5/a.libsvm", "5 1:6\n");
    let first = |inputs: &str| {
        let lines = folder.ok(&format!("cat {inputs} --exclude features"));
        lines.lines().next().unwrap().to_owned()
    };
    for inputs in ["lr=0.1/t", "lr=0.1/t/*/*", "lr=0.1/t/label=4/a.libsvm lr=0.1/t/label=5"] {
        assert_eq!(first(inputs), "{\"label\":4}", "{inputs}");
    }
    assert_eq!(first("lr=0.1/t --partitions"), "{\"label\":4,\"lr\":0.1}");
    assert_eq!(first("lr=0.1/t --column-type label=text"), "{\"label\":\"4\"}");
    for inputs in ["lr=0.1/t/label=4", "lr=0.1/t --no-partitions"] {
        assert_eq!(first(inputs), "{\"label\":4.0}", "{inputs}");
    }
    for line in ["7 1:6\n", "0 1:6\n"] {
        folder.write_within("lr=0.1/t/label=5/b.libsvm", line);
        folder.fails("verify lr=0.1/t", 1, &["b.libsvm", "stored value", "--no-partitions"]);
    }
    folder.write_within("lr=0.1/t/stray.libsvm", "7 1:6\n");
    folder.fails("count lr=0.1/t", 1, &["stray.libsvm", "--no-partitions"]);
}

#[test]
fn a_set_of_partitions_replaces_no_others_unasked() {
    let folder = Folder::with_table();
    folder.ok("convert t.csv p --to csv --partition-by city");
    folder.ok("convert t.csv p --to csv --partition-by city --shards 2");
    folder.fails("convert t.csv p --to csv --partition-by city --limit 1", 2, &["--force"]);
    folder.fails("convert p p --to csv --partition-by id", 2, &["--force"]);
    folder.fails("convert t.csv . --to csv --partition-by city --force", 2, &["no partition"]);
    // A failure in the last partition leaves the old set.
    folder.write("bad.jsonl", "{\"k\":1,\"x\":1}\n{\"k\":2,\"x\":16777217}\n");
    folder.fails("convert bad.jsonl p --to sagemaker --partition-by k --force", 1, &["16777217"]);
    assert_eq!(folder.ids("p"), [1, 0, 2, 3, 4]);
    folder.ok("convert t.csv p --to csv --partition-by city --limit 1 --force");
    assert_eq!(folder.0.path().join("p").read_dir().unwrap().count(), 1);
    assert_eq!(folder.names(), ["bad.jsonl", "p", "t.csv"]);
}

#[test]
fn a_partition_of_libsvm_has_the_places_and_the_width_of_the_whole_set() {
    let folder = Folder::new();
    folder.write_within("set/k=1/a.libsvm", "1 1:1\n");
    folder.write_within("set/k=2/a.libsvm", "0 0:5 3:1\n");
    let whole = folder.ok("cat set");
    assert_eq!(folder.ok_where("cat set", "k = 1").trim_end(), whole.lines().next().unwrap());
}

#[test]
fn libsvm_keeps_the_label_that_it_is_partitioned_by() {
    let folder = Folder::new();
    folder.write("a.libsvm", "1 1:5\n0 2:6\n");
    folder.ok("convert a.libsvm set --to libsvm --partition-by label");
    assert_eq!(folder.text("set/label=1.0/part-00000-of-00001.libsvm"), "1 1:5\n");
    assert_eq!(folder.ok("convert set - --to libsvm"), "0 2:6\n1 1:5\n");
}

#[test]
fn a_copy_of_csv_keeps_an_empty_name() {
    let folder = Folder::new();
    folder.write("t.csv", "a,,c\n1,2,3\n4,5,6\n");
    assert_eq!(folder.ok("convert t.csv - --to csv --header --limit 1"), "a,,c\n1,2,3\n");
}

#[test]
fn a_partition_is_spelt_as_its_cells_are() {
    let folder = Folder::new();
    folder.write("t.csv", "id,p\n0,1.10\n1,1.1\n2,NA\n3,0.50\n");
    folder.ok_where("convert t.csv d --to csv --partition-by P", "p > 1 or p is null");
    for (value, id) in [("1.10", 0), ("1.1", 1), ("__HIVE_DEFAULT_PARTITION__", 2)] {
        assert_eq!(
            folder.text(&format!("d/p={value}/part-00000-of-00001.csv")),
            format!("id\n{id}\n")
        );
    }
    folder.write("t.jsonl", "{\"id\":0,\"k\":\"\"}\n");
    folder.fails("convert t.jsonl e --to csv --partition-by k", 1, &["column \"k\"", "--lossy"]);
    folder.ok("convert t.jsonl e --to csv --partition-by k --lossy");
    assert_eq!(folder.ok("cat e"), "{\"id\":0,\"k\":null}\n");
}

#[test]
fn a_column_of_partitions_that_are_ruled_out_is_null() {
    let folder = Folder::new();
    folder.write_within("csv/day=1/a.csv", "id,x\n1,1.10\n");
    folder.write_within("csv/day=2/a.csv", "id,x,late\n2,2.5,a\n");
    for (format, day) in [("jsonl", 1), ("jsonl", 2), ("parquet", 1), ("parquet", 2)] {
        std::fs::create_dir_all(folder.0.path().join(format!("{format}/day={day}"))).unwrap();
        folder.ok(&format!("convert csv/day={day}/a.csv {format}/day={day}/a.{format}"));
    }
    for (name, x) in [("csv", "1.10"), ("jsonl", "1.1"), ("parquet", "1.1")] {
        let chosen = format!("convert {name} - --to csv --columns x,late");
        assert_eq!(folder.ok_where(&chosen, "day = 1"), format!("x,late\n{x},\n"));
        assert_eq!(folder.ok_where(&format!("count {name}"), "day = 1 and late is null"), "1\n");
        folder.fails(&format!("cat {name} --where day=1 --exclude never"), 1, &["\"never\""]);
    }
}

#[test]
fn text_that_is_true_or_false_is_a_condition() {
    let folder = Folder::new();
    folder.write("t.csv", "id,ok,name\n0,True,a\n1,false,b\n2,,c\n3,TRUE,d\n");
    folder.ok("convert t.csv d --to parquet --partition-by ok");
    for name in ["t.csv", "d"] {
        assert_eq!(folder.ok_where(&format!("count {name}"), "ok"), "2\n");
        assert_eq!(folder.ok_where(&format!("count {name}"), "ok = false"), "1\n");
    }
    folder.fails("count t.csv --where name", 1, &["line 2", "true or false"]);
}
