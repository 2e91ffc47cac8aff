//! `features.json`: the tree of features, and the keys of the Example that each leaf is stored in.

use feedline_columns::{DataType, Field, Layout, Schema};
use feedline_io::Result;
use serde_json::{Map, Value};

use super::info::integer;

/// The sizes of an array, of which some may vary.
pub(super) type Dimensions = Vec<Option<usize>>;

#[derive(Clone, Debug)]
pub(super) enum Feature {
    Dictionary(Vec<(String, Feature)>),
    Leaf(Leaf),
}

#[derive(Clone, Debug)]
pub(super) struct Leaf {
    /// The names above it, joined by slashes.
    pub(super) key: String,
    /// The lengths of the sequences that it is in, outermost first.
    pub(super) sequences: Dimensions,
    pub(super) shape: Dimensions,
    pub(super) data_type: DataType,
    pub(super) packing: Packing,
    pub(super) is_label: bool,
    /// Whether an Example with no values for it has a null.
    pub(super) is_optional: bool,
}

/// How the elements of one tensor are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Packing {
    List,
    Bytes,
    Zlib,
}

pub(super) fn unknown_count(dimensions: &[Option<usize>]) -> usize {
    dimensions.iter().filter(|size| size.is_none()).count()
}

fn size(value: &Value) -> Option<usize> {
    usize::try_from(integer(value)?).ok()
}

/// The kind and the content of a node, in today's form or the older one.
fn kind_of(node: &Value) -> Option<(String, &Value)> {
    if let Some(class) = node["type"].as_str() {
        return Some((class.rsplit('.').next()?.to_lowercase(), &node["content"]));
    }
    let mut entries = node.as_object()?.iter();
    let (kind, content) = entries.find(|(_, content)| content.is_object())?;
    Some((kind.to_lowercase(), content))
}

fn children_of<'a>(dictionary: &Value, content: &'a Value) -> Option<&'a Map<String, Value>> {
    let is_wrapped = dictionary["type"].is_null()
        || content["features"]["type"].is_null() && content["features"].is_object();
    if is_wrapped { &content["features"] } else { content }.as_object()
}

/// Each feature of the tree's root by its name, or else what is unknown about it.
pub(super) fn columns_of(root: &Value) -> Vec<(String, Result<Feature, String>)> {
    let dictionary = kind_of(root).filter(|(kind, _)| kind == "featuresdict");
    let children = dictionary.and_then(|(_, content)| children_of(root, content));
    let parse =
        |(name, child): (&String, _)| (name.clone(), Feature::parse(child, name, &Vec::new()));
    children.into_iter().flatten().map(parse).collect()
}

