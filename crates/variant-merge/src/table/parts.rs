//! Parts of a VCF that can be read without what lies before them, as a stream needs.

use feedline_io::text::TextReader;
use feedline_io::{Span, Window};

use crate::bgzf::{self, END_BLOCK, HEADER, MOST_STORED, StoredBlocks};
use crate::index::read_chunks;
use crate::source::{Bytes, ShardFile};
use crate::vcf::LineReader;
use crate::{Context, Header, Input, Regions, Result, malformed};

fn is_bgzf(input: &Input) -> Result<bool> {
    Ok(bgzf::block_size(&input.head(HEADER)?).is_some())
}

/// Whether a VCF is plain text or whole BGZF. One that is cut is read from its start, and says so.
pub(super) fn can_cut(input: &Input, context: &Context) -> Result<bool> {
    if !is_bgzf(input)? {
        return TextReader::can_cut(input, context);
    }
    let Some(last) = input.size().and_then(|size| size.checked_sub(END_BLOCK.len() as u64)) else {
        return Ok(false);
    };
    let mut end = END_BLOCK;
    input.open_at()?.read_exact_at(&mut end, last)?;
    Ok(end == END_BLOCK)
}

/// Opens a whole VCF or BCF, or the lines of a VCF that a rough span stands for.
pub(super) fn open(
    input: &Input,
    span: Span,
    regions: Option<&Regions>,
    capacity: usize,
    context: &Context,
) -> Result<LineReader> {
    if !span.is_rough {
        return ShardFile::open_around(input, regions, false, capacity, context)?.into_lines();
    }
    let stored: Bytes = if is_bgzf(input)? {
        let border =
            |offset| line_border(input, offset, context).map_err(|e| e.in_file(input.name()));
        let lines = border(span.start.offset)?..border(span.end.unwrap_or(u64::MAX))?;
        read_chunks(input, (!lines.is_empty()).then_some(lines), context)
    } else {
        let span = span.exact(input, 0, |_, before, _| before == b'\n')?;
        Box::new(input.open_range(span.start.offset..span.end.unwrap_or(u64::MAX), context)?)
    };
    let name = match span.start.offset {
        0 => input.name().into(),
        offset => format!("{} (the part from byte {offset})", input.name()),
    };
    LineReader::of_part(stored, Header::read(input, context)?, &name, capacity, context)
}

/// The virtual offset after the first line feed in the blocks that start at `offset` or later.
fn line_border(input: &Input, offset: u64, context: &Context) -> Result<u64> {
    let size = input.size().unwrap_or(0);
    if offset == 0 || offset > size.saturating_sub(END_BLOCK.len() as u64) {
        return Ok(if offset == 0 { 0 } else { size << 16 });
    }
    let read = |start: u64| {
        input.open_range(start..start + 2 * MOST_STORED as u64, &context.for_new_job())
    };
    let mut near = Window::new(read(offset)?);
    near.fill(MOST_STORED + HEADER)?;
    // Twelve fixed bytes that occur by chance fail the block's checksum.
    let first = near.unread().windows(HEADER).position(|head| bgzf::block_size(head).is_some());
    let mut start = offset
        + first.ok_or_else(|| malformed(format!("no BGZF block follows stored byte {offset}")))?
            as u64;
    while let Some((_, block)) = StoredBlocks::new(read(start)?, start).next().transpose()? {
        let text = bgzf::inflate(&block)?;
        let next = start + block.len() as u64;
        match memchr::memchr(b'\n', &text) {
            Some(end) if end + 1 < text.len() => return Ok(start << 16 | (end as u64 + 1)),
            Some(_) => return Ok(next << 16),
            None => start = next,
        }
    }
    Ok(size << 16)
}
