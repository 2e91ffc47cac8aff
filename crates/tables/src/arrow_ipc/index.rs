//! Finding the messages of a file or a stream.

use std::ops::Range;
use std::sync::Arc;

use arrow_ipc::{Message, MessageHeader};
use feedline_columns::arrow_60::arrow_schema::{DataType, SchemaRef};
use feedline_io::{Context, Error, ErrorKind, Input, Limit, ReadAt, Result};

use super::decode::guarded;
use super::{FEATHER_1_MAGIC, FILE_MAGIC, MARKER, malformed};
use crate::list_lengths::ListLengths;

/// Where a message is.
#[derive(Clone, Debug)]
pub(super) struct Block {
    pub(super) header: Range<u64>,
    pub(super) body: Range<u64>,
}

#[derive(Debug)]
pub(super) struct Index {
    pub(super) schema: SchemaRef,
    pub(super) dictionaries: Vec<Block>,
    /// Each with the number of dictionaries that apply to it.
    pub(super) batches: Vec<(Block, usize)>,
    /// Each array of lists, as its column and its place among the arrays of a record batch.
    lists: Vec<(usize, usize)>,
    /// For each batch and each of those, the rows that are not null and their items.
    counts: Vec<(u64, u64)>,
}

/// An input that is being read at some offsets.
pub(super) struct Bytes<'a> {
    file: Arc<dyn ReadAt>,
    size: u64,
    context: &'a Context,
}

impl<'a> Bytes<'a> {
    pub(super) fn new(input: &Input, context: &'a Context) -> Result<Self> {
        Ok(Self { file: input.open_at()?, size: input.size().unwrap_or(0), context })
    }

    /// Fails unless the file has these bytes.
    fn range(&self, start: u64, length: u64) -> Result<Range<u64>> {
        let end = start.checked_add(length).filter(|&end| end <= self.size);
        end.map(|end| start..end).ok_or_else(|| {
            let message =
                "the file ends before its end marker: it is cut short, or still being written";
            Error::new(ErrorKind::Truncated, message).at_offset(self.size)
        })
    }

    pub(super) fn read_into(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        self.context.check_cancelled()?;
        Ok(self.file.read_exact_at(buffer, offset)?)
    }

    pub(super) fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        self.context.check_limit(Limit::BlockSize, range.end - range.start)?;
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.read_into(&mut bytes, range.start).map(|()| bytes)
    }

    fn word(&self, offset: u64) -> Result<[u8; 4]> {
        let mut word = [0; 4];
        self.read_into(&mut word, self.range(offset, 4)?.start).map(|()| word)
    }

    /// The message at an offset and its header, unless the end marker is there.
    fn block(&self, mut offset: u64) -> Result<Option<(Block, Vec<u8>)>> {
        let mut length = self.word(offset)?;
        // Before Arrow 0.15 there was only the length.
        if length == MARKER {
            offset += 4;
            length = self.word(offset)?;
        }
        let header = self.range(offset + 4, u32::from_le_bytes(length).into())?;
        if header.is_empty() {
            return Ok(None);
        }
        let bytes = self.read(header.clone())?;
        let body = self.range(header.end, message(&bytes)?.bodyLength() as u64)?;
        Ok(Some((Block { header, body }, bytes)))
    }
}

pub(super) fn message(header: &[u8]) -> Result<Message<'_>> {
    arrow_ipc::root_as_message(header).map_err(|_| malformed("a message's header is damaged"))
}

/// Hands over the type of each array that a record batch lists for a column, in its order.
fn visit_arrays(data_type: &DataType, visit: &mut dyn FnMut(&DataType)) {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView, Map};
    visit(data_type);
    let children = match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => vec![item],
        FixedSizeList(item, _) | Map(item, _) => vec![item],
        DataType::Struct(fields) => fields.iter().collect(),
        DataType::Union(fields, _) => fields.iter().map(|(_, field)| field).collect(),
        DataType::RunEndEncoded(ends, values) => vec![ends, values],
        _ => Vec::new(),
    };
    children.into_iter().for_each(|child| visit_arrays(child.data_type(), visit));
}

impl Index {
    /// The index of an input, and the rows of each of its record batches.
    pub(super) fn read(input: &Input, context: &Context) -> Result<(Self, Vec<u64>)> {
        let read = || {
            let (bytes, head) = (Bytes::new(input, context)?, input.head(FILE_MAGIC.len())?);
            if head.starts_with(FEATHER_1_MAGIC) {
                let error =
                    Error::new(ErrorKind::Unsupported, "Feather version 1 is not supported");
                return Err(error.with_hint("write it again with `pyarrow.feather`, as version 2"));
            }
            if head == FILE_MAGIC { Self::of_file(&bytes) } else { Self::of_stream(&bytes) }
        };
        read().map_err(|error: Error| error.in_file(input.name()))
    }

