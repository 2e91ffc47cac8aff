#![no_main]

use feedline::convert::FormatName;
use feedline_fuzz::{folders, target};

const FILES: [&str; 3] = ["state.json", "dataset_info.json", "data-00000-of-00001.arrow"];

target!(folders::seeds(&["hf/kinds", "hf/stale"], &FILES), |case| {
    folders::read(case, FormatName::HF, FILES.into_iter().zip(case.parts()))
});
