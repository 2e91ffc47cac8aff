//! Making finished files appear.

use std::collections::HashSet;
use std::fmt;
use std::io::Write;
use std::sync::Mutex;

use feedline_core::lock;

use crate::location::{is_denied, probe_all};
use crate::marker::{self, Steps};
use crate::output::NewFile;
use crate::overwrite::without_numbers;
use crate::process_owned::ProcessOwned;
use crate::remote::request_each;
use crate::store::{hidden_name, is_hidden};
use crate::{Context, Entry, Error, ErrorKind, Location, Result};

/// An [`Output`](crate::Output) that is complete and closed, but not yet visible. Dropping it
/// discards it.
#[must_use = "add it to a `Publication`, or it is discarded"]
pub struct Staged(Option<StagedFile>);

struct StagedFile {
    content: StagedBytes,
    target: Location,
}

enum StagedBytes {
    Draft(ProcessOwned<NewFile>),
    Stored(Location),
}

impl Staged {
    pub(crate) fn written(file: Option<NewFile>) -> Self {
        Self(file.map(|file| StagedFile {
            target: file.target.clone(),
            content: StagedBytes::Draft(ProcessOwned::new(file)),
        }))
    }

    /// A whole file that another process has left under a hidden name, to be moved to `target`. It
    /// is never discarded.
    pub fn stored(hidden: Location, target: Location) -> Self {
        Self(Some(StagedFile { content: StagedBytes::Stored(hidden), target }))
    }

    /// Changes the name under which the file will appear: in its folder, or in one within that,
    /// which is made if need be.
    pub fn rename(self, target: impl Into<Location>) -> Self {
        Self(self.0.map(|member| StagedFile { target: target.into(), ..member }))
    }
}

impl fmt::Debug for Staged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Staged").field(&self.0.as_ref().map(|member| &member.target)).finish()
    }
}

/// Files of one store that appear together, such as shards, or data with its index.
///
/// One file that makes nothing stale appears in one step. For any more, these are the steps:
///
/// 1. The new files are stored whole but unseen: under hidden names, or as uploads that lack only
///    their last request.
/// 2. A marker, `NAME.feedline-unfinished`, lists the steps to come. While it is there, reading the
///    folder or a glob is an error.
/// 3. The old files are removed, with Hadoop's `.NAME.crc` of each.
/// 4. The new ones are moved into place, and the marker is removed.
///
/// So old and new files are never seen together, and one of the two sets is always whole. After a
/// failure or a kill, [`resume`](Self::resume) takes the remaining steps.
#[must_use = "nothing appears before `publish`"]
pub struct Publication {
    name: Option<Location>,
    files: Vec<StagedFile>,
    descriptions: Vec<StagedFile>,
    stale: Vec<Location>,
    replaced: Vec<FindOld>,
    stale_descriptions: Vec<Location>,
    context: Context,
}

type FindOld = Box<dyn FnOnce() -> Result<Vec<Location>> + Send + Sync>;

impl Publication {
    /// An empty set.
    pub fn new(context: &Context) -> Self {
        Self {
            name: None,
            files: Vec::new(),
            descriptions: Vec::new(),
            stale: Vec::new(),
            replaced: Vec::new(),
            stale_descriptions: Vec::new(),
            context: context.clone(),
        }
    }

    /// Names the set, and so its marker. It is that of the first file unless this is called.
    pub fn name(&mut self, name: Location) {
        self.name = Some(name);
    }

    /// Adds a file. Files appear in the order in which they were added, so add an index after its data.
    pub fn add(&mut self, file: Staged) {
        self.files.extend(file.0);
    }

    /// Adds a file without which the others would be read wrongly. It appears before them.
    pub fn add_description(&mut self, file: Staged) {
        self.descriptions.extend(file.0);
    }

    /// Adds a file that the new set makes stale, such as an index. It need not exist.
    pub fn remove(&mut self, path: impl Into<Location>) {
        self.stale.push(path.into());
    }

