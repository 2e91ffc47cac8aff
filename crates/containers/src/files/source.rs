//! Files as batches.

use std::ops::Range;
use std::sync::Arc;

use feedline_columns::shared_options::COLUMNS;
use feedline_columns::{
    Batch, Buffer, Column, DataType, Extent, Field, Layout, Scan, Schema, Strings, Task, Values,
};
use feedline_io::{
    Context, Error, ErrorKind, Input, InputSet, Limit, Location, Result, Span, fetch_ahead,
};

use super::classes::{Classified, classify};
use super::{PATH, list};
use crate::cells::spare_bytes;
use crate::pieces::runs;
use crate::shards::{ShardedSource, Shards, impl_source, within};
use crate::{Folder, chosen};

const IMAGE: &str = "image";
/// A chunk holds only a few pictures, which are too little work for a batch.
const CHUNKS_IN_BATCH: u64 = 4;

feedline_io::options! {
    /// How a [`FilesSource`] reads.
    pub struct FilesReadOptions {
        /// Gives only these columns, in this order. Without `image`, no picture is opened.
        columns: Option<Vec<String>> => COLUMNS,
        /// The folder in which the paths of a .lst start. By default it is the list's own.
        root: Option<String> => usual("FOLDER"),
    }
}

/// A row for each picture, with the bytes of its file in the column `image`. It has random access.
#[derive(Debug)]
pub struct FilesSource {
    source: ShardedSource,
    classes: Vec<String>,
}

impl FilesSource {
    /// The pictures of a folder, as torchvision's `ImageFolder` finds them: with their `path`, their
    /// `class`, which is the folder that they are in, and its number as the `label`.
    pub fn from_folder(
        folder: &Folder,
        options: &FilesReadOptions,
        context: &Context,
    ) -> Result<Self> {
        if options.root.is_some() {
            return Err(Error::new(ErrorKind::Usage, "`root=` is only for a .lst")
                .in_file(folder.location()));
        }
        let Classified { pictures, classes, labels } = classify(folder, context)?;
        let texts = |texts| Column::scalars(Values::Text(texts));
        let mut columns = vec![(PATH, texts(pictures.iter().map(|(path, _)| path).collect()))];
        if !classes.is_empty() {
            columns
                .push(("class", texts(labels.iter().map(|&it| &classes[it as usize]).collect())));
            columns.push(("label", Column::scalars(labels)));
        }
        let files = pictures.into_iter().map(|(_, file)| file).collect();
        let table = Batch::from_columns(columns)?;
        let ends = vec![table.rows()];
        let source = FileRows::source((table, ends), files, true, options, context)?;
        Ok(Self { source, classes })
    }

    /// The lines of im2rec's lists, as `id`, `label` and `path`, with the pictures that they name.
    pub fn from_lists(
        lists: impl Into<InputSet>,
        options: &FilesReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let lists: InputSet = lists.into();
        let (table, ends) = list::read(&lists, context)?;
        let beside = || Some(lists.first()?.location()?.folder());
        let root = options.root.as_ref().map(Location::from).or_else(beside);
        let root = Folder::new(root.unwrap_or_else(|| ".".into()));
        let wants_images = (options.columns.as_ref())
            .is_none_or(|names| names.iter().any(|name| name.eq_ignore_ascii_case(IMAGE)));
        let paths = table.column(PATH)?.values().as_strings().filter(|_| wants_images);
        let find = |path: &[u8]| {
            context.check_cancelled()?;
            let path = String::from_utf8_lossy(path);
            root.find(&path)?.ok_or_else(|| {
                Error::new(ErrorKind::NotFound, "the list names it, but it is not there")
                    .in_file(root.location().join(&*path))
                    .with_hint("name the pictures' folder with `root=`, or read the list alone with `columns=id,label,path`")
            })
        };
        let files = paths.into_iter().flat_map(|paths| paths.iter()).map(find);
        let files = files.collect::<Result<Vec<_>>>()?;
        let has_images = files.len() == table.rows();
        let inputs = lists.iter().cloned().chain(files).collect();
        Ok(Self {
            source: FileRows::source((table, ends), inputs, has_images, options, context)?,
            classes: Vec::new(),
        })
    }

    /// The names of a folder's classes, by their labels.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }
}

impl_source!(FilesSource);

/// A folder is one shard, and so is each list.
struct FileRows {
    table: Batch,
    /// The row at which each shard ends.
    ends: Vec<usize>,
    /// Any lists, and then the file of each row.
    inputs: InputSet,
    lists: usize,
    schema: Schema,
    /// Each field's column in the table, which lacks only the pictures.
    columns: Vec<usize>,
    /// The bytes that are read before each row, and in all.
    offsets: Vec<u64>,
}

