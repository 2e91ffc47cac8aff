//! `dataset_info.json`, and the rows of the shards that a split such as `train[:10%]` stands for.

use std::collections::BTreeMap;
use std::ops::Range;

use feedline_io::{Context, Error, ErrorKind, Result};
use serde::Deserialize;
use serde_json::Value;

use super::INFO;
use crate::folder::splits_named;
use crate::{Folder, malformed};

const USUAL_TEMPLATE: &str = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Info {
    #[serde(default)]
    name: String,
    file_format: Option<String>,
    #[serde(default)]
    splits: Vec<SplitEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SplitEntry {
    name: String,
    #[serde(default)]
    shard_lengths: Vec<Value>,
    #[serde(default)]
    num_bytes: Value,
    filepath_template: Option<String>,
}

/// Protobuf's JSON has a 64-bit integer as text.
pub(super) fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

pub(super) struct NamedSplit {
    pub(super) name: String,
    pub(super) files: Vec<String>,
    /// The records of each file. A description without splits leaves that to a count.
    pub(super) lengths: Vec<u64>,
    /// The sum of the records' sizes.
    pub(super) payload_bytes: Option<u64>,
}

/// The format of the shards, and the splits.
pub(super) fn read(folder: &Folder, context: &Context) -> Result<(String, Vec<NamedSplit>)> {
    let info: Info = folder.json(INFO, context)?;
    let format = info.file_format.unwrap_or_else(|| "tfrecord".into());
    if info.splits.is_empty() {
        return Ok((format.clone(), listed_splits(folder, &info.name, &format)?));
    }
    let splits = info.splits.into_iter().map(|split| {
        let lengths = split
            .shard_lengths
            .iter()
            .map(|it| u64::try_from(integer(it)?).ok().filter(|it| it >> 40 == 0));
        let invalid =
            || malformed("a shard's length is no count").in_file(folder.location().join(INFO));
        let lengths: Vec<u64> = lengths.collect::<Option<_>>().ok_or_else(invalid)?;
        let template = (split.filepath_template.as_deref().unwrap_or(USUAL_TEMPLATE))
            .replace("{SHARD_X_OF_Y}", "{SHARD_INDEX}-of-{NUM_SHARDS}")
            .replace("{NUM_SHARDS}", &format!("{:05}", lengths.len()))
            .replace("{DATASET}", &info.name)
            .replace("{SPLIT}", &split.name)
            .replace("{FILEFORMAT}", &format);
        let width = lengths.len().to_string().len().max(5);
        let file = |index| template.replace("{SHARD_INDEX}", &format!("{index:0width$}"));
        let payload_bytes = integer(&split.num_bytes).map(|bytes| bytes as u64);
        Ok(NamedSplit {
            name: split.name,
            files: (0..lengths.len()).map(file).collect(),
            lengths,
            payload_bytes,
        })
    });
    Ok((format.clone(), splits.collect::<Result<_>>()?))
}

/// The splits that the names of the files show.
fn listed_splits(folder: &Folder, dataset: &str, format: &str) -> Result<Vec<NamedSplit>> {
    let mut splits = BTreeMap::<String, Vec<String>>::new();
    let pattern = folder.location().join(format!("*.{format}-*"));
    for shard in feedline_io::InputSet::resolve(pattern)?.iter().filter_map(|it| it.location()) {
        let file = shard.file_name().to_string_lossy();
        let stem = file.split(&format!(".{format}-")).next().unwrap_or_default();
        let split = stem.strip_prefix(dataset).unwrap_or(stem).trim_start_matches('-');
        splits.entry(split.into()).or_default().push(file.into());
    }
    let split =
        |(name, files)| NamedSplit { name, files, lengths: Vec::new(), payload_bytes: None };
    Ok(splits.into_iter().map(split).collect())
}

/// Some rows of one file of one split.
pub(super) struct Part {
    pub(super) split: usize,
    pub(super) file: usize,
    pub(super) rows: Range<u64>,
}

/// The parts of `train`, `train[:10%]`, `train[-3:]+test[:1shard]` or `all`.
pub(super) fn select(text: &str, splits: &[NamedSplit]) -> Result<Vec<Part>> {
    let (known, mut parts) = (Vec::from_iter(splits.iter().map(|it| &*it.name)), Vec::new());
    let invalid = || {
        Error::new(ErrorKind::Usage, format!("{text:?} is no split"))
            .with_hint("write it as train, train[:10%], train[100:200] or train+test")
    };
    for term in text.split('+').map(str::trim) {
        let (name, slice) = term.split_once('[').unwrap_or((term, ":]"));
        let (from, to) =
            slice.strip_suffix(']').and_then(|it| it.split_once(':')).ok_or_else(invalid)?;
        for split in splits_named(name, &known)? {
            let lengths = &splits[split].lengths;
            let total = lengths.iter().sum();
            let bound = |text: &str, open| match text.trim() {
                "" => Ok(open),
                text => row_of(text, lengths).ok_or_else(invalid)?,
            };
            let (rows, mut before) = (bound(from, 0)?..bound(to, total)?, 0);
            for (file, &length) in lengths.iter().enumerate() {
                let place = |row: u64| row.saturating_sub(before).min(length);
                let own = place(rows.start)..place(rows.end);
                // An empty shard of a whole split is still checked.
                let is_read = !own.is_empty() || rows == (0..total);
                parts.extend(is_read.then_some(Part { split, file, rows: own }));
                before += length;
            }
        }
    }
    Ok(parts)
}

/// The row that a bound stands for, if it is one.
fn row_of(bound: &str, lengths: &[u64]) -> Option<Result<u64>> {
    let total: u64 = lengths.iter().sum();
    let from_either_end = |number: i64, count: u64| match number.unsigned_abs() {
        size if size > count => None,
        size if number < 0 => Some(count - size),
        size => Some(size),
    };
    let digits = bound.replace('_', "");
    let row = if let Some(percent) = digits.strip_suffix('%') {
        let percent = percent.parse::<f64>().ok()?;
        let row = (percent * total as f64 / 100.0).round_ties_even() as i64;
        from_either_end(row, total).filter(|_| percent.abs() <= 100.0)
    } else if let Some(shards) = digits.strip_suffix("shard") {
        let shards = from_either_end(shards.parse().ok()?, lengths.len() as u64);
        shards.map(|shards| lengths[..shards as usize].iter().sum())
    } else {
        from_either_end(digits.parse().ok()?, total)
    };
    let outside =
        || format!("{bound} is outside a split of {total} rows in {} shards", lengths.len());
    Some(row.ok_or_else(|| Error::new(ErrorKind::Usage, outside())))
}
