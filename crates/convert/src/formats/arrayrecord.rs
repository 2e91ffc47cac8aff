//! ArrayRecord, with Examples or any other payloads.

use std::sync::Arc;

use feedline_columns::{Schema, Sink, Source};
use feedline_containers::arrayrecord::{
    self, ArrayRecordSink, ArrayRecordSource, ArrayRecordWriteOptions,
};
use feedline_io::options::{Declaration, Options};
use feedline_io::{Error, ErrorKind, Result};
use feedline_tfrecord::{ExampleReadOptions, ExampleWriteOptions};

use super::framed::takes_payloads;
use super::payloads::is_payloads;
use crate::{Content, DataFiles, Evidence, Format, FormatName, Target, Verbatim, VerbatimRequest};

pub(crate) struct ArrayRecord;

/// What the first payloads suggest. Reading will report damage in its place.
fn guess(payloads: &ArrayRecordSource, data: &DataFiles) -> Option<Content> {
    let sample = payloads.sample(data.context());
    let strings = sample.iter().filter_map(|batch| batch.columns()[0].values().as_strings());
    let guessed = strings.flat_map(|all| all.iter()).find_map(Content::guess);
    guessed.filter(|content| matches!(content, Content::Example | Content::SequenceExample))
}

/// Starts an output of payloads as they are.
fn payload_sink(target: &mut Target) -> Result<ArrayRecordSink> {
    let codec = target.take_codec().map(|name| name.parse()).transpose()?;
    let options =
        codec.into_iter().fold(ArrayRecordWriteOptions::new(), ArrayRecordWriteOptions::codec);
    let options = target.options().level.into_iter().fold(options, ArrayRecordWriteOptions::level);
    ArrayRecordSink::new(target.writer()?, &options)
}

impl Format for ArrayRecord {
    fn name(&self) -> FormatName {
        FormatName::ARRAYRECORD
    }

    fn evidence(&self, head: &[u8]) -> Evidence {
        Evidence::Signature.when(arrayrecord::sniff(head))
    }

    fn source(&self, data: &DataFiles) -> Result<Arc<dyn Source>> {
        let payloads = ArrayRecordSource::open(data.inputs().clone(), data.context())?;
        // A pipe could not be looked at before.
        let known =
            if data.inputs().size().is_some() { data.content() } else { data.options().content };
        match known.or_else(|| guess(&payloads, data)) {
            None | Some(Content::Raw) => Ok(Arc::new(payloads)),
            Some(Content::Example | Content::SequenceExample) => {
                let options = data
                    .options()
                    .spec
                    .iter()
                    .cloned()
                    .fold(data.options_as()?, ExampleReadOptions::spec);
                let options = options.exact(data.options().content.is_none());
                Ok(Arc::new(payloads.examples(&options, data.inference(), data.context())?))
            }
            Some(other) => Err(Error::new(
                ErrorKind::Unsupported,
                format!("ArrayRecord is not read as {other}"),
            )
            .with_hint("convert it to tfrecord with `as=raw` first")),
        }
    }

    fn sink(&self, target: &mut Target, schema: &Schema) -> Result<Box<dyn Sink>> {
        let sink = payload_sink(target)?;
        if is_payloads(schema) {
            return Ok(Box::new(sink));
        }
        Ok(Box::new(sink.examples(schema, &target.options_as()?, target.context())?))
    }

    fn write_options(&self) -> Vec<Declaration> {
        ExampleWriteOptions::declarations()
    }

    fn content(&self, data: &DataFiles) -> Option<Content> {
        let open = |_| ArrayRecordSource::open(data.inputs().clone(), data.context()).ok();
        Some(
            data.inputs()
                .size()
                .and_then(open)
                .and_then(|it| guess(&it, data))
                .unwrap_or(Content::Raw),
        )
    }

    fn verbatim(
        &self,
        data: &DataFiles,
        target: &Target,
        request: &VerbatimRequest,
    ) -> Result<Option<Verbatim>> {
        if !request.keeps_rows_whole()
            || !request.decoded.is_empty()
            || !takes_payloads(data, target)
        {
            return Ok(None);
        }
        let source = Arc::new(ArrayRecordSource::open(data.inputs().clone(), data.context())?);
        Ok(Some(Verbatim::new(source, |target, schema| {
            Arc::clone(target.options().formats.get(target.format())?).sink(target, schema)
        })))
    }

    fn count(&self, data: &DataFiles) -> Result<u64> {
        let payloads = ArrayRecordSource::open(data.inputs().clone(), data.context())?;
        payloads.known_rows().map_or_else(|| payloads.count_rows(data.context()), Ok)
    }
}
