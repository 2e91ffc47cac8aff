//! Options that are chosen by name.

/// Gives an enum one name for each variant, for flags, messages and saved files alike.
macro_rules! named {
    ($type:ident, $what:literal, $($variant:ident = $name:literal),+) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $name),+ })
            }
        }

        impl std::str::FromStr for $type {
            type Err = feedline_io::Error;

            fn from_str(name: &str) -> feedline_io::Result<Self> {
                match name.to_ascii_lowercase().as_str() {
                    $($name => Ok(Self::$variant),)+
                    _ => {
                        let message = format!("unknown {} {name:?}", $what);
                        let error = Self::Err::new(feedline_io::ErrorKind::Usage, message);
                        Err(error.suggest(name, [$($name),+]))
                    }
                }
            }
        }
    };
}
pub(crate) use named;

/// Saves a value as its text, for `#[serde(with)]`.
pub(crate) mod as_text {
    use std::fmt::Display;
    use std::str::FromStr;

    use serde::{Deserialize, Deserializer, Serializer, de};

    pub(crate) fn serialize<S: Serializer>(value: &impl Display, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(value)
    }

    pub(crate) fn deserialize<'a, D, T>(from: D) -> Result<T, D::Error>
    where
        D: Deserializer<'a>,
        T: FromStr<Err: Display>,
    {
        String::deserialize(from)?.parse().map_err(de::Error::custom)
    }
}
