//! The stores of `feedline._stores`: the library's own, and any file system of fsspec's.

use std::ffi::{OsStr, OsString};
use std::io::{self, Seek, Write};
use std::sync::Arc;

use feedline::io::{Draft, Entry, Location, ReadAt, Store, Version};
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use tempfile::{NamedTempFile, TempPath};

use crate::errors::Fallible;
use crate::files::Ranges;
use crate::job;

/// A URL that one of the library's own stores takes.
#[pyclass(frozen, module = "feedline._native")]
pub(crate) struct NativeUrl(Location);

#[pymethods]
impl NativeUrl {
    #[new]
    fn new(py: Python<'_>, url: &str, options: Vec<(String, String)>) -> Fallible<Self> {
        Ok(Self(py.detach(|| Location::from_url(url, options))?))
    }

    #[getter]
    fn key(&self) -> &OsStr {
        self.0.key()
    }
}

/// A local path, or a `feedline._stores.Url`.
pub(crate) struct PathOrUrl(pub(crate) Location);

impl FromPyObject<'_, '_> for PathOrUrl {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(path) = value.extract::<OsString>() {
            return Ok(Self(path.into()));
        }
        let (store, key) = (value.getattr("store")?, value.getattr("key")?.extract::<OsString>()?);
        if let Ok(native) = store.getattr("native") {
            return Ok(Self(native.cast::<NativeUrl>()?.get().0.with_key(key)));
        }
        let around_key = store.getattr("around_key")?.extract()?;
        Ok(Self(Location::new(
            Arc::new(Fsspec { store: Arc::new(store.unbind()), around_key }),
            key,
        )))
    }
}

#[derive(Clone, Debug)]
struct Fsspec {
    store: Arc<Py<PyAny>>,
    around_key: (String, String),
}

impl Fsspec {
    fn call<T: for<'py> FromPyObjectOwned<'py>>(
        &self,
        method: &str,
        arguments: impl for<'py> PyCallArgs<'py>,
    ) -> io::Result<T> {
        attached(|py| {
            let request = self.store.bind(py).call_method1("request", (method,))?;
            request.call1(arguments)?.extract().map_err(Into::into)
        })
    }

    fn run(&self, method: &str, arguments: impl for<'py> PyCallArgs<'py>) -> io::Result<()> {
        self.call::<Option<bool>>(method, arguments).map(drop)
    }
}

/// Calls Python. The rules above a store go by the kind of an `OSError`, so that is kept.
fn attached<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> io::Result<T> {
    job::attached(|py| Ok(call(py).map_err(io::Error::from)))?
}

fn entry((size, tag): (Option<u64>, String)) -> Entry {
    size.map_or(Entry::Folder, |size| Entry::File(Version::new(size, &tag)))
}

impl Store for Fsspec {
    fn name(&self, key: &OsStr) -> String {
        format!("{}{}{}", self.around_key.0, key.display(), self.around_key.1)
    }

    fn find(&self, key: &OsStr) -> io::Result<Option<Entry>> {
        Ok(self.call::<Option<_>>("find", (key,))?.map(entry))
    }

    fn list(&self, folder: &OsStr) -> io::Result<Vec<(OsString, Option<Entry>)>> {
        let names: Vec<(OsString, Option<_>)> = self.call("list", (folder,))?;
        Ok(names.into_iter().map(|(name, found)| (name, found.map(entry))).collect())
    }

    fn open(&self, key: &OsStr, version: &Version) -> io::Result<Arc<dyn ReadAt>> {
        let read_at = self.call("open", (key, version.size(), version.tag()))?;
        Ok(Arc::new(Ranges { read_at, size: version.size() }))
    }

    fn create(&self, _: &OsStr, _: bool) -> io::Result<Box<dyn Draft>> {
        let (file, path) = NamedTempFile::with_prefix("feedline-")?.into_parts();
        Ok(Box::new(Upload { store: self.clone(), file: Some(file), path }))
    }

    fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        self.run("rename", (from, to))
    }

    fn remove(&self, key: &OsStr) -> io::Result<()> {
        self.run("remove", (key,))
    }
}

/// A temporary file, which is sent once it is whole.
struct Upload {
    store: Fsspec,
    file: Option<std::fs::File>,
    path: TempPath,
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_mut().ok_or_else(|| io::Error::other("the file is closed"))?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Draft for Upload {
    fn commit(self: Box<Self>, key: &OsStr) -> io::Result<()> {
        self.store.run("upload", (self.path.as_os_str(), key))
    }

    fn close(&mut self, _: bool) -> io::Result<()> {
        self.file = None;
        Ok(())
    }

    fn as_seekable(&mut self) -> Option<&mut dyn Seek> {
        Some(self.file.as_mut()?)
    }
}
