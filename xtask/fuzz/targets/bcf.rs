#![no_main]

use std::io::Read;

use feedline::io::Decompressor;
use feedline::variant_merge::{Input, index};
use feedline_fuzz::{checksums, put, seeds, target, tolerate, variants};

fn seeds() -> seeds::Seeds {
    let (stored, mut plain) = (seeds::vector("variant-merge", "bcf/bcftools.bcf"), Vec::new());
    Decompressor::new(&stored[..]).read_to_end(&mut plain).unwrap();
    vec![plain]
}

target!(seeds(), |case| {
    if case.one_in(4) {
        let file = Input::from_path(put("in.bcf", &checksums::bgzf(case.data)))?;
        tolerate(index(&file, &case.context));
    }
    variants::consume(case, case.input(case.data))
});
