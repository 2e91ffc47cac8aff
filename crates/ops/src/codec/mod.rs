//! Rows as records of bytes, so that a shuffled row costs one read however many columns it has.
//!
//! A record is its columns one after another. Each has, where it applies: a byte that is 1 unless
//! the row is null; a `u32` length for each list, outermost first; a `u64` for each sparse index;
//! and the values, each string behind its `u32` length. Numbers are little-endian. A time or a
//! decimal is its stored value, and a struct is a string that holds the record of its fields. If
//! the row has a null item, 2 is added to its first byte, and a byte for each item follows.
//!
//! Saved iterator states hold a checksum of these records, so the layout must stay as it is.

mod values;

use std::borrow::Cow;
use std::sync::Arc;

use feedline_columns::{
    Batch, Buffer, Column, DataType, Field, Layout, Logical, Strings, Validity, Values,
    with_element,
};
use feedline_io::{BufferPool, Error, ErrorKind, Result};

use self::values::{
    Number, Spans, StringCodec, ValueCodec, read_flags, read_numbers, reserve, write_numbers,
};

/// So many records stay in the nearest cache while one column after another is written to them.
const ROWS_AT_ONCE: usize = 128;

/// Records end to end.
#[derive(Debug, Default)]
pub struct PackedRows {
    /// All records.
    pub bytes: Vec<u8>,
    /// Where each ends.
    pub ends: Vec<usize>,
}

impl PackedRows {
    /// Each record.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.bytes[std::mem::replace(&mut start, end)..end])
    }
}

/// Packs the rows of some columns into records, and unpacks any of those into columns.
pub struct RowCodec(Vec<ColumnCodec>);

impl std::fmt::Debug for RowCodec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "RowCodec({} columns)", self.0.len())
    }
}

impl RowCodec {
    /// A codec for these columns, each with whether it can have nulls.
    pub fn new<'a>(fields: impl Iterator<Item = (&'a Field, bool)>) -> Self {
        Self(fields.map(|(field, is_nullable)| ColumnCodec::new(field, is_nullable)).collect())
    }

    /// The size of every record, if all have the same so long as no item of a row is null.
    pub fn record_size(&self) -> Option<usize> {
        self.0.iter().try_fold(0usize, |sum, column| sum.checked_add(column.fixed_size()?))
    }

    /// Each column in turn is written into many records, so that no loop has to look at a type.
    pub fn pack(&self, columns: &[Column], rows: usize) -> Result<PackedRows> {
        let plain = self.0.iter().zip(columns).map(|(codec, column)| codec.to_plain(column));
        let (columns, mut sizes) = (&plain.collect::<Result<Vec<_>>>()?, vec![0; rows]);
        for (codec, column) in self.0.iter().zip(columns) {
            codec.measure(column, &mut sizes);
        }
        if let Some(size) = sizes.iter().find(|&&size| u32::try_from(size).is_err()) {
            let message = format!("a row of {size} bytes is too large to shuffle or store");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let (mut bytes, mut ends, mut end) = (vec![0; sizes.iter().sum()], Vec::new(), 0);
        let mut rest = &mut bytes[..];
        let mut records: Vec<_> = sizes.iter().map(|&size| reserve(&mut rest, size)).collect();
        for (first, records) in (0..).step_by(ROWS_AT_ONCE).zip(records.chunks_mut(ROWS_AT_ONCE)) {
            for (codec, column) in self.0.iter().zip(columns) {
                codec.write(column, first, records);
            }
        }
        ends.extend(sizes.iter().map(|size| {
            end += size;
            end
        }));
        Ok(PackedRows { bytes, ends })
    }

    /// The columns of these records, which it uses up.
    pub fn unpack(&self, records: &mut [&[u8]]) -> Result<Vec<Column>> {
        let columns = read_all(&self.0, records);
        if_used_up(columns, records)
    }

    /// All columns but one of a fixed size, and the bytes of that one in each record.
    pub fn unpack_around<'a>(
        &self,
        column: usize,
        records: &mut [&'a [u8]],
    ) -> Result<(Vec<Column>, Vec<&'a [u8]>)> {
        let mut read = || {
            let (mut others, size) =
                (read_all(&self.0[..column], records)?, self.0[column].fixed_size()?);
            let mut bytes = Vec::with_capacity(records.len());
            for record in &mut *records {
                bytes.push(record.split_off(..size)?);
            }
            others.extend(read_all(&self.0[column + 1..], records)?);
            Some((others, bytes))
        };
        if_used_up(read(), records)
    }
}

