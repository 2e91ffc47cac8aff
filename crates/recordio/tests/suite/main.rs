//! The crate against the files that the originals wrote, against prost, and against damage.

mod common;
mod damage;
mod framing;
mod images;
mod index;
mod messages;
mod sets;
mod sink;
mod source;
mod spark;
