//! Every cut and a flip at every byte, of a small file of every format and codec.

use feedline::convert::{DataFiles, ReadOptions};
use feedline::{Context, ErrorKind, Result};

use crate::Folder;

/// What a format promises to notice. The manual's page of guarantees has the same table.
#[derive(Clone, Copy, PartialEq)]
enum Notices {
    /// Any cut, and any change of the data.
    All,
    /// Any change, and any cut but one between two records.
    Changes,
    Cuts,
    /// Some damage, but none by promise.
    Neither,
}

const CASES: [(&str, &str, Notices); 27] = [
    ("x.tfrecord", "", Notices::Changes),
    ("x.tfrecord.gz", "", Notices::All),
    ("x.tfrecord.zz", "", Notices::All),
    ("x.tfrecord.zst", "", Notices::All),
    ("x.pbr", "", Notices::Neither),
    ("x.pbr.gz", "", Notices::All),
    ("x.csv", "", Notices::Neither),
    ("x.csv.gz", "", Notices::All),
    ("x.csv.zst", "", Notices::All),
    ("x.libsvm", "", Notices::Neither),
    ("x.libsvm.gz", "", Notices::All),
    ("x.jsonl", "", Notices::Neither),
    ("x.jsonl.zst", "", Notices::All),
    ("x.npy", "", Notices::Cuts),
    ("x.npz", "", Notices::All),
    ("x.npz", "--compression gzip", Notices::All),
    ("x.parquet", "", Notices::Cuts),
    ("x.parquet", "--compression zstd", Notices::Cuts),
    ("x.mtx", "", Notices::Neither),
    ("x.mtx.gz", "", Notices::All),
    ("x.ijv", "", Notices::Neither),
    ("x.cell", "", Notices::Cuts),
    ("x.cell", "--compression snappy", Notices::Cuts),
    ("x.cell", "--compression bzip2", Notices::Cuts),
    ("x.bin", "", Notices::Cuts),
    ("x.bin", "--compression gzip", Notices::Cuts),
    ("x.bin", "--compression lz4", Notices::Cuts),
];

fn rows(folder: &Folder, name: &str) -> Result<Vec<String>> {
    let context = Context::new().with_threads(1);
    let mut lines = Vec::new();
    DataFiles::open([folder.0.path().join(name)], &ReadOptions::new(), &context)?
        .cat(None, &mut lines)?;
    Ok(String::from_utf8(lines).unwrap().lines().map(Into::into).collect())
}

#[test]
fn damage_is_an_error_with_a_place_wherever_the_format_can_tell() {
    let (mut faults, mut tried) = (Vec::new(), 0);
    for (name, flags, notices) in CASES {
        let folder = Folder::new();
        folder.write("table.csv", "a,b,label\n1.5,0,1\n-2.25,7,3\n");
        folder.ok(&format!("convert table.csv {name} {flags}"));
        let (sound, expected) = (folder.read(name), rows(&folder, name).unwrap());
        let metadata = folder
            .names()
            .contains(&format!("{name}.mtd"))
            .then(|| folder.read(&format!("{name}.mtd")));
        let cuts = (1..sound.len()).map(|end| (format!("cut{end}-{name}"), sound[..end].to_vec()));
        let flips = (0..sound.len()).map(|at| {
            let mut bytes = sound.clone();
            bytes[at] ^= 1 << (at % 8);
            (format!("flip{at}-{name}"), bytes)
        });
        let (mut all, mut refused) = (Vec::new(), Vec::new());
        for (variant, bytes) in cuts.chain(flips) {
            folder.write(&variant, bytes);
            metadata.iter().for_each(|metadata| folder.write(&format!("{variant}.mtd"), metadata));
            let is_cut = variant.starts_with("cut");
            let outcome = rows(&folder, &variant);
            let is_acceptable = match (&outcome, notices) {
                (Err(error), _) => {
                    refused.push(variant.clone());
                    error.position().file.is_some()
                        && !matches!(error.kind(), ErrorKind::Internal | ErrorKind::Usage)
                }
                (Ok(found), _) if *found == expected => true,
                (Ok(found), Notices::Changes) => is_cut && expected.starts_with(found),
                (Ok(_), _) => notices == Notices::Neither || (notices == Notices::Cuts && !is_cut),
            };
            if !is_acceptable {
                faults.push(format!("{variant} {flags}: {outcome:?}"));
            }
            all.push(variant);
        }
        let errors = folder.fails(&format!("verify --quiet {}", all.join(" ")), 1, &[]).errors;
        let unnamed =
            refused.iter().filter(|variant| !errors.contains(&format!("error: {variant}")));
        faults.extend(unnamed.map(|variant| format!("{variant} {flags}: verify does not name it")));
        tried += all.len();
    }
    println!("{tried} damaged files");
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}
