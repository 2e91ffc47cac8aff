//! Data sets that are a folder, such as MDS, whose description says which files count.
//!
//! Names are resolved before the options are known, and perhaps in another process. So such a folder
//! first becomes one input that stands for it, and is opened once the options are there.

use std::sync::{Arc, Mutex, PoisonError};

use feedline_columns::{Schema, Sink, Source};
use feedline_containers::Folder;
use feedline_io::options::{Declaration, Options, Settings};
use feedline_io::{Context, Error, ErrorKind, Input, InputSet, Location, Result, Version};

use crate::formats::containers::FOLDER_FORMATS;
use crate::options::Direction;
use crate::{DataFiles, Details, Format, FormatName, ReadOptions, Target};

/// After the format's name, in the version of an input that stands for a folder.
const FOLDER_TAG: &str = " folder";

/// A format whose data set is a folder.
#[derive(Clone, Copy)]
pub(crate) struct FolderFormat {
    pub(crate) name: FormatName,
    pub(crate) sniff: fn(&Folder) -> Result<bool>,
    pub(crate) open: fn(&[Folder], &ReadOptions, &Context) -> Result<OpenedFolder>,
    pub(crate) sink: Option<OpenSink>,
    pub(crate) read_options: fn() -> Vec<Declaration>,
    pub(crate) write_options: fn() -> Vec<Declaration>,
    /// Reads files of the format that are no folder, such as a list.
    pub(crate) open_files: Option<OpenSource>,
}

type OpenSink = fn(&mut Target, &Schema) -> Result<Box<dyn Sink>>;
type OpenSource = fn(&DataFiles) -> Result<Arc<dyn Source>>;

#[derive(Clone)]
pub(crate) struct OpenedFolder {
    pub(crate) source: Arc<dyn Source>,
    pub(crate) details: Vec<(&'static str, serde_json::Value)>,
    /// Whether the number of rows that the source knows has been held against the files.
    pub(crate) is_count_checked: bool,
}

/// A folder format, perhaps with the folders that it has been given.
pub(crate) struct Folders {
    format: FolderFormat,
    folders: Vec<Folder>,
    /// What was opened last, with its options. Listing a million pictures takes a while.
    last: Mutex<Option<(Settings, OpenedFolder)>>,
}

impl Folders {
    pub(crate) fn new(format: FolderFormat) -> Self {
        Self { format, folders: Vec::new(), last: Mutex::default() }
    }

    fn open(&self, options: &ReadOptions, context: &Context) -> Result<OpenedFolder> {
        let (mut settings, mut last) =
            (options.settings(), self.last.lock().unwrap_or_else(PoisonError::into_inner));
        // `inference=all` and `columns=` count; what is done to the rows afterwards does not.
        let obeyed = (self.format.read_options)();
        for name in Vec::from_iter(settings.names().map(String::from)) {
            if !obeyed.iter().any(|it| it.name == name) {
                settings.remove(&name);
            }
        }
        if let Some(cache) = &options.cache {
            let folders = Vec::from_iter(self.folders.iter().map(|it| it.with_cache(cache)));
            return (self.format.open)(&folders, options, context);
        }
        if let Some((_, opened)) = last.as_ref().filter(|(then, _)| *then == settings) {
            return Ok(opened.clone());
        }
        let opened = (self.format.open)(&self.folders, options, context)?;
        Ok(last.insert((settings, opened)).1.clone())
    }
}

impl Format for Folders {
    fn name(&self) -> FormatName {
        self.format.name
    }

    fn is_folder(&self) -> bool {
        true
    }

    fn is_text(&self) -> bool {
        self.format.open_files.is_some()
    }

    fn source(&self, data: &DataFiles) -> Result<Arc<dyn Source>> {
        if !self.folders.is_empty() {
            return Ok(self.open(data.options(), data.context())?.source);
        }
        self.format.open_files.map_or_else(
            || {
                let message = format!("{} is a folder: name that, and not its files", self.name());
                Err(Error::new(ErrorKind::Usage, message).in_file(data.inputs()[0].name()))
            },
            |open| open(data),
        )
    }

    fn sink(&self, target: &mut Target, schema: &Schema) -> Result<Box<dyn Sink>> {
        match self.format.sink {
            Some(sink) if !target.is_direct() => sink(target, schema),
            Some(_) => Err(target.refusal(&format!("{} is a folder, and no pipe", self.name()))),
            None => Err(target.refusal(&format!("{} can be read, but not written", self.name()))),
        }
    }

    fn holds(&self, data_type: feedline_columns::DataType) -> bool {
        data_type.is_plain() || data_type == feedline_columns::DataType::F16
    }

    fn read_options(&self) -> Vec<Declaration> {
        (self.format.read_options)()
    }

    fn write_options(&self) -> Vec<Declaration> {
        (self.format.write_options)()
    }

