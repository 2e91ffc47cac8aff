//! The names that Hugging Face's metadata gives to the numbers of a column of classes.

use std::collections::HashMap;

use feedline_columns::arrow_60::SchemaFinder;
use feedline_columns::arrow_60::arrow_schema::Schema;
use serde_json::Value;

use crate::table_metadata::HUGGING_FACE;

/// For each column, the lists of names in the first input that has any.
#[derive(Default)]
pub(crate) struct ClassNames(HashMap<String, Vec<Value>>);

impl ClassNames {
    /// Tells `finder` of each column in which a number means another class than in an earlier input.
    pub(crate) fn check(&mut self, schema: &Schema, finder: &mut SchemaFinder) {
        let entry = schema.metadata().get(HUGGING_FACE).filter(|json| json.contains(CLASS_LABEL));
        let entry: Value =
            entry.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        for (column, feature) in entry["info"]["features"].as_object().into_iter().flatten() {
            let names = names_in(feature);
            let known = self.0.entry(column.clone()).or_default();
            if known.is_empty() {
                *known = names;
            } else if !names.is_empty() && names != *known {
                finder.add_conflict(column, "the inputs number their classes differently".into());
            }
        }
    }
}

const CLASS_LABEL: &str = "ClassLabel";

/// The list of names of each class label in a feature, at any depth.
fn names_in(feature: &Value) -> Vec<Value> {
    match feature {
        _ if feature["_type"] == CLASS_LABEL => vec![feature["names"].clone()],
        Value::Array(items) => items.iter().flat_map(names_in).collect(),
        Value::Object(fields) => fields.values().flat_map(names_in).collect(),
        _ => Vec::new(),
    }
}
