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
    let batch = read(vector("pyarrow_types")).unwrap();
    let found = Vec::from_iter(batch.schema().iter().map(|field| field.describe()));
    let point = "{x: int32, tag: text}";
    let expected = format!(
        "bool; uint64; float16; decimal(9, 2); decimal(38, 0); date; timestamp[ms, Europe/Paris]; \
         duration[ms]; text; text; bytes; float64; list of int16; list of list of int8; {point}; \
         list of {point}; map from text to int32; float32[2, 3]"
    );
    assert_eq!(found.join("; "), expected);
    assert_same(&flat(&batch), &types());
}

#[test]
fn files_of_our_first_release_read_as_they_did() {
    assert_same(&read(vector("feedline_0.1_types")).unwrap(), &types());
    assert_same(&read(vector("feedline_0.1_spark")).unwrap(), &spark_rows());
    let sparse = Column::sparse(vec![0.5, 2.0, 7.0], vec![0, 2, 1], vec![0, 2, 3], &[3]);
    let found = read(vector("feedline_0.1_sparse")).unwrap();
    assert_eq!(*found.column("features").unwrap(), sparse.unwrap());
    let point = ParquetReadOptions::new().columns(["point"]);
    assert_eq!(read_with(vector("feedline_0.1_types"), &point).unwrap().schema().len(), 2);
}

#[test]
fn a_copy_has_the_parquet_types_and_the_rows_of_its_original() {
    use parquet::file::metadata::ParquetMetaDataReader;
    let stored = |file: Vec<u8>| {
        let footer = ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(file));
        let file = footer.unwrap().file_metadata().clone();
        let arrow =
            parquet::arrow::parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata());
        (file.schema().get_fields().to_vec(), arrow.unwrap().fields)
    };
    let options = ParquetReadOptions::new().as_stored(true);
    for name in ["pyarrow_types", "pandas", "polars", "spark_3", "spark_4", "feedline_0.1_spark"] {
        let batch = read_with(vector(name), &options).unwrap();
        let copy = written(&batch, &ParquetWriteOptions::new(), 1);
        assert_eq!(read_with(in_memory(&copy), &options).unwrap(), batch, "{name}");
        assert_eq!(stored(copy), stored(std::fs::read(vector_path(name)).unwrap()), "{name}");
    }
}

#[test]
fn each_column_can_be_read_alone() {
    let all = types();
    for (field, column) in all.schema().iter().zip(all.columns()) {
        let options = ParquetReadOptions::new().columns([&field.name]);
        let expected = Batch::from_columns([(&field.name, column.clone())]).unwrap();
        assert_same(&flat(&read_with(vector("pyarrow_types"), &options).unwrap()), &expected);
    }
    let options = ParquetReadOptions::new().columns(["TENSOR", "point.tag", "point"]);
    let batch = read_with(vector("pyarrow_types"), &options).unwrap();
    let names = Vec::from_iter(batch.schema().iter().map(|field| &field.name));
    assert_eq!(names, ["tensor", "point.tag", "point"]);
}

fn spark_rows() -> Batch {
    let matrices = [[1.0, 2.0, 3.0, 4.0, 5.0, 6.0f64]; 3].concat();
    let mixed =
        Column::sparse(vec![1.0, 0.0, 3.0, 5.0f64], vec![0, 1, 2, 1], vec![0, 3, 3, 4], &[3]);
    let sparse =
        Column::sparse(vec![8.0, 7.0, 8.0, 7.0f64], vec![2, 3, 2, 3], vec![0, 2, 2, 4], &[2, 3]);
    let dense = Column::dense(vec![1.0, 2.0, 0.0, 0.0, 3.0, 4.0f64], 3, &[2]);
    Batch::from_columns([
        ("label", Column::scalars(vec![1.0, 0.0, 1.0f64])),
        ("dense", with_null(dense.unwrap(), 1)),
        ("mixed", with_null(mixed.unwrap(), 1)),
        ("matrix", with_null(Column::dense(matrices, 3, &[2, 3]).unwrap(), 1)),
        ("sparse_matrix", with_null(sparse.unwrap(), 1)),
        ("until", Column::scalars(text(["9999-12-31T23:59:59.000001"; 3]))),
    ])
    .unwrap()
}

#[test]
fn sparks_vectors_matrices_and_timestamps() {
    for name in ["spark_3", "spark_4"] {
        assert_same(&flat(&read(vector(name)).unwrap()), &spark_rows());
    }
}

#[test]
#[cfg(feature = "csv")]
fn a_flat_formats_own_sink_takes_structs_and_times() {
    use feedline_tables::csv::{CsvSink, CsvWriteOptions};
    let options = ParquetReadOptions::new().columns(["point", "money", "date"]);
    let (batch, context) = (read_with(vector("pyarrow_types"), &options).unwrap(), Context::new());
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    let writer = ShardWriter::single(Output::create(&path, &context).unwrap(), &context);
    let mut sink = CsvSink::new(writer, batch.schema(), &CsvWriteOptions::new(), &context).unwrap();
    sink.write(&batch).unwrap();
    sink.finish().unwrap();
    let expected =
        "point.x,point.tag,money,date\n1,,0.10,1969-12-31\n\"\",,,\n2,b,-12.34,9999-12-31\n";
    assert_eq!(std::fs::read_to_string(path).unwrap(), expected);
}
