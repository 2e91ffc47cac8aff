//! A VCF being written, with its index. Lines are made and deflated on any thread.

use std::io::Write;

use feedline_io::{Compression, Location, Output, Publication, Staged};

use super::format::{Formatter, Lines};
use super::losses::Losses;
use super::{Header, VcfWriteOptions};
use crate::tabix::TabixIndex;
use crate::{Context, Error, ErrorKind, Result, bgzf};

feedline_io::companions!(".tbi", ".csi");

/// How a file's lines are made and stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VcfEncoding {
    round_qual: bool,
    /// Absent unless the file is BGZF.
    level: Option<u32>,
}

/// Lines as they are stored. Their virtual offsets count from the start of the piece.
pub(crate) struct Piece(Lines);

impl VcfEncoding {
    /// A formatter that goes on from `lines`.
    pub(super) fn resume(self, header: &Header, lines: Lines) -> Formatter<'_> {
        Formatter::new(header, self.round_qual, lines)
    }

    /// A formatter with room for so many bytes.
    pub(crate) fn formatter(self, header: &Header, bytes: usize) -> Formatter<'_> {
        self.resume(header, Lines { text: Vec::with_capacity(bytes), ..Lines::default() })
    }

    pub(crate) fn seal(self, mut lines: Lines) -> Result<Piece> {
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

#[derive(Debug)]
pub(crate) struct VcfFile {
    path: Location,
    output: Output,
    encoding: VcfEncoding,
    index: Option<TabixIndex>,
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
        context: &Context,
    ) -> Result<Self> {
        let compression = options.compression_of(path)?;
        let level = (compression == Compression::Gzip).then(|| options.level.unwrap_or(6));
        let output = match level {
            None => Output::create(path, context)?.compressed(compression, options.level)?,
            Some(..=9) => Output::create(path, context)?,
            Some(level) => {
                let message = format!("gzip has levels 0 to 9, not {level}");
                return Err(Error::new(ErrorKind::Usage, message));
            }
        };
        let is_indexed = options.index && level.is_some() && !Output::is_direct(path);
        let mut file = Self {
            path: path.into(),
            output,
            encoding: VcfEncoding { round_qual: options.round_qual, level },
            index: is_indexed.then(|| TabixIndex::new(header.contigs())),
            stored: 0,
            lines: 0,
            losses: Losses::default(),
            context: context.clone(),
        };
        file.append(file.encoding.seal(Lines { text: header.text().into(), ..Lines::default() })?)?;
        Ok(file)
    }

    pub(crate) fn encoding(&self) -> VcfEncoding {
        self.encoding
    }

    /// The number of records so far.
    pub(crate) fn lines(&self) -> u64 {
        self.lines
    }

    pub(crate) fn append(&mut self, Piece(lines): Piece) -> Result<()> {
        if let Some(index) = &mut self.index {
            let base = self.stored << 16;
            for mut span in lines.spans {
                span.offsets = base + span.offsets.start..base + span.offsets.end;
                index.push(span).map_err(|error| error.in_file(self.output.name()))?;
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
        self.losses.report(self.output.name(), &self.context);
        publication.add(self.output.stage()?);
        if !Output::is_direct(&self.path) {
            // Through a link, the file that is replaced may have an index of its own.
            for path in [self.path.behind_links(), self.path.clone()] {
                publication.remove(path.with_suffix(".tbi"));
                publication.remove(path.with_suffix(".csi"));
            }
        }
        if let Some(index) = &self.index {
            publication.add(stage_index(index, &self.path, &self.context)?);
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<()> {
        let mut publication = Publication::new(&self.context);
        self.stage(&mut publication)?;
        publication.publish()
    }
}

fn stage_index(index: &TabixIndex, data: &Location, context: &Context) -> Result<Staged> {
    let mut output = Output::create(data.with_suffix(&format!(".{}", index.suffix())), context)?;
    let mut write = |bytes: &mut Vec<u8>| {
        let mut stored = Vec::new();
        bgzf::deflate(bytes, 6, &mut stored)?;
        bytes.clear();
        Ok(output.write_all(&stored)?)
    };
    let mut bytes = Vec::new();
    index.encode(&mut bytes, |bytes| match bytes.len() {
        ..bgzf::MOST_TEXT => Ok(()),
        _ => write(bytes),
    })?;
    write(&mut bytes)?;
    output.write_all(&bgzf::END_BLOCK)?;
    output.stage()
}
