//! A web server as a store, presigned URLs included.

use std::ffi::OsStr;
use std::hash::Hasher;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, fs};

use futures_util::{TryStreamExt, stream};
use reqwest::header::{self as names, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};

use super::bucket::text;
use super::fault::{Fault, header, unless_absent};
use super::retry::{Attempts, Pace, download};
use super::runtime::{wait, wait_unless_cancelled};
use super::settings::{Settings, usage};
use super::web_copy::{Copies, WHOLE_DEADLINE};
use crate::per_process::PerProcess;
use crate::store::Names;
use crate::{CHUNK_BYTES, Cache, Draft, Entry, Location, ReadAt, Result, Store, Version, url};

#[derive(Clone)]
pub(super) struct Web(Arc<Site>);

struct Site {
    /// What stands before and after a key in its URL. Either may hold a secret.
    root: String,
    query: String,
    /// The only key that a query is good for.
    key: String,
    headers: HeaderMap,
    cache: Option<Cache>,
    pace: Pace,
    ignores_ranges: AtomicBool,
    copies: Copies,
}

/// What the head of an answer says of the whole file.
struct Description {
    size: Option<u64>,
    /// The ETag, or else the time of the last change.
    validator: Option<String>,
    /// Whether the validator is this very second, in which the file may change again.
    is_fresh: bool,
}

impl Description {
    fn of(response: &Response) -> Self {
        let get = |name| header(response.headers(), name);
        let size = match response.status() {
            StatusCode::PARTIAL_CONTENT => {
                get("content-range").and_then(|it| it.rsplit('/').next())
            }
            _ => get("content-length"),
        };
        let validator = get("etag").or(get("last-modified"));
        Self {
            size: size.and_then(|size| size.parse().ok()),
            validator: validator.map(Into::into),
            is_fresh: validator.is_some() && validator == get("date"),
        }
    }
}

impl Web {
    pub(super) fn locate(url: &str, mut settings: Settings) -> Result<Location> {
        reqwest::Url::parse(url).map_err(|error| usage(error.to_string()))?;
        let url = url.split('#').next().unwrap_or(url);
        let (address, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let key = address.splitn(4, '/').nth(3).unwrap_or_default();
        let root = format!("{}/", address[..address.len() - key.len()].trim_end_matches('/'));
        let mut headers = HeaderMap::new();
        headers.insert(names::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        for (name, value) in settings.take_all(|name| name.starts_with("headers.")) {
            let name = &name["headers.".len()..];
            let header = name.parse::<HeaderName>().ok().zip(value.parse::<HeaderValue>().ok());
            headers.extend([
                header.ok_or_else(|| usage(format!("the header {name:?} is not valid")))?
            ]);
        }
        let site = Site {
            root,
            query: query.into(),
            key: key.into(),
            headers,
            cache: settings.finish()?,
            pace: Pace::default(),
            ignores_ranges: AtomicBool::new(false),
            copies: Copies::default(),
        };
        Ok(Location::new(Arc::new(Self(Arc::new(site))), key))
    }
}

impl Site {
    fn request(&self, method: Method, key: &str) -> Result<RequestBuilder, Fault> {
        static CLIENT: PerProcess<OnceLock<Result<Client, Fault>>> = PerProcess::new();
        let connect = || {
            // A referrer would hand the signature to another host.
            let builder = Client::builder().referer(false).http1_only().user_agent("feedline");
            Ok(builder.connect_timeout(Duration::from_secs(10)).build()?)
        };
        let client = CLIENT.get().get_or_init(connect).as_ref().map_err(Fault::clone)?;
        let url = format!("{}{key}{}", self.root, self.query);
        Ok(client.request(method, url).headers(self.headers.clone()))
    }

    async fn get(&self, key: &str, range: Option<Range<u64>>) -> Result<Response, Fault> {
        let mut request = self.request(Method::GET, key)?;
        if let Some(Range { start, end }) = range {
            request = request.header(names::RANGE, format!("bytes={start}-{}", end - 1));
        }
        send(request).await
    }

    /// It asks for a byte, since a presigned URL is good for one method only.
    async fn describe(&self, key: &str) -> Result<Description, Fault> {
        let ask = || async {
            let response = match self.get(key, Some(0..1)).await {
                // An empty file has no first byte.
                Err(fault) if fault.has_status(StatusCode::RANGE_NOT_SATISFIABLE) => {
                    return Ok(Description::of(&self.get(key, None).await?));
                }
                response => response?,
            };
            let description = Description::of(&response);
            if response.status() == StatusCode::PARTIAL_CONTENT {
                // Reading it frees the connection for the next request.
                response.bytes().await?;
            } else if description.size != Some(0) {
                self.ignores_ranges.store(true, Relaxed);
            }
            Ok(description)
        };
        Attempts::paced(&self.pace, 0).run(ask).await
    }

    fn version(&self, description: &Description) -> Option<Version> {
        // The name of a file leaves out its query, so the tag tells files apart that differ only
        // there. A signature is another each time.
        let lower = self.query.to_ascii_lowercase();
        let is_signed = ["signature=", "&sig=", "?sig="].iter().any(|it| lower.contains(it));
        let mut digest = fnv::FnvHasher::default();
        digest.write(if is_signed { b"" } else { self.query.as_bytes() });
        let tag = format!("{} {:x}", description.validator.as_ref()?, digest.finish());
        Some(Version::new(description.size?, &tag))
    }

    fn look_up(&self, key: &str) -> Result<Version, Fault> {
        let mut description = wait_unless_cancelled(self.describe(key))?;
        if description.is_fresh {
            std::thread::sleep(Duration::from_secs(1));
            description = wait_unless_cancelled(self.describe(key))?;
        }
        // Ranges can be trusted to be of one version only if the server names it.
        let version = self.version(&description).filter(|_| !description.is_fresh);
        version.map_or_else(|| Ok(self.copy(key, None)?.0), Ok)
    }

    /// The whole file in a temporary one. Unless the server names its version, its bytes do.
    fn copy(&self, key: &str, listed: Option<&Version>) -> Result<(Version, Arc<fs::File>), Fault> {
        let is_named = listed.is_some_and(|listed| !Copies::has_named(listed));
        self.copies.get(key, listed, || async {
            let response = self.get(key, None).await?;
            let version = self.version(&Description::of(&response)).filter(|_| is_named);
            Ok((response, version))
        })
    }

    async fn read(
        &self,
        key: &str,
        listed: &Version,
        buffer: &mut [u8],
        offset: u64,
    ) -> Result<(), Fault> {
        let open = |range: Range<u64>| async move {
            let response = self.get(key, Some(range.clone())).await.map_err(Fault::or_changed)?;
            let start = format!("bytes {}-", range.start);
            let is_range = response.status() == StatusCode::PARTIAL_CONTENT
                && header(response.headers(), "content-range")
                    .is_some_and(|it| it.starts_with(&start));
            if !is_range {
                self.ignores_ranges.store(true, Relaxed);
                return Err(Fault::Final("the server ignores ranges".into()));
            }
            if self.version(&Description::of(&response)).as_ref() != Some(listed) {
                return Err(Fault::Changed);
            }
            Ok(response.bytes_stream().map_err(Fault::from))
        };
        download(&self.pace, buffer, offset, open).await
    }
}

async fn send(request: RequestBuilder) -> Result<Response, Fault> {
    let mut response = request.send().await?;
    if response.status().is_success() {
        return Ok(response);
    }
    let start = response.chunk().await.ok().flatten().unwrap_or_default();
    Err(Fault::refused(response.status(), response.headers(), &start))
}

fn unsupported(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, format!("a web server cannot {what}"))
}

impl Store for Web {
    fn name(&self, key: &OsStr) -> String {
        format!("{}{}", url::without_secrets(&self.0.root), key.display())
    }

