//! Rows that are lines, written as a VCF or a BCF.

use feedline_columns::{Batch, Scan, Sink};
use feedline_io::Location;

use super::VariantSource;
use crate::vcf::{Piece, Undeclared, VcfEncoding, VcfFile, VcfLine};
use crate::{Context, Header, OutputFormat, Result, VcfWriteOptions};

/// Takes the rows of [`VariantSource::with_lines`]. The file gets an index if they are sorted.
#[derive(Debug)]
pub struct LineSink {
    file: VcfFile,
    header: Header,
}

impl LineSink {
    /// Starts a file for the lines of `source`.
    pub fn create(
        path: &Location,
        format: OutputFormat,
        source: &VariantSource,
        options: &VcfWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let options = VcfWriteOptions { is_bcf: format == OutputFormat::Bcf, ..options.clone() };
        let header = if options.writes_bcf(path) { &source.header } else { &source.stated };
        let file = VcfFile::create(path, header, &options, Undeclared::Noted, context)?;
        Ok(Self { file: file.indexed_only_if_sorted(), header: header.clone() })
    }
}

fn encode(batch: &Batch, header: &Header, encoding: &VcfEncoding) -> Result<Piece> {
    let lines = &batch.columns()[0];
    let mut formatter = encoding.formatter(header, lines.size());
    for line in lines.values().as_strings().into_iter().flat_map(|all| all.iter()) {
        formatter.copy(line, VcfLine::split(line).bases()?);
    }
    encoding.seal(formatter.lines)
}

impl Sink for LineSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.file.append(encode(batch, &self.header, self.file.encoding())?)
    }

    fn write_all(&mut self, scan: Scan, context: &Context) -> Result<u64> {
        let Self { file, header } = self;
        let (encoding, before) = (file.encoding().clone(), file.lines());
        scan.pipeline(context)
            .run(|task| encode(&task.run()?, header, &encoding), |piece| file.append(piece))?;
        Ok(file.lines() - before)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.file.finish()
    }
}
