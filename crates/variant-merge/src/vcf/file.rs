//! A VCF or a BCF being written, with its index. Lines are made and deflated on any thread.

use std::io::Write;

use feedline_io::{Compression, Location, Output, Publication};

use super::format::{Formatter, Lines, undeclared};
use super::losses::Losses;
use super::{Header, VcfLine, VcfWriteOptions};
use crate::bcf::BcfEncoder;
use crate::index::{IndexBuilder, IndexedLines};
use crate::{Context, Error, ErrorKind, Result, bgzf, quoted};

/// What becomes of a record's field that the header does not declare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Undeclared {
    /// The header is DeepVariant's own choice.
    Ignored,
    /// The header is the user's choice, so the field is dropped and counted.
    Noted,
    /// The header was made from a look at the records, which missed the field.
    Refused,
}

/// How a file's lines are made and stored.
#[derive(Clone, Debug)]
pub(crate) struct VcfEncoding {
    round_qual: bool,
    undeclared: Undeclared,
    bcf: Option<BcfEncoder>,
    /// Absent unless the file is BGZF.
    level: Option<u32>,
}

/// Lines as they are stored. Their virtual offsets count from the start of the piece.
pub(crate) struct Piece(Lines);

impl VcfEncoding {
    /// A formatter that goes on from `lines`.
    pub(super) fn resume<'h>(&self, header: &'h Header, lines: Lines) -> Formatter<'h> {
        let is_guess = self.undeclared == Undeclared::Refused;
        let refusal = if is_guess { ErrorKind::SchemaChanged } else { ErrorKind::Schema };
        Formatter::new(header, self.round_qual, Some(refusal), lines)
    }

    /// A formatter with room for so many bytes.
    pub(crate) fn formatter<'h>(&self, header: &'h Header, bytes: usize) -> Formatter<'h> {
        self.resume(header, Lines { text: Vec::with_capacity(bytes), ..Lines::default() })
    }

    pub(crate) fn seal(&self, lines: Lines) -> Result<Piece> {
        if self.undeclared == Undeclared::Refused {
            lines.check_declared()?;
        }
        match self.bcf.clone() {
            Some(encoder) => self.compress(as_bcf(lines, encoder)?),
            None => self.compress(lines),
        }
    }

    fn compress(&self, mut lines: Lines) -> Result<Piece> {
        if let Some(level) = self.level {
            let mut stored = Vec::new();
            let map = bgzf::deflate(&lines.text, level, &mut stored)?;
            for span in &mut lines.spans {
                for offset in [&mut span.offsets.start, &mut span.offsets.end] {
                    *offset = map.virtual_offset(*offset as usize);
                }
            }
            lines.text = stored;
        }
        Ok(Piece(lines))
    }
}

impl Lines {
    /// Fails if a field was dropped that a fuller look at the records would have declared.
    pub(crate) fn check_declared(&self) -> Result<()> {
        let Some((section, name)) = self.losses.first_undeclared() else { return Ok(()) };
        undeclared(section.name(), name, Some(ErrorKind::SchemaChanged))
    }
}

fn as_bcf(lines: Lines, mut encoder: BcfEncoder) -> Result<Lines> {
    let (mut records, mut spans, mut start) = (Vec::with_capacity(lines.text.len()), Vec::new(), 0);
    for end in memchr::memchr_iter(b'\n', &lines.text) {
        let text = &lines.text[std::mem::replace(&mut start, end + 1)..end];
        let (line, offset) = (VcfLine::split(text), records.len() as u64);
        let bases = line.bases()?;
        let encoded = encoder.encode(text, bases.clone(), &mut records);
        encoded.map_err(|error| at_site(&line, &error))?;
        IndexedLines::add(&mut spans, line.contig, bases, offset..records.len() as u64);
    }
    Ok(Lines { text: records, spans, ..lines })
}

/// The line is no longer known by its place in an input.
#[cold]
fn at_site(line: &VcfLine<'_>, error: &Error) -> Error {
    let (contig, position) = (quoted(line.contig), line.position.escape_ascii());
    let located = Error::new(error.kind(), format!("at {contig} {position}: {}", error.message()));
    let located = error.position().column.iter().fold(located, Error::in_column);
    error.hint().into_iter().fold(located, Error::with_hint)
}

