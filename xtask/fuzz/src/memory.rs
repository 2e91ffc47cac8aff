//! An allocator that makes a crash of memory far beyond an input's size.
//!
//! libFuzzer's own limit needs a sanitizer, or else sees only the pages that were touched.

use std::alloc::{GlobalAlloc, Layout, System};
use std::backtrace::Backtrace;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// What a streaming job may hold.
const MOST: usize = 128 << 20;

static HELD: AtomicUsize = AtomicUsize::new(0);
static IS_REPORTING: AtomicBool = AtomicBool::new(false);

#[global_allocator]
static ALLOCATOR: Capped = Capped;

struct Capped;

fn take(bytes: usize) {
    let held = HELD.fetch_add(bytes, Relaxed);
    if held.saturating_add(bytes) > MOST && !IS_REPORTING.swap(true, Relaxed) {
        eprintln!("asked for {bytes} bytes beside {held}\n{}", Backtrace::force_capture());
        std::process::abort();
    }
}

// SAFETY: every call goes to the system's allocator unchanged, and none unwinds.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        take(layout.size());
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(start, layout) }
    }
}
