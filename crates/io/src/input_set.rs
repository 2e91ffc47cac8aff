//! From what a user types to a list of inputs.

use std::collections::{HashMap, HashSet};
use std::hash::Hasher;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Context, Error, ErrorKind, Input, Result, ShardSpec};

/// Files that describe a data file of the same name, and hold no data themselves.
const COMPANIONS: [&str; 7] = ["idx", "tfindex", "mtd", "crc", "tbi", "csi", "example_info.json"];

const GLOB_RULES: glob::MatchOptions = glob::MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// The inputs of a job, in order. Cheap to clone, and usable as a slice.
#[derive(Clone, Debug)]
pub struct InputSet(Arc<[Input]>);

impl InputSet {
    /// Finds the inputs that one name stands for. See [`resolve_all`](Self::resolve_all).
    pub fn resolve(name: impl AsRef<Path>) -> Result<Self> {
        Self::resolve_all([name])
    }

    /// Finds the inputs that some names stand for, and checks that all are there.
    ///
    /// A name is, in this order: `-` for standard input; a file; a folder of parts; a
    /// [`name@N` spec](ShardSpec); a glob; or several of those joined by commas. Folders and globs
    /// go in name order, and leave out names that start with `.` or `_`, and companions such as
    /// `.idx` and `.mtd`. A missing shard of a numbered set is an error.
    pub fn resolve_all(names: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let mut inputs = Vec::new();
        for name in names {
            inputs.append(&mut find(name.as_ref())?);
        }
        Ok(Self(inputs.into()))
    }

    /// The stored bytes of all inputs, unless one is a pipe.
    pub fn size(&self) -> Option<u64> {
        self.iter().map(Input::size).sum()
    }

    /// The same inputs with each pipe [spooled](Input::spooled), so that they can be read again.
    pub fn spooled(&self, context: &Context) -> Result<Self> {
        self.iter().map(|input| input.spooled(context)).collect()
    }

    /// A digest of each input's size and of 16 samples of 4 KiB spread over it, unless one is a
    /// pipe. It is the same for a copy elsewhere, and in every release.
    ///
    /// An edit that keeps a large file's size can escape it; [`Input::modified`] notices those.
    pub fn fingerprint(&self) -> Result<Option<u64>> {
        const SAMPLE: u64 = 4096;
        const SAMPLES: u64 = 16;
        let mut digest = Fnv::default();
        let mut sample = [0; SAMPLE as usize];
        for input in self.iter() {
            let Some(size) = input.size() else { return Ok(None) };
            digest.write(&size.to_le_bytes());
            let bytes = input.open_at()?;
            let sample = &mut sample[..size.min(SAMPLE) as usize];
            let last = size - sample.len() as u64;
            let steps = last.div_ceil(SAMPLE).clamp(1, SAMPLES - 1);
            for step in 0..=steps {
                let offset = (u128::from(last) * u128::from(step) / u128::from(steps)) as u64;
                let read = bytes.read_exact_at(sample, offset);
                read.map_err(|error| Error::from(error).in_file(input.name()))?;
                digest.write(sample);
            }
        }
        Ok(Some(digest.finish()))
    }
}

impl Deref for InputSet {
    type Target = [Input];

    fn deref(&self) -> &[Input] {
        &self.0
    }
}

impl From<Input> for InputSet {
    fn from(input: Input) -> Self {
        Self(Arc::new([input]))
    }
}

impl FromIterator<Input> for InputSet {
    fn from_iter<I: IntoIterator<Item = Input>>(inputs: I) -> Self {
        Self(inputs.into_iter().collect())
    }
}

/// FNV-1a. The standard library's hashers may change between releases.
struct Fnv(u64);

