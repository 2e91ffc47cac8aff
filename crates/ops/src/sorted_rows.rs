//! Any number of rows in the order of a key that each is given.

use std::ops::Range;
use std::sync::Arc;

use feedline_columns::{Batch, Scan, Schema, Task};
use feedline_io::{BufferPool, CHUNK_BYTES, Context, Ordered, Pipeline, Pooled, Result};

use crate::sort::{ExternalSort, Sortable};
use crate::{PackedRows, RowCodec};

/// The key and the length that precede a packed row.
const HEADER: usize = size_of::<u64>() + size_of::<u32>();
/// The sort sees a key without its last bit, so that a range can hold them all.
pub(crate) const SORT_KEYS: u64 = 1 << 63;
/// About what the chunks and bands of one thread take.
const IN_FLIGHT_BYTES: u64 = 4 << 20;

/// Rows that are held in half of the memory budget, and beyond that in a temporary file.
pub(crate) struct SortedRows {
    schema: Schema,
    codec: Arc<RowCodec>,
    sort: Arc<ExternalSort<u8>>,
}

impl SortedRows {
    /// The codec that rows of this schema are packed with.
    pub(crate) fn codec(schema: &Schema) -> Arc<RowCodec> {
        Arc::new(RowCodec::new(schema.iter().map(|field| (field, true))))
    }

    /// Sorts batches, each of which comes with the keys of its rows. No two keys may be equal.
    pub(crate) fn new<Keys: Iterator<Item = u64>>(
        schema: &Schema,
        batches: impl Iterator<Item = Result<(PackedRows, Keys)>> + Send,
        context: &Context,
    ) -> Result<Self> {
        let in_flight = (IN_FLIGHT_BYTES * context.threads() as u64).min(context.memory() / 8);
        let mut sort = ExternalSort::new(context.memory() / 2 - in_flight);
        let (buffers, mut bytes) = (Arc::clone(sort.buffers()), 0);
        Pipeline::new(batches, context).weigh(|(packed, _)| packed.bytes.len()).run(
            |(packed, keys)| Ok(sorted_chunk(&packed, keys, &buffers)),
            |chunk| {
                bytes += chunk.len() as u64;
                sort.push(&chunk, context)
            },
        )?;
        context.begin_pass(Some(bytes));
        Ok(Self { schema: schema.clone(), codec: Self::codec(schema), sort: Arc::new(sort) })
    }

    /// The rows whose keys, without their last bit, lie in each of these ranges in turn.
    pub(crate) fn scan(&self, ranges: Vec<Range<u64>>, context: &Context) -> Scan {
        let (sort, context) = (Arc::clone(&self.sort), context.clone());
        let (schema, codec) = (self.schema.clone(), Arc::clone(&self.codec));
        let chunks = ranges.into_iter().flat_map(move |keys| {
            let (bands, buffers) = (sort.clone().bands(keys, &context), sort.buffers().clone());
            EvenChunks { bands, band: buffers.empty(), taken: 0, buffers, context: context.clone() }
        });
        Scan::new(chunks.map(move |chunk| {
            let (chunk, schema, codec) = (chunk?, schema.clone(), Arc::clone(&codec));
            Ok(Task::new(chunk.len(), move || {
                let mut rows = Vec::from_iter(each_row(&chunk).map(|row| &row[HEADER..]));
                Batch::new(schema, codec.unpack(&mut rows)?, rows.len())
            }))
        }))
    }
}

/// The rows behind their headers, in the order of their keys.
fn sorted_chunk(
    packed: &PackedRows,
    keys: impl Iterator<Item = u64>,
    buffers: &Arc<BufferPool<u8>>,
) -> Pooled<u8> {
    let mut rows = Vec::from_iter(keys.zip(packed.iter()));
    rows.sort_unstable_by_key(|&(key, _)| key);
    let mut chunk = buffers.empty();
    chunk.reserve(packed.bytes.len() + HEADER * rows.len());
    for (key, row) in rows {
        chunk.extend_from_slice(&key.to_le_bytes());
        chunk.extend_from_slice(&(row.len() as u32).to_le_bytes());
        chunk.extend_from_slice(row);
    }
    chunk
}

fn whole_key(rows: &[u8]) -> u64 {
    u64::from_le_bytes(*rows.first_chunk().expect("a row has a header"))
}

/// Each row with its header.
fn each_row(mut rows: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || (!rows.is_empty()).then(|| rows.split_off(..u8::length(rows)))?)
}

/// Rows behind their headers.
impl Sortable for u8 {
    #[inline]
    fn key(rows: &[u8]) -> u64 {
        whole_key(rows) >> 1
    }

    #[inline]
    fn length(rows: &[u8]) -> usize {
        let length = rows[..HEADER].last_chunk().expect("a row has a header");
        HEADER + u32::from_le_bytes(*length) as usize
    }

    fn sort(rows: &mut Vec<u8>, spare: &mut Vec<u8>, _: Range<u64>) {
        let mut order = Vec::from_iter(each_row(rows).map(|row| (whole_key(row), row)));
        order.sort_unstable_by_key(|&(key, _)| key);
        spare.clear();
        spare.reserve(rows.len());
        order.into_iter().for_each(|(_, row)| spare.extend_from_slice(row));
        std::mem::swap(rows, spare);
    }
}

/// The sorted rows, cut anew by size: where a band ends depends on the budget, and a batch may not.
struct EvenChunks {
    bands: Ordered<Pooled<u8>>,
    band: Pooled<u8>,
    taken: usize,
    buffers: Arc<BufferPool<u8>>,
    context: Context,
}

impl Iterator for EvenChunks {
    type Item = Result<Pooled<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut chunk = self.buffers.empty();
        while chunk.len() < CHUNK_BYTES {
            if self.taken == self.band.len() {
                match self.bands.next() {
                    Some(Ok(band)) => (self.band, self.taken) = (band, 0),
                    Some(Err(error)) => return Some(Err(error)),
                    None => break,
                }
            }
            let (rest, mut length) = (&self.band[self.taken..], 0);
            while length < rest.len().min(CHUNK_BYTES - chunk.len()) {
                length += u8::length(&rest[length..]);
            }
            chunk.extend_from_slice(&rest[..length]);
            self.taken += length;
        }
        self.context.advance(chunk.len() as u64);
        (!chunk.is_empty()).then_some(Ok(chunk))
    }
}
