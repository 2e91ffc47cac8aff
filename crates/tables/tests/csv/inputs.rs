//! Several files, pipes, splits and threads.

use std::io::{self, Read};

use feedline_columns::{Batch, BatchBuilder, Inference, Source};
use feedline_io::{Context, ErrorKind, Input, InputSet, Span};
use feedline_tables::csv::CsvSource;

use crate::{beyond_sample, input, options, read, read_noting, show};

fn set(texts: &[&str]) -> InputSet {
    texts.iter().map(input).collect()
}

#[test]
fn parts_are_matched_by_name() {
    let cases: [&[&str]; 5] = [
        &["a,b\n1,2\n", "a,b\n3,4\n"],
        &["a,b\n1,2\n", "B;A\n4;3\n"],
        &["a,b\n1,2\n", "3,4\n"],
        &["", "a,b\n", "a,b\n1,2\n", "\n", "Title\n\na,b\n3,4"],
        &["a,b,\n1,2,\n", "3,4,\n"],
    ];
    for parts in cases {
        let (table, _) = read_noting(set(parts), &options()).unwrap();
        assert_eq!(show(&table), "a=[1, 3] b=[2, 4]", "{parts:?}");
    }
    let (matrix, _) =
        read_noting(set(&["C1\n1\n", "2\n"]), &options().matrix(true).header(true)).unwrap();
    assert_eq!(matrix.columns()[0].as_slice::<f64>().unwrap(), [1.0, 2.0]);
}

#[test]
fn a_later_column_is_never_lost() {
    let parts = ["a,b\n1,2\n", "a,c\n3,x\n"];
    let error = read_noting(set(&parts), &options()).unwrap_err();
    assert_eq!(
        (error.kind(), error.position().column.as_deref()),
        (ErrorKind::SchemaChanged, Some("c"))
    );
    let all = options().inference(Inference::All);
    let (table, notes) = read_noting(set(&parts), &all).unwrap();
    assert_eq!(show(&table), r#"a=[1, 3] b=[2, -] c=[-, "x"]"#);
    assert!(notes.contains("absent columns"), "{notes}");
    let unrelated = read_noting(set(&["a,b\n1,2\n", "x,y\n3,4\n"]), &all).unwrap_err();
    assert_eq!(unrelated.kind(), ErrorKind::Schema);
}

#[test]
fn each_part_has_its_own_decimal_mark() {
    let both = |parts| read_noting(set(parts), &options()).map(|(table, _)| show(&table));
    assert_eq!(both(&["a;b\n1,5;2\n", "a,b\n1.250,3\n"]).unwrap(), "a=[1.5, 1.25] b=[2, 3]");
    assert_eq!(both(&["a;b\n0.5;2\n", "a;b\n1,25;3\n"]).unwrap(), "a=[0.5, 1.25] b=[2, 3]");
    let doubt = both(&["a;b\n1,5;2\n", "a;b\n1.250;3\n"]).unwrap_err();
    assert!(doubt.to_string().contains("`decimal_comma=true`"), "{doubt}");

    // Nor is a late dot taken for one between thousands.
    let late =
        format!("a;b;pad\n{}1,5;1.250;p\n", beyond_sample(&format!("1,5;2;{}\n", "p".repeat(500))));
    assert_eq!(read(&late, &options()).unwrap_err().kind(), ErrorKind::SchemaChanged);
    let doubt = read(&late, &options().inference(Inference::All)).unwrap_err();
    assert!(doubt.to_string().contains("`decimal_comma=true`"), "{doubt}");
}

#[test]
fn a_footer_is_found_and_skipped_wherever_chunks_and_splits_end() {
    let (row, context) = (format!("{},1\n", "p".repeat(97)), Context::new());
    // A chunk has about 2,580 of these rows.
    for rows in [40, 1310, 2578, 2580, 2582, 2660] {
        let text = format!("name,n\n{}Total,{rows}\n\nSource: us,\n", row.repeat(rows));
        let error = read(&text, &options()).unwrap_err();
        assert!(error.to_string().contains("`skip_footer=3`"), "{rows}: {error}");
        let source =
            CsvSource::open(set(&[&text, &text]), &options().skip_footer(3), &context).unwrap();
        assert_eq!(join_splits(&source, 5, &context).0.rows(), 2 * rows);
    }
}

#[test]
fn quotes_that_join_late_rows_of_a_tsv_are_refused() {
    let early = format!("1\t{}\n", "p".repeat(500)).repeat(200);
    let text = format!("id\ttext\n{early}2\t\"starts\n3\tends\"\n");
    assert!(read(&text, &options()).unwrap_err().to_string().contains("`literal_quotes=true`"));
    assert_eq!(read(&text, &options().literal_quotes(true)).unwrap().rows(), 202);
    assert_eq!(read(&text, &options().quote(b'"')).unwrap().rows(), 201);
}

#[test]
fn a_scan_can_start_at_any_byte() {
    let row =
        |n: usize| format!("{n},\"{}\"\n", format!("{n},fake {}\n", "p".repeat(90)).repeat(n % 4));
    let text = format!("Title\n\nn,text\n{}", String::from_iter((0..900).map(row)));
    let context = Context::new();
    let source = CsvSource::open(input(&text), &options(), &context).unwrap();
    let (mut all, mut used) = (BatchBuilder::new(source.schema()), 0);
    for start in (0..text.len() as u64).step_by(9973) {
        let split = vec![Span::rough(0, start..start + 9973)].into();
        for batch in source.scan(&split, &context).unwrap().batches(&context) {
            all.push(&batch.unwrap()).unwrap();
            used += 1;
        }
    }
    assert!(used > 4 && all.finish().unwrap() == source.read_all(&context).unwrap(), "{used}");
}

#[test]
fn a_matrix_may_have_a_short_header_in_a_part_of_its_own() {
    let options = options().matrix(true).header(true).matrix_width(3);
    let (matrix, _) = read_noting(set(&["C1,C2\n", "1,2,3\n"]), &options).unwrap();
    assert_eq!(matrix.columns()[0].as_slice::<f64>().unwrap(), [1.0, 2.0, 3.0]);
}

/// Gives one byte at a time.
struct Trickle(io::Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(1).read(buffer)
    }
}

