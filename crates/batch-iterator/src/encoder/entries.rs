//! The end of a compact row, whose length varies: lists of levels, and wide sparse vectors.
//!
//! Each list is a count and so many codes. Each vector is a count, or [`MISSING`], and so many
//! pairs of an index and a scaled `f32`. All take four bytes, and are little-endian.

use std::ops::Range;

use feedline_columns::{Column, DataType, Field, Layout};
use feedline_io::Result;

use super::Form;
use super::model::{Model, Scale};

/// In place of the count of a vector that is null.
pub(super) const MISSING: u32 = u32::MAX;
/// How many entries a row is guessed to have in one column.
const USUAL_ENTRIES: usize = 32;

type Word = [u8; 4];

/// Turns the ends of compact rows into the last values of encoded rows.
pub(super) struct Entries {
    /// The name of each list, and the codes that have a slot. Indexes have none.
    lists: Vec<(String, Range<usize>)>,
    vectors: Vec<Vector>,
    form: Form,
}

struct Vector {
    /// What a zero is scaled to at each index, unless it always stays one.
    zeros: Option<Vec<f32>>,
    fills: Vec<f32>,
}

impl Entries {
    /// None if all compact rows have one size.
    pub(super) fn new(model: &Model, form: Form) -> Option<Self> {
        let lists = model.lists.iter().map(|list| {
            (list.name.clone(), if form == Form::Indexes { 0..0 } else { model.list_slots(list) })
        });
        let vector = |scales: &[Scale]| {
            let zeros = Vec::from_iter(scales.iter().map(|scale| scale.apply(0.0)));
            Vector {
                zeros: Some(zeros).filter(|zeros| zeros.iter().any(|&zero| zero != 0.0)),
                fills: scales.iter().map(|scale| scale.apply(scale.fill)).collect(),
            }
        };
        let vectors = model.vectors.iter().map(|column| vector(&column.scales)).collect();
        model.has_entries().then(|| Self { lists: lists.collect(), vectors, form })
    }

    /// The number of values in a dense row.
    pub(super) fn width(&self) -> usize {
        let slots = self.lists.iter().map(|(_, slots)| slots.len());
        slots.chain(self.vectors.iter().map(|vector| vector.fills.len())).sum()
    }

    /// About how many of them are not zero.
    pub(super) fn usual_count(&self) -> usize {
        let count = |vector: &Vector| vector.zeros.as_ref().map_or(USUAL_ENTRIES, Vec::len);
        USUAL_ENTRIES * self.lists.len() + self.vectors.iter().map(count).sum::<usize>()
    }

    /// Hands `put` the values of a row that are not zero, with their places, which rise.
    pub(super) fn for_each(
        &self,
        end: &[u8],
        spare: &mut Vec<usize>,
        mut put: impl FnMut(usize, f32),
    ) {
        let (mut words, mut start) = (end.as_chunks().0, 0);
        for (_, slots) in &self.lists {
            let codes = next_run(&mut words, 1).unwrap_or_default().iter().map(number);
            spare.clear();
            spare.extend(codes.filter(|code| slots.contains(code)));
            spare.sort_unstable();
            spare.dedup();
            spare.iter().for_each(|code| put(start + code, 1.0));
            start += slots.len();
        }
        for Vector { zeros, fills } in &self.vectors {
            let mut put = |index: usize, value: f32| {
                if value != 0.0 {
                    put(start + index, value);
                }
            };
            let run = next_run(&mut words, 2);
            let pairs = run.unwrap_or_default().as_chunks().0.iter();
            let mut stored =
                pairs.map(|[at, value]| (number(at), f32::from_le_bytes(*value))).peekable();
            match if run.is_some() { zeros.as_ref() } else { Some(fills) } {
                None => stored.for_each(|(index, value)| put(index, value)),
                Some(others) => others.iter().enumerate().for_each(|(index, &other)| {
                    put(
                        index,
                        stored.next_if(|(at, _)| *at == index).map_or(other, |(_, own)| own),
                    );
                }),
            }
            start += fills.len();
        }
    }

    /// The columns that hold the indexes of each list, if the form has them.
    pub(super) fn list_fields(&self) -> Vec<Field> {
        let lists = self.lists.iter().filter(|_| self.form == Form::Indexes);
        let field = |name| Field::new(format!("levels.{name}"), DataType::I64, Layout::Ragged(1));
        lists.map(|(name, _)| field(name)).collect()
    }

    /// Those columns, of the ends of some rows.
    pub(super) fn lists<'a>(&self, ends: impl Iterator<Item = &'a [u8]>) -> Result<Vec<Column>> {
        let count = if self.form == Form::Indexes { self.lists.len() } else { 0 };
        let mut lists = vec![(Vec::new(), vec![0i64]); count];
        for end in ends {
            let mut words = end.as_chunks().0;
            for (codes, offsets) in &mut lists {
                let run = next_run(&mut words, 1).unwrap_or_default();
                codes.extend(run.iter().map(|code| number(code) as i64));
                offsets.push(codes.len() as i64);
            }
        }
        lists.into_iter().map(|(codes, offsets)| Column::ragged(codes, offsets)).collect()
    }
}

fn number(word: &Word) -> usize {
    u32::from_le_bytes(*word) as usize
}

/// Takes a count, and the entries of so many words each that follow it.
fn next_run<'a>(words: &mut &'a [Word], entry_words: usize) -> Option<&'a [Word]> {
    let count = words.split_off_first().map(number).filter(|&count| count != MISSING as usize)?;
    words.split_off(..count * entry_words)
}
