//! The findings. Their field names are the keys of the JSON form.

use serde::Serialize;
use serde_json::{Map, Value};

/// What [`DataFiles::inspect`](crate::DataFiles::inspect) found: `Display` shows it to a person, and
/// [`to_json`](Self::to_json) gives the same facts to a program.
#[derive(Debug)]
pub struct Inspection(pub(super) Facts);

#[derive(Debug, Default, Serialize)]
pub(super) struct Facts {
    pub(super) format: String,
    pub(super) content: Option<String>,
    pub(super) compression: String,
    pub(super) bytes: Option<u64>,
    pub(super) files: Vec<FileFacts>,
    /// Whether all rows were read. If not, the columns' figures describe the first `rows_read`.
    pub(super) exact: bool,
    pub(super) rows: Option<u64>,
    pub(super) rows_estimated: Option<u64>,
    pub(super) rows_read: u64,
    pub(super) feature_dimension: Option<usize>,
    pub(super) label: Option<String>,
    pub(super) columns: Vec<ColumnFacts>,
    #[serde(flatten)]
    pub(super) extra: Details,
}

impl Inspection {
    /// The findings as one JSON object. Later releases may add keys.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&self.0).unwrap_or_default()
    }
}

/// What a [format](crate::Format::describe) adds to an inspection.
#[derive(Debug, Default, Serialize)]
pub struct Details {
    pub(crate) details: Map<String, Value>,
    /// The share of non-zeros in each tile of a coarse grid over a matrix.
    pub(crate) density: Option<Vec<Vec<f64>>>,
    /// For data that is no table: the number of records read, and whether that was all.
    #[serde(skip)]
    pub(crate) rows_read: Option<(u64, bool)>,
}

impl Details {
    /// Adds a fact under a name such as `block_size`.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.details.insert(name.into(), serde_json::to_value(value).unwrap_or_default());
        self
    }

    pub(crate) fn of(details: impl IntoIterator<Item = (&'static str, Value)>) -> Self {
        let details = details.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Self { details, ..Self::default() }
    }
}

#[derive(Debug, Serialize)]
pub(super) struct FileFacts {
    pub(super) name: String,
    pub(super) bytes: Option<u64>,
    pub(super) rows: Option<u64>,
}

#[derive(Debug, Serialize)]
pub(super) struct ColumnFacts {
    pub(super) name: String,
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) present: u64,
    pub(super) lengths: Option<Range>,
    pub(super) values: Option<Range>,
    pub(super) deviation: Option<f64>,
    pub(super) quantiles: Option<Quantiles>,
    pub(super) string_bytes: Option<Range>,
    pub(super) earliest: Option<String>,
    pub(super) latest: Option<String>,
    pub(super) not_finite: u64,
    pub(super) histogram: Option<Bins>,
    pub(super) distinct: Option<usize>,
    pub(super) distinct_estimated: Option<u64>,
    pub(super) common: Vec<ValueCount>,
}

#[derive(Debug, Serialize)]
pub(super) struct Range {
    pub(super) min: f64,
    pub(super) mean: f64,
    pub(super) max: f64,
}

#[derive(Debug, Serialize)]
pub(super) struct Quantiles {
    pub(super) p1: f64,
    pub(super) p25: f64,
    pub(super) p50: f64,
    pub(super) p75: f64,
    pub(super) p99: f64,
    /// Whether they are of all the values that were read, and not of a sample.
    pub(super) exact: bool,
}

#[derive(Debug, Serialize)]
pub(super) struct Bins {
    pub(super) start: f64,
    pub(super) width: f64,
    pub(super) counts: Vec<u64>,
}

#[derive(Debug, Serialize)]
pub(super) struct ValueCount {
    pub(super) value: String,
    pub(super) count: u64,
}
