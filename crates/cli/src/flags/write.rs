//! How outputs are written.

use feedline::columns::DataType;
use feedline::convert::{FormatName, WriteOptions};
use feedline::io::Compression;
use feedline::sparse_matrix::{CodecMode, Generation, MatrixWriteOptions};
use feedline::tables::csv::CsvWriteOptions;
use feedline::tables::jsonl::{JsonlWriteOptions, NonFinite};
use feedline::tables::libsvm::{IndexBase, LibsvmWriteOptions};
use feedline::tables::parquet::ParquetWriteOptions;

use super::values::{OneOf, block_size, delimiter, size};
use super::{Given, either};

const ONE_FORMAT: &str = "Output of one format";

/// How outputs are written.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output", about = None, long_about = None)]
pub struct WriteFlags {
    /// The format [default: from the name]
    #[arg(long, value_name = "FORMAT", value_parser = OneOf(FormatName::ALL, FormatName::name))]
    to: Option<FormatName>,

    /// The label: a column, or in a matrix a position from 1 or `last`. For Records and LIBSVM the
    /// other columns form the features [default: label]
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,

    /// The type of a vector of features, such as float32, float64 or int32
    #[arg(long, value_name = "TYPE")]
    dtype: Option<DataType>,

    /// Take the nearest value, and count it, where one does not fit its new type
    #[arg(long)]
    lossy: bool,

    /// none, gzip, zlib or zstd; binary matrices and Parquet also take snappy, lz4 and others
    /// [default: from the name]
    #[arg(long, value_name = "NAME")]
    compression: Option<String>,

    /// The level of compression
    #[arg(long, value_name = "N", hide_short_help = true)]
    level: Option<u32>,

    /// Write so many shards; an output called name@N does too
    #[arg(long, value_name = "N")]
    shards: Option<u64>,

    /// Write shards of at most this size, before compression
    #[arg(long, value_name = "SIZE", value_parser = size)]
    shard_size: Option<u64>,

    /// Write only the first rows, after any shuffle
    #[arg(long, value_name = "N")]
    limit: Option<u64>,

    /// Shuffle all rows, on disk if they exceed --memory
    #[arg(long)]
    shuffle: bool,

    /// The seed of the shuffle [default: 0]
    #[arg(long, value_name = "N", requires = "shuffle")]
    seed: Option<u64>,

    /// Records: the type of the label [default: float32]
    #[arg(long, value_name = "TYPE", help_heading = ONE_FORMAT, hide_short_help = true)]
    label_type: Option<DataType>,

    /// Records: put columns such as uid back in their places, and not among the features
    #[arg(long, help_heading = ONE_FORMAT, hide_short_help = true)]
    extras: bool,

