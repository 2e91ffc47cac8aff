//! Bytes that must wait until their count is known.

use std::fs::File;
use std::io::{BufWriter, Write};

use feedline_io::{CHUNK_BYTES, Context, Error, ReadAt, Result};

/// What is held in memory, so that a small output needs no temporary file.
const MOST_HELD: u64 = 8 << 20;

/// Any number of streams of bytes in one temporary file.
///
/// The file is blocks, each a table of where its streams start and then a piece of each.
#[derive(Debug)]
pub(super) struct Spill {
    held: Vec<Vec<u8>>,
    held_size: usize,
    file: Option<File>,
    /// Where each block starts, and then the end of the file.
    blocks: Vec<u64>,
    context: Context,
}

fn in_spill(error: std::io::Error) -> Error {
    Error::from(error)
        .in_file("a temporary file")
        .with_hint("choose another folder with `temp_dir=`")
}

impl Spill {
    pub(super) fn new(streams: usize, context: &Context) -> Self {
        let held = vec![Vec::new(); streams];
        Self { held, held_size: 0, file: None, blocks: vec![0], context: context.clone() }
    }

    /// Adds what `fill` appends to a stream. Those bytes stay together in one piece.
    pub(super) fn push(&mut self, stream: usize, fill: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let before = self.held[stream].len();
        fill(&mut self.held[stream]);
        self.held_size += self.held[stream].len() - before;
        let most = self.context.memory().clamp(CHUNK_BYTES as u64, MOST_HELD);
        if self.held_size as u64 > most { self.write_block() } else { Ok(()) }
    }

    pub(super) fn extend(&mut self, stream: usize, bytes: &[u8]) -> Result<()> {
        self.push(stream, |held| held.extend_from_slice(bytes))
    }

    fn write_block(&mut self) -> Result<()> {
        let file = self.file.take().map_or_else(|| feedline_io::temp_file(&self.context), Ok)?;
        let mut file = BufWriter::new(&*self.file.insert(file));
        let mut table = vec![self.blocks[self.blocks.len() - 1] + 8 * (self.held.len() as u64 + 1)];
        self.held.iter().for_each(|piece| table.push(table[table.len() - 1] + piece.len() as u64));
        file.write_all(bytemuck::cast_slice(&table)).map_err(in_spill)?;
        for piece in &mut self.held {
            file.write_all(piece).map_err(in_spill)?;
            // A stream keeps about the room that it last needed.
            piece.shrink_to(2 * piece.len());
            piece.clear();
        }
        self.blocks.extend(table.last());
        self.held_size = 0;
        file.flush().map_err(in_spill)
    }

    /// Visits the pieces of a stream in order.
    pub(super) fn read(
        &self,
        stream: usize,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut piece = Vec::new();
        for (file, block) in self.file.iter().cycle().zip(&self.blocks[..self.blocks.len() - 1]) {
            self.context.check_cancelled()?;
            let mut ends = [0u64; 2];
            let place = block + 8 * stream as u64;
            file.read_exact_at(bytemuck::cast_slice_mut(&mut ends), place).map_err(in_spill)?;
            piece.resize((ends[1] - ends[0]) as usize, 0);
            file.read_exact_at(&mut piece, ends[0]).map_err(in_spill)?;
            visit(&piece)?;
        }
        visit(&self.held[stream])
    }

    /// Writes all of a stream to `out`.
    pub(super) fn copy(&self, stream: usize, out: &mut dyn Write) -> Result<()> {
        self.read(stream, |piece| Ok(out.write_all(piece)?))
    }
}

/// Appends `bytes` after their length, for [`take_counted`].
pub(super) fn put_counted(piece: &mut Vec<u8>, bytes: &[u8]) {
    piece.extend_from_slice(&bytes.len().to_ne_bytes());
    piece.extend_from_slice(bytes);
}

pub(super) fn take_counted<'a>(piece: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = piece.split_first_chunk()?;
    *piece = rest;
    piece.split_off(..usize::from_ne_bytes(*length))
}
