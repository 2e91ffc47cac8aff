//! The written forms.

use feedline_columns::{Batch, Column, Validity, Values};
use feedline_io::Context;
use feedline_tables::jsonl::{JsonlWriteOptions, NonFinite};

use crate::{rows_of, write, write_with};

#[test]
fn writes_each_type_and_layout() {
    let text = Values::Text(["plain é", "\"\\\n\x1b\x7f\u{9b}"].into_iter().collect());
    let lists = Column::ragged(vec![1u8, 2], vec![0, 2, 2]).unwrap();
    let cases = [
        (Column::scalars(vec![0.1f32, -0.0]), "0.1|-0.0"),
        (Column::scalars(vec![u64::MAX]), "18446744073709551615"),
        (Column::scalars(vec![-1i8, 0]).with_validity(Validity::from_nulls(2, [1])), "-1|null"),
        (Column::scalars(text), r#""plain é"|"\"\\\n\u001b\u007f\u009b""#),
        (Column::scalars(Values::Bytes([[0, 255]].into_iter().collect())), r#"{"base64":"AP8="}"#),
        (Column::dense(vec![true, false], 1, &[2, 1]).unwrap(), "[[true],[false]]"),
        (Column::dense(Vec::<i16>::new(), 1, &[2, 0]).unwrap(), "[[],[]]"),
        (lists.nest(vec![0, 0, 2]).unwrap(), "[]|[[1,2],[]]"),
        (
            Column::sparse(vec![0.5], vec![7], vec![0, 0, 1], &[9]).unwrap(),
            r#"{"size":9,"indices":[],"values":[]}|{"size":9,"indices":[7],"values":[0.5]}"#,
        ),
    ];
    for (column, wanted) in cases {
        assert_eq!(write(&Batch::from_columns([("a", column)]).unwrap()), rows_of(wanted));
    }
    let odd_name = Batch::from_columns([("\"\n", Column::scalars(vec![1u32]))]).unwrap();
    assert_eq!(write(&odd_name), "{\"\\\"\\n\":1}\n");
}

#[test]
fn writes_nan_as_asked() {
    let batch = Batch::from_columns([("a", Column::scalars(vec![f32::NAN, f32::NEG_INFINITY]))]);
    let cases = [
        ("quoted", r#""NaN"|"-Infinity""#, 0),
        ("bare", "NaN|-Infinity", 0),
        ("null", "null|null", 1),
    ];
    for (name, wanted, notes) in cases {
        let (form, context) = (name.parse::<NonFinite>().unwrap(), Context::new());
        let options = JsonlWriteOptions::new().non_finite(form);
        assert_eq!(write_with(batch.as_ref().unwrap(), &options, &context), rows_of(wanted));
        assert_eq!((form.to_string(), context.take_notes().len()), (name.into(), notes));
    }
}
