//! Page headers.

use crate::parquet::thrift::{FALSE, I32, STRUCT, ThriftCursor};

/// The numbers by which headers name encodings.
pub(super) mod encoding {
    pub(in super::super) const PLAIN: u32 = 0;
    pub(in super::super) const PLAIN_DICTIONARY: u32 = 2;
    pub(in super::super) const RLE: u32 = 3;
    pub(in super::super) const BIT_PACKED: u32 = 4;
    pub(in super::super) const DELTA_BINARY_PACKED: u32 = 5;
    pub(in super::super) const DELTA_LENGTH_BYTE_ARRAY: u32 = 6;
    pub(in super::super) const DELTA_BYTE_ARRAY: u32 = 7;
    pub(in super::super) const RLE_DICTIONARY: u32 = 8;
    pub(in super::super) const BYTE_STREAM_SPLIT: u32 = 9;
    pub(in super::super) const ALP: u32 = 10;
}

/// What a page holds. Each pair is for the repetition levels, and then the definition levels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Content {
    Dictionary,
    /// Version 1, which is compressed as a whole.
    Data {
        level_encodings: [u32; 2],
    },
    /// Version 2, whose levels never are.
    DataApart {
        level_bytes: [u32; 2],
        is_compressed: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub(super) content: Content,
    /// The bytes of the header itself.
    pub(super) length: u32,
    /// Those after it.
    pub(super) stored_size: u32,
    /// The same, once inflated.
    pub(super) size: u32,
    pub(super) checksum: Option<u32>,
    /// The entries of a dictionary, or else the levels.
    pub(super) count: u32,
    pub(super) encoding: u32,
}

/// The integers of a struct by their number, of which none is above 7.
type Integers = [Option<u32>; 8];

fn read_integer(
    all: &mut Integers,
    cursor: &mut ThriftCursor,
    number: i16,
    kind: u8,
) -> Option<()> {
    match (all.get_mut(number as usize), kind) {
        (Some(place), I32) => *place = Some(i32::try_from(cursor.signed()?).ok()? as u32),
        (Some(place), FALSE) => *place = Some(0),
        _ => cursor.skip(kind)?,
    }
    Some(())
}

impl Header {
    /// The header that `bytes` start with, unless it is damaged or they end within it.
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let (mut cursor, mut outer) = (ThriftCursor(bytes), Integers::default());
        // Fields 5 to 8 are a struct for each type of page.
        let mut inner = [Integers::default(); 4];
        cursor.fields(|cursor, number, kind| match (number, kind) {
            (5..=8, STRUCT) => cursor.fields(|cursor, within, kind| {
                read_integer(&mut inner[number as usize - 5], cursor, within, kind)
            }),
            _ => read_integer(&mut outer, cursor, number, kind),
        })?;
        let size = |value: Option<u32>| value.filter(|&value| i32::try_from(value).is_ok());
        let (content, count, encoding) = match (outer[1]?, inner) {
            (0, [data, ..]) => {
                (Content::Data { level_encodings: [data[4]?, data[3]?] }, data[1], data[2]?)
            }
            (2, [_, _, entries, _]) => (Content::Dictionary, entries[1], entries[2]?),
            (3, [.., data]) => {
                let (level_bytes, is_compressed) =
                    ([size(data[6])?, size(data[5])?], data[7] != Some(0));
                (Content::DataApart { level_bytes, is_compressed }, data[1], data[4]?)
            }
            _ => return None,
        };
        Some(Self {
            content,
            length: (bytes.len() - cursor.0.len()).try_into().ok()?,
            stored_size: size(outer[3])?,
            size: size(outer[2])?,
            checksum: outer[4],
            count: size(count)?,
            encoding,
        })
    }

    /// The bytes of levels and values. A page that is not compressed may understate its size.
    pub(super) fn bytes(&self) -> u64 {
        self.size.max(self.stored_size).into()
    }

    pub(super) fn has_indices(&self) -> bool {
        matches!(self.encoding, encoding::PLAIN_DICTIONARY | encoding::RLE_DICTIONARY)
    }
}
