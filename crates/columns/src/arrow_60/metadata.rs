//! The field metadata that says what an Arrow type cannot.

use arrow_schema::Field as ArrowField;

use crate::{DataType, Field, Layout};

const LAYOUT: &str = "feedline.layout";
const SHAPE: &str = "feedline.shape";
const TYPE: &str = "feedline.type";
const JSON: &str = "arrow.json";
const TENSOR: &str = "arrow.fixed_shape_tensor";

/// Records the type and layout of `field`.
pub(super) fn describe(mut arrow: ArrowField, field: &Field) -> ArrowField {
    let (layout, shape) = match &field.layout {
        Layout::Dense(shape) => ("dense", Some(shape)),
        Layout::Ragged(_) => ("ragged", None),
        Layout::Sparse(shape) => ("sparse", Some(shape)),
    };
    let metadata = arrow.metadata_mut();
    metadata.insert(LAYOUT, layout);
    if let Some(shape) = shape {
        metadata.insert(SHAPE, format!("{shape:?}"));
        metadata.insert(TYPE, field.data_type.to_string());
    }
    arrow
}

/// Marks a fixed-size list as Arrow's canonical tensor.
pub(super) fn mark_tensor(mut arrow: ArrowField, shape: &[usize]) -> ArrowField {
    let metadata = arrow.metadata_mut();
    metadata.insert("ARROW:extension:name", TENSOR);
    metadata.insert("ARROW:extension:metadata", format!("{{\"shape\":{shape:?}}}"));
    arrow
}

/// Marks text as Arrow's canonical JSON.
pub(super) fn mark_json(mut arrow: ArrowField) -> ArrowField {
    let metadata = arrow.metadata_mut();
    metadata.insert("ARROW:extension:name", JSON);
    metadata.insert("ARROW:extension:metadata", "");
    arrow
}

pub(super) fn is_json(arrow: &ArrowField) -> bool {
    arrow.extension_type_name() == Some(JSON)
}

/// The layout that the metadata gives a field of lists nested `depth` deep.
pub(super) fn layout(arrow: &ArrowField, depth: usize) -> Option<Layout> {
    let shape = || numbers(arrow.metadata().get(SHAPE)?);
    match arrow.metadata().get(LAYOUT).map(String::as_str) {
        Some("dense") => shape().map(Layout::Dense),
        Some("ragged") => Some(Layout::Ragged(depth)),
        Some("sparse") => shape().map(Layout::Sparse),
        _ => tensor_numbers(arrow, "shape").map(Layout::Dense),
    }
}

pub(super) fn data_type(arrow: &ArrowField) -> Option<DataType> {
    arrow.metadata().get(TYPE)?.parse().ok()
}

/// Whether a tensor's axes are meant in another order than they are stored in.
pub(super) fn is_permuted(arrow: &ArrowField) -> bool {
    tensor_numbers(arrow, "permutation").is_some_and(|axes| !axes.is_sorted())
}

/// The array under a key of the tensor's JSON object.
fn tensor_numbers(arrow: &ArrowField, key: &str) -> Option<Vec<usize>> {
    let json = arrow.extension_type_metadata()?;
    let after_keys = json.split(&format!("\"{key}\"")).skip(1).collect::<Vec<_>>();
    let value = after_keys.iter().find_map(|rest| rest.trim_start().strip_prefix(':'))?;
    numbers(value).filter(|_| arrow.extension_type_name() == Some(TENSOR))
}

/// The array, such as `[2, 3]`, that `text` starts with.
fn numbers(text: &str) -> Option<Vec<usize>> {
    let (inside, _) = text.trim_start().strip_prefix('[')?.split_once(']')?;
    inside.trim().split_terminator(',').map(|number| number.trim().parse().ok()).collect()
}
