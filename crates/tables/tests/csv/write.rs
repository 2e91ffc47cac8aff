//! Writing.

use feedline_columns::{Batch, Column, Sink, Strings, Validity, Values};
use feedline_io::{Context, ErrorKind, Limit, ShardWriter, Sharding};
use feedline_tables::csv::{CsvSink, CsvWriteOptions};

use crate::{options, read, write, write_with};

fn texts(texts: &[&str]) -> Values {
    Values::Text(texts.iter().collect())
}

fn table(column: Column) -> Batch {
    let numbers = Column::scalars((0..column.rows() as i64).collect::<Vec<_>>());
    Batch::from_columns([("n", numbers), ("x", column)]).unwrap()
}

fn with_first_null(column: Column) -> Column {
    let rows = column.rows();
    column.with_validity(Validity::from_nulls(rows, [0]))
}

#[test]
fn each_type_and_layout_has_its_form() {
    let dense = Column::dense(vec![1u8, 2, 3, 4], 2, &[2]).unwrap();
    let sparse = Column::sparse(vec![5.0, 1.0, 2.0], vec![2, 0, 2], vec![0, 3, 3], &[3]).unwrap();
    let nested =
        Column::ragged(vec![1i32, 2, 3], vec![0, 1, 3]).unwrap().nest(vec![0, 2, 2]).unwrap();
    let cases = [
        (Column::scalars(vec![0.1f32, f32::NAN]), "n,x\n0,0.1\n1,NaN\n"),
        (Column::scalars(vec![1.0, f64::NEG_INFINITY]), "n,x\n0,1.0\n1,-Infinity\n"),
        (Column::scalars(vec![u64::MAX]), "n,x\n0,18446744073709551615\n"),
        (Column::scalars(vec![true, false]), "n,x\n0,true\n1,false\n"),
        (
            Column::scalars(texts(&["a,b", "q\"", " c", ""])),
            "n,x\n0,\"a,b\"\n1,\"q\"\"\"\n2,\" c\"\n3,\"\"\n",
        ),
        (Column::scalars(Values::Bytes(Strings::from_iter(["é"]))), "n,x\n0,é\n"),
        (with_first_null(dense), "n,x_0,x_1\n0,,\n1,3,4\n"),
        (sparse, "n,x_0,x_1,x_2\n0,1.0,0,7.0\n1,0,0,0\n"),
        (nested, "n,x\n0,\"[[1],[2,3]]\"\n1,[]\n"),
        (Column::ragged(texts(&["a"]), vec![0, 1]).unwrap(), "n,x\n0,\"[\"\"a\"\"]\"\n"),
    ];
    for (column, expected) in cases {
        assert_eq!(write(&table(column), &CsvWriteOptions::new()).unwrap(), expected);
    }
}

#[test]
fn times_and_decimals_are_read_and_written_exactly() {
    let text = "at,price\n2024-02-29T12:30:00.125Z,12345678901234567890.10\n,-0.05\n";
    let typed = options()
        .column_type("at", "timestamp[ms, UTC]".parse().unwrap())
        .column_type("price", "decimal(30, 2)".parse().unwrap());
    assert_eq!(write(&read(text, &typed).unwrap(), &CsvWriteOptions::new()).unwrap(), text);
}

#[test]
fn options_change_the_header_and_the_delimiter() {
    let table = table(Column::dense(texts(&["a;b", "c,d"]), 1, &[2]).unwrap());
    let options = CsvWriteOptions::new().delimiter(b';');
    let named = options.clone().element_names("x", ["p", "q;r"]);
    assert_eq!(write(&table, &named).unwrap(), "n;p;\"q;r\"\n0;\"a;b\";c,d\n");
    assert_eq!(write(&table, &options.clone().header(false)).unwrap(), "0;\"a;b\";c,d\n");
    let too_few = write(&table, &options.element_names("x", ["p"])).unwrap_err();
    assert_eq!(too_few.kind(), ErrorKind::Usage);
}

#[test]
fn what_a_spreadsheet_would_run_is_guarded() {
    let written = |text: &str, options: CsvWriteOptions| {
        let csv = write(&table(Column::scalars(texts(&[text]))), &options.header(false)).unwrap();
        csv[2..].trim_end_matches('\n').trim_matches('"').to_owned()
    };
    let formulas = [
        "=1+1",
        " =A1",
        "\t=A1",
        "@SUM(A1)",
        "-2+3",
        "+44 20 7946",
        "-A1",
        "- 2+3",
        "- cmd|x",
        "@x!A1",
        "'=1",
        "''-2+3",
    ];
    for text in formulas {
        assert_eq!(written(text, CsvWriteOptions::new()), format!("'{text}"));
        assert_eq!(written(text, CsvWriteOptions::new().guard_formulas(false)), text);
    }
    for text in ["@name", "@name hi!", "- item", "-", "---", "-5", "+1e-3", "=", "a=b", "'tis", "'"]
    {
        assert_eq!(written(text, CsvWriteOptions::new()), text);
    }
}

#[test]
fn our_reader_takes_the_guard_off() {
    let cells = Column::scalars(texts(&["=1+1", "'=1", "a;=b", "a;b"]));
    let table =
        Batch::from_columns([("=name", cells), ("n", Column::scalars(vec![-1i64; 4]))]).unwrap();
    let context = Context::new();
    let csv = write_with(&table, &CsvWriteOptions::new(), &context).unwrap();
    assert_eq!(csv, "'=name,n\n'=1+1,-1\n''=1,-1\n\"a;=b\",-1\na;b,-1\n");
    assert!(context.take_notes()[0].contains(": 3;"));
    assert_eq!(read(&csv, &options()).unwrap(), table);
    let kept = read(&csv, &options().keep_formula_guards(true)).unwrap();
    assert_eq!(kept.column("'=name").unwrap().values(), &texts(&["'=1+1", "''=1", "a;=b", "a;b"]));
}

#[test]
fn what_cannot_be_written_is_refused() {
    let binary = Column::scalars(Values::Bytes(Strings::from_iter([&b"ok"[..], b"\xff"])));
    let error = write(&table(binary), &CsvWriteOptions::new()).unwrap_err();
    let place = (error.position().record, error.position().column.as_deref());
    assert_eq!((error.kind(), place), (ErrorKind::Value, (Some(1), Some("x"))));

    let zeros =
        |width| table(Column::sparse(Vec::<f64>::new(), vec![], vec![0; 11], &[width]).unwrap());
    let context = Context::new().with_limit(Limit::Cells, 50);
    for width in [1 << 40, 10] {
        let error = write_with(&zeros(width), &CsvWriteOptions::new(), &context).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
    }
}

#[test]
fn each_shard_has_the_header() {
    let (folder, context) = (tempfile::tempdir().unwrap(), Context::new().with_sync(false));
    let table = table(Column::sparse(vec![7i64], vec![0], vec![0, 0, 1], &[1]).unwrap());
    let sharding = Sharding::Count { shards: 2, rows: 2 };
    let writer = ShardWriter::sharded(folder.path().join("t.csv"), sharding, &context).unwrap();
    let mut sink = CsvSink::new(writer, table.schema(), &CsvWriteOptions::new(), &context).unwrap();
    sink.write(&table).unwrap();
    sink.finish().unwrap();
    let second = std::fs::read_to_string(folder.path().join("t-00001-of-00002.csv")).unwrap();
    assert_eq!(second, "n,x_0\n1,7\n");
}
