//! Stages over the rows of any [`Source`]. It knows no format.
//!
//! | Need | Start at |
//! |---|---|
//! | Some of the columns | [`select`] |
//! | The first rows | [`limit`] |
//! | All rows in a seeded order, on disk if need be | [`shuffle`] |

mod codec;
mod limit;
#[doc(hidden)]
pub mod radix;
mod select;
mod shuffle;
#[doc(hidden)]
pub mod sort;
mod stage;

#[doc(hidden)]
pub use codec::{PackedRows, RowCodec};
pub use feedline_columns::{self as columns, Source};
pub use feedline_io as io;
pub use limit::limit;
#[doc(hidden)]
pub use select::label_at;
pub use select::select;
pub use shuffle::shuffle;
pub use stage::SourceRef;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
