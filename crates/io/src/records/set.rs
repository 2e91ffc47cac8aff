//! Records across a set of inputs.

use super::span::SpanChunks;
use super::{Framing, NumberedRecords, PayloadCheck, RecordChunk, RecordFile, RecordReader};
use crate::remote::request_each;
use crate::{
    Compression, Context, Error, ErrorKind, Input, InputSet, Pipeline, Result, Span, Split,
};

/// How far sound headers must go on after a border. The order of streams depends on it.
const BORDER_REACH: usize = 4 << 10;

/// The records of a set of inputs, for parallel and distributed reading.
#[derive(Clone, Debug)]
pub struct RecordSet<F> {
    inputs: InputSet,
    pub(super) framing: F,
    salvage: Option<PayloadCheck>,
    pub(super) chunk_records: usize,
}

impl<F: Framing> RecordSet<F> {
    /// The records of these inputs, in order.
    pub fn new(inputs: impl Into<InputSet>) -> Self {
        Self {
            inputs: inputs.into(),
            framing: F::default(),
            salvage: None,
            chunk_records: usize::MAX,
        }
    }

    /// Puts at most so many records in a chunk, for those that grow a lot when they are decoded.
    #[must_use]
    #[doc(hidden)]
    pub fn with_chunk_records(mut self, most: usize) -> Self {
        self.chunk_records = most.max(1);
        self
    }

    /// Sets the format's options.
    #[must_use]
    pub fn with_framing(mut self, framing: F) -> Self {
        self.framing = framing;
        self
    }

    /// Skips damage, and records that fail `check`, instead of failing. Each stretch skipped is a
    /// note on the context.
    #[must_use]
    pub fn with_salvage(mut self, check: PayloadCheck) -> Self {
        self.salvage = Some(check);
        self
    }

    /// Finds every record, for random access.
    #[doc(hidden)]
    pub fn numbered(&self, context: &Context) -> Result<NumberedRecords<F>> {
        if self.salvage.is_some() {
            return Err(Error::new(ErrorKind::Usage, "salvage cannot give random access")
                .with_hint("convert the input with `salvage=true` first"));
        }
        NumberedRecords::new(&self.inputs, self.framing, context, |input, starts| {
            RecordFile::open(input, self.framing, context)?.scan(|border, _| {
                starts.push(border.offset);
                Ok(())
            })
        })
    }

    /// The inputs.
    pub fn inputs(&self) -> &InputSet {
        &self.inputs
    }

    /// Exactly `count` splits that hold each record once, by the rule of [`Split::plan`].
    ///
    /// Borders are found by walking from header to header, so a payload that looks like a frame
    /// cannot mislead it. A compressed file is never cut.
    pub fn splits(&self, count: usize, context: &Context) -> Result<Vec<Split>> {
        Split::plan(&self.inputs, count, |input, cuts| {
            let mut borders = Vec::new();
            let mut reader = self.configure(RecordReader::from_input(input, context)?);
            if reader.compression()? != Compression::None {
                return Ok(borders);
            }
            while borders.len() < cuts.len()
                && let Some(chunk) = reader.read_chunk()?
            {
                for border in (0..chunk.len()).map(|index| chunk.locator().border(index)) {
                    while cuts.get(borders.len()).is_some_and(|&cut| cut <= border.offset) {
                        borders.push(border);
                    }
                }
            }
            Ok(borders)
        })
    }

    /// Whether an input can be read by [rough](Span::rough) spans.
    pub fn can_cut(input: &Input, _: &Context) -> Result<bool> {
        Ok(F::compression(&input.head(Compression::HEAD)?) == Compression::None)
    }

    /// The records of a split, a buffer's worth at a time: the jobs of a [`Pipeline`].
    pub fn chunks(
        &self,
        split: &Split,
        context: &Context,
    ) -> Result<impl Iterator<Item = Result<RecordChunk<F>>> + Send + use<F>> {
        let (mut set, context) = (self.clone(), context.clone());
        if context.chunk_bytes() == 1 {
            set.chunk_records = 1;
        }
        let spans = self.inputs.spans_ahead(split.spans(self.inputs.len())?, &context);
        Ok(spans.flat_map(move |span| SpanChunks::new(set.clone(), span, context.clone())))
    }

