//! Schema inference, stated schemas, and the source's other promises.

use std::fs;
use std::io::Cursor;

use feedline_columns::{
    Batch, BatchBuilder, Column, DataType, Field, Inference, Layout, Schema, Source, Validity,
};
use feedline_io::{Input, InputSet};
use feedline_tfrecord::{Context, ErrorKind, ExampleReadOptions, ExampleSource, Feature};

use crate::support::{example, framed, input, ints, read_all, records, text, vector};

fn options() -> ExampleReadOptions {
    ExampleReadOptions::new()
}

fn described(batch: &Batch) -> Vec<String> {
    batch.schema().iter().map(|field| format!("{}: {}", field.name, field.describe())).collect()
}

fn bytes(string: &[u8]) -> Feature {
    Feature::Bytes(vec![string.into()])
}

/// More of `usual` than a sample takes, and then `last`.
fn after_the_sample(usual: Vec<u8>, last: Vec<u8>) -> Vec<u8> {
    [framed([usual]).repeat(10_500), framed([last])].concat()
}

#[test]
fn the_schemas_of_the_vectors() {
    let read = |name| read_all(fs::read(vector(name)).unwrap(), &options()).unwrap();
    let batch = read("example/parse.tfrecord");
    let expected = [
        "empty: list of int64",
        "id: int64",
        "ix: list of int64",
        "lens: list of int64",
        "m: float32[6]",
        "mixed: list of float64",
        "opt: int64",
        "pair: int64[2]",
        "s: list of bytes",
        "unset: int64",
        "v: list of int64",
    ];
    let mut found = described(&batch);
    found.sort();
    assert_eq!(found, expected);
    let absent = Validity::from_nulls(4, [1, 3]);
    let pair = Column::dense(vec![1i64, 2, 0, 0, 3, 4, 0, 0], 4, &[2]).unwrap();
    assert_eq!(batch.column("pair").unwrap(), &pair.with_validity(absent.clone()));
    assert_eq!(batch.column("unset").unwrap().validity(), Some(&absent));

    let batch = read("example/sequence.tfrecord");
    assert!(described(&batch).contains(&"mixed: list of list of float64".into()));
    let steps = Column::ragged(vec![1i64, 2, 3], vec![0, 1, 1, 3]).unwrap();
    let lists = steps.nest(vec![0, 3, 3, 3, 3, 3, 3, 3]).unwrap();
    assert_eq!(batch.column("tok").unwrap(), &lists.with_validity(Validity::from_nulls(7, 2..7)));
    assert_eq!(read("example/values.tfrecord").rows(), records("example/values.tfrecord").len());
}

#[test]
fn columns_keep_the_order_that_all_records_agree_on() {
    let cases: [(&[&str], &str); 4] = [
        (&["zya", "zya"], "zya"),
        (&["za", "zma", "q"], "zmaq"),
        (&["m", "a", "zam"], "zam"),
        (&["zy", "ya", "az"], "ayz"),
    ];
    for (records, expected) in cases {
        let entry = |key: char| example([(&key.to_string(), ints([1]))]);
        let file = framed(records.iter().map(|keys| Vec::from_iter(keys.chars().flat_map(entry))));
        for inference in [Inference::Sample, Inference::All] {
            let batch = read_all(file.clone(), &options().inference(inference)).unwrap();
            assert_eq!(String::from_iter(batch.schema().iter().map(|f| &*f.name)), expected);
        }
    }
}

