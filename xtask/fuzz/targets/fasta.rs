#![no_main]

use feedline::variant_merge::GvcfOptions;
use feedline_fuzz::{BORDER, checksums, put, seeds, target, variants};

fn seeds() -> seeds::Seeds {
    let [text, fai] =
        ["ref.fa", "ref.fa.fai"].map(|name| std::fs::read(variants::given(name)).unwrap());
    let (bgzf, gzi) =
        (checksums::bgzf(&text), [2u64, 331, 300, 662, 600].map(u64::to_le_bytes).concat());
    vec![[&text[..], &fai].join(BORDER), [&bgzf[..], &fai, &gzi].join(BORDER), bgzf, text]
}

target!(seeds(), |case| {
    let [text, fai, gzi] = case.first_parts();
    put("ref.fa.fai", fai);
    put("ref.fa.gzi", gzi);
    let path = put("ref.fa", &if case.one_in(4) { checksums::bgzf(text) } else { text.to_vec() });
    variants::splice(case, None, None, &path, &GvcfOptions::new())
});
