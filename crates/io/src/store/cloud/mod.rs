//! S3, Google Cloud Storage, Azure Blob Storage and web servers.

mod aws_credentials;
mod aws_profile;
mod azure;
mod bucket;
mod fault;
mod gcs;
mod retry;
mod runtime;
mod s3;
mod session;
mod settings;
mod ticket;
mod transport;
mod upload;
mod web;
mod web_copy;

use std::sync::Arc;

use bucket::Bucket;
use session::Service;
pub(crate) use settings::Settings;
pub(super) use upload::abort_all_uploads;
use web::Web;

use crate::{Location, Result};

/// The location of a URL, or none if its scheme is another store's.
pub(crate) fn locate(scheme: &str, rest: &str, mut settings: Settings) -> Result<Option<Location>> {
    let (name, key) = rest.split_once('/').unwrap_or((rest, ""));
    let service = match scheme {
        "s3" | "s3a" | "s3n" => Service::S3(s3::S3::new(name, &mut settings)?),
        "gs" | "gcs" => Service::Gcs(gcs::config(name, &mut settings)?),
        "az" | "abfs" | "abfss" => Service::Azure(azure::config(name, &mut settings)?),
        "http" | "https" => return Web::locate(&format!("{scheme}://{rest}"), settings).map(Some),
        _ => return Ok(None),
    };
    let bucket = Bucket::shared(format!("{scheme}://{name}/"), service, settings.finish()?);
    Ok(Some(Location::new(Arc::new(bucket), key)))
}
