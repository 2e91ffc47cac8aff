//! Which conversions may replace their own input.

use feedline_columns::Inference;
use feedline_io::Result;
use feedline_io::options::Options;

use crate::{DataFiles, Target};

/// The options under which every row and value is read. Any other may drop or change some.
const LOSSLESS_READING: &[&str] =
    &["from", "as", "columns", "inference", "delimiter", "header", "multipart", "some_shards"];

/// The same for writing.
const LOSSLESS_WRITING: &[&str] = &[
    "to",
    "compression",
    "level",
    "shuffle",
    "seed",
    "output_delimiter",
    "row_group_rows",
    "block_size",
    "generation",
    "codec_mode",
    "empty_blocks",
];

fn sets_only(options: &impl Options, allowed: &[&str]) -> bool {
    options.settings().names().all(|name| allowed.contains(&name))
}

impl Target {
    /// Whether all the rows that it is given are written as they are.
    pub(crate) fn is_lossless(&self) -> bool {
        sets_only(self.options(), LOSSLESS_WRITING)
    }
}

impl DataFiles {
    /// Whether a conversion to `target` keeps all the data. Another format may not hold it as it is.
    pub(crate) fn is_kept_whole_by(&self, target: &Target) -> Result<bool> {
        let is_alike =
            self.format() == target.format() || self.format.is_matrix() && target.is_matrix();
        if !is_alike || !target.is_lossless() || !sets_only(self.options(), LOSSLESS_READING) {
            return Ok(false);
        }
        let Some(wanted) = self.wanted_columns() else { return Ok(true) };
        let mut all = self.options().clone().inference(Inference::All);
        all.columns = None;
        // Records are copied whole only while no columns are chosen.
        Ok(self.content().is_none()
            && self.with_options(all).without_notes().source()?.schema().len() == wanted.len())
    }
}
