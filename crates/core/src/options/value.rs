//! The text forms of options' values.

use std::path::PathBuf;

use super::Kind;
use crate::{Error, ErrorKind, Result};

/// A type that an option can have. [`named!`](crate::named!) implements it for an enum.
pub trait Value: Sized {
    /// The form of its text.
    const KIND: Kind;

    /// Reads a value of an option of that `kind`.
    fn from_texts(texts: &[String], kind: Kind) -> Result<Self>;

    /// The texts that read back as this value.
    fn to_texts(&self) -> Vec<String>;
}

/// The text of a value that is no list.
pub fn only_text(texts: &[String]) -> Result<&str> {
    match texts {
        [text] => Ok(text),
        _ => Err(Error::new(ErrorKind::Usage, format!("expected one value, found {texts:?}"))),
    }
}

fn expected(what: &str, found: &str) -> Error {
    Error::new(ErrorKind::Usage, format!("expected {what}, found {found:?}"))
}

/// Implements [`Value`] for a type whose form is one text.
macro_rules! single_value {
    ($type:ty, $kind:ident, |$text:ident, $of_kind:pat_param| $read:expr, $write:expr) => {
        impl Value for $type {
            const KIND: Kind = Kind::$kind;

            fn from_texts(texts: &[String], $of_kind: Kind) -> Result<Self> {
                let $text = only_text(texts)?;
                $read
            }

            fn to_texts(&self) -> Vec<String> {
                vec![$write(self)]
            }
        }
    };
}

single_value!(bool, Switch, |text, _| switch(text), bool::to_string);
single_value!(u32, Count, |text, kind| count(text, kind), u32::to_string);
single_value!(u64, Count, |text, kind| count(text, kind), u64::to_string);
single_value!(usize, Count, |text, kind| count(text, kind), usize::to_string);
single_value!(f64, Number, |text, _| number(text), f64::to_string);
single_value!(String, Text, |text, _| Ok(text.into()), String::clone);
single_value!(PathBuf, Path, |text, _| Ok(text.into()), |path: &PathBuf| path
    .display()
    .to_string());
// An option of one byte is a character, such as a delimiter.
single_value!(u8, Text, |text, _| character(text), |byte: &u8| char::from(*byte).to_string());

fn switch(text: &str) -> Result<bool> {
    text.to_lowercase().parse().map_err(|_| expected("true or false", text))
}

fn number(text: &str) -> Result<f64> {
    text.trim().parse().map_err(|_| expected("a number", text))
}

fn count<T: TryFrom<u64>>(text: &str, kind: Kind) -> Result<T> {
    let count = if kind == Kind::Size {
        size(text).ok_or_else(|| expected("a number, perhaps with K, M, G or T", text))?
    } else {
        text.trim().parse().map_err(|_| expected("a whole number from 0 up", text))?
    };
    count.try_into().map_err(|_| expected("a smaller number", text))
}

/// Reads `4096`, `64M` or `1.5GiB`.
fn size(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = text[digits.len()..].to_lowercase();
    let unit = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(&unit);
    let scale = 1u64 << (10 * ["", "k", "m", "g", "t"].iter().position(|known| *known == unit)?);
    match digits.trim().parse::<u64>() {
        Ok(whole) => whole.checked_mul(scale),
        Err(_) => {
            let number = digits.trim().parse::<f64>().ok().filter(|number| *number >= 0.0)?;
            Some((number * scale as f64) as u64)
        }
    }
}

fn character(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        [byte] => Ok(*byte),
        _ => Err(expected("one ASCII character, `tab` or `space`", text)),
    }
}

impl<T: Value> Value for Option<T> {
    const KIND: Kind = T::KIND;

    fn from_texts(texts: &[String], kind: Kind) -> Result<Self> {
        // An empty list must not pass for an option that was left out.
        if texts.is_empty() {
            return Err(Error::new(ErrorKind::Usage, "it is empty").with_hint("leave it out"));
        }
        T::from_texts(texts, kind).map(Some)
    }

    fn to_texts(&self) -> Vec<String> {
        self.iter().flat_map(T::to_texts).collect()
    }
}

impl Value for Vec<String> {
    const KIND: Kind = Kind::Names;

    fn from_texts(texts: &[String], _: Kind) -> Result<Self> {
        Ok(texts.into())
    }

    fn to_texts(&self) -> Vec<String> {
        self.clone()
    }
}

impl<T: Value> Value for Vec<(String, T)> {
    const KIND: Kind = Kind::Pairs;

    fn from_texts(texts: &[String], _: Kind) -> Result<Self> {
        let pair = |text: &String| {
            let (name, value) =
                text.rsplit_once('=').ok_or_else(|| expected("NAME=VALUE", text))?;
            Ok((name.into(), T::from_texts(&[value.into()], T::KIND)?))
        };
        texts.iter().map(pair).collect()
    }

    fn to_texts(&self) -> Vec<String> {
        self.iter().map(|(name, value)| format!("{name}={}", value.to_texts().concat())).collect()
    }
}

impl<T: Value + TryFrom<u64>> Value for (T, T) {
    const KIND: Kind = Kind::Shape;

    fn from_texts(texts: &[String], _: Kind) -> Result<Self> {
        let text = texts.join("x");
        let (rows, columns) = text.split_once(['x', 'X', ',']).unwrap_or((&text, &text));
        Ok((count(rows, Kind::Count)?, count(columns, Kind::Count)?))
    }

    fn to_texts(&self) -> Vec<String> {
        [self.0.to_texts(), self.1.to_texts()].concat()
    }
}
