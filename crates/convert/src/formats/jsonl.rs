//! JSON Lines.

use std::sync::Arc;

use feedline_columns::{Schema, Sink, Source};
use feedline_io::Result;
use feedline_tables::jsonl::{self, JsonlReadOptions, JsonlSink, JsonlSource};

use super::with_common;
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
        let mut options =
            with_common!(JsonlReadOptions::new(), data).na_values(&data.options().na_values);
        for (name, data_type) in &data.options().column_types {
            options = options.column_type(name, *data_type);
        }
        Ok(Arc::new(JsonlSource::open(data.inputs().clone(), &options, data.context())?))
    }

    fn sink(&self, target: &mut Target, schema: &Schema) -> Result<Box<dyn Sink>> {
        let writer = target.writer()?;
        Ok(Box::new(JsonlSink::new(writer, schema, &target.options().jsonl, target.context())?))
    }

    fn is_text(&self) -> bool {
        true
    }

    fn salvages(&self) -> bool {
        true
    }
}
