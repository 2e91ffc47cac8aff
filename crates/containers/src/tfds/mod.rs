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

use feedline_io::Result;
pub use source::{TfdsReadOptions, TfdsSource};

use crate::Folder;

const INFO: &str = "dataset_info.json";
const FEATURES: &str = "features.json";

/// Whether a folder is one version of a data set, or holds just one.
pub fn sniff(folder: &Folder) -> Result<bool> {
    let version = only_version(folder);
    let folder = version.as_ref().unwrap_or(folder);
    // Hugging Face has a `dataset_info.json` too.
    Ok(folder.find(INFO)?.is_some()
        && (folder.find(FEATURES)?.is_some()
            || folder.has_file_with(INFO, &["\"shardLengths\""])?))
}

/// The folder such as `1.0.0` that is all that this one holds.
fn only_version(folder: &Folder) -> Option<Folder> {
    let listing = folder.list("").ok()?;
    let name = listing.keys().next().filter(|_| listing.len() == 1)?.to_str()?;
    let is_version = name.split('.').map(|number| number.parse::<u32>().is_ok()).eq([true; 3]);
    is_version.then(|| folder.inner(name))
}
