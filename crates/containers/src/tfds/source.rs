//! A split as batches.

use std::collections::BTreeMap;
use std::sync::Arc;

use feedline_columns::shared_options::{COLUMNS, INFERENCE};
use feedline_columns::{DataType, Inference, Source};
use feedline_io::{Context, Error, ErrorKind, InputSet, Result};
use feedline_tfrecord::ExampleReadOptions;

use super::decode::FeatureDecoder;
use super::features::{Feature, columns_of, schema_of};
use super::shards::{Chosen, FRAME_BYTES, ShardFormat, TfdsShards};
use super::{FEATURES, info, versions};
use crate::examples::{decoded, inferred};
use crate::folder::{read_whole, split_or_only};
use crate::shards::{ShardedSource, Shards, impl_source};
use crate::{Folder, chosen};

feedline_io::options! {
    /// How a [`TfdsSource`] reads.
    pub struct TfdsReadOptions {
        /// The split: `train`, a part such as `train[:10%]`, several joined by `+`, or `all`.
        split: Option<String> => crate::SPLIT,
        /// Decodes only these columns, in this order.
        columns: Option<Vec<String>> => COLUMNS,
        /// How much is read to find what `features.json` does not state.
        inference: Inference => INFERENCE,
        /// Reads the keys of the Examples as they are stored, and not by features.json.
        stored_keys: bool => rare(""),
    }
}

/// The rows of a split in the order of its shards, with random access.
#[derive(Debug)]
pub struct TfdsSource {
    source: ShardedSource,
    splits: BTreeMap<String, u64>,
    class_names: BTreeMap<String, Vec<String>>,
}

impl TfdsSource {
    /// Opens the folder of one version. One with several splits needs the option `split`.
    pub fn open(folder: &Folder, options: &TfdsReadOptions, context: &Context) -> Result<Self> {
        let versions = versions(folder);
        if let [_, .., last] = &versions[..] {
            let message = format!("it has the versions {}", versions.join(", "));
            let hint = format!("name one, such as {}", folder.location().join(last));
            return Err(Error::new(ErrorKind::Usage, message)
                .in_file(folder.location())
                .with_hint(hint));
        }
        let version = versions.first().map(|name| folder.inner(name));
        let folder = version.as_ref().unwrap_or(folder);
        Self::read(folder, options, context).map_err(|error| error.in_file(folder.location()))
    }

    fn read(folder: &Folder, options: &TfdsReadOptions, context: &Context) -> Result<Self> {
        let (payloads, splits) = open_shards(folder, options.split.as_deref(), context)?;
        let mut features = stated_features(folder, options, context)?;
        let class_names = read_class_names(folder, &mut features, context)?;
        let shards = if features.is_empty() {
            let exact = ExampleReadOptions::new().exact(true);
            let examples = options.columns.iter().fold(exact, ExampleReadOptions::columns);
            inferred(payloads, &examples, options.inference, context)?
        } else {
            decode_features(&payloads, features, options.inference, context)?
        };
        Ok(Self { source: ShardedSource::new(shards, options, context), splits, class_names })
    }

    /// The number of rows of each of the data set's splits.
    pub fn split_sizes(&self) -> &BTreeMap<String, u64> {
        &self.splits
    }

    /// The names of the classes of each column that has some, by its dotted name.
    pub fn class_names(&self) -> &BTreeMap<String, Vec<String>> {
        &self.class_names
    }
}

impl_source!(TfdsSource);

/// The wanted features, unless the keys are to be read as they are stored.
fn stated_features(
    folder: &Folder,
    options: &TfdsReadOptions,
    context: &Context,
) -> Result<Vec<(String, Feature)>> {
    if options.stored_keys || folder.find(FEATURES)?.is_none() {
        return Ok(Vec::new());
    }
    let (root, mut known) = (folder.json(FEATURES, context)?, Vec::new());
    let unknown = |reason: String| {
        Error::new(ErrorKind::Unsupported, format!("{reason}, which feedline does not decode"))
            .with_hint("choose others with `columns=`, or add `stored_keys=true`")
    };
    let all = match Feature::parse(&root, "", &Vec::new()) {
        Ok(Feature::Dictionary(all)) => all,
        // A lone feature has no name, and so no column but its key.
        Ok(Feature::Leaf(_)) => Vec::new(),
        Err(reason) => {
            let Some(names) = &options.columns else { return Err(unknown(reason)) };
            for (name, feature) in columns_of(&root) {
                let is_wanted = |wanted: &String| wanted.split('.').next() == Some(&name);
                match feature {
                    Ok(feature) => known.push((name, feature)),
                    Err(reason) if names.iter().any(is_wanted) => return Err(unknown(reason)),
                    Err(_) => {}
                }
            }
            Some(known).filter(|known| !known.is_empty()).ok_or_else(|| unknown(reason))?
        }
    };
    let names = options.columns.as_deref().filter(|_| !all.is_empty());
    Ok(chosen(&schema_of(&all)?, names)?.into_iter().map(|at| all[at].clone()).collect())
}