    /// As [`remove`](Self::remove), for a description: it goes only after the old data.
    pub fn remove_description(&mut self, path: impl Into<Location>) {
        self.stale_descriptions.push(path.into());
    }

    /// Removes the data of the old set, which is listed once no other run can add to it. A folder
    /// must come after its files. The first file lends its permissions to new ones of other names.
    pub fn replace_found(
        &mut self,
        find: impl FnOnce() -> Result<Vec<Location>> + Send + Sync + 'static,
    ) {
        self.replaced.push(Box::new(find));
    }

    pub(crate) fn append(&mut self, other: Self) {
        self.files.extend(other.files);
        self.descriptions.extend(other.descriptions);
        self.stale.extend(other.stale);
        self.replaced.extend(other.replaced);
        self.stale_descriptions.extend(other.stale_descriptions);
    }

    /// The marker of the set of this name. While it exists, the hidden files are the only whole copy.
    pub fn marker_of(name: &Location) -> Location {
        name.with_suffix(marker::SUFFIX)
    }

    /// Makes the files appear. If only the sync of their folder fails, they are all there.
    pub fn publish(mut self) -> Result<()> {
        let first = self.files.iter().chain(&self.descriptions).next().map(|first| &first.target);
        let Some(marker) = self.name.as_ref().or(first).map(Self::marker_of) else { return Ok(()) };
        for member in self.files.iter_mut().chain(&mut self.descriptions) {
            if let StagedBytes::Draft(file) = &mut member.content {
                // This may take long, and a signal does not interrupt what follows the lock.
                member.target.attempt(|_, _| file.get()?.draft.settle())?;
            }
            if member.target.with_key(marker.key()) != marker {
                let message = "outputs that appear together must be in one store";
                return Err(Error::new(ErrorKind::Usage, message).in_file(&member.target));
            }
        }
        let _turn = marker.store().lock(marker.folder().key());
        let removals = self.old_files()?;
        let Self { files, mut descriptions, context, .. } = self;
        descriptions.extend(files);
        let mut members = descriptions;
        let earlier = marker.is_file()?.then(|| Steps::read(&marker, &context)).transpose()?;
        if members.len() == 1 && removals.is_empty() && earlier.is_none() {
            let StagedFile { content, target } = members.remove(0);
            content.put_at(&target)?;
            return sync_folders([&target], &context).map_err(not_synced);
        }
        let hidden = Hidden::default();
        let steps = Steps { removals, moves: hidden.put_all(members)? };
        if let Err(error) = begin(&steps, &marker, &context) {
            // The old set is untouched, unless an earlier run has begun on it.
            if earlier.is_some() || marker.is_file().unwrap_or(true) && remove(&marker).is_err() {
                hidden.keep();
            }
            return Err(error);
        }
        hidden.keep();
        complete(&steps, &marker, &context)?;
        // These were the whole copy until now.
        let superseded = earlier.iter().flat_map(|steps| &steps.moves).map(|(from, _)| from);
        let superseded = superseded.filter(|from| is_hidden(from.key()));
        request_each(marker.store().is_remote(), superseded, remove).map(drop)
    }

    /// Takes the remaining steps of a publication that was interrupted, given its marker or name.
    pub fn resume(marker: impl Into<Location>, context: &Context) -> Result<()> {
        let mut marker = marker.into();
        if !marker.key().as_encoded_bytes().ends_with(marker::SUFFIX.as_bytes()) {
            marker = Self::marker_of(&marker);
        }
        let _turn = marker.store().lock(marker.folder().key());
        let Steps { mut removals, moves: all } = Steps::read(&marker, context)?;
        let is_waiting =
            |(from, _): &(Location, _)| from.attempt(|store, key| store.is_waiting(key));
        let waiting = request_each(marker.store().is_remote(), &all, is_waiting)?;
        // The removals come before the first move, and that before any other.
        let has_moved = waiting.first() == Some(&false);
        let mut moves = Vec::new();
        for ((from, to), is_waiting) in all.into_iter().zip(waiting) {
            if is_waiting {
                moves.push((from, to));
            } else if has_moved && to.find()?.is_some() {
                removals.clear();
            } else {
                return Err(Error::new(ErrorKind::NotFound, format!("the new {to} is gone"))
                    .in_file(from)
                    .with_hint("write the output again"));
            }
        }
        complete(&Steps { removals, moves }, &marker, context)
    }

