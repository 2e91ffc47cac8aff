//! Which rows are for training, and which for validation.

use std::collections::{BTreeMap, HashMap};

use feedline_columns::Batch;
use feedline_io::{Context, Error, ErrorKind, Input, Result};
use feedline_ops::random;

use super::names::{split_name, split_name_beside};
use super::table::Table;
use super::{Placement, Stage, split_key, usage};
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
    pub(super) fn of_file(&self, rows: Batch, input: Option<&Input>, first: u64) -> Batch {
        let key = hash(self.key, &input.map(split_name).unwrap_or_default());
        let of_row = |row: usize| {
            let located = rows.locate(row, Error::new(ErrorKind::Value, ""));
            let at = located.position();
            match (at.offset.or(at.record).or(at.line), input.zip(at.file.as_ref())) {
                (None, Some((input, file))) => hash(self.key, &split_name_beside(input, file)),
                (place, _) => random(key, place.unwrap_or(first + row as u64)),
            }
        };
        let hashes = Vec::from_iter((0..rows.rows()).map(of_row));
        self.keep(rows, hashes.into_iter())
    }
}

/// Files of one name hold out the same places, which is no sample if they are many and short.
pub(super) fn check_namesakes(table: &Table) -> Result<()> {
    /// Stands in where a file does not state its rows.
    const ROW_BYTES: u64 = 16;
    let mut rows = BTreeMap::new();
    for extent in &table.extents {
        *rows.entry(extent.span.input).or_insert(0) +=
            extent.rows.unwrap_or(extent.size.div_ceil(ROW_BYTES));
    }
    let mut namesakes = HashMap::<_, (u64, u64, &Input)>::new();
    let inputs = table.inputs();
    for (input, rows) in rows.into_iter().filter_map(|(at, rows)| Some((inputs.get(at)?, rows))) {
        let (files, longest, _) = namesakes.entry(split_name(input)).or_insert((0, 0, input));
        (*files, *longest) = (*files + u64::from(rows > 0), rows.max(*longest));
    }
    let short = namesakes.into_values().filter(|(files, longest, _)| files > longest);
    let Some((files, _, input)) = short.min_by_key(|(.., input)| input.name()) else {
        return Ok(());
    };
    Err(usage(format!("a split cannot tell apart {files} short files of this name"))
        .in_file(input.name())
        .with_hint("name their folder, or a glob in quotes, or split by a column"))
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
        let column = |name: &String| rows.schema().find_path(name)?.column(&rows);
        let (columns, mut key) =
            (self.names.iter().map(column).collect::<Result<Vec<_>>>()?, Vec::new());
        let hashes = (0..rows.rows()).map(|row| {
            key.clear();
            columns.iter().for_each(|column| split_key::append(column, row, &mut key));
            hash(self.part.key, &key)
        });
        Ok(self.part.keep(rows, hashes))
    }
}
