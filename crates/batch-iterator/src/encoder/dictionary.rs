//! Numbering distinct strings.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Keys from here up are hashes. Lower ones hold a whole string of up to 7 bytes, and its length.
const HASHED: u64 = 0xff << 56;

/// Distinct strings, numbered from 0 in the order of their arrival.
#[derive(Default)]
pub(super) struct Dictionary {
    table: HashTable<(u64, u32)>,
    hasher: RandomState,
    strings: StringList,
}

impl Dictionary {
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

    #[inline(always)]
    pub(super) fn find(&self, string: &[u8]) -> Option<u32> {
        let key = self.key(string);
        let is_same = |&(other, number): &(u64, u32)| {
            other == key && (key < HASHED || self.get(number as usize) == string)
        };
        self.table.find(self.hasher.hash_one(key), is_same).map(|&(_, number)| number)
    }

    /// The number of a string, which is added if it is new.
    #[inline(always)]
    pub(super) fn intern(&mut self, string: &[u8]) -> u32 {
        self.find(string).unwrap_or_else(|| self.add(string))
    }

    #[cold]
    fn add(&mut self, string: &[u8]) -> u32 {
        let entry = (self.key(string), self.len() as u32);
        let hash = |&(key, _): &(u64, u32)| self.hasher.hash_one(key);
        self.table.insert_unique(hash(&entry), entry, hash);
        self.strings.bytes.extend_from_slice(string);
        self.strings.ends.push(self.strings.bytes.len());
        entry.1
    }

    /// Most levels are short, and then one comparison of keys decides.
    #[inline]
    fn key(&self, string: &[u8]) -> u64 {
        let length = string.len();
        let bytes = match (string.first_chunk(), string.last_chunk()) {
            _ if length > 7 => return self.hasher.hash_one(string) | HASHED,
            (Some(&head), Some(&tail)) => {
                let [head, tail] = [head, tail].map(|half| u64::from(u32::from_le_bytes(half)));
                head | tail << (8 * (length - 4))
            }
            _ => string.iter().fold(0, |bytes, &byte| bytes << 8 | u64::from(byte)),
        };
        bytes | (length as u64) << 56
    }
}

impl<S: AsRef<[u8]>> FromIterator<S> for Dictionary {
    fn from_iter<I: IntoIterator<Item = S>>(strings: I) -> Self {
        let mut dictionary = Self::default();
        for string in strings {
            dictionary.intern(string.as_ref());
        }
        dictionary
    }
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
        let mut strings = Vec::new();
        for length in 0..20 {
            strings.push(vec![0; length]);
            for (at, byte) in (0..length).flat_map(|at| [(at, 1), (at, 0xff)]) {
                strings.push(vec![0; length]);
                strings.last_mut().unwrap()[at] = byte;
            }
        }
        let dictionary: Dictionary = strings.iter().chain(&strings).collect();
        assert_eq!(dictionary.len(), strings.len());
        for (number, string) in strings.iter().enumerate() {
            assert_eq!(dictionary.find(string), Some(number as u32));
            assert_eq!(dictionary.get(number), string);
        }
    }
}
