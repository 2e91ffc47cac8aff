//! Names in a declared order.

/// Distinct names, found by place or by their bytes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    names: Vec<Box<str>>,
    places: foldhash::HashMap<Box<[u8]>, usize>,
}

impl Names {
    /// Adds a name at the end. False if it is there already.
    pub(crate) fn insert(&mut self, name: &str) -> bool {
        let place = *self.places.entry(name.as_bytes().into()).or_insert(self.names.len());
        let is_new = place == self.names.len();
        self.names.extend(is_new.then(|| name.into()));
        is_new
    }

    #[inline]
    pub(crate) fn find(&self, name: &[u8]) -> Option<usize> {
        self.places.get(name).copied()
    }

    #[inline]
    pub(crate) fn get(&self, place: usize) -> &str {
        &self.names[place]
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.names.iter().map(|name| &**name)
    }
}
