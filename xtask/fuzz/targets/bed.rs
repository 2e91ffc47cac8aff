#![no_main]

use feedline::variant_merge::{GvcfOptions, Regions};
use feedline_fuzz::{seeds, target, variants};

const BEDS: [&str; 2] =
    ["chrB\t0\t50\nchrA\t10\t20\tname\n", "# note\r\ntrack name=a\r\nchrB 5 9\r\nchrB 7 300\r\n"];

target!(seeds::texts(&BEDS), |case| {
    // A name with a slash or a dot could be that of any file.
    let names = String::from_utf8_lossy(case.data).replace(['/', '.'], "");
    let regions = if case.one_in(4) {
        Regions::named([names])
    } else {
        Regions::read(&case.input(case.data), &case.context)?
    };
    let options = GvcfOptions::new().regions(regions);
    variants::splice(case, None, None, &variants::given("ref.fa"), &options)
});
