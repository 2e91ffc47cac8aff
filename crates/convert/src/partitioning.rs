//! Writing rows into `key=value` folders.
//!
//! The rows are sorted by their folder, on disk if need be, so one file is open at a time however
//! many partitions there are.

use std::collections::HashSet;
use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};

use feedline_columns::{
    Batch, Column, DataType, Field, Layout, Source, Strings, StringsBuilder, with_element,
};
use feedline_io::{Context, Error, ErrorKind, Location, Publication, Result};
use feedline_ops::Group;

use crate::format_name::format_suffix;
use crate::{Target, hive};

/// More folders than this come of a mistake, such as partitioning by an id.
const MOST_PARTITIONS: usize = 100_000;
/// What file systems allow a name, in bytes.
const LONGEST_NAME: usize = 255;

impl Target {
    pub(crate) fn write_partitions(&self, source: &dyn Source) -> Result<u64> {
        let (root, context) = (self.root(), self.context());
        let old = self.old_partition_files()?;
        let groups = self.groups(source)?;
        let suffix = format_suffix(root.path()).filter(|suffix| self.format().has_suffix(suffix));
        let suffix = suffix.or(self.format().suffixes().first().map(|&usual| usual.into()));
        let file = suffix.map_or("part".into(), |suffix| format!("part.{suffix}"));
        let name_of = |group: &Group| root.join(&*String::from_utf8_lossy(&group.name)).join(&file);
        self.check_all_are_replaced(&old, groups.iter().map(name_of))?;

        let mut publication = Publication::new(context);
        publication.name(root.clone());
        let replaced = old.clone();
        publication.replace_found(move || Ok(replaced));
        let set = Arc::new(Mutex::new(publication));
        let drafts = if root.is_folder()? { root.join(&file) } else { root.clone() };
        let mut rows = 0;
        for group in groups {
            let mut part = self.for_partition(name_of(&group), (Arc::clone(&set), drafts.clone()));
            part.expect_rows(group.rows);
            rows += part.write_scan(&group.schema, group.scan)?;
        }
        let mut set = set.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut *set, Publication::new(context)).publish()?;
        old.iter().for_each(|file| remove_empty_folders(file, &root));
        Ok(rows)
    }

    /// The folder, by a name that can have a sibling.
    fn root(&self) -> Location {
        let name = self.name();
        if name.file_name().is_empty() { name.canonical() } else { name.sibling(name.file_name()) }
    }

    fn groups(&self, source: &dyn Source) -> Result<Vec<Group>> {
        let schema = source.schema();
        let keys = self.options().partition_by.iter().map(|name| schema.find(name));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        schema.select(&keys)?.iter().try_for_each(check_key)?;
        // Files without a header would give that number to another column when they are read.
        let is_number = |&at: &usize| schema[at].name.parse::<u64>().is_ok();
        if self.is_verbatim() && keys.iter().any(is_number) {
            let error = self.refusal("a partition needs a name, and not a column's number");
            return Err(error.with_hint("give the column one with `rename=`"));
        }
        let label = self.needed_label().and_then(|name| schema.find(name).ok());
        let is_kept = |at: &usize| !keys.contains(at) || label == Some(*at);
        let kept = Vec::from_iter((0..schema.len()).filter(is_kept));
        if kept.is_empty() {
            return Err(self.refusal("`partition_by=` leaves no column for the files"));
        }
        let name = self.name().to_string();
        let admit = |count: usize| {
            if count <= MOST_PARTITIONS {
                return Ok(());
            }
            Err(Error::new(
                ErrorKind::Limit,
                format!("there are over {MOST_PARTITIONS} partitions"),
            )
            .in_file(&name)
            .with_hint("name columns with fewer distinct values in `partition_by=`"))
        };
        let lossy = self.options().lossy.then(|| self.context().clone());
        let folders = move |batch: &Batch| folders(batch, &keys, lossy.as_ref());
        feedline_ops::group(source, kept, folders, admit, self.context())
    }

    /// The data files of the set that is there now. A folder that holds anything else is refused.
    pub(crate) fn old_partition_files(&self) -> Result<Vec<Location>> {
        let (root, mut files) = (self.root(), Vec::new());
        if root.is_file()? {
            return Err(self.refusal("partitions need a folder, but this is a file"));
        }
        let mut folders = Vec::from_iter(root.is_folder()?.then(|| root.clone()));
        while let Some(folder) = folders.pop() {
            for entry in folder.list_data()? {
                let (name, is_folder) = (entry.file_name().to_string_lossy(), entry.is_folder()?);
                if is_folder && hive::parse(&name).is_some() {
                    folders.push(entry.clone());
                } else if name.starts_with(['.', '_']) || name.ends_with("_$folder$") {
                    continue;
                } else if is_folder || folder == root {
                    let error =
                        self.refusal(&format!("the folder holds {entry}, which is no partition"));
                    return Err(error.with_hint("name a folder of its own"));
                } else {
                    files.push(entry.clone());
                }
            }
        }
        Ok(files)
    }

    /// Whoever adds a day to a table must not lose the other days.
    fn check_all_are_replaced(
        &self,
        old: &[Location],
        new: impl Iterator<Item = Location>,
    ) -> Result<()> {
        let folders = HashSet::<Location>::from_iter(new.map(|name| name.folder()));
        let is_lost = |file: &&Location| {
            let name = file.file_name().to_string_lossy();
            let is_ours = name.starts_with("part-") && name.contains("-of-");
            !is_ours || !folders.contains(&file.folder())
        };
        let Some(lost) = old.iter().find(is_lost).filter(|_| !self.options().force) else {
            return Ok(());
        };
        Err(self
            .refusal(&format!("the new set would replace all that is there, such as {lost}"))
            .with_hint("name another folder, or add `force=true`"))
    }
}

