//! The text forms of the enums that flags set.

/// Implements `Display` and `FromStr`. The first name of a variant is the one shown.
macro_rules! names {
    ($type:ty, $what:literal, $($variant:ident => $name:literal $(| $alias:literal)*),+ $(,)?) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $name),+
                })
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(name: &str) -> $crate::Result<Self> {
                match name.to_lowercase().as_str() {
                    $($name $(| $alias)* => Ok(Self::$variant),)+
                    _ => Err($crate::usage(format!("unknown {} {name:?}", $what))
                        .suggest(name, [$($name),+])),
                }
            }
        }
    };
}

pub(crate) use names;
