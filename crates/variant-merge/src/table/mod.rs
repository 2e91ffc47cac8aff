//! Variants as a table: a row for each record, and a column for each field.

mod cells;
mod columns;
mod parts;
mod rows;
mod sink;

use std::fmt;
use std::sync::Arc;

use feedline_columns::shared_options::{COLUMNS, INFERENCE};
use feedline_columns::{Batch, Cut, Extent, Inference, Scan, Schema, Source, Task};
use feedline_io::records::RecordChunk;
use feedline_io::{CHUNK_BYTES, Span, Split};
use feedline_tfrecord::{Framing, RecordSet};
pub use sink::LineSink;

use self::columns::Columns;
use self::rows::RowBuilder;
use crate::merge::inputs::check_samples;
use crate::message::FlatVariant;
use crate::shared_options::REGIONS;
use crate::source::{Form, Record};
use crate::vcf::{Formatter, LineChunk, Lines, Look, Survey};
use crate::{
    Context, Contigs, Error, ErrorKind, Header, InputSet, Limit, OutputFormat, Regions, Result,
};

feedline_io::options! {
    /// How a [`VariantSource`] reads.
    pub struct VariantReadOptions {
        /// Decodes only these columns. They keep the table's order.
        columns: Option<Vec<String>> => COLUMNS,
        /// How much is read to find the fields that the header does not declare.
        inference: Inference => INFERENCE,
        /// Keeps the variants that overlap these regions.
        regions: Option<Regions> => REGIONS,
    }
}

/// VCF, BCF or `Variant` records as a table. Several inputs are read one after the other, and must
/// have the same samples.
///
/// | Column | Holds |
/// |---|---|
/// | `chrom`, `pos`, `end`, `id`, `ref`, `alt`, `qual`, `filter` | The site. `pos` and `end` count from 1, and `alt` is a list |
/// | `info.NAME` | One value if the field's `Number` is 1, a bool for a Flag, and otherwise a list |
/// | `format.NAME` | The same for each sample |
/// | `format.GT`, `format.phased` | Each sample's alleles, with -1 for no call and -2 beyond its ploidy; and whether all are phased |
/// | `dosage` | Each sample's number of alleles that are not REF, or NaN. It is there only if it is asked for |
///
/// ```
/// use feedline_variant_merge::columns::Source;
/// use feedline_variant_merge::{Context, InputSet, Regions, VariantReadOptions, VariantSource};
///
/// let context = Context::new();
/// let options = VariantReadOptions::new().columns(["pos", "format.GT"]).regions(Regions::named(["b:1-100"]));
/// let source = VariantSource::open(InputSet::resolve("tests/vectors/bcf/bcftools.bcf")?, &options, &context)?;
/// assert_eq!(source.header().samples(), ["A", "B"]);
/// assert_eq!(source.read_all(&context)?.rows(), 2);
/// # Ok::<(), feedline_variant_merge::Error>(())
/// ```
#[derive(Clone)]
pub struct VariantSource {
    inputs: InputSet,
    forms: Arc<[Form]>,
    /// The inputs' headers as one, and the same with all that their records add.
    stated: Header,
    header: Header,
    columns: Arc<Columns>,
    regions: Option<Arc<Regions>>,
    options: VariantReadOptions,
}

impl VariantSource {
    /// The columns that are not named after a field.
    #[doc(hidden)]
    pub const PLAIN_COLUMNS: [&str; 9] =
        ["chrom", "pos", "end", "id", "ref", "alt", "qual", "filter", "dosage"];

    /// Reads the headers, and as many records as the options' [`Inference`] asks for.
    pub fn open(
        inputs: impl Into<InputSet>,
        options: &VariantReadOptions,
        context: &Context,
    ) -> Result<Self> {
        Self::open_with(inputs.into(), options, None, context)
    }

    /// The same with each record's line as the first column, for a [`LineSink`] of this format.
    #[doc(hidden)]
    pub fn with_lines(
        inputs: InputSet,
        options: &VariantReadOptions,
        format: OutputFormat,
        context: &Context,
    ) -> Result<Self> {
        Self::open_with(inputs, options, Some(format), context)
    }

    fn open_with(
        inputs: InputSet,
        options: &VariantReadOptions,
        lines_for: Option<OutputFormat>,
        context: &Context,
    ) -> Result<Self> {
        let (mut forms, mut stated) = (Vec::new(), None::<Header>);
        for input in inputs.heads_ahead(context) {
            let form = Form::of(input)?;
            forms.push(form);
            if form.is_lines() {
                let own = Header::read(input, context)?;
                let merged = stated.unwrap_or_else(|| own.clone());
                check_samples(input.name(), &own, &merged)?;
                stated = Some(merged.merged(&own).map_err(|error| error.in_file(input.name()))?);
            }
        }
        let look = if options.inference == Inference::All { Look::All } else { Look::Start };
        let mut survey = Survey::default();
        // Lines that are only copied need no declarations.
        if lines_for != Some(OutputFormat::Vcf)
            || options.columns.as_ref().is_none_or(|it| !it.is_empty())
        {
            survey.add(&inputs, look, true, context)?;
        }
        let samples = survey.samples.as_deref().unwrap_or_default();
        let stated =
            stated.map_or_else(|| Header::deepvariant(&Contigs::default(), samples), Ok)?;
        let header = survey.with_found_contigs(survey.complete(&stated)?)?;
        let cells = header.samples().len().saturating_mul(header.format.types.len());
        context.check_limit(Limit::Columns, cells as u64)?;
        let columns = Columns::new(
            &header,
            survey.genotypes,
            options.columns.as_deref(),
            lines_for.is_some(),
        )?;
        if columns.lacks_wanted && look == Look::Start && inputs.size().is_some() {
            return Self::open_with(
                inputs,
                &options.clone().inference(Inference::All),
                lines_for,
                context,
            );
        }
        let regions =
            options.regions.as_ref().map(|regions| regions.load(stated.contigs(), context));
        let (regions, options) = (regions.transpose()?.map(Arc::new), options.clone());
        Ok(Self {
            inputs,
            forms: forms.into(),
            stated,
            header,
            columns: Arc::new(columns),
            regions,
            options,
        })
    }

