#![no_main]

use feedline::convert::{FormatName, ReadOptions};
use feedline_fuzz::{seeds, table, target};

target!([seeds::vectors("tables", &[".npy"]), seeds::written(FormatName::NPY)].concat(), |case| {
    table::read_parts(case, ReadOptions::new().format(FormatName::NPY))
});
