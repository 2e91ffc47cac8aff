//! Overlapping calls that no two haplotypes can hold, and the likeliest genotypes that they can.

use super::calls::{Call, Calls};
use super::probabilities::{genotypes, place_of_best};
use crate::{Context, Contigs, Error, ErrorKind, Result, quoted};

/// DeepVariant leaves larger clusters alone.
const MOST_CALLS: usize = 12;
/// About half a minute's work, and days of DeepVariant's.
const MOST_ASSIGNMENTS: u64 = 1 << 27;

/// Resolves and orders each whole cluster, and gives the number of calls in those. Unless the band
/// `is_last`, its last cluster may go on in the next.
pub(super) fn resolve(
    band: &mut Calls,
    is_last: bool,
    contigs: &Contigs,
    context: &Context,
) -> Result<usize> {
    let mut done = 0;
    while done < band.calls.len() {
        let end = done + cluster_length(&band.calls[done..]);
        if end == band.calls.len() && !is_last {
            break;
        }
        if let cluster @ [_, _, ..] = &mut band.calls[done..end] {
            cluster.sort_by_key(|call| copies(call) > 0);
            let mut first = cluster.partition_point(|call| copies(call) == 0);
            while first < cluster.len() {
                let length = cluster_length(&cluster[first..]);
                let calls = &mut cluster[first..first + length];
                if (2..=MOST_CALLS).contains(&length) {
                    settle(calls, &mut band.likelihoods, contigs, context)?;
                }
                first += length;
            }
            cluster.sort_by_key(|call| call.key);
        }
        done = end;
    }
    Ok(done)
}

/// How many of the first calls each start before the end of one before it.
fn cluster_length(calls: &[Call]) -> usize {
    let mut reach = calls[0].key;
    let overlapping = calls[1..].iter().take_while(|Call { key, .. }| {
        let overlaps = key.contig == reach.contig && key.start < reach.end;
        reach.end = reach.end.max(key.end);
        overlaps
    });
    1 + overlapping.count()
}

/// How many of a call's alleles are not REF.
fn copies(call: &Call) -> usize {
    call.genotype.iter().filter(|&&allele| allele > 0).count()
}

/// Whether two haplotypes hold so many copies of the last call, beside those of the calls before
/// it. The most copies at any base are at the start of some call.
fn last_fits(calls: &[Call], copies: &[usize]) -> bool {
    let start = calls[copies.len() - 1].key.start;
    let covering = calls.iter().zip(copies).filter(|(call, _)| call.key.end > start);
    covering.map(|(_, copies)| copies).sum::<usize>() <= 2
}

/// Gives conflicting calls the likeliest genotypes that fit together, if each is also the
/// likeliest for its own call.
fn settle(
    calls: &mut [Call],
    likelihoods: &mut [f64],
    contigs: &Contigs,
    context: &Context,
) -> Result<()> {
    let mut called = [0; MOST_CALLS];
    called.iter_mut().zip(&*calls).for_each(|(count, call)| *count = copies(call));
    if (1..=calls.len()).all(|length| last_fits(calls, &called[..length])) {
        return Ok(());
    }
    let search = Assignments::new(calls, likelihoods);
    if search.count() > MOST_ASSIGNMENTS {
        let (contig, position) =
            (quoted(contigs.name(calls[0].key.contig)), calls[0].key.start + 1);
        let message = format!(
            "the calls that overlap from {contig} {position} allow over {MOST_ASSIGNMENTS} sets of genotypes"
        );
        return Err(Error::new(ErrorKind::Limit, message).with_hint(
            "raise `multi_allelic_qual_filter=`, or use `disable_haplotype_resolution=true`",
        ));
    }
    context.check_cancelled()?;
    let (joint, marginals) = search.best_and_marginals();
    if marginals.iter().map(|marginal| place_of_best(marginal)).eq(joint.iter().copied()) {
        for ((call, marginal), genotype) in calls.iter_mut().zip(marginals).zip(joint) {
            let alleles = genotypes(usize::MAX).nth(genotype).unwrap_or_default();
            call.genotype = alleles.map(|allele| allele as i32);
            likelihoods[call.likelihoods.clone()].copy_from_slice(&marginal);
        }
    }
    Ok(())
}

