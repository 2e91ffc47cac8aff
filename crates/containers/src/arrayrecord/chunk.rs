//! Riegeli's chunks, and the block headers that interrupt them.

use std::io::Write;

use feedline_io::wire::{put_varint, read_varint};
use feedline_io::{Context, Error, ErrorKind, Result};
use highway::{HighwayHash, HighwayHasher, Key};

use crate::codec::{Deflater, Inflater};
use crate::{Codec, cut, malformed};

pub(super) const BLOCK: u64 = 1 << 16;
const BLOCK_HEADER: u64 = 24;
const CHUNK_HEADER: usize = 40;
const CODECS: [(u8, Codec); 4] =
    [(0, Codec::None), (b'z', Codec::Zstd), (b'b', Codec::Brotli), (b's', Codec::Snappy)];

pub(super) const SIGNATURE: u8 = b's';
pub(super) const RECORDS: u8 = b'r';
const PADDING: u8 = b'p';
const METADATA: u8 = b'm';
const TRANSPOSED: u8 = b't';

fn hash(bytes: &[u8]) -> u64 {
    const KEY: [u64; 2] = [0x2f69_6c65_6765_6952, 0x0a73_6472_6f63_6572];
    HighwayHasher::new(Key([KEY[0], KEY[1], KEY[0], KEY[1]])).hash64(bytes)
}

fn word(bytes: &[u8], index: usize) -> u64 {
    u64::from_le_bytes(bytes.as_chunks().0[index])
}

/// Puts the hash of the other words in the first.
fn sealed<const N: usize>(words: [u64; N]) -> [[u8; 8]; N] {
    let mut words = words.map(u64::to_le_bytes);
    words[0] = hash(words[1..].as_flattened()).to_le_bytes();
    words
}

fn block_header(block: u64, chunk_start: u64, chunk_end: u64) -> [[u8; 8]; 3] {
    sealed([0, block - chunk_start, chunk_end - block])
}

fn damaged(what: &str) -> Error {
    Error::new(ErrorKind::Checksum, format!("{what} does not match its hash"))
}

/// Where the chunk with this header ends. Its data must be under 2^62 bytes.
fn end_of(start: u64, header: &[u8]) -> u64 {
    let (size, records) = (CHUNK_HEADER as u64 + word(header, 1), word(header, 3) >> 8);
    let blocks = (size + (start + BLOCK - BLOCK_HEADER - 1) % BLOCK) / (BLOCK - BLOCK_HEADER);
    let by_records = match (start + records) % BLOCK {
        inside @ 1..=BLOCK_HEADER => start + records - inside + BLOCK_HEADER + 1,
        _ => start + records,
    };
    by_records.max(start + size + BLOCK_HEADER * blocks)
}

/// Adjacent chunks, as they are stored.
pub(super) struct Stored<'a> {
    pub(super) bytes: &'a [u8],
    /// The place of the bytes in their file.
    pub(super) offset: u64,
}

impl<'a> Stored<'a> {
    fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }

    /// The `size` bytes from `*at` on, without the block headers among them.
    fn content<'b>(&self, at: &mut u64, size: u64, joined: &'b mut Vec<u8>) -> Result<&'b [u8]>
    where
        'a: 'b,
    {
        let (mut left, is_joined) = (size, at.is_multiple_of(BLOCK) || *at % BLOCK + size > BLOCK);
        joined.clear();
        while left > 0 {
            *at += if at.is_multiple_of(BLOCK) { BLOCK_HEADER } else { 0 };
            let count = left.min(BLOCK - *at % BLOCK);
            let part = self.bytes.get((*at - self.offset) as usize..);
            let part = part.and_then(|rest| rest.get(..count as usize)).ok_or_else(too_long)?;
            (*at, left) = (*at + count, left - count);
            if !is_joined {
                return Ok(part);
            }
            joined.extend_from_slice(part);
        }
        Ok(joined)
    }
}

