//! Which columns become which entries of a Record.

use feedline_columns::{DataType, FeatureMap, FeatureOptions, Field, Layout, Schema};
use feedline_io::{Error, ErrorKind, Result};

use super::RecordWriteOptions;
use super::names::{Place, PlacePart};
use crate::record::{FEATURES, LABEL};

/// Where the values of an entry come from.
#[derive(Clone, Copy, Debug)]
pub(super) enum EntryOrigin {
    Features,
    Label(DataType),
    /// A column of its own, in this type.
    Extra(DataType),
}

#[derive(Debug)]
pub(super) struct PlannedEntry {
    pub(super) place: Place,
    pub(super) origin: EntryOrigin,
    /// The one column that it is made of, if a null there leaves the entry out.
    pub(super) column: Option<usize>,
    /// The column of its shapes or content types.
    pub(super) companion: Option<usize>,
}

impl PlannedEntry {
    fn usual(map: u32, origin: EntryOrigin, column: Option<usize>) -> Self {
        Self { place: Place::usual(map), origin, column, companion: None }
    }
}

/// The map of the features and the label, and all entries in the order in which they are written.
pub(super) fn plan(
    schema: &Schema,
    options: &RecordWriteOptions,
) -> Result<(FeatureMap, Vec<PlannedEntry>)> {
    let (map, mut entries) = if options.extras {
        plan_with_extras(schema, options)?
    } else {
        plan_vector(schema, options)?
    };
    check_tensor_type(map.data_type(), "`dtype=`")?;
    options.label_type.map_or(Ok(()), |label| check_tensor_type(label, "`label_type=`"))?;
    entries.sort_by_key(|entry| (entry.place.field, entry.column));
    Ok((map, entries))
}

fn plan_vector(
    schema: &Schema,
    options: &RecordWriteOptions,
) -> Result<(FeatureMap, Vec<PlannedEntry>)> {
    let features = options.features.clone().or_usual_label(schema).or_data_type(DataType::F32);
    let map = FeatureMap::new(schema, &features).map_err(suggest_extras)?;
    let others = (0..schema.len()).filter(|&index| Some(index) != map.label_index());
    let is_label = |name: &&String| Place::of_name(name).is_some_and(|(at, _)| at.field == LABEL);
    if let Some(name) = others.map(|index| &schema[index].name).find(is_label)
        && map.layout() != &layout_without(schema, &features, name)?
    {
        let error = Error::new(ErrorKind::Schema, "a label would become one of the features");
        return Err(suggest_extras(error.in_column(name)));
    }
    let label = EntryOrigin::Label(options.label_type.unwrap_or(DataType::F32));
    let mut entries = vec![PlannedEntry::usual(FEATURES, EntryOrigin::Features, None)];
    entries.extend(map.label_index().map(|_| PlannedEntry::usual(LABEL, label, None)));
    Ok((map, entries))
}

fn layout_without(schema: &Schema, features: &FeatureOptions, name: &str) -> Result<Layout> {
    Ok(FeatureMap::new(schema, &features.clone().without(name))?.layout().clone())
}

fn suggest_extras(error: Error) -> Error {
    match &error.position().column {
        Some(name) if Place::of_name(name).is_some() => {
            Error::new(error.kind(), error.message()).in_column(name).with_hint(
                "write it to its own place with `extras=true`, or leave it out with `columns=`",
            )
        }
        _ => error,
    }
}

