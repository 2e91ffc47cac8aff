//! Checking every file, whatever is wrong with the others.

use std::path::Path;

use feedline_io::{Context, Error, ErrorKind, Input, InputSet, Result};

use crate::{DataFiles, ReadOptions};

/// What [`verify`] found in one file, or in the parts of one matrix.
#[derive(Debug)]
#[non_exhaustive]
pub struct Verdict {
    /// The name of the file.
    pub name: String,
    /// Its number of records or rows, or its first fault.
    pub outcome: Result<u64>,
}

/// Reads and checks all that the names stand for, and hands `report` a verdict on each file.
///
/// The files need not have one format. An error is returned only for bad options or cancellation.
pub fn verify(
    names: impl IntoIterator<Item = impl AsRef<Path>>,
    options: &ReadOptions,
    context: &Context,
    mut report: impl FnMut(Verdict),
) -> Result<()> {
    if options.salvage {
        return Err(Error::new(ErrorKind::Usage, "to verify is to skip nothing")
            .with_hint("`count --salvage` lists what salvage would drop"));
    }
    let mut deliver = |name: &str, outcome: Result<u64>| match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::Usage | ErrorKind::Cancelled) => Err(error),
        outcome => {
            let outcome = outcome.map_err(|error| error.in_file(name));
            let bad_file = outcome.as_ref().err().and_then(|error| error.position().file.clone());
            report(Verdict { name: bad_file.unwrap_or_else(|| name.into()), outcome });
            Ok(())
        }
    };
    let open = |inputs: InputSet, options| DataFiles::from_inputs(inputs, options, context);
    for name in names {
        let shown = name.as_ref().display().to_string();
        let (inputs, missing) = match InputSet::resolve_present(name) {
            Ok(found) => found,
            Err(error) => {
                deliver(&shown, Err(error))?;
                continue;
            }
        };
        missing.into_iter().try_for_each(|error| deliver(&shown, Err(error)))?;
        let together = open(inputs.clone(), options);
        match &together {
            Ok(data) if data.format().is_matrix() => {
                let data = data.spooled()?;
                let faults = data.handler().faults_of_parts(&data);
                if faults.is_empty() {
                    deliver(&shown, data.count())?;
                }
                faults.into_iter().try_for_each(|fault| deliver(&shown, Err(fault)))?;
            }
            _ => inputs.iter().try_for_each(|input: &Input| {
                // A file whose start is damaged is taken for one like the others.
                let like_the_others =
                    |error| together.as_ref().map(|d| d.part(input)).or(Err(error));
                let data = open(input.clone().into(), options).or_else(like_the_others);
                deliver(input.name(), data.and_then(|data| data.verify()))
            })?,
        }
    }
    Ok(())
}
