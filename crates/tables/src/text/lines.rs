//! Reading formats that have a row on each line.

use feedline_io::text::{TextChunk, TextReader};
use feedline_io::{Context, Input, InputSet, Result, Split};

/// The end of the last whole line.
pub(crate) fn last_end(text: &[u8]) -> Option<usize> {
    memchr::memrchr(b'\n', text).map(|end| end + 1)
}

/// The text after the first `skip_lines`, read without using up a pipe.
pub(crate) fn preview(input: &Input, skip_lines: u64, context: &Context) -> Result<TextReader> {
    let mut reader = TextReader::new(input.preview()?, input.name(), context)?;
    reader.skip_to_line(skip_lines).map(|()| reader)
}

/// Splits between lines. Each file is read up to its last cut, so that errors in any split can
/// name their line. A compressed file, or one that is not in UTF-8, stays whole.
#[cfg_attr(not(any(feature = "libsvm", feature = "lines")), expect(dead_code))]
pub(crate) fn splits(inputs: &InputSet, count: usize, context: &Context) -> Result<Vec<Split>> {
    Split::plan(inputs, count, |input, cuts| {
        preview(input, 0, context)?.find_borders(cuts, last_end)
    })
}

/// The chunks of a split, without the first `skip_lines` of each input. `cut` is that of [`TextReader::read_chunk_with`].
#[cfg_attr(not(any(feature = "libsvm", feature = "lines")), expect(dead_code))]
pub(crate) fn chunks<F: Fn(&[u8]) -> Option<usize> + Send>(
    inputs: &InputSet,
    split: &Split,
    skip_lines: u64,
    cut: F,
    context: &Context,
) -> Result<impl Iterator<Item = Result<TextChunk>> + Send + use<F>> {
    let mut spans = inputs.spans_ahead(split.spans(inputs.len())?, context);
    let mut reader = None::<TextReader>;
    let (inputs, context) = (inputs.clone(), context.clone());
    let mut next = move || loop {
        if let Some(reader) = &mut reader
            && let Some(chunk) = reader.read_chunk_with(&cut)?
        {
            return Ok(Some(chunk));
        }
        let Some(span) = spans.next() else { return Ok(None) };
        let opened = TextReader::open_span(&inputs[span.input], span, &context)?;
        reader.insert(opened).skip_to_line(skip_lines)?;
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}
