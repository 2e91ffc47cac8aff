//! VCF text, both ways.

use feedline_tfrecord::Reader;
use feedline_variant_merge::{
    Context, Contigs, ErrorKind, Header, MergeOptions, Result, Value, Variant, VcfReader,
    VcfWriteOptions, VcfWriter, merge,
};

use crate::support::*;

fn write(header: &Header, variants: &[Variant], round: bool, context: &Context) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let (path, options) = (folder.path().join("out.vcf"), VcfWriteOptions::new().round_qual(round));
    let mut writer = VcfWriter::create(&path, header, &options, context)?;
    variants.iter().try_for_each(|variant| writer.write(variant))?;
    writer.finish()?;
    Ok(text(path))
}

fn decoded(path: &str) -> Vec<Variant> {
    let records = Reader::open(vector(path)).unwrap();
    records.map(|payload| Variant::decode(&payload.unwrap()).unwrap()).collect()
}

/// Reads lines, with spaces for tabs, under a header for the samples A and B.
fn read(lines: &str, context: &Context) -> Result<Vec<Variant>> {
    let text =
        header(vector("read/fields/input.vcf")).text().to_owned() + &lines.replace(' ', "\t");
    VcfReader::from_input(&memory("in.vcf", text), context)?.lossy(true).collect()
}

/// Nucleus writes values of another kind as 0, and drops the end of some records.
fn without_nucleus_losses(text: &str) -> String {
    text.replace("0/1:0,0:0\t", "0/1:1.5,.:3\t")
        .replace("\tC,<*>\t0\t.\t.\t", "\tC,<*>\t0\t.\tEND=90\t")
        .replace("chr2\t14\t.\tA\t.\t0\t.\t.\t", "chr2\t14\t.\tA\t.\t0\t.\tEND=90\t")
}

#[test]
fn records_are_written_as_nucleus_writes_them() {
    for case in ["numbers", "fields", "sites-only"] {
        let file = |name| format!("write/{case}/{name}");
        let (header, variants) =
            (header(vector(file("header.vcf"))), decoded(&file("input.tfrecord")));
        assert_eq!(
            variants.iter().map(json).collect::<Vec<_>>(),
            json_lines(&text(vector(file("input.jsonl"))))
        );
        for (round, expected) in [(false, "expected.vcf"), (true, "expected.rounded.vcf")] {
            assert_eq!(
                write(&header, &variants, round, &context()).unwrap(),
                without_nucleus_losses(&text(vector(file(expected))))
            );
        }
    }
}

#[test]
fn lines_are_read_as_nucleus_reads_them() {
    let reader = VcfReader::open(vector("read/fields/input.vcf")).unwrap().lossy(true);
    let header = reader.header().clone();
    let variants: Vec<_> = reader.map(Result::unwrap).collect();
    // Debug text tells -0.0 from 0.0.
    assert_eq!(format!("{variants:?}"), format!("{:?}", decoded("read/fields/expected.tfrecord")));
    let written = write(&header, &variants, false, &context()).unwrap();
    assert_eq!(record_lines(&written), record_lines(&text(vector("read/fields/rewritten.vcf"))));
    assert!(text(vector("read/fields/input.vcf")).starts_with(header.text()));
}

#[test]
fn what_a_line_leaves_out_is_reported() {
    let (case, folder, context) = (vector("write/fields"), tempfile::tempdir().unwrap(), context());
    let options = MergeOptions::new().header(header(case.join("header.vcf")));
    merge(inputs(case.join("input.tfrecord")), folder.path().join("o.vcf"), &options, &context)
        .unwrap();
    read("chrB 1 . A C . . AF=1;AF=2 GT 0 0\nchrB 1 . A C . . . GT:AD 0:3,. 0:.", &context)
        .unwrap();
    let expected = [
        "INFO field \"UNDECLARED\" was dropped once",
        "FORMAT field \"UNDECLARED\" was dropped once",
        "field \"END\" was ignored once",
        "field \"PL\" was ignored once",
        "the last line has no line end",
        "field \"AD\" was changed once",
        "field \"AF\" was changed once",
    ];
    let notes = context.take_notes();
    assert_eq!(notes.len(), expected.len(), "{notes:#?}");
    notes.iter().zip(expected).for_each(|(note, part)| assert!(note.contains(part), "{note}"));
}

#[test]
fn empty_and_left_off_strings_go_as_in_nucleus() {
    let cases = [
        ("TAG= GT:FT 0 0:a", "TAG GT:FT 0:. 0:a"),
        ("TAG GT:FT 0: 0:a", "TAG GT:FT 0: 0:a"),
        (". GT:FT 0:a 0:", ". GT:FT 0:a 0:."),
        (". GT:AD:FT 0:1 0:2", ". GT:AD 0:1 0:2"),
    ];
    let header = header(vector("read/fields/input.vcf"));
    for (given, expected) in cases {
        let variants = read(&format!("chrB 1 . A C . . {given}\n"), &context()).unwrap();
        let written = write(&header, &variants, false, &context()).unwrap().replace('\t', " ");
        assert_eq!(record_lines(&written), [format!("chrB 1 . A C . . {expected}")]);
    }
}

