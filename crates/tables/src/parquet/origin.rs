//! What a source tells a sink of its file, through the fields of its schema.

use std::collections::HashMap;

use feedline_columns::Strings;
use parquet::schema::types::SchemaDescPtr;

/// The entry of a footer in which Spark keeps its own schema.
pub(super) const SPARK_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";

pub(super) struct ParquetOrigin {
    pub(super) stored: SchemaDescPtr,
    /// The footer's Arrow schema, still encoded.
    pub(super) stated: Option<String>,
    /// By leaf, the entries of each dictionary that the Arrow schema declares, if they were read.
    pub(super) categories: Option<HashMap<usize, Strings>>,
}
