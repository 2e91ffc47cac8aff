use serde_json::Value;

use crate::{Folder, vectors};

/// The flags of `fit` that a case's options stand for.
fn flags(case: &Value) -> Vec<String> {
    let list = |key: &str| case[key].as_array().unwrap().iter().map(|item| item.as_str().unwrap());
    let text = |key: &str| case[key].as_str();
    let missing = |rule| match rule {
        "none" => "mean",
        "impute" => "mean-mode",
        other => other,
    };
    let valued = (list("categorical").map(|name| ("categorical", name)))
        .chain(list("ignore").map(|name| ("ignore", name)))
        .chain(list("na_strings").map(|spelling| ("na", spelling)))
        .chain(text("response").map(|name| ("label", name)))
        .chain(text("weights").map(|name| ("weights", name)))
        .chain(text("missing").map(|rule| ("missing", missing(rule))))
        .chain(text("transform").map(|name| ("transform", name)))
        .chain(text("response_transform").map(|name| ("label-transform", name)));
    let switches = [
        ("--drop-first-level", case["use_all_factor_levels"] == false),
        ("--no-missing-bucket", case["missing_bucket"] == false),
        ("--weighted-stats", case["weighted_stats"] == true),
    ];
    let switches = switches.into_iter().filter(|switch| switch.1).map(|switch| switch.0.into());
    valued.map(|(flag, value)| format!("--{flag}={value}")).chain(switches).collect()
}

fn numbers(line: &str) -> Vec<f64> {
    line.split(',').map(|cell| cell.parse().unwrap()).collect()
}

#[test]
fn fit_and_encode_give_h2os_floats() {
    let root = vectors("batch-iterator");
    let mut compared = 0;
    for case_folder in root.join("encode").read_dir().unwrap() {
        let folder = Folder::copy_of(&case_folder.unwrap().path());
        let case: Value = serde_json::from_str(&folder.text("case.json")).unwrap();
        // Text has no integers that could be made categorical afterwards.
        if case["as_factor"] != Value::Array(Vec::new()) {
            continue;
        }
        let table = |part: &str| Some(root.join(case[part].as_str()?));
        let mut fit = folder.command("fit --quiet --output encoder.json");
        assert!(fit.arg(table("train").unwrap()).args(flags(&case)).status().unwrap().success());
        for (part, table) in ["train", "test"].into_iter().filter_map(|p| Some((p, table(p)?))) {
            folder.write("table.csv", std::fs::read(table).unwrap());
            let ours = folder
                .ok("encode table.csv - --to csv --encoder encoder.json --allow-absent --lossy");
            let name = folder.names().into_iter().rfind(|name| {
                [format!("{part}.h2o.csv"), format!("{part}.want.csv")].contains(name)
            });
            let expected = folder.text(&name.unwrap());
            // Without a response, H2O gives each row the label -1.
            let has_labels = case["response"].is_string();
            let start = if has_labels { "1," } else { "1,-1," };
            let kept = Vec::from_iter(expected.lines().filter_map(|line| line.strip_prefix(start)));
            assert_eq!(ours.starts_with("label,"), has_labels, "{case}");
            assert_eq!(ours.lines().count(), kept.len() + 1, "{case}");
            for (ours, theirs) in
                ours.lines().skip(1).map(numbers).zip(kept.into_iter().map(numbers))
            {
                let is_close = |(a, b): (&f64, &f64)| {
                    a == b || (a - b).abs() <= 1e-6 * b.abs().max(1.0) || a.is_nan() && b.is_nan()
                };
                assert!(
                    ours.len() == theirs.len() && ours.iter().zip(&theirs).all(is_close),
                    "{case}"
                );
            }
            compared += 1;
        }
    }
    assert!(compared > 35, "{compared}");
}

