//! What the encoder does beyond H2O, and what it refuses.

use feedline_batch_iterator::{Form, Missing, MissingLabel, Transform};
use feedline_columns::{Split, Validity};
use feedline_io::{CHUNK_BYTES, Limit};

use super::*;

const TABLE: &str = "c,x,w,y\nb,1,1,no\na,2,0,yes\nb,,2,yes\n,5,1,\n";

fn usual() -> FitOptions {
    FitOptions::new().label("y").weights("w").transform(Transform::None)
}

/// Enough rows for many batches, with this many levels.
fn long_table(levels: usize) -> Arc<Batch> {
    let rows = || (0..70_000usize).map(|row| row * 7919 % 70_001);
    let columns = [
        ("c", texts(rows().map(|n| format!("level {}", n % levels)))),
        ("x", Column::scalars(Vec::from_iter(rows().map(|n| 1e9 + (n as f64).sin())))),
        ("tenth", Column::scalars(vec![0.1; 70_000])),
        ("w", Column::scalars(Vec::from_iter(rows().map(|n| (n % 3) as f64)))),
    ];
    Arc::new(Batch::from_columns(columns).unwrap())
}

#[test]
fn the_fit_is_exact_and_the_same_at_any_thread_count() {
    let table = long_table(50);
    for weighted in [false, true] {
        let options = FitOptions::new().weights("w").weighted_stats(weighted);
        let [one, five] = [1, 5].map(|threads| {
            Encoder::fit(&*table, &options, &context().with_threads(threads)).unwrap().to_json()
        });
        assert_eq!(one, five);

        let [x, w] = ["x", "w"].map(|name| table.column(name).unwrap().as_slice::<f64>().unwrap());
        let pairs = x.iter().zip(w).map(|(x, &w)| (x - 1e9, if weighted { w } else { 1.0 }));
        let pairs: Vec<_> = pairs.filter(|&(_, w)| w > 0.0).collect();
        let (n, total) = (pairs.len() as f64, pairs.iter().map(|(_, w)| w).sum::<f64>());
        let mean = pairs.iter().map(|(x, w)| x * w).sum::<f64>() / total;
        let squares: f64 = pairs.iter().map(|(x, w)| w * (x - mean).powi(2)).sum();
        let saved: serde_json::Value = serde_json::from_str(&one).unwrap();
        let scale = |at: usize, key: &str| saved["numeric"][at]["scales"][0][key].as_f64().unwrap();
        assert!((scale(0, "subtract") - 1e9 - mean).abs() < 3e-7);
        assert!(
            (scale(0, "multiply") * (squares / total * n / (n - 1.0)).sqrt() - 1.0).abs() < 1e-9
        );
        assert_eq!((scale(1, "subtract"), scale(1, "multiply")), (0.1, 1.0));
    }
}

#[test]
fn level_indexes_are_right_at_every_width_of_code() {
    for levels in [255, 256, 65_536] {
        let (table, options) = (long_table(levels), FitOptions::new().ignore(["x", "tenth", "w"]));
        let indexes = DatasetOptions::new().encoding(EncodeOptions::new().form(Form::Indexes));
        let dataset = Dataset::fit(table.clone(), &options, &indexes, &context()).unwrap();
        let (encoder, rows) = (dataset.encoder().unwrap(), whole(&dataset));
        let (_, names) = encoder.levels().next().unwrap();
        let found = rows.levels().unwrap().as_slice::<i64>().unwrap();
        assert_eq!(texts(found.iter().map(|&at| &names[at as usize])), table.columns()[0]);
        assert_eq!((names.index_of(&names[7]), names.index_of("new")), (Some(7), None));
        assert_eq!(names.get(names.len()), None);

        let unseen = encode(csv("c\nnew\n"), encoder, EncodeOptions::new().form(Form::Indexes));
        assert_eq!(unseen.unwrap().columns()[1].as_slice::<i64>().unwrap(), [names.len() as i64]);
    }
}

