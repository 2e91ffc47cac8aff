//! What the records hold under each key, and in which order they have the keys.

use feedline_io::records::RecordChunk;
use feedline_io::{Context, Error, ErrorKind, Limit, Result, wire};
use foldhash::{HashMap, HashSet};

use crate::message::walk::{List, Outline, Visitor, each_item, walk};
use crate::{FeatureKind, Framing, MessageKind};

/// Beyond so many pairs of neighbouring keys, the records are taken to have no common order.
const MOST_PAIRS: usize = 1 << 18;

/// The least and the greatest of some numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Bounds<T>(pub(super) Option<(T, T)>);

impl<T> Default for Bounds<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Copy + Ord> Bounds<T> {
    fn add(&mut self, value: T) {
        let (least, most) = self.0.unwrap_or((value, value));
        self.0 = Some((least.min(value), most.max(value)));
    }

    fn merge(&mut self, other: Self) {
        other.0.into_iter().flat_map(<[T; 2]>::from).for_each(|value| self.add(value));
    }
}

/// What was seen under one key.
#[derive(Debug, Default)]
pub(super) struct KeyFacts {
    pub(super) key: String,
    pub(super) is_list: bool,
    /// A bit for each kind that had values, and for each that had a list at all.
    filled_kinds: u8,
    listed_kinds: u8,
    pub(super) has_binary: bool,
    pub(super) lists: u64,
    pub(super) values: u64,
    pub(super) lengths: Bounds<usize>,
    /// Only for the keys that may be part of a sparse column: the range of the integers, and the
    /// first list of them with whether any other differs.
    pub(super) ints: Bounds<i64>,
    pub(super) first_ints: Option<Vec<i64>>,
    pub(super) ints_vary: bool,
    is_sparse_part: bool,
    /// The key that followed this one the last time.
    successor: Option<usize>,
}

impl KeyFacts {
    /// Whether it had values of a kind. Empty lists count only if there were no others.
    pub(super) fn has(&self, kind: FeatureKind) -> bool {
        let kinds = if self.filled_kinds == 0 { self.listed_kinds } else { self.filled_kinds };
        kinds >> kind as u8 & 1 == 1
    }

    fn add(&mut self, feature: &[u8], scratch: &mut Vec<i64>) -> Result<()> {
        let Some(list) = List::of(feature)? else { return Ok(()) };
        let count = list.count()?;
        self.listed_kinds |= 1 << list.kind as u8;
        self.filled_kinds |= u8::from(count > 0) << list.kind as u8;
        self.lists += 1;
        self.values += count as u64;
        self.lengths.add(count);
        match list.kind {
            FeatureKind::Bytes if !self.has_binary => each_item(&list.bytes, |string| {
                self.has_binary |= str::from_utf8(string).is_err();
                Ok(())
            })?,
            FeatureKind::Int64 if self.is_sparse_part => {
                scratch.clear();
                list.append_ints(scratch)?;
                scratch.iter().for_each(|&int| self.ints.add(int));
                self.compare_ints(scratch);
            }
            _ => {}
        }
        Ok(())
    }

    fn compare_ints(&mut self, ints: &[i64]) {
        self.ints_vary |= self.first_ints.get_or_insert_with(|| ints.into()) != ints;
    }

    fn merge(&mut self, other: &Self) {
        self.filled_kinds |= other.filled_kinds;
        self.listed_kinds |= other.listed_kinds;
        self.has_binary |= other.has_binary;
        self.lists += other.lists;
        self.values += other.values;
        self.lengths.merge(other.lengths);
        self.ints.merge(other.ints);
        self.ints_vary |= other.ints_vary;
        other.first_ints.iter().for_each(|ints| self.compare_ints(ints));
    }
}

