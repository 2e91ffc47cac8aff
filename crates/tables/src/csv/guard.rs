//! The apostrophe that keeps a spreadsheet from running text as a formula.
//!
//! Text that already is a guarded formula gets one more, so that reading can always take one away.

use feedline_io::text::parse_f64;

/// Whether `text` is written with an apostrophe before it.
#[inline]
pub(super) fn needs_guard(text: &[u8]) -> bool {
    text.first().copied().is_some_and(may_need_guard)
        && is_formula(&text[text.iter().take_while(|&&byte| byte == b'\'').count()..])
}

/// Whether text that starts with this byte may be.
#[inline(always)]
pub(super) fn may_need_guard(first: u8) -> bool {
    matches!(first, b'=' | b'+' | b'-' | b'@' | b'\'' | ..=b' ')
}

/// Whether `text` starts with an apostrophe that is no part of it.
#[inline]
pub(super) fn is_guarded(text: &[u8]) -> bool {
    text.strip_prefix(b"'").is_some_and(needs_guard)
}

fn is_formula(text: &[u8]) -> bool {
    let text = &text[text.iter().take_while(|&&byte| byte <= b' ').count()..];
    match text {
        [b'=', rest @ ..] => !rest.is_empty(),
        [b'@', rest @ ..] => reaches_out(rest),
        [b'+' | b'-', rest @ ..] => reaches_out(rest) || is_expression(rest),
        _ => false,
    }
}

/// Whether text could call a function, start a program, or refer to another sheet or file.
fn reaches_out(text: &[u8]) -> bool {
    let is_reference = |pair: &[u8]| match pair {
        [b'!', next] => next.is_ascii_alphanumeric() || b"$'".contains(next),
        _ => pair == b"'#",
    };
    text.iter().any(|byte| b"(|".contains(byte)) || text.windows(2).any(is_reference)
}

/// Whether what follows a sign is more than a number, a line of dashes or an item of a list.
fn is_expression(text: &[u8]) -> bool {
    let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || !byte.is_ascii();
    let is_number = text.iter().all(|byte| b"0123456789.,%".contains(byte))
        || parse_f64(text.trim_ascii_end()).is_some();
    let is_item = text.starts_with(b" ")
        && text.iter().any(is_letter)
        && !text.iter().any(|byte| b"+*/^&=".contains(byte));
    text.iter().any(|byte| is_letter(byte) || byte.is_ascii_digit()) && !is_number && !is_item
}
