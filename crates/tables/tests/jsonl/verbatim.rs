//! Rows as their own text.

use feedline_columns::Source;
use feedline_io::{Context, Result};
use feedline_tables::jsonl::{JsonlReadOptions, KeyChoice, VerbatimSource};

use crate::input;

const ROWS: &str = r#"{"n": 1.10, "m": [{"r": "\u00e9", "c": 1E2}, null], "x": 4}
{"x":"4","\u006e":2}
"#;

fn texts(text: &str, choice: Option<KeyChoice<'_>>) -> Result<String> {
    let (options, context) = (JsonlReadOptions::new(), Context::new());
    let source =
        VerbatimSource::open(input(text).into(), &options, &[], choice, &context)?.unwrap();
    let batch = source.read_all(&context)?;
    let rows = batch.columns()[0].values().as_strings().unwrap().iter();
    Ok(rows.map(|row| format!("{}\n", String::from_utf8_lossy(row))).collect())
}

fn edited(columns: &[&str], exclude: &[&str], rename: &[(&str, &str)]) -> Result<String> {
    let own = |names: &[&str]| Vec::from_iter(names.iter().map(|name| name.to_string()));
    let (columns, exclude) = (own(columns), own(exclude));
    let rename = Vec::from_iter(rename.iter().map(|(old, new)| (old.to_string(), new.to_string())));
    let columns = Some(&columns[..]).filter(|names| !names.is_empty());
    texts(ROWS, Some(KeyChoice { columns, exclude: &exclude, rename: &rename }))
}

#[test]
fn a_row_keeps_its_text_but_is_checked() {
    assert_eq!(texts(ROWS, None).unwrap(), ROWS);
    assert_eq!(
        texts("[\n {\n  \"a\": \"x y\\\\\",\n  \"b\": 1.0\n }\n]", None).unwrap(),
        "{\"a\":\"x y\\\\\",\"b\":1.0}\n"
    );
    assert_eq!(texts("{\"a\":1}\n{\"a\":1", None).unwrap_err().position().line, Some(2));
}

#[test]
fn chosen_keys_keep_theirs() {
    assert_eq!(
        edited(&["X", "n"], &[], &[]).unwrap(),
        "{\"x\": 4, \"n\": 1.10}\n{\"x\":\"4\",\"\\u006e\":2}\n"
    );
    assert_eq!(edited(&["m.c"], &[], &[("m.c", "c")]).unwrap(), "{\"c\": [1E2,null]}\n{}\n");
    assert_eq!(
        edited(&[], &["m"], &[("n", "x"), ("x", "n")]).unwrap(),
        "{\"x\": 1.10, \"n\": 4}\n{\"n\":\"4\",\"x\":2}\n"
    );
    assert!(edited(&[], &[], &[("n", "x")]).unwrap_err().message().contains("two columns"));
    assert_eq!(edited(&[], &["xx"], &[]).unwrap_err().hint(), Some("did you mean \"x\"?"));
}
