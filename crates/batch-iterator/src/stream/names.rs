//! What the files of a table are called in any store, and wherever their set is moved.

use std::collections::HashMap;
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

/// The names by which a split tells files apart. Of several with one name, the first keeps it, so
/// that more can be added after it.
pub(super) struct SplitNames {
    names: Vec<Vec<u8>>,
    /// The parts of the first input's full name that come before its found name.
    root: usize,
}

impl SplitNames {
    pub(super) fn new(inputs: &[Input]) -> Self {
        let mut names = Vec::from_iter(inputs.iter().map(|it| tail(path_of(it), own_folders(it))));
        let mut namesakes = HashMap::<_, Vec<usize>>::new();
        (0..inputs.len()).for_each(|at| namesakes.entry(names[at].clone()).or_default().push(at));
        for group in namesakes.values() {
            let parts = |at: usize| path_of(&inputs[at]).components();
            let shared =
                |&at: &usize| parts(at).zip(parts(group[0])).take_while(|(a, b)| a == b).count();
            let shared = group.iter().map(shared).min().unwrap_or(0);
            for &at in group[1..].iter().filter(|&&at| parts(at).count() > shared) {
                let folders = (parts(at).count() - shared - 1).max(own_folders(&inputs[at]));
                names[at] = tail(path_of(&inputs[at]), folders);
            }
        }
        let root = inputs.first().map_or(0, |first| {
            Path::new(first.name()).components().count().saturating_sub(first.found_folders() + 1)
        });
        Self { names, root }
    }

    pub(super) fn of_input(&self, input: usize) -> &[u8] {
        self.names.get(input).map_or(&[], Vec::as_slice)
    }

    /// That of a file in the first input's set, by its full name.
    pub(super) fn of_file(&self, name: &str) -> Vec<u8> {
        let path = Path::new(name);
        tail(path, path.components().count().saturating_sub(self.root + 1))
    }
}
