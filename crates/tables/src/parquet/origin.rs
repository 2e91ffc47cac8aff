//! What a source tells a sink of its file, through the fields of its schema.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use feedline_columns::arrow_60::ToArrow;
use feedline_columns::arrow_60::arrow_schema::DataType;
use feedline_columns::{Context, Schema, Strings};
use parquet::schema::types::SchemaDescPtr;

/// The entry of a footer in which Spark keeps its own schema.
pub(super) const SPARK_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";

pub(super) struct ParquetOrigin {
    pub(super) stored: SchemaDescPtr,
    /// The footer's Arrow schema, still encoded.
    pub(super) stated: Option<String>,
    /// The categories of each column that the Arrow schema calls a dictionary, in their order, if
    /// they were read. They are set once all files have been.
    pub(super) categories: Arc<OnceLock<HashMap<String, Strings>>>,
}

/// How many entries a dictionary can have under these indices, if rows could exhaust them.
pub(super) fn most_categories(indices: &DataType) -> Option<usize> {
    let bits = 8 * indices.primitive_width().filter(|&width| width <= 2)?;
    Some(1 << (bits - usize::from(indices.is_signed_integer())))
}

/// Whether pandas has stored an index as a range in the metadata, so that it goes by position,
/// although it is no mere count of the rows.
pub fn has_index_by_position(schema: &Schema, context: &Context) -> bool {
    let arrow = ToArrow::as_stored(schema, context);
    let entry = arrow.arrow_schema().metadata().get("pandas");
    let pandas: serde_json::Value =
        entry.and_then(|entry| serde_json::from_str(entry).ok()).unwrap_or_default();
    pandas["index_columns"].as_array().into_iter().flatten().any(|index| {
        let is_count = index["name"].is_null() && index["start"] == 0 && index["step"] == 1;
        index["kind"] == "range" && !is_count
    })
}