    /// TFRecord: write these columns as the feature lists of SequenceExamples
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = ONE_FORMAT, hide_short_help = true)]
    feature_lists: Vec<String>,

    /// CSV: the character between cells, or `tab` [default: from the name]
    #[arg(long, value_name = "CHAR", value_parser = delimiter, help_heading = ONE_FORMAT, hide_short_help = true)]
    output_delimiter: Option<u8>,

    /// CSV: start with the names, even for a matrix
    #[arg(long, conflicts_with = "no_output_header", help_heading = ONE_FORMAT, hide_short_help = true)]
    output_header: bool,

    /// CSV: leave the names out
    #[arg(long, help_heading = ONE_FORMAT, hide_short_help = true)]
    no_output_header: bool,

    /// CSV: put ' before text that a spreadsheet would run as a formula
    #[arg(long, help_heading = ONE_FORMAT, hide_short_help = true)]
    guard_formulas: bool,

    /// JSON Lines: how to write NaN and the infinities
    #[arg(long, value_name = "FORM", help_heading = ONE_FORMAT, hide_short_help = true)]
    non_finite: Option<NonFinite>,

    /// LIBSVM: the index of the first feature [default: 1]
    #[arg(long, value_name = "0|1", help_heading = ONE_FORMAT, hide_short_help = true)]
    output_index_base: Option<IndexBase>,

    /// LIBSVM: the column of weights
    #[arg(long, value_name = "COLUMN", help_heading = ONE_FORMAT, hide_short_help = true)]
    weights: Option<String>,

    /// LIBSVM: the column of query ids
    #[arg(long, value_name = "COLUMN", help_heading = ONE_FORMAT, hide_short_help = true)]
    qid: Option<String>,

    /// Parquet: the most rows in a row group
    #[arg(long, value_name = "N", help_heading = ONE_FORMAT, hide_short_help = true)]
    row_group_rows: Option<usize>,

    /// Parquet: write dense vectors as Spark's vectors, and not as lists
    #[arg(long, help_heading = ONE_FORMAT, hide_short_help = true)]
    spark_vectors: bool,

    /// Binary block: the size of a block, as N or ROWSxCOLUMNS [default: 1000]
    #[arg(long, value_name = "SIZE", value_parser = block_size, help_heading = ONE_FORMAT, hide_short_help = true)]
    block_size: Option<(u32, u32)>,

    /// Binary matrices: whose class names to write [default: the newest that has the format]
    #[arg(long, value_name = "NAME", help_heading = ONE_FORMAT, hide_short_help = true)]
    generation: Option<Generation>,

    /// Binary matrices: compress each record, or each block of records
    #[arg(long, value_name = "record|block", help_heading = ONE_FORMAT, hide_short_help = true)]
    codec_mode: Option<CodecMode>,

    /// Binary block: whether blocks of zeros are stored [default: unless they far outnumber the cells]
    #[arg(long, value_name = "true|false", help_heading = ONE_FORMAT, hide_short_help = true)]
    empty_blocks: Option<bool>,
}

impl WriteFlags {
    /// The options that the flags ask for.
    pub fn options(self) -> WriteOptions {
        let csv = CsvWriteOptions::new().guard_formulas(self.guard_formulas);
        let jsonl = JsonlWriteOptions::new().given(self.non_finite, JsonlWriteOptions::non_finite);
        let libsvm = LibsvmWriteOptions::new()
            .given(self.output_index_base, LibsvmWriteOptions::index_base)
            .given(self.weights, LibsvmWriteOptions::weights)
            .given(self.qid, LibsvmWriteOptions::qid);
        let parquet = ParquetWriteOptions::new()
            .given(self.row_group_rows, ParquetWriteOptions::row_group_rows)
            .spark_vectors(self.spark_vectors);
        let matrix = MatrixWriteOptions::new()
            .given(self.block_size, |options, (rows, columns)| options.block_size(rows, columns))
            .given(self.generation, MatrixWriteOptions::generation)
            .given(self.empty_blocks, MatrixWriteOptions::empty_blocks)
            .given(self.codec_mode, MatrixWriteOptions::codec_mode);
        // A name that is no compression of a whole stream may be a format's own codec.
        let stream = self.compression.as_ref().and_then(|name| name.parse::<Compression>().ok());
        WriteOptions::new()
            .given(self.to, WriteOptions::format)
            .given(self.label, WriteOptions::label)
            .given(self.dtype, WriteOptions::data_type)
            .given(stream, WriteOptions::compression)
            .given(self.compression.filter(|_| stream.is_none()), WriteOptions::codec)
            .given(self.level, WriteOptions::level)
            .given(self.shards, WriteOptions::shards)
            .given(self.shard_size, WriteOptions::shard_size)
            .given(self.limit, WriteOptions::limit)
            .shuffle(self.shuffle)
            .given(self.seed, WriteOptions::seed)
            .given(self.label_type, WriteOptions::label_type)
            .given(self.output_delimiter, WriteOptions::delimiter)
            .given(either(self.output_header, self.no_output_header), WriteOptions::header)
            .lossy(self.lossy)
            .extras(self.extras)
            .feature_lists(self.feature_lists)
            .csv(csv)
            .jsonl(jsonl)
            .libsvm(libsvm)
            .parquet(parquet)
            .matrix(matrix)
    }
}
