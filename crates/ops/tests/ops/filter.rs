use std::sync::{Arc, Mutex};

use feedline_ops::columns::{Batch, Bounds, Column, Pruner, Scan, Schema, Validity};
use feedline_ops::io::{Context, ErrorKind, Result, Split};
use feedline_ops::{Predicate, Source, filter};

/// The last row is null in each column but `id`.
fn table() -> Batch {
    let typed = |texts: [&str; 4], name: &str| {
        Column::scalars(texts.to_vec()).cast(name.parse().unwrap()).unwrap()
    };
    let days = ["2026-01-04", "2026-01-05", "9999-12-31", "1970-01-01"];
    let moments = ["2026-01-04 23:59:59", "2026-01-05T00:00:00", "2026-01-05T00:00:01", days[3]];
    let user = Batch::from_columns([("age", Column::scalars(vec![7u8, 30, 255, 0]))]).unwrap();
    let columns = [
        ("n", Column::scalars(vec![-3i64, 2, i64::MAX, 0])),
        ("big", Column::scalars(vec![0u64, 2, u64::MAX, 0])),
        ("x", Column::scalars(vec![0.1f32, -0.0, f32::NAN, 0.0])),
        ("ok", Column::scalars(vec![true, false, true, false])),
        ("full name", Column::scalars(vec!["O'Neil", "Øy", "", ""])),
        ("price", typed(["1.10", "-0.01", "2.00", "0"], "decimal(10, 2)")),
        ("wide", typed(["1.1", "-1e-20", "1e17", "0"], "decimal(38, 20)")),
        ("day", typed(days, "date")),
        ("at", typed(moments, "timestamp[s]")),
        ("written", Column::scalars(moments.to_vec())),
        ("clock", typed(["09:00", "12:30:00.5", "23:59", "00:00"], "time[ms]")),
        ("user", Column::structs(user)),
        ("tags", Column::ragged(vec![1i64], vec![0, 1, 1, 1, 1]).unwrap()),
    ];
    let nullable = columns.map(|(name, it)| (name, it.with_validity(Validity::from_nulls(4, [3]))));
    let ids = ("id", Column::scalars(vec![0i64, 1, 2, 3]));
    Batch::from_columns([ids].into_iter().chain(nullable)).unwrap()
}

fn ids(source: &dyn Source, condition: &str) -> Result<Vec<i64>> {
    let rows = filter(source, &condition.parse()?)?.read_all(&Context::new())?;
    Ok(rows.column("id")?.as_slice()?.to_vec())
}

const CASES: &[(&str, &[i64])] = &[
    ("n > 1.5", &[1, 2]),
    ("n <= -2.5", &[0]),
    ("n = 2.5 or n = 9223372036854775806", &[]),
    ("n != 2.5", &[0, 1, 2]),
    ("n < 1e300 and n > -1e300", &[0, 1, 2]),
    ("2 >= n", &[0, 1]),
    ("n = '2'", &[1]),
    ("big = 18446744073709551615", &[2]),
    ("big > n", &[0, 2]),
    ("x = 0.1", &[0]),
    ("x = 0", &[1]),
    ("x > 1e30", &[2]),
    ("x = 'nan'", &[2]),
    ("ok", &[0, 2]),
    ("NOT ok", &[1]),
    ("ok = false or id = 3", &[1, 3]),
    ("not (n > 0 and id < 3)", &[0, 3]),
    ("not (n > 0 or id < 1)", &[]),
    ("n = null or not n = null", &[]),
    ("n in (2, null, -3, 0.5)", &[0, 1]),
    ("n not in (2)", &[0, 2]),
    ("n not in (2, null)", &[]),
    ("n not between -3 and 1", &[1, 2]),
    ("n is null and tags is null and user.age is null", &[3]),
    ("n IS NOT NULL and 1 = 1", &[0, 1, 2]),
    ("\"full name\" = 'O''Neil'", &[0]),
    ("`full name` like '_y'", &[1]),
    ("\"full name\" not like '%e%l'", &[1, 2]),
    ("price = 1.1", &[0]),
    ("price < -0.005", &[1]),
    ("price = wide or wide >= 1e17", &[0, 2]),
    ("wide < 0", &[1]),
    ("day >= '2026-01-05'", &[1, 2]),
    ("day < '2026-01-05 00:00:01'", &[0, 1]),
    ("day = date '9999-12-31'", &[2]),
    ("at > '2026-01-05T01:00:00.5+01:00'", &[2]),
    ("at = day", &[1]),
    ("written >= timestamp '2026-01-04 23:59:59.5'", &[1, 2]),
    ("clock between '12:00' and time '13:00:00'", &[1]),
    ("user.age > 7 and \"user\".\"age\" < 300", &[1, 2]),
];

