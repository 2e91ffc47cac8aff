//! Arrays that Python holds, as a source.
//!
//! SciPy's indices usually have 32 bits. Widening them all at once would cost a large share of a
//! write, so each thread widens the piece that it is about to encode.

use std::ops::Range;
use std::sync::Arc;

use feedline::columns::{Batch, Buffer, Column, Field, Layout, Scan, Schema, Source, Split, Task};
use feedline::io::CHUNK_BYTES;
use feedline::{Context, Error, ErrorKind, Result};

#[derive(Clone)]
pub(crate) enum Held {
    Ready(Column),
    /// A sparse column, as the lists of its values and their indices.
    Narrow {
        lists: Column,
        indices: Buffer<i32>,
        shape: Vec<usize>,
    },
}

impl Held {
    pub(crate) fn narrow(lists: Column, indices: Buffer<i32>, shape: Vec<usize>) -> Result<Self> {
        if indices.len() != lists.values().len() {
            return Err(Error::new(ErrorKind::Schema, "the indices are not as many as the values"));
        }
        Ok(Self::Narrow { lists, indices, shape })
    }

    fn stored(&self) -> &Column {
        let (Self::Ready(column) | Self::Narrow { lists: column, .. }) = self;
        column
    }

    fn field(&self, name: String) -> Field {
        let mut field = self.stored().field(name);
        if let Self::Narrow { shape, .. } = self {
            field.layout = Layout::Sparse(shape.clone());
        }
        field
    }

    fn slice(&self, rows: Range<usize>) -> Result<Column> {
        let Self::Narrow { lists, indices, shape } = self else {
            return Ok(self.stored().slice(rows));
        };
        let [start, end] = [rows.start, rows.end].map(|row| lists.offsets()[0][row] as usize);
        let wide = Vec::from_iter(indices[start..end].iter().map(|&index| i64::from(index)));
        let piece = lists.slice(rows.clone());
        let column =
            Column::sparse(piece.values().clone(), wide, piece.offsets()[0].clone(), shape);
        column.map_err(|mut error| {
            let row = error.take_record().unwrap_or(0);
            error.at_record(rows.start as u64 + row)
        })
    }
}

#[derive(Clone)]
pub(crate) struct HeldRows {
    rows: usize,
    schema: Schema,
    columns: Arc<[Held]>,
}

impl HeldRows {
    pub(crate) fn new(rows: usize, named: Vec<(String, Held)>) -> Result<Self> {
        if let Some((name, _)) = named.iter().find(|(_, held)| held.stored().rows() != rows) {
            return Err(
                Error::new(ErrorKind::Schema, format!("expected {rows} rows")).in_column(name)
            );
        }
        let (fields, columns): (Vec<_>, Vec<_>) =
            named.into_iter().map(|(name, held)| (held.field(name), held)).unzip();
        Ok(Self { rows, schema: Schema::new(fields)?, columns: columns.into() })
    }

    pub(crate) fn size(&self) -> usize {
        self.columns.iter().map(|held| held.stored().size()).sum()
    }

    pub(crate) fn batch(&self) -> Result<Batch> {
        self.slice(0..self.rows)
    }

    fn slice(&self, rows: Range<usize>) -> Result<Batch> {
        let columns = self.columns.iter().zip(self.schema.iter()).map(|(held, field)| {
            held.slice(rows.clone()).map_err(|error| error.in_column(&field.name))
        });
        let batch = Batch::new(self.schema.clone(), columns.collect::<Result<_>>()?, rows.len())?;
        Ok(batch.with_origin(move |row, error| error.at_record((rows.start + row) as u64)))
    }
}

impl Source for HeldRows {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn scan(&self, split: &Split, _: &Context) -> Result<Scan> {
        // The one input is never cut, so a split has all the rows or none.
        let (whole, rows) = (self.clone(), if split.spans(1)?.is_empty() { 0 } else { self.rows });
        let step = (CHUNK_BYTES / (self.size() / rows.max(1)).max(8)).max(1);
        Ok(Scan::new((0..rows).step_by(step).map(move |start| {
            let whole = whole.clone();
            Ok(Task::new(CHUNK_BYTES, move || whole.slice(start..rows.min(start + step))))
        })))
    }

    fn known_rows(&self) -> Option<u64> {
        Some(self.rows as u64)
    }
}
