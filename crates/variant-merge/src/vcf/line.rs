//! The columns of a line, and where its record lies.

use std::ops::Range;

use super::header::SITE_COLUMNS;
use crate::message::RawKey;
use crate::{Error, Result, malformed, quoted};

pub(crate) const MISSING: &[u8] = b".";

/// A line without its end, cut at its tabs. The columns that it lacks are empty.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VcfLine<'a> {
    pub(crate) contig: &'a [u8],
    pub(crate) position: &'a [u8],
    pub(crate) names: &'a [u8],
    pub(crate) reference: &'a [u8],
    pub(crate) alternates: &'a [u8],
    pub(crate) quality: &'a [u8],
    pub(crate) filters: &'a [u8],
    pub(crate) info: &'a [u8],
    pub(crate) format: &'a [u8],
    /// All the samples' columns.
    pub(crate) samples: &'a [u8],
}

impl<'a> VcfLine<'a> {
    #[inline]
    pub(crate) fn split(mut rest: &'a [u8]) -> Self {
        // Only the last two are long enough for a search by vectors to pay.
        let mut next = |is_long: bool| {
            let end = if is_long {
                memchr::memchr(b'\t', rest)
            } else {
                rest.iter().position(|&byte| byte == b'\t')
            };
            let column;
            (column, rest) = end.map_or((rest, &[][..]), |end| (&rest[..end], &rest[end + 1..]));
            column
        };
        let [contig, position, names, reference, alternates, quality, filters] =
            std::array::from_fn(|_| next(false));
        let (info, format) = (next(true), next(true));
        let samples = rest;
        Self {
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
        }
    }

    #[inline]
    pub(crate) fn contig_of(line: &'a [u8]) -> &'a [u8] {
        split(line, b'\t').next().unwrap_or_default()
    }

    /// The key of a line that has the columns for so many samples.
    #[inline]
    pub(super) fn checked_key(text: &'a [u8], samples: usize) -> Result<RawKey<'a>> {
        let found = 1 + memchr::memchr_iter(b'\t', text).count();
        let wanted = SITE_COLUMNS + if samples == 0 { 0 } else { 1 + samples };
        // As in htslib, a site may stop before INFO, or have a FORMAT and no sample.
        if found != wanted && (samples > 0 || found.abs_diff(wanted) > 1) || text[0] == b'#' {
            return Err(wrong_columns(text, found, wanted));
        }
        let line = Self::split(text);
        for (column, text) in [("CHROM", line.contig), ("REF", line.reference)] {
            if text.is_empty() {
                return Err(malformed("it is empty").in_column(column));
            }
        }
        // A spreadsheet puts quotes around a cell with a comma.
        if line.contig[0] == b'"' || line.alternates.starts_with(b"\"") {
            return Err(malformed("a cell is in quotes").with_hint("save the file without them"));
        }
        let Range { start, end } = line.bases()?;
        Ok(RawKey { contig: line.contig, start, end })
    }

    /// The bases that the record covers, counted from 0: up to END, else as far as the SVLEN of an
    /// allele that replaces them, else those of REF.
    #[inline]
    pub(crate) fn bases(&self) -> Result<Range<i64>> {
        let position = integer::<i64>(self.position).filter(|&position| position >= 0);
        let start = position.ok_or_else(|| expected("a position", self.position, "POS"))? - 1;
        let stated = self.info_value(b"END").and_then(integer::<i64>).filter(|&end| end > start);
        let length = || self.replaced_bases().max(self.reference.len() as i64);
        Ok(start..stated.unwrap_or_else(|| start.saturating_add(length())))
    }

    /// The most that a structural allele covers, with the base before it.
    fn replaced_bases(&self) -> i64 {
        let replaces = |allele: &[u8]| {
            matches!(allele.first_chunk(), Some(b"<DEL" | b"<DUP" | b"<INV" | b"<CNV"))
        };
        let lengths = self.alternates.contains(&b'<').then(|| self.info_value(b"SVLEN")).flatten();
        let Some(lengths) = lengths else { return 0 };
        let alleles = split(self.alternates, b',').zip(split(lengths, b','));
        let lengths =
            alleles.filter_map(|(allele, length)| integer(length).filter(|_| replaces(allele)));
        lengths.map(|length: i64| length.abs().saturating_add(1)).max().unwrap_or(0)
    }

    /// The value of the first INFO field of this name.
    #[inline]
    fn info_value(&self, name: &[u8]) -> Option<&'a [u8]> {
        let info = self.info;
        let value_after = |at: usize| {
            let is_first = at == 0 || info[at - 1] == b';';
            info[at..].strip_prefix(name).filter(|_| is_first)?.strip_prefix(b"=")
        };
        let rest =
            value_after(0).or_else(|| memchr::memchr_iter(name[0], info).find_map(value_after));
        split(rest?, b';').next()
    }

    /// Each INFO field's name, and its value if it has an `=`.
    pub(crate) fn info_fields(
        &self,
    ) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> + use<'a> {
        info_fields(self.info)
    }
}

pub(super) fn info_fields(column: &[u8]) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
    items(column, b';').filter(|field| !field.is_empty()).map(|field| {
        let equals = field.iter().position(|&byte| byte == b'=');
        equals.map_or((field, None), |at| (&field[..at], Some(&field[at + 1..])))
    })
}

#[inline]
pub(crate) fn split(text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> + Clone {
    text.split(move |&byte| byte == separator)
}

/// The items of a column in which `.` stands for none.
#[inline]
pub(crate) fn items(column: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> + Clone {
    split(column, separator).skip(usize::from(matches!(column, b"." | b"")))
}

#[inline]
pub(crate) fn integer<T: TryFrom<i64>>(text: &[u8]) -> Option<T> {
    let (sign, digits) = match text {
        [b'-', digits @ ..] => (-1, digits),
        [b'+', digits @ ..] | digits => (1, digits),
    };
    let append = |sum: i64, digit: &u8| {
        sum.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into())
    };
    let value = digits.iter().try_fold(0, append).filter(|_| !digits.is_empty())?;
    T::try_from(sign * value).ok()
}

#[cold]
pub(crate) fn expected(what: &str, found: &[u8], column: &str) -> Error {
    malformed(format!("expected {what}, found {}", quoted(found))).in_column(column)
}

#[cold]
fn wrong_columns(line: &[u8], found: usize, wanted: usize) -> Error {
    let error = malformed(format!("{found} columns, but the header has {wanted}"));
    match line {
        [b'#', ..] => malformed("a line of a header follows the #CHROM line")
            .with_hint("a VCF has one header, before all its records"),
        _ if found == 1 => error.with_hint("columns are separated by tabs"),
        _ => error,
    }
}
