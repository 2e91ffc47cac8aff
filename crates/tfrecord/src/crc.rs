//! The masked CRC-32C that guards each length and payload.

/// Below this a plain loop over the instruction beats the `crc32c` crate, which aligns its input
/// and interleaves three streams: 8 ns against 17 for 100 bytes.
#[cfg(target_arch = "x86_64")]
const SHORT: usize = 512;

#[inline]
pub(crate) fn masked(bytes: &[u8]) -> u32 {
    mask(checksum(bytes))
}

/// [`masked`] without a call, since finding record borders is serial and little else than this.
#[inline(always)]
pub(crate) fn masked_length(length: u64) -> u32 {
    // A checksum is linear: each byte changes that of eight zeros by itself.
    const OF_ZERO: u32 = shifted(u32::MAX, 8) ^ u32::MAX;
    static CHANGES: [[u32; 256]; 2] = [changes_at(0), changes_at(1)];
    match length.to_le_bytes() {
        [low, high, 0, 0, 0, 0, 0, 0] => {
            mask(OF_ZERO ^ CHANGES[0][usize::from(low)] ^ CHANGES[1][usize::from(high)])
        }
        bytes => mask(crc32c::crc32c(&bytes)),
    }
}

/// What each value of one of eight bytes does to their checksum.
const fn changes_at(place: u32) -> [u32; 256] {
    let (mut changes, mut byte) = ([0; 256], 0);
    while byte < changes.len() {
        changes[byte] = shifted(byte as u32, 8 - place);
        byte += 1;
    }
    changes
}

/// The state of a checksum after so many zero bytes.
const fn shifted(mut state: u32, bytes: u32) -> u32 {
    const POLYNOMIAL: u32 = 0x82f6_3b78;
    let mut bits = 8 * bytes;
    while bits > 0 {
        state = (state >> 1) ^ ((state & 1) * POLYNOMIAL);
        bits -= 1;
    }
    state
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
        }
    }

    #[test]
    fn a_length_has_the_checksum_of_its_bytes() {
        for length in (0..70_000).chain((0..64).map(|bit| 1u64 << bit)) {
            let portable = super::mask(crc32c::crc32c(&length.to_le_bytes()));
            assert_eq!(super::masked_length(length), portable);
        }
    }
}
