#![no_main]

use feedline::variant_merge::{GvcfOptions, Regions};
use feedline_fuzz::{seeds, target, variants};

const BEDS: [&str; 2] =
    ["chrB\t0\t50\nchrA\t10\t20\tname\n", "# note\r\ntrack name=a\r\nchrB 5 9\r\nchrB 7 300\r\n"];

target!(seeds::texts(&BEDS), |case| {
    let options = GvcfOptions::new().regions(Regions::read(&case.input(case.data), &case.context)?);
    variants::splice(case, None, None, &variants::given("ref.fa"), &options)
});
