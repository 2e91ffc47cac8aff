//! What was seen under each key, and the type and layout that hold it.

use std::collections::HashMap;

use feedline_columns::{DataType, Layout};
use feedline_io::{Context, Limit, Result};

use super::cursor::{JsonCursor, Scalar};
use super::forms::{self, Vector};

/// A set of the kinds below.
type Kinds = u32;

const BOOL: Kinds = 1;
const INTEGER: Kinds = 1 << 1;
const NEGATIVE: Kinds = 1 << 2;
const ABOVE_I64: Kinds = 1 << 3;
/// An integer that is no `f64`.
const INEXACT: Kinds = 1 << 4;
const FLOAT: Kinds = 1 << 5;
const NUMBERS: Kinds = INTEGER | NEGATIVE | ABOVE_I64 | INEXACT | FLOAT;
const TEXT: Kinds = 1 << 6;
const BYTES: Kinds = 1 << 7;
/// A string such as `"Infinity"`, which is a float unless it is among other text.
const QUOTED_FLOAT: Kinds = 1 << 8;
/// A string such as `"NA"`, which is text unless it is among numbers.
const USUAL_MISSING: Kinds = 1 << 9;
const OBJECT: Kinds = 1 << 10;
const LEAVES: Kinds = (1 << 11) - 1;
/// A whole value that is `NaN`, which is also what Python writes for a missing string or list.
const BARE_NAN: Kinds = 1 << 11;
const SPARSE: Kinds = 1 << 12;
/// A scalar or a list, as a whole value.
const PLAIN: Kinds = 1 << 13;

/// Objects with more keys than this in all are maps, unless each has a good share of them.
const MOST_RARE_FIELDS: usize = 200;
const LEAST_SHARE: u64 = 8;

/// A summary of the values of one key, or of whole rows. A leaf is a scalar or an object.
#[derive(Debug, Default)]
pub(super) struct Seen {
    kinds: Kinds,
    /// The least and the greatest length of the lists at each depth.
    lengths: Vec<(usize, usize)>,
    /// The least depth of a leaf, and of a null within a list.
    leaf_depth: Option<usize>,
    null_depth: Option<usize>,
    /// The number of objects, and of their keys.
    objects: u64,
    entries: u64,
    members: Vec<(Box<[u8]>, Seen)>,
    by_key: HashMap<Box<[u8]>, usize>,
}

fn least(one: Option<usize>, other: Option<usize>) -> Option<usize> {
    one.into_iter().chain(other).min()
}

/// What observing needs beside the line.
pub(super) struct Observer<'a> {
    missing: &'a [String],
    scratch: Vec<u8>,
    shape: Vec<usize>,
}

impl<'a> Observer<'a> {
    pub(super) fn new(missing: &'a [String]) -> Self {
        Self { missing, scratch: Vec::new(), shape: Vec::new() }
    }

    /// Adds a row to `rows`. Of a broken one, the start is added.
    pub(super) fn row(&mut self, cursor: &mut JsonCursor, rows: &mut Seen) -> Result<()> {
        if cursor.peek() == b'[' {
            self.value(cursor, rows.member(forms::LIST_COLUMN, &mut 0))
        } else {
            self.object(cursor, 0, rows)
        }
    }

    fn object(&mut self, cursor: &mut JsonCursor, depth: usize, seen: &mut Seen) -> Result<()> {
        seen.add_leaf(OBJECT, depth);
        seen.objects += 1;
        let mut next = 0;
        cursor.members(|cursor| {
            seen.entries += 1;
            let member = seen.member(cursor.key(&mut self.scratch)?, &mut next);
            self.value(cursor, member)
        })
    }