    /// A header that declares every field of the table. Its samples are those of the arrays.
    pub fn header(&self) -> &Header {
        &self.header
    }

    fn tasks(
        &self,
        span: Span,
        context: &Context,
    ) -> Result<Box<dyn Iterator<Item = Result<Task>> + Send>> {
        let (this, input) = (self.clone(), &self.inputs[span.input]);
        if !self.forms[span.input].is_lines() {
            let chunks = RecordSet::new(self.inputs.clone()).chunks(&vec![span].into(), context)?;
            return Ok(Box::new(chunks.map(move |chunk| {
                let (chunk, this) = (chunk?, this.clone());
                Ok(Task::new(chunk.size(), move || this.decode_records(&chunk)))
            })));
        }
        // Each row costs a little in every column, however few it has.
        let capacity = context.chunk_bytes().min(64 * CHUNK_BYTES / self.schema().len().max(1));
        let mut reader = parts::open(input, span, self.regions.as_deref(), capacity, context)?;
        Ok(Box::new(std::iter::from_fn(move || {
            let (chunk, this) = (reader.read_chunk().transpose()?, this.clone());
            Some(chunk.map(|chunk| Task::new(chunk.size(), move || this.decode_lines(chunk))))
        })))
    }

    fn decode_lines(&self, mut chunk: LineChunk) -> Result<Batch> {
        let (mut rows, origin, mut places) =
            (RowBuilder::new(&self.columns), chunk.origin.clone(), Vec::new());
        while let Some(record) = chunk.read()? {
            if record.is_in(self.regions.as_deref()) {
                let Record { bytes, key, place } = record;
                rows.push(bytes, key.start..key.end)
                    .map_err(|error| origin.locate(place, error))?;
                places.push(place);
            }
        }
        Ok(rows.finish()?.with_origin(move |row, error| origin.locate(places[row], error)))
    }

    fn decode_records(&self, chunk: &RecordChunk<Framing>) -> Result<Batch> {
        let (batch, records) = self.decode_each(|visit| chunk.for_each(visit))?;
        let locator = chunk.locator().clone();
        Ok(batch.with_origin(move |row, error| locator.locate(records[row], error)))
    }

    /// Decodes payloads from elsewhere by this source's schema. The record of an error is an index.
    #[doc(hidden)]
    pub fn decode<'a>(&self, payloads: impl Iterator<Item = &'a [u8]>) -> Result<Batch> {
        let decoded = self.decode_each(|visit| {
            (0..).zip(payloads).try_for_each(|(at, it)| visit(it).map_err(|e| e.at_record(at)))
        });
        decoded.map(|(batch, _)| batch)
    }

    /// The rows of the wanted payloads, and their indexes. A record's row is that of its line.
    fn decode_each(
        &self,
        for_each: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>,
    ) -> Result<(Batch, Vec<usize>)> {
        let (mut rows, mut lines, mut records) =
            (RowBuilder::new(&self.columns), Lines::default(), Vec::new());
        let mut numbers = 0..;
        for_each(&mut |payload| {
            let (mut variant, number) = (FlatVariant::default(), numbers.next());
            variant.decode_site(payload)?;
            if self
                .regions
                .as_ref()
                .is_some_and(|it| !it.overlaps(variant.contig, variant.start..variant.end))
            {
                return Ok(());
            }
            let empty = std::mem::take(&mut lines).cleared();
            let mut formatter =
                Formatter::new(&self.header, false, Some(ErrorKind::SchemaChanged), empty);
            formatter.push(&mut variant)?;
            lines = formatter.lines;
            lines.check_declared()?;
            records.extend(number);
            rows.push(&lines.text[..lines.text.len() - 1], variant.start..variant.end)
        })?;
        Ok((rows.finish()?, records))
    }
}

impl Source for VariantSource {
    fn schema(&self) -> &Schema {
        &self.columns.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let (this, context) = (self.clone(), context.clone());
        Ok(Scan::new(split.spans(self.inputs.len())?.into_iter().flat_map(move |span| {
            this.tasks(span, &context)
                .unwrap_or_else(|error: Error| Box::new([Err(error)].into_iter()))
        })))
    }

    fn inputs(&self) -> Option<&InputSet> {
        Some(&self.inputs)
    }

    fn extents(&self, _: &Context) -> Result<Vec<Extent>> {
        let mut extents = Extent::of_inputs(&self.inputs, Cut::Never);
        for (extent, form) in extents.iter_mut().zip(&*self.forms).filter(|(it, _)| it.size > 0) {
            extent.cut = match form {
                Form::TfRecord => Cut::Bytes(RecordSet::can_cut),
                Form::Vcf if self.regions.is_none() => Cut::Bytes(parts::can_cut),
                _ => Cut::Never,
            };
        }
        Ok(extents)
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        Ok(self.inputs.fingerprint(&(&self.options.columns, &self.regions, self.schema())))
    }
}

impl fmt::Debug for VariantSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("VariantSource").field(self.schema()).finish()
    }
}
