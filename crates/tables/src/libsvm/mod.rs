//! LIBSVM, also known as SVMlight: `label[:weight] [qid:N] index:value ... [# comment]`.
//!
//! ```
//! use feedline_tables::libsvm::{LibsvmReadOptions, LibsvmSource};
//! use feedline_tables::{Context, Input, Source};
//!
//! let input = Input::from_read_at("train.svm", b"+1 1:0.5 3:2\n-1 2:7\n".to_vec())?;
//! let context = Context::new();
//! let rows = LibsvmSource::open(input, &LibsvmReadOptions::new(), &context)?.read_all(&context)?;
//! assert_eq!(rows.column("features")?.as_csr::<f64>()?.shape(), (2, 3));
//! assert_eq!(rows.column("label")?.as_slice::<f64>()?, [1.0, -1.0]);
//! # Ok::<(), feedline_tables::Error>(())
//! ```

mod decode;
mod line;
mod options;
mod shape;
mod sink;
mod source;

pub use line::sniff;
pub use options::{IndexBase, LibsvmReadOptions, LibsvmWriteOptions};
pub use sink::LibsvmSink;
pub use source::LibsvmSource;