fn check_key(field: &Field) -> Result<()> {
    let is_single = matches!(field.layout, Layout::Dense(_)) && field.layout.width() == Some(1);
    if is_single && !field.data_type.is_nested() {
        return Ok(());
    }
    let message = format!("`partition_by=` needs one value a row, not {}", field.describe());
    Err(Error::new(ErrorKind::Schema, message).in_column(&field.name))
}

/// The path of each row's folder, such as `year=2026/month=1/`. `lossy` is told of what is lost.
fn folders(batch: &Batch, keys: &[usize], lossy: Option<&Context>) -> Result<Strings> {
    let texts = keys.iter().map(|&at| {
        texts_of(&batch.columns()[at]).map_err(|error| batch.locate_in_column(at, error))
    });
    let texts = texts.collect::<Result<Vec<_>>>()?;
    let (mut paths, mut path, mut has_empty) = (StringsBuilder::new(), Vec::new(), false);
    for row in 0..batch.rows() {
        path.clear();
        for (&at, texts) in keys.iter().zip(&texts) {
            let (key, start) = (&batch.schema()[at].name, path.len());
            let mut value = batch.columns()[at].is_valid(row).then(|| texts.get(row));
            has_empty |= value.take_if(|value| value.is_empty()).is_some();
            if has_empty && lossy.is_none() {
                // One folder `key=` keeps Spark and Hive from reading the whole table.
                let error = Error::new(ErrorKind::Value, "an empty text cannot name a partition")
                    .with_hint("`lossy=true` makes it null, as Spark does");
                return Err(batch.locate(row, error.in_column(key)));
            }
            hive::append(key, value, &mut path);
            if path.len() - start > LONGEST_NAME + 1 {
                let message = format!("a folder's name cannot have over {LONGEST_NAME} bytes");
                return Err(batch.locate(row, Error::new(ErrorKind::Value, message).in_column(key)));
            }
        }
        paths.push(&path);
    }
    if let Some(context) = lossy.filter(|_| has_empty) {
        context.note("empty texts went into the partition of nulls");
    }
    Ok(paths.finish())
}

fn texts_of(column: &Column) -> Result<Strings> {
    let (mut texts, mut text) = (StringsBuilder::new(), Vec::new());
    with_element!(column.data_type(), T => for number in column.values().as_slice::<T>().unwrap_or_default() {
        text.clear();
        write!(text, "{number:?}")?;
        texts.push(&text);
    }, _ => for value in column.cast(DataType::Text)?.values().as_strings().into_iter().flat_map(Strings::iter) {
        text.clear();
        text.extend_from_slice(value);
        // Spark takes only this spelling for a timestamp.
        if matches!(column.data_type(), DataType::Timestamp(..)) {
            text.iter_mut().filter(|byte| **byte == b'T').for_each(|byte| *byte = b' ');
        }
        texts.push(&text);
    });
    Ok(texts.finish())
}

/// A store removes a folder only if it is empty, and one that stays does no harm.
fn remove_empty_folders(file: &Location, root: &Location) {
    let mut folders = file.path().ancestors().skip(1).take_while(|folder| *folder != root.path());
    let _ = folders.try_for_each(|folder| file.store().remove(folder.as_os_str()));
}
