//! The crate against Nucleus's files, against simple models, and on bad input.

mod bcf;
mod callers;
mod damage;
mod gvcf;
mod index;
mod merge;
mod message;
mod postprocess;
mod postprocess_cases;
mod regions;
mod saved_text;
mod summary;
mod support;
mod table;
mod vcf;
