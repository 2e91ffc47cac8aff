//! Inputs whose format is known, and what can be done with any of them.

use std::io::Write;
use std::sync::Arc;

use feedline_columns::{Inference, Source};
use feedline_io::options::Options;
use feedline_io::{Compression, Context, Error, ErrorKind, Input, InputSet, Location, Result};

use crate::detect::detect;
use crate::operations::Effect;
use crate::options::Direction;
use crate::selection::Selection;
use crate::{Content, Format, FormatName, ReadOptions, Target};

/// Files of one format, ready to be read. Opening reads only the start of one file.
#[derive(Clone, Debug)]
pub struct DataFiles {
    inputs: InputSet,
    /// The inputs as they were given, if the above are only some of them, or were unpacked from them.
    given: Option<InputSet>,
    pub(crate) selection: Selection,
    pub(crate) format: Arc<dyn Format>,
    compression: Compression,
    content: Option<Content>,
    /// If the rows go to a target of their own format, the columns that choose, part or rename them.
    pub(crate) copied_by: Option<Vec<String>>,
    /// Whether the rows go to a target that [takes them as stored](Target::takes_stored_forms).
    pub(crate) keeps_stored_forms: bool,
    options: ReadOptions,
    context: Context,
}

impl DataFiles {
    /// Opens files, folders, globs, `name@N` specs or `-`, as [`InputSet::resolve_all`] finds them.
    /// A folder may also be a data set of its own format, such as MDS.
    pub fn open(
        names: impl IntoIterator<Item = impl Into<Location>>,
        options: &ReadOptions,
        context: &Context,
    ) -> Result<Self> {
        Self::from_inputs(Self::resolve_all(names, options)?, options, context)
    }

    /// What [`open`](Self::open) would hand to [`from_inputs`](Self::from_inputs).
    #[doc(hidden)]
    pub fn resolve_all(
        names: impl IntoIterator<Item = impl Into<Location>>,
        options: &ReadOptions,
    ) -> Result<InputSet> {
        crate::claims::resolve_all(&Vec::from_iter(names.into_iter().map(Into::into)), options)
    }

    /// Opens inputs, which may be the caller's readers.
    pub fn from_inputs(
        inputs: impl Into<InputSet>,
        options: &ReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let (inputs, options) = crate::claims::opened(inputs.into(), options, context)?;
        let options = &options;
        let inputs = match options.inference {
            Inference::All => inputs.spooled(context)?,
            _ => inputs,
        };
        inputs.check_shards(options.some_shards, context)?;
        options.check_seed()?;
        let (mut selection, matching) = Selection::new(&inputs, options, context)?;
        let unpacked =
            crate::archive::unpack(matching.as_ref().unwrap_or(&inputs), options, context)?;
        let is_unpacked = unpacked.is_some();
        let (mut inputs, mut given) = match unpacked.or(matching) {
            Some(read) => (read, Some(inputs)),
            None => (inputs, None),
        };
        let (name, compression) = detect(&inputs, options.format, &options.formats, context)?;
        let compression = if is_unpacked { Compression::Zip } else { compression };
        let format = Arc::clone(options.formats.get(name)?);
        if let Some(all) = given.take_if(|_| format.guesses_from_all_files() && !is_unpacked) {
            (inputs, selection.filter) = (all, options.predicate()?);
        }
        let obeyed = selection.for_format(options).check_obeyed_by(&*format, &options.formats);
        obeyed.map_err(|error| error.in_file(inputs[0].name()))?;
        let (mut options, context) = (options.clone(), context.clone());
        #[cfg(feature = "tfrecord")]
        if options.spec.is_some() {
            options.content.get_or_insert(Content::Example);
        }
        let mut data = Self {
            inputs,
            given,
            selection,
            format,
            compression,
            content: None,
            copied_by: None,
            keeps_stored_forms: false,
            options,
            context,
        };
        data.content =
            data.format.content(&data).map(|guess| data.options.content.unwrap_or(guess));
        if data.options.content.is_some() && data.content.is_none() {
            return Err(Error::new(ErrorKind::Usage, format!("{name} has no payloads"))
                .with_hint("`as=` and a spec are for RecordIO and TFRecord"));
        }
        if let (Some(content), None) = (data.content, data.options.format) {
            data.format = Arc::clone(data.options.formats.get(data.format.name_for(content))?);
        }
        // Neither a matrix nor variants can gain a column.
        if data.selection.partitions.is_some() && (data.is_matrix() || !data.is_table()) {
            data.selection.partitions = None;
        }
        Ok(data)
    }

    /// The name of the format.
    pub fn format(&self) -> FormatName {
        self.format.name()
    }

    /// The compression of the first input that is not empty. Each input may have its own.
    pub fn compression(&self) -> Compression {
        self.compression
    }

    /// What the payloads are, if the format is RecordIO or TFRecord.
    pub fn content(&self) -> Option<Content> {
        self.content
    }

