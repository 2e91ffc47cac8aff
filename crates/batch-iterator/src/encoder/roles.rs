//! Which column of a source plays which part.

use std::collections::HashSet;

use feedline_columns::{DataType, Field, Schema};
use feedline_io::{Error, ErrorKind, Result};

use super::FitOptions;
use super::model::{Label, Model};

/// The places of the encoder's columns in a schema, or `None` where the source lacks one.
///
/// The label is the last of the categorical columns or of the numeric ones.
#[derive(Default)]
pub(crate) struct Roles {
    pub(super) categorical: Vec<Option<usize>>,
    /// With the number of values in a row.
    pub(super) numeric: Vec<(Option<usize>, usize)>,
    pub(super) weights: Option<usize>,
    pub(super) na_values: Vec<String>,
}

impl Roles {
    /// The roles that `options` give, with the features in the order of the schema.
    pub(super) fn for_fitting(schema: &Schema, options: &FitOptions) -> Result<Self> {
        let find = |name: &Option<String>| name.as_deref().map(|n| schema.find(n)).transpose();
        let (label, weights) = (find(&options.label)?, find(&options.weights)?);
        let ignored = find_all(schema, &options.ignore)?;
        let declared = find_all(schema, &options.categorical)?;
        let usage = |message: &str| Err(Error::new(ErrorKind::Usage, message));
        if label.is_some() && label == weights {
            return usage("the label and the weights are the same column");
        } else if label.iter().chain(&weights).any(|at| ignored.contains(at)) {
            return usage("the label and the weights cannot be ignored");
        } else if weights.is_some_and(|at| declared.contains(&at)) {
            return usage("the weights cannot be categorical");
        } else if options.weighted_stats && weights.is_none() {
            return usage("--weighted-stats needs --weights");
        } else if options.max_levels == Some(0) {
            return usage("--max-levels must be at least 1");
        }
        let is_feature =
            |&at: &usize| ![label, weights].contains(&Some(at)) && !ignored.contains(&at);
        let features: Vec<usize> = (0..schema.len()).filter(is_feature).collect();
        if features.is_empty() {
            return Err(Error::new(ErrorKind::Schema, "no column is left to be a feature"));
        }
        let mut roles = Self { weights, na_values: options.na_values.clone(), ..Self::default() };
        for at in features.into_iter().chain(label) {
            if declared.contains(&at) || !schema[at].data_type.is_numeric() {
                roles.categorical.push(Some(at));
            } else {
                let width = schema[at].layout.width().filter(|_| Some(at) != label);
                roles.numeric.push((Some(at), width.unwrap_or(1)));
            }
        }
        roles.checked(schema)
    }

    /// Finds a model's columns by their exact names.
    pub(super) fn for_encoding(schema: &Schema, model: &Model) -> Result<Self> {
        if model.feature_columns().all(|name| schema.index_of(name).is_none()) {
            let wanted = model.feature_columns().next().unwrap_or_default();
            let message = format!("there is none of the encoder's features, such as {wanted:?}");
            return Err(Error::new(ErrorKind::Schema, message)
                .suggest(wanted, schema.iter().map(|field| field.name.as_str())));
        }
        let numeric = model.numeric.iter().map(|c| (schema.index_of(&c.name), c.scales.len()));
        let mut roles = Self {
            categorical: model.categorical.iter().map(|c| schema.index_of(&c.name)).collect(),
            numeric: numeric.collect(),
            weights: model.weights.as_deref().and_then(|name| schema.index_of(name)),
            na_values: model.na_values.clone(),
        };
        match &model.label {
            Some(Label::Categorical { name, .. }) => roles.categorical.push(schema.index_of(name)),
            Some(Label::Numeric { name, .. }) => roles.numeric.push((schema.index_of(name), 1)),
            None => {}
        }
        roles.checked(schema)
    }

    /// The values in a row of all numeric columns.
    pub(super) fn numbers(&self) -> usize {
        self.numeric.iter().fold(0, |sum, (_, width)| sum.saturating_add(*width))
    }

    /// The columns in use, in the order of the schema, as text or as numbers.
    pub(super) fn columns(&self, schema: &Schema) -> Result<Schema> {
        let mut used = Vec::from_iter(self.used());
        used.sort_by_key(|&(at, ..)| at);
        Schema::new(used.into_iter().map(|(at, data_type, _)| {
            Field::new(&schema[at].name, data_type, schema[at].layout.clone())
        }))
    }

    fn used(&self) -> impl Iterator<Item = (usize, DataType, usize)> {
        let texts = self.categorical.iter().map(|&at| (at, DataType::Text, 1));
        let numbers = self.numeric.iter().map(|&(at, width)| (at, DataType::F64, width));
        let all = texts.chain(numbers).chain([(self.weights, DataType::F64, 1)]);
        all.filter_map(|(at, data_type, width)| Some((at?, data_type, width)))
    }

    fn checked(self, schema: &Schema) -> Result<Self> {
        self.used().try_for_each(|(at, _, width)| check_width(&schema[at], width))?;
        Ok(self)
    }
}

pub(super) fn find_all(schema: &Schema, names: &[String]) -> Result<HashSet<usize>> {
    names.iter().map(|name| schema.find(name)).collect()
}

pub(crate) fn check_width(field: &Field, width: usize) -> Result<()> {
    if field.layout.width() == Some(width) {
        return Ok(());
    }
    let plural = if width == 1 { "" } else { "s" };
    let message = format!("expected {width} value{plural} a row, found {}", field.describe());
    Err(Error::new(ErrorKind::Schema, message)
        .in_column(&field.name)
        .with_hint("if it is not needed, fit with --ignore"))
}
