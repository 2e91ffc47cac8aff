//! The crate against Nucleus's files, against simple models, and on bad input.

mod damage;
mod gvcf;
mod index;
mod merge;
mod message;
mod saved_text;
mod summary;
mod support;
mod vcf;