    /// The inputs, without the partitions that the options' condition rules out.
    pub fn inputs(&self) -> &InputSet {
        &self.inputs
    }

    /// The context that they were opened in.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The options as a format's own set, which takes those that it [declares](Format::read_options).
    pub fn options_as<T: Options>(&self) -> Result<T> {
        self.options.as_set()
    }

    /// The columns to be read, unless all are.
    pub fn wanted_columns(&self) -> Option<&[String]> {
        self.options.columns.as_deref()
    }

    /// How much is to be read to find the schema.
    pub fn inference(&self) -> Inference {
        self.options.inference
    }

    /// The rows, in the schema that the options' [`Inference`] finds.
    ///
    /// Reading them may end in [`ErrorKind::SchemaChanged`]; [`read`](Self::read) deals with that.
    pub fn source(&self) -> Result<Arc<dyn Source>> {
        self.in_any_partition(Self::begin_rows)
    }

    fn begin_rows(&self) -> Result<Arc<dyn Source>> {
        self.begin_pass();
        self.selected().inspect(|_| self.begin_pass())
    }

    /// Opens again on all partitions, if the options may name a column that only those have which
    /// the condition rules out. Their rows are still not read.
    fn in_any_partition<T>(&self, open: impl Fn(&Self) -> Result<T>) -> Result<T> {
        open(self).or_else(|error| {
            let may_pass =
                error.kind() == ErrorKind::Schema && self.compression != Compression::Zip;
            let Some(inputs) = self.given.clone().filter(|_| may_pass) else { return Err(error) };
            let selection =
                Selection { filter: self.options.predicate()?, ..self.selection.clone() };
            let all = Self { inputs, selection, ..self.clone() };
            open(&all).map_err(
                |later| if later.kind() == ErrorKind::SchemaChanged { later } else { error },
            )
        })
    }

    /// The rows for `target`, which is told whether they come as they are stored.
    pub(crate) fn rows_for(&self, target: &mut Target) -> Result<Arc<dyn Source>> {
        let (source, verbatim) = self.in_any_partition(|data| match data.verbatim(target)? {
            Some(verbatim) => Ok((Arc::clone(&verbatim.source), Some(verbatim))),
            None => Ok((data.begin_rows()?, None)),
        })?;
        if verbatim.is_some() {
            self.begin_pass();
        }
        target.set_verbatim(verbatim);
        Ok(source)
    }

    /// Runs `job` on the rows. If they outgrow the schema that their start suggested, it is run once
    /// more, on the schema of all of them.
    pub fn read<T>(&self, mut job: impl FnMut(Arc<dyn Source>) -> Result<T>) -> Result<T> {
        self.retrying(|data| job(data.source()?))
    }

    /// Runs `job` on these files, and if their schema changes, again with that of all their rows.
    pub(crate) fn retrying<T>(&self, mut job: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        match job(self) {
            Err(error) if error.kind() == ErrorKind::SchemaChanged => {
                if self.inputs.size().is_none() {
                    return Err(error.with_hint("a pipe is read once: add `inference=all`"));
                }
                job(&self.with_options(self.options.clone().inference(Inference::All)))
            }
            outcome => outcome,
        }
    }

    /// The number of records or rows. Unlike [`verify`](crate::verify), it decodes no more than it
    /// must.
    pub fn count_rows(&self) -> Result<u64> {
        self.begin_pass();
        if self.picks_rows() { self.count_picked() } else { self.format.count(self) }
    }

    /// Writes one line of JSON for each of the first `limit` records or rows. On damage, the sound
    /// records before it are written first.
    pub fn cat(&self, limit: Option<u64>, mut out: impl Write) -> Result<()> {
        let limit = limit.unwrap_or(u64::MAX);
        let outcome = if self.is_as_stored() {
            self.format.cat(self, limit, &mut out)
        } else {
            crate::cat::selected(self, limit, &mut out)
        };
        outcome.and(out.flush().map_err(Error::from))
    }

    /// As [`cat`](Self::cat), for a person to read: long strings of bytes are cut short.
    pub fn cat_shortened(&self, limit: Option<u64>, out: impl Write) -> Result<()> {
        self.cat(limit, crate::cat::Shortened::new(out))
    }

    /// Writes the usual `.idx` beside each input, and gives their paths.
    ///
    /// A sound index that has keys of its own is kept. Only `force` numbers the records anew.
    pub fn write_indexes(&self, force: bool) -> Result<Vec<Location>> {
        if self.picks_rows() {
            return Err(Error::new(ErrorKind::Usage, "an index lists every record of its file"));
        }
        self.begin_pass();
        self.inputs.iter().map(|input| self.format.index(&self.part(input), force)).collect()
    }

