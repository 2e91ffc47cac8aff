//! A panel of normals, read in step with the calls. It may be far larger than memory.

use feedline_io::{CHUNK_BYTES, Location};

use crate::index::IndexedFile;
use crate::message::{variant, visit_field};
use crate::vcf::{LineReader, VcfLine, items};
use crate::{Context, Contigs, Error, ErrorKind, Input, Regions, Result};

pub(super) struct Panel {
    file: IndexedFile,
    context: Context,
    /// The contig of the last call, and the rest of its records.
    contig: String,
    reader: Option<LineReader>,
    /// The start and the alleles of the records from the last call's start on that have been read.
    ahead: Vec<(i64, Vec<Vec<u8>>)>,
}

impl Panel {
    pub(super) fn open(path: &Location, contigs: &Contigs, context: &Context) -> Result<Self> {
        let refusal = |message| Error::new(ErrorKind::Usage, message).in_file(path);
        let file = IndexedFile::open(&Input::from_path(path)?, context)?.ok_or_else(|| {
            refusal("the panel of normals has no index").with_hint("run `feedline index` on it")
        })?;
        let mut names = file.contigs().peekable();
        if names.peek().is_some() && names.all(|name| contigs.position(name).is_none()) {
            return Err(refusal("the panel of normals has none of the reference's contigs"));
        }
        drop(names);
        // Its bytes are no part of the progress.
        let context = context.for_new_job();
        Ok(Self { file, context, contig: String::new(), reader: None, ahead: Vec::new() })
    }

    /// Whether a record has the start, the REF and the ALTs of this encoded site. Sites are asked
    /// for in order.
    pub(super) fn holds(&mut self, contig: &str, start: i64, site: &[u8]) -> Result<bool> {
        if self.contig != contig {
            let mut rest = Regions::new();
            rest.insert(contig, start..i64::MAX);
            let (stored, name) = (self.file.read(&rest, &self.context), self.file.name());
            self.reader =
                Some(LineReader::new(stored, self.file.form(), &name, CHUNK_BYTES, &self.context)?);
            self.contig = contig.into();
            self.ahead.clear();
        }
        self.ahead.retain(|(known, _)| *known >= start);
        while self.ahead.last().is_none_or(|(known, _)| *known == start)
            && let Some(reader) = &mut self.reader
            && let Some(record) = reader.read()?
        {
            if record.key.start >= start && record.key.contig == contig.as_bytes() {
                let line = VcfLine::split(record.bytes);
                let alleles = [line.reference].into_iter().chain(items(line.alternates, b','));
                let alleles = alleles.map(<[u8]>::to_ascii_uppercase).collect();
                self.ahead.push((record.key.start, with_sorted_alternates(alleles)));
            }
        }
        if self.ahead.first().is_none_or(|(known, _)| *known > start) {
            return Ok(false);
        }
        let mut alleles = Vec::new();
        for number in [variant::REFERENCE, variant::ALTERNATES] {
            visit_field(site, number, |allele| {
                alleles.push(allele.to_ascii_uppercase());
                Ok(())
            })?;
        }
        Ok(self.ahead.contains(&(start, with_sorted_alternates(alleles))))
    }
}

fn with_sorted_alternates(mut alleles: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    alleles[1..].sort_unstable();
    alleles
}
