//! A column of bytes as files.

use std::collections::HashSet;

use feedline_columns::{Batch, DataType, Layout, Schema, Sink};
use feedline_io::{Context, Error, ErrorKind, Location, Result};

use super::PATH;
use crate::folder::check_inner_path;
use crate::outputs::FolderOutput;

feedline_io::options! {
    /// How a [`FilesSink`] writes.
    pub struct FilesWriteOptions {
        /// The column whose values become files. By default it is the only one of bytes.
        file_column: Option<String> => rare("COLUMN"),
        /// The column that names the files. By default it is path or __key__, or else they are
        /// numbered.
        name_column: Option<String> => rare("COLUMN"),
    }
}

/// Writes one column's values as the files of a new folder, which appear together.
///
/// A name that would lead out of the folder is an error, and so is one that comes twice. A key gets
/// the column's name as its suffix, and a number the one that the content calls for.
#[derive(Debug)]
pub struct FilesSink {
    output: FolderOutput,
    content: usize,
    /// The column of names, and whether they are keys, which lack a suffix.
    names: Option<(usize, bool)>,
    written: HashSet<String>,
    folders: HashSet<String>,
}

impl FilesSink {
    /// A sink for batches of `schema`. The folder must be empty or absent.
    pub fn new(
        folder: impl Into<Location>,
        schema: &Schema,
        options: &FilesWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let output = FolderOutput::new(folder.into(), context)?;
        // Anything in it might be a link that leads out.
        if output.folder.is_folder()? && !output.folder.list()?.is_empty() {
            let error = Error::new(ErrorKind::Usage, "the folder is not empty");
            return Err(error.in_file(&output.folder).with_hint("name a new one"));
        }
        let of_bytes =
            Vec::from_iter((0..schema.len()).filter(|&at| schema[at].data_type == DataType::Bytes));
        let content = match (&options.file_column, &of_bytes[..]) {
            (Some(name), _) => schema.find(name)?,
            (None, &[only]) => only,
            _ => {
                let message = format!("expected one column of bytes, found {}", of_bytes.len());
                return Err(
                    Error::new(ErrorKind::Usage, message).with_hint("name one with `file_column=`")
                );
            }
        };
        let given = options.name_column.as_deref().map(|name| schema.find(name)).transpose()?;
        let names = given.or(schema.index_of(PATH)).or(schema.index_of("__key__"));
        for field in names.into_iter().chain([content]).map(|at| &schema[at]) {
            if field.layout != Layout::SCALAR
                || !matches!(field.data_type, DataType::Text | DataType::Bytes)
            {
                let message = format!("expected text or bytes, found {}", field.describe());
                return Err(Error::new(ErrorKind::Schema, message).in_column(&field.name));
            }
        }
        let others = (0..schema.len()).filter(|&at| at != content && Some(at) != names);
        let others = Vec::from_iter(others.map(|at| &*schema[at].name)).join(", ");
        if !others.is_empty() {
            context.note(format!("only {:?} is written, and not {others}", schema[content].name));
        }
        let names = names.map(|at| (at, schema[at].name == "__key__"));
        Ok(Self { output, content, names, written: HashSet::new(), folders: HashSet::new() })
    }

    fn write_row(&mut self, batch: &Batch, row: usize) -> Result<()> {
        let value = |at: usize| {
            let column = &batch.columns()[at];
            let value = column.values().as_strings().filter(|_| column.is_valid(row));
            let missing = || Error::new(ErrorKind::Value, "the value is missing");
            value
                .map(|all| all.get(row))
                .ok_or_else(|| missing().in_column(&batch.schema()[at].name))
        };
        let (content, column) = (value(self.content)?, &batch.schema()[self.content].name);
        let name = match self.names {
            Some((at, is_key)) => {
                let name = feedline_io::wire::read_str(value(at)?);
                let name =
                    name.map_err(|_| Error::new(ErrorKind::Value, "a file's name is not UTF-8"))?;
                if is_key { format!("{name}.{column}") } else { name.into() }
            }
            None => format!("{:09}.{}", self.written.len(), suffix_of(content)),
        };
        check_inner_path(&name)?;
        let name =
            Vec::from_iter(name.split('/').filter(|part| !["", "."].contains(part))).join("/");
        check_inner_path(&name)?;
        let parents = || name.match_indices('/').map(|(at, _)| &name[..at]);
        if self.written.contains(&name)
            || self.folders.contains(&name)
            || parents().any(|it| self.written.contains(it))
        {
            return Err(Error::new(
                ErrorKind::Value,
                format!("the name {name:?} is taken by an earlier row"),
            ));
        }
        let file = self.output.stage(&name, content)?;
        self.output.publication.add(file);
        self.folders.extend(parents().map(String::from));
        self.written.insert(name);
        Ok(())
    }
}

fn suffix_of(content: &[u8]) -> &'static str {
    match (content, content.get(8..12)) {
        ([0xff, 0xd8, 0xff, ..], _) => "jpg",
        ([0x89, b'P', b'N', b'G', ..], _) => "png",
        (_, Some(b"WEBP")) => "webp",
        (_, Some(b"WAVE")) => "wav",
        _ => "bin",
    }
}

impl Sink for FilesSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        (0..batch.rows())
            .try_for_each(|row| self.write_row(batch, row).map_err(|e| batch.locate(row, e)))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.output.publication.publish()
    }
}
