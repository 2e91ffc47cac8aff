//! Which rows are for training, and which for validation.

use feedline_columns::{Batch, Column, DataType};
use feedline_io::{Context, Error, ErrorKind, Result};
use feedline_ops::{RowCodec, random};

use super::names::SplitNames;
use super::{Placement, Stage, usage};
use crate::permutation::{hash, mix};

/// One side of a split.
#[derive(Clone, Copy)]
pub(super) struct Part {
    fraction: f64,
    seed: u64,
    key: u64,
    is_validation: bool,
}

impl Part {
    pub(super) fn new(fraction: f64, seed: u64, earlier: u64, is_validation: bool) -> Result<Self> {
        if !(fraction > 0.0 && fraction < 1.0) {
            return Err(usage(format!("expected a fraction between 0 and 1, found {fraction}")));
        }
        Ok(Self { fraction, seed, key: random(mix(!seed), earlier), is_validation })
    }

    pub(super) fn settings(&self) -> String {
        let side = if self.is_validation { "validation" } else { "training" };
        format!("{side}, {}, seed={}", self.fraction, self.seed)
    }

    fn keep(&self, rows: Batch, hashes: impl Iterator<Item = u64>) -> Batch {
        let below = (self.fraction * 2f64.powi(64)) as u64;
        let kept = hashes.enumerate().filter(|(_, hash)| (*hash < below) == self.is_validation);
        rows.take(&Vec::from_iter(kept.map(|(row, _)| row)))
    }

    /// This side's rows, by their places in a file. Those are offsets where the format has any, since
    /// a block in the middle of a file does not know how many records come before it.
    ///
    /// A row that is a whole file goes by its name. `first` stands for the first row's place, if the
    /// source tells nothing.
    pub(super) fn of_file(
        &self,
        rows: Batch,
        names: &SplitNames,
        (input, first): (usize, u64),
    ) -> Batch {
        let key = hash(self.key, names.of_input(input));
        let of_row = |row: usize| {
            let located = rows.locate(row, Error::new(ErrorKind::Value, ""));
            let at = located.position();
            match (at.offset.or(at.record).or(at.line), &at.file) {
                (None, Some(file)) => hash(self.key, &names.of_file(file)),
                (place, _) => random(key, place.unwrap_or(first + row as u64)),
            }
        };
        let hashes = Vec::from_iter((0..rows.rows()).map(of_row));
        self.keep(rows, hashes.into_iter())
    }
}

pub(super) struct ByColumns {
    pub(super) part: Part,
    pub(super) names: Vec<String>,
}

impl Stage for ByColumns {
    fn name(&self) -> &'static str {
        "split"
    }

    fn settings(&self) -> String {
        format!("{}, by={}", self.part.settings(), self.names.join(","))
    }

    fn placement(&self) -> Placement {
        Placement::Filter
    }

    fn apply(&self, rows: Batch, _: &[u64], _: &Context) -> Result<Batch> {
        // Files that are added later may widen a column, which must not move its rows.
        let widened = |name: &String| {
            use DataType::{F32, F64, I8, I16, I32, I64, U8, U16, U32};
            let column = rows.schema().find_path(name)?.column(&rows)?;
            match column.data_type() {
                I8 | I16 | I32 | U8 | U16 | U32 => column.cast(I64),
                F32 => column.cast(F64),
                _ => Ok(column),
            }
        };
        let columns = self.names.iter().map(widened).collect::<Result<Vec<Column>>>()?;
        let fields = Vec::from_iter(columns.iter().map(|column| column.field("")));
        let codec = RowCodec::new(fields.iter().map(|field| (field, true)));
        let records = codec.pack(&columns, rows.rows())?;
        Ok(self.part.keep(rows, records.iter().map(|record| hash(self.part.key, record))))
    }
}
