use feedline_columns::{Batch, Column, Inference, Layout, Source};
use feedline_recordio::*;

use crate::common::*;

fn floats(values: &[f32]) -> Record {
    Record::new(Tensor::dense(values.to_vec()))
}

fn sparse(keys: &[u64], size: u64) -> Record {
    Record::new(Tensor::sparse(vec![1f32; keys.len()], keys.to_vec(), size))
}

fn shaped(count: usize, shape: &[u64]) -> Record {
    Record::new(Tensor { shape: shape.to_vec(), ..Tensor::dense(vec![1f32; count]) })
}

fn strings(content_type: Option<&str>) -> Record {
    Record::new(Bytes { value: vec![b"x".to_vec()], content_type: content_type.map(Into::into) })
}

fn describe(batch: &Batch) -> String {
    let fields = batch.schema().iter().map(|field| format!("{}: {}", field.name, field.describe()));
    fields.collect::<Vec<_>>().join("; ")
}

#[test]
fn columns_are_named_and_typed_by_the_rule() {
    for (name, expected) in [
        ("mx_empty.rec", "features: float32[0]; label: float32"),
        ("sdk_dense_f32.pbr", "features: float32[784]; label: float32"),
        ("sdk_dense_no_columns.pbr", "features: float32[0]; label: float32"),
        ("sdk_sparse_f64.pbr", "features: sparse float64[1099511627776]"),
        ("spark_dense.pbr", "features: list of float32; label: float32"),
        ("spark_mixed.pbr", "features: sparse float32[3]; label: float32"),
        (
            "spark_dense_matrix.pbr",
            "features: list of float32; shape.features: list of int64; label: float32",
        ),
        (
            "scala_builder.pbr",
            "features.z: sparse float64[9]; features.a: list of bytes; \
            content_type.features.a: text; features.m: float32; label.y: int32; uid: text; \
            metadata: text; configuration: text",
        ),
    ] {
        assert_eq!(describe(&read(&bytes(name)).unwrap()), expected);
    }
}

/// The non-zero elements of a tensor, by position.
fn elements(value: &Value) -> Option<Vec<(u64, u64)>> {
    fn of<T: Copy + Into<f64>>(tensor: &Tensor<T>) -> Vec<(u64, u64)> {
        let key = |at: usize| tensor.keys.get(at).copied().unwrap_or(at as u64);
        let all = tensor.values.iter().enumerate().map(|(at, &value)| (key(at), value.into()));
        all.filter(|(_, value)| *value != 0.0).map(|(key, value)| (key, value.to_bits())).collect()
    }
    match value {
        Value::Float32(tensor) => Some(of(tensor)),
        Value::Float64(tensor) => Some(of(tensor)),
        Value::Int32(tensor) => Some(of(tensor)),
        _ => None,
    }
}

fn elements_of_row(column: &Column, row: usize) -> Option<Vec<(u64, u64)>> {
    let column = column.slice(row..row + 1).cast(feedline_columns::DataType::F64).ok()?;
    let keys =
        column.indices().iter().flat_map(|keys| keys.iter()).map(|&key| key as u64).collect();
    elements(
        &Tensor { values: column.as_slice::<f64>().ok()?.to_vec(), keys, shape: vec![] }.into(),
    )
}

#[test]
fn every_tensor_of_every_vector_is_in_its_column() {
    for stem in stems(".pbr") {
        let file = bytes(&format!("{stem}.pbr"));
        let mut all = records(&file);
        let batch = match stem.as_str() {
            "spark_key_overflow" => continue,
            // Its third Record has more elements than an index can count.
            "sdk_all_kinds" => {
                all.remove(2);
                read(&file_of(&all)).unwrap()
            }
            _ => read(&file).unwrap(),
        };
        assert_eq!(batch.rows(), all.len());
        for (field, column) in batch.schema().iter().zip(batch.columns()) {
            let (map, key) = field.name.split_once('.').unwrap_or((&field.name, "values"));
            for (row, record) in all.iter().enumerate() {
                let entries = match map {
                    "features" => &record.features,
                    "label" => &record.label,
                    _ => continue,
                };
                let expected =
                    entries.iter().find(|entry| entry.0 == key).and_then(|e| elements(&e.1));
                assert_eq!(
                    elements_of_row(column, row),
                    expected,
                    "{stem}, {map}.{key}, row {row}"
                );
            }
        }
    }
}

