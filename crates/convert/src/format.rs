//! What a file format does to be read, converted and inspected.

use std::fmt;
use std::io::Write;
use std::sync::Arc;

use feedline_columns::{DataType, Schema, Sink, Source};
use feedline_io::options::Declaration;
use feedline_io::{Error, ErrorKind, Input, InputSet, ListedFolder, Location, Result};

use crate::{Content, DataFiles, Details, FormatName, Target, Verbatim, VerbatimRequest};

/// A file format. Add one to a table of [`Formats`](crate::Formats), and its files are counted,
/// verified, printed, inspected, converted and read as a dataset like any others.
///
/// Only [`name`](Self::name) and [`source`](Self::source) are needed. A [`sink`](Self::sink) lets
/// the format be written, and [`evidence`](Self::evidence) lets it be told without a suffix. The
/// other methods work on the source, unless the format has a better way. Methods that later
/// releases add will have defaults.
///
/// The crate's example `new_format` is a whole one.
pub trait Format: Send + Sync {
    /// The name, and the suffixes of its files.
    fn name(&self) -> FormatName;

    /// The rows of [`data.inputs()`](DataFiles::inputs). It may leave out the columns that are not
    /// [wanted](DataFiles::wanted_columns).
    fn source(&self, data: &DataFiles) -> Result<Arc<dyn Source>>;

    /// Starts writing rows of this schema, usually to [`target.writer()`](Target::writer), which
    /// shards, compresses and publishes them.
    fn sink(&self, target: &mut Target, _schema: &Schema) -> Result<Box<dyn Sink>> {
        Err(target.refusal(&format!("{} can be read, but not written", self.name())))
    }

    /// What the first 64 KiB of a file, once decompressed, say for this format.
    fn evidence(&self, _head: &[u8]) -> Evidence {
        Evidence::None
    }

    /// The format, this one or another, that a file beside `input` declares it to have.
    fn declared_for(&self, _input: &Input) -> Option<FormatName> {
        None
    }

    /// Whether the files are text. A suffix of theirs then outweighs all evidence but a signature.
    fn is_text(&self) -> bool {
        false
    }

    /// Whether the files are the parts of one matrix, which cannot be read one by one.
    fn is_matrix(&self) -> bool {
        false
    }

    /// Whether a data set is a folder, or a list of files, that is only read and written as a whole.
    fn is_folder(&self) -> bool {
        false
    }

    /// Whether a folder that a user names is a data set of this format, as by a manifest in it. It is
    /// asked of every folder, so go by the names in it before reading anything.
    fn claims(&self, _folder: &ListedFolder) -> Result<bool> {
        Ok(false)
    }

    /// The [inputs](DataFiles::inputs) that a folder which it [claims](Self::claims) stands for.
    fn files_in(&self, folder: &ListedFolder) -> Result<InputSet> {
        folder.data_files()
    }

    /// Whether reading a file starts at its end, which a remote store is then asked for at once.
    fn has_footer(&self) -> bool {
        false
    }

    /// The file that is written for the name that a user gives.
    fn output_name(&self, name: Location) -> Location {
        name
    }

    /// The options that [`source`](Self::source) obeys, which it gets from
    /// [`DataFiles::options_as`]. Setting one that is not listed is an error.
    fn read_options(&self) -> Vec<Declaration> {
        Vec::new()
    }

    /// The same for [`sink`](Self::sink) and [`Target::options_as`].
    fn write_options(&self) -> Vec<Declaration> {
        Vec::new()
    }

    /// Whether the sink takes columns of this type. Others reach it [flattened](feedline_columns::Flattening),
    /// unless it holds structs, and so must take any column.
    fn holds(&self, data_type: DataType) -> bool {
        data_type.is_plain()
    }

    /// Whether each element of a vector is written under a name of its own.
    fn names_elements(&self) -> bool {
        false
    }

