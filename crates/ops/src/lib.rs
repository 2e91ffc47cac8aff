//! Stages over the rows of any [`Source`]. It knows no format.
//!
//! | Need | Start at |
//! |---|---|
//! | Some of the columns, or other ones | [`select`], [`exclude`], [`rename`], [`map_columns`] |
//! | The rows that satisfy a condition | [`filter`] |
//! | The first rows, the others, or a share | [`limit`], [`skip`], [`sample`] |
//! | All rows in a seeded order, on disk if need be | [`shuffle`] |
//! | Rows of several sources in proportion | [`Proportions`] |
//! | Lists of tokens as dense rows | [`Packer`], [`pad`] |

mod codec;
mod filter;
mod group;
mod limit;
mod mix;
mod numbered;
mod pack;
#[doc(hidden)]
pub mod radix;
mod select;
mod shuffle;
#[doc(hidden)]
pub mod sort;
mod sorted_rows;
mod stage;

#[doc(hidden)]
pub use codec::{PackedRows, RowCodec};
pub use feedline_columns::{self as columns, Source};
pub use feedline_io as io;
pub use filter::{Predicate, filter};
#[doc(hidden)]
pub use group::{Group, group};
pub use limit::limit;
pub use mix::Proportions;
pub use numbered::{sample, skip};
pub use pack::{PackMethod, PackOptions, Packer, Segment, is_list, is_list_or_vector, pad};
#[doc(hidden)]
pub use select::label_at;
pub use select::{exclude, map_columns, rename, select};
pub use shuffle::shuffle;
pub use stage::SourceRef;
#[doc(hidden)]
pub use stage::random;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