#[test]
fn a_slow_pipe_reads_as_a_file_does() {
    let text = "Title\n\na;b\n\"é\n\";1,5\n";
    let pipe = Input::from_reader("pipe", Trickle(io::Cursor::new(text.into())));
    assert_eq!(read_noting(pipe, &options()).unwrap().0, read(text, &options()).unwrap());
}

fn join_splits(source: &CsvSource, count: usize, context: &Context) -> (Batch, usize) {
    let (mut all, mut used) = (BatchBuilder::new(source.schema()), 0);
    for split in source.splits(count, context).unwrap() {
        let before = all.rows();
        for batch in
            source.scan(&split.to_string().parse().unwrap(), context).unwrap().batches(context)
        {
            all.push(&batch.unwrap()).unwrap();
        }
        used += usize::from(all.rows() > before);
    }
    (all.finish().unwrap(), used)
}

#[test]
fn splits_hold_each_row_once() {
    let rows: String = (0..40).map(|n| format!("{n},\"fake\n{n},\"\"row\"\"\n\"\r\n")).collect();
    let (titled, lone) =
        (format!("\u{feff}Title\n\nn,text\n{rows}"), format!("x\n{}", "1\n\n\n".repeat(40)));
    let large = format!("n,text\n{}", beyond_sample(&format!("1,\"{}\"\n", "2,x\n".repeat(300))));
    let cases = [(set(&[&titled, &titled]), 1..16), (set(&[&lone]), 1..16), (set(&[&large]), 5..6)];
    for (inputs, counts) in cases {
        let context = Context::new();
        let source = CsvSource::open(inputs, &options(), &context).unwrap();
        let whole = source.read_all(&context).unwrap();
        for count in counts {
            let (joined, used) = join_splits(&source, count, &context);
            assert!(joined == whole && used * 2 > count, "{count} splits, {used} used");
        }
    }
}

#[test]
fn batches_do_not_depend_on_threads() {
    let text: String = (0..3000).map(|n| format!("{n},\"{}\"\n", "a\n".repeat(n % 300))).collect();
    let batches = |threads| {
        let context = Context::new().with_threads(threads);
        let source = CsvSource::open(input(&text), &options(), &context).unwrap();
        source.batches(&context).unwrap().map(Result::unwrap).collect::<Vec<_>>()
    };
    let alone = batches(1);
    assert!(alone.len() > 2 && alone == batches(8));
}

#[test]
fn a_wide_table_has_many_rows_in_a_batch() {
    let row = (0..10_000).map(|n| format!("{n}.5")).collect::<Vec<_>>().join(",") + "\n";
    let context = Context::new();
    let source =
        CsvSource::open(input(row.repeat(12)), &options().columns(["10000"]), &context).unwrap();
    let first = source.batches(&context).unwrap().next().unwrap().unwrap();
    assert_eq!(first.columns()[0].as_slice::<f64>().unwrap(), [9999.5; 12]);
}
