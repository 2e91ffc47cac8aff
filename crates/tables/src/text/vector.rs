//! What is done to sixteen bytes at once: with SSE2, which every x86-64 has, or else in integers.
//!
//! Compilers do not find these instructions. They take a fifth off the time of reading a table.

#[cfg(not(target_arch = "x86_64"))]
pub(super) use portable::{number, top_bits};
#[cfg(target_arch = "x86_64")]
pub(super) use sse2::{number, top_bits};

/// The number in the bytes of `word` if all are digits, which have become their values.
#[cfg(any(test, feature = "libsvm", not(target_arch = "x86_64")))]
#[inline(always)]
pub(super) fn eight_digits(word: u64) -> Option<u64> {
    let pairs = word.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    (non_digits(word) == 0).then_some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

/// A bit in the first byte that is above 9, and perhaps in later ones.
#[cfg(any(test, feature = "libsvm", not(target_arch = "x86_64")))]
#[inline(always)]
pub(super) fn non_digits(word: u64) -> u64 {
    (word.wrapping_add(0x7676_7676_7676_7676) | word) & 0x8080_8080_8080_8080
}

/// Sixteen bytes, of which the last `count` have all bits set; or all, if it is from 16 to 32.
#[inline(always)]
fn last(count: usize) -> &'static [u8; 16] {
    const MASKS: &[u8] = [[0; 16], [0xff; 16], [0xff; 16]].as_flattened();
    MASKS[count..].first_chunk().expect("the count is at most 32")
}

#[cfg(any(test, not(target_arch = "x86_64")))]
mod portable {
    use super::{eight_digits, last};

    /// The top bit of each byte. A product gathers eight at a time.
    #[inline(always)]
    pub(in crate::text) fn top_bits(bytes: &[u8; 16]) -> u16 {
        bytes.as_chunks::<8>().0.iter().rfold(0, |bits, &eight| {
            let tops = u64::from_le_bytes(eight) & 0x8080_8080_8080_8080;
            bits << 8 | (tops.wrapping_mul(0x0002_0408_1020_4081) >> 56) as u16
        })
    }

    /// The number in the last `count` digits of `text`, if they are digits. The byte before the
    /// last `fraction` is passed over. Both are at most 32, and count for no more than 16.
    #[inline(always)]
    pub(in crate::text) fn number(text: &[u8; 17], count: usize, fraction: usize) -> Option<u64> {
        let ([before @ .., _], [_, after @ ..]) = (text, text);
        let [before, after, fraction, count, zeros] =
            [before, after, last(fraction), last(count), &[b'0'; 16]]
                .map(|b| u128::from_le_bytes(*b));
        let digits = ((after & fraction | before & !fraction) ^ zeros) & count;
        Some(eight_digits(digits as u64)? * 100_000_000 + eight_digits((digits >> 64) as u64)?)
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod sse2 {
    use std::arch::x86_64::*;

    use super::last;

    #[inline(always)]
    fn load(bytes: &[u8; 16]) -> __m128i {
        // SAFETY: SSE2 is there, and the load reads these 16 bytes at any alignment.
        unsafe { _mm_loadu_si128(bytes.as_ptr().cast()) }
    }

    #[inline(always)]
    pub(in crate::text) fn top_bits(bytes: &[u8; 16]) -> u16 {
        // SAFETY: the only requirement is SSE2.
        unsafe { _mm_movemask_epi8(load(bytes)) as u16 }
    }

    #[inline(always)]
    pub(in crate::text) fn number(text: &[u8; 17], count: usize, fraction: usize) -> Option<u64> {
        let ([before @ .., _], [_, after @ ..]) = (text, text);
        let (before, after, fraction) = (load(before), load(after), load(last(fraction)));
        // SAFETY: the only requirement is SSE2.
        let (non_digits, eights) = unsafe {
            let text =
                _mm_or_si128(_mm_and_si128(fraction, after), _mm_andnot_si128(fraction, before));
            let digits = _mm_and_si128(_mm_xor_si128(text, _mm_set1_epi8(0x30)), load(last(count)));
            let pairs = _mm_srli_epi16::<8>(_mm_mullo_epi16(digits, _mm_set1_epi16(10 << 8 | 1)));
            let fours = _mm_madd_epi16(pairs, _mm_set1_epi32(1 << 16 | 100));
            let eights =
                _mm_madd_epi16(_mm_packs_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10_000));
            let non_digits = _mm_movemask_epi8(_mm_adds_epu8(digits, _mm_set1_epi8(0x76)));
            (non_digits, _mm_cvtsi128_si64(eights) as u64)
        };
        (non_digits == 0).then_some((eights & 0xffff_ffff) * 100_000_000 + (eights >> 32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vector_instructions_agree_with_their_portable_twins() {
        assert_eq!(number(b"x,-987654321.0123", 13, 4), Some(9_876_543_210_123));
        for (at, byte) in (0..17).flat_map(|at| [0, b'/', b'9', b':', 0xb5].map(|byte| (at, byte)))
        {
            let mut text = *b"98765432101234567";
            text[at] = byte;
            for (count, fraction) in (0..=32).flat_map(|a| (0..=32).map(move |b| (a, b))) {
                assert_eq!(
                    number(&text, count, fraction),
                    portable::number(&text, count, fraction)
                );
            }
        }
        for bits in 0..=u16::MAX {
            let bytes = std::array::from_fn(|at| (bits >> at << 7) as u8 | bits as u8 & 0x7f);
            assert_eq!((top_bits(&bytes), portable::top_bits(&bytes)), (bits, bits));
        }
    }
}
