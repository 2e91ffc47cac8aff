//! What an Arrow or Parquet input says of its whole table, and what of that an output can say.

use std::collections::HashMap;

use feedline_columns::Schema;
use feedline_columns::arrow_60::StoredAs;
use feedline_columns::arrow_60::arrow_schema::Metadata;
use feedline_io::{Error, ErrorKind, Result};
use serde_json::{Value, json};

pub(crate) const HUGGING_FACE: &str = "huggingface";
const PANDAS: &str = "pandas";

/// An index that pandas has stored as a range, although it does more than number the rows.
#[derive(Debug)]
#[cfg_attr(not(feature = "parquet"), expect(dead_code))]
pub(crate) struct RangeIndex {
    /// What pandas calls the column of such an index.
    pub(crate) column: String,
    pub(crate) start: i64,
    pub(crate) step: i64,
    pub(crate) rows: i128,
}

impl RangeIndex {
    pub(crate) fn of(metadata: &Metadata) -> Option<Self> {
        Self::in_entry(&parsed(metadata, PANDAS)?)
    }

    fn in_entry(pandas: &Value) -> Option<Self> {
        let range = Some(&pandas["index_columns"][0]).filter(|index| index["kind"] == "range")?;
        let [start, stop, step] = ["start", "stop", "step"].map(|key| range[key].as_i64());
        let (start, stop, step) = (start?, stop?, step.filter(|&step| step != 0)?);
        if range["name"].is_null() && step == 1 {
            return None;
        }
        let columns = pandas["columns"].as_array()?;
        let is_free = |name: &&str| columns.iter().all(|column| column["field_name"] != *name);
        let column = range["name"].as_str().filter(is_free).unwrap_or("__index_level_0__").into();
        let (length, stride) = (i128::from(stop) - i128::from(start), i128::from(step));
        Some(Self { column, start, step, rows: (length + stride - stride.signum()) / stride })
    }
}

fn parsed(metadata: &Metadata, key: &str) -> Option<Value> {
    serde_json::from_str(metadata.get(key)?).ok()
}

/// Fails if an output of these columns would carry an index that goes by the order of the rows.
pub fn check_shuffle(schema: &Schema) -> Result<()> {
    if RangeIndex::of(&carried_over(schema)).is_none() {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Usage, "a shuffle would give pandas' index to other rows")
        .with_hint("have pandas store it as a column, by its reset_index()"))
}

/// The metadata of the input that these columns came from. Entries that are known to describe
/// columns follow those to their new names.
pub(crate) fn carried_over(schema: &Schema) -> Metadata {
    let came = |field| StoredAs::of(field).filter(|came| came.root.is_some());
    let Some(first) = schema.iter().find_map(came) else { return Metadata::default() };
    let kept = schema.iter().filter_map(|it| Some((came(it)?.arrow.name().as_str(), &*it.name)));
    let (names, mut metadata) =
        (NewNames { kept: kept.collect(), schema }, first.origin.metadata.clone());
    let mut amend = |key: &str, change: &dyn Fn(&mut Value) -> Option<()>| {
        let Some(old) = parsed(&metadata, key) else { return };
        let mut new = old.clone();
        if change(&mut new).is_some() && new != old {
            metadata.insert(key, new.to_string());
        }
    };
    // Only Parquet's reader leaves a detail, and only it makes a column of a range.
    amend(PANDAS, &|pandas| names.amend_pandas(pandas, first.origin.detail.is_some()));
    amend(HUGGING_FACE, &|entry| names.amend_keys(entry.pointer_mut("/info/features")?));
    amend("geo", &|entry| {
        names.amend(entry.get_mut("primary_column")?);
        names.amend_keys(entry.get_mut("columns")?)
    });
    metadata
}

struct NewNames<'a> {
    /// By the old name, for the columns that are as they were.
    kept: HashMap<&'a str, &'a str>,
    schema: &'a Schema,
}

impl NewNames<'_> {
    /// None if another column has the name now. To describe one that is absent does no harm.
    fn of<'a>(&'a self, old: &'a str) -> Option<&'a str> {
        self.kept.get(old).copied().or(self.schema.index_of(old).is_none().then_some(old))
    }

    /// Says whether what has the name still holds.
    fn amend(&self, name: &mut Value) -> bool {
        let Some(old) = name.as_str() else { return true };
        let Some(new) = self.of(old).map(Value::from) else { return false };
        *name = new;
        true
    }

    fn amend_keys(&self, object: &mut Value) -> Option<()> {
        let object = object.as_object_mut()?;
        let old = std::mem::take(object).into_iter();
        object.extend(old.filter_map(|(key, value)| Some((self.of(&key)?.to_owned(), value))));
        Some(())
    }

    fn amend_pandas(&self, pandas: &mut Value, range_is_column: bool) -> Option<()> {
        if let Some(index) = RangeIndex::in_entry(pandas).filter(|_| range_is_column) {
            let range = std::mem::replace(&mut pandas["index_columns"][0], json!(index.column));
            pandas["columns"].as_array_mut()?.push(json!({
                "name": range["name"],
                "field_name": index.column,
                "pandas_type": "int64",
                "numpy_type": "int64",
                "metadata": null,
            }));
        }
        pandas.get_mut("index_columns")?.as_array_mut()?.retain_mut(|index| self.amend(index));
        pandas.get_mut("columns")?.as_array_mut()?.retain_mut(|column| {
            let Some(name) = column.get_mut("field_name") else { return true };
            let (old, holds) = (name.clone(), self.amend(name));
            if *name != old {
                column["name"] = column["field_name"].clone();
            }
            holds
        });
        Some(())
    }
}
