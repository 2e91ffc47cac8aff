//! The batch in the middle: every format reads into a [`Batch`] and writes from one.
//!
//! A [`Source`] gives batches of one [`Schema`], and a [`Sink`] takes them. A [`Column`] is flat
//! [`Values`] in a dense, ragged or sparse [`Layout`], as Arrow and SciPy lay them out, so views of
//! it cost no copy. Values may be numbers, strings, [times and decimals](Logical), structs or maps,
//! with nulls at any level. A [`Flattening`] turns them into what a flat format holds.
//!
//! ```
//! use feedline_columns::{Batch, Column, ndarray::array};
//!
//! let batch = Batch::from_columns([
//!     ("features", Column::from(array![[1.0f32, 2.0], [3.0, 4.0]])),
//!     ("label", Column::scalars(vec![0i64, 1])),
//! ])?;
//! let features = batch.column("features")?.as_matrix::<f32>()?;
//! assert_eq!(features.row(1).sum(), 7.0);
//! # Ok::<(), feedline_columns::Error>(())
//! ```

#[cfg(feature = "arrow-60")]
pub mod arrow_60;
mod batch;
mod buffer;
mod builder;
mod cast;
mod column;
mod data_type;
mod duplicates;
mod extent;
mod features;
mod flatten;
mod logical;
mod nested;
mod null_items;
#[cfg(feature = "rayon")]
mod parallel;
mod pruning;
mod rebatch;
mod schema;
pub mod shared_options;
mod sink;
mod source;
mod spark;
mod strings;
mod validity;
mod values;
mod views;

pub use batch::Batch;
pub use buffer::Buffer;
pub use builder::BatchBuilder;
#[doc(hidden)]
pub use cast::cast_number;
pub use column::Column;
pub use data_type::{DataType, TimeUnit, Zone};
pub use duplicates::Duplicates;
pub use extent::{Cut, Extent};
pub use features::{FeatureMap, FeatureOptions};
pub use feedline_io::{
    self as io, Context, Error, ErrorKind, Input, InputSet, Limit, Output, Result, ShardWriter,
    Split,
};
pub use flatten::{FlatSink, Flattening};
pub use logical::{Civil, Logical, LogicalBuilder};
pub use nested::FieldPath;
#[cfg(feature = "rayon")]
pub use parallel::ParallelSource;
pub use pruning::{Bounds, Pruner};
pub use schema::{Field, Layout, Schema};
pub use sink::{RowEncoder, RowSink, Sink};
pub use source::{Convention, Inference, Kept, Scan, Source, Task};
#[doc(hidden)]
pub use source::{FEW_ROWS, MANY_COLUMNS};
pub use spark::SparkFeatures;
pub use strings::{Strings, StringsBuilder};
pub use validity::Validity;
pub use values::{Element, Values};
pub use {ndarray, sprs};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
