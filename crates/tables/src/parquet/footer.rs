//! Reading and checking the metadata at the end of a file.

use std::sync::Arc;

use feedline_columns::arrow_60::arrow_schema::{
    DataType, Field, FieldRef, Fields, Schema, TimeUnit,
};
use feedline_io::{Context, Error, ErrorKind, Input, Limit, Result};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{Compression, Type};
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::schema::types::ColumnDescPtr;

use super::fault::{guarded, malformed};
use super::thrift::{I32, LIST, ThriftCursor};
use super::{ENCRYPTED_MAGIC, MAGIC};

/// The footer's length, and the magic word again.
const TAIL: u64 = 8;

/// What a file says of itself.
pub(super) struct Footer {
    pub(super) metadata: ParquetMetaData,
    /// The Arrow types to decode to.
    pub(super) schema: Schema,
    /// Where the footer starts, and so the pages end.
    pub(super) start: u64,
}

impl Footer {
    pub(super) fn read(input: &Input, context: &Context) -> Result<Self> {
        let read = || {
            let (start, bytes) = footer_bytes(input, context)?;
            Self::decode(&bytes, start, context).map_err(|error| error.at_offset(start))
        };
        read().map_err(|error: Error| error.in_file(input.name()))
    }

    fn decode(bytes: &[u8], start: u64, context: &Context) -> Result<Self> {
        // The parquet crate builds the schema by recursion, and no guard catches a full stack.
        let depth = schema_depth(bytes).ok_or_else(|| malformed("the footer is damaged"))?;
        context.check_limit(Limit::Nesting, depth as u64)?;
        let metadata = guarded(|| ParquetMetaDataReader::decode_metadata(bytes))?;
        let file = metadata.file_metadata();
        let stored =
            guarded(|| parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata()))?;
        let mut columns = file.schema_descr().columns().iter();
        let schema = Schema::new(decoded_fields(stored.fields(), &mut columns));

        let rows = metadata.row_groups().iter().try_fold(0i64, |rows, group| {
            let is_backed =
                group.num_rows() == 0 || group.num_rows() > 0 && group.num_columns() > 0;
            rows.checked_add(group.num_rows()).filter(|_| is_backed)
        });
        // Early writers left the file's own count at 0.
        if rows.is_none_or(|rows| ![rows, 0].contains(&file.num_rows())) {
            let rows = file.num_rows();
            return Err(malformed(format!(
                "the row groups do not add up to the file's {rows} rows"
            )));
        }
        Ok(Self { metadata, schema, start })
    }

    pub(super) fn group_rows(&self) -> Vec<u64> {
        self.metadata.row_groups().iter().map(|group| group.num_rows() as u64).collect()
    }

    /// Fails unless a column chunk lies in the file and agrees with its row group.
    pub(super) fn check_chunk(&self, group: &RowGroupMetaData, leaf: usize) -> Result<()> {
        let chunk = group.column(leaf);
        let (values, rows) = (chunk.num_values(), group.num_rows());
        let error = if chunk.file_path().is_some_and(|path| !path.is_empty()) {
            Error::new(ErrorKind::Unsupported, "the column is stored in another file")
        } else if chunk.compression() == Compression::LZO {
            Error::new(ErrorKind::Unsupported, "the codec LZO is not supported")
        } else if chunk_end(chunk).is_none_or(|end| end > self.start) {
            malformed("the footer places the column outside the file's pages")
        } else if values < rows || values > rows && chunk.column_descr().max_rep_level() == 0 {
            malformed(format!("the footer gives the column {values} values for {rows} rows"))
        } else {
            return Ok(());
        };
        Err(error.in_column(chunk.column_path().string()).at_offset(self.start))
    }
}

fn chunk_end(chunk: &ColumnChunkMetaData) -> Option<u64> {
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
    u64::try_from(start).ok()?.checked_add(chunk.compressed_size().try_into().ok()?)
}

