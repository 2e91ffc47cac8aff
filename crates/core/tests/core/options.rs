use feedline_core::options::{Kind, Options, Settings, Spelling};
use feedline_core::{ErrorKind, named, options};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Pace {
    #[default]
    Slow,
    VeryFast,
}

named!(Pace, "pace", Slow => "slow", VeryFast => "very-fast");

options! {
    struct Inner {
        /// The pace.
        pace: Pace => rare("HOW"),
    }
}

options! {
    struct Outer {
        /// What may be held
        /// at one time.
        ///
        /// This is not part of the help.
        memory: u64 = 1 << 30 => usual("SIZE").of_kind(Kind::Size),
        /// The rows.
        limit: Option<u32> => usual("N"),
        /// The columns.
        columns: Option<Vec<String>> => usual("A,B"),
        /// A column's pace.
        column_pace: Vec<(String, Pace)> => usual("COLUMN=HOW"),
        /// The shape.
        shape: Option<(u64, u64)> => usual("ROWSxCOLUMNS"),
        /// The delimiter.
        delimiter: u8 = b',' => usual("CHAR").named("output_delimiter"),
        /// Checks.
        checks: bool = true => usual("").when_off("Does not check."),
        /// Not for setting by name.
        hidden: bool,
        ..inner: Inner,
    }
}

fn parse(pairs: &[(&str, &str)]) -> feedline_core::Result<Outer> {
    Outer::parse(Settings::from_iter(pairs.iter().copied()))
}

#[test]
fn names_and_setters_give_the_same_options() {
    let by_name = parse(&[
        ("memory", "1.5KiB"),
        ("limit", "7"),
        ("columns", "a,b"),
        ("columns", "c"),
        ("column_pace", "x=y=Very_Fast"),
        ("shape", "3x4"),
        ("output_delimiter", "tab"),
        ("checks", "FALSE"),
        ("pace", "very-fast"),
    ]);
    let by_setter = Outer { inner: Inner::new().pace(Pace::VeryFast), ..Outer::new() }
        .memory(1536)
        .limit(7)
        .columns(["a,b", "c"])
        .column_pace("x=y", Pace::VeryFast)
        .shape(3, 4)
        .delimiter(b'\t')
        .checks(false);
    assert_eq!(format!("{:?}", by_name.unwrap()), format!("{by_setter:?}"));
    let again = Outer::parse(by_setter.settings()).unwrap();
    assert_eq!(format!("{again:?}"), format!("{by_setter:?}"));
}

#[test]
fn settings_leave_out_defaults_and_what_is_not_declared() {
    let options = Outer::new().memory(1 << 30).checks(true).hidden(true);
    assert!(options.hidden);
    assert_eq!(options.settings(), Settings::new());
}

#[test]
fn a_declaration_follows_from_its_field() {
    let all = Outer::declarations();
    let names = Vec::from_iter(all.iter().map(|option| option.name)).join(" ");
    assert_eq!(names, "memory limit columns column_pace shape output_delimiter checks pace");
    assert_eq!(all[0].help(), "What may be held at one time.");
    assert_eq!(all[0].default_texts(), ["1073741824"]);
    assert_eq!(all[7].kind(), Kind::Choice(&["slow", "very-fast"]));
}

#[test]
fn a_bad_name_or_value_is_refused_by_name() {
    for (name, text, message) in [
        ("limt", "1", r#"there is no option "limt" here; did you mean "limit"?"#),
        ("limit", "1K", r#"`limit=`: expected a whole number from 0 up, found "1K""#),
        ("limit", "5000000000", r#"`limit=`: expected a smaller number, found "5000000000""#),
        ("checks", "yes", r#"`checks=`: expected true or false, found "yes""#),
        ("pace", "sloww", r#"`pace=`: unknown pace "sloww"; did you mean "slow"?"#),
    ] {
        let error = parse(&[(name, text)]).unwrap_err();
        assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::Usage, message));
    }
}

#[test]
fn the_first_set_of_a_tuple_takes_a_shared_option() {
    let (inner, outer) =
        <(Inner, Outer)>::parse(Settings::from_iter([("pace", "very-fast")])).unwrap();
    assert_eq!((inner.pace, outer.inner.pace), (Pace::VeryFast, Pace::Slow));
}

#[test]
fn each_caller_reads_options_in_its_own_spelling() {
    let message = "`max_cells=`, `header=false`, `from=ijv`, `width=3`, `column_type=a=bool`";
    assert_eq!(
        Spelling::Flag.apply(message),
        "--max-cells, --no-header, --from ijv, --width 3, --column-type a=bool"
    );
    assert_eq!(
        Spelling::Python.apply(message),
        r#"max_cells=, header=False, from_="ijv", width=3, column_type={"a": "bool"}"#
    );
    assert_eq!(
        Spelling::Spark.apply("`max_cells=` or `lossy=true`"),
        r#"option("maxCells", ...) or option("lossy", "true")"#
    );
}

#[test]
fn users_text_in_a_message_is_not_respelt() {
    let message = format!("{:?} is no `verify`; a lone \" or ` ends nothing", "\\\"`lossy=true`");
    assert_eq!(Spelling::Flag.apply(&format!("`na=`: {message}")), format!("--na: {message}"));
}
