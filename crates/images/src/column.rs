//! The picture files in a column.

use feedline_columns::{Batch, Column, DataType, Field, Strings, Values};
use feedline_io::{Error, Result};

use crate::ImageFormat;

/// The columns that name a row in WebDataset and in a folder of files.
const KEYS: [&str; 2] = ["__key__", "path"];
/// Where Hugging Face keeps the file, in a struct with its path.
const FILE_IN_STRUCT: &str = "bytes";

/// The files in one column of a batch: bytes, lists of bytes, or structs with a field `bytes`.
#[derive(Debug)]
pub struct PictureColumn<'a> {
    batch: &'a Batch,
    index: usize,
    /// The column that has the files as its values.
    leaf: &'a Column,
    files: &'a Strings,
}

impl<'a> PictureColumn<'a> {
    /// The column at `index`, if it has bytes.
    pub fn new(batch: &'a Batch, index: usize) -> Option<Self> {
        let column = &batch.columns()[index];
        let leaf = match column.values() {
            Values::Struct(fields) if column.is_scalar() => {
                &fields.columns()[fields.schema().index_of(FILE_IN_STRUCT)?]
            }
            _ => column,
        };
        let Values::Bytes(files) = leaf.values() else { return None };
        Some(Self { batch, index, leaf, files })
    }

    /// Whether each row of such a column has one file.
    pub(crate) fn is_single(field: &Field) -> bool {
        let is_scalar = |field: &Field| field.layout == feedline_columns::Layout::SCALAR;
        let leaf = field.fields.index_of(FILE_IN_STRUCT).map_or(field, |at| &field.fields[at]);
        is_scalar(field) && is_scalar(leaf) && leaf.data_type == DataType::Bytes
    }

    /// The files of a row. A null has none.
    pub fn files(&self, row: usize) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let is_valid = self.batch.columns()[self.index].is_valid(row) && self.leaf.is_valid(row);
        let files = self.files;
        self.leaf.row_range(row).filter(move |_| is_valid).map(move |at| files.get(at))
    }

    /// Whether any file starts as a picture does.
    pub fn has_pictures(&self) -> bool {
        self.files.iter().any(|file| ImageFormat::sniff(file).is_some())
    }

    /// Adds a row's file, place, column and key to an error.
    #[cold]
    pub fn locate(&self, row: usize, error: Error) -> Error {
        let key = KEYS.iter().find_map(|name| {
            let keys = &self.batch.columns()[self.batch.schema().index_of(name)?];
            let Values::Text(texts) = keys.values() else { return None };
            keys.is_scalar().then(|| String::from_utf8_lossy(texts.get(row)))
        });
        let error = match key {
            Some(key) => {
                let keyed = Error::new(error.kind(), format!("key {key:?}: {}", error.message()));
                error.hint().into_iter().fold(keyed, Error::with_hint)
            }
            None => error,
        };
        self.batch.locate(row, error.in_column(&self.batch.schema()[self.index].name))
    }

    /// The column with each file replaced by what `change` gives for it, if that gives anything.
    pub fn map(&self, change: impl Fn(&[u8]) -> Result<Option<Vec<u8>>>) -> Result<Column> {
        let mut changed = feedline_columns::StringsBuilder::new();
        for row in 0..self.batch.rows() {
            let mut present = self.files(row);
            for file in self.leaf.row_range(row).map(|at| self.files.get(at)) {
                let new = present.next().map(&change).transpose();
                let new = new.map_err(|error| self.locate(row, error))?.flatten();
                changed.push(new.as_deref().unwrap_or(file));
            }
        }
        let leaf = self.leaf.with_values(Values::Bytes(changed.finish()));
        let column = &self.batch.columns()[self.index];
        let Values::Struct(fields) = column.values() else { return Ok(leaf) };
        let mut children = fields.columns().to_vec();
        children[fields.schema().find(FILE_IN_STRUCT)?] = leaf;
        Ok(column
            .with_values(Values::Struct(fields.with_columns(fields.schema().clone(), children)?)))
    }
}
