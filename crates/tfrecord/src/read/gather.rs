//! Dealing the entries of each record to the cells of their keys.

use feedline_io::{Result, wire};
use foldhash::HashMap;

use super::cells::{CellsBuilder, Expected, KeyCells};
use super::mismatch;
use crate::message::walk::{Outline, Visitor, walk};
use crate::{Error, ErrorKind, MessageKind};

const MANY_KEYS: usize = 4096;

/// The keys to gather. Each has a slot, which is its place among the gathered cells.
#[derive(Debug, Default)]
pub(super) struct Keys {
    slots: Vec<WantedKey>,
    /// The slots of the features, then those of the feature lists.
    by_name: [HashMap<Box<[u8]>, usize>; 2],
}

#[derive(Debug)]
struct WantedKey {
    name: String,
    is_list: bool,
    expected: Expected,
}

impl Keys {
    /// The slot of a key, which may have been added before.
    pub(super) fn add(&mut self, name: &str, is_list: bool, expected: Expected) -> Result<usize> {
        let (by_name, fresh) = (&mut self.by_name[usize::from(is_list)], self.slots.len());
        let slot = *by_name.entry(name.as_bytes().into()).or_insert(fresh);
        if slot == fresh {
            self.slots.push(WantedKey { name: name.into(), is_list, expected });
        } else if self.slots[slot].expected != expected {
            let message = format!("the key {name:?} is wanted as two types");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        Ok(slot)
    }

    pub(super) fn slot(&self, name: &[u8], is_list: bool) -> Option<usize> {
        self.by_name[usize::from(is_list)].get(name).copied()
    }

    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }
}

/// A key in a form that one comparison finds in an entry, if it has under eight bytes.
#[derive(Clone, Copy, Debug)]
struct Pattern<'a> {
    name: &'a [u8],
    /// The length and the first seven bytes.
    word: u64,
    mask: u64,
}

impl<'a> Pattern<'a> {
    fn new(key: &'a WantedKey) -> Self {
        let (name, mut word) = (key.name.as_bytes(), [0; 8]);
        let count = name.len().min(7);
        word[0] = name.len() as u8;
        word[1..=count].copy_from_slice(&name[..count]);
        // No masked word is 1 under a mask of 0, so a list's key is never found among features.
        if key.is_list {
            Self { name, word: 1, mask: 0 }
        } else {
            Self { name, word: u64::from_le_bytes(word), mask: !0 >> (56 - 8 * count) }
        }
    }

    /// Whether the entry that starts `map` has this key, should it be a short one.
    #[inline(always)]
    fn starts(&self, map: &[u8]) -> bool {
        let Some([_, _, _, word @ ..]) = map.first_chunk::<11>() else { return false };
        u64::from_le_bytes(*word) & self.mask == self.word
            && (self.name.len() < 8 || has_long_key(map, self.name))
    }
}

/// Compares by words, since a call would cost the loop around it its registers.
#[inline(always)]
fn has_long_key(map: &[u8], name: &[u8]) -> bool {
    map.get(4..4 + name.len()).is_some_and(|key| {
        let mut words = key.as_chunks::<8>().0.iter().zip(name.as_chunks().0);
        words.all(|(a, b)| a == b) && key.last_chunk::<8>() == name.last_chunk()
    })
}

#[derive(Debug)]
struct Slot<'a> {
    pattern: Pattern<'a>,
    /// The slot that came next the last time. Most writers keep one order, which saves hashing.
    successor: usize,
    cells: CellsBuilder,
}

/// Gathers one batch.
#[derive(Debug)]
pub(super) struct Gatherer<'a> {
    keys: &'a Keys,
    /// Whether a key that has no slot is an error.
    is_closed: bool,
    slots: Vec<Slot<'a>>,
    previous: usize,
    row: usize,
}

