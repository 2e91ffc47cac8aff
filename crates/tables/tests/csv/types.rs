//! Types and missing values.

use feedline_columns::{DataType, Inference};
use feedline_io::ErrorKind;

use crate::{beyond_sample, check, options, read, vector};

/// A column `x` of these cells. The second column leaves room for the parser's wide loads.
fn column(cells: &str) -> String {
    let rows = cells.split(' ').map(|cell| format!("{cell},{}\n", "p".repeat(40)));
    format!("x,pad\n{}", rows.collect::<String>())
}

#[test]
fn a_column_gets_the_narrowest_type_that_changes_no_value() {
    let cases = [
        ("1 -2 +3 \"4\" 0", "[1, -2, 3, 4, 0]", ""),
        (
            "9223372036854775807 -9223372036854775808",
            "[9223372036854775807, -9223372036854775808]",
            "",
        ),
        ("1 .5 5. 1e3 -0 007", "[1.0, 0.5, 5.0, 1000.0, -0.0, 7.0]", ""),
        ("Inf -Infinity 4.9E-324", "[inf, -inf, 5e-324]", ""),
        ("1 NA n/a NULL nan ? ", "[1, -, -, -, -, -, -]", "missing value"),
        ("a NA null ", r#"["a", "NA", "null", -]"#, ""),
        ("007 12", r#"["007", "12"]"#, "\"007\" on line 2 of t.csv is spelt as a code"),
        ("0.5 9007199254740993", r#"["0.5", "9007199254740993"]"#, "too many digits for float64"),
        ("0.5 9007199254740994", "[0.5, 9007199254740994.0]", ""),
        ("0.5 123456789012345680000", "[0.5, 1.2345678901234568e20]", ""),
        ("18446744073709551615", r#"["18446744073709551615"]"#, "too many digits"),
        ("1 1e400", r#"["1", "1e400"]"#, "is not a number"),
        ("1 2 0x10", r#"["1", "2", "0x10"]"#, "\"0x10\" on line 4"),
        ("$12 $13", r#"["$12", "$13"]"#, "is not a number"),
        ("2020-01-05 true", r#"["2020-01-05", "true"]"#, ""),
    ];
    for (cells, values, note) in cases {
        check(column(cells), &options().header(true).columns(["x"]), &format!("x={values}"), note);
    }
}

#[test]
fn nothing_is_lost_where_h2o_loses_it() {
    let table = read(vector("types.csv"), &options()).unwrap();
    let numeric = table.schema().iter().filter(|field| field.data_type.is_numeric());
    assert_eq!(numeric.map(|field| &field.name[..]).collect::<Vec<_>>(), ["only_na"]);
    assert_eq!(
        read(vector("numbers.csv"), &options()).unwrap().schema()[0].data_type,
        DataType::Text
    );
    check(
        vector("semicolon_bom.csv"),
        &options(),
        "a=[1, 3, 6] b=[2.0, 4.5, 7.0]",
        "decimal commas",
    );
    let years = r#"name=["a", "a", "b", "b"] 2020=[1, 2, 3, 4]"#;
    check(vector("header_numeric_name.csv"), &options(), years, "header");
    let words = read(vector("na_words.csv"), &options()).unwrap().slice(0..11);
    let expected = r#"num=[1, -, 2, -, 3, -, 4, -, 5, -, 6] cat=["a", "NA", "a", "NaN", "b", "null", "b", "?", "a", -, ""]"#;
    assert!(crate::show(&words).starts_with(expected), "{words:?}");
}

#[test]
fn the_callers_missing_values_count_in_every_column() {
    let options = options().header(true).na_values(["-999", "gone"]).columns(["x"]);
    check(column("1 -999 gone -999.0"), &options, "x=[1, -, -, -]", "");
    check(column("1.5 -999 -999.0"), &options, "x=[1.5, -, -]", "");
    check(column("a -999 \"gone\" Gone"), &options, r#"x=["a", -, -, "Gone"]"#, "");
}

#[test]
fn a_declared_type_holds_or_fails() {
    let declared = |data_type| options().header(true).columns(["x"]).column_type("X", data_type);
    let cases = [
        (DataType::Text, "007 1.50 NA ", r#"["007", "1.50", "NA", -]"#, ""),
        (DataType::I64, "007 5.0 ", "[7, 5, -]", ""),
        (DataType::F64, "1 9007199254740993", "[1.0, 9007199254740992.0]", "rounded"),
        (DataType::F32, "0.1", "[F32([0.1])]", ""),
        (DataType::U64, "18446744073709551615 1", "[U64([18446744073709551615]), U64([1])]", ""),
        (DataType::Bool, "TRUE 0", "[Bool([true]), Bool([false])]", ""),
    ];
    for (data_type, cells, values, note) in cases {
        check(column(cells), &declared(data_type), &format!("x={values}"), note);
    }
    let refused = [
        (DataType::F64, "1 two"),
        (DataType::I64, "1 2.5"),
        (DataType::U8, "1 256"),
        (DataType::U64, "1 -1"),
    ];
    for (data_type, cells) in refused {
        let error = read(column(cells), &declared(data_type)).unwrap_err();
        let place = (error.position().line, error.position().column.as_deref());
        assert_eq!((error.kind(), place), (ErrorKind::Value, (Some(3), Some("x"))), "{error}");
    }
}

#[test]
fn a_late_surprise_is_an_error_until_all_is_inferred() {
    let pad = "p".repeat(500);
    let cases = [
        ("1", "2.5", DataType::F64),
        ("1", "007", DataType::Text),
        ("0.5", "9007199254740993", DataType::Text),
        ("", "word", DataType::Text),
    ];
    for (early, late, data_type) in cases {
        let text = format!("x,pad\n{}{late},p\n", beyond_sample(&format!("{early},{pad}\n")));
        let error = read(&text, &options()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::SchemaChanged, "{error}");
        assert_eq!(error.position().line, Some(text.lines().count() as u64));
        let table = read(&text, &options().inference(Inference::All)).unwrap();
        assert_eq!(table.schema()[0].data_type, data_type);
    }
    let text = format!("{}1,p,7\n", beyond_sample(&format!("1,{pad},\n")));
    assert_eq!(read(&text, &options().salvage(true)).unwrap_err().kind(), ErrorKind::SchemaChanged);
    assert_eq!(read(&text, &options().inference(Inference::All)).unwrap().schema().len(), 3);
}

#[test]
fn a_matrix_keeps_every_row_and_value() {
    let matrix = |bytes: Vec<u8>| read(bytes, &options().matrix(true)).unwrap();
    let plain = matrix(vector("plain.csv"));
    assert_eq!(plain.column("features").unwrap().as_matrix::<f64>().unwrap().dim(), (9, 6));
    assert_eq!(matrix(vector("sparse.csv")), plain);
    assert_eq!(matrix(vector("header.csv")), plain);
    let values = |bytes| format!("{:?}", matrix(bytes).columns()[0].as_slice::<f64>().unwrap());
    assert!(
        values(vector("special.csv"))
            .starts_with("[NaN, inf, -inf, 0.0, 5e-324, 1.7976931348623157e308,")
    );
    assert_eq!(values(b"\n1\n\n\n".into()), "[0.0, 1.0, 0.0, 0.0]");
    assert_eq!(values(b"\n\n".into()), "[0.0, 0.0]");
    assert_eq!(values(b",\n1,\n".into()), "[0.0, 0.0, 1.0, 0.0]");
}
