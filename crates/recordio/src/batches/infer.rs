//! Finding the columns of Records.

use std::collections::HashMap;

use feedline_columns::{DataType, Field, Layout};
use feedline_io::{Context, Limit, Result, wire};

use super::extent::{TensorShape, type_of};
use super::names::{Place, PlacePart};
use super::payloads::Profile;
use super::run::{Run, Visitor, unusual};
use crate::record::{FEATURES, LABEL};
use crate::view::{Item, ValueView};

/// Places in the order in which they were added, found by the field and key of an item.
#[derive(Debug, Default)]
pub(super) struct Places {
    in_order: Vec<Place>,
    by_key: [HashMap<Box<[u8]>, usize>; 5],
}

impl Places {
    /// Records nearly always repeat their keys in one order, so `guess` is tried first.
    #[inline]
    pub(super) fn find(&self, item: &Item<'_>, guess: usize) -> Option<usize> {
        let guess = if guess < self.in_order.len() { guess } else { 0 };
        match self.in_order.get(guess)? {
            place if place.field == item.field && place.key.as_bytes() == item.key => Some(guess),
            _ => self.by_key[item.field as usize - 1].get(item.key).copied(),
        }
    }

    /// The index of a place, which is the next one if it is new.
    pub(super) fn add(&mut self, place: Place) -> usize {
        let by_key = &mut self.by_key[place.field as usize - 1];
        *by_key.entry(place.key.as_bytes().into()).or_insert_with(|| {
            self.in_order.push(place);
            self.in_order.len() - 1
        })
    }
}

/// What the values at one place have been.
#[derive(Default)]
struct Seen {
    data_type: Option<DataType>,
    first_shape: Option<Vec<i64>>,
    shapes_differ: bool,
    widest: usize,
    has_matrix: bool,
    has_sparse: bool,
    has_content_type: bool,
    /// The row of its run that had the place last.
    last_row: Option<usize>,
}

impl Seen {
    /// Numbers and bytes have no common type. The first stays, and reading reports the other.
    fn add_type(&mut self, data_type: DataType) {
        let held = *self.data_type.get_or_insert(data_type);
        self.data_type = held.common(data_type).or(Some(held));
    }

    fn add_shape(&mut self, shape: &[i64], width: usize) {
        self.shapes_differ |= self.first_shape.get_or_insert_with(|| shape.into()) != shape;
        self.has_matrix |= shape.len() > 1;
        self.widest = self.widest.max(width);
    }

    fn merge(&mut self, later: Self) {
        later.data_type.into_iter().for_each(|data_type| self.add_type(data_type));
        later.first_shape.iter().for_each(|shape| self.add_shape(shape, later.widest));
        self.shapes_differ |= later.shapes_differ;
        self.has_matrix |= later.has_matrix;
        self.has_sparse |= later.has_sparse;
        self.has_content_type |= later.has_content_type;
    }

    fn numeric_layout(&self, place: &Place) -> Layout {
        let first = self.first_shape.as_deref().unwrap_or(&[1]);
        let shape: Vec<usize> = first.iter().map(|&size| size as usize).collect();
        match (self.has_sparse, self.shapes_differ) {
            (true, true) => Layout::Sparse(vec![self.widest]),
            (true, false) => Layout::Sparse(shape),
            (false, true) => Layout::Ragged(1),
            (false, false) if shape == [1] && !place.is_usual(FEATURES) => Layout::SCALAR,
            (false, false) => Layout::Dense(shape),
        }
    }

