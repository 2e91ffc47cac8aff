//! The bucket of a level. Saved encoders depend on it, so it never changes.

/// The bucket that scikit-learn's `FeatureHasher` gives a string: the size of its signed hash.
pub(super) fn bucket(level: &[u8], buckets: u32) -> usize {
    ((murmur3(without_zero_fraction(level)) as i32).unsigned_abs() % buckets) as usize
}

/// pandas writes the id 7 as `7.0` in any table in which one is missing.
fn without_zero_fraction(level: &[u8]) -> &[u8] {
    let is_whole =
        |text: &&[u8]| text.strip_prefix(b"-").unwrap_or(text).iter().all(u8::is_ascii_digit);
    level.strip_suffix(b".0").filter(is_whole).unwrap_or(level)
}

/// MurmurHash3's 32 bits for x86, with the seed 0.
fn murmur3(bytes: &[u8]) -> u32 {
    let scramble =
        |word: u32| word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
    let (words, rest) = bytes.as_chunks();
    let mut hash = words.iter().fold(0u32, |hash, &word| {
        let mixed = (hash ^ scramble(u32::from_le_bytes(word))).rotate_left(13);
        mixed.wrapping_mul(5).wrapping_add(0xe654_6b64)
    });
    hash ^= scramble(rest.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)));
    hash ^= bytes.len() as u32;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    hash ^ hash >> 16
}
