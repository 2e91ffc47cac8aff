//! The options of the gVCF merge.

use crate::{Header, Regions, VcfWriteOptions};

/// The options of [`gvcf`](crate::gvcf()).
#[derive(Clone, Debug, Default)]
pub struct GvcfOptions {
    pub(super) header: Option<Header>,
    pub(super) sample: Option<String>,
    pub(super) regions: Option<Regions>,
    pub(super) pass_only: bool,
    pub(super) somatic: bool,
    pub(super) write: VcfWriteOptions,
}

impl GvcfOptions {
    /// All calls and blocks, as DeepVariant writes them.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the header of both files. The default is that of the calls if they are a VCF, else
    /// DeepVariant's for the reference.
    #[must_use]
    pub fn header(mut self, header: Header) -> Self {
        self.header = Some(header);
        self
    }

    /// Names the sample of DeepVariant's header when there is no record to name it.
    #[must_use]
    pub fn sample(mut self, name: impl Into<String>) -> Self {
        self.sample = Some(name.into());
        self
    }

    /// Keeps only the calls and blocks that start in these regions. None is clipped.
    #[must_use]
    pub fn regions(mut self, regions: Regions) -> Self {
        self.regions = Some(regions);
        self
    }

    /// Keeps in the VCF only the calls whose one filter is `PASS`. The gVCF is unchanged.
    #[must_use]
    pub fn pass_only(mut self, pass_only: bool) -> Self {
        self.pass_only = pass_only;
        self
    }

    /// Writes each genotype other than 0/0, 1/1 and ./. as 0/0, and its filters as `GERMLINE`.
    #[must_use]
    pub fn somatic(mut self, somatic: bool) -> Self {
        self.somatic = somatic;
        self
    }

    /// Sets whether a `.gz` output gets an index, as it does by default.
    #[must_use]
    pub fn index(mut self, index: bool) -> Self {
        self.write.index = index;
        self
    }

    /// Sets the level of compression.
    #[must_use]
    pub fn level(mut self, level: u32) -> Self {
        self.write.level = Some(level);
        self
    }
}
