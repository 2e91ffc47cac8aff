//! Choosing and renaming the keys of a message, without decoding their values.

use std::ops::Range;

use feedline_columns::{Field, Layout};
use feedline_io::{Error, ErrorKind, Result, wire};
use foldhash::{HashMap, HashSet};

use crate::message::walk::{Visitor, walk};
use crate::{MessageKind, keys};

/// What becomes of the keys of each Example or SequenceExample.
#[derive(Debug)]
pub struct KeyEdit {
    /// Those of the features, then those of the feature lists.
    fates: [HashMap<Box<[u8]>, Fate>; 2],
    keeps_others: bool,
}

#[derive(Debug)]
enum Fate {
    Dropped,
    /// Its place, and its new key.
    Kept(usize, String),
    /// Another key gets this name.
    Taken,
}

/// The keys of a column of this layout, and whether they are those of feature lists.
fn keys_of(name: &str, layout: &Layout) -> (Vec<String>, bool) {
    match layout {
        Layout::Sparse(_) => (keys::of_sparse(name).into(), false),
        _ => (vec![name.into()], *layout == Layout::Ragged(2)),
    }
}

impl KeyEdit {
    /// Each column gets its new name, or is left out if it has none. If the edit `keeps_others`, the
    /// order stays, and otherwise it is that of `columns`.
    pub fn new(columns: &[(&Field, Option<&str>)], keeps_others: bool) -> Result<Self> {
        let (mut fates, mut taken) = ([HashMap::default(), HashMap::default()], HashSet::default());
        for (place, (field, new)) in columns.iter().enumerate() {
            let (old_keys, is_list) = keys_of(&field.name, &field.layout);
            let mut new_keys = new.iter().flat_map(|new| keys_of(new, &field.layout).0);
            let fates = &mut fates[usize::from(is_list)];
            for old in old_keys {
                let mut fate = Fate::Dropped;
                if let Some(new) = new_keys.next() {
                    if !taken.insert((new.clone(), is_list)) {
                        return Err(twice().in_column(new));
                    }
                    if keeps_others {
                        fates.entry(new.as_bytes().into()).or_insert(Fate::Taken);
                    }
                    fate = Fate::Kept(if keeps_others { 0 } else { place }, new);
                }
                fates.insert(Box::from(old.as_bytes()), fate);
            }
        }
        Ok(Self { fates, keeps_others })
    }

    /// Appends the new payload.
    pub fn apply(&self, payload: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let mut entries = Entries { edit: self, bytes: Vec::new(), kept: Vec::new() };
        walk(payload, MessageKind::SequenceExample, &mut entries)?;
        let Entries { bytes, mut kept, .. } = entries;
        kept.sort_by_key(|(is_list, place, _)| (*is_list, *place));
        let (features, lists) = kept.split_at(kept.partition_point(|(is_list, ..)| !is_list));
        for (number, map) in [(1, features), (2, lists)] {
            if number == 1 || !map.is_empty() {
                wire::put_message(out, number, |out| {
                    map.iter().for_each(|(.., entry)| out.extend_from_slice(&bytes[entry.clone()]));
                });
            }
        }
        Ok(())
    }
}

fn twice() -> Error {
    Error::new(ErrorKind::Schema, "two columns have this name")
}

struct Entries<'a> {
    edit: &'a KeyEdit,
    bytes: Vec<u8>,
    /// Whether each is a feature list, its place, and where it is in the bytes.
    kept: Vec<(bool, usize, Range<usize>)>,
}

impl Entries<'_> {
    fn add(&mut self, key: &[u8], value: &[u8], is_list: bool) -> Result<()> {
        let (place, key) = match self.edit.fates[usize::from(is_list)].get(key) {
            None if self.edit.keeps_others => (0, key),
            None | Some(Fate::Dropped) => return Ok(()),
            Some(Fate::Kept(place, new)) => (*place, new.as_bytes()),
            Some(Fate::Taken) => return Err(twice()),
        };
        let start = self.bytes.len();
        wire::put_message(&mut self.bytes, 1, |out| {
            wire::put_bytes(out, 1, key);
            wire::put_bytes(out, 2, value);
        });
        self.kept.push((is_list, place, start..self.bytes.len()));
        Ok(())
    }
}

impl Visitor for Entries<'_> {
    fn feature(&mut self, key: &[u8], feature: &[u8]) -> Result<()> {
        self.add(key, feature, false)
    }

    fn feature_list(&mut self, key: &[u8], steps: &[u8]) -> Result<()> {
        self.add(key, steps, true)
    }
}
