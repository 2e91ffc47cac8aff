//! Columns to rows of text.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use feedline_columns::{Batch, Column, Field, Layout, RowEncoder, Schema, Values};
use feedline_io::{Context, EncodedRows, Error, ErrorKind, Limit, Result};

use super::CsvWriteOptions;
use super::cells::{CellWriter, Cells};
use super::options::check_delimiter;

#[derive(Debug)]
pub(super) struct CsvEncoder {
    header: Vec<u8>,
    writer: CellWriter,
    /// The column that goes before all others.
    first: usize,
    /// The cells in a row, and how many of them belong to sparse columns.
    width: usize,
    sparse_width: u64,
    sparse_cells: AtomicU64,
    context: Context,
}

impl CsvEncoder {
    pub(super) fn new(
        schema: &Schema,
        options: &CsvWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let (delimiter, has_header) = options.delimiter_and_header();
        check_delimiter(delimiter)?;
        let width_of = |wanted: fn(&Field) -> bool| {
            schema.iter().filter(|field| wanted(field)).map(cells_of).fold(0, usize::saturating_add)
        };
        let width = width_of(|_| true);
        if let Some(widest) = schema.iter().max_by_key(|field| cells_of(field)) {
            let limit = context.check_limit(Limit::Columns, width as u64);
            limit.map_err(|error| error.in_column(&widest.name))?;
        }
        let mut encoder = Self {
            header: Vec::new(),
            writer: CellWriter::new(delimiter, options.guard_formulas, width),
            first: options.label.as_deref().map_or(Ok(0), |label| schema.find(label))?,
            width,
            sparse_width: width_of(|field| matches!(field.layout, Layout::Sparse(_))) as u64,
            sparse_cells: AtomicU64::new(0),
            context: context.clone(),
        };
        let given = given_names(schema, options)?;
        if has_header && width > 0 {
            encoder.header = encoder.header_line(schema, &given);
        }
        Ok(encoder)
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    fn in_order<T>(&self, mut columns: Vec<T>) -> Vec<T> {
        if self.first > 0 {
            columns[..=self.first].rotate_right(1);
        }
        columns
    }

    fn header_line(&self, schema: &Schema, given: &[Option<&[String]>]) -> Vec<u8> {
        let mut line = Vec::new();
        let mut put = |name: &str| {
            self.writer.put_text(name.as_bytes(), &mut line);
            line.push(self.writer.delimiter);
        };
        for (field, given) in self.in_order(schema.iter().zip(given).collect()) {
            match given {
                Some(names) => names.iter().for_each(|name| put(name)),
                None if field.layout == Layout::SCALAR || field.layout.width().is_none() => {
                    put(&field.name)
                }
                None => (0..cells_of(field)).for_each(|at| put(&format!("{}_{at}", field.name))),
            }
        }
        line.pop();
        line.push(b'\n');
        line
    }
}

impl RowEncoder for CsvEncoder {
    fn header(&self) -> Vec<u8> {
        self.header.clone()
    }

    fn encode(&self, batch: &Batch, out: &mut EncodedRows) -> Result<()> {
        if self.width == 0 && batch.rows() > 0 {
            let error = Error::new(ErrorKind::Schema, "CSV cannot hold rows that have no columns");
            return Err(error.with_hint("choose another format with `to=`"));
        }
        let cells = self.sparse_width.saturating_mul(batch.rows() as u64);
        self.context
            .check_limit(Limit::Cells, self.sparse_cells.fetch_add(cells, Relaxed) + cells)?;
        // Boxed, since a copy of a wide table's list of columns would outweigh its values.
        let prepare = |(index, column)| match prepared(column) {
            Ok(Cow::Borrowed(_)) => Ok(None),
            Ok(Cow::Owned(changed)) => Ok(Some(Box::new(changed))),
            Err(error) => Err(batch.locate_in_column(index, error)),
        };
        let changed =
            batch.columns().iter().enumerate().map(prepare).collect::<Result<Vec<_>>>()?;
        let columns = batch.columns().iter().zip(&changed);
        let columns =
            self.in_order(columns.map(|(own, it)| it.as_deref().unwrap_or(own)).collect());
        let mut cells = Cells::new();
        for strip in Cells::strips(batch.rows(), self.width) {
            for column in &columns {
                self.writer.put_column(column, strip.clone(), &mut cells)?;
            }
            cells.drain_rows(strip.len(), self.width, out)?;
        }
        Ok(())
    }

    fn report(&self, context: &Context) {
        self.writer.report(context);
    }
}

fn cells_of(field: &Field) -> usize {
    match field.layout {
        Layout::Ragged(_) => 1,
        _ => field.layout.width().unwrap_or(usize::MAX),
    }
}

/// For each field, the names that the caller gave its cells.
fn given_names<'a>(
    schema: &Schema,
    options: &'a CsvWriteOptions,
) -> Result<Vec<Option<&'a [String]>>> {
    let mut given = vec![None; schema.len()];
    for (column, names) in &options.element_names {
        let index = schema.find(column)?;
        let (found, wanted) = (names.len(), cells_of(&schema[index]));
        if found != wanted {
            let message = format!("there are {found} names for {wanted} elements");
            return Err(Error::new(ErrorKind::Usage, message).in_column(column));
        }
        given[index] = Some(&names[..]);
    }
    Ok(given)
}

/// The column with its sparse entries in order, if its bytes are text.
pub(super) fn prepared(column: &Column) -> Result<Cow<'_, Column>> {
    if let Values::Bytes(strings) = column.values() {
        let is_text = |values: Range<usize>| {
            values.into_iter().all(|at| str::from_utf8(strings.get(at)).is_ok())
        };
        if let Some(row) = (0..column.rows()).find(|&row| !is_text(column.row_range(row))) {
            let error = Error::new(ErrorKind::Value, "CSV cannot hold bytes that are not UTF-8");
            let hint = "leave the column out with `columns=`, or write JSON Lines";
            return Err(error.at_record(row as u64).with_hint(hint));
        }
    }
    match column.layout() {
        Layout::Sparse(_) => column.canonical().map(Cow::Owned),
        _ => Ok(Cow::Borrowed(column)),
    }
}
