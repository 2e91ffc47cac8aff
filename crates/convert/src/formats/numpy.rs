//! NumPy's `.npy` and `.npz`.

use std::sync::Arc;

use feedline_columns::shared_options::DTYPE;
use feedline_columns::{DataType, FlatSink, Flattening, Schema, Sink, Source};
use feedline_io::Result;
use feedline_io::options::Declaration;
use feedline_tables::numpy::{
    self, NpySink, NpySource, NpyWriteOptions, NpzSink, NpzSource, NpzWriteOptions,
};

use crate::{DataFiles, Evidence, Format, FormatName, Target};

pub(crate) struct Npy;
pub(crate) struct Npz;

impl Format for Npy {
    fn name(&self) -> FormatName {
        FormatName::NPY
    }

    fn evidence(&self, head: &[u8]) -> Evidence {
        Evidence::Signature.when(numpy::sniff_npy(head))
    }

    fn source(&self, data: &DataFiles) -> Result<Arc<dyn Source>> {
        let options = data.options_as()?;
        Ok(Arc::new(NpySource::open(data.inputs().clone(), &options, data.context())?))
    }

    fn sink(&self, target: &mut Target, schema: &Schema) -> Result<Box<dyn Sink>> {
        let options = NpyWriteOptions::new().features(target.options().labelled_features());
        // Times cannot share an array with other columns.
        let is_alone = schema.len() == 1 && !target.options().changes_columns();
        let flat = Flattening::new(schema, |_| is_alone, target.context())?;
        let sink = NpySink::new(target.writer()?, flat.schema(), &options, target.context())?;
        Ok(Box::new(FlatSink::new(flat, Box::new(sink))))
    }

    fn holds(&self, data_type: DataType) -> bool {
        data_type.is_plain() || numpy::is_numpy_time(data_type)
    }

    fn write_options(&self) -> Vec<Declaration> {
        vec![DTYPE]
    }
}

impl Format for Npz {
    fn name(&self) -> FormatName {
        FormatName::NPZ
    }

    fn evidence(&self, head: &[u8]) -> Evidence {
        Evidence::Signature.when(numpy::sniff_npz(head))
    }

    fn source(&self, data: &DataFiles) -> Result<Arc<dyn Source>> {
        let options = data.options_as()?;
        Ok(Arc::new(NpzSource::open(data.inputs().clone(), &options, data.context())?))
    }

    fn sink(&self, target: &mut Target, schema: &Schema) -> Result<Box<dyn Sink>> {
        let deflate = match target.take_codec().as_deref() {
            None | Some("none") => false,
            Some("gzip" | "zlib" | "deflate" | "zip") => true,
            Some(_) => return Err(target.refusal("npz can only be deflated: ask for gzip")),
        };
        if target.options().level.is_some() {
            return Err(target.refusal("`level=` has no effect on npz"));
        }
        let given = target.options();
        let mut options = NpzWriteOptions::new().deflate(deflate).lossy(given.lossy);
        if given.changes_columns() {
            options = options.features(given.labelled_features());
        }
        Ok(Box::new(NpzSink::new(target.writer()?, schema, &options, target.context())?))
    }

    fn holds(&self, data_type: DataType) -> bool {
        data_type.is_plain() || numpy::is_numpy_time(data_type)
    }

    fn write_options(&self) -> Vec<Declaration> {
        vec![DTYPE]
    }
}
