//! A folder of TensorFlow Datasets: shards of Examples, with `dataset_info.json` and `features.json`.
//!
//! | Feature | Column |
//! |---|---|
//! | A dictionary, a translation | A struct. The outermost one gives the columns |
//! | A tensor, a box, audio | An array of its type and shape; nested lists if a dimension varies |
//! | Text | Text, or bytes if a value is not UTF-8 |
//! | An image, lazily decoded audio | The bytes of its file |
//! | A class label | `int64`, with -1 for none |
//! | A sequence, a video, the steps of an RLDS episode | Each leaf gains a first dimension |

mod decode;
mod features;
mod info;
mod shards;
mod source;

use std::ffi::OsString;

use feedline_io::Result;
pub use source::{TfdsReadOptions, TfdsSource};

use crate::Folder;

const INFO: &str = "dataset_info.json";
const FEATURES: &str = "features.json";

/// Whether a folder is one version of a data set, or holds only versions of one.
pub fn sniff(folder: &Folder) -> Result<bool> {
    let version = versions(folder).first().map(|name| folder.inner(name));
    let folder = version.as_ref().unwrap_or(folder);
    // Hugging Face has a `dataset_info.json` too.
    Ok(folder.find(INFO)?.is_some()
        && (folder.find(FEATURES)?.is_some()
            || folder.has_file_with(INFO, &["\"shardLengths\""])?))
}

/// The folders such as `1.0.0` in this one, if it holds nothing else.
fn versions(folder: &Folder) -> Vec<String> {
    let is_version =
        |name: &&str| name.split('.').map(|it| it.parse::<u32>().is_ok()).eq([true; 3]);
    let version = |name: &OsString| name.to_str().filter(is_version).map(String::from);
    let listing = folder.list("").unwrap_or_default();
    listing.keys().map(version).collect::<Option<_>>().unwrap_or_default()
}