#[test]
fn what_the_sample_lacks_is_never_lost() {
    let usual = || example([("n", ints([1])), ("s", bytes(b"x"))]);
    let list = b"\x12\x07\x0a\x05\x0a\x01l\x12\x00".to_vec();
    for (last, column, described_as) in [
        (example([("new", ints([1]))]), "new", "new: int64"),
        (example([("n", ints([1, 2]))]), "n", "n: list of int64"),
        (example([("n", ints([]))]), "n", "n: list of int64"),
        (example([("n", Feature::Float(vec![0.5]))]), "n", "n: float64"),
        (example([("s", bytes(b"\xff"))]), "s", "s: bytes"),
        (list, "l", "l: list of list of float32"),
    ] {
        let file = after_the_sample(usual(), last);
        let error = read_all(file.clone(), &options()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::SchemaChanged, "{error}");
        let place = error.position();
        assert_eq!((place.record, place.column.as_deref()), (Some(10_500), Some(column)));
        let batch = read_all(file, &options().inference(Inference::All)).unwrap();
        assert!(described(&batch).contains(&described_as.into()), "{:?}", batch.schema());
    }
}

#[test]
fn columns_are_chosen_by_name_even_past_the_sample() {
    let usual = example([("Label", ints([1])), ("other", ints([2]))]);
    let file = after_the_sample(usual, example([("late", ints([3])), ("other", bytes(b""))]));
    let choose = |names: &[&str]| read_all(file.clone(), &options().columns(names.to_vec()));
    assert_eq!(described(&choose(&["label"]).unwrap()), ["Label: int64"]);
    assert_eq!(described(&choose(&["late", "label"]).unwrap()), ["late: int64", "Label: int64"]);
    assert_eq!(choose(&["lable"]).unwrap_err().hint(), Some(r#"did you mean "Label"?"#));
}

#[test]
fn values_that_no_column_can_hold_are_refused() {
    let float = example([("k", Feature::Float(vec![0.5]))]);
    for (other, kind) in [(bytes(b"x"), ErrorKind::Schema), (ints([i64::MAX]), ErrorKind::Value)] {
        let file = framed([&float, &example([("k", other)])]);
        let error = read_all(file, &options()).unwrap_err();
        assert_eq!((error.kind(), error.position().column.as_deref()), (kind, Some("k")));
    }
}

#[test]
fn other_messages_are_not_taken_for_empty_examples() {
    let (variant, sound) = (b"\x32\x01A\x3a\x01T".to_vec(), example([("k", ints([1]))]));
    for (file, record) in [(framed([&variant]), 0), (framed([&sound, &variant]), 1)] {
        let error = read_all(file, &options()).unwrap_err();
        assert_eq!((error.kind(), error.position().record), (ErrorKind::Malformed, Some(record)));
    }
    let context = Context::new();
    ExampleSource::open(input(framed([[sound, variant].concat()])), &options(), &context).unwrap();
    assert_eq!(context.take_notes().len(), 1);
}

#[test]
fn a_stated_schema_casts_and_ignores_other_keys() {
    let file = framed([example([("n", ints([7])), ("s", bytes(b"x")), ("other", ints([1]))])]);
    let fields = [
        Field::new("s", DataType::Text, Layout::Ragged(1)),
        Field::new("n", DataType::I8, Layout::SCALAR),
        Field::new("gone", DataType::F64, Layout::SCALAR),
    ];
    let stated = options().schema(Schema::new(fields).unwrap());
    let expected = [
        Column::ragged(text(&["x"]), vec![0, 1]).unwrap(),
        Column::scalars(vec![7i8]),
        Column::scalars(vec![0f64]).with_validity(Validity::from_nulls(1, [0])),
    ];
    assert_eq!(read_all(file, &stated).unwrap().columns(), expected);
    let error = read_all(framed([example([("n", ints([300]))])]), &stated).unwrap_err();
    assert_eq!((error.kind(), error.position().offset), (ErrorKind::Value, Some(0)));
}

#[test]
fn shards_pipes_and_splits_give_the_same_rows() {
    let (context, file) = (Context::new(), fs::read(vector("example/criteo.tfrecord")).unwrap());
    let whole = read_all(file.clone(), &options()).unwrap();
    let pipe = Input::from_reader("pipe", Cursor::new(file.clone()));
    let piped = ExampleSource::open(pipe, &options(), &context).unwrap();
    assert_eq!(piped.read_all(&context).unwrap(), whole);

    let source = ExampleSource::open(input(file), &options(), &context).unwrap();
    for count in [1, 2, 7, 100] {
        let mut joined = BatchBuilder::new(source.schema());
        for split in source.splits(count, &context).unwrap() {
            for task in source.scan(&split, &context).unwrap() {
                joined.push(&task.unwrap().run().unwrap()).unwrap();
            }
        }
        assert_eq!(joined.finish().unwrap(), whole);
    }

    let shards = InputSet::resolve(vector("sharded/clicks.tfrecord@3.gz")).unwrap();
    let payloads = shards.iter().flat_map(|shard| records(shard.name()));
    let expected = read_all(framed(payloads), &options()).unwrap();
    let sharded = ExampleSource::open(shards, &options(), &context).unwrap();
    assert_eq!(sharded.read_all(&context).unwrap(), expected);
}

#[test]
fn an_indexed_source_has_a_length_and_random_access() {
    let (path, context) = (vector("example/criteo.tfrecord"), Context::new());
    let inputs = [Input::from_path(&path).unwrap(), input([]), input(fs::read(&path).unwrap())];
    let source =
        ExampleSource::open(InputSet::from_iter(inputs), &options().random_access(true), &context)
            .unwrap();
    assert_eq!(source.known_rows(), Some(100));
    let taken = source.take_rows(&[99, 0, 50, 7, 0]).unwrap().unwrap();
    assert_eq!(taken, source.read_all(&context).unwrap().take(&[99, 0, 50, 7, 0]));
    let error = taken.locate(0, source.take_rows(&[100]).unwrap().unwrap_err());
    assert_eq!(
        (error.position().file.as_deref(), error.position().record),
        (Some("memory"), Some(49))
    );
}

#[test]
fn salvage_skips_bad_frames_and_bad_messages() {
    let record = |value| example([("k", ints([value]))]);
    let mut file = framed([record(0), record(1), b"\x0a\x7f".to_vec(), record(2), record(3)]);
    file[14] ^= 1;
    file.pop();
    assert_eq!(read_all(file.clone(), &options()).unwrap_err().kind(), ErrorKind::Checksum);
    let context = Context::new();
    let source = ExampleSource::open(input(file), &options().salvage(true), &context).unwrap();
    assert_eq!(source.read_all(&context).unwrap().columns(), [Column::scalars(vec![1i64, 2])]);
    assert_eq!(context.take_notes().len(), 3);
}

#[test]
fn tiny_records_under_a_wide_schema_come_in_small_batches() {
    let wide = example([("x", Feature::Float(vec![0.0; 100_000]))]);
    let file = [framed([wide]), framed([b""]).repeat(50)].concat();
    let context = Context::new();
    let source = ExampleSource::open(input(file), &options(), &context).unwrap();
    let batches = source.batches(&context).unwrap();
    let sizes = Vec::from_iter(batches.map(|batch| batch.unwrap().size()));
    assert_eq!(sizes.iter().sum::<usize>(), 51 * 400_000);
    assert!(sizes.iter().all(|&size| size < 4 << 20));
}

#[test]
fn no_damage_to_a_message_causes_a_panic() {
    for name in ["example/parse.tfrecord", "example/sequence.tfrecord"] {
        let mut payloads = records(name);
        for (record, at) in (0..payloads.len()).flat_map(|r| (0..200).map(move |at| (r, at))) {
            let whole = payloads[record].clone();
            let Some(byte) = whole.get(at) else { continue };
            let flipped = [&whole[..at], &[byte ^ (1 << (at % 8))], &whole[at + 1..]].concat();
            for damaged in [whole[..at].to_vec(), flipped] {
                payloads[record] = damaged;
                match read_all(framed(&payloads), &options()) {
                    Ok(batch) => assert_eq!(batch.rows(), payloads.len()),
                    Err(error) if error.kind() == ErrorKind::Schema => {
                        assert!(error.position().column.is_some(), "{error}");
                    }
                    Err(error) => {
                        assert_eq!(error.position().record, Some(record as u64), "{error}")
                    }
                }
            }
            payloads[record] = whole;
        }
    }
}
