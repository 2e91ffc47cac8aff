//! Lines of plain text.

use std::sync::Arc;

use feedline_columns::{Schema, Sink, Source};
use feedline_io::Result;
use feedline_io::options::{Declaration, Options};
use feedline_tables::lines::{LinesReadOptions, LinesSink, LinesSource};

use crate::{DataFiles, Format, FormatName, Target};

/// Any text is lines, so nothing in a file tells this format. It is named with `from=`.
pub(crate) struct Lines;

impl Format for Lines {
    fn name(&self) -> FormatName {
        FormatName::LINES
    }

    fn source(&self, data: &DataFiles) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(LinesSource::open(data.inputs().clone(), &data.options_as()?, data.context())?))
    }

    fn sink(&self, target: &mut Target, schema: &Schema) -> Result<Box<dyn Sink>> {
        Ok(Box::new(LinesSink::new(target.writer()?, schema, target.context())?))
    }

    fn is_text(&self) -> bool {
        true
    }

    fn names_all_columns(&self, _data: &DataFiles) -> bool {
        true
    }

    fn read_options(&self) -> Vec<Declaration> {
        LinesReadOptions::declarations()
    }
}
