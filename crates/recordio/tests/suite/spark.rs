use feedline_recordio::*;
use serde_json::Value as Parsed;

use crate::common::*;

fn double(value: &Parsed) -> f64 {
    value.as_f64().unwrap_or_else(|| value.as_str().unwrap().parse().unwrap())
}

fn append(writer: &mut SparkRowWriter, out: &mut Vec<u8>, cell: &Parsed, label: Option<f64>) {
    let doubles = |name: &str| cell[name].as_array().into_iter().flatten().map(double);
    let integers = |name| doubles(name).map(|value| value as i32).collect::<Vec<_>>();
    let (values, indices) = (&doubles("values").collect::<Vec<_>>(), &integers("indices"));
    let [size, rows, columns] =
        ["size", "rows", "cols"].map(|n| cell[n].as_i64().unwrap_or(0) as i32);
    let (offsets, transposed) = (&integers("ptrs"), cell["transposed"] == true);
    let features = match cell["type"].as_str().unwrap() {
        "dense_vector" => SparkFeatures::DenseVector { values },
        "sparse_vector" => SparkFeatures::SparseVector { size, indices, values },
        "dense_matrix" => SparkFeatures::DenseMatrix { rows, columns, values, transposed },
        _ => SparkFeatures::SparseMatrix { rows, columns, offsets, indices, values, transposed },
    };
    writer.append(out, features, label).unwrap();
}

/// The file for the rows that Spark was given, and the number of changed values.
fn write(stem: &str) -> (Vec<u8>, u64) {
    let all = lines(vector(&format!("{stem}.input.jsonl")));
    let column = |usual| all[0]["options"][format!("{usual}ColumnName")].as_str().unwrap_or(usual);
    let (mut writer, mut out) = (SparkRowWriter::new().lossy(true), Vec::new());
    for row in &all[1..] {
        append(
            &mut writer,
            &mut out,
            &row[column("features")],
            row.get(column("label")).map(double),
        );
    }
    (out, writer.changed())
}

#[test]
fn rows_give_the_spark_writers_bytes() {
    for stem in stems(".input.jsonl") {
        let expected = match stem.as_str() {
            "spark_key_overflow" | "spark_null_label" | "spark_misspelt_label" => continue,
            "spark_parts" => {
                (0..3).flat_map(|n| bytes(&format!("{stem}/part-0000{n}.pbr"))).collect()
            }
            _ => bytes(&format!("{stem}.pbr")),
        };
        let (written, changed) = write(&stem);
        assert!(written == expected, "{stem}");
        assert_eq!(changed, if stem == "spark_rounding" { 5 } else { 0 }, "{stem}");
    }
}

#[test]
fn a_whole_part_that_would_change_writes_nothing() {
    for (value, label) in [(1e39, 0.0), (-16_777_217.0, 0.0), (0.1, 123_456_789.0)] {
        let (features, mut out) = (SparkFeatures::DenseVector { values: &[value] }, Vec::new());
        let error = SparkRowWriter::new().append(&mut out, features, Some(label)).unwrap_err();
        assert_eq!((error.kind(), out.len()), (ErrorKind::Value, 0), "{value} {label}");
    }
}

#[test]
fn keys_do_not_wrap_at_32_bits() {
    let all = records(&write("spark_key_overflow").0);
    let Value::Float32(tensor) = &all[0].features[0].1 else { panic!("{all:?}") };
    assert_eq!(tensor.keys, [3_000_000_000, 4_500_000_000]);
}

#[test]
fn a_cell_whose_fields_disagree_writes_nothing() {
    let values = &[1.0, 2.0];
    let matrix = |offsets, indices| SparkFeatures::SparseMatrix {
        rows: 2,
        columns: 2,
        offsets,
        indices,
        values,
        transposed: false,
    };
    for features in [
        SparkFeatures::SparseVector { size: 3, indices: &[0], values },
        SparkFeatures::SparseVector { size: 3, indices: &[0, 3], values },
        SparkFeatures::SparseVector { size: 3, indices: &[-1, 0], values },
        SparkFeatures::SparseVector { size: -1, indices: &[], values: &[] },
        SparkFeatures::DenseMatrix { rows: 2, columns: 2, values, transposed: false },
        matrix(&[], &[0, 1]),
        matrix(&[0, 2], &[0, 1]),
        matrix(&[0, 3, 2], &[0, 1]),
        matrix(&[0, 1, 2], &[0, 2]),
    ] {
        let mut out = Vec::new();
        let error = SparkRowWriter::new().append(&mut out, features, None).unwrap_err();
        assert_eq!((error.position().record, out.len()), (Some(0), 0), "{features:?}");
    }
}
