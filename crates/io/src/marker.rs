//! The file that says that a set is being replaced, and lists the steps.

use std::ffi::OsString;
use std::io::Read;

use crate::{Context, Entry, Error, ErrorKind, Input, Location, Result};

/// After the name of the set. The marker is not hidden, so that other programs stumble on it too.
pub(crate) const SUFFIX: &str = ".feedline-unfinished";
/// What `hadoop fs -put` adds to a name until the file is whole.
const COPYING: &str = "._COPYING_";
const HEADING: &str = "An output was not finished. Give this file to `feedline finish`.";

/// The steps that put a whole new set, which lies under hidden names, in the place of the old one.
#[derive(Default)]
pub(crate) struct Steps {
    pub(crate) removals: Vec<Location>,
    pub(crate) moves: Vec<(Location, Location)>,
}

impl Steps {
    /// Words and keys, each ended by a NUL. A key in the marker's folder is relative to it, so that
    /// the steps hold from any working folder.
    pub(crate) fn encode(&self, marker: &Location) -> Vec<u8> {
        let folder = marker.folder();
        let field = |location: &Location| {
            let key = location.key().as_encoded_bytes();
            match key.strip_prefix(folder.key().as_encoded_bytes()) {
                Some(rest) if !rest.starts_with(b"/") => [b"./", rest, b"\0"].concat(),
                _ => {
                    let whole = location.folder().canonical().join(location.file_name());
                    [b"= ", whole.key().as_encoded_bytes(), b"\0"].concat()
                }
            }
        };
        let removals = self.removals.iter().map(|old| [b"\nremove \0".into(), field(old)].concat());
        let moves = self
            .moves
            .iter()
            .map(|(from, to)| [b"\nmove \0".into(), field(from), field(to)].concat());
        [HEADING.as_bytes(), b"\0"]
            .concat()
            .into_iter()
            .chain(removals.chain(moves).flatten())
            .collect()
    }

    pub(crate) fn read(marker: &Location, context: &Context) -> Result<Self> {
        let malformed = || {
            Error::new(ErrorKind::Malformed, "this is no marker of an unfinished output")
                .in_file(marker)
        };
        let Some(Entry::File(version)) = marker.find()? else {
            return Err(Error::new(ErrorKind::NotFound, "no output is unfinished").in_file(marker));
        };
        let mut bytes = Vec::new();
        Input::from_version(marker, version)
            .open(&context.for_new_job())?
            .read_to_end(&mut bytes)?;
        let steps =
            bytes.strip_prefix(HEADING.as_bytes()).and_then(|rest| rest.strip_suffix(b"\0"));
        steps.and_then(|steps| Self::decode(steps, marker)).ok_or_else(malformed)
    }

    fn decode(bytes: &[u8], marker: &Location) -> Option<Self> {
        let location = |field: &[u8]| match field.split_at_checked(2)? {
            (b"./", key) => Some(marker.sibling(os_string(key))),
            (b"= ", key) => Some(marker.with_key(os_string(key))),
            _ => None,
        };
        let (mut steps, mut fields) = (Self::default(), bytes.split(|&byte| byte == 0).skip(1));
        while let Some(word) = fields.next() {
            let first = location(fields.next()?)?;
            match word {
                b"\nremove " => steps.removals.push(first),
                b"\nmove " => steps.moves.push((first, location(fields.next()?)?)),
                _ => return None,
            }
        }
        Some(steps)
    }
}

fn os_string(bytes: &[u8]) -> OsString {
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(bytes.into());
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).into_owned().into();
}

pub(crate) fn how_to_finish(marker: &Location) -> String {
    format!(
        "the new output is whole, partly under the hidden names that {marker} lists; \
         run `feedline finish` on that file, or write the output again"
    )
}

/// The name of what is on its way, if a file's name is that of a marker or a partial copy.
pub(crate) fn arriving_name(name: &str) -> Option<&str> {
    name.strip_suffix(SUFFIX).or_else(|| name.strip_suffix(COPYING))
}

/// Fails for a marker or a partial copy.
pub(crate) fn refuse_arriving(file: &Location) -> Result<()> {
    let name = file.file_name().as_encoded_bytes();
    let error = if name.ends_with(SUFFIX.as_bytes()) {
        Error::new(ErrorKind::NotFound, "an output is being replaced, or that was interrupted")
            .with_hint(how_to_finish(file))
    } else if name.ends_with(COPYING.as_bytes()) {
        Error::new(ErrorKind::NotFound, "the file is still being copied")
            .with_hint("wait for the copy to end, or delete what a failed one has left")
    } else {
        return Ok(());
    };
    Err(error.in_file(file))
}

/// Fails if the set of this name has a marker.
pub(crate) fn refuse_unfinished(name: &Location) -> Result<()> {
    let marker = name.with_suffix(SUFFIX);
    if marker.is_file()? { refuse_arriving(&marker) } else { Ok(()) }
}

/// Adds to the error for a missing file that its set has a marker, if it does.
pub(crate) fn explain_absence(error: Error, name: &Location) -> Error {
    let marker = name.with_suffix(SUFFIX);
    if matches!(marker.is_file(), Ok(true)) {
        error.with_hint(how_to_finish(&marker))
    } else {
        error
    }
}
