//! The options of the sources and the sink.

use feedline_columns::shared_options::{COLUMNS, INFERENCE, SALVAGE};
use feedline_columns::{DataType, FeatureOptions, Inference};

use crate::{Framing, Multipart};

feedline_io::options! {
    /// How a [`RecordSource`](crate::RecordSource) or an [`ImageSource`](crate::ImageSource) reads.
    pub struct RecordReadOptions {
        /// Decodes only these columns, in this order.
        columns: Option<Vec<String>> => COLUMNS,
        /// How much is read to find the schema.
        inference: Inference => INFERENCE,
        /// Skips damage, and notes on the context what was dropped.
        salvage: bool => SALVAGE,
        /// What lies between the parts of a record.
        multipart: Multipart => rare("MEANING"),
        /// Refuses a Record of which a row would lose something, such as an unknown field or the
        /// first of two values under one key. Otherwise protobuf's rules settle those.
        exact: bool,
        /// Finds every record on opening, at eight bytes of memory each, so that the source knows its
        /// rows and can take any. The inputs must be uncompressed files.
        random_access: bool,
    }
}

impl RecordReadOptions {
    /// The framing that the options ask for.
    pub fn framing(&self) -> Framing {
        Framing::new().multipart(self.multipart)
    }
}

feedline_io::options! {
    /// How a [`RecordSink`](crate::RecordSink) writes.
    pub struct RecordWriteOptions {
        /// The label, the features, and their type: `F32`, `F64` or `I32`. By default a column called
        /// `label` is the label, and all others form the features, in `F32`.
        features: FeatureOptions,
        /// The type of the label: float32, which is the default, float64 or int32.
        label_type: Option<DataType> => rare("TYPE"),
        /// Puts columns such as uid back in their places in a Record, and not among the features.
        ///
        /// They are the columns that have one of [`RecordSource`](crate::RecordSource)'s names. Each
        /// keeps its type unless another is set, and a null in it is an absent entry.
        extras: bool => rare(""),
    }
}
