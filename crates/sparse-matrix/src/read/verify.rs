//! Checking a matrix, part by part.

use feedline_columns::Source;
use feedline_io::Span;

use super::stored::{self, MatrixFiles, StoredMatrix};
use crate::cell::Tally;
use crate::{Context, Error, ErrorKind, InputSet, MatrixReadOptions, MatrixSource, Result};

/// Reads and checks everything, and gives a fault for each bad file. No fault means that all is sound.
#[must_use = "the faults are the result"]
pub fn verify(
    inputs: impl Into<InputSet>,
    options: &MatrixReadOptions,
    context: &Context,
) -> Vec<Error> {
    let groups = match stored::group(&inputs.into()) {
        Ok(groups) => groups,
        Err(error) => return vec![error],
    };
    let mut faults = Vec::new();
    for files in groups {
        let whole = MatrixSource::open(InputSet::from_iter(files.inputs.clone()), options, context);
        match whole.and_then(|source| source.count_rows(context)) {
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::Cancelled => return vec![error],
            Err(error) => faults.append(&mut faults_of_parts(&files, error, options, context)),
        }
    }
    faults
}

/// The fault that stopped the reading of a matrix, and those of its other parts.
fn faults_of_parts(
    files: &MatrixFiles,
    first: Error,
    options: &MatrixReadOptions,
    context: &Context,
) -> Vec<Error> {
    let known = first.position().file.clone();
    let whole = StoredMatrix::open(files, options, context).ok();
    let mut faults = vec![first];
    for (number, input) in files.inputs.iter().enumerate().filter(|_| files.inputs.len() > 1) {
        if input.size() == Some(0) || known.as_deref() == Some(input.name()) {
            continue;
        }
        let alone = MatrixFiles { inputs: vec![input.clone()], mtd: files.mtd.clone() };
        let checked = match &whole {
            Some(whole) => check_part(whole, number, context),
            None => StoredMatrix::open(&alone, options, context)
                .and_then(|part| check_part(&part, 0, context)),
        };
        faults.extend(checked.err().filter(|error| error.position().file != known));
    }
    faults
}

fn check_part(stored: &StoredMatrix, part: usize, context: &Context) -> Result<()> {
    StoredMatrix::cell_chunks(stored, vec![Span::whole(part)], context)
        .run(|chunk| stored.read_cells(&chunk, &mut Vec::new(), context), |_: Tally| Ok(()))
}
