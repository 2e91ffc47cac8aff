//! Rows as records of bytes, so that a shuffled row costs one read however many columns it has.
//!
//! A record is its columns one after another. Each has, where it applies: a byte that is 1 unless
//! the row is null; a `u32` length for each list, outermost first; a `u64` for each sparse index;
//! and the values, each string behind its `u32` length. Numbers are little-endian.
//!
//! Saved iterator states hold a checksum of these records, so the layout must stay as it is.

use std::ops::Range;
use std::sync::Arc;

use feedline_columns::{
    Buffer, Column, DataType, Element, Field, Layout, StringsBuilder, Validity, Values,
    with_element,
};
use feedline_io::{BufferPool, Error, ErrorKind, Result};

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
        let column = |(field, is_nullable): (&Field, bool)| {
            let values: Box<dyn ValueCodec> = with_element!(
                field.data_type, T => Box::new(Arc::<BufferPool<T>>::default()), _ => Box::new(field.data_type)
            );
            ColumnCodec { layout: field.layout.clone(), is_nullable, values }
        };
        Self(fields.map(column).collect())
    }

    /// The size of every record, if all have the same.
    pub fn record_size(&self) -> Option<usize> {
        self.0.iter().try_fold(0usize, |sum, column| sum.checked_add(column.fixed_size()?))
    }

    /// Each column in turn is written into all records, so that no loop has to look at a type.
    pub fn pack(&self, columns: &[Column], rows: usize) -> Result<PackedRows> {
        let mut sizes = vec![0; rows];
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
        for (codec, column) in self.0.iter().zip(columns) {
            codec.write(column, &mut records);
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
    layout: Layout,
    is_nullable: bool,
    values: Box<dyn ValueCodec>,
}

/// Which values belong to which row.
#[derive(Clone, Copy)]
enum Spans<'a> {
    Even(usize),
    /// The offsets of each level of lists, outermost first.
    Listed(&'a [Buffer<i64>]),
}

impl<'a> Spans<'a> {
    fn new(layout: &Layout, offsets: &'a [Buffer<i64>]) -> Self {
        match layout {
            Layout::Dense(shape) => Self::Even(shape.iter().product()),
            _ => Self::Listed(offsets),
        }
    }

    #[inline]
    fn of(self, row: usize) -> Range<usize> {
        match self {
            Self::Even(width) => row * width..(row + 1) * width,
            Self::Listed(levels) => levels.iter().fold(row..row + 1, |items, level| {
                level[items.start] as usize..level[items.end] as usize
            }),
        }
    }
}

impl ColumnCodec {
    fn fixed_size(&self) -> Option<usize> {
        let Layout::Dense(_) = self.layout else { return None };
        let values = self.layout.width()?.checked_mul(self.values.size()?)?;
        values.checked_add(usize::from(self.is_nullable))
    }

    fn measure(&self, column: &Column, sizes: &mut [usize]) {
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

    fn write(&self, column: &Column, records: &mut [&mut [u8]]) {
        if self.is_nullable {
            for (row, record) in records.iter_mut().enumerate() {
                bool::write(&[column.is_valid(row)], record);
            }
        }
        let levels = column.offsets();
        for (depth, level) in levels.iter().enumerate() {
            for (row, record) in records.iter_mut().enumerate() {
                for list in Spans::Listed(&levels[..depth]).of(row) {
                    u32::write(&[(level[list + 1] - level[list]) as u32], record);
                }
            }
        }
        let spans = Spans::new(&self.layout, levels);
        if let Some(indices) = column.indices() {
            write_numbers(indices, spans, records);
        }
        self.values.write(column.values(), spans, records);
    }

    /// `None` if the records are not what [`write`](Self::write) makes.
    fn read(&self, records: &mut [&[u8]]) -> Option<Column> {
        let flags = records.iter_mut().map(|record| Some(*record.split_off_first()? == 1));
        let validity: Option<Validity> =
            if self.is_nullable { Some(flags.collect::<Option<_>>()?) } else { None };
        let depth = match self.layout {
            Layout::Dense(_) => 0,
            Layout::Ragged(depth) => depth,
            Layout::Sparse(_) => 1,
        };
        let mut levels = Vec::new();
        for _ in 0..depth {
            levels.push(read_offsets(Spans::Listed(&levels), records)?);
        }
        let spans = Spans::new(&self.layout, &levels);
        let column = match &self.layout {
            Layout::Dense(shape) => {
                Column::dense(self.values.read(spans, records)?, records.len(), shape)
            }
            Layout::Ragged(_) => {
                let values = Column::scalars(self.values.read(spans, records)?);
                levels.into_iter().rev().try_fold(values, Column::nest)
            }
            Layout::Sparse(shape) => {
                let indices: Vec<i64> = read_numbers(spans, records, Vec::with_capacity)?;
                Column::sparse(self.values.read(spans, records)?, indices, levels.pop()?, shape)
            }
        };
        Some(validity.into_iter().fold(column.ok()?, Column::with_validity))
    }
}

fn read_offsets(lists: Spans, records: &mut [&[u8]]) -> Option<Buffer<i64>> {
    let lengths: Vec<u32> = read_numbers(lists, records, Vec::with_capacity)?;
    let ends = lengths.iter().scan(0, |end, &length| {
        *end += i64::from(length);
        Some(*end)
    });
    Some([0].into_iter().chain(ends).collect())
}

/// Writes and reads the values of one type.
trait ValueCodec: Send + Sync {
    /// The bytes of a value, unless it is a string.
    fn size(&self) -> Option<usize>;
    fn write(&self, values: &Values, spans: Spans, records: &mut [&mut [u8]]);
    fn read(&self, spans: Spans, records: &mut [&[u8]]) -> Option<Values>;
}

impl<T: Number> ValueCodec for Arc<BufferPool<T>> {
    fn size(&self) -> Option<usize> {
        Some(size_of::<T>())
    }

    fn write(&self, values: &Values, spans: Spans, records: &mut [&mut [u8]]) {
        write_numbers(values.as_slice::<T>().unwrap_or_default(), spans, records);
    }

    fn read(&self, spans: Spans, records: &mut [&[u8]]) -> Option<Values> {
        Some(
            Buffer::pooled(read_numbers(spans, records, |count| self.take_local(count))?, self)
                .into(),
        )
    }
}

/// Text or bytes.
impl ValueCodec for DataType {
    fn size(&self) -> Option<usize> {
        None
    }

    fn write(&self, values: &Values, spans: Spans, records: &mut [&mut [u8]]) {
        let Some(strings) = values.as_strings() else { return };
        for (row, record) in records.iter_mut().enumerate() {
            for string in spans.of(row).map(|at| strings.get(at)) {
                u32::write(&[string.len() as u32], record);
                u8::write(string, record);
            }
        }
    }

    fn read(&self, spans: Spans, records: &mut [&[u8]]) -> Option<Values> {
        let mut strings = StringsBuilder::new();
        for (row, record) in records.iter_mut().enumerate() {
            for _ in spans.of(row) {
                let length = u32::from_le_bytes(record.split_off(..4)?.try_into().ok()?);
                strings.push(record.split_off(..length as usize)?);
            }
        }
        let bytes = Column::scalars(Values::Bytes(strings.finish()));
        Some(bytes.cast(*self).ok()?.into_parts().0)
    }
}

fn write_numbers<T: Number>(values: &[T], spans: Spans, records: &mut [&mut [u8]]) {
    for (row, record) in records.iter_mut().enumerate() {
        T::write(&values[spans.of(row)], record);
    }
}

fn read_numbers<T: Number>(
    spans: Spans,
    records: &mut [&[u8]],
    allocate: impl FnOnce(usize) -> Vec<T>,
) -> Option<Vec<T>> {
    let count = records.len().checked_sub(1).map_or(0, |last| spans.of(last).end);
    let stored = || records.iter().map(|record| record.len()).sum();
    if count > records.len() && count.checked_mul(size_of::<T>())? > stored() {
        return None;
    }
    let mut values = allocate(count);
    values.resize(count, T::default());
    let read = |record: &mut &[u8], values: &mut [T]| {
        record.split_off(..size_of_val(values)).map(|bytes| T::read(bytes, values))
    };
    // The first two only spare short rows the cost of the general case.
    match spans {
        Spans::Even(1) => (records.iter_mut().zip(&mut values))
            .try_for_each(|(record, value)| read(record, std::slice::from_mut(value)))?,
        Spans::Even(width @ 2..) => (records.iter_mut().zip(values.chunks_exact_mut(width)))
            .try_for_each(|(record, values)| read(record, values))?,
        _ => (records.iter_mut().enumerate())
            .try_for_each(|(row, record)| read(record, &mut values[spans.of(row)]))?,
    }
    Some(values)
}

/// Takes the next bytes of a record that is being written.
#[inline]
fn reserve<'a>(record: &mut &'a mut [u8], size: usize) -> &'a mut [u8] {
    record.split_off_mut(..size).expect("the record was measured")
}

trait Number: Element {
    fn write(values: &[Self], record: &mut &mut [u8]);
    fn read(bytes: &[u8], values: &mut [Self]);
}

macro_rules! numbers {
    ($($type:ty: $to_bytes:expr, $from_bytes:expr;)*) => {$(
        impl Number for $type {
            #[inline]
            fn write(values: &[Self], record: &mut &mut [u8]) {
                let places = reserve(record, size_of_val(values)).as_chunks_mut().0;
                places.iter_mut().zip(values).for_each(|(place, &value)| *place = $to_bytes(value));
            }

            #[inline]
            fn read(bytes: &[u8], values: &mut [Self]) {
                let stored = bytes.as_chunks().0;
                for (value, &bytes) in values.iter_mut().zip(stored) {
                    *value = $from_bytes(bytes);
                }
            }
        }
    )*};
    ($($type:ty),*) => { numbers!($($type: <$type>::to_le_bytes, <$type>::from_le_bytes;)*); };
}

numbers!(i8, i16, i32, i64, u8, u16, u32, u64, f32, f64);
numbers!(bool: |flag| [u8::from(flag)], |[byte]: [u8; 1]| byte != 0;);

#[cfg(test)]
mod tests {
    use feedline_columns::Batch;

    use super::*;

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
