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
        let out = self.value();
        out.push(b'"');
        let mut written = 0;
        for (at, special) in text.match_indices(|c: char| c.is_control() || c == '"' || c == '\\') {
            out.extend_from_slice(&text.as_bytes()[written..at]);
            written = at + special.len();
            match special {
                "\"" | "\\" => out.extend_from_slice(&[b'\\', special.as_bytes()[0]]),
                "\n" => out.extend_from_slice(b"\\n"),
                "\r" => out.extend_from_slice(b"\\r"),
                "\t" => out.extend_from_slice(b"\\t"),
                _ => {
                    special.chars().for_each(|c| out.extend(format!("\\u{:04x}", c as u32).bytes()))
                }
            }
        }
        out.extend_from_slice(&text.as_bytes()[written..]);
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
