//! A folder of parts that appears as a whole.
//!
//! Each attempt of a task writes under a name of its own in a hidden folder. Spark reports one
//! attempt for each task, and only their files are published.

use std::collections::HashSet;
use std::io::Write;

use feedline::io::{Entry, Location, Output, Publication, Staged};
use feedline::{Context, Error, ErrorKind, Result};
use pyo3::prelude::*;

use crate::errors::{Fallible, usage};
use crate::job;
use crate::options::Options;
use crate::store::PathOrUrl;

const SUCCESS: &str = "_SUCCESS";

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(start_job, module)?)?;
    module.add_function(wrap_pyfunction!(commit_job, module)?)?;
    module.add_function(wrap_pyfunction!(abort_job, module)?)
}

/// `feedline.spark._commit.Job`, which Spark carries from process to process.
#[derive(FromPyObject)]
struct Job {
    folder: PathOrUrl,
    id: String,
    suffix: String,
    overwrite: bool,
    is_matrix: bool,
    options: Options,
}

/// Checks the folder, and gives the key of a new hidden one and whether the folder itself is new.
#[pyfunction]
fn start_job(py: Python<'_>, job: Job) -> Fallible<(std::ffi::OsString, bool)> {
    job::run(py, &job.options.context(), move |_| {
        let (folder, found) = (&job.folder.0, job.folder.0.find()?);
        let is_file = found.as_ref().is_some_and(|found| *found != Entry::Folder);
        let old = if is_file { vec![folder.clone()] } else { listed(folder)? };
        if job.overwrite {
            old_files(folder)?;
        } else if job.is_matrix && !old.is_empty() {
            return Err(usage("a matrix cannot be appended to")
                .in_file(folder)
                .with_hint("overwrite it"));
        } else if is_file {
            return Err(usage("this is a file, so no part can be added to it").in_file(folder));
        }
        let name = format!("_temporary-{}", job.id);
        let staging = if is_file { folder.sibling(name) } else { folder.join(name) };
        // Only the driver makes it, so a task that outlives the job cannot bring it back.
        let made = staging.local_path().map_or(Ok(()), std::fs::create_dir_all);
        made.map_err(|error| Error::from(error).in_file(folder))?;
        Ok((staging.key().into(), found.is_none()))
    })
}

/// Publishes the attempt of each numbered task, and the `.mtd` of a matrix.
#[pyfunction]
fn commit_job(
    py: Python<'_>,
    job: Job,
    staging: PathOrUrl,
    attempts: Vec<(usize, String)>,
    mtd: Option<String>,
) -> Fallible<()> {
    job::run(py, &job.options.context(), move |context| {
        job.publish(&staging.0, &attempts, mtd, context)?;
        remove_folder(&staging.0);
        job.check_alone(context)
    })
}

/// Removes what the job wrote, unless a commit has begun: that may be the only whole copy.
#[pyfunction]
fn abort_job(py: Python<'_>, job: Job, staging: PathOrUrl, is_new: bool) -> Fallible<()> {
    job::run(py, &job.options.context(), move |_| {
        let folder = &job.folder.0;
        if Publication::marker_of(&job.name(&staging.0)).find()?.is_none() {
            remove_folder(&staging.0);
            if is_new && folder.list().is_ok_and(|files| files.is_empty()) {
                remove_folder(folder);
            }
        }
        Ok(())
    })
}

impl Job {
    /// Where the marker goes. It stays in the folder if all else does, since a job may have no
    /// right to write beside it.
    fn name(&self, staging: &Location) -> Location {
        let is_inside = !self.is_matrix && staging.folder() == self.folder.0.join("");
        if is_inside { self.marker_name() } else { self.folder.0.clone() }
    }

    /// A name that any glob for the parts matches too.
    fn marker_name(&self) -> Location {
        self.folder.0.join(format!("part-{}{}", self.id, self.suffix))
    }

    fn publish(
        &self,
        staging: &Location,
        attempts: &[(usize, String)],
        mtd: Option<String>,
        context: &Context,
    ) -> Result<()> {
        let (folder, mut publication) = (&self.folder.0, Publication::new(context));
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
        if let Some(text) = mtd {
            let mut output = Output::create(folder.with_suffix(".mtd"), context)?;
            output.write_all(text.as_bytes())?;
            publication.add_description(output.stage()?);
        }
        if self.overwrite {
            let folder = folder.clone();
            publication.replace_found(move || old_files(&folder));
            // The markers of jobs that were killed go last, and so outlast what they warn of.
            let beside = Publication::marker_of(&self.folder.0);
            if self.name(staging) != self.folder.0 {
                publication.remove_description(beside);
            }
        }
        publication.publish()
    }

    /// A store has no lock, so two jobs can each replace what was there before both.
    fn check_alone(&self, context: &Context) -> Result<()> {
        let files = if self.overwrite { self.folder.0.list()? } else { return Ok(()) };
        let names = files.iter().map(|file| file.file_name().to_string_lossy());
        let parts = names.filter(|name| is_part(name) && !name.ends_with(".feedline-unfinished"));
        let (own, others): (Vec<_>, Vec<_>) = parts.partition(|name| name.contains(&self.id));
        if own.is_empty() || others.is_empty() {
            return Ok(());
        }
        Output::create(Publication::marker_of(&self.marker_name()), context)?.finish()?;
        Err(Error::new(
            ErrorKind::Io,
            "another job wrote here at the same time, so the parts are mixed",
        )
        .in_file(&self.folder.0)
        .with_hint("overwrite the folder again"))
    }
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
    for file in folder.list().iter().flatten().chain([folder]) {
        let _ = folder.store().remove(file.key());
    }
}
