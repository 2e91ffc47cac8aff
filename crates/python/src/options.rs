//! Keyword arguments, set by name on the libraries' options.

use std::collections::BTreeMap;

use feedline::batch_iterator::{
    BatchOptions, DatasetOptions, EncodeOptions, FitOptions, ShuffleOptions, StreamBatchOptions,
    StreamOptions,
};
use feedline::convert::{DataFiles, InspectOptions, ReadOptions, WriteOptions};
use feedline::io::options::{Declaration, Kind, Options as _, Settings, Spelling};
use feedline::io::{ContextOptions, InputSet};
use feedline::sparse_matrix::Cumulative;
use feedline::variant_merge::{GvcfOptions, MergeOptions, PostprocessOptions};
use feedline::{Context, Result};
use pyo3::prelude::*;

use crate::errors::{Fallible, usage};
use crate::examples::Spec;

/// A keyword's value, as `feedline._options` has reduced it.
#[derive(FromPyObject)]
enum Keyword {
    Switch(bool),
    One(String),
    Many(Vec<String>),
}

/// Lists the sets of options once, for the struct and for finding a set by its name.
macro_rules! option_sets {
    ($($set:ident: $type:ty,)*) => {
        /// The options of one call. The sets that it does not take have their defaults.
        #[pyclass(frozen, from_py_object, module = "feedline._native")]
        #[derive(Clone, Default)]
        pub(crate) struct Options {
            $(pub(crate) $set: $type,)*
        }

        fn declarations_of(set: &str) -> Result<Vec<Declaration>> {
            match set {
                $(stringify!($set) => Ok(<$type>::declarations()),)*
                _ => Err(usage(format!("there is no set of options {set:?}"))),
            }
        }

        impl Options {
            fn take(&mut self, set: &str, settings: &mut Settings) -> Result<()> {
                $(if set == stringify!($set) {
                    self.$set.take(settings)?;
                })*
                Ok(())
            }
        }
    };
}

option_sets! {
    context: ContextOptions,
    read: ReadOptions,
    write: WriteOptions,
    inspect: InspectOptions,
    cumulative: Cumulative,
    fit: FitOptions,
    encode: EncodeOptions,
    dataset: DatasetOptions,
    batches: BatchOptions,
    stream: StreamOptions,
    shuffle: ShuffleOptions,
    stream_batches: StreamBatchOptions,
    merge: MergeOptions,
    gvcf: GvcfOptions,
    postprocess: PostprocessOptions,
}

/// What `feedline.keywords` is made from: an option's keyword, kind, choices, name for its value,
/// default and help.
type Description = (String, String, Vec<&'static str>, &'static str, Vec<String>, String);

#[pymethods]
impl Options {
    /// A keyword that several of the `sets` declare goes to the first.
    #[new]
    fn new(keywords: BTreeMap<String, Keyword>, sets: Vec<String>) -> Fallible<Self> {
        let mut options = Self::default();
        if keywords.is_empty() {
            return Ok(options);
        }
        let known =
            sets.iter().map(|set| declarations_of(set)).collect::<Result<Vec<_>>>()?.concat();
        let mut settings = Settings::new();
        for (keyword, value) in keywords {
            let option = find(&known, &keyword)?;
            settings.insert(option.name, texts(option, &keyword, value)?);
        }
        sets.iter().try_for_each(|set| options.take(set, &mut settings))?;
        if ["read", "write"].iter().all(|side| sets.iter().any(|set| set == side)) {
            options.read.share_seed(&mut options.write);
        }
        Ok(options)
    }

    #[staticmethod]
    fn describe(set: &str) -> Fallible<Vec<Description>> {
        let describe = |option: &Declaration| {
            let (kind, choices) = match option.kind() {
                Kind::Choice(choices) => ("Choice".into(), choices.into()),
                kind => (format!("{kind:?}"), Vec::new()),
            };
            let (keyword, help) =
                (Spelling::Python.name(option.name), Spelling::Python.apply(&option.help()));
            (keyword, kind, choices, option.value_name, option.default_texts(), help)
        };
        Ok(declarations_of(set)?.iter().map(describe).collect())
    }

    fn with_spec(&self, spec: Spec<'_>) -> Fallible<Self> {
        Ok(Self { read: self.read.clone().spec(spec.build()?), ..self.clone() })
    }

    fn with_random_access(&self) -> Self {
        Self { read: self.read.clone().random_access(true), ..self.clone() }
    }
}

impl Options {
    /// A context for one job, with its own cancellation and notes.
    pub(crate) fn context(&self) -> Context {
        self.context.clone().into()
    }

    pub(crate) fn open(&self, inputs: InputSet, context: &Context) -> Result<DataFiles> {
        DataFiles::from_inputs(inputs, &self.read, context)
    }
}

fn find<'a>(known: &'a [Declaration], keyword: &str) -> Result<&'a Declaration> {
    let keywords = Vec::from_iter(known.iter().map(|option| Spelling::Python.name(option.name)));
    let place = keywords.iter().position(|known| known == keyword).ok_or_else(|| {
        usage(format!("there is no option {keyword:?} here"))
            .suggest(keyword, keywords.iter().map(String::as_str))
    })?;
    Ok(&known[place])
}

fn texts(option: &Declaration, keyword: &str, value: Keyword) -> Result<Vec<String>> {
    match (value, option.kind()) {
        (Keyword::Switch(on), Kind::Switch) => Ok(vec![on.to_string()]),
        (_, Kind::Switch) => Err(usage(format!("{keyword} is True or False"))),
        (Keyword::Switch(_), _) => Err(usage(format!("{keyword} is not True or False"))),
        (Keyword::One(text), _) => Ok(vec![text]),
        (Keyword::Many(texts), _) => Ok(texts),
    }
}

/// Lets a builder take the arguments that were given, and keep its defaults for the others.
pub(crate) trait Given: Sized {
    fn given<T>(self, argument: Option<T>, set: impl FnMut(Self, T) -> Self) -> Self {
        argument.into_iter().fold(self, set)
    }
}

impl<Builder> Given for Builder {}

/// The choice that an argument names, if it was given.
pub(crate) fn parsed<T: std::str::FromStr<Err = feedline::Error>>(
    name: Option<String>,
) -> Result<Option<T>> {
    name.map(|name| name.parse()).transpose()
}
