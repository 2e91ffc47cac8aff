//! The values of one field, gathered from their text.

use feedline_columns::{Column, DataType, StringsBuilder, Validity, Values};
use feedline_io::text::parse_f64;

use crate::vcf::{Allele, Count, FieldType, GenotypeShape, Kind, for_each_allele, integer, split};
use crate::{Error, ErrorKind, Result, quoted};

/// In `format.GT`, a place beyond the sample's ploidy.
const NO_ALLELE: i32 = -2;

impl FieldType {
    pub(super) fn data_type(self) -> DataType {
        match self.kind {
            Kind::Flag => DataType::Bool,
            Kind::Integer => DataType::I32,
            Kind::Float => DataType::F64,
            Kind::Text => DataType::Text,
        }
    }

    pub(super) fn is_list(self) -> bool {
        self.kind != Kind::Flag && self.count != Count::Fixed(1)
    }
}

enum Items {
    Flags(Vec<bool>),
    Integers(Vec<i32>),
    Floats(Vec<f64>),
    Texts(StringsBuilder),
}

/// Cells of one type, each a value or a list of values.
pub(super) struct Cells {
    items: Items,
    item_count: usize,
    null_items: Vec<usize>,
    /// Where each list starts and the last ends, and which are null.
    lists: Option<(Vec<i64>, Vec<usize>)>,
}

impl Cells {
    pub(super) fn new(field: FieldType) -> Self {
        let items = match field.kind {
            Kind::Flag => Items::Flags(Vec::new()),
            Kind::Integer => Items::Integers(Vec::new()),
            Kind::Float => Items::Floats(Vec::new()),
            Kind::Text => Items::Texts(StringsBuilder::new()),
        };
        let lists = field.is_list().then(|| (vec![0], Vec::new()));
        Self { items, item_count: 0, null_items: Vec::new(), lists }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.lists.as_ref().map_or(self.item_count, |(offsets, _)| offsets.len() - 1)
    }

    /// Adds a cell. `.` is a null, and so is no text for a number.
    #[inline]
    pub(super) fn push(&mut self, text: &[u8]) -> Result<()> {
        if self.lists.is_none() {
            return self.push_item(text);
        }
        let is_null = matches!(text, b"." | b"");
        if !is_null {
            split(text, b',').try_for_each(|item| self.push_item(item))?;
        }
        self.end_list(is_null);
        Ok(())
    }

    #[inline]
    pub(super) fn end_list(&mut self, is_null: bool) {
        if let Some((offsets, nulls)) = &mut self.lists {
            nulls.extend(is_null.then_some(offsets.len() - 1));
            offsets.push(self.item_count as i64);
        }
    }

    #[inline]
    pub(super) fn push_item(&mut self, text: &[u8]) -> Result<()> {
        match (&mut self.items, text) {
            (Items::Flags(flags), b"" | b".") => flags.push(true),
            (Items::Flags(_), _) => return Err(misfit(text)),
            (_, b".") | (Items::Integers(_) | Items::Floats(_), b"") => {
                self.null_items.push(self.item_count);
                self.push_filler();
                return Ok(());
            }
            (Items::Integers(integers), _) => {
                integers.push(integer(text).ok_or_else(|| misfit(text))?)
            }
            (Items::Floats(floats), _) => floats.push(parse_f64(text).ok_or_else(|| misfit(text))?),
            (Items::Texts(texts), _) => texts.push(text),
        }
        self.item_count += 1;
        Ok(())
    }

    /// Adds a value that stands in a null row.
    #[inline]
    pub(super) fn push_filler(&mut self) {
        match &mut self.items {
            Items::Flags(flags) => flags.push(false),
            Items::Integers(integers) => integers.push(0),
            Items::Floats(floats) => floats.push(0.0),
            Items::Texts(texts) => texts.push(b""),
        }
        self.item_count += 1;
    }

    /// Adds nulls, or flags that are not set, until there are so many cells.
    #[inline]
    pub(super) fn fill_to(&mut self, cells: usize) {
        while self.len() < cells {
            if self.lists.is_some() {
                self.end_list(true);
            } else {
                self.null_items
                    .extend((!matches!(self.items, Items::Flags(_))).then_some(self.item_count));
                self.push_filler();
            }
        }
    }

    /// The values, and which of them are null.
    pub(super) fn into_values(self) -> (Values, Validity) {
        let values = match self.items {
            Items::Flags(flags) => flags.into(),
            Items::Integers(integers) => integers.into(),
            Items::Floats(floats) => floats.into(),
            Items::Texts(texts) => Values::Text(texts.finish()),
        };
        (values, Validity::from_nulls(self.item_count, self.null_items))
    }

    /// A row for each cell.
    pub(super) fn into_column(mut self) -> Result<Column> {
        let (rows, lists) = (self.len(), self.lists.take());
        let (values, validity) = self.into_values();
        let items = Column::scalars(values).with_validity(validity);
        let Some((offsets, nulls)) = lists else { return Ok(items) };
        Ok(items.nest(offsets)?.with_validity(Validity::from_nulls(rows, nulls)))
    }
}

/// The genotypes of all samples, row after row.
pub(super) struct Genotypes {
    shape: GenotypeShape,
    pub(super) alleles: Vec<i32>,
    pub(super) phased: Vec<bool>,
}

impl Genotypes {
    pub(super) fn new(shape: GenotypeShape) -> Self {
        Self { shape, alleles: Vec::new(), phased: Vec::new() }
    }

    /// Adds a genotype if `text` starts with two alleles of one digit that end it.
    #[inline(always)]
    pub(super) fn push_usual(&mut self, text: &[u8]) -> bool {
        let (&[first @ b'0'..=b'9', between @ (b'/' | b'|'), second @ b'0'..=b'9']
        | &[
            first @ b'0'..=b'9',
            between @ (b'/' | b'|'),
            second @ b'0'..=b'9',
            b':' | b'\t',
            ..,
        ]) = text
        else {
            return false;
        };
        self.alleles.extend([first, second].map(|digit| i32::from(digit - b'0')));
        (2..self.shape.ploidy).for_each(|_| self.alleles.push(NO_ALLELE));
        self.phased.push(between == b'|');
        true
    }

    pub(super) fn push(&mut self, text: &[u8]) -> Result<()> {
        let (end, mut found) = (self.alleles.len() + self.shape.ploidy, self.shape);
        found.add(text)?;
        if found != self.shape {
            let message =
                format!("{} has more or higher alleles than the first genotypes", quoted(text));
            return Err(Error::new(ErrorKind::SchemaChanged, message));
        }
        for_each_allele(text, |Allele { index, .. }| self.alleles.push(index))?;
        self.alleles.resize(end, NO_ALLELE);
        self.phased.push(text.contains(&b'|') && !text.contains(&b'/'));
        Ok(())
    }

    /// Adds calls of nothing until there are so many.
    pub(super) fn fill_to(&mut self, calls: usize) {
        self.alleles.resize(calls * self.shape.ploidy, -1);
        self.phased.resize(calls, false);
    }

    pub(super) fn dosages(&self) -> Vec<f32> {
        let copies = |&allele: &i32| if allele == -1 { f32::NAN } else { f32::from(allele > 0) };
        self.alleles
            .chunks_exact(self.shape.ploidy)
            .map(|call| call.iter().map(copies).sum())
            .collect()
    }
}

#[cold]
fn misfit(text: &[u8]) -> Error {
    Error::new(
        ErrorKind::SchemaChanged,
        format!("{} is not of the field's Type and Number", quoted(text)),
    )
}
