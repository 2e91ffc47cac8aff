use base64::prelude::*;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Folder, json_lines, vectors};

fn digests_of_payloads(raw_lines: &str) -> Vec<Value> {
    let digest = |line: &Value| {
        let payload = BASE64_STANDARD.decode(line["base64"].as_str().unwrap()).unwrap();
        assert_eq!(line["length"], payload.len() as f32);
        format!("{:x}", Sha256::digest(payload)).into()
    };
    json_lines(raw_lines).iter().map(digest).collect()
}

fn expected_digests(lines: &str) -> Vec<Value> {
    json_lines(lines).iter().map(|line| line["sha256"].clone()).collect()
}

#[test]
fn a_table_becomes_the_bytes_that_sagemakers_writers_give() {
    let folder = Folder::copy_of(&vectors("recordio"));
    folder.write("table.csv", "a,y,b\n1,1,2\n");
    folder.ok("convert table.csv train.pbr --label y");
    let record = b"\x0a\x23\xd7\xce\x2c\0\0\0\
        \x0a\x16\x0a\x06values\x12\x0c\x12\x0a\x0a\x08\0\0\x80\x3f\0\0\0\x40\
        \x12\x12\x0a\x06values\x12\x08\x12\x06\x0a\x04\0\0\x80\x3f";
    assert_eq!(folder.read("train.pbr"), record);

    let journeys = [
        ("sdk_dense_f32", "between.csv", ""),
        ("sdk_dense_f32", "between@3.tfrecord.gz", ""),
        ("sdk_dense_special", "between.jsonl", ""),
        ("sdk_dense_f64", "between.npz", "--dtype float64 --label-type int32"),
        ("sdk_sparse_f32", "between.libsvm", "--width 1000000"),
        ("sdk_sparse_f32", "between.tfrecord", ""),
        ("sdk_sparse_awkward", "between.jsonl", ""),
    ];
    for (name, between, flags) in journeys {
        folder.ok(&format!("convert {name}.pbr {between}"));
        folder.ok(&format!("convert {between} back.pbr {flags}"));
        assert!(folder.read("back.pbr") == folder.read(&format!("{name}.pbr")), "{name} {between}");
    }
}

#[test]
fn cat_prints_every_recordio_file_as_its_original_reads_it() {
    let folder = Folder::copy_of(&vectors("recordio"));
    let names = folder.names();
    let stems = |suffix| names.iter().filter_map(move |name| name.strip_suffix(suffix));
    for name in stems(".pbr") {
        let printed = json_lines(&folder.ok(&format!("cat {name}.pbr")));
        assert_eq!(printed, json_lines(&folder.text(&format!("{name}.jsonl"))), "{name}");
    }
    for name in stems(".rec") {
        let expected = expected_digests(&folder.text(&format!("{name}.raw.jsonl")));
        assert_eq!(digests_of_payloads(&folder.ok(&format!("cat {name}.rec --as raw"))), expected);
        assert_eq!(folder.ok(&format!("count {name}.rec")), format!("{}\n", expected.len()));
    }
    let images = json_lines(&folder.ok("cat mx_images.rec --as image --limit 5"));
    assert_eq!(images, json_lines(&folder.text("mx_images.images.jsonl"))[..5]);
    assert!(stems(".pbr").count() > 20 && stems(".rec").count() > 10);
}

#[test]
fn payloads_are_copied_in_the_framing_of_each_original() {
    let folder = Folder::copy_of(&vectors("recordio"));
    folder.ok("convert sdk_magic.rec raw.tfrecord");
    folder.ok("convert raw.tfrecord escaped.rec");
    assert!(folder.read("escaped.rec") == folder.read("mx_magic.rec"));
    folder.ok("convert mx_magic_records.pbr plain.pbr");
    assert!(folder.read("plain.pbr") == folder.read("sdk_magic.pbr"));
}

#[test]
fn damaged_recordio_gives_its_sound_records_and_then_the_place() {
    let folder = Folder::copy_of(&vectors("recordio").join("damaged"));
    folder.write("earlier.tfrecord", "untouched");
    for case in json_lines(&folder.text("expected.jsonl")) {
        let [good, offset] =
            ["good_records", "bad_record_offset"].map(|key| case[key].as_f64().unwrap());
        let file = case["file"].as_str().unwrap();
        let place = format!("{file}: record {good}, offset {offset}:");
        assert_eq!(
            folder.fails(&format!("cat {file}"), 1, &[&place]).out.lines().count(),
            good as usize
        );
        folder.fails(&format!("verify {file}"), 1, &[&place]);
        folder.fails(&format!("convert {file} earlier.tfrecord"), 1, &[&place]);
        folder.fails(&format!("convert {file} earlier.tfrecord --to recordio"), 1, &[&place]);
    }
    assert_eq!(folder.text("earlier.tfrecord"), "untouched");
    let salvaged = folder.run("count bad_magic.pbr --salvage");
    assert!(salvaged.out == "4\n" && salvaged.errors.contains("at offset 208"), "{salvaged:?}");
}

#[test]
fn every_tfrecord_case_ends_as_its_verdict_says() {
    let (root, folder) = (vectors("tfrecord"), Folder::new());
    let cases = std::fs::read_to_string(root.join("cases.tsv")).unwrap();
    let mut rows = cases.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    let header = rows.next().unwrap();
    for row in rows {
        let field = |name| row[header.iter().position(|known| *known == name).unwrap()];
        // The command finds the compression by itself, so it cannot be told a wrong one.
        if field("file").contains("_read_as_") {
            continue;
        }
        let name = field("file").replace('/', "-");
        folder.write(&name, std::fs::read(root.join(field("file"))).unwrap());
        if field("verdict") != "ok" {
            folder.fails(&format!("verify {name}"), 1, &[&name, "offset"]);
            continue;
        }
        assert_eq!(folder.ok(&format!("count {name}")).trim(), field("records"), "{name}");
        let expected = std::fs::read_to_string(root.join(field("expected"))).unwrap_or_default();
        if field("kind") == "raw" {
            let printed = folder.ok(&format!("cat {name} --as raw"));
            assert_eq!(digests_of_payloads(&printed), expected_digests(&expected), "{name}");
        } else {
            assert_eq!(
                json_lines(&folder.ok(&format!("cat {name}"))),
                json_lines(&expected),
                "{name}"
            );
        }
    }
}

#[test]
fn an_index_has_the_originals_bytes_and_shows_a_cut_between_records() {
    let folder = Folder::copy_of(&vectors("tfrecord").join("raw"));
    folder.write("copy.tfrecord", folder.read("basic.tfrecord"));
    folder.ok("index copy.tfrecord");
    assert_eq!(folder.text("copy.tfrecord.idx"), folder.text("basic.tfrecord.idx"));
    folder.write("copy.tfrecord", &folder.read("basic.tfrecord")[..33]);
    folder.fails("verify copy.tfrecord", 1, &["copy.tfrecord.idx"]);

    let folder = Folder::copy_of(&vectors("recordio"));
    folder.write("copy.rec", folder.read("mx_magic.rec"));
    folder.ok("index copy.rec");
    assert_eq!(folder.text("copy.idx"), folder.text("mx_magic.idx"));
}
