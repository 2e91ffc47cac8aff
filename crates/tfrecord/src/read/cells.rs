//! The values of one key across the records of a batch.
//!
//! A cell is one `Feature`: that of a record, or of a step if the key is a feature list's.

use std::ops::Range;
use std::sync::Arc;

use feedline_columns::{Buffer, Column, DataType, StringsBuilder, Values};
use feedline_io::{Error, ErrorKind, Result};

use super::mismatch;
use crate::FeatureKind;
use crate::message::walk::{List, ShortEntry, each_item};

/// What a key must hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Expected {
    /// This kind even when the list is empty, as a spec demands.
    Exactly(FeatureKind),
    /// Values of this kind.
    Values(FeatureKind),
    /// Floats in some records and integers in others, gathered as doubles.
    Numbers,
}

impl Expected {
    pub(super) fn for_type(data_type: DataType) -> Self {
        match data_type.stand_in() {
            DataType::F64 => Self::Numbers,
            DataType::F32 => Self::Values(FeatureKind::Float),
            DataType::Text | DataType::Bytes => Self::Values(FeatureKind::Bytes),
            _ => Self::Values(FeatureKind::Int64),
        }
    }

    fn kind(self) -> FeatureKind {
        match self {
            Self::Exactly(kind) | Self::Values(kind) => kind,
            Self::Numbers => FeatureKind::Float,
        }
    }
}

/// A plain tag is quicker to match than one hidden in a vector's capacity.
#[derive(Debug)]
#[repr(u8)]
enum CellValues {
    Ints(Vec<i64>),
    Floats(Vec<f32>),
    Doubles(Vec<f64>),
    Strings(StringsBuilder),
}

impl CellValues {
    #[inline]
    fn len(&self) -> usize {
        match self {
            Self::Ints(ints) => ints.len(),
            Self::Floats(floats) => floats.len(),
            Self::Doubles(doubles) => doubles.len(),
            Self::Strings(strings) => strings.len(),
        }
    }

    fn truncate(&mut self, length: usize) {
        match self {
            Self::Ints(ints) => ints.truncate(length),
            Self::Floats(floats) => floats.truncate(length),
            Self::Doubles(doubles) => doubles.truncate(length),
            Self::Strings(strings) => strings.truncate(length),
        }
    }

