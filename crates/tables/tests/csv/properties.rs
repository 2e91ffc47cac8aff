//! Seeded random tables.

use feedline_columns::{Batch, Column, DataType, Values};
use feedline_tables::csv::{CsvWriteOptions, sniff};
use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{options, read, show, write};

fn column<T: Default + Clone>(cells: &[Option<T>], values: impl Fn(Vec<T>) -> Values) -> Column {
    let filled = cells.iter().map(|cell| cell.clone().unwrap_or_default()).collect();
    Column::scalars(values(filled)).with_validity(cells.iter().map(Option::is_some).collect())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn floats_are_those_of_the_standard_library(
        cells in vec("-?(0|[0-9]{1,15})(\\.0{0,8}[0-9]{0,19})?(e-?[0-9])?", 50),
        decimal_comma: bool,
    ) {
        let text = cells.join("\n").replace('.', if decimal_comma { "," } else { "." });
        let options = options().delimiter(b';').decimal_comma(decimal_comma);
        let table = read(text, &options.column_type("1", DataType::F64))?;
        for (cell, found) in cells.iter().zip(table.columns()[0].as_slice::<f64>()?) {
            prop_assert_eq!(found.to_bits(), cell.parse::<f64>()?.to_bits(), "{}", cell);
        }
    }

    #[test]
    fn integers_are_those_of_the_standard_library(cells in vec("-?[1-9][0-9]{0,17}", 50)) {
        let expected: Vec<i64> = cells.iter().map(|cell| cell.parse().unwrap()).collect();
        let table = read(cells.join("\r\n"), &options())?;
        prop_assert_eq!(table.columns()[0].as_slice::<i64>()?, expected);
    }

    #[test]
    fn only_a_number_is_read_as_one(cell in "([1-9][0-9]{0,11})?[-+./:1-9e]{2,6}[0-9]{0,9}") {
        let table = read(format!("x,y\n0.5,{}\n{cell},1\n", "1".repeat(40)), &options().header(true))?;
        prop_assume!(cell.contains(['.', 'e', '/', ':']));
        let is_code = cell.split_once('e').is_some_and(|(digits, power)| {
            digits.len() > 3 && format!("{digits}{power}").bytes().all(|byte| byte.is_ascii_digit())
        });
        let is_number = cell.parse().is_ok_and(f64::is_finite) && !is_code || cell == ".." || cell == "...";
        prop_assert_eq!(table.schema()[0].data_type == DataType::F64, is_number, "{}", cell);
    }

    #[test]
    fn what_is_written_is_read_back(
        rows in vec((weighted(0.7, any::<i64>()), weighted(0.7, "[a\"é ,;\t\n#]{0,70}(\r\n)?")), 1..20),
        delimiter in prop::sample::select(&b",;\t|"[..]),
    ) {
        let (numbers, texts): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let texts = column(&texts, |texts| Values::Text(texts.iter().collect()));
        let table = Batch::from_columns([("n", column(&numbers, Values::from)), ("text", texts)])?;
        let text = write(&table, &CsvWriteOptions::new().delimiter(delimiter))?;
        let found = read(&text, &options().column_type("text", DataType::Text))?;
        prop_assert_eq!(show(&found), show(&table), "{:?}", text);
    }

    #[test]
    fn the_guard_changes_no_text(name in "['=+@-]{1,3}[a1(]{1,3}", texts in vec("['=+@ \t\r\"-]{1,3}[a1(;']{0,3}", 1..30)) {
        let numbers = Column::scalars(vec![1i64; texts.len()]);
        let table = Batch::from_columns([("n", numbers), (&name, Column::scalars(texts))])?;
        let text = write(&table, &CsvWriteOptions::new())?;
        let found = read(&text, &options().header(true).column_type(&name, DataType::Text))?;
        prop_assert_eq!(show(&found), show(&table), "{:?}", text);
    }

    /// One stray quote sends a chunk down the parser's other path.
    #[test]
    fn both_ways_of_pairing_quotes_agree(rows in vec(("[a\",\n ]{1,90}", "[a,]{1,9}"), 1..9)) {
        let quote = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
        let text: String = rows.iter().map(|(a, b)| format!("{},{}\r\n", quote(a), quote(b))).collect();
        let options = options().delimiter(b',').header(true).skip_lines(0);
        let options = options.column_type("a", DataType::Text).column_type("b", DataType::Text);
        let paired = read(format!("a,b\n{text}5,x\n"), &options)?;
        let stray = read(format!("a,b\n{text}5\",x\n"), &options)?;
        prop_assert_eq!(paired.slice(0..paired.rows() - 1), stray.slice(0..stray.rows() - 1));
    }

    #[test]
    fn no_text_causes_a_panic(text in "[a01\" ,;\t\r\n#.-]{0,80}", matrix: bool) {
        sniff(text.as_bytes());
        if let Err(error) = read(&text, &options().matrix(matrix)) {
            prop_assert!(error.position().line.is_some(), "{}", error);
        }
    }
}
