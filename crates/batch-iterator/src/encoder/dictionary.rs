//! Numbering distinct strings.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Distinct strings, numbered from 0 in the order of their arrival. Beside its bytes, each takes
/// under 20.
#[derive(Default)]
pub(super) struct Dictionary {
    table: HashTable<u32>,
    hasher: RandomState,
    strings: StringList,
}

impl Dictionary {
    pub(super) fn with_capacity(strings: usize, bytes: usize) -> Self {
        let list =
            StringList { bytes: Vec::with_capacity(bytes), ends: Vec::with_capacity(strings) };
        Self { table: HashTable::with_capacity(strings), strings: list, ..Self::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.strings.len()
    }

    pub(super) fn get(&self, number: usize) -> &[u8] {
        self.strings.get(number)
    }

    pub(super) fn into_strings(self) -> StringList {
        self.strings
    }

    /// About how many bytes it holds.
    pub(super) fn size(&self) -> usize {
        self.table.allocation_size() + self.strings.size()
    }

    #[inline]
    pub(super) fn find(&self, string: &[u8]) -> Option<u32> {
        let is_same = |&number: &u32| self.get(number as usize) == string;
        self.table.find(self.hasher.hash_one(string), is_same).copied()
    }

    /// The number of a string, which is added if it is new.
    #[inline(never)]
    pub(super) fn intern(&mut self, string: &[u8]) -> u32 {
        self.find(string).unwrap_or_else(|| self.add(string))
    }

    fn add(&mut self, string: &[u8]) -> u32 {
        let Self { table, hasher, strings } = self;
        strings.bytes.extend_from_slice(string);
        strings.ends.push(strings.bytes.len());
        let hash = |&number: &u32| hasher.hash_one(strings.get(number as usize));
        let newest = strings.len() as u32 - 1;
        let mut numbers = newest..=newest;
        if table.len() == table.capacity() {
            // The table's own growth would hold the old one meanwhile, and read the strings at random.
            *table = HashTable::new();
            table.reserve(2 * strings.len(), hash);
            numbers = 0..=newest;
        }
        for number in numbers {
            table.insert_unique(hash(&number), number, hash);
        }
        newest
    }
}

/// The numbers that a [`Dictionary`] gave to short strings. Most levels are short and come again
/// and again; here they are found by one comparison, with no branch on their length.
pub(super) struct Shortcuts {
    /// Keys and their numbers, at or after their hashes. No key is 0.
    slots: Vec<([u64; 2], u32)>,
    /// How many more it takes, so that three slots in four stay free.
    room: usize,
}

impl Shortcuts {
    /// More would not stay in the first cache.
    const MOST_SLOTS: usize = 1 << 10;

    pub(super) fn new(rows: usize) -> Self {
        let slots = rows.min(Self::MOST_SLOTS).next_power_of_two();
        Self { slots: vec![([0; 2], 0); slots], room: slots / 4 }
    }

    /// The number of `bytes[span]` in `dictionary`, which must always be the same one.
    #[inline(always)]
    pub(super) fn intern(
        &mut self,
        bytes: &[u8],
        span: Range<usize>,
        dictionary: &mut Dictionary,
    ) -> u32 {
        let Some(key) = short_key(bytes, span.clone()) else {
            return dictionary.intern(&bytes[span]);
        };
        let hash = (key[0] ^ key[1].rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut at = (hash >> (64 - Self::MOST_SLOTS.ilog2())) as usize;
        loop {
            at &= self.slots.len() - 1;
            match self.slots[at] {
                (other, number) if (other[0] ^ key[0]) | (other[1] ^ key[1]) == 0 => return number,
                ([0, 0], _) => return self.remember(at, key, dictionary.intern(&bytes[span])),
                _ => at += 1,
            }
        }
    }

    #[cold]
    fn remember(&mut self, at: usize, key: [u64; 2], number: u32) -> u32 {
        if self.room > 0 {
            (self.slots[at], self.room) = ((key, number), self.room - 1);
        }
        number
    }
}

/// A string of up to 15 bytes, and then one more than its length.
#[inline(always)]
fn short_key(bytes: &[u8], span: Range<usize>) -> Option<[u64; 2]> {
    const MASKS: &[u8] = [[0xff; 16], [0; 16]].as_flattened();
    let length = Some(span.end - span.start).filter(|&length| length < 16)?;
    let word = |bytes: &[u8]| bytes.first_chunk().map(|&first| u128::from_le_bytes(first));
    let text = word(bytes.get(span.start..)?)? & word(&MASKS[16 - length..])?;
    Some([text as u64, (text >> 64) as u64 | (length as u64 + 1) << 56])
}

/// Strings end to end, which can be read while they grow.
#[derive(Default)]
pub(super) struct StringList {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl StringList {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub(super) fn get(&self, number: usize) -> &[u8] {
        &self.bytes[number.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[number]]
    }

    pub(super) fn size(&self) -> usize {
        self.bytes.capacity() + size_of::<usize>() * self.ends.capacity()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_that_differ_in_one_byte_or_in_length_are_distinct() {
        let mut strings = Vec::from_iter((0..2000).map(|n| n.to_string().into_bytes()));
        for length in 0..20 {
            strings.insert(0, vec![0; length]);
            for (at, byte) in (0..length).flat_map(|at| [(at, 1), (at, 0xff)]) {
                strings.insert(0, vec![0; length]);
                strings[0][at] = byte;
            }
        }
        let (mut dictionary, mut shortcuts) =
            (Dictionary::default(), Shortcuts::new(strings.len()));
        let (bytes, mut end) = (strings.concat().repeat(2), 0);
        for (number, string) in (0..).zip(&strings).chain((0..).zip(&strings)) {
            end += string.len();
            assert_eq!(shortcuts.intern(&bytes, end - string.len()..end, &mut dictionary), number);
            assert_eq!(dictionary.find(string), Some(number));
            assert_eq!(dictionary.get(number as usize), string);
        }
        assert_eq!(dictionary.len(), strings.len());
    }
}
