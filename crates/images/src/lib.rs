//! Decode, crop and resize JPEG, PNG and WebP pictures into training batches.
//!
//! ```
//! use feedline_images::columns::{Batch, Column, Values};
//! use feedline_images::{Context, Crop, ImageDecoder, ImageFormat, ImageOptions, Pixels};
//!
//! let jpeg = Pixels::new(64, 48, 3, vec![128; 64 * 48 * 3])?.encode(ImageFormat::Jpeg, 90)?;
//! let files = Column::scalars(Values::Bytes([jpeg].into_iter().collect()));
//! let batch = Batch::from_columns([("jpg", files)])?;
//!
//! let options = ImageOptions::new().size(32, 32).crop(Crop::Random).flip(true);
//! let context = Context::new();
//! let decoder = ImageDecoder::new(batch.schema(), "jpg", &options, &context)?;
//! let pixels = decoder.decode(&batch, &[7], &context)?; // A seed for each row.
//! assert_eq!(pixels.schema()[0].describe(), "uint8[32, 32, 3]");
//! # Ok::<(), feedline_images::Error>(())
//! ```
//!
//! | Need | Start at |
//! |---|---|
//! | A column of pictures as one array | [`ImageDecoder`] |
//! | One picture's format and size | [`ImageHeader`] |
//! | One picture's pixels, or a file of them | [`Pixels`] |
//! | A smaller file | [`shrink`] |
//! | Many pictures on one page | [`ContactSheet`] |
//!
//! A format is told by content. A cut picture is an error, and so is one of more pixels than
//! [`Limit::Pixels`].

mod across;
mod column;
mod crop;
mod decode;
mod decoder;
mod encode;
mod header;
mod jpeg;
mod options;
mod pixels;
mod resize;
mod sheet;
mod shrink;

pub use column::PictureColumn;
pub use decoder::ImageDecoder;
pub use feedline_columns as columns;
pub use feedline_io::{self as io, Context, Error, ErrorKind, Limit, Result};
pub use header::{ImageFormat, ImageHeader};
pub use options::{ChannelOrder, Crop, ImageOptions};
pub use pixels::Pixels;
pub use sheet::ContactSheet;
pub use shrink::shrink;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
