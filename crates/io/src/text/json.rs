//! Writing JSON straight into a buffer.

use base64::Engine;

use super::{put_f64, put_i64, put_u64};

/// Appends one JSON value to a buffer, and places the commas.
///
/// It follows protobuf's JSON mapping where JSON has no form: bytes are base64, and floats that
/// are not finite are the strings `"NaN"`, `"Infinity"` and `"-Infinity"`.
///
/// ```
/// let mut out = Vec::new();
/// feedline_io::text::Json::new(&mut out).object(|json| {
///     json.key("values").array([1.5, f64::NAN], |json, value| json.f64(value));
/// });
/// assert_eq!(out, br#"{"values":[1.5,"NaN"]}"#);
/// ```
#[derive(Debug)]
pub struct Json<'a> {
    out: &'a mut Vec<u8>,
    after_value: bool,
}

impl<'a> Json<'a> {
    /// Starts a value at the end of `out`.
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self { out, after_value: false }
    }

    /// The text of the value that `write` writes.
    pub fn text(write: impl FnOnce(&mut Json<'_>)) -> String {
        let mut out = Vec::new();
        write(&mut Json::new(&mut out));
        String::from_utf8(out).expect("only text is written")
    }

    #[inline]
    fn value(&mut self) -> &mut Vec<u8> {
        if std::mem::replace(&mut self.after_value, true) {
            self.out.push(b',');
        }
        self.out
    }

    fn enclosed(&mut self, [open, close]: [u8; 2], content: impl FnOnce(&mut Self)) {
        self.value().push(open);
        self.after_value = false;
        content(self);
        self.out.push(close);
        self.after_value = true;
    }

    /// An object, whose keys and values `members` writes.
    pub fn object(&mut self, members: impl FnOnce(&mut Self)) {
        self.enclosed(*b"{}", members);
    }

    /// An array of what `item` writes for each of `items`.
    pub fn array<I: IntoIterator>(&mut self, items: I, mut item: impl FnMut(&mut Self, I::Item)) {
        self.enclosed(*b"[]", |json| items.into_iter().for_each(|value| item(json, value)));
    }

    /// A key of an object. Its value must follow.
    pub fn key(&mut self, key: &str) -> &mut Self {
        self.string(key);
        self.out.push(b':');
        self.after_value = false;
        self
    }

    /// A key with an array, or nothing if `items` is empty, as protobuf has it.
    pub fn list<T>(&mut self, key: &str, items: &[T], item: impl FnMut(&mut Self, &T)) {
        if !items.is_empty() {
            self.key(key).array(items, item);
        }
    }

    /// A string. Every control character is escaped, so none reaches a terminal.
    pub fn string(&mut self, text: &str) {
        self.utf8(text.as_bytes());
    }

    /// The same, for bytes that are known to be UTF-8.
    pub fn utf8(&mut self, mut text: &[u8]) {
        let out = self.value();
        out.push(b'"');
        loop {
            let (plain, rest) = text.split_at(plain_length(text));
            out.extend_from_slice(plain);
            text = match rest {
                [] => break,
                [0xc2, control @ 0x80..0xa0, rest @ ..] | [control @ ..0x80, rest @ ..] => {
                    put_escape(out, *control);
                    rest
                }
                [other, rest @ ..] => {
                    out.push(*other);
                    rest
                }
            };
        }
        out.push(b'"');
    }

    /// Bytes, as a base64 string.
    pub fn base64(&mut self, bytes: &[u8]) {
        let text = base64::engine::general_purpose::STANDARD.encode(bytes);
        self.enclosed(*b"\"\"", |json| json.out.extend_from_slice(text.as_bytes()));
    }

    /// `true` or `false`.
    pub fn bool(&mut self, value: bool) {
        self.value().extend_from_slice(if value { b"true" } else { b"false" });
    }

    /// `null`.
    pub fn null(&mut self) {
        self.value().extend_from_slice(b"null");
    }

    /// An integer.
    pub fn i64(&mut self, value: i64) {
        put_i64(self.value(), value);
    }

    /// An integer.
    pub fn u64(&mut self, value: u64) {
        put_u64(self.value(), value);
    }

    /// The number that `number` writes, in quotes, as protobuf has its 64-bit integers.
    pub fn quoted(&mut self, number: impl FnOnce(&mut Self)) {
        self.enclosed(*b"\"\"", number);
    }

    /// A float, in its shortest form as protobuf prints it.
    pub fn f32(&mut self, value: f32) {
        if value.is_finite() {
            self.value().extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes());
        } else {
            self.f64(value.into());
        }
    }

    /// A double, in its shortest form.
    pub fn f64(&mut self, value: f64) {
        if value.is_finite() {
            put_f64(self.value(), value)
        } else {
            self.quoted(|json| put_f64(json.out, value))
        }
    }
}

/// The bytes before the first that may need an escape. 0xc2 starts the controls beyond ASCII.
#[inline]
fn plain_length(text: &[u8]) -> usize {
    let is_special = |byte: &u8| matches!(byte, ..b' ' | b'"' | b'\\' | 0x7f | 0xc2);
    // With no early exit within a block, the test is vectorised.
    let is_plain =
        |block: &&[u8; 16]| !block.iter().fold(false, |any, byte| any | is_special(byte));
    let passed = text.as_chunks().0.iter().take_while(is_plain).count() * 16;
    text[passed..].iter().position(is_special).map_or(text.len(), |at| passed + at)
}

fn put_escape(out: &mut Vec<u8>, character: u8) {
    let digit = |number: u8| b"0123456789abcdef"[usize::from(number)];
    match character {
        b'"' | b'\\' => out.extend_from_slice(&[b'\\', character]),
        b'\n' => out.extend_from_slice(b"\\n"),
        b'\r' => out.extend_from_slice(b"\\r"),
        b'\t' => out.extend_from_slice(b"\\t"),
        _ => out.extend_from_slice(&[
            b'\\',
            b'u',
            b'0',
            b'0',
            digit(character >> 4),
            digit(character & 15),
        ]),
    }
}