fn plan_with_extras(
    schema: &Schema,
    options: &RecordWriteOptions,
) -> Result<(FeatureMap, Vec<PlannedEntry>)> {
    let numeric = |name| schema.index_of(name).filter(|&at| schema[at].data_type.is_numeric());
    let mut features = options.features.clone();
    if numeric("label").is_some() {
        features = features.or_usual_label(schema);
    }
    let places: Vec<_> = schema.iter().map(|field| Place::of_name(&field.name)).collect();
    let is_extra = |&index: &usize| places[index].is_some() && Some(index) != numeric("features");
    let extras: Vec<usize> = (0..schema.len()).filter(is_extra).collect();
    let own_type = numeric("features").map_or(DataType::F32, |at| kept_type(&schema[at]));
    let features = extras.iter().fold(features, |all, &at| all.without(&schema[at].name));
    let map = FeatureMap::new(schema, &features.or_data_type(own_type))?;

    let label = map.label_index();
    let mut entries = Vec::new();
    let vector: Vec<_> =
        (0..schema.len()).filter(|at| !is_extra(at) && Some(*at) != label).collect();
    if !vector.is_empty() {
        let alone = numeric("features").filter(|&index| vector == [index]);
        entries.push(PlannedEntry::usual(FEATURES, EntryOrigin::Features, alone));
    }
    if let Some(index) = label {
        let named = numeric("label").filter(|&named| named == index);
        let own_type = named.map_or(DataType::F32, |at| kept_type(&schema[at]));
        entries.push(PlannedEntry::usual(
            LABEL,
            EntryOrigin::Label(options.label_type.unwrap_or(own_type)),
            named,
        ));
    }
    let mapped = entries.len();
    for &index in extras.iter().filter(|&&index| Some(index) != label) {
        let Some((place, PlacePart::Value)) = places[index].clone() else { continue };
        if entries[..mapped].iter().any(|entry| entry.place == place) {
            return Err(refusal(
                &schema[index],
                "other columns fill its place in the Record".into(),
            ));
        }
        let origin = EntryOrigin::Extra(extra_type(&schema[index], &place)?);
        entries.push(PlannedEntry { place, origin, column: Some(index), companion: None });
    }
    attach_companions(schema, &mut entries)?;
    Ok((map, entries))
}

fn attach_companions(schema: &Schema, entries: &mut [PlannedEntry]) -> Result<()> {
    let mut is_attached = vec![false; schema.len()];
    for entry in entries.iter_mut().filter(|entry| entry.place.is_entry()) {
        let holds_strings = matches!(entry.origin, EntryOrigin::Extra(own) if !own.is_numeric());
        let part = if holds_strings { PlacePart::ContentType } else { PlacePart::Shape };
        entry.companion = schema.index_of(&entry.place.name(part));
        let Some(index) = entry.companion else { continue };
        let field = &schema[index];
        let is_list = matches!(field.layout, Layout::Ragged(1) | Layout::Dense(_));
        match (holds_strings, field.data_type.is_numeric()) {
            (true, false) if field.layout == Layout::SCALAR => {}
            (false, true) if is_list => {}
            (true, _) => return Err(unexpected(field, "text")),
            (false, _) => return Err(unexpected(field, "a list of sizes")),
        }
        is_attached[index] = true;
    }
    let is_companion =
        |name| Place::of_name(name).is_some_and(|(_, part)| part != PlacePart::Value);
    match schema.iter().zip(is_attached).find(|(field, done)| !done && is_companion(&field.name)) {
        Some((field, _)) => Err(refusal(field, "there is no column that it describes".into())),
        None => Ok(()),
    }
}

/// The tensor type that changes the values of a column least.
fn kept_type(field: &Field) -> DataType {
    if field.data_type.is_float() { field.data_type } else { DataType::I32 }
}

fn extra_type(field: &Field, place: &Place) -> Result<DataType> {
    match (&field.layout, field.data_type.is_numeric()) {
        (layout, false) if !place.is_entry() && *layout == Layout::SCALAR => Ok(DataType::Text),
        _ if !place.is_entry() => Err(unexpected(field, "text")),
        (Layout::Ragged(2..), _) => Err(unexpected(field, "lists of one level")),
        (_, true) => Ok(kept_type(field)),
        (Layout::Ragged(_), false) => Ok(field.data_type),
        (Layout::Dense(shape), false) if shape.len() < 2 => Ok(field.data_type),
        (_, false) => Err(unexpected(field, "strings or lists of them")),
    }
}

fn unexpected(field: &Field, expected: &str) -> Error {
    refusal(field, format!("expected {expected}, found {}", field.describe()))
}

fn refusal(field: &Field, message: String) -> Error {
    let error = Error::new(ErrorKind::Schema, message).in_column(&field.name);
    error.with_hint("leave it out with `columns=`")
}

fn check_tensor_type(data_type: DataType, flag: &str) -> Result<()> {
    match data_type {
        DataType::F32 | DataType::F64 | DataType::I32 => Ok(()),
        _ => Err(Error::new(ErrorKind::Usage, format!("a Record has no tensor of {data_type}"))
            .with_hint(format!("choose float32, float64 or int32 with {flag}"))),
    }
}