    /// False if the list is of another kind.
    #[inline]
    fn append(&mut self, list: &List<'_>) -> Result<bool> {
        match (self, list.kind) {
            (Self::Ints(ints), FeatureKind::Int64) => list.append_ints(ints)?,
            (Self::Floats(floats), FeatureKind::Float) => list.append_floats(floats)?,
            (Self::Doubles(doubles), FeatureKind::Float) => list.append_floats(doubles)?,
            (Self::Doubles(doubles), FeatureKind::Int64) => append_as_doubles(list, doubles)?,
            (Self::Strings(strings), FeatureKind::Bytes) => each_item(&list.bytes, |string| {
                strings.push(string);
                Ok(())
            })?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn append_as_doubles(list: &List<'_>, doubles: &mut Vec<f64>) -> Result<()> {
    let mut ints = Vec::new();
    list.append_ints(&mut ints)?;
    if let Some(int) = ints.iter().find(|&&int| int as f64 as i128 != i128::from(int)) {
        let message = format!("the column holds floats, and {int} would change as a float64");
        return Err(Error::new(ErrorKind::Value, message).with_hint("leave it out with `columns=`"));
    }
    doubles.extend(ints.iter().map(|&int| int as f64));
    Ok(())
}

/// Cells that are still being gathered.
#[derive(Debug)]
pub(super) struct CellsBuilder {
    expected: Expected,
    store: CellValues,
    rows: usize,
    /// Where each cell's values start, and the last end. Left empty while every row is one value.
    offsets: Vec<i64>,
    /// For a feature list, the same for each row's cells.
    steps: Option<Vec<i64>>,
    absent: Vec<usize>,
    first_replaced: Option<usize>,
    // These are faults only if no later entry of the record replaces the one at fault.
    first_without_kind: Option<usize>,
    first_of_other_kind: Option<(usize, FeatureKind)>,
}

impl CellsBuilder {
    pub(super) fn new(expected: Expected, is_list: bool, rows: usize) -> Self {
        let store = match expected.kind() {
            _ if expected == Expected::Numbers => CellValues::Doubles(Vec::with_capacity(rows)),
            FeatureKind::Int64 => CellValues::Ints(Vec::with_capacity(rows)),
            FeatureKind::Float => CellValues::Floats(Vec::with_capacity(rows)),
            FeatureKind::Bytes => CellValues::Strings(StringsBuilder::with_capacity(rows, 0)),
        };
        Self {
            expected,
            store,
            rows: 0,
            offsets: if is_list { vec![0] } else { Vec::new() },
            steps: is_list.then(|| vec![0]),
            absent: Vec::new(),
            first_replaced: None,
            first_without_kind: None,
            first_of_other_kind: None,
        }
    }

    /// Takes the entry that starts `map` as the feature of `row`, if it is short and has one
    /// value. Gives its size.
    #[inline(always)]
    pub(super) fn push_single(&mut self, row: usize, key: usize, map: &[u8]) -> Option<usize> {
        if self.rows != row {
            // The key is not certain yet, so an earlier value of this row must stay.
            (self.rows < row).then(|| self.seek(row))?;
        }
        let entry = match &mut self.store {
            CellValues::Ints(ints) => {
                let entry = ShortEntry::starting(map, key, FeatureKind::Int64)?;
                ints.push(entry.single_int()?);
                entry
            }
            CellValues::Floats(floats) => {
                let entry = ShortEntry::starting(map, key, FeatureKind::Float)?;
                floats.push(f32::from_le_bytes(entry.content.try_into().ok()?));
                entry
            }
            CellValues::Strings(strings) => {
                let entry = ShortEntry::starting(map, key, FeatureKind::Bytes)?;
                strings.push(entry.content);
                entry
            }
            CellValues::Doubles(_) => return None,
        };
        self.rows += 1;
        if let Some(&end) = self.offsets.last() {
            self.offsets.push(end + 1);
        }
        Some(entry.bytes.len())
    }

    pub(super) fn push_feature(&mut self, row: usize, feature: &[u8]) -> Result<()> {
        self.seek(row);
        if !self.append(feature)? {
            self.absent.push(row);
            self.first_without_kind.get_or_insert(row);
        }
        if self.store.len() != row + 1 || !self.offsets.is_empty() {
            self.spell_out_offsets();
            self.offsets.push(self.store.len() as i64);
        }
        self.rows += 1;
        Ok(())
    }

    pub(super) fn push_steps(&mut self, row: usize, steps: &[u8]) -> Result<()> {
        self.seek(row);
        each_item(steps, |step| {
            self.append(step).map(|_| self.offsets.push(self.store.len() as i64))
        })?;
        self.steps.iter_mut().for_each(|steps| steps.push(self.offsets.len() as i64 - 1));
        self.rows += 1;
        Ok(())
    }

    /// False if the feature has no kind.
    #[inline]
    fn append(&mut self, feature: &[u8]) -> Result<bool> {
        let Some(list) = List::of(feature)? else { return Ok(false) };
        if !self.store.append(&list)?
            && (list.count()? > 0 || matches!(self.expected, Expected::Exactly(_)))
        {
            self.first_of_other_kind.get_or_insert((self.rows, list.kind));
        }
        Ok(true)
    }

    fn spell_out_offsets(&mut self) {
        if self.offsets.is_empty() {
            self.offsets.extend(0..=self.rows as i64);
        }
    }

    /// Makes `row` the next: the rows before it lack the key, or else it has had the key before.
    fn seek(&mut self, row: usize) {
        if self.rows == row {
            return;
        }
        self.spell_out_offsets();
        let outer = self.steps.as_mut().unwrap_or(&mut self.offsets);
        outer.resize(row + 1, outer[self.rows]);
        self.absent.extend(self.rows..row);
        if std::mem::replace(&mut self.rows, row) > row {
            self.first_replaced.get_or_insert(row);
            let cells = self.steps.as_ref().map_or(row, |steps| steps[row] as usize);
            self.offsets.truncate(cells + 1);
            self.store.truncate(self.offsets[cells] as usize);
            self.absent.pop_if(|absent| *absent == row);
            self.first_without_kind.take_if(|at| *at == row);
            self.first_of_other_kind.take_if(|(at, _)| *at == row);
        }
    }

    /// Whether no record has had the key.
    pub(super) fn is_unused(&self) -> bool {
        self.rows == 0
    }

    pub(super) fn finish(mut self, rows: usize) -> Result<KeyCells> {
        self.seek(rows);
        if let Some((row, found)) = self.first_of_other_kind {
            let message = format!("expected {} values, found {found}", self.expected.kind());
            return Err(mismatch(message).at_record(row as u64));
        }
        let values = match self.store {
            CellValues::Ints(ints) => ints.into(),
            CellValues::Floats(floats) => floats.into(),
            CellValues::Doubles(doubles) => doubles.into(),
            CellValues::Strings(strings) => Values::Bytes(strings.finish()),
        };
        Ok(KeyCells {
            values,
            offsets: (!self.offsets.is_empty()).then(|| self.offsets.into()),
            steps: self.steps.map(Into::into),
            absent: self.absent.into(),
            first_replaced: self.first_replaced,
            first_without_kind: self.first_without_kind,
        })
    }
}

/// All that a batch of records holds under one key.
#[derive(Clone, Debug)]
pub(super) struct KeyCells {
    pub(super) values: Values,
    /// `None` if each cell is one value.
    offsets: Option<Buffer<i64>>,
    /// For a feature list, where each row's cells start.
    pub(super) steps: Option<Buffer<i64>>,
    /// The rows without the key, or whose feature has no kind.
    pub(super) absent: Arc<[usize]>,
    /// The first row that has the key twice.
    pub(super) first_replaced: Option<usize>,
    pub(super) first_without_kind: Option<usize>,
}

impl KeyCells {
    pub(super) fn is_absent(&self, rows: usize) -> bool {
        rows > 0 && self.absent.len() == rows
    }

    pub(super) fn are_single_values(&self) -> bool {
        self.offsets.is_none()
    }

    pub(super) fn offsets(&self) -> Buffer<i64> {
        self.offsets.clone().unwrap_or_else(|| (0..=self.values.len() as i64).collect())
    }

    /// The values, if they are integers.
    pub(super) fn ints(&self) -> &[i64] {
        self.values.as_slice().unwrap_or_default()
    }

    /// A row for each cell.
    pub(super) fn lists(&self) -> Result<Column> {
        Column::ragged(self.values.clone(), self.offsets())
    }

    /// Adds the row of a cell to an error.
    #[cold]
    pub(super) fn locate(&self, cell: usize, error: Error) -> Error {
        let row_of = |steps: &Buffer<i64>| steps.partition_point(|&at| at as usize <= cell) - 1;
        error.at_record(self.steps.as_ref().map_or(cell, row_of) as u64)
    }
}

/// The ranges between offsets.
pub(super) fn ranges(offsets: &[i64]) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize)
}
