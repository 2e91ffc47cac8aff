//! Outputs that would destroy what a merge reads.

use feedline_io::{Location, Overwrite};

use crate::{Input, Result};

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