    /// The column of the values, and one for what that cannot hold.
    fn columns(&self, place: &Place) -> impl Iterator<Item = Planned> {
        let data_type = self.data_type.unwrap_or(DataType::F32);
        let (layout, companion) = match data_type {
            DataType::Text => (Layout::SCALAR, None),
            DataType::Bytes => {
                let content_type = (PlacePart::ContentType, DataType::Text, Layout::SCALAR);
                (Layout::Ragged(1), self.has_content_type.then_some(content_type))
            }
            _ => {
                let shape = (PlacePart::Shape, DataType::I64, Layout::Ragged(1));
                (
                    self.numeric_layout(place),
                    (self.shapes_differ && self.has_matrix).then_some(shape),
                )
            }
        };
        let has_companion = companion.is_some();
        let parts = [(PlacePart::Value, data_type, layout)].into_iter().chain(companion);
        parts.map(move |(part, data_type, layout)| Planned {
            field: Field::new(place.name(part), data_type, layout),
            place: place.clone(),
            part,
            has_companion,
        })
    }
}

/// A column, and where in a Record it comes from.
#[derive(Clone, Debug)]
pub(super) struct Planned {
    pub(super) field: Field,
    pub(super) place: Place,
    pub(super) part: PlacePart,
    /// Whether the place has a column for its shapes or content types, chosen or not.
    pub(super) has_companion: bool,
}

/// What some Records hold.
#[derive(Default)]
pub(super) struct RecordProfile {
    places: Places,
    seen: Vec<Seen>,
}

impl RecordProfile {
    fn add(&mut self, place: Place, context: &Context) -> Result<usize> {
        let index = self.places.add(place);
        if index == self.seen.len() {
            context.check_limit(Limit::Columns, index as u64 + 1)?;
            self.seen.push(Seen::default());
        }
        Ok(index)
    }

    /// The columns in the order of the Record's fields, and within a map as first seen. Where
    /// nothing was seen, they are the usual two.
    pub(super) fn columns(&self) -> Vec<Planned> {
        let mut columns = Vec::new();
        if self.seen.is_empty() {
            let features = Seen { first_shape: Some(vec![0]), ..Seen::default() };
            columns.extend(features.columns(&Place::usual(FEATURES)));
            columns.extend(Seen::default().columns(&Place::usual(LABEL)));
        }
        let places = self.places.in_order.iter().zip(&self.seen);
        columns.extend(places.flat_map(|(place, seen)| seen.columns(place)));
        columns.sort_by_key(|column| column.place.field);
        columns
    }
}

impl Profile for RecordProfile {
    fn of(run: &Run, context: &Context) -> (Self, Result<()>) {
        let (observer, result) = run.visit(false, || Observer {
            profile: Self::default(),
            extent: TensorShape::default(),
            guess: 0,
            context,
        });
        (observer.profile, result)
    }

    fn merge(&mut self, later: Self, context: &Context) -> Result<()> {
        for (place, seen) in later.places.in_order.into_iter().zip(later.seen) {
            let index = self.add(place, context)?;
            self.seen[index].merge(seen);
        }
        Ok(())
    }
}

struct Observer<'a> {
    profile: RecordProfile,
    extent: TensorShape,
    guess: usize,
    context: &'a Context,
}

impl Visitor for Observer<'_> {
    fn visit(&mut self, row: usize, item: &Item<'_>) -> Result<()> {
        let index = match self.profile.places.find(item, self.guess) {
            Some(index) => index,
            None => {
                let place = Place { field: item.field, key: wire::read_str(item.key)?.into() };
                self.profile.add(place, self.context)?
            }
        };
        self.guess = index + 1;
        let seen = &mut self.profile.seen[index];
        if seen.last_row.replace(row) == Some(row) {
            return Err(unusual());
        }
        match &item.value {
            ValueView::Unset => {}
            ValueView::Text(_) => seen.add_type(DataType::Text),
            ValueView::Bytes(bytes) => {
                seen.add_type(DataType::Bytes);
                seen.has_content_type |= bytes.content_type.is_some();
            }
            ValueView::Tensor(tensor) => {
                seen.add_type(type_of(tensor));
                // A tensor that makes no sense is a fault only if its column is read.
                if self.extent.measure(tensor).is_ok() {
                    seen.add_shape(&self.extent.shape, self.extent.width);
                    seen.has_sparse |= self.extent.is_sparse;
                }
            }
        }
        Ok(())
    }
}
