#![no_main]

use feedline::convert::{FormatName, ReadOptions};
use feedline_fuzz::{seeds, table, target};

fn seeds() -> seeds::Seeds {
    let ours = [FormatName::ARROW, FormatName::ARROW_STREAM].map(seeds::written);
    [seeds::vectors("tables", &[".arrow"]), ours.concat()].concat()
}

target!(seeds(), |case| {
    table::abort_only_at_our_panics();
    table::read_parts(case, ReadOptions::new().format(FormatName::ARROW))
});
