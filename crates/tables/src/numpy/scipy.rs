//! A sparse matrix as `scipy.sparse.save_npz` stores it, read by rows.

use feedline_columns::{Column, Field, Layout};
use feedline_io::{Context, Error, ErrorKind, Limit, Result};

use super::archive::Archive;
use super::elements::Elements;
use super::item::Item;
use super::row_sort::{RowSorter, SortedRows};
use super::{FEATURES, malformed};

/// The entries that are read at once, and after which a batch ends.
const STEP: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Csr,
    Csc,
    Coo,
    Bsr,
    Dia,
}

#[derive(Debug)]
pub(super) struct Matrix {
    format: Format,
    /// The rows first. A vector is one row.
    shape: Vec<usize>,
    is_vector: bool,
    item: Item,
    /// The arrays that it is made of.
    pub(super) arrays: Vec<&'static str>,
}

/// Some rows, with their values not yet decoded.
pub(super) struct RawRows {
    offsets: Vec<i64>,
    indices: Vec<i64>,
    values: Vec<u8>,
}

impl RawRows {
    pub(super) fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    pub(super) fn size(&self) -> usize {
        8 * (self.offsets.len() + self.indices.len()) + self.values.len()
    }
}

impl Matrix {
    /// The matrix in an archive, if its `format` is the name of one of SciPy's.
    pub(super) fn find(archive: &Archive, context: &Context) -> Result<Option<Self>> {
        if !["format", "shape", "data"].iter().all(|name| archive.has(name)) {
            return Ok(None);
        }
        let array = archive.array("format", context)?;
        let Some(item) =
            array.simple_item().filter(|item| array.shape.is_empty() && item.size < 64)
        else {
            return Ok(None);
        };
        let name = item.decode(&archive.elements("format", context)?.take(item.size)?)?;
        let (format, index_arrays) = match name.as_strings().map(|strings| strings.get(0)) {
            Some(b"csr") => (Format::Csr, &["indices", "indptr"][..]),
            Some(b"csc") => (Format::Csc, &["indices", "indptr"][..]),
            Some(b"bsr") => (Format::Bsr, &["indices", "indptr"][..]),
            Some(b"dia") => (Format::Dia, &["offsets"][..]),
            Some(b"coo") if archive.has("coords") => (Format::Coo, &["coords"][..]),
            Some(b"coo") => (Format::Coo, &["row", "col"][..]),
            _ => return Ok(None),
        };
        let data = archive.array("data", context)?;
        let is_plain = |item: &&Item| item.data_type.is_numeric() && !item.is_complex();
        let item = data.simple_item().filter(is_plain).cloned().ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, "the sparse matrix holds no real numbers")
                .with_hint("save the real and imaginary parts of complex ones apart")
        })?;
        let mut shape = read_shape(archive, context)?;
        let is_vector = shape.len() == 1;
        shape.splice(..0, is_vector.then_some(1));
        let is_counted = shape.len() >= 2 && Layout::Sparse(shape[1..].into()).width().is_some();
        if !is_counted || shape.len() > 2 && index_arrays != ["coords"] {
            return Err(malformed(format!("the sparse matrix cannot have the shape {shape:?}")));
        }
        // No bytes back the empty rows of most formats.
        context.check_limit(Limit::Cells, shape[0] as u64)?;
        let arrays = [&["format", "shape", "data", "_is_array"], index_arrays].concat();
        Ok(Some(Self { format, shape, is_vector, item, arrays }))
    }

    pub(super) fn rows(&self) -> u64 {
        self.shape[0] as u64
    }

    pub(super) fn field(&self) -> Field {
        Field::new(FEATURES, self.item.data_type, Layout::Sparse(self.shape[1..].into()))
    }

    /// The rows with rising indices, and repeated ones added, as SciPy means them.
    pub(super) fn column(&self, raw: RawRows) -> Result<Column> {
        let values = self.item.decode(&raw.values)?;
        let column = Column::sparse(values, raw.indices, raw.offsets, &self.shape[1..]);
        column
            .map_err(|mut error| {
                malformed(error.message()).at_record(error.take_record().unwrap_or(0))
            })?
            .canonical()
    }

    /// Starts on the rows. Any format but CSR is sorted first.
    pub(super) fn open(&self, archive: &Archive, context: &Context) -> Result<MatrixReader> {
        let (data, size) = (archive.elements("data", context)?, self.item.size);
        let order = if self.format == Format::Csr {
            let ends = Ends::open(archive, self.shape[0], context)?;
            Order::Stored(Box::new((ends, archive.elements("indices", context)?, data)))
        } else {
            let values = Values { data, size, held: Vec::new(), at: 0 };
            let sorter = RowSorter::new(self.rows(), context);
            let mut entries = Entries { shape: &self.shape, values, sorter };
            match self.format {
                Format::Csc => entries.add_columns(archive, context)?,
                Format::Bsr => entries.add_blocks(archive, context)?,
                Format::Dia => entries.add_diagonals(archive, context)?,
                _ => entries.add_coordinates(archive, self.is_vector, context)?,
            }
            entries.values.data.skip(u64::MAX)?;
            Order::Sorted(entries.sorter.finish(8 + size as u64)?)
        };
        let mut reader =
            MatrixReader { order, size, next_row: 0, rows: self.rows(), context: context.clone() };
        reader.read(0).map(|_| reader)
    }
}