#[test]
fn rare_levels_go_to_the_bucket() {
    let table = "c,y\nd,p\nd,q\nd,r\nb,s\nb,s\na,s\na,s\nc,s\n";
    let names =
        |options: FitOptions| fit(table, options.label("y")).unwrap().feature_names().join(" ");
    assert_eq!(names(FitOptions::new().max_levels(2)), "c.a c.d c.missing(NA)");
    assert_eq!(names(FitOptions::new().min_frequency(2)), "c.a c.b c.d c.missing(NA)");
    assert_eq!(names(FitOptions::new().min_frequency(9).drop_first_level(true)), "c.missing(NA)");

    let encoder = fit(table, FitOptions::new().label("y").max_levels(1)).unwrap();
    assert_eq!(Vec::from_iter(encoder.classes().unwrap().iter()), ["p", "q", "r", "s"]);
    let rows = encode(csv("c\nd\nb\n"), &encoder, EncodeOptions::new()).unwrap();
    assert_eq!(features(&rows), [1., 0., 0., 1.]);
}

#[test]
fn everything_filled_in_or_left_out_is_counted_and_noted() {
    let (encoder, context) = (fit(TABLE, usual().missing(Missing::Skip)).unwrap(), context());
    let test = csv("c,x,w,y\nz,1,1,maybe\nz,inf,0.5,\na,2,0,no\na,,1,no\n");
    let options = EncodeOptions::new().keep_weights(true).missing_label(MissingLabel::Keep);
    let encoded = EncodedSource::new(test.clone(), &encoder, &options, &context).unwrap();
    let rows = encoded.read_all(&context).unwrap();
    assert_eq!(floats(&rows.columns()[0])[0], 2.0);
    assert_eq!(features(&rows), [0., 0., 1., 1., 0., 0., 1., f32::INFINITY]);
    assert_eq!(floats(rows.column("weight").unwrap()), [1.0, 0.5]);
    let c = encoded.counts();
    assert_eq!((c.rows, c.kept_rows(), c.zero_weight_rows, c.incomplete_rows), (4, 2, 1, 1));
    assert_eq!((c.missing_values, c.missing_labels, c.infinite_values), (1, 1, 1));
    assert_eq!((c.unseen_levels, c.unseen_labels), (2, 1));
    let notes = context.take_notes();
    assert!(notes.len() == 8 && notes[0].starts_with("column \"y\": the encoder has no level"));

    let refused = encode(test, &encoder, EncodeOptions::new().refuse_unseen(true));
    let error =
        assert_fails(refused, ErrorKind::Value, "column \"c\": the encoder has no level \"z\"");
    assert_eq!(error.position().line, Some(2));
}

#[test]
fn a_row_without_a_label_is_trained_on_only_if_asked() {
    let encoder = fit(TABLE, usual()).unwrap();
    let dataset =
        |options: DatasetOptions| Dataset::new(csv(TABLE), &options.encoder(&encoder), &context());
    let skipped = whole(&dataset(DatasetOptions::new().missing_label(MissingLabel::Skip)).unwrap());
    assert_eq!((ids(&skipped), floats(skipped.weights())), (vec![0, 2], &[1.0, 2.0][..]));
    let kept = whole(&dataset(DatasetOptions::new().missing_label(MissingLabel::Keep)).unwrap());
    assert!(ids(&kept) == [0, 2, 3] && floats(kept.labels())[2].is_nan());
    let pipe = Input::from_reader("pipe", std::io::Cursor::new(TABLE));
    let pipe = Arc::new(CsvSource::open(pipe, &CsvReadOptions::new(), &context()).unwrap());
    for refused in [
        dataset(DatasetOptions::new()).map(drop),
        Dataset::fit(pipe, &usual(), &DatasetOptions::new(), &context()).map(drop),
        encode(csv(TABLE), &encoder, EncodeOptions::new()).map(drop),
    ] {
        let error = assert_fails(refused, ErrorKind::Value, "column \"y\": the label is missing");
        assert_eq!(error.position().line, Some(5));
    }
}

