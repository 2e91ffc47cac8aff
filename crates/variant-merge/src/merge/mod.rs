//! Sorted shards to one file.

pub(crate) mod batch;
pub(crate) mod merger;
mod options;
mod reader;
pub(crate) mod shard;

use std::io::Write;

use feedline_io::Location;
use feedline_io::Output;
use feedline_io::records::Framing as _;
use feedline_io::text::Json;
use feedline_tfrecord::Framing;
pub use options::{MergeOptions, OutputFormat};
pub use reader::MergeReader;

use self::batch::{InOrder, MergedRecords};
use self::merger::Merger;
use self::shard::Order;
use crate::message::FlatVariant;
use crate::overwrite::check_output;
use crate::source::ShardFile;
use crate::vcf::VcfFile;
use crate::{Context, Contigs, Error, ErrorKind, Header, InputSet, Result, Variant};

/// What [`merge`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MergeCounts {
    /// Inputs read.
    pub shards: usize,
    /// Records written, which is all that were read.
    pub records: u64,
}

/// Merges sorted shards, each a TFRecord or a VCF, into one file. `-` is standard output.
///
/// The order is that of [`MergeReader`]. The file, with the index of a `.vcf.gz`, appears only if
/// every shard was sound to its end. Fields that a VCF leaves out are reported to the context.
pub fn merge(
    shards: impl Into<InputSet>,
    output: impl Into<Location>,
    options: &MergeOptions,
    context: &Context,
) -> Result<MergeCounts> {
    merge_into(&shards.into(), &output.into(), options, context)
}

fn merge_into(
    shards: &InputSet,
    path: &Location,
    options: &MergeOptions,
    context: &Context,
) -> Result<MergeCounts> {
    let compression = options.write.compression_of(path)?;
    let contigs = match (&options.contigs, &options.reference) {
        (None, Some(reference)) => Some(Contigs::from_reference(reference, context)?),
        (contigs, _) => contigs.clone(),
    };
    shards.check_shards(options.some_shards, context)?;
    context.begin_pass(shards.size());
    let sources = ShardFile::open_all(shards, context)?;
    let format = options.format.unwrap_or_else(|| OutputFormat::of(path.path()));
    let is_copy =
        format == OutputFormat::TfRecord && sources.iter().all(|it| it.header().is_none());
    let reference = options.reference.as_ref().map(Location::from);
    check_output(path, shards, reference.as_ref(), is_copy, options.force)?;
    let header = options.header.as_ref().or_else(|| sources.iter().find_map(ShardFile::header));
    let (header, contigs) = settle_contigs(header, contigs.as_ref(), context)?;
    let merger = Merger::new(sources, &contigs, Order::ByStartAndEnd, context)?;
    let create = || Output::create(path, context)?.compressed(compression, options.write.level);
    let records = match format {
        OutputFormat::TfRecord => write_records(merger, create()?, put_frame, context)?,
        OutputFormat::Jsonl => write_records(merger, create()?, put_json_line, context)?,
        OutputFormat::Vcf => {
            let sample = options.sample.as_deref();
            let header = header.map_or_else(|| default_header(&[&merger], &contigs, sample), Ok)?;
            let file = VcfFile::create(path, &header, &options.write, context)?;
            write_vcf(merger, &header, file, context)?
        }
    };
    Ok(MergeCounts { shards: shards.len(), records })
}

/// The order of contigs, and the header with lines for them if it had none.
pub(crate) fn settle_contigs(
    header: Option<&Header>,
    contigs: Option<&Contigs>,
    context: &Context,
) -> Result<(Option<Header>, Contigs)> {
    match (header, contigs) {
        (Some(header), _) if !header.contigs().is_empty() => {
            Ok((Some(header.clone()), header.contigs().clone()))
        }
        (Some(header), Some(contigs)) => {
            context.note("the header lists no contig, so it gets those of the reference");
            Ok((Some(header.with_contigs(contigs)?), contigs.clone()))
        }
        (None, Some(contigs)) => Ok((None, contigs.clone())),
        (_, None) => Err(Error::new(ErrorKind::Usage, "the order of the contigs is not known")
            .with_hint("give `reference=`, or a `header=` that has ##contig lines")),
    }
}

/// DeepVariant's header, for the samples of the first record that any of the mergers has.
pub(crate) fn default_header(
    mergers: &[&Merger],
    contigs: &Contigs,
    sample: Option<&str>,
) -> Result<Header> {
    let samples = mergers.iter().find_map(|merger| merger.samples().transpose()).transpose()?;
    let samples = samples.unwrap_or_else(|| vec![sample.unwrap_or("default").into()]);
    Header::deepvariant(contigs, &samples)
}

fn put_frame(payload: &[u8], out: &mut Vec<u8>) -> Result<()> {
    Framing::default().encode(out, |out| out.extend_from_slice(payload))
}

fn put_json_line(payload: &[u8], out: &mut Vec<u8>) -> Result<()> {
    Variant::decode(payload)?.write_json(&mut Json::new(out));
    out.push(b'\n');
    Ok(())
}

fn write_records(
    merger: Merger,
    mut output: Output,
    put: impl Fn(&[u8], &mut Vec<u8>) -> Result<()> + Sync,
    context: &Context,
) -> Result<u64> {
    let mut records = 0;
    let encode = |batch: MergedRecords| {
        let mut bytes = Vec::with_capacity(batch.bytes() + 16 * batch.len());
        batch.for_each(|payload, ()| put(payload, &mut bytes))?;
        Ok((bytes, batch.len() as u64))
    };
    batch::run(InOrder::new(merger), context, encode, |(bytes, count)| {
        records += count;
        Ok(output.write_all(&bytes)?)
    })?;
    output.finish()?;
    Ok(records)
}

fn write_vcf(merger: Merger, header: &Header, mut file: VcfFile, context: &Context) -> Result<u64> {
    let encoding = file.encoding();
    let encode = |batch: MergedRecords| {
        let mut formatter = encoding.formatter(header, batch.bytes());
        let mut variant = FlatVariant::default();
        batch.for_each(|payload, ()| {
            variant.decode_site(payload)?;
            formatter.push(&mut variant)
        })?;
        encoding.seal(formatter.lines)
    };
    batch::run(InOrder::new(merger), context, encode, |piece| file.append(piece))?;
    let records = file.lines();
    file.finish()?;
    Ok(records)
}