    fn new(schema: Option<arrow_ipc::Schema>) -> Result<Self> {
        let schema = schema.ok_or_else(|| malformed("expected a schema"))?;
        if !schema.endianness().equals_to_target_endianness() {
            return Err(Error::new(ErrorKind::Unsupported, "the file has another byte order"));
        }
        let schema = guarded(|| arrow_ipc::convert::try_fb_to_schema(schema))?;
        let mut arrays = Vec::new();
        for (column, field) in schema.fields().iter().enumerate() {
            visit_arrays(field.data_type(), &mut |data_type| {
                let is_list = matches!(data_type, DataType::List(_) | DataType::LargeList(_));
                arrays.push(is_list.then_some((column, arrays.len())));
            });
        }
        let lists = arrays.into_iter().flatten().collect();
        let (dictionaries, batches, counts) = Default::default();
        Ok(Self { schema: schema.into(), dictionaries, batches, lists, counts })
    }

    /// Hands over the counts of lists, which it then forgets.
    pub(super) fn tell_lengths(&mut self, input: usize, lengths: &mut ListLengths) {
        let paths = self
            .lists
            .iter()
            .map(|&(at, array)| [self.schema.field(at).name().clone(), array.to_string()]);
        let (paths, counts) = (Vec::from_iter(paths), std::mem::take(&mut self.counts));
        for (at, counts) in counts.into_iter().enumerate() {
            lengths.add(&paths[at % paths.len()], counts, (input, at / paths.len()));
        }
    }

    fn add(&mut self, (block, header): (Block, Vec<u8>), rows: &mut Vec<u64>) -> Result<()> {
        let message = message(&header)?;
        match (message.header_type(), message.header_as_record_batch()) {
            (MessageHeader::DictionaryBatch, _) => self.dictionaries.push(block),
            (_, Some(batch)) if (0..1 << 40).contains(&batch.length()) => {
                rows.push(batch.length() as u64);
                self.counts.extend(self.lists.iter().map(|&(_, at)| {
                    let Some(nodes) = batch.nodes().filter(|nodes| at + 1 < nodes.len()) else {
                        return (0, 0);
                    };
                    let (lists, items) = (nodes.get(at), nodes.get(at + 1));
                    (
                        lists.length().saturating_sub(lists.null_count()) as u64,
                        items.length() as u64,
                    )
                }));
                self.batches.push((block, self.dictionaries.len()));
            }
            _ => return Err(malformed("expected a record batch or a dictionary")),
        }
        Ok(())
    }

    fn of_stream(bytes: &Bytes) -> Result<(Self, Vec<u64>)> {
        let start = || {
            let (block, header) = bytes.block(0)?.ok_or_else(|| malformed("expected a schema"))?;
            Ok((Self::new(message(&header)?.header_as_schema())?, block.body.end))
        };
        let ((mut index, mut offset), mut rows) =
            (start().map_err(|e: Error| e.at_offset(0))?, Vec::new());
        while let Some(next) = bytes.block(offset).map_err(|error| error.at_offset(offset))? {
            let start = std::mem::replace(&mut offset, next.0.body.end);
            index.add(next, &mut rows).map_err(|error| error.at_offset(start))?;
        }
        // Other readers would stop here, and so drop the rows of a second stream.
        if bytes.size > offset + 8 {
            return Err(malformed("there are bytes after the end marker").at_offset(offset));
        }
        Ok((index, rows))
    }

    /// The footer's length and the magic word end the file.
    fn of_file(bytes: &Bytes) -> Result<(Self, Vec<u64>)> {
        let end = bytes.size.saturating_sub(4 + FILE_MAGIC.len() as u64);
        if end < 8 || bytes.read(end + 4..bytes.size)? != FILE_MAGIC {
            let message =
                "the file does not end in \"ARROW1\": it is cut short, or still being written";
            return Err(Error::new(ErrorKind::Truncated, message).at_offset(bytes.size));
        }
        let damaged = || malformed("the footer is damaged").at_offset(end);
        let start =
            end.checked_sub(u32::from_le_bytes(bytes.word(end)?).into()).ok_or_else(damaged)?;
        let footer = bytes.read(start..end)?;
        let footer = arrow_ipc::root_as_footer(&footer).map_err(|_| damaged())?;
        let mut index = Self::new(footer.schema()).map_err(|error| error.at_offset(start))?;
        let (mut rows, mut stored) = (Vec::new(), 0);
        for listed in
            [footer.dictionaries(), footer.recordBatches()].into_iter().flatten().flatten()
        {
            let offset = listed.offset() as u64;
            let block = bytes.block(offset).and_then(|block| block.ok_or_else(damaged));
            let block = block.map_err(|error| error.at_offset(offset))?;
            stored += block.0.body.end - offset;
            if stored > bytes.size {
                return Err(damaged());
            }
            index.add(block, &mut rows).map_err(|error| error.at_offset(offset))?;
        }
        Ok((index, rows))
    }
}
