//! DeepVariant's `postprocess_variants`: from the models' predictions to a VCF and a gVCF.
//!
//! The predictions are sorted first. Threads then call bands of sites, and the calls go on in
//! order, as one more shard, to the merge with the reference blocks.

mod calls;
mod conflicts;
mod options;
mod panel;
mod phase_sets;
mod predictions;
mod probabilities;
mod site;

use std::sync::Arc;

use feedline_io::{Location, Publication};
pub use options::{CandidateColumn, MultiallelicMode, PostprocessOptions, Release};

use self::calls::{CallStream, Calls};
use self::panel::Panel;
use self::phase_sets::PhaseSets;
use self::site::Caller;
use crate::gvcf::{GvcfWriter, Splicer};
use crate::merge::merger::Merger;
use crate::merge::shard::{ContigOrder, Order};
use crate::overwrite::check_outputs;
use crate::reference::Reference;
use crate::source::ShardFile;
use crate::vcf::{Undeclared, VcfFile};
use crate::{
    Context, Contigs, GvcfCounts, Header, Input, InputSet, Regions, Result, VcfWriteOptions, quoted,
};

/// Calls genotypes from the predictions of DeepVariant's `call_variants`, and writes the VCF and
/// the gVCF that its `postprocess_variants` writes, byte for byte.
///
/// `infile` names the shards, which need not be sorted: one file, a glob, `calls@16.tfrecord.gz`,
/// or `calls.tfrecord.gz` for a set of any size. An output whose name ends in `.gz` is BGZF, with
/// an index. All files appear together, or none.
///
/// ```
/// use feedline_variant_merge::{Context, PostprocessOptions, postprocess};
///
/// # let folder = tempfile::tempdir()?;
/// # let [vcf, g_vcf] = ["out.vcf.gz", "out.g.vcf.gz"].map(|name| folder.path().join(name));
/// # std::env::set_current_dir("tests/vectors/postprocess")?;
/// let options = PostprocessOptions::new()
///     .nonvariant_site_tfrecord_path("in/gvcf.tfrecord@3.gz")
///     .gvcf_outfile(g_vcf)
///     .haploid_contigs(["chrX", "chrY"]);
/// let counts = postprocess("in/cnn@4.tfrecord.gz", "ref.fa", vcf, &options, &Context::new())?;
/// assert_eq!(counts.vcf_records, counts.calls);
/// # Ok::<(), feedline_variant_merge::Error>(())
/// ```
pub fn postprocess(
    infile: impl Into<Location>,
    reference: impl Into<Location>,
    outfile: impl Into<Location>,
    options: &PostprocessOptions,
    context: &Context,
) -> Result<GvcfCounts> {
    run(&infile.into(), &reference.into(), &outfile.into(), options, context)
}

