//! The same floats as H2O.

use std::fs;
use std::path::{Path, PathBuf};

use feedline_batch_iterator::{Form, LastBatch, Missing, MissingLabel, Transform};
use feedline_columns::DataType;
use serde_json::Value;

use super::*;

struct Case {
    folder: PathBuf,
    json: Value,
}

fn cases(kind: &str, count: usize) -> Vec<Case> {
    let folders = fs::read_dir(vectors(kind)).unwrap().map(|entry| entry.unwrap().path());
    let case = |folder: PathBuf| Case { json: read_json(&folder.join("case.json")), folder };
    let cases: Vec<_> = folders.map(case).collect();
    assert_eq!(cases.len(), count);
    cases
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn list<T: serde::de::DeserializeOwned>(json: &Value) -> Vec<T> {
    serde_json::from_value::<Option<_>>(json.clone()).unwrap().unwrap_or_default()
}

/// H2O fills in the columns that a table lacks, rounds, and passes missing labels on.
fn as_h2o() -> EncodeOptions {
    EncodeOptions::new().allow_absent(true).lossy(true).missing_label(MissingLabel::Keep)
}

/// The numbers of a CSV file, after its header.
fn read_rows(path: &Path) -> Vec<Vec<f32>> {
    let row = |line: &str| line.split(',').map(|cell| cell.parse().unwrap()).collect();
    fs::read_to_string(path).unwrap().lines().skip(1).map(row).collect()
}

impl Case {
    fn is(&self, key: &str) -> bool {
        self.json[key] == true
    }

    fn roles(&self) -> FitOptions {
        let mut options = FitOptions::new()
            .categorical(list::<String>(&self.json["categorical"]))
            .ignore(list::<String>(&self.json["ignore"]))
            .na_values(list::<String>(&self.json["na_strings"]));
        if let Some(label) = self.json["response"].as_str() {
            options = options.label(label);
        }
        self.json["weights"].as_str().into_iter().fold(options, FitOptions::weights)
    }

    fn options(&self) -> FitOptions {
        let transform = |key: &str| self.json[key].as_str().unwrap().parse().unwrap();
        let missing = match self.json["missing"].as_str().unwrap() {
            "none" => Missing::Mean,
            "impute" => Missing::MeanMode,
            _ => Missing::Skip,
        };
        (self.roles().missing(missing).transform(transform("transform")))
            .label_transform(transform("response_transform"))
            .drop_first_level(!self.is("use_all_factor_levels"))
            .missing_bucket(self.is("missing_bucket"))
            .weighted_stats(self.is("weighted_stats"))
    }

    /// Opens a table as the command line does: once for its names, then with the types wanted.
    fn open(
        &self,
        part: &str,
        wanted: impl Fn(&feedline_columns::Schema) -> Result<feedline_columns::Schema>,
    ) -> Arc<dyn Source> {
        let path = vectors(self.json[part].as_str().unwrap());
        let options = CsvReadOptions::new().na_values(list::<String>(&self.json["na_strings"]));
        let wanted = wanted(open_csv(&path, &options).unwrap().schema()).unwrap();
        let options = options.columns(wanted.iter().map(|field| &field.name));
        let typed = wanted.iter().fold(options, |options, field| {
            let is_factor = list::<String>(&self.json["as_factor"]).contains(&field.name);
            options
                .column_type(&field.name, if is_factor { DataType::I64 } else { field.data_type })
        });
        open_csv(&path, &typed).unwrap()
    }

    fn fit(&self, options: &FitOptions) -> Dataset {
        let source = self.open("train", |schema| options.input_schema(schema));
        let wanted = DatasetOptions::new().encoding(as_h2o());
        Dataset::fit(source, options, &wanted, &context()).unwrap()
    }

    /// The label and then the features of each kept row.
    fn kept_rows(&self, part: &str) -> Vec<Vec<f32>> {
        let files = ["want", "h2o"].map(|kind| self.folder.join(format!("{part}.{kind}.csv")));
        let rows = read_rows(files.iter().find(|path| path.exists()).unwrap());
        rows.into_iter().filter(|row| row[0] == 1.0).map(|row| row[1..].to_vec()).collect()
    }

    #[track_caller]
    fn assert_close(&self, found: &[f32], wanted: &[f32]) {
        let is_close = |(a, b): (&f32, &f32)| {
            a == b || (a - b).abs() <= 1e-6 * b.abs().max(1.0) || a.is_nan() && b.is_nan()
        };
        let all_close = found.len() == wanted.len() && found.iter().zip(wanted).all(is_close);
        assert!(all_close, "{:?}\n{found:?}\n{wanted:?}", self.folder);
    }

    #[track_caller]
    fn assert_rows(&self, labels: Option<&Column>, features: &Column, wanted: &[Vec<f32>]) {
        // Without a response H2O gives -1.
        assert_eq!(labels.is_some(), self.json["response"].is_string());
        let labels = labels.map_or(vec![-1.0; wanted.len()], |labels| floats(labels).into());
        self.assert_close(&labels, &Vec::from_iter(wanted.iter().map(|row| row[0])));
        let flat: Vec<f32> = wanted.iter().flat_map(|row| row[1..].to_vec()).collect();
        self.assert_close(floats(&features.to_dense(&context()).unwrap()), &flat);
    }
}

#[test]
fn tables_are_encoded_as_by_h2o() {
    for case in cases("encode", 26) {
        let (options, fitted) = (case.options(), read_json(&case.folder.join("fit.json")));
        let source = case.open("train", |schema| options.input_schema(schema));
        let encoder = Encoder::fit(&*source, &options, &context()).unwrap();
        let encoder = Encoder::from_json(encoder.to_json()).unwrap();
        for (at, (name, levels)) in encoder.levels().enumerate() {
            assert_eq!(fitted["columns"][at], name);
            assert_eq!(list::<String>(&fitted["levels"][at]), Vec::from_iter(levels.iter()));
        }
        assert_eq!(fitted["width"], encoder.width());
        if case.json["name"] == "one_level_drop_first" {
            assert_eq!(encoder.feature_names()[..2], ["single.missing(NA)", "const"]);
        } else {
            assert_eq!(encoder.feature_names(), list::<String>(&fitted["coef_names"]));
        }
        for part in ["train", "test"].into_iter().filter(|part| case.json[part].is_string()) {
            for form in [Form::Dense, Form::Sparse] {
                let source = case.open(part, |schema| encoder.input_schema(schema));
                let rows = encode(source, &encoder, as_h2o().form(form)).unwrap();
                let (labels, features) = (rows.column("label").ok(), rows.columns().last());
                case.assert_rows(labels, features.unwrap(), &case.kept_rows(part));
            }
        }
        let dataset = case.fit(&options);
        assert_eq!(dataset.encoder(), Some(&encoder));
        let rows = whole(&dataset);
        case.assert_rows(
            rows.has_labels().then(|| rows.labels()),
            rows.features(),
            &case.kept_rows("train"),
        );
    }
}

#[test]
fn listed_rows_are_batched_as_by_h2o() {
    for case in cases("iterate", 5) {
        let (rows, labels) = (list(&case.json["rows"]), list::<f32>(&case.json["labels"]));
        // Without a list of labels H2O gives -1, even if the table has a response.
        let labels = if labels.is_empty() { vec![-1.0; rows.len()] } else { labels };
        let dataset = case.fit(&case.options()).select(&rows, Some(&labels), &context()).unwrap();
        let options = BatchOptions::new(case.json["batch_size"].as_u64().unwrap() as usize);
        let options = options.shuffle(false).last_batch(LastBatch::Slide);
        let lines = fs::read_to_string(case.folder.join("batches.h2o.jsonl")).unwrap();
        if lines.contains("error") {
            let refused = dataset.batches(&options, &context());
            assert_fails(refused, ErrorKind::Usage, "3 rows do not fill one batch of 4");
            continue;
        }
        let found = batches(&dataset, &options);
        assert_eq!(found.len(), lines.lines().count());
        for (batch, line) in found.iter().zip(lines.lines()) {
            let wanted: Value = serde_json::from_str(line).unwrap();
            case.assert_close(floats(batch.features()), &list(&wanted["x"]));
            case.assert_close(floats(batch.labels()), &list(&wanted["y"]));
        }
    }
}

#[test]
fn the_rows_of_training_jobs_are_those_of_h2o() {
    for case in cases("train", 12) {
        let transform =
            if case.is("standardize") { Transform::Standardize } else { Transform::None };
        let missing = if case.is("skip_missing") { Missing::Skip } else { Missing::Mean };
        let options = case.roles().transform(transform).label_transform(transform).missing(missing);
        let (dataset, lines) =
            (case.fit(&options), read_rows(&case.folder.join("batches.h2o.csv")));
        let listed: Vec<u64> = lines.iter().map(|line| line[2] as u64).collect();
        let mut wanted: Vec<Vec<f32>> = lines.iter().map(|line| line[3..].to_vec()).collect();
        if case.is("skip_missing") {
            // H2O sends these as zeros.
            let mut is_skipped = listed.iter().map(|id| [3, 10, 17].contains(id));
            wanted.retain(|_| !is_skipped.next().unwrap());
        }
        if case.is("standardize") {
            // H2O multiplies these by sigma instead of dividing. They are 0, 10, ... 90.
            wanted.iter_mut().for_each(|row| row[0] /= 8250.0 / 9.0);
        }
        let rows = whole(&dataset.select(&listed, None, &context()).unwrap());
        case.assert_rows(rows.has_labels().then(|| rows.labels()), rows.features(), &wanted);

        if let (true, Some(encoder)) = (case.json["valid"].is_string(), dataset.encoder()) {
            let scored = ["train", "valid"].map(|part| {
                let source = case.open(part, |schema| encoder.input_schema(schema));
                floats(&encode(source, encoder, as_h2o()).unwrap().columns()[1]).to_vec()
            });
            let lines = read_rows(&case.folder.join("scored.h2o.csv"));
            let wanted: Vec<f32> = lines.iter().flat_map(|line| line[1..].to_vec()).collect();
            case.assert_close(&scored.concat(), &wanted);
        }
    }
}
