//! From a line straight to the wire bytes of its record.

use feedline_io::text::parse_f64;
use feedline_io::wire::{put_bytes, put_message};

use super::header::{Declared, Header, Kind, SITE_COLUMNS};
use super::losses::{Loss, Losses};
use crate::message::encode::{
    put_genotype, put_integer, put_likelihoods, put_quality, put_scalars, put_text,
};
use crate::message::{Scalar, call, variant};
use crate::{Error, Result, Variant, malformed, quoted};

const MISSING: &[u8] = b".";

/// Parses lines that live for `'a`, with buffers that are used again for each.
pub(super) struct LineParser<'a> {
    header: &'a Header,
    losses: &'a mut Losses,
    columns: Vec<&'a [u8]>,
    /// The text of each declared INFO field that the line has.
    info: Vec<Option<&'a [u8]>>,
    /// The line's FORMAT fields, as places in the header. A repeated one has none.
    keys: Vec<Option<usize>>,
    values: Vec<Scalar<'a>>,
    alleles: Vec<i32>,
    likelihoods: Vec<f64>,
}

impl<'a> LineParser<'a> {
    pub(super) fn new(header: &'a Header, losses: &'a mut Losses) -> Self {
        let (columns, info, keys, values, alleles, likelihoods) = Default::default();
        Self { header, losses, columns, info, keys, values, alleles, likelihoods }
    }

    /// Appends the record of a line. The caller checks its contig.
    pub(super) fn parse(&mut self, line: &'a [u8], out: &mut Vec<u8>) -> Result<()> {
        let [contig, position, names, reference, alternates, quality, filters, info] =
            self.split_columns(line)?;
        let position = integer::<i64>(position).ok().filter(|&position| position >= 0);
        let start = position.ok_or_else(|| expected("a position", self.columns[1], "POS"))? - 1;
        items(names, b';').for_each(|name| put_bytes(out, variant::NAMES, name));
        put_allele(out, variant::REFERENCE, reference).map_err(|error| error.in_column("REF"))?;
        items(alternates, b',')
            .try_for_each(|allele| put_allele(out, variant::ALTERNATES, allele))
            .map_err(|error| error.in_column("ALT"))?;
        match quality {
            MISSING => put_quality(out, Variant::MISSING_QUALITY),
            text => put_quality(out, float(text).map_err(|error| error.in_column("QUAL"))?),
        }
        for name in items(filters, b';') {
            self.header.filters.find(name).ok_or_else(|| undeclared("FILTER", name))?;
            put_bytes(out, variant::FILTER, name);
        }
        let end = self.put_info(info, out)?.filter(|&end| end > start);
        self.put_calls(out)?;
        put_integer(out, variant::END, end.unwrap_or(start.saturating_add(reference.len() as i64)));
        put_text(out, variant::CONTIG, contig);
        put_integer(out, variant::START, start);
        Ok(())
    }

    fn split_columns(&mut self, line: &'a [u8]) -> Result<[&'a [u8]; SITE_COLUMNS]> {
        self.columns.clear();
        let samples = self.header.samples().len();
        // htslib takes an empty field at the end of a line for one that was left off.
        let line = line.strip_suffix(b":").filter(|_| samples > 0).unwrap_or(line);
        self.columns.extend(split(line, b'\t').map(<[u8]>::trim_ascii));
        // htslib takes a site that stops before INFO.
        self.columns
            .extend(((samples, self.columns.len()) == (0, SITE_COLUMNS - 1)).then_some(MISSING));
        let found = self.columns.len();
        let wanted = SITE_COLUMNS + if samples == 0 { 0 } else { 1 + samples };
        // A FORMAT column with no sample after it holds nothing.
        let fits = found == wanted || (samples, found) == (0, wanted + 1);
        let Some(site) = self.columns.first_chunk().filter(|_| fits) else {
            let error = malformed(format!("{found} columns, but the header has {wanted}"));
            return Err(match line {
                [b'#', ..] => error.with_hint("a VCF has one header, before all its records"),
                _ if found == 1 => error.with_hint("columns are separated by tabs"),
                _ => error,
            });
        };
        match self.columns.iter().position(|column| column.is_empty()) {
            Some(index) => Err(malformed(format!("column {} is empty", index + 1))
                .with_hint("a missing value is written as a full stop")),
            None => Ok(*site),
        }
    }

