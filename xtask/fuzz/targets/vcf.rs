#![no_main]

use feedline::variant_merge::VcfReader;
use feedline_fuzz::{checksums, file, seeds, target, variants};

fn seeds() -> seeds::Seeds {
    let mut texts = seeds::vectors("variant-merge", &[".vcf"]);
    texts.retain(|text| text.len() < 4000);
    texts.extend(seeds::vectors("variant-merge", &["input.vcf"]));
    texts.push(checksums::bgzf(&seeds::vector("variant-merge", "gvcf/splits/blocks.vcf")));
    texts
}

target!(seeds(), |case| {
    let bytes = if case.one_in(5) { checksums::bgzf(case.data) } else { case.data.to_vec() };
    let mut reader = VcfReader::from_input(&file(&bytes), &case.context)?.lossy(true);
    while let Some(view) = reader.read()? {
        view.decode().unwrap();
    }
    variants::consume(case, case.input(&bytes))
});
