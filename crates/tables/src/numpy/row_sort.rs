//! Putting the entries of a sparse matrix in the order of their rows, in bounded memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{BufReader, Read, Take, Write};

use feedline_io::{Context, Error, Input, Result, Stream};

/// A row, an index in it, and the stored bytes of a value.
pub(super) type Entry = [u64; 3];

const LONGEST_RUN: u64 = 16 << 20;
const SHORTEST_RUN: u64 = 64 << 10;

/// Sorts runs of entries into a temporary file. The entries of a row keep their order.
pub(super) struct RowSorter {
    file: File,
    run: Vec<Entry>,
    run_length: usize,
    /// Where each run ends in the file.
    ends: Vec<u64>,
}

impl RowSorter {
    pub(super) fn new(context: &Context) -> Result<Self> {
        let bytes = (context.memory() / 2).clamp(SHORTEST_RUN, LONGEST_RUN);
        let run_length = bytes as usize / size_of::<Entry>();
        Ok(Self {
            file: feedline_io::temp_file(context)?,
            run: Vec::new(),
            run_length,
            ends: vec![0],
        })
    }

    #[inline]
    pub(super) fn push(&mut self, entry: Entry) -> Result<()> {
        self.run.push(entry);
        if self.run.len() == self.run_length { self.end_run() } else { Ok(()) }
    }

    fn end_run(&mut self) -> Result<()> {
        self.run.sort_by_key(|[row, ..]| *row);
        let bytes: &[u8] = bytemuck::cast_slice(&self.run);
        self.file
            .write_all(bytes)
            .map_err(|error| Error::from(error).in_file("a temporary file"))?;
        self.ends.push(self.ends[self.ends.len() - 1] + bytes.len() as u64);
        self.run.clear();
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<SortedRows> {
        self.end_run()?;
        // These reads are no progress in the input.
        let (file, quiet) = (Input::from_read_at("a temporary file", self.file)?, Context::new());
        let buffer = (LONGEST_RUN as usize / self.ends.len()).clamp(4 << 10, 64 << 10);
        let mut sorted = SortedRows { runs: Vec::new(), next: BinaryHeap::new() };
        for ends in self.ends.windows(2) {
            let stream =
                BufReader::with_capacity(buffer, file.open_range(ends[0]..ends[1], &quiet)?);
            let mut run = Run { rest: stream.take(ends[1] - ends[0]), head: None };
            run.advance()?;
            sorted.next.extend(run.head.map(|[row, ..]| Reverse((row, sorted.runs.len()))));
            sorted.runs.push(run);
        }
        Ok(sorted)
    }
}

struct Run {
    rest: Take<BufReader<Stream>>,
    head: Option<Entry>,
}

impl Run {
    #[inline]
    fn advance(&mut self) -> Result<()> {
        self.head = (self.rest.limit() > 0).then_some([0; 3]);
        let Some(entry) = &mut self.head else { return Ok(()) };
        Ok(self.rest.read_exact(bytemuck::cast_slice_mut(entry))?)
    }
}

pub(super) struct SortedRows {
    runs: Vec<Run>,
    /// The next row of each run that has one.
    next: BinaryHeap<Reverse<(u64, usize)>>,
}

impl SortedRows {
    /// Visits the entries of `row`. Every row must be asked for, in order.
    pub(super) fn row(
        &mut self,
        row: u64,
        mut visit: impl FnMut(Entry) -> Result<()>,
    ) -> Result<()> {
        while let Some(&Reverse((_, index))) =
            self.next.peek().filter(|Reverse((next, _))| *next == row)
        {
            self.next.pop();
            let run = &mut self.runs[index];
            while let Some(entry) = run.head.filter(|[own, ..]| *own == row) {
                visit(entry)?;
                run.advance()?;
            }
            self.next.extend(run.head.map(|[row, ..]| Reverse((row, index))));
        }
        Ok(())
    }
}
