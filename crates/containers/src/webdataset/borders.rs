//! Where samples start, found without reading their data.

use std::ops::Range;
use std::sync::Arc;

use feedline_io::{Border, CHUNK_BYTES, Compression, Context, Input, ReadAt, Result, Span};

use super::samples::{Samples, Walk, compression_of};
use super::sniff;
use super::tar::{Archive, BLOCK, read_entry};

/// Reads around each header, and leaps over the data between.
struct Leaping {
    file: Arc<dyn ReadAt>,
    size: u64,
    least_read: usize,
    offset: u64,
    bytes: Vec<u8>,
}

impl Leaping {
    /// A store is asked for `remote_read` bytes at a time.
    fn open(input: &Input, remote_read: usize) -> Result<Self> {
        let least_read = if input.is_local() { 16 * BLOCK } else { remote_read };
        let (file, size) = (input.open_at()?, input.size().unwrap_or(0));
        Ok(Self { file, size, least_read, offset: 0, bytes: Vec::new() })
    }

    /// The first block in a range that is a header.
    fn find_header(&mut self, within: Range<u64>) -> Result<Option<u64>> {
        for at in (within.start.next_multiple_of(BLOCK as u64)..within.end).step_by(BLOCK) {
            if sniff(self.bytes(at, BLOCK)?) {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }
}

impl Archive for Leaping {
    fn bytes(&mut self, offset: u64, size: usize) -> Result<&[u8]> {
        let (offset, end) = (offset.min(self.size), (offset + size as u64).min(self.size));
        if offset < self.offset || end > self.offset + self.bytes.len() as u64 {
            // The last byte of a sample is asked for after the headers of the next.
            self.offset = offset.saturating_sub(4 * BLOCK as u64);
            let until = (offset + size.max(self.least_read) as u64).min(self.size);
            self.bytes.resize((until - self.offset) as usize, 0);
            self.file.read_exact_at(&mut self.bytes, self.offset)?;
        }
        Ok(&self.bytes[(offset - self.offset) as usize..(end - self.offset) as usize])
    }
}

/// Whether a scan can start inside an input. A pipe and a compressed file have no borders.
pub(super) fn can_cut(input: &Input, _: &Context) -> Result<bool> {
    Ok(input.size().is_some()
        && compression_of(&input.head(Compression::HEAD)?) == Compression::None)
}

/// Hands `visit` the border of each sample until it says to stop. Says whether the input has any.
pub(super) fn find_borders(
    input: &Input,
    context: &Context,
    mut visit: impl FnMut(Border) -> bool,
) -> Result<bool> {
    if !can_cut(input, context)? {
        return Ok(false);
    }
    let mut walk = Walk::new(Leaping::open(input, 4 << 20)?, input, Span::whole(0), context);
    let mut samples = Samples::default();
    while walk.next(&mut samples)? && visit(samples.borders[0]) {
        context.check_cancelled()?;
        samples.clear();
    }
    Ok(true)
}

/// The span between the borders that the offsets of a rough one stand for, unless that is empty.
///
/// An offset stands for the end of the sample that follows the next header. That header itself may
/// lack its long name, so its key cannot be trusted. Neighbours find the same border, and if a
/// member's data passed for a header, one of them ends inside a member, which is an error.
pub(super) fn exact(input: &Input, span: Span, context: &Context) -> Result<Option<Span>> {
    if !span.is_rough {
        return Ok(Some(span));
    }
    let size = input.size().unwrap_or(0);
    let border = |within: Range<u64>| -> Result<Option<u64>> {
        let mut archive = Leaping::open(input, CHUNK_BYTES)?;
        let Some(mut offset) = archive.find_header(within)? else { return Ok(None) };
        read_entry(&mut archive, &mut offset, &mut Vec::new(), context)?;
        let rest = Span::new(0, Border { offset, record: Border::UNCOUNTED }, None);
        let (mut walk, mut samples) =
            (Walk::new(archive, input, rest, context), Samples::default());
        if walk.next(&mut samples)? && !walk.is_at_zeros {
            return Ok(Some(walk.border()));
        }
        Ok(walk.next(&mut samples)?.then(|| samples.borders[1].offset))
    };
    let border = |within| border(within).map_err(|error| error.in_file(input.name()));
    let (start, end) = (span.start.offset, span.end.map_or(size, |end| end.min(size)));
    let start = if start == 0 { Some(0) } else { border(start..end)? };
    let Some(offset) = start else { return Ok(None) };
    let end = border(end..size)?;
    Ok((end != start).then(|| Span::new(span.input, Border { offset, ..span.start }, end)))
}
