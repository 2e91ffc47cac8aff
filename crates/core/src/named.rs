//! The text forms of the enums that options set.

/// Implements `Display`, `FromStr` and [`Value`](crate::options::Value) for an enum. A variant is
/// shown by its first name, and parsed from any of them, whatever the letter case, hyphens and
/// underscores.
#[macro_export]
macro_rules! named {
    ($type:ty, $what:literal, $($variant:ident => $name:literal $(| $alias:literal)*),+ $(,)?) => {
        impl ::std::fmt::Display for $type {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.pad(match self { $(Self::$variant => $name),+ })
            }
        }

        impl ::std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(name: &str) -> $crate::Result<Self> {
                let letters = |name: &str| name.replace(['-', '_'], "").to_lowercase();
                $(if [$name $(, $alias)*].map(letters).contains(&letters(name)) {
                    return Ok(Self::$variant);
                })+
                let message = format!("unknown {} {name:?}", $what);
                Err($crate::Error::new($crate::ErrorKind::Usage, message).suggest(name, [$($name),+]))
            }
        }

        impl $crate::options::Value for $type {
            const KIND: $crate::options::Kind = $crate::options::Kind::Choice(&[$($name),+]);

            fn from_texts(texts: &[String], _: $crate::options::Kind) -> $crate::Result<Self> {
                $crate::options::only_text(texts)?.parse()
            }

            fn to_texts(&self) -> Vec<String> {
                vec![self.to_string()]
            }
        }
    };
}
