//! VCF and BCF, and DeepVariant's records in a TFRecord.

use std::io::Write;
use std::sync::Arc;

use feedline_columns::{Inference, Schema, Sink, Source};
use feedline_io::options::{Declaration, Options};
use feedline_io::text::Json;
use feedline_io::{Error, ErrorKind, InputSet, Location, Result};
use feedline_tfrecord::Framing;
use feedline_variant_merge::{
    CallVariantsOutput, LineSink, MergeOptions, OutputFormat, Variant, VariantReadOptions,
    VariantSource, VariantSummary, VcfReader, VcfWriteOptions, merge, merge_to_temporary,
    sniff_bcf, sniff_vcf,
};

use super::framed;
use crate::content::{PayloadCodec, PayloadRows, codec, payload_rows};
use crate::{
    Content, Context, DataFiles, Details, Evidence, Format, FormatName, Formats, ReadOptions,
    Target, Verbatim, VerbatimRequest, WriteOptions,
};

/// A quick look reads so many variants.
const SAMPLED: u64 = 200_000;

pub(crate) struct VariantLines(FormatName);

pub(crate) const VCF: VariantLines = VariantLines(FormatName::VCF);
pub(crate) const BCF: VariantLines = VariantLines(FormatName::BCF);

pub(super) const CODECS: &[PayloadCodec] = &[
    codec!(Variant, Variant, Variant::sniff, framed::decoder::<Framing>(table)),
    codec!(CallVariantsOutput, CallVariantsOutput, CallVariantsOutput::sniff, None),
];

payload_rows!(VariantSource);

fn table(data: &DataFiles, inputs: InputSet) -> Result<Arc<dyn PayloadRows>> {
    Ok(Arc::new(VariantSource::open(inputs, &data.options_as()?, data.context())?))
}

/// Merges sorted shards of variants into one file, and gives the number of records.
///
/// It is [`feedline_variant_merge::merge`], but a name such as `x.parquet` gives their table.
pub fn merge_variants(
    shards: InputSet,
    output: impl Into<Location>,
    options: &MergeOptions,
    context: &Context,
) -> Result<u64> {
    let (output, mut settings) = (output.into(), options.settings());
    let is_stated =
        settings.names().any(|name| name == "to") || OutputFormat::of(output.path()).is_some();
    if is_stated
        || Formats::new().for_path(output.path()).is_none_or(|it| it == FormatName::TFRECORD)
    {
        return Ok(merge(shards, output, options, context)?.records);
    }
    settings.remove("index");
    let mut write = WriteOptions::new();
    write.take(&mut settings)?;
    let target = Target::new(output, &write, context)?;
    target.check_inputs(&shards, || Ok(false))?;
    let merged = merge_to_temporary(&shards, options, context)?;
    DataFiles::from_inputs(merged, &ReadOptions::new(), context)?.convert(target)
}

/// The fields of each Variant that `cat` prints, unless it prints rows of the table. Where the
/// wanted names could be either, it prints the records if it `prefers_records`.
pub(super) fn wanted_fields(
    data: &DataFiles,
    prefers_records: bool,
) -> Result<Option<Vec<&'static str>>> {
    let Some(names) = data.wanted_columns() else {
        return Ok(prefers_records.then(|| Variant::FIELDS.into()));
    };
    let field =
        |name: &String| Variant::FIELDS.into_iter().find(|it| it.eq_ignore_ascii_case(name));
    let is_column = |name: &String| {
        name.contains('.') || VariantSource::PLAIN_COLUMNS.contains(&&*name.to_lowercase())
    };
    if let Some(name) = names.iter().find(|name| field(name).is_none() && !is_column(name)) {
        let known = VariantSource::PLAIN_COLUMNS.into_iter().chain(Variant::FIELDS);
        return Err(Error::new(ErrorKind::Schema, format!("a variant has no field {name:?}"))
            .suggest(name, known));
    }
    let fields: Option<Vec<_>> = names.iter().map(field).collect();
    Ok(fields.filter(|_| prefers_records || !names.iter().all(is_column)))
}

fn has_regions(data: &DataFiles) -> bool {
    data.options().settings().names().any(|name| name == "regions")
}

