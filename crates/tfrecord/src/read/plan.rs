//! Which keys each column is made of, and by what rule.

use std::collections::HashSet;

use feedline_columns::{Field, Layout, Schema, Values};
use feedline_io::{Error, ErrorKind, Result};

use super::cells::Expected;
use super::gather::Keys;
use super::spec::SpecForm;
use crate::{FeatureKind, FeatureSpec, MessageKind, ParseSpec, Partition, keys};

#[derive(Debug)]
pub(super) struct ReadPlan {
    pub(super) schema: Schema,
    pub(super) keys: Keys,
    pub(super) columns: Vec<ColumnPlan>,
    pub(super) message: MessageKind,
}

#[derive(Debug)]
pub(super) struct ColumnPlan {
    /// The slot of the values.
    pub(super) slot: usize,
    pub(super) rule: Rule,
    pub(super) absent: Absent,
}

#[derive(Debug)]
pub(super) enum Rule {
    Dense {
        shape: Vec<usize>,
        needs_kind: bool,
    },
    Lists(Length),
    /// Each partition with the slot of its key.
    Partitioned(Vec<(Partition, Option<usize>)>),
    /// A slot of indices for each dimension.
    Coordinates {
        shape: Vec<usize>,
        indices: Vec<usize>,
    },
    /// The slots of a sparse column that was written by the rule of [`keys::of_sparse`].
    Sparse {
        shape: Vec<usize>,
        indices: usize,
        stored_shape: usize,
    },
}

/// How many values a cell may have.
#[derive(Clone, Copy, Debug)]
pub(super) enum Length {
    Any,
    Exactly(usize),
    MultipleOf(usize),
}

/// What becomes of a row that lacks the key.
#[derive(Debug)]
pub(super) enum Absent {
    Null,
    Empty,
    Default(Values),
    Refused,
}

fn usage(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}

impl ReadPlan {
    pub(super) fn for_spec(spec: &ParseSpec) -> Result<Self> {
        let has_lists = !spec.feature_lists.is_empty();
        let message = if has_lists { MessageKind::SequenceExample } else { spec.message };
        let context: HashSet<&str> = spec.features.iter().map(|(name, _)| &**name).collect();
        let (mut keys, mut fields, mut columns) = (Keys::default(), Vec::new(), Vec::new());
        for (name, spec, is_list) in spec.columns() {
            let (layout, column) = check_spec(spec, is_list)
                .and_then(|()| plan_spec(name, spec, is_list, message, &mut keys))
                .map_err(|error| error.in_column(name))?;
            let name = keys::list_column(name, |name| is_list && context.contains(name));
            fields.push(Field::new(name, spec.data_type(), layout));
            columns.push(column);
        }
        if fields.is_empty() {
            return Err(usage("the spec has no features"));
        }
        Ok(Self { schema: Schema::new(fields)?, keys, columns, message })
    }

    /// A plan for the `chosen` fields of `whole`.
    pub(super) fn for_schema(whole: &Schema, chosen: &[usize]) -> Result<Self> {
        let (schema, mut keys) = (whole.select(chosen)?, Keys::default());
        let plan = |field: &Field| {
            plan_field(field, whole, &mut keys).map_err(|error| error.in_column(&field.name))
        };
        let columns = schema.iter().map(plan).collect::<Result<_>>()?;
        Ok(Self { schema, keys, columns, message: MessageKind::SequenceExample })
    }

    /// The bytes that a row takes when it has no key at all.
    pub(super) fn least_row_size(&self) -> usize {
        let dense = |field: &Field| match field.layout {
            Layout::Dense(_) => field.layout.width().unwrap_or(0),
            _ => 0,
        };
        let words = self.schema.iter().map(dense).fold(3 * self.keys.len(), usize::saturating_add);
        words.saturating_mul(8)
    }
}

fn width_of(shape: &[usize]) -> Result<usize> {
    Layout::Dense(shape.into()).width().ok_or_else(|| usage("the shape is too large"))
}

