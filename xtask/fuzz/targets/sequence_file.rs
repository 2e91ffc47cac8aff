#![no_main]

use feedline::convert::{FormatName, WriteOptions};
use feedline::sparse_matrix::{Codec::*, CodecMode, MatrixWriteOptions};
use feedline_fuzz::{seeds, table, target};

fn seeds() -> seeds::Seeds {
    let mut all = seeds::vectors("sparse-matrix", &[".bin"]);
    all.extend(seeds::with_companions("sparse-matrix", &[".bin"], &["mtd"]));
    let with_crc = ["seq/with-crc.bin", "seq/with-crc.bin.mtd", "seq/.with-crc.bin.crc"];
    all.push(with_crc.map(|name| seeds::vector("sparse-matrix", name)).join(feedline_fuzz::BORDER));
    for codec in [Zlib, Gzip, Bzip2, Snappy, Lz4, Zstd] {
        for mode in [CodecMode::Record, CodecMode::Block] {
            let matrix = MatrixWriteOptions::new().codec_mode(mode);
            for (format, matrix) in [
                (FormatName::BINARY_BLOCK, matrix.clone().block_size(2, 2)),
                (FormatName::BINARY_CELL, matrix),
            ] {
                let options = WriteOptions::new()
                    .format(format)
                    .compression(codec.to_string())
                    .with(&matrix)
                    .unwrap();
                all.extend(seeds::written_with(&options).into_iter().take(1));
            }
        }
    }
    all
}

target!(seeds(), |case| table::read_matrix(case, &[]));
