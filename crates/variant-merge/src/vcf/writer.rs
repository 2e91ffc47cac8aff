//! Writing a VCF one record at a time.

use std::mem::take;

use crate::shared_options::{INDEX, LEVEL};
use feedline_io::{Compression, Location, ShardSpec};

use super::format::Lines;
use super::{Header, VcfFile};
use crate::message::FlatVariant;
use crate::{Context, Error, ErrorKind, Result, Variant};

/// Text that is gathered before it is deflated and written.
const PIECE_BYTES: usize = 512 << 10;

feedline_io::options! {
    /// How a [`VcfWriter`] writes.
    pub struct VcfWriteOptions {
        /// Rounds QUAL in a VCF to one decimal, as DeepVariant does.
        round_qual: bool => usual(""),
        /// Whether a BGZF file gets a `.tbi`, or a `.csi` if a contig is too long for that.
        index: bool = true => INDEX,
        /// The compression, whatever the name says. In a VCF, gzip is BGZF.
        compression: Option<Compression> => usual("NAME"),
        /// The level of compression. That of BGZF is 6 by default.
        level: Option<u32> => LEVEL,
    }
}

impl VcfWriteOptions {
    /// Also refuses the names that promise what is not written here.
    pub(crate) fn compression_of(&self, file: &Location) -> Result<Compression> {
        let path = file.path();
        let refuse = |what, hint| Error::new(ErrorKind::Usage, what).with_hint(hint);
        let error = if crate::source::has_suffix(path, "bcf") {
            refuse("BCF is not written", "write a .vcf.gz, which bcftools converts")
        } else if ShardSpec::parse(path).is_some() {
            refuse("merged variants go to one file", "name it without @N")
        } else {
            return Ok(self.compression.unwrap_or_else(|| Compression::from_name(path)));
        };
        Err(error.in_file(file))
    }
}

/// Writes variants as Nucleus does. The file and its index appear on [`finish`](Self::finish).
///
/// The header decides which fields are written, and in what order. Those that it does not declare
/// are dropped, and reported to the context.
#[derive(Debug)]
pub struct VcfWriter {
    header: Header,
    file: VcfFile,
    lines: Lines,
    payload: Vec<u8>,
}

impl VcfWriter {
    /// Starts a file. `-` is standard output.
    pub fn create(
        path: impl Into<Location>,
        header: &Header,
        options: &VcfWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let file = VcfFile::create(&path.into(), header, options, context)?;
        Ok(Self { header: header.clone(), file, lines: Lines::default(), payload: Vec::new() })
    }

    /// Writes a line. A variant that the header cannot express is refused, and leaves no trace.
    pub fn write(&mut self, variant: &Variant) -> Result<()> {
        self.payload.clear();
        variant.encode(&mut self.payload);
        let mut flat = FlatVariant::default();
        flat.decode_site(&self.payload)?;
        let mut formatter = self.file.encoding().resume(&self.header, take(&mut self.lines));
        let pushed = formatter.push(&mut flat);
        self.lines = formatter.lines;
        pushed.map_err(|error| error.at_record(self.file.lines() + self.lines.count))?;
        if self.lines.text.len() >= PIECE_BYTES { self.drain() } else { Ok(()) }
    }

    /// Completes the file and makes it appear. Dropping the writer instead discards it.
    pub fn finish(mut self) -> Result<()> {
        self.drain()?;
        self.file.finish()
    }

    fn drain(&mut self) -> Result<()> {
        self.file.append(self.file.encoding().seal(take(&mut self.lines))?)
    }
}