fn read_all(columns: &[ColumnCodec], records: &mut [&[u8]]) -> Option<Vec<Column>> {
    columns.iter().map(|codec| codec.read(records)).collect()
}

fn if_used_up<T>(read: Option<T>, records: &[&[u8]]) -> Result<T> {
    let read = read.filter(|_| records.iter().all(|rest| rest.is_empty()));
    read.ok_or_else(|| Error::new(ErrorKind::Malformed, "a row does not fit its columns"))
}

struct ColumnCodec {
    field: Field,
    is_nullable: bool,
    values: Box<dyn ValueCodec>,
    /// For the fields of structs and maps.
    children: RowCodec,
}

const IS_VALID: u8 = 1;
const HAS_NULL_ITEMS: u8 = 2;

impl ColumnCodec {
    fn new(field: &Field, is_nullable: bool) -> Self {
        let stored = field.data_type.storage();
        let values: Box<dyn ValueCodec> = with_element!(
            stored, T => Box::new(Arc::<BufferPool<T>>::default()),
            _ => Box::new(StringCodec {
                data_type: if stored.is_nested() { DataType::Bytes } else { stored },
                buffers: Arc::default(),
            })
        );
        let children = field.fields.iter().map(|field| Self::new(field, true));
        Self { field: field.clone(), is_nullable, values, children: RowCodec(children.collect()) }
    }

