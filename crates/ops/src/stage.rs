//! What the stages share.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::ops::Deref;

use feedline_columns::Source;
use feedline_io::{Error, ErrorKind, Result};

/// What a stage takes: a reference to a [`Source`], or a `Box` or `Arc` of one.
pub trait SourceRef: Deref<Target: Source> + Send + Sync {}

impl<S: Deref<Target: Source> + Send + Sync> SourceRef for S {}

/// The fingerprint of a stage, which changes with its source's and with its own settings.
pub(crate) fn fingerprint(source: &impl SourceRef, settings: impl Hash) -> Result<Option<u64>> {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    Ok(source.fingerprint()?.map(|fingerprint| hasher.hash_one((fingerprint, settings))))
}

pub(crate) fn check_split_count(count: usize) -> Result<()> {
    if count == 0 {
        return Err(Error::new(ErrorKind::Usage, "the number of splits must be at least 1"));
    }
    Ok(())
}
