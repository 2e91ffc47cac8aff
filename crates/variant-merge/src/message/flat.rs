//! The fields that reach VCF, decoded into a few vectors that are used again for each record.

use std::ops::Range;

use feedline_io::wire::Field::{Bytes, Fixed64, Varint};
use feedline_io::wire::{read_packed_fixed, read_packed_varints};

use super::scan::next_field;
use super::{ITEMS, call, entry, value, variant};
use crate::Result;

/// A `Value` that borrows its text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scalar<'a> {
    Null,
    Number(f64),
    Int(i32),
    Text(&'a [u8]),
    Bool(bool),
    /// Unset, a struct or a list.
    Other,
}

/// An entry of an `Info` map. A later one with the same key replaces it.
#[derive(Clone, Debug)]
pub(crate) struct Entry<'a> {
    pub(crate) key: &'a [u8],
    /// In [`FlatVariant::values`].
    pub(crate) values: Range<usize>,
}

/// A call, whose lists are ranges of its variant's vectors.
#[derive(Clone, Debug)]
pub(crate) struct FlatCall<'a> {
    pub(crate) sample: &'a [u8],
    pub(crate) is_phased: bool,
    pub(crate) alleles: Range<usize>,
    pub(crate) likelihoods: Range<usize>,
    pub(crate) format: Range<usize>,
}

/// A variant that borrows its text, which is not yet known to be UTF-8.
#[derive(Debug, Default)]
pub(crate) struct FlatVariant<'a> {
    pub(crate) contig: &'a [u8],
    pub(crate) start: i64,
    pub(crate) end: i64,
    pub(crate) reference: &'a [u8],
    pub(crate) quality: f64,
    pub(crate) names: Vec<&'a [u8]>,
    pub(crate) alternates: Vec<&'a [u8]>,
    pub(crate) filters: Vec<&'a [u8]>,
    pub(crate) info: Vec<Entry<'a>>,
    /// The calls that [`decode_calls`](Self::decode_calls) has yet to move to the fields below.
    pub(crate) encoded_calls: Vec<&'a [u8]>,
    pub(crate) calls: Vec<FlatCall<'a>>,
    pub(crate) alleles: Vec<i32>,
    pub(crate) likelihoods: Vec<f64>,
    pub(crate) format: Vec<Entry<'a>>,
    pub(crate) values: Vec<Scalar<'a>>,
}

impl<'a> FlatVariant<'a> {
    /// Replaces all fields by those of a record, and leaves its calls encoded.
    pub(crate) fn decode_site(&mut self, mut rest: &'a [u8]) -> Result<()> {
        self.clear();
        while let Some(field) = next_field(&mut rest)? {
            match field {
                (variant::NAMES, Bytes(text)) => self.names.push(text),
                (variant::REFERENCE, Bytes(text)) => self.reference = text,
                (variant::ALTERNATES, Bytes(text)) => self.alternates.push(text),
                (variant::QUALITY, Fixed64(bits)) => self.quality = f64::from_bits(bits),
                (variant::FILTER, Bytes(text)) => self.filters.push(text),
                (variant::INFO, Bytes(entry)) => {
                    self.info.push(decode_entry(entry, &mut self.values)?);
                }
                (variant::CALLS, Bytes(call)) => self.encoded_calls.push(call),
                (variant::END, Varint(end)) => self.end = end as i64,
                (variant::CONTIG, Bytes(text)) => self.contig = text,
                (variant::START, Varint(start)) => self.start = start as i64,
                _ => {}
            }
        }
        Ok(())
    }

    pub(crate) fn decode_calls(&mut self) -> Result<()> {
        for index in 0..self.encoded_calls.len() {
            self.add_call(self.encoded_calls[index])?;
        }
        self.encoded_calls.clear();
        Ok(())
    }

    /// Whether its line has an END: if its only ALT is symbolic, or if REF does not imply its end.
    #[inline]
    pub(crate) fn needs_end(&self) -> bool {
        matches!(self.alternates[..], [[b'<', ..]])
            || self.end > self.start && self.end != self.implied_end()
    }

