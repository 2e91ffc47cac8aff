//! The grammar of JSON, on one row of UTF-8.

use feedline_io::text::{Json, parse_f64_prefix};
use feedline_io::{Context, Error, ErrorKind, Limit, Result};

/// Values are walked by recursion, and a thread's stack holds this many levels at any limit.
const DEEPEST: u64 = 500;
/// So many digits always fit an `i64`.
const SAFE_DIGITS: usize = 18;

/// A value that is no list or object.
#[derive(Clone, Copy, Debug)]
pub(super) enum Scalar<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    /// The digits of an integer that is no `i64`.
    Large(&'a str),
    Float(f64),
    /// With its escapes resolved.
    String(&'a [u8]),
}

/// A key as it is usually written, with its quotes and its colon. One comparison finds a short one.
#[derive(Debug)]
pub(super) struct KeyPattern {
    text: Box<[u8]>,
    word: u128,
    mask: u128,
}

impl KeyPattern {
    pub(super) fn new(key: &str) -> Self {
        let (mut text, mut word) = (Vec::new(), [0; 16]);
        Json::new(&mut text).key(key);
        let length = text.len().min(16);
        word[..length].copy_from_slice(&text[..length]);
        Self { text: text.into(), word: u128::from_le_bytes(word), mask: !0 >> (128 - 8 * length) }
    }
}

/// A place in a row. A copy can look ahead.
#[derive(Clone, Copy, Debug)]
pub(super) struct JsonCursor<'a> {
    text: &'a [u8],
    at: usize,
    depth: u32,
    deepest: u32,
}

impl<'a> JsonCursor<'a> {
    #[inline]
    pub(super) fn new(text: &'a [u8], context: &Context) -> Self {
        Self { text, at: 0, depth: 0, deepest: context.limit(Limit::Nesting).min(DEEPEST) as u32 }
    }