fn check_spec(spec: &FeatureSpec, is_list: bool) -> Result<()> {
    let default_length = match spec.form {
        SpecForm::Fixed => Some(width_of(&spec.shape)?),
        SpecForm::FixedSequence if !is_list => Some(1),
        _ => None,
    };
    let fault = match (spec.form, spec.default_values(), default_length) {
        (SpecForm::Fixed | SpecForm::Sparse, ..) if is_list => {
            "a feature list needs a fixed sequence, variable-length or ragged spec".into()
        }
        (SpecForm::FixedSequence, ..) if !is_list && !spec.allows_missing => {
            "a fixed sequence must allow missing values unless it is a feature list".into()
        }
        (SpecForm::Sparse, ..) if spec.shape.is_empty() => {
            "a sparse spec needs an index key".into()
        }
        (form, ..) if form != SpecForm::Ragged && !spec.partitions.is_empty() => {
            "only a ragged spec has partitions".into()
        }
        _ if spec.partitions.contains(&Partition::UniformRowLength(0)) => {
            "a uniform row length must be at least 1".into()
        }
        (_, Some(_), None) => "this spec takes no default".into(),
        (_, Some(default), _) if default.data_type() != spec.data_type() => {
            format!("expected a default of {}, found {}", spec.data_type(), default.data_type())
        }
        (_, Some(default), Some(length)) if default.len() != length => {
            format!("expected a default of length {length}, found {}", default.len())
        }
        _ => return Ok(()),
    };
    Err(usage(fault))
}

fn plan_spec(
    name: &str,
    spec: &FeatureSpec,
    is_list: bool,
    message: MessageKind,
    keys: &mut Keys,
) -> Result<(Layout, ColumnPlan)> {
    let key = spec.value_key.as_deref().unwrap_or(name);
    let slot = keys.add(key, is_list, Expected::Exactly(spec.kind))?;
    let mut ints = |key: &str| keys.add(key, is_list, Expected::Exactly(FeatureKind::Int64));
    let (shape, width) = (spec.shape.clone(), width_of(&spec.shape)?);
    let layout = match spec.form {
        SpecForm::Fixed => Layout::Dense(shape.clone()),
        SpecForm::Sparse => Layout::Sparse(shape.clone()),
        _ => Layout::Ragged(1 + usize::from(is_list) + spec.partitions.len()),
    };
    let rule = match spec.form {
        SpecForm::Fixed => {
            Rule::Dense { shape, needs_kind: message == MessageKind::SequenceExample }
        }
        SpecForm::FixedSequence if is_list => Rule::Lists(Length::Exactly(width)),
        SpecForm::FixedSequence => Rule::Lists(Length::MultipleOf(width)),
        SpecForm::VarLen => Rule::Lists(Length::Any),
        SpecForm::Ragged => {
            let with_slot = |p: &Partition| Ok((p.clone(), p.key().map(&mut ints).transpose()?));
            Rule::Partitioned(spec.partitions.iter().map(with_slot).collect::<Result<_>>()?)
        }
        SpecForm::Sparse => {
            let indices = spec.index_keys.iter().map(|key| ints(key)).collect::<Result<_>>()?;
            Rule::Coordinates { shape, indices }
        }
    };
    let absent = match spec.form {
        SpecForm::Fixed => spec.default_values().map_or(Absent::Refused, Absent::Default),
        SpecForm::FixedSequence if !spec.allows_missing => Absent::Refused,
        _ => Absent::Empty,
    };
    Ok((layout, ColumnPlan { slot, rule, absent }))
}

fn plan_field(field: &Field, schema: &Schema, keys: &mut Keys) -> Result<ColumnPlan> {
    let (name, expected) = (&*field.name, Expected::for_type(field.data_type));
    let (slot, rule) = match &field.layout {
        Layout::Dense(shape) => {
            width_of(shape)?;
            let rule = Rule::Dense { shape: shape.clone(), needs_kind: false };
            (keys.add(name, false, expected)?, rule)
        }
        Layout::Ragged(1) => (keys.add(name, false, expected)?, Rule::Lists(Length::Any)),
        Layout::Ragged(2) => {
            let is_in_context = |key: &str| {
                schema.index_of(key).is_some_and(|at| schema[at].layout != field.layout)
            };
            (
                keys.add(keys::of_list(name, is_in_context), true, expected)?,
                Rule::Lists(Length::Any),
            )
        }
        Layout::Ragged(_) => {
            return Err(usage(format!("no Example or SequenceExample holds {}", field.describe())));
        }
        Layout::Sparse(shape) => {
            let ([indices, values, stored_shape], ints) =
                (keys::of_sparse(name), Expected::Values(FeatureKind::Int64));
            let indices = keys.add(&indices, false, ints)?;
            let slot = keys.add(&values, false, expected)?;
            let stored_shape = keys.add(&stored_shape, false, ints)?;
            (slot, Rule::Sparse { shape: shape.clone(), indices, stored_shape })
        }
    };
    Ok(ColumnPlan { slot, rule, absent: Absent::Null })
}