    /// The files to remove, in order. Each new file takes the permissions of the one it replaces.
    fn old_files(&mut self) -> Result<Vec<Location>> {
        let found = self.replaced.drain(..).map(|find| find());
        let replaced = found.collect::<Result<Vec<_>>>()?.concat();
        let targets = |members: &[StagedFile]| -> Vec<Location> {
            members.iter().rev().map(|member| member.target.clone()).collect()
        };
        let data = [&replaced[..], &targets(&self.files)].concat();
        let descriptions = [&self.stale_descriptions[..], &targets(&self.descriptions)].concat();
        // A checksum goes just before its file, and an index before its data.
        let all = self.stale.iter().chain(&data).chain(&descriptions);
        let mut seen = HashSet::new();
        let all = all.flat_map(|file| [checksum_of(file), file.clone()]);
        let all = Vec::from_iter(all.filter(|file| seen.insert(file.key().to_owned())));
        let entries = probe_all(&all)?.into_iter().map(|(entry, _)| entry);
        // A link that leads nowhere has no entry.
        let found =
            all.into_iter().zip(entries).filter(|(at, entry)| entry.is_some() || at.is_link());
        let (mut old, mut files) = (Vec::new(), HashSet::new());
        for (file, entry) in found {
            file.attempt(|store, key| store.check_writable(key))?;
            files.extend(matches!(entry, Some(Entry::File(_))).then(|| file.key().to_owned()));
            old.push(file);
        }
        let model = replaced.iter().find(|old| files.contains(old.key()));
        for StagedFile { content, target } in self.files.iter_mut().chain(&mut self.descriptions) {
            let StagedBytes::Draft(file) = content else { continue };
            let own = files.contains(target.key()).then_some(&*target);
            target.attempt(|_, _| match (file.get()?, own.or(model)) {
                (file, Some(old)) if !file.stays_private => file.draft.inherit(old.key()),
                _ => Ok(()),
            })?;
        }
        // The last old file can stay until the first new one takes its place.
        let first = self.descriptions.iter().chain(&self.files).next().map(|first| &first.target);
        if let Some(first) = first.filter(|&first| old.last() == Some(first))
            && first.probe_in(None)? != Some(Entry::Folder)
        {
            old.pop();
        }
        Ok(old)
    }
}

impl fmt::Debug for Publication {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.files.iter().map(|member| &member.target)).finish()
    }
}

impl StagedBytes {
    fn put_at(self, place: &Location) -> Result<()> {
        let file = match self {
            Self::Draft(file) => file.into_inner()?,
            Self::Stored(from) => return rename(&from, place),
        };
        if file.location == *place {
            return place.attempt(|_, key| file.draft.commit(key));
        }
        let hidden = Hidden::default();
        rename(&hidden.put(file)?, place)?;
        hidden.keep();
        Ok(())
    }
}

/// New files under hidden names, which are removed again unless they are kept.
#[derive(Default)]
struct Hidden(Mutex<Vec<Location>>);

impl Hidden {
    fn put(&self, file: NewFile) -> Result<Location> {
        let proposed = file.location.sibling(hidden_name());
        let key = file.target.attempt(|_, _| file.draft.hide(proposed.key()));
        // A request that failed may still have been obeyed.
        let place = proposed.with_key(key.as_deref().unwrap_or(proposed.key()));
        lock(&self.0).push(place.clone());
        key.map(|_| place)
    }

