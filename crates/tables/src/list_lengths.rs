//! Where lists are not as long as the first ones, as far as the counts in footers and headers tell.
//!
//! Lists of one length are read as an array. A reader that cannot start again, such as a stream, would
//! else meet the short last chunk of a text only when it gets there.

use std::collections::{BTreeSet, HashMap};

use feedline_columns::{Field, Layout, Schema};

/// An input, and the index of a row group in it.
type Place = (usize, usize);

/// By the path of a list's items, which starts with their column: their usual number in a row, and the
/// first and the last group that has another. Nulls can make a group seem to.
#[derive(Debug, Default)]
pub(crate) struct ListLengths(HashMap<Vec<String>, (u64, Option<[Place; 2]>)>);

impl ListLengths {
    /// Takes in that so many rows of a group have so many items in all.
    pub(crate) fn add(&mut self, path: &[String], (rows, items): (u64, u64), place: Place) {
        let Some(length) = items.checked_div(rows) else { return };
        if !self.0.contains_key(path) {
            self.0.insert(path.into(), (length, None));
        }
        if let Some((usual, odd)) = self.0.get_mut(path)
            && usual.checked_mul(rows) != Some(items)
        {
            *odd = Some([odd.map_or(place, |[first, _]| first), place]);
        }
    }

    /// The groups that may show an array of `guessed` to be lists.
    pub(crate) fn doubts(&self, guessed: &Schema) -> BTreeSet<Place> {
        let is_guessed = |path: &[String]| {
            path.first()
                .and_then(|name| guessed.index_of(name))
                .is_some_and(|at| has_array(&guessed[at]))
        };
        self.0
            .iter()
            .filter(|(path, _)| is_guessed(path))
            .filter_map(|(_, (_, odd))| *odd)
            .flatten()
            .collect()
    }
}

fn has_array(field: &Field) -> bool {
    matches!(&field.layout, Layout::Dense(shape) if !shape.is_empty())
        || field.fields.iter().any(has_array)
}