    fn count(&self, data: &DataFiles) -> Result<u64> {
        let is_checked =
            self.folders.is_empty() || self.open(data.options(), data.context())?.is_count_checked;
        let known = data.source()?.known_rows().filter(|_| is_checked);
        known.map_or_else(|| self.verify(data), Ok)
    }

    fn describe(&self, data: &DataFiles, _exact: bool) -> Result<Details> {
        if self.folders.is_empty() {
            return Ok(Details::default());
        }
        Ok(Details::of(self.open(data.options(), data.context())?.details))
    }
}

fn standing_for(folder: Location, format: FormatName) -> InputSet {
    Input::from_version(folder, Version::new(0, &format!("{format}{FOLDER_TAG}"))).into()
}

fn folder_behind(input: &Input) -> Option<(&Location, &str)> {
    input.location().zip(input.version()?.tag().strip_suffix(FOLDER_TAG))
}

impl DataFiles {
    /// What a name stands for, if it is a data set that [`InputSet`] does not know: a folder of a
    /// format such as MDS, or the prefix of Megatron's two files. It is for
    /// [`from_inputs`](Self::from_inputs) alone.
    #[doc(hidden)]
    pub fn claim(name: &Location, options: &ReadOptions) -> Result<Option<InputSet>> {
        let key = name.key().to_string_lossy();
        let is_pattern =
            key == "-" || key.contains(['*', '?', '{', '@']) && name.local_path().is_none();
        let stated = FOLDER_FORMATS.iter().find(|format| Some(format.name) == options.format);
        // Each look costs a remote store a request.
        let has_suffix = options.formats.for_path(name.path()).is_some();
        if is_pattern || has_suffix && stated.is_none() && name.local_path().is_none() {
            return Ok(None);
        }
        let folder = Folder::new(name);
        // The listing is needed anyway, so it spares a remote store the question.
        let is_listed =
            options.format.is_none() && name.local_path().is_none() && folder.has_entries();
        let entry = if is_listed { Some(feedline_io::Entry::Folder) } else { name.probe()? };
        match (entry, stated) {
            // A web server does not say what is a folder.
            (Some(feedline_io::Entry::Folder), Some(format)) => {
                Ok(Some(standing_for(name.clone(), format.name)))
            }
            (None, Some(format)) if name.local_path().is_none() => {
                Ok(Some(standing_for(name.clone(), format.name)))
            }
            (Some(feedline_io::Entry::Folder), _) if options.format.is_none() => {
                for format in FOLDER_FORMATS {
                    if (format.sniff)(&folder)? {
                        return Ok(Some(standing_for(name.clone(), format.name)));
                    }
                }
                Ok(None)
            }
            #[cfg(feature = "megatron")]
            (None, _) => {
                let tokens = Input::from_path(name.with_suffix(".bin")).ok();
                let has_index = tokens.as_ref().map(feedline_containers::megatron::has_index);
                Ok(has_index.transpose()?.filter(|&has| has).and(tokens).map(InputSet::from))
            }
            _ => Ok(None),
        }
    }
}

/// The files behind inputs that stand for folders, and options that name their format.
pub(crate) fn opened(
    inputs: InputSet,
    options: &ReadOptions,
    context: &Context,
) -> Result<(InputSet, ReadOptions)> {
    let Some((first, name)) = inputs.iter().find_map(folder_behind) else {
        #[cfg(feature = "megatron")]
        if let (Some(first), None) = (inputs.first(), options.format)
            && feedline_containers::megatron::has_index(first)?
        {
            return Ok((inputs, options.clone().format(FormatName::MEGATRON)));
        }
        return Ok((inputs, options.clone()));
    };
    let name = options.format.map_or(name, |stated| stated.name());
    let Some(&format) = FOLDER_FORMATS.iter().find(|format| format.name.name() == name) else {
        let files = |input: &Input| {
            folder_behind(input).map_or(Ok(input.clone().into()), |it| InputSet::resolve(it.0))
        };
        let all = inputs.iter().map(files).collect::<Result<Vec<_>>>()?;
        return Ok((all.iter().flat_map(|set| set.iter().cloned()).collect(), options.clone()));
    };
    let folder = |input: &Input| match folder_behind(input) {
        Some((folder, own)) if own == name || options.format.is_some() => Ok(Folder::new(folder)),
        _ => {
            let message = format!("expected a folder of {name}, as {first} is");
            Err(Error::new(ErrorKind::Schema, message).in_file(input.name()))
        }
    };
    let folders = Folders {
        folders: inputs.iter().map(folder).collect::<Result<_>>()?,
        ..Folders::new(format)
    };
    options.check_obeyed_by(&folders, &options.formats).map_err(|error| error.in_file(first))?;
    let source = folders.open(options, context)?.source;
    let files = source.inputs().filter(|files| !files.is_empty()).cloned();
    let files = files
        .ok_or_else(|| Error::new(ErrorKind::NotFound, "the split has no rows").in_file(first))?;
    let formats = options.formats.clone().with(folders);
    Ok((
        files,
        options.clone().format(format.name).formats(formats).some_shards(true).partitions(false),
    ))
}
