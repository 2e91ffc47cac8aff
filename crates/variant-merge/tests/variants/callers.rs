//! Other callers' VCFs, which must come through unharmed.

use std::fs;

use feedline_variant_merge::{
    Contigs, ErrorKind, GvcfOptions, Header, Input, MergeOptions, Result, Value, VcfReader,
    VcfWriteOptions, gvcf,
};

use crate::support::*;

const FIELDS: &str = "\
##INFO=<ID=END,Number=1,Type=Integer>
##INFO=<ID=AC,Number=A,Type=Integer>
##INFO=<ID=SVLEN,Number=A,Type=Integer>
##INFO=<ID=P,Number=1,Type=Float>
##INFO=<ID=F,Number=0,Type=Flag>
##FORMAT=<ID=GT,Number=1,Type=String>
##FORMAT=<ID=AD,Number=R,Type=Integer>
##FORMAT=<ID=GP,Number=G,Type=Float>
##FORMAT=<ID=PL,Number=G,Type=Integer>
";

fn input(declarations: &str, lines: &str) -> Input {
    memory("in.vcf", vcf(declarations, "S", lines))
}

fn lines(text: &str) -> String {
    record_lines(text).iter().map(|line| line.replace('\t', " ") + "\n").collect()
}

fn as_vcf(inputs: impl IntoIterator<Item = Input>) -> Result<String> {
    merged_text(inputs, "out.vcf", &MergeOptions::new())
}

#[test]
fn a_record_gives_its_line_back_or_is_refused() {
    // Each line, the field that its record would change, and whether the record holds the value.
    let cases = [
        ("c 1 b A A[chr2:20[ . . . GT 0/1", None),
        ("c 1 . A . . . END=20 GT 0/0", None),
        ("c 1 . A <DEL>,<DUP> . q10 END=29;AC=1.5,x GT 1/2", None),
        ("c 1 . A C . . XX=1;YY AD:ZZ 3,4:a,b", None),
        ("c 1 . A C 0.5 . P=1e-30;F . .", None),
        ("c 1 . A C 1234567.89 . . GT 0/1", Some(("QUAL", true))),
        ("c 1 . AAAA A . . END=4 GT 0/1", Some(("END", true))),
        ("c 1 . A <DEL> . . SVLEN=30 GT 0/1", Some(("END", true))),
        ("c 1 . A C . . . GT:PL 0/1:8,299,2943", Some(("PL", true))),
        ("c 1 . A C -1 . . GT 0/1", Some(("QUAL", false))),
        ("c 9 . A <INV> . . END=5 GT 0/1", Some(("END", false))),
        ("c 1 . A C . . P=1e-50 GT 0/1", Some(("P", false))),
        ("c 1 . A C . . F=1 GT 0/1", Some(("F", false))),
        ("c 1 . A C,G . . . GT 0/1|2", Some(("GT", false))),
        ("c 1 . A C,G . . . GT:AD 0/1:10,7,.", Some(("AD", false))),
    ];
    let contigs = Contigs::new(["c"]).unwrap();
    for (line, change) in cases {
        let (line, plain) = (format!("{line}\n"), MergeOptions::new());
        let given = input(FIELDS, &line);
        assert_eq!(as_vcf([given.clone()]).unwrap(), vcf(FIELDS, "S", &line));
        let read = VcfReader::from_input(&given, &context()).unwrap().collect::<Result<Vec<_>>>();
        assert_eq!(read.is_ok(), change.is_none_or(|(_, is_held)| is_held), "{line}");
        match merged([given.clone()], "out.tfrecord", &plain) {
            Ok(records) => {
                let back =
                    merged_text([memory("r", records)], "out.vcf", &plain.contigs(contigs.clone()));
                let sorted = |line: &str| {
                    let mut cells = Vec::from_iter(line.split([' ', ';']).map(String::from));
                    cells.sort();
                    cells
                };
                assert_eq!((sorted(&lines(&back.unwrap())), change), (sorted(&line), None));
            }
            Err(error) => {
                assert_eq!(error.position().column.as_deref(), change.map(|it| it.0), "{error}");
                merged([given], "out.tfrecord", &plain.write(VcfWriteOptions::new().lossy(true)))
                    .unwrap();
            }
        }
    }
}

#[test]
fn headers_are_merged() {
    let one = "##INFO=<ID=MQ,Number=1,Type=Integer,Description=\"a,b\">\n##contig=<ID=1>\n##contig=<ID=3,length=9>\n";
    let other = "##INFO=<ID=MQ,Number=A,Type=Float>\n##INFO=<ID=DP,Number=1,Type=Integer>\n\
                 ##contig=<ID=1>\n##contig=<ID=2,md5=x>\n##contig=<ID=3>\n";
    let both = "##INFO=<ID=MQ,Number=.,Type=Float,Description=\"a,b\">\n##INFO=<ID=DP,Number=1,Type=Integer>\n\
                ##contig=<ID=1>\n##contig=<ID=2,md5=x>\n##contig=<ID=3,length=9>\n";
    let (first, second) = ("2 5 . A C . . MQ=59.5;DP=9 GT 1\n", "3 1 . A C . . MQ=60 GT 0\n");
    let found = as_vcf([input(one, second), input(other, first)]).unwrap();
    assert_eq!(found, vcf(both, "S", &format!("{first}{second}")));

    let fault =
        |other: String| as_vcf([input(one, ""), memory("b.vcf", other)]).unwrap_err().to_string();
    assert!(fault(vcf(one, "T", "")).starts_with("b.vcf: it has the sample \"T\""));
    assert!(fault(vcf("##contig=<ID=3,length=8>\n", "S", "")).contains("8 bases, but 9"));
}

