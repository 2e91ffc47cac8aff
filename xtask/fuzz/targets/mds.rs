#![no_main]

use feedline::convert::FormatName;
use feedline_fuzz::{folders, target};

const FILES: [&str; 4] =
    ["index.json", "shard.00000.mds", "shard.00000.mds.snappy", "shard.00000.mds.zstd"];

target!(folders::seeds(&["mds/kinds", "mds/snappy", "mds/zstd", "mds/pickled"], &FILES), |case| {
    folders::read(case, FormatName::MDS, FILES.into_iter().zip(case.parts()))
});
