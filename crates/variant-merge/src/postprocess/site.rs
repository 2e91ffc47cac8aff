//! From the predictions for a site to its call. Any thread does this for a band of sites.

use std::ops::Range;

use feedline_io::wire::put_bytes;

use super::calls::{Call, Calls, Filter};
use super::phase_sets::PhasedRegion;
use super::predictions::{Prediction, SortedByte, in_order};
use super::probabilities::{Distribution, genotypes, likelihood, phred, place_of_best, quality};
use super::{CandidateColumn, PostprocessOptions};
use crate::merge::shard::SortKey;
use crate::message::encode::{put_integer, put_quality, put_scalars, put_text};
use crate::message::{Entry, FlatVariant, Scalar, call, variant};
use crate::regions::RegionIndex;
use crate::{Error, ErrorKind, InputSet, Result, Variant, malformed, quoted};

/// All that decides a site's call, apart from its predictions.
pub(super) struct Caller {
    pub(super) options: PostprocessOptions,
    pub(super) shards: InputSet,
    pub(super) sample: String,
    /// For each contig.
    pub(super) is_haploid: Vec<bool>,
    /// Where haploid contigs are diploid.
    pub(super) pseudoautosomal: Option<RegionIndex>,
}

/// The buffers of one site, which are used again for each.
#[derive(Default)]
struct Site<'a> {
    predictions: Vec<Prediction<'a>>,
    variant: FlatVariant<'a>,
    distribution: Distribution,
}

impl Caller {
    pub(super) fn call_band(&self, band: &[SortedByte]) -> Result<Calls> {
        let predictions = in_order(band);
        let (mut site, mut calls) = (Site::default(), Calls::default());
        calls.calls.reserve(predictions.len());
        calls.bytes.reserve(band.len());
        let is_one_site = |one: &Prediction<'_>, other: &Prediction<'_>| {
            one.covers_same_bases(other) && (self.options.group_variants || are_equal(one, other))
        };
        for predictions in predictions.chunk_by(is_one_site) {
            site.predictions.clear();
            site.predictions.extend_from_slice(predictions);
            self.call_site(&mut site, &mut calls).map_err(|e| self.locate(&predictions[0], e))?;
        }
        Ok(calls)
    }

    #[cold]
    fn locate(&self, Prediction { head, .. }: &Prediction<'_>, error: Error) -> Error {
        error.in_file(self.shards[head.shard as usize].name()).at_record(head.record)
    }

    fn call_site(&self, site: &mut Site<'_>, calls: &mut Calls) -> Result<()> {
        site.predictions.sort_by_key(|prediction| prediction.head.alleles);
        if self.options.resolve_call_variants_outputs_by_model {
            self.choose_models(site)?;
        }
        let Site { predictions, variant, distribution, .. } = site;
        for other in &predictions[1..] {
            self.decode(other, variant)?;
        }
        self.decode(&predictions[0], variant)?;
        self.check_site(predictions, variant)?;
        distribution.fuse(predictions, variant.alternates.len(), &self.options)?;

        let lists_candidates = predictions.len() > 1
            && self.options.debug_output_all_candidates == Some(CandidateColumn::Info);
        let candidates = lists_candidates.then(|| variant.alternates.join(&b'|'));
        if distribution.is_kept.contains(&false) {
            self.remove_alleles(variant, &distribution.is_kept);
        }
        trim(variant);
        let contig = predictions[0].contig();
        let is_diploid = |regions: &RegionIndex| regions.contains(contig, variant.start);
        if self.is_haploid[contig] && !self.pseudoautosomal.as_ref().is_some_and(is_diploid) {
            distribution.make_haploid(1 + variant.alternates.len());
        }
        self.add_call(site, candidates.as_deref(), calls)
    }