#[test]
fn the_order_of_contigs_is_found_from_the_records() {
    let on = |contigs: &str| {
        String::from_iter(contigs.chars().map(|contig| format!("{contig} 1 . A C . . . GT 1\n")))
    };
    for declared in ["", "##contig=<ID=a>\n", "##contig=<ID=a>\n##contig=<ID=m>\n##contig=<ID=z>\n"]
    {
        let found =
            |inputs: &[&str]| as_vcf(inputs.iter().map(|contigs| input(declared, &on(contigs))));
        assert_eq!(lines(&found(&["zma"]).unwrap()), on("zma"));
        assert_eq!(lines(&found(&["za", "zma", "m"]).unwrap()), on("zzmmaa"));
        for unsorted in [&["zaz"][..], &["za", "az"]] {
            assert!(found(unsorted).unwrap_err().message().contains("not sorted"));
        }
    }
}

#[test]
fn a_given_header_chooses_the_fields_of_lines() {
    let header: Header = vcf("##FORMAT=<ID=PL,Number=G,Type=Integer>\n", "S", "").parse().unwrap();
    let given = input(FIELDS, "c 1 . A <DEL> 1.26 . AC=1;END=9;X=1 GT:AD:PL 0/1:1,2:8,0,9\n");
    let options = MergeOptions::new().header(header).write(VcfWriteOptions::new().round_qual(true));
    let found = merged_text([given], "out.vcf", &options).unwrap();
    assert_eq!(lines(&found), "c 1 . A <DEL> 1.3 . END=9;X=1 GT:PL 0/1:8,0,9\n");
}

#[test]
fn the_default_header_declares_what_the_records_have() {
    // The last record is far beyond a first look.
    let mut records = Vec::from_iter((0..9000).map(|start| block("c", start, start + 1)));
    records[0].calls[0].info.insert("MID".into(), vec![Value::String("deepvariant".into())]);
    records[8999].info.insert("MQ".into(), vec![Value::Number(59.5)]);
    records[8999].filter.push("late".into());
    let (bytes, options) =
        (framed(&records), MergeOptions::new().contigs(Contigs::new(["c"]).unwrap()));
    let found = merged_text([memory("in", bytes.clone())], "out.vcf", &options).unwrap();
    for part in [
        "ID=MID,Number=1,Type=String,Description=\"Identifies",
        "0:deepvariant:",
        "\tlate\tEND=9000;MQ=59.5\t",
    ] {
        assert!(found.contains(part), "{part}");
    }
    let pipe = Input::from_reader("pipe", std::io::Cursor::new(bytes));
    assert_eq!(merged([pipe], "out.vcf", &options).unwrap_err().kind(), ErrorKind::SchemaChanged);
}

#[test]
fn a_gvcf_gives_every_field_a_value_for_the_any_allele() {
    let cases = [
        (
            "<NON_REF>",
            "C,<NON_REF> 30.25 . AC=1,0 GT:AD 0/1:5,5,0",
            "C,<NON_REF> 30.25 . AC=1,0 GT:AD 0/1:5,5,0",
            11,
        ),
        (
            "<NON_REF>",
            "C . . AC=1;P=2 GT:AD:PL 0/1:5,5:2000,0,30",
            "C,<NON_REF> . . AC=1,0;P=2 GT:AD:PL 0/1:5,5,0:2000,0,30,2000,2000,2000",
            11,
        ),
        (
            "<*>",
            "C . . . GT:AD:GP:PL 1:0,4:0,1:9,0",
            "C,<*> . . . GT:AD:GP:PL 1:0,4,0:0,1,.:9,0,990",
            11,
        ),
        ("<*>", "C 30.25 . AC=. GT:AD 0/1:.", "C,<*> 30.25 . AC=.,. GT:AD 0/1:.", 11),
        (".", "<DEL> . . END=40;SVLEN=30 GT 0/1", "<DEL>,<*> . . END=40;SVLEN=30,. GT 0/1", 41),
    ];
    let folder = tempfile::tempdir().unwrap();
    let [fasta, vcf, g_vcf] = ["ref.fa", "o.vcf", "o.g.vcf"].map(|name| folder.path().join(name));
    fs::write(&fasta, format!(">c\nA{}\n", "G".repeat(59))).unwrap();
    for (any, call, expected, next) in cases {
        let block = |position, base, end| {
            format!("c {position} . {base} {any} . . END={end} GT:XX 0/0:7\n")
        };
        let (calls, blocks) =
            (input(FIELDS, &format!("c 10 . G {call}\n")), input(FIELDS, &block(1, 'A', 60)));
        let run = |calls: Input, options: &GvcfOptions| {
            gvcf(calls, blocks.clone(), &fasta, &vcf, &g_vcf, options, &context()).unwrap();
            lines(&text(&g_vcf))
        };
        let expected = format!("{}c 10 . G {expected}\n{}", block(1, 'A', 9), block(next, 'G', 60));
        assert_eq!(run(calls.clone(), &GvcfOptions::new()), expected);
        assert_eq!(lines(&text(&vcf)), format!("c 10 . G {call}\n"));
        // A record would have its QUAL rounded.
        if !call.contains("30.25") {
            let records =
                memory("calls", merged([calls], "c.tfrecord", &MergeOptions::new()).unwrap());
            assert_eq!(run(records, &GvcfOptions::new().header(header(&vcf))), expected);
        }
    }
}
