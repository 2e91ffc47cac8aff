//! Runs a loop with the widest vectors that the processor has.

/// Calls `portable`, compiled a second time for AVX2 and BMI2 where the processor has those.
///
/// Baseline x86-64 has no vector byte swap or 32-bit multiplication. On a Xeon, a cumulative sum of
/// 320 MB from file to file takes 90 ms with AVX2 and 133 ms without.
///
/// Mark the closure and what it calls `#[inline(always)]`. Both copies come from one source, and
/// Rust never fuses or reorders float operations, so they give the same bits.
#[inline(always)]
#[allow(unsafe_code)]
pub fn vectorised<R>(portable: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2") {
        #[target_feature(enable = "avx2,bmi2")]
        fn with_avx2<R>(portable: impl FnOnce() -> R) -> R {
            portable()
        }
        // SAFETY: the only requirements are the two features that were just detected.
        return unsafe { with_avx2(portable) };
    }
    portable()
}
