//! The numbers and strings of records.

use std::ops::Range;
use std::sync::Arc;

use feedline_columns::{Buffer, Column, DataType, Element, Layout, Strings, Values};
use feedline_io::BufferPool;

/// Which values belong to which row.
#[derive(Clone, Copy)]
pub(super) enum Spans<'a> {
    Even(usize),
    /// The offsets of each level of lists, outermost first.
    Listed(&'a [Buffer<i64>]),
}

impl<'a> Spans<'a> {
    pub(super) fn new(layout: &Layout, offsets: &'a [Buffer<i64>]) -> Self {
        match layout {
            Layout::Dense(shape) => Self::Even(shape.iter().product()),
            _ => Self::Listed(offsets),
        }
    }

    #[inline]
    pub(super) fn of(self, row: usize) -> Range<usize> {
        match self {
            Self::Even(width) => row * width..(row + 1) * width,
            Self::Listed(levels) => levels.iter().fold(row..row + 1, |items, level| {
                level[items.start] as usize..level[items.end] as usize
            }),
        }
    }
}

/// Writes and reads the values of one type.
pub(super) trait ValueCodec: Send + Sync {
    /// The bytes of a value, unless it is a string.
    fn size(&self) -> Option<usize>;
    /// The records are those of the rows from `first` on.
    fn write(&self, values: &Values, spans: Spans, first: usize, records: &mut [&mut [u8]]);
    fn read(&self, spans: Spans, records: &mut [&[u8]]) -> Option<Values>;

    /// A flag and one value for each record, which is what most columns of a table are.
    fn write_flagged(&self, values: &Values, flags: &[u8], first: usize, out: &mut [&mut [u8]]) {
        write_numbers(flags, Spans::Even(1), 0, out);
        self.write(values, Spans::Even(1), first, out);
    }

    fn read_flagged(&self, records: &mut [&[u8]]) -> Option<(Vec<u8>, Values)> {
        Some((read_flags(records)?, self.read(Spans::Even(1), records)?))
    }
}

pub(super) fn read_flags(records: &mut [&[u8]]) -> Option<Vec<u8>> {
    read_numbers(Spans::Even(1), records, Vec::with_capacity)
}

impl<T: Number> ValueCodec for Arc<BufferPool<T>> {
    fn size(&self) -> Option<usize> {
        Some(size_of::<T>())
    }

    fn write(&self, values: &Values, spans: Spans, first: usize, records: &mut [&mut [u8]]) {
        write_numbers(values.as_slice::<T>().unwrap_or_default(), spans, first, records);
    }

    fn write_flagged(&self, values: &Values, flags: &[u8], first: usize, out: &mut [&mut [u8]]) {
        let values = &values.as_slice::<T>().unwrap_or_default()[first..];
        for ((record, &flag), &value) in out.iter_mut().zip(flags).zip(values) {
            let place = &mut reserve(record, 1 + size_of::<T>());
            u8::write(&[flag], place);
            T::write(&[value], place);
        }
    }

    fn read_flagged(&self, records: &mut [&[u8]]) -> Option<(Vec<u8>, Values)> {
        let (mut flags, mut values) = (vec![0; records.len()], self.take_local(records.len()));
        values.resize(records.len(), T::default());
        for ((record, flag), value) in records.iter_mut().zip(&mut flags).zip(&mut values) {
            let bytes = record.split_off(..1 + size_of::<T>())?;
            *flag = bytes[0];
            T::read(&bytes[1..], std::slice::from_mut(value));
        }
        Some((flags, Buffer::pooled(values, self).into()))
    }

    fn read(&self, spans: Spans, records: &mut [&[u8]]) -> Option<Values> {
        Some(
            Buffer::pooled(read_numbers(spans, records, |count| self.take_local(count))?, self)
                .into(),
        )
    }
}

/// Text or bytes.
pub(super) struct StringCodec {
    pub(super) data_type: DataType,
    /// Batches of pictures would otherwise leave holes of their size in the heap of each thread.
    pub(super) buffers: Arc<BufferPool<u8>>,
}

impl ValueCodec for StringCodec {
    fn size(&self) -> Option<usize> {
        None
    }

    fn write(&self, values: &Values, spans: Spans, first: usize, records: &mut [&mut [u8]]) {
        let Some(strings) = values.as_strings() else { return };
        for (row, record) in (first..).zip(records) {
            for string in spans.of(row).map(|at| strings.get(at)) {
                u32::write(&[string.len() as u32], record);
                u8::write(string, record);
            }
        }
    }

    fn read(&self, spans: Spans, records: &mut [&[u8]]) -> Option<Values> {
        const LONG_RECORD: usize = 4096;
        // Long strings are measured first, since growing would copy them and double their room.
        let mut size = 0;
        if records.first().is_some_and(|first| first.len() > LONG_RECORD) {
            take_strings(spans, &mut records.to_vec(), |string| size += string.len())?;
        }
        let (mut bytes, mut ends) =
            (self.buffers.take_local(size), Vec::with_capacity(records.len() + 1));
        if bytes.capacity() < size {
            bytes = Vec::with_capacity(size + size / 4);
        }
        ends.push(0);
        take_strings(spans, records, |string| {
            bytes.extend_from_slice(string);
            ends.push(bytes.len() as i64);
        })?;
        let bytes = if size > 0 { Buffer::pooled(bytes, &self.buffers) } else { bytes.into() };
        let strings = Column::scalars(Values::Bytes(Strings::new(ends, bytes).ok()?));
        Some(strings.cast(self.data_type).ok()?.into_parts().0)
    }
}

#[inline]
fn take_strings(spans: Spans, records: &mut [&[u8]], mut visit: impl FnMut(&[u8])) -> Option<()> {
    for (row, record) in records.iter_mut().enumerate() {
        for _ in spans.of(row) {
            let length = u32::from_le_bytes(record.split_off(..4)?.try_into().ok()?);
            visit(record.split_off(..length as usize)?);
        }
    }
    Some(())
}

pub(super) fn write_numbers<T: Number>(
    values: &[T],
    spans: Spans,
    first: usize,
    records: &mut [&mut [u8]],
) {
    for (row, record) in (first..).zip(records) {
        T::write(&values[spans.of(row)], record);
    }
}

pub(super) fn read_numbers<T: Number>(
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
pub(super) fn reserve<'a>(record: &mut &'a mut [u8], size: usize) -> &'a mut [u8] {
    record.split_off_mut(..size).expect("the record was measured")
}

pub(super) trait Number: Element {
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
