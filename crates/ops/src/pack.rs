//! Lists of tokens as dense rows: packed, or padded.
//!
//! The order of packed streams follows from this, so it must stay as it is.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use feedline_columns::{Batch, Column, Element, Field, Layout, cast_number, with_element};
use feedline_io::{Error, ErrorKind, Result, reserve_large};

/// How documents are laid into rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PackMethod {
    /// End to end, cut wherever a row is full.
    #[default]
    Join,
    /// Whole, the longest first, each in the fullest row that has room. Only a document that is
    /// longer than a row is cut, and the rest of each row is padding.
    BestFit,
}

feedline_io::named!(PackMethod, "method of packing", Join => "join", BestFit => "best-fit");

feedline_io::options! {
    /// How documents become rows of one length.
    pub struct PackOptions(length: usize) {
        /// The tokens in a row.
        length: usize,
        /// A token to put after each document.
        eos: Option<i64>,
        /// How documents are laid into rows.
        method: PackMethod,
        /// The token that fills what is left of a row.
        pad: i64,
        /// Adds the `i32` columns `segment_ids`, which numbers a row's documents from 1 and is 0 for
        /// padding, and `positions`, which counts from 0 in each of those.
        segments: bool,
    }
}

/// Some tokens of a document, of which the last may be its `eos`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    /// Which of the documents.
    pub document: usize,
    /// Which of its tokens.
    pub tokens: Range<usize>,
}

/// Packs the lists of one column. A document is a row of it, and a null is none.
#[derive(Clone, Debug)]
pub struct Packer {
    column: String,
    options: PackOptions,
}

impl Packer {
    /// A packer whose output has this column.
    pub fn new(column: &str, options: &PackOptions) -> Result<Self> {
        if !(1..=i32::MAX as usize).contains(&options.length) {
            let message = format!("a packed row cannot have {} tokens", options.length);
            return Err(Error::new(ErrorKind::Usage, message));
        }
        Ok(Self { column: column.into(), options: options.clone() })
    }

    /// The tokens in a row.
    pub fn length(&self) -> usize {
        self.options.length
    }

    /// How documents are laid into rows.
    pub fn method(&self) -> PackMethod {
        self.options.method
    }

    /// All that decides the rows, as text that stays the same in every release.
    pub fn describe(&self) -> String {
        let PackOptions { length, eos, method, pad, segments } = self.options;
        let eos = eos.map_or("none".into(), |eos| eos.to_string());
        format!("{}, {length}, eos={eos}, {method}, pad={pad}, segments={segments}", self.column)
    }

    /// The column to pack, alone. It must hold lists of numbers.
    pub fn documents(&self, batch: &Batch) -> Result<Batch> {
        let at = batch.schema().find(&self.column)?;
        let (field, column) = (&batch.schema()[at], &batch.columns()[at]);
        if !is_list_or_vector(field) {
            let message = format!("expected lists of numbers to pack, found {}", field.describe());
            return Err(Error::new(ErrorKind::Schema, message).in_column(&field.name));
        }
        refuse_null_items(column).map_err(|error| batch.locate_in_column(at, error))?;
        batch.with_columns(batch.schema().select(&[at])?, vec![column.clone()])
    }

    /// The tokens that a document takes, with its `eos`.
    pub fn size(&self, documents: &Column, row: usize) -> usize {
        let size = documents.row_range(row).len() + usize::from(self.options.eos.is_some());
        if documents.is_valid(row) { size } else { 0 }
    }

    /// Rows for documents of these [sizes](Self::size), from which the first `used` tokens are gone.
    /// The last row may have room left.
    pub fn arrange(&self, sizes: &[usize], used: usize) -> Vec<Vec<Segment>> {
        let length = self.options.length;
        let documents = sizes.iter().enumerate().map(|(document, &size)| Segment {
            document,
            tokens: if document == 0 { used } else { 0 }..size,
        });
        match self.options.method {
            PackMethod::Join => join(documents, length),
            PackMethod::BestFit => best_fit(documents, length),
        }
    }

    /// The rows, filled from `documents`: each a column and a row of it. There is at least one.
    pub fn fill(&self, documents: &[(&Column, usize)], rows: &[Vec<Segment>]) -> Result<Batch> {
        let (shape, count) = ([self.options.length], rows.len());
        let tokens = with_element!(documents[0].0.data_type(), T => {
            self.tokens::<T>(documents, rows).and_then(|all| Column::dense(all, count, &shape))
        }, _ => Err(Error::new(ErrorKind::Schema, "expected lists of numbers to pack")));
        let mut columns = vec![(&*self.column, tokens.map_err(|e| e.in_column(&self.column))?)];
        if self.options.segments {
            let (mut ids, mut positions) = (Vec::new(), Vec::new());
            for (row, segments) in rows.iter().enumerate() {
                for (id, segment) in (1i32..).zip(segments) {
                    ids.resize(ids.len() + segment.tokens.len(), id);
                    positions.extend(0..segment.tokens.len() as i32);
                }
                ids.resize((row + 1) * shape[0], 0);
                positions.resize(ids.len(), 0);
            }
            columns.push(("segment_ids", Column::dense(ids, count, &shape)?));
            columns.push(("positions", Column::dense(positions, count, &shape)?));
        }
        Batch::from_columns(columns)
    }

