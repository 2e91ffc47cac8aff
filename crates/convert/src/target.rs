//! Where rows go, and in what format.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use feedline_columns::{DataType, FlatSink, Flattening, Scan, Schema, Sink, Source};
use feedline_io::options::Options;
use feedline_io::{
    Compression, Context, Error, ErrorKind, Input, Location, Output, Overwrite, Publication,
    Result, ShardSpec, ShardWriter, Sharding, Split, Staged,
};

use crate::options::Direction;
use crate::{Format, FormatName, ReadOptions, Verbatim, WriteOptions};

/// An output that has not been started: a file, a set of shards, a pipe or the caller's writer.
#[derive(Debug)]
pub struct Target {
    name: Location,
    /// The caller's own output, until it is started. `name` is then no path.
    given: Option<Option<Output>>,
    format: Arc<dyn Format>,
    options: WriteOptions,
    /// The number of rows to come, where it is known.
    rows: Option<u64>,
    holds_matrix: bool,
    /// Whether the rows to come are all those of one file, in its order.
    is_whole_copy: bool,
    element_names: BTreeMap<String, Vec<String>>,
    compresses_stream: bool,
    companion: Option<Staged>,
    /// The rows to leave out after a shuffle.
    skip: u64,
    /// What writes the rows to come, if they are as they were stored.
    verbatim: Option<Verbatim>,
    /// For the files of one partition: the set that they join, and where they are started.
    joins: Option<(Arc<Mutex<Publication>>, Location)>,
    context: Context,
}

impl Target {
    /// A file, `-` for standard output, or a `name@N` spec. Nothing is touched yet.
    pub fn new(
        path: impl Into<Location>,
        options: &WriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let path = &path.into();
        let mut options = options.clone();
        if let Some(spec) = ShardSpec::parse(path.path()) {
            let shards = *options.shards.get_or_insert(spec.count());
            if shards != spec.count() {
                return Err(usage(
                    format!("the name asks for {} shards, not {shards}", spec.count()),
                    path,
                ));
            }
        }
        Self::checked(path.into(), None, options, context)
    }

    /// The caller's output. Its name stands in for a file's, to tell format and compression.
    pub fn from_output(output: Output, options: &WriteOptions, context: &Context) -> Result<Self> {
        Self::checked(output.name().into(), Some(Some(output)), options.clone(), context)
    }

    fn checked(
        name: Location,
        given: Option<Option<Output>>,
        mut options: WriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let named = options.formats.for_path(name.path());
        let Some(format) = options.format.or(named).or(options.fallback_format) else {
            let error = usage("the name does not tell the format".into(), &name);
            let names: Vec<_> = options.formats.names().map(FormatName::name).collect();
            return Err(error.with_hint(format!("add `to=` and one of {}", names.join(", "))));
        };
        let format = Arc::clone(options.formats.get(format)?);
        options
            .check_obeyed_by(&*format, &options.formats)
            .map_err(|error| error.in_file(&name))?;
        let named =
            Some(Compression::from_name(name.path())).filter(|named| *named != Compression::None);
        options.compression = options.compression.or(named.map(Into::into));
        let target = Self {
            name: if given.is_none() { format.output_name(name) } else { name },
            given,
            format,
            options,
            rows: None,
            holds_matrix: false,
            is_whole_copy: false,
            element_names: BTreeMap::new(),
            compresses_stream: true,
            companion: None,
            skip: 0,
            verbatim: None,
            joins: None,
            context: context.clone(),
        };
        match (target.options.shards, target.options.shard_size) {
            (Some(_), Some(_)) => Err(target.refusal("shards go by count or by size, not both")),
            (Some(0), _) | (_, Some(0)) => Err(target.refusal("there cannot be 0 shards or bytes")),
            _ if target.is_sharded() && target.is_direct() => {
                Err(target.refusal("shards need a file name, not a pipe"))
            }
            _ if target.is_partitioned() && target.is_direct() => {
                Err(target.refusal("partitions need the name of a folder, not a pipe"))
            }
            _ if target.is_partitioned() && target.format.is_folder() => {
                Err(target.refusal(&format!("{} has no partitions", target.format())))
            }
            _ if target.is_partitioned() && target.is_matrix() => {
                Err(target.refusal("a matrix has no partitions"))
            }
            _ if target.options.level.is_some()
                && target.codec().is_none_or(|name| name == "none") =>
            {
                Err(target.refusal("`level=` has no effect without `compression=`"))
            }
            _ if target.options.seed != 0 && !target.options.shuffle => {
                Err(target.refusal("`seed=` has no effect without `shuffle=true`"))
            }
            _ => Ok(target),
        }
    }

