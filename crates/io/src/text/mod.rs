//! What all text formats share: decoding and lines.

mod decode;
mod json;
mod lines;
mod number;
mod printable;

pub use lines::{Line, TextChunk, TextReader};
#[doc(hidden)]
pub use {
    decode::decode_head,
    json::Json,
    number::{
        changed_integer, missing_word, parse_f64, parse_f64_prefix, put_f32, put_f64, put_i64,
        put_u64,
    },
    printable::printable,
};
