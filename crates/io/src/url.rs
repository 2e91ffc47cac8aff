//! URLs as locations.

use std::ffi::{OsStr, OsString};
use std::io;
use std::sync::Arc;

use crate::{Draft, Entry, Error, ErrorKind, Location, ReadAt, Result, Store, Version};

/// The scheme of a URL, and what follows its `://`. One letter is a drive's.
pub(crate) fn split(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.split_once("://")?;
    let is_scheme = scheme.len() > 1
        && scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    is_scheme.then_some((scheme, rest))
}

/// A URL as a message may show it: with no query, and no user or password.
pub(crate) fn without_secrets(url: &str) -> String {
    let url = url.split('?').next().unwrap_or(url);
    let Some((scheme, rest)) = split(url) else { return url.into() };
    // A password that was not escaped may have a slash.
    let host = rest.split('/').next().unwrap_or(rest);
    let has_password = host.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let start = if has_password { rest.rfind('@') } else { host.rfind('@') };
    format!("{scheme}://{}", &rest[start.map_or(0, |at| at + 1)..])
}

impl Location {
    /// The location of a URL, in a store with these options, such as `endpoint_url` or `profile`.
    ///
    /// The feature `object-stores` brings `s3://`, `gs://`, `az://` and `http(s)://`. The environment
    /// says what the options do not, so without any, `Location::from(url)` will do. A scheme or an
    /// option that is not known is [`ErrorKind::Unsupported`]. No request is made yet.
    pub fn from_url<K: Into<String>, V: Into<String>>(
        url: &str,
        options: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self> {
        let options = options.into_iter().map(|(name, value)| (name.into(), value.into()));
        locate(url, options.collect()).map_err(|error| error.in_file(without_secrets(url)))
    }

    /// As [`from_url`](Self::from_url), but an error is put off until the location is used.
    pub(crate) fn of_url(url: &str) -> Self {
        Self::from_url::<&str, &str>(url, [])
            .unwrap_or_else(|error| Self::new(Arc::new(Unusable(error)), without_secrets(url)))
    }

    /// One of several names that are joined by commas, of which this location is the first.
    pub(crate) fn named_beside(&self, name: &str) -> Self {
        match name.strip_prefix(&self.store().name("".as_ref())) {
            _ if split(name).is_none() => self.with_key(name),
            Some(key) => self.with_key(key),
            None => Self::of_url(name),
        }
    }
}

fn locate(url: &str, options: std::collections::BTreeMap<String, String>) -> Result<Location> {
    let (scheme, rest) =
        split(url).ok_or_else(|| Error::new(ErrorKind::Usage, "this is no URL"))?;
    let scheme = scheme.to_ascii_lowercase();
    let path = rest.strip_prefix("localhost").unwrap_or(rest);
    if scheme == "file" && path.starts_with('/') && options.is_empty() {
        return Ok(path.into());
    }
    #[cfg(feature = "object-stores")]
    {
        use crate::store::cloud::{Settings, locate};

        if let Some(location) = locate(&scheme, rest, Settings(options))? {
            return Ok(location);
        }
    }
    let hint = if cfg!(feature = "object-stores") {
        "there are s3, gs, az, http and https, and the Python package also has those of fsspec"
    } else {
        "turn on the feature `object-stores`"
    };
    Err(Error::new(ErrorKind::Unsupported, format!("no store has the scheme {scheme:?}"))
        .with_hint(hint))
}

/// The store of a URL that has none, and why.
#[derive(Debug)]
struct Unusable(Error);

impl Unusable {
    fn fail<T>(&self) -> io::Result<T> {
        let error = Error::new(self.0.kind(), self.0.message());
        let error = self.0.position().file.iter().fold(error, Error::in_file);
        Err(self.0.hint().into_iter().fold(error, Error::with_hint).into())
    }
}

impl Store for Unusable {
    fn name(&self, key: &OsStr) -> String {
        key.display().to_string()
    }

    fn find(&self, _: &OsStr) -> io::Result<Option<Entry>> {
        self.fail()
    }

    fn list(&self, _: &OsStr) -> io::Result<Vec<(OsString, Option<Entry>)>> {
        self.fail()
    }

    fn open(&self, _: &OsStr, _: &Version) -> io::Result<Arc<dyn ReadAt>> {
        self.fail()
    }

    fn create(&self, _: &OsStr, _: bool) -> io::Result<Box<dyn Draft>> {
        self.fail()
    }

    fn rename(&self, _: &OsStr, _: &OsStr) -> io::Result<()> {
        self.fail()
    }

    fn remove(&self, _: &OsStr) -> io::Result<()> {
        self.fail()
    }
}