fn too_long() -> Error {
    cut("a chunk is longer than its place in the file")
}

/// Checks and decodes one chunk after another.
#[derive(Default)]
pub(super) struct ChunkReader {
    inflater: Inflater,
    joined: Vec<u8>,
    sizes: Vec<u8>,
    values: Vec<u8>,
}

impl ChunkReader {
    /// Hands each record of all the chunks to `visit`, and gives their number.
    pub(super) fn read(
        &mut self,
        stored: &Stored<'_>,
        context: &Context,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<u64> {
        let (mut start, mut records) = (stored.offset, 0);
        while start < stored.end() {
            let read = self.read_chunk(stored, start, context, &mut visit);
            let (end, count) = read.map_err(|error| error.at_offset(start))?;
            (start, records) = (end, records + count);
        }
        Ok(records)
    }

    /// Gives the chunk's end and its number of records.
    fn read_chunk(
        &mut self,
        stored: &Stored<'_>,
        start: u64,
        context: &Context,
        visit: &mut impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<(u64, u64)> {
        let (mut at, mut header) = (start, [0; CHUNK_HEADER]);
        header.copy_from_slice(stored.content(&mut at, CHUNK_HEADER as u64, &mut self.joined)?);
        if word(&header, 0) != hash(&header[8..]) {
            return Err(damaged("a chunk's header"));
        }
        let (size, kind, records) = (word(&header, 1), header[24], word(&header, 3) >> 8);
        let end = (size <= stored.bytes.len() as u64).then(|| end_of(start, &header));
        let end = end.filter(|&end| end <= stored.end()).ok_or_else(too_long)?;
        for block in (start.next_multiple_of(BLOCK)..end).step_by(BLOCK as usize) {
            let found = &stored.bytes[(block - stored.offset) as usize..];
            if !found.starts_with(block_header(block, start, end).as_flattened()) {
                return Err(damaged("a block's header").at_offset(block));
            }
        }
        let mut data = stored.content(&mut at, size, &mut self.joined)?;
        if word(&header, 2) != hash(data) {
            return Err(damaged("a chunk's data"));
        }
        match kind {
            RECORDS => {}
            SIGNATURE | PADDING | METADATA => return Ok((end, 0)),
            TRANSPOSED => {
                return Err(Error::new(ErrorKind::Unsupported, "the chunks are transposed")
                    .with_hint("write the file again without the option transpose"));
            }
            _ => return Err(malformed(format!("a chunk has the unknown type {kind}"))),
        }
        let mark = data.split_off_first();
        let codec = CODECS.iter().find(|known| Some(&known.0) == mark);
        let codec = codec.ok_or_else(|| malformed("a chunk has an unknown compression"))?.1;
        let sizes = usize::try_from(read_varint(&mut data)?).unwrap_or(usize::MAX);
        let sizes = data.split_off(..sizes).ok_or_else(too_long)?;
        let mut sizes = inflate(&mut self.inflater, codec, sizes, &mut self.sizes, context)?;
        let mut values = inflate(&mut self.inflater, codec, data, &mut self.values, context)?;
        let disagreement = || malformed("a chunk's sizes do not agree with its records");
        if values.len() as u64 != word(&header, 4) {
            return Err(disagreement());
        }
        for _ in 0..records {
            let size = usize::try_from(read_varint(&mut sizes)?).unwrap_or(usize::MAX);
            visit(values.split_off(..size).ok_or_else(disagreement)?)?;
        }
        if sizes.is_empty() && values.is_empty() { Ok((end, records)) } else { Err(disagreement()) }
    }
}

fn inflate<'a>(
    inflater: &mut Inflater,
    codec: Codec,
    mut stored: &'a [u8],
    plain: &'a mut Vec<u8>,
    context: &Context,
) -> Result<&'a [u8]> {
    let size = if codec == Codec::None { stored.len() as u64 } else { read_varint(&mut stored)? };
    inflater.inflate(codec, stored, size, plain, context)
}

