#![no_main]

use feedline::convert::{FormatName, ReadOptions};
use feedline_fuzz::{checksums, seeds, table, target};

fn seeds() -> seeds::Seeds {
    let archives = [seeds::vectors("tables", &[".npz"]), seeds::written(FormatName::NPZ)].concat();
    [archives.iter().filter_map(|archive| checksums::unzip(archive)).collect(), archives].concat()
}

// The data is an archive, or else the names and contents of its members.
target!(seeds(), |case| {
    let archive = if case.data.starts_with(b"PK") {
        case.data.to_vec()
    } else {
        checksums::zip(&case.parts())
    };
    table::read(case, case.input(&archive), ReadOptions::new().format(FormatName::NPZ))
});