/// The payloads of a split, and the sizes of all splits.
fn open_shards(
    folder: &Folder,
    split: Option<&str>,
    context: &Context,
) -> Result<(Arc<dyn Shards>, BTreeMap<String, u64>)> {
    let (format, mut splits) = info::read(folder, context)?;
    let format = ShardFormat::parse(&format)?;
    for split in splits.iter_mut().filter(|split| split.lengths.is_empty()) {
        let count = |file: &String| format.count(&folder.file(file)?, context);
        split.lengths = split.files.iter().map(count).collect::<Result<_>>()?;
    }
    let names = Vec::from_iter(splits.iter().map(|split| &*split.name));
    let parts = info::select(split_or_only(split, &names, folder.location())?, &splits)?;
    let is_proven = |split: &info::NamedSplit| {
        let sizes = split.files.iter().map(|file| folder.find(file).ok()??.size());
        let framed =
            |bytes: u64| bytes.saturating_add(FRAME_BYTES * split.lengths.iter().sum::<u64>());
        format == ShardFormat::TfRecord
            && split.payload_bytes.is_some_and(|bytes| Some(framed(bytes)) == sizes.sum())
    };
    let mut proven = vec![None; splits.len()];
    let (mut inputs, mut chosen) = (Vec::new(), Vec::new());
    for part in parts {
        let split = &splits[part.split];
        let is_proven = *proven[part.split].get_or_insert_with(|| is_proven(split));
        inputs.push(folder.file(&split.files[part.file])?);
        chosen.push(Chosen { rows: part.rows, length: split.lengths[part.file], is_proven });
    }
    let shards = TfdsShards::new(format, InputSet::from_iter(inputs), chosen, context)?;
    let sizes = splits.iter().map(|split| (split.name.clone(), split.lengths.iter().sum()));
    Ok((Arc::new(shards), sizes.collect()))
}

fn read_class_names(
    folder: &Folder,
    features: &mut [(String, Feature)],
    context: &Context,
) -> Result<BTreeMap<String, Vec<String>>> {
    let (mut labels, mut class_names) = (Vec::new(), BTreeMap::new());
    for (name, feature) in features {
        feature.for_each_leaf(&mut vec![name.clone()], &mut |path, leaf| {
            labels.extend(leaf.is_label.then(|| path.to_vec()))
        });
    }
    for path in labels {
        if let Some(file) =
            folder.find(&format!("{}.labels.txt", path.join("-").replace('/', ".")))?
        {
            let text = read_whole(&file, context)?;
            let names = String::from_utf8_lossy(&text);
            let names = names.lines().map(str::trim).filter(|name| !name.is_empty());
            class_names.insert(path.join("."), names.map(String::from).collect());
        }
    }
    Ok(class_names)
}

/// With all rows read for the schema, text that proves not to be UTF-8 becomes bytes.
fn decode_features(
    payloads: &Arc<dyn Shards>,
    mut features: Vec<(String, Feature)>,
    inference: Inference,
    context: &Context,
) -> Result<Arc<dyn Shards>> {
    loop {
        let decoder = FeatureDecoder::new(&features, context)?;
        let shards =
            decoded(Arc::clone(payloads), decoder.schema.clone(), move |it| decoder.decode(it));
        if inference == Inference::Sample {
            return Ok(shards);
        }
        let error = match ShardedSource::new(Arc::clone(&shards), &(), context).count_rows(context)
        {
            Err(error) if error.kind() == ErrorKind::SchemaChanged => error,
            outcome => return outcome.map(|_| shards),
        };
        let (key, mut is_changed) = (error.position().column.as_ref(), false);
        for (_, feature) in &mut features {
            feature.for_each_leaf(&mut Vec::new(), &mut |_, leaf| {
                if leaf.data_type == DataType::Text && key == Some(&leaf.key) {
                    (leaf.data_type, is_changed) = (DataType::Bytes, true);
                }
            });
        }
        if !is_changed {
            return Err(error);
        }
    }
}
