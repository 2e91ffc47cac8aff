//! Single bases of a FASTA file, with no whole contig held.

mod fai;
mod pages;

use std::sync::Arc;

use feedline_io::{Decompressor, Location};

use self::fai::{ContigLayout, Fai};
use self::pages::{Page, Pages};
use crate::bgzf::EndChecked;
use crate::{Context, Contigs, Error, ErrorKind, Input, Result, malformed, quoted};

pub(crate) struct Reference {
    name: String,
    fai: Fai,
    pages: Pages,
}

impl Reference {
    pub(crate) fn open(path: &Location, context: &Context) -> Result<Self> {
        if is_fai(path) {
            return Err(Error::new(ErrorKind::Usage, "an index holds no bases")
                .in_file(path)
                .with_hint("give the FASTA file as `reference=`"));
        }
        let input = Input::from_path(path)?.spooled(context)?;
        let pages =
            Pages::open(&input, input.companion(|fasta| fasta.with_suffix(".gzi"))?, context);
        let pages = pages.map_err(|error| error.in_file(input.name()))?;
        Ok(Self { name: input.name().into(), fai: index(&input, context)?, pages })
    }

    pub(crate) fn contigs(&self) -> &Contigs {
        &self.fai.contigs
    }

    /// Reports the first of these contigs that has another length here.
    pub(crate) fn note_other_lengths(&self, contigs: &Contigs, context: &Context) {
        let differs = contigs.iter().find_map(|(name, length)| {
            let here = self.fai.layouts[self.contigs().position(name)?].length;
            Some((quoted(name), length.filter(|&length| length != here)?, here))
        });
        if let Some((contig, length, here)) = differs {
            let name = &self.name;
            context.note(format!("{name}: {contig} has {here} bases, but {length} in the header"));
        }
    }

    pub(crate) fn bases(&self) -> Bases<'_> {
        Bases { reference: self, contig: 0, page: Arc::default() }
    }
}

pub(crate) fn read_contigs(path: &Location, context: &Context) -> Result<Contigs> {
    let input = Input::from_path(path)?;
    let fai = if is_fai(path) { Fai::read(&input, context) } else { index(&input, context) };
    Ok(fai?.contigs)
}

fn is_fai(path: &Location) -> bool {
    crate::source::has_suffix(path.path(), "fai")
}

fn index(fasta: &Input, context: &Context) -> Result<Fai> {
    if let Some(fai) = fasta.companion(|fasta| fasta.with_suffix(".fai"))? {
        return Fai::read(&fai, context);
    }
    context.note(format!("{}: it has no .fai, so it is indexed in memory", fasta.name()));
    context.begin_pass(fasta.size());
    let text = Decompressor::new(EndChecked::new(fasta.open(context)?));
    Fai::scan(text).map_err(|error| error.in_file(fasta.name()))
}

/// One thread's reader, which is quick while it stays near its last base.
pub(crate) struct Bases<'a> {
    reference: &'a Reference,
    contig: usize,
    page: Arc<Page>,
}

impl Bases<'_> {
    pub(crate) fn name(&self) -> &str {
        &self.reference.name
    }

    /// A base, counted from 0, as a capital letter.
    #[inline]
    pub(crate) fn get(&mut self, contig: &[u8], position: i64) -> Result<u8> {
        let Reference { fai, pages, name } = self.reference;
        self.contig = fai.contigs.require(contig, self.contig)?;
        let layout @ ContigLayout { length, .. } = &fai.layouts[self.contig];
        if position as u64 >= *length {
            let (contig, position) = (quoted(contig), position.saturating_add(1));
            let message = format!("{contig} {position} is beyond the {length} bases in {name}");
            return Err(Error::new(ErrorKind::Value, message)
                .with_hint("give the `reference=` that the blocks were made with"));
        }
        let offset = layout.offset_of(position as u64);
        if self.page.get(offset).is_none() {
            self.page = pages.page(offset).map_err(|error| self.fault(&error))?;
        }
        match self.page.get(offset) {
            Some(base) if base.is_ascii_alphabetic() => Ok(base.to_ascii_uppercase()),
            _ => Err(self.fault(
                &malformed(format!("no base at byte {offset}, where the index has one"))
                    .with_hint("the file is cut, or its .fai is stale"),
            )),
        }
    }

    /// The file is named in the message, as the position will be that of the block.
    #[cold]
    fn fault(&self, error: &Error) -> Error {
        let fault = Error::new(error.kind(), format!("{}: {}", self.name(), error.message()));
        error.hint().into_iter().fold(fault, Error::with_hint)
    }
}