/// What `inspect` says of variants in any form, or of DeepVariant's predictions.
pub(super) fn describe(data: &DataFiles, exact: bool) -> Result<Details> {
    let (inputs, context) = (data.inputs().clone(), data.context());
    let summary = if exact {
        VariantSummary::exact(inputs, context)?
    } else {
        VariantSummary::sampled(inputs, SAMPLED, context)?
    };
    let contigs =
        summary.contigs.iter().map(|(name, records)| serde_json::json!({ name: records }));
    let are_predictions = data.content() == Some(Content::CallVariantsOutput);
    let counts = [("calls", summary.calls.into()), ("reference_blocks", summary.blocks.into())];
    let details = counts.into_iter().filter(|_| !are_predictions).chain([
        ("contigs", contigs.collect()),
        ("samples", summary.samples.into()),
        ("sorted", summary.is_sorted.into()),
    ]);
    // The summary is of all records, whichever the table has.
    let is_of_table = data.is_as_stored() && !has_regions(data);
    Ok(Details {
        rows_read: is_of_table.then_some((summary.records, summary.is_exact)),
        ..Details::of(details)
    })
}

impl VariantLines {
    fn output_format(name: FormatName) -> Option<OutputFormat> {
        [(FormatName::VCF, OutputFormat::Vcf), (FormatName::BCF, OutputFormat::Bcf)]
            .into_iter()
            .find_map(|(known, format)| (known == name).then_some(format))
    }

    /// Prints each line as the `Variant` record that it stands for.
    fn cat_records(
        data: &DataFiles,
        names: &[&str],
        mut limit: u64,
        out: &mut dyn Write,
    ) -> Result<()> {
        let mut line = Vec::new();
        for input in data.inputs().iter() {
            let mut reader = VcfReader::from_input(input, data.context())?;
            while limit > 0
                && let Some(variant) = reader.read()?
            {
                line.clear();
                variant.decode()?.write_fields(names, &mut Json::new(&mut line));
                line.push(b'\n');
                out.write_all(&line)?;
                limit -= 1;
            }
        }
        Ok(())
    }
}

impl Format for VariantLines {
    fn name(&self) -> FormatName {
        self.0
    }

    fn evidence(&self, head: &[u8]) -> Evidence {
        Evidence::Signature.when(if self.is_text() { sniff_vcf(head) } else { sniff_bcf(head) })
    }

    fn source(&self, data: &DataFiles) -> Result<Arc<dyn Source>> {
        Ok(table(data, data.inputs().clone())?)
    }

    fn sink(&self, target: &mut Target, _: &Schema) -> Result<Box<dyn Sink>> {
        let error = target
            .refusal(&format!("{} is written from the whole records of a VCF or a BCF", self.0));
        Err(error.with_hint("`variants merge` also writes it from DeepVariant's records"))
    }

    fn is_text(&self) -> bool {
        self.0 == FormatName::VCF
    }

    fn read_options(&self) -> Vec<Declaration> {
        VariantReadOptions::declarations()
    }

    fn content(&self, _: &DataFiles) -> Option<Content> {
        self.is_text().then_some(Content::Variant)
    }

    fn count(&self, data: &DataFiles) -> Result<u64> {
        let options = data.options_as::<VariantReadOptions>()?.columns([""; 0]);
        let count = |input: &feedline_io::Input| {
            VariantSource::with_lines(
                input.clone().into(),
                &options,
                OutputFormat::Vcf,
                data.context(),
            )?
            .count_rows(data.context())
        };
        data.inputs().iter().map(count).sum()
    }

    fn cat(&self, data: &DataFiles, limit: u64, out: &mut dyn Write) -> Result<()> {
        match wanted_fields(data, data.options().content == Some(Content::Variant))? {
            Some(names) if !has_regions(data) => Self::cat_records(data, &names, limit, out),
            _ => crate::cat::rows(data, limit, out),
        }
    }

    fn index(&self, data: &DataFiles, _force: bool) -> Result<Location> {
        feedline_variant_merge::index(&data.inputs()[0], data.context())
    }

    fn describe(&self, data: &DataFiles, exact: bool) -> Result<Details> {
        describe(data, exact)
    }

    fn verbatim(
        &self,
        data: &DataFiles,
        target: &Target,
        request: &VerbatimRequest,
    ) -> Result<Option<Verbatim>> {
        let Some(format) =
            Self::output_format(target.format()).filter(|_| request.keeps_rows_whole())
        else {
            return Ok(None);
        };
        let mut options = data.options_as::<VariantReadOptions>()?.columns(&request.decoded);
        // What went down a pipe cannot be written again under a fuller header.
        if target.is_direct() && format == OutputFormat::Bcf && data.inputs().size().is_some() {
            options = options.inference(Inference::All);
        }
        let source =
            VariantSource::with_lines(data.inputs().clone(), &options, format, data.context())?;
        Ok(Some(Verbatim::new(Arc::new(source.clone()), move |target, _| {
            let Some(path) = target.path().filter(|_| !target.is_sharded()) else {
                return Err(
                    target.refusal(&format!("{format} is written to one file that has a name"))
                );
            };
            let options: VcfWriteOptions = target.options_as()?;
            Ok(Box::new(LineSink::create(path, format, &source, &options, target.context())?))
        })))
    }
}