    /// Every declared field gets an entry, present or not. Gives END, which gets none.
    fn put_info(&mut self, column: &'a [u8], out: &mut Vec<u8>) -> Result<Option<i64>> {
        let Declared { names, kinds } = &self.header.info;
        self.info.clear();
        self.info.resize(kinds.len(), None);
        for field in items(column, b';').filter(|field| !field.is_empty()) {
            let mut parts = field.splitn(2, |&byte| byte == b'=');
            let (key, text) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
            match &mut self.info[names.find(key).ok_or_else(|| undeclared("INFO", key))?] {
                Some(_) => self.losses.add(Loss::Repeated, key),
                absent => *absent = Some(text),
            }
        }
        let mut end = None;
        for ((key, &kind), &text) in names.iter().zip(kinds).zip(&self.info) {
            self.values.clear();
            match (kind, text) {
                (Kind::End, None | Some(MISSING)) => continue,
                (Kind::End, Some(text)) => {
                    end = Some(integer(text).map_err(|error| error.in_column(key))?);
                    continue;
                }
                (Kind::Flag, _) => self.values.push(Scalar::Bool(text.is_some())),
                (Kind::Text, Some(text)) => self.values.push(Scalar::Text(text)),
                (_, None | Some(b"" | MISSING)) => {}
                (_, Some(text)) => parse_values(text, key, kind, &mut self.values)?,
            }
            put_scalars(out, variant::INFO, key, &self.values);
        }
        Ok(end)
    }

    fn put_calls(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let (header, format) = (self.header, &self.header.format);
        if header.samples().is_empty() {
            return Ok(());
        }
        self.keys.clear();
        for key in items(self.columns[SITE_COLUMNS], b':') {
            let place = format.names.find(key).ok_or_else(|| undeclared("FORMAT", key))?;
            let is_new = !self.keys.contains(&Some(place));
            if !is_new {
                self.losses.add(Loss::Repeated, key);
            }
            self.keys.push(is_new.then_some(place));
        }
        if !self.keys.iter().flatten().any(|&place| format.kinds[place] == Kind::Genotype) {
            return Err(expected("GT", self.columns[SITE_COLUMNS], "FORMAT"));
        }
        let colons = |column: &&[u8]| column.iter().filter(|&&byte| byte == b':').count();
        let widest = 1 + self.columns[SITE_COLUMNS + 1..].iter().map(colons).max().unwrap_or(0);
        for (sample, column) in header.samples().iter().zip(SITE_COLUMNS + 1..) {
            let mut result = Ok(());
            put_message(out, variant::CALLS, |out| {
                result = self.put_call(sample, self.columns[column], widest, out);
            });
            result?;
        }
        Ok(())
    }

    /// As in htslib, a field that is left off is `.`, or empty if it is beyond the `widest` sample.
    fn put_call(
        &mut self,
        sample: &str,
        column: &'a [u8],
        widest: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let Declared { names, kinds } = &self.header.format;
        let (mut fields, mut genotype) = (split(column, b':'), MISSING);
        self.likelihoods.clear();
        for (index, place) in self.keys.iter().enumerate() {
            let text = fields.next().unwrap_or(if index < widest { MISSING } else { b"" });
            let Some(place) = *place else { continue };
            let (key, kind) = (names.get(place), kinds[place]);
            if kind == Kind::Genotype {
                genotype = if text.is_empty() { MISSING } else { text };
                continue;
            }
            self.values.clear();
            parse_values(text, key, kind, &mut self.values)?;
            if self.values.contains(&Scalar::Null) {
                if self.values.iter().any(|value| *value != Scalar::Null) {
                    self.losses.add(Loss::PartlyMissing, key.as_bytes());
                }
            } else if !matches!(kind, Kind::Likelihoods | Kind::PhredLikelihoods) {
                put_scalars(out, call::INFO, key, &self.values);
            } else if kind == Kind::Likelihoods || self.likelihoods.is_empty() {
                self.likelihoods.clear();
                self.likelihoods.extend(self.values.iter().filter_map(likelihood));
            }
        }
        if fields.next().is_some() {
            return Err(expected(&format!("at most {} fields", self.keys.len()), column, sample));
        }
        put_likelihoods(out, &self.likelihoods);
        parse_genotype(genotype, &mut self.alleles)?;
        put_genotype(out, &self.alleles);
        put_text(out, call::SAMPLE, sample);
        put_integer(out, call::PHASED, genotype.contains(&b'|').into());
        Ok(())
    }
}