    fn value(&mut self, cursor: &mut JsonCursor, seen: &mut Seen) -> Result<()> {
        if forms::take_null(cursor, self.missing, &mut self.scratch) {
            return Ok(());
        }
        if cursor.peek() == b'N' && cursor.take_word(b"NaN") {
            seen.kinds |= BARE_NAN;
            return Ok(());
        }
        let is_object = cursor.peek() == b'{'
            && forms::take_bytes(&mut { *cursor }, &mut self.scratch).is_none();
        let mut plain = None;
        if is_object {
            match Vector::take(cursor, &mut self.shape, &mut self.scratch) {
                Some(Vector { indices: None, values }) => plain = Some(values),
                Some(Vector { values, .. }) => return self.sparse(values, seen),
                None => return self.object(cursor, 0, seen),
            }
        }
        seen.kinds |= PLAIN;
        self.item(plain.as_mut().unwrap_or(cursor), 0, seen)
    }

    fn sparse(&mut self, mut values: JsonCursor, seen: &mut Seen) -> Result<()> {
        seen.kinds |= SPARSE;
        let rank = self.shape.len();
        self.shape.iter().enumerate().for_each(|(at, &size)| seen.add_lengths(at, (size, size)));
        seen.add_leaf(0, rank);
        values.items(|cursor| self.item(cursor, rank, seen)).map(drop)
    }

    fn item(&mut self, cursor: &mut JsonCursor, depth: usize, seen: &mut Seen) -> Result<()> {
        let kinds = match cursor.peek() {
            b'[' => {
                let length = cursor.items(|cursor| self.item(cursor, depth + 1, seen))?;
                seen.add_lengths(depth, (length, length));
                return Ok(());
            }
            b'{' => match forms::take_bytes(cursor, &mut self.scratch) {
                Some(_) => BYTES,
                None => return self.object(cursor, depth, seen),
            },
            b'n' if cursor.take_word(b"null") => {
                seen.null_depth = least(seen.null_depth, Some(depth));
                return Ok(());
            }
            _ => kinds_of(cursor.scalar(&mut self.scratch)?, depth),
        };
        seen.add_leaf(kinds, depth);
        Ok(())
    }
}

fn kinds_of(scalar: Scalar, depth: usize) -> Kinds {
    let inexact = |(_, is_exact)| if is_exact { 0 } else { INEXACT };
    match scalar {
        Scalar::Null => 0,
        Scalar::Bool(_) => BOOL,
        Scalar::Float(_) => FLOAT,
        Scalar::Integer(integer) => {
            inexact(forms::integer_as_float(integer)) | if integer < 0 { NEGATIVE } else { INTEGER }
        }
        Scalar::Large(digits) => {
            inexact(forms::digits_as_float(digits))
                | digits.parse::<u64>().map_or(FLOAT, |_| ABOVE_I64)
        }
        Scalar::String(text) if forms::non_finite(text).is_some() => QUOTED_FLOAT,
        Scalar::String(text) if depth == 0 && forms::is_usual_missing(text) => USUAL_MISSING,
        Scalar::String(_) => TEXT,
    }
}

impl Seen {
    /// The summary under `key`. `next` guesses its place, since keys usually keep their order.
    fn member(&mut self, key: &[u8], next: &mut usize) -> &mut Self {
        let index = match self.members.get(*next) {
            Some((guess, _)) if **guess == *key => *next,
            _ => self.by_key.get(key).copied().unwrap_or_else(|| {
                self.by_key.insert(key.into(), self.members.len());
                self.members.push((key.into(), Self::default()));
                self.members.len() - 1
            }),
        };
        *next = index + 1;
        &mut self.members[index].1
    }

    fn add_leaf(&mut self, kinds: Kinds, depth: usize) {
        self.kinds |= kinds;
        self.leaf_depth = least(self.leaf_depth, Some(depth));
    }

    fn add_lengths(&mut self, depth: usize, (shortest, longest): (usize, usize)) {
        if self.lengths.len() <= depth {
            self.lengths.resize(depth + 1, (usize::MAX, 0));
        }
        let (least, greatest) = &mut self.lengths[depth];
        (*least, *greatest) = (shortest.min(*least), longest.max(*greatest));
    }

