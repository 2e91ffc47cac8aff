//! The records around the members of an archive, with 64-bit sizes and no date.

use super::{END, LOCAL};
use crate::{Error, ErrorKind, Result};

const DESCRIPTOR: &[u8] = b"PK\x07\x08";
const CENTRAL: &[u8] = b"PK\x01\x02";
const END_64: &[u8] = b"PK\x06\x06";
const LOCATOR_64: &[u8] = b"PK\x06\x07";
/// The extra field that holds 64-bit sizes.
const EXTRA_64: u64 = 1;
/// A 32-bit field with this value is in that extra field.
const IN_EXTRA: u64 = 0xffff_ffff;
const STORED: u64 = 0;
const DEFLATED: u64 = 8;
/// The first version with 64-bit sizes.
const VERSION: u64 = 45;
const UTF8_NAMES: u64 = 1 << 11;
const SIZES_FOLLOW: u64 = 1 << 3;
/// 1 January 1980, the first that ZIP has, as NumPy writes it too.
const DATE: u64 = 1 << 5 | 1;

/// The bytes of a member's header, but for its name.
const LOCAL_SIZE: u64 = 50;

/// What is known of a member once all of it has been seen.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MemberSizes {
    pub(crate) crc: u32,
    pub(crate) inflated: u64,
    pub(crate) stored: u64,
}

/// Makes the records, and keeps count of where they lie.
#[derive(Debug, Default)]
pub(crate) struct Directory {
    offset: u64,
    entries: Vec<u8>,
    members: u64,
}

impl Directory {
    /// Lists a member, and gives the header to write before it.
    pub(super) fn add(
        &mut self,
        name: &str,
        deflated: bool,
        sizes: MemberSizes,
    ) -> Result<Vec<u8>> {
        let fields = fields(name, 0, if deflated { DEFLATED } else { STORED }, sizes)?;
        self.list(name, &fields, sizes);
        Ok(header(name, &fields, sizes))
    }

    /// The header of a deflated member whose sizes are not yet known.
    pub(crate) fn start_streamed(name: &str) -> Result<Vec<u8>> {
        let unknown = MemberSizes::default();
        Ok(header(name, &fields(name, SIZES_FOLLOW, DEFLATED, unknown)?, unknown))
    }

    /// Lists such a member, and gives the record to write after it.
    pub(crate) fn end_streamed(&mut self, name: &str, sizes: MemberSizes) -> Result<Vec<u8>> {
        self.list(name, &fields(name, SIZES_FOLLOW, DEFLATED, sizes)?, sizes);
        let mut record = DESCRIPTOR.to_vec();
        put(&mut record, &[(4, sizes.crc.into()), (8, sizes.stored), (8, sizes.inflated)]);
        self.offset += record.len() as u64;
        Ok(record)
    }

    fn list(&mut self, name: &str, fields: &[u8], sizes: MemberSizes) {
        let entry = &mut self.entries;
        entry.extend_from_slice(CENTRAL);
        put(entry, &[(2, VERSION)]);
        entry.extend_from_slice(fields);
        // The extra field's length; no comment, disk number or attributes; the offset.
        put(entry, &[(2, 28), (2, 0), (2, 0), (2, 0), (4, 0), (4, IN_EXTRA)]);
        entry.extend_from_slice(name.as_bytes());
        put(entry, &[(2, EXTRA_64), (2, 24)]);
        put(entry, &[(8, sizes.inflated), (8, sizes.stored), (8, self.offset)]);
        self.members += 1;
        self.offset += LOCAL_SIZE + name.len() as u64 + sizes.stored;
    }

    /// All that follows the last member.
    pub(crate) fn finish(self) -> Vec<u8> {
        let Self { offset, entries: mut end, members } = self;
        let length = end.len() as u64;
        // NumPy knows an empty archive only if it starts with the plain end record.
        if members > 0 {
            end.extend_from_slice(END_64);
            put(&mut end, &[(8, 44), (2, VERSION), (2, VERSION), (4, 0), (4, 0)]);
            put(&mut end, &[(8, members), (8, members), (8, length), (8, offset)]);
            end.extend_from_slice(LOCATOR_64);
            put(&mut end, &[(4, 0), (8, offset + length), (4, 1)]);
        }
        let few = members.min(u16::MAX.into());
        end.extend_from_slice(END);
        put(&mut end, &[(2, 0), (2, 0), (2, few), (2, few)]);
        put(&mut end, &[(4, length.min(IN_EXTRA)), (4, offset.min(IN_EXTRA)), (2, 0)]);
        end
    }
}

/// What a member's header and its entry in the directory share.
fn fields(name: &str, flags: u64, method: u64, sizes: MemberSizes) -> Result<Vec<u8>> {
    let too_long = |_| Error::new(ErrorKind::Limit, "a name is too long for a ZIP archive");
    let length = u16::try_from(name.len()).map_err(too_long)?.into();
    let mut fields = Vec::new();
    put(&mut fields, &[(2, VERSION), (2, UTF8_NAMES | flags), (2, method), (2, 0), (2, DATE)]);
    put(&mut fields, &[(4, sizes.crc.into()), (4, IN_EXTRA), (4, IN_EXTRA), (2, length)]);
    Ok(fields)
}

fn header(name: &str, fields: &[u8], sizes: MemberSizes) -> Vec<u8> {
    let mut header = [LOCAL, fields].concat();
    put(&mut header, &[(2, 20)]);
    header.extend_from_slice(name.as_bytes());
    put(&mut header, &[(2, EXTRA_64), (2, 16), (8, sizes.inflated), (8, sizes.stored)]);
    header
}

/// Appends little-endian numbers, each given with its width in bytes.
fn put(out: &mut Vec<u8>, numbers: &[(usize, u64)]) {
    numbers
        .iter()
        .for_each(|(width, number)| out.extend_from_slice(&number.to_le_bytes()[..*width]));
}
