//! A seeded shuffle of any number of rows: a sort by a pseudo-random key, on disk if need be.
//!
//! The key depends on the seed and the row's number alone, so neither the memory budget nor the
//! threads change the order.

mod rows;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{BufWriter, Read, Write};

use feedline_columns::{Scan, Schema, Task};
use feedline_io::{CHUNK_BYTES, Context, EncodedRows, Input, Result, Window};

/// The key and the length that precede a row in a run.
const HEADER: usize = 16;

/// SplitMix64's output for this row: a bijection, so that no two keys are equal.
fn key_of(seed: u64, row: u64) -> u64 {
    let mix = |mut bits: u64| {
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    };
    mix(mix(seed).wrapping_add(row.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
}

/// Reads all of `scan`, and gives its rows in the order of the seed, with their number.
pub(crate) fn shuffle(
    scan: Scan,
    schema: &Schema,
    seed: u64,
    context: &Context,
) -> Result<(Scan, u64)> {
    let (mut held, mut count) = (Held::default(), 0);
    let mut spill: Option<Spill> = None;
    scan.pipeline(context).run(
        |task| rows::encode(&task.run()?),
        |rows| {
            for row in 0..rows.len() {
                held.push(key_of(seed, count), rows.row(row));
                count += 1;
            }
            // A vector may be twice as large as its content.
            if held.size() as u64 > context.memory() / 2 {
                let spill = match &mut spill {
                    Some(spill) => spill,
                    empty => empty.insert(Spill::new(context)?),
                };
                spill.add_run(&mut held)?;
            }
            Ok(())
        },
    )?;
    let mut sorted: Box<dyn Sorted> = match spill {
        Some(mut spill) => {
            spill.add_run(&mut held)?;
            Box::new(spill.merge(context)?)
        }
        None => {
            held.sort();
            Box::new(held)
        }
    };
    let schema = schema.clone();
    let mut next_task = move || {
        let mut rows = EncodedRows::new();
        while rows.bytes().len() + HEADER * rows.len() < CHUNK_BYTES && sorted.pop(&mut rows)? {}
        let (size, schema) = (rows.bytes().len(), schema.clone());
        Ok((!rows.is_empty()).then(|| Task::new(size, move || rows::decode(&rows, &schema))))
    };
    Ok((Scan::new(std::iter::from_fn(move || next_task().transpose())), count))
}

trait Sorted: Send {
    /// Moves the row with the least key to `out`. False if none is left.
    fn pop(&mut self, out: &mut EncodedRows) -> Result<bool>;
}

/// Rows in memory.
#[derive(Default)]
struct Held {
    bytes: Vec<u8>,
    /// The key, start and end of each row.
    rows: Vec<(u64, usize, usize)>,
}

impl Held {
    fn push(&mut self, key: u64, row: &[u8]) {
        self.rows.push((key, self.bytes.len(), self.bytes.len() + row.len()));
        self.bytes.extend_from_slice(row);
    }

    fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.rows[..])
    }

    /// Puts the least key last, where it can be popped.
    fn sort(&mut self) {
        self.rows.sort_unstable_by_key(|row| Reverse(row.0));
    }
}

impl Sorted for Held {
    fn pop(&mut self, out: &mut EncodedRows) -> Result<bool> {
        let Some((_, start, end)) = self.rows.pop() else { return Ok(false) };
        out.push(|out| Ok(out.write_all(&self.bytes[start..end])?)).map(|()| true)
    }
}

/// Sorted runs, end to end in one temporary file.
struct Spill {
    file: BufWriter<std::fs::File>,
    borders: Vec<u64>,
}

impl Spill {
    const NAME: &str = "the shuffle's temporary file";

    fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            file: BufWriter::with_capacity(CHUNK_BYTES, feedline_io::temp_file(context)?),
            borders: vec![0],
        })
    }

    fn add_run(&mut self, held: &mut Held) -> Result<()> {
        held.sort();
        let size = held.bytes.len() + HEADER * held.rows.len();
        self.borders.push(self.borders[self.borders.len() - 1] + size as u64);
        let written = held.rows.drain(..).rev().try_for_each(|(key, start, end)| {
            self.file
                .write_all([key, (end - start) as u64].map(u64::to_le_bytes).as_flattened())?;
            self.file.write_all(&held.bytes[start..end])
        });
        held.bytes.clear();
        (written.and_then(|()| self.file.flush()))
            .map_err(|error| feedline_io::Error::from(error).in_file(Self::NAME))
    }

    fn merge(self, context: &Context) -> Result<Merge> {
        let input = Input::from_read_at(Self::NAME, self.file.into_parts().0)?;
        let share = (context.memory() as usize / self.borders.len()).clamp(4 << 10, CHUNK_BYTES);
        let mut merge = Merge { runs: Vec::new(), heads: BinaryHeap::new() };
        context.begin_pass(input.size());
        for (run, ends) in self.borders.windows(2).enumerate() {
            let stream = input.open_range(ends[0]..ends[1], context)?;
            merge.runs.push(Window::new(stream).with_capacity(share));
            merge.advance(run)?;
        }
        Ok(merge)
    }
}

struct Merge {
    runs: Vec<Window<feedline_io::Stream>>,
    /// The key, run and length of each run's next row.
    heads: BinaryHeap<Reverse<(u64, usize, usize)>>,
}

impl Merge {
    fn advance(&mut self, run: usize) -> Result<()> {
        if self.runs[run].fill(HEADER)? {
            let mut header = [[0; 8]; 2];
            self.runs[run].read_exact(header.as_flattened_mut())?;
            let [key, length] = header.map(u64::from_le_bytes);
            self.heads.push(Reverse((key, run, length as usize)));
        }
        Ok(())
    }
}

impl Sorted for Merge {
    fn pop(&mut self, out: &mut EncodedRows) -> Result<bool> {
        let Some(Reverse((_, run, length))) = self.heads.pop() else { return Ok(false) };
        out.push(|out| {
            let start = out.len();
            out.resize(start + length, 0);
            Ok(self.runs[run].read_exact(&mut out[start..])?)
        })?;
        self.advance(run).map(|()| true)
    }
}
