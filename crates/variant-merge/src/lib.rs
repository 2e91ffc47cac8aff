//! Merge DeepVariant's sharded variants into VCF and gVCF.
