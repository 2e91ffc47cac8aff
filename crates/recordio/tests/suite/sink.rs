use std::fs;

use feedline_columns::{Batch, Column, DataType, FeatureOptions, Sink, Validity, Values};
use feedline_io::{Output, ShardWriter};
use feedline_recordio::*;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::common::*;

fn write(batch: &Batch, options: &RecordWriteOptions) -> Result<Vec<u8>> {
    write_with(batch, options, &Context::new())
}

fn typed(data_type: DataType) -> RecordWriteOptions {
    RecordWriteOptions::new().features(FeatureOptions::new().data_type(data_type))
}

fn text(rows: &[&str]) -> Column {
    Column::scalars(Values::Text(rows.iter().collect()))
}

#[test]
fn arrays_give_the_bytes_of_the_sdk_and_of_spark() {
    use DataType::{F32, F64, I32};
    for (stem, features, label) in [
        ("sdk_dense_f32", F32, F32),
        ("sdk_dense_f64", F64, I32),
        ("sdk_dense_i32", I32, F32),
        ("sdk_dense_special", F32, F32),
        ("sdk_dense_no_columns", F32, F32),
        ("sdk_sparse_f32", F32, F32),
        ("sdk_sparse_f64", F64, F32),
        ("sdk_sparse_i32", I32, F32),
        ("sdk_sparse_awkward", F32, F32),
        ("sdk_magic", F32, F32),
        ("spark_dense", F32, F32),
    ] {
        let file = bytes(&format!("{stem}.pbr"));
        let written = write(&read(&file).unwrap(), &typed(features).label_type(label)).unwrap();
        assert!(written == file, "{stem}");
    }
}

#[test]
fn a_table_becomes_a_vector_and_a_label_in_float32() {
    let columns = [("a", vec![1i64]), ("Y", vec![1]), ("b", vec![2])];
    let batch =
        Batch::from_columns(columns.map(|(name, all)| (name, Column::scalars(all)))).unwrap();
    let options = RecordWriteOptions::new().features(FeatureOptions::new().label("y"));
    let expected =
        Record::new(Tensor::dense(vec![1f32, 2.0])).with_label(Tensor::dense(vec![1f32]));
    assert_eq!(write(&batch, &options).unwrap(), file_of(&[expected]));
}

#[test]
fn extras_go_back_to_their_places() {
    let options = RecordWriteOptions::new().extras(true);
    for stem in ["scala_builder", "spark_dense_matrix", "spark_sparse_matrix", "sdk_dense_f64"] {
        let file = bytes(&format!("{stem}.pbr"));
        assert_eq!(
            records(&write(&read(&file).unwrap(), &options).unwrap()),
            records(&file),
            "{stem}"
        );
    }
    let mut all = records(&bytes("sdk_all_kinds.pbr"));
    all.remove(2);
    let written = records(&write(&read(&file_of(&all)).unwrap(), &options).unwrap());
    all[3].features.retain(|(_, value)| *value != Value::Unset);
    for (mut written, mut expected) in written.into_iter().zip(all) {
        for record in [&mut written, &mut expected] {
            record.features.sort_by(|a, b| a.0.cmp(&b.0));
        }
        assert_eq!(written, expected);
    }
}

#[test]
fn a_table_may_carry_extras() {
    let columns = [
        ("uid", text(&["u"])),
        ("a", Column::scalars(vec![1])),
        ("label.w", Column::scalars(vec![0.5])),
    ];
    let batch = Batch::from_columns(columns).unwrap();
    let expected = Record {
        label: vec![("w".into(), Tensor::dense(vec![0.5f64]).into())],
        uid: Some("u".into()),
        ..Record::new(Tensor::dense(vec![1f32]))
    };
    assert_eq!(
        records(&write(&batch, &RecordWriteOptions::new().extras(true)).unwrap()),
        [expected]
    );

    let error = write(&batch, &RecordWriteOptions::new()).unwrap_err();
    assert!(error.hint().unwrap().contains("`extras=true`"), "{error}");
    let without_uid = RecordWriteOptions::new().features(FeatureOptions::new().without("uid"));
    let error = write(&batch, &without_uid).unwrap_err();
    assert_eq!(error.position().column.as_deref(), Some("label.w"));
}

