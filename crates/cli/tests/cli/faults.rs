//! Signals, full disks, and inputs that ask for too much.
#![cfg(unix)]

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::{Folder, Outcome, vectors};

type Files = BTreeMap<String, Vec<u8>>;

impl Folder {
    /// The files whose names start with `prefix`, and those in such folders.
    fn files(&self, prefix: &str) -> Files {
        let mut files = Files::new();
        for name in self.names().into_iter().filter(|name| name.starts_with(prefix)) {
            match self.0.path().join(&name).read_dir() {
                Ok(parts) => files.extend(parts.map(|part| {
                    let part = format!("{name}/{}", part.unwrap().file_name().display());
                    (part.clone(), self.read(&part))
                })),
                Err(_) => drop(files.insert(name.clone(), self.read(&name))),
            }
        }
        files
    }

    /// Runs the command in a shell, after `setup`.
    fn run_after(&self, setup: &str, arguments: &str) -> Outcome {
        let script = format!("{setup} \"$0\" --threads 1 --no-sync {arguments}");
        let mut shell = Command::new("sh");
        shell.current_dir(&self.0).args(["-c", &script, env!("CARGO_BIN_EXE_feedline")]);
        Outcome::of(&mut shell)
    }
}

/// Each writing command, as a run that makes an earlier output and the run that replaces it.
const WRITERS: [(&str, &str); 9] = [
    ("convert small.csv out.pbr", "convert large.csv out.pbr"),
    ("convert small.csv out@5.tfrecord.gz", "convert large.csv out@3.tfrecord.gz"),
    ("convert small.csv out.parquet", "convert large.csv out.parquet --shuffle --memory 64K"),
    ("convert small.csv out --to ijv", "convert large.csv out --to binary-cell --shards 3"),
    ("cumulative sum small.csv out.bin", "cumulative sum large.csv out.bin"),
    ("fit small.csv -o out.json", "fit large.csv -o out.json"),
    ("encode small.csv out.npz --encoder e.json", "encode large.csv out.npz --encoder e.json"),
    (
        "variants merge calls.tfrecord --header header.vcf -o out.vcf.gz",
        "variants merge blocks.tfrecord@2.gz --header header.vcf -o out.vcf.gz",
    ),
    (
        "variants gvcf --calls calls.tfrecord --blocks blocks.tfrecord@2.gz --reference ref.fa \
         --vcf out.vcf --gvcf out.g.vcf.gz --somatic",
        "variants gvcf --calls calls.tfrecord --blocks blocks.tfrecord@2.gz --reference ref.fa \
         --vcf out.vcf --gvcf out.g.vcf.gz",
    ),
];

fn with_inputs() -> Folder {
    let folder = Folder::copy_of(&vectors("variant-merge").join("gvcf/splits"));
    let rows = (0..8000).map(|row| format!("{row}.5,{},1\n", row * row % 977));
    folder.write("large.csv", "a,b,label\n".to_owned() + &String::from_iter(rows));
    folder.write("small.csv", "a,b,label\n1,2,0\n3,5,1\n");
    folder.ok("fit small.csv --label label -o e.json");
    folder
}

#[test]
fn a_signal_at_any_moment_leaves_the_old_output_or_the_new_and_never_a_mixture() {
    const MOMENTS: u32 = 8;
    for (earlier, later) in WRITERS {
        let folder = with_inputs();
        let start = Instant::now();
        folder.ok(later);
        let (duration, new) = (start.elapsed(), folder.files("out"));
        for (moment, signal) in (1..=MOMENTS).flat_map(|moment| [(moment, "INT"), (moment, "KILL")])
        {
            folder.ok(earlier);
            let (old, litter) = (folder.files("out"), folder.files("."));
            let mut child = folder.command(later).stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(duration * moment / MOMENTS);
            folder.run_after(&format!("kill -{signal} {}; :", child.id()), "");
            child.wait().unwrap();

            let left = folder.files("out");
            let is_part_of =
                |whole: &Files| left.iter().all(|(name, bytes)| whole.get(name) == Some(bytes));
            // Only a kill between the renames of a set can leave it incomplete.
            let is_incomplete =
                signal == "KILL" && new.len() > 1 && (is_part_of(&old) || is_part_of(&new));
            assert!(
                left == old || left == new || is_incomplete,
                "{later}: {signal} {:?}",
                left.keys()
            );
            assert!(signal == "KILL" || folder.files(".") == litter, "{later}: Ctrl-C left litter");
        }
    }
}

