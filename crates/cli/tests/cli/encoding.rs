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
            let ours = folder.ok("encode table.csv - --to csv --encoder encoder.json");
            let name = folder.names().into_iter().rfind(|name| {
                [format!("{part}.h2o.csv"), format!("{part}.want.csv")].contains(name)
            });
            let expected = folder.text(&name.unwrap());
            let kept: Vec<_> =
                expected.lines().filter_map(|line| line.strip_prefix("1,")).collect();
            assert!(ours.starts_with("label,") && ours.lines().count() == kept.len() + 1, "{case}");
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
fn a_row_of_bare_delimiters_is_skipped_with_a_note_or_kept() {
    let folder = Folder::new();
    folder.write("train.csv", "a,b\n1,2\n3,4\n");
    folder.write("test.csv", "a,b\n1,2\n,\n3,4\n");
    folder.ok("fit train.csv -o e.json");
    let skipped = folder.run("encode test.csv - --to csv --encoder e.json");
    assert_eq!(skipped.out.lines().count(), 3);
    assert!(skipped.errors.contains("--keep-empty-rows"), "{}", skipped.errors);
    let kept = folder.ok("encode test.csv - --to csv --encoder e.json --keep-empty-rows");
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
    let errors = folder.run(&encode("upper.csv")).errors;
    assert!(errors.contains("column \"y\": the encoder has no level \"FALSE\""), "{errors}");

    folder.ok(&format!("fit t.csv --label y --transform none -o e.json {as_bool}"));
    let numbers = "label,b\n0.0,1.0\n1.0,0.0\n";
    assert_eq!(folder.ok(&encode("t.parquet")), numbers);
    assert_eq!(folder.ok(&encode(&format!("t.csv {as_bool}"))), numbers);
    folder.fails(&encode("t.csv"), 1, &["--column-type NAME=bool"]);
}
