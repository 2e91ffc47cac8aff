//! The options that the merge and the gVCF share.

use feedline_io::options::{Declaration, rare, usual};

pub(crate) const INDEX: Declaration = usual("")
    .with_help("Writes a .tbi or .csi beside a .vcf.gz or a .bcf, as is the default.")
    .when_off("Writes no .tbi or .csi beside a .vcf.gz or a .bcf.");

pub(crate) const LEVEL: Declaration = usual("N").with_help("The level of compression.");

pub(crate) const SAMPLE: Declaration =
    usual("NAME").with_help("The sample of DeepVariant's header, when no record names it.");

pub(crate) const FORCE: Declaration = usual("").with_help("Lets an output replace an input.");

pub(crate) const SOME_SHARDS: Declaration =
    rare("").with_help("Reads the shards that are named, even if others of their set are missing.");

pub(crate) const REGIONS: Declaration = usual("REGIONS").with_help(
    "Keeps the variants that overlap these regions: chr1, chr1:100-200 or a BED file. A .tbi or \
     .csi is used if there is one.",
);
