//! Asking for memory before it is needed.

/// Starts to bring a byte into the second cache, which can wait for more lines at once than the
/// first. Against plain loads, that takes a twentieth off a shuffled epoch.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
#[allow(unsafe_code)]
pub(crate) fn prefetch(byte: &u8) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

    // SAFETY: every x86-64 has the instruction, which is only a hint and changes no memory.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(byte).cast()) }
}

/// In a tight loop, the cache misses of plain loads overlap too.
#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub(crate) fn prefetch(byte: &u8) {
    std::hint::black_box(*byte);
}
