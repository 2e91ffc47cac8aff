//! Lending buffers to Arrow, and borrowing Arrow's.

use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_buffer::{ArrowNativeType, ScalarBuffer};

use crate::Buffer;

pub(super) fn borrow<T: ArrowNativeType>(buffer: &ScalarBuffer<T>) -> Buffer<T> {
    Buffer::from_owner(buffer.clone())
}

/// The same memory as an Arrow buffer, which saves a copy of every value.
#[allow(unsafe_code)]
pub(super) fn lend<T: ArrowNativeType>(buffer: &Buffer<T>) -> ScalarBuffer<T> {
    let owner = Arc::new(AssertUnwindSafe(buffer.clone()));
    let items: &[T] = &owner.0;
    let (start, bytes) = (NonNull::from(items).cast(), size_of_val(items));
    // SAFETY: the bytes are those of a shared slice of numbers, borrowed from `owner`. Arrow keeps
    // `owner` alive for as long as it uses them, nothing can borrow it mutably meanwhile, and Arrow
    // never writes to a custom allocation.
    unsafe { arrow_buffer::Buffer::from_custom_allocation(start, bytes, owner) }.into()
}
