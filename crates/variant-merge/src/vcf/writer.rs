//! Writing a VCF one record at a time.

use std::mem::take;

use crate::shared_options::{INDEX, LEVEL};
use feedline_io::{Compression, Location, ShardSpec};

use super::format::Lines;
use super::{Header, Undeclared, VcfFile};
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
        /// Accepts the changes to values that the output's format makes, which are otherwise errors.
        lossy: bool => usual(""),
        is_bcf: bool,
    }
}

impl VcfWriteOptions {
    /// Also refuses the name of a set of shards.
    pub(crate) fn compression_of(&self, file: &Location) -> Result<Compression> {
        if ShardSpec::parse(file.path()).is_some() {
            let error = Error::new(ErrorKind::Usage, "merged variants go to one file");
            return Err(error.in_file(file).with_hint("name it without @N"));
        }
        Ok(self.compression.unwrap_or(match Compression::from_name(file.path()) {
            Compression::None if self.writes_bcf(file) => Compression::Gzip,
            by_name => by_name,
        }))
    }

    pub(crate) fn writes_bcf(&self, file: &Location) -> bool {
        self.is_bcf || crate::source::has_suffix(file.path(), "bcf")
    }
}

/// Writes variants as Nucleus does, as a VCF or to a `.bcf` as a BCF. The file and its index appear on [`finish`](Self::finish).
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
        let file = VcfFile::create(&path.into(), header, options, Undeclared::Noted, context)?;
        Ok(Self { header: header.clone(), file, lines: Lines::default(), payload: Vec::new() })
    }

    /// Writes a line. A variant that the header cannot express is refused, and leaves no trace.
    pub fn write(&mut self, variant: &Variant) -> Result<()> {
        self.payload.clear();
        variant.encode(&mut self.payload);
        let mut flat = FlatVariant::default();
        flat.decode_site(&self.payload)?;
        let mut formatter = self.file.encoding().resume(&self.header, take(&mut self.lines));
        let contig = self.header.contigs().require(flat.contig, 0);
        let pushed = contig.and_then(|_| formatter.push(&mut flat));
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