/// All ways to give each call a genotype so that two haplotypes hold them, in DeepVariant's order,
/// on which the last bits of the sums depend. A genotype is its place in the order of VCF.
struct Assignments<'a> {
    calls: &'a [Call],
    likelihoods: &'a [f64],
    /// For each call, its genotypes with no, one and two copies of ALTs.
    choices: Vec<[Vec<usize>; 3]>,
}

impl<'a> Assignments<'a> {
    fn new(calls: &'a [Call], likelihoods: &'a [f64]) -> Self {
        let place = |first: usize, second: usize| second * (second + 1) / 2 + first;
        let choices = calls.iter().map(|&Call { alternates, .. }| {
            let pairs = (1..=alternates)
                .flat_map(|first| (first..=alternates).map(move |second| place(first, second)));
            [vec![0], (1..=alternates).map(|second| place(0, second)).collect(), pairs.collect()]
        });
        Self { calls, likelihoods, choices: choices.collect() }
    }

    /// Visits each vector of copies that fits and starts with `copies`.
    fn for_each_copies(&self, copies: &mut Vec<usize>, visit: &mut impl FnMut(&[usize])) {
        if copies.len() == self.calls.len() {
            return visit(copies);
        }
        for count in 0..3 {
            copies.push(count);
            if last_fits(self.calls, copies) {
                self.for_each_copies(copies, visit);
            }
            copies.pop();
        }
    }

    /// Visits each assignment with these copies that starts with `chosen`, and its log likelihood.
    fn for_each_with(
        &self,
        copies: &[usize],
        chosen: &mut Vec<usize>,
        score: f64,
        visit: &mut impl FnMut(&[usize], f64),
    ) {
        let next = chosen.len();
        let Some(call) = self.calls.get(next) else { return visit(chosen, score) };
        for &genotype in &self.choices[next][copies[next]] {
            chosen.push(genotype);
            let score = score + self.likelihoods[call.likelihoods.start + genotype];
            self.for_each_with(copies, chosen, score, visit);
            chosen.pop();
        }
    }

    fn for_each(&self, mut visit: impl FnMut(&[usize], f64)) {
        let mut chosen = Vec::new();
        self.for_each_copies(&mut Vec::new(), &mut |copies| {
            self.for_each_with(copies, &mut chosen, 0.0, &mut visit);
        });
    }

    fn count(&self) -> u64 {
        let mut count = 0u64;
        self.for_each_copies(&mut Vec::new(), &mut |copies| {
            let each =
                self.choices.iter().zip(copies).map(|(choices, &it)| choices[it].len() as u64);
            count = count.saturating_add(each.fold(1, u64::saturating_mul));
        });
        count
    }

    /// The likeliest assignment, and each call's log likelihoods summed over all assignments.
    fn best_and_marginals(&self) -> (Vec<usize>, Vec<Vec<f64>>) {
        let table =
            |value| Vec::from_iter(self.calls.iter().map(|it| vec![value; it.likelihoods.len()]));
        let (mut best, mut best_score) = (Vec::new(), f64::NEG_INFINITY);
        let (mut greatest, mut sums) = (table(f64::NEG_INFINITY), table(0.0));
        self.for_each(|chosen, score| {
            if score > best_score {
                (best, best_score) = (chosen.into(), score);
            }
            for (greatest, &genotype) in greatest.iter_mut().zip(chosen) {
                greatest[genotype] = score.max(greatest[genotype]);
            }
        });
        self.for_each(|chosen, score| {
            for ((sums, greatest), &genotype) in sums.iter_mut().zip(&greatest).zip(chosen) {
                sums[genotype] += power_of_ten(score - greatest[genotype]);
            }
        });
        for (logs, sums) in greatest.iter_mut().zip(sums) {
            logs.iter_mut().zip(sums).for_each(|(log, sum)| *log += sum.log10());
            let most = logs[place_of_best(logs)];
            let total = most + logs.iter().map(|log| power_of_ten(log - most)).sum::<f64>().log10();
            logs.iter_mut().for_each(|log| *log = (*log - total).min(0.0));
        }
        (best, greatest)
    }
}

/// The optimiser would call `exp10`, whose last bit is not always that of `pow`.
fn power_of_ten(exponent: f64) -> f64 {
    std::hint::black_box(10f64).powf(exponent)
}
