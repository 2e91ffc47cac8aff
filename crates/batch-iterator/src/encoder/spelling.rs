//! Levels that are one value, spelt in several ways.

use std::fmt::Write;

/// A text that all spellings of a truth value or of a number share: `TRUE` with `true`, and `3.0`
/// with `3`. Numbers are compared by their digits, so long ids that round to one float stay apart.
/// One with leading zeros is an id, and has no other spelling.
pub(super) fn common_spelling(level: &[u8]) -> Option<String> {
    if level.eq_ignore_ascii_case(b"true") || level.eq_ignore_ascii_case(b"false") {
        return String::from_utf8(level.to_ascii_lowercase()).ok();
    }
    let text = str::from_utf8(level).ok()?;
    let size = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (mantissa, exponent) = size.split_once(['e', 'E']).unwrap_or((size, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let is_number = whole.len() + fraction.len() > 0
        && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    if !is_number || whole.len() > 1 && whole.starts_with('0') {
        return None;
    }
    let (exponent, digits) = (exponent.parse::<i32>().ok()?, [whole, fraction].concat());
    let significant = digits.trim_start_matches('0');
    let mut spelling = significant.trim_end_matches('0').to_owned();
    if !spelling.is_empty() {
        let places = i64::from(exponent) + significant.len() as i64 - fraction.len() as i64;
        let sign = if text.starts_with('-') { '-' } else { '+' };
        write!(spelling, "{sign}{places}").ok()?;
    }
    Some(spelling)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_equal_values_share_a_spelling() {
        let groups = [
            "true TRUE True",
            "false FALSE",
            "0 -0 0.0 .0 0e5",
            "3 3.0 +3 3. 0.3e1 300E-2",
            "-3 -3.00",
            "30 3e1",
            "0.00001 1e-05",
            "9007199254740992",
            "9007199254740993 9007199254740993.0",
        ];
        let spellings = groups.map(|group| {
            Vec::from_iter(group.split(' ').map(|level| common_spelling(level.as_bytes()).unwrap()))
        });
        for (at, group) in spellings.iter().enumerate() {
            assert!(group.iter().all(|spelling| *spelling == group[0]), "{group:?}");
            assert!(spellings[..at].iter().all(|earlier| earlier[0] != group[0]), "{group:?}");
        }
        for level in
            ["", ".", "-", "007", "1e", "e5", "1.2.3", "--1", "inf", "oslo", "1e9999999999"]
        {
            assert_eq!(common_spelling(level.as_bytes()), None, "{level}");
        }
    }
}
