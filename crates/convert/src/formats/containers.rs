//! The containers that data sets ship in.

use std::collections::BTreeMap;
use std::sync::Arc;

use feedline_columns::{DataType, Schema, Sink, Source};
use feedline_containers::Folder;
use feedline_io::options::{Declaration, Options};
use feedline_io::{Error, ErrorKind, Location, Result};
use serde_json::{Value, json};

use crate::folders::{FolderFormat, OpenedFolder};
use crate::options::Direction;
use crate::{DataFiles, Evidence, Format, FormatName, ReadOptions, Target};

/// In the order in which they are tried.
pub(crate) const FOLDER_FORMATS: &[FolderFormat] = &[
    #[cfg(feature = "hf")]
    HF,
    #[cfg(feature = "tfds")]
    TFDS,
    #[cfg(feature = "mds")]
    MDS,
    #[cfg(feature = "files")]
    FILES,
];

fn only(folders: &[Folder]) -> Result<&Folder> {
    match folders {
        [_, second, ..] => Err(Error::new(ErrorKind::Usage, "such folders are read one at a time")
            .in_file(second.location())),
        _ => Ok(&folders[0]),
    }
}

/// A format's own options. To verify is to read every split.
fn with_split<T: Options>(options: &ReadOptions, split: fn(T) -> T) -> Result<T> {
    let is_open =
        options.reads_all_splits && !options.settings().names().any(|name| name == "split");
    options.as_set().map(|own| if is_open { split(own) } else { own })
}

fn unless_empty(names: &BTreeMap<String, Vec<String>>) -> Value {
    if names.is_empty() { Value::Null } else { json!(names) }
}

#[cfg(feature = "hf")]
pub(crate) const HF: FolderFormat = {
    use feedline_containers::hf::{self, HfFolder, HfReadOptions};
    use feedline_tables::arrow_ipc::{ArrowIpcReadOptions, ArrowIpcSource};
    FolderFormat {
        name: FormatName::HF,
        sniff: hf::sniff,
        open: |folders, options, context| {
            let own = with_split(options, |own: HfReadOptions| own.split("all"))?;
            let all = folders
                .iter()
                .map(|it| HfFolder::open(it, &own, context))
                .collect::<Result<Vec<_>>>()?;
            let inputs = feedline_io::InputSet::from_iter(
                all.iter().flat_map(|it| it.inputs.iter().cloned()),
            );
            let splits = if all[0].splits.is_empty() { Value::Null } else { json!(all[0].splits) };
            Ok(OpenedFolder {
                source: Arc::new(ArrowIpcSource::open(inputs, &options.as_set()?, context)?),
                details: vec![
                    ("splits", splits),
                    ("class_names", unless_empty(&all[0].class_names)),
                ],
                is_count_checked: true,
            })
        },
        sink: None,
        read_options: <(HfReadOptions, ArrowIpcReadOptions)>::declarations,
        write_options: Vec::new,
        open_files: None,
    }
};

#[cfg(feature = "tfds")]
pub(crate) const TFDS: FolderFormat = {
    use feedline_containers::tfds::{self, TfdsReadOptions, TfdsSource};
    FolderFormat {
        name: FormatName::TFDS,
        sniff: tfds::sniff,
        open: |folders, options, context| {
            let own = with_split(options, |own: TfdsReadOptions| own.split("all"))?;
            let source = TfdsSource::open(only(folders)?, &own, context)?;
            let details = vec![
                ("splits", json!(source.split_sizes())),
                ("class_names", unless_empty(source.class_names())),
            ];
            Ok(OpenedFolder { source: Arc::new(source), details, is_count_checked: false })
        },
        sink: None,
        read_options: TfdsReadOptions::declarations,
        write_options: Vec::new,
        open_files: None,
    }
};

#[cfg(feature = "mds")]
pub(crate) const MDS: FolderFormat = {
    use feedline_containers::mds::{self, MdsReadOptions, MdsSink, MdsSource, MdsWriteOptions};
    FolderFormat {
        name: FormatName::MDS,
        sniff: mds::sniff,
        open: |folders, options, context| {
            let source = Arc::new(MdsSource::open(folders, &options.as_set()?, context)?);
            Ok(OpenedFolder { source, details: Vec::new(), is_count_checked: true })
        },
        sink: Some(|target, schema| {
            let codec = target.take_codec().map(|name| name.parse()).transpose()?;
            let options = codec.into_iter().fold(MdsWriteOptions::new(), MdsWriteOptions::codec);
            let options = target.options().level.into_iter().fold(options, MdsWriteOptions::level);
            let options = target.sharding().into_iter().fold(options, MdsWriteOptions::sharding);
            if feedline_io::ShardSpec::parse(target.name().path()).is_some() {
                return Err(target.refusal("mds is a folder: name that, and add `shards=`"));
            }
            Ok(Box::new(MdsSink::new(target.name(), schema, &options, target.context())?))
        }),
        read_options: MdsReadOptions::declarations,
        write_options: Vec::new,
        open_files: None,
    }
};