    /// Decodes a prediction's variant, which must have one call, of the sample.
    fn decode<'a>(&self, prediction: &Prediction<'a>, variant: &mut FlatVariant<'a>) -> Result<()> {
        let decoded = variant.decode_site(prediction.variant).and_then(|()| variant.decode_calls());
        let checked = decoded.and_then(|()| match &variant.calls[..] {
            [call] if call.sample == self.sample.as_bytes() || call.sample.is_empty() => Ok(()),
            [call] => {
                let (found, first) = (quoted(call.sample), quoted(&self.sample));
                let message =
                    format!("the call is of the sample {found}, but the first is of {first}");
                Err(Error::new(ErrorKind::Value, message).with_hint("give the shards of one run"))
            }
            calls => Err(malformed(format!("expected one call, found {}", calls.len()))),
        });
        checked.map_err(|error| self.locate(prediction, error))
    }

    /// Of the two predictions for each list of ALTs, keeps the small model's if it is sure enough.
    fn choose_models(&self, Site { predictions, variant, .. }: &mut Site<'_>) -> Result<()> {
        let mut chosen = 0;
        for first in (0..predictions.len()).step_by(2) {
            let (mut large, mut small) = (None, None);
            let alleles = predictions[first].head.alleles;
            for prediction in predictions[first..].iter().take(2) {
                self.decode(prediction, variant)?;
                match find(&variant.format, &variant.values, b"MID") {
                    _ if prediction.head.alleles != alleles => {}
                    [Scalar::Text(b"deepvariant"), ..] => large = Some(*prediction),
                    [Scalar::Text(b"small_model"), ..] => small = Some(*prediction),
                    _ => {}
                }
            }
            let (Some(large), Some(small)) = (large, small) else {
                return Err(malformed(format!("{} lacks one model's prediction", place(variant)))
                    .with_hint("give `small_model_cvo_records=`, from a run of both models"));
            };
            let best = small.head.probabilities[place_of_best(&small.head.probabilities)];
            let is_sure = -10.0 * (1.0 - best.min(1.0 - 1e-7)).log10()
                >= self.options.small_model_gq_threshold;
            predictions[chosen] = if is_sure { small } else { large };
            chosen += 1;
        }
        predictions.truncate(chosen);
        Ok(())
    }

    /// The predictions must be of one variant: one for each of its ALTs, and for each pair.
    fn check_site(&self, site: &[Prediction<'_>], variant: &FlatVariant<'_>) -> Result<()> {
        let (count, is_grouped) = (variant.alternates.len(), self.options.group_variants);
        let hint = if is_grouped {
            "check that each shard is given once; sites split by ALT need `group_variants=false`"
        } else {
            "sites with several ALTs need the grouping that `group_variants=false` turns off"
        };
        let expected = (0..count as i32).flat_map(|first| {
            [-1].into_iter().chain(first + 1..count as i32).map(move |second| [first, second])
        });
        if !site.iter().map(|prediction| prediction.head.alleles).eq(expected) {
            let (place, found) = (place(variant), site.len());
            let message = format!(
                "{place} has {found} predictions, not one for each of {count} ALTs and for each pair"
            );
            return Err(malformed(message).with_hint(hint));
        }
        for other in site[1..].iter().filter(|other| other.variant != site[0].variant) {
            let decode = |prediction: &Prediction<'_>| {
                let mut variant = Variant::decode(prediction.variant)?;
                if self.options.is_beta() {
                    (variant.calls, variant.info) = Default::default();
                }
                Ok::<_, Error>(variant)
            };
            if decode(other)? != decode(&site[0])? {
                let message =
                    format!("the predictions for {} differ in their variant", place(variant));
                return Err(self.locate(other, malformed(message).with_hint(hint)));
            }
        }
        Ok(())
    }

    /// Takes ALTs out of a variant, with their entries in the fields that DeepVariant prunes.
    fn remove_alleles(&self, variant: &mut FlatVariant<'_>, is_kept: &[bool]) {
        let mut of_alternates = is_kept[1..].iter();
        variant.alternates.retain(|_| of_alternates.next() == Some(&true));
        for Entry { key, values } in &mut variant.format {
            let is_kept = match (*key, self.options.is_beta()) {
                (b"AD" | b"MF" | b"MD", _) | (b"NAD", true) => is_kept,
                (b"VAF", _) | (b"NAF", true) => &is_kept[1..],
                _ => continue,
            };
            let Range { start, end } = *values;
            values.end = start;
            for place in (start..end).filter(|place| is_kept.get(place - start) != Some(&false)) {
                variant.values[values.end] = variant.values[place];
                values.end += 1;
            }
        }
    }

    fn add_call(
        &self,
        site: &mut Site<'_>,
        candidates: Option<&[u8]>,
        calls: &mut Calls,
    ) -> Result<()> {
        let (variant, options) = (&site.variant, &self.options);
        let probabilities = &site.distribution.probabilities;
        let best = place_of_best(probabilities);
        let [first, second] = genotypes(usize::MAX).nth(best).unwrap_or_default();
        let mut genotype_quality = phred(probabilities[best])?.round_ties_even();
        let quality = quality(probabilities)?;
        let first_likelihood = calls.likelihoods.len();
        for &probability in probabilities {
            calls.likelihoods.push(likelihood(probability)?);
        }

        let info = |key| find(&variant.info, &variant.values, key);
        let region = match info(b"PS_CONTIG") {
            [Scalar::Text(text @ [_, ..]), ..] => Some(PhasedRegion::parse(text)?),
            _ => None,
        };
        let haplotypes = info(b"ALT_PS");
        let (is_phased, genotype) = match (haplotypes.get(first), haplotypes.get(second)) {
            (Some(Scalar::Int(1)), Some(Scalar::Int(2))) if region.is_some() => {
                (true, [first, second])
            }
            (Some(Scalar::Int(2)), Some(Scalar::Int(1))) if region.is_some() => {
                (true, [second, first])
            }
            _ => (false, [first, second]),
        };
        let mut genotype = genotype.map(|allele| allele as i32);

        let depths = find(&variant.format, &variant.values, b"AD").iter();
        let depth: i64 =
            depths.map(|it| if let Scalar::Int(it) = *it { it.into() } else { 0 }).sum();
        let filter = if depth == 0 {
            (genotype, genotype_quality) = ([-1, -1], 0.0);
            calls.likelihoods.truncate(first_likelihood);
            calls.likelihoods.extend([0.0, 0.0]);
            Filter::NoCall
        } else if best == 0 {
            if genotype_quality < options.cnn_homref_call_min_gq {
                genotype = [-1, -1];
            }
            Filter::RefCall
        } else if quality < options.qual_filter {
            Filter::LowQual
        } else {
            Filter::Pass
        };

        let start = calls.bytes.len();
        put_site(&mut calls.bytes, variant, quality, candidates);
        let middle = calls.bytes.len();
        self.put_fields(&mut calls.bytes, variant, genotype_quality as i32);
        let numbered_region = region.filter(|_| is_phased && !options.is_beta());
        calls.calls.push(Call {
            key: SortKey {
                contig: site.predictions[0].contig(),
                start: variant.start,
                end: variant.end,
            },
            alternates: variant.alternates.len(),
            filter,
            genotype,
            is_phased,
            phase_set: numbered_region.map(PhasedRegion::phase_set).transpose()?,
            region,
            starts_phase_set: matches!(info(b"FIRST_VARIANT_IN_BLOCK"), [Scalar::Bool(true), ..]),
            site: start..middle,
            fields: middle..calls.bytes.len(),
            likelihoods: first_likelihood..calls.likelihoods.len(),
        });
        Ok(())
    }

    /// The fields of the call that no later step changes. Of two entries, the later counts.
    fn put_fields(&self, out: &mut Vec<u8>, variant: &FlatVariant<'_>, genotype_quality: i32) {
        for Entry { key, values } in &variant.format {
            put_scalars(out, call::INFO, key, &variant.values[values.clone()]);
        }
        put_scalars(out, call::INFO, b"GQ", &[Scalar::Int(genotype_quality)]);
        if let Some(kind) = methylation_type(find(&variant.format, &variant.values, b"MF")) {
            put_scalars(out, call::INFO, b"MT", &[Scalar::Text(kind)]);
        }
        put_text(out, call::SAMPLE, &self.sample);
    }
}