#[test]
fn conditions_mean_what_they_do_in_sql() {
    for (condition, expected) in CASES {
        assert_eq!(ids(&table(), condition).unwrap(), *expected, "{condition}");
    }
}

#[test]
fn a_wrong_condition_is_refused_with_its_cause() {
    let nested = format!("{}n = 1{}", "(".repeat(100_000), ")".repeat(100_000));
    for (condition, kind, part) in [
        ("", ErrorKind::Usage, "found its end"),
        ("n = 1 n", ErrorKind::Usage, "found \"n\""),
        ("n + 1 = 2", ErrorKind::Usage, "no arithmetic"),
        ("day = 2026-01-05", ErrorKind::Usage, "single quotes"),
        ("n in ()", ErrorKind::Usage, "expected a number"),
        ("(n = 'a)", ErrorKind::Usage, "closed"),
        (&nested, ErrorKind::Usage, "levels"),
        ("pirce > 1", ErrorKind::Schema, "did you mean \"price\""),
        ("written = \"a\"", ErrorKind::Schema, "single quotes"),
        ("written > 1", ErrorKind::Schema, "text with the number 1"),
        ("day > 20260105", ErrorKind::Schema, "'2026-01-05'"),
        ("n = 'a'", ErrorKind::Schema, "write a number"),
        ("n = written", ErrorKind::Schema, "which is text"),
        ("tags = 1", ErrorKind::Schema, "list of int64"),
        ("n like '1'", ErrorKind::Schema, "pattern"),
    ] {
        let error = ids(&table(), condition).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(part), "{error:?}");
    }
}

#[test]
fn no_cut_or_changed_condition_panics() {
    let table = table();
    for (condition, _) in CASES {
        for (at, character) in condition.char_indices() {
            let (before, after) = (&condition[..at], &condition[at + character.len_utf8()..]);
            for text in [before.into(), format!("{before}é{after}"), format!("{before}'{after}")] {
                assert!(!ids(&table, &text).is_err_and(|it| it.kind() == ErrorKind::Internal));
            }
        }
    }
}

/// Each row is a part of its own, whose bounds are exact.
struct Parts(Batch, Mutex<Vec<usize>>);

impl Source for Parts {
    fn schema(&self) -> &Schema {
        self.0.schema()
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        self.0.scan(split, context)
    }

    fn scan_pruned(
        &self,
        split: &Split,
        pruner: &Arc<dyn Pruner>,
        context: &Context,
    ) -> Result<Scan> {
        let bounds = |name: &str, row| {
            let column = self.schema().find_path(name).unwrap().column(&self.0).unwrap();
            let (extremes, is_valid) = (Some(column.take(&[row, row])), column.is_valid(row));
            Bounds { extremes, has_no_nulls: is_valid, has_only_nulls: !is_valid }
        };
        let rows =
            Vec::from_iter((0..4).filter(|&row| pruner.may_match(&|name| bounds(name, row))));
        self.1.lock().unwrap().clone_from(&rows);
        self.0.take(&rows).scan(split, context)
    }
}

#[test]
fn pruning_loses_no_row_and_leaves_out_what_cannot_match() {
    let parts = Parts(table(), Mutex::default());
    for (condition, expected) in CASES {
        assert_eq!(ids(&parts, condition).unwrap(), *expected, "{condition}");
    }
    for (condition, read) in [
        ("n > 1.5 and day < '3000-01-01'", &[1][..]),
        ("price in (2, 5) or n is null", &[2, 3]),
        ("x < 0.05", &[1]),
        ("x > 5", &[0, 1, 2]),
    ] {
        ids(&parts, condition).unwrap();
        assert_eq!(*parts.1.lock().unwrap(), read, "{condition}");
    }
}

#[test]
fn some_columns_can_rule_rows_out() {
    let predicate: Predicate =
        "not (id < 2 or other = 1) and (id = 3 or other > 0)".parse().unwrap();
    assert_eq!(predicate.columns(), ["id", "other"]);
    assert_eq!(predicate.may_hold(&table()).unwrap(), [false, false, true, true]);
}
