//! MosaicML Streaming's MDS: a folder of shards, which `index.json` describes.
//!
//! | Encoding | Column |
//! |---|---|
//! | `bytes`, `jpeg`, `png`, `pkl` | Bytes. A pickle is never loaded |
//! | `pil` | The bytes of a PNG with the same pixels |
//! | `jpeg_array`, `list[jpeg]`, `list[png]`, `list[pil]` | A list of such bytes |
//! | `str`, `json`, `str_decimal` | Text |
//! | `int`, `int8` and the other numbers, `str_float` | A number |
//! | `str_int` | `int64`, or text if a value is larger |
//! | `ndarray` | An array if the shape is stated, or has several dimensions and never varies; else lists |

mod encoding;
mod hashes;
mod index;
mod sink;
mod source;

use feedline_io::Result;
pub use sink::{MdsSink, MdsWriteOptions};
pub use source::{MdsReadOptions, MdsSource};

use crate::Folder;

const INDEX: &str = "index.json";

/// Whether a folder has the index of MosaicML Streaming.
pub fn sniff(folder: &Folder) -> Result<bool> {
    Ok(folder.has_file_with(INDEX, &["\"shards\"", "\"column_encodings\""])?
        || folder.has_file_with(INDEX, &["{\"shards\": [], \"version\": 2}"])?)
}
