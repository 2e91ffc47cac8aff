//! The masked CRC-32C that guards each length and payload.

/// Below this a plain loop over the instruction beats the `crc32c` crate, which aligns its input
/// and interleaves three streams: 3 ns against 11 for a length, and 8 against 17 for 100 bytes.
#[cfg(target_arch = "x86_64")]
const SHORT: usize = 768;

#[inline]
pub(crate) fn masked(bytes: &[u8]) -> u32 {
    mask(checksum(bytes))
}

/// [`masked`] without a loop, since finding record borders is serial and little else than this.
#[inline]
#[allow(unsafe_code)]
pub(crate) fn masked_length(length: u64) -> u32 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("sse4.2") {
        // SAFETY: the processor has just been seen to have the only feature that this needs.
        return mask(!unsafe { std::arch::x86_64::_mm_crc32_u64(u32::MAX.into(), length) } as u32);
    }
    masked(&length.to_le_bytes())
}

#[inline]
fn mask(checksum: u32) -> u32 {
    checksum.rotate_right(15).wrapping_add(0xa282_ead8)
}

#[inline]
#[allow(unsafe_code)]
fn checksum(bytes: &[u8]) -> u32 {
    #[cfg(target_arch = "x86_64")]
    if bytes.len() < SHORT && is_x86_feature_detected!("sse4.2") {
        // SAFETY: the processor has just been seen to have the only feature that this needs.
        return unsafe { short_checksum(bytes) };
    }
    crc32c::crc32c(bytes)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "sse4.2")]
fn short_checksum(bytes: &[u8]) -> u32 {
    use std::arch::x86_64::{_mm_crc32_u8, _mm_crc32_u32, _mm_crc32_u64};

    let (words, mut rest) = bytes.as_chunks();
    let add_word = |crc, word: &[u8; 8]| _mm_crc32_u64(crc, u64::from_le_bytes(*word));
    let mut crc = words.iter().fold(u32::MAX.into(), add_word) as u32;
    if let Some((half, after)) = rest.split_first_chunk() {
        (crc, rest) = (_mm_crc32_u32(crc, u32::from_le_bytes(*half)), after);
    }
    !rest.iter().fold(crc, |crc, &byte| _mm_crc32_u8(crc, byte))
}

#[cfg(test)]
mod tests {
    #[test]
    fn known_values() {
        assert_eq!(super::masked(b""), 0xa282_ead8);
        assert_eq!(super::masked(b"123456789"), 0xc78a_b0e5);
        assert_eq!(super::masked(&[0; 8]), 0x0798_0329);
    }

    #[test]
    fn the_short_path_agrees_with_the_portable_one() {
        let bytes: Vec<u8> = (0..1000u32).map(|at| (at * at / 7) as u8).collect();
        for end in 0..bytes.len() {
            let part = &bytes[end % 9..end.max(end % 9)];
            assert_eq!(super::checksum(part), crc32c::crc32c(part));
            let length = (end as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let portable = super::mask(crc32c::crc32c(&length.to_le_bytes()));
            assert_eq!(super::masked_length(length), portable);
        }
    }
}
