//! CSV: a table, or with a `.mtd` a matrix.

use std::sync::Arc;

use feedline_columns::{Schema, Sink, Source};
use feedline_io::Result;
use feedline_tables::csv::{self, CsvSink, CsvSource, CsvWriteOptions};

use super::{Evidence, Handler, with_common};
use crate::format::format_suffix;
use crate::{DataFiles, Target};

pub(crate) struct Csv;

impl Handler for Csv {
    fn evidence(&self, head: &[u8]) -> Evidence {
        Evidence::Plausible.when(csv::sniff(head))
    }

    fn source(&self, data: &DataFiles) -> Result<Arc<dyn Source>> {
        let mut options = with_common!(data.options().csv.clone(), data);
        if !data.options().missing.is_empty() {
            options = options.missing(&data.options().missing);
        }
        #[cfg(feature = "sparse-matrix")]
        if let Some(matrix) = super::text_matrix::csv(data, &options)? {
            return Ok(matrix);
        }
        for (name, data_type) in &data.options().column_types {
            options = options.column_type(name, *data_type);
        }
        Ok(Arc::new(CsvSource::open(data.inputs().clone(), &options, data.context())?))
    }

    fn sink(&self, target: &mut Target, schema: &Schema) -> Result<Box<dyn Sink>> {
        let options = target.options().csv.clone().delimiter(delimiter(target));
        let options = target.options().header.into_iter().fold(options, CsvWriteOptions::header);
        Ok(Box::new(CsvSink::new(target.writer()?, schema, &options, target.context())?))
    }

    fn is_text(&self) -> bool {
        true
    }

    fn salvages(&self) -> bool {
        true
    }
}

pub(super) fn delimiter(target: &Target) -> u8 {
    target.options().delimiter.unwrap_or_else(|| match format_suffix(target.name()).as_deref() {
        Some("tsv" | "tab") => b'\t',
        Some("psv") => b'|',
        _ => b',',
    })
}