    fn find(&self, key: &OsStr) -> io::Result<Option<Entry>> {
        let (site, key) = (&self.0, text(key)?);
        // What a server gives for a folder is a page for people.
        let is_folder = key.is_empty() || key.ends_with('/');
        if if site.query.is_empty() { is_folder } else { key != site.key } {
            return Ok(None);
        }
        Ok(unless_absent(site.look_up(key))?.map(Entry::File))
    }

    fn list(&self, _: &OsStr) -> io::Result<Names> {
        Err(unsupported("list a folder"))
    }

    fn open(&self, key: &OsStr, version: &Version) -> io::Result<Arc<dyn ReadAt>> {
        let (site, key) = (Arc::clone(&self.0), text(key)?.into());
        Ok(Arc::new(WebFile { site, key, version: version.clone() }))
    }

    fn create(&self, key: &OsStr, _: bool) -> io::Result<Box<dyn Draft>> {
        let (site, key) = (Arc::clone(&self.0), text(key)?.into());
        Ok(Box::new(WebDraft { site, key, file: tempfile::tempfile()? }))
    }

    fn rename(&self, _: &OsStr, _: &OsStr) -> io::Result<()> {
        Err(unsupported("move a file"))
    }

    fn remove(&self, _: &OsStr) -> io::Result<()> {
        Err(unsupported("remove a file"))
    }

    fn cache(&self) -> Option<Cache> {
        self.0.cache.clone()
    }
}

impl fmt::Debug for Web {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Web").field(&self.name("".as_ref())).finish()
    }
}

struct WebFile {
    site: Arc<Site>,
    key: String,
    version: Version,
}

impl ReadAt for WebFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let Self { site, key, version } = self;
        let count = version.size().saturating_sub(offset).min(buffer.len() as u64) as usize;
        let needs_copy = || site.ignores_ranges.load(Relaxed) || Copies::has_named(version);
        if !needs_copy() {
            match wait_unless_cancelled(site.read(key, version, &mut buffer[..count], offset)) {
                Err(_) if needs_copy() => {}
                outcome => return Ok(outcome.map(|()| count)?),
            }
        }
        site.copy(key, Some(version)).map_err(Fault::or_changed)?.1.read_at(buffer, offset)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.version.size())
    }
}

/// One PUT must state its length, so the file is made in a temporary one.
struct WebDraft {
    site: Arc<Site>,
    key: String,
    file: fs::File,
}

impl Write for WebDraft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Draft for WebDraft {
    fn commit(self: Box<Self>, key: &OsStr) -> io::Result<()> {
        let Self { site, key: own, file } = *self;
        if *key != *own || !site.query.is_empty() && own != site.key {
            return Err(unsupported("take several files that appear together"));
        }
        let (size, file) = (file.size()?, Arc::new(file));
        let put = || async {
            let file = Arc::clone(&file);
            let chunks = (0..size).step_by(CHUNK_BYTES).map(move |offset| {
                let mut chunk = vec![0; (size - offset).min(CHUNK_BYTES as u64) as usize];
                file.read_exact_at(&mut chunk, offset).map(|()| chunk)
            });
            let request = site.request(Method::PUT, &own)?.header(names::CONTENT_LENGTH, size);
            send(request.body(reqwest::Body::wrap_stream(stream::iter(chunks)))).await
        };
        Ok(wait(Attempts::within(WHOLE_DEADLINE).run(put)).map(drop)?)
    }

    fn as_seekable(&mut self) -> Option<&mut dyn Seek> {
        Some(&mut self.file)
    }
}
