//! Broken and odd input, with `serde_json` as the judge of what is JSON.

use feedline_io::{Context, ErrorKind};
use feedline_tables::jsonl::JsonlReadOptions;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::{read, read_with, rows_of, write};

const SOUND: &str = r#"{"n":-1.5e2,"s":"a\n\ud83d\ude00","o":{"l":[[1],[]]},"b":{"base64":"AA=="}}
{"n":10,"v":{"size":4,"indices":[1,3],"values":[2,5]},"t":true,"s":null}
"#;

fn is_json_lines(bytes: &[u8]) -> bool {
    let mut lines = bytes.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    lines.all(|line| serde_json::from_slice::<Value>(line).is_ok())
}

#[test]
fn every_cut_within_a_line_is_an_error() {
    for length in 0..=SOUND.len() {
        let cut = &SOUND[..length];
        match read(cut) {
            Ok(batch) => {
                assert!(is_json_lines(cut.as_bytes()) && batch.rows() == cut.lines().count())
            }
            Err(error) => {
                assert_eq!(error.position().line, Some(cut.lines().count() as u64), "{error}")
            }
        }
    }
}

#[test]
fn every_flip_is_an_error_or_still_json() {
    for (at, bit) in (0..SOUND.len()).flat_map(|at| [0, 1, 5].map(move |bit| (at, bit))) {
        let mut bytes = Vec::from(SOUND);
        bytes[at] ^= 1 << bit;
        // Control characters are taken within strings, and as marks around lines.
        let is_lenient = bytes[at].is_ascii_control();
        match read(&bytes) {
            Ok(_) => assert!(is_lenient || is_json_lines(&bytes), "{}", bytes.escape_ascii()),
            Err(error) => assert!(error.position().line.is_some(), "{error}"),
        }
    }
}

#[test]
fn faults_name_their_line() {
    let values = [
        "01",
        "1.",
        ".5",
        "+1",
        "1e",
        "-",
        "1e999",
        "nul",
        r#""\x""#,
        r#""\ud83d""#,
        r#""\ude00""#,
        "[1,]",
        r#"1,"a":2"#,
        r#"null,"a":2"#,
        r#"{"size":2,"indices":[2],"values":[1]}"#,
        r#"{"size":2,"indices":[0,1],"values":[1]}"#,
    ];
    for value in values {
        let error = read(rows_of(&format!("null|{value}"))).unwrap_err();
        assert_eq!(
            (error.kind(), error.position().line),
            (ErrorKind::Malformed, Some(2)),
            "{error}"
        );
    }
}

#[test]
fn salvage_skips_broken_lines_and_names_them() {
    let (options, context) = (JsonlReadOptions::new().salvage(true), Context::new());
    let batch =
        read_with("oops\n{\"a\":1}\n{\"a\":2.5,\"b\n{\"a\":3}\n", &options, &context).unwrap();
    assert_eq!(write(&batch), rows_of("1|3"));
    let notes = context.take_notes();
    assert!(notes.len() == 2 && notes[0].contains("line 1") && notes[1].contains("line 3"));
}

fn any_value() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    let leaves = vec![
        "null", "true", "0", "-7", "0.25", "NaN", "Infinity", "9007199254740993", "18446744073709551615",
        "9223372036854775808", "100000000000000000000", "\"x\"", "\"NA\"", "\"NaN\"", "{\"base64\":\"AA==\"}",
        r#"{"size":2,"indices":[1],"values":[3]}"#, r#"{"size":3,"indices":[],"values":[]}"#,
        r#"{"shape":[1,2],"indices":[1],"values":["x"]}"#, r#"{"type":1,"values":[1,2]}"#,
    ];
    prop::sample::select(leaves).prop_map(String::from).prop_recursive(2, 6, 2, |inner| {
        prop_oneof![
            3 => vec(inner.clone(), 0..3).prop_map(|items| format!("[{}]", items.join(","))),
            1 => ("[bc]", inner).prop_map(|(key, value)| format!("{{\"{key}\":{value}}}")),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn the_inferred_schema_holds_any_mixture(columns in vec([any_value(), any_value()], 60)) {
        let line = |row: usize| {
            let members = (0..).zip(&columns).map(|(key, own)| format!("\"{key}\":{}", own[row]));
            format!("{{{}}}\n", Vec::from_iter(members).join(","))
        };
        prop_assert_eq!(read(line(0) + &line(1)).unwrap().rows(), 2);
    }

    #[test]
    fn decimals_are_rounded_rightly(texts in vec(r"-?(0|[1-9][0-9]{0,9})\.[0-9]{1,16}(e-?3)?", 50)) {
        let batch = read(rows_of(&texts.join("|"))).unwrap();
        for (text, found) in texts.iter().zip(batch.columns()[0].as_slice::<f64>().unwrap()) {
            prop_assert_eq!(found.to_bits(), text.parse::<f64>().unwrap().to_bits(), "{}", text);
        }
    }

    #[test]
    fn values_are_kept(text: String, integer: i64, float in prop::num::f64::NORMAL) {
        let row = serde_json::json!({ "f": float, "i": integer, "t": format!("t{text}") });
        let batch = read(row.to_string()).unwrap();
        prop_assert_eq!(batch.columns()[0].as_slice::<f64>().unwrap(), [float]);
        prop_assert_eq!(batch.columns()[1].as_slice::<i64>().unwrap(), [integer]);
        let found = batch.columns()[2].values().as_strings().unwrap().get(0);
        prop_assert_eq!(found, row["t"].as_str().unwrap().as_bytes());
    }
}
