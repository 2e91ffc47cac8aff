#![no_main]

use feedline::convert::{FormatName, ReadOptions};
use feedline_fuzz::{BORDER, seeds, table, target};
use highway::{HighwayHash, HighwayHasher, Key};

const BLOCK: usize = 1 << 16;
const KEY: [u64; 2] = [0x2f69_6c65_6765_6952, 0x0a73_6472_6f63_6572];

fn hash(bytes: &[u8]) -> [u8; 8] {
    HighwayHasher::new(Key([KEY[0], KEY[1], KEY[0], KEY[1]])).hash64(bytes).to_le_bytes()
}

/// The files of two blocks, without the zeros that end each.
fn seeds() -> seeds::Seeds {
    let files = seeds::vectors("containers", &[".stored"]).into_iter().map(|stored| {
        let mut file = Vec::new();
        std::io::copy(&mut flate2::read::GzDecoder::new(&stored[..]), &mut file).unwrap();
        file
    });
    let trimmed = |block: &[u8]| {
        block[..block.iter().rposition(|&it| it != 0).map_or(0, |at| at + 1)].to_vec()
    };
    let files = files.filter(|file| file.len() == 2 * BLOCK);
    files.map(|file| [trimmed(&file[..BLOCK]), trimmed(&file[BLOCK..])].join(BORDER)).collect()
}

/// A block whose chunks have the hashes that fit them, so that a change reaches the decoders.
fn sealed(start: &[u8]) -> Vec<u8> {
    let (mut block, mut at) = (start.to_vec(), 24);
    block.resize(BLOCK, 0);
    while let Some((header, rest)) = block[at..].split_first_chunk_mut::<40>()
        && let Some(data) = rest.get(..u64::from_le_bytes(header.as_chunks().0[1]) as usize)
    {
        header[16..24].copy_from_slice(&hash(data));
        let own = hash(&header[8..]);
        header[..8].copy_from_slice(&own);
        at += 40 + data.len();
    }
    block
}

target!(seeds(), |case| {
    let file = case.first_parts::<2>().map(sealed).concat();
    table::read(case, case.input(&file), ReadOptions::new().format(FormatName::ARRAYRECORD))
});
