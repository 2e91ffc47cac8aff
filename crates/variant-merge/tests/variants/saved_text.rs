//! VCF, BED and `.fai` as editors, Windows and spreadsheets save them.

use std::fs;

use feedline_variant_merge::{
    Contigs, MergeOptions, MergeReader, Regions, Result, VcfReader, VcfWriteOptions,
};

use crate::support::*;

/// The same text in forms that every reader takes.
fn saved(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
    };
    vec![
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("CR", text.replace('\n', "\r").into()),
        ("byte-order mark", format!("\u{feff}{text}").into()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("no last line end", text.trim_end().into()),
        ("blank lines", format!("\n{}", text.replace('\n', "\n\n")).into()),
        ("rows of empty cells", text.replace('\n', "\n\t\t\t\n").into()),
        ("trailing spaces", text.replace('\n', "  \n").into()),
        ("trailing tabs", text.replace('\n', "\t\t\n").into()),
        ("spaces after tabs", text.replace('\t', "\t ").into()),
        ("gzip", gzipped(text.as_bytes())),
    ]
}

#[test]
fn vcf() {
    let clean = text(vector("read/fields/input.vcf")).replace("\tB\n", "\tZoë\n");
    let options = MergeOptions::new().write(VcfWriteOptions::new().lossy(true));
    let reader = VcfReader::from_input(&memory("in", clean.clone()), &context()).unwrap();
    let header = reader.header().clone();
    let expected: Vec<_> = reader.lossy(true).map(Result::unwrap).collect();
    for (form, bytes) in saved(&clean) {
        let input = memory("in", bytes);
        let reader = VcfReader::from_input(&input, &context()).expect(form);
        assert_eq!(reader.header().text(), header.text(), "{form}");
        let merged = MergeReader::open_with(input.clone(), &options, &context()).expect(form);
        assert_eq!(merged.collect::<Result<Vec<_>>>().expect(form), expected, "{form}");
        assert_eq!(
            merged_text([input], "out.vcf", &MergeOptions::new()).expect(form),
            clean,
            "{form}"
        );
    }
}

#[test]
fn a_vcf_in_another_encoding() {
    let clean = text(vector("read/fields/input.vcf")).replace("\tB\n", "\tZoë\n");
    let input = memory("in", Vec::from_iter(clean.chars().map(|character| character as u8)));
    assert!(VcfReader::from_input(&input, &context()).is_err());
    let reader = VcfReader::from_input(&input, &context().with_encoding("latin1")).unwrap();
    assert!(reader.header().text().ends_with("\tZoë\n"));
}

#[test]
fn bed() {
    let clean = "chr1\t0\t1500\tgène A\nchr1\t2000\t2500\tB\nchr2\t7\t9\tC\n";
    let mut expected = Regions::new();
    for (contig, bases) in [("chr1", 0..1500), ("chr1", 2000..2500), ("chr2", 7..9)] {
        expected.insert(contig, bases);
    }
    let read = |bytes: Vec<u8>| Regions::read(&memory("in.bed", bytes), &context());
    let others = [
        clean.replace('\t', " "),
        clean.replace('\t', ","),
        clean.replace("2000", "2e+03").replace("1500", "1.5E+03").replace('9', "9.0"),
        clean.replace('\t', "; "),
        format!("sep=;\n{}", clean.replace('\t', ";")),
        clean.replace("chr1", "\"chr1\"").replace("1500", "\"1500\""),
        format!("# panel\nbrowser position chr1:1-9\ntrack name=\"a b\"\n{clean}"),
        format!("chrom\tchromStart\tchromEnd\n{clean}"),
        format!("Panel of 2024\n\nchrom\tstart\tend\n{clean}"),
    ];
    for (form, bytes) in saved(clean).into_iter().chain(others.map(|text| ("other", text.into()))) {
        assert_eq!(read(bytes.clone()).expect(form), expected, "{}", bytes.escape_ascii());
    }
    for line in [
        "chr1\t1,000\t2,000",
        "chr1\t9\t7",
        "chr1\t-1\t7",
        "chr1:1-9",
        "chr1\tNA\tNA",
        "chr1\t1.5\t9",
    ] {
        for (text, number) in [(format!("{clean}{line}\n"), 4), (format!("{line}\n{clean}"), 1)] {
            assert_eq!(read(text.into()).expect_err(line).position().line, Some(number), "{line}");
        }
    }
}

#[test]
fn fai() {
    let (clean, folder) = (text(vector("gvcf/splits/ref.fa.fai")), tempfile::tempdir().unwrap());
    let (path, header) =
        (folder.path().join("REF.FA.FAI"), header(vector("gvcf/splits/header.vcf")));
    for (form, bytes) in
        saved(&clean).into_iter().chain([("spaces", clean.replace('\t', " ").into())])
    {
        fs::write(&path, bytes).unwrap();
        let contigs = Contigs::from_reference(&path, &context()).expect(form);
        assert!(contigs.iter().eq(header.contigs().iter()), "{form}");
    }
    fs::write(&path, "a\t10\t3\t10\t11\nb\t20\t17\t20\t21\nTotal\t30\t20\t30\t32\n").unwrap();
    let error = Contigs::from_reference(&path, &context()).unwrap_err();
    assert_eq!((error.position().line, error.hint()), (Some(3), Some("remove that line")));
}
