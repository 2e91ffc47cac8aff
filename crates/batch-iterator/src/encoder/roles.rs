//! Which column of a source plays which part.

use std::collections::HashSet;

use feedline_columns::{DataType, Field, Schema};
use feedline_io::{Error, ErrorKind, Result};

use super::model::{Label, Model, Scale};
use super::{FitOptions, Transform};
use crate::usual_columns;

/// The places of the encoder's columns in a schema, or `None` where the source lacks one.
///
/// The label is the last of the categorical columns or of the numeric ones.
#[derive(Default)]
pub(crate) struct Roles {
    pub(super) categorical: Vec<Option<usize>>,
    pub(super) numeric: Vec<NumericColumn>,
    pub(super) label: Option<usize>,
    pub(super) weights: Option<usize>,
    pub(super) na_values: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) struct NumericColumn {
    pub(super) at: Option<usize>,
    /// The number of values in a row.
    pub(super) width: usize,
    /// Whether its values are given out as they are, so that `f32` must hold them.
    pub(super) is_unscaled: bool,
}

impl Roles {
    /// The roles that `options` give, with the features in the order of the schema.
    pub(super) fn for_fitting(schema: &Schema, options: &FitOptions) -> Result<Self> {
        let find = |name: &Option<String>| name.as_deref().map(|n| schema.find(n)).transpose();
        let (label, weights) = (find(&options.label)?, find(&options.weights)?);
        let mut ignored = find_all(schema, &options.ignore)?;
        let declared = find_all(schema, &options.categorical)?;
        let named = [label, weights];
        let is_free = |at: &usize| !named.contains(&Some(*at)) && !ignored.contains(at);
        let label = label.or(schema.index_of("label").filter(is_free));
        let is_free = |at: &usize| is_free(at) && !declared.contains(at);
        let weights = weights.or(usual_columns::weights(schema).filter(is_free));
        ignored.extend(Vec::from_iter(usual_columns::identifiers(schema).filter(is_free)));
        let usage = |message: &str| Err(Error::new(ErrorKind::Usage, message));
        if label.is_some() && label == weights {
            return usage("the label and the weights are the same column");
        } else if label.iter().chain(&weights).any(|at| ignored.contains(at)) {
            return usage("the label and the weights cannot be ignored");
        } else if weights.is_some_and(|at| declared.contains(&at)) {
            return usage("the weights cannot be categorical");
        } else if options.weighted_stats && weights.is_none() {
            return usage("`weighted_stats=true` needs `weights=`");
        } else if options.max_levels == Some(0) {
            return usage("`max_levels=` must be at least 1");
        }
        let is_feature =
            |&at: &usize| ![label, weights].contains(&Some(at)) && !ignored.contains(&at);
        let features: Vec<usize> = (0..schema.len()).filter(is_feature).collect();
        if features.is_empty() {
            return Err(Error::new(ErrorKind::Schema, "no column is left to be a feature"));
        }
        let na_values = options.na_values.clone();
        let mut roles = Self { label, weights, na_values, ..Self::default() };
        for at in features.into_iter().chain(label) {
            if declared.contains(&at) || !schema[at].data_type.is_numeric() {
                roles.categorical.push(Some(at));
            } else {
                let is_label = Some(at) == label;
                let transform = if is_label { options.label_transform } else { options.transform };
                roles.numeric.push(NumericColumn {
                    at: Some(at),
                    width: schema[at].layout.width().filter(|_| !is_label).unwrap_or(1),
                    is_unscaled: transform == Transform::None,
                });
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
        let numeric = |name: &str, scales: &[Scale]| NumericColumn {
            at: schema.index_of(name),
            width: scales.len(),
            is_unscaled: scales.iter().all(Scale::is_identity),
        };
        let mut roles = Self {
            categorical: model.categorical.iter().map(|c| schema.index_of(&c.name)).collect(),
            numeric: model.numeric.iter().map(|c| numeric(&c.name, &c.scales)).collect(),
            label: model.label.as_ref().and_then(|label| schema.index_of(label.name())),
            weights: model.weights.as_deref().and_then(|name| schema.index_of(name)),
            na_values: model.na_values.clone(),
        };
        match &model.label {
            Some(Label::Categorical { .. }) => roles.categorical.push(roles.label),
            Some(Label::Numeric { name, scale }) => roles.numeric.push(numeric(name, &[*scale])),
            None => {}
        }
        roles.checked(schema)
    }

    /// The values in a row of all numeric columns.
    pub(super) fn numbers(&self) -> usize {
        self.numeric.iter().fold(0, |sum, column| sum.saturating_add(column.width))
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
        let numbers = self.numeric.iter().map(|column| (column.at, DataType::F64, column.width));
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
        .with_hint("if it is not needed, fit with `ignore=`"))
}
