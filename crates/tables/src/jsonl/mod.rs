//! JSON Lines: one JSON object on each line, and a column for each key. A JSON array of objects
//! is read too.
//!
//! ```
//! use feedline_tables::jsonl::{JsonlReadOptions, JsonlSource};
//! use feedline_tables::{Context, Input, Source};
//!
//! let text = "{\"id\": 7, \"point\": [0.5, 1.5]}\n{\"id\": 8, \"point\": [2.5, 3.5]}\n";
//! let (input, context) = (Input::from_read_at("points", Vec::from(text))?, Context::new());
//! let batch = JsonlSource::open(input, &JsonlReadOptions::new(), &context)?.read_all(&context)?;
//! assert_eq!(batch.column("id")?.as_slice::<i64>()?, [7, 8]);
//! assert_eq!(batch.column("point")?.as_matrix::<f64>()?.row(1).sum(), 6.0);
//! # Ok::<(), feedline_io::Error>(())
//! ```

mod builder;
mod chunks;
mod cursor;
mod decode;
mod forms;
mod infer;
mod pandas;
mod plan;
mod print;
mod scalars;
mod sink;
mod source;
mod verbatim;

pub use chunks::JsonForm;
pub use sink::{JsonlSink, JsonlWriteOptions, NonFinite};
pub use source::{JsonlReadOptions, JsonlSource};
#[doc(hidden)]
pub use verbatim::{KeyChoice, VerbatimSource};

use cursor::JsonCursor;
use feedline_io::Context;
use feedline_io::text::decode_head;

/// Whether `head`, the start of the uncompressed text, is JSON.
///
/// Its first line that is not blank must be one JSON object or list, or else it must start with a
/// key of an object, which may be the first item of an array.
pub fn sniff(head: &[u8]) -> bool {
    let (head, context) = (decode_head(head), Context::new());
    let Some(text) = forms::row_text(head.as_bytes().trim_ascii_start()) else { return false };
    let line = text.split(|&byte| byte == b'\n').next().unwrap_or(text);
    let mut start = JsonCursor::new(text, &context);
    // A CSV may have an object in its first cell.
    let is_open = start.over(line).skip(&mut Vec::new()).is_err();
    start.take(b'[');
    JsonCursor::new(line, &context).check_row(&mut Vec::new()).is_ok()
        || is_open && start.take(b'{') && start.key(&mut Vec::new()).is_ok()
}