/// A GL as it is, or from a PL. Multiplying by 0.1 would give other doubles.
fn likelihood(value: &Scalar<'_>) -> Option<f64> {
    match *value {
        Scalar::Number(log) => Some(log),
        Scalar::Int(phred) => Some(-f64::from(phred) / 10.0),
        _ => None,
    }
}

fn parse_genotype(text: &[u8], alleles: &mut Vec<i32>) -> Result<()> {
    let is_separator = |byte: &u8| matches!(byte, b'/' | b'|');
    alleles.clear();
    // Since VCF 4.4 the first allele may have a separator too.
    for allele in text[usize::from(text.first().is_some_and(is_separator))..].split(is_separator) {
        let index = match allele {
            MISSING => Some(-1),
            _ => integer(allele).ok().filter(|&index| index >= 0),
        };
        alleles.push(index.ok_or_else(|| expected("a genotype such as 0/1", text, "GT"))?);
    }
    Ok(())
}

fn parse_values<'a>(
    text: &'a [u8],
    key: &str,
    kind: Kind,
    out: &mut Vec<Scalar<'a>>,
) -> Result<()> {
    for item in split(text, b',') {
        let value = match (kind, item) {
            (Kind::Text, _) => Ok(Scalar::Text(item)),
            (_, MISSING | b"") => Ok(Scalar::Null),
            (Kind::Float | Kind::Likelihoods, _) => float(item).map(Scalar::Number),
            _ => integer(item).map(Scalar::Int),
        };
        out.push(value.map_err(|error| error.in_column(key))?);
    }
    Ok(())
}

fn put_allele(out: &mut Vec<u8>, number: u32, allele: &[u8]) -> Result<()> {
    if allele.is_empty() || allele.iter().any(|byte| matches!(byte, b' ' | b'"')) {
        return Err(malformed(format!("expected an allele, found {}", quoted(allele))));
    }
    put_bytes(out, number, allele);
    if allele[0] != b'<' {
        let start = out.len() - allele.len();
        out[start..].make_ascii_uppercase();
    }
    Ok(())
}

fn split(text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    text.split(move |&byte| byte == separator)
}

/// The items of a column in which `.` stands for none.
fn items(column: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    split(column, separator).skip(usize::from(column == MISSING))
}

fn integer<T: TryFrom<i64>>(text: &[u8]) -> Result<T> {
    let (sign, digits) = match text {
        [b'-', digits @ ..] => (-1, digits),
        [b'+', digits @ ..] | digits => (1, digits),
    };
    let append = |sum: i64, digit: &u8| {
        sum.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into())
    };
    let value = digits.iter().try_fold(0, append).filter(|_| !digits.is_empty());
    value.and_then(|value| T::try_from(sign * value).ok()).ok_or_else(|| {
        let bits = 8 * size_of::<T>();
        malformed(format!("expected an integer of up to {bits} bits, found {}", quoted(text)))
    })
}

/// htslib holds every float as an `f32`.
fn float(text: &[u8]) -> Result<f64> {
    let fits = |value: &f64| (*value as f32).is_finite() == value.is_finite();
    let value = parse_f64(text).filter(fits).map(|value| f64::from(value as f32));
    value.ok_or_else(|| malformed(format!("expected a 32-bit float, found {}", quoted(text))))
}

#[cold]
fn expected(what: &str, found: &[u8], column: &str) -> Error {
    malformed(format!("expected {what}, found {}", quoted(found))).in_column(column)
}

#[cold]
fn undeclared(column: &str, name: &[u8]) -> Error {
    malformed(format!("the header declares no {column} {}", quoted(name)))
        .with_hint(format!("add a ##{column} line for it"))
}