    /// The start of other text, under the same limit.
    #[inline]
    pub(super) fn over<'b>(&self, text: &'b [u8]) -> JsonCursor<'b> {
        JsonCursor { text, at: 0, depth: 0, deepest: self.deepest }
    }

    /// How many bytes of the row lie behind.
    pub(super) fn offset(&self) -> usize {
        self.at
    }

    #[inline]
    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    /// Passes white space, and gives the next byte, or 0 at the end.
    #[inline]
    pub(super) fn peek(&mut self) -> u8 {
        loop {
            match self.byte(self.at) {
                byte @ b'!'.. => return byte,
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return byte,
            }
        }
    }

    /// Passes `byte` if it is next.
    #[inline]
    pub(super) fn take(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == byte;
        self.at += usize::from(is_next);
        is_next
    }

    /// Passes `word` if it is next.
    #[inline]
    pub(super) fn take_word(&mut self, word: &[u8]) -> bool {
        self.peek();
        let is_next = self.text[self.at..].starts_with(word);
        self.at += if is_next { word.len() } else { 0 };
        is_next
    }

    /// Passes a key and its colon, if they are next and written just so.
    #[inline(always)]
    pub(super) fn take_key(&mut self, key: &KeyPattern) -> bool {
        self.peek();
        let rest = &self.text[self.at..];
        let is_next = match rest.first_chunk() {
            Some(word) if key.text.len() <= 16 => u128::from_le_bytes(*word) & key.mask == key.word,
            _ => rest.starts_with(&key.text),
        };
        self.at += if is_next { key.text.len() } else { 0 };
        is_next
    }

    #[inline]
    pub(super) fn expect(&mut self, byte: u8, name: &str) -> Result<()> {
        if self.take(byte) { Ok(()) } else { Err(self.unexpected(name)) }
    }

    #[cold]
    pub(super) fn unexpected(&self, wanted: &str) -> Error {
        let rest = &self.text[self.at.min(self.text.len())..];
        if rest.is_empty() {
            let message = format!("expected {wanted}, found the end of the line");
            return Error::new(ErrorKind::Truncated, message).with_hint(
                "if a row runs over several lines, add `json_form=objects`; \
                 `salvage=true` skips broken lines",
            );
        }
        let found = String::from_utf8_lossy(&rest[..rest.len().min(16)]);
        Error::new(ErrorKind::Malformed, format!("expected {wanted}, found {found:?}"))
            .with_hint("`salvage=true` skips broken lines")
    }

    /// Calls `item` before each item of the list that is next, and counts them.
    #[inline]
    pub(super) fn items(&mut self, item: impl FnMut(&mut Self) -> Result<()>) -> Result<usize> {
        self.sequence(*b"[]", "`,` or `]`", item)
    }

    /// Calls `member` before each key of the object that is next.
    #[inline]
    pub(super) fn members(&mut self, member: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.sequence(*b"{}", "`,` or `}`", member).map(drop)
    }

    #[inline]
    fn sequence(
        &mut self,
        [open, close]: [u8; 2],
        after_item: &str,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<usize> {
        self.expect(open, if open == b'{' { "a JSON object" } else { "a list" })?;
        self.depth += 1;
        if self.depth > self.deepest {
            self.check_depth()?;
        }
        let mut count = 0;
        if !self.take(close) {
            loop {
                item(self)?;
                count += 1;
                if !self.take(b',') {
                    break self.expect(close, after_item)?;
                }
            }
        }
        self.depth -= 1;
        Ok(count)
    }

    #[cold]
    fn check_depth(&self) -> Result<()> {
        if u64::from(self.deepest) == DEEPEST {
            let message = format!("more than {DEEPEST} levels of nesting cannot be read");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let limited = Context::new().with_limit(Limit::Nesting, self.deepest.into());
        limited.check_limit(Limit::Nesting, self.depth.into())
    }

    /// A key and its colon.
    pub(super) fn key<'s>(&mut self, scratch: &'s mut Vec<u8>) -> Result<&'s [u8]>
    where
        'a: 's,
    {
        self.expect(b'"', "a key in double quotes")?;
        let key = self.rest_of_string(scratch)?;
        self.expect(b':', "`:`").map(|()| key)
    }

    /// The same, as the key is written, with its quotes.
    pub(super) fn written_key(&mut self, scratch: &mut Vec<u8>) -> Result<&'a [u8]> {
        self.peek();
        let start = self.at;
        self.key(scratch)?;
        Ok(self.text[start..self.at - 1].trim_ascii_end())
    }

    /// The text from `start` up to here.
    pub(super) fn since(&self, start: usize) -> &'a [u8] {
        &self.text[start..self.at]
    }

    /// The scalar that is next. A string with escapes is put together in `scratch`.
    #[inline(always)]
    pub(super) fn scalar<'s>(&mut self, scratch: &'s mut Vec<u8>) -> Result<Scalar<'s>>
    where
        'a: 's,
    {
        match self.peek() {
            b'-' | b'0'..=b'9' => self.number().map_or_else(|| self.word(), Ok),
            b'"' => self.string(scratch).map(Scalar::String),
            _ => self.word(),
        }
    }

    /// The string whose quote [`peek`](Self::peek) has just given.
    #[inline(always)]
    pub(super) fn string<'s>(&mut self, scratch: &'s mut Vec<u8>) -> Result<&'s [u8]>
    where
        'a: 's,
    {
        self.at += 1;
        self.rest_of_string(scratch)
    }

    /// Returns to an earlier [`offset`](Self::offset) in the same list or object.
    #[inline]
    pub(super) fn go_back(&mut self, offset: usize) {
        self.at = offset;
    }

    fn word(&mut self) -> Result<Scalar<'a>> {
        const WORDS: [(&str, Scalar); 8] = [
            ("true", Scalar::Bool(true)),
            ("false", Scalar::Bool(false)),
            ("null", Scalar::Null),
            ("NaN", Scalar::Float(f64::NAN)),
            ("Infinity", Scalar::Float(f64::INFINITY)),
            ("-Infinity", Scalar::Float(f64::NEG_INFINITY)),
            ("Inf", Scalar::Float(f64::INFINITY)),
            ("-Inf", Scalar::Float(f64::NEG_INFINITY)),
        ];
        let found = WORDS.iter().find(|(word, _)| self.take_word(word.as_bytes()));
        found.map(|(_, value)| *value).ok_or_else(|| {
            match parse_f64_prefix(&self.text[self.at..]) {
                Some((value, _))
                    if value.is_infinite() && !self.byte(self.at).is_ascii_alphabetic() =>
                {
                    self.unexpected("a number within the range of float64")
                }
                _ => self.unexpected("a JSON value"),
            }
        })
    }

    /// The finite number that starts here, if one does.
    #[inline(always)]
    pub(super) fn number(&mut self) -> Option<Scalar<'a>> {
        let is_negative = self.byte(self.at) == b'-';
        let first = self.at + usize::from(is_negative);
        let (end, size) = self.digits(first, 0);
        let digits = end - first;
        if digits == 0 || digits > 1 && self.byte(first) == b'0' {
            return None;
        }
        match self.byte(end) {
            b'.' if self.byte(end + 1).is_ascii_digit() => {
                return self.short_decimal(first, end, size).or_else(|| self.float());
            }
            b'e' | b'E' => return self.float(),
            _ => {}
        }
        let start = std::mem::replace(&mut self.at, end);
        Some(match (is_negative, size) {
            _ if digits > SAFE_DIGITS => {
                let digits = str::from_utf8(&self.text[start..end]).unwrap_or_default();
                digits.parse().map_or(Scalar::Large(digits), Scalar::Integer)
            }
            (true, 0) => Scalar::Float(-0.0),
            (true, _) => Scalar::Integer(-size),
            (false, _) => Scalar::Integer(size),
        })
    }

    /// The end of the digits from `at` on, and `size` with them appended, if that fits.
    #[inline(always)]
    fn digits(&self, mut at: usize, mut size: i64) -> (usize, i64) {
        while let digit @ b'0'..=b'9' = self.byte(at) {
            size = size.wrapping_mul(10).wrapping_add(i64::from(digit - b'0'));
            at += 1;
        }
        (at, size)
    }

    /// A number of up to 15 digits and no exponent, whose `whole` part lies from `first` up to
    /// `point`. Its digits and the power of ten are both exact, so one division rounds rightly.
    #[inline(always)]
    fn short_decimal(&mut self, first: usize, point: usize, whole: i64) -> Option<Scalar<'a>> {
        const POWERS: [f64; 15] =
            [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
        let (end, size) = self.digits(point + 1, whole);
        if end - first - 1 > POWERS.len() || matches!(self.byte(end), b'e' | b'E') {
            return None;
        }
        let value = size as f64 / POWERS[end - point - 1];
        let is_negative = std::mem::replace(&mut self.at, end) < first;
        Some(Scalar::Float(if is_negative { -value } else { value }))
    }

    #[inline(always)]
    fn float(&mut self) -> Option<Scalar<'a>> {
        let (value, length) =
            parse_f64_prefix(&self.text[self.at..]).filter(|it| it.0.is_finite())?;
        self.at += length;
        Some(Scalar::Float(value))
    }

    #[inline(always)]
    fn rest_of_string<'s>(&mut self, scratch: &'s mut Vec<u8>) -> Result<&'s [u8]>
    where
        'a: 's,
    {
        let plain = self.plain_run()?;
        if self.byte(self.at) == b'"' {
            self.at += 1;
            return Ok(plain);
        }
        self.unescape(plain, scratch).map(|()| &scratch[..])
    }

    /// Puts together a string whose start is `plain`, from its first escape on.
    fn unescape(&mut self, plain: &[u8], string: &mut Vec<u8>) -> Result<()> {
        string.clear();
        string.extend_from_slice(plain);
        while self.byte(self.at) != b'"' {
            match self.escape()? {
                ascii @ ..'\u{80}' => string.push(ascii as u8),
                other => string.extend_from_slice(other.encode_utf8(&mut [0; 4]).as_bytes()),
            }
            string.extend_from_slice(self.plain_run()?);
        }
        self.at += 1;
        Ok(())
    }

    /// The bytes up to the next quote or backslash.
    #[inline]
    fn plain_run(&mut self) -> Result<&'a [u8]> {
        let rest = &self.text[self.at..];
        let length = quote_or_backslash(rest);
        self.at += length.unwrap_or(rest.len());
        length.map(|length| &rest[..length]).ok_or_else(|| self.unexpected("a closing quote"))
    }

    fn escape(&mut self) -> Result<char> {
        let escaped = match self.byte(self.at + 1) {
            same @ (b'"' | b'\\' | b'/') => same,
            b'b' => 8,
            b'f' => 12,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            _ => return self.code_point(),
        };
        self.at += 2;
        Ok(escaped.into())
    }

    fn code_point(&mut self) -> Result<char> {
        let unit = |at: usize| {
            let digits = self.text.get(at..at + 6)?.strip_prefix(b"\\u")?;
            let add = |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16);
            digits.iter().try_fold(0u16, add)
        };
        match char::decode_utf16([self.at, self.at + 6].into_iter().map_while(unit)).next() {
            Some(Ok(character)) => {
                self.at += 6 * character.len_utf16();
                Ok(character)
            }
            Some(Err(_)) => Err(self.unexpected("both halves of a surrogate pair")),
            None => Err(self.unexpected("a JSON escape")),
        }
    }

    /// Checks and passes any value, and gives its text.
    pub(super) fn skip(&mut self, scratch: &mut Vec<u8>) -> Result<&'a [u8]> {
        let (first, start) = (self.peek(), self.at);
        match first {
            b'[' => drop(self.items(|cursor| cursor.skip(scratch).map(drop))?),
            b'{' => self.members(|cursor| {
                cursor.key(scratch)?;
                cursor.skip(scratch).map(drop)
            })?,
            _ => drop(self.scalar(scratch)?),
        }
        Ok(&self.text[start..self.at])
    }

    /// Passes a list that holds no other, unchecked, for a caller that will come back to it.
    pub(super) fn pass_flat_list(&mut self, scratch: &mut Vec<u8>) -> Option<()> {
        let rest = (self.peek() == b'[').then(|| &self.text[self.at + 1..])?;
        let stop = memchr::memchr3(b']', b'[', b'"', rest)?;
        match rest[stop] {
            b']' => self.at += stop + 2,
            b'"' => drop(self.skip(scratch).ok()?),
            _ => return None,
        }
        Some(())
    }

    /// Passes all the rest, unchecked.
    pub(super) fn pass_rest(&mut self) {
        self.at = self.text.len();
    }

    /// Fails unless the line ends here.
    #[inline]
    pub(super) fn end(&mut self) -> Result<()> {
        self.peek();
        if self.at == self.text.len() { Ok(()) } else { Err(self.unexpected("the line to end")) }
    }

    /// Fails unless the row is one object, or one list.
    pub(super) fn check_row(&mut self, scratch: &mut Vec<u8>) -> Result<()> {
        if !matches!(self.peek(), b'{' | b'[') {
            return Err(self.unexpected("a JSON object"));
        }
        self.skip(scratch)?;
        self.end()
    }
}