    fn put_all(&self, members: Vec<StagedFile>) -> Result<Vec<(Location, Location)>> {
        let is_remote = members.iter().any(|member| member.target.store().is_remote());
        request_each(is_remote, members, |StagedFile { content, target }| match content {
            StagedBytes::Draft(file) => Ok((self.put(file.into_inner()?)?, target)),
            StagedBytes::Stored(from) => Ok((from, target)),
        })
    }

    fn keep(&self) {
        lock(&self.0).clear();
    }
}

impl Drop for Hidden {
    fn drop(&mut self) {
        let files = std::mem::take(&mut *lock(&self.0));
        let is_remote = files.iter().any(|file| file.store().is_remote());
        let _ = request_each(is_remote, &files, |file| Ok(remove(file).is_ok()));
    }
}

/// Takes steps in order, but in a remote store those for files that differ only by a number at once.
fn take_steps<T: Sync>(
    steps: &[T],
    file: impl Fn(&T) -> &Location,
    take: impl Fn(&T) -> Result<()> + Sync,
) -> Result<()> {
    let mut runs = steps.chunk_by(|a, b| without_numbers(file(a)) == without_numbers(file(b)));
    runs.try_for_each(|run| request_each(file(&run[0]).store().is_remote(), run, &take).map(drop))
}

/// Writes the marker, so that it and the hidden files outlast a crash, and tries the first removal.
fn begin(steps: &Steps, marker: &Location, context: &Context) -> Result<()> {
    marker.attempt(|store, key| {
        // A marker that could not be removed again would block a set that is whole.
        store.remove(marker.sibling(hidden_name()).key())?;
        let mut draft = store.create(key, false)?;
        draft.write_all(&steps.encode(marker))?;
        draft.flush()?;
        draft.close(context.syncs())?;
        draft.commit(key)
    })?;
    sync_folders(steps.moves.iter().map(|(from, _)| from).chain([marker]), context)?;
    // Only a refusal is sure to have removed nothing. Other failures are met again in their turn.
    steps.removals.first().and_then(|old| remove(old).err()).filter(is_denied).map_or(Ok(()), Err)
}

fn complete(steps: &Steps, marker: &Location, context: &Context) -> Result<()> {
    let targets = steps.moves.iter().map(|(_, to)| to);
    let move_all = |moves| take_steps(moves, |(_, to)| to, |(from, to)| rename(from, to));
    // The first move shows `resume` that the removals are over.
    let (first, others) = steps.moves.split_at(steps.moves.len().min(1));
    take_steps(&steps.removals, |old| old, remove)
        .and_then(|()| [first, others].into_iter().try_for_each(move_all))
        .and_then(|()| sync_folders(targets.chain([marker]), context))
        .and_then(|()| remove(marker))
        .map_err(|error| error.with_hint(marker::how_to_finish(marker)))?;
    sync_folders([marker], context).map_err(not_synced)
}

fn sync_folders<'a>(
    files: impl IntoIterator<Item = &'a Location>,
    context: &Context,
) -> Result<()> {
    let mut seen = HashSet::new();
    (files.into_iter().map(Location::folder))
        .filter(|folder| context.syncs() && seen.insert(folder.key().to_owned()))
        .try_for_each(|folder| folder.attempt(|store, key| store.sync(key)))
}

fn not_synced(error: Error) -> Error {
    error.with_hint("the output is whole, but may not outlast a crash of the machine")
}

fn rename(from: &Location, to: &Location) -> Result<()> {
    to.attempt(|store, key| store.rename(from.key(), key))
}

fn remove(file: &Location) -> Result<()> {
    file.attempt(|store, key| store.remove(key))
}

/// Hadoop refuses a file whose old checksum is still there.
fn checksum_of(file: &Location) -> Location {
    file.sibling(format!(".{}.crc", file.file_name().display()))
}