    /// The files called `name` of one partition, which appear with the set that they join.
    pub(crate) fn for_partition(
        &self,
        name: Location,
        joins: (Arc<Mutex<Publication>>, Location),
    ) -> Self {
        let mut options = WriteOptions { partition_by: Vec::new(), ..self.options.clone() };
        options.shards = options.shards.or(options.shard_size.is_none().then_some(1));
        Self {
            name,
            given: None,
            format: Arc::clone(&self.format),
            options,
            element_names: self.element_names.clone(),
            companion: None,
            verbatim: self.verbatim.clone(),
            joins: Some(joins),
            context: self.context.clone(),
            ..*self
        }
    }

    /// The name of the format.
    pub fn format(&self) -> FormatName {
        self.format.name()
    }

    /// Writes the rows of any source, and gives their number.
    pub fn write(mut self, source: &dyn Source) -> Result<u64> {
        if let Some(inputs) = source.inputs() {
            self.check_inputs(inputs, || Ok(self.is_lossless()))?;
        }
        self.write_source(source)
    }

    /// As [`write`](Self::write), for the rows and columns that `options` [pick](ReadOptions::applied_to).
    pub fn write_picked(mut self, source: Arc<dyn Source>, options: &ReadOptions) -> Result<u64> {
        let mut options = options.clone();
        self.take_over_skip(&mut options);
        self.needed_columns().for_each(|column| options.add_column(column));
        self.write(&*options.applied_to(source)?)
    }

    /// Starts the output, to be fed batch by batch. That rules out a limit, a shuffle, partitions,
    /// and shards by count.
    pub fn into_sink(mut self, schema: &Schema) -> Result<Box<dyn Sink>> {
        let WriteOptions { limit, shuffle, shards, .. } = self.options;
        if shuffle || limit.or(shards).is_some() || self.is_partitioned() {
            let error = self.refusal(
                "a limit, a shuffle, partitions and shards by count need all rows at once",
            );
            return Err(error.with_hint("shards by size do not"));
        }
        self.sink(schema)
    }

    fn sink(&mut self, schema: &Schema) -> Result<Box<dyn Sink>> {
        if let Some(Verbatim { sink, .. }) = self.verbatim.clone() {
            return sink(self, schema);
        }
        if schema.is_empty() {
            self.options.label = None; // An empty input has no column that could be misspelt.
        }
        let format = Arc::clone(&self.format);
        if format.holds(DataType::Struct) {
            self.options.label.as_deref().map(|label| schema.find_path(label)).transpose()?;
            return format.sink(self, schema);
        }
        let flat = Flattening::new(schema, |data_type| format.holds(data_type), &self.context)?;
        self.options.label.as_deref().map(|label| flat.schema().find(label)).transpose()?;
        let sink = format.sink(self, flat.schema())?;
        Ok(Box::new(FlatSink::new(flat, sink)))
    }

    pub(crate) fn write_source(&mut self, source: &dyn Source) -> Result<u64> {
        let context = &self.context.clone();
        let WriteOptions { limit, shuffle, seed, shards, .. } = self.options;
        let shuffled = shuffle.then(|| feedline_ops::shuffle(source, seed, context)).transpose()?;
        let source = shuffled.as_deref().unwrap_or(source);
        let rest = (self.skip > 0).then(|| feedline_ops::skip(source, self.skip));
        let source = rest.as_deref().unwrap_or(source);
        let limited = limit.map(|rows| feedline_ops::limit(source, rows));
        let source = limited.as_deref().unwrap_or(source);
        if self.is_partitioned() {
            return self.write_partitions(source);
        }
        self.rows = source.known_rows();
        if shards.is_some() && self.rows.is_none() {
            self.rows = Some(source.count_rows(context)?);
            context.begin_pass(source.inputs().and_then(|inputs| inputs.size()));
        }
        self.write_scan(source.schema(), source.scan(&Split::ALL, context)?)
    }

    pub(crate) fn write_scan(&mut self, schema: &Schema, scan: Scan) -> Result<u64> {
        let mut sink = self.sink(schema)?;
        let rows = sink.write_all(scan, &self.context)?;
        sink.finish().map(|()| rows)
    }

