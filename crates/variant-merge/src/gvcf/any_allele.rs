//! In a gVCF each call has the allele that stands for all others, and its fields have values for it.

use feedline_io::text::parse_f64;

use crate::message::{Entry, FlatVariant, Scalar, is_any_allele};
use crate::vcf::{Count, LineEditor, MISSING, Section, items, put_float, put_integer, split};
use crate::{Header, Result};

/// The log likelihood of a genotype with the allele, unless another genotype has less.
const LIKELIHOOD: f64 = -99.0;
/// The most values that a field gains.
const MOST_GENOTYPES: usize = 1 << 16;

pub(super) struct AnyAllele<'a> {
    name: &'static [u8],
    header: &'a Header,
    /// DeepVariant pads only some fields, and takes each call for diploid.
    is_deepvariant: bool,
}

impl<'a> AnyAllele<'a> {
    pub(super) fn new(name: &'static [u8], header: &'a Header) -> Self {
        Self { name, header, is_deepvariant: header.is_deepvariants() }
    }

    /// How many values a field gains that has so many now, at a site of so many alleles.
    fn growth(
        &self,
        section: Section,
        name: &[u8],
        values: usize,
        alleles: usize,
        ploidy: usize,
    ) -> usize {
        let declared = || self.header.fields(section).get(name).map(|field| field.count);
        let count = match (section, name) {
            (Section::Format, b"MF" | b"MD" | b"NAD" | b"NAF") if self.is_deepvariant => None,
            (Section::Format, b"AD" | b"VAF") if self.is_deepvariant => Some(Count::PerAllele),
            (Section::Format, b"GL" | b"PL") => Some(Count::PerGenotype),
            // Before VCF 4.2 there was no `Number=R`.
            (Section::Format, b"AD") if values == alleles => Some(Count::PerAllele),
            _ => declared(),
        };
        match count {
            Some(Count::PerAlternate | Count::PerAllele) => 1,
            Some(Count::PerGenotype) if self.is_deepvariant => alleles + 1,
            Some(Count::PerGenotype) => {
                let fits = |ploidy: &usize| genotype_count(alleles, *ploidy) == values;
                let ploidy = [ploidy, 1].into_iter().find(fits).unwrap_or(2);
                genotype_count(alleles + 1, ploidy - 1).min(MOST_GENOTYPES)
            }
            _ => 0,
        }
    }

    pub(super) fn add_to_message(&self, variant: &mut FlatVariant<'_>) -> Result<()> {
        variant.decode_calls()?;
        let is_missing = !variant.alternates.iter().any(|allele| is_any_allele(allele));
        let alleles = 1 + variant.alternates.len();
        variant.alternates.extend(is_missing.then_some(self.name));
        let growth = |section, name: &[u8], values, ploidy: usize| {
            if is_missing { self.growth(section, name, values, alleles, ploidy.max(1)) } else { 0 }
        };
        let FlatVariant { calls, likelihoods, info, format, values, .. } = variant;
        // A list grows by moving to the end of its vector.
        let mut pad = |section, entries: &mut [Entry<'_>], ploidy| {
            for entry in entries {
                let added = growth(section, entry.key, entry.values.len(), ploidy);
                let is_absent = entry.values.is_empty() && section == Section::Info;
                if added > 0 && !is_absent {
                    let start = values.len();
                    values.extend_from_within(entry.values.clone());
                    let filler = if is_count(entry.key) { Scalar::Int(0) } else { Scalar::Null };
                    values.resize(values.len() + added, filler);
                    entry.values = start..values.len();
                }
            }
        };
        pad(Section::Info, info, 2);
        for call in calls {
            pad(Section::Format, &mut format[call.format.clone()], call.alleles.len());
            if call.likelihoods.is_empty() {
                continue;
            }
            let start = likelihoods.len();
            likelihoods.extend_from_within(call.likelihoods.clone());
            let best = likelihoods[start..].iter().copied().fold(f64::NEG_INFINITY, f64::max);
            likelihoods[start..].iter_mut().for_each(|likelihood| *likelihood -= best);
            let added = growth(Section::Format, b"PL", call.likelihoods.len(), call.alleles.len());
            let filler = self.likelihood(likelihoods[start..].iter().copied());
            likelihoods.resize(likelihoods.len() + added, filler);
            call.likelihoods = start..likelihoods.len();
        }
        Ok(())
    }

    pub(super) fn add_to_line(&self, line: &mut LineEditor) {
        if items(&line.alternates, b',').any(is_any_allele) {
            return;
        }
        let alleles = 1 + items(&line.alternates, b',').count();
        if alleles == 1 {
            line.alternates.clear()
        } else {
            line.alternates.push(b',')
        }
        line.alternates.extend_from_slice(self.name);
        let pad = |section, name: &[u8], value: &[u8], ploidy, out: &mut Vec<u8>| {
            let numbers = || split(value, b',').filter_map(parse_f64);
            let values = items(value, b',').count();
            for _ in
                0..if values == 0 { 0 } else { self.growth(section, name, values, alleles, ploidy) }
            {
                out.push(b',');
                match name {
                    b"GL" => put_float(out, self.likelihood(numbers())),
                    b"PL" => {
                        let likelihood = self.likelihood(numbers().map(|phred| -phred / 10.0));
                        put_integer(out, (-10.0 * likelihood).round() as i32);
                    }
                    _ => out.extend_from_slice(if is_count(name) { b"0" } else { MISSING }),
                }
            }
            true
        };
        line.edit_info(|name, value, out| {
            // bcftools takes one `.` for all of a sample's values, but not for all of INFO's.
            let added = match self.header.info.get(name).map(|field| field.count) {
                Some(Count::PerAlternate) if value == MISSING => alleles - 1,
                Some(Count::PerAllele) if value == MISSING => alleles,
                _ => return pad(Section::Info, name, value, 2, out),
            };
            out.extend_from_slice(&b",.".repeat(added));
            true
        });
        line.edit_samples(|name, value, genotype, out| {
            let separators = genotype.iter().skip(1).filter(|byte| matches!(byte, b'/' | b'|'));
            pad(Section::Format, name, value, 1 + separators.count(), out)
        });
    }

    fn likelihood(&self, others: impl Iterator<Item = f64>) -> f64 {
        if self.is_deepvariant { LIKELIHOOD } else { others.fold(LIKELIHOOD, f64::min) }
    }
}

/// Whether a field counts reads or calls, of which the allele has none.
fn is_count(name: &[u8]) -> bool {
    matches!(name, b"AD" | b"ADF" | b"ADR" | b"VAF" | b"AF" | b"AC" | b"MLEAC" | b"MLEAF")
}

/// The ways to choose so many of the alleles, in no order.
fn genotype_count(alleles: usize, ploidy: usize) -> usize {
    (1..=ploidy).fold(1, |count: usize, chosen| count.saturating_mul(alleles + chosen - 1) / chosen)
}
