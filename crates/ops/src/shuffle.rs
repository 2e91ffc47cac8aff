//! A seeded shuffle of any number of rows: a sort by a pseudo-random key.
//!
//! The key depends on the seed and the row's number alone, so neither the memory budget nor the
//! threads change the order.

use std::ops::Range;
use std::sync::Arc;

use feedline_columns::{Batch, Convention, Scan, Schema, Source, Task};
use feedline_io::{
    Border, BufferPool, CHUNK_BYTES, Context, Ordered, Pipeline, Pooled, Result, Span, Split,
};

use crate::sort::{ExternalSort, Sortable};
use crate::stage::{self, SourceRef};
use crate::{PackedRows, RowCodec};

/// The key and the length that precede a packed row.
const HEADER: usize = size_of::<u64>() + size_of::<u32>();
/// The sort sees a key without its last bit, so that a range can hold them all.
const SORT_KEYS: u64 = 1 << 63;
/// About what the chunks and bands of one thread take.
const IN_FLIGHT_BYTES: u64 = 4 << 20;

/// Reads all of `source`, and gives its rows in an order that depends only on `seed` and their
/// number, and is the same in every release.
///
/// The rows are held in half of the context's memory budget, and beyond that in a temporary file.
/// The result can be read any number of times, and in splits.
pub fn shuffle<'a>(
    source: impl SourceRef + 'a,
    seed: u64,
    context: &Context,
) -> Result<Arc<dyn Source + 'a>> {
    let codec = Arc::new(RowCodec::new(source.schema().iter().map(|field| (field, true))));
    let packer = Arc::clone(&codec);
    let packed = source.scan(&Split::ALL, context)?.pipeline(context).spawn(move |task| {
        let batch = task.run()?;
        packer.pack(batch.columns(), batch.rows())
    });

    let in_flight = (IN_FLIGHT_BYTES * context.threads() as u64).min(context.memory() / 8);
    let mut sort = ExternalSort::new(context.memory() / 2 - in_flight);
    // A row's number, and so its key, is known only once the batches before it are decoded.
    let (mut rows, mut bytes) = (0, 0);
    let numbered = packed.map(|packed| {
        let (first, packed) = (rows, packed?);
        rows += packed.ends.len() as u64;
        Ok((first, packed))
    });
    let buffers = Arc::clone(sort.buffers());
    Pipeline::new(numbered, context).weigh(|(_, packed)| packed.bytes.len()).run(
        |(first, packed)| Ok(sorted_chunk(&packed, seed, first, &buffers)),
        |chunk| {
            bytes += chunk.len() as u64;
            sort.push(&chunk, context)
        },
    )?;
    context.begin_pass(Some(bytes));
    Ok(Arc::new(Shuffled { source, seed, sort: Arc::new(sort), codec, rows }))
}

/// SplitMix64's output for this row: a bijection, so that no two keys are equal.
fn key_of(seed: u64, row: u64) -> u64 {
    let mix = |mut bits: u64| {
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    };
    mix(mix(seed).wrapping_add(row.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
}

/// The rows, of which the first has the number `first`, behind their headers and in order of keys.
fn sorted_chunk(
    packed: &PackedRows,
    seed: u64,
    first: u64,
    buffers: &Arc<BufferPool<u8>>,
) -> Pooled<u8> {
    let mut rows = Vec::from_iter((first..).map(|row| key_of(seed, row)).zip(packed.iter()));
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

/// The offsets of its splits are the sort's keys.
struct Shuffled<S> {
    source: S,
    seed: u64,
    sort: Arc<ExternalSort<u8>>,
    codec: Arc<RowCodec>,
    rows: u64,
}

impl<S: SourceRef> Source for Shuffled<S> {
    fn schema(&self) -> &Schema {
        self.source.schema()
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let (sort, context) = (Arc::clone(&self.sort), context.clone());
        let (schema, codec) = (self.schema().clone(), Arc::clone(&self.codec));
        let chunks = split.spans(1)?.into_iter().flat_map(move |span| {
            let keys = span.start.offset..span.end.unwrap_or(SORT_KEYS);
            let (bands, buffers) = (sort.clone().bands(keys, &context), sort.buffers().clone());
            EvenChunks { bands, band: buffers.empty(), taken: 0, buffers, context: context.clone() }
        });
        Ok(Scan::new(chunks.map(move |chunk| {
            let (chunk, schema, codec) = (chunk?, schema.clone(), Arc::clone(&codec));
            Ok(Task::new(chunk.len(), move || {
                let mut rows = Vec::from_iter(each_row(&chunk).map(|row| &row[HEADER..]));
                Batch::new(schema, codec.unpack(&mut rows)?, rows.len())
            }))
        })))
    }

    fn splits(&self, count: usize, _: &Context) -> Result<Vec<Split>> {
        stage::check_split_count(count)?;
        let key = |split: usize| (u128::from(SORT_KEYS) * split as u128 / count as u128) as u64;
        let span = |at| Span::new(0, Border { offset: key(at), record: 0 }, Some(key(at + 1)));
        Ok((0..count).map(|at| vec![span(at)].into()).collect())
    }

    fn conventions(&self) -> Vec<Convention> {
        self.source.conventions()
    }

    fn known_rows(&self) -> Option<u64> {
        Some(self.rows)
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        stage::fingerprint(&self.source, ("shuffle", self.seed))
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
