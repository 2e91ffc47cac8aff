//! How to read and how to write. A format's own options are passed through whole.

use feedline_columns::{DataType, FeatureOptions, Inference};
use feedline_io::Compression;

use crate::{Content, FormatName, Formats};

/// Declares a struct of options with a setter for each field. `Option` fields are set to `Some`.
macro_rules! options {
    (
        $(#[$doc:meta])* pub struct $name:ident { $($own:ident: $own_type:ty,)* }
        optional { $($(#[doc = $optional_doc:literal])* $(#[cfg($needs:meta)])? $optional:ident: $optional_type:ty,)* }
        plain { $($(#[doc = $plain_doc:literal])* $(#[cfg($cfg:meta)])? $plain:ident: $plain_type:ty,)* }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default)]
        #[must_use]
        pub struct $name {
            $(pub(crate) $own: $own_type,)*
            $($(#[cfg($needs)])? pub(crate) $optional: Option<$optional_type>,)*
            $($(#[cfg($cfg)])? pub(crate) $plain: $plain_type,)*
        }

        impl $name {
            /// The defaults.
            pub fn new() -> Self {
                Self::default()
            }

            $($(#[doc = $optional_doc])*
            $(#[cfg($needs)])?
            pub fn $optional(mut self, $optional: $optional_type) -> Self {
                self.$optional = Some($optional);
                self
            })*

            $($(#[doc = $plain_doc])*
            $(#[cfg($cfg)])?
            pub fn $plain(mut self, $plain: $plain_type) -> Self {
                self.$plain = $plain;
                self
            })*
        }
    };
}

options! {
    /// How to open a [`DataFiles`](crate::DataFiles). What is not set is found from the data.
    pub struct ReadOptions {
        columns: Option<Vec<String>>,
        column_types: Vec<(String, DataType)>,
        na_values: Vec<String>,
    }
    optional {
        /// States the format.
        format: FormatName,
        /// States what the payloads of RecordIO or TFRecord are.
        content: Content,
        /// Parses Examples by a spec, instead of inferring their columns.
        #[cfg(feature = "tfrecord")]
        spec: feedline_tfrecord::ParseSpec,
    }
    plain {
        /// Sets the formats that the files may have, by default those that are built in.
        formats: Formats,
        /// Sets how much is read at first to find the schema. With [`Inference::All`], a pipe is
        /// copied to a temporary file.
        inference: Inference,
        /// Skips damage, with a note for each stretch, instead of failing.
        salvage: bool,
        /// Finds every record of RecordIO or TFRecord first, so that the source knows its number of
        /// rows and can take any. The inputs must then be uncompressed files.
        random_access: bool,
        /// The dialect of CSV.
        #[cfg(feature = "csv")]
        csv: feedline_tables::csv::CsvReadOptions,
        /// The index base and width of LIBSVM.
        #[cfg(feature = "libsvm")]
        libsvm: feedline_tables::libsvm::LibsvmReadOptions,
        /// The shape of a matrix, and what a cell stored twice means.
        #[cfg(feature = "sparse-matrix")]
        matrix: feedline_sparse_matrix::MatrixReadOptions,
        /// What the parts of a RecordIO record mean.
        #[cfg(feature = "recordio")]
        multipart: feedline_recordio::Multipart,
    }
}

impl ReadOptions {
    /// Reads only these columns, in this order.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// States the type of a column of CSV or JSON Lines.
    pub fn column_type(mut self, name: impl Into<String>, data_type: DataType) -> Self {
        self.column_types.push((name.into(), data_type));
        self
    }

    /// Sets the spellings that mean a missing value in CSV or JSON Lines.
    pub fn na_values(mut self, spellings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.na_values = spellings.into_iter().map(Into::into).collect();
        self
    }
}

options! {
    /// How to write a [`Target`](crate::Target). What is not set follows from its name.
    ///
    /// What is set here applies to whichever format is written, and overrides that format's options.
    pub struct WriteOptions {
        label: Option<String>,
        codec: Option<String>,
        feature_lists: Vec<String>,
    }
    optional {
        /// States the format.
        format: FormatName,
        /// Sets the format for a name that tells none.
        fallback_format: FormatName,
        /// Compresses the whole stream, or the parts of a format that compresses its own.
        compression: Compression,
        /// Sets the level of that compression.
        level: u32,
        /// Sets the type of the features, in a format that has a vector a row.
        data_type: DataType,
        /// Sets the type of a Record's label.
        label_type: DataType,
        /// Writes so many shards, whose numbers of rows differ by at most one.
        shards: u64,
        /// Writes shards of at most so many bytes before compression.
        shard_size: u64,
        /// Writes only the first rows, after any shuffle.
        limit: u64,
        /// Sets whether CSV starts with the names. By default it does, unless it holds a matrix.
        header: bool,
        /// Sets the character between the cells of CSV. By default it follows from the name.
        delimiter: u8,
    }
    plain {
        /// Sets the formats that the target may have, by default those that are built in.
        formats: Formats,
        /// Lets the output replace inputs, or an index that has keys of its own.
        force: bool,
        /// Shuffles all rows, on disk if they exceed the context's memory.
        shuffle: bool,
        /// Sets the seed of the shuffle, by default 0. It gives the same order in every release.
        seed: u64,
        /// Takes the nearest value, and counts it, where a value would not survive its new type.
        lossy: bool,
        /// Puts columns such as `uid` back in their places in a Record, instead of among the features.
        extras: bool,
        /// The other options of CSV.
        #[cfg(feature = "csv")]
        csv: feedline_tables::csv::CsvWriteOptions,
        /// How JSON Lines spells what JSON has no form for.
        #[cfg(feature = "jsonl")]
        jsonl: feedline_tables::jsonl::JsonlWriteOptions,
        /// The index base of LIBSVM.
        #[cfg(feature = "libsvm")]
        libsvm: feedline_tables::libsvm::LibsvmWriteOptions,
        /// The block size, generation and codec of a matrix.
        #[cfg(feature = "sparse-matrix")]
        matrix: feedline_sparse_matrix::MatrixWriteOptions,
        /// The codec and row groups of Parquet.
        #[cfg(feature = "parquet")]
        parquet: feedline_tables::parquet::ParquetWriteOptions,
    }
}

impl WriteOptions {
    /// Names the label. By default it is the column `label`, if there is one.
    ///
    /// When a matrix or an array is [converted](crate::DataFiles::convert), it may be the position
    /// of an element, from 1, or `last`.
    pub fn label(mut self, name: impl Into<String>) -> Self {
        self.label = Some(name.into());
        self
    }

    /// Names a compression that only Parquet or a binary matrix has, such as `snappy`.
    pub fn codec(mut self, name: impl Into<String>) -> Self {
        self.codec = Some(name.into());
        self
    }

    /// Writes these columns as the feature lists of SequenceExamples. Lists of lists always are.
    pub fn feature_lists(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.feature_lists = names.into_iter().map(Into::into).collect();
        self
    }

    /// Whether a record would be written otherwise than it was read.
    pub(crate) fn changes_columns(&self) -> bool {
        let changes_types = self.data_type.or(self.label_type).is_some();
        changes_types || self.label.is_some() || !self.feature_lists.is_empty()
    }

    /// The features of a format that has no label, and so keeps that column among them.
    pub(crate) fn all_as_features(&self) -> FeatureOptions {
        self.data_type
            .into_iter()
            .fold(FeatureOptions::new(), FeatureOptions::data_type)
            .lossy(self.lossy)
    }

    /// The features of a format that has a label.
    pub(crate) fn labelled_features(&self) -> FeatureOptions {
        self.label.iter().fold(self.all_as_features(), FeatureOptions::label)
    }
}
