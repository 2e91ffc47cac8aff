//! JSON Lines.

use std::sync::Arc;

use feedline_columns::{Schema, Sink, Source};
use feedline_io::Result;
use feedline_io::options::{Declaration, Options};
use feedline_tables::jsonl::{self, JsonlReadOptions, JsonlSink, JsonlSource, JsonlWriteOptions};

use crate::{DataFiles, Evidence, Format, FormatName, Target};

pub(crate) struct Jsonl;

impl Format for Jsonl {
    fn name(&self) -> FormatName {
        FormatName::JSONL
    }

    fn evidence(&self, head: &[u8]) -> Evidence {
        Evidence::Signature.when(jsonl::sniff(head))
    }

    fn source(&self, data: &DataFiles) -> Result<Arc<dyn Source>> {
        let options = data.options_as()?;
        Ok(Arc::new(JsonlSource::open(data.inputs().clone(), &options, data.context())?))
    }

    fn sink(&self, target: &mut Target, schema: &Schema) -> Result<Box<dyn Sink>> {
        let writer = target.writer()?;
        Ok(Box::new(JsonlSink::new(writer, schema, &target.options_as()?, target.context())?))
    }

    fn is_text(&self) -> bool {
        true
    }

    fn read_options(&self) -> Vec<Declaration> {
        JsonlReadOptions::declarations()
    }

    fn write_options(&self) -> Vec<Declaration> {
        JsonlWriteOptions::declarations()
    }
}
