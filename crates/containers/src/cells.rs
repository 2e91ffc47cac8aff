//! Columns of values that are stored as they lie in memory: strings, and little-endian numbers.

use std::sync::{Arc, LazyLock};

use feedline_columns::{
    Batch, Buffer, Column, DataType, Field, Layout, Logical, Schema, Strings, Validity, Values,
};
use feedline_io::{BufferPool, Error, ErrorKind, Result};

use crate::malformed;

static SPARES: LazyLock<Arc<BufferPool<u8>>> = LazyLock::new(|| Arc::new(BufferPool::for_chunks()));

/// So many bytes of any value, for the caller to fill.
#[cfg(feature = "files")]
pub(crate) fn spare_bytes(size: usize) -> Result<feedline_io::Pooled<u8>> {
    if size < BufferPool::<u8>::LEAST_BYTES {
        return Ok(SPARES.lend(vec![0; size]));
    }
    SPARES.dirty(size)
}

macro_rules! numbers {
    ($($variant:ident $type:ty),*) => {
        /// The bytes of one stored number, or `None` for any other type.
        pub(crate) fn number_size(data_type: DataType) -> Option<usize> {
            match data_type {
                $(DataType::$variant => Some(size_of::<$type>()),)*
                DataType::Bool => Some(1),
                DataType::F16 => Some(2),
                _ => None,
            }
        }

        /// The numbers in `bytes`.
        pub(crate) fn read_numbers(data_type: DataType, bytes: &[u8]) -> Result<Values> {
            Ok(match data_type {
                $(DataType::$variant => {
                    Vec::from_iter(bytes.as_chunks().0.iter().map(|it| <$type>::from_le_bytes(*it))).into()
                })*
                DataType::F16 => {
                    let halves = bytes.as_chunks().0.iter().map(|it| half::f16::from_le_bytes(*it));
                    Logical::new(data_type, Vec::from_iter(halves.map(f32::from)).into())?.into()
                }
                _ => Vec::from_iter(bytes.iter().map(|&byte| byte != 0)).into(),
            })
        }

        /// The stored form of numbers. Other values give nothing.
        pub(crate) fn number_bytes(values: &Values) -> Vec<u8> {
            match values {
                $(Values::$variant(all) => {
                    Vec::from_iter(all.iter().map(|it| it.to_le_bytes())).into_flattened()
                })*
                Values::Bool(all) => all.iter().map(|&it| it.into()).collect(),
                Values::Logical(halves) => {
                    let all = halves.stored().as_slice::<f32>().unwrap_or_default().iter();
                    all.flat_map(|&it| half::f16::from_f32(it).to_le_bytes()).collect()
                }
                _ => Vec::new(),
            }
        }
    };
}

numbers!(I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64);

/// The offsets of nested lists, outermost first.
#[derive(Default)]
pub(crate) struct Levels(pub(crate) Vec<Vec<i64>>);

impl Levels {
    pub(crate) fn new(depth: usize) -> Self {
        Self(vec![vec![0]; depth])
    }

    /// Adds an array that has a dimension for each level, and whose values the caller holds.
    pub(crate) fn push(&mut self, shape: &[usize]) -> Result<()> {
        // No bytes stand behind the lists of an array without values.
        const MOST_EMPTY_LISTS: usize = 1 << 16;
        let (mut lists, is_empty) = (1usize, shape.contains(&0));
        for (level, &length) in self.0.iter_mut().zip(shape) {
            if is_empty && lists > MOST_EMPTY_LISTS {
                return Err(malformed(format!("an empty array has the shape {shape:?}")));
            }
            let start = level[level.len() - 1];
            level.extend((1..=lists).map(|list| start + (list * length) as i64));
            lists = lists.saturating_mul(length);
        }
        Ok(())
    }

    pub(crate) fn nest(self, values: Values) -> Result<Column> {
        self.0.into_iter().rev().try_fold(Column::scalars(values), Column::nest)
    }
}

/// The shape of a row, if all its lists of one level are equally long.
pub(crate) fn shape_of_row(column: &Column, row: usize, shape: &mut Vec<usize>) -> Result<()> {
    shape.clear();
    if let Layout::Dense(dense) = column.layout() {
        shape.extend(dense);
    }
    let mut lists = row..row + 1;
    for level in column.offsets() {
        let mut lengths = lists.clone().map(|list| (level[list + 1] - level[list]) as usize);
        let length = lengths.next().unwrap_or(0);
        if lengths.any(|other| other != length) {
            return Err(Error::new(ErrorKind::Value, "lists of unequal length are no array"));
        }
        shape.push(length);
        lists = level[lists.start] as usize..level[lists.end] as usize;
    }
    Ok(())
}