impl Default for Fnv {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl Hasher for Fnv {
    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

fn find(name: &Path) -> Result<Vec<Input>> {
    let text = name.to_str().unwrap_or_default();
    if text == "-" {
        Ok(vec![Input::stdin()])
    } else if name.is_dir() {
        folder_parts(name)
    } else if name.exists() {
        Ok(vec![Input::from_path(name)?])
    } else if text.contains(',') && !text.split(',').any(str::is_empty) {
        let sets = text.split(',').map(|part| find(part.as_ref()));
        Ok(sets.collect::<Result<Vec<_>>>()?.concat())
    } else if let Some(spec) = ShardSpec::parse(name) {
        (0..spec.count()).map(|index| shard(&spec, index)).collect()
    } else if text.contains(['*', '?', '[']) {
        glob_matches(text)
    } else {
        Ok(vec![Input::from_path(name)?])
    }
}

fn shard(spec: &ShardSpec, index: u64) -> Result<Input> {
    let spellings = [spec.path(index), spec.padded_path(index, 5)];
    let path = spellings.iter().find(|path| path.exists());
    Input::from_path(path.ok_or_else(|| missing_shard(spec, index))?)
}

fn missing_shard(spec: &ShardSpec, index: u64) -> Error {
    Error::new(ErrorKind::NotFound, format!("shard {index} of {} is missing", spec.count()))
        .in_file(spec.path(index).display())
}

fn folder_parts(folder: &Path) -> Result<Vec<Input>> {
    let entries = folder.read_dir().and_then(|entries| entries.map(|e| Ok(e?.path())).collect());
    let paths = entries.map_err(|error| Error::from(error).in_file(folder.display()))?;
    let parts = parts_among(paths, |_| true)?;
    if parts.is_empty() {
        let error = Error::new(ErrorKind::NotFound, "the folder holds no data file");
        return Err(error.in_file(folder.display()));
    }
    Ok(parts)
}

fn glob_matches(text: &str) -> Result<Vec<Input>> {
    let invalid = |error: glob::PatternError| Error::new(ErrorKind::Usage, error.msg).in_file(text);
    let pattern = glob::Pattern::new(text.trim_start_matches("./")).map_err(invalid)?;
    let paths = glob::glob_with(text, GLOB_RULES).map_err(invalid)?.map(|path| {
        path.map_err(|error| {
            let name = error.path().display().to_string();
            Error::from(std::io::Error::from(error)).in_file(name)
        })
    });
    let parts = parts_among(paths.collect::<Result<_>>()?, |path| pattern.matches_path(path))?;
    if parts.is_empty() {
        return Err(Error::new(ErrorKind::NotFound, "no file matches").in_file(text));
    }
    Ok(parts)
}

/// The data files among `paths`, and in the folders among them.
fn parts_among(mut paths: Vec<PathBuf>, asked_for: impl Fn(&Path) -> bool) -> Result<Vec<Input>> {
    paths.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let has_suffix = |suffix| name.strip_suffix(suffix).is_some_and(|stem| stem.ends_with('.'));
        !name.starts_with(['.', '_']) && !COMPANIONS.into_iter().any(has_suffix)
    });
    paths.sort();
    check_numbered_sets(&paths, asked_for)?;
    let mut parts = Vec::with_capacity(paths.len());
    for path in paths {
        match path.is_dir() {
            true => parts.append(&mut folder_parts(&path)?),
            false => parts.push(Input::from_path(path)?),
        }
    }
    Ok(parts)
}

/// Fails if a shard that was asked for is absent from a set that some of `paths` belong to.
fn check_numbered_sets(paths: &[PathBuf], asked_for: impl Fn(&Path) -> bool) -> Result<()> {
    // A glob may pick a few shards of a set whose declared size is absurd.
    const MOST_CHECKED: u64 = 1 << 20;
    let mut sets: HashMap<ShardSpec, HashSet<u64>> = HashMap::new();
    for (spec, index) in paths.iter().filter_map(|path| ShardSpec::of_shard(path)) {
        sets.entry(spec).or_default().insert(index);
    }
    let missing = sets.iter().filter_map(|(spec, present)| {
        let is_missing = |index: &u64| !present.contains(index) && asked_for(&spec.path(*index));
        Some((spec, (0..spec.count().min(MOST_CHECKED)).find(is_missing)?))
    });
    match missing.min_by_key(|(spec, index)| spec.path(*index)) {
        Some((spec, index)) => Err(missing_shard(spec, index)),
        None => Ok(()),
    }
}
