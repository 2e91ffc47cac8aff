//! Changes that flipping bytes seldom makes: other options, numbers at the edges of their types,
//! and protobuf fields inside messages whose lengths stay right.

use feedline::io::wire::{self, Field};

use crate::{BORDER, CHOICES, split};

/// SplitMix64.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, count: usize) -> usize {
        (self.next() % count.max(1) as u64) as usize
    }

    /// A power of two, or a neighbour of one.
    fn edge(&mut self) -> i128 {
        const POWERS: [u32; 14] = [0, 0, 1, 3, 7, 11, 16, 24, 31, 32, 40, 62, 63, 64];
        let edge = (1 << POWERS[self.below(POWERS.len())]) + 1 - self.below(4) as i128;
        if self.below(8) == 0 { -edge } else { edge }
    }
}

pub fn mutate(buffer: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let mut random = Random(seed.into());
    let changed = buffer[..size].get(CHOICES..).and_then(|data| match random.below(12) {
        0 => Some(data.to_vec()),
        1 | 2 => with_decimal(data, &mut random),
        3 => with_binary(data, &mut random),
        4..=7 => {
            let mut parts = split(data);
            let at = random.below(parts.len());
            let message = with_field(parts[at], &mut random)?;
            parts[at] = &message;
            Some(parts.join(BORDER))
        }
        _ => None,
    });
    match changed.filter(|data| CHOICES + data.len() <= most) {
        Some(data) => {
            if random.below(4) == 0 || data == buffer[CHOICES..size] {
                buffer[..CHOICES].copy_from_slice(&random.next().to_le_bytes());
            }
            buffer[CHOICES..][..data.len()].copy_from_slice(&data);
            CHOICES + data.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(buffer, size, most),
    }
}

/// Replaces a run of digits. Spaces that pad its line make up for the change in length, as the
/// header of an `.npy` needs.
fn with_decimal(data: &[u8], random: &mut Random) -> Option<Vec<u8>> {
    let digits = Vec::from_iter((0..data.len()).filter(|&at| data[at].is_ascii_digit()));
    let (before, after) = data.split_at(*digits.get(random.below(digits.len()))?);
    let before =
        &before[..before.iter().rposition(|it| !it.is_ascii_digit()).map_or(0, |at| at + 1)];
    let after = &after[after.iter().take_while(|it| it.is_ascii_digit()).count()..];
    let mut changed = [before, random.edge().to_string().as_bytes(), after].concat();
    let padding = [&vec![b' '; changed.len().saturating_sub(data.len())][..], b"\n"].concat();
    if let Some(at) = memchr::memmem::find(&changed[before.len()..], &padding) {
        changed.drain(before.len() + at..before.len() + at + padding.len() - 1);
    }
    Some(changed)
}

/// Overwrites some bytes with an integer.
fn with_binary(data: &[u8], random: &mut Random) -> Option<Vec<u8>> {
    let (edge, mut changed) = (random.edge() as u64, data.to_vec());
    let mut bytes = edge.to_le_bytes()[..4 << random.below(2)].to_vec();
    match random.below(3) {
        0 => bytes.reverse(),
        1 => {
            bytes.clear();
            wire::put_varint(&mut bytes, edge);
        }
        _ => {}
    }
    changed[random.below(data.len())..].get_mut(..bytes.len())?.copy_from_slice(&bytes);
    Some(changed)
}

/// Drops, repeats, moves or changes a field at any depth, if `message` is protobuf.
fn with_field(message: &[u8], random: &mut Random) -> Option<Vec<u8>> {
    let (mut rest, mut fields, mut new) = (message, Vec::new(), Vec::new());
    while let (before, Some(field)) = (rest, wire::next_field(&mut rest).ok()?) {
        fields.push((&before[..before.len() - rest.len()], field));
    }
    let at = random.below(fields.len());
    let (stored, (number, field)) = fields.get(at)?;
    let mut stored_fields = Vec::from_iter(fields.iter().map(|(stored, _)| *stored));
    let put_edge =
        |out: &mut Vec<u8>, random: &mut Random| wire::put_varint(out, random.edge() as u64);
    match (random.below(12), field) {
        (0, _) => {}
        (1, _) => new = [stored, stored_fields[random.below(fields.len())]].concat(),
        (2, Field::Bytes(content)) => {
            wire::put_bytes(&mut new, 1 + random.below(9) as u32, content)
        }
        (3.., Field::Bytes(content)) => {
            let content = with_field(content, random).unwrap_or_else(|| {
                let mut packed = content[..content.len().saturating_sub(random.below(5))].to_vec();
                (0..random.below(3)).for_each(|_| put_edge(&mut packed, random));
                packed
            });
            wire::put_bytes(&mut new, *number, &content);
        }
        _ => {
            wire::put_varint(&mut new, u64::from(*number) << 3);
            put_edge(&mut new, random);
        }
    }
    stored_fields[at] = &new;
    Some(stored_fields.concat())
}
