//! The encoder and datasets on files, which must be read in the way that the encoder needs.

use feedline_batch_iterator::{
    Dataset, DatasetOptions, EncodeOptions, EncodedSource, Encoder, FitOptions, MissingLabel,
};
use feedline_columns::{DataType, Inference, Schema, Source};
use feedline_io::Result;
use feedline_io::options::{Options, Settings};

use crate::selection::is_alike;
use crate::{DataFiles, ReadOptions, Target};

impl DataFiles {
    /// Fits an encoder, which remembers how the files were read.
    pub fn fit(&self, options: &FitOptions) -> Result<Encoder> {
        let options = self.with_own_na(options)?;
        self.for_fitting(&options)?.read(|source| Encoder::fit(&*source, &options, self.context()))
    }

    /// Writes the kept rows, encoded, and gives their number.
    pub fn encode(
        &self,
        encoder: &Encoder,
        options: &EncodeOptions,
        mut target: Target,
    ) -> Result<u64> {
        let mut options = options.clone();
        if !target.written_format().is_for_training() {
            options = options.or_missing_label(MissingLabel::Keep);
        }
        if target.written_format().omits_zeros() {
            options = options.without_zeros();
        }
        if target.options().lossy {
            options = options.lossy(true);
        }
        let data = self.for_scoring(encoder)?.ready_for(&mut target)?;
        data.read(|source| {
            let mut options = options.clone();
            // A trainer would miss them without a word.
            if target.written_format().holds_weight_and_qid() {
                let has_weights =
                    encoder.weights().is_some_and(|it| source.schema().index_of(it).is_some());
                options = options.keep_qid(true);
                options = if has_weights { options.keep_weights(true) } else { options };
            }
            let encoded = EncodedSource::new(source, encoder, &options, self.context())?;
            target.name_elements("features", || encoded.feature_names());
            if let Some(at) = encoded.schema().index_of("levels") {
                let count = encoded.schema()[at].layout.width().unwrap_or(0);
                let columns = encoder.levels().take(count).map(|(column, _)| column.into());
                target.name_elements("levels", || columns.collect());
            }
            data.write(&encoded, &mut target)
        })
    }

    /// Reads the files into a dataset, as its encoder needs them if it has one.
    pub fn dataset(&self, options: &DatasetOptions) -> Result<Dataset> {
        let (encoder, extra, in_place) = options.needs();
        let data =
            encoder.map_or(Ok(self.clone()), |encoder| self.for_encoding_with(encoder, extra))?;
        let mut reading = data.options().clone().random_access(in_place);
        extra.iter().for_each(|column| reading.add_column(column));
        data.with_options(reading).read(|source| Dataset::new(source, options, self.context()))
    }

    /// Fits an encoder and makes a dataset with it, as [`Dataset::fit`] does.
    pub fn fit_dataset(&self, fit: &FitOptions, options: &DatasetOptions) -> Result<Dataset> {
        let (_, extra, in_place) = options.needs();
        // Fitting reads the columns that it ignores as text, which extra ones must not become.
        if !extra.is_empty() {
            let data = self.spooled()?;
            return data.dataset(&options.clone().encoder(&data.fit(fit)?));
        }
        let (fit, reading) = (self.with_own_na(fit)?, self.options().clone());
        let data = self.with_options(reading.random_access(in_place)).for_fitting(&fit)?;
        data.read(|source| Dataset::fit(source, &fit, options, self.context()))
    }

    /// The same files, read as fitting needs them: categories as text, and the others as numbers.
    pub fn for_fitting(&self, options: &FitOptions) -> Result<Self> {
        let data = self.with_na(&ReadOptions::new().with(options)?.na_values);
        let schema = data.first_schema()?;
        Ok(data.typed(&options.input_schema(&schema)?, &schema))
    }

    /// The same files, read as an encoder needs them: its columns, in its types, and as the table
    /// that it was fitted on was read, unless the options say otherwise.
    pub fn for_encoding(&self, encoder: &Encoder) -> Result<Self> {
        self.for_encoding_with(encoder, &[])
    }