fn read_shape(archive: &Archive, context: &Context) -> Result<Vec<usize>> {
    let invalid = || malformed("\"shape\" is not the shape of a sparse matrix");
    let [axes @ ..=64] = archive.array("shape", context)?.shape[..] else { return Err(invalid()) };
    let sizes = archive.elements("shape", context)?.integers(axes)?;
    sizes.into_iter().map(|size| size.try_into().map_err(|_| invalid())).collect()
}

pub(super) struct MatrixReader {
    order: Order,
    size: usize,
    next_row: u64,
    rows: u64,
    context: Context,
}

enum Order {
    /// The ends of the rows, the indices and the values.
    Stored(Box<(Ends, Elements, Elements)>),
    Sorted(SortedRows),
}

impl MatrixReader {
    /// The next rows: at least one, and up to `most`.
    pub(super) fn read(&mut self, most: u64) -> Result<RawRows> {
        let Self { order, size, next_row, rows, context } = self;
        let mut raw = RawRows { offsets: vec![0], indices: Vec::new(), values: Vec::new() };
        let check = |entries: usize| {
            context
                .check_limit(Limit::RecordSize, (entries as u64).saturating_mul(8 + *size as u64))
        };
        let (mut entries, end) = (0, *next_row + most.min(STEP as u64));
        while *next_row < end && entries < STEP {
            match order {
                Order::Stored(arrays) => {
                    entries += arrays.0.next_length().and_then(|n| check(n).map(|()| n))?
                }
                Order::Sorted(sorted) => {
                    let row = sorted.row(*next_row)?;
                    check(row.len())?;
                    for entry in row {
                        raw.indices.push(entry.index as i64);
                        raw.values.extend_from_slice(&entry.value.to_ne_bytes()[..*size]);
                    }
                    entries = raw.indices.len();
                }
            }
            raw.offsets.push(entries as i64);
            *next_row += 1;
        }
        if let Order::Stored(arrays) = order {
            let (_, indices, values) = &mut **arrays;
            (raw.indices, raw.values) = (indices.integers(entries)?, values.take(entries * *size)?);
            if next_row == rows {
                // SciPy allows spare room at the ends, which the CRCs cover.
                indices.skip(u64::MAX).and(values.skip(u64::MAX))?;
            }
        }
        Ok(raw)
    }
}

/// An array of integers, one at a time.
struct Integers {
    elements: Elements,
    size: usize,
    held: std::vec::IntoIter<i64>,
}

impl Integers {
    fn open(archive: &Archive, name: &str, context: &Context) -> Result<Self> {
        let size = archive.array(name, context)?.element_size.max(1);
        Ok(Self { elements: archive.elements(name, context)?, size, held: Default::default() })
    }

    fn left(&self) -> u64 {
        self.elements.left() / self.size as u64 + self.held.len() as u64
    }

    #[inline]
    fn next(&mut self) -> Result<i64> {
        loop {
            if let Some(integer) = self.held.next() {
                return Ok(integer);
            }
            self.held =
                self.elements.integers(self.left().clamp(1, STEP as u64) as usize)?.into_iter();
        }
    }

    /// The next one, which must be an index along an axis of this size.
    #[inline]
    fn next_below(&mut self, size: usize) -> Result<usize> {
        let index = self.next()?;
        let inside = usize::try_from(index).ok().filter(|index| *index < size);
        inside.ok_or_else(|| malformed(format!("expected an index below {size}, found {index}")))
    }
}

/// The array `indptr`: where each row or column ends.
struct Ends {
    integers: Integers,
    last: i64,
}

impl Ends {
    fn open(archive: &Archive, count: usize, context: &Context) -> Result<Self> {
        let mut integers = Integers::open(archive, "indptr", context)?;
        if integers.left() != count as u64 + 1 || integers.next()? != 0 {
            return Err(malformed(format!("\"indptr\" must be 0 and then {count} more offsets")));
        }
        Ok(Self { integers, last: 0 })
    }