#[test]
fn labels_are_turned_back() {
    let classes = fit(TABLE, usual()).unwrap();
    let wanted = texts(["yes", "no", "", ""]).with_validity(Validity::from_nulls(4, [2, 3]));
    assert_eq!(classes.decode_labels(&[1.0, 0.0, 2.0, f32::NAN]).unwrap(), wanted);
    assert_fails(classes.decode_labels(&[0.0, 0.7]), ErrorKind::Value, "record 1: 0.7 is not");

    let options = FitOptions::new().label("y").label_transform(Transform::Standardize);
    let scaled = fit("x,y\n1,10\n2,30\n3,50\n", options).unwrap();
    let restored = scaled.decode_labels(&[-1.0, 0.5]).unwrap();
    assert_eq!(restored.as_slice::<f64>().unwrap(), [10.0, 40.0]);
}

#[test]
fn levels_are_the_same_whatever_type_holds_them() {
    let table = Batch::from_columns([
        ("n", Column::scalars(vec![10.0, -0.0, 2.5, f64::NAN, -3.0])),
        ("t", texts(["b", "?", "a", "?", "a"])),
        ("v", Column::dense(Vec::from_iter(0..10i16), 5, &[2]).unwrap()),
    ]);
    let options =
        FitOptions::new().categorical(["n"]).na_values(["?"]).transform(Transform::Demean);
    let table = Arc::new(table.unwrap());
    let encoder = Encoder::fit(&*table, &options.missing_bucket(false), &context()).unwrap();
    assert_eq!(encoder.feature_names().join(" "), "n.-3 n.0 n.2.5 n.10 t.a t.b v_0 v_1");
    let rows = encode(table, &encoder, EncodeOptions::new()).unwrap();
    assert_eq!(features(&rows)[8..16], [0., 1., 0., 0., 0., 0., -2., -2.]);
    let rows =
        encode(csv("n,t\n10,b\n"), &encoder, EncodeOptions::new().allow_absent(true)).unwrap();
    assert_eq!(features(&rows), [0., 0., 0., 1., 0., 1., 0., 0.]);
}

#[test]
fn wide_rows_come_in_small_batches_and_splits_hold_each_row_once() {
    let table = Arc::new(long_table(2000).slice(0..600));
    let encoder = Encoder::fit(&*table, &FitOptions::new().weights("w"), &context()).unwrap();
    let encoded = EncodedSource::new(table, &encoder, &EncodeOptions::new(), &context()).unwrap();
    let mut parts = Vec::new();
    for split in encoded.splits(3, &context()).unwrap() {
        for task in encoded.scan(&split, &context()).unwrap() {
            let features = task.unwrap().run().unwrap().columns()[0].clone();
            assert!(features.size() <= CHUNK_BYTES);
            parts.extend_from_slice(floats(&features));
        }
    }
    assert!(encoded.scan(&Split::ALL, &context()).unwrap().count() > 2);
    assert_eq!(parts, features(&encoded.read_all(&context()).unwrap()));
}

#[test]
fn bad_cells_are_refused_with_file_line_and_column() {
    let encoder = fit(TABLE, usual()).unwrap();
    for (row, column, words, is_encodable) in [
        ("a,1,-2,no", "w", "the weight -2.0 is negative", false),
        ("a,1,,no", "w", "the weight is missing", false),
        ("a,1,1e39,no", "w", "too large", false),
        ("a,1,heavy,no", "w", "expected a number, found \"heavy\"", false),
        ("a,1O,1,no", "x", "expected a number, found \"1O\"", false),
        ("a,inf,1,no", "x", "infinite", true),
    ] {
        let table = format!("{TABLE}{row}\n");
        let mut errors = vec![assert_fails(fit(&table, usual()), ErrorKind::Value, words)];
        let encoded = encode(csv(&table), &encoder, EncodeOptions::new());
        errors.extend((!is_encodable).then(|| assert_fails(encoded, ErrorKind::Value, words)));
        for at in errors.iter().map(Error::position) {
            assert_eq!((at.file.as_deref(), at.line), (Some("t.csv"), Some(6)));
            assert_eq!(at.column.as_deref(), Some(column));
        }
    }
    assert!(fit(&format!("{TABLE}a,1O,1,no\n"), usual().categorical(["x"])).is_ok());
}

