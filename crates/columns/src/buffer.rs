//! Shared, immutable arrays.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use bytemuck::Pod;
use feedline_io::{BufferPool, Pooled};

/// An immutable array that is cloned and sliced without a copy.
///
/// It owns a `Vec`, or keeps another library's memory alive. Take the slice once, outside a loop.
pub struct Buffer<T> {
    owner: Owner<T>,
    range: Range<usize>,
}

enum Owner<T> {
    Vec(Arc<Vec<T>>),
    Other(Arc<dyn Memory<T>>),
    Pooled(Arc<Pooled<T>>),
}

trait Memory<T>: Send + Sync {
    fn items(&self) -> &[T];
    fn items_mut(&mut self) -> Option<&mut [T]>;
}

struct Foreign<O>(O);

impl<T, O: AsRef<[T]> + Send + Sync> Memory<T> for Foreign<O> {
    fn items(&self) -> &[T] {
        self.0.as_ref()
    }

    fn items_mut(&mut self) -> Option<&mut [T]> {
        None
    }
}

impl<T: Pod> Memory<T> for Buffer<u8> {
    fn items(&self) -> &[T] {
        bytemuck::cast_slice(self)
    }

    fn items_mut(&mut self) -> Option<&mut [T]> {
        self.get_mut().map(bytemuck::cast_slice_mut)
    }
}

impl Buffer<u8> {
    /// If `items` lie in these bytes, a buffer of them that can be written once it is their last holder.
    pub(crate) fn holding<T: Pod>(&self, items: &[T]) -> Option<Buffer<T>> {
        let start = items.as_ptr().addr().checked_sub(self.as_ptr().addr())?;
        let bytes = Some(start..start + size_of_val(items)).filter(|it| it.end <= self.len())?;
        Some(Buffer { range: 0..items.len(), owner: Owner::Other(Arc::new(self.slice(bytes))) })
    }
}

impl<T> Buffer<T> {
    /// A buffer over memory that `owner` keeps alive and unchanged.
    pub fn from_owner(owner: impl AsRef<[T]> + Send + Sync + 'static) -> Self {
        Self { range: 0..owner.as_ref().len(), owner: Owner::Other(Arc::new(Foreign(owner))) }
    }

    /// A buffer whose vector, unless it is small, goes to `pool` once nothing refers to it.
    #[doc(hidden)]
    pub fn pooled(items: Vec<T>, pool: &Arc<BufferPool<T>>) -> Self {
        let is_small = size_of_val(&*items) < BufferPool::<T>::LEAST_BYTES;
        if is_small { items.into() } else { pool.lend(items).into() }
    }

    /// The items for writing, if nothing else shares them and they are not another library's.
    #[doc(hidden)]
    pub fn get_mut(&mut self) -> Option<&mut [T]> {
        let all = match &mut self.owner {
            Owner::Vec(vector) => Arc::get_mut(vector)?.as_mut_slice(),
            Owner::Pooled(vector) => Arc::get_mut(vector)?.as_mut_slice(),
            Owner::Other(memory) => Arc::get_mut(memory)?.items_mut()?,
        };
        Some(&mut all[self.range.clone()])
    }

    /// A part of the buffer.
    ///
    /// # Panics
    /// If the range is out of bounds.
    #[must_use]
    pub fn slice(&self, range: Range<usize>) -> Self {
        let (start, length) = (self.range.start + range.start, self[range].len());
        Self { range: start..start + length, ..self.clone() }
    }

    /// The items, with no copy if nothing else shares the vector that they came in.
    pub fn into_vec(self) -> Vec<T>
    where
        T: Clone,
    {
        match self.owner {
            Owner::Vec(vector) if self.range.len() == vector.len() => Arc::unwrap_or_clone(vector),
            _ => self.to_vec(),
        }
    }
}

#[doc(hidden)]
impl<T> From<Pooled<T>> for Buffer<T> {
    fn from(items: Pooled<T>) -> Self {
        Self { range: 0..items.len(), owner: Owner::Pooled(Arc::new(items)) }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        let all = match &self.owner {
            Owner::Vec(vector) => vector.as_slice(),
            Owner::Other(memory) => memory.items(),
            Owner::Pooled(vector) => vector.as_slice(),
        };
        &all[self.range.clone()]
    }
}

impl<T> AsRef<[T]> for Buffer<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        let owner = match &self.owner {
            Owner::Vec(vector) => Owner::Vec(Arc::clone(vector)),
            Owner::Other(memory) => Owner::Other(Arc::clone(memory)),
            Owner::Pooled(vector) => Owner::Pooled(Arc::clone(vector)),
        };
        Self { owner, range: self.range.clone() }
    }
}

impl<T> From<Vec<T>> for Buffer<T> {
    fn from(vector: Vec<T>) -> Self {
        Self { range: 0..vector.len(), owner: Owner::Vec(Arc::new(vector)) }
    }
}

impl<T> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T: PartialEq> PartialEq for Buffer<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: fmt::Debug> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_one_holder_of_our_own_memory_may_write() {
        for whole in [
            Buffer::from(vec![1, 2, 3]),
            Arc::new(BufferPool::default()).lend(vec![1, 2, 3]).into(),
        ] {
            let mut part = whole.slice(1..3);
            assert_eq!(part.get_mut(), None);
            drop(whole);
            assert_eq!(part.get_mut(), Some(&mut [2, 3][..]));
        }
        assert_eq!(Buffer::from_owner(vec![1]).get_mut(), None);
    }

    #[test]
    fn items_within_bytes_may_be_written_by_their_last_holder() {
        let bytes = Buffer::from(vec![1u8, 2, 3, 255]);
        let mut items = bytes.holding::<i8>(bytemuck::cast_slice(&bytes[2..])).unwrap();
        assert_eq!((bytes.holding(&[3u8; 2]), items.get_mut()), (None, None));
        drop(bytes);
        assert_eq!(items.get_mut(), Some(&mut [3, -1][..]));
    }
}