/// The fields of the variant that no later step changes. Its INFO is for this program alone.
fn put_site(out: &mut Vec<u8>, site: &FlatVariant<'_>, quality: f64, candidates: Option<&[u8]>) {
    site.names.iter().for_each(|name| put_bytes(out, variant::NAMES, name));
    put_text(out, variant::REFERENCE, site.reference);
    site.alternates.iter().for_each(|allele| put_bytes(out, variant::ALTERNATES, allele));
    put_quality(out, quality);
    if let Some(candidates) = candidates {
        put_scalars(out, variant::INFO, b"CANDIDATES", &[Scalar::Text(candidates)]);
    }
    put_integer(out, variant::END, site.end);
    put_text(out, variant::CONTIG, site.contig);
    put_integer(out, variant::START, site.start);
}

fn are_equal(one: &Prediction<'_>, other: &Prediction<'_>) -> bool {
    (one.head.alleles, one.head.probabilities) == (other.head.alleles, other.head.probabilities)
        && Variant::decode(one.variant).ok() == Variant::decode(other.variant).ok()
}

/// The values of a field, which are none if it is absent.
fn find<'v, 'a>(entries: &[Entry<'_>], values: &'v [Scalar<'a>], key: &[u8]) -> &'v [Scalar<'a>] {
    entries
        .iter()
        .rfind(|entry| entry.key == key)
        .map_or(&[], |entry| &values[entry.values.clone()])
}

/// Removes the bases in which all alleles end, and leaves each at least one.
fn trim(variant: &mut FlatVariant<'_>) {
    while let [kept @ .., last] = variant.reference
        && !kept.is_empty()
        && variant.alternates.iter().all(|allele| allele.len() > 1 && allele.ends_with(&[*last]))
    {
        variant.reference = kept;
        variant.alternates.iter_mut().for_each(|allele| *allele = &allele[..allele.len() - 1]);
    }
    variant.end = variant.start + variant.reference.len() as i64;
}

fn methylation_type(fractions: &[Scalar<'_>]) -> Option<&'static [u8]> {
    let any = |holds: fn(f64) -> bool| {
        fractions.iter().any(|it| holds(if let Scalar::Number(it) = *it { it } else { 0.0 }))
    };
    if !any(|fraction| fraction > 0.0) {
        None
    } else if !any(|fraction| fraction >= 0.8) {
        Some(b"0/0")
    } else if any(|fraction| fraction <= 0.2) {
        Some(b"0/1")
    } else {
        Some(b"1/1")
    }
}

fn place(variant: &FlatVariant<'_>) -> String {
    format!("the site at {} {}", quoted(variant.contig), variant.start + 1)
}
