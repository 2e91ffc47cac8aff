//! The `.fai` index: read from its file, or made from the FASTA text.

use std::io::Read;

use feedline_io::Window;

use crate::{Context, Contigs, Error, Input, Result, bgzf, malformed, quoted};

/// Only the first word of a `>` line is kept, so this much of it is enough.
const LONGEST_NAME: usize = 4096;

/// Where the bases of a contig lie in the uncompressed text.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ContigLayout {
    pub(super) length: u64,
    offset: u64,
    line_bases: u64,
    line_bytes: u64,
}

impl ContigLayout {
    /// The offset of a base before `length`. One from a false index lies beyond every file.
    #[inline]
    pub(super) fn offset_of(&self, base: u64) -> u64 {
        let line_start = (base / self.line_bases).saturating_mul(self.line_bytes);
        self.offset.saturating_add(line_start).saturating_add(base % self.line_bases)
    }
}

#[derive(Debug, Default)]
pub(super) struct Fai {
    pub(super) contigs: Contigs,
    pub(super) layouts: Vec<ContigLayout>,
}

impl Fai {
    pub(super) fn read(input: &Input, context: &Context) -> Result<Self> {
        let (mut fai, mut sums) = (Self::default(), [0; 4]);
        bgzf::open_text(input, context)?.for_each_line(|line| match line.trim() {
            "" => Ok(()),
            line => fai.add_line(line, &mut sums),
        })?;
        fai.non_empty().map_err(|error| error.in_file(input.name()))
    }

    /// `sums` are those of each column so far.
    fn add_line(&mut self, line: &str, sums: &mut [u64; 4]) -> Result<()> {
        let mut cells = line.split_whitespace();
        let name = cells.next().unwrap_or_default();
        let numbers: Option<Vec<u64>> = cells.map(|cell| cell.parse().ok()).collect();
        if numbers.as_deref() == Some(sums) && sums[1] > 0 {
            let message = format!("{} is no contig, but the sum of the lines above", quoted(name));
            return Err(malformed(message).with_hint("remove that line"));
        }
        for (sum, number) in sums.iter_mut().zip(numbers.iter().flatten()) {
            *sum = sum.saturating_add(*number);
        }
        match numbers.as_deref() {
            Some(&[length, offset, line_bases, line_bytes])
                if line_bytes >= line_bases && (line_bases > 0 || length == 0) =>
            {
                self.push(name, ContigLayout { length, offset, line_bases, line_bytes })
            }
            _ => Err(malformed(format!(
                "expected name, length, offset, bases per line and bytes per line, found {}",
                quoted(line)
            ))
            .with_hint("remove the .fai, or make it again with `samtools faidx`")),
        }
    }

    fn push(&mut self, name: &str, layout: ContigLayout) -> Result<()> {
        self.layouts.push(layout);
        self.contigs.push(name, Some(layout.length))
    }

    fn non_empty(self) -> Result<Self> {
        if self.layouts.is_empty() { Err(malformed("there is no contig")) } else { Ok(self) }
    }

    /// Indexes uncompressed FASTA text, holding no whole line of it.
    pub(super) fn scan(text: impl Read) -> Result<Self> {
        let mut scanner = Scanner::default();
        let mut window = Window::new(text);
        for number in 1.. {
            let locate = |error: Error| error.at_line(number);
            if !window.fill(1).map_err(locate)? {
                break;
            }
            scanner.take_line(&mut window).map_err(locate)?;
        }
        scanner.close_contig()?;
        scanner.fai.non_empty()
    }
}

#[derive(Default)]
struct Scanner {
    fai: Fai,
    contig: Option<(String, ContigLayout)>,
    /// The contig has had a line unlike its first, which must be its last.
    had_last_line: bool,
}

impl Scanner {
    fn take_line(&mut self, window: &mut Window<impl Read>) -> Result<()> {
        if window.unread()[0] != b'>' {
            let (bases, bytes) = skip_line(window)?;
            return self.add_bases(bases, bytes);
        }
        self.close_contig()?;
        window.fill(LONGEST_NAME)?;
        let title = &window.unread()[1..window.unread().len().min(LONGEST_NAME)];
        let name = title.split(u8::is_ascii_whitespace).next().unwrap_or_default();
        let name = String::from_utf8_lossy(name).into_owned();
        if name.is_empty() {
            return Err(malformed("no name follows the >"));
        }
        skip_line(window)?;
        self.contig =
            Some((name, ContigLayout { offset: window.offset(), ..ContigLayout::default() }));
        self.had_last_line = false;
        Ok(())
    }

    fn add_bases(&mut self, bases: u64, bytes: u64) -> Result<()> {
        let layout = match &mut self.contig {
            Some((_, layout)) => layout,
            None if bases == 0 => return Ok(()),
            None => return Err(malformed("FASTA text starts with a > line")),
        };
        if layout.length == 0 {
            layout.offset += layout.line_bytes;
            (layout.line_bases, layout.line_bytes) = (bases, bytes);
        }
        if bases > 0 && (self.had_last_line || bases > layout.line_bases) {
            return Err(malformed("the lines of a contig differ in length")
                .with_hint("wrap them evenly, as `samtools faidx` also needs"));
        }
        self.had_last_line |= (bases, bytes) != (layout.line_bases, layout.line_bytes);
        layout.length += bases;
        Ok(())
    }

    fn close_contig(&mut self) -> Result<()> {
        self.contig.take().map_or(Ok(()), |(name, layout)| self.fai.push(&name, layout))
    }
}

/// Gives the length of a line without and with the white space that ends it.
fn skip_line(window: &mut Window<impl Read>) -> Result<(u64, u64)> {
    let (mut content, mut bytes) = (0, 0);
    while window.fill(1)? {
        let end = memchr::memchr(b'\n', window.unread());
        let part = window.consume(end.map_or(window.unread().len(), |end| end + 1));
        if let kept @ 1.. = part.trim_ascii_end().len() {
            content = bytes + kept as u64;
        }
        bytes += part.len() as u64;
        if end.is_some() {
            break;
        }
    }
    Ok((content, bytes))
}