/// The place of the first of those. Most strings end within two words, which spares a call.
#[inline(always)]
pub(super) fn quote_or_backslash(text: &[u8]) -> Option<usize> {
    const ONES: u128 = u128::MAX / 255;
    let Some((head, rest)) = text.split_first_chunk::<16>() else {
        return text.iter().position(|byte| matches!(byte, b'"' | b'\\'));
    };
    // Only the lowest mark is sure, and only that is used.
    let marks = |byte: u8| {
        let others = u128::from_le_bytes(*head) ^ (ONES * u128::from(byte));
        others.wrapping_sub(ONES) & !others & (ONES << 7)
    };
    match marks(b'"') | marks(b'\\') {
        0 => memchr::memchr2(b'"', b'\\', rest).map(|at| at + 16),
        found => Some(found.trailing_zeros() as usize / 8),
    }
}

/// Appends a checked value. If it runs over several lines, the space between its parts is left out.
pub(super) fn put_on_one_line(out: &mut Vec<u8>, value: &[u8]) {
    if memchr::memchr2(b'\n', b'\r', value).is_none() {
        return out.extend_from_slice(value);
    }
    let (mut is_in_string, mut is_escaped) = (false, false);
    for &byte in value {
        match byte {
            b'\n' if is_in_string => out.extend_from_slice(b"\\n"),
            b'\r' if is_in_string => out.extend_from_slice(b"\\r"),
            _ if is_in_string || !byte.is_ascii_whitespace() => out.push(byte),
            _ => {}
        }
        is_in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
    }
}