#[test]
fn a_bad_cell_is_named_with_its_line_and_column() {
    let folder = Folder::new();
    folder.write("train.csv", "x,w\n1,1\n2,1\n");
    folder.write("test.csv", "w,x\n1,1\n1,tall\n");
    folder.write("negative.csv", "x,w\n1,1\n2,-1\n");
    folder.ok("fit train.csv --weights w -o e.json");
    folder.fails(
        "encode test.csv out.csv --encoder e.json",
        1,
        &["test.csv: line 3", "\"x\"", "tall"],
    );
    folder.fails("fit negative.csv --weights w -o e.json", 1, &["negative.csv: line 3", "\"w\""]);
    folder.fails("fit train.csv --ignore z -o e.json", 1, &["\"z\""]);
}

#[test]
fn a_row_of_bare_delimiters_keeps_its_place() {
    let folder = Folder::new();
    folder.write("train.csv", "a,b\n1,2\n3,4\n");
    folder.write("test.csv", "a,b\n1,2\n,\n3,4\n");
    folder.ok("fit train.csv -o e.json");
    let kept = folder.ok("encode test.csv - --to csv --encoder e.json");
    assert_eq!(kept.lines().count(), 4);
}

#[test]
fn a_truth_value_is_encoded_alike_from_text_and_from_typed_tables() {
    let folder = Folder::new();
    folder.write("t.csv", "b,y\nTrue,False\nFalse,True\n");
    folder.write("upper.csv", "b,y\nTrue,FALSE\n");
    let as_bool = "--column-type b=bool --column-type y=bool";
    folder.ok(&format!("convert t.csv t.parquet {as_bool}"));
    let encode = |table: &str| format!("encode {table} - --to csv --encoder e.json");

    folder.ok("fit t.csv --label y -o e.json");
    assert_eq!(folder.ok(&encode("t.parquet")), folder.ok(&encode("t.csv")));
    assert!(
        folder.ok(&encode("t.csv")).starts_with(&folder.ok(&encode("upper.csv --refuse-unseen")))
    );

    folder.ok(&format!("fit t.csv --label y --transform none -o e.json {as_bool}"));
    let numbers = "label,b\n0.0,1.0\n1.0,0.0\n";
    assert_eq!(folder.ok(&encode("t.parquet")), numbers);
    assert_eq!(folder.ok(&encode(&format!("t.csv {as_bool}"))), numbers);
    folder.fails(&encode("t.csv"), 1, &["--column-type NAME=bool"]);
}

/// What `encode` makes of `test`, below the header, with an encoder that leaves numbers alone.
fn encoded(suffix: &str, train: &str, test: &str, flags: &str) -> String {
    let folder = Folder::new();
    folder.write(&format!("train.{suffix}"), train);
    folder.write(&format!("test.{suffix}"), test);
    folder.ok(&format!("fit train.{suffix} --transform none -o e.json"));
    let csv = folder.ok(&format!("encode test.{suffix} - --to csv --encoder e.json {flags}"));
    csv.split_once('\n').unwrap().1.trim_end().into()
}

#[test]
fn a_test_set_is_read_as_the_training_set_was() {
    let (zero_based, german) = ("1 0:1 3:2\n0 1:1\n", "a;b\n1,5;1\n2.400;2\n");
    for (suffix, train, test, flags, wanted) in [
        ("libsvm", zero_based, "1 1:5 3:7\n", "", "1.0,0.0,5.0,0.0,7.0"),
        ("libsvm", zero_based, "1 1:5\n", "", "1.0,0.0,5.0,0.0,0.0"),
        ("libsvm", zero_based, "1 1:5\n", "--index-base 1", "1.0,5.0,0.0,0.0,0.0"),
        ("libsvm", "1:0.5 qid:3 1:1 2:2\n", "0 qid:4 1:9\n", "", "0.0,9.0,0.0"),
        ("csv", german, "a;b\n2.400;1\n", "", "2400.0,1.0"),
        ("csv", german, "a,b\n2.400,1\n", "--no-decimal-comma", "2.4,1.0"),
        ("csv", "a;b\n\"1,234.5\";1\n", "a;b\n2,400;1\n", "", "2400.0,1.0"),
        ("csv", "a;b\n1;2\n", "a;b\n1,5;1\n", "", "1.5,1.0"),
        ("csv", "1,a\n2,b\n", "NA,b\n2,a\n", "", "0.0,1.0,0.0,1.5\n1.0,0.0,0.0,2.0"),
        ("csv", "x, y, c\n1, 2, a\n", "x,y,c\n1,2, a\n", "", "1.0,0.0,1.0,2.0"),
    ] {
        assert_eq!(encoded(suffix, train, test, flags), wanted, "{test:?}");
    }
}

