use feedline_columns::{Batch, Column, Strings, Values};
use feedline_convert::{InspectOptions, WriteOptions};
use serde_json::{Value, json};

use crate::{Folder, convert, open, write};

fn facts(path: impl AsRef<std::path::Path>, options: &InspectOptions) -> (Value, String) {
    let found = open(path).unwrap().inspect(options).unwrap();
    (serde_json::from_str(&found.to_json()).unwrap(), found.to_string())
}

#[test]
fn a_table_shows_its_shards_columns_labels_and_ranges() {
    let folder = Folder::new();
    let table = folder.file("in.csv", "x,z,y\n1.5,1,a\n,2,b\n4.5,3,a\n");
    let shards = folder.path("t@2.tfrecord.gz");
    convert(table, &shards, &WriteOptions::new()).unwrap();
    let (found, text) = facts(&shards, &InspectOptions::new().label("y"));
    let expected = [
        ("/format", json!("tfrecord")),
        ("/compression", json!("gzip")),
        ("/exact", json!(true)),
        ("/rows", json!(3)),
        ("/files/0/rows", json!(2)),
        ("/files/1/rows", json!(1)),
        ("/feature_dimension", json!(2)),
        ("/columns/0/type", json!("float32")),
        ("/columns/0/present", json!(2)),
        ("/columns/0/values", json!({"min": 1.5, "mean": 3.0, "max": 4.5})),
        ("/columns/1/histogram", json!({"start": 1.0, "width": 1.0, "counts": [1, 1, 1]})),
        ("/columns/2/common", json!([{"value": "a", "count": 2}, {"value": "b", "count": 1}])),
    ];
    for (path, value) in expected {
        assert_eq!(found.pointer(path), Some(&value), "{path}");
    }
    assert!(
        text.contains("a (2), b (1)") && text.contains("66.6%") && text.contains("1 to 2 rows")
    );
}

#[test]
fn a_large_file_is_sampled_and_says_so() {
    let (folder, rows) = (Folder::new(), 3000);
    let images = Values::Bytes(Strings::from_iter(vec![[0xff; 12_000]; rows]));
    let path = folder.path("large.tfrecord");
    write(
        &Batch::from_columns([("image", Column::scalars(images))]).unwrap(),
        &path,
        &WriteOptions::new(),
    )
    .unwrap();
    let (quick, text) = facts(&path, &InspectOptions::new());
    assert_eq!((&quick["exact"], &quick["rows"]), (&json!(false), &Value::Null));
    assert!(
        quick["rows_estimated"].as_u64().unwrap().abs_diff(3000) < 60
            && text.contains("an exact inspection")
    );
    assert_eq!(facts(&path, &InspectOptions::new().exact(true)).0["rows"], rows);
}

#[test]
fn a_matrix_shows_its_blocks_and_where_its_values_lie() {
    let folder = Folder::new();
    let market =
        folder.file("m.mtx", "%%MatrixMarket matrix coordinate real general\n2 3 1\n2 3 5\n");
    convert(market, folder.path("m.bin"), &WriteOptions::new().compression("snappy")).unwrap();
    let (found, text) = facts(folder.path("m.bin"), &InspectOptions::new());
    assert_eq!(found["density"], json!([[0.0, 0.0, 0.0], [0.0, 0.0, 1.0]]));
    assert_eq!(
        (&found["details"]["nnz"], &found["details"]["generation"]),
        (&json!(1), &json!("systemds"))
    );
    assert!(text.contains("snappy") && text.contains("│    ██│"), "{text}");
}

#[test]
fn no_control_code_from_a_file_is_shown() {
    let folder = Folder::new();
    let table = folder.file("in.csv", "\u{1b}[2Jname,b\n\u{9b}31m\u{202e},1\n");
    let (_, text) = facts(table, &InspectOptions::new());
    assert!(text.contains(r"\u{1b}[2Jname") && !text.contains(['\u{1b}', '\u{9b}', '\u{202e}']));
}
