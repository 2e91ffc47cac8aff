//! Copying strings, of which most are short.

/// A string up to this long is copied as a whole block, which needs no call.
pub(super) const BLOCK: usize = 32;

/// Copies the first `length` bytes, and may spoil the rest of a [`BLOCK`] in `room`.
#[inline(always)]
pub(super) fn copy_start(bytes: &[u8], length: usize, room: &mut [u8]) {
    match (bytes.first_chunk::<BLOCK>(), room.first_chunk_mut()) {
        (Some(block), Some(room)) if length <= BLOCK => *room = *block,
        _ => room[..length].copy_from_slice(&bytes[..length]),
    }
}
