//! Decoding messages, once it is known what they will take.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_ipc::reader::{read_dictionary, read_record_batch};
use feedline_columns::Buffer;
use feedline_columns::arrow_60::arrow_array::cast::AsArray;
use feedline_columns::arrow_60::arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use feedline_columns::arrow_60::arrow_buffer;
use feedline_columns::arrow_60::arrow_schema::{ArrowError, DataType};
use feedline_io::{BufferPool, Context, Input, Limit, Result};

use super::index::{Block, Bytes, Index, message};
use super::malformed;

/// What a value takes beside its bytes.
const SLOT: u64 = 8;
/// Memory of up to this many times the stored bytes counts as backed by them, as a bitmap's is.
const BACKED: u64 = 64;
/// That of Arrow's own buffers.
const ALIGNMENT: usize = 64;

pub(super) type Dictionaries = HashMap<i64, ArrayRef>;

/// Runs a decoder of arrow-rs, which can panic on damaged data.
pub(super) fn guarded<T>(decode: impl FnOnce() -> Result<T, ArrowError>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(decode));
    outcome.map_err(|_| malformed("the data cannot be decoded"))?.map_err(malformed)
}

/// The bytes of a message.
pub(super) struct Message {
    header: Vec<u8>,
    pub(super) body: Buffer<u8>,
}

impl Message {
    pub(super) fn read(
        input: &Input,
        block: &Block,
        bodies: &Arc<BufferPool<u8>>,
        context: &Context,
    ) -> Result<Self> {
        let (bytes, size) =
            (Bytes::new(input, context)?, (block.body.end - block.body.start) as usize);
        let mut room = bodies.dirty(size + ALIGNMENT)?;
        let start = room.as_ptr().align_offset(ALIGNMENT);
        bytes.read_into(&mut room[start..start + size], block.body.start)?;
        context.advance(size as u64);
        let body = Buffer::from(room).slice(start..start + size);
        Ok(Self { header: bytes.read(block.header.clone())?, body })
    }

    fn lent_body(&self) -> arrow_buffer::Buffer {
        bytes::Bytes::from_owner(self.body.clone()).into()
    }
}

fn check_unbacked(size: u64, body: &[u8], context: &Context) -> Result<()> {
    context.check_limit(Limit::BlockSize, size.saturating_sub(BACKED * body.len() as u64))
}

/// Each compressed buffer starts with the size that arrow-rs will allocate for it.
fn check_inflated(batch: arrow_ipc::RecordBatch, body: &[u8], context: &Context) -> Result<()> {
    let buffers = batch.buffers().filter(|_| batch.compression().is_some());
    let sizes =
        buffers.into_iter().flatten().filter(|buffer| buffer.length() > 0).filter_map(|buffer| {
            u64::try_from(i64::from_le_bytes(*body.get(buffer.offset() as usize..)?.first_chunk()?))
                .ok()
        });
    check_unbacked(sizes.fold(0, u64::saturating_add), body, context)
}

pub(super) fn add_dictionary(
    input: &Input,
    index: &Index,
    block: &Block,
    dictionaries: &mut Dictionaries,
    context: &Context,
) -> Result<()> {
    let stored = Message::read(input, block, &Arc::default(), context)?;
    let (message, body) = (message(&stored.header)?, stored.lent_body());
    let batch = message.header_as_dictionary_batch().and_then(|batch| Some((batch, batch.data()?)));
    let (batch, values) = batch.ok_or_else(|| malformed("expected a dictionary"))?;
    check_inflated(values, &body, context)?;
    guarded(|| read_dictionary(&body, batch, &index.schema, dictionaries, &message.version()))
}

/// The `wanted` fields of a record batch.
pub(super) fn record_batch(
    stored: &Message,
    index: &Index,
    (dictionaries, wanted): (&Dictionaries, &[usize]),
    context: &Context,
) -> Result<RecordBatch> {
    let (message, body) = (message(&stored.header)?, stored.lent_body());
    let batch =
        message.header_as_record_batch().ok_or_else(|| malformed("expected a record batch"))?;
    check_inflated(batch, &body, context)?;
    let (schema, version) = (index.schema.clone(), message.version());
    let rows =
        guarded(|| read_record_batch(&body, batch, schema, dictionaries, Some(wanted), &version))?;
    let sizes = rows.columns().iter().map(|array| plain_size(array));
    check_unbacked(sizes.fold(SLOT * rows.num_rows() as u64, u64::saturating_add), &body, context)?;
    Ok(rows)
}

/// At least what an array takes as a column, where values that Arrow shares are copied.
fn plain_size(array: &dyn Array) -> u64 {
    let slots = SLOT.saturating_mul(array.len() as u64);
    let children =
        || array.to_data().child_data().iter().cloned().map(make_array).collect::<Vec<_>>();
    let sum = |sizes: &mut dyn Iterator<Item = u64>| sizes.fold(slots, u64::saturating_add);
    if let Some(dictionary) = array.as_any_dictionary_opt() {
        return match lengths(dictionary.values()).filter(|lengths| !lengths.is_empty()) {
            Some(lengths) => {
                sum(&mut dictionary.normalized_keys().into_iter().map(|key| lengths[key]))
            }
            None => repeated(dictionary.values(), array.len() as u64),
        };
    }
    let in_views =
        |values, sizes: &mut dyn Iterator<Item = u64>| repeated(values, sum(sizes) - slots);
    match array.data_type() {
        DataType::RunEndEncoded(..) => {
            children().last().map_or(0, |values| repeated(values, array.len() as u64))
        }
        DataType::ListView(_) => {
            let lists = array.as_list_view::<i32>();
            in_views(lists.values(), &mut lists.sizes().iter().map(|&size| size as u64))
        }
        DataType::LargeListView(_) => {
            let lists = array.as_list_view::<i64>();
            in_views(lists.values(), &mut lists.sizes().iter().map(|&size| size as u64))
        }
        DataType::Utf8View | DataType::BinaryView => sum(&mut lengths(array).into_iter().flatten()),
        _ => sum(&mut children().iter().map(|child| plain_size(child))),
    }
}

/// What `count` of the largest of some values take.
fn repeated(values: &ArrayRef, count: u64) -> u64 {
    let largest = match lengths(values) {
        Some(lengths) => SLOT + lengths.into_iter().max().unwrap_or(0),
        None if values.data_type().is_primitive() => SLOT,
        None => plain_size(values).saturating_add(values.get_buffer_memory_size() as u64),
    };
    largest.saturating_mul(count)
}

/// The length of each string, if the values are strings.
fn lengths(array: &dyn Array) -> Option<Vec<u64>> {
    fn all(lengths: impl Iterator<Item = usize>) -> Vec<u64> {
        lengths.map(|length| length as u64).collect()
    }
    Some(match array.data_type() {
        DataType::Utf8 => all(array.as_string::<i32>().offsets().lengths()),
        DataType::LargeUtf8 => all(array.as_string::<i64>().offsets().lengths()),
        DataType::Binary => all(array.as_binary::<i32>().offsets().lengths()),
        DataType::LargeBinary => all(array.as_binary::<i64>().offsets().lengths()),
        DataType::Utf8View => array.as_string_view().lengths().map(u64::from).collect(),
        DataType::BinaryView => array.as_binary_view().lengths().map(u64::from).collect(),
        _ => return None,
    })
}
