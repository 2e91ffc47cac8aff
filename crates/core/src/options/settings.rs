//! Options by name.

use std::collections::BTreeMap;

/// The values of options, by name and as text. A list has a text for each item; all else has one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Settings(BTreeMap<String, Vec<String>>);

impl Settings {
    /// No option is set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an option.
    pub fn insert(&mut self, name: impl Into<String>, texts: Vec<String>) {
        self.0.insert(name.into(), texts);
    }

    /// Unsets an option, and gives the value that it had.
    pub fn remove(&mut self, name: &str) -> Option<Vec<String>> {
        self.0.remove(name)
    }

    /// The options that are set, in the order of the alphabet.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// These settings, and over them `others`.
    pub fn with(mut self, others: Self) -> Self {
        self.0.extend(others.0);
        self
    }
}

/// A name that occurs several times makes a list.
impl<Name: Into<String>, Text: Into<String>> FromIterator<(Name, Text)> for Settings {
    fn from_iter<I: IntoIterator<Item = (Name, Text)>>(pairs: I) -> Self {
        let mut settings = Self::new();
        for (name, text) in pairs {
            settings.0.entry(name.into()).or_default().push(text.into());
        }
        settings
    }
}
