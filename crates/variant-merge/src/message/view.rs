//! Where a record lies, without decoding the rest of it.

use feedline_io::wire::Field::{Bytes, Fixed64, Varint};
use feedline_io::wire::read_str;

use super::scan::{next_field, visit_field};
use super::{Variant, call, variant};
use crate::vcf::VcfLine;
use crate::{Error, Result, malformed};

/// An encoded [`Variant`] of which only the sort key has been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VariantView<'a> {
    pub(crate) payload: &'a [u8],
    pub(crate) reference_name: &'a str,
    pub(crate) start: i64,
    pub(crate) end: i64,
}

impl<'a> VariantView<'a> {
    /// Finds the key. The record must be a run of sound fields, and name a contig.
    pub fn new(payload: &'a [u8]) -> Result<Self> {
        let RawKey { contig, start, end } = RawKey::parse(payload)?;
        Ok(Self { payload, reference_name: read_str(contig)?, start, end })
    }

    /// The contig.
    pub fn reference_name(&self) -> &'a str {
        self.reference_name
    }

    /// The first base, counted from 0.
    pub fn start(&self) -> i64 {
        self.start
    }

    /// The base after the last.
    pub fn end(&self) -> i64 {
        self.end
    }

    /// The bytes of the record, unchanged.
    pub fn payload(&self) -> &'a [u8] {
        self.payload
    }

    /// Decodes all of the record.
    pub fn decode(&self) -> Result<Variant> {
        Variant::decode(self.payload)
    }
}

/// The key fields as they are stored.
#[derive(Default)]
pub(crate) struct RawKey<'a> {
    pub(crate) contig: &'a [u8],
    pub(crate) start: i64,
    pub(crate) end: i64,
}

impl<'a> RawKey<'a> {
    #[inline(always)]
    pub(crate) fn parse(mut rest: &'a [u8]) -> Result<Self> {
        let mut key = Self::default();
        while let Some(field) = next_field(&mut rest).map_err(|e| no_variant(e.message()))? {
            match field {
                (variant::END, Varint(end)) => key.end = end as i64,
                (variant::CONTIG, Bytes(name)) => key.contig = name,
                (variant::START, Varint(start)) => key.start = start as i64,
                _ => {}
            }
        }
        if key.contig.is_empty() { Err(no_variant("it names no contig")) } else { Ok(key) }
    }
}

/// Whether an ALT stands for all alleles that the record does not list.
#[inline]
pub(crate) fn is_any_allele(allele: &[u8]) -> bool {
    matches!(allele, b"<*>" | b"<NON_REF>")
}

/// The only ALT of a record, if that makes it a reference block.
pub(crate) fn block_allele(record: &[u8], is_line: bool) -> Result<Option<&[u8]>> {
    let (mut count, mut last) = (0, &b""[..]);
    if is_line {
        (count, last) = (1, VcfLine::split(record).alternates);
    } else {
        visit_field(record, variant::ALTERNATES, |allele| {
            (count, last) = (count + 1, allele);
            Ok(())
        })?;
    }
    Ok((count == 1 && is_any_allele(last)).then_some(last))
}

/// Visits the sample of each call.
pub(crate) fn visit_samples(
    payload: &[u8],
    mut visit: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    visit_field(payload, variant::CALLS, |message| visit_field(message, call::SAMPLE, &mut visit))
}

#[cold]
fn no_variant(reason: &str) -> Error {
    malformed(format!("the record is not a Variant: {reason}"))
        .with_hint("`feedline inspect` shows what the file holds")
}

impl Variant {
    /// Fails where [`decode`](Self::decode) would.
    pub fn check(payload: &[u8]) -> Result<()> {
        Self::decode(payload).map(drop)
    }

    /// Whether a payload is a `Variant`, on good evidence: it decodes, names a contig, and has no
    /// field that the message reserves or gives another type.
    ///
    /// That is false for every `Example` and `SequenceExample`, and for an empty record.
    pub fn sniff(payload: &[u8]) -> bool {
        use variant::{CREATED, END, QUALITY, REJECTED, START};

        let mut rest = payload;
        let mut fields = std::iter::from_fn(|| next_field(&mut rest).ok()?);
        let fits = fields.all(|(number, field)| match number {
            1 | 4 | 5 => false,
            QUALITY => matches!(field, Fixed64(_)),
            CREATED | END | START => matches!(field, Varint(_)),
            ..=REJECTED => matches!(field, Bytes(_)),
            _ => true,
        });
        let is_name = |name: &str| !name.is_empty() && !name.contains(char::is_control);
        fits && Self::decode(payload).is_ok_and(|variant| is_name(&variant.reference_name))
    }
}
