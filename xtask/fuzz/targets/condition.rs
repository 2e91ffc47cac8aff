#![no_main]

use feedline::columns::{Batch, Column, DataType, TimeUnit};
use feedline_fuzz::{seeds, target};

const CONDITIONS: [&str; 3] = [
    "n >= -1.5e1 and not (x = 'nan' or \"s\" like 'a%_''')",
    "t between date '2026-01-05' and '2026-01-06 10:00+01:00' or s is not null",
    "d not in (1.10, null, '2') and (1 = 1 or `n` <> d)",
];

target!(seeds::texts(&CONDITIONS), |case| {
    let typed = |texts: [&str; 2], data_type| Column::scalars(texts.to_vec()).cast(data_type);
    let table = Batch::from_columns([
        ("n", Column::scalars(vec![i64::MIN, 7])),
        ("x", Column::scalars(vec![f32::NAN, 0.1])),
        ("s", Column::scalars(vec!["", "aé'"])),
        ("t", typed(["0001-01-01", "2026-01-05"], DataType::Timestamp(TimeUnit::Second, None))?),
        ("d", typed(["1.1", "-1e30"], DataType::Decimal(38, 2))?),
    ])?;
    let predicate = String::from_utf8_lossy(case.data).parse()?;
    feedline::ops::filter(&table, &predicate)?.count_rows(&case.context).map(drop)
});
