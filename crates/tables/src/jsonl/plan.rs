//! From what was seen, and the options, to a schema and the column of each key.

use std::collections::HashMap;

use feedline_columns::{DataType, Field, Layout, Schema};
use feedline_io::text::Json;
use feedline_io::{Context, Error, ErrorKind, Limit, Result};

use super::JsonlReadOptions;
use super::infer::Seen;

/// How to decode any line.
#[derive(Debug)]
pub(super) struct JsonColumns {
    pub(super) schema: Schema,
    pub(super) root: Object,
    pub(super) columns: Vec<ColumnPlan>,
    /// The index in `columns` of each field of the schema.
    pub(super) order: Vec<usize>,
    pub(super) missing: Vec<String>,
    pub(super) salvage: bool,
    /// Whether all the input was seen, so that a second look would find no better schema.
    pub(super) is_final: bool,
}

#[derive(Debug)]
pub(super) struct ColumnPlan {
    pub(super) field: Field,
    /// Whether the user gave the type, so that values are converted to it.
    pub(super) is_stated: bool,
    /// Whether any value is taken, as its JSON text.
    pub(super) is_verbatim: bool,
}

/// The keys of an object.
#[derive(Debug)]
pub(super) struct Object {
    /// What the names of its columns start with.
    pub(super) prefix: String,
    /// Each key as it is usually written, with its quotes.
    pub(super) members: Vec<(Vec<u8>, KeyTarget)>,
    pub(super) by_key: HashMap<Box<[u8]>, usize>,
    /// Whether all of it is wanted, so that a new key would be lost.
    pub(super) is_whole: bool,
}

/// Where the value of a key goes.
#[derive(Debug)]
pub(super) enum KeyTarget {
    Column(usize),
    Object(Object),
    Unwanted,
}

impl JsonColumns {
    pub(super) fn new(
        rows: &Seen,
        is_final: bool,
        options: &JsonlReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let names = names(rows, context)?;
        let find = |name: &str| names.find(name).map(|index| names[index].name.as_str());
        let mut planner =
            Planner { stated: HashMap::new(), ranks: HashMap::new(), columns: Vec::new(), context };
        for (name, data_type) in &options.column_type {
            planner.stated.insert(find(name)?, *data_type);
        }
        for (rank, name) in options.columns.iter().flatten().enumerate() {
            if planner.ranks.insert(find(name)?, rank).is_some() {
                return Err(Error::new(ErrorKind::Usage, "it is asked for twice").in_column(name));
            }
        }
        let root = planner.object(rows, String::new(), options.columns.is_none().then_some(0));
        let (ranks, columns): (Vec<usize>, Vec<ColumnPlan>) = planner.columns.into_iter().unzip();
        let mut order = Vec::from_iter(0..columns.len());
        order.sort_by_key(|&index| ranks[index]);
        let schema = Schema::new(order.iter().map(|&index| columns[index].field.clone()))?;
        let (missing, salvage) = (options.na_values.clone(), options.salvage);
        Ok(Self { schema, root, columns, order, missing, salvage, is_final })
    }

    /// How many rows a batch may have. An absent key takes no text, but room in its column.
    pub(super) fn most_rows(&self) -> usize {
        const MOST_CELLS: usize = 1 << 18;
        let cells = self.schema.iter().map(|field| match &field.layout {
            Layout::Dense(shape) => shape.iter().product(),
            _ => 1,
        });
        (MOST_CELLS / cells.sum::<usize>().max(1)).max(1)
    }
}

/// The dotted names of all keys, those of objects included, for [`Schema::find`].
fn names(rows: &Seen, context: &Context) -> Result<Schema> {
    let (mut fields, mut bytes) = (Vec::new(), 0);
    let mut objects = std::collections::VecDeque::from([(String::new(), rows)]);
    while let Some((prefix, object)) = objects.pop_front() {
        for (key, seen) in object.members() {
            let name = format!("{prefix}{}", String::from_utf8_lossy(key));
            // Each name repeats the keys above it, so together they can far outgrow the file.
            bytes += name.len() as u64;
            context.check_limit(Limit::LineLength, bytes)?;
            objects.extend(seen.is_object().then(|| (format!("{name}."), seen)));
            fields.push(Field::new(name, DataType::Text, Layout::SCALAR));
        }
    }
    context.check_limit(Limit::Columns, fields.len() as u64)?;
    Schema::new(fields).map_err(|error| error.with_hint("rename the key that has a dot in it"))
}

struct Planner<'a> {
    stated: HashMap<&'a str, DataType>,
    /// The place of each wanted name among the wanted ones.
    ranks: HashMap<&'a str, usize>,
    columns: Vec<(usize, ColumnPlan)>,
    context: &'a Context,
}

impl Planner<'_> {
    fn object(&mut self, seen: &Seen, prefix: String, rank: Option<usize>) -> Object {
        let (mut members, mut by_key) = (Vec::new(), HashMap::new());
        for (key, seen) in seen.members() {
            by_key.insert(key.clone(), members.len());
            let (key, mut quoted) = (String::from_utf8_lossy(key), Vec::new());
            Json::new(&mut quoted).string(&key);
            members.push((quoted, self.target(seen, format!("{prefix}{key}"), rank)));
        }
        Object { prefix, members, by_key, is_whole: rank.is_some() }
    }

    fn target(&mut self, seen: &Seen, name: String, rank: Option<usize>) -> KeyTarget {
        let rank = self.ranks.get(&*name).copied().or(rank);
        let (stated, before) = (self.stated.get(&*name).copied(), self.columns.len());
        if seen.is_object() && stated.is_none() {
            let object = self.object(seen, format!("{name}."), rank);
            let is_wanted = self.columns.len() > before;
            return if is_wanted { KeyTarget::Object(object) } else { KeyTarget::Unwanted };
        }
        let Some(rank) = rank else { return KeyTarget::Unwanted };
        let column = match stated {
            Some(data_type) => stated_column(seen, name, data_type),
            None => self.inferred_column(seen, name),
        };
        if let (Layout::Sparse(shape), true) = (&column.field.layout, seen.has_several_sizes()) {
            let name = &column.field.name;
            self.context
                .note(format!("column {name:?}: all vectors get the largest size, {shape:?}"));
        }
        self.columns.push((rank, column));
        KeyTarget::Column(before)
    }

    fn inferred_column(&self, seen: &Seen, name: String) -> ColumnPlan {
        let found = seen.layout().and_then(|layout| Ok((seen.data_type()?, layout)));
        if let Err(content) = found {
            self.context.note(format!("column {name:?} holds {content}, and is read as JSON text"));
        }
        let is_verbatim = found.is_err();
        let (data_type, layout) = found.unwrap_or((DataType::Text, Layout::SCALAR));
        ColumnPlan { field: Field::new(name, data_type, layout), is_stated: false, is_verbatim }
    }
}

fn stated_column(seen: &Seen, name: String, data_type: DataType) -> ColumnPlan {
    let is_verbatim = data_type == DataType::Text;
    let layout = seen.layout().ok().filter(|_| !(is_verbatim && seen.has_null_item()));
    let field = Field::new(name, data_type, layout.unwrap_or(Layout::SCALAR));
    ColumnPlan { field, is_stated: true, is_verbatim }
}
