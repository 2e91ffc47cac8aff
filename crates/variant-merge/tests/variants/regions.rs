//! Regions, with an index and without, and the indexing of files that have none.

use std::fs;
use std::path::Path;

use feedline_variant_merge::{
    ErrorKind, Input, MergeOptions, Regions, Result, VcfWriteOptions, index, merge,
};

use crate::damage::damaged;
use crate::support::*;

/// The contig and position of each record in the regions.
fn found(file: &Path, regions: &str) -> Result<String> {
    let options = MergeOptions::new().regions(Regions::named([regions]));
    let text = merged_text([Input::from_path(file)?], "out.vcf", &options)?;
    Ok(String::from_iter(
        record_lines(&text).iter().flat_map(|line| line.split('\t').take(2).chain([" "])),
    ))
}

#[test]
fn htslibs_indexes_give_the_records_that_overlap() {
    let cases = [
        ("a", "a7 "),
        ("b:36", "b20 "),
        ("b:37-19,999", ""),
        ("b:650,000- a:1-7", "b20000 a7 "),
        ("a:8-9,b:1,b:400000", "b1 b20000 b400000 "),
        ("unused", ""),
    ];
    for name in ["lines.vcf", "tabix.vcf.gz", "bcftools.bcf"] {
        let file = vector("bcf").join(name);
        for (regions, expected) in cases {
            assert_eq!(found(&file, regions).unwrap(), expected, "{name} {regions}");
        }
        assert!(found(&file, "chrb").unwrap_err().message().contains("\"chrb\""));
        assert_eq!(found(&file, "b:9-1").unwrap_err().kind(), ErrorKind::Usage);
    }
}

#[test]
fn an_index_reads_little_and_misses_nothing() {
    let line = |number: u32| {
        let (contig, position) = (number / 8000, 1 + number % 8000 * 97);
        format!(
            "c{contig} {position} . A <DEL> . . END={}\n",
            position + if number.is_multiple_of(501) { 40_000 } else { 5 }
        )
    };
    let folder = tempfile::tempdir().unwrap();
    let plain = folder.path().join("in.vcf");
    fs::write(&plain, vcf("", "", &String::from_iter((0..16_000).map(line)))).unwrap();
    let regions = ["c0:1", "c1:16384-16385 c0:500000-520000", "c1:775000-"];
    let expected = regions.map(|regions| found(&plain, regions).unwrap());
    for (name, suffix) in [("o.vcf.gz", "tbi"), ("o.bcf", "csi")] {
        let file = folder.path().join(name);
        merge(inputs(&plain), &file, &MergeOptions::new(), &context()).unwrap();
        let written = inflated(file.with_added_extension(suffix));
        let made = index(&Input::from_path(&file).unwrap(), &context()).unwrap();
        assert!(inflated(made.path()) == written, "{name}");
        assert_eq!(regions.map(|regions| found(&file, regions).unwrap()), expected);

        // Damage in the middle of the file is met only by a job that reads it.
        let mut bytes = fs::read(&file).unwrap();
        let place = bytes.len() * 7 / 10;
        bytes[place] ^= 1;
        fs::write(&file, bytes).unwrap();
        assert_eq!(found(&file, regions[0]).unwrap(), expected[0]);
        assert!(found(&file, "c1").is_err());
    }
}

#[test]
fn a_stale_or_damaged_index_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let [file, tbi] = ["o.vcf.gz", "o.vcf.gz.tbi"].map(|name| folder.path().join(name));
    let write = |lines, index| {
        let options = MergeOptions::new().write(VcfWriteOptions::new().index(index));
        merge(memory("in", vcf("", "", lines)), &file, &options, &context()).unwrap();
    };
    write("c 1 . A C . . .\n", true);
    let sound = inflated(&tbi);
    for bytes in damaged(&sound) {
        fs::write(&tbi, bytes).unwrap();
        assert!(!found(&file, "c").is_err_and(|error| error.kind() == ErrorKind::Internal));
    }
    write("c 1 . A C . . .\nc 2 . A C . . .\n", false);
    fs::write(&tbi, sound).unwrap();
    assert!(found(&file, "c").unwrap_err().hint().unwrap().contains("feedline index"));
    let plain = Input::from_path(vector("bcf/lines.vcf")).unwrap();
    assert_eq!(index(&plain, &context()).unwrap_err().kind(), ErrorKind::Usage);
}
