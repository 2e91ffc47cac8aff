//! Writing the lines of both files, which any thread makes.

use feedline_io::Publication;

use super::any_allele::AnyAllele;
use super::splice::{Lines, SpliceTask, SplicedPart, Splicer};
use super::{GvcfCounts, forms};
use crate::merge::batch::{self, MergedRecords, Payload};
use crate::message::FlatVariant;
use crate::reference::Reference;
use crate::vcf::{Formatter, LineEditor, OmittedFields, Piece, VcfEncoding, VcfFile, VcfLine};
use crate::{Context, Header, Result};

pub(crate) struct GvcfWriter<'a> {
    pub(crate) header: &'a Header,
    pub(crate) omitted: Option<&'a OmittedFields>,
    pub(crate) pass_only: bool,
    pub(crate) somatic: bool,
}

impl GvcfWriter<'_> {
    /// Writes all that the splicer has, and publishes the files with any others.
    pub(crate) fn write(
        &self,
        mut splicer: Splicer,
        mut vcf: VcfFile,
        mut gvcf: Option<(VcfFile, &Reference)>,
        mut publication: Publication,
        context: &Context,
    ) -> Result<GvcfCounts> {
        splicer.has_gvcf = gvcf.is_some();
        let any_allele = AnyAllele::new(splicer.any_allele, self.header);
        let of_vcf = vcf.encoding().clone();
        let of_gvcf = gvcf.as_ref().map(|(file, reference)| (file.encoding().clone(), *reference));
        let encode = |SpliceTask { lines, calls_read, blocks_read }| {
            let (piece, is_gvcf) = match lines {
                Lines::Vcf(batch) => (self.vcf_lines(&batch, &of_vcf)?, false),
                Lines::Gvcf(batch) => {
                    let (encoding, reference) =
                        of_gvcf.as_ref().expect("only a gVCF has such lines");
                    (self.gvcf_lines(&batch, encoding, reference, &any_allele)?, true)
                }
            };
            Ok((piece, is_gvcf, calls_read, blocks_read))
        };
        let mut counts = GvcfCounts::default();
        batch::run(splicer, context, encode, |(piece, is_gvcf, calls_read, blocks_read)| {
            counts.calls += calls_read;
            counts.blocks += blocks_read;
            match &mut gvcf {
                Some((gvcf, _)) if is_gvcf => gvcf.append(piece),
                _ => vcf.append(piece),
            }
        })?;
        counts.vcf_records = vcf.lines();
        vcf.stage(&mut publication)?;
        if let Some((gvcf, _)) = gvcf {
            counts.gvcf_records = gvcf.lines();
            gvcf.stage(&mut publication)?;
        }
        publication.publish().map(|()| counts)
    }

    fn vcf_lines(&self, calls: &MergedRecords, encoding: &VcfEncoding) -> Result<Piece> {
        let mut formatter = encoding.formatter(self.header, calls.bytes());
        let (mut call, mut editor) = (FlatVariant::default(), LineEditor::default());
        calls.for_each(|payload, ()| {
            match payload {
                Payload::Message(bytes) => {
                    call.decode_site(bytes)?;
                    if !self.pass_only || call.filters == [b"PASS"] {
                        self.push(&mut call, &mut formatter)?;
                    }
                }
                Payload::Line(line, key) => {
                    editor.load(line, self.omitted);
                    if !self.pass_only || editor.filters == b"PASS" {
                        formatter.copy(self.finished(&mut editor), key.start..key.end);
                    }
                }
            }
            Ok(())
        })?;
        encoding.seal(formatter.lines)
    }

    fn gvcf_lines(
        &self,
        parts: &MergedRecords<SplicedPart>,
        encoding: &VcfEncoding,
        reference: &Reference,
        any_allele: &AnyAllele<'_>,
    ) -> Result<Piece> {
        let mut formatter = encoding.formatter(self.header, parts.bytes());
        let (mut variant, mut editor) = (FlatVariant::default(), LineEditor::default());
        let mut bases = reference.bases();
        parts.for_each(|payload, part| match payload {
            Payload::Message(bytes) => {
                variant.decode_site(bytes)?;
                if let SplicedPart::Block(piece) = *part {
                    let block = (variant.contig, variant.start, variant.reference);
                    variant.reference = forms::reference_of(piece, block, &mut bases)?;
                    (variant.start, variant.end) = (piece.start, piece.end);
                } else {
                    any_allele.add_to_message(&mut variant)?;
                }
                self.push(&mut variant, &mut formatter)
            }
            Payload::Line(line, mut key) => {
                editor.load(line, self.omitted);
                if let SplicedPart::Block(piece) = *part {
                    let VcfLine { contig, reference, .. } = VcfLine::split(line);
                    let reference =
                        forms::reference_of(piece, (contig, key.start, reference), &mut bases)?;
                    if std::mem::replace(&mut key, piece) != piece {
                        forms::narrow_line(&mut editor, piece, reference);
                    }
                } else {
                    any_allele.add_to_line(&mut editor);
                }
                formatter.copy(self.finished(&mut editor), key.start..key.end);
                Ok(())
            }
        })?;
        encoding.seal(formatter.lines)
    }

    #[inline]
    fn push<'h>(&self, variant: &mut FlatVariant<'h>, formatter: &mut Formatter<'h>) -> Result<()> {
        if self.somatic {
            forms::mark_germline(variant)?;
        }
        formatter.push(variant)
    }

    fn finished<'e>(&self, line: &'e mut LineEditor) -> &'e [u8] {
        if self.somatic {
            forms::mark_germline_line(line);
        }
        line.text()
    }
}