/// Makes chunks, without the block headers that their place will call for.
pub(super) struct ChunkEncoder {
    mark: u8,
    deflater: Deflater,
    sizes: Vec<u8>,
    stored_sizes: Vec<u8>,
}

impl ChunkEncoder {
    pub(super) fn new(codec: Codec, level: u32) -> Result<Self> {
        let unknown = || Error::new(ErrorKind::Usage, format!("ArrayRecord has no {codec}"));
        let mark = CODECS
            .iter()
            .find(|known| known.1 == codec)
            .ok_or_else(|| unknown().with_hint("choose from zstd, brotli, snappy and none"))?;
        let deflater = Deflater::new(codec, level)?;
        Ok(Self { mark: mark.0, deflater, sizes: Vec::new(), stored_sizes: Vec::new() })
    }

    /// Appends a chunk of the records that are joined in `values`.
    pub(super) fn encode(
        &mut self,
        sizes: impl ExactSizeIterator<Item = usize>,
        values: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (start, records) = (out.len(), sizes.len() as u64);
        self.sizes.clear();
        self.stored_sizes.clear();
        sizes.for_each(|size| put_varint(&mut self.sizes, size as u64));
        let mut deflate = |plain: &[u8], out: &mut Vec<u8>| {
            if self.mark != 0 {
                put_varint(out, plain.len() as u64);
            }
            self.deflater.deflate(plain, out)
        };
        deflate(&self.sizes, &mut self.stored_sizes)?;
        out.resize(start + CHUNK_HEADER, 0);
        out.push(self.mark);
        put_varint(out, self.stored_sizes.len() as u64);
        out.extend_from_slice(&self.stored_sizes);
        deflate(values, out)?;
        seal(&mut out[start..], RECORDS, records, values.len() as u64);
        Ok(())
    }
}

/// Fills in the header at the start of a chunk.
fn seal(chunk: &mut [u8], kind: u8, records: u64, plain_size: u64) {
    let (header, data) = chunk.split_at_mut(CHUNK_HEADER);
    let words = [0, data.len() as u64, hash(data), records << 8 | u64::from(kind), plain_size];
    header.copy_from_slice(sealed(words).as_flattened());
}

/// The sum of the sizes of an encoded chunk's records.
pub(super) fn plain_size(chunk: &[u8]) -> u64 {
    word(chunk, 4)
}

/// A chunk of `size` zeros and no records.
pub(super) fn blank(kind: u8, size: usize) -> Vec<u8> {
    let mut chunk = vec![0; CHUNK_HEADER + size];
    seal(&mut chunk, kind, 0, 0);
    chunk
}

/// Writes an encoded chunk at `*at`, which moves to its end.
pub(super) fn write_chunk(mut chunk: &[u8], at: &mut u64, out: &mut impl Write) -> Result<()> {
    let (start, end) = (*at, end_of(*at, chunk));
    while *at < end {
        if at.is_multiple_of(BLOCK) {
            out.write_all(block_header(*at, start, end).as_flattened())?;
            *at += BLOCK_HEADER;
        }
        let count = (end - *at).min(BLOCK - *at % BLOCK) as usize;
        let part;
        (part, chunk) = chunk.split_at(count.min(chunk.len()));
        out.write_all(part)?;
        out.write_all(&vec![0; count - part.len()])?;
        *at += count as u64;
    }
    Ok(())
}

/// Writes the padding that takes `*at` to a block's border.
pub(super) fn pad(at: &mut u64, out: &mut impl Write) -> Result<()> {
    let size = match (at.next_multiple_of(BLOCK) - *at) as usize {
        0 => return Ok(()),
        short @ ..CHUNK_HEADER => short + (BLOCK - BLOCK_HEADER) as usize,
        size => size,
    };
    write_chunk(&blank(PADDING, size - CHUNK_HEADER), at, out)
}
