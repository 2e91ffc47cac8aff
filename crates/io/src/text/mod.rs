//! What all text formats share: decoding, lines, numbers, and JSON output.

mod decode;
mod json;
mod lines;
mod number;
mod printable;

pub use json::Json;
pub use lines::{Line, TextChunk, TextReader};
pub use number::{missing_word, parse_f64, parse_f64_prefix, put_f32, put_f64, put_i64, put_u64};
pub use printable::printable;
