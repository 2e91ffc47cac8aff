//! Writing.

use feedline_columns::{Batch, Column, FeatureOptions, Sink, Source, Validity, Values};
use feedline_io::{Context, ErrorKind, Output, Result, ShardWriter, Split};
use feedline_tables::libsvm::{IndexBase, LibsvmSink, LibsvmWriteOptions};
use proptest::collection::{btree_map, vec};
use proptest::num::f64::{INFINITE, NEGATIVE, NORMAL, POSITIVE, SUBNORMAL, ZERO};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{input, options, read};

/// The text, and the notes with a line each.
fn write(rows: &Batch, options: &LibsvmWriteOptions) -> Result<(String, String)> {
    let (folder, context) = (tempfile::tempdir()?, Context::new().with_sync(false));
    let path = folder.path().join("out.svm");
    let writer = ShardWriter::single(Output::create(&path, &context)?, &context);
    let mut sink = LibsvmSink::new(writer, rows.schema(), options, &context)?;
    sink.write_all(rows.scan(&Split::ALL, &context)?, &context)?;
    sink.finish()?;
    Ok((std::fs::read_to_string(path)?, context.take_notes().join("\n")))
}

#[test]
fn what_is_read_is_written_the_same() {
    for text in ["1:0.5 qid:3 1:0 3:-2.5\n0:1 2:NaN\n", "1,3 1:1\n 1:2\n", "-1\n", ""] {
        let (rows, _) = read(input(text), &options()).unwrap();
        assert_eq!(write(&rows, &LibsvmWriteOptions::new()).unwrap(), (text.into(), String::new()));
    }
}

#[test]
fn a_table_becomes_features() {
    let table = Batch::from_columns([
        ("a", Column::scalars(vec![0i32, 0])),
        ("weight", Column::scalars(vec![0.5f32, 0.0])),
        ("y", Column::scalars(vec![true, false])),
        ("z", Column::scalars(vec![0u8, 0])),
    ])
    .unwrap();
    let labelled = LibsvmWriteOptions::new().features(FeatureOptions::new().label("y"));
    let cases = [
        (labelled.clone(), "1 2:0.5\n0\n", "`width=3`"),
        (labelled.clone().index_base(IndexBase::Zero), "1 1:0.5\n0\n", "`index_base=0`"),
        (labelled.weights("weight").qid("z"), "1:0.5 qid:0\n0:0 qid:0\n", "`width=1`"),
        (LibsvmWriteOptions::new().zero_labels(true), "0 2:0.5 3:1\n0\n", "`width=4`"),
    ];
    for (options, expected, note) in cases {
        let (text, notes) = write(&table, &options).unwrap();
        assert!(text == expected && notes.contains(note), "{text:?}: {notes}");
    }
    let unlabelled = write(&table, &LibsvmWriteOptions::new()).unwrap_err();
    assert!(unlabelled.hint().unwrap().contains("`zero_labels=true`"));
}

#[test]
fn each_layout_is_written_in_order() {
    let cases = [
        (
            Column::sparse(vec![1u64, u64::MAX], vec![4, 0], vec![0, 2], &[5]),
            "0 1:18446744073709551615 5:1\n",
        ),
        (Column::dense(vec![0.1f32, 0.0, 0.0, 1.0], 1, &[2, 2]), "0 1:0.1 4:1\n"),
        (Column::ragged(vec![7i8, 0, 8], vec![0, 1, 3]), "0 1:7\n0 2:8\n"),
    ];
    for (column, expected) in cases {
        let rows = Batch::from_columns([("features", column.unwrap())]).unwrap();
        assert_eq!(write(&rows, &LibsvmWriteOptions::new().zero_labels(true)).unwrap().0, expected);
    }
}

#[test]
fn what_cannot_be_written_is_refused_by_name() {
    let cases = [
        ("name", Column::scalars(Values::Text(["a"].iter().collect())), ErrorKind::Schema),
        (
            "label",
            Column::scalars(vec![0.0]).with_validity(Validity::from_nulls(1, [0])),
            ErrorKind::Value,
        ),
        ("qid", Column::scalars(vec![0.5]), ErrorKind::Value),
        ("weight", Column::dense(vec![1.0, 2.0], 1, &[2]).unwrap(), ErrorKind::Schema),
    ];
    for (name, column, kind) in cases {
        let features = Column::dense(vec![1.0], 1, &[1]).unwrap();
        let rows = Batch::from_columns([("features", features), (name, column)]).unwrap();
        let error = write(&rows, &LibsvmWriteOptions::new().zero_labels(true)).unwrap_err();
        assert_eq!((error.kind(), error.position().column.as_deref()), (kind, Some(name)));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn values_survive_a_round_trip(
        rows in vec(btree_map(0..1i64 << 40, POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO | INFINITE, 0..8), 1..8),
    ) {
        let (indices, values): (Vec<i64>, Vec<f64>) = rows.iter().flatten().unzip();
        let offsets = (0..=rows.len()).map(|end| rows[..end].iter().map(|row| row.len() as i64).sum());
        let width = indices.iter().max().map_or(0, |last| *last as usize + 1);
        let features = Column::sparse(values, indices, offsets.collect::<Vec<i64>>(), &[width])?;
        let labels = Column::scalars(vec![0.1; rows.len()]);
        let rows = Batch::from_columns([("features", features), ("label", labels)])?;
        let (text, _) = write(&rows, &LibsvmWriteOptions::new())?;
        prop_assert_eq!(read(input(text), &options())?.0, rows);
    }

    #[test]
    fn decimals_are_those_of_the_standard_library(
        values in vec("-?[0-9]{1,10}(\\.[0-9]{0,11})?(e-?[0-9])?", 50),
    ) {
        let text: String = values.iter().map(|value| format!("0 1:{value}\n")).collect();
        let (rows, _) = read(input(text), &options())?;
        for (value, found) in values.iter().zip(rows.columns()[0].as_slice::<f64>()?) {
            prop_assert_eq!(found.to_bits(), value.parse::<f64>()?.to_bits(), "{}", value);
        }
    }
}