#[test]
fn bad_options_and_empty_results_are_refused() {
    use ErrorKind::{Schema, Usage, Value};
    let new = FitOptions::new;
    for (table, options, kind, words) in [
        (TABLE, new().label("label"), Schema, "t.csv: there is no column \"label\""),
        (TABLE, new().ignore(["z"]), Schema, "no column \"z\""),
        (TABLE, new().categorical(["z"]), Schema, "no column \"z\""),
        (TABLE, usual().ignore(["c", "x"]), Schema, "no column is left"),
        (TABLE, usual().weights("y"), Usage, "the same column"),
        (TABLE, usual().ignore(["y"]), Usage, "cannot be ignored"),
        (TABLE, new().weighted_stats(true), Usage, "needs `weights=`"),
        ("x,y\n", new(), Value, "t.csv: there is no row"),
        ("x,w\n1,0\n", new().weights("w"), Value, "no row is kept"),
        ("x,z\n1,\n,2\n", new().missing(Missing::Skip), Value, "missing feature: 2"),
        ("x\n1e200\n-1e200\n", new(), Value, "beyond the range"),
    ] {
        assert_fails(fit(table, options), kind, words);
    }
    let (encoder, plain) = (fit(TABLE, usual()).unwrap(), EncodeOptions::new);
    assert_fails(encode(csv("a,b\n1,2\n"), &encoder, plain()), Schema, "none of the encoder's");
    assert_fails(encode(csv("c,x,w\na,1,0\n"), &encoder, plain()), Value, "no row is kept");
    let skip = DatasetOptions::new().encoder(&encoder).missing_label(MissingLabel::Skip);
    let unlabelled = Dataset::new(csv("c,x,w,y\na,1,1,\n"), &skip, &context());
    assert_fails(unlabelled, Value, "missing label: 1");
    let narrow = context().with_limit(Limit::Columns, 3);
    assert_fails(
        EncodedSource::new(csv(TABLE), &encoder, &plain(), &narrow),
        ErrorKind::Limit,
        "4",
    );

    let bytes = Column::scalars(Values::Bytes([&b"a"[..], b"\xff"].into_iter().collect()));
    let lists = Column::ragged(vec![1, 2], vec![0, 2]).unwrap();
    for (column, kind, words) in [(bytes, Value, "not UTF-8"), (lists, Schema, "1 value a row")] {
        let table = Batch::from_columns([("c", column)]).unwrap();
        assert_fails(Encoder::fit(&table, &new(), &context()), kind, words);
    }
}

#[test]
fn what_would_outgrow_the_budget_is_refused() {
    let sparse = |rows: usize, width| {
        Column::sparse(Vec::<f32>::new(), vec![], vec![0; rows + 1], &[width]).unwrap()
    };
    let long_levels = texts((0..40u8).map(|level| vec![level + b'A'; 1 << 20]));
    for (column, words) in [
        (sparse(1, 1 << 40), "`max_columns=`"),
        (sparse(10_000, 4096), "bytes to scale"),
        (long_levels, "column \"c\": counting the levels"),
    ] {
        let (table, context) =
            (Batch::from_columns([("c", column)]).unwrap(), context().with_memory(0));
        assert_fails(Encoder::fit(&table, &FitOptions::new(), &context), ErrorKind::Limit, words);
    }
}
