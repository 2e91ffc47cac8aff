#![no_main]

use feedline::columns::DataType::{Bool, Bytes, Date, Decimal, F32, I32, Json, Map, Text};
use feedline::convert::{FormatName, ReadOptions};
use feedline_fuzz::{seeds, table, target};

const UNUSUAL: [&str; 6] = [
    "{\"v\":{\"0\":1,\"2\":[]},\"w\":{\"0\":null,\"2\":\"x\"}}",
    "{\"columns\":[\"v\",1],\"index\":[5],\"data\":[[{\"a\":1},2]]}",
    "{\n\"v\":[[null,{\"a\":\"2024-02-29\"}],null]\n}\n{\"v\":[]}\n",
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
                .column_type(
                    "v",
                    case.pick(&[Bool, Bytes, Date, Decimal(9, 2), F32, I32, Json, Map, Text]),
                )
                .na_values(["1"]);
        }
        table::read_parts(case, options)
    }
);
