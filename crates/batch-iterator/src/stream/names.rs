//! What the files of a table are called in any store, and wherever their set is moved.

use std::path::{Component, Path};

use feedline_io::Input;

/// The last `folders` folders of a path and its file name, joined by slashes.
fn tail(path: &Path, folders: usize) -> Vec<u8> {
    let parts = path.components().rev().take(folders + 1);
    let mut parts = Vec::from_iter(parts.map(|part| part.as_os_str().as_encoded_bytes()));
    parts.reverse();
    parts.join(&b'/')
}

fn path_of(input: &Input) -> &Path {
    let member = input.dependency().map_or("", |_| input.name());
    input.location().map_or(Path::new(member), |file| file.path())
}

/// The folders that a file was found in, or else the partitions right above it.
fn own_folders(input: &Input) -> usize {
    let is_partition = |it: &Component| it.as_os_str().as_encoded_bytes().contains(&b'=');
    let partitions = path_of(input).components().rev().skip(1).take_while(is_partition);
    partitions.count().max(input.found_folders())
}

/// A file's path within its set. A lone file may be copied out of a folder such as `lr=0.1`.
pub(super) fn set_name(input: &Input, has_others: bool) -> Vec<u8> {
    tail(path_of(input), if has_others { own_folders(input) } else { input.found_folders() })
}

/// The name by which a split knows a file. No other file has a part in it, so none can move its rows.
pub(super) fn split_name(input: &Input) -> Vec<u8> {
    set_name(input, true)
}

/// The same for a file in the set of `first`, by its full name.
pub(super) fn split_name_beside(first: &Input, name: &str) -> Vec<u8> {
    let parts = |name: &str| Path::new(name).components().count();
    let root = parts(first.name()).saturating_sub(first.found_folders() + 1);
    tail(Path::new(name), parts(name).saturating_sub(root + 1))
}
