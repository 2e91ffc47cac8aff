//! From a line straight to the wire bytes of its record.

use feedline_io::text::parse_f64;
use feedline_io::wire::{put_bytes, put_message};

use super::{Header, Kind, MISSING, VcfLine, expected, integer, items, split};
use crate::message::encode::{
    put_doubles, put_integer, put_integers, put_quality, put_scalars, put_text,
};
use crate::message::{RawKey, Scalar, call, variant};
use crate::{Result, Variant};

/// Parses a line that lives for `'a`.
pub(super) struct LineParser<'a> {
    header: &'a Header,
    values: Vec<Scalar<'a>>,
    alleles: Vec<i32>,
    likelihoods: Vec<f64>,
}

impl<'a> LineParser<'a> {
    pub(super) fn new(header: &'a Header) -> Self {
        Self { header, values: Vec::new(), alleles: Vec::new(), likelihoods: Vec::new() }
    }

    /// Appends the record of a line that has this key.
    pub(super) fn parse(
        &mut self,
        text: &'a [u8],
        key: &RawKey<'_>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let line = VcfLine::split(text);
        items(line.names, b';').for_each(|name| put_bytes(out, variant::NAMES, name));
        put_allele(out, variant::REFERENCE, line.reference);
        items(line.alternates, b',')
            .for_each(|allele| put_allele(out, variant::ALTERNATES, allele));
        let quality = match line.quality {
            b"." | b"" => Variant::MISSING_QUALITY,
            text => float(text).ok_or_else(|| expected("a number", text, "QUAL"))?,
        };
        put_quality(out, quality);
        items(line.filters, b';').for_each(|name| put_bytes(out, variant::FILTER, name));
        self.put_info(&line, out);
        self.put_calls(&line, out)?;
        put_integer(out, variant::END, key.end);
        put_text(out, variant::CONTIG, key.contig);
        put_integer(out, variant::START, key.start);
        Ok(())
    }

    /// Every declared field gets an entry, present or not. END gets none.
    fn put_info(&mut self, line: &VcfLine<'a>, out: &mut Vec<u8>) {
        let declared = &self.header.info;
        let mut present = vec![None; declared.types.len()];
        for (name, value) in line.info_fields().filter(|(name, _)| *name != b"END") {
            match declared.names.find(name) {
                Some(place) => present[place] = present[place].or(Some(value.unwrap_or_default())),
                None => {
                    self.parse_values(value.unwrap_or_default(), Kind::Integer);
                    let values =
                        if value.is_some() { &self.values[..] } else { &[Scalar::Bool(true)] };
                    put_scalars(out, variant::INFO, name, values);
                }
            }
        }
        for ((name, field), text) in declared.names.iter().zip(&declared.types).zip(present) {
            self.values.clear();
            match (field.kind, text) {
                _ if name == "END" => continue,
                (Kind::Flag, _) => self.values.push(Scalar::Bool(text.is_some())),
                (Kind::Text, Some(text)) => self.values.push(Scalar::Text(text)),
                (_, None | Some(b"" | MISSING)) => {}
                (kind, Some(text)) => self.parse_values(text, kind),
            }
            put_scalars(out, variant::INFO, name.as_bytes(), &self.values);
        }
    }

    fn put_calls(&mut self, line: &VcfLine<'a>, out: &mut Vec<u8>) -> Result<()> {
        let header = self.header;
        // A repeated field has no name here.
        let mut fields: Vec<(&[u8], Kind)> = Vec::new();
        for name in items(line.format, b':') {
            let kind = match name {
                b"GL" => Kind::Float,
                b"PL" => Kind::Integer,
                _ => header.format.get(name).map_or(Kind::Integer, |field| field.kind),
            };
            let is_new = fields.iter().all(|(known, _)| *known != name);
            fields.push((if is_new { name } else { b"" }, kind));
        }
        // htslib takes an empty field at the end of a line for one that was left off.
        let columns = split(line.samples.strip_suffix(b":").unwrap_or(line.samples), b'\t');
        let widest = columns.clone().map(|column| split(column, b':').count()).max().unwrap_or(0);
        for (sample, column) in header.samples().iter().zip(columns) {
            let mut result = Ok(());
            put_message(out, variant::CALLS, |out| {
                result = self.put_call(sample, &fields, column, widest, out);
            });
            result?;
        }
        Ok(())
    }

