//! CSV: a table, or with a `.mtd` a matrix.

use std::sync::Arc;

use feedline_columns::{Layout, Schema, Sink, Source};
use feedline_io::{Limit, Result};
use feedline_tables::csv::{self, CsvSink, CsvSource, CsvWriteOptions};

use super::with_common;
use crate::detect::is_text;
use crate::format_name::format_suffix;
use crate::{DataFiles, Evidence, Format, FormatName, Target};

pub(crate) struct Csv;

impl Format for Csv {
    fn name(&self) -> FormatName {
        FormatName::CSV
    }

    fn evidence(&self, head: &[u8]) -> Evidence {
        let is_possible = !head.is_empty() && is_text(head);
        Evidence::Plausible.when(csv::sniff(head)).max(Evidence::Possible.when(is_possible))
    }

    fn source(&self, data: &DataFiles) -> Result<Arc<dyn Source>> {
        let mut options = with_common!(data.options().csv.clone(), data);
        if !data.options().na_values.is_empty() {
            options = options.na_values(&data.options().na_values);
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
        // The sink counts the zeros that it fills in, but could write gigabytes before it refuses.
        let sparse = schema.iter().filter(|field| matches!(field.layout, Layout::Sparse(_)));
        let width = sparse.filter_map(|field| field.layout.width()).fold(0, usize::saturating_add);
        let cells = target.expected_rows().unwrap_or(0).saturating_mul(width as u64);
        target.context().check_limit(Limit::Cells, cells)?;
        #[cfg(feature = "sparse-matrix")]
        if target.holds_matrix() {
            super::text_matrix::declare_csv(target, schema)?;
        }
        let mut options = target.options().csv.clone().delimiter(delimiter(target));
        for (column, names) in target.element_names() {
            options = options.element_names(column, names.clone());
        }
        let options = target.options().header.into_iter().fold(options, CsvWriteOptions::header);
        Ok(Box::new(CsvSink::new(target.writer()?, schema, &options, target.context())?))
    }

    fn is_text(&self) -> bool {
        true
    }

    fn names_elements(&self) -> bool {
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
