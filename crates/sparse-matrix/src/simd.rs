//! Runs a loop with the widest vectors that the processor has.

/// Calls `portable`, compiled a second time for AVX2 where the processor has that.
///
/// Baseline x86-64 has no vector byte swap. On a Xeon, a cumulative sum of 320 MB from file to file
/// takes 90 ms with AVX2 and 133 ms without; reading that matrix takes 57 ms and 66 ms.
///
/// Mark the closure and what it calls `#[inline(always)]`. Both copies come from one source, and
/// Rust never fuses or reorders float operations, so they give the same bits.
#[inline(always)]
#[allow(unsafe_code)]
pub(crate) fn vectorised<R>(portable: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(portable: impl FnOnce() -> R) -> R {
            portable()
        }
        // SAFETY: the only requirement is AVX2, which was just detected.
        return unsafe { with_avx2(portable) };
    }
    portable()
}