impl FileRows {
    fn source(
        (table, ends): (Batch, Vec<usize>),
        inputs: InputSet,
        has_images: bool,
        options: &FilesReadOptions,
        context: &Context,
    ) -> Result<ShardedSource> {
        let image = has_images.then(|| Field::new(IMAGE, DataType::Bytes, Layout::SCALAR));
        let all = Schema::new(table.schema().iter().cloned().chain(image))?;
        let columns = chosen(&all, options.columns.as_deref())?;
        let lists = inputs.len() - if has_images { table.rows() } else { 0 };
        let mut offsets = vec![0; table.rows() + 1];
        for row in (0..table.rows()).filter(|_| columns.contains(&table.schema().len())) {
            offsets[row + 1] = offsets[row] + inputs[lists + row].size().unwrap_or(0);
        }
        // A file that is moved to another class keeps its version.
        let paths = table.column(PATH)?.values().as_strings().map(|paths| paths.bytes().clone());
        let settings = (options, String::from_utf8_lossy(paths.as_deref().unwrap_or_default()));
        let rows =
            Self { schema: all.select(&columns)?, table, ends, inputs, lists, columns, offsets };
        Ok(ShardedSource::new(Arc::new(rows), &settings, context))
    }

    /// The files that are read for these rows.
    fn ranges(&self, rows: impl Iterator<Item = usize>) -> Vec<(Input, Range<u64>)> {
        let sizes = rows.map(|row| (row, self.offsets[row + 1] - self.offsets[row]));
        sizes
            .filter(|(_, size)| *size > 0)
            .map(|(row, size)| (self.inputs[self.lists + row].clone(), 0..size))
            .collect()
    }

    fn rows_of(&self, shard: usize) -> Range<usize> {
        shard.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[shard]
    }

    /// The rows are numbered in the whole table.
    fn batch(&self, shard: usize, rows: Vec<usize>, context: &Context) -> Result<Batch> {
        let column = |&at: &usize| match self.table.columns().get(at) {
            Some(column) => Ok(column.take(&rows)),
            None => self.pictures(&rows, context),
        };
        let columns = self.columns.iter().map(column).collect::<Result<_>>()?;
        let batch = Batch::new(self.schema.clone(), columns, rows.len())?;
        let (inputs, lists, first) = (self.inputs.clone(), self.lists, self.rows_of(shard).start);
        Ok(batch.with_origin(move |row, error| {
            let row = rows.get(row).copied().unwrap_or(first);
            let error = error.in_file(inputs.get(lists + row).unwrap_or(&inputs[shard]).name());
            // A split knows a listed row by its place, since it may be read without its picture.
            if lists > 0 { error.at_record((row - first) as u64) } else { error }
        }))
    }

    fn pictures(&self, rows: &[usize], context: &Context) -> Result<Column> {
        let (files, mut ends) = (rows.iter().map(|&row| &self.inputs[self.lists + row]), vec![0]);
        for file in files.clone() {
            let size = file.size().unwrap_or(0);
            context.check_limit(Limit::RecordSize, size).map_err(|e| e.in_file(file.name()))?;
            ends.push(ends[ends.len() - 1] + size as i64);
        }
        let mut bytes = spare_bytes(ends[rows.len()] as usize)?;
        for (file, ends) in files.zip(ends.windows(2)) {
            read_whole(file, &mut bytes[ends[0] as usize..ends[1] as usize], context)
                .map_err(|error| error.in_file(file.name()))?;
        }
        Ok(Column::scalars(Values::Bytes(Strings::new(ends, Buffer::from(bytes))?)))
    }
}

fn read_whole(file: &Input, room: &mut [u8], context: &Context) -> Result<()> {
    context.check_cancelled()?;
    file.open_at()?.read_exact_at(room, 0)?;
    context.advance(room.len() as u64);
    Ok(())
}

impl Shards for FileRows {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn inputs(&self) -> &InputSet {
        &self.inputs
    }

    fn count(&self) -> usize {
        self.ends.len()
    }

    fn rows(&self, shard: usize) -> Result<u64> {
        Ok(self.rows_of(shard).len() as u64)
    }

    fn extent(&self, shard: usize, count: u64) -> Extent {
        let rows = self.rows_of(shard);
        let pictures = self.offsets[rows.end] - self.offsets[rows.start];
        Extent::of_rows(shard, 0, count, pictures + self.table.slice(rows).size() as u64)
    }

    fn scan(self: Arc<Self>, span: Span, context: &Context) -> Result<Scan> {
        let (all, context) = (self.rows_of(span.input), context.clone());
        let rows = within(span, all.len() as u64);
        let (sizes, files) = (Arc::clone(&self), Arc::clone(&self));
        let runs = runs(
            all.start + rows.start as usize..all.start + rows.end as usize,
            CHUNKS_IN_BATCH * context.chunk_bytes() as u64,
            move |row| sizes.offsets[row],
        );
        let fetched =
            fetch_ahead(runs, move |rows: &Range<usize>| files.ranges(rows.clone()), &context);
        Ok(Scan::new(fetched.map(move |(rows, fetch)| {
            fetch.wait(&context)?;
            let (this, context) = (Arc::clone(&self), context.clone());
            Ok(Task::new((this.offsets[rows.end] - this.offsets[rows.start]) as usize, move || {
                let _fetch = fetch;
                this.batch(span.input, rows.collect(), &context)
            }))
        })))
    }

    fn take(&self, shard: usize, rows: &[u64], context: &Context) -> Result<Batch> {
        let first = self.rows_of(shard).start;
        let rows = Vec::from_iter(rows.iter().map(|&row| first + row as usize));
        let ranges = self.ranges(rows.iter().copied()).into_iter();
        let _fetches = Vec::from_iter(ranges.map(|(file, range)| file.fetch([range])));
        self.batch(shard, rows, context)
    }
}
