#![no_main]

use feedline::convert::{FormatName, ReadOptions};
use feedline::tables::libsvm::{IndexBase, LibsvmReadOptions};
use feedline_fuzz::{seeds, table, target};

const UNUSUAL: [&str; 2] = ["+1 0:1 5:nan # note\r\n\n1,2 3:4\t2:1\n", "1:0.5 2:1\n3:1\n"];

target!([seeds::written(FormatName::LIBSVM), seeds::texts(&UNUSUAL)].concat(), |case| {
    let mut libsvm = LibsvmReadOptions::new().unlabelled(case.one_in(5));
    if case.one_in(3) {
        libsvm = libsvm.index_base(case.pick(&[IndexBase::Zero, IndexBase::One])).width(50);
    }
    table::read_parts(case, ReadOptions::new().format(FormatName::LIBSVM).with(&libsvm).unwrap())
});
