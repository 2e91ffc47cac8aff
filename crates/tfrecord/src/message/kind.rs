//! Telling which message a payload is, and whether it is sound.

use std::collections::HashSet;

use feedline_io::wire::{self, Field};
use feedline_io::{Error, ErrorKind, Result};

use super::walk::{List, ShortEntry, Visitor, each_field, each_item, walk};
use crate::FeatureKind;

/// Which message the records of a file hold. Its text form is `example` or `sequence-example`.
///
/// Every Example is also a SequenceExample, so the greatest of several guesses suits them all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum MessageKind {
    /// [`Example`](crate::Example).
    #[default]
    Example,
    /// [`SequenceExample`](crate::SequenceExample).
    SequenceExample,
}

impl MessageKind {
    /// The message that a payload is, or `None` if it is unsound or if reading it so would lose
    /// anything: a field that neither message has, or the first of two values under one key. An empty
    /// payload is an Example, as it is any other protobuf message.
    pub fn guess(payload: &[u8]) -> Option<Self> {
        let outline = walk(payload, Self::SequenceExample, &mut Strict::default()).ok()?;
        let kind = if outline.has_feature_lists { Self::SequenceExample } else { Self::Example };
        (!outline.has_unknown_fields && !outline.has_false_entries).then_some(kind)
    }

    pub(crate) fn check(self, payload: &[u8]) -> Result<()> {
        walk(payload, self, &mut Checking).map(drop)
    }
}

feedline_io::named!(MessageKind, "message",
    Example => "example",
    SequenceExample => "sequence-example",
);

struct Checking;

impl Visitor for Checking {
    fn feature(&mut self, key: &[u8], feature: &[u8]) -> Result<()> {
        wire::read_str(key)?;
        List::of(feature)?.map_or(Ok(()), |list| list.count().map(drop))
    }

    fn feature_list(&mut self, key: &[u8], steps: &[u8]) -> Result<()> {
        wire::read_str(key)?;
        each_item(steps, |step| self.feature(&[], step))
    }

    fn shortcut(&mut self, features: &mut &[u8]) {
        while let Some(size) = sound_short_entry(features) {
            *features = &features[size..];
        }
    }
}

/// The size of the first entry, if it is short and plainly sound.
#[inline]
fn sound_short_entry(map: &[u8]) -> Option<usize> {
    let (key, value) = map.get(4..)?.split_at_checked(map[3].into())?;
    let kind = FeatureKind::of_field(u32::from(*value.get(2)?) >> 3)?;
    let entry = ShortEntry::starting(map, key.len(), kind)?;
    let is_sound = match kind {
        FeatureKind::Bytes => true,
        FeatureKind::Float => entry.content.len().is_multiple_of(4),
        FeatureKind::Int64 => entry.single_int().is_some(),
    };
    (is_sound && key.is_ascii()).then_some(entry.bytes.len())
}

/// Checks, and refuses all that a reader would skip or replace.
#[derive(Default)]
struct Strict {
    /// Each with whether it is a feature list's.
    keys: HashSet<(Vec<u8>, bool)>,
}

fn expect_kept(is_kept: bool) -> Result<()> {
    if is_kept { Ok(()) } else { Err(Error::new(ErrorKind::Malformed, "a field would be lost")) }
}

fn check_strictly(feature: &[u8]) -> Result<()> {
    Checking.feature(&[], feature)?;
    let mut first_kind = None;
    each_field(feature, |(number, list)| match (FeatureKind::of_field(number), list) {
        (Some(kind), Field::Bytes(list)) if *first_kind.get_or_insert(kind) == kind => {
            each_field(list, |value| {
                expect_kept(matches!(
                    (kind, value),
                    (_, (1, Field::Bytes(_)))
                        | (FeatureKind::Float, (1, Field::Fixed32(_)))
                        | (FeatureKind::Int64, (1, Field::Varint(_)))
                ))
            })
        }
        _ => expect_kept(false),
    })
}

impl Strict {
    fn add_key(&mut self, key: &[u8], is_list: bool) -> Result<()> {
        wire::read_str(key)?;
        expect_kept(self.keys.insert((key.into(), is_list)))
    }
}

impl Visitor for Strict {
    fn feature(&mut self, key: &[u8], feature: &[u8]) -> Result<()> {
        self.add_key(key, false).and_then(|()| check_strictly(feature))
    }

    fn feature_list(&mut self, key: &[u8], steps: &[u8]) -> Result<()> {
        self.add_key(key, true)?;
        each_field(steps, |field| match field {
            (1, Field::Bytes(step)) => check_strictly(step),
            _ => expect_kept(false),
        })
    }
}
