//! What the text formats share.

#[cfg(any(feature = "csv", feature = "libsvm"))]
pub(crate) mod digits;
#[cfg(any(feature = "jsonl", feature = "libsvm", feature = "lines"))]
pub(crate) mod lines;
#[cfg(any(feature = "csv", feature = "libsvm"))]
pub(crate) mod marks;
#[cfg(any(feature = "csv", feature = "libsvm"))]
mod vector;

use feedline_io::Error;
use feedline_io::text::TextChunk;

/// What [`Batch::with_origin`](feedline_columns::Batch::with_origin) needs, without the text.
/// `places` has the lines and the bytes before each row in the chunk.
pub(crate) fn origin<T: Copy + Into<u64> + Send + Sync>(
    chunk: &TextChunk,
    places: Vec<(T, T)>,
) -> impl Fn(usize, Error) -> Error + Send + Sync + use<T> {
    let (name, first) = (chunk.name().to_owned(), chunk.start());
    move |row, error| match places.get(row) {
        Some(&(lines, bytes)) => (error.in_file(&name))
            .at_line(first.record + lines.into() + 1)
            .at_offset(first.offset + bytes.into()),
        None => error.in_file(&name),
    }
}