    /// As in htslib, a field that is left off is `.`, or empty if it is beyond the `widest` sample.
    fn put_call(
        &mut self,
        sample: &str,
        fields: &[(&[u8], Kind)],
        column: &'a [u8],
        widest: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (mut texts, mut is_phased) = (items(column, b':'), false);
        self.likelihoods.clear();
        self.alleles.clear();
        for (index, &(name, kind)) in fields.iter().enumerate() {
            let text = texts.next().unwrap_or(if index < widest { MISSING } else { b"" });
            if name == b"GT" {
                is_phased = text.contains(&b'|');
                for_each_allele(text, |allele| self.alleles.push(allele.index))?;
                continue;
            }
            self.parse_values(text, kind);
            match name {
                _ if name.is_empty() || self.values.contains(&Scalar::Null) => {}
                b"PL" if !self.likelihoods.is_empty() => {}
                b"GL" | b"PL" => {
                    self.likelihoods.clear();
                    let is_phred = name == b"PL";
                    self.likelihoods
                        .extend(self.values.iter().filter_map(|it| likelihood(it, is_phred)));
                }
                _ => put_scalars(out, call::INFO, name, &self.values),
            }
        }
        if texts.next().is_some() {
            return Err(expected(&format!("at most {} fields", fields.len()), column, sample));
        }
        put_doubles(out, call::LIKELIHOODS, &self.likelihoods);
        put_integers(out, call::GENOTYPE, &self.alleles);
        put_text(out, call::SAMPLE, sample);
        put_integer(out, call::PHASED, is_phased.into());
        Ok(())
    }

    /// A value that is not of the field's kind is kept as what it is.
    fn parse_values(&mut self, text: &'a [u8], kind: Kind) {
        self.values.clear();
        self.values.extend(split(text, b',').map(|item| {
            let number = match (kind, item) {
                (Kind::Text, _) => None,
                (_, MISSING | b"") => Some(Scalar::Null),
                (Kind::Float, _) => float(item).map(Scalar::Number),
                _ => integer(item).map(Scalar::Int).or_else(|| parse_f64(item).map(Scalar::Number)),
            };
            number.unwrap_or(Scalar::Text(item))
        }));
    }
}

/// A GL as it is, or from a PL. Multiplying by 0.1 would give other doubles.
fn likelihood(value: &Scalar<'_>, is_phred: bool) -> Option<f64> {
    let number = match *value {
        Scalar::Number(number) => number,
        Scalar::Int(number) => number.into(),
        _ => return None,
    };
    Some(if is_phred { -number / 10.0 } else { number })
}

/// An allele of a genotype.
#[derive(Clone, Copy)]
pub(crate) struct Allele {
    /// -1 is no call.
    pub(crate) index: i32,
    /// The `/` or `|` before it. Since VCF 4.4 the first allele may have one too.
    pub(crate) separator: Option<u8>,
}

#[inline]
pub(crate) fn for_each_allele(genotype: &[u8], mut visit: impl FnMut(Allele)) -> Result<()> {
    let is_separator = |byte: &u8| matches!(byte, b'/' | b'|');
    let mut rest = if genotype.is_empty() { MISSING } else { genotype };
    while !rest.is_empty() {
        let separator = rest.first().copied().filter(is_separator);
        rest = &rest[usize::from(separator.is_some())..];
        let text;
        (text, rest) = rest.split_at(rest.iter().position(is_separator).unwrap_or(rest.len()));
        let index = match text {
            MISSING => Some(-1),
            _ => integer(text).filter(|index| (0..1 << 24).contains(index)),
        };
        let index = index.ok_or_else(|| expected("a genotype such as 0/1", genotype, "GT"))?;
        visit(Allele { index, separator });
    }
    Ok(())
}

/// Bases become capitals. The names in symbolic alleles and breakends stay as they are.
fn put_allele(out: &mut Vec<u8>, number: u32, allele: &[u8]) {
    put_bytes(out, number, allele);
    if !allele.iter().any(|byte| matches!(byte, b'<' | b'[' | b']')) {
        let start = out.len() - allele.len();
        out[start..].make_ascii_uppercase();
    }
}

/// htslib holds every float as an `f32`. One that is beyond its range is kept whole.
fn float(text: &[u8]) -> Option<f64> {
    parse_f64(text)
        .map(|value| if (value as f32).is_normal() { f64::from(value as f32) } else { value })
}
