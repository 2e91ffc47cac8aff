//! The names of a set of shards.

use std::path::{Path, PathBuf};

/// A set of shards: `BASE@N.SUFFIX` stands for the files `BASE-iiiii-of-nnnnn.SUFFIX`.
///
/// ```
/// let spec = feedline_io::ShardSpec::parse("train@16.tfrecord.gz").unwrap();
/// assert_eq!(spec.path(3).to_str(), Some("train-00003-of-00016.tfrecord.gz"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShardSpec {
    folder: PathBuf,
    base: String,
    count: u64,
    suffix: String,
}

impl ShardSpec {
    /// Reads a spec. Only the file name counts, and only a `.SUFFIX` may follow the number.
    pub fn parse(spec: impl AsRef<Path>) -> Option<Self> {
        let (folder, name) = folder_and_name(spec.as_ref())?;
        name.rmatch_indices('@').find_map(|(at, _)| {
            let (count, suffix) = number_and_suffix(&name[at + 1..])?;
            Some(Self {
                folder: folder.into(),
                base: name[..at].into(),
                count,
                suffix: suffix.into(),
            })
        })
    }

    /// `count` shards for an output name: a spec, or a name such as `train.csv.gz`, whose shards
    /// are numbered before the first dot.
    pub(crate) fn for_output(path: &Path, count: u64) -> Option<Self> {
        if let Some(spec) = Self::parse(path) {
            return Some(Self { count, ..spec });
        }
        let (folder, name) = folder_and_name(path)?;
        let dot = name.match_indices('.').map(|(at, _)| at).find(|&at| at > 0);
        let (base, suffix) = name.split_at(dot.unwrap_or(name.len()));
        Some(Self { folder: folder.into(), base: base.into(), count, suffix: suffix.into() })
    }

    /// The set that a shard's own name says it belongs to, and its index there.
    pub(crate) fn of_shard(path: &Path) -> Option<(Self, u64)> {
        let (folder, name) = folder_and_name(path)?;
        let (before, after) = name.rsplit_once("-of-")?;
        let (base, digits) = before.rsplit_once('-')?;
        let (count, suffix) = number_and_suffix(after)?;
        let index = digits.parse().ok().filter(|&index| digits.len() >= 5 && index < count)?;
        let spec = Self { folder: folder.into(), base: base.into(), count, suffix: suffix.into() };
        Some((spec, index))
    }

    /// The number of shards, at least 1.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The path of a shard, counted from 0.
    pub fn path(&self, index: u64) -> PathBuf {
        self.folder.join(self.name(index))
    }

    pub(crate) fn name(&self, index: u64) -> String {
        self.padded_name(index, self.count.to_string().len().max(5))
    }

    /// TensorFlow pads the index to five digits even in sets of 100,000 shards or more.
    pub(crate) fn spellings(&self, index: u64) -> [String; 2] {
        [self.name(index), self.padded_name(index, 5)]
    }

    /// A name for the set at any count. No shard has it, but any glob for the shards matches it.
    pub(crate) fn set_name(&self) -> String {
        Self { count: 0, ..self.clone() }.name(0)
    }

    fn padded_name(&self, index: u64, width: usize) -> String {
        let Self { base, count, suffix, .. } = self;
        format!("{base}-{index:0width$}-of-{count:05}{suffix}")
    }

    pub(crate) fn has_name_of(&self, other: &Self) -> bool {
        self.base == other.base && self.suffix == other.suffix
    }
}

fn folder_and_name(path: &Path) -> Option<(&Path, &str)> {
    Some((path.parent()?, path.file_name()?.to_str()?))
}

fn number_and_suffix(text: &str) -> Option<(u64, &str)> {
    let (digits, suffix) = text.split_at(text.find('.').unwrap_or(text.len()));
    let is_number = digits.bytes().all(|byte| byte.is_ascii_digit());
    Some((digits.parse().ok().filter(|&count| is_number && count > 0)?, suffix))
}