    fn tokens<T: Element>(
        &self,
        documents: &[(&Column, usize)],
        rows: &[Vec<Segment>],
    ) -> Result<Vec<T>> {
        let (length, pad) = (self.options.length, token::<T>(self.options.pad, "pad")?);
        let eos = self.options.eos.map(|eos| token::<T>(eos, "eos")).transpose()?;
        let mut all = Vec::new();
        reserve_large(&mut all, rows.len() * length)?;
        for (row, segments) in rows.iter().enumerate() {
            for Segment { document, tokens } in segments {
                let (column, at) = documents[*document];
                let document = &numbers::<T>(column)?[column.row_range(at)];
                all.extend_from_slice(&document[tokens.start..tokens.end.min(document.len())]);
                all.extend(eos.filter(|_| tokens.end > document.len()));
            }
            all.resize((row + 1) * length, pad);
        }
        Ok(all)
    }
}

/// The values of all rows, null or not.
fn numbers<T: Element>(column: &Column) -> Result<&[T]> {
    column.values().as_slice().ok_or_else(|| {
        Error::new(ErrorKind::Schema, format!("expected {}, found {}", T::TYPE, column.data_type()))
    })
}

fn token<T: Element>(value: i64, name: &str) -> Result<T> {
    let message = || format!("{name} is {value}, which {} cannot hold", T::TYPE);
    cast_number(value).map_err(|_| Error::new(ErrorKind::Value, message()))
}

fn join(documents: impl Iterator<Item = Segment>, length: usize) -> Vec<Vec<Segment>> {
    let (mut rows, mut room) = (Vec::<Vec<Segment>>::new(), 0);
    for Segment { document, mut tokens } in documents {
        while !tokens.is_empty() {
            if room == 0 {
                rows.push(Vec::new());
                room = length;
            }
            let (last, taken) = (rows.len() - 1, room.min(tokens.len()));
            rows[last].push(Segment { document, tokens: tokens.start..tokens.start + taken });
            (tokens.start, room) = (tokens.start + taken, room - taken);
        }
    }
    rows
}

fn best_fit(documents: impl Iterator<Item = Segment>, length: usize) -> Vec<Vec<Segment>> {
    let cut = |Segment { document, tokens }| {
        let end = tokens.end;
        tokens.step_by(length).map(move |at| Segment { document, tokens: at..end.min(at + length) })
    };
    let mut segments = Vec::from_iter(documents.flat_map(cut));
    segments.sort_by_key(|segment| Reverse(segment.tokens.len()));
    let (mut rows, mut by_room) = (Vec::<Vec<Segment>>::new(), BTreeSet::new());
    for segment in segments {
        let size = segment.tokens.len();
        let (room, row) =
            by_room.range((size, 0)..).next().copied().unwrap_or((length, rows.len()));
        if !by_room.remove(&(room, row)) {
            rows.push(Vec::new());
        }
        by_room.insert((room - size, row));
        rows[row].push(segment);
    }
    rows
}

/// Whether each row is a list of numbers, of any length.
pub fn is_list(field: &Field) -> bool {
    field.layout == Layout::Ragged(1) && field.data_type.is_numeric()
}

/// The same, or of one length.
pub fn is_list_or_vector(field: &Field) -> bool {
    is_list(field) || field.layout.is_vector() && field.data_type.is_numeric()
}

fn refuse_null_items(column: &Column) -> Result<()> {
    let nulls = column.has_null_items().then(|| column.item_validity(0)).flatten();
    let Some(item) = nulls.and_then(|validity| validity.nulls().next()) else { return Ok(()) };
    let row = (0..column.rows()).find(|&row| column.row_range(row).contains(&item));
    Err(Error::new(ErrorKind::Value, "a list holds a null").at_record(row.unwrap_or(0) as u64))
}

/// [Lists](is_list_or_vector) filled up with `value` to the longest of them, and their `i64`
/// lengths. A null row stays null, with a length of 0.
pub fn pad(lists: &Column, value: f64) -> Result<(Column, Column)> {
    fn padded<T: Element>(lists: &Column, width: usize, value: f64) -> Result<Column> {
        let (values, filler) = (numbers::<T>(lists)?, cast_number::<f64, T>(value)?);
        let mut all = Vec::new();
        reserve_large(&mut all, lists.rows() * width)?;
        for row in 0..lists.rows() {
            all.extend_from_slice(&values[lists.row_range(row)]);
            all.resize((row + 1) * width, filler);
        }
        Column::dense(all, lists.rows(), &[width])
    }
    refuse_null_items(lists)?;
    if !lists.data_type().is_float() && value.abs() >= 2f64.powi(53) && value != i64::MIN as f64 {
        return Err(Error::new(ErrorKind::Usage, "integers are padded with a value below 2^53"));
    }
    let sizes = (0..lists.rows()).map(|row| lists.row_range(row).len());
    let width = sizes.clone().max().unwrap_or(0);
    let length = |(row, size)| if lists.is_valid(row) { size as i64 } else { 0 };
    let lengths = Vec::from_iter(sizes.enumerate().map(length));
    let dense = with_element!(lists.data_type(), T => padded::<T>(lists, width, value), _ => {
        Err(Error::new(ErrorKind::Schema, "only lists of numbers can be padded"))
    })?;
    let dense = lists.validity().cloned().into_iter().fold(dense, Column::with_validity);
    Ok((dense, Column::scalars(lengths)))
}