    /// Decodes and counts the rows that would be written.
    pub(crate) fn count_rows(&self, source: &dyn Source) -> Result<u64> {
        let limit = self.options.limit.filter(|_| !self.options.shuffle);
        let limited = limit.map(|rows| feedline_ops::limit(source, rows));
        limited.as_deref().unwrap_or(source).count_rows(&self.context)
    }

    /// Starts the output, for a [format's sink](Format::sink).
    pub fn writer(&mut self) -> Result<ShardWriter> {
        let codec = self.codec().filter(|_| self.compresses_stream);
        let compression = codec.map_or(Ok(Compression::None), |name| name.parse())?;
        if self.joins.is_some() {
            self.name = self.name.with_suffix(compression.suffix());
        }
        let (name, context) = (&self.name, &self.context);
        let sharding = self.sharding();
        let writer = match (&mut self.given, sharding) {
            (Some(output), _) => {
                let used = || usage("the output was started already".into(), name);
                ShardWriter::single(output.take().ok_or_else(used)?, context)
            }
            (None, Some(sharding)) => ShardWriter::sharded(name, sharding, context)?,
            (None, None) => ShardWriter::single(Output::create(name, context)?, context),
        };
        let writer = match self.joins.clone() {
            Some((set, drafts)) => writer.joining(set, drafts),
            None => writer,
        };
        let mut companions = Publication::new(context);
        self.replaced_files()
            .iter()
            .for_each(|path| companions.remove_description(path.with_suffix(".mtd")));
        self.companion.take().into_iter().for_each(|file| companions.add_description(file));
        Ok(writer.compressed(compression, self.options.level).with_companions(companions))
    }

    /// Starts an `.idx` for each file of the output. The caller closes one with each of those.
    pub(crate) fn index_writer(&self) -> Result<ShardWriter> {
        let (name, context) = (self.name.with_extension("idx"), &self.context);
        if self.joins.is_some() {
            Err(self.refusal("files with an index have no partitions"))
        } else if self.is_sharded() {
            ShardWriter::sharded(name, Sharding::Size(u64::MAX), context)
        } else {
            Ok(ShardWriter::single(Output::create(name, context)?, context))
        }
    }

    /// The files that are there now, and will not be once the output has appeared.
    pub(crate) fn replaced_files(&self) -> Vec<Location> {
        if self.is_partitioned() {
            return self.old_partition_files().unwrap_or_default();
        } else if self.is_sharded() {
            return ShardWriter::existing_shards(&self.name).unwrap_or_default();
        }
        self.single_path().into_iter().cloned().collect()
    }

    /// Fails if writing would destroy an input unasked. A lone one may be rewritten in place if that
    /// `is_lossless`.
    #[doc(hidden)]
    pub fn check_inputs(
        &self,
        inputs: &[Input],
        is_lossless: impl FnOnce() -> Result<bool>,
    ) -> Result<()> {
        let Some(output) = self.path() else { return Ok(()) };
        // The parts of a matrix are in a folder of its name.
        let is_folder = self.is_matrix() || self.format.is_folder();
        let replaced = if is_folder { vec![output.clone()] } else { self.replaced_files() };
        Overwrite { output, replaced: &replaced, force: self.options.force }
            .check(inputs, || Ok(!self.is_sharded() && is_lossless()?))
    }

    pub(crate) fn written_format(&self) -> &dyn Format {
        &*self.format
    }

    pub(crate) fn is_matrix(&self) -> bool {
        self.format.is_matrix()
    }

    /// The path, if the target is one ordinary file.
    pub(crate) fn single_path(&self) -> Option<&Location> {
        (!self.is_direct() && !self.is_sharded() && !self.is_partitioned()).then_some(&self.name)
    }

    /// The path, or the name of the caller's output.
    pub fn name(&self) -> &Location {
        &self.name
    }

    pub(crate) fn options(&self) -> &WriteOptions {
        &self.options
    }

    /// The options as a format's own set, which takes those that it [declares](Format::write_options).
    pub fn options_as<T: Options>(&self) -> Result<T> {
        self.options.as_set()
    }

    /// The context that it was made in.
    pub fn context(&self) -> &Context {
        &self.context
    }

    pub(crate) fn set_label(&mut self, label: Option<String>) {
        self.options.label = label;
    }

