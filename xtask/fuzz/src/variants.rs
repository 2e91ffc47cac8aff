//! Runs the commands on variants, with the inputs that are not fuzzed taken from one small case.

use std::path::{Path, PathBuf};

use feedline::io::{Input, Result};
use feedline::variant_merge::columns::Source;
use feedline::variant_merge::{
    GvcfOptions, MergeOptions, VariantReadOptions, VariantSource, VariantSummary, gvcf, merge,
};

use crate::{Case, scratch, seeds};

pub fn given(name: &str) -> PathBuf {
    seeds::vector_path("variant-merge", "gvcf/splits").join(name)
}

/// Merges, summarises, splices or tabulates a TFRecord, a VCF or a BCF.
pub fn consume(case: &Case, input: Input) -> Result<()> {
    let (reference, options) = (given("ref.fa"), GvcfOptions::new().somatic(case.one_in(3)));
    match case.below(8) {
        1 => VariantSummary::exact(input, &case.context).map(drop),
        2 => splice(case, Some(input), None, &reference, &options),
        3 => splice(case, None, Some(input), &reference, &options),
        4 | 5 => {
            let options = VariantReadOptions::new();
            let options = if case.one_in(2) { options.columns(["dosage", "pos"]) } else { options };
            VariantSource::open(input, &options, &case.context)?.read_all(&case.context).map(drop)
        }
        _ => {
            let output = scratch(case.pick(&["out.vcf", "out.vcf.gz", "out.bcf", "out.jsonl"]));
            let mut options = MergeOptions::new()
                .write(feedline::variant_merge::VcfWriteOptions::new().round_qual(case.one_in(2)));
            if !case.one_in(2) {
                options = options.reference(reference);
            }
            merge(input, output, &options, &case.context).map(drop)
        }
    }
}

pub fn splice(
    case: &Case,
    calls: Option<Input>,
    blocks: Option<Input>,
    reference: &Path,
    options: &GvcfOptions,
) -> Result<()> {
    let calls = calls.unwrap_or_else(|| Input::from_path(given("calls.tfrecord")).unwrap());
    let blocks = blocks.unwrap_or_else(|| Input::from_path(given("blocks.vcf")).unwrap());
    let (vcf, all) = (scratch("out.vcf"), scratch("out.g.vcf"));
    gvcf(calls, blocks, reference, vcf, all, options, &case.context).map(drop)
}
