//! From what was seen, and the options, to a schema and the column of each key.

use std::collections::{HashMap, HashSet};

use feedline_columns::{DataType, Field, FieldPath, Layout, Schema};
use feedline_io::{Context, Error, ErrorKind, Limit, Result};

use super::JsonlReadOptions;
use super::cursor::KeyPattern;
use super::infer::Seen;

/// How to decode any row.
#[derive(Debug)]
pub(super) struct JsonColumns {
    pub(super) schema: Schema,
    pub(super) root: ObjectPlan,
    /// Where each field of the schema is in the root, if columns were chosen.
    pub(super) chosen: Option<Vec<FieldPath>>,
    pub(super) missing: Vec<String>,
    pub(super) has_stated_types: bool,
    /// Whether all the input was seen, so that a second look would find no better schema.
    pub(super) is_final: bool,
}

#[derive(Debug)]
pub(super) struct ColumnPlan {
    /// With the keys above it, as in `user.address.city`.
    pub(super) path: String,
    pub(super) field: Field,
    pub(super) leaves: Leaves,
}

/// What the innermost lists of a column hold, or else its rows.
#[derive(Debug)]
pub(super) enum Leaves {
    Scalars(ScalarPlan),
    Structs(ObjectPlan),
    /// With the plan of their values.
    Maps(Box<ColumnPlan>),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct ScalarPlan {
    /// The type that they are gathered in, to be cast to that of the column.
    pub(super) gathered: DataType,
    /// Whether the user gave the type, so that values are converted to it.
    pub(super) is_stated: bool,
}

/// The keys of an object.
#[derive(Debug)]
pub(super) struct ObjectPlan {
    /// What the paths of its columns start with.
    pub(super) prefix: String,
    pub(super) schema: Schema,
    pub(super) columns: Vec<ColumnPlan>,
    /// Each key in its usual place, with its column if it is wanted.
    pub(super) members: Vec<(KeyPattern, Option<usize>)>,
    pub(super) by_key: HashMap<Box<[u8]>, usize>,
    /// Whether all of it is wanted, so that a new key would be lost.
    pub(super) is_whole: bool,
}

impl JsonColumns {
    pub(super) fn new(
        rows: &Seen,
        is_final: bool,
        options: &JsonlReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let stated = options.column_type.iter().map(|(name, _)| name);
        let named = Vec::from_iter(options.columns.iter().flatten().chain(stated));
        let mut planner = Planner::new(&named, context);
        let mut names = Vec::new();
        if !named.is_empty() {
            let quiet = context.for_new_job();
            let all = Planner::new(&named, &quiet).object(rows, String::new(), Place::TOP)?.schema;
            let path = |name: &str| all.find_path(name).map(|path| path.field().name.clone());
            for (name, data_type) in &options.column_type {
                planner.stated.insert(path(name)?, *data_type);
            }
            for name in options.columns.iter().flatten() {
                names.push(planner.want(path(name)?)?);
            }
        }
        let top = Place { is_wanted: options.columns.is_none(), ..Place::TOP };
        let root = planner.object(rows, String::new(), top)?;
        let chosen =
            names.iter().map(|name| root.schema.find_path(name)).collect::<Result<Vec<_>>>()?;
        let chosen = options.columns.is_some().then_some(chosen);
        let schema = match &chosen {
            Some(paths) => Schema::new(paths.iter().map(|path| path.field().clone()))?,
            None => root.schema.clone(),
        };
        let (missing, has_stated_types) = (options.na_values.clone(), !planner.stated.is_empty());
        Ok(Self { schema, root, chosen, missing, has_stated_types, is_final })
    }

    /// How many rows a batch may have. An absent key takes no text, but room in its column.
    pub(super) fn most_rows(&self) -> usize {
        const USUAL_CELLS: usize = 1 << 18;
        // Each column of a batch costs about as much as this many of its cells.
        const COLUMN_COST: usize = 256;
        const MOST_CELLS: usize = 1 << 22;
        let (columns, cells) = size_of_row(&self.root.schema);
        let allowed = columns.saturating_mul(COLUMN_COST).clamp(USUAL_CELLS, MOST_CELLS);
        (allowed / cells.max(1)).max(1)
    }
}

/// The columns and the cells of a row that has no key.
fn size_of_row(schema: &Schema) -> (usize, usize) {
    let sizes = schema.iter().map(|field| match &field.layout {
        Layout::Dense(_) if field.data_type == DataType::Struct => size_of_row(&field.fields),
        Layout::Dense(shape) => (1, shape.iter().product()),
        _ => (1, 1),
    });
    sizes.fold((0, 0), |sum, size| (sum.0 + size.0, sum.1 + size.1))
}

/// What a key inherits from those above it.
#[derive(Clone, Copy)]
struct Place {
    is_wanted: bool,
    /// There a short row could ask for any number of fillers, so no list is dense.
    is_in_list: bool,
}

impl Place {
    const TOP: Self = Self { is_wanted: true, is_in_list: false };
}

struct Planner<'a> {
    stated: HashMap<String, DataType>,
    wanted: HashSet<String>,
    /// The paths that lead to wanted ones.
    on_the_way: HashSet<String>,
    /// The paths, in lower case, under which an option names a key. Those are never maps.
    with_named_keys: HashSet<String>,
    columns: u64,
    path_bytes: u64,
    context: &'a Context,
}

/// Each part of a dotted name that comes before a dot, with what follows that dot.
fn parents(name: &str) -> impl Iterator<Item = (&str, &str)> {
    name.match_indices('.').map(|(dot, _)| (&name[..dot], &name[dot + 1..]))
}