    /// Writes all rows to `target`, and gives their number.
    ///
    /// Payloads are copied unchanged, and matrices go block by block, where the two formats allow.
    /// Unless [forced](crate::WriteOptions::force), no input is replaced or deleted, but for a lone
    /// file that keeps all its data.
    pub fn convert(&self, mut target: Target) -> Result<u64> {
        self.check_given(&target)?;
        target.check_inputs(&self.inputs, || self.is_kept_whole_by(&target))?;
        let mut data = self.prepared_for(&mut target)?;
        let is_copied = target.format() == self.format();
        data.copied_by = is_copied.then(|| self.options.columns_looked_at(&target)).transpose()?;
        data.keeps_stored_forms = is_copied && target.takes_stored_forms();
        target.needed_columns().for_each(|column| data.options.add_column(column));
        data.begin_pass();
        let is_direct = data.is_as_stored() && !target.is_partitioned();
        if is_direct
            && data.inputs.len() == 1
            && data.options.columns.is_none()
            && !data.options.salvage
        {
            target.expect_whole_file();
        }
        let direct = is_direct.then(|| data.format.convert_directly(&data, &mut target));
        direct.flatten().unwrap_or_else(|| data.copy_rows(&mut target))
    }

    /// The files, for a job that writes other values than it reads, and so must not replace them.
    pub(crate) fn ready_for(&self, target: &mut Target) -> Result<Self> {
        self.check_given(target)?;
        target.check_inputs(&self.inputs, || Ok(false))?;
        self.prepared_for(target)
    }

    /// What was given may hold more than is read of it.
    fn check_given(&self, target: &Target) -> Result<()> {
        self.given.iter().try_for_each(|given| target.check_inputs(given, || Ok(false)))
    }

    fn prepared_for(&self, target: &mut Target) -> Result<Self> {
        // Shards by count take a counting pass, for which a pipe must be kept.
        let mut data = if target.needs_row_count() { self.spooled()? } else { self.clone() };
        target.take_over_skip(&mut data.options);
        Ok(data)
    }

    pub(crate) fn copy_rows(&self, target: &mut Target) -> Result<u64> {
        let label = target.options().label.clone();
        self.retrying(|data| {
            target.set_label(label.clone());
            let source = data.rows_for(target)?;
            if target.is_verbatim() {
                return data.write(&*source, target);
            }
            let position =
                label.as_deref().filter(|label| source.schema().find_path(label).is_err());
            let labelled =
                position.and_then(|position| feedline_ops::label_at(Arc::clone(&source), position));
            target.set_label(labelled.as_ref().map(|_| "label".into()).or(label.clone()));
            data.write(&*labelled.unwrap_or(source), target)
        })
    }

    /// Writes a source that these files are behind.
    pub(crate) fn write(&self, source: &dyn Source, target: &mut Target) -> Result<u64> {
        // What went down a pipe cannot be taken back, so the schema must first prove itself.
        let is_settled = self.options.inference == Inference::All || self.format.is_matrix();
        let may_change = target.is_schema_guessed() || self.selection.filter.is_some();
        if may_change && !is_settled && target.is_direct() && self.inputs.size().is_some() {
            target.count_rows(source)?;
            self.begin_pass();
        }
        // Encoding gives columns whose names matter.
        target.expect_matrix(source.schema().len() == 1 && self.is_matrix());
        target.write_source(source)
    }

    /// Whether the records can be read as rows.
    pub(crate) fn is_table(&self) -> bool {
        self.content.is_none_or(Content::is_table)
    }

    pub(crate) fn options(&self) -> &ReadOptions {
        &self.options
    }

    pub(crate) fn with_options(&self, options: ReadOptions) -> Self {
        Self { options, ..self.clone() }
    }

    /// For a first look, whose guesses will be overruled and so are not noted.
    pub(crate) fn without_notes(&self) -> Self {
        Self { context: self.context.for_new_job(), ..self.clone() }
    }

    /// Whether the files are the parts of one matrix, by their format or by a file beside them.
    pub(crate) fn is_matrix(&self) -> bool {
        self.format.is_matrix()
            || self.options.formats.declared_for(&self.inputs[0]) == Some(self.format())
    }

    pub(crate) fn verify(&self) -> Result<u64> {
        self.begin_pass();
        let rows = self.format.verify(self)?;
        if self.options.asks_for(Effect::NeedsValues) && self.is_table() {
            self.read(|source| source.count_rows(&self.context))?;
        }
        Ok(rows)
    }

    pub(crate) fn part(&self, input: &Input) -> Self {
        Self { inputs: input.clone().into(), ..self.clone() }
    }

    #[cfg(feature = "batch-iterator")]
    pub(crate) fn cached(&self, cache: &feedline_io::Cache) -> Self {
        let options = ReadOptions { cache: Some(cache.clone()), ..self.options.clone() };
        Self { inputs: self.inputs.with_cache(cache), options, ..self.clone() }
    }

    pub(crate) fn spooled(&self) -> Result<Self> {
        Ok(Self { inputs: self.inputs.spooled(&self.context)?, ..self.clone() })
    }

    fn begin_pass(&self) {
        self.context.begin_pass(self.inputs.size());
    }
}
