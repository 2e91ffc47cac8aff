//! Outputs that would destroy what a merge reads.

use feedline_io::{Location, Overwrite};

use crate::{Error, ErrorKind, Input, Result};

/// Fails if `output` would replace a shard or the reference. A lone shard may be rewritten in place
/// if that `is_lossless`.
pub(crate) fn check_output(
    output: &Location,
    shards: &[Input],
    reference: Option<&Location>,
    is_lossless: bool,
    force: bool,
) -> Result<()> {
    let overwrite = Overwrite::of_file(output, force);
    if let Some(reference) = reference
        && reference.is_file()?
    {
        overwrite.check(&[Input::from_path(reference)?], || Ok(false))?;
    }
    overwrite.check(shards, || Ok(is_lossless))
}

/// The same for the outputs of one job, which must also be different files.
pub(crate) fn check_outputs(
    outputs: &[&Location],
    inputs: &[Input],
    reference: &Location,
    force: bool,
) -> Result<()> {
    for (place, output) in outputs.iter().enumerate() {
        let is_same = |earlier: &&Location| earlier.canonical() == output.canonical();
        if output.key() != "/dev/null" && outputs[..place].iter().any(is_same) {
            return Err(
                Error::new(ErrorKind::Usage, "two outputs are the same file").in_file(output)
            );
        }
        check_output(output, inputs, Some(reference), false, force)?;
    }
    Ok(())
}
