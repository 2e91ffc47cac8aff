//! What the frames of a Zstandard file say about their checksums, which are optional.

use std::io::{self, BufReader, Read};

use crate::{Compression, Context, Input};

impl Input {
    /// Notes if this is Zstandard with a frame that has no checksum, so that damage may not show.
    /// Of a pipe only the start is seen.
    pub fn note_missing_checksums(&self, context: &Context) {
        const PIPE_PREVIEW: u64 = 1 << 20;
        let is_zstd = |head: Vec<u8>| Compression::detect(&head) == Compression::Zstd;
        // Whatever fails here fails again, in its place, when the input is read.
        if self.head(Compression::HEAD).is_ok_and(is_zstd)
            && let Ok(stream) = self.preview()
            && let stored = stream.take(self.size().unwrap_or(PIPE_PREVIEW))
            && find_bare_frame(BufReader::with_capacity(crate::CHUNK_BYTES, stored), context)
                .is_ok()
        {
            let name = self.name();
            context
                .note(format!("{name}: a Zstandard frame has no checksum, so damage may not show"));
        }
    }
}

/// Walks the headers of RFC 8878, and fails at the end of the stream.
fn find_bare_frame(mut stored: impl Read, context: &Context) -> io::Result<()> {
    let mut number_after = |skipped: u64, size: usize| {
        context.check_cancelled()?;
        io::copy(&mut stored.by_ref().take(skipped), &mut io::sink())?;
        let mut bytes = [0; 8];
        stored.read_exact(&mut bytes[..size]).map(|()| u64::from_le_bytes(bytes))
    };
    let mut rest = 0;
    loop {
        match number_after(rest, 4)? {
            0x184d_2a50..=0x184d_2a5f => rest = number_after(0, 4)?,
            0xfd2f_b528 => {
                let flags = number_after(0, 1)? as usize;
                if flags & 4 == 0 {
                    return Ok(());
                }
                let is_single_segment = u64::from(flags & 0x20 != 0);
                let (dictionary, content) = ([0, 1, 2, 4], [is_single_segment, 2, 4, 8]);
                rest = 1 - is_single_segment + dictionary[flags & 3] + content[flags >> 6];
                let mut is_last = false;
                while !is_last {
                    let block = number_after(rest, 3)?;
                    let is_one_repeated_byte = block & 6 == 2;
                    (is_last, rest) =
                        (block & 1 == 1, if is_one_repeated_byte { 1 } else { block >> 3 });
                }
                rest += 4;
            }
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
    }
}
