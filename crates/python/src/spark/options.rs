//! Spark's options, which are the declared names in camel case.

use std::collections::BTreeMap;

use feedline::columns::Inference;
use feedline::columns::shared_options::{INFERENCE, LOSSY};
use feedline::io::ContextOptions;
use feedline::io::options::{Declaration, Kind, Options, Settings, Spelling};
use feedline::sparse_matrix::MatrixWriteOptions;
use feedline::tfrecord::SparkVectors;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::{Fallible, usage};

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(parse_options, module)?)?;
    module.add_function(wrap_pyfunction!(can_follow, module)?)?;
    module.add_function(wrap_pyfunction!(spell, module)?)
}

#[derive(Clone, Copy, Debug, Default)]
enum RecordType {
    #[default]
    Example,
    SequenceExample,
    ByteArray,
}

feedline::io::named!(RecordType, "record type",
    Example => "Example",
    SequenceExample => "SequenceExample",
    ByteArray => "ByteArray",
);

/// Each source obeys some of these. Python takes their values by name.
#[allow(dead_code)]
mod declared {
    use super::*;

    feedline::io::options! {
        pub(super) struct SparkOptions {
            /// The options of a URL's store, as a JSON object.
            storage_options: Option<String> => usual("JSON"),
            /// The stored bytes for one task of a read.
            max_partition_bytes: u64 = 128 << 20 => usual("SIZE").of_kind(Kind::Size),
            /// About how many tasks a read has.
            num_partitions: Option<u32> => usual("N"),
            inference: Option<Inference> => INFERENCE,
            lossy: bool => LOSSY,
            /// The column of vectors or matrices.
            features_column_name: String = "features".into() => usual("COLUMN"),
            /// The column of labels. By default it is `label`, if there is one.
            label_column_name: Option<String> => usual("COLUMN"),
            /// What the records of a TFRecord file hold.
            record_type: RecordType => usual("TYPE"),
            /// The compression, by its name or Hadoop's class.
            codec: Option<String> => usual("NAME"),
            /// What Spark's own formats call the codec.
            compression: Option<String> => rare("NAME"),
            /// How vectors and matrices are stored in an Example.
            vectors: SparkVectors => usual("FORM"),
            /// The rows of a matrix.
            rows: Option<u64> => usual("N"),
            /// The columns of a matrix.
            cols: Option<u64> => usual("N"),
            /// The rows of a block.
            rows_in_block: Option<u32> => rare("N"),
            /// The columns of a block.
            cols_in_block: Option<u32> => rare("N"),
            /// The driver reads a matrix through, to find lost parts and repeated cells.
            verify: bool = true => rare(""),
            ..matrix: MatrixWriteOptions,
        }
    }
}

type All = (declared::SparkOptions, ContextOptions);

/// What to do in place of the options of Spark's own file sources.
const ALTERNATIVES: [(&str, &str); 7] = [
    ("basepath", "load that folder, and filter by the columns of its key=value folders"),
    ("ignorecorruptfiles", "find them with feedline.verify, and load the others"),
    ("maxrecordsperfile", "each partition is one file, so repartition the frame"),
    ("modifiedafter", "give load() a list of the files"),
    ("modifiedbefore", "give load() a list of the files"),
    ("pathglobfilter", "put the pattern in the path, as in folder/**/*.tfrecord"),
    ("recursivefilelookup", "folders are always read to any depth"),
];

/// The value of each option that the job obeys, and the keywords of the limits that were given.
#[pyfunction]
fn parse_options<'py>(
    py: Python<'py>,
    given: BTreeMap<String, String>,
    obeyed: Vec<String>,
) -> Fallible<(Bound<'py, PyDict>, Bound<'py, PyDict>)> {
    let (own, limits) = (declared::SparkOptions::declarations(), ContextOptions::declarations());
    let own = Vec::from_iter(
        own.into_iter().filter(|option| obeyed.iter().any(|name| name == option.name)),
    );
    let mut settings = Settings::new();
    for (name, text) in given {
        settings.insert(find(&[&own[..], &limits].concat(), &name)?.name, vec![text]);
    }
    // Only values that differ from the defaults come back, each in its one spelling.
    let (mut changed, values, keywords) =
        (All::parse(settings)?.settings(), PyDict::new(py), PyDict::new(py));
    for option in own {
        let texts = changed.remove(option.name).unwrap_or_else(|| option.default_texts());
        values.set_item(option.name, value(py, option.kind(), &texts)?)?;
    }
    for option in limits {
        if let Some(texts) = changed.remove(option.name) {
            keywords.set_item(option.name, value(py, option.kind(), &texts)?)?;
        }
    }
    Ok((values, keywords))
}

fn find(obeyed: &[Declaration], name: &str) -> feedline::Result<Declaration> {
    let is_named =
        |option: &&Declaration| Spelling::Spark.name(option.name).eq_ignore_ascii_case(name);
    obeyed.iter().find(is_named).copied().ok_or_else(|| {
        if let Some(option) = All::declarations().iter().find(is_named) {
            return usage(format!("`{}=` has no effect here", option.name))
                .with_hint("leave it out");
        }
        let error = usage(format!("there is no option {name:?} here"));
        let names = Vec::from_iter(obeyed.iter().map(|option| Spelling::Spark.name(option.name)));
        match ALTERNATIVES.iter().find(|(option, _)| option.eq_ignore_ascii_case(name)) {
            Some((_, alternative)) => error.with_hint(*alternative),
            None => error.suggest(name, names.iter().map(String::as_str)),
        }
    })
}

fn value<'py>(py: Python<'py>, kind: Kind, texts: &[String]) -> PyResult<Bound<'py, PyAny>> {
    let number = |text: &String| text.parse::<u64>().ok();
    match (kind, texts) {
        (_, []) => Ok(py.None().into_bound(py)),
        (Kind::Switch, [text]) => (text == "true").into_bound_py_any(py),
        (Kind::Count | Kind::Size, [text]) => number(text).into_bound_py_any(py),
        (Kind::Shape, [rows, columns]) => (number(rows), number(columns)).into_bound_py_any(py),
        (_, [text, ..]) => text.into_bound_py_any(py),
    }
}

/// Whether Spark has every option that some advice names.
#[pyfunction]
fn can_follow(advice: &str) -> bool {
    let mut names = advice.split('`').skip(1).step_by(2).filter_map(|code| code.split_once('='));
    names.all(|(name, _)| All::declarations().iter().any(|option| option.name == name))
}

/// A library's message, with its options as Spark spells them.
#[pyfunction]
fn spell(message: &str) -> String {
    Spelling::Spark.apply(message)
}
