//! Short text in one machine word.
//!
//! Nearly every name and allele has a few bytes, which a call to `memcpy` or `memcmp` would spend
//! longer on than the rest of the field.

const ONES: u64 = 0x0101_0101_0101_0101;

/// Text of up to seven bytes in order from the lowest, with its length in the highest.
#[inline(always)]
pub(crate) fn pack(text: &[u8]) -> Option<u64> {
    let length = text.len();
    let bytes = match (text.first_chunk(), text.last_chunk()) {
        _ if length > 7 => return None,
        (Some(first), Some(last)) => {
            let [first, last] = [first, last].map(|half| u64::from(u32::from_le_bytes(*half)));
            first | last << (8 * (length - 4))
        }
        _ if length == 0 => 0,
        _ => {
            let byte = |at: usize| u64::from(text[at]) << (8 * at);
            byte(0) | byte(length / 2) | byte(length - 1)
        }
    };
    Some(bytes | (length as u64) << 56)
}

#[inline(always)]
pub(crate) fn same(one: &[u8], other: &[u8]) -> bool {
    one.len() == other.len()
        && pack(one).map_or_else(|| one == other, |word| Some(word) == pack(other))
}

/// Appends the lowest `length` bytes of a word.
#[inline(always)]
pub(crate) fn put_word(out: &mut Vec<u8>, word: u64, length: usize) {
    let end = out.len() + length;
    out.extend_from_slice(&word.to_le_bytes());
    out.truncate(end);
}

/// Appends text of any length.
#[inline(always)]
pub(crate) fn put(out: &mut Vec<u8>, text: &[u8]) {
    match pack(text) {
        Some(word) => put_word(out, word, text.len()),
        None => out.extend_from_slice(text),
    }
}

/// Whether packed text is ASCII from the space up.
#[inline(always)]
pub(crate) fn is_plain(word: u64) -> bool {
    let top_bits = (0x80 * ONES) & ((1 << (8 * (word >> 56))) - 1);
    // A byte under the space borrows, and so gets its top bit.
    (word | word.wrapping_sub(u64::from(b' ') * ONES)) & top_bits == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_behave_as_slices() {
        for length in 0..10 {
            let text = &b"abcdefghij"[..length];
            for (at, byte) in (0..length).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
                let (mut changed, mut out) = (text.to_vec(), Vec::new());
                changed[at] = byte;
                put(&mut out, &changed);
                assert_eq!(out, changed);
                assert_eq!(same(text, &changed), text == changed);
                let expected = (length < 8).then_some((b' '..0x80).contains(&byte));
                assert_eq!(pack(&changed).map(is_plain), expected);
            }
        }
    }
}
