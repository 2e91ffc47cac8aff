//! Times and decimals. The expected counts are those of Python's `datetime` and `decimal`.

use std::cmp::Ordering;

use feedline_columns::{Column, DataType, Logical, Values};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{text, with_nulls};

fn named(name: &str) -> DataType {
    name.parse().unwrap()
}

fn logical(column: &Column) -> &Logical {
    let Values::Logical(logical) = column.values() else { panic!("{column:?}") };
    logical
}

#[test]
fn text_is_read_exactly_and_printed_in_one_form() {
    for (name, written, stored, printed) in [
        ("date", "2024-02-29", 19_782i64, "2024-02-29"),
        ("date", "0001-01-01", -719_162, "0001-01-01"),
        ("time[us]", "13:05:00.25", 47_100_250_000, "13:05:00.250"),
        ("timestamp[ms]", "1969-12-31 23:59:59.999", -1, "1969-12-31T23:59:59.999"),
        ("timestamp[s]", "2024-02-29", 1_709_164_800, "2024-02-29T00:00:00"),
        ("timestamp[s, Europe/Oslo]", "1970-01-01T02:30+02:00", 1800, "1970-01-01T00:30:00Z"),
        ("timestamp[s, -01:00]", "1970-01-01T00:00:00", 3600, "1970-01-01T01:00:00Z"),
        (
            "timestamp[ns, UTC]",
            "1970-01-01 00:00:00.000000001",
            1,
            "1970-01-01T00:00:00.000000001Z",
        ),
        ("duration[ms]", "-90.25", -90_250, "-90.25"),
        ("duration[s]", "100", 100, "100.0"),
        ("decimal(5, 2)", "1.1", 110, "1.10"),
        ("decimal(5, 2)", "-5e-2", -5, "-0.05"),
        ("decimal(2, -2)", "1200.0", 12, "1200"),
    ] {
        assert_eq!(named(name).to_string(), name);
        let column = text(&[written]).cast(named(name)).unwrap();
        assert_eq!(column.values().stored().as_slice(), Some(&[stored][..]), "{written}");
        assert_eq!(column.cast(DataType::Text).unwrap(), text(&[printed]));
    }
}

#[test]
fn text_that_a_type_cannot_hold_is_an_error_in_its_row() {
    for (name, written) in [
        ("date", "2023-02-29"),
        ("date", "2024-02-29T01:00"),
        ("time[s]", "24:00:01"),
        ("timestamp[s]", "2024-02-29T00:00:00.5"),
        ("timestamp[s]", "2024-02-29T00:00:00Z"),
        ("timestamp[s, Europe/Oslo]", "2024-02-29T00:00:00"),
        ("timestamp[ns]", "2300-01-01"),
        ("decimal(5, 2)", "1000"),
        ("decimal(5, 2)", "0.001"),
        ("decimal(5, 2)", "1e999999999"),
        ("decimal(5, 2)", "."),
        ("float16", "2049"),
    ] {
        let error = with_nulls(text(&["", written]), &[0]).cast(named(name)).unwrap_err();
        let expected = format!("expected {name}, found {written:?}");
        assert_eq!((error.message(), error.position().record), (&*expected, Some(1)));
    }
}

#[test]
fn long_decimals_keep_every_digit_and_their_order() {
    let nines = format!("{0}.{0}", "9".repeat(38));
    let tiny = format!("0.{}1", "0".repeat(37));
    let texts = text(&[&format!("-{nines}"), &format!("-{tiny}"), &tiny, &nines]);
    let column = texts.cast(named("decimal(76, 38)")).unwrap();
    assert_eq!(column.cast(DataType::Text).unwrap(), texts);
    let decimals = logical(&column);
    assert!((0..3).all(|at| decimals.compare(at, decimals, at + 1) == Some(Ordering::Less)));
    assert_eq!(
        column.cast(DataType::F64).unwrap(),
        Column::scalars(vec![-1e38, -1e-38, 1e-38, 1e38])
    );
}

#[test]
fn a_json_string_is_what_it_says_as_text() {
    let json =
        text(&["12", r#""a\"\n\ud83d\ude00é""#, r#"{"a": "b"}"#]).cast(DataType::Json).unwrap();
    assert_eq!(json.cast(DataType::Text).unwrap(), text(&["12", "a\"\n😀é", r#"{"a": "b"}"#]));
}

#[test]
fn a_day_has_its_place_in_the_week_and_the_year() {
    let days = text(&["2024-12-31", "2023-03-01", "1900-01-01"]).cast(DataType::Date).unwrap();
    let places = [0, 1, 2].map(|at| logical(&days).civil(at).unwrap());
    assert_eq!(places.map(|day| (day.weekday, day.day_of_year)), [(2, 366), (3, 60), (1, 1)]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_count_is_read_back_from_its_text(count: i64, shift in 0..64) {
        let counts = Values::from(vec![count >> shift, i64::MIN, i64::MAX]);
        for name in ["date", "timestamp[s]", "timestamp[us, UTC]", "timestamp[ns]", "duration[ns]"] {
            let column = Column::scalars(Logical::new(named(name), counts.clone()).unwrap());
            let printed = column.cast(DataType::Text).unwrap();
            prop_assert_eq!(printed.cast(named(name)).unwrap(), column);
        }
    }
}
