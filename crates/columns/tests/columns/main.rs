//! Columns, batches and the feature rule, through the public API.

mod features;
mod findings;
mod logical;
mod nested;
mod rows;
mod values;

use feedline_columns::{Column, Strings, Validity, Values};

fn text(strings: &[&str]) -> Column {
    Column::scalars(Values::Text(Strings::from_iter(strings)))
}

fn with_nulls(column: Column, nulls: &[usize]) -> Column {
    let validity = Validity::from_nulls(column.rows(), nulls.iter().copied());
    column.with_validity(validity)
}
