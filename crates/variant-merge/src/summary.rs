//! What a set of variant files holds.

use feedline_io::wire::read_str;
use feedline_io::{CHUNK_BYTES, Pipeline};
use feedline_tfrecord::Reader;

use crate::message::{RawKey, block_allele, visit_samples};
use crate::names::Names;
use crate::source::{Form, Record, ShardFile};
use crate::{CallVariantsOutput, Context, Input, InputSet, Result};

/// The facts of some variant files, each a TFRecord, a VCF or a BCF. A
/// [`CallVariantsOutput`] counts as its variant.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VariantSummary {
    /// Whether every record was read. If not, all that follows is of the sample alone.
    pub is_exact: bool,
    /// Records read.
    pub records: u64,
    /// Records that are not reference blocks.
    pub calls: u64,
    /// Records whose only ALT is `<*>` or `<NON_REF>`.
    pub blocks: u64,
    /// Each contig with its records, in the order in which they were met.
    pub contigs: Vec<(String, u64)>,
    /// The samples, in the order in which they were met.
    pub samples: Vec<String>,
    /// Whether each file keeps each contig's records together, in the order that a merge needs.
    pub is_sorted: bool,
}

impl VariantSummary {
    /// Reads every record, with a thread to each file.
    pub fn exact(inputs: impl Into<InputSet>, context: &Context) -> Result<Self> {
        let inputs = inputs.into();
        context.begin_pass(inputs.size());
        Self::gather(&inputs, None, context)
    }

    /// Reads about so many records in all, from the start of each file. A pipe is not used up.
    pub fn sampled(inputs: impl Into<InputSet>, records: u64, context: &Context) -> Result<Self> {
        let inputs = inputs.into();
        Self::gather(&inputs, Some(records.div_ceil(inputs.len().max(1) as u64)), context)
    }

    fn gather(inputs: &[Input], most_each: Option<u64>, context: &Context) -> Result<Self> {
        let mut total = Tally::default();
        Pipeline::new(inputs.iter().map(Ok), context).run(
            |input| Tally::of(input, most_each, context),
            |tally| {
                total.append(&tally);
                Ok(())
            },
        )?;
        let records = total.counts.iter().sum();
        Ok(Self {
            is_exact: !total.is_partial,
            records,
            calls: records - total.blocks,
            blocks: total.blocks,
            contigs: total.contigs.iter().map(Into::into).zip(total.counts).collect(),
            samples: total.samples.iter().map(Into::into).collect(),
            is_sorted: !total.is_unsorted,
        })
    }
}

#[derive(Default)]
struct Tally {
    contigs: Names,
    counts: Vec<u64>,
    samples: Names,
    blocks: u64,
    last_key: Option<(usize, i64, i64)>,
    is_unsorted: bool,
    is_partial: bool,
}

impl Tally {
    fn of(input: &Input, most: Option<u64>, context: &Context) -> Result<Self> {
        let form = Form::of(input)?;
        let mut start = Reader::new(input.preview()?).with_context(&context.for_new_job());
        let has_predictions = !form.is_lines()
            && start.read().is_ok_and(|it| it.is_some_and(CallVariantsOutput::sniff));
        let stored =
            Box::new(if most.is_some() { input.preview()? } else { input.open(context)? });
        let mut source = ShardFile::open(input.name(), form, stored, CHUNK_BYTES, context)?;
        if has_predictions {
            source = source.of_predictions();
        }
        let mut tally = Self::default();
        for sample in source.header().map_or(&[][..], |header| header.samples()) {
            tally.samples.insert(sample);
        }
        let (mut record, origin) = (0, source.origin.clone());
        while let Some(next) = source.read()? {
            if most == Some(record) {
                tally.is_partial = true;
                break;
            }
            tally.add(&next, form.is_lines()).map_err(|e| origin.locate(next.place, e))?;
            record += 1;
        }
        Ok(tally)
    }

    fn add(&mut self, record: &Record<'_>, is_line: bool) -> Result<()> {
        let RawKey { contig, start, end } = record.key;
        let contig = self.count(read_str(contig)?, 1);
        let key = Some((contig, start, if is_line { 0 } else { end }));
        self.is_unsorted |= key < std::mem::replace(&mut self.last_key, key);
        self.blocks += u64::from(block_allele(record.bytes, is_line)?.is_some());
        if is_line {
            return Ok(());
        }
        visit_samples(record.bytes, |sample| self.samples.place_of(sample).map(drop))
    }

    /// Gives the contig's place.
    fn count(&mut self, contig: &str, records: u64) -> usize {
        let place = self.contigs.find(contig.as_bytes()).unwrap_or_else(|| {
            self.contigs.insert(contig);
            self.counts.push(0);
            self.counts.len() - 1
        });
        self.counts[place] += records;
        place
    }

    fn append(&mut self, other: &Self) {
        for (contig, &records) in other.contigs.iter().zip(&other.counts) {
            self.count(contig, records);
        }
        for sample in other.samples.iter() {
            self.samples.insert(sample);
        }
        self.blocks += other.blocks;
        self.is_unsorted |= other.is_unsorted;
        self.is_partial |= other.is_partial;
    }
}