    /// The column over the numbers or strings that stand for its values.
    fn to_plain<'a>(&self, column: &'a Column) -> Result<Cow<'a, Column>> {
        if column.has_null_items() && !self.is_nullable {
            let error = Error::new(ErrorKind::Value, "a list holds a null");
            return Err(error.in_column(&self.field.name));
        }
        let values = match column.values() {
            Values::Logical(logical) => logical.stored().clone(),
            Values::Struct(batch) | Values::Map(batch) => {
                let PackedRows { bytes, ends } =
                    self.children.pack(batch.columns(), batch.rows())?;
                let offsets = [0].into_iter().chain(ends.into_iter().map(|end| end as i64));
                Values::Bytes(Strings::new(Vec::from_iter(offsets), bytes)?)
            }
            _ => return Ok(Cow::Borrowed(column)),
        };
        Ok(Cow::Owned(column.with_values(values)))
    }

    fn read_values(&self, spans: Spans, records: &mut [&[u8]]) -> Option<Values> {
        self.typed(self.values.read(spans, records)?)
    }

    /// The reverse of [`to_plain`](Self::to_plain).
    fn typed(&self, plain: Values) -> Option<Values> {
        let data_type = self.field.data_type;
        if data_type.is_plain() {
            return Some(plain);
        }
        if data_type.is_logical() {
            return Logical::new(data_type, plain).ok().map(Values::from);
        }
        let columns = self.children.unpack(&mut Vec::from_iter(plain.as_strings()?.iter())).ok()?;
        let batch = Batch::new(self.field.fields.clone(), columns, plain.len()).ok()?;
        Some(if data_type == DataType::Map { Values::Map(batch) } else { Values::Struct(batch) })
    }

    fn fixed_size(&self) -> Option<usize> {
        let Layout::Dense(_) = self.field.layout else { return None };
        let values = self.field.layout.width()?.checked_mul(self.values.size()?)?;
        values.checked_add(usize::from(self.is_nullable))
    }

    fn measure(&self, column: &Column, sizes: &mut [usize]) {
        if column.has_null_items() {
            for (row, size) in sizes.iter_mut().enumerate() {
                *size += if has_null_item(column, row) { items(column, row).count() } else { 0 };
            }
        }
        if let Some(fixed) = self.fixed_size() {
            return sizes.iter_mut().for_each(|size| *size += fixed);
        }
        let (levels, strings) = (column.offsets(), column.values().as_strings());
        let index_size = column.indices().map_or(0, |_| size_of::<i64>());
        let value_size = index_size + self.values.size().unwrap_or(size_of::<u32>());
        for (row, size) in sizes.iter_mut().enumerate() {
            let lists =
                (0..levels.len()).map(|depth| Spans::Listed(&levels[..depth]).of(row).len());
            let values = column.row_range(row);
            let text = strings.map_or(0, |s| s.offsets()[values.end] - s.offsets()[values.start]);
            *size += usize::from(self.is_nullable) + size_of::<u32>() * lists.sum::<usize>();
            *size += value_size * values.len() + text as usize;
        }
    }

    /// Whether each record has a flag and then one value.
    fn is_flagged_scalar(&self) -> bool {
        self.is_nullable && self.field.layout == Layout::SCALAR
    }

    /// The records are those of up to [`ROWS_AT_ONCE`] rows from `first` on.
    fn write(&self, column: &Column, first: usize, records: &mut [&mut [u8]]) {
        let flags = &mut [IS_VALID; ROWS_AT_ONCE][..records.len()];
        if column.validity().is_some() || column.has_null_items() {
            for (row, flag) in (first..).zip(&mut *flags) {
                let has_nulls = column.has_null_items() && has_null_item(column, row);
                *flag = u8::from(column.is_valid(row)) + u8::from(has_nulls) * HAS_NULL_ITEMS;
            }
        }
        if self.is_flagged_scalar() {
            return self.values.write_flagged(column.values(), flags, first, records);
        } else if self.is_nullable {
            write_numbers(flags, Spans::Even(1), 0, records);
        }
        let levels = column.offsets();
        for (depth, level) in levels.iter().enumerate() {
            for (row, record) in (first..).zip(&mut *records) {
                for list in Spans::Listed(&levels[..depth]).of(row) {
                    u32::write(&[(level[list + 1] - level[list]) as u32], record);
                }
            }
        }
        let spans = Spans::new(&self.field.layout, levels);
        if let Some(indices) = column.indices() {
            write_numbers(indices, spans, first, records);
        }
        self.values.write(column.values(), spans, first, records);
        for ((row, record), flag) in (first..).zip(records).zip(flags) {
            if *flag & HAS_NULL_ITEMS != 0 {
                items(column, row).for_each(|is_valid| bool::write(&[is_valid], record));
            }
        }
    }

    /// `None` if the records are not what [`write`](Self::write) makes.
    fn read(&self, records: &mut [&[u8]]) -> Option<Column> {
        let (flags, column) = if self.is_flagged_scalar() {
            let (flags, values) = self.values.read_flagged(records)?;
            (flags, Column::scalars(self.typed(values)?))
        } else {
            let flags = if self.is_nullable { read_flags(records)? } else { Vec::new() };
            (flags, self.read_rows(records)?)
        };
        if flags.iter().fold(true, |all, &flag| all & (flag == IS_VALID)) {
            return Some(column);
        }
        let column = column.with_validity(flags.iter().map(|flag| flag & IS_VALID != 0).collect());
        match flags.iter().copied().max() {
            None | Some(0 | IS_VALID) => Some(column),
            Some(..=3) => read_null_items(column, &flags, records),
            Some(_) => None,
        }
    }

    /// What follows the flags, up to those of any items.
    fn read_rows(&self, records: &mut [&[u8]]) -> Option<Column> {
        let depth = match self.field.layout {
            Layout::Dense(_) => 0,
            Layout::Ragged(depth) => depth,
            Layout::Sparse(_) => 1,
        };
        let mut levels = Vec::new();
        for _ in 0..depth {
            levels.push(read_offsets(Spans::Listed(&levels), records)?);
        }
        let spans = Spans::new(&self.field.layout, &levels);
        let column = match &self.field.layout {
            Layout::Dense(shape) => {
                Column::dense(self.read_values(spans, records)?, records.len(), shape)
            }
            Layout::Ragged(_) => {
                let values = Column::scalars(self.read_values(spans, records)?);
                levels.into_iter().rev().try_fold(values, Column::nest)
            }
            Layout::Sparse(shape) => {
                let indices: Vec<i64> = read_numbers(spans, records, Vec::with_capacity)?;
                Column::sparse(self.read_values(spans, records)?, indices, levels.pop()?, shape)
            }
        };
        column.ok()
    }
}

