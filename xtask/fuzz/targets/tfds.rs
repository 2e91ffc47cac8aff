#![no_main]

use feedline::convert::FormatName;
use feedline::io::records::Framing as _;
use feedline::tfrecord::Framing;
use feedline_fuzz::{BORDER, folders, seeds, target};

const FILES: [&str; 3] =
    ["dataset_info.json", "features.json", "kinds-train.tfrecord-00000-of-00001"];

/// The two descriptions, and then each Example without its frame.
fn seeds() -> seeds::Seeds {
    let descriptions = folders::seeds(&["tfds/kinds/1.0.0"], &FILES[..2]).concat();
    let examples = seeds::payloads::<Framing>(seeds::vectors("containers", &FILES[2..]));
    examples.into_iter().map(|examples| [descriptions.clone(), examples].join(BORDER)).collect()
}

target!(seeds(), |case| {
    let mut shard = Vec::new();
    for example in case.parts().into_iter().skip(2) {
        Framing::default().encode(&mut shard, |out| out.extend_from_slice(example))?;
    }
    let [info, features] = case.first_parts();
    folders::read(case, FormatName::TFDS, FILES.into_iter().zip([info, features, &shard]))
});