fn footer_bytes(input: &Input, context: &Context) -> Result<(u64, Vec<u8>)> {
    let (file, size, head) =
        (input.open_at()?, input.size().unwrap_or(0), input.head(MAGIC.len())?);
    if head == ENCRYPTED_MAGIC {
        return Err(Error::new(ErrorKind::Unsupported, "encrypted Parquet is not supported"));
    }
    if !MAGIC.starts_with(&head) {
        let message = format!("expected \"PAR1\", found \"{}\"", head.escape_ascii());
        return Err(malformed(message).at_offset(0).with_hint("name another format with `from=`"));
    }
    let mut tail = [0; TAIL as usize];
    let room = size.checked_sub(MAGIC.len() as u64 + TAIL);
    if room.is_some() {
        file.read_exact_at(&mut tail, size - TAIL)?;
    }
    let Some(room) = room.filter(|_| tail.ends_with(MAGIC)) else {
        let message = "the file does not end in \"PAR1\": it is cut short, or still being written";
        return Err(Error::new(ErrorKind::Truncated, message).at_offset(size));
    };
    let length = u64::from(u32::from_le_bytes([tail[0], tail[1], tail[2], tail[3]]));
    if length > room {
        let message = format!("the footer claims {length} bytes, but there is room for {room}");
        return Err(malformed(message).at_offset(size - TAIL));
    }
    let start = size - TAIL - length;
    context.check_limit(Limit::BlockSize, length).map_err(|error| error.at_offset(start))?;
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, start)?;
    Ok((start, bytes))
}

/// How deep the groups of the schema nest, which the footer lists depth first.
fn schema_depth(footer: &[u8]) -> Option<usize> {
    const SCHEMA: i16 = 2;
    const CHILDREN: i16 = 5;
    let mut deepest = 0;
    ThriftCursor(footer).fields(|cursor, number, kind| {
        if number != SCHEMA {
            return cursor.skip(kind);
        }
        let mut children_left = Vec::<i64>::new();
        for _ in 0..cursor.list().filter(|_| kind == LIST)?.0 {
            let mut children = 0;
            cursor.fields(|cursor, number, kind| match number {
                CHILDREN => cursor.signed().filter(|_| kind == I32).map(|n| children = n as i32),
                _ => cursor.skip(kind),
            })?;
            while children_left.pop_if(|left| *left <= 0).is_some() {}
            children_left.last_mut().into_iter().for_each(|left| *left -= 1);
            deepest = deepest.max(children_left.len());
            children_left.push(children.into());
        }
        Some(())
    })?;
    Some(deepest)
}

type Columns<'a> = std::slice::Iter<'a, ColumnDescPtr>;

fn decoded_fields(fields: &Fields, columns: &mut Columns) -> Fields {
    fields.iter().map(|field| decoded_field(field, columns)).collect()
}

fn decoded_field(field: &Field, columns: &mut Columns) -> FieldRef {
    Arc::new(field.clone().with_data_type(decoded_type(field.data_type(), columns)))
}

/// A field without fixed-size lists. Each null among those would be padded to that size, and inside
/// a list there can be any number of nulls.
fn unpadded(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::FixedSizeList(element, _) => DataType::LargeList(unpadded(element)),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(unpadded).collect()),
        _ => return Arc::clone(field),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// The form of a type that a column takes over without a copy.
fn decoded_type(stored: &DataType, columns: &mut Columns) -> DataType {
    use DataType::*;
    match stored {
        Dictionary(_, values) => decoded_type(values, columns),
        List(element) | LargeList(element) | ListView(element) | LargeListView(element) => {
            LargeList(unpadded(&decoded_field(element, columns)))
        }
        FixedSizeList(element, size) => FixedSizeList(decoded_field(element, columns), *size),
        Map(entries, sorted) => Map(unpadded(&decoded_field(entries, columns)), *sorted),
        Struct(fields) => Struct(decoded_fields(fields, columns)),
        _ => match (stored, columns.next().map(|column| column.physical_type())) {
            (Utf8 | Utf8View, _) => LargeUtf8,
            (Binary | BinaryView, _) => LargeBinary,
            // In nanoseconds, dates outside 1677 to 2262 would wrap around without an error.
            (Timestamp(_, zone), Some(Type::INT96)) => {
                Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            _ => stored.clone(),
        },
    }
}
