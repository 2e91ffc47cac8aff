//! Flags come from the libraries' declarations, and none is accepted and then ignored.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use feedline::batch_iterator::{BatchOptions, DatasetOptions, StreamBatchOptions, StreamOptions};
use feedline::io::options::Options;

use crate::Folder;

fn with_table() -> Folder {
    let folder = Folder::new();
    folder.write("t.csv", "a,y\n1,0\n2,1\n");
    folder
}

#[test]
fn flags_may_stand_between_paths() {
    let folder = with_table();
    folder.ok("convert t.csv last.pbr --label y");
    folder.ok("convert t.csv --label y between.pbr");
    assert_eq!(folder.read("between.pbr"), folder.read("last.pbr"));
    folder.ok("convert t.csv --shuffle t.csv --columns a twice.jsonl");
    assert_eq!(folder.ok("count twice.jsonl"), "4\n");
    folder.fails("convert t.csv", 2, &["an input and an output"]);
}

#[test]
fn a_flag_without_effect_is_refused_before_any_output() {
    let folder = with_table();
    for name in ["t.parquet", "t.npy", "t.bin", "t.tfrecord", "t.jsonl"] {
        folder.ok(&format!("convert t.csv {name}"));
    }
    let before = folder.names();
    for (arguments, message) in [
        ("t.parquet o.csv --delimiter ;", "--delimiter has no effect on parquet; it is for csv"),
        ("t.parquet o.csv --na x", "--na has no effect on parquet"),
        ("t.tfrecord o.csv --no-header", "--header has no effect on tfrecord"),
        ("t.npy o.csv --salvage", "--salvage has no effect on npy"),
        ("t.bin o.csv --decimal-comma", "--decimal-comma has no effect on binary-block"),
        ("t.jsonl o.csv --shape 2x2", "--shape has no effect on jsonl"),
        ("t.csv o.csv --index-base 0", "--index-base has no effect on csv"),
        ("t.csv o.csv --dtype float64", "--dtype has no effect on csv"),
        ("t.csv o.pbr --weights a", "--weights has no effect on sagemaker; it is for libsvm"),
        ("t.csv o.jsonl --row-group-rows 5", "--row-group-rows has no effect on jsonl"),
        ("t.csv o.ijv --block-size 5", "--block-size has no effect on ijv"),
        ("t.csv o.bin --codec-mode block", "--codec-mode has no effect without --compression"),
        ("t.csv o.csv --level 3", "--level has no effect without --compression"),
        ("t.csv o.csv --seed 3", "--seed has no effect without --shuffle"),
    ] {
        folder.fails(&format!("convert {arguments}"), 2, &[message]);
    }
    assert_eq!(folder.names(), before);
}

#[test]
fn a_label_goes_first_in_csv() {
    assert_eq!(with_table().ok("convert t.csv - --to csv --label y"), "y,a\n0,1\n1,2\n");
}

#[test]
fn fit_takes_missing_spellings_for_any_format() {
    let folder = Folder::new();
    folder.write("t.csv", "c,y\na,0\nnone,1\n");
    folder.ok("convert t.csv t.parquet");
    for name in ["t.csv", "t.parquet"] {
        folder.ok(&format!("fit {name} --label y --na none -o e.json"));
        let rows = folder.ok(&format!("encode {name} - --to csv --encoder e.json"));
        assert_eq!(rows, "label,c.a,c.missing(NA)\n0.0,1.0,0.0\n1.0,0.0,1.0\n");
    }
}

#[test]
fn help_gives_defaults_choices_and_formats() {
    let help = Folder::new().ok("convert --help");
    let help = Vec::from_iter(help.split_whitespace()).join(" ");
    for part in ["[default: 256M]", "[possible values: sample, all]", "[formats: parquet]"] {
        assert!(help.contains(part), "{part} is not in {help}");
    }
}

fn sources_in(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources_in(&path) } else { vec![path] }).collect()
}

/// A hint that spells a flag would mislead a Python user, and one with a wrong name anybody.
#[test]
fn libraries_name_only_options_that_exist_and_spell_no_flag() {
    let commands = [
        "convert",
        "inspect",
        "index",
        "fit",
        "encode",
        "variants merge",
        "variants gvcf",
        "variants postprocess",
    ];
    let help = commands.map(|command| Folder::new().ok(&format!("{command} --help"))).concat();
    let flags = help.split_whitespace().filter_map(|word| word.strip_prefix("--"));
    let known =
        BTreeSet::from_iter(flags.map(|flag| flag.trim_start_matches("no-").replace('-', "_")));
    // The command makes no datasets, streams or batches.
    let unflagged = <(DatasetOptions, BatchOptions)>::declarations();
    let unflagged = [unflagged, <(StreamOptions, StreamBatchOptions)>::declarations()].concat();
    let unflagged = Vec::from_iter(unflagged.iter().map(|option| option.name));

    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut faults = Vec::new();
    for path in sources_in(crates) {
        let parts = Vec::from_iter(path.strip_prefix(crates).unwrap().iter());
        if parts[0] == "cli" || parts[1] != "src" || parts.contains(&"options".as_ref()) {
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
            let named = line.split('`').skip(1).step_by(2).filter_map(|code| code.split_once('='));
            let mut named = named.map(|(name, _)| name).filter(|name| !name.contains(['{', ' ']));
            let is_unknown = named.any(|name| !known.contains(name) && !unflagged.contains(&name));
            let spells_flag =
                known.iter().any(|name| line.contains(&format!("--{}", name.replace('_', "-"))));
            if is_unknown || spells_flag {
                faults.push(format!("{}: {}", path.display(), line.trim()));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