    /// So `limit=N` and `skip=N` part one shuffle into two sets that share no row.
    pub(crate) fn take_over_skip(&mut self, reading: &mut ReadOptions) {
        if self.options.shuffle {
            self.skip = std::mem::take(&mut reading.skip);
        }
    }

    /// The columns that are read even if they are not among the chosen ones.
    pub(crate) fn needed_columns(&self) -> impl Iterator<Item = &String> {
        self.options.label.iter().chain(&self.options.partition_by)
    }

    /// The label, if the format must store it in every row.
    pub(crate) fn needed_label(&self) -> Option<&str> {
        self.format.needs_label().then(|| self.options.label.as_deref().unwrap_or("label"))
    }

    pub(crate) fn set_verbatim(&mut self, verbatim: Option<Verbatim>) {
        self.verbatim = verbatim;
    }

    pub(crate) fn is_verbatim(&self) -> bool {
        self.verbatim.is_some()
    }

    /// Whether the rows to come can outgrow the schema that their start suggests.
    pub(crate) fn is_schema_guessed(&self) -> bool {
        self.verbatim.as_ref().is_none_or(|verbatim| verbatim.is_schema_guessed)
    }

    /// Says that it is given all of one file, which it may still shuffle or cut.
    pub(crate) fn expect_whole_file(&mut self) {
        self.is_whole_copy =
            !self.options.shuffle && self.options.limit.is_none() && !self.is_sharded();
    }

    pub(crate) fn is_whole_copy(&self) -> bool {
        self.is_whole_copy
    }

    pub(crate) fn is_partitioned(&self) -> bool {
        !self.options.partition_by.is_empty()
    }

    pub(crate) fn expected_rows(&self) -> Option<u64> {
        self.rows
    }

    pub(crate) fn expect_rows(&mut self, rows: u64) {
        self.rows = Some(rows);
    }

    /// Whether the rows to come are those of a matrix.
    pub(crate) fn holds_matrix(&self) -> bool {
        self.holds_matrix
    }

    pub(crate) fn expect_matrix(&mut self, is_matrix: bool) {
        self.holds_matrix = is_matrix;
    }

    pub(crate) fn sharding(&self) -> Option<Sharding> {
        let by_count = |shards| Sharding::Count { shards, rows: self.rows.unwrap_or(0) };
        self.options.shards.map(by_count).or(self.options.shard_size.map(Sharding::Size))
    }

    /// The path, unless the output is the caller's own.
    pub(crate) fn path(&self) -> Option<&Location> {
        self.given.is_none().then_some(&self.name)
    }

    /// The compression that was asked for, to a format that compresses its own parts instead of the
    /// whole stream.
    pub(crate) fn take_codec(&mut self) -> Option<String> {
        self.compresses_stream = false;
        self.codec()
    }

    fn codec(&self) -> Option<String> {
        self.options.compression.as_ref().map(|name| name.to_lowercase())
    }

    /// Publishes a file together with the output.
    pub(crate) fn accompany(&mut self, file: Staged) {
        self.companion = Some(file);
    }

    pub(crate) fn is_accompanied(&self) -> bool {
        self.companion.is_some()
    }

    /// Names the elements of a vector. There may be millions, so only if the format has use for it.
    pub(crate) fn name_elements(&mut self, column: &str, names: impl FnOnce() -> Vec<String>) {
        if self.format.names_elements() {
            self.element_names.insert(column.into(), names());
        }
    }

    pub(crate) fn element_names(&self) -> &BTreeMap<String, Vec<String>> {
        &self.element_names
    }

    pub(crate) fn is_direct(&self) -> bool {
        self.given.is_some() || Output::is_direct(&self.name)
    }

    /// Whether it is a set of shards, or for a matrix a folder of parts.
    pub fn is_sharded(&self) -> bool {
        self.sharding().is_some()
    }

    /// Whether lists and vectors can be written as they are stored, with no layout found for them.
    #[doc(hidden)]
    pub fn takes_stored_forms(&self) -> bool {
        self.options.label.is_none() && self.format.takes_stored_forms(self)
    }

    /// Whether the rows are counted before they are written.
    #[doc(hidden)]
    pub fn needs_row_count(&self) -> bool {
        self.options.shards.is_some() && !self.options.shuffle && !self.is_partitioned()
    }

    pub(crate) fn refusal(&self, message: &str) -> Error {
        usage(message.into(), &self.name)
    }
}

fn usage(message: String, name: &Location) -> Error {
    Error::new(ErrorKind::Usage, message).in_file(name)
}
