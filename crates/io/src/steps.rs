//! Putting a whole new set, which lies under hidden names, in the place of the old one.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::io::Write;

use crate::location::is_denied;
use crate::overwrite::without_numbers;
use crate::remote::request_each;
use crate::store::{hidden_name, is_hidden};
use crate::{Context, Error, ErrorKind, Location, Result, marker};

/// What a marker lists, in the order in which it is done.
#[derive(Default)]
pub(crate) struct Steps {
    pub(crate) removals: Vec<Location>,
    pub(crate) moves: Vec<(Location, Location)>,
    /// Whether the moves are copies. An old file may then be at a target, so that only a hidden one
    /// that is still there can show that nothing is lost.
    pub(crate) copies: bool,
    /// What goes once all of the new set is in place.
    pub(crate) leftovers: Vec<Location>,
}

impl Steps {
    /// Writes the marker, so that it and the hidden files outlast a crash, and tries the first removal.
    pub(crate) fn begin(&self, marker: &Location, context: &Context) -> Result<()> {
        // A marker that could not be removed again would block a set that is whole.
        marker.attempt(|store, _| store.remove(marker.sibling(hidden_name()).key()))?;
        self.write(marker, context)?;
        sync_folders(self.moves.iter().map(|(from, _)| from).chain([marker]), context)?;
        // Only a refusal is sure to have removed nothing. Other failures are met again in their turn.
        let first = self.removals.first();
        first.and_then(|old| remove(old).err()).filter(is_denied).map_or(Ok(()), Err)
    }

    fn write(&self, marker: &Location, context: &Context) -> Result<()> {
        marker.attempt(|store, key| {
            let mut draft = store.create(key, false)?;
            draft.write_all(&self.encode(marker))?;
            draft.flush()?;
            draft.close(context.syncs())?;
            draft.commit(key)
        })
    }

    /// The steps that an interrupted run has not taken.
    pub(crate) fn remaining(mut self) -> Result<Self> {
        let all = std::mem::take(&mut self.moves);
        let is_waiting =
            |(from, _): &(Location, _)| from.attempt(|store, key| store.is_waiting(key));
        let is_remote = all.iter().any(|(from, _)| from.store().is_remote());
        let waiting = request_each(is_remote, &all, is_waiting)?;
        // The removals come before the first move, and that before any other.
        let has_moved = waiting.first() == Some(&false);
        for ((from, to), is_waiting) in all.into_iter().zip(waiting) {
            if is_waiting {
                self.moves.push((from, to));
                continue;
            }
            let is_safe =
                if self.copies { from.is_file()? } else { has_moved && to.find()?.is_some() };
            if !is_safe {
                return Err(Error::new(ErrorKind::NotFound, format!("the new {to} is gone"))
                    .in_file(from)
                    .with_hint("write the output again"));
            }
            self.removals.clear();
            self.leftovers.push(from);
        }
        Ok(self)
    }

    /// Takes all steps, and removes the marker.
    pub(crate) fn complete(self, marker: &Location, context: &Context) -> Result<()> {
        self.take(marker, context)
            .map_err(|error| error.with_hint(marker::how_to_finish(marker)))?;
        sync_folders([marker], context).map_err(not_synced)
    }

    fn take(self, marker: &Location, context: &Context) -> Result<()> {
        let Self { removals, moves, copies, mut leftovers } = self;
        let place = if copies { copy } else { rename };
        in_order(&removals, |old| old, remove)?;
        let (first, others) = moves.split_at(moves.len().min(1));
        for moves in [first, others] {
            in_order(moves, |(_, to)| to, |(from, to)| place(from, to))?;
        }
        sync_folders(moves.iter().map(|(_, to)| to).chain([marker]), context)?;
        if copies {
            leftovers.extend(moves.into_iter().map(|(from, _)| from));
            Self { leftovers: leftovers.clone(), ..Self::default() }.write(marker, context)?;
        }
        remove_all(leftovers)?;
        remove(marker)
    }

    /// The hidden files that these steps name.
    pub(crate) fn into_hidden(self) -> Vec<Location> {
        let named = self.moves.into_iter().map(|(from, _)| from).chain(self.leftovers);
        named.filter(|file| is_hidden(file.key())).collect()
    }
}

/// Takes steps in order, but in a remote store those for files that differ only by a number at once.
fn in_order<T: Sync>(
    steps: &[T],
    file: impl Fn(&T) -> &Location,
    take: impl Fn(&T) -> Result<()> + Sync,
) -> Result<()> {
    let mut runs = steps.chunk_by(|a, b| without_numbers(file(a)) == without_numbers(file(b)));
    runs.try_for_each(|run| request_each(file(&run[0]).store().is_remote(), run, &take).map(drop))
}

/// Removes files at once, and a folder after what is in it.
pub(crate) fn remove_all(mut files: Vec<Location>) -> Result<()> {
    let depth = |file: &Location| file.path().components().count();
    files.sort_by_key(|file| Reverse(depth(file)));
    let mut levels = files.chunk_by(|a, b| depth(a) == depth(b));
    levels.try_for_each(|level| request_each(level[0].store().is_remote(), level, remove).map(drop))
}

pub(crate) fn sync_folders<'a>(
    files: impl IntoIterator<Item = &'a Location>,
    context: &Context,
) -> Result<()> {
    let mut seen = HashSet::new();
    (files.into_iter().map(Location::folder))
        .filter(|folder| context.syncs() && seen.insert(folder.key().to_owned()))
        .try_for_each(|folder| folder.attempt(|store, key| store.sync(key)))
}

pub(crate) fn not_synced(error: Error) -> Error {
    error.with_hint("the output is whole, but may not outlast a crash of the machine")
}

pub(crate) fn rename(from: &Location, to: &Location) -> Result<()> {
    to.attempt(|store, key| store.rename(from.key(), key))
}

fn copy(from: &Location, to: &Location) -> Result<()> {
    to.attempt(|store, key| store.copy(from.key(), key))
}

pub(crate) fn remove(file: &Location) -> Result<()> {
    file.attempt(|store, key| store.remove(key))
}