/// One column, while its rows are found.
pub(crate) struct Cells<'a> {
    pub(crate) field: &'a Field,
    bytes: Vec<u8>,
    /// Where each string ends, if the values are strings.
    ends: Option<Vec<i64>>,
    pub(crate) levels: Levels,
    nulls: Vec<usize>,
}

impl<'a> Cells<'a> {
    pub(crate) fn new(field: &'a Field) -> Self {
        let depth = if let Layout::Ragged(depth) = field.layout { depth } else { 0 };
        let ends = number_size(field.data_type).is_none().then(|| vec![0]);
        Self { field, bytes: Vec::new(), ends, levels: Levels::new(depth), nulls: Vec::new() }
    }

    /// Adds one string, or any number of numbers.
    #[inline]
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        if self.bytes.len() + bytes.len() > self.bytes.capacity() {
            self.grow(bytes.len());
        }
        self.bytes.extend_from_slice(bytes);
        if let Some(ends) = &mut self.ends {
            ends.push(self.bytes.len() as i64);
        }
    }

    /// Moves to a used buffer once the values prove large.
    fn grow(&mut self, more: usize) {
        let (needed, least) = (self.bytes.len() + more, BufferPool::<u8>::LEAST_BYTES);
        if self.bytes.capacity() < 2 * least && needed >= least {
            let mut spare = SPARES.take_local(needed);
            spare.reserve(needed.max(2 * least));
            spare.extend_from_slice(&self.bytes);
            self.bytes = spare;
        }
    }

    /// Adds a scalar that is null, as row `row`.
    pub(crate) fn push_null(&mut self, row: usize) {
        self.nulls.push(row);
        self.push(&[0; 8][..number_size(self.field.data_type).unwrap_or(0)]);
    }

    /// The record of an error is the row.
    pub(crate) fn finish(self, rows: usize) -> Result<Column> {
        let Self { field, bytes, ends, levels, nulls } = self;
        let bytes = Buffer::pooled(bytes, &SPARES);
        let values = match ends {
            Some(ends) => Values::Bytes(Strings::new(ends, bytes)?),
            None if field.data_type == DataType::U8 => bytes.into(),
            None => read_numbers(field.data_type, &bytes)?,
        };
        let column = match &field.layout {
            Layout::Dense(shape) => Column::dense(values, rows, shape),
            _ => levels.nest(values),
        };
        let column = column.and_then(|column| column.cast(field.data_type));
        let column = column.map_err(|error| error.in_column(&field.name))?;
        Ok(column.with_validity(Validity::from_nulls(rows, nulls)))
    }
}

/// A batch of finished cells. `origin` adds the place of a row to an error.
pub(crate) fn finish_batch<'a>(
    schema: &Schema,
    cells: impl IntoIterator<Item = Cells<'a>>,
    rows: usize,
    origin: impl Fn(usize, Error) -> Error + Send + Sync + 'static,
) -> Result<Batch> {
    let columns = cells.into_iter().map(|cells| cells.finish(rows)).collect::<Result<_>>();
    let columns = columns.map_err(|error| relocate(error, &origin))?;
    Ok(Batch::new(schema.clone(), columns, rows)?.with_origin(origin))
}

/// Turns the row of an error into a place in the input.
pub(crate) fn relocate(mut error: Error, origin: impl Fn(usize, Error) -> Error) -> Error {
    let row = error.take_record();
    origin(row.unwrap_or(0) as usize, error)
}

/// The schema of undecoded records.
pub(crate) fn payload_schema() -> Result<Schema> {
    Schema::new([Field::new("payload", DataType::Bytes, Layout::SCALAR)])
}

/// The strings of a batch of undecoded records.
pub(crate) fn payloads(batch: &Batch) -> Result<&Strings> {
    match batch.columns() {
        [column] if column.is_scalar() => column.values().as_strings(),
        _ => None,
    }
    .ok_or_else(|| Error::new(ErrorKind::Schema, "expected one column of bytes"))
}
