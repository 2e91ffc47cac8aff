//! A store's options, and the environment behind them.

use std::collections::BTreeMap;

use crate::options::{Kind, Value};
use crate::{Cache, Error, ErrorKind, Result};

/// The options that no store has taken yet. They hold secrets, so they have no `Debug`.
pub(crate) struct Settings(pub(crate) BTreeMap<String, String>);

/// The first of these variables that is set and not empty.
pub(super) fn variable(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

pub(super) fn is_true(text: &str) -> bool {
    ["true", "1", "yes", "on"].iter().any(|yes| text.eq_ignore_ascii_case(yes))
}

pub(super) fn usage(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}

impl Settings {
    /// An option by any of its names: fsspec's, then those that Polars and boto3 use.
    pub(super) fn take(&mut self, names: &[&str]) -> Option<String> {
        names.iter().filter_map(|name| self.0.remove(*name)).reduce(|first, _| first)
    }

    pub(super) fn take_or(&mut self, names: &[&str], variables: &[&str]) -> Option<String> {
        self.take(names).or_else(|| variable(variables))
    }

    pub(super) fn take_flag(&mut self, names: &[&str], variables: &[&str]) -> bool {
        self.take_or(names, variables).is_some_and(|value| is_true(&value))
    }

    pub(super) fn take_all(&mut self, is_taken: impl Fn(&str) -> bool) -> Vec<(String, String)> {
        self.0.extract_if(.., |name, _| is_taken(name)).collect()
    }

    /// Refuses any option that is left, and opens the cache if there is to be one.
    pub(super) fn finish(mut self) -> Result<Option<Cache>> {
        let folder = self.take_or(&["cache_dir"], &["FEEDLINE_CACHE_DIR"]);
        let size = self.take_or(&["cache_size"], &["FEEDLINE_CACHE_SIZE"]);
        // An endpoint's own scheme says that.
        self.take(&["allow_http", "aws_allow_http"]);
        if let Some(name) = self.0.keys().next() {
            let message = format!("the store has no option {name:?}");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let size = size.map(|size| u64::from_texts(&[size], Kind::Size)).transpose()?;
        folder.map(|folder| Cache::open(folder, size.unwrap_or(Cache::USUAL_BYTES))).transpose()
    }
}

/// Fails unless an endpoint is the URL of a server. Gives it without a last slash.
pub(super) fn endpoint(text: &str) -> Result<String> {
    match reqwest::Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") && url.password().is_none() => {
            Ok(url.as_str().trim_end_matches('/').into())
        }
        _ => Err(usage("an endpoint must start with http:// or https://, and have no password")),
    }
}

/// Fails unless the name of a bucket or a region can stand in a URL as it is.
pub(super) fn plain_name<'a>(name: &'a str, what: &str) -> Result<&'a str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._$".contains(&byte);
    if name.bytes().all(is_plain) && name.bytes().any(|byte| byte != b'.') {
        return Ok(name);
    }
    Err(usage(format!("the name of a {what} has only letters, digits, '-', '.' and '_'")))
}
