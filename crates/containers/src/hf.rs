//! The folders that Hugging Face's `save_to_disk` writes. Their data files are Arrow streams, which
//! `feedline-tables` reads.

use std::collections::BTreeMap;

use feedline_io::{Context, Error, ErrorKind, InputSet, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::Folder;
use crate::folder::{check_inner_path, split_or_only, splits_named};

const SPLITS: &str = "dataset_dict.json";
const STATE: &str = "state.json";

feedline_io::options! {
    /// What to read of an [`HfFolder`].
    pub struct HfReadOptions {
        /// The split of a `DatasetDict`, several joined by `+`, or `all`.
        split: Option<String> => crate::SPLIT,
    }
}

#[derive(Deserialize)]
struct DatasetDict {
    splits: Vec<String>,
}

#[derive(Deserialize)]
struct State {
    #[serde(rename = "_data_files")]
    files: Vec<DataFile>,
}

#[derive(Deserialize)]
struct DataFile {
    filename: String,
}

/// A saved `Dataset` or `DatasetDict`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HfFolder {
    /// The data files of the chosen splits, in order. Those of an earlier save are left out.
    pub inputs: InputSet,
    /// The names of all splits. A `Dataset` has none.
    pub splits: Vec<String>,
    /// The names of the classes of each column that has some.
    pub class_names: BTreeMap<String, Vec<String>>,
}

/// Whether `save_to_disk` wrote this folder.
pub fn sniff(folder: &Folder) -> Result<bool> {
    Ok(folder.has_file_with(STATE, &["\"_data_files\""])?
        || folder.has_file_with(SPLITS, &["\"splits\""])?)
}

impl HfFolder {
    /// Reads the folder's descriptions. One with several splits needs the option `split`.
    pub fn open(folder: &Folder, options: &HfReadOptions, context: &Context) -> Result<Self> {
        let (mut splits, mut prefixes) = (Vec::new(), Vec::new());
        if folder.find(SPLITS)?.is_some() {
            splits = folder.json::<DatasetDict>(SPLITS, context)?.splits;
            let known = Vec::from_iter(splits.iter().map(String::as_str));
            for name in
                split_or_only(options.split.as_deref(), &known, folder.location())?.split('+')
            {
                let named =
                    splits_named(name.trim(), &known).map_err(|e| e.in_file(folder.location()))?;
                prefixes.extend(known[named].iter().map(|split| format!("{split}/")));
            }
        } else if options.split.as_deref().is_some_and(|split| split != "all") {
            let message = "`split=` has no effect on a data set without splits";
            return Err(Error::new(ErrorKind::Usage, message).in_file(folder.location()));
        } else {
            prefixes.push(String::new());
        }
        let (mut inputs, mut class_names) = (Vec::new(), BTreeMap::new());
        for prefix in &prefixes {
            for DataFile { filename } in
                folder.json::<State>(&format!("{prefix}{STATE}"), context)?.files
            {
                check_inner_path(&filename).map_err(|error| error.in_file(folder.location()))?;
                inputs.push(folder.file(&format!("{prefix}{filename}"))?);
            }
            let info = format!("{prefix}dataset_info.json");
            if class_names.is_empty() && folder.find(&info)?.is_some() {
                find_classes(
                    "",
                    &folder.json::<Value>(&info, context)?["features"],
                    &mut class_names,
                );
            }
        }
        Ok(Self { inputs: inputs.into_iter().collect(), splits, class_names })
    }
}

fn find_classes(path: &str, feature: &Value, found: &mut BTreeMap<String, Vec<String>>) {
    match (feature["_type"].as_str(), feature) {
        (Some("ClassLabel"), _) => {
            found
                .extend(Vec::deserialize(&feature["names"]).ok().map(|names| (path.into(), names)));
        }
        (Some(_), _) => find_classes(path, &feature["feature"], found),
        (_, Value::Array(items)) => items.iter().for_each(|item| find_classes(path, item, found)),
        (_, Value::Object(fields)) => {
            let dot = if path.is_empty() { "" } else { "." };
            fields
                .iter()
                .for_each(|(name, it)| find_classes(&format!("{path}{dot}{name}"), it, found));
        }
        _ => {}
    }
}
