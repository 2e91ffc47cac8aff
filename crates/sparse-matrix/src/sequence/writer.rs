//! Encodes records, on any thread, into bytes that can follow any others in a SequenceFile.

use super::cursor::{put_sized, put_vint};
use super::{CodecMode, KEY_BYTES, RECORD_LEAD, RecordKey, SYNC_BYTES, SequenceHeader};
use crate::{Error, ErrorKind, Result};

/// Hadoop 3's spacing of sync markers.
const SYNC_INTERVAL: usize = 100 << 10;
/// Hadoop's size of a batch before compression.
const BATCH_BYTES: usize = 1_000_000;

pub(crate) struct SequenceEncoder<'a> {
    header: SequenceHeader,
    out: &'a mut Vec<u8>,
    synced_at: usize,
    /// The key sizes, keys, value sizes and values that wait to be compressed.
    waiting: [Vec<u8>; 4],
}

impl<'a> SequenceEncoder<'a> {
    pub(crate) fn new(header: SequenceHeader, out: &'a mut Vec<u8>) -> Self {
        Self { header, synced_at: out.len(), out, waiting: Default::default() }
    }

    /// Adds a record whose value `encode` appends to the bytes given.
    #[inline]
    pub(crate) fn push<T>(
        &mut self,
        key: RecordKey,
        encode: impl FnOnce(&mut Vec<u8>) -> T,
    ) -> Result<T> {
        let lead = lead(key, 0);
        if self.header.is_batched() {
            return self.push_to_batch(&lead[8..], encode);
        }
        let start = self.out.len();
        self.out.extend_from_slice(&lead);
        let [.., raw] = &mut self.waiting;
        let result = encode(if self.header.codec.is_some() { raw } else { self.out });
        if let Some((codec, _)) = self.header.codec {
            codec.deflate(raw, self.out)?;
            raw.clear();
        }
        let size = checked_size(self.out.len() - start - 8)?;
        self.out[start..start + 4].copy_from_slice(&size.to_be_bytes());
        if self.out.len() - self.synced_at >= SYNC_INTERVAL {
            self.out.extend(self.header.sync());
            self.synced_at = self.out.len();
        }
        Ok(result)
    }

    fn push_to_batch<T>(
        &mut self,
        key: &[u8],
        encode: impl FnOnce(&mut Vec<u8>) -> T,
    ) -> Result<T> {
        let [key_sizes, keys, value_sizes, values] = &mut self.waiting;
        let start = values.len();
        let result = encode(values);
        checked_size(values.len())?;
        put_vint(key_sizes, KEY_BYTES);
        keys.extend_from_slice(key);
        put_vint(value_sizes, values.len() - start);
        if keys.len() + values.len() >= BATCH_BYTES {
            self.close_batch()?;
        }
        Ok(result)
    }

    fn close_batch(&mut self) -> Result<()> {
        let count = self.waiting[1].len() / KEY_BYTES;
        let (Some((codec, CodecMode::Block)), 1..) = (self.header.codec, count) else {
            return Ok(());
        };
        self.out.extend(self.header.sync());
        put_vint(self.out, count);
        for raw in &mut self.waiting {
            let mut packed = Vec::new();
            codec.deflate(raw, &mut packed)?;
            put_sized(self.out, &packed);
            raw.clear();
        }
        Ok(())
    }

    /// Completes the bytes. Unless they are few, a sync marker lies near their end.
    pub(crate) fn finish(mut self) -> Result<()> {
        if !self.header.is_batched() && self.out.len() - self.synced_at >= SYNC_INTERVAL / 8 {
            self.out.extend(self.header.sync());
        }
        self.close_batch()
    }
}

/// What a [`SequenceEncoder`] puts before and after an uncompressed value of 100 KiB or more.
pub(crate) fn frame_large_record(
    header: SequenceHeader,
    key: RecordKey,
    value_size: usize,
) -> Result<([u8; RECORD_LEAD], [u8; SYNC_BYTES])> {
    debug_assert!(header.codec.is_none() && value_size >= SYNC_INTERVAL);
    Ok((lead(key, checked_size(KEY_BYTES + value_size)?), header.sync()))
}

/// `size` counts the key and the value.
#[inline]
fn lead(key: RecordKey, size: i32) -> [u8; RECORD_LEAD] {
    let mut lead = [0; RECORD_LEAD];
    lead[..4].copy_from_slice(&size.to_be_bytes());
    lead[7] = KEY_BYTES as u8;
    lead[8..16].copy_from_slice(&key.0.to_be_bytes());
    lead[16..].copy_from_slice(&key.1.to_be_bytes());
    lead
}

#[inline]
fn checked_size(size: usize) -> Result<i32> {
    size.try_into().map_err(|_| {
        Error::new(ErrorKind::Limit, format!("a record of {size} bytes is above Hadoop's 2 GiB"))
            .with_hint("choose a smaller `block_size=`")
    })
}