#[test]
fn a_test_set_that_cannot_be_read_like_the_training_set_is_refused() {
    let folder = Folder::new();
    for (train, flags, test, option) in [
        ("a;b\n2.400;1\n1.234,5;0\n", "", "a,b\n1.234,1\n", "--no-decimal-comma"),
        ("1,2,3\n4,5,7\n", "--no-header --label 1 --ignore 3", "2,3\n", "--allow-absent"),
        ("a,y\n1,0\n2,1\n", "--label y", "a,Y\n1,0\n", "--allow-absent"),
    ] {
        folder.write("train.csv", train);
        folder.write("test.csv", test);
        folder.ok(&format!("fit train.csv -o e.json {flags}"));
        folder.fails("encode test.csv out.npz --encoder e.json", 1, &[option]);
        folder.ok(&format!("encode test.csv out.npz --encoder e.json {option}"));
    }
    folder.write("train.csv", "1,2,3\n4,5,7\n");
    folder.write("test.csv", "1,2\n");
    folder.ok("fit train.csv -o e.json --no-header --label 3");
    folder.ok("encode test.csv out.npz --encoder e.json");
}

#[test]
fn weights_and_query_ids_stay_in_libsvm() {
    let (folder, rows) = (Folder::new(), "1:0.5 qid:3 1:1 2:2\n0:2 qid:4 2:5\n");
    folder.write("t.libsvm", format!("1:0 qid:2 1:9\n{rows}"));
    folder.ok("fit t.libsvm --transform none -o e.json");
    assert_eq!(folder.ok("encode t.libsvm - --to libsvm --encoder e.json"), rows);
}

#[test]
fn a_column_that_first_occurs_late_is_not_lost() {
    let early = format!("{{\"x\":1,\"pad\":\"{}\"}}\n", "p".repeat(4000)).repeat(1200);
    let folder = Folder::new();
    folder.write("t.jsonl", format!("{early}{{\"x\":1,\"late\":5,\"label\":7}}\n"));
    folder.ok("fit t.jsonl --ignore pad --transform none -o e.json");
    let csv = folder.ok("encode t.jsonl - --to csv --encoder e.json");
    assert!(csv.starts_with("label,x,late\n") && csv.ends_with("\n7.0,1.0,5.0\n"), "{:.99}", csv);
}

#[test]
fn nothing_is_made_up_or_changed_unless_asked() {
    let folder = Folder::new();
    folder.write("train.csv", "a,b,y\n1,2,0\n3,4,1\n");
    folder.ok("fit train.csv --label y -o e.json");
    let encode = "encode test.csv out.pbr --encoder e.json";
    for (test, flag) in [
        ("a,B,y\n1,2,0\n", "--allow-absent"),
        ("a,b,y\n1,2,0\n3,4,\n", "--missing-label skip"),
        ("a,b,y\n1,2,16777217\n", "--lossy"),
    ] {
        folder.write("test.csv", test);
        folder.fails(encode, 1, &["test.csv", flag]);
        folder.ok(&format!("{encode} {flag}"));
        assert_eq!(folder.ok("cat out.pbr").lines().count(), 1);
    }
    folder.write("test.csv", "a,b\n1,2\n");
    folder.ok(encode);
    assert_eq!(
        folder.ok("convert out.pbr - --to csv").lines().next(),
        Some("features_0,features_1")
    );
}
