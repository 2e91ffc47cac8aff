//! Large allocations.

use crate::{Error, ErrorKind, Result};

/// The size of a read, and of a typical job: it fits a core's own cache beside its decoded form.
pub const CHUNK_BYTES: usize = 256 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// Reserves room for `additional` more items, and fails instead of aborting if there is none.
///
/// On Linux a large vector asks for huge pages, which are several times faster to touch first.
pub fn reserve_large<T>(vector: &mut Vec<T>, additional: usize) -> Result<()> {
    let capacity = vector.capacity();
    vector.try_reserve(additional).map_err(|_| {
        let bytes = (vector.len() as u128 + additional as u128) * size_of::<T>() as u128;
        Error::new(ErrorKind::Limit, format!("there is no memory for an array of {bytes} bytes"))
    })?;
    if vector.capacity() != capacity {
        advise_huge_pages(vector.as_ptr().cast(), vector.capacity() * size_of::<T>());
    }
    Ok(())
}

/// Makes room for a guess at a vector's final size, if there is memory for it.
///
/// The room is whole huge pages, at whose borders Linux then puts it. Otherwise half of a column of
/// 4 MiB lies in small pages. What is left over should be given back with `shrink_to_fit`.
pub fn reserve_expected<T>(vector: &mut Vec<T>, additional: usize) {
    /// More than an allocator puts before a block.
    const HEADER: usize = 64;
    let size = size_of::<T>().max(1);
    let bytes = vector.len().saturating_add(additional).saturating_mul(size);
    let pages = bytes.saturating_add(HEADER).checked_next_multiple_of(HUGE_PAGE);
    let room = pages.filter(|_| bytes >= HUGE_PAGE).map_or(bytes, |pages| pages - HEADER);
    let _ = reserve_large(vector, room / size - vector.len());
}

/// Asks for huge pages under a large array that has not been touched yet, such as a zeroed one.
pub fn prefer_huge_pages<T>(array: &[T]) {
    advise_huge_pages(array.as_ptr().cast(), size_of_val(array));
}

/// Gives the heap's free pages back to the system, after threads that held much have let go of it.
///
/// glibc keeps them for the thread that had them, and the next job's threads may be others.
#[doc(hidden)]
#[allow(unsafe_code)]
pub fn return_free_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn advise_huge_pages(start: *const u8, bytes: usize) {
    // Two huge pages, less an allocator's header.
    if bytes < 2 * HUGE_PAGE - 4096 {
        return;
    }
    // SAFETY: `sysconf` takes no pointer. `MADV_HUGEPAGE` changes how pages are backed and never
    // their content, so the range may be rounded out to the pages that hold the allocation. That
    // keeps its mapping in one piece, which `realloc` needs to grow it without a copy.
    unsafe {
        let lead = start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        libc::madvise(
            start.wrapping_sub(lead).cast_mut().cast(),
            lead + bytes,
            libc::MADV_HUGEPAGE,
        );
    }
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages(_: *const u8, _: usize) {}
