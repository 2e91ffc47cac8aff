//! No label, feature or value is made up, changed or taken for another.

use feedline_batch_iterator::{MissingLabel, Transform};
use feedline_columns::Validity;

use super::*;

fn unscaled() -> FitOptions {
    FitOptions::new().transform(Transform::None)
}

/// All rows of a table, as they are and through an encoder that leaves numbers alone.
fn plain_and_fitted(table: Arc<dyn Source>, context: &Context) -> [Result<TrainingBatch>; 2] {
    let options = DatasetOptions::new();
    let plain = Dataset::new(table.clone(), &options, context);
    [plain, Dataset::fit(table, &unscaled(), &options, context)].map(|made| Ok(whole(&made?)))
}

#[test]
fn rows_without_a_label_get_none() {
    let (table, context) = ("x,y\n1,0\n2,1\n", context());
    for rows in plain_and_fitted(csv(table), &context).map(Result::unwrap) {
        assert!(!rows.has_labels() && floats(rows.labels()).is_empty());
    }
    assert!(context.take_notes()[0].contains("column \"y\" is a feature"));
    for (options, test) in [(unscaled(), table), (unscaled().label("y"), "x\n1\n")] {
        let rows = encode(csv(test), &fit(table, options).unwrap(), EncodeOptions::new()).unwrap();
        assert_eq!(Vec::from_iter(rows.schema().iter().map(|field| &field.name)), ["features"]);
    }
}

#[test]
fn usual_columns_play_their_parts_and_are_no_features() {
    let table = Batch::from_columns([
        ("features", Column::dense(vec![1.0, 2.0, 3.0, 4.0], 2, &[2]).unwrap()),
        ("label", Column::scalars(vec![0, 1])),
        ("weight", Column::scalars(vec![0.5, 2.0])),
        ("qid", Column::scalars(vec![7, 7])),
        ("__index_level_0__", Column::scalars(vec![10, 20])),
        ("__index_level_1__", texts(["a", "b"])),
    ]);
    let table = Arc::new(table.unwrap());
    for rows in plain_and_fitted(table.clone(), &context()).map(Result::unwrap) {
        assert_eq!(floats(rows.features()), [1., 2., 3., 4.]);
        assert_eq!(
            (floats(rows.labels()), floats(rows.weights())),
            (&[0., 1.][..], &[0.5, 2.][..])
        );
    }
    let named = unscaled().label("weight").categorical(["qid"]).missing_bucket(false);
    let encoder = Encoder::fit(&*table, &named, &context()).unwrap();
    assert_eq!(encoder.feature_names(), ["qid.7", "features_0", "features_1", "label"]);
    assert_eq!(fit("x,label\n1,2\n", unscaled().ignore(["label"])).unwrap().label(), None);
    assert_eq!(fit("weight,qid\n70,2\n", unscaled()).unwrap().width(), 2);
}

#[test]
fn an_absent_column_is_filled_in_only_if_asked() {
    let encoder = fit("a,b,w,y\n1,2,1,0\n3,6,1,1\n", unscaled().label("y").weights("w")).unwrap();
    let (renamed, plain) = ("a,B\n1,2\n", EncodeOptions::new);
    assert_fails(encode(csv(renamed), &encoder, plain()), ErrorKind::Schema, "no column \"b\"");
    let filled = encode(csv(renamed), &encoder, plain().allow_absent(true)).unwrap();
    assert_eq!(features(&filled), [1., 4.]);

    let dataset =
        |table| Dataset::new(csv(table), &DatasetOptions::new().encoder(&encoder), &context());
    assert_fails(dataset("a,b,y\n1,2,0\n"), ErrorKind::Schema, "no column \"w\"");
    assert!(!whole(&dataset("a,b\n1,2\n").unwrap()).has_labels());
}

#[test]
fn a_level_is_matched_by_value_if_none_matches_exactly() {
    let table = "c\ntrue\n3\n1.5\n1.50\n007\n9007199254740992\n";
    let encoder = fit(table, FitOptions::new().categorical(["c"])).unwrap();
    let names = encoder.feature_names();
    for (level, slot) in [
        ("TRUE", "c.true"),
        ("3.0", "c.3"),
        ("1.50", "c.1.50"),
        ("1.500", "c.missing(NA)"),
        ("7", "c.missing(NA)"),
        ("03", "c.missing(NA)"),
        ("9007199254740993", "c.missing(NA)"),
    ] {
        let test = Arc::new(Batch::from_columns([("c", texts([level]))]).unwrap());
        let rows = encode(test, &encoder, EncodeOptions::new()).unwrap();
        assert_eq!(names[features(&rows).iter().position(|&hot| hot == 1.0).unwrap()], slot);
    }
}

