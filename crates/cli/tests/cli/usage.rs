//! Exit statuses, pipes, and outputs that must not be harmed.

use std::io::{Read, Write};
use std::process::Stdio;

use crate::Folder;

fn with_table() -> Folder {
    let folder = Folder::new();
    folder.write("t.csv", "age,name,label\n30,ann,1\n41,bob,\n");
    folder
}

#[test]
fn bad_data_ends_with_1_and_bad_usage_with_2_and_neither_leaves_a_trace() {
    let folder = with_table();
    folder.write("out.pbr", "earlier");
    let cases: [(&str, i32, &[&str]); 11] = [
        ("convert t.csv out.pbr --label lable", 1, &["\"lable\"", "did you mean \"label\"?"]),
        ("convert t.csv out.pbr", 1, &["\"name\"", "--columns"]),
        (
            "convert t.csv out.pbr --columns age --label label",
            1,
            &["t.csv: line 3", "label is missing"],
        ),
        ("convert absent.csv out.pbr", 1, &["absent.csv"]),
        ("convert t@2.csv out.pbr", 1, &["t-00000-of-00002.csv", "missing"]),
        ("convert t.csv out.pbr --to sagemacker", 2, &["did you mean \"sagemaker\"?"]),
        ("convert t.csv out", 2, &["--to"]),
        ("convert t.csv out.csv --compression gzpi", 2, &["did you mean \"gzip\"?"]),
        ("convert t.csv - --to csv --shards 2", 2, &["pipe"]),
        ("convert t.csv", 2, &["an input and an output"]),
        ("index t.csv", 1, &["no index"]),
    ];
    for (arguments, status, parts) in cases {
        assert_eq!(folder.fails(arguments, status, parts).out, "");
        assert_eq!((folder.names().len(), folder.text("out.pbr")), (2, "earlier".into()));
    }
}

#[test]
fn a_forgotten_output_does_not_eat_the_last_shard() {
    let folder = with_table();
    folder.ok("convert t.csv t@3.tfrecord");
    let shards = folder.names()[..3].join(" ");
    folder.fails(&format!("convert {shards}"), 2, &["t-00002-of-00003.tfrecord", "--force"]);
    assert_eq!(folder.ok("count t-00002-of-00003.tfrecord"), "0\n");
    folder.ok(&format!("convert {shards} --force"));
    assert_eq!(folder.ok("count t-00002-of-00003.tfrecord"), "2\n");
}

#[test]
fn verify_names_each_bad_file_and_no_other() {
    let folder = with_table();
    folder.ok("convert t.csv t@4.tfrecord.gz");
    folder.write("t-00000-of-00004.tfrecord.gz", "\0\u{1}noise");
    folder
        .write("t-00001-of-00004.tfrecord.gz", &folder.read("t-00001-of-00004.tfrecord.gz")[..30]);
    std::fs::remove_file(folder.0.path().join("t-00003-of-00004.tfrecord.gz")).unwrap();
    let bad = ["t-00000", "t-00001", "t-00003", "3 of 5 files"];
    let errors = folder.fails("verify t@4.tfrecord.gz t.csv", 1, &bad).errors;
    assert!(!errors.contains("t-00002") && !errors.contains("t.csv"), "{errors}");
}

#[test]
fn pipes_work_at_both_ends() {
    let folder = with_table();
    let mut bytes = folder.read("t.csv");
    for format in ["tfrecord --compression gzip", "parquet", "jsonl --compression zstd", "csv"] {
        let mut command = folder.command(&format!("convert - - --to {format}"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(&bytes).unwrap();
        bytes = child.wait_with_output().unwrap().stdout;
    }
    assert_eq!(String::from_utf8(bytes).unwrap(), folder.text("t.csv"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = Folder::new();
    folder.write("long.csv", "x\n".to_owned() + &"12345\n".repeat(100_000));
    folder.ok("convert long.csv long.tfrecord");
    for arguments in ["cat long.csv", "cat long.tfrecord", "convert long.csv - --to mtx"] {
        let mut command = folder.command(arguments);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]), "{arguments}");
    }
}

#[test]
fn notes_go_to_standard_error_unless_quiet_and_hold_no_control_code() {
    let folder = Folder::new();
    folder.write("\u{1b}[2J.csv", "a;b\n1,5;2\n");
    let outcome = folder.run("count *.csv");
    assert!(
        outcome.out == "1\n" && outcome.errors.starts_with(r"note: \u{1b}[2J.csv"),
        "{outcome:?}"
    );
    assert_eq!(folder.run("count *.csv --quiet").errors, "");
}

#[test]
fn every_command_has_an_example_completions_and_a_man_page() {
    let folder = Folder::new();
    let completions = folder.ok("completions bash");
    folder.ok("man .");
    let commands = "inspect,count,verify,cat,index,convert,cumulative,fit,encode,variants merge,variants gvcf,variants postprocess";
    for command in commands.split(',') {
        assert!(
            folder.ok(&format!("{command} --help")).contains(&format!("\n  feedline {command} "))
        );
        assert!(completions.contains(command.split(' ').next_back().unwrap()));
        assert!(
            folder.text(&format!("feedline-{}.1", command.replace(' ', "-"))).contains("threads")
        );
    }
}

#[test]
fn what_a_user_may_have_overlooked_is_said() {
    let folder = Folder::new();
    folder.write("t.csv", "a,y\n1,0\n2,1\n3,0\n");
    let some_shards = "t-00000-of-00003.pbr t-00002-of-00003.pbr";
    for (arguments, said) in [
        ("convert t.csv t.pbr", "every column is a feature"),
        ("convert t.csv t.pbr --label y --shards 3", "wrote 3 rows to the shards of t.pbr"),
        (&format!("count {some_shards}"), "only 2 of 3 shards"),
        (&format!("verify {some_shards}"), "only 2 of 3 shards"),
    ] {
        let outcome = folder.run(arguments);
        assert!(outcome.status == Some(0) && outcome.errors.contains(said), "{outcome:?}");
    }
    folder.fails("convert t.csv t.tfrecord --dtype float64", 2, &["no effect on tfrecord"]);
    folder.fails("convert t.csv absent/t.pbr", 1, &["make its folder first"]);
}
