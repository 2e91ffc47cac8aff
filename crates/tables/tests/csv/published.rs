//! Files as offices and tools publish them, and clean files that resemble those.

use feedline_io::options::{Options, Settings};
use feedline_tables::csv::CsvReadOptions;

use crate::{read, show, vector};

/// Runs the cases of a file. Each is `=== title | option=value ...`, an input in which `→` is a
/// tab, and `--> ` before either `error: ` and a phrase, or the number of rows and the first.
fn run(name: &str) {
    let cases = String::from_utf8(vector(name)).unwrap().replace('→', "\t");
    let mut failures = Vec::new();
    for case in cases.split("=== ").skip(1) {
        let (head, rest) = case.split_once('\n').unwrap();
        let (input, expected) = rest.split_once("--> ").unwrap();
        let stated = head.split('|').skip(1).flat_map(str::split_whitespace);
        let settings = Settings::from_iter(stated.map(|option| option.split_once('=').unwrap()));
        let options = CsvReadOptions::parse(settings).unwrap();
        for input in [input.into(), input.trim_end_matches('\n').replace('\n', "\r\n")] {
            let found = match read(&input, &options) {
                Ok(table) => {
                    format!("{} {}", table.rows(), show(&table.slice(0..table.rows().min(1))))
                }
                Err(error) => format!("error: {error}"),
            };
            let is_right = match expected.trim().strip_prefix("error: ") {
                Some(phrase) => found.starts_with("error: ") && found.contains(phrase),
                None => found.replace("\\r", "") == expected.trim(),
            };
            if !is_right {
                failures
                    .push(format!("{head}\n  expected {}\n  found    {found}", expected.trim()));
                break;
            }
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn published_files_give_their_table_or_name_the_option() {
    run("published.txt");
}

#[test]
fn clean_files_keep_every_row() {
    run("clean.txt");
}