    /// Adds what was seen in later rows.
    pub(super) fn merge(&mut self, later: &Self, context: &Context) -> Result<()> {
        self.kinds |= later.kinds;
        self.leaf_depth = least(self.leaf_depth, later.leaf_depth);
        self.null_depth = least(self.null_depth, later.null_depth);
        self.objects += later.objects;
        self.entries += later.entries;
        later.lengths.iter().enumerate().for_each(|(at, range)| self.add_lengths(at, *range));
        let mut next = 0;
        for (key, seen) in &later.members {
            self.member(key, &mut next).merge(seen, context)?;
        }
        context.check_limit(Limit::Columns, self.members.len() as u64)
    }

    /// The keys of its objects, in the order in which they first came.
    pub(super) fn members(&self) -> &[(Box<[u8]>, Self)] {
        &self.members
    }

    /// Whether the keys of its objects are data, such as words or ids, and not names.
    pub(super) fn has_rare_keys(&self) -> bool {
        let cells = self.objects.saturating_mul(self.members.len() as u64);
        self.members.len() > MOST_RARE_FIELDS && self.entries < cells / LEAST_SHARE
    }

    /// Whether there are leaves, and all are integers.
    pub(super) fn has_only_integers(&self) -> bool {
        let leaves = self.kinds & LEAVES & !USUAL_MISSING;
        leaves != 0 && leaves & !(INTEGER | NEGATIVE | INEXACT) == 0
    }

    /// Whether sparse vectors of several sizes were seen.
    pub(super) fn has_several_sizes(&self) -> bool {
        self.kinds & SPARSE != 0 && !self.has_one_shape()
    }

    fn has_one_shape(&self) -> bool {
        self.lengths.iter().all(|(least, greatest)| least == greatest)
    }

    /// The layout that holds all the values, or else what stands in the way. Lists are dense only
    /// if they `may_be`.
    pub(super) fn layout(&self, may_be_dense: bool) -> Result<Layout, &'static str> {
        let shape: Vec<usize> = self.lengths.iter().map(|(_, greatest)| *greatest).collect();
        let is_above_leaves = |depth: Option<usize>| depth.is_some_and(|it| it < shape.len());
        let is_regular = self.has_one_shape() && !is_above_leaves(self.null_depth);
        let has_objects = self.kinds & OBJECT != 0;
        if is_above_leaves(self.leaf_depth) {
            Err("both lists and other values, at one depth")
        } else if self.kinds & SPARSE != 0 {
            let is_one_kind = shape.len() == 1 || is_regular && self.kinds & PLAIN == 0;
            let layout = Layout::Sparse(shape);
            let is_sound = layout.width().is_some() && is_one_kind && !has_objects;
            is_sound.then_some(layout).ok_or("unlike sparse arrays")
        } else if shape.is_empty()
            || may_be_dense && is_regular && !has_objects && !shape.contains(&0)
        {
            Ok(Layout::Dense(shape))
        } else {
            Ok(Layout::Ragged(shape.len()))
        }
    }

    /// The type that holds all the leaves unchanged, or else what stands in the way.
    pub(super) fn data_type(&self) -> Result<DataType, &'static str> {
        let leaves = self.kinds & LEAVES;
        let is_nan_a_value = self.kinds & BARE_NAN != 0 && self.lengths.is_empty();
        let is_float = is_nan_a_value
            || self.kinds & (FLOAT | QUOTED_FLOAT) != 0
            || leaves & (NEGATIVE | ABOVE_I64) == NEGATIVE | ABOVE_I64;
        let is_only = |kinds: Kinds| leaves & !kinds == 0;
        Ok(match leaves {
            0 | QUOTED_FLOAT => DataType::F64,
            BYTES => DataType::Bytes,
            OBJECT => DataType::Struct,
            _ if is_only(TEXT | QUOTED_FLOAT | USUAL_MISSING) => DataType::Text,
            _ if is_only(BOOL | USUAL_MISSING) => DataType::Bool,
            _ if !is_only(NUMBERS | QUOTED_FLOAT | USUAL_MISSING) => {
                return Err("values of several types");
            }
            _ if is_float && leaves & INEXACT != 0 => {
                return Err("integers that no one type of number holds beside its other values");
            }
            _ if is_float => DataType::F64,
            _ if leaves & ABOVE_I64 != 0 => DataType::U64,
            _ => DataType::I64,
        })
    }
}
