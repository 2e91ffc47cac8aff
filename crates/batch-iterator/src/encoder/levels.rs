//! The levels that an encoder knows.

use std::fmt;
use std::ops::Index;
use std::sync::OnceLock;

use serde::{Deserializer, Serializer, de};

use super::dictionary::Dictionary;
use super::spelling::common_spelling;

/// The levels of a categorical column, or the classes of a label, in the order of their indexes.
pub struct Levels {
    texts: Dictionary,
    /// Made when it is first needed, which for most tables is never.
    by_value: OnceLock<LevelsByValue>,
}

/// The common spellings of the levels, each with its level unless several share it.
#[derive(Default)]
struct LevelsByValue {
    spellings: Dictionary,
    levels: Vec<Option<u32>>,
}

impl Levels {
    /// `texts` are distinct, and UTF-8.
    pub(super) fn new(texts: Dictionary) -> Self {
        Self { texts, by_value: OnceLock::new() }
    }

    /// The number of levels.
    pub fn len(&self) -> usize {
        self.texts.len()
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
        self.texts.find(level.as_ref()).map(|index| index as usize)
    }

    /// The index of this level, or else of the only one that is the same number or truth value.
    pub(super) fn index_of_value(&self, level: &[u8]) -> Option<usize> {
        self.index_of(level).or_else(|| {
            let spelling = common_spelling(level)?;
            let known = self.by_value.get_or_init(|| self.by_value());
            Some(known.levels[known.spellings.find(spelling.as_bytes())? as usize]? as usize)
        })
    }

    fn by_value(&self) -> LevelsByValue {
        let mut known = LevelsByValue::default();
        for (index, level) in (0..).zip(self.iter()) {
            let Some(spelling) = common_spelling(level.as_bytes()) else { continue };
            match known.levels.get_mut(known.spellings.intern(spelling.as_bytes()) as usize) {
                Some(shared) => *shared = None,
                None => known.levels.push(Some(index)),
            }
        }
        known
    }

    /// All levels.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len()).map(|index| &self[index])
    }
}

impl Index<usize> for Levels {
    type Output = str;

    fn index(&self, index: usize) -> &str {
        str::from_utf8(self.texts.get(index)).expect("a level is text")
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
            Ok(Levels::new(levels))
        }
    }
}