#[test]
fn a_later_change_is_an_error_until_all_is_inferred() {
    let pair = floats(&[1.0, 2.0]);
    for (first, late, expected) in [
        (&pair, floats(&[1.0]), "features: list of float32"),
        (&pair, sparse(&[1], 2), "features: sparse float32[2]"),
        (&pair, Record::new(Tensor::dense(vec![1, 2])), "features: float64[2]"),
        (&pair, shaped(2, &[1, 2]), "features: list of float32; shape.features: list of int64"),
        (
            &pair,
            Record { uid: Some("u".into()), ..pair.clone() },
            "features: float32[2]; uid: text",
        ),
        (
            &pair,
            pair.clone().with_label(Tensor::dense(vec![1])),
            "features: float32[2]; label: int32",
        ),
        (&sparse(&[1], 2), sparse(&[], 3), "features: sparse float32[3]"),
        (
            &strings(None),
            strings(Some("a/b")),
            "features: list of bytes; content_type.features: text",
        ),
    ] {
        let file = [file_of(std::slice::from_ref(first)).repeat(1200), file_of(&[late])].concat();
        let error = read(&file).unwrap_err();
        assert_eq!((error.kind(), error.position().record), (ErrorKind::SchemaChanged, Some(1200)));
        let all = read_with(&file, &RecordReadOptions::new().inference(Inference::All)).unwrap();
        assert_eq!((describe(&all).as_str(), all.rows()), (expected, 1201));
    }
}

#[test]
fn a_tensor_that_makes_no_sense_fails_only_its_own_column() {
    let keyed = |keys: &[u64], shape: &[u64]| {
        Record::new(Tensor { values: vec![1f32], keys: keys.to_vec(), shape: shape.to_vec() })
    };
    for (record, fault) in [
        (keyed(&[0], &[]), "no shape"),
        (keyed(&[0, 1], &[4]), "2 keys for 1 values"),
        (keyed(&[2], &[2]), "key 2 is outside"),
        (keyed(&[u64::MAX], &[4]), "key 18446744073709551615 is outside"),
        (keyed(&[0], &[1 << 62, 4]), "2^63"),
        (shaped(3, &[2, 2]), "do not fill"),
        (strings(None), "found bytes"),
    ] {
        let file = file_of(&[sparse(&[1], 4), record.with_label(Tensor::dense(vec![1f32]))]);
        let error = read(&file).unwrap_err();
        assert!(error.message().contains(fault), "{error}");
        assert_eq!(
            (error.position().record, error.position().column.as_deref()),
            (Some(1), Some("features"))
        );
        let labels = read_with(&file, &RecordReadOptions::new().columns(["label"])).unwrap();
        assert_eq!(labels.columns()[0].first_null(), Some(0));
    }
    assert_eq!(read(&bytes("spark_key_overflow.pbr")).unwrap_err().kind(), ErrorKind::Malformed);
}

#[test]
fn chosen_columns_come_in_their_order_wherever_they_first_appear() {
    let mut all = vec![floats(&[1.0]); 1200];
    all[1199].uid = Some("late".into());
    let choose = |names: &[&str]| {
        read_with(&file_of(&all), &RecordReadOptions::new().columns(names.to_vec()))
    };
    assert_eq!(describe(&choose(&["uid", "Features"]).unwrap()), "uid: text; features: float32[1]");
    assert_eq!(choose(&["features"]).unwrap().rows(), 1200);
    assert_eq!(choose(&["feature"]).unwrap_err().hint(), Some("did you mean \"features\"?"));
}

#[test]
fn sparse_rows_of_several_sizes_take_the_widest_with_a_note() {
    let context = Context::new();
    let source = RecordSource::open(input("spark_sparse.pbr"), &RecordReadOptions::new(), &context);
    let batch = source.unwrap().read_all(&context).unwrap();
    assert_eq!(batch.columns()[0].layout(), &Layout::Sparse(vec![i32::MAX as usize]));
    assert!(context.take_notes()[0].contains("rows differ in size"));
}

#[test]
fn pipes_folders_splits_and_random_access_give_the_same_rows() {
    let (context, options) = (Context::new(), RecordReadOptions::new());
    let file: Vec<u8> =
        (0..3).flat_map(|n| bytes(&format!("spark_parts/part-0000{n}.pbr"))).collect();
    let expected = read(&file).unwrap();
    let pipe = Input::from_reader("pipe", std::io::Cursor::new(file));
    let piped = RecordSource::open(pipe, &options, &context).unwrap();
    assert_eq!((piped.known_rows(), piped.read_all(&context).unwrap()), (None, expected.clone()));

    let folder = InputSet::resolve(vector("spark_parts/*.pbr")).unwrap();
    let source = RecordSource::open(folder, &options.random_access(true), &context).unwrap();
    let mut done = 0;
    for split in source.splits(5, &context).unwrap() {
        for batch in source.scan(&split, &context).unwrap().batches(&context).map(Result::unwrap) {
            assert_eq!(batch, expected.slice(done..done + batch.rows()));
            done += batch.rows();
        }
    }
    assert_eq!((done, source.known_rows()), (7, Some(7)));

    let taken = source.take_rows(&[6, 0, 3, 6]).unwrap().unwrap();
    assert_eq!(taken, expected.take(&[6, 0, 3, 6]));
    let error = taken.locate(2, Error::new(ErrorKind::Value, "bad"));
    assert!(error.to_string().ends_with("part-00001.pbr: record 1, offset 52: bad"), "{error}");
    assert_eq!(source.take_rows(&[7]).unwrap().unwrap_err().kind(), ErrorKind::Usage);
}
