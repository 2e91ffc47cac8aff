//! VCF, read as the Variants that it stands for. Writing one takes a header, and is the merge's job.

use std::io::Write;
use std::sync::Arc;

use feedline_columns::{Schema, Sink, Source};
use feedline_io::text::Json;
use feedline_io::{Error, ErrorKind, Result};
use feedline_variant_merge::{Variant, VariantSummary, VariantView, VcfReader, sniff_vcf};

use super::framed::no_table;
use crate::content::{PayloadCodec, codec};
use crate::{Content, DataFiles, Details, Evidence, Format, FormatName, Target};

/// A quick look reads so many variants.
const SAMPLED: u64 = 200_000;

pub(crate) struct Vcf;

/// Hands `visit` each of the first `limit` records, and gives their number.
fn for_each(
    data: &DataFiles,
    limit: u64,
    mut visit: impl FnMut(VariantView<'_>) -> Result<()>,
) -> Result<u64> {
    let mut count = 0;
    for input in data.inputs().iter() {
        let mut reader = VcfReader::from_input(input, data.context())?;
        while count < limit
            && let Some(variant) = reader.read()?
        {
            visit(variant)?;
            count += 1;
        }
    }
    Ok(count)
}

pub(super) const CODECS: &[PayloadCodec] = &[codec!(Variant, Variant, Variant::sniff, None)];

/// The fields of a Variant that `cat` prints.
pub(super) fn wanted_fields(data: &DataFiles) -> Result<Vec<&'static str>> {
    let find = |name: &String| {
        Variant::FIELDS.into_iter().find(|field| field.eq_ignore_ascii_case(name)).ok_or_else(
            || {
                Error::new(ErrorKind::Schema, format!("a variant has no field {name:?}"))
                    .suggest(name, Variant::FIELDS)
            },
        )
    };
    let names = data.wanted_columns();
    names.map_or(Ok(Variant::FIELDS.into()), |names| names.iter().map(find).collect())
}

/// What `inspect` says of variants, in a VCF or a TFRecord.
pub(super) fn describe(data: &DataFiles, exact: bool) -> Result<Details> {
    let (inputs, context) = (data.inputs().clone(), data.context());
    let summary = if exact {
        VariantSummary::exact(inputs, context)?
    } else {
        VariantSummary::sampled(inputs, SAMPLED, context)?
    };
    let contigs =
        summary.contigs.iter().map(|(name, records)| serde_json::json!({ name: records }));
    let details = [
        ("calls", summary.calls.into()),
        ("reference_blocks", summary.blocks.into()),
        ("contigs", contigs.collect()),
        ("samples", summary.samples.into()),
        ("sorted", summary.is_sorted.into()),
    ];
    Ok(Details { rows_read: Some((summary.records, summary.is_exact)), ..Details::of(details) })
}

impl Format for Vcf {
    fn name(&self) -> FormatName {
        FormatName::VCF
    }

    fn evidence(&self, head: &[u8]) -> Evidence {
        Evidence::Signature.when(sniff_vcf(head))
    }

    fn source(&self, data: &DataFiles) -> Result<Arc<dyn Source>> {
        Err(no_table(data.inputs()[0].name()))
    }

    fn sink(&self, target: &mut Target, _: &Schema) -> Result<Box<dyn Sink>> {
        Err(no_table(&target.name().to_string()))
    }

    fn is_text(&self) -> bool {
        true
    }

    fn content(&self, _: &DataFiles) -> Option<Content> {
        Some(Content::Variant)
    }

    fn verify(&self, data: &DataFiles) -> Result<u64> {
        for_each(data, u64::MAX, |_| Ok(()))
    }

    fn cat(&self, data: &DataFiles, limit: u64, out: &mut dyn Write) -> Result<()> {
        let (names, mut line) = (wanted_fields(data)?, Vec::new());
        let printed = for_each(data, limit, |variant| {
            line.clear();
            variant.decode()?.write_fields(&names, &mut Json::new(&mut line));
            line.push(b'\n');
            Ok(out.write_all(&line)?)
        });
        printed.map(drop)
    }

    fn describe(&self, data: &DataFiles, exact: bool) -> Result<Details> {
        describe(data, exact)
    }
}
