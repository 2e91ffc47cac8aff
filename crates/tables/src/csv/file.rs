//! One input: its dialect, its names, and its rows in chunks.

use std::io::Read;

use feedline_columns::Column;
use feedline_io::text::{TextChunk, TextReader};
use feedline_io::{Context, Error, ErrorKind, Limit, Position, Result};

use super::syntax::Syntax;

/// Each column of a batch has a cost, so a wide table gets chunks of this many rows, within the
/// two bounds after it.
const LEAST_ROWS: usize = 64;
const MOST_CELLS: usize = 1 << 20;
const MOST_BYTES: usize = 4 << 20;

/// What the start of an input says about the rest.
#[derive(Debug)]
pub(super) struct CsvFile {
    pub(super) syntax: Syntax,
    pub(super) is_padded: bool,
    pub(super) quotes_everything: bool,
    pub(super) is_matrix: bool,
    pub(super) keep_empty_rows: bool,
    pub(super) keep_formula_guards: bool,
    /// One for each column; none if the input has no rows.
    pub(super) names: Vec<String>,
    /// The cells in the first row. Those beyond the names are empty in every row seen.
    pub(super) cells: usize,
    pub(super) has_header: bool,
    pub(super) lines_above_data: u64,
    /// The usual size of a row.
    pub(super) row_bytes: usize,
}

impl CsvFile {
    /// Moves a reader at the start of the input to the first row of data.
    pub(super) fn skip_to_data(&self, reader: &mut TextReader<impl Read>) -> Result<()> {
        reader.skip_to_line(self.lines_above_data)
    }

    /// The next run of whole rows.
    pub(super) fn read_chunk(
        &self,
        reader: &mut TextReader<impl Read>,
        context: &Context,
    ) -> Result<Option<TextChunk>> {
        let rows = (MOST_CELLS / self.names.len().max(1)).min(LEAST_ROWS);
        let least = (self.row_bytes.saturating_mul(rows).min(MOST_BYTES) as u64 / 2)
            .min(context.limit(Limit::LineLength)) as usize;
        let cut = |text: &[u8]| if text.len() < least { None } else { self.last_row_end(text) };
        let chunk = reader.read_chunk_with(cut).map_err(hint_at_quotes)?;
        chunk
            .map(|chunk| match check_size(chunk.size()) {
                Ok(()) => Ok(chunk),
                Err(error) => Err(chunk.locate(0, error)),
            })
            .transpose()
    }

    /// Whether a row of empty cells is one of missing values, unless only such rows follow it.
    pub(super) fn keeps_inner_gaps(&self) -> bool {
        !self.is_matrix && (self.keep_empty_rows || self.names.len() == 1)
    }

    /// Whether an empty row may have this byte.
    pub(super) fn is_filler(&self, byte: u8) -> bool {
        byte == self.syntax.delimiter || byte.is_ascii_whitespace()
    }

    /// Where `text` may be cut. If inner gaps are kept, that is never after an empty row, so that
    /// only those at the end of the input end a chunk.
    pub(super) fn last_row_end(&self, text: &[u8]) -> Option<usize> {
        let end = self.syntax.last_row_end(text)?;
        if !self.keeps_inner_gaps() {
            return Some(end);
        }
        let filled = text[..end].iter().rposition(|&byte| !self.is_filler(byte))?;
        memchr::memchr(b'\n', &text[filled..]).map(|at| filled + at + 1)
    }

    /// What a chunk of this size counts for among the jobs in flight. Short cells and many columns
    /// take far more room as a batch than as text.
    pub(super) fn weight(&self, bytes: usize) -> usize {
        let width = self.names.len();
        let cells = (bytes / (self.row_bytes + 1)).saturating_mul(width).min(bytes);
        bytes.max(cells * 4) + if self.is_matrix { 0 } else { width * size_of::<Column>() }
    }
}

fn hint_at_quotes(error: Error) -> Error {
    match (error.kind(), error.position()) {
        (ErrorKind::Limit, Position { file: Some(file), line: Some(line), .. }) => {
            let hint =
                format!("look for a quote that is not closed; {}", error.hint().unwrap_or(""));
            Error::new(error.kind(), error.message()).in_file(file).at_line(*line).with_hint(hint)
        }
        _ => error,
    }
}

/// A grid counts in 32 bits.
pub(super) fn check_size(bytes: usize) -> Result<()> {
    if bytes < i32::MAX as usize {
        Ok(())
    } else {
        Err(Error::new(ErrorKind::Limit, "a row has 2 GiB or more"))
    }
}
