#![no_main]

use feedline::columns::DataType::{Bool, Bytes, F32, I32, Text};
use feedline::convert::{FormatName, ReadOptions};
use feedline_fuzz::{seeds, table, target};

const UNUSUAL: [&str; 3] = [
    "[{\"v\":\"\\ud83d\\ude00\\n\"},\n{\"v\":NaN,\"a.b\":1,\"a\":{\"b\":2}}]",
    "{\"v\":{\"type\":0,\"size\":3,\"indices\":[1],\"values\":[2.0]}}\n{\"v\":{\"type\":1,\"values\":[1,2,3]}}\n",
    "{\"v\":[{\"a\":1,\"b\":[null]},{\"a\":18446744073709551615}]}\n[1,2]\n",
];

target!(
    [
        seeds::vectors("tables", &[".jsonl"]),
        seeds::written(FormatName::JSONL),
        seeds::texts(&UNUSUAL)
    ]
    .concat(),
    |case| {
        let mut options = ReadOptions::new().format(FormatName::JSONL);
        if case.one_in(5) {
            options = options
                .column_type("v", case.pick(&[Bool, Bytes, F32, I32, Text]))
                .na_values(["1"]);
        }
        table::read_parts(case, options)
    }
);
