//! The encoder on files: a text table must be read in the types that the encoder needs.

use feedline_batch_iterator::{EncodeOptions, EncodedSource, Encoder, FitOptions};
use feedline_columns::{DataType, Schema, Source};
use feedline_io::Result;

use crate::{DataFiles, ReadOptions, Target};

impl DataFiles {
    /// Fits an encoder, which keeps the [missing](crate::ReadOptions::na_values) spellings.
    pub fn fit(&self, options: &FitOptions) -> Result<Encoder> {
        let options = options.clone().na_values(self.with_na_of(options)?.na_values);
        self.for_fitting(&options)?.read(|source| Encoder::fit(&*source, &options, self.context()))
    }

    /// Writes the kept rows, encoded, and gives their number.
    pub fn encode(
        &self,
        encoder: &Encoder,
        options: &EncodeOptions,
        mut target: Target,
    ) -> Result<u64> {
        let data = self.for_encoding(encoder)?.ready_for(&target)?;
        if encoder.label().is_none() {
            self.context().note("the encoder was fitted with no --label, so every label is -1");
        }
        data.read(|source| {
            let encoded = EncodedSource::new(source, encoder, options, self.context())?;
            target.name_elements("features", || encoded.feature_names());
            if encoded.schema().index_of("levels").is_some() {
                let columns = encoder.levels().map(|(column, _)| column.into());
                target.name_elements("levels", || columns.collect());
            }
            data.write(&encoded, &mut target)
        })
    }

    /// The same files, read as fitting needs them: only its columns, and categories as text.
    pub fn for_fitting(&self, options: &FitOptions) -> Result<Self> {
        let data = self.with_options(self.with_na_of(options)?);
        Ok(data.typed(&options.input_schema(data.without_notes().source()?.schema())?))
    }

    /// The same files, read as an encoder needs them: its columns, in its types and with its
    /// spellings of a missing value.
    pub fn for_encoding(&self, encoder: &Encoder) -> Result<Self> {
        let missing = encoder.na_values().iter().chain(&self.options().na_values);
        let data = self.with_options(self.options().clone().na_values(missing));
        Ok(data.typed(&encoder.input_schema(data.without_notes().source()?.schema())?))
    }

    /// The same files with these columns too, if only some are read: the
    /// [extra columns](feedline_batch_iterator::DatasetOptions::extra_columns) of a dataset.
    #[doc(hidden)]
    pub fn with_extra_columns(&self, names: &[String]) -> Result<Self> {
        let Some(chosen) = &self.options().columns else { return Ok(self.clone()) };
        let extra = names.iter().filter(|name| !chosen.contains(name));
        Ok(self.with_options(self.options().clone().columns(chosen.iter().chain(extra))))
    }

    /// The options of reading, with the missing spellings of `fit` too.
    fn with_na_of(&self, fit: &FitOptions) -> Result<ReadOptions> {
        let mut missing = ReadOptions::new().with(fit)?.na_values;
        let own = self.options().na_values.iter().filter(|text| !missing.contains(text));
        missing.extend(Vec::from_iter(own.cloned()));
        Ok(self.options().clone().na_values(missing))
    }

    fn typed(&self, wanted: &Schema) -> Self {
        let options = self.options().clone().columns(wanted.iter().map(|field| &field.name));
        // The encoder takes a `bool` as a number or as a level, but `True` is no number.
        let stated = &self.options().column_type;
        let is_bool = |name: &str| {
            stated
                .iter()
                .any(|(given, is)| *is == DataType::Bool && given.eq_ignore_ascii_case(name))
        };
        let options = (wanted.iter().filter(|field| !is_bool(&field.name)))
            .fold(options, |options, field| options.column_type(&field.name, field.data_type));
        self.with_options(options)
    }
}