    fn next_length(&mut self) -> Result<usize> {
        let end = self.integers.next()?;
        let length = end.checked_sub(std::mem::replace(&mut self.last, end));
        length
            .and_then(|length| length.try_into().ok())
            .ok_or_else(|| malformed("\"indptr\" falls"))
    }
}

/// The array `data`, one value at a time, each as its stored bytes.
struct Values {
    data: Elements,
    size: usize,
    held: Vec<u8>,
    at: usize,
}

impl Values {
    #[inline]
    fn next(&mut self) -> Result<u64> {
        if self.at == self.held.len() {
            let count = self.data.left().clamp(self.size as u64, (STEP * self.size) as u64);
            (self.held, self.at) = (self.data.take(count as usize)?, 0);
        }
        let mut bytes = [0; 8];
        bytes[..self.size].copy_from_slice(&self.held[self.at..][..self.size]);
        self.at += self.size;
        Ok(u64::from_ne_bytes(bytes))
    }
}

/// The entries of a matrix that is not stored by rows, on their way into the sorter.
struct Entries<'a> {
    shape: &'a [usize],
    values: Values,
    sorter: RowSorter,
}

impl Entries<'_> {
    #[inline]
    fn add(&mut self, row: usize, index: usize) -> Result<()> {
        self.sorter.push(row, index, self.values.next()?)
    }

    fn add_columns(&mut self, archive: &Archive, context: &Context) -> Result<()> {
        let mut ends = Ends::open(archive, self.shape[1], context)?;
        let mut rows = Integers::open(archive, "indices", context)?;
        for column in 0..self.shape[1] {
            for _ in 0..ends.next_length()? {
                self.add(rows.next_below(self.shape[0])?, column)?;
            }
        }
        rows.elements.skip(u64::MAX)
    }

    fn add_coordinates(
        &mut self,
        archive: &Archive,
        is_vector: bool,
        context: &Context,
    ) -> Result<()> {
        let count = self.values.data.left() / self.values.size as u64;
        // `coords` holds one axis after another, and has none for the only row of a vector.
        let is_joined = archive.has("coords");
        let first_axis = usize::from(is_vector && is_joined);
        let sizes = &self.shape[first_axis..];
        let mut axes = Vec::new();
        for axis in 0..sizes.len() {
            let name = if is_joined { "coords" } else { ["row", "col"][axis] };
            let (before, all) = if is_joined { (axis as u64, sizes.len() as u64) } else { (0, 1) };
            let mut integers = Integers::open(archive, name, context)?;
            if Some(integers.left()) != count.checked_mul(all) {
                return Err(malformed(format!("{name:?} does not fit the {count} values")));
            }
            integers.elements.skip(before * count)?;
            axes.push(integers);
        }
        let (rows, others) = axes.split_at_mut(1 - first_axis);
        for _ in 0..count {
            let row = rows.first_mut().map_or(Ok(0), |rows| rows.next_below(self.shape[0]))?;
            let mut index = 0;
            for (axis, &size) in others.iter_mut().zip(&self.shape[1..]) {
                index = index * size + axis.next_below(size)?;
            }
            self.add(row, index)?;
        }
        Ok(())
    }

    fn add_blocks(&mut self, archive: &Archive, context: &Context) -> Result<()> {
        let (height, width) = match archive.array("data", context)?.shape[..] {
            [_, height @ (1..), width @ (1..)]
                if self.shape[0].is_multiple_of(height) && self.shape[1].is_multiple_of(width) =>
            {
                (height, width)
            }
            _ => return Err(malformed("the blocks in \"data\" do not tile the matrix")),
        };
        let mut ends = Ends::open(archive, self.shape[0] / height, context)?;
        let mut columns = Integers::open(archive, "indices", context)?;
        for top in (0..self.shape[0]).step_by(height) {
            for _ in 0..ends.next_length()? {
                let left = columns.next_below(self.shape[1] / width)? * width;
                (0..height * width)
                    .try_for_each(|at| self.add(top + at / width, left + at % width))?;
            }
        }
        columns.elements.skip(u64::MAX)
    }

    fn add_diagonals(&mut self, archive: &Archive, context: &Context) -> Result<()> {
        let mut offsets = Integers::open(archive, "offsets", context)?;
        let length = match archive.array("data", context)?.shape[..] {
            [diagonals, length] if diagonals as u64 == offsets.left() => length,
            _ => return Err(malformed("\"data\" must have a row for each of \"offsets\"")),
        };
        while offsets.left() > 0 {
            let offset = offsets.next()?;
            for column in 0..length {
                let (row, value) = ((column as i64).saturating_sub(offset), self.values.next()?);
                // The rest is padding.
                if value != 0 && column < self.shape[1] && (0..self.shape[0] as i64).contains(&row)
                {
                    self.sorter.push(row as usize, column, value)?;
                }
            }
        }
        Ok(())
    }
}
