//! As much of Thrift's compact protocol as it takes to check footers, and for page headers.

/// A boolean field has its value in its type.
pub(super) const FALSE: u8 = 2;
pub(super) const I32: u8 = 5;
pub(super) const LIST: u8 = 9;
pub(super) const STRUCT: u8 = 12;

/// Parquet's own structures nest less than half as deep.
const MOST_DEPTH: usize = 32;

/// The bytes not yet read. Each method gives `None` if they are malformed or too few.
#[derive(Clone, Copy)]
pub(super) struct ThriftCursor<'a>(pub(super) &'a [u8]);

impl<'a> ThriftCursor<'a> {
    pub(super) fn bytes(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    /// So many bytes, or all that are left.
    pub(super) fn at_most(&mut self, count: u64) -> &'a [u8] {
        self.bytes(count.min(self.0.len() as u64)).unwrap_or_default()
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub(super) fn unsigned(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    pub(super) fn signed(&mut self) -> Option<i64> {
        self.unsigned().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// The number of elements of a list, and their type.
    pub(super) fn list(&mut self) -> Option<(u64, u8)> {
        let header = self.byte()?;
        let count = if header >> 4 == 15 { self.unsigned()? } else { u64::from(header >> 4) };
        Some((count, header & 15))
    }

    /// Calls `read` with the number and type of each field of a struct, to read or skip it.
    pub(super) fn fields(
        &mut self,
        mut read: impl FnMut(&mut Self, i16, u8) -> Option<()>,
    ) -> Option<()> {
        let mut number = 0i16;
        loop {
            let header = self.byte()?;
            number = match (header >> 4, header & 15) {
                (_, 0) => return Some(()),
                (0, _) => self.signed()? as i16,
                (step, _) => number.checked_add(step.into())?,
            };
            read(self, number, header & 15)?;
        }
    }

    /// Skips a field of this type.
    pub(super) fn skip(&mut self, kind: u8) -> Option<()> {
        self.skip_within(kind, MOST_DEPTH)
    }

    fn skip_within(&mut self, kind: u8, depth: usize) -> Option<()> {
        let depth = depth.checked_sub(1)?;
        // A boolean is part of a field's header, but a byte of its own in a collection.
        let element = |cursor: &mut Self, kind: u8| match kind {
            1 | 2 => cursor.byte().map(drop),
            _ => cursor.skip_within(kind, depth),
        };
        match kind {
            1 | 2 => Some(()),
            3 => self.byte().map(drop),
            4..=6 => self.unsigned().map(drop),
            7 => self.bytes(8).map(drop),
            8 => self.unsigned().and_then(|length| self.bytes(length).map(drop)),
            LIST | 10 => {
                let (count, kind) = self.list()?;
                (0..count).try_for_each(|_| element(self, kind))
            }
            11 => {
                let count = self.unsigned()?;
                let kinds = if count > 0 { self.byte()? } else { 0 };
                (0..count)
                    .try_for_each(|_| element(self, kinds >> 4).and(element(self, kinds & 15)))
            }
            STRUCT => self.fields(|cursor, _, kind| cursor.skip_within(kind, depth)),
            13 => self.bytes(16).map(drop),
            _ => None,
        }
    }
}

/// Appends a 32-bit field whose number is one above the last.
pub(super) fn push_next_i32(out: &mut Vec<u8>, value: i32) {
    out.push(1 << 4 | I32);
    push_unsigned(out, (value << 1 ^ value >> 31) as u32);
}

pub(super) fn push_unsigned(out: &mut Vec<u8>, mut value: u32) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
