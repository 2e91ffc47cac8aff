//! LIBSVM through its public API.

#![cfg(feature = "libsvm")]

mod read;
mod write;

use feedline_columns::{Batch, Source, Values};
use feedline_io::{Context, Input, InputSet, Result};
use feedline_tables::libsvm::{LibsvmReadOptions, LibsvmSource};

fn options() -> LibsvmReadOptions {
    LibsvmReadOptions::new()
}

fn input(bytes: impl AsRef<[u8]>) -> Input {
    Input::from_read_at("t.svm", bytes.as_ref().to_vec()).unwrap()
}

/// The rows, and the notes with a line each.
fn read(inputs: impl Into<InputSet>, options: &LibsvmReadOptions) -> Result<(Batch, String)> {
    let context = Context::new();
    let source = LibsvmSource::open(inputs, options, &context)?;
    let rows = source.read_all(&context)?;
    assert!(source.known_rows().is_none_or(|known| known == rows.rows() as u64));
    Ok((rows, context.take_notes().join("\n")))
}

/// Each column as `name=1,2|3,4`, with sparse rows filled in and `-` for a null.
fn show(rows: &Batch) -> String {
    let columns = rows.schema().iter().zip(rows.columns()).map(|(field, column)| {
        let column = match column.indices() {
            Some(_) => column.to_dense(&Context::new()).unwrap(),
            None => column.clone(),
        };
        let value = |at: usize| match column.values() {
            Values::I64(values) => values[at].to_string(),
            values => values.as_slice::<f64>().unwrap()[at].to_string(),
        };
        let row = |row| {
            if column.is_valid(row) {
                column.row_range(row).map(value).collect::<Vec<_>>().join(",")
            } else {
                "-".into()
            }
        };
        format!("{}={}", field.name, (0..rows.rows()).map(row).collect::<Vec<_>>().join("|"))
    });
    columns.collect::<Vec<_>>().join(" ")
}
