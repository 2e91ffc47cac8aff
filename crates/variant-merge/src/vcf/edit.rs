//! Changes to some cells of a line, which leave all others as they are.

use std::mem::{swap, take};

use feedline_io::text::parse_f64;

use super::line::info_fields;
use super::number::put_quality;
use super::{Header, MISSING, Section, VcfLine, items, split};
use crate::names::Names;
use crate::{Context, quoted};

/// A line in buffers that are used again for each.
#[derive(Default)]
pub(crate) struct LineEditor {
    contig: Vec<u8>,
    pub(crate) position: Vec<u8>,
    names: Vec<u8>,
    pub(crate) reference: Vec<u8>,
    pub(crate) alternates: Vec<u8>,
    quality: Vec<u8>,
    pub(crate) filters: Vec<u8>,
    pub(crate) info: Vec<u8>,
    pub(crate) format: Vec<u8>,
    pub(crate) samples: Vec<u8>,
    spare: Vec<u8>,
}

impl LineEditor {
    fn columns(&mut self) -> [&mut Vec<u8>; 10] {
        [
            &mut self.contig,
            &mut self.position,
            &mut self.names,
            &mut self.reference,
            &mut self.alternates,
            &mut self.quality,
            &mut self.filters,
            &mut self.info,
            &mut self.format,
            &mut self.samples,
        ]
    }

    pub(crate) fn load(&mut self, text: &[u8], omitted: Option<&OmittedFields>) {
        let VcfLine {
            contig,
            position,
            names,
            reference,
            alternates,
            quality,
            filters,
            info,
            format,
            samples,
        } = VcfLine::split(text);
        let given = [
            contig, position, names, reference, alternates, quality, filters, info, format, samples,
        ];
        for (column, text) in self.columns().into_iter().zip(given) {
            text.clone_into(column);
        }
        if let Some(omitted) = omitted {
            self.omit(omitted);
        }
    }

    /// The line as it now is.
    pub(crate) fn text(&mut self) -> &[u8] {
        let mut text = take(&mut self.spare);
        text.clear();
        for column in self.columns() {
            text.extend_from_slice(column);
            text.push(b'\t');
        }
        self.spare = text;
        self.spare.trim_ascii_end()
    }

    pub(crate) fn round_quality(&mut self) {
        if let Some(quality) = parse_f64(&self.quality) {
            self.quality.clear();
            put_quality(&mut self.quality, quality, true);
        }
    }

    /// Keeps the INFO fields for which `edit` holds. It gets each name and value, and the text up
    /// to the end of that value, to which it may add.
    pub(crate) fn edit_info(&mut self, mut edit: impl FnMut(&[u8], &[u8], &mut Vec<u8>) -> bool) {
        let out = &mut self.spare;
        out.clear();
        for (name, value) in info_fields(&self.info) {
            let start = out.len();
            out.extend((start > 0).then_some(b';'));
            out.extend_from_slice(name);
            out.extend(value.map(|_| b'='));
            out.extend_from_slice(value.unwrap_or_default());
            if !edit(name, value.unwrap_or_default(), out) {
                out.truncate(start);
            }
        }
        out.extend(out.is_empty().then_some(b'.'));
        swap(&mut self.info, out);
    }

    /// The same for each field of each sample. `edit` also gets the sample's GT.
    pub(crate) fn edit_samples(
        &mut self,
        mut edit: impl FnMut(&[u8], &[u8], &[u8], &mut Vec<u8>) -> bool,
    ) {
        if self.samples.is_empty() {
            return;
        }
        let (out, names) = (&mut self.spare, items(&self.format, b':'));
        out.clear();
        for sample in split(&self.samples, b'\t') {
            let fields = names.clone().chain(std::iter::repeat(&b""[..])).zip(split(sample, b':'));
            let genotype = fields.clone().next().filter(|(name, _)| *name == b"GT");
            let first = out.len();
            for (name, value) in fields {
                let start = out.len();
                out.extend_from_slice(value);
                if edit(name, value, genotype.map_or(MISSING, |(_, genotype)| genotype), out) {
                    out.push(b':');
                } else {
                    out.truncate(start);
                }
            }
            if out.len() == first {
                out.extend_from_slice(b".:");
            }
            out.pop();
            out.push(b'\t');
        }
        out.pop();
        swap(&mut self.samples, out);
    }

    fn omit(&mut self, omitted: &OmittedFields) {
        self.edit_info(|name, _, _| omitted.info.find(name).is_none());
        let is_kept = |name: &[u8]| omitted.format.find(name).is_none();
        if !items(&self.format, b':').all(is_kept) {
            self.edit_samples(|name, _, _, _| is_kept(name));
            let kept = Vec::from_iter(items(&self.format, b':').filter(|name| is_kept(name)));
            self.format = if kept.is_empty() { MISSING.into() } else { kept.join(&b':') };
        }
    }
}

/// The fields that the inputs' headers declare, and a header that the user gives does not.
pub(crate) struct OmittedFields {
    info: Names,
    format: Names,
}

impl OmittedFields {
    /// None if there is no such field. END and GT are never left out.
    pub(crate) fn find(inputs: &Header, given: &Header, context: &Context) -> Option<Self> {
        let [info, format] = [Section::Info, Section::Format].map(|section| {
            let mut omitted = Names::default();
            for name in inputs.fields(section).names.iter() {
                if !matches!(name, "END" | "GT")
                    && given.fields(section).get(name.as_bytes()).is_none()
                {
                    let (section, field) = (section.name(), quoted(name));
                    context.note(format!(
                        "{section} field {field} is left out: the header does not declare it"
                    ));
                    omitted.insert(name);
                }
            }
            omitted
        });
        let count = info.iter().len() + format.iter().len();
        (count > 0).then_some(Self { info, format })
    }
}
