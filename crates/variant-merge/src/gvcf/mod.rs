//! Calls and reference blocks to a VCF and a gVCF.

mod forms;
mod options;
mod regions;
mod splice;

use feedline_io::{Location, Publication};
pub use options::GvcfOptions;
pub use regions::Regions;

use self::splice::{Lines, SpliceTask, SplicedPart, Splicer};
use crate::merge::batch::{self, MergedRecords};
use crate::merge::merger::Merger;
use crate::merge::shard::Order;
use crate::merge::{default_header, settle_contigs};
use crate::message::FlatVariant;
use crate::overwrite::check_output;
use crate::reference::Reference;
use crate::source::ShardFile;
use crate::vcf::{Piece, VcfEncoding, VcfFile};
use crate::{Context, Error, ErrorKind, Header, InputSet, Result};

/// What [`gvcf`] did.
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
/// Calls and blocks are sorted shards, each a TFRecord or a VCF. The reference is FASTA, plain or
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
    [vcf, gvcf]: [&Location; 2],
    options: &GvcfOptions,
    context: &Context,
) -> Result<GvcfCounts> {
    if vcf.canonical() == gvcf.canonical() && vcf.key() != "/dev/null" {
        let error = Error::new(ErrorKind::Usage, "the VCF and the gVCF are the same file");
        return Err(error.in_file(vcf));
    }
    for output in [vcf, gvcf] {
        check_output(
            output,
            &[&calls[..], &blocks[..]].concat(),
            Some(reference),
            false,
            options.force,
        )?;
    }
    let reference = Reference::open(reference, context)?;
    let (splicer, header) = open_inputs(calls, blocks, &reference, options, context)?;
    let write = crate::VcfWriteOptions {
        round_qual: true,
        index: options.index,
        compression: None,
        level: options.level,
    };
    let mut vcf = VcfFile::create(vcf, &header, &write, context)?;
    let mut gvcf = VcfFile::create(gvcf, &header, &write, context)?;

    let encoder = LineEncoder { header: &header, reference: &reference, options };
    let encodings = (vcf.encoding(), gvcf.encoding());
    let encode = |SpliceTask { lines, calls_read, blocks_read }| {
        let (piece, is_gvcf) = match lines {
            Lines::Vcf(batch) => (encoder.vcf_lines(&batch, encodings.0)?, false),
            Lines::Gvcf(batch) => (encoder.gvcf_lines(&batch, encodings.1)?, true),
        };
        Ok((piece, is_gvcf, calls_read, blocks_read))
    };
    let mut counts = GvcfCounts::default();
    batch::run(splicer, context, encode, |(piece, is_gvcf, calls_read, blocks_read)| {
        counts.calls += calls_read;
        counts.blocks += blocks_read;
        if is_gvcf { gvcf.append(piece) } else { vcf.append(piece) }
    })?;
    (counts.vcf_records, counts.gvcf_records) = (vcf.lines(), gvcf.lines());

    let mut publication = Publication::new(context);
    vcf.stage(&mut publication)?;
    gvcf.stage(&mut publication)?;
    publication.publish()?;
    Ok(counts)
}

fn open_inputs(
    calls: &InputSet,
    blocks: &InputSet,
    reference: &Reference,
    options: &GvcfOptions,
    context: &Context,
) -> Result<(Splicer, Header)> {
    [calls, blocks]
        .iter()
        .try_for_each(|inputs| inputs.check_shards(options.some_shards, context))?;
    context.begin_pass(calls.size().zip(blocks.size()).map(|(calls, blocks)| calls + blocks));
    let (calls, blocks) =
        (ShardFile::open_all(calls, context)?, ShardFile::open_all(blocks, context)?);
    let header = options.header.as_ref().or_else(|| calls.iter().find_map(ShardFile::header));
    let (header, contigs) = settle_contigs(header, Some(reference.contigs()), context)?;
    reference.note_other_lengths(&contigs, context);
    let regions = options.regions.as_ref().map(|regions| regions.resolve(&contigs, context));
    let regions = regions.transpose()?;
    let calls = Merger::new(calls, &contigs, Order::ByStart, context)?;
    let blocks = Merger::new(blocks, &contigs, Order::ByStartAndEnd, context)?;
    let header = match header {
        Some(header) => header,
        None => default_header(&[&calls, &blocks], &contigs, options.sample.as_deref())?,
    };
    let header = if options.somatic { header.with_germline_filter()? } else { header };
    Ok((Splicer::new(calls, blocks, regions, context)?, header))
}

/// Makes the lines of a batch, on any thread.
struct LineEncoder<'a> {
    header: &'a Header,
    reference: &'a Reference,
    options: &'a GvcfOptions,
}

impl LineEncoder<'_> {
    fn vcf_lines(&self, calls: &MergedRecords, encoding: VcfEncoding) -> Result<Piece> {
        let mut formatter = encoding.formatter(self.header, calls.bytes());
        let mut call = FlatVariant::default();
        calls.for_each(|payload, ()| {
            call.decode_site(payload)?;
            if self.options.pass_only && call.filters != [b"PASS"] {
                return Ok(());
            }
            if self.options.somatic {
                forms::mark_germline(&mut call)?;
            }
            formatter.push(&mut call)
        })?;
        encoding.seal(formatter.lines)
    }

    fn gvcf_lines(
        &self,
        parts: &MergedRecords<SplicedPart>,
        encoding: VcfEncoding,
    ) -> Result<Piece> {
        let mut formatter = encoding.formatter(self.header, parts.bytes());
        let (mut variant, mut bases) = (FlatVariant::default(), self.reference.bases());
        parts.for_each(|payload, part| {
            variant.decode_site(payload)?;
            match *part {
                SplicedPart::Call => forms::add_any_allele(&mut variant)?,
                SplicedPart::Block(piece) => forms::narrow(&mut variant, piece, &mut bases)?,
            }
            if self.options.somatic {
                forms::mark_germline(&mut variant)?;
            }
            formatter.push(&mut variant)
        })?;
        encoding.seal(formatter.lines)
    }
}
