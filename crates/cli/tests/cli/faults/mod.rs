//! Every writing command under faults, and readers under theirs.
#![cfg(unix)]

mod limits;
mod outputs;
mod readers;
mod steps;

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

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

/// A command that replaces the files whose names start with `out`.
#[derive(Clone, Copy)]
struct Writer {
    /// The runs that make the old files.
    earlier: &'static [&'static str],
    later: &'static str,
    /// A run that reads all that a kill could leave incomplete.
    read: Option<&'static str>,
}

impl Writer {
    const fn new(earlier: &'static [&'static str], later: &'static str) -> Self {
        Self { earlier, later, read: None }
    }

    const fn read_by(self, read: &'static str) -> Self {
        Self { read: Some(read), ..self }
    }

    /// The inputs and the old files.
    fn folder(self, rows: usize) -> Folder {
        let folder = with_inputs(rows);
        self.earlier.iter().for_each(|run| drop(folder.ok(run)));
        folder
    }

    fn trial(self, rows: usize) -> Trial {
        Trial::new(self, self.folder(rows), |folder| drop(folder.ok(self.later)))
    }
}

const WRITERS: [Writer; 17] = [
    Writer::new(&["convert small.csv out.pbr"], "convert large.csv out.pbr"),
    Writer::new(
        &["convert small.csv out.parquet"],
        "convert large.csv out.parquet --shuffle --memory 64K",
    ),
    Writer::new(&["convert small.csv out@5.tfrecord.gz"], "convert large.csv out@3.tfrecord.gz")
        .read_by("cat out*.gz"),
    Writer::new(&["convert small.csv out@2.pbr", "index out@2.pbr"], "convert large.csv out@2.pbr")
        .read_by("cat out*.pbr"),
    Writer::new(
        &["convert small.csv out --to ijv"],
        "convert large.csv out --to binary-cell --shards 3",
    )
    .read_by("cat out"),
    Writer::new(
        &["convert small.csv out --to ijv --shards 3"],
        "convert large.csv out --to ijv --shards 2",
    )
    .read_by("cat out"),
    Writer::new(&["convert small.csv out --to ijv --shards 2"], "convert large.csv out --to mtx")
        .read_by("cat out"),
    Writer::new(&["convert small.csv out --to ijv --shards 2"], "convert large.csv out --to ijv")
        .read_by("cat out"),
    Writer::new(&["convert small.csv out.ijv"], "convert large.csv out.ijv").read_by("cat out.ijv"),
    Writer::new(&["convert large.csv out.tfrecord"], "index out.tfrecord"),
    Writer::new(&["convert large.csv out.pbr"], "index out.pbr"),
    Writer::new(&["cumulative sum small.csv out.bin"], "cumulative sum large.csv out.bin")
        .read_by("cat out.bin"),
    Writer::new(&["fit small.csv -o out.json"], "fit large.csv -o out.json"),
    Writer::new(
        &["encode small.csv out.npz --encoder e.json"],
        "encode large.csv out.npz --encoder e.json",
    ),
    Writer::new(
        &[
            "variants merge calls.tfrecord --header header.vcf -o out.tfrecord",
            "index out.tfrecord",
        ],
        "variants merge blocks.tfrecord@2.gz --header header.vcf -o out.tfrecord",
    ),
    Writer::new(
        &["variants merge calls.tfrecord --header header.vcf -o out.vcf.gz"],
        "variants merge blocks.tfrecord@2.gz --header header.vcf -o out.vcf.gz",
    ),
    Writer::new(
        &["variants gvcf --calls calls.tfrecord --blocks blocks.tfrecord@2.gz --reference ref.fa \
           --vcf out.vcf --gvcf out.g.vcf.gz --somatic"],
        "variants gvcf --calls calls.tfrecord --blocks blocks.tfrecord@2.gz --reference ref.fa \
         --vcf out.vcf --gvcf out.g.vcf.gz",
    ),
];

fn with_inputs(rows: usize) -> Folder {
    let folder = Folder::copy_of(&vectors("variant-merge").join("gvcf/splits"));
    let rows = (0..rows).map(|row| format!("{row}.5,{},1\n", row * row % 977));
    folder.write("large.csv", "a,b,label\n".to_owned() + &String::from_iter(rows));
    folder.write("small.csv", "a,b,label\n1,2,0\n3,5,1\n7,8,1\n");
    folder.ok("fit small.csv --label label -o e.json");
    folder
}

/// A writer that is tried again and again, with the two states that it may leave.
struct Trial {
    writer: Writer,
    folder: Folder,
    old: Files,
    new: Files,
    /// What its `read` prints of each.
    rows: [Option<String>; 2],
}

impl Trial {
    fn new(writer: Writer, folder: Folder, replace: impl FnOnce(&Folder)) -> Self {
        let state = || (folder.files("out"), writer.read.map(|read| folder.ok(read)));
        let (old, old_rows) = state();
        replace(&folder);
        let (new, new_rows) = state();
        assert!(old != new);
        Self { writer, folder, old, new, rows: [old_rows, new_rows] }
    }

    /// Brings back the old files, and no others.
    fn reset(&self) {
        for name in
            self.folder.names().iter().filter(|n| n.starts_with("out") || n.starts_with('.'))
        {
            let path = self.folder.0.path().join(name);
            fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
        }
        for (name, bytes) in &self.old {
            fs::create_dir_all(self.folder.0.path().join(name).parent().unwrap()).unwrap();
            self.folder.write(name, bytes);
        }
    }

    #[track_caller]
    fn assert_whole_and_tidy(&self, fault: &str) {
        let (left, later) = (self.folder.files("out"), self.writer.later);
        assert!(left == self.old || left == self.new, "{later}: {fault}: {:?}", left.keys());
        assert!(self.folder.files(".").is_empty(), "{later}: {fault} left litter");
    }

    /// One file is whole. A set may lack some, but then it cannot be read as other rows, and
    /// `finish` completes it.
    #[track_caller]
    fn assert_no_mixture(&self, fault: &str) {
        let (mut left, later) = (self.folder.files("out"), self.writer.later);
        let marker = left.keys().find(|name| name.ends_with(".feedline-unfinished")).cloned();
        left.retain(|name, _| Some(name) != marker.as_ref() && !name.contains("/.feedline-"));
        let is_part_of = |whole: &Files| {
            let is_set = self.old.len().max(self.new.len()) > 1;
            left == *whole
                || is_set && left.iter().all(|(name, bytes)| whole.get(name) == Some(bytes))
        };
        let names = left.keys();
        assert!(is_part_of(&self.old) || is_part_of(&self.new), "{later}: {fault}: {names:?}");
        if let Some(Outcome { status, out, .. }) =
            self.writer.read.map(|read| self.folder.run(read))
        {
            let is_sound = status == Some(1) || status == Some(0) && self.rows.contains(&Some(out));
            assert!(is_sound, "{later}: {fault}: {names:?} are read as other rows");
        }
        if let Some(marker) = marker {
            self.folder.ok(&format!("finish {marker}"));
            assert!(self.folder.files("out") == self.new, "{later}: {fault}: not finished");
        } else {
            assert!(left == self.old || left == self.new, "{later}: {fault}: {names:?}");
        }
    }
}