    /// The first records, without using up a pipe: up to `records` from the start of each of up to
    /// `inputs` inputs spread over the set, and about `bytes` from each. Empty inputs are passed over.
    ///
    /// It passes over a record that fails its check, and ends quietly at other damage, which
    /// reading will report in its place.
    #[doc(hidden)]
    pub fn sample(
        &self,
        inputs: usize,
        records: usize,
        bytes: usize,
        context: &Context,
    ) -> Vec<RecordChunk<F>> {
        let start_of = |input: &Input| {
            let reader = input.preview().map(|stream| {
                self.configure(
                    RecordReader::new(stream).with_name(input.name()).with_context(context),
                )
            });
            let (mut start, mut records_left, mut bytes_left) = (Vec::new(), records, bytes);
            for mut chunk in chunks_of(std::iter::once(reader), records).map_while(Result::ok) {
                chunk.truncate(records_left);
                chunk.is_sample = true;
                records_left -= chunk.len();
                bytes_left = bytes_left.saturating_sub(chunk.size());
                start.push(chunk);
                if records_left == 0 || bytes_left == 0 {
                    break;
                }
            }
            start
        };
        self.inputs.follow_budget(context);
        let stretches = self.inputs.chunks(self.inputs.len().div_ceil(inputs.max(1)).max(1));
        let first_filled =
            |inputs: &[Input]| inputs.iter().map(start_of).find(|start| !start.is_empty());
        let is_remote = self.inputs.iter().any(Input::is_remote);
        let starts = request_each(is_remote, stretches, |inputs| Ok(first_filled(inputs)));
        starts.into_iter().flatten().flatten().flatten().collect()
    }

    /// Checks every record, and its payload with `check`, on all threads. Gives their number.
    pub fn verify(
        &self,
        check: impl Fn(&[u8]) -> Result<()> + Send + Sync,
        context: &Context,
    ) -> Result<u64> {
        let mut count = 0;
        Pipeline::new(self.chunks(&Split::ALL, context)?, context).weigh(RecordChunk::size).run(
            |chunk| chunk.for_each(&check).map(|()| chunk.len() as u64),
            |records| {
                count += records;
                Ok(())
            },
        )?;
        Ok(count)
    }

    /// A rough span starts at a frame that others follow, which one inside a payload seldom has.
    pub(super) fn exact(&self, input: &Input, span: Span) -> Result<Span> {
        span.exact(input, BORDER_REACH, |offset, _, mut bytes| {
            if !offset.is_multiple_of(F::ALIGNMENT) || !self.framing.may_start(bytes) {
                return false;
            }
            while let Ok(size) = self.framing.measure(bytes) {
                match usize::try_from(size).ok().and_then(|size| bytes.get(size..)) {
                    Some(rest) => bytes = rest,
                    None => return true,
                }
            }
            false
        })
    }

    pub(super) fn open(
        &self,
        input: &Input,
        span: Span,
        context: &Context,
    ) -> Result<RecordReader<F>> {
        if span.is_whole() {
            return Ok(self.configure(RecordReader::from_input(input, context)?));
        }
        let stream = input.open_range(span.start.offset..span.end.unwrap_or(u64::MAX), context)?;
        let reader = RecordReader::new(stream).with_name(input.name()).with_context(context);
        Ok(self.configure(reader.starting_at(span.start)))
    }

    fn configure(&self, reader: RecordReader<F>) -> RecordReader<F> {
        let reader = reader.with_framing(self.framing);
        match self.salvage {
            Some(check) => reader.salvaging(check),
            None => reader,
        }
    }
}

fn chunks_of<F: Framing>(
    readers: impl Iterator<Item = Result<RecordReader<F>>>,
    most_records: usize,
) -> impl Iterator<Item = Result<RecordChunk<F>>> {
    readers.flat_map(move |reader| {
        let (mut reader, mut failure) = match reader {
            Ok(reader) => (Some(reader), None),
            Err(error) => (None, Some(Err(error))),
        };
        std::iter::from_fn(move || match &mut reader {
            Some(reader) => reader.read_chunk_of(most_records).transpose(),
            None => failure.take(),
        })
    })
}
