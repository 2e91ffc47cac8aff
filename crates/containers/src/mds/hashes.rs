//! The hashes that an index may give for a file.

use std::hash::Hasher;

use feedline_io::{Context, Error, ErrorKind, Result};
use sha2::Digest;
use twox_hash::{XxHash3_64, XxHash3_128, XxHash32, XxHash64};

use super::index::FileEntry;

/// Hands the bytes of a file, piece by piece, to a function.
type Feed<'a> = &'a mut dyn FnMut(&mut dyn FnMut(&[u8])) -> Result<()>;
type Hash = fn(Feed<'_>) -> Result<String>;

/// The fastest come first.
const HASHES: [(&str, Hash); 11] = [
    ("xxh3_64", |feed| xxhash(XxHash3_64::new(), 16, feed)),
    ("xxh3_128", xxh128),
    ("xxh128", xxh128),
    ("xxh64", |feed| xxhash(XxHash64::with_seed(0), 16, feed)),
    ("xxh32", |feed| xxhash(XxHash32::with_seed(0), 8, feed)),
    ("sha1", digest::<sha1::Sha1>),
    ("sha256", digest::<sha2::Sha256>),
    ("sha224", digest::<sha2::Sha224>),
    ("md5", digest::<md5::Md5>),
    ("sha512", digest::<sha2::Sha512>),
    ("sha384", digest::<sha2::Sha384>),
];

fn xxhash(mut hasher: impl Hasher, digits: usize, feed: Feed<'_>) -> Result<String> {
    feed(&mut |bytes| hasher.write(bytes))?;
    Ok(format!("{:0digits$x}", hasher.finish()))
}

fn xxh128(feed: Feed<'_>) -> Result<String> {
    let mut hasher = XxHash3_128::new();
    feed(&mut |bytes| hasher.write(bytes))?;
    Ok(format!("{:032x}", hasher.finish_128()))
}

fn digest<D: Digest>(feed: Feed<'_>) -> Result<String> {
    let mut hasher = D::new();
    feed(&mut |bytes| hasher.update(bytes))?;
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

/// The name of the hash that is written.
pub(super) const WRITTEN: &str = "xxh3_64";

impl FileEntry {
    pub(super) fn of(basename: String, bytes: &[u8]) -> Self {
        let hash = format!("{:016x}", XxHash3_64::oneshot(bytes));
        Self { basename, bytes: bytes.len() as u64, hashes: [(WRITTEN.into(), hash)].into() }
    }

    /// Checks one of the file's hashes, if it has any. Only then is `feed` called.
    pub(super) fn check(&self, feed: Feed<'_>, context: &Context) -> Result<()> {
        let known =
            HASHES.iter().find_map(|(name, hash)| Some((name, hash, self.hashes.get(*name)?)));
        let Some((name, hash, expected)) = known else {
            self.hashes
                .keys()
                .for_each(|name| context.note(format!("the shards' {name} is not checked")));
            return Ok(());
        };
        let found = hash(feed)?;
        if !found.eq_ignore_ascii_case(expected) {
            let message = format!("its {name} is {found}, but the index has {expected}");
            return Err(Error::new(ErrorKind::Checksum, message));
        }
        Ok(())
    }
}
