//! Opens any feedline format by its content, and converts it to any other.
//!
//! ```
//! use feedline_convert::{Context, DataFiles, FormatName, ReadOptions, Target, WriteOptions};
//!
//! # let folder = tempfile::tempdir()?;
//! # let (table, records) = (folder.path().join("table.csv"), folder.path().join("train.pbr"));
//! # std::fs::write(&table, "x,y\n1.5,0\n2.5,1\n")?;
//! let context = Context::new();
//! let data = DataFiles::open([&table], &ReadOptions::new(), &context)?;
//! data.convert(Target::new(&records, &WriteOptions::new().label("y"), &context)?)?;
//!
//! let written = DataFiles::open([&records], &ReadOptions::new(), &context)?;
//! assert_eq!((written.format(), written.count_rows()?), (FormatName::SAGEMAKER, 2));
//! # Ok::<(), feedline_convert::Error>(())
//! ```
//!
//! Each format is a feature. One that is left out is an error at run time that names the feature.
//! Your own format joins them by implementing [`Format`].

// What the formats share goes unused when some are left out.
#![cfg_attr(
    not(all(
        feature = "default",
        feature = "batch-iterator",
        feature = "hf",
        feature = "megatron",
        feature = "parquet",
        feature = "webdataset",
        feature = "variant-merge"
    )),
    allow(unused)
)]

mod archive;
mod cat;
mod claims;
mod content;
mod data_files;
mod detect;
#[cfg(feature = "batch-iterator")]
mod encoding;
#[cfg(feature = "containers")]
mod folders;
mod format;
mod format_name;
mod formats;
mod hive;
mod inspect;
mod operations;
mod options;
mod overwrite;
mod partitioning;
mod partitions;
#[cfg(feature = "images")]
mod pictures;
mod selection;
#[cfg(feature = "batch-iterator")]
mod streaming;
mod table;
mod target;
mod verbatim;
mod verify;

pub use content::Content;
pub use data_files::DataFiles;
pub use feedline_columns::{self as columns, Batch, Column, Schema, Sink, Source};
pub use feedline_io::{
    self as io, Compression, Context, Error, ErrorKind, Input, InputSet, Limit, Output, Result,
};
pub use format::{Evidence, Format};
pub use format_name::FormatName;
#[cfg(feature = "variant-merge")]
pub use formats::vcf::merge_variants;
pub use inspect::{Details, InspectOptions, Inspection};
pub use options::{ReadOptions, WriteOptions};
pub use table::Formats;
pub use target::Target;
pub use verbatim::{Verbatim, VerbatimRequest};
pub use verify::{Verdict, verify, verify_inputs};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
