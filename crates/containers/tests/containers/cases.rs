//! The cases of `cases.tsv`. Those that need other crates are in the command's tests.

use feedline_containers::columns::{DataType, Layout, Values};
use feedline_containers::tfds::{TfdsReadOptions, TfdsSource};
use feedline_containers::{Batch, Column, ErrorKind, Folder};
use feedline_images::Pixels;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{context, read, vector};

#[derive(Debug)]
enum Cell {
    Null,
    Number(String),
    String(Vec<u8>),
    List(Vec<Cell>),
    Struct(Vec<(String, Cell)>),
}

fn row_of(batch: &Batch, row: usize) -> Cell {
    let cells = batch.schema().iter().zip(batch.columns());
    Cell::Struct(cells.map(|(field, column)| (field.name.clone(), cell_of(column, row))).collect())
}

fn cell_of(column: &Column, row: usize) -> Cell {
    let shape = if let Layout::Dense(shape) = column.layout() { &shape[..] } else { &[] };
    if column.is_valid(row) { item(column, 0, shape, row) } else { Cell::Null }
}

fn item(column: &Column, level: usize, shape: &[usize], at: usize) -> Cell {
    let list = |items: std::ops::Range<usize>, shape| {
        Cell::List(items.map(|at| item(column, level + 1, shape, at)).collect())
    };
    match (column.offsets().get(level), shape, column.values()) {
        (Some(ends), ..) => list(ends[at] as usize..ends[at + 1] as usize, shape),
        (_, [size, rest @ ..], _) => list(at * size..(at + 1) * size, rest),
        (.., Values::Struct(fields)) => row_of(fields, at),
        (.., Values::Text(all) | Values::Bytes(all)) => Cell::String(all.get(at).into()),
        (.., Values::Bool(all)) => Cell::Number(all[at].to_string()),
        (.., Values::I64(all)) => Cell::Number(all[at].to_string()),
        (.., Values::U64(all)) => Cell::Number(all[at].to_string()),
        (.., values) => {
            let number = Column::scalars(values.slice(at..at + 1)).cast(DataType::F64).unwrap();
            Cell::Number(number.as_slice::<f64>().unwrap()[0].to_string())
        }
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn agrees(expected: &Value, found: &Cell) -> bool {
    match (expected, found) {
        (_, Cell::Number(number)) if expected["hex"].is_string() => {
            expected["hex"] == hex(number.as_bytes())
        }
        (Value::Number(expected), Cell::Number(found)) if expected.is_f64() => {
            expected.as_f64() == found.parse().ok()
        }
        (_, Cell::Number(number)) => expected.to_string().as_str() == number,
        (Value::String(text), Cell::String(bytes)) => text.as_bytes() == bytes,
        (_, Cell::String(bytes)) if expected["hex"].is_string() => expected["hex"] == hex(bytes),
        (_, Cell::String(bytes)) if expected["sha256"].is_string() => {
            expected["sha256"] == hex(&Sha256::digest(bytes))
        }
        (_, Cell::String(file)) if expected["pixels"].is_string() => {
            let pixels = Pixels::decode(file, &context()).unwrap();
            let pixels = if expected["mode"] == "RGB" { pixels.into_rgb() } else { pixels };
            expected["size"][0] == pixels.shape()[1]
                && expected["pixels"] == hex(&Sha256::digest(pixels.into_values()))
        }
        (_, Cell::String(json)) => {
            serde_json::from_slice::<Value>(json).is_ok_and(|it| it == *expected)
        }
        (Value::Array(expected), Cell::List(found)) => {
            expected.len() == found.len() && expected.iter().zip(found).all(|(a, b)| agrees(a, b))
        }
        (Value::Object(_), Cell::List(_)) => {
            let shape = Vec::from_iter(
                expected["shape"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| it.as_u64().unwrap() as usize),
            );
            agrees(&nested(expected["values"].as_array().unwrap(), &shape), found)
        }
        (Value::Object(expected), Cell::Struct(found)) => {
            let present = found.iter().filter(|(_, cell)| !matches!(cell, Cell::Null));
            present.clone().count() == expected.len()
                && present
                    .into_iter()
                    .all(|(name, cell)| expected.get(name).is_some_and(|it| agrees(it, cell)))
        }
        _ => false,
    }
}

fn nested(values: &[Value], shape: &[usize]) -> Value {
    let [size, rest @ ..] = shape else { return values[0].clone() };
    (0..*size)
        .map(|at| nested(&values[at * values.len() / size..][..values.len() / size], rest))
        .collect()
}

/// A row under the names and in the form that the expected files have.
fn as_expected(format: &str, row: Cell) -> Cell {
    let Cell::Struct(mut cells) = row else { unreachable!() };
    match format {
        "arrayrecord" => return cells.remove(0).1,
        "imagefolder" => cells[3].0 = "rgb".into(),
        "im2rec" => {
            cells.pop(); // The image, which the command's tests hold to im2rec's records.
            let labels = match cells.remove(1).1 {
                one @ Cell::Number(_) => Cell::List(vec![one]),
                many => many,
            };
            cells.push(("labels".into(), labels));
        }
        _ => {}
    }
    Cell::Struct(cells)
}

#[test]
fn every_case_has_its_verdict() {
    let (table, mut faults, mut tried) =
        (std::fs::read_to_string(vector("cases.tsv")).unwrap(), Vec::new(), 0);
    for case in table.lines().skip(1) {
        let [input, format, verdict, expected, ..] = case.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!()
        };
        if ["hf", "braces"].contains(&format) || input.ends_with(".rec") || input.contains('{') {
            continue;
        }
        tried += 1;
        match (read(format, vector(input)), verdict) {
            (Ok(batch), _) if input.contains("bad_joined.tar") => assert_eq!(batch.rows(), 6),
            (Ok(batch), _) if input == "mds/pickled" => {
                assert_eq!(batch.schema()[0].data_type, DataType::Bytes)
            }
            (Ok(batch), "ok") => {
                let expected = std::fs::read_to_string(vector(expected)).unwrap();
                assert_eq!(batch.rows(), expected.lines().count(), "{input}");
                for (row, line) in expected.lines().enumerate() {
                    let found = as_expected(format, row_of(&batch, row));
                    if !agrees(&serde_json::from_str(line).unwrap(), &found) {
                        faults.push(format!("{input}, row {row}: {found:?}"));
                    }
                }
            }
            (Err(error), "error" | "may refuse") if error.position().file.is_some() => {}
            (outcome, _) => faults.push(format!("{input}: {outcome:?}")),
        }
    }
    assert!(faults.is_empty() && tried == 73, "{tried} cases:\n{}", faults.join("\n"));
}

#[test]
fn a_tfds_folder_of_several_versions_asks_for_one() {
    let parent = tempfile::tempdir().unwrap();
    for version in ["1.0.0", "1.1.0"].map(|name| parent.path().join(name)) {
        std::fs::create_dir(&version).unwrap();
        for file in std::fs::read_dir(vector("tfds/kinds/1.0.0")).unwrap().map(Result::unwrap) {
            std::fs::copy(file.path(), version.join(file.file_name())).unwrap();
        }
    }
    let folder = Folder::new(parent.path());
    assert!(feedline_containers::tfds::sniff(&folder).unwrap());
    let error = TfdsSource::open(&folder, &TfdsReadOptions::new(), &context()).unwrap_err();
    assert!(error.to_string().contains("it has the versions 1.0.0, 1.1.0"), "{error}");
}

#[test]
fn tfds_gives_types_shapes_and_class_names() {
    let kinds = read("tfds", vector("tfds/kinds/1.0.0")).unwrap();
    let described = |name| kinds.schema().find_path(name).unwrap().field().describe();
    assert_eq!(
        ["fixed", "u8", "f16", "raw", "pair", "objects.box", "deep"].map(described),
        [
            "float32[2, 3]",
            "uint8",
            "float16",
            "int16[3]",
            "text[2]",
            "list of list of float32",
            "list of list of list of int32"
        ]
    );
    let folder = Folder::new(vector("tfds/pictures/1.0.0"));
    let open = |options: TfdsReadOptions| TfdsSource::open(&folder, &options, &context());
    assert_eq!(open(TfdsReadOptions::new().split("test")).unwrap().class_names()["label"].len(), 4);
    assert!(open(TfdsReadOptions::new()).unwrap_err().to_string().contains("`split=train`"));
    for split in ["train[:11]", "train[101%:]", "train[4shard:]", "train[1]", "valid"] {
        assert_eq!(
            open(TfdsReadOptions::new().split(split)).unwrap_err().kind(),
            ErrorKind::Usage,
            "{split}"
        );
    }
    let rows = |split: &str| read("tfds", vector(&format!("tfds/pictures/1.0.0#{split}"))).unwrap();
    assert_eq!(rows("train[1shard:2shard]"), rows("train").slice(3..7));
    assert_eq!(rows("all").rows(), 13);
}
