//! A Spark job's folder of parts as a [`FolderJob`].

use std::ffi::OsString;
use std::io::Write;

use feedline::io::{FolderJob, Output, Staging};
use pyo3::prelude::*;

use crate::errors::Fallible;
use crate::job;
use crate::options::Options;
use crate::store::PathOrUrl;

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

impl From<Job> for FolderJob {
    fn from(Job { folder, id, suffix, overwrite, is_matrix, .. }: Job) -> Self {
        Self { folder: folder.0, id, suffix, overwrite, is_described: is_matrix }
    }
}

/// Gives the key of the staging folder, and whether the job's own is new.
#[pyfunction]
fn start_job(py: Python<'_>, job: Job) -> Fallible<(OsString, bool)> {
    let staging = job::run(py, &job.options.context(), move |_| FolderJob::from(job).start())?;
    Ok((staging.folder.key().into(), staging.is_new))
}

#[pyfunction]
fn commit_job(
    py: Python<'_>,
    job: Job,
    staging: PathOrUrl,
    attempts: Vec<(usize, String)>,
    mtd: Option<String>,
) -> Fallible<()> {
    job::run(py, &job.options.context(), move |context| {
        let job = FolderJob::from(job);
        let describe = |text: String| {
            let mut output = Output::create(job.folder.with_suffix(".mtd"), context)?;
            output.write_all(text.as_bytes())?;
            output.stage()
        };
        job.commit(&staging.0, &attempts, mtd.map(describe).transpose()?, context)
    })
}

#[pyfunction]
fn abort_job(py: Python<'_>, job: Job, staging: PathOrUrl, is_new: bool) -> Fallible<()> {
    let staging = Staging { folder: staging.0, is_new };
    job::run(py, &job.options.context(), move |_| FolderJob::from(job).abort(&staging))
}
