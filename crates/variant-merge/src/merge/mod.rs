//! Sorted shards to one file.

pub(crate) mod batch;
pub(crate) mod inputs;
pub(crate) mod merger;
mod options;
mod reader;
pub(crate) mod shard;

use std::io::Write;
use std::sync::Arc;

use feedline_io::records::Framing as _;
use feedline_io::text::Json;
use feedline_io::{BufferPool, Location, Output};
use feedline_tfrecord::Framing;
pub use options::{MergeOptions, OutputFormat};
pub use reader::MergeReader;

use self::batch::{InOrder, MergedRecords, Payload};
use self::inputs::{Opened, Request};
use self::merger::Merger;
use self::shard::Order;
use crate::message::FlatVariant;
use crate::overwrite::check_output;
use crate::source::Form;
use crate::vcf::{Fidelity, LineEditor, OmittedFields, VcfFile};
use crate::{Context, Contigs, Header, Input, InputSet, Result, Variant, VcfWriteOptions};

/// What [`merge`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MergeCounts {
    /// Inputs read.
    pub shards: usize,
    /// Records written.
    pub records: u64,
}

/// Merges sorted shards, each a TFRecord, a VCF or a BCF, into one file. `-` is standard output.
///
/// The order is that of [`MergeReader`]. The file, with the index of a `.vcf.gz`, appears only if
/// every shard was sound to its end.
///
/// From VCF to VCF a line is copied as it is. A value that another format would change is an error,
/// unless the options are [`lossy`](VcfWriteOptions::lossy).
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
    let format = options.format.map_or_else(|| OutputFormat::for_output(path), Ok)?;
    let write = VcfWriteOptions { is_bcf: format == OutputFormat::Bcf, ..options.write.clone() };
    let compression = write.compression_of(path)?;
    let contigs = options.given_contigs(context)?;
    shards.check_shards(options.some_shards, context)?;
    let is_copy = format == OutputFormat::TfRecord
        && matches!(&shards[..], [only] if Form::of(only).is_ok_and(|form| !form.is_lines()))
        && options.regions.is_none();
    check_output(path, shards, options.reference.as_ref(), is_copy, options.force)?;
    let is_lines = matches!(format, OutputFormat::Vcf | OutputFormat::Bcf);
    let request = Request {
        fidelity: (!is_lines).then_some(Fidelity::Restored),
        declares_lines: write.writes_bcf(path),
        ..options.request(contigs.as_ref())
    };
    let records = request.run([(shards, Order::ByStartAndEnd)], &[path], context, |opened| {
        let Opened { mergers: [merger], header, omitted, .. } = opened;
        let create = || Output::create(path, context)?.compressed(compression, write.level);
        match header {
            Some(header) => {
                let file = VcfFile::create(path, &header, &write, request.undeclared(), context)?;
                write_lines(merger, &header, omitted.as_ref(), write.round_qual, file, context)
            }
            None if format == OutputFormat::Jsonl => {
                write_records(merger, create()?, put_json_line, context)
            }
            None => write_records(merger, create()?, put_frame, context),
        }
    })?;
    Ok(MergeCounts { shards: shards.len(), records })
}

/// Merges into a VCF in a temporary file, from which a table can be read.
pub fn merge_to_temporary(
    shards: &InputSet,
    options: &MergeOptions,
    context: &Context,
) -> Result<Input> {
    let contigs = options.given_contigs(context)?;
    shards.check_shards(options.some_shards, context)?;
    let (request, round_qual) = (options.request(contigs.as_ref()), options.write.round_qual);
    request.run([(shards, Order::ByStartAndEnd)], &[], context, |opened| {
        let Opened { mergers: [merger], header, omitted, .. } = opened;
        let (header, stored) =
            (header.expect("lines were asked for"), feedline_io::temp_file(context)?);
        let output = Output::from_writer("a temporary file", stored.try_clone()?, context);
        let file = VcfFile::temporary(output, &header, round_qual, request.undeclared(), context)?;
        write_lines(merger, &header, omitted.as_ref(), round_qual, file, context)?;
        Input::from_read_at("the merged variants", stored)
    })
}

impl MergeOptions {
    pub(crate) fn given_contigs(&self, context: &Context) -> Result<Option<Contigs>> {
        match (&self.contigs, &self.reference) {
            (None, Some(reference)) => Contigs::from_reference(reference, context).map(Some),
            (contigs, _) => Ok(contigs.clone()),
        }
    }

    /// A request for lines.
    pub(crate) fn request<'a>(&'a self, contigs: Option<&'a Contigs>) -> Request<'a> {
        Request {
            header: self.header.as_ref(),
            contigs,
            sample: self.sample.as_deref(),
            regions: self.regions.as_ref(),
            is_lossy: self.write.lossy,
            ..Request::default()
        }
    }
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
    let (mut records, buffers) = (0, Arc::new(BufferPool::default()));
    let encode = |batch: MergedRecords| {
        let mut bytes = buffers.empty();
        bytes.reserve(batch.bytes() + 16 * batch.len());
        batch.for_each(|payload, ()| put(payload.bytes(), &mut bytes))?;
        Ok((bytes, batch.len() as u64))
    };
    batch::run(InOrder::new(merger), context, encode, |(bytes, count)| {
        records += count;
        Ok(output.write_all(&bytes)?)
    })?;
    output.finish()?;
    Ok(records)
}

fn write_lines(
    merger: Merger,
    header: &Header,
    omitted: Option<&OmittedFields>,
    round_qual: bool,
    mut file: VcfFile,
    context: &Context,
) -> Result<u64> {
    let encoding = file.encoding().clone();
    let encode = |batch: MergedRecords| {
        let mut formatter = encoding.formatter(header, batch.bytes() + batch.len());
        let (mut variant, mut editor) = (FlatVariant::default(), LineEditor::default());
        batch.for_each(|payload, ()| match payload {
            Payload::Message(bytes) => {
                variant.decode_site(bytes).and_then(|()| formatter.push(&mut variant))
            }
            Payload::Line(mut line, key) => {
                if omitted.is_some() || round_qual {
                    editor.load(line, omitted);
                    if round_qual {
                        editor.round_quality();
                    }
                    line = editor.text();
                }
                formatter.copy(line, key.start..key.end);
                Ok(())
            }
        })?;
        encoding.seal(formatter.lines)
    };
    batch::run(InOrder::new(merger), context, encode, |piece| file.append(piece))?;
    let records = file.lines();
    file.finish()?;
    Ok(records)
}