impl<'a> Gatherer<'a> {
    pub(super) fn new(keys: &'a Keys, is_closed: bool, rows: usize) -> Self {
        // Of very many keys, most are absent from a batch.
        let rows = if keys.len() > MANY_KEYS { 0 } else { rows };
        let slot = |(at, key): (usize, &'a WantedKey)| Slot {
            pattern: Pattern::new(key),
            successor: (at + 1) % keys.len(),
            cells: CellsBuilder::new(key.expected, key.is_list, rows),
        };
        let slots = keys.slots.iter().enumerate().map(slot).collect();
        Self { keys, is_closed, slots, previous: 0, row: 0 }
    }

    pub(super) fn rows(&self) -> usize {
        self.row
    }

    #[inline]
    pub(super) fn push(&mut self, payload: &[u8], message: MessageKind) -> Result<Outline> {
        walk(payload, message, self).inspect(|_| self.row += 1)
    }

    /// The cells of each slot. The record of an error is a row.
    pub(super) fn finish(self) -> Result<Vec<KeyCells>> {
        let slots = self.slots.into_iter().zip(&self.keys.slots);
        // Keys that no record has share their cells, if they are alike.
        let mut unused: Option<(&WantedKey, KeyCells)> = None;
        let cells = slots.map(|(slot, key)| match &unused {
            _ if !slot.cells.is_unused() => {
                slot.cells.finish(self.row).map_err(|e| e.in_column(&key.name))
            }
            Some((other, cells))
                if (other.expected, other.is_list) == (key.expected, key.is_list) =>
            {
                Ok(cells.clone())
            }
            _ => Ok(unused.insert((key, slot.cells.finish(self.row)?)).1.clone()),
        });
        cells.collect()
    }

    /// Takes single values for as long as the keys come in the order in which they came before.
    /// Kept apart so that its state stays in registers.
    #[inline(never)]
    fn follow<'m>(&mut self, mut map: &'m [u8], mut at: usize) -> &'m [u8] {
        let (slots, row, mut previous) = (&mut self.slots[..], self.row, self.previous);
        while let Some(Slot { pattern, successor, cells }) = slots.get_mut(at)
            && pattern.starts(map)
            && let Some(size) = cells.push_single(row, pattern.name.len(), map)
        {
            (map, previous, at) = (&map[size..], at, *successor);
        }
        self.previous = previous;
        map
    }

    /// The slot of the entry that starts `map`, should it be a short one.
    #[inline]
    fn find_short(&self, map: &[u8]) -> Option<usize> {
        let [_, ..0x80, _, length, rest @ ..] = map else { return None };
        self.keys.slot(rest.get(..usize::from(*length))?, false)
    }

    fn find(&self, key: &[u8], is_list: bool) -> Result<Option<usize>> {
        let slot = self.keys.slot(key, is_list);
        if slot.is_none() && !key.is_ascii() {
            wire::read_str(key)?;
        }
        match slot {
            None if self.is_closed => Err(mismatch("the schema has no column for this key")),
            slot => Ok(slot),
        }
    }
}

impl Visitor for Gatherer<'_> {
    #[inline]
    fn shortcut(&mut self, features: &mut &[u8]) {
        let Some(previous) = self.slots.get(self.previous) else { return };
        *features = self.follow(features, previous.successor);
        while let Some(at) = self.find_short(features) {
            self.slots[self.previous].successor = at;
            self.previous = at;
            let before = features.len();
            *features = self.follow(features, at);
            if features.len() == before {
                return;
            }
        }
    }

    fn feature(&mut self, key: &[u8], feature: &[u8]) -> Result<()> {
        let slot = self.find(key, false)?;
        slot.map_or(Ok(()), |slot| self.slots[slot].cells.push_feature(self.row, feature))
    }

    fn feature_list(&mut self, key: &[u8], steps: &[u8]) -> Result<()> {
        let slot = self.find(key, true)?;
        slot.map_or(Ok(()), |slot| self.slots[slot].cells.push_steps(self.row, steps))
    }
}