    fn for_encoding_with(&self, encoder: &Encoder, extra: &[String]) -> Result<Self> {
        let mut data = self.with_na(encoder.na_values());
        // A `.mtd` settles how its matrix is written.
        if !self.is_matrix() {
            data = data.with_defaults(encoder.conventions().collect())?;
        }
        let mut schema = data.first_schema()?;
        let found = |schema: &Schema| encoder.columns().flat_map(|it| schema.find_path(it)).count();
        // A column may first occur in a later record or file.
        if found(&schema) < encoder.columns().count()
            && !self.format.names_all_columns(self)
            && self.inputs().size().is_some()
        {
            let whole = data.with_options(data.options().clone().inference(Inference::All));
            let widest = whole.first_schema()?;
            if found(&widest) > found(&schema) {
                (data, schema) = (whole, widest);
            }
        }
        let wanted = encoder.input_schema(&schema)?;
        // Columns that the encoder does not use, but that it checks for or passes on.
        let is_looked_at = |name: &&String| {
            let is_label = encoder.is_like_label(name);
            wanted.index_of(name).is_none()
                && (is_label || *name == "qid" && wanted.index_of("features").is_some())
        };
        let others = schema.iter().map(|field| &field.name).filter(is_looked_at);
        let columns = wanted.iter().map(|field| &field.name).chain(others);
        let mut columns = Vec::from_iter(columns.map(String::as_str));
        columns.extend(Vec::from_iter(
            extra.iter().map(String::as_str).filter(|it| !columns.contains(it)),
        ));
        let narrowed = data.options().narrowed(columns);
        Ok(data.with_options(narrowed).typed(&wanted, &schema))
    }

    /// As [`for_encoding`](Self::for_encoding), and with the rows that have no value at all, so
    /// that predictions line up with the table.
    pub fn for_scoring(&self, encoder: &Encoder) -> Result<Self> {
        self.for_encoding(encoder)?
            .with_defaults(Settings::from_iter([("keep_empty_rows", "true")]))
    }

    fn first_schema(&self) -> Result<Schema> {
        Ok(self.without_notes().source()?.schema().clone())
    }

    /// Sets those of the options that the caller has not. A format takes the ones that it has.
    fn with_defaults(&self, mut defaults: Settings) -> Result<Self> {
        let mut options = self.options().clone();
        for name in options.settings().names() {
            defaults.remove(name);
        }
        options.take(&mut defaults)?;
        Ok(self.with_options(options))
    }

    /// The same files, with these spellings of a missing value too.
    fn with_na(&self, spellings: &[String]) -> Self {
        let own = self.options().na_values.iter().filter(|text| !spellings.contains(text));
        self.with_options(self.options().clone().na_values(spellings.iter().chain(own)))
    }

    /// The options of fitting, with the spellings of a missing value that the files are read by.
    fn with_own_na(&self, fit: &FitOptions) -> Result<FitOptions> {
        let data = self.with_na(&ReadOptions::new().with(fit)?.na_values);
        Ok(fit.clone().na_values(&data.options().na_values))
    }

    /// The same files, with the plain columns that were `found` in the types that are `wanted`.
    fn typed(&self, wanted: &Schema, found: &Schema) -> Self {
        let mut options = self.options().clone();
        let filtered = Vec::from_iter(self.selection.filtered());
        for field in wanted.iter() {
            let name = self.options().old_name(&field.name);
            // The encoder takes a `bool` as a number or as a level, but `True` is no number.
            let mut stated = self.options().column_type.iter();
            let is_bool = stated.any(|(given, is)| *is == DataType::Bool && is_alike(given, name));
            // A condition means the same whatever its columns are used for.
            let is_filtered = filtered.iter().any(|filtered| is_alike(filtered, name));
            let is_plain =
                found.index_of(&field.name).is_some_and(|at| found[at].data_type.is_plain());
            if is_plain && !is_bool && !is_filtered {
                options = options.column_type(name, field.data_type);
            }
        }
        self.with_options(options)
    }
}
