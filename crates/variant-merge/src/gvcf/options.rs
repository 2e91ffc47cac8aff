//! The options of the gVCF merge.

use crate::shared_options::{FORCE, INDEX, LEVEL, SAMPLE, SOME_SHARDS};
use crate::{Header, Regions};

feedline_io::options! {
    /// The options of [`gvcf`](crate::gvcf()).
    pub struct GvcfOptions {
        /// The header of both files. The default is that of the calls if they are a VCF, else
        /// DeepVariant's for the reference.
        header: Option<Header>,
        /// Names the sample of DeepVariant's header when there is no record to name it.
        sample: Option<String> => SAMPLE,
        /// Keeps only the calls and blocks that start in these regions. None is clipped.
        regions: Option<Regions>,
        /// Keeps in the VCF only the calls whose one filter is PASS. The gVCF is unchanged.
        pass_only: bool => usual(""),
        /// Filters germline calls, as DeepSomatic does.
        ///
        /// Each genotype other than 0/0, 1/1 and ./. is written as 0/0, and its filters as `GERMLINE`.
        somatic: bool => usual(""),
        /// Whether a `.gz` output gets an index, as it does by default.
        index: bool = true => INDEX,
        /// The level of compression.
        level: Option<u32> => LEVEL,
        /// Lets an output replace an input.
        force: bool => FORCE,
        /// Reads the shards that are named, even if others of their set are missing.
        some_shards: bool => SOME_SHARDS,
    }
}
