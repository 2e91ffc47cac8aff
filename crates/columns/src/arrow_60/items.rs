//! Walking down nested Arrow arrays to a column.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int16Type, Int32Type, Int64Type};
use arrow_array::{Array, GenericListViewArray, OffsetSizeTrait};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_schema::DataType as ArrowType;

use super::place::Place;
use super::share::borrow;
use super::{scalars, unsupported};
use crate::values::with_buffer;
use crate::{Batch, Buffer, Column, Result, Schema, Validity, Values};

/// The slots of an array that are in use, in order.
#[derive(Clone)]
enum Slots {
    Run(Range<usize>),
    /// A null item's slot may lie outside the array.
    Picked(Vec<usize>),
}

impl Slots {
    fn len(&self) -> usize {
        match self {
            Self::Run(range) => range.len(),
            Self::Picked(slots) => slots.len(),
        }
    }

    fn get(&self, item: usize) -> usize {
        match self {
            Self::Run(range) => range.start + item,
            Self::Picked(slots) => slots[item],
        }
    }
}

/// What some rows hold at one level of nesting.
#[derive(Clone)]
pub(super) struct Items<'a> {
    /// Never a dictionary or run-end encoded.
    array: &'a dyn Array,
    slots: Slots,
    /// For each item. It is null if a struct around it is.
    nulls: Option<NullBuffer>,
}

impl<'a> Items<'a> {
    pub(super) fn new(array: &'a dyn Array) -> Self {
        Self::of(array, Slots::Run(0..array.len()), None)
    }

    fn of(array: &'a dyn Array, slots: Slots, outer_nulls: Option<&NullBuffer>) -> Self {
        let own_nulls = match array.data_type() {
            ArrowType::Null => Some(NullBuffer::new_null(slots.len())),
            _ => array.nulls().map(|nulls| match &slots {
                Slots::Run(range) => nulls.slice(range.start, range.len()),
                Slots::Picked(slots) => {
                    slots.iter().map(|&slot| slot < nulls.len() && nulls.is_valid(slot)).collect()
                }
            }),
        };
        let nulls = NullBuffer::union(outer_nulls, own_nulls.as_ref());
        Self { array, slots, nulls: nulls.filter(|nulls| nulls.null_count() > 0) }.decoded()
    }

    fn decoded(self) -> Self {
        let array = self.array;
        if let Some(dictionary) = array.as_any_dictionary_opt() {
            let values = dictionary.values();
            let keys = if values.is_empty() { Vec::new() } else { dictionary.normalized_keys() };
            self.look_up(values, |slot| keys.get(slot).copied().unwrap_or(usize::MAX))
        } else if let Some(runs) = array.as_run_opt::<Int16Type>() {
            self.look_up(runs.values(), |slot| runs.get_physical_index(slot))
        } else if let Some(runs) = array.as_run_opt::<Int32Type>() {
            self.look_up(runs.values(), |slot| runs.get_physical_index(slot))
        } else if let Some(runs) = array.as_run_opt::<Int64Type>() {
            self.look_up(runs.values(), |slot| runs.get_physical_index(slot))
        } else {
            self
        }
    }

    fn look_up(&self, values: &'a dyn Array, key: impl Fn(usize) -> usize) -> Self {
        let slots = self.valid_slots().map(|slot| slot.map_or(usize::MAX, &key));
        Self::of(values, Slots::Picked(slots.collect()), self.nulls.as_ref())
    }

