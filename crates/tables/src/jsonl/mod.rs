//! JSON Lines: one JSON object on each line, and a column for each key.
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
mod cursor;
mod decode;
mod forms;
mod infer;
mod plan;
mod sink;
mod source;

pub use sink::{JsonlSink, JsonlWriteOptions, NonFinite};
pub use source::{JsonlReadOptions, JsonlSource};

use cursor::JsonCursor;
use feedline_io::Context;
use feedline_io::text::decode_head;

/// Whether `head`, the start of the uncompressed text, is JSON Lines.
///
/// Its first line that is not blank must be one JSON object or list, or, if the head ends within
/// that line, the start of an object.
pub fn sniff(head: &[u8]) -> bool {
    let head = decode_head(head);
    let mut lines = head.as_bytes().split_inclusive(|&byte| byte == b'\n');
    let first = lines.find_map(|line| Some((line, forms::row_text(line.trim_ascii_end())?)));
    first.is_some_and(|(line, text)| {
        let is_cut = !line.ends_with(b"\n");
        JsonCursor::new(text, &Context::new()).check_row().is_ok()
            || is_cut && starts_an_object(text)
    })
}

fn starts_an_object(text: &[u8]) -> bool {
    let mut cursor = JsonCursor::new(text, &Context::new());
    cursor.take(b'{') && cursor.key(&mut Vec::new()).is_ok()
}
