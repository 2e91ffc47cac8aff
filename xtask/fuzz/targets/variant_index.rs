#![no_main]

use std::io::Read;

use feedline::io::Decompressor;
use feedline::variant_merge::{Input, MergeOptions, Regions, merge};
use feedline_fuzz::{put, scratch, seeds, target};

const FILES: [&str; 2] = ["tabix.vcf.gz", "bcftools.bcf"];

fn vector(name: &str) -> Vec<u8> {
    seeds::vector("variant-merge", &format!("bcf/{name}"))
}

fn seeds() -> seeds::Seeds {
    let inflated = |name| {
        let mut plain = Vec::new();
        Decompressor::new(&vector(name)[..]).read_to_end(&mut plain).unwrap();
        plain
    };
    ["tabix.vcf.gz.tbi", "bcftools.bcf.csi"].map(inflated).into()
}

target!(seeds(), |case| {
    let name = case.pick(&FILES);
    put(&format!("{name}.csi"), case.data);
    let regions = Regions::named([case.pick(&["a", "b:20", "b:30,000- a:1-9"])]);
    let (file, options) = (put(name, &vector(name)), MergeOptions::new().regions(regions));
    merge(Input::from_path(file)?, scratch("out.vcf"), &options, &case.context).map(drop)
});
