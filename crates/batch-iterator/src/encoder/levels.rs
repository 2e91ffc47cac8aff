//! The levels that an encoder knows.

use std::fmt;
use std::ops::Index;

use serde::{Deserializer, Serializer, de};

use super::dictionary::Dictionary;

/// The levels of a categorical column, or the classes of a label, in the order of their indexes.
pub struct Levels(Dictionary);

impl Levels {
    /// `texts` are distinct, and UTF-8.
    pub(super) fn new(texts: Dictionary) -> Self {
        Self(texts)
    }

    /// The number of levels.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there is no level.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The level at an index.
    pub fn get(&self, index: usize) -> Option<&str> {
        (index < self.len()).then(|| &self[index])
    }

    /// The index of a level, in constant time.
    pub fn index_of(&self, level: impl AsRef<[u8]>) -> Option<usize> {
        self.0.find(level.as_ref()).map(|index| index as usize)
    }

    /// All levels.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len()).map(|index| &self[index])
    }
}

impl Index<usize> for Levels {
    type Output = str;

    fn index(&self, index: usize) -> &str {
        str::from_utf8(self.0.get(index)).expect("a level is text")
    }
}

impl PartialEq for Levels {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Levels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// Saves levels as a list of strings, for `#[serde(with)]`.
pub(super) mod as_list {
    use super::*;

    pub(in crate::encoder) fn serialize<S: Serializer>(
        levels: &Levels,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.collect_seq(levels.iter())
    }

    pub(in crate::encoder) fn deserialize<'a, D: Deserializer<'a>>(
        from: D,
    ) -> Result<Levels, D::Error> {
        from.deserialize_seq(List)
    }

    struct List;

    impl<'a> de::Visitor<'a> for List {
        type Value = Levels;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of levels")
        }

        fn visit_seq<A: de::SeqAccess<'a>>(self, mut list: A) -> Result<Levels, A::Error> {
            let mut levels = Dictionary::default();
            while let Some(level) = list.next_element::<String>()? {
                let next = levels.len();
                if levels.intern(level.as_bytes()) as usize != next {
                    return Err(de::Error::custom(format!("the level {level:?} is listed twice")));
                }
            }
            Ok(Levels(levels))
        }
    }
}
