//! A source's columns as the flat ones that the encoder names.

use feedline_columns::{Batch, DataType, Field, FieldPath, Flattening, Layout, Schema};
use feedline_io::{Context, Result};

use super::calendar::{self, Calendar, CalendarPart};
use super::roles::check_width;

/// The fields of structs as dotted columns, and behind them the calendar parts of times.
#[derive(Default)]
pub(super) struct Inputs {
    pub(super) schema: Schema,
    /// None if the source has no struct.
    leaves: Option<Vec<FieldPath>>,
    /// The place of each column of times, and its parts.
    times: Vec<(usize, Vec<CalendarPart>)>,
}

impl Inputs {
    pub(super) fn new(source: &Schema, calendar: &Calendar) -> Result<Self> {
        // Only the names are taken: a column that is not used must not be at fault.
        let flat = Flattening::new(source, |_| true, &Context::new())?.schema().clone();
        let leaves = (flat != *source)
            .then(|| flat.iter().map(|field| source.find_path(&field.name)).collect::<Result<_>>());
        let (mut parts, mut times) = (Vec::new(), Vec::new());
        for (name, wanted) in calendar {
            let Some(at) = flat.index_of(name) else { continue };
            check_width(&flat[at], 1)?;
            let field =
                |part: &CalendarPart| Field::new(part.name_in(name), DataType::I64, Layout::SCALAR);
            parts.extend(wanted.iter().map(field));
            times.push((at, wanted.clone()));
        }
        let schema =
            if parts.is_empty() { flat } else { Schema::new(flat.iter().cloned().chain(parts))? };
        Ok(Self { schema, leaves: leaves.transpose()?, times })
    }

    /// The places of the columns whose parts are taken.
    pub(super) fn times(&self) -> impl Iterator<Item = usize> {
        self.times.iter().map(|(at, _)| *at)
    }

    pub(super) fn calendar(&self) -> Calendar {
        self.times
            .iter()
            .map(|(at, parts)| (self.schema[*at].name.clone(), parts.clone()))
            .collect()
    }

    /// The places of those parts.
    pub(super) fn parts(&self) -> std::ops::Range<usize> {
        let count: usize = self.times.iter().map(|(_, parts)| parts.len()).sum();
        self.schema.len() - count..self.schema.len()
    }

    pub(super) fn apply(&self, batch: &Batch, na_values: &[String]) -> Result<Batch> {
        let mut columns = match &self.leaves {
            Some(leaves) => leaves.iter().map(|leaf| leaf.column(batch)).collect::<Result<_>>()?,
            None if self.times.is_empty() => return Ok(batch.clone()),
            None => batch.columns().to_vec(),
        };
        for (at, parts) in &self.times {
            columns.extend(calendar::parts_of(&columns[*at], parts, na_values).map_err(
                |mut error| {
                    let row = error.take_record().unwrap_or(0) as usize;
                    batch.locate(row, error.in_column(&self.schema[*at].name))
                },
            )?);
        }
        batch.with_columns(self.schema.clone(), columns)
    }
}
