#![no_main]

use feedline::convert::{FormatName, ReadOptions};
use feedline::tables::csv::CsvReadOptions;
use feedline_fuzz::{seeds, table, target};

fn seeds() -> seeds::Seeds {
    let mut all =
        [seeds::vectors("batch-iterator", &[".csv"]), seeds::written(FormatName::CSV)].concat();
    all.retain(|seed| seed.len() < 500);
    all.extend(seeds::texts(&["sep=;\r\na;b\r\n1.234,5;\"x\"\r\n", "title\n\na\tb\r1\t2\r"]));
    all.extend([b"\xff\xfea\0,\0b\0\n\x001\0,\0\xe9\0".to_vec(), b"a|b\n\xe9|2\n".to_vec()]);
    all
}

target!(seeds(), |case| {
    let mut csv = CsvReadOptions::new();
    for _ in 0..2 {
        csv = match case.below(20) {
            1 => csv.delimiter(case.pick(b",;\t ")),
            2 => csv.header(case.one_in(2)),
            3 => csv.decimal_comma(true),
            4 => csv.thousands(true),
            5 => csv.skip_lines(1),
            6 => csv.trim(case.one_in(2)),
            7 => csv.literal_quotes(true),
            8 => csv.quote(case.pick(b"'\"")),
            9 => csv.escape(b'\\'),
            10 => csv.skip_footer(case.below(3) as u64),
            11 => csv.header_rows(case.below(3) as u64),
            _ => csv,
        };
    }
    table::read_parts(case, ReadOptions::new().format(FormatName::CSV).with(&csv).unwrap())
});
