//! A condition on rows, as it was written.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use feedline_columns::Batch;
use feedline_io::{Error, Result};

use super::check::Check;
use super::parse;

/// A condition in SQL's syntax, such as `day >= '2026-01-05' and (clicks > 0 or user.id is null)`.
///
/// It has `=`, `!=`, `<>`, `<`, `<=`, `>`, `>=`, `in`, `between`, `like`, `is null`, `and`, `or`,
/// `not` and parentheses. Text stands in single quotes, and a column's name may stand in double
/// ones. A comparison with null is never true, and neither is its negation.
#[derive(Clone, Debug)]
pub struct Predicate {
    text: String,
    pub(super) condition: Condition<Test>,
}

impl Predicate {
    /// The columns that it names, each once, as they were written.
    pub fn columns(&self) -> Vec<&str> {
        let mut names = Vec::new();
        self.condition.for_each(&mut |test| names.extend(test.columns()));
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Whether each row of `known` can satisfy it, whatever the columns hold that `known` lacks.
    pub fn may_hold(&self, known: &Batch) -> Result<Vec<bool>> {
        let schema = known.schema();
        let checks = self.condition.try_map(&|test| {
            if test.columns().all(|name| schema.find_path(name).is_ok()) {
                Check::new(test, schema)
            } else {
                Ok(Check::Constant(true))
            }
        })?;
        checks.evaluate(known)
    }
}

impl FromStr for Predicate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self { text: text.into(), condition: parse::condition(text)? })
    }
}

impl fmt::Display for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// There is no `not`: parsing moves it into the tests. SQL's third truth value then needs no place,
/// since it matters only whether a test is true.
#[derive(Clone, Debug)]
pub(super) enum Condition<T> {
    All(Vec<Self>),
    Any(Vec<Self>),
    One(T),
}

impl<T> Condition<T> {
    fn for_each<'a>(&'a self, visit: &mut impl FnMut(&'a T)) {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().for_each(|it| it.for_each(visit)),
            Self::One(test) => visit(test),
        }
    }

    pub(super) fn try_map<U>(&self, map: &impl Fn(&T) -> Result<U>) -> Result<Condition<U>> {
        let mapped = |parts: &[Self]| parts.iter().map(|it| it.try_map(map)).collect::<Result<_>>();
        Ok(match self {
            Self::All(parts) => Condition::All(mapped(parts)?),
            Self::Any(parts) => Condition::Any(mapped(parts)?),
            Self::One(test) => Condition::One(map(test)?),
        })
    }
}

impl Condition<Test> {
    /// What is true wherever this is false.
    pub(super) fn negated(self) -> Self {
        let negated = |parts: Vec<Self>| parts.into_iter().map(Self::negated).collect();
        match self {
            Self::All(parts) => Self::Any(negated(parts)),
            Self::Any(parts) => Self::All(negated(parts)),
            Self::One(test) => Self::One(Test { is_negated: !test.is_negated, ..test }),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Test {
    pub(super) subject: Operand,
    pub(super) question: Question,
    pub(super) is_negated: bool,
}

impl Test {
    fn columns(&self) -> impl Iterator<Item = &str> {
        let other = match &self.question {
            Question::Compares(_, other) => Some(other),
            _ => None,
        };
        [&self.subject].into_iter().chain(other).filter_map(|operand| match operand {
            Operand::Column(name) => Some(name.as_str()),
            Operand::Literal(_) => None,
        })
    }
}

#[derive(Clone, Debug)]
pub(super) enum Question {
    IsNull,
    Compares(Accepted, Operand),
    IsIn(Vec<Literal>),
    IsLike(String),
}

#[derive(Clone, Debug)]
pub(super) enum Operand {
    Column(String),
    Literal(Literal),
}

#[derive(Clone, Debug)]
pub(super) enum Literal {
    Null,
    Truth(bool),
    /// Its digits, which only the column's type may round.
    Number(String),
    Text(String),
    /// Text behind `date` or `timestamp`.
    Instant(String),
}

/// The outcomes of a comparison that make it true.
#[derive(Clone, Copy, Debug)]
pub(super) struct Accepted {
    pub(super) less: bool,
    pub(super) equal: bool,
    pub(super) greater: bool,
}

impl Accepted {
    pub(super) const EQUAL: Self = Self { less: false, equal: true, greater: false };

    pub(super) fn of_symbol(symbol: &str) -> Option<Self> {
        let (less, equal, greater) = match symbol {
            "=" | "==" => (false, true, false),
            "!=" | "<>" => (true, false, true),
            "<" => (true, false, false),
            "<=" => (true, true, false),
            ">" => (false, false, true),
            ">=" => (false, true, true),
            _ => return None,
        };
        Some(Self { less, equal, greater })
    }

    #[inline]
    pub(super) fn has(self, ordering: Ordering) -> bool {
        (self.less & ordering.is_lt())
            | (self.equal & ordering.is_eq())
            | (self.greater & ordering.is_gt())
    }

    pub(super) fn negated(self) -> Self {
        Self { less: !self.less, equal: !self.equal, greater: !self.greater }
    }

    /// The same comparison with its sides changed.
    pub(super) fn mirrored(self) -> Self {
        Self { less: self.greater, greater: self.less, ..self }
    }
}
