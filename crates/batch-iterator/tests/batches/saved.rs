//! What release 0.1 saved, which every release must open or reproduce, and damage to it.

use std::fs;

use feedline_batch_iterator::{LastBatch, MissingLabel, State};
use serde_json::{Value, json};

use super::*;

fn encoder() -> Encoder {
    Encoder::load(vectors("saved/encoder-v1.json"), &context()).unwrap()
}

fn training_table() -> Arc<dyn Source> {
    open_csv(&vectors("data/mixed_train.csv"), &CsvReadOptions::new()).unwrap()
}

#[test]
fn the_first_encoder_gives_the_same_bits() {
    let keep = EncodeOptions::new().missing_label(MissingLabel::Keep);
    let rows = encode(training_table(), &encoder(), keep).unwrap();
    let wanted = fs::read_to_string(vectors("saved/encoder-v1.rows.txt")).unwrap();
    let wanted: Vec<f32> = wanted.split_whitespace().map(|cell| cell.parse().unwrap()).collect();
    assert_eq!([floats(&rows.columns()[0]), floats(&rows.columns()[1])].concat(), wanted);
}

#[test]
fn the_first_state_resumes_at_the_same_rows() {
    let skip = DatasetOptions::new().encoder(&encoder()).missing_label(MissingLabel::Skip);
    let dataset = Dataset::new(training_table(), &skip, &context());
    let (train, _) = dataset.unwrap().split(0.25, 5).unwrap();
    let options = BatchOptions::new(4).seed(u64::MAX).epochs(2.0).last_batch(LastBatch::Pad);
    let mut iterator = train.batches(&options, &context()).unwrap();
    iterator.restore(&State::load(vectors("saved/state-v1.json"), &context()).unwrap()).unwrap();
    assert_eq!(ids(&iterator.next().unwrap().unwrap()), [15, 16, 20, 27]);
}

#[test]
fn a_state_of_rows_without_labels_resumes() {
    let dataset = Dataset::new(csv("x\n1\n2\n3\n"), &DatasetOptions::new(), &context()).unwrap();
    let with_filler = csv("x,label\n1,-1\n2,-1\n3,-1\n");
    let as_before = Dataset::new(with_filler, &DatasetOptions::new(), &context()).unwrap();
    assert_eq!(dataset.digest(), as_before.digest());
}

#[test]
fn the_first_encoder_is_saved_as_it_was() {
    assert_eq!(encoder().to_json(), fs::read_to_string(vectors("saved/encoder-v1.json")).unwrap());
}

#[test]
fn seeds_give_the_same_orders() {
    let lines = fs::read_to_string(vectors("saved/orders.jsonl")).unwrap();
    assert_eq!(lines.lines().count(), 8);
    for line in lines.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let number = |key: &str| case[key].as_u64().unwrap();
        let (dataset, seed) = (numbered(number("rows") as u32), number("seed"));
        let options = BatchOptions::new(20).seed(seed).first_epoch(number("epoch"));
        let first = dataset.batches(&options, &context()).unwrap().next().unwrap().unwrap();
        assert_eq!(json!(ids(&first)), case["first"]);
        let validation = ids(&whole(&dataset.split(0.5, seed).unwrap().1));
        assert_eq!(json!(validation[..validation.len().min(5)]), case["validation"]);
    }
}

#[test]
fn damage_gives_an_error_or_changes_nothing() {
    fn check<T: PartialEq + Debug>(sound: &[u8], load: impl Fn(&Path) -> Result<T>) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("saved.json");
        let mut results = [sound.to_vec()].into_iter().chain(damaged(sound)).map(|bytes| {
            fs::write(&path, bytes).unwrap();
            load(&path)
        });
        let wanted = results.next().unwrap().unwrap();
        results.for_each(|result| match result {
            Ok(found) => assert_eq!(found, wanted),
            Err(error) => assert_eq!(error.position().file, Some(path.display().to_string())),
        });
    }
    let small = fit("c,x,y\na,1,2\nb,4,3\n", FitOptions::new().label("y")).unwrap();
    check(small.to_json().as_bytes(), |path| Encoder::load(path, &context()));
    check(&fs::read(vectors("saved/state-v1.json")).unwrap(), |path| State::load(path, &context()));
}

#[test]
fn newer_foreign_and_impossible_files_are_refused() {
    let state = fs::read_to_string(vectors("saved/state-v1.json")).unwrap();
    let newer = |json: &str| json.replace("\"version\": 1", "\"version\": 99, \"new\": 0");
    assert_fails(State::from_json(newer(&state)), ErrorKind::Unsupported, "version 99 is newer");
    assert_fails(Encoder::from_json(newer(&encoder().to_json())), ErrorKind::Unsupported, "newer");
    assert_fails(Encoder::from_json(&state), ErrorKind::Malformed, "\"feedline-iterator-state\"");
    let deep = format!("\"deep\": {}{}, \"epoch\"", "[".repeat(9999), "]".repeat(9999));
    assert_fails(
        State::from_json(state.replace("\"epoch\"", &deep)),
        ErrorKind::Malformed,
        "deeply",
    );
    assert_fails(Encoder::from_json("[".repeat(100_000)), ErrorKind::Malformed, "line 1");

    for (pointer, value, words) in [
        ("/categorical/0/levels/1", json!("Lima"), "listed twice"),
        ("/categorical/0/mode", json!("Atlantis"), "the mode"),
        ("/numeric/0/name", json!("city"), "named twice"),
        ("/numeric/0/scales/0/multiply", json!(0), "multiply by 0"),
        ("/missing", json!("guess"), "unknown rule"),
    ] {
        let mut edited: Value = serde_json::from_str(&encoder().to_json()).unwrap();
        *edited.pointer_mut(pointer).unwrap() = value;
        assert_fails(Encoder::from_json(edited.to_string()), ErrorKind::Checksum, "on purpose");
        edited.as_object_mut().unwrap().remove("checksum");
        assert_fails(Encoder::from_json(edited.to_string()), ErrorKind::Malformed, words);
    }
}

#[test]
fn json_may_be_laid_out_again() {
    let value: Value = serde_json::from_str(&encoder().to_json()).unwrap();
    assert_eq!(Encoder::from_json(value.to_string()).unwrap(), encoder());
}
