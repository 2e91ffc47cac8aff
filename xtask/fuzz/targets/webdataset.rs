#![no_main]

use feedline::convert::{FormatName, ReadOptions};
use feedline_fuzz::{seeds, table, target};

/// Gives each block that has a header's magic the sum that fits it, so that a change reaches the rest.
fn with_sums(tar: &[u8]) -> Vec<u8> {
    let mut tar = tar.to_vec();
    for header in tar.chunks_exact_mut(512).filter(|block| block[257..].starts_with(b"ustar")) {
        header[148..156].fill(b' ');
        let sum: u32 = header.iter().map(|&byte| u32::from(byte)).sum();
        header[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    }
    tar
}

target!(seeds::vectors("containers", &[".tar", ".tar.gz"]), |case| {
    let tar = if case.one_in(4) { case.data.to_vec() } else { with_sums(case.data) };
    table::read(case, case.input(&tar), ReadOptions::new().format(FormatName::WEBDATASET))
});
