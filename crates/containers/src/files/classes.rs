//! The pictures of a folder, in the order and with the labels of torchvision's `ImageFolder`.

use std::ffi::OsStr;

use feedline_io::{Context, Entry, Error, ErrorKind, Input, Pipeline, Result};

use crate::folder::Listing;
use crate::{Folder, malformed};

const LISTINGS_AT_ONCE: usize = 32;
const SUFFIXES: [&str; 9] = ["jpg", "jpeg", "png", "ppm", "bmp", "pgm", "tif", "tiff", "webp"];

fn is_picture(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let suffix = name.rsplit_once('.').map_or("", |(_, suffix)| suffix);
    SUFFIXES.iter().any(|known| known.eq_ignore_ascii_case(suffix))
}

/// What is directly in one folder: its pictures, and the paths of its folders, each by name.
#[derive(Default)]
struct Level {
    pictures: Vec<(String, Input)>,
    folders: Vec<String>,
    other_files: usize,
}

/// `path` is empty, or ends in a slash.
fn level(root: &Folder, path: &str, listing: &Listing, context: &Context) -> Result<Level> {
    let mut level = Level::default();
    for (name, entry) in listing {
        context.check_cancelled()?;
        let location = root.location().join(path).join(name);
        let inner = || match name.to_str() {
            Some(name) => Ok(format!("{path}{name}")),
            None => Err(malformed("its name is not UTF-8").in_file(&location)),
        };
        match entry.clone().map_or_else(|| location.find(), |entry| Ok(Some(entry)))? {
            Some(Entry::Folder) => level.folders.push(inner()?),
            Some(Entry::File(version)) if is_picture(name) => {
                let mut file = root.input(location.clone(), version);
                file.set_found_folders(path.matches('/').count());
                level.pictures.push((inner()?, file));
            }
            _ if is_picture(name) => {
                return Err(
                    Error::new(ErrorKind::NotFound, "it leads to no file").in_file(location)
                );
            }
            _ => level.other_files += 1,
        }
    }
    Ok(level)
}

/// Whether a folder holds pictures: in its first folders, or else mostly and directly.
pub fn sniff(root: &Folder) -> Result<bool> {
    const MOST_NAMES_TRIED: usize = 16;
    const MOST_LISTINGS: usize = 4;
    let mut waiting = vec![String::new()];
    for _ in 0..MOST_LISTINGS {
        let Some(path) = waiting.pop() else { break };
        let Ok(listing) = root.list(&path) else { break };
        let is_plain = |name: &&str| !name.starts_with(['.', '_']) && !name.contains('=');
        let names =
            Vec::from_iter(listing.keys().filter_map(|name| name.to_str()).filter(is_plain));
        let pictures = names.iter().filter(|name| is_picture(name.as_ref())).count();
        // A caption or an annotation may lie beside each picture, but a plot beside data is not it.
        if pictures > 0 && 3 * pictures > names.len() {
            return Ok(true);
        }
        let before = waiting.len();
        for name in names.into_iter().take(MOST_NAMES_TRIED).rev() {
            let inner = if path.is_empty() { name.into() } else { format!("{path}/{name}") };
            if root.entry(&inner).ok().flatten() == Some(Entry::Folder) {
                waiting.push(inner);
            }
        }
        if waiting.len() == before && listing.len() > 1 {
            break;
        }
    }
    Ok(false)
}

/// The pictures of a folder with their paths, the names of its classes, and each picture's class.
pub(super) struct Classified {
    pub(super) pictures: Vec<(String, Input)>,
    pub(super) classes: Vec<String>,
    pub(super) labels: Vec<i64>,
}

/// A folder with no folders in it has no classes, and gives its own pictures.
pub(super) fn classify(root: &Folder, context: &Context) -> Result<Classified> {
    root.check_finished()?;
    let Level { pictures: loose, folders: classes, .. } =
        level(root, "", &*root.list("")?, context)?;
    let empty = |path: &str| {
        Error::new(ErrorKind::NotFound, "the folder holds no picture")
            .in_file(root.location().join(path))
    };
    if classes.is_empty() {
        return if loose.is_empty() {
            Err(empty(""))
        } else {
            Ok(Classified { pictures: loose, classes, labels: Vec::new() })
        };
    }
    let (mut pictures, mut labels, mut skipped) = (Vec::new(), Vec::new(), 0);
    // A store's answers are only waited for, so many more can be under way than there are cores.
    let is_remote = root.location().store().is_remote();
    let walkers =
        context.clone().with_threads(if is_remote { LISTINGS_AT_ONCE } else { context.threads() });
    Pipeline::new((0..).zip(&classes).map(Ok), &walkers).run(
        |(label, class)| Ok((label, class, walk(root, class, context)?)),
        |(label, class, found)| {
            if found.pictures.is_empty() {
                return Err(
                    empty(class).with_hint("remove it, since every folder counts as a class")
                );
            }
            pictures.extend(found.pictures);
            labels.resize(pictures.len(), label);
            skipped += found.other_files;
            Ok(())
        },
    )?;
    for (count, what) in
        [(loose.len(), "pictures in no class"), (skipped, "files that are not named as pictures")]
    {
        if count > 0 {
            context.note(format!("{}: {what} are left out: {count}", root.location()));
        }
    }
    Ok(Classified { pictures, classes, labels })
}

/// All that is in a class's folder, at any depth. Its folders go by their whole paths.
fn walk(root: &Folder, class: &str, context: &Context) -> Result<Level> {
    let (mut all, mut folders) =
        (Level { folders: vec![class.into()], ..Level::default() }, Vec::new());
    // The system refuses a path through too many links, which ends a loop of them.
    while let Some(path) = all.folders.pop() {
        let level = level(root, &format!("{path}/"), &root.list_anew(&path)?, context)?;
        all.folders.extend(level.folders);
        all.other_files += level.other_files;
        folders.push((path, level.pictures));
    }
    folders.sort_by(|a, b| a.0.cmp(&b.0));
    all.pictures.extend(folders.into_iter().flat_map(|(_, pictures)| pictures));
    Ok(all)
}
