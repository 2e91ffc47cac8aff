//! Files as rows: a folder of pictures by class, or a list of mxnet's `im2rec`. And rows as files.

mod classes;
mod list;
mod sink;
mod source;

pub use classes::sniff;
pub use sink::{FilesSink, FilesWriteOptions};
pub use source::{FilesReadOptions, FilesSource};

const PATH: &str = "path";