    fn valid_slots(&self) -> impl Iterator<Item = Option<usize>> {
        let is_valid = |item| self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(item));
        (0..self.slots.len()).map(move |item| is_valid(item).then(|| self.slots.get(item)))
    }

    /// Makes a column of these items null where they are.
    fn mark_nulls(&self, column: Column) -> Column {
        match &self.nulls {
            Some(nulls) => column.with_validity(validity(nulls)),
            None => column,
        }
    }

    /// A field of these structs.
    fn field(&self, index: usize) -> Result<Self> {
        let child = self.array.as_struct_opt().and_then(|array| array.columns().get(index));
        let child = child.ok_or_else(|| unsupported(self.array.data_type()))?;
        Ok(Self::of(child, self.slots.clone(), self.nulls.as_ref()))
    }

    /// The offsets and elements of these lists, if that is what they are. A null has no elements.
    fn elements(&self) -> Option<(Buffer<i64>, Self)> {
        let array = self.array;
        Some(match array.data_type() {
            ArrowType::List(_) => {
                let lists = array.as_list::<i32>();
                self.join(lists.values(), |slot| between(lists.offsets(), slot))
            }
            ArrowType::LargeList(_) => {
                let lists = array.as_list::<i64>();
                if let (Slots::Run(run), None) = (&self.slots, &self.nulls)
                    && lists.offsets()[run.start] == 0
                {
                    let offsets = borrow(lists.offsets().inner()).slice(run.start..run.end + 1);
                    let slots = Slots::Run(0..offsets[run.len()] as usize);
                    return Some((offsets, Self::of(lists.values(), slots, None)));
                }
                self.join(lists.values(), |slot| between(lists.offsets(), slot))
            }
            ArrowType::Map(..) => {
                let maps = array.as_map();
                self.join(maps.entries(), |slot| between(maps.offsets(), slot))
            }
            ArrowType::FixedSizeList(_, size) => {
                let (values, size) = (array.as_fixed_size_list().values(), *size as usize);
                self.join(values, |slot| slot * size..(slot + 1) * size)
            }
            ArrowType::ListView(_) => self.join_views(array.as_list_view::<i32>()),
            ArrowType::LargeListView(_) => self.join_views(array.as_list_view::<i64>()),
            _ => return None,
        })
    }

    fn join_views<O: OffsetSizeTrait>(
        &self,
        views: &'a GenericListViewArray<O>,
    ) -> (Buffer<i64>, Self) {
        self.join(views.values(), |slot| {
            let start = views.offsets()[slot].as_usize();
            start..start + views.sizes()[slot].as_usize()
        })
    }

    fn join(
        &self,
        elements: &'a dyn Array,
        range_of: impl Fn(usize) -> Range<usize>,
    ) -> (Buffer<i64>, Self) {
        let mut offsets = Vec::with_capacity(self.slots.len() + 1);
        let (mut runs, mut count) = (Vec::<Range<usize>>::new(), 0);
        offsets.push(0);
        for range in self.valid_slots().map(|slot| slot.map_or(0..0, &range_of)) {
            count += range.len() as i64;
            offsets.push(count);
            match runs.last_mut() {
                _ if range.is_empty() => {}
                Some(run) if run.end == range.start => run.end = range.end,
                _ => runs.push(range),
            }
        }
        let slots = match runs.len() {
            0 | 1 => Slots::Run(runs.pop().unwrap_or(0..0)),
            _ => Slots::Picked(runs.into_iter().flatten().collect()),
        };
        (offsets.into(), Self::of(elements, slots, None))
    }

    /// One value for each item. The record of an error is the item.
    fn values(&self) -> Result<Values> {
        let slots = match &self.slots {
            Slots::Run(run) => return scalars::values(&self.array.slice(run.start, run.len())),
            Slots::Picked(slots) => slots,
        };
        let all = scalars::values(self.array).map_err(|mut error| {
            let slot = error.take_record();
            match slots.iter().position(|&picked| Some(picked as u64) == slot) {
                Some(item) => error.at_record(item as u64),
                None => error,
            }
        })?;
        Ok(picked(&all, slots))
    }

    /// Fixed-size lists of values, which keep their filler under null rows and so need no copy.
    fn as_dense(&self) -> Option<Column> {
        let (lists, Slots::Run(run)) = (self.array.as_fixed_size_list_opt()?, &self.slots) else {
            return None;
        };
        scalars::data_type(lists.values().data_type())?;
        let width = lists.value_length() as usize;
        let elements = lists.values().slice(run.start * width, run.len() * width);
        let mut column =
            Column::dense(scalars::values(&elements).ok()?, run.len(), &[width]).ok()?;
        if let Some(nulls) = elements.nulls() {
            column = column.with_item_validity(0, validity(nulls));
        }
        Some(self.mark_nulls(column).without_hidden_nulls())
    }

    /// The column as it is stored: lists as lists, and structs as structs. Those have the fields
    /// that `place` has, or else all. The record of an error is the row.
    pub(super) fn column(&self, place: Option<&Place>) -> Result<Column> {
        if let Some(column) = self.as_dense() {
            return Ok(column);
        }
        if let ArrowType::Struct(fields) = self.array.data_type() {
            let wanted: Vec<_> = match place {
                Some(place) => {
                    place.children.iter().map(|child| (child.index, Some(child))).collect()
                }
                None => (0..fields.len()).map(|index| (index, None)).collect(),
            };
            let columns = wanted.into_iter().map(|(index, child)| {
                Ok((fields[index].name().as_str(), self.field(index)?.column(child)?))
            });
            let columns = columns.collect::<Result<Vec<_>>>()?;
            return Ok(self.mark_nulls(structs(columns, self.slots.len())?));
        }
        let Some((offsets, elements)) = self.elements() else {
            return Ok(self.mark_nulls(Column::scalars(self.values()?)));
        };
        let inner = elements.column(place).map_err(|mut error| match error.take_record() {
            Some(element) => {
                error.at_record(offsets.partition_point(|&at| at as u64 <= element) as u64 - 1)
            }
            None => error,
        });
        Ok(self.mark_nulls(inner?.nest(offsets)?))
    }
}

/// So many structs of these fields, of which there may be none.
#[doc(hidden)]
pub fn structs(fields: Vec<(&str, Column)>, rows: usize) -> Result<Column> {
    let schema = Schema::new(fields.iter().map(|(name, column)| column.field(*name)))?;
    let columns = fields.into_iter().map(|(_, column)| column).collect();
    Batch::new(schema, columns, rows).map(Column::structs)
}

fn validity(nulls: &NullBuffer) -> Validity {
    Validity::from_bits(&nulls.inner().sliced(), nulls.len())
}

fn between<O: ArrowNativeType>(offsets: &[O], slot: usize) -> Range<usize> {
    offsets[slot].as_usize()..offsets[slot + 1].as_usize()
}

/// The values in these slots, and a filler for a slot that is outside.
fn picked(all: &Values, slots: &[usize]) -> Values {
    with_buffer!(all, numbers => {
        let numbers = &**numbers;
        Vec::from_iter(slots.iter().map(|&at| numbers.get(at).copied().unwrap_or_default())).into()
    }, strings => {
        let get = |&slot: &usize| if slot < strings.len() { strings.get(slot) } else { &[] };
        Values::from_strings(all.data_type(), slots.iter().map(get).collect())
    }, Values::Logical(logical) => logical.with_stored(picked(logical.stored(), slots)).into(),
    _ => all.clone())
}
