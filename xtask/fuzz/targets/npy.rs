#![no_main]

use feedline::convert::{Format, ReadOptions};
use feedline_fuzz::{seeds, table, target};

target!([seeds::vectors("tables", &[".npy"]), seeds::written(Format::Npy)].concat(), |case| {
    table::read_parts(case, ReadOptions::new().format(Format::Npy))
});
