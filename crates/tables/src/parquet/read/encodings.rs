//! The rarer encodings, whose values are rewritten as `PLAIN` when their page is read.

use std::sync::Arc;

use feedline_io::{Context, Error, ErrorKind, Limit, Result};
use parquet::basic::{Encoding, Repetition, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{AsBytes, DataType, DoubleType, FloatType, Int32Type, Int64Type};
use parquet::errors::Result as ParquetResult;
use parquet::schema::types::{ColumnDescriptor, ColumnPath, Type};

use super::file::Leaf;
use super::header::encoding::*;
use crate::parquet::fault::{guarded, malformed};
use crate::parquet::thrift::ThriftCursor;

/// The `count` values in `encoded`, as `PLAIN`.
pub(super) fn to_plain(
    encoding: u32,
    encoded: &[u8],
    count: usize,
    leaf: &Leaf,
    context: &Context,
) -> Result<Vec<u8>> {
    let width = leaf.width.unwrap_or(4) as u64;
    context.check_limit(Limit::BlockSize, width * count as u64)?;
    match (encoding, leaf.stored.physical_type(), leaf.width) {
        _ if count == 0 => Ok(Vec::new()),
        (DELTA_BINARY_PACKED, Physical::INT32, _) => {
            numbers::<Int32Type>(Encoding::DELTA_BINARY_PACKED, encoded, count)
        }
        (DELTA_BINARY_PACKED, Physical::INT64, _) => {
            numbers::<Int64Type>(Encoding::DELTA_BINARY_PACKED, encoded, count)
        }
        (ALP, Physical::FLOAT, _) => numbers::<FloatType>(Encoding::ALP, encoded, count),
        (ALP, Physical::DOUBLE, _) => numbers::<DoubleType>(Encoding::ALP, encoded, count),
        (BYTE_STREAM_SPLIT, _, Some(width)) if encoded.len() == width * count => {
            let mut plain = vec![0; encoded.len()];
            for (at, stream) in encoded.chunks_exact(count).enumerate() {
                plain
                    .chunks_exact_mut(width)
                    .zip(stream)
                    .for_each(|(value, byte)| value[at] = *byte);
            }
            Ok(plain)
        }
        (BYTE_STREAM_SPLIT, ..) => Err(malformed(format!("a page does not hold {count} values"))),
        (DELTA_LENGTH_BYTE_ARRAY, Physical::BYTE_ARRAY, _)
        | (DELTA_BYTE_ARRAY, Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY, _) => {
            strings(encoding == DELTA_BYTE_ARRAY, encoded, count, leaf.width, context)
        }
        (_, physical, _) => {
            let message =
                format!("the encoding numbered {encoding} is not supported for {physical}");
            Err(Error::new(ErrorKind::Unsupported, message))
        }
    }
}

/// Strings after their lengths. With prefixes, each starts with a part of the one before it.
fn strings(
    has_prefixes: bool,
    encoded: &[u8],
    count: usize,
    width: Option<usize>,
    context: &Context,
) -> Result<Vec<u8>> {
    let damaged = || malformed(format!("the lengths of a page's {count} strings are damaged"));
    let mut rest = ThriftCursor(encoded);
    let mut lengths = || -> Result<Vec<i32>> {
        let start = rest.0;
        skip_deltas(&mut rest, count).ok_or_else(damaged)?;
        decoded::<Int32Type>(
            Encoding::DELTA_BINARY_PACKED,
            &start[..start.len() - rest.0.len()],
            count,
        )
    };
    let prefixes = if has_prefixes { lengths()? } else { vec![0; count] };
    let pairs = Vec::from_iter(prefixes.into_iter().zip(lengths()?));
    let (mut size, mut last, mut stored) = (0, 0, 0);
    for &(prefix, suffix) in &pairs {
        (last, stored) = match (u64::try_from(prefix), u64::try_from(suffix)) {
            (Ok(prefix), Ok(suffix)) if prefix <= last => (prefix + suffix, stored + suffix),
            _ => return Err(damaged()),
        };
        if stored > rest.0.len() as u64 || width.is_some_and(|width| width as u64 != last) {
            return Err(damaged());
        }
        size += 4 + last;
    }
    context.check_limit(Limit::BlockSize, size)?;
    let (mut plain, mut previous) = (Vec::with_capacity(size as usize), 0);
    for (prefix, suffix) in pairs {
        if width.is_none() {
            plain.extend((prefix as u32 + suffix as u32).to_le_bytes());
        }
        let start = plain.len();
        plain.extend_from_within(previous..previous + prefix as usize);
        plain.extend_from_slice(rest.at_most(suffix as u64));
        previous = start;
    }
    Ok(plain)
}

/// Passes a `DELTA_BINARY_PACKED` run of exactly `count` integers.
fn skip_deltas(cursor: &mut ThriftCursor, count: usize) -> Option<()> {
    let (block, miniblocks, stated) = (cursor.unsigned()?, cursor.unsigned()?, cursor.unsigned()?);
    let miniblock =
        block.checked_div(miniblocks).filter(|&size| size > 0 && stated == count as u64)?;
    cursor.signed()?;
    let mut left = stated - 1;
    while left > 0 {
        cursor.signed()?;
        for &bits in cursor.bytes(miniblocks)? {
            // The widths of miniblocks past the last value mean nothing.
            if left > 0 {
                cursor.at_most(miniblock.checked_mul(bits.into())? / 8);
                left = left.saturating_sub(miniblock);
            }
        }
    }
    Some(())
}

fn numbers<T: DataType>(encoding: Encoding, encoded: &[u8], count: usize) -> Result<Vec<u8>> {
    let numbers = decoded::<T>(encoding, encoded, count)?;
    let mut plain = Vec::with_capacity(size_of_val(&*numbers));
    numbers.iter().for_each(|number| plain.extend_from_slice(number.as_bytes()));
    Ok(plain)
}

/// The parquet crate's decoders are reached only through a column, so the values are made one.
fn decoded<T: DataType>(encoding: Encoding, encoded: &[u8], count: usize) -> Result<Vec<T::T>> {
    let page = Page::DataPage {
        buf: encoded.to_vec().into(),
        num_values: count as u32,
        encoding,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    let mut values = Vec::new();
    guarded(|| {
        let stored = Type::primitive_type_builder("", T::get_physical_type());
        let stored = Arc::new(stored.with_repetition(Repetition::REQUIRED).build()?);
        let column = Arc::new(ColumnDescriptor::new(stored, 0, 0, ColumnPath::new(Vec::new())));
        let mut reader = ColumnReaderImpl::<T>::new(column, Box::new(OnePage(Some(page))));
        reader.read_records(count, None, None, &mut values)
    })?;
    if values.len() != count {
        return Err(malformed(format!("a page does not hold {count} values")));
    }
    Ok(values)
}

struct OnePage(Option<Page>);

impl Iterator for OnePage {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageReader for OnePage {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        Ok(self.0.take())
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        Ok(None)
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.get_next_page().map(drop)
    }
}
