//! Tables on which H2O's parser guesses: each is read rightly, or refused with the cause.

use super::*;

fn fit_case(name: &str, options: FitOptions, na_values: &[&str]) -> Result<Encoder> {
    let reading = CsvReadOptions::new().na_values(na_values.iter().copied());
    let source = open_csv(&vectors(&format!("parse/{name}.csv")), &reading)?;
    Encoder::fit(
        &*source,
        &options.na_values(na_values.iter().copied()).missing_bucket(false),
        &context(),
    )
}

#[test]
fn sound_tables_keep_their_names_and_levels() {
    let types = FitOptions::new().ignore(["mostly_num", "unique", "date", "bool"]);
    let cases: [(&str, FitOptions, &[&str], &str); 9] = [
        (
            "na_words",
            FitOptions::new(),
            &[],
            "cat.|cat.?|cat.NA|cat.NaN|cat.a|cat.b|cat.null|num|i",
        ),
        ("header_all_text", FitOptions::new(), &[], "pet.cat|pet.dog|color.blue|color.red"),
        ("header_forced", FitOptions::new(), &[], "pet.cat|pet.dog|color.blue|color.red"),
        ("header_numeric_name", FitOptions::new(), &[], "name.a|name.b|2020"),
        ("quoted_newline", FitOptions::new(), &[], "c.a|c.b\nc|i"),
        ("spaces_quotes", FitOptions::new(), &[], "c. a|c.a|c.a |c.p,q|c.x\"y|i"),
        ("semicolon_bom", FitOptions::new(), &[], "a|b"),
        (
            "na_strings",
            FitOptions::new(),
            &["NA", "?", "7"],
            "cat.|cat.NaN|cat.a|cat.b|cat.null|num|i",
        ),
        (
            "types",
            types,
            &[],
            "half.1|half.2|half.3|half.4|half.a|half.b|mostly_text.1|mostly_text.2|\
             mostly_text.a|mostly_text.b|zero.0|zero.a|zero.b|only_na",
        ),
    ];
    for (name, options, na_values, wanted) in cases {
        let names = fit_case(name, options, na_values).unwrap().feature_names();
        assert_eq!(names.join("|"), wanted, "{name}");
    }
}

#[test]
fn what_h2o_would_lose_is_refused_at_its_line() {
    for (name, line, cause) in [
        ("numbers", 9, "column \"x\": expected a number, found \"$12\""),
        ("types", 8, "column \"mostly_num\": expected a number, found \"x\""),
        ("ragged", 4, "3"),
    ] {
        let error = fit_case(name, FitOptions::new(), &[]).unwrap_err();
        let position = error.position();
        assert!(position.file.as_ref().unwrap().ends_with(&format!("{name}.csv")), "{error}");
        assert!(position.line == Some(line) && error.to_string().contains(cause), "{error}");
    }
}
