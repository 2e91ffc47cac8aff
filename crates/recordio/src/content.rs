//! Telling from its first bytes what a file holds.

use feedline_io::records::Framing as _;
use feedline_io::{Compression, Result};

use crate::framing::{HEADER, MAGIC};
use crate::{Framing, ImageRecord, Reader, Record, view};

/// Whether these first bytes of an uncompressed stream are RecordIO.
pub fn sniff(head: &[u8]) -> bool {
    head.starts_with(&MAGIC)
}

/// What the payloads of a file are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Content {
    /// Bytes of no known form.
    Raw,
    /// SageMaker [`Record`]s.
    Records,
    /// mxnet's [`ImageRecord`]s.
    Images,
}

impl Content {
    /// Guesses from the first bytes of an uncompressed stream, which may end inside a record.
    pub fn guess(head: &[u8]) -> Self {
        let mut reader = Reader::new(head).with_compression(Compression::None);
        while let Ok(Some(payload)) = reader.read() {
            match payload {
                _ if Record::sniff(payload) => return Self::Records,
                _ if ImageRecord::sniff(payload) => return Self::Images,
                // A Record without values is no evidence either way.
                _ if Record::check(payload).is_ok() => {}
                _ => return Self::Raw,
            }
        }
        match head.get(HEADER..) {
            _ if !Framing::new().may_start(head) || reader.border().record > 0 => Self::Raw,
            Some(start) if view::starts_record(start) => Self::Records,
            Some(start) if ImageRecord::sniff(start) => Self::Images,
            _ => Self::Raw,
        }
    }

    /// Checks that a payload has this form.
    pub fn check(self, payload: &[u8]) -> Result<()> {
        match self {
            Self::Raw => Ok(()),
            Self::Records => Record::check(payload),
            Self::Images => ImageRecord::check(payload),
        }
    }
}
