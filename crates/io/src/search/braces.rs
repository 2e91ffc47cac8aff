//! Brace patterns, as WebDataset names its shards: `train-{000..127}.tar`.

use crate::{Error, ErrorKind, Result};

const MOST_NAMES: usize = 1 << 20;
const MOST_BRACES: usize = 64;

/// The names that a pattern stands for, in order. A name with no pattern stands for itself.
pub(super) fn expand(pattern: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for part in pattern.split("::") {
        if part.matches('{').count() > MOST_BRACES {
            return Err(too_many(MOST_BRACES, "braces"));
        }
        append_names("", part, &mut names)?;
    }
    Ok(names)
}

fn too_many(most: usize, what: &str) -> Error {
    Error::new(ErrorKind::Limit, format!("a pattern may have at most {most} {what}"))
}

fn append_names(done: &str, rest: &str, names: &mut Vec<String>) -> Result<()> {
    let unescaped = |text: &str| text.replace("\\{", "{").replace("\\}", "}").replace("\\,", ",");
    for (open, _) in marks(rest).filter(|(_, mark)| *mark == b'{') {
        let Some((choices, after)) = choices(&rest[open + 1..])? else { continue };
        let done = format!("{done}{}", unescaped(&rest[..open]));
        return (choices.iter())
            .try_for_each(|choice| append_names(&done, &format!("{choice}{after}"), names));
    }
    if names.len() == MOST_NAMES {
        return Err(too_many(MOST_NAMES, "names"));
    }
    names.push(format!("{done}{}", unescaped(rest)));
    Ok(())
}

/// The braces and commas that no backslash escapes.
fn marks(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let all = text.bytes().enumerate();
    all.filter(|&(at, byte)| b"{,}".contains(&byte) && !text[..at].ends_with('\\'))
}

/// What the braces that open just before `text` offer, and the text after them.
fn choices(text: &str) -> Result<Option<(Vec<String>, &str)>> {
    let (mut depth, mut start, mut listed) = (0, 0, Vec::new());
    for (at, mark) in marks(text) {
        match (mark, depth) {
            (b'{', _) => depth += 1,
            (b'}', 1..) => depth -= 1,
            (b',', 0) => listed.push(text[std::mem::replace(&mut start, at + 1)..at].to_owned()),
            (b'}', _) if listed.is_empty() => {
                let Some(range) = range(&text[..at]) else { return Ok(None) };
                let range = Vec::from_iter(range.take(MOST_NAMES + 1));
                if range.len() > MOST_NAMES {
                    return Err(too_many(MOST_NAMES, "names"));
                }
                return Ok(Some((range, &text[at + 1..])));
            }
            (b'}', _) => {
                listed.push(text[start..at].to_owned());
                return Ok(Some((listed, &text[at + 1..])));
            }
            _ => {}
        }
    }
    Ok(None)
}

/// The items of `FIRST..LAST` or `FIRST..LAST..STEP`, which are numbers or letters.
fn range(text: &str) -> Option<impl Iterator<Item = String>> {
    let (first, last, step) = match text.split("..").collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, step] => (first, last, step.parse::<i64>().ok()?.unsigned_abs().max(1)),
        _ => return None,
    };
    let letter = |end: &str| match end.as_bytes() {
        [letter] if letter.is_ascii_alphabetic() => Some(i64::from(*letter)),
        _ => None,
    };
    let letters = letter(first).zip(letter(last));
    let (from, to) = letters.or_else(|| first.parse().ok().zip(last.parse().ok()))?;
    let is_padded = |end: &str| matches!(end.trim_start_matches('-').as_bytes(), [b'0', _, ..]);
    let width = if is_padded(first) || is_padded(last) { first.len().max(last.len()) } else { 0 };
    Some((0..=from.abs_diff(to) / step).map(move |index| {
        let item = i128::from(from) + i128::from(index * step) * if to < from { -1 } else { 1 };
        if letters.is_some() { char::from(item as u8).into() } else { format!("{item:0width$}") }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names are those that the `webdataset` package gives.
    #[test]
    fn patterns_stand_for_their_names() {
        for (pattern, names) in [
            ("a{9..11}", "a9 a10 a11"),
            ("a{09..11}", "a09 a10 a11"),
            ("a{9..011}", "a009 a010 a011"),
            ("a{9..5}", "a9 a8 a7 a6 a5"),
            ("a{0..9..3}", "a0 a3 a6 a9"),
            ("a{0..10..5}", "a0 a5 a10"),
            ("{x,y}/{0..1}", "x/0 x/1 y/0 y/1"),
            ("{x,{y,z}1,}t", "xt y1t z1t t"),
            ("{a..c}", "a b c"),
            ("a{1}", "a{1}"),
            ("a{}", "a{}"),
            ("a{1..2}::b{x,y}", "a1 a2 bx by"),
            ("a\\{1..2\\}", "a{1..2}"),
            ("a*", "a*"),
        ] {
            assert_eq!(expand(pattern).unwrap().join(" "), names);
        }
        assert_eq!(expand(&"{0,1}".repeat(65)).unwrap_err().kind(), ErrorKind::Limit);
    }
}