#[derive(Debug, Default)]
pub(super) struct Survey {
    pub(super) records: u64,
    /// In the order in which the keys were first seen.
    pub(super) facts: Vec<KeyFacts>,
    by_key: [HashMap<Box<[u8]>, usize>; 2],
    /// Each two keys of which some record had the second right after the first.
    pairs: HashSet<(usize, usize)>,
    previous: Option<usize>,
    scratch: Vec<i64>,
}

impl Survey {
    /// Adds records. Those before an error stay.
    pub(super) fn add(&mut self, chunk: &RecordChunk<Framing>, context: &Context) -> Result<()> {
        chunk.for_each(|payload| {
            self.previous = None;
            let outline = walk(payload, MessageKind::SequenceExample, self)?;
            account_for_unknown_fields(outline, context)?;
            self.records += 1;
            context.check_limit(Limit::Columns, self.facts.len() as u64)
        })
    }

    /// Adds the survey of the records that come next.
    pub(super) fn merge(&mut self, next: &Self) -> Result<()> {
        let mut places = Vec::with_capacity(next.facts.len());
        for facts in &next.facts {
            let place = self.place_of(facts.key.as_bytes(), facts.is_list)?;
            self.facts[place].merge(facts);
            places.push(place);
        }
        next.pairs.iter().for_each(|&(first, second)| self.pair(places[first], places[second]));
        self.records += next.records;
        Ok(())
    }

    /// The facts of a key of the context.
    pub(super) fn feature(&self, key: &str) -> Option<&KeyFacts> {
        self.by_key[0].get(key.as_bytes()).map(|&place| &self.facts[place])
    }

    /// The neighbouring keys, unless there were too many to keep.
    pub(super) fn pairs(&self) -> Option<&HashSet<(usize, usize)>> {
        (self.pairs.len() < MOST_PAIRS).then_some(&self.pairs)
    }

    fn pair(&mut self, first: usize, second: usize) {
        if self.pairs.len() < MOST_PAIRS {
            self.pairs.insert((first, second));
        }
    }

    fn place_of(&mut self, key: &[u8], is_list: bool) -> Result<usize> {
        let by_key = &mut self.by_key[usize::from(is_list)];
        if let Some(&place) = by_key.get(key) {
            return Ok(place);
        }
        let key = wire::read_str(key)?;
        let is_sparse_part = crate::keys::is_sparse_part(key);
        by_key.insert(key.as_bytes().into(), self.facts.len());
        self.facts.push(KeyFacts {
            key: key.into(),
            is_list,
            is_sparse_part,
            ..KeyFacts::default()
        });
        Ok(self.facts.len() - 1)
    }

    /// The place of the key that comes next in a record.
    fn next(&mut self, key: &[u8], is_list: bool) -> Result<usize> {
        let place = self.place_of(key, is_list)?;
        if let Some(previous) = self.previous.replace(place)
            && self.facts[previous].successor.replace(place) != Some(place)
            && self.facts[previous].is_list == is_list
        {
            self.pair(previous, place);
        }
        Ok(place)
    }
}

impl Visitor for Survey {
    fn feature(&mut self, key: &[u8], feature: &[u8]) -> Result<()> {
        let place = self.next(key, false)?;
        self.facts[place].add(feature, &mut self.scratch)
    }

    fn feature_list(&mut self, key: &[u8], steps: &[u8]) -> Result<()> {
        let place = self.next(key, true)?;
        each_item(steps, |step| self.facts[place].add(step, &mut self.scratch))
    }
}

/// Protobuf would read almost any other message as an Example with no features.
#[inline]
pub(super) fn account_for_unknown_fields(outline: Outline, context: &Context) -> Result<()> {
    match (outline.has_unknown_fields, outline.has_entries) {
        (false, _) => {}
        (true, true) => context.note("skipped protobuf fields that are no part of an Example"),
        (true, false) => {
            let message = "expected an Example or a SequenceExample, found another message";
            return Err(
                Error::new(ErrorKind::Malformed, message).with_hint("`as=raw` reads any record")
            );
        }
    }
    Ok(())
}
