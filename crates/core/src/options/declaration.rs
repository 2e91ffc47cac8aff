//! What is known of an option apart from its value.

use std::collections::HashSet;

use super::{Settings, Value};
use crate::{Error, ErrorKind, Result};

/// What an option's value looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// `true` or `false`.
    Switch,
    /// A whole number from 0 up.
    Count,
    /// The same, or a number with `K`, `M`, `G` or `T`, which are powers of 1024.
    Size,
    /// Any number.
    Number,
    /// Any text.
    Text,
    /// The name of a file or a folder.
    Path,
    /// One of these names.
    Choice(&'static [&'static str]),
    /// Rows and columns, as `100x10` or as two numbers, or one number for both.
    Shape,
    /// A list of names. Where there are no lists, commas separate them.
    Names,
    /// A list of texts, in which a comma is an ordinary character.
    Texts,
    /// A list of `NAME=VALUE`.
    Pairs,
}

/// One option: its name, its help and the form of its value.
#[derive(Clone, Copy, Debug)]
#[must_use]
#[non_exhaustive]
pub struct Declaration {
    /// The name in snake case, from which each [`Spelling`](super::Spelling) follows.
    pub name: &'static str,
    /// What help calls the value, such as `N`. It is empty for a switch.
    pub value_name: &'static str,
    /// What a switch does when it is off, if it can be on without being asked for.
    pub help_when_off: Option<&'static str>,
    /// Whether short help leaves it out.
    pub is_rare: bool,
    doc: &'static str,
    kind: Option<Kind>,
    default: fn() -> Vec<String>,
    check: fn(&[String], Kind) -> Result<()>,
}

/// An option that most users should see. `value_name` is empty for a switch.
pub const fn usual(value_name: &'static str) -> Declaration {
    Declaration {
        name: "",
        value_name,
        help_when_off: None,
        is_rare: false,
        doc: "",
        kind: None,
        default: Vec::new,
        check: |_, _| Ok(()),
    }
}

/// An option that only full help lists.
pub const fn rare(value_name: &'static str) -> Declaration {
    Declaration { is_rare: true, ..usual(value_name) }
}

impl Declaration {
    /// Gives it another name than its field's.
    pub const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// Gives it other help than its field's documentation, as an option needs that several sets share.
    pub const fn with_help(self, doc: &'static str) -> Self {
        Self { doc, ..self }
    }

    /// Says what a switch does when it is off, which gives it a flag that starts with `--no-`.
    pub const fn when_off(self, help: &'static str) -> Self {
        Self { help_when_off: Some(help), ..self }
    }

    /// Gives it another kind than its type's: a count may be a size, and names may be texts.
    pub const fn of_kind(self, kind: Kind) -> Self {
        Self { kind: Some(kind), ..self }
    }

    /// The form of its value.
    pub fn kind(&self) -> Kind {
        self.kind.unwrap_or(Kind::Text)
    }

    /// The first paragraph of its documentation, on one line.
    pub fn help(&self) -> String {
        let lines = self.doc.lines().map(str::trim).take_while(|line| !line.is_empty());
        Vec::from_iter(lines).join(" ")
    }

    /// Its default as text, or nothing if that depends on the data.
    pub fn default_texts(&self) -> Vec<String> {
        (self.default)()
    }

    /// Fails unless the option can take this value.
    pub fn check(&self, texts: &[String]) -> Result<()> {
        (self.check)(texts, self.kind()).map_err(|error| self.refusal(&error))
    }

    /// The first declaration of each name.
    pub fn distinct(mut declarations: Vec<Self>) -> Vec<Self> {
        let mut seen = HashSet::new();
        declarations.retain(|declaration| seen.insert(declaration.name));
        declarations
    }

    /// Fills in what follows from a field.
    #[doc(hidden)]
    pub fn of_field<T: Value>(
        self,
        field: &'static str,
        doc: &'static str,
        default: fn() -> Vec<String>,
    ) -> Self {
        Self {
            name: if self.name.is_empty() { field } else { self.name },
            doc: if self.doc.is_empty() { doc } else { self.doc },
            kind: self.kind.or(Some(T::KIND)),
            default,
            check: |texts, kind| T::from_texts(texts, kind).map(drop),
            ..self
        }
    }

    /// Moves the option's value, if it is there, from `settings` to `field`.
    #[doc(hidden)]
    pub fn take<T: Value>(&self, settings: &mut Settings, field: &mut T) -> Result<()> {
        if let Some(texts) = settings.remove(self.name) {
            *field = T::from_texts(&texts, self.kind()).map_err(|error| self.refusal(&error))?;
        }
        Ok(())
    }

    /// Adds a value to `settings`, unless it is the default.
    #[doc(hidden)]
    pub fn give(&self, texts: Vec<String>, settings: &mut Settings) {
        if texts != self.default_texts() {
            settings.insert(self.name, texts);
        }
    }

    fn refusal(&self, cause: &Error) -> Error {
        let error = Error::new(ErrorKind::Usage, format!("`{}=`: {}", self.name, cause.message()));
        cause.hint().into_iter().fold(error, Error::with_hint)
    }
}