#[test]
fn what_cannot_be_written_is_named() {
    let numbers = || Column::scalars(vec![1i64, 1 << 40]);
    let plain = RecordWriteOptions::new;
    let with_null = numbers().with_validity(Validity::from_nulls(2, [1]));
    let shapes = Column::ragged(vec![1i64, 2, 2], vec![0, 1, 3]).unwrap();
    for (name, column, options, expected) in [
        ("y", numbers(), plain().features(FeatureOptions::new().label("z")), "no column \"z\""),
        ("label", with_null, plain(), "record 1, column \"label\": the label is missing"),
        ("label", numbers(), plain().label_type(DataType::I32), "record 1, column \"label\""),
        ("label", numbers(), plain().label_type(DataType::I64), "`label_type=`"),
        ("b", numbers(), typed(DataType::U8), "no tensor of uint8"),
        ("b", text(&["x", "y"]), plain(), "column \"b\": expected numbers"),
        ("uid", numbers(), plain().extras(true), "column \"uid\": expected text"),
        ("shape.label", numbers(), plain().extras(true), "no column that it describes"),
        ("shape.features", shapes, plain().extras(true), "record 1, column \"shape.features\""),
        ("features", text(&["x", "y"]), plain().extras(true), "other columns fill its place"),
    ] {
        let batch =
            Batch::from_columns([("a", Column::scalars(vec![1, 2])), (name, column)]).unwrap();
        let error = write(&batch, &options).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_failure_leaves_an_earlier_output_untouched() {
    let (folder, context) = (tempfile::tempdir().unwrap(), Context::new());
    let path = folder.path().join("out.pbr");
    fs::write(&path, "earlier").unwrap();
    let batch = Batch::from_columns([("a", Column::scalars(vec![1.0, 1e300]))]).unwrap();
    let writer = ShardWriter::single(Output::create(&path, &context).unwrap(), &context);
    let mut sink =
        RecordSink::new(writer, batch.schema(), &RecordWriteOptions::new(), &context).unwrap();
    sink.write(&batch.slice(0..1)).unwrap();
    assert_eq!(sink.write(&batch).unwrap_err().kind(), ErrorKind::Value);
    drop(sink);
    assert_eq!(fs::read(&path).unwrap(), b"earlier");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn the_bytes_are_the_same_at_any_thread_count() {
    let file = bytes("sdk_sparse_f32.pbr").repeat(200);
    for threads in [1, 2, 7] {
        let context = Context::new().with_threads(threads);
        let source = RecordSource::open(in_memory(&file[..]), &RecordReadOptions::new(), &context);
        assert!(
            write_with(&source.unwrap(), &RecordWriteOptions::new(), &context).unwrap() == file
        );
    }
}

/// A Record of a sparse tensor whose keys and values have up to so many bits.
fn sparse_record(bits: u32) -> impl Strategy<Value = Record> {
    let number = move || (0..1u64 << bits, 0..bits).prop_map(|(number, shift)| number >> shift);
    vec((number().prop_map(|number| number as i32), number()), 0..70).prop_map(move |entries| {
        let (values, keys) = entries.into_iter().unzip();
        Record::new(Tensor::<i32>::sparse(values, keys, 1 << bits))
    })
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn columns_agree_with_the_owned_message_on_varints_of_any_length(
        all in (1..=62u32).prop_flat_map(|bits| vec(sparse_record(bits), 1..6)),
    ) {
        let file = file_of(&all);
        prop_assert_eq!(&records(&file), &all);
        prop_assert_eq!(write(&read(&file).unwrap(), &typed(DataType::I32)).unwrap(), file);
    }
}
