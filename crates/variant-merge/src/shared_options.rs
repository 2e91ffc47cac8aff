//! The options that the merge and the gVCF share.

use feedline_io::options::{Declaration, usual};

pub(crate) const INDEX: Declaration = usual("")
    .with_help("Writes a .tbi or .csi beside a .vcf.gz, as is the default.")
    .when_off("Writes no .tbi or .csi beside a .vcf.gz.");

pub(crate) const LEVEL: Declaration = usual("N").with_help("The level of compression.");

pub(crate) const SAMPLE: Declaration =
    usual("NAME").with_help("The sample of DeepVariant's header, when no record names it.");