/// Whether each item of a row is valid, level by level.
fn items(column: &Column, row: usize) -> impl Iterator<Item = bool> {
    (0..column.layout().depth()).flat_map(move |level| {
        column.item_range(row, level).map(move |item| column.is_item_valid(level, item))
    })
}

fn has_null_item(column: &Column, row: usize) -> bool {
    !items(column, row).all(|is_valid| is_valid)
}

fn read_null_items(mut column: Column, flags: &[u8], records: &mut [&[u8]]) -> Option<Column> {
    for level in 0..column.layout().depth() {
        let mut nulls = Vec::new();
        for row in (0..flags.len()).filter(|&row| flags[row] & HAS_NULL_ITEMS != 0) {
            let items = column.item_range(row, level);
            let bytes = records[row].split_off(..items.len())?;
            nulls.extend(items.zip(bytes).filter(|(_, byte)| **byte == 0).map(|(item, _)| item));
        }
        let validity = Validity::from_nulls(column.item_count(level), nulls);
        column = column.with_item_validity(level, validity);
    }
    Some(column)
}

fn read_offsets(lists: Spans, records: &mut [&[u8]]) -> Option<Buffer<i64>> {
    let lengths: Vec<u32> = read_numbers(lists, records, Vec::with_capacity)?;
    let ends = lengths.iter().scan(0, |end, &length| {
        *end += i64::from(length);
        Some(*end)
    });
    Some([0].into_iter().chain(ends).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn structs_times_and_null_items_come_back_in_any_order() {
        let days = Logical::new(DataType::Date, vec![1i64, 0, 3].into()).unwrap();
        let days = Column::scalars(days).with_validity(Validity::from_nulls(3, [1]));
        let pairs = Column::dense(vec![1u8, 2, 0, 4, 5, 6], 3, &[2]).unwrap();
        let pairs = pairs.with_item_validity(0, Validity::from_nulls(6, [2]));
        let structs =
            Column::structs(Batch::from_columns([("day", days), ("pair", pairs)]).unwrap());
        let lists = structs.clone().with_validity(Validity::from_nulls(3, [2]));
        let lists = lists.nest(vec![0, 1, 1, 3]).unwrap();
        let maps = Column::maps(Column::scalars(vec!["a", "b", "c"]), structs, vec![0, 0, 2, 3]);
        let batch = Batch::from_columns([("lists", lists), ("maps", maps.unwrap())]).unwrap();
        let codec = RowCodec::new(batch.schema().iter().map(|field| (field, true)));
        let packed = codec.pack(batch.columns(), 3).unwrap();
        let mut records = Vec::from_iter(packed.iter());
        records.reverse();
        assert_eq!(codec.unpack(&mut records).unwrap(), batch.take(&[2, 1, 0]).columns());
    }

    /// The checksums of a file stop accidents before they get here, but not a forgery.
    #[test]
    fn no_cut_or_changed_record_panics() {
        let words = Values::Text(["a", "é", ""].into_iter().collect());
        let nested = Column::ragged(words, vec![0, 1, 3]).unwrap().nest(vec![0, 2]).unwrap();
        let sparse = Column::sparse(vec![1f32, 2.], vec![4, 0], vec![0, 2], &[5]).unwrap();
        let row = Batch::from_columns([("nested", nested), ("sparse", sparse)]).unwrap();
        let codec = RowCodec::new(row.schema().iter().map(|field| (field, true)));
        let record = codec.pack(row.columns(), 1).unwrap().bytes;
        assert_eq!(codec.unpack(&mut [&record]).unwrap(), row.columns());
        for at in 0..record.len() {
            assert!(codec.unpack(&mut [&record[..at]]).is_err());
            let mut changed = record.clone();
            changed[at] ^= 0xff;
            assert_ne!(codec.unpack(&mut [&changed]).ok().as_deref(), Some(row.columns()));
        }
    }
}