#[derive(Debug)]
pub(crate) struct VcfFile {
    /// Absent unless it is a file beside which an index can be.
    path: Option<Location>,
    output: Output,
    encoding: VcfEncoding,
    index: Option<IndexBuilder>,
    /// Whether records out of order are an error, or just leave the file without an index.
    needs_order: bool,
    stored: u64,
    lines: u64,
    losses: Losses,
    context: Context,
}

impl VcfFile {
    /// Starts the file and writes its header. Gzip is always BGZF.
    pub(crate) fn create(
        path: &Location,
        header: &Header,
        options: &VcfWriteOptions,
        undeclared: Undeclared,
        context: &Context,
    ) -> Result<Self> {
        let compression = options.compression_of(path)?;
        let level = (compression == Compression::Gzip).then(|| options.level.unwrap_or(6));
        let (bcf, start) = if options.writes_bcf(path) {
            BcfEncoder::new(header, options.lossy).map(|(encoder, start)| (Some(encoder), start))?
        } else {
            (None, header.text().into())
        };
        let output = match level {
            None => Output::create(path, context)?.compressed(compression, options.level)?,
            Some(..=9) => Output::create(path, context)?,
            Some(level) => {
                let message = format!("gzip has levels 0 to 9, not {level}");
                return Err(Error::new(ErrorKind::Usage, message));
            }
        };
        let path = (!Output::is_direct(path)).then(|| path.clone());
        let dictionary = bcf.as_ref().map(|encoder| encoder.dictionary().clone());
        let is_indexed = options.index && level.is_some() && path.is_some();
        let index = is_indexed.then(|| IndexBuilder::new(header.contigs(), dictionary));
        let encoding = VcfEncoding { round_qual: options.round_qual, undeclared, bcf, level };
        Ok(Self { path, index, ..Self::start(output, encoding, start, context)? })
    }

    /// Starts a VCF that is soon read again, and so is compressed lightly.
    pub(crate) fn temporary(
        output: Output,
        header: &Header,
        round_qual: bool,
        undeclared: Undeclared,
        context: &Context,
    ) -> Result<Self> {
        let encoding = VcfEncoding { round_qual, undeclared, bcf: None, level: Some(1) };
        Self::start(output, encoding, header.text().into(), context)
    }

    fn start(
        output: Output,
        encoding: VcfEncoding,
        header: Vec<u8>,
        context: &Context,
    ) -> Result<Self> {
        let header = encoding.compress(Lines { text: header, ..Lines::default() })?;
        let (path, index, stored, lines, losses) = Default::default();
        let (needs_order, context) = (true, context.clone());
        let mut file =
            Self { path, output, encoding, index, needs_order, stored, lines, losses, context };
        file.append(header).map(|()| file)
    }

    pub(crate) fn indexed_only_if_sorted(self) -> Self {
        Self { needs_order: false, ..self }
    }

    pub(crate) fn encoding(&self) -> &VcfEncoding {
        &self.encoding
    }

    /// The number of records so far.
    pub(crate) fn lines(&self) -> u64 {
        self.lines
    }

    pub(crate) fn append(&mut self, Piece(lines): Piece) -> Result<()> {
        if let Some(index) = &mut self.index {
            let base = self.stored << 16;
            let indexed = lines.spans.into_iter().try_for_each(|mut span| {
                span.offsets = base + span.offsets.start..base + span.offsets.end;
                index.push(span)
            });
            match indexed {
                Err(error) if !self.needs_order => {
                    self.context.note(format!("{}: {}", self.output.name(), error.message()));
                    self.index = None;
                }
                indexed => indexed.map_err(|error| error.in_file(self.output.name()))?,
            }
        }
        self.stored += lines.text.len() as u64;
        self.lines += lines.count;
        self.losses.append(lines.losses);
        Ok(self.output.write_all(&lines.text)?)
    }

    /// Adds the file and its index to a publication, which removes any older index.
    pub(crate) fn stage(mut self, publication: &mut Publication) -> Result<()> {
        if self.encoding.level.is_some() {
            self.output.write_all(&bgzf::END_BLOCK)?;
        }
        if self.encoding.undeclared != Undeclared::Ignored {
            self.losses.report(self.output.name(), &self.context);
        }
        publication.add(self.output.stage()?);
        let Some(path) = &self.path else { return Ok(()) };
        IndexBuilder::remove_old(path, publication);
        if let Some(index) = &self.index {
            index.stage(path, publication, &self.context)?;
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<()> {
        let mut publication = Publication::new(&self.context);
        self.stage(&mut publication)?;
        publication.publish()
    }
}
