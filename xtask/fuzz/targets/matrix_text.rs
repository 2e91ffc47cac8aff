#![no_main]

use feedline::convert::FormatName;
use feedline_fuzz::{BORDER, seeds, table, target};

fn seeds() -> seeds::Seeds {
    let declared = |(data, format): (&str, &str)| {
        let mtd = format!(r#"{{"data_type":"matrix","rows":2,"cols":3,"format":"{format}"}}"#);
        [data.as_bytes(), BORDER, mtd.as_bytes()].concat()
    };
    let others = [("1,,3\n4,NaN,6\n", "csv"), ("1 1:2\n0 2:3\n", "libsvm"), ("2 3 1.5\n", "text")];
    let mut all = seeds::with_companions("sparse-matrix", &[".ijv", ".mm", ".mtx"], &["mtd"]);
    all.retain(|seed| seed.len() < 600);
    all.extend(others.map(declared));
    all.extend(seeds::texts(&[
        "%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n2\n3\n",
        "%%MatrixMarket matrix array integer general\n% note\n2 1\n1\n2\n",
        "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 3\n",
    ]));
    all
}

target!(seeds(), |case| {
    table::read_matrix(case, if case.one_in(3) { &[FormatName::IJV, FormatName::MTX] } else { &[] })
});
