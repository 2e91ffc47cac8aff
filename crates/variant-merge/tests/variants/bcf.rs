//! BCF, both ways.

use feedline_variant_merge::{ErrorKind, Input, MergeOptions, VcfWriteOptions};

use crate::damage::damaged;
use crate::support::*;

fn as_vcf(bcf: Vec<u8>) -> feedline_variant_merge::Result<String> {
    merged_text([memory("in", bcf)], "out.vcf", &MergeOptions::new())
}

#[test]
fn the_bytes_are_those_of_bcftools() {
    let (lines, theirs) = (vector("bcf/lines.vcf"), inflated(vector("bcf/bcftools.bcf")));
    assert_eq!(as_vcf(theirs.clone()).unwrap(), text(&lines));
    let plain =
        MergeOptions::new().write(VcfWriteOptions::new().compression("none".parse().unwrap()));
    let ours = merged([Input::from_path(lines).unwrap()], "out.bcf", &plain).unwrap();
    let same = ours.iter().zip(&theirs).take_while(|(ours, theirs)| ours == theirs).count();
    assert_eq!(ours[same..], theirs[same..], "from byte {same}");
}

#[test]
fn the_header_is_completed_so_that_no_value_changes() {
    // The odd lines are far beyond a first look.
    let usual = String::from_iter(
        (1..30_000).map(|position| format!("c {position} . A C . . GC=1 GT 0\n")),
    );
    let odd = "d 1 . A C 0.12345679 low GC=75.25;N=a;BIG=99999999999;F=1 GT:X /0|1:1,2\nd 2 . A C . . . GT 0|1\n";
    let fields = "##INFO=<ID=GC,Number=1,Type=Integer>\n##INFO=<ID=F,Number=0,Type=Flag>\n";
    let given = vcf(fields, "S", &(usual + odd)).replace("v4.2", "v4.4");
    let found =
        as_vcf(merged([memory("in", given.clone())], "out.bcf", &MergeOptions::new()).unwrap())
            .unwrap();
    assert!(record_lines(&found) == record_lines(&given));
    assert!(found.contains("ID=GC,Number=1,Type=Float>") && found.contains("##contig=<ID=d>"));
}

#[test]
fn what_bcf_cannot_hold_is_refused() {
    let write = |line, options: &MergeOptions| {
        merged([memory("in", vcf("", "", line))], "out.bcf", options)
    };
    let plain = MergeOptions::new();
    assert_eq!(write("c 3000000000 . A C . . .\n", &plain).unwrap_err().kind(), ErrorKind::Limit);
    let tiny = "c 1 . A C . . P=1e-50\n";
    assert_eq!(write(tiny, &plain).unwrap_err().kind(), ErrorKind::Value);
    let lossy = write(tiny, &plain.write(VcfWriteOptions::new().lossy(true))).unwrap();
    assert!(as_vcf(lossy).unwrap().ends_with("P=0\n"));
}

#[test]
fn a_damaged_file_without_checksums_is_read_or_refused() {
    let context = context().with_threads(1);
    for bytes in damaged(&inflated(vector("bcf/bcftools.bcf"))) {
        let read = feedline_variant_merge::VariantSummary::exact(memory("in", bytes), &context);
        if let Err(error) = read {
            assert!(
                error.kind() != ErrorKind::Internal && error.position().file.is_some(),
                "{error}"
            );
        }
    }
}
