//! The lines of an index file, as mxnet writes them and as people save them.

use std::borrow::Cow;

use feedline_io::text::{TextChunk, TextReader};
use feedline_io::{Context, Error, ErrorKind, Input, Result};

/// In order of preference.
const SEPARATORS: [char; 5] = ['\t', ';', '|', ',', ' '];

/// The separator is judged on so many lines, and a heading has no more.
const FIRST_LINES: usize = 20;

/// Words that a header has over its second column.
const OFFSET_NAMES: [&str; 5] = ["offset", "pos", "byte", "start", "loc"];

/// Hands the key and offset of each entry to `visit`.
pub(crate) fn parse(
    input: &Input,
    context: &Context,
    mut visit: impl FnMut(&str, u64),
) -> Result<()> {
    let mut parser = IndexParser::default();
    for chunk in TextReader::open(input, context)? {
        parser.read(&chunk?, &mut visit)?;
    }
    if let Some(heading) = parser.first_heading.filter(|_| !parser.has_entries) {
        return Err(heading);
    }
    let separator = parser.separator.filter(|&separator| separator != '\t');
    let notes = [
        separator.map(|separator| format!("read with {separator:?} between key and offset")),
        (parser.headings > 0).then(|| format!("lines skipped above the first entry: {}", parser.headings)),
        parser.odd_number.map(|key| format!("keys such as {key:?} are text, not integers; if a spreadsheet changed them, make the index again")),
    ];
    notes.iter().flatten().for_each(|note| context.note(format!("{}: {note}", input.name())));
    Ok(())
}

#[derive(Default)]
struct IndexParser {
    separator: Option<char>,
    has_entries: bool,
    headings: usize,
    /// Why the first heading is no entry.
    first_heading: Option<Error>,
    /// The same for one that may be the damaged entry of the first record.
    doubtful_heading: Option<Error>,
    /// The first key that looks like a number, but is no integer.
    odd_number: Option<String>,
}

impl IndexParser {
    fn read(&mut self, chunk: &TextChunk, mut visit: impl FnMut(&str, u64)) -> Result<()> {
        let separator = *self.separator.get_or_insert_with(|| choose_separator(chunk));
        for line in chunk.lines() {
            let text = String::from_utf8_lossy(line.text);
            let fault = |expected| chunk.locate(line.start, bad_line(expected, &text));
            match entry(&text, separator) {
                Ok((key, offset)) => {
                    if let Some(fault) = self.doubtful_heading.take().filter(|_| offset > 0) {
                        return Err(fault);
                    }
                    if self.odd_number.is_none() && is_odd_number(&key) {
                        self.odd_number = Some(key.to_string());
                    }
                    self.has_entries = true;
                    visit(&key, offset);
                }
                Err(_) if is_blank(&text) => {}
                Err(expected) => self.skip_heading(&text, separator, || fault(expected))?,
            }
        }
        Ok(())
    }

    /// A line with a number for its key or its offset is a damaged entry instead.
    fn skip_heading(
        &mut self,
        line: &str,
        separator: char,
        fault: impl Fn() -> Error,
    ) -> Result<()> {
        let (key, offset, _) = fields(line, separator);
        let has_number = integer(&key).is_some() || offset.starts_with(char::is_numeric);
        if self.has_entries || self.headings == FIRST_LINES || has_number {
            return Err(fault());
        }
        self.headings += 1;
        self.first_heading.get_or_insert_with(&fault);
        let is_header = OFFSET_NAMES.iter().any(|name| offset.to_lowercase().contains(name));
        self.doubtful_heading = (line.contains(separator) && !is_header).then(fault);
        Ok(())
    }
}

/// A whole number, also as a table of floats prints it: `16.0`.
pub(crate) fn integer(text: &str) -> Option<i128> {
    let text = text.trim();
    // More zeros than these could be thousands.
    text.strip_suffix(".0").or(text.strip_suffix(".00")).unwrap_or(text).parse().ok()
}

fn is_odd_number(key: &str) -> bool {
    let is_of_number = |c: char| c.is_numeric() || c.is_whitespace() || ".,()+-−E".contains(c);
    integer(key).is_none()
        && key.contains(char::is_numeric)
        && key.replacen("e+", "", 1).chars().all(is_of_number)
        && key.matches('-').count() < 2
}

/// The separator under which most of the first lines are entries.
fn choose_separator(chunk: &TextChunk) -> char {
    let lines = chunk.lines().map(|line| String::from_utf8_lossy(line.text));
    let lines: Vec<_> = lines.filter(|line| !is_blank(line)).take(FIRST_LINES).collect();
    // Counting lines that only look like entries lets their fault be named, not read another way.
    let score = |&separator: &char| {
        let is_number = |offset: &str| offset.starts_with(|c: char| c.is_ascii_digit());
        lines.iter().filter(|line| is_number(fields(line, separator).1)).count()
    };
    SEPARATORS.into_iter().rev().max_by_key(score).unwrap_or('\t')
}

fn is_blank(line: &str) -> bool {
    line.chars().all(|c| c.is_whitespace() || SEPARATORS.contains(&c) || matches!(c, '"' | '\x1A'))
}

/// The key, the offset and what follows them.
fn fields(line: &str, separator: char) -> (Cow<'_, str>, &str, &str) {
    let line = line.trim_start_matches(' ');
    let (key, rest) = line.split_once(separator).unwrap_or((line, ""));
    // mxnet quotes nothing, so beside its tab and a bare offset a quote is part of the key.
    let is_verbatim = separator == '\t' && !rest.starts_with('"');
    let (key, rest) = (split_quoted(line, separator).filter(|_| !is_verbatim))
        .unwrap_or((if is_verbatim { key } else { key.trim_end() }.into(), rest));
    let rest = rest.trim_start();
    let (offset, more) = rest.split_once(separator).unwrap_or((rest, ""));
    (key, offset.trim().trim_matches('"'), more)
}

/// A first field in quotes, with its doubled quotes undone, and the fields after it.
fn split_quoted(line: &str, separator: char) -> Option<(Cow<'_, str>, &str)> {
    let inside = line.strip_prefix('"')?;
    let mut is_open = true;
    let end = inside.find(|c: char| {
        is_open ^= c == '"';
        !is_open && c == separator
    })?;
    let key = inside[..end].trim_end().strip_suffix('"')?;
    Some((key.replace("\"\"", "\"").into(), &inside[end + 1..]))
}

/// The key and offset on a line, or what was expected there.
fn entry(line: &str, separator: char) -> Result<(Cow<'_, str>, u64), &'static str> {
    let (key, offset, more) = fields(line, separator);
    // After a comma or a space, a third field may be the rest of the key or of the offset.
    let is_ambiguous = matches!(separator, ',' | ' ') && !is_blank(more);
    match integer(offset).and_then(|offset| u64::try_from(offset).ok()) {
        _ if is_ambiguous || key.contains('\t') => Err("a key and an offset alone"),
        _ if key.is_empty() => Err("a key before the offset"),
        Some(offset) if offset.is_multiple_of(4) => Ok((key, offset)),
        Some(_) => Err("an offset that is a multiple of 4"),
        None => Err("a key and an offset in plain digits"),
    }
}

fn bad_line(expected: &str, line: &str) -> Error {
    let shown: String = line.chars().take(80).collect();
    Error::new(ErrorKind::Malformed, format!("expected {expected}, found {shown:?}"))
        .with_hint("save it as `key TAB offset` lines, or make it again with `feedline index`")
}