#[test]
fn a_full_disk_is_an_error_that_leaves_the_old_output_and_no_litter() {
    for (earlier, later) in WRITERS {
        let folder = with_inputs();
        folder.ok(earlier);
        let before = folder.files("");
        // No file may grow at all, which fails a write as a full disk does.
        let outcome = folder.run_after("trap '' XFSZ; ulimit -f 0;", later);
        assert!(
            outcome.status == Some(1) && outcome.errors.contains("too large"),
            "{later}: {outcome:?}"
        );
        assert!(folder.files("") == before, "{later}");
    }
}

#[test]
fn an_output_that_cannot_be_made_is_named() {
    let folder = with_inputs();
    folder.fails("convert small.csv absent/out.csv", 1, &["absent/out.csv"]);
    folder.fails("convert small.csv small.csv/out@2.csv", 1, &["small.csv/out"]);
    if cfg!(target_os = "linux") {
        folder.fails("convert small.csv /dev/full --to csv", 1, &["/dev/full", "No space"]);
    }
}

#[test]
fn an_input_is_not_harmed_through_a_link_and_a_folder_keeps_what_is_no_part() {
    let folder = with_inputs();
    std::os::unix::fs::symlink("small.csv", folder.0.path().join("link.csv")).unwrap();
    folder.ok("convert small.csv link.csv --columns b");
    assert_eq!(folder.text("small.csv"), "b\n2\n5\n");

    folder.ok("convert small.csv matrix --to ijv --shards 2");
    folder.write("matrix/notes.txt", "mine");
    let before = folder.files("matrix");
    assert_eq!(
        folder.run("convert small.csv matrix --to ijv").status.map(|status| status > 0),
        Some(true)
    );
    assert_eq!(folder.files("matrix"), before);
}

#[test]
fn an_input_that_asks_for_too_much_is_refused_quickly_and_in_little_memory() {
    let folder = Folder::copy_of(&vectors("tfrecord").join("damaged"));
    let huge_length = folder
        .names()
        .into_iter()
        .find(|name| name.starts_with("length_2") && name.ends_with("tfrecord"));
    let market = "%%MatrixMarket matrix coordinate real general\n1000000 1000000 1\n7 7 1\n";
    folder.write("huge.mtx", market);
    let header = "{'descr': '<f8', 'fortran_order': False, 'shape': (1000000000, 1000000)}\n";
    folder.write(
        "huge.npy",
        [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes()].concat(),
    );
    folder.write("deep.jsonl", format!("{{\"a\":{}", "[".repeat(1_000_000)));
    folder.write("deep.pbr", [&b"\x0a\x23\xd7\xce\0\0\x10\0"[..], &[0x0b; 1 << 20]].concat());
    folder.write("wide.csv", "1,".repeat(5000));
    folder.write("wide.libsvm", "1 900000000:1\n");
    let endless = "yes | tr -d '\\n' |";
    let cases = [
        ("", format!("count {}", huge_length.unwrap()), "--max-record-size"),
        ("", "convert huge.mtx out.csv".into(), "--max-cells"),
        ("", "convert huge.mtx out.npy".into(), "--max-cells"),
        ("", "cumulative sum huge.mtx out.bin".into(), "--max-cells"),
        ("", "convert huge.npy out.csv".into(), "huge.npy"),
        ("", "convert wide.libsvm out.csv".into(), "--max-columns"),
        ("", "count wide.csv --max-columns 1000".into(), "--max-columns"),
        ("", "count deep.jsonl".into(), "--max-nesting"),
        ("", "verify deep.pbr".into(), "nested too deeply"),
        ("", "verify x@4000000000".into(), "x-0000000000-of-4000000000"),
        ("", "convert wide.csv x@4000000000.csv".into(), "number of shards"),
        (endless, "count - --from csv --max-line-length 4M".into(), "--max-line-length"),
        (
            &format!("{endless} gzip |"),
            "count - --from jsonl --max-line-length 4M".into(),
            "--max-line-length",
        ),
    ];
    for (pipe, arguments, cause) in cases {
        // At most 20 seconds of processor, 600 MB of addresses and 50 MB of output.
        let outcome = folder.run_after(
            &format!("ulimit -t 20; ulimit -v 600000; ulimit -f 100000; {pipe}"),
            &arguments,
        );
        assert!(
            matches!(outcome.status, Some(1 | 2)) && outcome.errors.contains(cause),
            "{arguments}: {outcome:?}"
        );
    }
    folder.ok("convert huge.mtx out.cell");
}
