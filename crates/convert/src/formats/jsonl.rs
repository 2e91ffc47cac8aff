//! JSON Lines.

use std::sync::Arc;

use feedline_columns::{DataType, Schema, Sink, Source};
use feedline_io::Result;
use feedline_io::options::{Declaration, Options};
use feedline_tables::jsonl::{
    self, JsonlReadOptions, JsonlSink, JsonlSource, JsonlWriteOptions, KeyChoice, VerbatimSource,
};

use crate::{DataFiles, Evidence, Format, FormatName, Target, Verbatim, VerbatimRequest};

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

    fn verbatim(
        &self,
        data: &DataFiles,
        target: &Target,
        request: &VerbatimRequest,
    ) -> Result<Option<Verbatim>> {
        let (read, write) = (data.options(), target.options());
        let changes_values = !read.column_type.is_empty()
            || !read.na_values.is_empty()
            || write.changes_columns()
            || write.is_set("non_finite");
        if target.format() != self.name() || changes_values {
            return Ok(None);
        }
        let VerbatimRequest { decoded, columns, exclude, rename, .. } = request;
        let choice = KeyChoice { columns: columns.as_deref(), exclude, rename };
        let choice = (!request.keeps_rows_whole()).then_some(choice);
        let (inputs, options) = (data.inputs().clone(), data.options_as()?);
        let source = VerbatimSource::open(inputs, &options, decoded, choice, data.context())?;
        Ok(source.map(|source| {
            Verbatim::new(Arc::new(source), |target, schema| {
                Ok(Box::new(JsonlSink::verbatim(target.writer()?, schema, target.context())))
            })
        }))
    }

    fn holds(&self, _: DataType) -> bool {
        true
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
