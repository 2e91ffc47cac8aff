use std::io::Read;

use feedline_io::text::{Json, TextReader};
use feedline_io::{Border, Context, Error, ErrorKind, Input, Limit, Span};

use crate::{Trickle, context};

fn lines(stream: impl Read, context: &Context) -> Result<Vec<String>, Error> {
    let mut lines = Vec::new();
    TextReader::new(stream, "text", context)?.for_each_line(|line| {
        lines.push(line.to_owned());
        Ok(())
    })?;
    Ok(lines)
}

#[test]
fn any_byte_order_mark_and_line_end_gives_the_same_lines() {
    let expected = ["name,price", "", "café,3 €"];
    for (end, last) in [("\n", "\n"), ("\r\n", "\r\n"), ("\r", "\r"), ("\n", "")] {
        let text = expected.join(end) + last;
        let marked = format!("\u{feff}{text}");
        let encodings: [Vec<u8>; 4] = [
            text.into(),
            marked.clone().into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        for bytes in encodings {
            assert_eq!(lines(&bytes[..], &context(1)).unwrap(), expected, "{bytes:?}");
            assert_eq!(lines(Trickle(&bytes[..], false), &context(1)).unwrap(), expected);
        }
    }
}

#[test]
fn another_encoding_is_an_error_until_it_is_named() {
    let cases: [(&str, &[u8], &str); 6] = [
        ("windows-1252", b"caf\xe9 \x80", "café €"),
        ("Shift_JIS", b"\x93\x8c\x8b\x9e", "東京"),
        ("gbk", b"\xb1\xb1\xbe\xa9", "北京"),
        ("cp1251", b"\xcc\xe8\xf0", "Мир"),
        ("utf-16le", b"a\0,\0", "a,"),
        ("utf-16be", b"\0a\0,", "a,"),
    ];
    for (name, bytes, text) in cases {
        let error = lines(bytes, &context(1)).unwrap_err();
        assert!(error.hint().unwrap().contains("`encoding=`"), "{error}");
        let stated = context(1).with_encoding(name);
        assert_eq!(lines(Trickle(bytes, false), &stated).unwrap(), [text]);
        assert_eq!(lines("\u{feff}é".as_bytes(), &stated).unwrap(), ["é"], "a mark comes first");
    }
    let kind =
        |bytes: &[u8], name| lines(bytes, &context(1).with_encoding(name)).unwrap_err().kind();
    assert_eq!(kind(b"a", "klingon"), ErrorKind::Usage);
    assert_eq!(kind(b"a\x93", "shift_jis"), ErrorKind::Malformed);
    assert_eq!(kind(b"a\xe2\x82", "utf-8"), ErrorKind::Malformed);
    assert!(lines(&b"\xff\xfe\0\0a\0\0\0"[..], &context(1)).is_err(), "UTF-32 is not UTF-16");
}

#[test]
fn quoted_returns_do_not_make_line_ends() {
    let text = "\"a\r\r\r\r\r\rb\"";
    assert_eq!(lines(format!("x\n{text}\n").as_bytes(), &context(1)).unwrap(), ["x", text]);
}

#[test]
fn mixed_encodings_are_an_error_with_the_line() {
    let error = lines(&b"caf\xc3\xa9\nok\ncaf\xe9 noir\n"[..], &context(1)).unwrap_err();
    assert_eq!((error.kind(), error.position().line), (ErrorKind::Malformed, Some(3)));
}

#[test]
fn lines_are_whole_across_chunks() {
    let expected: Vec<String> = (0..40).map(|line| "é".repeat(line * line * 90)).collect();
    assert!(lines(expected.join("\n").as_bytes(), &context(1)).unwrap() == expected);
}

#[test]
fn a_line_with_no_end_is_refused() {
    let context = context(1).with_limit(Limit::LineLength, 1 << 20);
    let error = lines(b"a\n".chain(std::io::repeat(b'x')), &context).unwrap_err();
    assert_eq!((error.kind(), error.position().line), (ErrorKind::Limit, Some(2)));
}

#[test]
fn json_escapes_every_control_character() {
    let mut out = Vec::new();
    Json::new(&mut out).string("a\"\\\n\u{1b}[2J\u{9b}é");
    assert_eq!(String::from_utf8(out).unwrap(), r#""a\"\\\n\u001b[2J\u009bé""#);
}

/// The lines of two spans that meet where `second` starts.
fn lines_in_spans(first: &[u8], second: &[u8]) -> Result<Vec<String>, Error> {
    let (input, context) = (Input::from_read_at("text", [first, second].concat())?, context(1));
    let (cut, mut lines) = (first.len() as u64, Vec::new());
    let last_end = |text: &[u8]| text.iter().rposition(|&byte| byte == b'\n').map(|at| at + 1);
    let mut reader = TextReader::open(&input, &context)?.with_capacity(1);
    let border = reader.find_borders(&[cut], last_end)?[0];
    assert_eq!(border.offset, cut);
    for span in [Span::new(0, Border::default(), Some(cut)), Span::new(0, border, None)] {
        TextReader::open_span(&input, span, &context)?.for_each_line(|line| {
            lines.push(line.to_owned());
            Ok(())
        })?;
    }
    Ok(lines)
}

#[test]
fn a_span_guesses_nothing_from_its_own_start() {
    let cases = [
        ("a\nb\nc\n", "1\r2\r3\r4\n"),
        ("1\r2\r3\r4\n", "a\nb\nc\n"),
        ("\u{feff}a\n", "\u{feff}b\n"),
        ("ab\n", "c\0d\0\n"),
    ];
    for (first, second) in cases {
        let expected = [first.trim_start_matches('\u{feff}'), second].concat();
        let found = lines_in_spans(first.as_bytes(), second.as_bytes()).unwrap();
        assert_eq!(found, Vec::from_iter(expected.split_terminator('\n')));
    }
}

#[test]
fn mixed_encodings_are_an_error_in_spans_too() {
    let ascii = "plain\n".repeat(10_000);
    let stray = [ascii.as_bytes(), b"caf\xe9 noir\n"].concat();
    let error = lines_in_spans("café\n".as_bytes(), &stray).unwrap_err();
    assert_eq!((error.kind(), error.position().offset), (ErrorKind::Malformed, Some(60_009)));
    assert_eq!(lines_in_spans(b"tea\n", &stray).unwrap_err().position().offset, Some(60_007));

    let mixed = [ascii.as_bytes(), "café\n".as_bytes(), b"\xe9\n"].concat();
    assert_eq!(lines_in_spans(b"tea\n", &mixed).unwrap_err().position().offset, Some(60_010));
}