fn run(
    infile: &Location,
    fasta: &Location,
    outfile: &Location,
    options: &PostprocessOptions,
    context: &Context,
) -> Result<GvcfCounts> {
    options.check()?;
    let mut shards = predictions::find_shards(infile)?.to_vec();
    if let Some(name) = &options.small_model_cvo_records {
        shards.extend_from_slice(&predictions::find_shards(name)?);
    }
    let shards = InputSet::from_iter(shards);
    let blocks = InputSet::resolve_all(&options.nonvariant_site_tfrecord_path)?;
    let reads = InputSet::resolve_all(&options.phased_reads_input_path)?;
    let others =
        InputSet::resolve_all(options.pon_filtering.iter().chain(&options.par_regions_bed))?;
    let outputs = [
        &options.gvcf_outfile,
        &options.phased_reads_switches_output_path,
        &options.phased_reads_corrected_output_path,
    ];
    let outputs = Vec::from_iter([outfile].into_iter().chain(outputs.into_iter().flatten()));
    let inputs = [&shards[..], &blocks, &reads, &others].concat();
    check_outputs(&outputs, &inputs, fasta, options.force)?;

    // Only the blocks need the bases.
    let reference = (!blocks.is_empty()).then(|| Reference::open(fasta, context)).transpose()?;
    let contigs = match &reference {
        Some(reference) => reference.contigs().clone(),
        None => Contigs::from_reference(fasta, context)?,
    };
    let regions = options.regions.as_ref().map(|regions| regions.load(&contigs, context));
    let regions = regions.transpose()?.map(|regions| regions.index(&contigs));
    let mut publication = Publication::new(context);
    let phase_sets =
        (!reads.is_empty()).then(|| PhaseSets::read(&reads, options, &mut publication, context));
    let phase_sets = phase_sets.transpose()?;
    let panel = options.pon_filtering.as_ref().map(|path| Panel::open(path, &contigs, context));
    let panel = panel.transpose()?;

    context.begin_pass(shards.size().zip(blocks.size()).map(|(calls, blocks)| calls + blocks));
    let order = ContigOrder::Given(contigs.clone());
    let (blocks, _) = ShardFile::open_all(&blocks, None, context)?;
    let blocks = Merger::new(blocks, &order, Order::ByStartAndEnd, None, context)?;
    let sample = match predictions::first_sample(&shards, context)? {
        Some(sample) => Some(sample),
        None => blocks.samples()?.and_then(|samples| samples.into_iter().next()),
    };
    let sample = sample.or(options.sample_name.clone()).unwrap_or_else(|| "default".into());
    if options.sample_name.as_ref().is_some_and(|given| *given != sample) {
        context.note(format!("the sample is {}, as in the records", quoted(&sample)));
    }
    let header = header(&contigs, &sample, options)?;
    let write = VcfWriteOptions {
        round_qual: true,
        index: options.index,
        level: options.level,
        ..Default::default()
    };
    let create = |path| VcfFile::create(path, &header, &write, Undeclared::Ignored, context);
    let (vcf, gvcf) = (create(outfile)?, options.gvcf_outfile.as_ref().map(create).transpose()?);

    let caller = caller(shards, sample, &contigs, options, context)?;
    let sorted = predictions::sort(&caller.shards, &contigs, regions.as_ref(), context)?;
    let bands =
        Arc::new(sorted).map_bands(0..u64::MAX, context, move |_, band, _| caller.call_band(&band));
    let calls = CallStream {
        bands: Some(bands),
        resolves_conflicts: !options.disable_haplotype_resolution,
        panel,
        phase_sets,
        contigs,
        context: context.clone(),
        band: Calls::default(),
        ready: 0..0,
    };
    let calls = vec![ShardFile::made(&infile.to_string(), calls)];
    let calls = Merger::new(calls, &order, Order::ByStart, None, context)?;

    let writer = GvcfWriter {
        header: &header,
        omitted: None,
        pass_only: options.only_keep_pass,
        somatic: options.process_somatic,
    };
    let splicer = Splicer::new(calls, blocks, regions, context)?;
    writer.write(splicer, vcf, gvcf.zip(reference.as_ref()), publication, context)
}

fn caller(
    shards: InputSet,
    sample: String,
    contigs: &Contigs,
    options: &PostprocessOptions,
    context: &Context,
) -> Result<Caller> {
    let mut is_haploid = vec![false; contigs.len()];
    let lists = options.haploid_contigs.iter();
    for name in lists.flat_map(|list| list.split(',')).flat_map(str::split_whitespace) {
        match contigs.position(name) {
            Some(place) => is_haploid[place] = true,
            None => {
                context.note(format!("the reference has no contig {} to be haploid", quoted(name)))
            }
        }
    }
    let read = |path| Regions::read(&Input::from_path(path)?, context)?.load(contigs, context);
    let pseudoautosomal = options.par_regions_bed.as_ref().map(read).transpose()?;
    let pseudoautosomal = pseudoautosomal.map(|regions| regions.index(contigs));
    Ok(Caller { options: options.clone(), shards, sample, is_haploid, pseudoautosomal })
}

/// The release's header, with the lines that the options add.
fn header(contigs: &Contigs, sample: &str, options: &PostprocessOptions) -> Result<Header> {
    let has_normal = options.is_beta() && options.process_somatic;
    let optional = [
        ("GERMLINE", options.process_somatic),
        ("PON", options.pon_filtering.is_some()),
        ("CANDIDATES", options.debug_output_all_candidates == Some(CandidateColumn::Info)),
        ("MI", options.is_beta()),
        ("MID", options.small_model_cvo_records.is_some()),
        ("NDP", has_normal),
        ("NAD", has_normal),
        ("NAF", has_normal),
    ];
    let names = optional.into_iter().filter_map(|(name, is_declared)| is_declared.then_some(name));
    Header::deepvariant(contigs, &[sample])?.with_deepvariants(names)
}
