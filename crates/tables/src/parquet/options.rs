//! Options for reading and writing.

use feedline_columns::Inference;
use feedline_io::{Error, ErrorKind, Result};
use parquet::basic::{BrotliLevel, Compression, GzipLevel, ZstdLevel};

/// How a [`ParquetSource`](super::ParquetSource) reads.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ParquetReadOptions {
    pub(super) columns: Option<Vec<String>>,
    pub(super) inference: Inference,
    pub(super) salvage: bool,
}

impl ParquetReadOptions {
    /// All columns, with the layout of lists and vectors inferred from the first rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Decodes only these columns, in this order. The name of a struct stands for all its fields.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Sets how many rows decide whether lists have one length and whether vectors are sparse.
    pub fn inference(mut self, inference: Inference) -> Self {
        self.inference = inference;
        self
    }

    /// Drops, with a note, the rest of a damaged row group and any file with a damaged footer.
    pub fn salvage(mut self, salvage: bool) -> Self {
        self.salvage = salvage;
        self
    }
}

/// How the pages of a file are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ParquetCodec {
    /// Not at all.
    None,
    /// Snappy, the default of Spark and pyarrow too.
    #[default]
    Snappy,
    /// Gzip, at levels 0 to 9.
    Gzip,
    /// Zstandard, at levels 1 to 22.
    Zstd,
    /// LZ4 blocks, which Parquet calls `LZ4_RAW`.
    Lz4,
    /// Brotli, at levels 0 to 11.
    Brotli,
}

feedline_io::named!(ParquetCodec, "Parquet codec",
    None => "none",
    Snappy => "snappy",
    Gzip => "gzip",
    Zstd => "zstd",
    Lz4 => "lz4",
    Brotli => "brotli",
);

/// How a [`ParquetSink`](super::ParquetSink) writes.
#[derive(Clone, Debug)]
#[must_use]
pub struct ParquetWriteOptions {
    codec: ParquetCodec,
    level: Option<u32>,
    pub(super) row_group_rows: usize,
    pub(super) row_group_size: usize,
    pub(super) spark_vectors: bool,
}

impl ParquetWriteOptions {
    /// Snappy, and row groups of at most 2^20 rows and 8 MiB.
    pub fn new() -> Self {
        Self {
            codec: ParquetCodec::Snappy,
            level: None,
            row_group_rows: 1 << 20,
            row_group_size: 8 << 20,
            spark_vectors: false,
        }
    }

    /// Sets the compression of pages.
    pub fn codec(mut self, codec: ParquetCodec) -> Self {
        self.codec = codec;
        self
    }

    /// Sets the level, for a codec that has levels.
    pub fn level(mut self, level: u32) -> Self {
        self.level = Some(level);
        self
    }

    /// Sets the most rows in a row group.
    pub fn row_group_rows(mut self, rows: usize) -> Self {
        self.row_group_rows = rows.max(1);
        self
    }

    /// Sets about how many bytes the rows of a row group may take in memory.
    pub fn row_group_size(mut self, bytes: usize) -> Self {
        self.row_group_size = bytes.max(1);
        self
    }

    /// Writes dense vectors as Spark's vectors instead of lists. Sparse ones always are.
    pub fn spark_vectors(mut self, spark_vectors: bool) -> Self {
        self.spark_vectors = spark_vectors;
        self
    }

    pub(super) fn compression(&self) -> Result<Compression> {
        let compression = match (self.codec, self.level) {
            (ParquetCodec::None, None) => Some(Compression::UNCOMPRESSED),
            (ParquetCodec::Snappy, None) => Some(Compression::SNAPPY),
            (ParquetCodec::Lz4, None) => Some(Compression::LZ4_RAW),
            (ParquetCodec::Gzip, level) => {
                GzipLevel::try_new(level.unwrap_or(6)).ok().map(Compression::GZIP)
            }
            (ParquetCodec::Brotli, level) => {
                BrotliLevel::try_new(level.unwrap_or(4)).ok().map(Compression::BROTLI)
            }
            (ParquetCodec::Zstd, level) => {
                let level = i32::try_from(level.unwrap_or(3)).ok();
                level.and_then(|level| ZstdLevel::try_new(level).ok()).map(Compression::ZSTD)
            }
            (_, Some(_)) => None,
        };
        compression.ok_or_else(|| {
            let (codec, level) = (self.codec, self.level.unwrap_or(0));
            Error::new(ErrorKind::Usage, format!("the codec {codec} has no level {level}"))
        })
    }
}

impl Default for ParquetWriteOptions {
    fn default() -> Self {
        Self::new()
    }
}
