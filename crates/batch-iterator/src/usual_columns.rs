//! The columns whose names say that they are no features.

use feedline_columns::{FeatureMap, Schema};
use feedline_io::Context;

/// What other tools call the label.
const LIKELY_LABELS: [&str; 6] = ["label", "labels", "y", "target", "targets", "class"];

/// The weights of rows that come as a vector, as LIBSVM's do.
pub(crate) fn weights(schema: &Schema) -> Option<usize> {
    FeatureMap::row_attribute(schema, "weight")
}

/// The columns that only say which row it is: a query id, and an index that pandas has saved.
pub(crate) fn identifiers(schema: &Schema) -> impl Iterator<Item = usize> {
    let indexes = (0..schema.len()).filter(|&at| FeatureMap::is_pandas_index(&schema[at].name));
    indexes.chain(FeatureMap::row_attribute(schema, "qid"))
}

/// For rows without a label: points at a feature that may have been meant as one.
pub(crate) fn note_likely_label<'a>(
    mut features: impl Iterator<Item = &'a str>,
    context: &Context,
) {
    let is_likely =
        |name: &&str| LIKELY_LABELS.iter().any(|label| name.eq_ignore_ascii_case(label));
    if let Some(name) = features.find(is_likely) {
        context
            .note(format!("there are no labels, and column {name:?} is a feature; see `label=`"));
    }
}
