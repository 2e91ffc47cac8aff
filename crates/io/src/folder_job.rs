//! A folder of parts that many processes write, and that appears as a whole.

use std::collections::HashSet;

use crate::remote::request_each;
use crate::{
    Context, Entry, Error, ErrorKind, Location, Output, Publication, Result, Staged, marker,
};

const SUCCESS: &str = "_SUCCESS";

/// One write of a cluster, such as Spark's, to a folder.
///
/// The driver [starts](Self::start) it. Each attempt of a task then writes a file under a name of its
/// own in the staging folder. The driver [commits](Self::commit) one attempt for each task, by a
/// [`Publication`], and the parts get Spark's names.
#[derive(Clone, Debug)]
pub struct FolderJob {
    /// Where the parts will be.
    pub folder: Location,
    /// What tells this job's parts from any other's.
    pub id: String,
    /// The end of each part's name.
    pub suffix: String,
    /// Whether the parts that are there are replaced, and not added to.
    pub overwrite: bool,
    /// Whether a file beside the folder describes all its parts, so that none can be added.
    pub is_described: bool,
}

/// Where the tasks of a [`FolderJob`] write.
#[derive(Clone, Debug)]
pub struct Staging {
    /// A hidden folder.
    pub folder: Location,
    /// Whether the job's own folder was not there before.
    pub is_new: bool,
}

impl FolderJob {
    /// Checks the folder, and makes a hidden one.
    pub fn start(&self) -> Result<Staging> {
        let (folder, found) = (&self.folder, self.folder.find()?);
        let is_file = found.as_ref().is_some_and(|found| *found != Entry::Folder);
        let old = if is_file { vec![folder.clone()] } else { listed(folder)? };
        if self.overwrite {
            old_files(folder)?;
        } else if self.is_described && !old.is_empty() {
            let error = usage(
                "parts that are described together, as a matrix's are, cannot be appended to",
            );
            return Err(error.in_file(folder).with_hint("overwrite it"));
        } else if is_file {
            return Err(usage("this is a file, so no part can be added to it").in_file(folder));
        }
        let name = format!("_temporary-{}", self.id);
        let staging = if is_file { folder.sibling(name) } else { folder.join(name) };
        // Only the driver makes it, so a task that outlives the job cannot bring it back.
        let made = staging.local_path().map_or(Ok(()), std::fs::create_dir_all);
        made.map_err(|error| Error::from(error).in_file(folder))?;
        Ok(Staging { folder: staging, is_new: found.is_none() })
    }

    /// Publishes the named attempt of each numbered task from the staging folder, and any description.
    pub fn commit(
        &self,
        staging: &Location,
        attempts: &[(usize, String)],
        description: Option<Staged>,
        context: &Context,
    ) -> Result<()> {
        let folder = &self.folder;
        let mut publication = Publication::new(context);
        publication.name(self.name(staging));
        let present = HashSet::<Location>::from_iter(staging.list()?);
        for (task, attempt) in attempts {
            let (file, name) = (staging.join(attempt), format!("part-{task:05}-{}-c000", self.id));
            if !present.contains(&file) {
                let error = Error::new(ErrorKind::NotFound, "the driver does not see this part");
                return Err(error
                    .in_file(file)
                    .with_hint("write to a place that all machines share"));
            }
            publication.add(Staged::stored(file, folder.join(name + &self.suffix)));
        }
        Output::create(staging.join(SUCCESS), context)?.finish()?;
        publication.add(Staged::stored(staging.join(SUCCESS), folder.join(SUCCESS)));
        description.into_iter().for_each(|file| publication.add_description(file));
        if self.overwrite {
            let old = folder.clone();
            publication.replace_found(move || old_files(&old));
            // The markers of jobs that were killed go last, and so outlast what they warn of.
            if self.name(staging) != *folder {
                publication.remove_description(Publication::marker_of(folder));
            }
        }
        publication.publish()?;
        remove_folder(staging);
        self.check_alone(context)
    }

    /// Removes what the job wrote, unless a commit has begun: that may be the only whole copy.
    pub fn abort(&self, staging: &Staging) -> Result<()> {
        if Publication::marker_of(&self.name(&staging.folder)).find()?.is_none() {
            remove_folder(&staging.folder);
            if staging.is_new && self.folder.list().is_ok_and(|files| files.is_empty()) {
                remove_folder(&self.folder);
            }
        }
        Ok(())
    }

    /// Where the marker goes. It stays in the folder if all else does, since a job may have no
    /// right to write beside it.
    fn name(&self, staging: &Location) -> Location {
        let is_inside = !self.is_described && staging.folder() == self.folder.join("");
        if is_inside { self.marker_name() } else { self.folder.clone() }
    }

    /// A name that any glob for the parts matches too.
    fn marker_name(&self) -> Location {
        self.folder.join(format!("part-{}{}", self.id, self.suffix))
    }

    /// A store has no lock, so two jobs can each replace what was there before both.
    fn check_alone(&self, context: &Context) -> Result<()> {
        let files = if self.overwrite { self.folder.list()? } else { return Ok(()) };
        let names = files.iter().map(|file| file.file_name().to_string_lossy());
        let parts = names.filter(|name| is_part(name) && !name.ends_with(marker::SUFFIX));
        let (own, others): (Vec<_>, Vec<_>) = parts.partition(|name| name.contains(&self.id));
        if own.is_empty() || others.is_empty() {
            return Ok(());
        }
        Output::create(Publication::marker_of(&self.marker_name()), context)?.finish()?;
        Err(Error::new(
            ErrorKind::Io,
            "another job wrote here at the same time, so the parts are mixed",
        )
        .in_file(&self.folder)
        .with_hint("overwrite the folder again"))
    }
}

fn usage(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}

fn listed(folder: &Location) -> Result<Vec<Location>> {
    if folder.is_folder()? { folder.list_data() } else { Ok(Vec::new()) }
}

/// The files that an overwrite replaces. Others are never deleted.
fn old_files(folder: &Location) -> Result<Vec<Location>> {
    if folder.is_file()? {
        return Ok(vec![folder.clone()]);
    }
    let mut old = Vec::new();
    for file in listed(folder)? {
        let name = file.file_name().to_string_lossy();
        if is_part(&name) || name == SUCCESS {
            old.push(file);
        } else if !name.starts_with(['.', '_']) {
            let error = usage(format!("{name:?} is not a part, so the folder is not overwritten"));
            return Err(error.in_file(folder).with_hint("delete that, or choose another folder"));
        }
    }
    Ok(old)
}

/// Whether Spark, Hadoop or SystemDS would give a part this name.
fn is_part(name: &str) -> bool {
    let is_number = |text: &str| text.parse::<u64>().is_ok();
    name.starts_with("part-")
        || name.split_once("-m-").is_some_and(|(a, b)| is_number(a) && is_number(b))
}

/// Removes a folder of files, as far as it can. What is left is never read.
fn remove_folder(folder: &Location) {
    let remove = |file: &Location| Ok(folder.store().remove(file.key()).is_ok());
    let _ = request_each(folder.store().is_remote(), &folder.list().unwrap_or_default(), remove);
    let _ = remove(folder);
}
