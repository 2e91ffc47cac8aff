//! From a site's predictions to one distribution over its genotypes.
//!
//! The order of each sum and product is DeepVariant's, since the last bit can change a rounding.

use super::predictions::Prediction;
use super::{CandidateColumn, MultiallelicMode, PostprocessOptions};
use crate::{Result, malformed};

/// No probability counts for more, which keeps qualities at 99 or less.
const MOST_CONFIDENCE: f64 = 1.0 - 1.25e-10;

/// The diploid genotypes of so many alleles, in the order of VCF.
pub(super) fn genotypes(alleles: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..alleles).flat_map(|second| (0..=second).map(move |first| [first, second]))
}

/// The place of the first of the greatest values.
pub(super) fn place_of_best(values: &[f64]) -> usize {
    (0..values.len()).fold(0, |best, place| if values[place] > values[best] { place } else { best })
}

fn checked(probability: f64) -> Result<f64> {
    if (0.0..=1.0).contains(&probability) {
        return Ok(probability);
    }
    Err(malformed(format!("{probability} is no probability")))
}

pub(super) fn phred(probability: f64) -> Result<f64> {
    Ok(-10.0 * (1.0 - checked(probability)?.min(MOST_CONFIDENCE)).log10())
}

pub(super) fn likelihood(probability: f64) -> Result<f64> {
    Ok(checked(probability)?.max(1.0 - MOST_CONFIDENCE).log10())
}

/// The confidence that the genotype is not the first, to seven decimals.
pub(super) fn quality(distribution: &[f64]) -> Result<f64> {
    let sum: f64 = distribution[1..].iter().sum();
    Ok(to_seven_decimals(phred(if sum > 1.0 { 1.0 } else { sum })?))
}

fn to_seven_decimals(value: f64) -> f64 {
    let scaled = value * 1e7;
    // The product is rounded too, which matters only next to a tie.
    if (scaled.fract() - 0.5).abs() > 1e-6 {
        return scaled.round() / 1e7;
    }
    format!("{value:.7}").parse().unwrap_or(value)
}

/// A site's distribution, in vectors that are used again for each.
#[derive(Default)]
pub(super) struct Distribution {
    /// For each genotype of the alleles that are kept.
    pub(super) probabilities: Vec<f64>,
    /// For each allele, REF included: whether it stays in the variant.
    pub(super) is_kept: Vec<bool>,
    scores: Vec<f64>,
}

impl Distribution {
    /// `site` has one prediction for each ALT and for each pair of them, in order.
    pub(super) fn fuse(
        &mut self,
        site: &[Prediction<'_>],
        alternates: usize,
        options: &PostprocessOptions,
    ) -> Result<()> {
        self.probabilities.clear();
        self.is_kept.clear();
        self.is_kept.resize(1 + alternates, true);
        if let [only] = site {
            self.probabilities.extend(only.head.probabilities);
            return Ok(());
        }
        self.prune(site, options.multi_allelic_qual_filter)?;
        let Self { probabilities, is_kept, .. } = self;
        let shows_all = options.debug_output_all_candidates == Some(CandidateColumn::Alt);
        let is_product = options.multiallelic_mode == MultiallelicMode::Product;
        for genotype in genotypes(is_kept.len()) {
            if genotype.iter().all(|&allele| is_kept[allele]) {
                probabilities.push(combine(site, is_kept, genotype, is_product));
            } else if shows_all {
                probabilities.push(0.0);
            }
        }
        if shows_all && is_product && is_kept.contains(&false) {
            // It looks unintended, but this is what DeepVariant does.
            probabilities.fill(0.0);
        } else if probabilities.iter().sum::<f64>() == 0.0 {
            probabilities.fill(1.0);
        }
        if shows_all {
            is_kept.fill(true);
        }
        self.normalise();
        Ok(())
    }

    /// Removes the ALTs whose own prediction is too weak, but never all of them.
    fn prune(&mut self, site: &[Prediction<'_>], least_quality: f64) -> Result<()> {
        self.scores.clear();
        for alone in site.iter().filter(|prediction| prediction.head.alleles[1] < 0) {
            self.scores.push(quality(&alone.head.probabilities)?);
        }
        for (is_kept, &score) in self.is_kept[1..].iter_mut().zip(&self.scores) {
            *is_kept = score >= least_quality;
        }
        self.is_kept[1 + place_of_best(&self.scores)] = true;
        Ok(())
    }

    /// Rules out the heterozygous genotypes of so many alleles.
    pub(super) fn make_haploid(&mut self, alleles: usize) {
        for (probability, [first, second]) in self.probabilities.iter_mut().zip(genotypes(alleles))
        {
            if first != second {
                *probability = 0.0;
            }
        }
        self.normalise();
    }

    fn normalise(&mut self) {
        let sum: f64 = self.probabilities.iter().sum();
        if sum != 0.0 {
            self.probabilities.iter_mut().for_each(|probability| *probability /= sum);
        }
    }
}

/// What the predictions for the alleles that are kept say of a genotype.
fn combine(
    site: &[Prediction<'_>],
    is_kept: &[bool],
    genotype: [usize; 2],
    is_product: bool,
) -> f64 {
    let alternates = genotype.iter().filter(|&&allele| allele > 0).count();
    let votes = site.iter().filter_map(|Prediction { head, .. }| {
        // An absent second ALT becomes REF, which is always kept and never counted.
        let listed = head.alleles.map(|index| (index + 1) as usize);
        let copies =
            genotype.iter().filter(|&allele| *allele > 0 && listed.contains(allele)).count();
        let counts =
            listed.iter().all(|&allele| is_kept[allele]) && (is_product || copies == alternates);
        counts.then(|| head.probabilities[copies])
    });
    if is_product { votes.product() } else { votes.fold(f64::INFINITY, least) }
}

/// Unlike `f64::min`, this lets no NaN go unnoticed.
fn least(one: f64, other: f64) -> f64 {
    if other < one || other.is_nan() { other } else { one }
}

#[cfg(test)]
mod tests {
    #[test]
    fn rounding_is_that_of_decimal_text() {
        for step in (0..990_000_000u32).step_by(99_991) {
            let tie = (f64::from(step) + 0.5) / 1e7;
            for value in [tie, tie.next_up(), tie.next_down(), tie + 3e-8, tie - 1e-12] {
                assert_eq!(Ok(super::to_seven_decimals(value)), format!("{value:.7}").parse());
            }
        }
    }
}
