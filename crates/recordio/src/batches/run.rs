//! The payloads that become one batch.

use std::sync::Arc;

use feedline_io::records::RecordChunk;
use feedline_io::{Error, ErrorKind, Result};

use crate::view::{Item, take_item};
use crate::{Framing, Record};

#[allow(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub(super) enum Run {
    /// Neighbours in one input.
    Scanned(RecordChunk<Framing>),
    /// Records from anywhere.
    Taken(Vec<Vec<u8>>, Origin),
}

/// Adds a row's place to an error.
pub(super) type Origin = Arc<dyn Fn(usize, Error) -> Error + Send + Sync>;

/// Takes the items of a run of Records, row by row.
pub(super) trait Visitor {
    /// It must fail with [`unusual`] if a row has the same key twice.
    fn visit(&mut self, row: usize, item: &Item<'_>) -> Result<()>;
}

/// The Records must be put in the usual encoding first. No user sees this error.
#[cold]
pub(super) fn unusual() -> Error {
    Error::new(ErrorKind::Internal, "a Record is not in the usual encoding")
}

impl Run {
    pub(super) fn rows(&self) -> usize {
        match self {
            Self::Scanned(chunk) => chunk.len(),
            Self::Taken(payloads, ..) => payloads.len(),
        }
    }

    /// About how many bytes the payloads have.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Scanned(chunk) => chunk.size(),
            Self::Taken(payloads, ..) => payloads.iter().map(Vec::len).sum(),
        }
    }

    /// What adds a row's place to an error, without keeping the payloads.
    pub(super) fn origin(&self) -> Box<dyn Fn(usize, Error) -> Error + Send + Sync> {
        match self {
            Self::Scanned(chunk) => {
                let locator = chunk.locator().clone();
                Box::new(move |row, error| locator.locate(row, error))
            }
            Self::Taken(_, origin) => {
                let origin = Arc::clone(origin);
                Box::new(move |row, error| origin(row, error))
            }
        }
    }

    /// Hands each row and its payload to `visit`. Any error gets the record's position.
    #[inline]
    pub(super) fn for_each(&self, mut visit: impl FnMut(usize, &[u8]) -> Result<()>) -> Result<()> {
        match self {
            Self::Scanned(chunk) => {
                let mut rows = 0;
                chunk.for_each(|payload| {
                    rows += 1;
                    visit(rows - 1, payload)
                })
            }
            Self::Taken(payloads, ..) => {
                payloads.iter().enumerate().try_for_each(|(row, payload)| {
                    visit(row, payload).map_err(|error| self.origin()(row, error))
                })
            }
        }
    }

    /// Hands every item of the Records to a new visitor, and gives it back as far as it came.
    ///
    /// The first try reads the payloads as they are. If that fails in any way, a second decodes
    /// each in full and encodes it again, which settles unusual encodings and names real faults.
    /// If it must be `exact`, a Record of which that would lose something is one.
    pub(super) fn visit<V: Visitor>(
        &self,
        exact: bool,
        new_visitor: impl Fn() -> V,
    ) -> (V, Result<()>) {
        let mut visitor = new_visitor();
        if self.for_each(|row, payload| visit_items(&mut visitor, row, payload)).is_ok() {
            return (visitor, Ok(()));
        }
        visitor = new_visitor();
        let mut usual = Vec::new();
        let result = self.for_each(|row, payload| {
            usual.clear();
            let record = Record::decode(payload)?;
            if exact && !record.is_all_of(payload) {
                let message = "the payload holds more than a Record would keep of it";
                return Err(Error::new(ErrorKind::Malformed, message).with_hint(
                    "`as=raw` reads any record, and `as=record` reads what protobuf would",
                ));
            }
            record.encode(&mut usual);
            visit_items(&mut visitor, row, &usual)
        });
        (visitor, result)
    }
}

#[inline]
fn visit_items(visitor: &mut impl Visitor, row: usize, mut payload: &[u8]) -> Result<()> {
    while !payload.is_empty() {
        visitor.visit(row, &take_item(&mut payload).ok_or_else(unusual)?)?;
    }
    Ok(())
}
