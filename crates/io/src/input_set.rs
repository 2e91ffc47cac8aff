//! From what a user types to a list of inputs.

use std::collections::{BTreeMap, HashSet};
use std::hash::Hasher;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Context, Error, ErrorKind, Input, Result, ShardSpec, ShardWriter};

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
        let mut search = Search { most_missing: 0, ..Search::default() };
        names.into_iter().try_for_each(|name| search.find(name.as_ref()))?;
        Ok(Self(search.inputs.into()))
    }

    /// As [`resolve`](Self::resolve), but goes on past missing shards, and gives an error for each.
    /// More than a thousand end the search.
    pub fn resolve_present(name: impl AsRef<Path>) -> Result<(Self, Vec<Error>)> {
        let mut search = Search { most_missing: 1000, ..Search::default() };
        search.find(name.as_ref())?;
        Ok((Self(search.inputs.into()), search.missing))
    }

    /// Notes a file that is given twice, and a set of which some shards are given but not all.
    ///
    /// Either may be meant. But when a shell expands a glob, only this shows a missing shard.
    #[doc(hidden)]
    pub fn note_irregularities(&self, context: &Context) {
        let (paths, mut seen) = (|| self.iter().filter_map(Input::path), HashSet::new());
        if let Some(path) = paths().find(|path| !seen.insert(*path)) {
            context.note(format!("{} is given more than once", path.display()));
        }
        for (spec, given) in shard_sets(paths()) {
            let first_absent = (0..spec.count()).find(|index| !given.contains(index));
            if let Some(absent) = first_absent.filter(|_| given.len() > 1) {
                let (given, all, absent) = (given.len(), spec.count(), spec.path(absent));
                let absent = absent.display();
                context.note(format!("only {given} of {all} shards are given, and not {absent}"));
            }
        }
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

#[derive(Default)]
struct Search {
    inputs: Vec<Input>,
    missing: Vec<Error>,
    most_missing: usize,
}

impl Search {
    fn find(&mut self, name: &Path) -> Result<()> {
        let text = name.to_str().unwrap_or_default();
        if text == "-" {
            self.inputs.push(Input::stdin());
            Ok(())
        } else if name.exists() {
            self.add(name)
        } else if text.contains(',') && !text.split(',').any(str::is_empty) {
            text.split(',').try_for_each(|part| self.find(part.as_ref()))
        } else if let Some(spec) = ShardSpec::parse(name) {
            let found = (0..spec.count()).try_for_each(|index| self.add_shard(&spec, index));
            found.map_err(|error| suggest_count(error, name, &spec))
        } else if text.contains(['*', '?', '[']) {
            self.add_matches(text)
        } else {
            self.add(name)
        }
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        if !path.is_dir() {
            self.inputs.push(Input::from_path(path)?);
            return Ok(());
        }
        let entries = path.read_dir().and_then(|entries| entries.map(|e| Ok(e?.path())).collect());
        let paths = entries.map_err(|error| Error::from(error).in_file(path.display()))?;
        let none = Error::new(ErrorKind::NotFound, "the folder holds no data file");
        self.add_parts(paths, |_| true, none.in_file(path.display()))
    }

    fn add_shard(&mut self, spec: &ShardSpec, index: u64) -> Result<()> {
        let spellings = [spec.path(index), spec.padded_path(index, 5)];
        match spellings.iter().find(|path| path.exists()) {
            Some(path) => self.add(path),
            None => self.miss(spec, index),
        }
    }

    fn miss(&mut self, spec: &ShardSpec, index: u64) -> Result<()> {
        let message = format!("shard {index} of {} is missing", spec.count());
        self.missing
            .push(Error::new(ErrorKind::NotFound, message).in_file(spec.path(index).display()));
        if self.missing.len() > self.most_missing { Err(self.missing.remove(0)) } else { Ok(()) }
    }

    fn add_matches(&mut self, text: &str) -> Result<()> {
        let invalid =
            |error: glob::PatternError| Error::new(ErrorKind::Usage, error.msg).in_file(text);
        let pattern = glob::Pattern::new(text.trim_start_matches("./")).map_err(invalid)?;
        let paths = glob::glob_with(text, GLOB_RULES).map_err(invalid)?.map(|path| {
            path.map_err(|error| {
                let name = error.path().display().to_string();
                Error::from(std::io::Error::from(error)).in_file(name)
            })
        });
        let none = Error::new(ErrorKind::NotFound, "no file matches").in_file(text);
        self.add_parts(paths.collect::<Result<_>>()?, |path| pattern.matches_path(path), none)
    }

    /// Adds the data files among `paths`, and in the folders among them, or fails with `none`.
    fn add_parts(
        &mut self,
        mut paths: Vec<PathBuf>,
        asked_for: impl Fn(&Path) -> bool,
        none: Error,
    ) -> Result<()> {
        // A glob may pick a few shards of a set whose declared size is absurd.
        const MOST_CHECKED: u64 = 1 << 20;
        paths.retain(|path| is_data(path));
        paths.sort();
        for (spec, present) in &shard_sets(paths.iter().map(PathBuf::as_path)) {
            (0..spec.count().min(MOST_CHECKED))
                .filter(|index| !present.contains(index) && asked_for(&spec.path(*index)))
                .try_for_each(|index| self.miss(spec, index))?;
        }
        if paths.is_empty() { Err(none) } else { paths.iter().try_for_each(|path| self.add(path)) }
    }
}

fn suggest_count(error: Error, name: &Path, asked: &ShardSpec) -> Error {
    let shards = ShardWriter::existing_shards(name).unwrap_or_default();
    let sets = shard_sets(shards.iter().map(PathBuf::as_path));
    match sets.keys().find(|set| set.count() != asked.count()) {
        Some(set) => error.with_hint(format!("there are shards of a set of {}", set.count())),
        None => error,
    }
}

/// The indexes of each set's shards among `paths`.
fn shard_sets<'a>(paths: impl Iterator<Item = &'a Path>) -> BTreeMap<ShardSpec, HashSet<u64>> {
    let mut sets: BTreeMap<_, HashSet<_>> = BTreeMap::new();
    for (spec, index) in paths.filter_map(ShardSpec::of_shard) {
        sets.entry(spec).or_default().insert(index);
    }
    sets
}

fn is_data(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has_suffix = |suffix| name.strip_suffix(suffix).is_some_and(|stem| stem.ends_with('.'));
    !name.starts_with(['.', '_']) && !COMPANIONS.into_iter().any(has_suffix)
}