    /// Whether one file's values depend on what is guessed from the others, so that a partition
    /// cannot be left unopened.
    fn guesses_from_all_files(&self) -> bool {
        false
    }

    /// Whether the start of the files names every column, so that no later row can add one.
    fn names_all_columns(&self, _data: &DataFiles) -> bool {
        false
    }

    /// Whether training jobs read the files as they are, so that a missing label would reach the
    /// loss.
    fn is_for_training(&self) -> bool {
        false
    }

    /// Whether every row must store a label, even where its partition names it.
    fn needs_label(&self) -> bool {
        false
    }

    /// Whether a row has places of its own for a weight and a query id.
    fn holds_weight_and_qid(&self) -> bool {
        false
    }

    /// Whether a vector is written without its zeros, be it dense or sparse.
    fn omits_zeros(&self) -> bool {
        false
    }

    /// What the payloads are, for a format of framed records.
    fn content(&self, _data: &DataFiles) -> Option<Content> {
        None
    }

    /// What files of this format are called when they have this content.
    fn name_for(&self, _content: Content) -> FormatName {
        self.name()
    }

    /// The number of rows, with no more decoding than that takes.
    fn count(&self, data: &DataFiles) -> Result<u64> {
        // Only a matrix has rows that are not lines.
        if self.is_text() && !self.is_matrix() {
            return self.verify(data);
        }
        data.read(|source| {
            source.known_rows().map_or_else(|| source.count_rows(data.context()), Ok)
        })
    }

    /// Checks all that can be checked, and gives the number of rows.
    fn verify(&self, data: &DataFiles) -> Result<u64> {
        data.read(|source| source.count_rows(data.context()))
    }

    /// For a matrix, the fault of each bad part.
    fn faults_of_parts(&self, data: &DataFiles) -> Vec<Error> {
        Vec::from_iter(self.verify(data).err())
    }

    /// Writes a line of JSON for each of the first `limit` rows.
    fn cat(&self, data: &DataFiles, limit: u64, out: &mut dyn Write) -> Result<()> {
        crate::cat::rows(data, limit, out)
    }

    /// Indexes the one file of `data`, and gives the path of the index. One that is there and holds
    /// what the data does not is replaced only by `force`.
    fn index(&self, data: &DataFiles, _force: bool) -> Result<Location> {
        let message = format!("{} has no index", self.name());
        Err(Error::new(ErrorKind::Unsupported, message).in_file(data.inputs()[0].name()))
    }

    /// What an inspection shows besides the files and the columns. If `exact`, all may be read.
    fn describe(&self, _data: &DataFiles, _exact: bool) -> Result<Details> {
        Ok(Details::default())
    }

    /// The rows as they are stored, if `target` can take them so. They then keep their spelling
    /// through any filter, shuffle or choice of columns. Otherwise they go by way of their values.
    fn verbatim(
        &self,
        _data: &DataFiles,
        _target: &Target,
        _request: &VerbatimRequest,
    ) -> Result<Option<Verbatim>> {
        Ok(None)
    }

    /// Whether `target`, which has this format, needs no layout for lists or vectors. A source of
    /// the same format then gives them as they are stored.
    #[doc(hidden)]
    fn takes_stored_forms(&self, _target: &Target) -> bool {
        false
    }

    /// Converts without decoding rows, if the format knows a way to this target.
    fn convert_directly(&self, _data: &DataFiles, _target: &mut Target) -> Option<Result<u64>> {
        None
    }
}

impl fmt::Debug for dyn Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}

/// What the first bytes of a file say for a format, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Evidence {
    /// Nothing.
    None,
    /// They could be of this format, if nothing else tells one.
    Possible,
    /// They look like it, but other formats could begin so too.
    Plausible,
    /// No other format begins so.
    Signature,
}

impl Evidence {
    /// This evidence if the test `holds`, and otherwise none.
    pub fn when(self, holds: bool) -> Self {
        if holds { self } else { Self::None }
    }
}
