//! Bad input.

use feedline_columns::{Error, Source};
use feedline_io::{Context, ErrorKind, Limit};
use feedline_tables::csv::{CsvSource, sniff};

use crate::{check, input, options, read, vector};

#[test]
fn a_fault_names_its_line_and_cause() {
    let cases = [
        ("a,b\n1,2\n3\n", ErrorKind::Malformed, 3, "expected 2 cells"),
        ("a,b\n\"x\ny\",2\n3,4,5\n6,7\n", ErrorKind::Malformed, 4, "found 3"),
        ("a,b\n1,2,3\n4,5,6\n", ErrorKind::Malformed, 2, "found 3"),
        ("text\nyes, sir\nno, madam\n", ErrorKind::Malformed, 2, "`skip_lines=`"),
        ("a,b\n1,2\n3,\"open\n4,5\n", ErrorKind::Truncated, 3, "never closed"),
        ("a,b\n1,\"x\"y\n", ErrorKind::Malformed, 2, "`literal_quotes=true`"),
        ("a,\"b\n1,2\n", ErrorKind::Truncated, 1, "never closed"),
        ("a,b\n1,2\n\x1b[2J\n", ErrorKind::Malformed, 3, "\\u{1b}[2J"),
    ];
    for (text, kind, line, phrase) in cases {
        let error = read(text, &options()).unwrap_err();
        assert_eq!((error.kind(), error.position().line), (kind, Some(line)), "{error}");
        assert!(
            error.to_string().starts_with("t.csv: ") && error.to_string().contains(phrase),
            "{error}"
        );
    }
}

#[test]
fn bad_options_are_refused() {
    let error = read("price,b\n1,2\n", &options().columns(["prise"])).unwrap_err();
    assert_eq!(error.hint(), Some("did you mean \"price\"?"));
    assert_eq!(read("a\n", &options().delimiter(b'"')).unwrap_err().kind(), ErrorKind::Usage);
}

#[test]
fn salvage_says_what_it_drops() {
    assert_eq!(read(vector("ragged.csv"), &options()).unwrap_err().position().line, Some(4));
    let table = "a=[1, 4, 13] b=[2, 5, 14] c=[3, 6, 15]";
    for line in ["dropped a row: t.csv: line 4", "dropped a row: t.csv: line 7"] {
        check(vector("ragged.csv"), &options().salvage(true), table, line);
    }
}

#[test]
fn a_row_knows_its_line() {
    let context = Context::new();
    let text = "Title\n\na,b\n\"x\ny\",1\n\nz,2\n";
    let source = CsvSource::open(input(text), &options(), &context).unwrap();
    let batch = source.batches(&context).unwrap().next().unwrap().unwrap();
    let error = batch.locate(1, Error::new(ErrorKind::Value, "here"));
    assert_eq!(error.to_string(), "t.csv: line 7, offset 20: here");
}

#[test]
fn limits_stop_endless_rows() {
    let cases = [
        (Limit::Columns, ",".repeat(2000), "`max_columns=`"),
        (Limit::LineLength, "1".repeat(400_000), "`max_line_length=`"),
        (Limit::LineLength, format!("a,b\n1,\"{}", "line\n".repeat(80_000)), "not closed"),
    ];
    for (limit, text, hint) in cases {
        let context = Context::new().with_limit(limit, 1000);
        let source = CsvSource::open(input(text), &options(), &context);
        let error = source.and_then(|source| source.count_rows(&context)).unwrap_err();
        assert!(error.kind() == ErrorKind::Limit && error.to_string().contains(hint), "{error}");
    }
}

#[test]
fn a_table_that_memory_cannot_hold_is_refused() {
    let context = Context::new().with_memory(64 << 20);
    let error = CsvSource::open(input(",".repeat(1 << 20)), &options(), &context).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Limit && error.to_string().contains("`memory=2G`"),
        "{error}"
    );
}

#[test]
fn every_cut_and_flip_gives_a_table_or_a_placed_error() {
    let whole =
        "sep=;\r\nTitle\r\nid;\"na\"\"me\";x\r\n1;\"a\nb\";1,5\r\n;;\r\n2;é;NA\r\n3;c;-1.234,5\r\n"
            .as_bytes();
    let cuts = (0..whole.len()).map(|end| whole[..end].to_vec());
    let changes = (0..whole.len()).flat_map(|at| {
        let bytes = (0..8).map(move |bit| whole[at] ^ 1 << bit).chain(*b"\";\n");
        bytes.map(move |byte| [&whole[..at], &[byte], &whole[at + 1..]].concat())
    });
    for (count, damaged) in cuts.chain(changes).enumerate() {
        sniff(&damaged);
        match read(&damaged, &options().matrix(count % 5 == 0)) {
            Ok(table) => assert!(table.rows() <= 9),
            Err(error) => assert!(
                error.kind() != ErrorKind::Internal && error.position().line.is_some(),
                "{error}"
            ),
        }
    }
}
