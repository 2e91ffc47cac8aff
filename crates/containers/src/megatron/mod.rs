//! Megatron's indexed data set: the tokens of all sequences in `PREFIX.bin`, and their lengths in
//! `PREFIX.idx`.
//!
//! A row is a sequence: its `tokens`, the number of its `document`, and its `mode` if the index has
//! modes.

mod index;
mod sink;
mod source;

use feedline_columns::DataType;
use feedline_io::{Input, Result};
pub use sink::MegatronSink;
pub use source::MegatronSource;

const MAGIC: &[u8] = b"MMIDIDX\0\0";
const VERSION: u64 = 1;
/// The types of tokens, by their codes from 1.
const TYPES: [DataType; 8] = {
    use DataType::{F32, F64, I8, I16, I32, I64, U8, U16};
    [U8, I8, I16, I32, I64, F64, F32, U16]
};
const TOKENS: &str = "tokens";
const DOCUMENT: &str = "document";
const MODE: &str = "mode";

/// Whether a file starts as an `.idx` does.
pub fn sniff(head: &[u8]) -> bool {
    head.starts_with(MAGIC)
}

/// Whether a file is a `.bin` with such an index beside it. Its own bytes cannot tell.
pub fn has_index(input: &Input) -> Result<bool> {
    if input.location().is_none_or(|file| file.path().extension().is_none_or(|it| it != "bin")) {
        return Ok(false);
    }
    let index = input.companion(|tokens| tokens.with_extension("idx"))?;
    index.map_or(Ok(false), |index| Ok(sniff(&index.head(MAGIC.len())?)))
}