    #[inline]
    pub(crate) fn implied_end(&self) -> i64 {
        self.start.saturating_add(self.reference.len() as i64)
    }

    fn clear(&mut self) {
        (self.contig, self.reference) = (b"", b"");
        (self.start, self.end, self.quality) = (0, 0, 0.0);
        self.names.clear();
        self.alternates.clear();
        self.filters.clear();
        self.info.clear();
        self.encoded_calls.clear();
        self.calls.clear();
        self.alleles.clear();
        self.likelihoods.clear();
        self.format.clear();
        self.values.clear();
    }

    fn add_call(&mut self, mut rest: &'a [u8]) -> Result<()> {
        let Self { alleles, likelihoods, format, values, .. } = self;
        let starts = (alleles.len(), likelihoods.len(), format.len());
        let (mut sample, mut is_phased) = (&b""[..], false);
        while let Some(field) = next_field(&mut rest)? {
            match field {
                (call::INFO, Bytes(entry)) => format.push(decode_entry(entry, values)?),
                (call::LIKELIHOODS, Bytes(packed)) => {
                    read_packed_fixed(packed, likelihoods, f64::from_le_bytes)?;
                }
                (call::LIKELIHOODS, Fixed64(bits)) => likelihoods.push(f64::from_bits(bits)),
                (call::GENOTYPE, Bytes(&[first @ ..0x80, second @ ..0x80])) => {
                    alleles.extend([first, second].map(i32::from));
                }
                (call::GENOTYPE, Bytes(packed)) => {
                    read_packed_varints(packed, alleles, |allele| allele as i32)?;
                }
                (call::GENOTYPE, Varint(allele)) => alleles.push(allele as i32),
                (call::SAMPLE, Bytes(text)) => sample = text,
                (call::PHASED, Varint(flag)) => is_phased = flag != 0,
                _ => {}
            }
        }
        self.calls.push(FlatCall {
            sample,
            is_phased,
            alleles: starts.0..alleles.len(),
            likelihoods: starts.1..likelihoods.len(),
            format: starts.2..format.len(),
        });
        Ok(())
    }
}

#[inline(always)]
fn decode_entry<'a>(mut rest: &'a [u8], values: &mut Vec<Scalar<'a>>) -> Result<Entry<'a>> {
    let (mut key, first) = (&b""[..], values.len());
    while let Some(field) = next_field(&mut rest)? {
        match field {
            (entry::KEY, Bytes(text)) => key = text,
            (entry::VALUE, Bytes(list)) => decode_list(list, values)?,
            _ => {}
        }
    }
    Ok(Entry { key, values: first..values.len() })
}

#[inline(always)]
fn decode_list<'a>(mut rest: &'a [u8], values: &mut Vec<Scalar<'a>>) -> Result<()> {
    // An item of two bytes, which are an `int_value` under 128: most depths and qualities.
    while let [0x0a, 2, 0x38, number @ ..0x80, after @ ..] = rest {
        values.push(Scalar::Int((*number).into()));
        rest = after;
    }
    while let Some(field) = next_field(&mut rest)? {
        if let (ITEMS, Bytes(item)) = field {
            values.push(decode_scalar(item)?);
        }
    }
    Ok(())
}

#[inline(always)]
fn decode_scalar(mut rest: &[u8]) -> Result<Scalar<'_>> {
    let mut scalar = Scalar::Other;
    while let Some(field) = next_field(&mut rest)? {
        scalar = match field {
            (value::INT, Varint(number)) => Scalar::Int(number as i32),
            (value::NUMBER, Fixed64(bits)) => Scalar::Number(f64::from_bits(bits)),
            (value::STRING, Bytes(text)) => Scalar::Text(text),
            (value::BOOL, Varint(flag)) => Scalar::Bool(flag != 0),
            (value::NULL, Varint(_)) => Scalar::Null,
            (value::STRUCT | value::LIST, Bytes(_)) => Scalar::Other,
            _ => scalar,
        };
    }
    Ok(scalar)
}
