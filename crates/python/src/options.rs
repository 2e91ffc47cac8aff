//! Keyword arguments, parsed as the command's flags so that there is one table of options.

use std::collections::BTreeMap;
use std::str::FromStr;

use clap::{Arg, ArgAction, Args, Command, FromArgMatches};
use feedline::convert::{DataFiles, ReadOptions, WriteOptions};
use feedline::io::InputSet;
use feedline::{Context, Error, Result};
pub(crate) use feedline_cli::flags::Given;
use feedline_cli::flags::{ContextFlags, ReadFlags, WriteFlags};
use pyo3::prelude::*;

use crate::errors::{Fallible, usage};
use crate::examples::Spec;

/// A keyword's value, as `feedline._options` has reduced it.
#[derive(FromPyObject)]
enum Value {
    Switch(bool),
    One(String),
    Many(Vec<String>),
}

/// The options of one call.
#[pyclass(frozen, from_py_object, module = "feedline._native")]
#[derive(Clone)]
pub(crate) struct Options {
    pub(crate) read: ReadOptions,
    pub(crate) write: WriteOptions,
    context: Context,
}

#[pymethods]
impl Options {
    #[new]
    fn new(keywords: BTreeMap<String, Value>, reads: bool, writes: bool) -> Fallible<Self> {
        let mut command = ContextFlags::augment_args(Command::new("").no_binary_name(true));
        if reads {
            command = ReadFlags::augment_args(command);
        }
        if writes {
            command = WriteFlags::augment_args(command);
        }
        // Python has lists, so a comma is part of a name.
        let command = command.mut_args(|flag| flag.value_delimiter(None));
        let mut arguments = Vec::new();
        for (keyword, value) in keywords {
            arguments.extend(flags_for(&command, &keyword, value)?);
        }
        let found = command.try_get_matches_from(arguments).map_err(refusal)?;
        let read = reads.then(|| ReadFlags::from_arg_matches(&found)).transpose();
        let write = writes.then(|| WriteFlags::from_arg_matches(&found)).transpose();
        Ok(Self {
            read: read.map_err(refusal)?.map(ReadFlags::options).unwrap_or_default(),
            write: write.map_err(refusal)?.map(WriteFlags::options).unwrap_or_default(),
            context: ContextFlags::from_arg_matches(&found).map_err(refusal)?.context(),
        })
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
        self.context.for_new_job()
    }

    pub(crate) fn open(&self, inputs: InputSet, context: &Context) -> Result<DataFiles> {
        DataFiles::from_inputs(inputs, &self.read, context)
    }
}

/// The arguments that say what `keyword=value` does. `False` is the flag's `--no-` form.
fn flags_for(command: &Command, keyword: &str, value: Value) -> Result<Vec<String>> {
    let name = keyword.trim_end_matches('_').replace('_', "-");
    let find = |name: &str| command.get_arguments().find(|flag| flag.get_long() == Some(name));
    let (flag, opposite) = (find(&name), find(&format!("no-{name}")));
    let Some(action) = flag.or(opposite).map(Arg::get_action) else {
        let known = command.get_arguments().filter_map(Arg::get_long);
        let known = Vec::from_iter(known.map(|long| long.replace('-', "_")));
        return Err(usage(format!("there is no option {keyword:?} here"))
            .suggest(keyword, known.iter().map(String::as_str)));
    };
    let with = |value| format!("--{name}={value}");
    Ok(match (value, action) {
        (Value::Switch(on), ArgAction::SetTrue) => {
            let chosen = if on { flag } else { opposite };
            Vec::from_iter(chosen.and_then(Arg::get_long).map(|long| format!("--{long}")))
        }
        (_, ArgAction::SetTrue) => return Err(usage(format!("{keyword} is True or False"))),
        (Value::Switch(_), _) => return Err(usage(format!("{keyword} is not True or False"))),
        (Value::One(value), _) => vec![with(value)],
        (Value::Many(values), ArgAction::Append) => values.into_iter().map(with).collect(),
        (Value::Many(sizes), _) => vec![with(sizes.join("x"))],
    })
}

/// clap's complaint, without its advice on usage.
fn refusal(error: clap::Error) -> Error {
    let text = error.to_string();
    let complaint = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    usage(Vec::from_iter(complaint.lines().map(str::trim)).join(" "))
}

/// The choice that an argument names, if it was given.
pub(crate) fn parsed<T: FromStr<Err = Error>>(name: Option<String>) -> Result<Option<T>> {
    name.map(|name| name.parse()).transpose()
}