#[test]
fn a_number_changes_only_if_asked() {
    for (row, column) in [
        ("16777217,1,1", "x"),
        ("9007199254740993,1,1", "x"),
        ("1700000030.5,1,1", "x"),
        ("1e39,1,1", "x"),
        ("1,16777217,1", "label"),
        ("1,1,16777217", "w"),
    ] {
        let (table, fitting) = (format!("x,label,w\n1,1,1\n{row}\n"), unscaled().weights("w"));
        let (encoder, new) = (fit(&table, fitting.clone()).unwrap(), DatasetOptions::new);
        for refused in [
            encode(csv(&table), &encoder, EncodeOptions::new()).map(drop),
            Dataset::fit(csv(&table), &fitting, &new(), &context()).map(drop),
            Dataset::new(csv(&table), &new().weights("w"), &context()).map(drop),
        ] {
            let error = assert_fails(refused, ErrorKind::Value, "would become");
            assert_eq!(
                (error.position().line, error.position().column.as_deref()),
                (Some(3), Some(column))
            );
        }
        let lossy = new().encoder(&encoder).lossy(true);
        assert_eq!(
            Dataset::new(csv(&table), &lossy, &context()).unwrap().counts().changed_values,
            1
        );
    }
    let scaled = fit("x\n16777217\n16777219\n", FitOptions::new()).unwrap();
    assert!(encode(csv("x\n16777217\n"), &scaled, EncodeOptions::new()).is_ok());
    assert_fails(
        encode(csv("x\n1e300\n"), &scaled, EncodeOptions::new()),
        ErrorKind::Value,
        "infinite",
    );

    let labels = Column::scalars(vec![16777217, 0]).with_validity(Validity::from_nulls(2, [1]));
    let table = Batch::from_columns([("x", Column::scalars(vec![1, 2])), ("label", labels)]);
    let lossy = DatasetOptions::new().lossy(true);
    let dataset = Dataset::new(
        Arc::new(table.unwrap()),
        &lossy.missing_label(MissingLabel::Skip),
        &context(),
    );
    assert_eq!(floats(whole(&dataset.unwrap()).labels()), [16777216.]);
}

#[test]
fn listed_labels_follow_the_rule_for_missing_ones() {
    let select = |options: DatasetOptions| {
        let dataset = Dataset::new(csv("x\n1\n2\n"), &options, &context()).unwrap();
        dataset.select(&[1, 0], Some(&[5.0, f32::NAN]), &context())
    };
    assert_fails(select(DatasetOptions::new()), ErrorKind::Value, "record 1: the label is missing");
    let rows = whole(&select(DatasetOptions::new().missing_label(MissingLabel::Skip)).unwrap());
    assert!(rows.has_labels() && ids(&rows) == [1] && floats(rows.labels()) == [5.0]);
}

#[test]
fn a_source_that_guessed_another_decimal_mark_is_refused() {
    let encoder = fit("a;b\n1,5;1\n2.400;2\n", unscaled()).unwrap();
    let encoder = Encoder::from_json(encoder.to_json()).unwrap();
    assert!(encoder.to_json().contains("\"version\": 2"));
    let test = "a;b\n2.400;1\n";
    assert_fails(encode(csv(test), &encoder, EncodeOptions::new()), ErrorKind::Schema, "decimal");
    for (decimal_comma, wanted) in [(true, 2400.0), (false, 2.4)] {
        let input = Input::from_read_at("t.csv", test.as_bytes().to_vec()).unwrap();
        let source =
            CsvSource::open(input, &CsvReadOptions::new().decimal_comma(decimal_comma), &context());
        let rows = encode(Arc::new(source.unwrap()), &encoder, EncodeOptions::new()).unwrap();
        assert_eq!(features(&rows), [wanted, 1.0]);
    }
}
