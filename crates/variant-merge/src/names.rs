//! Names in a declared order.

use feedline_io::wire::read_str;
use foldhash::HashMap;

use crate::{Result, short};

/// Distinct names, found by place or by their bytes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    names: Vec<Box<str>>,
    short_places: HashMap<u64, usize>,
    long_places: HashMap<Box<[u8]>, usize>,
}

impl Names {
    /// Adds a name at the end. False if it is there already.
    pub(crate) fn insert(&mut self, name: &str) -> bool {
        let end = self.names.len();
        let place = match short::pack(name.as_bytes()) {
            Some(word) => *self.short_places.entry(word).or_insert(end),
            None => *self.long_places.entry(name.as_bytes().into()).or_insert(end),
        };
        self.names.extend((place == end).then(|| name.into()));
        place == end
    }

    /// The place of a name, which is added if it is new.
    #[inline]
    pub(crate) fn place_of(&mut self, name: &[u8]) -> Result<usize> {
        if let Some(place) = self.find(name) {
            return Ok(place);
        }
        self.insert(read_str(name)?);
        Ok(self.names.len() - 1)
    }

    #[inline(always)]
    pub(crate) fn find(&self, name: &[u8]) -> Option<usize> {
        match short::pack(name) {
            Some(word) => self.short_places.get(&word).copied(),
            None => self.long_places.get(name).copied(),
        }
    }

    #[inline]
    pub(crate) fn get(&self, place: usize) -> &str {
        &self.names[place]
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.names.iter().map(|name| &**name)
    }
}
