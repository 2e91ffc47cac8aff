//! What each kind of value becomes.

use feedline_columns::{DataType, Inference, Source, TimeUnit};
use feedline_io::{Context, ErrorKind, Input, InputSet, Limit, Split};
use feedline_tables::jsonl::{JsonlReadOptions, JsonlSource, sniff};

use crate::{describe, input, read, read_with, rows_of, write};

#[test]
fn reads_what_pandas_and_python_wrote() {
    let first =
        r#"{"id":9007199254740993,"x":0.5,"ok":true,"name":"é/😀\"\n","v":[1,2],"at":{"lat":1.5}}"#;
    let cases = [
        (&include_bytes!("../vectors/jsonl/pandas.jsonl")[..], "null", "null"),
        (include_bytes!("../vectors/jsonl/python.jsonl"), "\"NaN\"", "\"-Infinity\""),
    ];
    for (file, x, lat) in cases {
        let batch = read(file).unwrap();
        let types = "id: int64, x: float64, ok: bool, name: text, v: int64[2], at: {lat: float64}";
        assert_eq!(describe(&batch), types);
        let second =
            format!(r#"{{"id":-2,"x":{x},"ok":false,"name":null,"v":[3,4],"at":{{"lat":{lat}}}}}"#);
        assert_eq!(write(&batch), format!("{first}\n{second}\n"));
    }
}

#[test]
fn infers_a_type_that_keeps_every_value() {
    // The values, their column, how they are written if otherwise, and whether there is a note.
    #[rustfmt::skip]
    let cases = [
        ("1|null|-9223372036854775808", "int64", "", false),
        ("1|18446744073709551615", "uint64", "", false),
        ("1|2.5|1E2|-0", "float64", "1.0|2.5|100.0|-0.0", false),
        ("9007199254740992|0.5", "float64", "9007199254740992.0|0.5", false),
        ("9007199254740993|0.5", "json", "", true),
        ("-1|18446744073709551615", "json", "", true),
        ("18446744073709551617", "json", "", true),
        (r#"1|NaN|-Inf|"Infinity""#, "float64", r#"1.0|"NaN"|"-Infinity"|"Infinity""#, false),
        (r#""NaN"|"NA"|"x""#, "text", "", false),
        (r#"1|"NA"|"""#, "int64", "1|null|null", true),
        (r#""x"|NaN"#, "text", r#""x"|null"#, true),
        (r#"1.10|"1"|true|null"#, "json", "", true),
        (r#""1"|"0.5"|" x\t\u0000""#, "text", "", false),
        ("null", "float64", "", false),
        ("[[1,2]]|null|[[3,4]]", "int64[1, 2]", "", false),
        ("[1]|[]|null|[2,3]", "list of int64", "", false),
        (r#"[["a"],[]]|[]"#, "list of list of text", "", false),
        ("[1,null]", "int64[2]", "", false),
        ("[[1],null]|[[2],[null]]", "list of list of int64", "", false),
        (r#"["a",null]"#, "text[2]", "", false),
        ("[1,[2]]|3", "json", "", true),
        (r#"[{"b":1}]|{}"#, "json", "", true),
        ("{}", "json", "", false),
        (r#"{"b":1}|null|{"b":null}"#, "{b: int64}", "", false),
        (r#"{"b":1}|{}"#, "{b: int64}", r#"{"b":1}|{"b":null}"#, false),
        (r#"[{"b":[1]},null]|[]"#, "list of {b: list of int64}", "", false),
        (r#"[{"c":"x"},{"c":[{"t":1}]}]"#, "list of {c: json}", "", true),
        (r#"{"base64":"AP8="}|null"#, "bytes", "", false),
        (r#"{"size":5,"indices":[4,1],"values":[1,2]}|null"#, "sparse int64[5]", "", false),
        (r#"{"shape":[2,3],"indices":[5],"values":[true]}"#, "sparse bool[2, 3]", "", false),
        (r#"{"type":1,"values":[0.5]}|[1.5]"#, "float64[1]", "[0.5]|[1.5]", false),
        (
            r#"{"type":0,"size":2,"indices":[1],"values":[0.5]}|{"type":1,"values":[1.5,2.5]}"#,
            "sparse float64[2]",
            r#"{"size":2,"indices":[1],"values":[0.5]}|{"size":2,"indices":[0,1],"values":[1.5,2.5]}"#,
            false,
        ),
    ];
    for (values, column, written, is_noted) in cases {
        let context = Context::new();
        let batch = read_with(rows_of(values), &JsonlReadOptions::new(), &context).unwrap();
        assert_eq!(describe(&batch), format!("a: {column}"), "{values}");
        assert_eq!(write(&batch), rows_of(if written.is_empty() { values } else { written }));
        assert_eq!(!context.take_notes().is_empty(), is_noted, "{values}");
    }
}

#[test]
fn converts_to_a_stated_type_or_fails() {
    use DataType::{Bool, Bytes, Date, Decimal, F32, F64, I8, I64, Json, Map, Text, Timestamp};
    let cases = [
        (r#"1|2.0|"3"|"007"|true|"NA"|NaN"#, I8, Ok("1|2|3|7|1|null|null")),
        (r#""9007199254740993""#, I64, Ok("9007199254740993")),
        ("[0.1,1]", F32, Ok("[0.1,1.0]")),
        (r#"0|true|"false""#, Bool, Ok("false|true|false")),
        (r#"1.50|{"b": 1}"#, Text, Ok(r#""1.50"|"{\"b\": 1}""#)),
        ("[1,2]", Text, Ok(r#"["1","2"]"#)),
        (r#""_wA""#, Bytes, Ok(r#"{"base64":"/wA="}"#)),
        (r#"1.10|"2.5"|"""#, Decimal(20, 2), Ok("1.10|2.50|null")),
        (r#""2024-02-29"|null"#, Date, Ok(r#""2024-02-29"|null"#)),
        ("[86400000]", Timestamp(TimeUnit::Milli, None), Ok(r#"["1970-01-02T00:00:00"]"#)),
        (r#"{"x":1}|{}|{"y":2}"#, Map, Ok(r#"{"x":1}|{}|{"y":2}"#)),
        (r#""x"|"y""#, Json, Ok(r#""x"|"y""#)),
        ("1.1|1.111", Decimal(9, 2), Err(ErrorKind::Value)),
        ("1|128", I8, Err(ErrorKind::Value)),
        ("1|1.5", I64, Err(ErrorKind::Value)),
        ("1|9007199254740993.0", I64, Err(ErrorKind::Value)),
        ("1|1e300", F32, Err(ErrorKind::Value)),
        (r#"1|"x""#, F64, Err(ErrorKind::Value)),
        (r#"""|"no base64""#, Bytes, Err(ErrorKind::Value)),
        ("1|[1]", F64, Err(ErrorKind::Schema)),
    ];
    for (values, data_type, wanted) in cases {
        let options = JsonlReadOptions::new().column_type("A", data_type);
        let found = read_with(rows_of(values), &options, &Context::new());
        if let Err(error) = &found {
            let place = error.position();
            assert_eq!((place.line, place.column.as_deref()), (Some(2), Some("a")), "{error}");
        }
        assert_eq!(found.map(|b| write(&b)).map_err(|e| e.kind()), wanted.map(rows_of), "{values}");
    }
    let (options, context) = (JsonlReadOptions::new().column_type("a", F64), Context::new());
    read_with(rows_of("9007199254740993"), &options, &context).unwrap();
    assert!(context.take_notes()[0].contains("rounded"));
}

#[test]
fn takes_keys_in_any_order_and_only_the_wanted_ones() {
    let text = "{\"a\":-999,\"o\":{\"x\":1,\"y\":\"-\"},\"z\":[1]}\n{\"o\":{\"y\":2},\"\\u0061\":3}\n{\"o\":null}";
    let options = JsonlReadOptions::new().columns(["o", "A"]).na_values(["-999", "-"]);
    let rows = [
        r#"{"o":{"x":1,"y":null},"a":null}"#,
        r#"{"o":{"x":null,"y":2},"a":3}"#,
        r#"{"o":null,"a":null}"#,
    ];
    assert_eq!(write(&read_with(text, &options, &Context::new()).unwrap()), rows.join("\n") + "\n");
    let misspelt = read_with(text, &JsonlReadOptions::new().columns(["o.xx"]), &Context::new());
    assert_eq!(misspelt.unwrap_err().hint(), Some("did you mean \"o.x\"?"));
    assert_eq!(describe(&read("[1,2]\n[3,4]\n").unwrap()), "features: int64[2]");
    assert_eq!(read("").unwrap().rows(), 0);
}

/// More than the sample, in few rows.
fn long_start() -> String {
    format!("{{\"a\":1,\"v\":[1],\"o\":{{\"x\":1}},\"pad\":\"{}\"}}\n", "p".repeat(2000))
        .repeat(700)
}

#[test]
fn never_bends_what_comes_after_the_sample() {
    let cases = [
        (r#"{"a":1.5}"#, "a: float64"),
        (r#"{"a":"x"}"#, "a: json"),
        (r#"{"a":9223372036854775808}"#, "a: uint64"),
        (r#"{"new":null}"#, "new: float64"),
        (r#"{"v":[1,2]}"#, "v: list of int64"),
        (r#"{"o":{"y":true}}"#, "y: bool"),
        (r#"{"o":1}"#, "o: json"),
    ];
    let all = JsonlReadOptions::new().inference(Inference::All);
    for (last, column) in cases {
        let text = long_start() + last;
        let error = read(&text).unwrap_err();
        assert_eq!((error.kind(), error.position().line), (ErrorKind::SchemaChanged, Some(701)));
        assert!(describe(&read_with(&text, &all, &Context::new()).unwrap()).contains(column));
    }
    let late = JsonlReadOptions::new().columns(["late"]);
    let batch = read_with(long_start() + "{\"late\":1}", &late, &Context::new()).unwrap();
    assert_eq!(batch.columns()[0].validity().unwrap().null_count(), 700);
}

#[test]
fn splits_pipes_and_threads_give_the_same_rows() {
    let text: String = (0..30_000).map(|row| format!("{{\"row\":{row}}}\r\n")).collect();
    let (options, context) = (JsonlReadOptions::new(), Context::new().with_threads(5));
    let source =
        JsonlSource::open(InputSet::from_iter([input(&text), input(&text)]), &options, &context)
            .unwrap();
    let mut rows = Vec::new();
    for split in source.splits(7, &context).unwrap() {
        let before = rows.len();
        for batch in source.scan(&split, &context).unwrap().batches(&context) {
            let batch = batch.unwrap();
            let own = batch.columns()[0].as_slice::<i64>().unwrap();
            let error = batch.locate(0, feedline_io::Error::new(ErrorKind::Value, ""));
            assert_eq!(error.position().line, Some(own[0] as u64 + 1));
            rows.extend_from_slice(own);
        }
        assert!((7_000..10_000).contains(&(rows.len() - before)));
    }
    assert!(rows.into_iter().eq((0..30_000).chain(0..30_000)));
    let pipe = Input::from_reader("pipe", std::io::Cursor::new(text.clone()));
    let piped = JsonlSource::open(pipe, &options, &context).unwrap().read_all(&context).unwrap();
    assert_eq!(piped, read_with(text, &options, &Context::new().with_threads(1)).unwrap());
}

#[test]
fn absent_keys_do_not_make_a_batch_large() {
    let text = rows_of(&format!("[{}0]", "0,".repeat(50_000))) + &"{}\n".repeat(100);
    let context = Context::new();
    let source = JsonlSource::open(input(text), &JsonlReadOptions::new(), &context).unwrap();
    let sizes =
        source.scan(&Split::ALL, &context).unwrap().map(|task| task.unwrap().run().unwrap().size());
    assert!(sizes.max().unwrap() < 4 << 20);
}

#[test]
fn keeps_to_the_limits() {
    let nested = |depth| rows_of(&("[".repeat(depth) + &"]".repeat(depth)));
    assert!(read(nested(99)).is_ok());
    assert!(read(nested(100)).unwrap_err().hint().unwrap().contains("`max_nesting=`"));
    let cases = [
        (nested(100_000), Limit::Nesting, u64::MAX),
        ("{\"a\":".repeat(100_000), Limit::Nesting, u64::MAX),
        (r#"{"a":1,"b":2,"c":3}"#.into(), Limit::Columns, 2),
        (rows_of(&"1".repeat(1 << 20)), Limit::LineLength, 1000),
    ];
    for (text, limit, most) in cases {
        let found =
            read_with(text, &JsonlReadOptions::new(), &Context::new().with_limit(limit, most));
        assert_eq!(found.unwrap_err().kind(), ErrorKind::Limit, "{limit:?}");
    }
}

#[test]
fn sniffs_only_json_lines() {
    for head in [
        "{}",
        "\u{feff}\r\n{\"a\":1}\n",
        "[1,2]\n",
        "{\"a\":\"a long line that is c",
        "{\"a\":1.",
        "{\"a\":tr",
        "{\n\"a\":1}",
        "[\n  {\n    \"a\": 1",
    ] {
        assert!(sniff(head.as_bytes()), "{head}");
    }
    assert!(sniff(&"{\"a\":\"é".as_bytes()[..7]));
    for head in ["", "a,b\n", "1 2:3\n", "{a},b\n", "[1],[2]\n", "\"a\"\n", "{\"a\":1},2\n"] {
        assert!(!sniff(head.as_bytes()), "{head}");
    }
}
