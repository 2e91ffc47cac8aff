//! The lines of an index file, as mxnet writes them and as people save them.

use std::borrow::Cow;

use feedline_io::text::{TextChunk, TextReader};
use feedline_io::{Context, Error, ErrorKind, Input, Result};

/// In order of preference.
const SEPARATORS: [char; 5] = ['\t', ';', '|', ',', ' '];

/// The separator is judged on so many lines, and a heading has no more.
const FIRST_LINES: usize = 20;

/// Hands the key and offset of each entry to `visit`.
pub(crate) fn parse(
    input: &Input,
    context: &Context,
    mut visit: impl FnMut(&str, u64),
) -> Result<()> {
    let note = |note: String| context.note(format!("{}: {note}", input.name()));
    let (mut chosen, mut has_entries) = (None, false);
    let mut headings = Vec::new();
    for chunk in TextReader::open(input, context)? {
        let chunk = chunk?;
        let separator = *chosen.get_or_insert_with(|| choose_separator(&chunk));
        for line in chunk.lines() {
            let text = String::from_utf8_lossy(line.text);
            match entry(&text, separator) {
                Ok((key, offset)) => {
                    has_entries = true;
                    visit(&key, offset);
                }
                Err(_) if is_blank(&text) => {}
                Err(error) => {
                    let error = chunk.locate(line.start, error);
                    if has_entries || headings.len() == FIRST_LINES || !is_heading(&text, separator)
                    {
                        return Err(error);
                    }
                    headings.push(error);
                }
            }
        }
    }
    if !has_entries && !headings.is_empty() {
        return Err(headings.swap_remove(0));
    }
    if !headings.is_empty() {
        note(format!("lines skipped above the first entry: {}", headings.len()));
    }
    if let Some(separator) = chosen.filter(|&separator| separator != '\t') {
        note(format!("read with {separator:?} between key and offset"));
    }
    Ok(())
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

/// A line with a number for its key or its offset is a damaged entry instead.
fn is_heading(line: &str, separator: char) -> bool {
    let (key, offset, _) = fields(line, separator);
    key.trim().parse::<i128>().is_err() && !offset.starts_with(|c: char| c.is_ascii_digit())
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

fn entry(line: &str, separator: char) -> Result<(Cow<'_, str>, u64)> {
    let (key, offset, more) = fields(line, separator);
    // After a comma or a space, a third field may be the rest of the key or of the offset.
    let is_ambiguous = matches!(separator, ',' | ' ') && !is_blank(more);
    let fault = match offset.parse::<u64>() {
        _ if is_ambiguous || key.contains('\t') => "a key and an offset alone",
        Ok(offset) if offset.is_multiple_of(4) => return Ok((key, offset)),
        Ok(_) => "an offset that is a multiple of 4",
        Err(_) => "a key and an offset in plain digits",
    };
    let shown: String = line.chars().take(80).collect();
    Err(Error::new(ErrorKind::Malformed, format!("expected {fault}, found {shown:?}"))
        .with_hint("save it as `key TAB offset` lines, or make it again with `feedline index`"))
}
