//! Calls and reference blocks to a VCF and a gVCF.

mod any_allele;
mod forms;
mod options;
mod splice;
mod writer;

use feedline_io::{Location, Publication};
pub use options::GvcfOptions;
pub(crate) use splice::Splicer;
pub(crate) use writer::GvcfWriter;

use crate::merge::inputs::{Opened, Request};
use crate::merge::shard::Order;
use crate::overwrite::check_outputs;
use crate::reference::Reference;
use crate::vcf::VcfFile;
use crate::{Context, InputSet, Result, VcfWriteOptions};

/// What [`gvcf`] or [`postprocess`](crate::postprocess()) did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GvcfCounts {
    /// Calls read.
    pub calls: u64,
    /// Reference blocks read.
    pub blocks: u64,
    /// Records written to the VCF.
    pub vcf_records: u64,
    /// Calls and pieces of blocks written to the gVCF.
    pub gvcf_records: u64,
}

/// Writes the calls to a VCF, and to a gVCF with the reference blocks cut around them, as
/// DeepVariant's `postprocess_variants` does.
///
/// Calls and blocks are sorted shards, each a TFRecord, a VCF or a BCF. The reference is FASTA, plain or
/// compressed, and needs no index; every block's REF is checked against it. An output whose name
/// ends in `.gz` is BGZF, with an index. All files appear together, or none.
///
/// ```
/// use feedline_variant_merge::{Context, GvcfOptions, InputSet, gvcf};
///
/// # let folder = tempfile::tempdir()?;
/// # let [vcf, g_vcf] = ["out.vcf.gz", "out.g.vcf.gz"].map(|name| folder.path().join(name));
/// # std::env::set_current_dir("tests/vectors/gvcf/splits")?;
/// let calls = InputSet::resolve("calls.tfrecord")?;
/// let blocks = InputSet::resolve("blocks.tfrecord@2.gz")?;
/// let counts = gvcf(calls, blocks, "ref.fa", vcf, g_vcf, &GvcfOptions::new(), &Context::new())?;
/// assert_eq!(counts.vcf_records, counts.calls);
/// # Ok::<(), feedline_variant_merge::Error>(())
/// ```
pub fn gvcf(
    calls: impl Into<InputSet>,
    blocks: impl Into<InputSet>,
    reference: impl Into<Location>,
    vcf: impl Into<Location>,
    gvcf: impl Into<Location>,
    options: &GvcfOptions,
    context: &Context,
) -> Result<GvcfCounts> {
    let outputs = [&vcf.into(), &gvcf.into()];
    write_both(&calls.into(), &blocks.into(), &reference.into(), outputs, options, context)
}

fn write_both(
    calls: &InputSet,
    blocks: &InputSet,
    reference: &Location,
    outputs: [&Location; 2],
    options: &GvcfOptions,
    context: &Context,
) -> Result<GvcfCounts> {
    check_outputs(&outputs, &[&calls[..], &blocks[..]].concat(), reference, options.force)?;
    [calls, blocks]
        .iter()
        .try_for_each(|inputs| inputs.check_shards(options.some_shards, context))?;
    let reference = Reference::open(reference, context)?;
    let (index, level) = (options.index, options.level);
    let write = VcfWriteOptions { round_qual: true, index, level, ..Default::default() };
    let request = Request {
        header: options.header.as_ref(),
        contigs: Some(reference.contigs()),
        sample: options.sample.as_deref(),
        regions: options.regions.as_ref(),
        is_gvcf: true,
        declares_lines: outputs.iter().any(|path| write.writes_bcf(path)),
        ..Request::default()
    };
    let inputs = [(calls, Order::ByStart), (blocks, Order::ByStartAndEnd)];
    request.run(inputs, &outputs, context, |opened| {
        let Opened { mergers: [calls, blocks], header, omitted, contigs, regions } = opened;
        reference.note_other_lengths(&contigs, context);
        let header = header.expect("lines were asked for");
        let header = header.with_deepvariants(options.somatic.then_some("GERMLINE"))?;
        let splicer = Splicer::new(calls, blocks, regions.map(|it| it.index(&contigs)), context)?;
        let create = |path| VcfFile::create(path, &header, &write, request.undeclared(), context);
        let (vcf, gvcf) = (create(outputs[0])?, create(outputs[1])?);
        let (pass_only, somatic) = (options.pass_only, options.somatic);
        let writer = GvcfWriter { header: &header, omitted: omitted.as_ref(), pass_only, somatic };
        writer.write(splicer, vcf, Some((gvcf, &reference)), Publication::new(context), context)
    })
}
