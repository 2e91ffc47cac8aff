//! The wire reader, with the usual fields of a variant taken in line.

use feedline_io::wire::{self, Field};

use crate::Result;

/// As [`wire::next_field`], which gets all else. It works on a copy there, so that the caller's
/// slice stays in registers.
#[inline(always)]
pub(super) fn next_field<'a>(message: &mut &'a [u8]) -> Result<Option<(u32, Field<'a>)>> {
    let usual = match *message {
        [] => return Ok(None),
        [tag @ 8..0x80, length @ ..0x80, rest @ ..] if tag & 7 == 2 => {
            let split = rest.split_at_checked(usize::from(*length));
            split.map(|(bytes, rest)| (u32::from(tag >> 3), Field::Bytes(bytes), rest))
        }
        [tag @ 8..0x80, rest @ ..] if tag & 7 == 0 => varint(u32::from(tag >> 3), rest),
        [0x80, 0x01, rest @ ..] => varint(super::variant::START, rest),
        _ => None,
    };
    if let Some((number, field, rest)) = usual {
        *message = rest;
        return Ok(Some((number, field)));
    }
    let (field, rest) = unusual_field(message)?;
    *message = rest;
    Ok(field)
}

/// Visits each occurrence of a length-delimited field.
#[inline]
pub(crate) fn visit_field<'a>(
    mut message: &'a [u8],
    number: u32,
    mut visit: impl FnMut(&'a [u8]) -> Result<()>,
) -> Result<()> {
    while let Some(field) = next_field(&mut message)? {
        match field {
            (found, Field::Bytes(bytes)) if found == number => visit(bytes)?,
            _ => {}
        }
    }
    Ok(())
}

/// Positions in a sorted file keep their length for long, so these branches are predicted.
#[inline(always)]
fn varint(number: u32, bytes: &[u8]) -> Option<(u32, Field<'_>, &[u8])> {
    let mut value = 0;
    for index in 0..5 {
        let byte = *bytes.get(index)?;
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some((number, Field::Varint(value), &bytes[index + 1..]));
        }
    }
    None
}

type Next<'a> = Option<(u32, Field<'a>)>;

#[inline(never)]
fn unusual_field(mut message: &[u8]) -> Result<(Next<'_>, &[u8])> {
    Ok((wire::next_field(&mut message)?, message))
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_the_general_reader() {
        let tails: [&[u8]; 4] = [b"", b"\x05ab", b"\x81\x82\x83\x04x", b"\xff\xff\xff\xff\xff\x01"];
        for (head, tail) in (0..=u16::MAX).flat_map(|head| tails.map(|tail| (head, tail))) {
            let message = [&head.to_le_bytes(), tail].concat();
            let (mut ours, mut general) = (&message[..], &message[..]);
            assert_eq!(
                super::next_field(&mut ours).ok().map(|field| (field, ours)),
                super::wire::next_field(&mut general).ok().map(|field| (field, general))
            );
        }
    }
}
