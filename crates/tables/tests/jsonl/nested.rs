//! Structs, maps and nulls at any level.

use feedline_columns::{DataType, Source};
use feedline_io::Context;
use feedline_tables::jsonl::{JsonlReadOptions, JsonlSource};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{describe, input, read, read_with, write};

const CHAT: &str = r#"{"id":1,"messages":[{"role":"user","content":"Hi"},{"role":"assistant","content":null}]}
{"id":2,"messages":[]}
"#;

#[test]
fn a_dotted_name_leads_through_lists() {
    let options = JsonlReadOptions::new().columns(["Messages.Role", "id"]);
    let batch = read_with(CHAT, &options, &Context::new()).unwrap();
    assert_eq!(
        write(&batch),
        "{\"messages.role\":[\"user\",\"assistant\"],\"id\":1}\n{\"messages.role\":[],\"id\":2}\n"
    );
    let text = format!("{{\"messages\":[{{}},{{}}]}}\n{CHAT}");
    let stated = JsonlReadOptions::new().column_type("messages.role", DataType::Date);
    let error = read_with(text, &stated, &Context::new()).unwrap_err();
    assert_eq!(
        (error.position().line, error.position().column.as_deref()),
        (Some(2), Some("messages.role"))
    );
}

#[test]
fn objects_with_many_rare_keys_are_maps() {
    let text: String = (0..300)
        .map(|row| format!("{{\"n\":[{{\"w{row}\":{row},\"x\":null}},null,{{}}]}}\n"))
        .collect();
    let batch = read(&text).unwrap();
    assert_eq!(
        (describe(&batch), write(&batch)),
        ("n: list of map from text to int64".into(), text.clone())
    );
    for (name, column) in [("n.w7", "list of int64"), ("n.key", "list of list of text")] {
        let chosen = read_with(&text, &JsonlReadOptions::new().columns([name]), &Context::new());
        assert_eq!(describe(&chosen.unwrap()), format!("{name}: {column}"));
    }
}

#[test]
fn rows_with_keys_of_their_own_are_counted_and_read() {
    let text: String = (0..1500).map(|row| format!("{{\"k{row}\":{row}}}\n")).collect();
    let context = Context::new();
    let source = JsonlSource::open(input(text), &JsonlReadOptions::new(), &context).unwrap();
    assert_eq!(source.count_rows(&context).unwrap(), 1500);
    let mut before = 0;
    for batch in source.batches(&context).unwrap().map(Result::unwrap) {
        for (key, column) in batch.columns().iter().enumerate().step_by(97) {
            let rows =
                (0..batch.rows()).filter(|&row| column.is_valid(row)).map(|row| before + row);
            assert!(rows.eq((before..before + batch.rows()).find(|&row| row == key)));
        }
        before += batch.rows();
    }
    assert_eq!(before, 1500);
}

/// The type of a column.
#[derive(Clone, Debug)]
enum Shape {
    Integer,
    Float,
    Flag,
    Text,
    Mixed,
    List(Box<Shape>),
    Struct(Vec<(String, Shape)>),
}

fn any_shape() -> impl Strategy<Value = Shape> {
    use Shape::*;
    prop::sample::select(vec![Integer, Float, Flag, Text, Mixed]).prop_recursive(
        4,
        12,
        3,
        |inner| {
            prop_oneof![
                inner.clone().prop_map(|item| List(Box::new(item))),
                btree_map("[a-c\"é.]{1,2}", inner, 1..4)
                    .prop_map(|fields| Struct(Vec::from_iter(fields))),
            ]
        },
    )
}

fn value_of(shape: &Shape) -> BoxedStrategy<Value> {
    let value = match shape {
        Shape::Integer => any::<i64>().prop_map(Value::from).boxed(),
        Shape::Float => prop::num::f64::NORMAL.prop_map(Value::from).boxed(),
        Shape::Flag => any::<bool>().prop_map(Value::from).boxed(),
        Shape::Text => "t[\\x00-\\xff😀]{0,20}".prop_map(Value::from).boxed(),
        Shape::Mixed => {
            prop::sample::select(vec![json!(4), json!("4"), json!([4]), json!({"k": 4})]).boxed()
        }
        Shape::List(item) => vec(value_of(item), 0..3).prop_map(Value::from).boxed(),
        Shape::Struct(fields) => {
            let members = fields.iter().cloned().map(|(key, shape)| (Just(key), value_of(&shape)));
            Vec::from_iter(members).prop_map(Value::from_iter).boxed()
        }
    };
    prop_oneof![1 => Just(Value::Null), 5 => value].boxed()
}

fn any_table() -> impl Strategy<Value = Vec<Value>> {
    let row = |(a, b)| (value_of(&a), value_of(&b)).prop_map(|(a, b)| json!({"a": a, "b": b}));
    (any_shape(), any_shape()).prop_flat_map(move |shapes| vec(row(shapes), 1..6))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn random_nested_tables_come_back(rows in any_table()) {
        let batch = read(rows.iter().map(|row| format!("{row}\n")).collect::<String>()).unwrap();
        let parse = |text: String| Vec::from_iter(text.lines().map(|line| line.parse::<Value>().unwrap()));
        prop_assert_eq!(&parse(write(&batch)), &rows);
        prop_assert_eq!(&parse(write(&batch.slice(1..rows.len())))[..], &rows[1..]);
        let array = read(serde_json::to_string_pretty(&rows).unwrap()).unwrap();
        prop_assert_eq!(&parse(write(&array)), &rows);
    }
}
