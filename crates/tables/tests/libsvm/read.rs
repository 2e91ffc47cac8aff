//! Reading.

use std::io::Cursor;

use feedline_columns::{BatchBuilder, Duplicates, Inference, Source};
use feedline_io::{Context, ErrorKind, Input, InputSet};
use feedline_tables::libsvm::{IndexBase, LibsvmSource, sniff};

use crate::{input, options, read, show};

const CLEAN: &str = "+1 1:0.5 3:-2\n-1 2:1e3\n";
const ROWS: &str = "features=0.5,0,-2|0,1000,0 label=1|-1";

fn vector(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/libsvm/vectors/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn pipe(text: &str) -> Input {
    Input::from_reader("pipe", Cursor::new(text.to_owned()))
}

#[test]
fn each_way_of_saving_gives_the_clean_rows() {
    let texts = [
        CLEAN.to_owned(),
        CLEAN.trim_end().into(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', " \n\n  \n "),
        CLEAN.replace(' ', "\t"),
        CLEAN.replace(' ', "   "),
        CLEAN.replace(' ', ", "),
        CLEAN.replace('\n', " # was 9:9\n"),
        CLEAN.replace("1:0.5 3:-2", "3:-2 1:0.5"),
        format!("\u{feff}# Made by é\n#\n{CLEAN}"),
        "1 0:0.5 2:-2\n-1 1:1000\n".into(),
    ];
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let text = String::from_utf8_lossy(&bytes);
        assert_eq!(show(&read(input(&bytes), &options()).unwrap().0), ROWS, "{text:?}");
        assert!(sniff(&bytes), "{text:?}");
    }
}

#[test]
fn lines_may_hold_more_or_less() {
    let cases = [
        ("1:0.5 1:2\n0\n", options(), "features=2|0 label=1|0 weight=0.5|1", "one-based"),
        ("1:0.5 2:2\n", options().weighted(true), "features=0,2 label=1 weight=0.5", ""),
        ("1 qid:-7 1:2\n0 1:3\n", options(), "features=2|3 label=1|0 qid=-7|-", "one-based"),
        ("1,3 1:2\n 1:3\n", options(), "features=2|3 label=1,3|", "one-based"),
        ("12, 40, 7 1:2\n3, 1:3\n", options(), "features=2|3 label=12,40,7|3", "one-based"),
        ("1 1:2\n 1:3\n", options(), "features=2|3 label=1|-", "one-based"),
        ("1:0.5 2:2\n", options().unlabelled(true), "features=0.5,2", "one-based"),
        ("1 1:2 1:3 1:0\n", options().duplicates(Duplicates::Last), "features=3 label=1", ""),
        ("1 1:2 1:3\n", options().duplicates(Duplicates::Sum), "features=5 label=1", ""),
        ("2 9\n1 1:2\n", options().skip_lines(1), "features=2 label=1", "one-based"),
        ("1 1:2\n", options().width(3), "features=2,0,0 label=1", "one-based"),
        ("1 1:2\n", options().index_base(IndexBase::Zero), "features=0,2 label=1", ""),
        ("1 1:2\n", options().columns(["Label"]), "label=1", "one-based"),
        ("1 1:2\n0 9:x\n3\n", options().salvage(true), "features=2|0 label=1|3", "t.svm: line 2"),
        ("", options(), "features= label=", ""),
    ];
    for (text, options, expected, note) in cases {
        let (rows, notes) = read(input(text), &options).unwrap();
        assert_eq!(show(&rows), expected, "{text:?}");
        assert!(notes.contains(note), "{text:?}: {notes}");
    }
}

#[test]
fn what_can_be_read_two_ways_names_the_option() {
    for (text, option) in
        [("1 1:2 1:3\n", "`duplicates=sum`"), ("1:5 2:2\n3:1\n", "`unlabelled=true`")]
    {
        let error = read(input(text), &options()).unwrap_err();
        assert!(error.hint().unwrap().contains(option), "{error}");
    }
}

#[test]
fn skipped_lines_are_in_no_split() {
    let (context, text) = (Context::new(), "a title\n".repeat(30) + &"1 1:2\n".repeat(30));
    let source = LibsvmSource::open(input(text), &options().skip_lines(30), &context).unwrap();
    let splits = source.splits(5, &context).unwrap();
    let batches =
        splits.iter().flat_map(|split| source.scan(split, &context).unwrap().batches(&context));
    assert_eq!((splits.len(), batches.map(|rows| rows.unwrap().rows()).sum()), (5, 30));
}

#[test]
fn files_of_other_writers_are_read() {
    let spark = read(input(vector("spark_text.libsvm")), &options()).unwrap().0;
    let expected = "features=0.5,0,-2|0,0,0.00001|0,0,0|10000000,1234567,0.001 label=1|0|2.5|-1";
    assert_eq!(show(&spark), expected);
    let twins = [
        ("plain", "plain", 6),
        ("spaces", "plain", 6),
        ("separators", "plain", 6),
        ("special", "special", 4),
    ];
    for (name, twin, width) in twins {
        let bytes = vector(&format!("{name}.libsvm"));
        assert!(sniff(&bytes), "{name}");
        let (matrix, _) = read(input(bytes), &options().matrix(true).width(width)).unwrap();
        let csv = String::from_utf8(vector(&format!("{twin}.csv"))).unwrap();
        let cell = |cell: &str| cell.parse::<f64>().unwrap().to_string();
        let rows = csv.lines().map(|line| line.split(',').map(cell).collect::<Vec<_>>().join(","));
        assert_eq!(show(&matrix), format!("features={}", rows.collect::<Vec<_>>().join("|")));
    }
}

#[test]
fn the_base_is_decided_once_for_all_inputs() {
    let (rows, notes) =
        read(InputSet::from_iter([input("1 1:5\n"), input("2 0:6\n")]), &options()).unwrap();
    assert_eq!(show(&rows), "features=0,5|6,0 label=1|2");
    assert!(notes.contains("zero-based"), "{notes}");
}

#[test]
fn a_pipe_is_one_based_unless_told() {
    for options in [options(), options().width(3)] {
        assert_eq!(show(&read(pipe(CLEAN), &options).unwrap().0), ROWS);
        let error = read(pipe("1 1:1\n1 0:1\n"), &options).unwrap_err();
        assert_eq!((error.position().line, error.hint()), (Some(2), Some("use `index_base=0`")));
        assert!(read(pipe("1 0:1\n"), &options.index_base(IndexBase::Zero)).is_ok());
    }
}

#[test]
fn a_late_column_is_never_lost() {
    let known = options().width(1).index_base(IndexBase::One);
    for late in ["1:2 1:1\n", "1 qid:3\n", "1,2 1:1\n"] {
        let inputs = || InputSet::from_iter([input("1 1:1\n"), input(late)]);
        assert_eq!(read(inputs(), &known).unwrap_err().kind(), ErrorKind::SchemaChanged);
        assert_eq!(read(inputs(), &known.clone().inference(Inference::All)).unwrap().0.rows(), 2);
    }
}

#[test]
fn a_fault_names_its_line_and_token() {
    let cases = [
        ("cat 1:2", "a label, found \"cat\""),
        ("1 2 3", "index:value, found \"2\""),
        ("1 1:2x", "\"1:2x\""),
        ("1 1:", "\"1:\""),
        ("1 1:0,5", "found \"5\""),
        ("1 -1:2", "\"-1:2\""),
        ("1 1:1e400", "\"1:1e400\""),
        ("1 99999999999999999999:1", "index:value"),
        ("1 qid:1.5", "integer as qid"),
        ("1 4:1", "index 4 is beyond the 3 features"),
    ];
    for (line, phrase) in cases {
        let error =
            read(input(format!("1 1:1\n{line}\n")), &options().width(3)).unwrap_err().to_string();
        assert!(
            error.starts_with("t.svm: line 2, offset 6: ") && error.contains(phrase),
            "{error}"
        );
    }
}

#[test]
fn other_text_is_not_sniffed() {
    for text in
        ["", "1\n2\n", "1,2\n3,4\n", "1 2 3\n", "1,2,12:30\n", "a,b\n1,12:30\n", "{\"a\":1}\n"]
    {
        assert!(!sniff(text.as_bytes()), "{text:?}");
    }
    assert!(sniff(b"1 1:1\n0 12"), "a head may stop anywhere");
}

#[test]
fn splits_hold_each_row_once() {
    let text: String = (1..60).map(|n| format!("{n} {n}:1\n# note\n")).collect();
    let context = Context::new();
    let source =
        LibsvmSource::open(InputSet::from_iter([input(&text), input(&text)]), &options(), &context)
            .unwrap();
    for count in 1..30 {
        let mut joined = BatchBuilder::new(source.schema());
        for split in source.splits(count, &context).unwrap() {
            let batches = source.scan(&split, &context).unwrap().batches(&context);
            let before = joined.rows();
            batches.for_each(|batch| joined.push(&batch.unwrap()).unwrap());
            assert!(joined.rows() - before <= 2 * 118 / count + 2);
        }
        assert_eq!(joined.finish().unwrap(), source.read_all(&context).unwrap());
    }
}

#[test]
fn every_cut_and_flip_gives_rows_or_a_placed_error() {
    let whole = b"# c\n+1:0.5 qid:3 1:0.125 30:-2e3 # x\r\n0,2 2:7\n";
    let cuts = (0..whole.len()).map(|end| whole[..end].to_vec());
    let flips = (0..whole.len() * 8).map(|bit| {
        let mut damaged = whole.to_vec();
        damaged[bit / 8] ^= 1 << (bit % 8);
        damaged
    });
    for damaged in cuts.chain(flips) {
        sniff(&damaged);
        match read(input(&damaged), &options().weighted(true)) {
            Ok((rows, _)) => assert!(rows.rows() <= 3),
            Err(error) => assert!(
                error.kind() == ErrorKind::Malformed && error.position().line.is_some(),
                "{error}"
            ),
        }
    }
}

/// Plain entries take a quicker path, up to the first that is not.
#[test]
fn entries_are_the_same_before_and_after_an_unusual_one() {
    let values = ["1", "-0.5", ".25", "7.", "0.12345678901234567", "123456789012345.678", "1e-3"];
    for (between, unusual) in [(" ", "99:+2"), ("\t ", "99=2"), (",", "000000099:2")] {
        let entries = |from| (from..).zip(values).map(|(index, value)| format!("{index}:{value}"));
        let line = Vec::from_iter(entries(1).chain([unusual.into()]).chain(entries(9_999_997)));
        let text = format!("1 {}#3:x\r\n", line.join(between)).repeat(2);
        let row = read(input(text), &options()).unwrap().0.columns()[0].slice(1..2);
        let numbers = values.map(|value| value.parse::<f64>().unwrap());
        assert_eq!(
            row.values().as_slice::<f64>().unwrap(),
            [&numbers[..], &[2.0], &numbers].concat()
        );
        assert!(
            row.indices()
                .unwrap()
                .iter()
                .copied()
                .eq((0..7).chain([98]).chain(9_999_996..10_000_003))
        );
        assert_eq!(row.layout().width(), Some(10_000_003));
    }
}