impl<'a> Planner<'a> {
    fn new(named: &[&String], context: &'a Context) -> Self {
        let is_of_map = |rest: &str| matches!(rest.split('.').next(), Some("key" | "value"));
        let parents = named.iter().flat_map(|name| parents(name));
        let with_named_keys =
            parents.filter(|(_, rest)| !is_of_map(rest)).map(|it| it.0.to_lowercase()).collect();
        let (stated, wanted, on_the_way) = Default::default();
        Self { stated, wanted, on_the_way, with_named_keys, columns: 0, path_bytes: 0, context }
    }

    fn want(&mut self, path: String) -> Result<String> {
        self.on_the_way.extend(parents(&path).map(|(parent, _)| parent.to_owned()));
        if !self.wanted.insert(path.clone()) {
            return Err(Error::new(ErrorKind::Usage, "it is asked for twice").in_column(path));
        }
        Ok(path)
    }

    fn object(&mut self, seen: &Seen, prefix: String, place: Place) -> Result<ObjectPlan> {
        let (mut members, mut by_key, mut columns) = (Vec::new(), HashMap::new(), Vec::new());
        for (key, seen) in seen.members() {
            by_key.insert(key.clone(), members.len());
            let key = String::from_utf8_lossy(key);
            let path = format!("{prefix}{key}");
            // Each path repeats the keys above it, so together they can far outgrow the file.
            (self.columns, self.path_bytes) =
                (self.columns + 1, self.path_bytes + path.len() as u64);
            self.context.check_limit(Limit::Columns, self.columns)?;
            self.context.check_limit(Limit::LineLength, self.path_bytes)?;
            let is_wanted = place.is_wanted || self.wanted.contains(&path);
            let is_needed = is_wanted || self.on_the_way.contains(&path);
            members.push((KeyPattern::new(&key), is_needed.then_some(columns.len())));
            if is_needed {
                columns.push(self.column(seen, &key, path, Place { is_wanted, ..place })?);
            }
        }
        let schema = Schema::new(columns.iter().map(|column| column.field.clone()))?;
        Ok(ObjectPlan { prefix, schema, columns, members, by_key, is_whole: place.is_wanted })
    }

    fn column(&mut self, seen: &Seen, key: &str, path: String, place: Place) -> Result<ColumnPlan> {
        let (stated, layout) = (self.stated.get(&path).copied(), seen.layout(!place.is_in_list));
        let inferred = layout.clone().and_then(|layout| Ok((seen.data_type()?, layout)));
        let (data_type, layout) = match (stated, inferred) {
            (None | Some(DataType::Struct), Ok((DataType::Struct, layout))) => {
                let is_map = stated.is_none() && seen.has_rare_keys();
                match seen.members() {
                    [] => (DataType::Json, Layout::SCALAR), // No format has structs of nothing.
                    _ if is_map && !self.with_named_keys.contains(&path.to_lowercase()) => {
                        return self.maps(seen, key, path, layout.depth());
                    }
                    _ => return self.structs(seen, key, path, layout, place),
                }
            }
            (Some(DataType::Map), _) => {
                return self.maps(seen, key, path, layout.map_or(0, |layout| layout.depth()));
            }
            (Some(DataType::Struct), _) => {
                return Err(Error::new(ErrorKind::Schema, "it is not all objects").in_column(path));
            }
            (Some(DataType::Json), _) => (DataType::Json, Layout::SCALAR),
            (Some(data_type), _) => (data_type, layout.unwrap_or(Layout::SCALAR)),
            (None, Ok(found)) => found,
            (None, Err(content)) => {
                self.context.note(format!("column {path:?} holds {content}, and is kept as JSON"));
                (DataType::Json, Layout::SCALAR)
            }
        };
        if let (Layout::Sparse(shape), true) = (&layout, seen.has_several_sizes()) {
            self.context
                .note(format!("column {path:?}: all vectors get the largest size, {shape:?}"));
        }
        let gathered = match data_type {
            // Times as pandas writes them, in units since 1970.
            DataType::Date | DataType::Time(_) | DataType::Timestamp(..)
                if seen.has_only_integers() =>
            {
                DataType::I64
            }
            DataType::F16 => DataType::F64,
            DataType::Json => DataType::Json,
            _ if data_type.is_logical() => DataType::Text,
            _ => data_type,
        };
        let leaves = Leaves::Scalars(ScalarPlan { gathered, is_stated: stated.is_some() });
        Ok(ColumnPlan { path, field: Field::new(key, data_type, layout), leaves })
    }

    fn structs(
        &mut self,
        seen: &Seen,
        key: &str,
        path: String,
        layout: Layout,
        place: Place,
    ) -> Result<ColumnPlan> {
        let is_in_list = place.is_in_list || layout != Layout::SCALAR;
        let object = self.object(seen, format!("{path}."), Place { is_in_list, ..place })?;
        let field = Field::structs(key, object.schema.clone(), layout);
        Ok(ColumnPlan { path, field, leaves: Leaves::Structs(object) })
    }

    /// Maps within so many levels of lists.
    fn maps(&mut self, seen: &Seen, key: &str, path: String, depth: usize) -> Result<ColumnPlan> {
        let mut values = Seen::default();
        seen.members().iter().try_for_each(|(_, one)| values.merge(one, self.context))?;
        let place = Place { is_wanted: true, is_in_list: true };
        let values = self.column(&values, "value", format!("{path}.value"), place)?;
        let keys = Field::new("key", DataType::Text, Layout::SCALAR);
        let mut field = Field::maps(key, &keys, &values.field);
        field.layout = Layout::Ragged(depth + 1);
        Ok(ColumnPlan { path, field, leaves: Leaves::Maps(Box::new(values)) })
    }
}
