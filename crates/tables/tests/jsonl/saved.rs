//! One file, saved in the ways of editors, Windows and other programs.

use feedline_io::Context;
use feedline_tables::jsonl::JsonlReadOptions;

use crate::{read, read_with};

const CLEAN: &str =
    "{\"id\":1,\"name\":\"Zoë\",\"v\":[0.5,2.0]}\n{\"id\":2,\"name\":\"Al\",\"v\":[1.5,3.0]}\n";

#[test]
fn all_read_as_the_clean_file() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
    };
    let cases: [(&str, Vec<u8>); 14] = [
        ("byte-order mark", format!("\u{feff}{CLEAN}").into()),
        ("UTF-16", utf16(u16::to_le_bytes)),
        ("UTF-16, big-endian", utf16(u16::to_be_bytes)),
        ("CRLF", CLEAN.replace('\n', "\r\n").into()),
        ("CR CRLF", CLEAN.replace('\n', "\r\r\n").into()),
        ("CR", CLEAN.replace('\n', "\r").into()),
        ("no last line end", CLEAN.trim_end().into()),
        ("blank lines", format!("\n \n{}", CLEAN.replace('\n', "\n\t\n\n")).into()),
        ("spaces", CLEAN.replace(',', " , ").replace(':', " :\t").replace('\n', " \n  ").into()),
        ("Ctrl-Z", format!("{CLEAN}\x1a").into()),
        ("record separators", CLEAN.replace('{', "\x1e{").into()),
        ("escapes", CLEAN.replace('ë', "\\u00EB").replace("id", "\\u0069d").into()),
        ("other spellings of numbers", CLEAN.replace("0.5", "5E-1").replace("2.0", "2").into()),
        (
            "keys in another order",
            CLEAN.replace("\"id\":2,\"name\":\"Al\"", "\"name\":\"Al\",\"id\":2").into(),
        ),
    ];
    for (way, bytes) in cases {
        assert!(feedline_tables::jsonl::sniff(&bytes), "{way}");
        assert_eq!(read(bytes).unwrap(), read(CLEAN).unwrap(), "{way}");
    }
}

#[test]
fn lines_above_the_data_are_skipped_on_request() {
    let (text, options) = (format!("Export\n{{\"of\":2}}\n{CLEAN}"), JsonlReadOptions::new());
    let rows = read_with(text, &options.skip_lines(2), &Context::new());
    assert_eq!(rows.unwrap(), read(CLEAN).unwrap());
}

#[test]
fn other_json_is_refused_with_the_cause() {
    let cases = [
        ("{\"a\": 1,\n \"b\": 2}\n", "over several lines"),
        ("{\"a\":1}{\"a\":2}\n", "expected the line to end"),
        ("{\"a\":1},\n", "expected the line to end"),
        ("{'a':1}\n", "double quotes"),
        ("{\"a\":1,}\n", "double quotes"),
        ("{\"a\":True}\n", "expected a JSON value, found \"True}\""),
        ("// a comment\n", "expected a JSON object"),
        ("```jsonl\n{\"a\":1}\n```\n", "found \"```jsonl\""),
    ];
    for (text, cause) in cases {
        let error = read(text).unwrap_err();
        assert!(error.to_string().contains(cause), "{text}: {error}");
        assert_eq!(error.position().line, Some(1));
    }
}
