//! Columns of equal length, and where their rows came from.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use feedline_io::{Error, ErrorKind, Result};

use crate::{Column, Field, Schema};

type Origin = Arc<dyn Fn(usize, Error) -> Error + Send + Sync>;

/// Some rows, as one [`Column`] for each field of a [`Schema`]. Cheap to clone.
#[derive(Clone)]
pub struct Batch {
    schema: Schema,
    columns: Vec<Column>,
    rows: usize,
    origin: Option<Origin>,
}

impl Batch {
    /// A batch of `rows` rows. Each column must have that many, and its field's type and layout.
    pub fn new(schema: Schema, columns: Vec<Column>, rows: usize) -> Result<Self> {
        let mismatch = |message: String| Error::new(ErrorKind::Schema, message);
        if schema.len() != columns.len() {
            let (wanted, found) = (schema.len(), columns.len());
            return Err(mismatch(format!("expected {wanted} columns, found {found}")));
        }
        for (field, column) in schema.iter().zip(&columns) {
            let fault = if column.rows() != rows {
                format!("expected {rows} rows, found {}", column.rows())
            } else if !column.is_of(field) {
                format!("expected {}, found {}", field.describe(), column.field("").describe())
            } else {
                continue;
            };
            return Err(mismatch(fault).in_column(&field.name));
        }
        Ok(Self { schema, columns, rows, origin: None })
    }

    pub(crate) fn unchecked(schema: &Schema, columns: Vec<Column>, rows: usize) -> Self {
        Self { schema: schema.clone(), columns, rows, origin: None }
    }

    /// A batch of named columns, whose schema follows from them.
    pub fn from_columns(
        columns: impl IntoIterator<Item = (impl Into<String>, Column)>,
    ) -> Result<Self> {
        let pairs = columns.into_iter().map(|(name, column)| (column.field(name), column));
        let (fields, columns): (Vec<Field>, Vec<Column>) = pairs.unzip();
        let rows = columns.first().map_or(0, Column::rows);
        Self::new(Schema::new(fields)?, columns, rows)
    }

    /// Says where the rows came from: `origin` adds a row's file and position to an error.
    #[must_use]
    pub fn with_origin(
        mut self,
        origin: impl Fn(usize, Error) -> Error + Send + Sync + 'static,
    ) -> Self {
        self.origin = Some(Arc::new(origin));
        self
    }

    /// The same rows, with their origin, as other columns.
    pub fn with_columns(&self, schema: Schema, columns: Vec<Column>) -> Result<Self> {
        Ok(Self { origin: self.origin.clone(), ..Self::new(schema, columns, self.rows)? })
    }

    /// Adds the place of a row in its input to an error, or else the row itself.
    #[cold]
    pub fn locate(&self, row: usize, error: Error) -> Error {
        match &self.origin {
            Some(origin) => origin(row, error),
            None => error.at_record(row as u64),
        }
    }

    /// Turns an error from a [`Column`] of this batch, whose record is a row, into one that names
    /// the column and the place in the input.
    #[cold]
    pub fn locate_in_column(&self, column: usize, mut error: Error) -> Error {
        let row = error.take_record();
        let error = error.in_column(&self.schema[column].name);
        match row {
            Some(row) => self.locate(row as usize, error),
            None => error,
        }
    }

    /// The fields.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The columns, in the order of the schema.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The columns, in the order of the schema.
    pub fn into_columns(self) -> Vec<Column> {
        self.columns
    }

    /// The column that [`Schema::find`] finds.
    pub fn column(&self, name: &str) -> Result<&Column> {
        Ok(&self.columns[self.schema.find(name)?])
    }

    /// The bytes that the rows take in memory.
    pub fn size(&self) -> usize {
        self.columns.iter().map(Column::size).sum()
    }

    /// Some rows, as [`Column::slice`] gives them.
    #[must_use]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let columns = self.columns.iter().map(|column| column.slice(rows.clone())).collect();
        self.subset(columns, rows.len(), move |row| rows.start + row)
    }

    /// A copy of these rows, in this order.
    #[must_use]
    pub fn take(&self, rows: &[usize]) -> Self {
        let columns = self.columns.iter().map(|column| column.take(rows)).collect();
        let rows = rows.to_vec();
        self.subset(columns, rows.len(), move |row| rows.get(row).copied().unwrap_or(row))
    }

    fn subset(
        &self,
        columns: Vec<Column>,
        rows: usize,
        row_before: impl Fn(usize) -> usize + Send + Sync + 'static,
    ) -> Self {
        let whole = Self {
            schema: self.schema.clone(),
            columns: Vec::new(),
            rows,
            origin: self.origin.clone(),
        };
        Self { columns, ..whole.clone() }
            .with_origin(move |row, error| whole.locate(row_before(row), error))
    }
}

impl PartialEq for Batch {
    fn eq(&self, other: &Self) -> bool {
        (self.rows, &self.schema, &self.columns) == (other.rows, &other.schema, &other.columns)
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.schema.iter().map(|f| &f.name).zip(&self.columns)).finish()
    }
}