impl Feature {
    /// The feature of a node under `key`, or else what is unknown about it.
    pub(super) fn parse(node: &Value, key: &str, sequences: &Dimensions) -> Result<Self, String> {
        let unknown = |what: &str| format!("the feature {key:?} has {what}");
        let (kind, content) = kind_of(node).ok_or_else(|| unknown("no kind"))?;
        let child_key =
            |name: &str| if key.is_empty() { name.into() } else { format!("{key}/{name}") };
        let inside = |length| [&sequences[..], &[length]].concat();
        let scalar = |key: String, sequences: Dimensions, data_type| Leaf {
            key,
            sequences,
            shape: Vec::new(),
            data_type,
            packing: Packing::List,
            is_label: kind == "classlabel",
            is_optional: content["optional"] == true,
        };
        let own = |data_type| scalar(key.into(), sequences.clone(), data_type);
        let shape = content["shape"]["dimensions"].as_array().or(content["shape"].as_array());
        let shape = Vec::from_iter(shape.into_iter().flatten().map(size));
        let leaf = match &*kind {
            "featuresdict" => {
                let children = children_of(node, content);
                let children = children.into_iter().flatten().map(|(name, child)| {
                    Ok((name.clone(), Self::parse(child, &child_key(name), sequences)?))
                });
                return children.collect::<Result<_, _>>().map(Self::Dictionary);
            }
            "sequence" | "dataset" => {
                return Self::parse(&content["feature"], key, &inside(size(&content["length"])));
            }
            "translation" | "translationvariablelanguages" => {
                let varies =
                    kind != "translation" || content["variableLanguagesPerExample"] == true;
                let languages =
                    content["languages"].as_array().into_iter().flatten().filter_map(Value::as_str);
                let names =
                    if varies { vec!["language", "translation"] } else { languages.collect() };
                let sequences = if varies { inside(None) } else { sequences.clone() };
                let text = |name: &str| {
                    Self::Leaf(scalar(child_key(name), sequences.clone(), DataType::Text))
                };
                return Ok(Self::Dictionary(
                    names.into_iter().map(|name| (name.into(), text(name))).collect(),
                ));
            }
            "text" => own(DataType::Text),
            "classlabel" => own(DataType::I64),
            "image" => own(DataType::Bytes),
            "audio" if content["lazyDecode"] == true => own(DataType::Bytes),
            "video" => {
                scalar(key.into(), inside(shape.first().copied().flatten()), DataType::Bytes)
            }
            "boundingbox" | "bboxfeature" => Leaf { shape: vec![Some(4)], ..own(DataType::F32) },
            "tensor" | "scalar" | "audio" => {
                let data_type = match content["dtype"].as_str().unwrap_or("int64") {
                    "string" | "object" | "str" => DataType::Text,
                    name => name.parse().map_err(|_| unknown(&format!("the type {name}")))?,
                };
                let is_number = crate::cells::number_size(data_type).is_some();
                let packing = match &*content["encoding"].as_str().unwrap_or("none").to_lowercase()
                {
                    "none" if is_number || data_type == DataType::Text => Packing::List,
                    "bytes" if is_number => Packing::Bytes,
                    "zlib" if is_number => Packing::Zlib,
                    other => return Err(unknown(&format!("{data_type} in the encoding {other}"))),
                };
                Leaf { shape, packing, ..own(data_type) }
            }
            _ => return Err(unknown(&format!("the kind {kind}"))),
        };
        if leaf.is_optional && !leaf.sequences.is_empty() {
            return Err(unknown("optional values in a sequence"));
        }
        let hidden = unknown_count(&leaf.shape)
            + if leaf.sequences.len() > 1 { 1 } else { unknown_count(&leaf.sequences) };
        let width =
            leaf.shape.iter().chain(&leaf.sequences).flatten().try_fold(1u32, |width, &size| {
                width.checked_mul(u32::try_from(size).ok().filter(|&size| size > 0)?)
            });
        if width.is_none() || leaf.packing == Packing::List && hidden > 1 {
            return Err(unknown("a shape that its values do not tell"));
        }
        Ok(Self::Leaf(leaf))
    }

    pub(super) fn field(&self, name: &str) -> Result<Field> {
        Ok(match self {
            Self::Dictionary(children) => {
                Field::structs(name, schema_of(children)?, Layout::SCALAR)
            }
            Self::Leaf(leaf) => Field::new(name, leaf.data_type, leaf.layout()),
        })
    }

    /// Hands `visit` each leaf, with the names that lead to it after those in `path`.
    pub(super) fn for_each_leaf(
        &mut self,
        path: &mut Vec<String>,
        visit: &mut dyn FnMut(&[String], &mut Leaf),
    ) {
        match self {
            Self::Leaf(leaf) => visit(path, leaf),
            Self::Dictionary(children) => {
                for (name, child) in children {
                    path.push(name.clone());
                    child.for_each_leaf(path, visit);
                    path.pop();
                }
            }
        }
    }
}

pub(super) fn schema_of(features: &[(String, Feature)]) -> Result<Schema> {
    Schema::new(features.iter().map(|(name, it)| it.field(name)).collect::<Result<Vec<_>>>()?)
}

impl Leaf {
    pub(super) fn layout(&self) -> Layout {
        let all = [&self.sequences[..], &self.shape].concat();
        let known = all.iter().copied().collect::<Option<_>>().filter(|_| self.sequences.len() < 2);
        known.map_or(Layout::Ragged(all.len()), Layout::Dense)
    }

    /// Whether each tensor's shape is stored beside it.
    pub(super) fn has_stored_shapes(&self) -> bool {
        self.packing != Packing::List && unknown_count(&self.shape) > 1
    }
}