#[test]
fn what_nucleus_cannot_carry_survives() {
    let lines = "chrB 0 . A C . . AF=0.5,. GT:AD:GL:PL 0/1:1,2:-0,-1,-2:0,10,20 1:3:-1,-0:10,0\n\
                 chrB 3000000000 . A <DEL> . . END=3000000009 GT 0 1\n";
    let (context, header) = (context(), header(vector("read/fields/input.vcf")));
    let written = write(&header, &read(lines, &context).unwrap(), false, &context).unwrap();
    assert_eq!(written, header.text().to_owned() + &lines.replace(' ', "\t"));
    assert_eq!(context.take_notes(), [""; 0]);
}

#[test]
fn a_record_that_the_header_cannot_express_is_refused() {
    type Change = fn(&mut Variant);
    let cases: [(Change, &str); 10] = [
        (|v| v.reference_name = "b".into(), "contig \"b\""),
        (|v| v.start = -2, "no position"),
        (|v| v.filter.push("q10".into()), "no FILTER \"q10\""),
        (|v| v.names.push("a\tb".into()), "would break the line"),
        (|v| v.calls.clear(), "0 calls, but the header has 1"),
        (|v| v.calls[0].call_set_name = "T".into(), "a call is of \"T\""),
        (|v| v.calls[0].genotype[0] = -2, "-2 is no allele"),
        (|v| v.calls[0].genotype_likelihood[1] = f64::NAN, "NaN"),
        (|v| drop(v.calls[0].info.insert("MT".into(), vec![Value::Unset])), "unset or nested"),
        (|v| drop(v.calls[0].info.insert("MT".into(), vec![Value::String("\n".into())])), "break"),
    ];
    let header = Header::deepvariant(&Contigs::new(["a"]).unwrap(), &["S"]).unwrap();
    let (folder, sound) = (tempfile::tempdir().unwrap(), block("a", 0, 1));
    let path = folder.path().join("out.vcf");
    let mut writer =
        VcfWriter::create(&path, &header, &VcfWriteOptions::new(), &context()).unwrap();
    writer.write(&sound).unwrap();
    for (change, expected) in cases {
        let mut variant = sound.clone();
        change(&mut variant);
        let error = writer.write(&variant).unwrap_err();
        assert!(
            error.message().contains(expected) && error.position().record == Some(1),
            "{error}"
        );
    }
    writer.finish().unwrap();
    assert_eq!(record_lines(&text(path)).len(), 1);

    for key in ["END", "GT"] {
        let header = header.text().replace(&format!("ID={key}"), "ID=X").parse().unwrap();
        let error = write(&header, std::slice::from_ref(&sound), false, &context()).unwrap_err();
        assert!(error.kind() == ErrorKind::Schema && error.message().contains(key), "{error}");
    }
}

#[test]
fn a_malformed_line_is_an_error_with_its_number() {
    let cases = [
        ("chrB 1 . A C . . . GT 0", "10 columns, but the header has 11"),
        ("chrB 1 . A C . . . GT 0 0 0", "12 columns"),
        ("chrB,1,.,A", "separated by tabs"),
        ("##source=x", "one header"),
        ("chrB 1 .  C . . . GT 0 0", "column \"REF\": it is empty"),
        ("chrB 1,000 . A C . . . GT 0 0", "expected a position"),
        ("chrB -1 . A C . . . GT 0 0", "expected a position"),
        ("chrB 1 . A \"C,G\" . . . GT 0 0", "in quotes"),
        ("chrB 1 . A C 1,5 . . GT 0 0", "column \"QUAL\""),
        ("chrB 1 . A C . . . GT 0:1 0", "at most 1 fields"),
        ("chrB 1 . A C . . . GT 1-Jan 0", "a genotype"),
    ];
    for (line, expected) in cases {
        let error =
            read(&format!("chrB 1 . A C . . . GT 0 0\n\n{line}\n"), &context()).unwrap_err();
        assert!(error.to_string().starts_with("in.vcf: line 19"), "{error}");
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn a_malformed_header_is_an_error() {
    let sound = header(vector("read/fields/input.vcf"));
    let cases = [
        ("##fileformat", "##format", "line 1: a VCF starts with"),
        ("\tPOS", " POS", "column 1 of the header"),
        ("\tB\n", "\tA\n", "\"A\" is empty or repeated"),
        ("#CHROM", "##CHROM", "ends before the #CHROM line"),
    ];
    for (old, new, expected) in cases {
        let error = sound.text().replace(old, new).parse::<Header>().unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
