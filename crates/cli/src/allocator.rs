//! Keeping the memory of many threads within its bound.

/// glibc gives each thread an arena, and each arena keeps what was freed in it. With four, Parquet
/// to Parquet on 32 threads peaks at 105 MiB instead of 160. Hot paths allocate only once a batch.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
pub(crate) fn share_arenas() {
    if std::env::var_os("MALLOC_ARENA_MAX").is_none() {
        // SAFETY: it takes no pointer, and is called before the command starts a thread.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 4) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn share_arenas() {}
