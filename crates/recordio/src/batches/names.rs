//! The rule that names a column for each place in a Record, both ways.

use crate::record::{CONFIGURATION, FEATURES, LABEL, METADATA, UID, USUAL_KEY};

const FIELDS: [(u32, &str); 5] = [
    (FEATURES, "features"),
    (LABEL, "label"),
    (UID, "uid"),
    (METADATA, "metadata"),
    (CONFIGURATION, "configuration"),
];

/// A key of one of the two maps, or one of the three strings, whose key is empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place {
    /// The field of `Record`.
    pub(super) field: u32,
    pub(super) key: String,
}

/// What a column holds of its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum PlacePart {
    Value,
    Shape,
    ContentType,
}

impl PlacePart {
    fn prefix(self) -> &'static str {
        match self {
            Self::Value => "",
            Self::Shape => "shape.",
            Self::ContentType => "content_type.",
        }
    }
}

impl Place {
    pub(super) fn usual(map: u32) -> Self {
        Self { field: map, key: USUAL_KEY.into() }
    }

    pub(super) fn is_entry(&self) -> bool {
        matches!(self.field, FEATURES | LABEL)
    }

    pub(super) fn is_usual(&self, map: u32) -> bool {
        self.field == map && self.key == USUAL_KEY
    }

    pub(super) fn name(&self, part: PlacePart) -> String {
        let (prefix, field) = (part.prefix(), FIELDS[self.field as usize - 1].1);
        if self.is_entry() && self.key != USUAL_KEY {
            format!("{prefix}{field}.{}", self.key)
        } else {
            format!("{prefix}{field}")
        }
    }

    /// The inverse of [`name`](Self::name).
    pub(super) fn of_name(name: &str) -> Option<(Self, PlacePart)> {
        let (part, rest) = [PlacePart::Shape, PlacePart::ContentType, PlacePart::Value]
            .into_iter()
            .find_map(|part| Some((part, name.strip_prefix(part.prefix())?)))?;
        let (field, key) = rest.split_once('.').unwrap_or((rest, USUAL_KEY));
        let &(field, _) = FIELDS.iter().find(|(_, known)| *known == field)?;
        let place = Self { field, key: if field <= LABEL { key.into() } else { String::new() } };
        let is_named_so =
            place.name(part) == name && (place.is_entry() || part == PlacePart::Value);
        is_named_so.then_some((place, part))
    }
}
