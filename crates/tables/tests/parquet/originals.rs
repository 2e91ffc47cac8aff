//! Files that pyarrow, pandas, polars and Spark wrote.

use feedline_tables::parquet::sniff;

use super::*;

#[test]
fn every_writer_codec_and_encoding_gives_the_same_rows() {
    let codecs = ["none", "snappy", "gzip", "zstd", "lz4", "brotli", "delta"];
    let names = codecs.map(|codec| format!("pyarrow_{codec}"));
    let options = ParquetReadOptions::new().columns(["id", "name", "vector"]);
    for name in names.iter().map(String::as_str).chain(["pandas", "polars"]) {
        assert!(sniff(&vector(name).head(64).unwrap()), "{name}");
        assert_same(&read_with(vector(name), &options).unwrap(), &small());
    }
    assert!(!sniff(b"PAR1,PAR2\n1,2\n") && !sniff(b"PARENT,CHILD\r\n") && !sniff(b""));
}

#[test]
fn delta_strings_of_several_blocks() {
    let words = text((0..300).map(|i| format!("word {}", i * i)));
    let lists = Column::ragged(words.clone(), Vec::from_iter(0..=300)).unwrap();
    let expected = Batch::from_columns([("prefixed", Column::scalars(words)), ("lengths", lists)]);
    assert_same(&read(vector("pyarrow_delta_strings")).unwrap(), &expected.unwrap());
}

#[test]
fn a_file_without_rows_keeps_its_columns() {
    let batch = read(vector("pyarrow_empty")).unwrap();
    let types = Vec::from_iter(batch.schema().iter().map(|field| field.describe()));
    assert_eq!((batch.rows(), types.join(", ")), (0, "int64, text, list of float32".into()));
}

fn types() -> Batch {
    let scalars = |values: Values| with_null(Column::scalars(values), 1);
    let lists = |values: Values, offsets: [i64; 4]| {
        with_null(Column::ragged(values, offsets.to_vec()).unwrap(), 1)
    };
    let moment = "2024-02-29T12:30:01.250Z";
    let nested = Column::ragged(vec![1i8, 2, 3], vec![0, 1, 3, 3]).unwrap();
    let tensors = Vec::from_iter((0..18).map(|at| at as f32));
    let nothing = Column::scalars(vec![0.0f64; 3]).with_validity(Validity::from_nulls(3, 0..3));
    let tags = Column::scalars(text(["", "", "b"])).with_validity(Validity::from_nulls(3, 0..2));
    Batch::from_columns([
        ("bool", scalars(vec![true, false, false].into())),
        ("uint64", scalars(vec![0, 0, u64::MAX].into())),
        ("half", scalars(vec![1.5f32, 0.0, -2.0].into())),
        ("money", scalars(vec![0.1f64, 0.0, -12.34].into())),
        ("count", scalars(vec![7i64, 0, (1 << 62) + 1].into())),
        ("date", scalars(text(["1969-12-31", "", "9999-12-31"]))),
        ("moment", scalars(text([moment, "", moment]))),
        ("wait", scalars(vec![1.5f64, 0.0, -0.001].into())),
        ("level", scalars(text(["é", "", "b"]))),
        ("view", scalars(text(["a string that is not inlined", "", ""]))),
        ("digest", scalars(Values::Bytes(Strings::from_iter([b"\x00\xff", b"  ", b"ab"])))),
        ("nothing", nothing),
        ("ragged", lists(vec![1i16, 2].into(), [0, 2, 2, 2])),
        ("nested", with_null(nested.nest(vec![0, 2, 2, 3]).unwrap(), 1)),
        ("point.x", scalars(vec![1i32, 0, 2].into())),
        ("point.tag", tags),
        ("points.x", lists(vec![1i32].into(), [0, 1, 1, 1])),
        ("points.tag", lists(text(["a"]), [0, 1, 1, 1])),
        ("map.key", lists(text(["k", "l"]), [0, 2, 2, 2])),
        ("map.value", lists(vec![1i32, 2].into(), [0, 2, 2, 2])),
        ("tensor", Column::dense(tensors, 3, &[2, 3]).unwrap()),
    ])
    .unwrap()
}

#[test]
fn many_types_follow_the_rules() {
    let context = Context::new();
    let source = ParquetSource::open(vector("pyarrow_types"), &ParquetReadOptions::new(), &context);
    assert_same(&source.unwrap().read_all(&context).unwrap(), &types());
    let notes = context.take_notes();
    let noted = Vec::from_iter(notes.iter().filter_map(|note| note.split('"').nth(1)));
    assert_eq!(noted, ["half", "money", "count", "date", "moment", "wait"]);
}

#[test]
fn each_column_can_be_read_alone() {
    let all = types();
    for (field, column) in all.schema().iter().zip(all.columns()) {
        let options = ParquetReadOptions::new().columns([&field.name]);
        let expected = Batch::from_columns([(&field.name, column.clone())]).unwrap();
        assert_same(&read_with(vector("pyarrow_types"), &options).unwrap(), &expected);
    }
    let options = ParquetReadOptions::new().columns(["TENSOR", "point"]);
    let batch = read_with(vector("pyarrow_types"), &options).unwrap();
    let names = Vec::from_iter(batch.schema().iter().map(|field| &field.name));
    assert_eq!(names, ["tensor", "point.x", "point.tag"]);
}

#[test]
fn sparks_vectors_matrices_and_timestamps() {
    let matrices = [[1.0, 2.0, 3.0, 4.0, 5.0, 6.0f64]; 3].concat();
    let mixed =
        Column::sparse(vec![1.0, 0.0, 3.0, 5.0f64], vec![0, 1, 2, 1], vec![0, 3, 3, 4], &[3]);
    let sparse =
        Column::sparse(vec![8.0, 7.0, 8.0, 7.0f64], vec![2, 3, 2, 3], vec![0, 2, 2, 4], &[2, 3]);
    let dense = Column::dense(vec![1.0, 2.0, 0.0, 0.0, 3.0, 4.0f64], 3, &[2]);
    let expected = Batch::from_columns([
        ("label", Column::scalars(vec![1.0, 0.0, 1.0f64])),
        ("dense", with_null(dense.unwrap(), 1)),
        ("mixed", with_null(mixed.unwrap(), 1)),
        ("matrix", with_null(Column::dense(matrices, 3, &[2, 3]).unwrap(), 1)),
        ("sparse_matrix", with_null(sparse.unwrap(), 1)),
        ("until", Column::scalars(text(["9999-12-31T23:59:59.000001"; 3]))),
    ])
    .unwrap();
    for name in ["spark_3", "spark_4"] {
        assert_same(&read(vector(name)).unwrap(), &expected);
    }
}