#[cfg(feature = "files")]
pub(crate) const FILES: FolderFormat = {
    use feedline_containers::files::{
        self, FilesReadOptions, FilesSink, FilesSource, FilesWriteOptions,
    };
    FolderFormat {
        name: FormatName::FILES,
        sniff: files::sniff,
        open: |folders, options, context| {
            let source = FilesSource::from_folder(only(folders)?, &options.as_set()?, context)?;
            let classes = (!source.classes().is_empty())
                .then(|| ("label".to_owned(), source.classes().to_vec()));
            let details = vec![("class_names", unless_empty(&classes.into_iter().collect()))];
            Ok(OpenedFolder { source: Arc::new(source), details, is_count_checked: true })
        },
        sink: Some(|target, schema| {
            if target.is_sharded() || target.take_codec().is_some() {
                return Err(target.refusal("files are neither sharded nor compressed"));
            } else if target.options().format.is_none() {
                return Err(target.refusal("a .lst is only read; `to=files` extracts to a folder"));
            }
            Ok(Box::new(FilesSink::new(
                target.name(),
                schema,
                &target.options_as()?,
                target.context(),
            )?))
        }),
        read_options: FilesReadOptions::declarations,
        write_options: FilesWriteOptions::declarations,
        open_files: Some(|data| {
            Ok(Arc::new(FilesSource::from_lists(
                data.inputs().clone(),
                &data.options_as()?,
                data.context(),
            )?))
        }),
    }
};

#[cfg(feature = "webdataset")]
pub(crate) struct WebDataset;

#[cfg(feature = "webdataset")]
const _: () = {
    use feedline_containers::webdataset::{
        self, WebDatasetReadOptions, WebDatasetSink, WebDatasetSource,
    };

    impl Format for WebDataset {
        fn name(&self) -> FormatName {
            FormatName::WEBDATASET
        }

        fn evidence(&self, head: &[u8]) -> Evidence {
            Evidence::Signature.when(webdataset::sniff(head))
        }

        fn source(&self, data: &DataFiles) -> Result<Arc<dyn Source>> {
            let options: WebDatasetReadOptions = data.options_as()?;
            let options = options
                .random_access(data.options().random_access)
                .as_stored(data.copied_by.is_some())
                .numbers(data.copied_by.iter().flatten());
            Ok(Arc::new(WebDatasetSource::open(data.inputs().clone(), &options, data.context())?))
        }

        fn sink(&self, target: &mut Target, schema: &Schema) -> Result<Box<dyn Sink>> {
            let is_tgz =
                target.name().path().extension().is_some_and(|it| it.eq_ignore_ascii_case("tgz"));
            let mut writer = target.writer()?;
            if is_tgz && target.options().compression.is_none() {
                writer = writer.compressed(feedline_io::Compression::Gzip, None);
            }
            Ok(Box::new(WebDatasetSink::new(writer, schema, target.context())?))
        }

        fn holds(&self, data_type: DataType) -> bool {
            data_type.is_plain() || data_type == DataType::F16
        }
    }
};

#[cfg(feature = "megatron")]
pub(crate) struct Megatron;

#[cfg(feature = "megatron")]
const _: () = {
    use feedline_containers::megatron::{self, MegatronSink, MegatronSource};

    impl Format for Megatron {
        fn name(&self) -> FormatName {
            FormatName::MEGATRON
        }

        fn evidence(&self, head: &[u8]) -> Evidence {
            Evidence::Signature.when(megatron::sniff(head))
        }

        fn source(&self, data: &DataFiles) -> Result<Arc<dyn Source>> {
            Ok(Arc::new(MegatronSource::open(data.inputs().clone(), data.context())?))
        }

        fn output_name(&self, name: Location) -> Location {
            match name.path().extension().and_then(|suffix| suffix.to_str()) {
                Some("bin" | "idx") => name.with_extension("bin"),
                _ if feedline_io::Output::is_direct(&name) => name,
                _ => name.with_suffix(".bin"),
            }
        }

        fn sink(&self, target: &mut Target, schema: &Schema) -> Result<Box<dyn Sink>> {
            if target.is_direct() || target.take_codec().is_some() {
                return Err(
                    target.refusal("megatron is two plain files: no pipe, and not compressed")
                );
            }
            let (indexes, token_type) = (target.index_writer()?, target.options().data_type);
            Ok(Box::new(MegatronSink::new(
                target.writer()?,
                indexes,
                schema,
                token_type,
                target.context(),
            )?))
        }

        fn write_options(&self) -> Vec<Declaration> {
            vec![feedline_columns::shared_options::DTYPE]
        }
    }
};
