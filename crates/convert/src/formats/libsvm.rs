//! LIBSVM: labelled vectors, or with a `.mtd` a matrix.

use std::sync::Arc;

use feedline_columns::shared_options::DTYPE;
use feedline_columns::{Schema, Sink, Source};
use feedline_io::Result;
use feedline_io::options::{Declaration, Options};
use feedline_tables::libsvm::{
    self, LibsvmReadOptions, LibsvmSink, LibsvmSource, LibsvmWriteOptions,
};

use crate::{DataFiles, Evidence, Format, FormatName, Target};

pub(crate) struct Libsvm;

impl Format for Libsvm {
    fn name(&self) -> FormatName {
        FormatName::LIBSVM
    }

    fn evidence(&self, head: &[u8]) -> Evidence {
        Evidence::Plausible.when(libsvm::sniff(head))
    }

    fn source(&self, data: &DataFiles) -> Result<Arc<dyn Source>> {
        let options = data.options_as()?;
        #[cfg(feature = "sparse-matrix")]
        if let Some(matrix) = super::text_matrix::libsvm(data, &options)? {
            return Ok(matrix);
        }
        Ok(Arc::new(LibsvmSource::open(data.inputs().clone(), &options, data.context())?))
    }

    fn sink(&self, target: &mut Target, schema: &Schema) -> Result<Box<dyn Sink>> {
        let options = target
            .options_as::<LibsvmWriteOptions>()?
            .features(target.options().labelled_features());
        Ok(Box::new(LibsvmSink::new(target.writer()?, schema, &options, target.context())?))
    }

    fn is_text(&self) -> bool {
        true
    }

    /// The first index, and the width.
    fn guesses_from_all_files(&self) -> bool {
        true
    }

    fn is_for_training(&self) -> bool {
        true
    }

    fn needs_label(&self) -> bool {
        true
    }

    fn holds_weight_and_qid(&self) -> bool {
        true
    }

    fn omits_zeros(&self) -> bool {
        true
    }

    fn read_options(&self) -> Vec<Declaration> {
        LibsvmReadOptions::declarations()
    }

    fn write_options(&self) -> Vec<Declaration> {
        [vec![DTYPE], LibsvmWriteOptions::declarations()].concat()
    }
}
